//! Kubernetes objects, read from files as kubectl reads them, each with its place in its file.
//!
//! ```text
//! paths ─> File ─> yaml ─> tree of Nodes ─> Manifest (an Object, and the tree that it came from)
//! ```

mod file;
mod manifest;
mod paths;
mod scalar;
mod string;
#[cfg(test)]
mod tests;
mod tree;
mod yaml;

use std::path::PathBuf;
use std::rc::Rc;

use anyhow::Result;
pub use file::{File, Location, decode_text};
use indexmap::{IndexMap, IndexSet};
pub use manifest::Manifest;
use tree::Node;

use crate::objects::plugin_policy::PluginPolicy;
use crate::objects::{Key, Kind, Object, Scope};
use crate::policy::{NamespaceName, Policy};

/// Where kubectl puts an object that names no namespace, unless it is told otherwise.
pub const DEFAULT_NAMESPACE: &str = "default";

/// The groups and kinds of the objects from which a controller renders a chart.
const RELEASE_KINDS: [(&str, &str); 4] = [
    ("helm.cattle.io", "HelmChartConfig"),
    ("helm.cattle.io", "HelmChart"),
    ("helm.toolkit.fluxcd.io", "HelmRelease"),
    ("helm.k0sproject.io", "Chart"),
];

/// The objects in these files and folders, in the order read. No document is kept once it is decoded.
pub fn load(paths: &[PathBuf]) -> Result<Vec<Object>> {
    let mut objects = Vec::new();
    for path in paths::expand(paths)? {
        let file = File::read(&path)?;
        if paths::is_corefile(&path, &file.text) {
            continue;
        }
        yaml::each_document(&file, |document| {
            let mut definitions = Definitions::default();
            definitions.add(&file, &document, (None, None))?;
            objects.extend(
                definitions.in_namespace(DEFAULT_NAMESPACE).manifests.into_values().map(|it| it.object),
            );
            Ok(())
        })?;
    }
    Ok(objects)
}

#[derive(Clone, Copy, Default)]
pub struct Reading<'p> {
    /// The policy tells which objects are outside the guarded namespaces, and so need not be valid.
    pub policy: Option<&'p Policy>,
    /// Whether to skip an invalid file that does not look like a manifest of cluster DNS.
    pub skips_unrelated: bool,
}

/// Every definition in the order read. Duplicates cannot be found until `in_namespace` gives each a namespace.
#[derive(Default)]
pub struct Definitions<'p> {
    policy: Option<&'p Policy>,
    skipped: Vec<String>,
    unrendered: IndexSet<String>,
    manifests: Vec<Manifest>,
    corefiles: Vec<Rc<File>>,
    plugin_policies: IndexSet<&'static PluginPolicy>,
}

pub struct Input {
    /// The last definition of each object.
    pub manifests: IndexMap<Key, Manifest>,
    /// Files that are a Corefile and nothing else.
    pub corefiles: Vec<Rc<File>>,
    /// Why each file that was passed over could not be read.
    pub skipped: Vec<String>,
    /// The kind and name of each object that holds the values of a CoreDNS chart.
    pub unrendered: IndexSet<String>,
    /// The kinds of network-plugin policy that occur in the files.
    pub plugin_policies: IndexSet<&'static PluginPolicy>,
}

impl<'p> Definitions<'p> {
    pub fn read(paths: &[PathBuf], Reading { policy, skips_unrelated }: Reading<'p>) -> Result<Self> {
        let mut definitions = Self { policy, ..Self::default() };
        for path in paths::expand(paths)? {
            let file = File::read(&path)?;
            if paths::is_corefile(&path, &file.text) {
                definitions.corefiles.push(file);
            } else if let Err(error) = definitions.add_file(&file) {
                if !skips_unrelated || definitions.may_be_about_dns(&file.text) {
                    return Err(error);
                }
                definitions.skipped.push(format!("{error:#}"));
            }
        }
        Ok(definitions)
    }

