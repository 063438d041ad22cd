mod arguments;
mod coredns;
mod domain;
mod files;
#[cfg(test)]
mod fixtures;
pub(super) mod flags;
mod kube_dns;
#[cfg(test)]
mod tests;

pub use coredns::{CoreDns, coredns};

use super::{FieldPath, Finding, Provider, Rule, Scene, missing_dependency, service_or_workload};
use crate::corefile::{Certainty, Fault, Quoted, Release, Topic};
use crate::objects::{Kind, Text};

pub const ID: &str = "broken-config";

pub static RULE: Rule = Rule {
    id: ID,
    summary: "The Corefile, or kube-dns's JSON, will not load or will not serve the cluster",
    explanation: "\
A Corefile that does not load is a delayed outage: `reload` keeps the old one serving until the pods restart, perhaps days later.
One that loads but is wrong goes live on every replica at once.

The file is read as the provider's pods would read it, with their image, arguments, variables and imports, whichever of the
ConfigMap, the workload and the Service is written. A write is denied when the file will not load, when nothing listens on the
Service's target port, when the `kubernetes` plugin is missing or hidden, when a probe goes unanswered, or when CoreDNS would
forward to itself. Stock CoreDNS's command line is checked too, as are kube-dns's `stubDomains` and `upstreamNameservers`.

These are warnings: nothing answers outside names; an edit changes the cluster's domain; CoreDNS 1.11 or later lacks
`NET_BIND_SERVICE`; CoreDNS is given a flag that it does not document; a ConfigMap write names a plugin or option of a newer release,
as the first half of an upgrade does; and whatever depends on the release, when the image is a custom build or newer than dnsguard
knows. The policy's `coredns.version` and `coredns.extraPlugins` say what such an image is.

To move DNS to another port, give the server block both keys (`.:53 .:5353`), change the Service's `targetPort`, then drop the old
key. To change the Corefile and the pods together, put the new text in a new ConfigMap, and switch the volume in the same write as
the image or the probe.",
    reads,
    check,
};

pub(super) fn reads(kind: Kind) -> bool {
    service_or_workload(kind) || kind == Kind::ConfigMap
}

fn check(scene: &Scene<'_>, findings: &mut Vec<Finding>) {
    for (service, provider) in scene.providers() {
        let Some(coredns) = coredns(scene, service, provider) else {
            kube_dns::check(scene, service, provider, findings);
            continue;
        };
        findings.extend(corefile_findings(ID, scene, provider, coredns, |topic| topic != Topic::Address));
        findings.extend(arguments::check(provider, coredns));
        findings.extend(coredns.missing.as_deref().map(|path| no_corefile(scene, provider, coredns, path)));
        findings.extend(lacks_capability(provider, coredns));
    }
    domain::check(scene, findings);
}

/// The Corefile's faults on the topics that `rule` takes.
pub(super) fn corefile_findings(
    rule: &'static str,
    scene: &Scene<'_>,
    provider: &Provider<'_>,
    coredns: &CoreDns,
    takes: fn(Topic) -> bool,
) -> Vec<Finding> {
    let Some(report) = &coredns.report else { return Vec::new() };
    let finding = |fault: &Fault| {
        // Installers write the Corefile before the image.
        let awaits_image = fault.certainty == Certainty::NewerName
            && scene.writes_any(|kind| kind == Kind::ConfigMap)
            && scene.write_to(&provider.object.key).is_none();
        let mut finding = provider.fault(rule, &*fault.cause).excused_if(awaits_image);
        finding.masks = report.cut_short;
        if fault.topic == Topic::File && coredns.awaits_config_map {
            finding = finding.absence_of("imported file");
        }
        let Fault { line, column, length, .. } = *fault;
        let place = match coredns.files(scene, provider).origin(&fault.path) {
            Some((config_map, key)) => {
                let place = format!("{config_map}, key {key}");
                finding = finding.at(&config_map, FieldPath::Text { key: key.into(), line, column, length });
                place
            }
            None => Quoted(&fault.path).to_string(),
        };
        let summary =
            format!("{place}, line {line}, column {column}: {}.{}", fault.summary, outcome(fault, provider));
        finding
            .warning_if(fault.certainty > Certainty::NewerName)
            .says(summary, [&fault.fix, way_out(fault)].concat())
    };
    report.faults.iter().filter(|fault| takes(fault.topic)).map(finding).collect()
}

fn outcome(fault: &Fault, provider: &Provider<'_>) -> String {
    let name = &provider.object.key;
    match (fault.topic, fault.certainty) {
        (Topic::Port | Topic::Probe | Topic::Answers, _) | (_, Certainty::Likely) => {
            format!(" {name} reads this file.")
        }
        (_, Certainty::DependsOnBuild) => {
            format!(" Unless its image differs, new pods of {name} cannot start.")
        }
        _ => format!(" New pods of {name} cannot start, so DNS fails when the running ones restart."),
    }
}

/// For a change that spans objects, an order of writes that passes.
fn way_out(fault: &Fault) -> &'static str {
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

fn no_corefile(scene: &Scene<'_>, provider: &Provider<'_>, coredns: &CoreDns, path: &str) -> Finding {
    if let Some((config_map, key)) = coredns.files(scene, provider).origin(path) {
        return missing_dependency::missing_key(provider, &config_map, &key);
    }
    let (name, path) = (&provider.object.key, Quoted(path));
    let fault = provider.fault(ID, "no Corefile").at_field(coredns.field(provider, "args"));
    // With no volume at all, one may be still to come.
    let is_bare = coredns.container(provider).volume_mounts.is_empty();
    if is_bare { fault.absence_of("Corefile") } else { fault }.says(
        format!(
            "{name} reads its Corefile from {path}, and no volume puts a file there, so it cannot serve DNS."
        ),
        "Make the `-conf` argument, the volume's mountPath and the ConfigMap item's path agree.",
    )
}

/// From 1.11 the binary carries the capability, and the kernel will not run it in a container that lacks it.
fn lacks_capability(provider: &Provider<'_>, coredns: &CoreDns) -> Option<Finding> {
    let context = &coredns.container(provider).security_context;
    let names_it = |names: &[Text]| {
        let is_it = |name: &Text| {
            ["ALL", "NET_BIND_SERVICE", "CAP_NET_BIND_SERVICE"].iter().any(|it| it.eq_ignore_ascii_case(name))
        };
        names.iter().any(is_it)
    };
    let is_dropped =
        names_it(&context.capabilities.drop) && !names_it(&context.capabilities.add) && !context.privileged;
    (is_dropped && coredns.release? >= Release::new(1, 11, 0)).then(|| {
        provider.fault(ID, "NET_BIND_SERVICE").warning().at_field(coredns.field(provider, "securityContext.capabilities")).says(
            format!("{} drops NET_BIND_SERVICE, and CoreDNS 1.11 and later does not start without it.", provider.object.key),
            "Add NET_BIND_SERVICE to the container's `securityContext.capabilities.add`, whatever port it listens on.",
        )
    })
}
