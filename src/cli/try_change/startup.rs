//! Waits for the trial pod, and gives Kubernetes' own reason if it does not come up.

use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use k8s_openapi::api::core::v1::{ContainerStatus, Event, PodStatus};

use super::failure::Failed;
use super::outcome::progress;
use super::plan::Plan;
use super::pod::{LIVENESS_FAILURES, copy_names};
use crate::cli::options::reason;
use crate::cluster::trial::Trial;
use crate::corefile::secrets::Secrets;

const POLL: Duration = Duration::from_millis(500);
/// How long the pod must stay Ready. Its liveness probe has run three times by then.
const SETTLING_TIME: Duration = Duration::from_secs(5);
/// The reasons for waiting that more time does not cure.
const HOPELESS: [&str; 6] = [
    "ErrImagePull",
    "ImagePullBackOff",
    "ErrImageNeverPull",
    "InvalidImageName",
    "CreateContainerConfigError",
    "CreateContainerError",
];

enum State {
    Ready,
    /// `is_fault` is false where the pod is only slow, or other pods take its room.
    Waiting {
        why: String,
        is_fault: bool,
    },
    Stopped {
        why: String,
        container: Option<String>,
    },
}

pub async fn wait(trial: &Trial, plan: &Plan, patience: Duration, lines: &mut Vec<String>) -> Result<()> {
    let (start, mut ready_since, mut shown) = (Instant::now(), None, String::new());
    loop {
        let now = match observe(trial, plan, lines).await? {
            None if ready_since.get_or_insert_with(Instant::now).elapsed() >= SETTLING_TIME => return Ok(()),
            None => "its containers are Ready".to_owned(),
            Some((why, is_fault)) if start.elapsed() >= patience => {
                *lines = log(trial, plan, &plan.container).await;
                let late = format!("the pod is not Ready after {} s: {why}", patience.as_secs());
                return Err(if is_fault {
                    Failed(late).into()
                } else {
                    anyhow!("{late}. A longer --timeout may help")
                });
            }
            Some((why, _)) => {
                ready_since = None;
                why
            }
        };
        if now != shown {
            progress(&format!("{:>4} s  {now}", start.elapsed().as_secs()));
            shown = now;
        }
        tokio::time::sleep(POLL).await;
    }
}

/// Fails if the pod has stopped since it was Ready.
pub async fn confirm(trial: &Trial, plan: &Plan, lines: &mut Vec<String>) -> Result<()> {
    observe(trial, plan, lines).await.map(drop)
}

/// The last lines of a container's log, without credentials. A container that never started has none.
pub async fn log(trial: &Trial, plan: &Plan, container: &str) -> Vec<String> {
    let text = trial.log(container).await.unwrap_or_default();
    text.lines().map(|line| masked(&plan.secrets, line)).collect()
}

/// Why the pod is not Ready yet and whether that is a fault, or an error if it never will be.
async fn observe(trial: &Trial, plan: &Plan, lines: &mut Vec<String>) -> Result<Option<(String, bool)>> {
    let pod = trial.pod().await.map_err(|error| anyhow!("cannot read the trial pod: {}", reason(error)))?;
    // Events only add detail, and the caller may have no right to them.
    let events = trial.events().await.unwrap_or_default();
    let worded =
        |why: String| copy_names(plan, &trial.name).fold(why, |why, (name, copy)| why.replace(&copy, name));
    match state(&pod.status.unwrap_or_default(), &events) {
        State::Ready => Ok(None),
        State::Waiting { why, is_fault } => Ok(Some((worded(why), is_fault))),
        State::Stopped { why, container } => {
            *lines = log(trial, plan, container.as_ref().unwrap_or(&plan.container)).await;
            let lacks_address = |line: &String| {
                line.contains("cannot assign requested address") || line.contains("nor an IP address")
            };
            if plan.workload["spec"]["template"]["spec"]["hostNetwork"] == true
                && lines.iter().any(lacks_address)
            {
                return Err(anyhow!(
                    "the server binds an address of its node, which the trial pod does not have"
                ));
            }
            Err(Failed(worded(why)).into())
        }
    }
}