    /// Puts the objects that name no namespace in `namespace`, and keeps the last definition of each object.
    pub fn in_namespace(self, namespace: &str) -> Input {
        let keyed = |mut manifest: Manifest| {
            let key = &mut manifest.object.key;
            if key.kind.is_namespaced() && key.namespace.is_empty() {
                key.namespace = namespace.into();
            }
            (key.clone(), manifest)
        };
        let Self { manifests, corefiles, skipped, unrendered, plugin_policies, .. } = self;
        Input {
            manifests: manifests.into_iter().map(keyed).collect(),
            corefiles,
            skipped,
            unrendered,
            plugin_policies,
        }
    }

    fn add_file(&mut self, file: &Rc<File>) -> Result<()> {
        yaml::each_document(file, |document| self.add(file, &document, (None, None)))
    }

    /// Guesses by keywords whether a file that could not be parsed concerns cluster DNS.
    fn may_be_about_dns(&self, text: &str) -> bool {
        let services = self.policy.into_iter().flat_map(Policy::named_services).map(|key| key.name.as_str());
        let mut signs = services.chain(["coredns", "kube-dns", "node-local-dns", "Corefile"]);
        text.contains("kind") && text.contains("metadata") && signs.any(|sign| text.contains(sign))
    }

    fn is_unguarded(&self, kind: Kind, node: &Node) -> bool {
        let namespace = node.get("metadata").and_then(|metadata| metadata.string_at("namespace"));
        // A name with a placeholder in it may yet become a guarded one.
        let is_other = |name: &str| {
            NamespaceName::try_from(name.to_owned()).is_ok() && self.policy.is_some_and(|it| !it.guards(name))
        };
        kind.scope() == Scope::GuardedNamespaces && namespace.is_some_and(is_other)
    }

    /// `implied` is the apiVersion and kind that a typed list, such as a ServiceList, gives its items.
    fn add(&mut self, file: &Rc<File>, node: &Rc<Node>, implied: (Option<&str>, Option<&str>)) -> Result<()> {
        let version = node.string_at("apiVersion").or(implied.0);
        let kind = node.string_at("kind").or(implied.1);
        let lacks = |field| Err(file.error(node.opening().start, format_args!("this object has no {field}")));
        match (version, kind) {
            (_, Some(kind)) if let Some(item_kind) = kind.strip_suffix("List") => {
                let items = node.get("items").map(Node::items).unwrap_or_default();
                let implied = if item_kind.is_empty() { (None, None) } else { (version, Some(item_kind)) };
                items.iter().try_for_each(|item| self.add(file, item, implied))
            }
            (Some(version), Some(kind)) => {
                let group = version.rsplit_once('/').map_or("", |(group, _)| group);
                self.plugin_policies.extend(PluginPolicy::find(group, kind));
                if RELEASE_KINDS.contains(&(group, kind)) {
                    let name = node.get("metadata").and_then(|metadata| metadata.string_at("name"));
                    self.unrendered
                        .extend(name.filter(|it| it.contains("coredns")).map(|it| format!("{kind} {it}")));
                }
                let Some(kind) = Kind::find(group, kind) else { return Ok(()) };
                match Manifest::decode(kind, file, node) {
                    Ok(manifest) => self.manifests.push(manifest),
                    Err(_) if self.is_unguarded(kind, node) => {}
                    Err(error) => return Err(error),
                }
                Ok(())
            }
            // This was meant as an object, so skipping it would report it clean without checking it.
            (Some(_), None) if node.get("metadata").is_some() => lacks("kind"),
            (None, Some(_)) if node.get("metadata").is_some() => lacks("apiVersion"),
            // A bare list of objects, or else no manifest at all, such as a chart's values.
            _ => node.items().iter().try_for_each(|item| self.add(file, item, implied)),
        }
    }
}
