//! A Corefile, the files of `coredns-custom` that it imports, and their faults.

use std::collections::BTreeMap;

use crate::corefile::secrets::Secrets;
use crate::corefile::{self, Build, Container, Expectations, Lookup};
use crate::manifests::Manifest;
use crate::objects::{FieldPath, Key, Kind};
use crate::policy::Policy;
use crate::rules::{self, Fault};

pub const KEY: &str = "Corefile";
pub const FOLDER: &str = "/etc/coredns";
pub const CUSTOM_FOLDER: &str = "/etc/coredns/custom";
/// What the Corefiles of k3s, AKS and Gardener have in common. It stands in where the input has only the additions.
const MANAGED_COREFILE: &str = "\
.:53 {
    kubernetes cluster.local in-addr.arpa ip6.arpa
    import custom/*.override
    forward . /etc/resolv.conf
}
import custom/*.server
";

pub struct Configuration<'a> {
    pub corefile: &'a str,
    /// The files of `coredns-custom`, by name.
    pub additions: BTreeMap<&'a str, &'a str>,
    /// The ConfigMap that holds the Corefile.
    pub main: Option<&'a Manifest>,
    custom: Option<&'a Manifest>,
}

pub fn corefile_of(manifest: &Manifest) -> Option<&str> {
    manifest.object.config_map()?.text(KEY)
}

/// The name decides, because keys such as `db.server` occur in other ConfigMaps too. A generator adds a suffix to it.
pub fn is_custom(manifest: &Manifest) -> bool {
    let key = &manifest.object.key;
    key.kind == Kind::ConfigMap && key.name.starts_with("coredns-custom") && corefile_of(manifest).is_none()
}

impl<'a> Configuration<'a> {
    pub fn bare(corefile: &'a str) -> Self {
        Self { corefile, ..Self::of(None, None) }
    }

    pub fn of(main: Option<&'a Manifest>, custom: Option<&'a Manifest>) -> Self {
        let data = custom.and_then(|it| it.object.config_map()).into_iter().flat_map(|it| &it.data);
        let additions = data.filter_map(|(name, text)| Some((name.as_str(), text.as_deref()?))).collect();
        Self { corefile: main.and_then(corefile_of).unwrap_or(MANAGED_COREFILE), additions, main, custom }
    }

    /// Each Corefile with the additions that it imports, and then the additions that none imports.
    pub fn all_in(maps: &[&'a Manifest]) -> Vec<Self> {
        let (customs, mains): (Vec<_>, Vec<_>) = maps.iter().copied().partition(|it| is_custom(it));
        let imports = |main| corefile_of(main).is_some_and(|text| text.contains("custom/*"));
        let imported = usize::from(mains.iter().any(|main| imports(main)));
        let whole =
            mains.iter().map(|main| Self::of(Some(main), customs.first().copied().filter(|_| imports(main))));
        whole.chain(customs.iter().skip(imported).map(|custom| Self::of(None, Some(custom)))).collect()
    }

    pub fn manifests(&self) -> impl Iterator<Item = &'a Manifest> + use<'a> {
        self.main.into_iter().chain(self.custom)
    }

    pub fn main_key(&self) -> Option<&Key> {
        self.main.map(|main| &main.object.key)
    }

    pub fn reads_like(&self, other: &Self) -> bool {
        self.corefile == other.corefile && self.additions == other.additions
    }

    pub fn has_kubernetes(&self) -> bool {
        self.corefile.lines().any(|line| line.split_whitespace().next() == Some("kubernetes"))
    }

    /// Each fault's subject is the ConfigMap that it is written in, or a nameless one.
    pub fn faults(&self, policy: &Policy, is_cluster_dns: bool) -> Vec<Fault> {
        let mut secrets = Secrets::default();
        self.additions.values().chain([&self.corefile]).for_each(|text| secrets.add_credentials_in(text));
        let (path, build) =
            (format!("{FOLDER}/{KEY}"), Build::new(policy.coredns.version, &policy.coredns.extra_plugins));
        let input = corefile::Input {
            path: &path,
            text: self.corefile,
            build,
            default_port: Some(53),
            container: self,
        };
        let found = corefile::check(&input, Some(&Expectations::default())).faults.into_iter();
        // A Corefile with no server block is of no use to any server.
        let found =
            found.filter(|it| is_cluster_dns || it.topic.stops_loading() || it.cause.ends_with(" empty"));
        found.map(|fault| self.placed(&fault).hiding(&secrets)).collect()
    }

    fn placed(&self, fault: &corefile::Fault) -> Fault {
        let &corefile::Fault { line, column, length, topic, .. } = fault;
        let (addition, is_assumed) = (addition_at(&fault.path), self.main.is_none() && self.custom.is_some());
        let holder = if addition.is_some() { self.custom } else { self.manifests().next() };
        let key = holder.map_or_else(|| Key::new(Kind::ConfigMap, "", ""), |it| it.object.key.clone());
        let field_path = match addition {
            None if is_assumed => FieldPath::Whole,
            name => FieldPath::Text { key: name.unwrap_or(KEY).into(), line, column, length },
        };
        // Which names go unanswered depends on the real Corefile's domain and upstreams.
        rules::unmounted_fault(&key, fault)
            .at(&key, field_path)
            .likely_if(is_assumed && !topic.stops_loading())
    }
}

fn addition_at(path: &str) -> Option<&str> {
    path.strip_prefix(CUSTOM_FOLDER)?.strip_prefix('/')
}

impl Container for Configuration<'_> {
    fn entry(&self, path: &str) -> Lookup<'_> {
        addition_at(path)
            .and_then(|name| self.additions.get(name))
            .map_or(Lookup::Unknown, |text| Lookup::File(text))
    }

    fn list(&self, directory: &str) -> Option<Vec<&str>> {
        let is_known = self.custom.is_some() || self.corefile == MANAGED_COREFILE;
        (is_known && directory == CUSTOM_FOLDER).then(|| self.additions.keys().copied().collect())
    }

    fn variable(&self, _: &str) -> Option<&str> {
        None
    }
}
