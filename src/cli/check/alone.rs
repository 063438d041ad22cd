//! Corefiles with no pod around them: a bare file, or a ConfigMap whose provider is not in the input.

use std::collections::HashSet;
use std::rc::Rc;

use crate::cli::judge;
use crate::cli::report::{Entry, Report};
use crate::corefile::{Build, Certainty, Fault, Topic, check_alone};
use crate::manifests::{File, Input, Location, Manifest};
use crate::policy::{Mode, Policy, User};
use crate::rules::{Finding, Scene, Spot, broken_config, malformed_address};
use crate::snapshot::{Body, Key, Kind, Object};

const KEY: &str = "Corefile";
const NO_RELEASE: &str = "no image tells the CoreDNS release, so an unknown plugin or option is only a warning: \
                          name the release with --coredns-version";

pub fn file(file: &Rc<File>, policy: &Policy, report: &mut Report) {
    let nameless = Object::bare(Key::new(Kind::ConfigMap, "", ""), Body::Empty);
    for (Fault { line, column, length, .. }, entry) in judged(&file.text, &nameless, policy, report) {
        let location = Some(Location::in_text(file, line, column, length));
        report.entries.push(Entry { subject: None, location, ..entry });
    }
}

pub fn config_map(manifest: &Manifest, policy: &Policy, report: &mut Report) {
    let text = corefile_of(manifest).unwrap_or_default();
    for (Fault { line, column, length, .. }, entry) in judged(text, &manifest.object, policy, report) {
        report.entries.push(super::at(
            manifest,
            &Spot::Text { key: KEY.into(), line, column, length },
            policy,
            entry,
        ));
    }
}

/// The ConfigMaps that hold a Corefile, may be meant for cluster DNS, and are mounted by no provider.
pub fn unmounted<'a>(input: &'a Input, scene: &Scene<'_>) -> Vec<&'a Manifest> {
    let mounted: HashSet<_> = scene
        .providers()
        .flat_map(|(service, provider)| {
            let sources = provider.workload.spec.mounted_config_maps();
            sources.map(|source| Key::new(Kind::ConfigMap, &service.key.namespace, &source.name))
        })
        .collect();
    let wanted = |manifest: &&Manifest| {
        let key = &manifest.object.key;
        // NodeLocal DNSCache fills in such placeholders before CoreDNS reads the file.
        corefile_of(manifest).is_some_and(|text| !text.contains("__PILLAR__"))
            && (scene.policy.guards(&key.namespace) || !manifest.names_namespace())
            && !mounted.contains(key)
    };
    input.manifests.values().filter(wanted).collect()
}

fn corefile_of(manifest: &Manifest) -> Option<&str> {
    manifest.object.config_map()?.data.get(KEY)?.as_deref()
}

fn judged(text: &str, holder: &Object, policy: &Policy, report: &mut Report) -> Vec<(Fault, Entry)> {
    if policy.coredns.version.is_none() && !report.notes.iter().any(|note| note == NO_RELEASE) {
        report.notes.push(NO_RELEASE.to_owned());
    }
    let judge = |fault: Fault| {
        let rule = if fault.topic == Topic::Address { malformed_address::ID } else { broken_config::ID };
        let finding = Finding::error(rule, &holder.key, &*fault.cause)
            .warning_if(fault.certainty > Certainty::NewerName)
            .says(&fault.summary, &fault.fix);
        let entry = judge::entry(policy, &finding, Some(holder), &User::default());
        (policy.mode(rule) != Mode::Disabled).then_some((fault, entry))
    };
    let build = Build::new(policy.coredns.version, &policy.coredns.extra_plugins);
    check_alone(text, build).into_iter().filter_map(judge).collect()
}
