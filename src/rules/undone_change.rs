use super::example::{Example, Step};
use super::{Context, Fault, Rule};
use crate::objects::workload::Workload;
use crate::objects::{Object, Undone};

const ID: &str = "undone-change";

const EXAMPLE: Example = Example::new(
    Step::EditCorefile("/etc/resolv.conf", "192.0.2.99"),
    Step::EditCorefile("/etc/resolv.conf", "192.0.2.53"),
)
.undone_before();

pub static RULE: Rule = Rule {
    id: ID,
    summary: "A write brings back what `dnsguard undo` took away",
    explanation: "\
If a change is undone in the cluster but not at its source, the next release or the next sync makes it again.

This rule warns of a write that brings back a change which was undone in the last day, also together with other changes.

It is a warning because the cause of the outage may have been repaired elsewhere. Set the rule's mode to `Strict` to deny it.",
    example: EXAMPLE,
    check,
};

fn check(context: &Context<'_>, faults: &mut Vec<Fault>) {
    for undone in context.store.undone().iter().filter(|_| context.before.is_some()) {
        let Some(write) = context.write_to(&undone.key) else { continue };
        if has(write.new.as_deref(), undone) && !has(write.old.as_deref(), undone) {
            let Undone { key, id, time, .. } = undone;
            faults.push(Fault::new(ID, key, "brought-back").likely().says(
                format!("{key} gets a change back that was undone at {time:.0}."),
                format!("Revert it at its source. `dnsguard history {id}` shows it."),
            ));
        }
    }
}

/// Whether the object is as the undone change left it, in everything that the change was about.
fn has(object: Option<&Object>, undone: &Undone) -> bool {
    let (Some(object), Some(good), Some(bad)) =
        (object, undone.restored.as_deref(), undone.taken_away.as_deref())
    else {
        return match (object, undone.taken_away.as_deref()) {
            (Some(object), Some(bad)) => object.is_equivalent(bad) || object.workload().is_some(),
            (object, bad) => object.is_none() && bad.is_none(),
        };
    };
    if let [Some(object), Some(good), Some(bad)] = [object, good, bad].map(Object::config_map) {
        let mut keys = good.data.keys().chain(bad.data.keys());
        return keys.all(|key| has_lines([object, good, bad].map(|it| it.text(key).unwrap_or_default())));
    }
    if let [Some(object), Some(good), Some(bad)] = [object, good, bad].map(Object::workload) {
        let comparisons: [fn(&Workload, &Workload) -> bool; 5] = [
            |a, b| a.replicas == b.replicas,
            |a, b| a.rollout == b.rollout,
            |a, b| a.pod_labels == b.pod_labels,
            |a, b| {
                a.spec.containers.iter().map(|it| &it.image).eq(b.spec.containers.iter().map(|it| &it.image))
            },
            |a, b| a.spec == b.spec,
        ];
        // The first difference says most, so a release that also changes something else is still known.
        return comparisons
            .iter()
            .find(|is_same| !is_same(good, bad))
            .is_some_and(|is_same| is_same(object, bad));
    }
    object.is_equivalent(bad)
}

/// Whether the text has each line that the change added or, if it added none, lacks those that it removed.
fn has_lines(texts: [&str; 3]) -> bool {
    let [text, good, bad] = texts.map(|text| text.lines().map(str::trim).collect::<foldhash::HashSet<_>>());
    match bad.is_subset(&good) {
        true => good.difference(&bad).all(|line| !text.contains(line)),
        false => bad.difference(&good).all(|line| text.contains(line)),
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use serde_json::{Value, json};

    use super::*;
    use crate::engine::{self, Change, Request};
    use crate::fixtures::{Cluster, Found, NOW, decode, merged};

    fn after_undoing(bad: &Value, new: &Value) -> Found {
        let (cluster, object) = (Cluster::healthy(), |json: &Value| Some(Arc::new(decode(json))));
        let good = cluster.get(bad["kind"].as_str().unwrap(), "coredns");
        let (mut store, key, id) = (cluster.store(), decode(bad).key, "1".to_owned());
        store.set_undone(vec![Undone {
            key,
            id,
            time: NOW,
            restored: object(&good),
            taken_away: object(bad),
        }]);
        let changes = [Change::Write { old: object(&good), new: object(new) }];
        engine::evaluate(&store, &cluster.policy, &Request::new(&changes, &Default::default(), NOW)).into()
    }

    #[test]
    fn a_change_is_known_among_others_and_a_different_one_is_not() {
        let cluster = Cluster::healthy();
        let bad = cluster.corefile("/etc/resolv.conf", "192.0.2.99");
        let with_more = Cluster::healthy().with(bad.clone()).corefile("cache 30", "cache 20");
        after_undoing(&bad, &with_more).warned(ID);
        after_undoing(&bad, &cluster.corefile("cache 30", "cache 20")).quiet();

        let with_image =
            |tag| cluster.deployment(json!({"image": format!("coredns/coredns:{tag}")}), json!({}));
        after_undoing(&with_image("1.12.2"), &merged(with_image("1.12.2"), json!({"spec": {"replicas": 3}})))
            .warned(ID);
        after_undoing(&with_image("1.12.2"), &with_image("1.12.3")).quiet();
    }
}
