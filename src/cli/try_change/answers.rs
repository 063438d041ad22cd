//! Which names are looked up, and whether the trial pod answers them as well as a live one.

use std::collections::BTreeSet;
use std::net::IpAddr;

use anyhow::{Result, anyhow, bail, ensure};
use futures_util::future::{OptionFuture, try_join_all};
use hickory_proto::rr::Name;
use kube::Client;

use super::failure::Failed;
use crate::cli::options::reason;
use crate::cluster::trial::{self, Answer, Trial};
use crate::dns::routes::Routes;
use crate::dns::{DnsPath, Revision, Server};
use crate::objects::Key;

/// It is reserved for examples, and public DNS gives it an address.
const OUTSIDE_NAME: &str = "example.com";
/// Each name takes a connection through the API server to each pod.
const MAX_ZONES: usize = 32;

#[derive(Clone)]
pub struct Question {
    pub name: Name,
    /// The name is a Service's, so only one answer is right.
    is_cluster_name: bool,
    /// The change sends the name to other servers than before.
    is_rerouted: bool,
}

pub struct Comparison {
    pub question: Question,
    /// `None` if no DNS pod is Ready.
    pub live: Option<Answer>,
    pub trial: Answer,
}

pub fn name(text: &str) -> Result<Name> {
    ensure!(!text.is_empty(), "it is empty");
    let mut name = Name::from_ascii(text)?;
    name.set_fqdn(true);
    Ok(name)
}

/// `serving` is what the live pods run, and `next` what the trial pod will.
pub fn questions(
    live: &DnsPath<'_>,
    serving: Option<&Revision<'_>>,
    next: Server<'_>,
    given: &[Name],
    notes: &mut Vec<String>,
) -> Vec<Question> {
    let (old, new) = (serving.and_then(Revision::routes), next.routes());
    let servers = |routes: &Option<Routes<'_>>, name: &str| Some(routes.as_ref()?.of(name)?.1.to_vec());
    let forwarded =
        old.iter().chain(&new).flat_map(Routes::stub_zones).filter(|(_, servers)| !servers.is_empty());
    // A zone that the pod answers by itself, as `hosts` does, need not hold its own name.
    let is_local = |zone: &&str| servers(&new, zone).is_some_and(|servers| servers.is_empty());
    let mut zones: Vec<_> = forwarded
        .map(|(zone, _)| zone)
        .filter(|zone| !is_local(zone))
        .collect::<BTreeSet<_>>()
        .into_iter()
        .collect();
    zones.sort_by_key(|zone| servers(&old, zone) == servers(&new, zone));
    if zones.len() > MAX_ZONES {
        notes.push(format!(
            "only {MAX_ZONES} of {} stub zones were asked for, the changed ones first",
            zones.len()
        ));
    }
    let (domain, service) = (live.domain(), next.service);
    let own = live.store.get(service.key).map(|it| format!("{}.{}", it.key.name, it.key.namespace));
    let services = ["kubernetes.default".to_owned()].into_iter().chain(own).filter(|_| !service.is_auxiliary);
    let cluster_names = services.filter_map(|it| name(&format!("{it}.svc.{domain}")).ok());
    let probed = live.policy.probe.names.iter().map(|it| it.0.as_str());
    let others = [OUTSIDE_NAME]
        .into_iter()
        .chain(zones.into_iter().take(MAX_ZONES))
        .chain(probed)
        .filter_map(|it| name(it).ok());
    let all = cluster_names
        .map(|name| (name, true))
        .chain(others.chain(given.iter().cloned()).map(|name| (name, false)));
    let mut seen = BTreeSet::new();
    all.filter(|(name, _)| seen.insert(name.clone()))
        .map(|(name, is_cluster_name)| {
            let text = text(&name).to_lowercase();
            let is_rerouted = !is_cluster_name && servers(&old, &text) != servers(&new, &text);
            Question { name, is_cluster_name, is_rerouted }
        })
        .collect()
}

pub fn text(name: &Name) -> String {
    name.to_ascii().trim_end_matches('.').to_owned()
}

pub async fn gather(
    client: &Client,
    (trial, port): (&Trial, u16),
    live: Option<&(Key, u16)>,
    questions: &[Question],
) -> Result<Vec<Comparison>> {
    let ask = async |pod: (&str, &str, u16), name: &Name| {
        let first = trial::ask(client, pod, name).await;
        // A resolver asks twice too.
        let answer =
            if first.as_ref().is_ok_and(is_answer) { first } else { trial::ask(client, pod, name).await };
        answer.map_err(|error| {
            anyhow!(
                "cannot forward a port of pod {}: {}. See whether `kubectl port-forward` can",
                pod.1,
                reason(error)
            )
        })
    };
    let compare = async |question: &Question| {
        let live = live.map(|(pod, port)| ask((&pod.namespace, &pod.name, *port), &question.name));
        let (live, tried) = tokio::join!(
            OptionFuture::from(live),
            ask((&trial.namespace, &trial.name, port), &question.name)
        );
        Ok(Comparison { question: question.clone(), live: live.transpose()?, trial: tried? })
    };
    try_join_all(questions.iter().map(compare)).await
}

