//! What a container sees: the ConfigMaps in its volumes, and its variables.

use std::borrow::Cow;
use std::cell::Cell;

use super::flags;
use crate::corefile::{self, Lookup};
use crate::objects::config_map::ConfigMap;
use crate::objects::pod_spec::{
    ConfigMapSource, Container, PodSpec, Projected, Volume, VolumeMount, trim_path,
};
use crate::objects::{Key, Kind, Store};

/// Where a stock image, the runtime or the kubelet has files of its own.
const SYSTEM_PATHS: &[&str] = &[
    "etc/resolv.conf",
    "etc/hosts",
    "etc/ssl",
    "etc/pki",
    "run/secrets",
    "var/run/secrets",
    "usr",
    "dev",
    "proc",
    "sys",
];
/// The kubelet's link to the current files of a volume, which a bare `*` matches too.
const DATA_LINK: &str = "..data";
/// Each look-up goes through the mounts, the volumes or the variables. Past this many in all, nothing is known.
const MAX_STEPS: usize = 500_000;
/// Finding a ConfigMap.
const SOURCE_STEPS: usize = 10;

pub struct Files<'a> {
    store: &'a Store,
    namespace: &'a str,
    spec: &'a PodSpec,
    container: &'a Container,
    /// The image is known to hold no configuration and to set no variable.
    is_stock: bool,
    /// A file was looked for in an optional ConfigMap that may be still to come.
    pub awaits_config_map: Cell<bool>,
    steps: Cell<usize>,
}

/// What a ConfigMap's volume holds.
enum Content<'a> {
    Keys(&'a ConfigMap),
    /// It is optional, and not there.
    Nothing,
    /// The pod cannot start until it is there, so what it will hold is open.
    Unknown,
}

/// What is left of `path` below `directory`. Neither has a slash at either end.
fn below<'p>(path: &'p str, directory: &str) -> Option<&'p str> {
    let rest = path.strip_prefix(directory)?;
    if directory.is_empty() || rest.is_empty() { Some(rest) } else { rest.strip_prefix('/') }
}

impl<'a> Files<'a> {
    pub fn new(
        store: &'a Store,
        namespace: &'a str,
        spec: &'a PodSpec,
        container: &'a Container,
        is_stock: bool,
    ) -> Self {
        Self {
            store,
            namespace,
            spec,
            container,
            is_stock,
            awaits_config_map: Cell::new(false),
            steps: Cell::new(0),
        }
    }

    /// Whether a look-up of so many steps may still be made.
    fn affords(&self, steps: usize) -> bool {
        self.steps.set(self.steps.get() + steps);
        self.steps.get() <= MAX_STEPS
    }

    fn affords_path(&self) -> bool {
        self.affords(self.container.volume_mounts.len() + self.spec.volumes.len())
    }

