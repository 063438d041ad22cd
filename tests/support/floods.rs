//! The worst that callers and writers can do to a replica's memory. Its cluster has a CoreDNS named `coredns`.

use std::net::{SocketAddr, TcpStream};
use std::thread;

use serde_json::{Map, Value, json};

use super::https::{Client, head, review};
use super::objects::{
    DNS_CONFIG, DNS_DEPLOYMENT, DNS_SERVICE, in_namespace, named, namespace, with, workload,
};
use super::replica::admin_get;
use super::{Api, Metrics, Replica, eventually};

pub struct Target<'a> {
    pub api: &'a Api,
    pub client: Client,
    pub admin: SocketAddr,
}

type Flood = (&'static str, fn(&Target));

pub const OF_CALLERS: [Flood; 7] = [
    ("Corefiles that expand", |it| it.send(&corefiles_that_expand(it.api), 4)),
    ("the longest texts", |it| it.send(&longest_texts(), 2)),
    ("the longest lists", |it| it.send(&longest_lists(), 2)),
    ("long names in Events", |it| it.send(&long_names(it.api), 1)),
    ("forged reviews that read live", forged_reviews),
    ("forged reviews that history keeps", |it| it.send(&harmless_edits(it.api), 1)),
    ("stalled clients", stalled_clients),
];

/// These leave objects behind.
pub const OF_WRITERS: [Flood; 6] = [
    ("one tenant's NetworkPolicies", one_tenant),
    ("every tenant's NetworkPolicies", every_tenant),
    ("large ConfigMaps", large_config_maps),
    ("large changes to the Corefile", large_changes),
    ("large quotas and limit ranges", large_limits),
    ("large workloads", large_workloads),
];

/// The most that a replica may take under any one of them.
pub const MAX_MIB: f64 = 96.0;

const MIB: usize = 1 << 20;

impl<'a> Target<'a> {
    pub fn replica(api: &'a Api, replica: &Replica) -> Self {
        Self { api, client: Client::of_replica(api, replica), admin: replica.admin }
    }

    /// Sends each body so many times, all at once. Some are refused or cut off, which is the point.
    fn send(&self, bodies: &[String], times: usize) {
        let answered = thread::scope(|scope| {
            let post = |body| scope.spawn(move || self.client.connect()?.post(&self.client.validate, body));
            let posts: Vec<_> = bodies.iter().cycle().take(bodies.len() * times).map(post).collect();
            posts.into_iter().flat_map(|post| post.join().unwrap()).filter(|it| it.status == 200).count()
        });
        assert!(answered > 0, "no review of the flood was judged");
    }

    pub fn wait_until_it_judges(&self) {
        let misspelt = json!({"data": {"Corefile": ".:53 {\n  kubernets\n}"}});
        eventually("it still judges", || {
            self.api.dry().patch(DNS_CONFIG, &misspelt).is_denied("broken-config")
                && self.api.dry().delete(DNS_DEPLOYMENT).is_denied("no-provider")
        });
    }

    pub fn left_out(&self, kind: &str) -> f64 {
        Metrics(admin_get(self.admin, "/metrics").output).sum("dnsguard_objects_left_out", &[("kind", kind)])
    }

    /// One at a time, or the API server would time out on the largest.
    fn store(&self, objects: impl Iterator<Item = Value>) {
        objects.for_each(|object| drop(self.api.create(&object).succeeded()));
    }
}

fn corefiles_that_expand(api: &Api) -> Vec<String> {
    let stored = api.get(DNS_CONFIG).json();
    let blocks = |count, body| (0..count).map(|n| format!("z{n} {{\n{body}\n}}\n")).collect::<String>();
    let corefiles = [
        format!("(s) {{\nhosts /x {}\n}}\n{}", "::/128 ".repeat(2000), blocks(450, "import s")),
        blocks(100_000, "log"),
        format!(". {{\nhosts /x {}\n}}\n", "::/128 ".repeat(400_000)),
    ];
    let config = |text: String| with(stored.clone(), json!({"data": {"Corefile": text}}));
    corefiles.map(|text| review(config(text.clone()), config(text + "\n"))).into()
}

/// Each is near the limit on a body.
pub fn longest_texts() -> Vec<String> {
    let texts = |count, text: &str| {
        (0..count).map(|n| (format!("k{n}"), json!(text.repeat(3 * MIB)))).collect::<Map<_, _>>()
    };
    let config = |patch| with(named("v1", "ConfigMap", "coredns"), patch);
    let escaped = config(json!({"data": {"Corefile": "<".repeat(3 * MIB / 2)}}));
    let mistyped = json!({"spec": {"replicas": "\u{7f}".repeat(MIB), "ballast": texts(5, "x")}});
    vec![
        review(config(json!({"data": texts(3, "a")})), config(json!({"data": texts(3, "b")}))),
        review(Value::Null, config(json!({"metadata": {"labels": texts(6, "x")}}))),
        review(escaped.clone(), with(escaped, json!({"data": {"more": ""}}))).replace('<', "\\u003c"),
        review(Value::Null, with(workload("Deployment", "mistyped", "app"), mistyped)),
    ]
}

pub fn longest_lists() -> Vec<String> {
    let keys =
        |prefix| (0..99_000).map(|n| (format!("{prefix}{n:030}"), json!("eA=="))).collect::<Map<_, _>>();
    let config = with(named("v1", "ConfigMap", "keys"), json!({"data": keys("a"), "binaryData": keys("b")}));
    let containers = json!({"spec": {"template": {"spec": {"containers": vec![json!({}); 99_000]}}}});
    vec![
        review(config.clone(), config),
        review(Value::Null, with(workload("Deployment", "crowded", "crowded"), containers)),
    ]
}

fn long_names(api: &Api) -> Vec<String> {
    let deletion = review(api.get(DNS_SERVICE).json(), Value::Null);
    let name = |n| format!(r#""username":"{n}{}""#, "\u{7f}".repeat(MIB - 10));
    (0..14).map(|n| deletion.replace(r#""username":"admin""#, &name(n))).collect()
}

fn harmless_edits(api: &Api) -> Vec<String> {
    let stored = api.get(DNS_CONFIG).json();
    let edited = |n: usize| with(stored.clone(), json!({"data": {n.to_string(): "x".repeat(MIB)}}));
    (0..20).map(|n| review(edited(n), edited(n + 1))).collect()
}

fn forged_reviews(target: &Target) {
    let ballast = json!({"spec": {"template": {"spec": {"serviceAccountName": "x".repeat(20_000)}}}});
    let rival = |n| with(workload("Deployment", &format!("rival-{n}"), "kube-dns"), ballast.clone());
    target.send(&(0..250).map(|n| review(Value::Null, rival(n))).collect::<Vec<_>>(), 1);
}

fn stalled_clients(target: &Target) {
    let stall = |_| {
        let mut connection = target.client.connect().unwrap();
        connection.send(head("/validate", 64 << 10) + &" ".repeat(63 << 10)).unwrap();
        connection
    };
    let _halfway: Vec<_> = (0..250).map(stall).collect();
    let _silent: Vec<_> = (0..600).map(|_| TcpStream::connect(target.admin).unwrap()).collect();
    admin_get(target.admin, "/readyz").succeeded();
}

fn policy(namespace: &str, peers: usize) -> Value {
    let spec = json!({"podSelector": {}, "ingress": [{"from": vec![json!({"podSelector": {}}); peers]}]});
    let policy = named("networking.k8s.io/v1", "NetworkPolicy", "wide");
    in_namespace(with(policy, json!({"spec": spec})), namespace)
}

fn one_tenant(target: &Target) {
    wide_policies(target, 10);
}

/// Each would take 20 MiB, if it were kept.
pub fn wide_policies(target: &Target, count: u8) {
    // Built once, which takes a second in a debug build.
    let mut wide = policy("default", 150_000);
    for number in 0..count {
        wide["metadata"]["name"] = format!("wide-{number}").into();
        target.api.create(&wide).succeeded();
    }
    eventually("they are left out", || target.left_out("NetworkPolicy") >= count.into());
}

/// Each is small enough to be kept, and together they are not.
fn every_tenant(target: &Target) {
    let (before, names) =
        (target.left_out("NetworkPolicy"), (0..48).map(|number| format!("tenant-{number}")));
    target.store(names.clone().map(|name| namespace(&name)));
    target.store(names.map(|name| policy(&name, 12_000)));
    eventually("some are left out", || target.left_out("NetworkPolicy") > before);
}

fn large_config_maps(target: &Target) {
    let data = json!({"data": {"ballast": "<".repeat(400 << 10)}});
    target.store((0..100).map(|n| with(named("v1", "ConfigMap", &format!("large-{n}")), data.clone())));
}

/// History keeps both sides of each.
fn large_changes(target: &Target) {
    let corefile = target.api.get(DNS_CONFIG).json()["data"]["Corefile"].take();
    let write = |corefile: Value| target.api.patch(DNS_CONFIG, &json!({"data": {"Corefile": corefile}}));
    for n in 0..20 {
        let comments = format!("# {n} {}\n", "x".repeat(1000)).repeat(1000);
        write(json!(comments + corefile.as_str().unwrap())).succeeded();
    }
    write(corefile).succeeded();
}

fn large_limits(target: &Target) {
    let amounts = |prefix: &str| {
        (0..20_000).map(|n| (format!("{prefix}example.test/thing-{n}"), json!("1"))).collect::<Map<_, _>>()
    };
    let claims = json!({"type": "example.test/claim", "max": amounts("")});
    let specs = [
        ("ResourceQuota", json!({"hard": amounts("requests.")})),
        ("LimitRange", json!({"limits": [claims]})),
    ];
    for (kind, spec) in specs {
        target.store((0..12).map(|n| with(named("v1", kind, &format!("large-{n}")), json!({"spec": spec}))));
    }
}

fn large_workloads(target: &Target) {
    let container = json!({"name": "app", "image": "example.test/app:1", "args": ["x".repeat(MIB)]});
    let spec = json!({"spec": {"replicas": 0, "template": {"spec": {"containers": [container]}}}});
    target.store((0..60).map(|n| with(workload("ReplicaSet", &format!("large-{n}"), "app"), spec.clone())));
    eventually("some are left out", || target.left_out("ReplicaSet") > 0.0);
}
