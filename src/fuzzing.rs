//! What the targets in `fuzz/` call. Besides not panicking, each holds the code to a promise.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use crate::admission::Review;
use crate::corefile::{self, Build, Container, Expectations, Input, Lookup, Probe, Release};
use crate::engine;
use crate::objects::{Kind, Object, Store};
use crate::policy::Policy;

/// The input's parts after the first serve as the files `a`, `b` and `c`, and as variables of those names.
struct Parts<'a>(Vec<(&'static str, &'a str)>);

impl Container for Parts<'_> {
    fn entry(&self, path: &str) -> Lookup<'_> {
        let absent = if path.starts_with("/etc") { Lookup::Unknown } else { Lookup::Missing };
        self.0.iter().find(|(name, _)| path[1..] == **name).map_or(absent, |(_, text)| Lookup::File(text))
    }

    fn list(&self, directory: &str) -> Option<Vec<&str>> {
        (directory == "/").then(|| self.0.iter().map(|(name, _)| *name).collect())
    }

    fn variable(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|(own, _)| *own == name).map(|(_, value)| *value)
    }
}

/// Checks a Corefile. No message may hold a control character, and a comment on top must change no fault's identity.
pub fn corefile(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let mut parts = text.split('\0');
    let main = parts.next().unwrap_or_default().trim_start_matches('\u{feff}');
    let container = &Parts(["a", "b", "c"].into_iter().zip(parts).collect());
    let releases =
        [None, Some(Release::new(1, 6, 0)), Some(Release::new(1, 12, 1)), Some(Release::new(1, 14, 7))];
    let build = Build::new(releases[bytes.len() % releases.len()], &[]);
    let addresses = vec![[10, 96, 0, 10].into()];
    let probes = vec![Probe {
        kind: "liveness",
        port: 8080,
        path: Some("/health"),
        host: None,
        is_local: false,
        has_sidecars: false,
    }];
    let cluster = Expectations { addresses, port: Some(53), probes, ..Expectations::default() };
    let causes = |text: &str| {
        let input = Input { path: "/Corefile", text, build, default_port: Some(53), container };
        let faults = corefile::check(&input, Some(&cluster)).faults;
        assert!(faults.iter().all(|fault| !fault.summary.contains(char::is_control)));
        faults.into_iter().map(|fault| fault.cause).collect::<BTreeSet<_>>()
    };
    assert_eq!(causes(main), causes(&format!("# a comment\n{main}")));
}

/// Judges a review against the example cluster. Whatever is decoded must get an answer that bears its uid.
pub fn review(bytes: &[u8]) {
    static POLICY: LazyLock<Policy> =
        LazyLock::new(|| engine::parse_policy("placement: {controlPlane: Forbid}").unwrap());
    static CLUSTER: LazyLock<Store> = LazyLock::new(|| {
        let files =
            [include_str!("../examples/cluster/dns.yaml"), include_str!("../examples/cluster/nodes.yaml")];
        let objects = files.into_iter().flat_map(|text| serde_saphyr::from_multiple::<Value>(text).unwrap());
        objects
            .map(|json| {
                Object::from_json(Kind::deserialize(&json["kind"]).unwrap(), &json.to_string()).unwrap()
            })
            .collect()
    });
    let Ok(review) = Review::decode(bytes) else { return };
    let (store, now) = (&*CLUSTER, Timestamp::UNIX_EPOCH);
    for verdict in [engine::evaluate, engine::mutate].map(|judge| judge(store, &POLICY, &review.request(now)))
    {
        let answer: Value = serde_json::from_slice(&review.answer(&verdict, &POLICY, now).unwrap()).unwrap();
        assert_eq!(answer["response"]["uid"], *review.uid);
    }
}
