//! Releases made of several changes, right and wrong, replayed in each installer's order.

use std::collections::BTreeMap;

use super::*;
use crate::policy::User;
use crate::rules::Timing;

type Release = Vec<Value>;
type Edit = (&'static str, fn(&mut Release));

const CONTAINER: &str = "/spec/template/spec/containers/0";

/// These pass in one run.
const PLAIN: [Edit; 5] = [
    ("ttl", |it| corefile(it, "cache 30", "cache 20")),
    ("new ConfigMap", |it| {
        set(it, "ConfigMap", "/metadata/name", json!("dns"));
        set(it, "Deployment", "/spec/template/spec/volumes/0/configMap/name", json!("dns"));
    }),
    ("new account", |it| {
        set(it, "ServiceAccount", "/metadata/name", json!("dns"));
        set(it, "ClusterRoleBinding", "/subjects/0/name", json!("dns"));
        set(it, "Deployment", "/spec/template/spec/serviceAccountName", json!("dns"));
    }),
    ("new role", |it| {
        set(it, "ClusterRole", "/metadata/name", json!("dns"));
        set(it, "ClusterRoleBinding", "/metadata/name", json!("dns"));
        set(it, "ClusterRoleBinding", "/roleRef/name", json!("dns"));
    }),
    ("new plugin", |it| {
        corefile(it, "loop", "multisocket\nloop");
        set(it, "Deployment", &format!("{CONTAINER}/image"), json!("coredns/coredns:1.12.1"));
    }),
];

/// These are right, but one half does harm alone, so they need an approval.
const BITING: [Edit; 5] = [
    ("new health port", |it| {
        corefile(it, "health", "health :8090");
        set(it, "Deployment", &format!("{CONTAINER}/livenessProbe/httpGet/port"), json!(8090));
    }),
    ("new DNS port", |it| {
        corefile(it, ":53 ", ":5353 ");
        for index in 0..2 {
            set(it, "Deployment", &format!("{CONTAINER}/ports/{index}/containerPort"), json!(5353));
            set(it, "Service", &format!("/spec/ports/{index}/targetPort"), json!(5353));
        }
    }),
    ("new label", |it| {
        set(it, "Service", "/spec/selector/tier", json!("dns"));
        set(it, "Deployment", "/spec/template/metadata/labels/tier", json!("dns"));
    }),
    ("new name", |it| set(it, "Deployment", "/metadata/name", json!("dns"))),
    ("DaemonSet", |it| set(it, "Deployment", "/kind", json!("DaemonSet"))),
];

const WRONG: [Edit; 6] = [
    ("a typo", |it| corefile(it, "loadbalance", "loadbalanse")),
    ("no ready plugin", |it| corefile(it, "ready", "")),
    ("a ConfigMap that nothing mounts", |it| set(it, "ConfigMap", "/metadata/name", json!("stray"))),
    ("a binding for nobody", |it| set(it, "ClusterRoleBinding", "/subjects/0/name", json!("nobody"))),
    ("no binding", |it| it.retain(|object| object["kind"] != "ClusterRoleBinding")),
    ("no Service", |it| it.retain(|object| object["kind"] != "Service")),
];

fn set(release: &mut Release, kind: &str, pointer: &str, value: Value) {
    let (parent, field) = pointer.rsplit_once('/').unwrap();
    release.iter_mut().find(|it| it["kind"] == kind).unwrap().pointer_mut(parent).unwrap()[field] = value;
}

fn corefile(release: &mut Release, old: &str, new: &str) {
    let text = release.iter().find_map(|it| it["data"]["Corefile"].as_str()).unwrap().replace(old, new);
    set(release, "ConfigMap", "/data/Corefile", text.into());
}

fn release(edits: &[Edit]) -> Release {
    let mut release = Cluster::healthy().objects().filter(|it| it["kind"] != "Node").cloned().collect();
    set(&mut release, "Deployment", &format!("{CONTAINER}/image"), json!("coredns/coredns:1.11.3"));
    set(&mut release, "Deployment", "/status", json!({}));
    edits.iter().for_each(|(_, edit)| edit(&mut release));
    release
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Installer {
    /// It goes on after a refused update, and stops at a refused creation.
    Helm,
    /// `kubectl apply --kustomize --prune` goes on after any refusal.
    Kubectl,
    /// It tries every write as a dry run first, and stops at the first refusal.
    Flux,
}

impl Installer {
    fn order(self) -> [&'static str; 5] {
        match self {
            Self::Helm => ["ServiceAccount", "ConfigMap", "ClusterRole", "ClusterRoleBinding", "Service"],
            Self::Kubectl => ["ServiceAccount", "ClusterRole", "ClusterRoleBinding", "ConfigMap", "Service"],
            Self::Flux => ["ClusterRole", "ClusterRoleBinding", "ServiceAccount", "ConfigMap", "Service"],
        }
    }
}

/// A cluster behind the guard, with controllers that finish a rollout at once or only after the last write.
struct Replay {
    objects: BTreeMap<Key, Value>,
    lags: bool,
    announced: Vec<Key>,
    refused: Option<Key>,
    denials: Vec<String>,
    /// Half of a move passed before anything was refused, which no webhook can foresee.
    has_moved: bool,
}

fn by_key(release: &Release) -> BTreeMap<Key, Value> {
    release.iter().map(|json| (decode(json).key, json.clone())).collect()
}

impl Replay {
    fn running(release: &Release, lags: bool) -> Self {
        let (announced, refused, denials, has_moved) = Default::default();
        let mut this = Self { objects: by_key(release), lags, announced, refused, denials, has_moved };
        this.roll_out();
        this
    }

    fn cluster(&self) -> Cluster {
        self.objects.values().cloned().fold(Cluster::empty(), Cluster::with)
    }

    fn errors(&self) -> Vec<Finding> {
        self.cluster().standing(Source::Cluster).0.into_iter().filter(is_blocking).collect()
    }

    /// Gives each workload whose template works two Ready pods of that template, in place of its others.
    fn roll_out(&mut self) {
        let is_broken = |it: &Finding| it.timing == Timing::Restart && !it.revision.is_earlier;
        let broken: Vec<_> = self.errors().into_iter().filter(is_broken).map(|it| it.owner.clone()).collect();
        self.objects.retain(|_, json| {
            decode(json).owner().is_none_or(|owner| {
                let top = if owner.kind == Kind::ReplicaSet {
                    Key { kind: Kind::Deployment, ..owner }
                } else {
                    owner
                };
                broken.contains(&top)
            })
        });
        let workloads = self
            .objects
            .clone()
            .into_iter()
            .filter(|(key, _)| matches!(key.kind, Kind::Deployment | Kind::DaemonSet));
        for (key, json) in workloads.filter(|(key, _)| !broken.contains(key)) {
            let replica_set = merged(
                owned_by(named("ReplicaSet", &key.name), "Deployment", &key.name),
                json!({"spec": json["spec"]}),
            );
            let owner = if key.kind == Kind::Deployment { "ReplicaSet" } else { "DaemonSet" };
            let pods = [1, 2].map(|number| {
                let pod = owned_by(named("Pod", &format!("{owner}-{}-{number}", key.name)), owner, &key.name);
                let ready = json!({"status": {"conditions": [{"type": "Ready", "status": "True"}]}});
                merged(merged(pod, json["spec"]["template"].clone()), ready)
            });
            self.objects.extend(by_key(
                &pods.into_iter().chain((owner == "ReplicaSet").then_some(replica_set)).collect(),
            ));
        }
    }

    fn write(&mut self, key: &Key, json: Option<&Value>, is_dry_run: bool) -> bool {
        let [old, new] = [self.objects.get(key), json].map(|json| json.map(|json| Arc::new(decode(json))));
        let (changes, user, cluster) = ([Change::Write { old, new }], User::default(), self.cluster());
        let set = Set { is_dry_run, refused: self.refused.as_ref(), announced: &self.announced };
        let verdict = evaluate(
            &cluster.store(),
            &cluster.policy,
            &Request { set, ..Request::new(&changes, &user, NOW) },
        );
        self.denials.extend(verdict.denials().map(|it| format!("{key}: [{}] {}", it.rule, it.summary)));
        match json {
            _ if verdict.is_denied() => self.refused = json.map(|_| key.clone()).or(self.refused.take()),
            _ if is_dry_run => self.announced.extend((key.kind == Kind::ServiceAccount).then(|| key.clone())),
            Some(json) => drop(self.objects.insert(key.clone(), json.clone())),
            None => drop(self.objects.remove(key)),
        }
        self.has_moved |= !is_dry_run
            && !verdict.is_denied()
            && verdict.findings.iter().any(|it| it.excuse == Some("half of a move"));
        if !self.lags && key.kind.is_workload() {
            self.roll_out();
        }
        !verdict.is_denied()
    }

    fn install(mut self, installer: Installer, old: &Release, new: &Release) -> Self {
        let mut writes: Vec<_> = by_key(new).into_iter().collect();
        writes.sort_by_key(|(key, _)| {
            installer.order().iter().position(|kind| *kind == key.kind.name()).unwrap_or(9)
        });
        if installer != Installer::Flux || writes.iter().all(|(key, json)| self.write(key, Some(json), true))
        {
            for (key, json) in &writes {
                let goes_on = installer == Installer::Kubectl
                    || (installer == Installer::Helm && self.objects.contains_key(key));
                if !self.write(key, Some(json), false) && !goes_on {
                    break;
                }
            }
        }
        // None of them prunes after a failure.
        if self.denials.is_empty() {
            by_key(old)
                .keys()
                .filter(|key| !by_key(new).contains_key(key))
                .for_each(|key| _ = self.write(key, None, false));
        }
        self.roll_out();
        self
    }

    #[track_caller]
    fn assert_is_whole(&self, name: &str) {
        // Two providers answer, and the unfinished move is an error that only a restart would set off.
        let is_tolerated =
            |it: &Finding| self.has_moved && (it.timing == Timing::Restart || it.rule == "second-provider");
        let errors: Vec<_> =
            self.errors().into_iter().filter(|it| !is_tolerated(it)).map(|it| it.fault.summary).collect();
        assert!(errors.is_empty(), "{name}: {errors:#?} after {:#?}", self.denials);
    }
}

/// The errors for which `approve` would refuse the change.
fn lasting_errors(old: &Release, new: &Release) -> Vec<Finding> {
    let cluster = Replay::running(old, false).cluster();
    let (store, user, [old, new]) = (cluster.store(), User::default(), [old, new].map(by_key));
    let keys: std::collections::BTreeSet<_> = old.keys().chain(new.keys()).collect();
    let side = |objects: &BTreeMap<Key, Value>, key| objects.get(key).map(|json| Arc::new(decode(json)));
    let changes: Vec<_> =
        keys.into_iter().map(|key| Change::Write { old: side(&old, key), new: side(&new, key) }).collect();
    let whole = evaluate(&store, &cluster.policy, &Request::new(&changes, &user, NOW));
    Rehearsal::of(&store, &cluster.policy, &whole.writes, &user, NOW).lasting_errors(&whole.findings)
}

/// Replays the change from `old` to `new` with each installer, and with rollouts that lag and that do not.
fn replays(old: &[Edit], new: &[Edit]) -> impl Iterator<Item = (String, Replay)> {
    let names = [old, new].map(|edits| edits.iter().map(|(name, _)| *name).collect::<Vec<_>>());
    let [old, new] = [old, new].map(release);
    let ways = [Installer::Helm, Installer::Kubectl, Installer::Flux]
        .into_iter()
        .flat_map(|it| [(it, true), (it, false)]);
    ways.map(move |(installer, lags)| {
        (
            format!("{names:?} by {installer:?}, lagging: {lags}"),
            Replay::running(&old, lags).install(installer, &old, &new),
        )
    })
}

/// The empty set of plain changes, each one, each pair, and all of them.
fn plain_sets() -> Vec<Vec<Edit>> {
    let of_bits = |bits: u32| {
        PLAIN.iter().enumerate().filter(|(at, _)| bits >> at & 1 == 1).map(|(_, it)| *it).collect()
    };
    (0..32_u32).filter(|bits| bits.count_ones() <= 2 || *bits == 31).map(of_bits).collect()
}

#[test]
fn a_plain_release_and_its_rollback_pass_in_one_run() {
    for edits in plain_sets() {
        for (name, replay) in replays(&[], &edits).chain(replays(&edits, &[])) {
            assert!(replay.denials.is_empty() && replay.errors().is_empty(), "{name}: {:#?}", replay.denials);
        }
    }
}

#[test]
fn a_release_with_a_half_that_bites_can_be_approved_and_leaves_dns_whole_if_it_is_not() {
    for (plain, biting) in PLAIN.iter().flat_map(|plain| BITING.map(|biting| (*plain, biting))) {
        let errors = lasting_errors(&release(&[]), &release(&[plain, biting]));
        assert!(errors.is_empty(), "{}, {}: {errors:#?}", plain.0, biting.0);
        replays(&[], &[plain, biting]).for_each(|(name, replay)| replay.assert_is_whole(&name));
    }
}

#[test]
fn a_wrong_release_is_neither_approved_nor_let_through_and_leaves_dns_whole() {
    for (plain, wrong) in PLAIN.iter().flat_map(|plain| WRONG.map(|wrong| (*plain, wrong))) {
        assert!(
            !lasting_errors(&release(&[]), &release(&[plain, wrong])).is_empty(),
            "{}, {}",
            plain.0,
            wrong.0
        );
        for (name, replay) in replays(&[], &[plain, wrong]) {
            assert!(!replay.denials.is_empty(), "{name} went through");
            replay.assert_is_whole(&name);
        }
    }
}

#[test]
fn helm_is_refused_a_move_once_it_has_been_refused_the_corefile() {
    for (name, replay) in replays(&[], &[PLAIN[2], BITING[0]]).filter(|(name, _)| name.contains("Helm")) {
        assert!(replay.denials[1].contains("[missing-dependency]"), "{name}: {:#?}", replay.denials);
        assert!(replay.errors().is_empty(), "{name}");
    }
}

#[test]
fn an_unfinished_move_is_an_error_and_its_restart_is_denied() {
    let subjects =
        json!({"subjects": [{"kind": "ServiceAccount", "name": "dns", "namespace": "kube-system"}]});
    let cluster = running().with(named("ServiceAccount", "dns"));
    cluster.patch("ClusterRoleBinding", "coredns", subjects.clone()).warned("missing-dependency");
    let in_use = merged(
        workload("DaemonSet", "proxy", "proxy"),
        template(json!({"spec": {"serviceAccountName": "dns"}})),
    );
    running()
        .with(named("ServiceAccount", "dns"))
        .with(in_use)
        .patch("ClusterRoleBinding", "coredns", subjects.clone())
        .denied("missing-dependency");

    let moved = cluster.patched("ClusterRoleBinding", "coredns", subjects);
    moved.standing(Source::Cluster).denied("missing-dependency");
    moved
        .patch("Deployment", "coredns", template(json!({"metadata": {"annotations": {"a": "b"}}})))
        .denied(NO_PROVIDER);
}
