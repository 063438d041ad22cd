//! Corefiles with no pod around them: a bare file, or a ConfigMap whose provider is not in the input.

use std::fmt::Display;
use std::path::Path;
use std::rc::Rc;

use jiff::Timestamp;

use super::locate;
use crate::cli::report::{Diagnostic, Report};
use crate::corefile::secrets::Secrets;
use crate::corefile::{Build, Fault, check_alone};
use crate::dns::DnsPath;
use crate::engine;
use crate::manifests::{File, Input, Location, Manifest};
use crate::objects::{FieldPath, Key, Kind, Object};
use crate::policy::{Mode, Policy, User};
use crate::rules;

const KEY: &str = "Corefile";
const NO_RELEASE: &str = "so an unknown plugin or option in it is only a warning: \
                          name the CoreDNS release with --coredns-version";

pub fn file(file: &Rc<File>, base: Option<&Input>, policy: &Policy, report: &mut Report) {
    let former = base.and_then(|base| counterpart(file, &base.corefiles));
    if former == Some(&file.text) {
        return;
    }
    note_no_release("a bare Corefile comes with no image", policy, report);
    let nameless = Object::bare(Key::new(Kind::ConfigMap, "", ""), ());
    for (Fault { line, column, length, .. }, diagnostic) in judged(&file.text, former, &nameless, policy) {
        let location = Some(Location::in_text(file, line, column, length));
        report.diagnostics.push(Diagnostic { subject: None, location, ..diagnostic });
    }
}

pub fn config_map(manifest: &Manifest, base: Option<&Input>, policy: &Policy, report: &mut Report) {
    let text = corefile_of(manifest).unwrap_or_default();
    let former = base.and_then(|base| corefile_of(base.manifests.get(&manifest.object.key)?));
    if former == Some(text) {
        return;
    }
    note_no_release(format_args!("no provider in the input mounts {}", manifest.object.key), policy, report);
    for (Fault { line, column, length, .. }, diagnostic) in judged(text, former, &manifest.object, policy) {
        report.diagnostics.push(locate::at(
            manifest,
            &FieldPath::Text { key: KEY.into(), line, column, length },
            policy,
            diagnostic,
        ));
    }
}

/// The ConfigMaps that hold a Corefile, may be meant for cluster DNS, and are mounted by no provider.
pub fn unmounted<'a>(input: &'a Input, path: &DnsPath<'_>) -> Vec<&'a Manifest> {
    let mounted = path.members(Kind::ConfigMap);
    let wanted = |manifest: &&Manifest| {
        let key = &manifest.object.key;
        // NodeLocal DNSCache fills in such placeholders before CoreDNS reads the file.
        corefile_of(manifest).is_some_and(|text| !text.contains("__PILLAR__"))
            && (path.policy.guards(&key.namespace) || !manifest.names_namespace())
            && !mounted.contains(key)
    };
    input.manifests.values().filter(wanted).collect()
}

/// The text of the base's only Corefile, or of the one whose path ends most like this one's.
fn counterpart<'a>(file: &File, formers: &'a [Rc<File>]) -> Option<&'a str> {
    let likeness = |former: &&Rc<File>| {
        let [ours, theirs] = [&file.name, &former.name].map(|name| Path::new(name).components().rev());
        ours.zip(theirs).take_while(|(a, b)| a == b).count()
    };
    let closest = formers.iter().max_by_key(likeness).filter(|it| formers.len() == 1 || likeness(it) > 0);
    closest.map(|former| former.text.as_str())
}

fn corefile_of(manifest: &Manifest) -> Option<&str> {
    manifest.object.config_map()?.text(KEY)
}

/// Said once, of the first Corefile that it is true of.
fn note_no_release(why: impl Display, policy: &Policy, report: &mut Report) {
    if policy.coredns.version.is_none() && !report.notes.iter().any(|note| note.ends_with(NO_RELEASE)) {
        report.notes.push(format!("{why}, {NO_RELEASE}"));
    }
}

/// The faults of `text` that its `former` version did not have.
fn judged(text: &str, former: Option<&str>, holder: &Object, policy: &Policy) -> Vec<(Fault, Diagnostic)> {
    let mut secrets = Secrets::default();
    secrets.add_credentials_in(text);
    let judge = |fault: Fault| {
        let finding = engine::finding_for(
            policy,
            rules::unmounted_fault(&holder.key, &fault).hiding(&secrets),
            holder,
            &User::default(),
            Timestamp::now(),
        );
        (policy.mode(finding.rule) != Mode::Disabled).then(|| (fault, Diagnostic::ruled(&finding)))
    };
    let faults = |text| check_alone(text, Build::new(policy.coredns.version, &policy.coredns.extra_plugins));
    let known = former.map(faults).unwrap_or_default();
    faults(text)
        .into_iter()
        .filter(|new| known.iter().all(|old| old.cause != new.cause))
        .filter_map(judge)
        .collect()
}