fn state(status: &PodStatus, events: &[Event]) -> State {
    let warning = events.iter().rev().find(|it| {
        it.type_.as_deref() == Some("Warning") && it.reason.as_deref() != Some("FailedScheduling")
    });
    let warning = warning.map(|it| told(&it.reason, &it.message));
    // A container that the kubelet stops exits with no sign of why, and some seconds later.
    let is_liveness =
        |it: &&Event| it.message.as_ref().is_some_and(|it| it.starts_with("Liveness probe failed"));
    let unhealthy = events.iter().rfind(is_liveness);
    let is_stopping = events.iter().any(|it| it.reason.as_deref() == Some("Killing"));
    if let Some(event) = unhealthy.filter(|it| is_stopping || it.count >= Some(LIVENESS_FAILURES)) {
        return State::Stopped { why: told(&None, &event.message), container: None };
    }
    let inits = status.init_container_statuses.iter().flatten().map(|it| (it, true));
    let containers = status.container_statuses.iter().flatten().map(|it| (it, false));
    if let Some(stopped) =
        inits.chain(containers).find_map(|(container, is_init)| stopped(container, is_init))
    {
        return stopped;
    }
    if status.phase.as_deref() == Some("Failed") {
        return State::Stopped { why: told(&status.reason, &status.message), container: None };
    }
    let condition = |name: &str| status.conditions.iter().flatten().find(|it| it.type_ == name);
    if condition("ContainersReady").is_some_and(|it| it.status == "True") {
        return State::Ready;
    }
    match (condition("PodScheduled"), warning) {
        (Some(scheduled), _) if scheduled.status != "True" => {
            let why = told(&scheduled.reason, &scheduled.message);
            // The scheduler looks for victims only on nodes where the pod would fit without the other pods.
            State::Waiting { is_fault: !why.contains("No preemption victims found"), why }
        }
        // A scheduler that does not exist says nothing.
        (None, None) if status.start_time.is_none() => {
            State::Waiting { why: "no scheduler has placed it".to_owned(), is_fault: true }
        }
        (_, Some(why)) => State::Waiting { why, is_fault: true },
        _ => State::Waiting {
            why: "its containers are starting".to_owned(),
            is_fault: status.phase.as_deref() == Some("Running"),
        },
    }
}

fn stopped(container: &ContainerStatus, is_init: bool) -> Option<State> {
    let (state, name) = (container.state.as_ref()?, &container.name);
    let why = if let Some(end) = state.terminated.as_ref().filter(|it| !is_init || it.exit_code != 0) {
        format!("container {name} exited with status {} ({})", end.exit_code, told(&end.reason, &end.message))
    } else {
        let waiting = state
            .waiting
            .as_ref()
            .filter(|it| HOPELESS.contains(&it.reason.as_deref().unwrap_or_default()))?;
        format!("container {name} cannot start: {}", told(&waiting.reason, &waiting.message))
    };
    Some(State::Stopped { why, container: Some(name.clone()) })
}

fn told(reason: &Option<String>, message: &Option<String>) -> String {
    [reason, message].into_iter().flatten().map(|text| text.trim()).collect::<Vec<_>>().join(": ")
}

/// CoreDNS quotes the Corefile's words in many ways, so each word of the line is taken for a quotation.
fn masked(secrets: &Secrets, line: &str) -> String {
    let is_separator = |it: char| it.is_whitespace() || "`'\"[]".contains(it);
    let shown = line.split_inclusive(is_separator).map(|piece| {
        let word = piece.trim_end_matches(is_separator);
        let mut quotation = format!("`{word}`");
        secrets.hide_in(&mut quotation);
        format!("{}{}", quotation.trim_matches('`'), &piece[word.len()..])
    });
    shown.collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_log_line_keeps_all_but_the_corefiles_credentials() {
        let mut secrets = Secrets::default();
        secrets.add_credentials_in(".:53 {\n  etcd {\n    credentials root hunter2hunter2\n  }\n}");
        let line = "[ERROR] Corefile:3 - Wrong argument count after 'hunter2hunter2'";
        assert_eq!(masked(&secrets, line), "[ERROR] Corefile:3 - Wrong argument count after '***'");
    }

    #[test]
    fn a_pod_that_other_pods_leave_no_room_for_is_not_at_fault() {
        let is_fault = |preemption: &str| {
            let message = format!("0/1 nodes are available. preemption: 1 {preemption}.");
            let condition = json!({"type": "PodScheduled", "status": "False", "message": message});
            let status = serde_json::from_value(json!({"conditions": [condition]})).unwrap();
            matches!(state(&status, &[]), State::Waiting { is_fault: true, .. })
        };
        assert!(!is_fault("No preemption victims found for incoming pod"));
        assert!(is_fault("Preemption is not helpful for scheduling"));
    }
}