/// Succeeds if no answer of the trial pod is worse, and the answers say something about the change.
pub fn judge(comparisons: &[Comparison], notes: &mut Vec<String>) -> Result<()> {
    let names = |test: fn(&Comparison) -> bool| {
        let chosen: Vec<_> =
            comparisons.iter().filter(|it| test(it)).map(|it| text(&it.question.name)).collect();
        (!chosen.is_empty()).then(|| chosen.join(", "))
    };
    // The kubelet has reached the port on the pod's address, so the server is up.
    ensure!(
        !comparisons.iter().all(|it| it.trial == Answer::Closed),
        "the pod takes no query on its loopback address, where forwarded ones arrive, as happens with `bind`"
    );
    if let Some(names) = names(Comparison::is_worse) {
        bail!(Failed(format!("the trial pod does not answer as it should for {names}")));
    }
    if let Some(names) = names(|it| it.question.is_cluster_name && rank(&it.trial) < Rank::Address) {
        bail!("neither pod resolves {names}, so there is nothing to compare");
    }
    if let Some(names) = names(|it| it.question.is_rerouted && !is_answer(&it.trial)) {
        bail!("the change sends {names} to other servers, and neither those nor the present ones answer");
    }
    notes.extend(
        names(|it| !is_answer(&it.trial)).map(|names| format!("neither pod has an answer for {names}")),
    );
    Ok(())
}

impl Comparison {
    pub fn is_worse(&self) -> bool {
        let Question { is_cluster_name, is_rerouted, .. } = self.question;
        match &self.live {
            Some(live) if is_cluster_name && rank(live) == Rank::Address => self.trial != *live,
            Some(live) => rank(&self.trial) < rank(live),
            None if is_cluster_name => rank(&self.trial) < Rank::Address,
            None => is_rerouted && !is_answer(&self.trial),
        }
    }
}

#[derive(PartialEq, PartialOrd)]
enum Rank {
    Failure,
    NoSuchName,
    /// The name exists. An address such as 0.0.0.0, which blocks a name, counts as none.
    NoAddress,
    Address,
}

fn rank(answer: &Answer) -> Rank {
    let leads_somewhere = |address: &IpAddr| !address.is_unspecified() && !address.is_loopback();
    match answer {
        Answer::Addresses(addresses) if addresses.iter().any(leads_somewhere) => Rank::Address,
        Answer::Addresses(_) => Rank::NoAddress,
        Answer::NoSuchName => Rank::NoSuchName,
        Answer::Error(_) | Answer::Silence | Answer::Closed => Rank::Failure,
    }
}

fn is_answer(answer: &Answer) -> bool {
    rank(answer) > Rank::Failure
}

#[cfg(test)]
mod tests {
    use super::*;

    fn address(text: &str) -> Answer {
        Answer::Addresses(vec![text.parse().unwrap()])
    }

    /// The exit status for one name.
    fn status((is_cluster_name, is_rerouted): (bool, bool), live: Option<Answer>, trial: Answer) -> u8 {
        let question = Question { name: name("a.test").unwrap(), is_cluster_name, is_rerouted };
        let verdict = judge(&[Comparison { question, live, trial }], &mut Vec::new());
        verdict.map_or_else(|error| if error.is::<Failed>() { 1 } else { 2 }, |()| 0)
    }

    #[test]
    fn an_outside_name_may_have_another_address_but_a_service_may_not() {
        let live = || Some(address("192.0.2.1"));
        assert_eq!(status((false, true), live(), address("192.0.2.2")), 0);
        assert_eq!(status((false, false), live(), address("0.0.0.0")), 1);
        assert_eq!(status((true, false), live(), address("192.0.2.2")), 1);
    }

    #[test]
    fn a_failure_in_both_pods_passes_only_for_a_name_that_the_change_leaves_alone() {
        assert_eq!(status((false, false), Some(Answer::Silence), Answer::Silence), 0);
        assert_eq!(status((false, true), Some(Answer::Silence), Answer::Silence), 2);
        assert_eq!(status((true, false), Some(Answer::Silence), Answer::Silence), 2);
    }

    #[test]
    fn with_no_live_pod_the_trial_pod_must_resolve_the_clusters_names() {
        assert_eq!(status((true, false), None, address("10.96.0.1")), 0);
        assert_eq!(status((true, false), None, Answer::NoSuchName), 1);
    }
}
