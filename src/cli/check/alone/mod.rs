//! Configuration with no pod around it: a bare Corefile, or ConfigMaps whose provider is not in the input.

mod configuration;
mod losses;

use std::fmt::Display;
use std::path::Path;
use std::rc::Rc;

use jiff::Timestamp;

use self::configuration::{Configuration, KEY, corefile_of, is_custom};
use super::locate;
use crate::cli::report::{Diagnostic, Report};
use crate::dns::DnsPath;
use crate::engine;
use crate::manifests::{File, Input, Location, Manifest};
use crate::objects::{FieldPath, Key, Kind, Object};
use crate::policy::{Mode, Policy, User};
use crate::rules::Fault;

const NO_RELEASE: &str = "an unknown plugin or option in a Corefile with no image is only a warning: \
                          name the CoreDNS release with --coredns-version";
const NOT_CHECKED: &str =
    "so it was not checked against the pods' ports, probes, files, variables and permissions";

pub fn file(file: &Rc<File>, base: Option<&Input>, policy: &Policy, report: &mut Report) {
    let former = base.and_then(|base| counterpart(file, &base.corefiles)).map(Configuration::bare);
    let configuration = Configuration::bare(&file.text);
    if former.as_ref().is_some_and(|former| former.reads_like(&configuration)) {
        return;
    }
    note("a bare Corefile comes with no workload", policy, report);
    let nameless = Object::bare(Key::new(Kind::ConfigMap, "", ""), ());
    for fault in faults(&configuration, former.as_ref(), policy) {
        let location = Some(match fault.reference.field_path {
            FieldPath::Text { line, column, length, .. } => Location::in_text(file, line, column, length),
            _ => Location::in_text(file, 1, 1, 1),
        });
        let diagnostic = ruled(fault, &nameless, policy);
        report.diagnostics.extend(diagnostic.map(|it| Diagnostic { subject: None, location, ..it }));
    }
}

/// `maps` and `formers` are the [`unmounted`] ConfigMaps of the input and of the base.
pub fn config_maps(maps: &[&Manifest], formers: &[&Manifest], policy: &Policy, report: &mut Report) {
    let (mut configurations, mut formers) = (Configuration::all_in(maps), Configuration::all_in(formers));
    // The pods run without `coredns-custom`, so its deletion only takes its zones away.
    if configurations.is_empty() && formers.iter().any(|it| it.main.is_none()) {
        configurations.push(Configuration::of(None, None));
    }
    let is_one_for_one = configurations.len() == 1 && formers.len() == 1;
    for configuration in &configurations {
        // A kustomize generator renames the ConfigMap at every edit.
        let former =
            formers.iter().position(|it| is_one_for_one || it.main_key() == configuration.main_key());
        let former = former.map(|index| formers.swap_remove(index));
        if former.as_ref().is_some_and(|former| former.reads_like(configuration)) {
            continue;
        }
        let manifests =
            || [Some(configuration), former.as_ref()].into_iter().flatten().flat_map(|it| it.manifests());
        let Some(first) = manifests().next() else { continue };
        let host = if configuration.main.is_none() { " or holds the Corefile that imports it" } else { "" };
        note(format_args!("nothing in the input mounts {}{host}", first.object.key), policy, report);
        for mut fault in faults(configuration, former.as_ref(), policy) {
            let holder = manifests().find(|it| it.object.key == fault.subject).unwrap_or(first);
            fault.subject.clone_from(&holder.object.key);
            let field_path = fault.reference.field_path.clone();
            let diagnostic = ruled(fault, &holder.object, policy);
            report.diagnostics.extend(diagnostic.map(|it| locate::at(holder, &field_path, policy, it)));
        }
    }
}

/// The ConfigMaps that hold a Corefile or additions to one, may be meant for cluster DNS, and are mounted by no provider.
pub fn unmounted<'a>(input: &'a Input, path: &DnsPath<'_>) -> Vec<&'a Manifest> {
    let mounted = path.members(Kind::ConfigMap);
    let wanted = |manifest: &&Manifest| {
        let key = &manifest.object.key;
        // NodeLocal DNSCache fills in such placeholders before CoreDNS reads the file.
        (is_custom(manifest) || corefile_of(manifest).is_some_and(|text| !text.contains("__PILLAR__")))
            && (path.policy.guards(&key.namespace) || !manifest.names_namespace())
            && !mounted.contains(key)
    };
    input.manifests.values().filter(wanted).collect()
}

/// A note on each Corefile of the base that the change deletes, or takes out of its ConfigMap.
pub fn removed(formers: &[&Manifest], input: &Input) -> Vec<String> {
    let note = |former: &&Manifest| {
        let key = &former.object.key;
        let what = match input.manifests.get(key) {
            None => key.to_string(),
            Some(kept) if corefile_of(kept).is_none() => format!("the key {KEY} of {key}"),
            Some(_) => return None,
        };
        Some(format!(
            "this change deletes {what}, which holds a Corefile: add --live to see whether a provider mounts it"
        ))
    };
    formers.iter().filter(|it| corefile_of(it).is_some()).filter_map(note).collect()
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

/// Says what was not checked, once however many files it is true of.
fn note(why: impl Display, policy: &Policy, report: &mut Report) {
    let release = policy.coredns.version.is_none().then(|| NO_RELEASE.to_owned());
    for note in [format!("{why}, {NOT_CHECKED}")].into_iter().chain(release) {
        if !report.notes.contains(&note) {
            report.notes.push(note);
        }
    }
}

/// The faults that the `former` version did not have, and what it had that is lost.
fn faults(new: &Configuration<'_>, former: Option<&Configuration<'_>>, policy: &Policy) -> Vec<Fault> {
    // A Corefile that never had `kubernetes` may be for a server that is not the cluster's DNS.
    let is_cluster_dns = [new].into_iter().chain(former).any(Configuration::has_kubernetes);
    let known = former.map(|it| it.faults(policy, is_cluster_dns)).unwrap_or_default();
    let is_among =
        |faults: &[Fault], fault: &Fault| faults.iter().any(|it| it.identity().2 == fault.identity().2);
    let mut faults = new.faults(policy, is_cluster_dns);
    let mut lost = former.and_then(|former| losses::between(former, new, policy)).unwrap_or_default();
    lost.retain(|fault| (is_cluster_dns || fault.cause != losses::UNANSWERED) && !is_among(&faults, fault));
    faults.extend(lost);
    faults.retain(|fault| !is_among(&known, fault));
    faults
}

fn ruled(fault: Fault, holder: &Object, policy: &Policy) -> Option<Diagnostic> {
    let finding = engine::finding_for(policy, fault, holder, &User::default(), Timestamp::now());
    (policy.mode(finding.rule) != Mode::Disabled).then(|| Diagnostic::ruled(&finding))
}
