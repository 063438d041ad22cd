//! What an audit concludes about the guard itself.

use kube::Client;

use super::overview::Guard;
use super::report::{Diagnostic, Level, Report};
use super::topics::UNREACHABLE;
use crate::cluster::probe::{self, Answer};
use crate::dns::DnsPath;
use crate::objects::Key;
use crate::policy::{Mode, Policy};
use crate::rules::service_deletion;

const FIX: &str = "See that its pods are Ready (kubectl get pods -A -l app.kubernetes.io/name=dnsguard), and that the \
                   control plane can connect to their webhook port.";

#[derive(Clone, Copy)]
pub struct Demands<'a> {
    /// Whether a cluster with no guard is at fault.
    pub is_required: bool,
    pub sends_dry_runs: bool,
    /// The policy that the guard is taken to run.
    pub policy: &'a Policy,
}

/// Adds to `report` whatever keeps the guard from being called healthy.
pub async fn examine(
    client: &Client,
    path: &DnsPath<'_>,
    installed: Result<bool, &str>,
    demands: Demands<'_>,
    report: &mut Report,
) -> Guard {
    match installed {
        Ok(false) => {
            report.diagnostics.extend(demands.is_required.then(absence));
            return Guard::NotInstalled;
        }
        Ok(true) if !demands.sends_dry_runs => return Guard::NotTried,
        Err(error) if !demands.sends_dry_runs => return unknown(error, report),
        _ => {}
    }
    let mut states = Vec::new();
    // Where every node answers by itself there is no DNS Service, and a greeting is all that can be tried.
    let usual = path.policy.named_services().next().filter(|_| crate::dns::is_dns_on_every_node(path.store));
    for service in path.services.iter().map(|service| service.key).chain(usual) {
        let probes = Probes {
            service,
            greeting: probe::greet(client, &service.namespace).await,
            deletion: probe::delete(client, service).await,
            deletion_is_judged: usual.is_none()
                && demands.policy.mode(service_deletion::ID) != Mode::Disabled,
        };
        states.push(match installed {
            // If the guard may not be installed, a missing response is no fault.
            Err(error) if !probes.show_a_guard() => return unknown(error, report),
            _ => probes.conclude(report),
        });
    }
    if states.is_empty() {
        report
            .unchecked
            .push("whether the guard is reached: there is no DNS Service to try it on".to_owned());
    }
    [Guard::NotReached, Guard::Unknown, Guard::Reached]
        .into_iter()
        .find(|state| states.contains(state))
        .unwrap_or(Guard::Unknown)
}

fn absence() -> Diagnostic {
    let summary = "dnsguard is not installed, so writes are not checked: no ValidatingWebhookConfiguration has its label.";
    let fix =
        "Install the chart. If only the webhook configuration was deleted, `helm upgrade` puts it back.";
    Diagnostic { cause: "not-installed", ..Diagnostic::new(UNREACHABLE.id, Level::Error, summary, fix) }
}

pub fn unverified() -> Diagnostic {
    let summary = "dnsguard cannot tell the API server from other callers, since its webhooks' paths lack their token. Writes \
                   are judged from its cache, with no details in messages, and no Events, holds or authors in history.";
    let fix = "Let dnsguard patch its webhook configurations, and let nothing else set `clientConfig.service.path`. Its log says what failed.";
    Diagnostic { cause: "unverified-caller", ..Diagnostic::new(UNREACHABLE.id, Level::Error, summary, fix) }
}

pub fn unreadable(namespace: &str) -> Diagnostic {
    let summary = format!(
        "dnsguard may not read the guarded namespace {namespace}, so it checks only the deletion of a DNS Service there."
    );
    let fix = "Run `helm upgrade` again, now that the namespace exists, to give dnsguard its Role there.";
    Diagnostic {
        cause: "unreadable-namespace",
        ..Diagnostic::new(UNREACHABLE.id, Level::Error, summary, fix)
    }
}

fn unknown(error: &str, report: &mut Report) -> Guard {
    report.unchecked.push(format!("whether a guard is installed: {error}"));
    Guard::Unknown
}

struct Probes<'a> {
    service: &'a Key,
    greeting: Answer,
    deletion: Answer,
    deletion_is_judged: bool,
}

impl Probes<'_> {
    fn show_a_guard(&self) -> bool {
        [&self.greeting, &self.deletion]
            .iter()
            .any(|answer| matches!(answer, Answer::Heard | Answer::CallFailed(_)))
    }

    fn conclude(&self, report: &mut Report) -> Guard {
        let service = self.service;
        let evidence = match (&self.greeting, &self.deletion) {
            (_, Answer::CallFailed(why)) | (Answer::CallFailed(why), _) => why.clone(),
            (Answer::Silent, _) => format!("a dry run in {} got no answer", service.namespace),
            (Answer::NotAsked(_), Answer::Silent) if self.deletion_is_judged => {
                format!("a dry run deleted {service} unopposed")
            }
            (Answer::Heard, Answer::Silent) if self.deletion_is_judged => {
                let summary =
                    format!("The guard answers, but said nothing when a dry run deleted {service}.");
                let fix = "If the installed policy means it so, audit with that --policy. If not, put the webhook \
                           configuration back with `helm upgrade`.";
                report.diagnostics.push(Diagnostic::new(UNREACHABLE.id, Level::Warning, summary, fix));
                return Guard::Reached;
            }
            (Answer::Heard, _) | (_, Answer::Heard) => return Guard::Reached,
            (Answer::NotAsked(why), _) => {
                report.unchecked.push(format!("whether the guard is reached, which takes a dry run: {why}"));
                return Guard::Unknown;
            }
        };
        let summary = format!(
            "dnsguard is installed, but the API server does not reach it, so writes are not checked: {evidence}."
        );
        report.diagnostics.push(Diagnostic::new(UNREACHABLE.id, Level::Error, summary, FIX));
        Guard::NotReached
    }
}

#[cfg(test)]
mod tests {
    use Answer::{CallFailed, Heard, NotAsked, Silent};

    use super::*;
    use crate::objects::Kind;

    #[test]
    fn only_an_answer_from_the_guard_leaves_the_report_clean() {
        let (forbidden, service) = (|| NotAsked("forbidden".into()), &Key::new(Kind::Service, "a", "b"));
        for (greeting, deletion, deletion_is_judged, expected) in [
            (Heard, Heard, true, (Guard::Reached, None)),
            (Heard, forbidden(), true, (Guard::Reached, None)),
            (forbidden(), Heard, true, (Guard::Reached, None)),
            (Heard, Silent, false, (Guard::Reached, None)),
            (Heard, Silent, true, (Guard::Reached, Some(Level::Warning))),
            (Silent, Heard, true, (Guard::NotReached, Some(Level::Error))),
            (Heard, CallFailed("refused".into()), true, (Guard::NotReached, Some(Level::Error))),
            (forbidden(), Silent, true, (Guard::NotReached, Some(Level::Error))),
            (forbidden(), Silent, false, (Guard::Unknown, None)),
            (forbidden(), forbidden(), true, (Guard::Unknown, None)),
        ] {
            let mut report = Report::default();
            let guard = Probes { service, greeting, deletion, deletion_is_judged }.conclude(&mut report);
            assert_eq!((guard, report.diagnostics.first().map(|diagnostic| diagnostic.level)), expected);
            assert_eq!(report.unchecked.is_empty(), guard != Guard::Unknown);
        }
    }
}
