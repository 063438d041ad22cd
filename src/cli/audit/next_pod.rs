//! Whether the API server would admit each provider's next pod, as it answers a dry run.

use jiff::Timestamp;
use kube::Client;

use crate::cli::report::{Diagnostic, Report};
use crate::cluster::next_pod::{self, Admission};
use crate::dns::DnsPath;
use crate::engine;
use crate::objects::Kind;
use crate::policy::{Mode, User};
use crate::rules::refused_pod;

pub async fn examine(client: &Client, path: &DnsPath<'_>, now: Timestamp, report: &mut Report) {
    if path.policy.mode(refused_pod::ID) == Mode::Disabled {
        return;
    }
    for provider in path.providers().filter(|it| it.is_running() && it.object.key.kind.group() == "apps") {
        let (workload, key) = (provider.object, &provider.object.key);
        let sets = path.store.in_namespace(Kind::ReplicaSet, &key.namespace);
        let own = sets.filter(|set| set.owner().as_ref() == Some(key));
        let newest = own.max_by_key(|set| (set.workload().is_some_and(|it| it.replicas > 0), set.version));
        let admission = next_pod::dry_run(client, workload, newest.unwrap_or(workload)).await;
        let is_uncertain = matches!(admission, Admission::RefusedToCaller(_));
        match admission {
            Admission::Admitted => {}
            Admission::Refused(reason) | Admission::RefusedToCaller(reason) => {
                let fault = refused_pod::refused_by_api_server(provider, "dry-run-refused", &reason).likely_if(is_uncertain);
                let finding = engine::finding_for(path.policy, fault, workload, &User::default(), now);
                report.diagnostics.push(Diagnostic::ruled(&finding));
            }
            Admission::NotAsked(why) => report.notes.push(format!(
                "whether the next pod of {provider} is admitted was not tried, which takes the right to create pods: {why}"
            )),
        }
    }
}
