//! From the Corefile checker's faults to the rules' own.

use super::next_pod;
use crate::corefile::{Certainty, Fault as CorefileFault, Quoted, Report, Topic};
use crate::dns::Server;
use crate::objects::{FieldPath, Key};
use crate::rules::{Basis, Context, Fault, Timing};

pub const BROKEN_CONFIG: &str = "broken-config";
pub const MALFORMED_ADDRESS: &str = "malformed-address";

fn rule(fault: &CorefileFault) -> &'static str {
    if fault.topic == Topic::Address { MALFORMED_ADDRESS } else { BROKEN_CONFIG }
}

fn cause(fault: &CorefileFault) -> &'static str {
    match fault.topic {
        Topic::Port => "no-listener",
        Topic::Probe => "probe-unanswered",
        topic if !topic.stops_loading() => "names-unanswered",
        _ if fault.certainty == Certainty::Likely => "may-not-load",
        _ => "does-not-load",
    }
}

/// A fault of a Corefile that has no pod around it.
pub fn unmounted_fault(holder: &Key, fault: &CorefileFault) -> Fault {
    let finding = Fault::new(rule(fault), holder, cause(fault)).detail(&*fault.cause);
    finding.likely_if(fault.certainty > Certainty::NewerName).says(&fault.summary, &fault.fix)
}

/// The faults of a server's Corefile that belong to the rule `id`.
pub fn faults<'a>(id: &'static str, context: Context<'a>, server: Server<'a>) -> impl Iterator<Item = Fault> {
    let checked = server.revision.coredns().and_then(|coredns| Some((coredns, coredns.report.as_ref()?)));
    let faults = checked
        .into_iter()
        .flat_map(|(coredns, report)| report.faults.iter().map(move |it| (coredns, report, it)));
    let is_told = move |fault: &CorefileFault| {
        fault.topic != Topic::Untried || next_pod::doubts(&context, server.provider)
    };
    faults.filter(move |(.., fault)| rule(fault) == id && is_told(fault)).map(
        move |(coredns, report, fault)| {
            let CorefileFault { line, column, length, topic, certainty, .. } = *fault;
            let origin = server.origin(&fault.path);
            let writes_file =
                origin.as_ref().is_some_and(|(config_map, _)| context.write_to(config_map).is_some());
            let basis = match topic {
                Topic::File if coredns.awaits_config_map => Basis::Dependency,
                _ if report.cut_short => Basis::Unreadable,
                _ if certainty == Certainty::NewerName => Basis::NewerRelease,
                Topic::Release | Topic::File | Topic::Port | Topic::Probe => Basis::Mismatch,
                _ if writes_file => Basis::Defect,
                _ => Basis::Mismatch,
            };
            // A running pod of another release keeps the Corefile that it has, until the rollout reaches it.
            let is_outgoing = topic == Topic::Release && !server.is_next;
            let is_refused = report
                .faults
                .iter()
                .any(|it| it.topic.stops_loading() && it.certainty <= Certainty::NewerName);
            let timing = match (topic.stops_loading(), is_refused) {
                (true, _) => Timing::Restart,
                (false, true) => Timing::OnceLoaded,
                (false, false) => Timing::Reload,
            };
            let mut finding =
                Fault::of(id, server, cause(fault)).detail(&*fault.cause).basis(basis).bites(timing);
            let mut place = Quoted(&fault.path).to_string();
            if let Some((config_map, key)) = origin {
                place = format!("{config_map}, key {key}");
                finding = finding.at(&config_map, FieldPath::Text { key: key.into(), line, column, length });
            }
            let is_certain = certainty <= Certainty::NewerName
                || topic == Topic::OutsideNames && had_outside_names(context, server);
            finding.likely_if(!is_certain || is_outgoing).says(
                format!(
                    "{place}, line {line}, column {column}: {}. {}",
                    fault.summary,
                    outcome(fault, server)
                ),
                [&fault.fix, way_out(fault)].concat(),
            )
        },
    )
}

/// Whether pods resolved outside names through this server before the writes. A cluster may be cut off on purpose,
/// so only the loss of those names is a certain fault.
fn had_outside_names(context: Context<'_>, server: Server<'_>) -> bool {
    let is_asked = match server.is_cache() {
        true => context.used_caches().any(|cache| cache.key() == server.service.key),
        false => !server.service.is_auxiliary && context.used_caches().next().is_none(),
    };
    let former = context.former(server.provider).and_then(|former| former.next.coredns()?.report.as_ref());
    let answered =
        |report: &Report| report.is_sound() && report.faults.iter().all(|it| it.topic != Topic::OutsideNames);
    is_asked && server.is_next && former.is_some_and(answered)
}

fn outcome(fault: &CorefileFault, server: Server<'_>) -> String {
    match fault.certainty {
        _ if !fault.topic.stops_loading() => format!("{server} reads this file."),
        Certainty::Likely => format!("{server} reads this file."),
        _ if !server.is_next => format!("The pods of {server} could not reload it, or start again with it."),
        Certainty::DependsOnBuild => format!("Unless its image differs, new pods of {server} cannot start."),
        _ => format!("New pods of {server} cannot start, so DNS fails when the running ones restart."),
    }
}

/// For a change that spans objects, an order of writes that passes.
fn way_out(fault: &CorefileFault) -> &'static str {
    match (fault.topic, fault.certainty) {
        (_, Certainty::DependsOnBuild) => {
            " If the image has it, say so in the policy's `coredns.version` and `coredns.extraPlugins`."
        }
        (Topic::Release, Certainty::NewerName) => " To go back to an older image, change the Corefile first.",
        (Topic::Release, _) => " Write a Corefile that both releases take before changing the image.",
        (Topic::Port, _) => {
            " To move to another port, first give the block both keys (`.:53 .:5353`), then change the \
             Service's targetPort, then drop the old key."
        }
        (Topic::Probe, _) => {
            " To move both, put the new Corefile in a new ConfigMap, then change the probe and the volume in one write."
        }
        _ => "",
    }
}