    /// The innermost mount that holds `path`, and the rest of the path.
    fn mount<'p>(&self, path: &'p str) -> Option<(&'a VolumeMount, &'p str)> {
        let mounts = self.container.volume_mounts.iter();
        let holding =
            mounts.filter_map(|mount| Some((mount, below(trim_path(path), trim_path(&mount.mount_path))?)));
        holding.min_by_key(|(_, rest)| rest.len())
    }

    pub fn is_mounted(&self, path: &str) -> bool {
        self.mount(path).is_some()
    }

    /// The kubelet mounts a ConfigMap or a projected volume so, whatever the pod asks for.
    pub fn is_read_only(&self, path: &str) -> bool {
        self.volume(path).is_some_and(|(volume, _)| volume.config_map.is_some() || volume.projected.is_some())
    }

    /// The volume that holds `path` and the path within it, unless that depends on the pod.
    pub fn volume<'p>(&self, path: &'p str) -> Option<(&'a Volume, Cow<'p, str>)> {
        let (mount, rest) = self.mount(path).filter(|(mount, _)| mount.sub_path_expr.is_empty())?;
        let volume = self.spec.volumes.iter().find(|volume| volume.name == mount.name)?;
        match trim_path(&mount.sub_path) {
            "" => Some((volume, rest.into())),
            sub_path => Some((volume, trim_path(&[sub_path, rest].join("/")).to_owned().into())),
        }
    }

    fn content(&self, source: &ConfigMapSource) -> Content<'a> {
        let key = Key::new(Kind::ConfigMap, self.namespace, &source.name);
        match self.store.get(&key).and_then(|found| found.config_map()) {
            Some(config_map) => Content::Keys(config_map),
            None if source.optional && self.store.lacks(&key) => Content::Nothing,
            None => Content::Unknown,
        }
    }

    /// The ConfigMap and key that are, or would be, the file at `path`.
    pub fn origin(&self, path: &str) -> Option<(Key, String)> {
        let (volume, inner) = self.volume(path)?;
        let offers = || volume.config_maps().filter_map(|source| Some((source, key_at(source, &inner)?)));
        let is_there = |(source, key): &(&ConfigMapSource, &str)| matches!(self.content(source), Content::Keys(config_map) if config_map.data.contains_key(*key));
        let (source, key) = offers().filter(is_there).last().or_else(|| offers().next())?;
        Some((Key::new(Kind::ConfigMap, self.namespace, &source.name), key.to_owned()))
    }

    /// Whether a volume holds nothing but its ConfigMaps.
    fn is_known(&self, volume: &Volume) -> bool {
        let all = |projected: &Projected| projected.sources.iter().all(|source| source.config_map.is_some());
        // An `emptyDir` stays empty unless another container, or this one's own script, fills it.
        let is_alone = self.spec.containers.len() + self.spec.init_containers.len() == 1;
        volume.config_map.is_some()
            || volume.projected.as_ref().is_some_and(all)
            || volume.empty_dir.is_some() && is_alone && self.is_stock
    }

    /// The names directly under `directory` of a volume.
    fn names_in(&self, volume: &'a Volume, directory: &str) -> Option<Vec<&'a str>> {
        let mut names = if directory.is_empty() { vec![DATA_LINK] } else { Vec::new() };
        for source in volume.config_maps() {
            self.affords(SOURCE_STEPS + source.items.len()).then_some(())?;
            match self.content(source) {
                Content::Nothing => {}
                Content::Unknown if source.items.is_empty() => return None,
                Content::Keys(config_map) if source.items.is_empty() && directory.is_empty() => {
                    names.extend(config_map.data.keys().map(|key| &**key));
                }
                _ => names.extend(source.items.iter().filter_map(|item| child(&item.path, directory))),
            }
        }
        self.is_known(volume).then_some(names)
    }

    fn entry_in(&self, volume: &'a Volume, path: &str) -> Lookup<'a> {
        let mut entry = if self.is_known(volume) { Lookup::Missing } else { Lookup::Unknown };
        // Of two sources with one path, the later wins.
        for source in volume.config_maps() {
            if !self.affords(SOURCE_STEPS) {
                return Lookup::Unknown;
            } else if has_directory(source, path) {
                return Lookup::Directory;
            }
            let Some(key) = key_at(source, path) else { continue };
            entry = match self.content(source) {
                Content::Keys(config_map) => match config_map.data.get(key) {
                    Some(text) => text.as_deref().map_or(Lookup::Unknown, Lookup::File),
                    None if source.optional || source.items.is_empty() => entry,
                    None => Lookup::Unknown,
                },
                Content::Nothing => {
                    self.awaits_config_map.set(true);
                    entry
                }
                Content::Unknown => Lookup::Unknown,
            };
        }
        match path {
            "" | DATA_LINK if entry == Lookup::Missing => Lookup::Directory,
            _ if path.starts_with(DATA_LINK) => Lookup::Unknown,
            _ => entry,
        }
    }

    fn mount_points_in(&self, directory: &str) -> impl Iterator<Item = &'a str> {
        self.container
            .volume_mounts
            .iter()
            .filter_map(move |mount| child(&mount.mount_path, trim_path(directory)))
    }

    /// Whether a path outside every mount is known to hold nothing.
    fn is_vacant(&self, path: &str) -> bool {
        let path = trim_path(path);
        self.is_stock && !SYSTEM_PATHS.iter().any(|own| below(path, own).or(below(own, path)).is_some())
    }
}

/// The name directly under `directory` on the way to `path`.
fn child<'p>(path: &'p str, directory: &str) -> Option<&'p str> {
    below(trim_path(path), directory)?.split('/').next().filter(|name| !name.is_empty())
}

/// The key that a source would put at `path` of its volume.
fn key_at<'s>(source: &'s ConfigMapSource, path: &'s str) -> Option<&'s str> {
    if source.items.is_empty() {
        return (!path.is_empty() && !path.contains('/')).then_some(path);
    }
    let up_to = &source.items[..source.items.partition_point(|item| item.path.as_str() <= path)];
    up_to.last().filter(|item| item.path == path).map(|item| &*item.key)
}

fn has_directory(source: &ConfigMapSource, path: &str) -> bool {
    let first = source.items.partition_point(|item| item.path.bytes().lt(path.bytes().chain([b'/'])));
    let item = if path.is_empty() { source.items.last() } else { source.items.get(first) };
    item.is_some_and(|item| child(&item.path, path).is_some())
}

impl corefile::Container for Files<'_> {
    fn entry(&self, path: &str) -> Lookup<'_> {
        if !self.affords_path() {
            return Lookup::Unknown;
        }
        match self.volume(path) {
            _ if self.mount_points_in(path).next().is_some() => Lookup::Directory,
            Some((volume, inner)) => self.entry_in(volume, &inner),
            None if !self.is_mounted(path) && self.is_vacant(path) => Lookup::Missing,
            None => Lookup::Unknown,
        }
    }

    fn list(&self, directory: &str) -> Option<Vec<&str>> {
        self.affords_path().then_some(())?;
        let mut names = match self.volume(directory) {
            Some((volume, inner)) => self.names_in(volume, &inner)?,
            None => (!self.is_mounted(directory) && self.is_vacant(directory)).then(Vec::new)?,
        };
        names.extend(self.mount_points_in(directory));
        names.sort_unstable();
        names.dedup();
        Some(names)
    }

    fn variable(&self, name: &str) -> Option<&str> {
        self.affords(self.container.env.len()).then_some(())?;
        // The runtime sets the first few, and the kubelet describes each Service in the namespace.
        let is_given = ["HOSTNAME", "HOME", "PATH", "SSL_CERT_FILE"].contains(&name)
            || name.contains("_SERVICE_")
            || name.contains("_PORT");
        let is_unset = self.is_stock && !is_given && self.container.env_from.is_empty();
        flags::variable(self.container, name).unwrap_or(is_unset.then_some(""))
    }

    fn is_exhausted(&self) -> bool {
        !self.affords(0)
    }

    fn working_directory(&self) -> &str {
        if self.container.working_dir.is_empty() { "/" } else { &self.container.working_dir }
    }
}
