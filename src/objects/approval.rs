//! An approval lets exact writes through until a set time. It is an annotation, so it takes the right to write.
//!
//! ```text
//! dnsguard.dev/approved: 2030-01-31T18:00:00Z DIGEST DIGEST
//! ```

use std::collections::BTreeMap;

use jiff::Timestamp;
use ring::digest::{Context, SHA256};
use serde_json::value::RawValue;

use super::{Key, Object};

pub const ANNOTATION: &str = "dnsguard.dev/approved";
/// The field manager that sets it.
pub const MANAGER: &str = "dnsguard-approve";
/// These differ between a rendering and the write that follows it, and cause no fault.
const IGNORED: [&[&str]; 7] = [
    &["apiVersion"],
    &["kind"],
    &["metadata"],
    &["status"],
    &["secrets"],
    &["spec", "replicas"],
    &["spec", "template", "metadata", "annotations"],
];
/// Installers add labels with these in their keys as they write.
const INSTALLERS: [&str; 4] = ["app.kubernetes.io/", "fluxcd.io/", "helm.sh/", "argoproj.io/"];

/// The merge patch that gives an object the approval of these writes.
pub fn patch<'a>(until: Timestamp, digests: impl IntoIterator<Item = &'a str>) -> serde_json::Value {
    let value = digests.into_iter().fold(format!("{until:.0}"), |text, digest| format!("{text} {digest}"));
    serde_json::json!({"metadata": {"annotations": {ANNOTATION: value}}})
}

/// Whether the object holds an approval of the write with this digest.
pub fn covers(holder: &Object, digest: &str, now: Timestamp) -> bool {
    let mut words = holder.approval.as_deref().unwrap_or_default().split(' ');
    words.next().is_some_and(|until| until.parse().is_ok_and(|until: Timestamp| now < until))
        && words.any(|word| word == digest)
}

/// Names the write that makes `key` this object, given with its JSON as the API server writes it, or deletes it.
pub fn digest(key: &Key, new: Option<(&Object, &str)>) -> String {
    let mut hash = Context::new(&SHA256);
    hash.update(key.to_string().as_bytes());
    if let Some((object, json)) = new {
        feed(&mut hash, json, &[]);
        hash.update(&[object.workload().is_some_and(|workload| workload.replicas == 0).into()]);

        let is_own =
            |pair: &&str| key.kind.has_meaningful_labels() && !INSTALLERS.iter().any(|it| pair.contains(it));
        object.labels.pairs().filter(is_own).for_each(|pair| hash.update(pair.as_bytes()));
    }
    hash.finish().as_ref().iter().take(16).map(|byte| format!("{byte:02x}")).collect()
}

fn feed(hash: &mut Context, json: &str, path: &[&str]) {
    let holds_ignored = IGNORED.iter().any(|ignored| ignored.starts_with(path));
    match holds_ignored.then(|| serde_json::from_str::<BTreeMap<&str, &RawValue>>(json)) {
        Some(Ok(fields)) => {
            for (name, value) in fields {
                let path = [path, &[name]].concat();
                if !IGNORED.contains(&&path[..]) {
                    hash.update(name.as_bytes());
                    feed(hash, value.get(), &path);
                }
            }
        }
        _ => hash.update(json.as_bytes()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::fixtures::{Cluster, decode, merged};

    #[test]
    fn a_digest_ignores_what_installers_and_autoscalers_add_and_nothing_else() {
        let of = |patch: Value| {
            let json = merged(Cluster::healthy().get("Deployment", "coredns"), patch);
            let object = decode(&json);
            digest(&object.key, Some((&object, &json.to_string())))
        };
        let template = |patch: Value| json!({"spec": {"template": patch}});
        let labels = json!({"metadata": {"labels": {"a": "b"}}});
        let restarted = template(json!({"metadata": {"annotations": {"at": "noon"}}}));
        for same in [labels.clone(), restarted, json!({"spec": {"replicas": 5}}), json!({"status": null})] {
            assert_eq!(of(same.clone()), of(json!({})), "{same}");
        }
        let renamed = json!({"metadata": {"name": "other"}});
        for other in
            [template(labels), renamed, json!({"spec": {"replicas": 0}}), json!({"spec": {"paused": true}})]
        {
            assert_ne!(of(other.clone()), of(json!({})), "{other}");
        }
    }
}
