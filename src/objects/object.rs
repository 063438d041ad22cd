//! An object, distilled.

use std::any::Any;
use std::sync::Arc;

use serde::Deserializer;

use super::config_map::ConfigMap;
use super::metadata::{Annotations, Metadata};
use super::pod::Pod;
use super::pod_spec::PodSpec;
use super::service::Service;
use super::workload::Workload;
use super::{Controller, Facts, Key, Kind, Labels, MAX_OBJECT, Text, weight};

/// Four times what the API server allows of most kinds. Messages, Events and claims repeat a name or a uid.
const MAX_NAME: usize = 1 << 10;

#[derive(Clone, Debug)]
pub struct Object {
    pub key: Key,
    pub uid: Text,
    /// Its resourceVersion, or 0.
    pub version: u64,
    pub labels: Labels,
    /// The values of the annotations `dnsguard.dev/allow` and `dnsguard.dev/allow-until`.
    pub allow: Text,
    pub allow_until: Option<Box<str>>,
    pub controller: Option<Box<Controller>>,
    pub terminating: bool,
    facts: Arc<dyn Facts>,
}

/// In the place of the facts of an object that is past the bounds.
#[derive(Debug, PartialEq)]
struct TooLarge;

/// What a workload's pods are made from. A pod is its own template.
#[derive(Clone, Copy)]
pub struct Template<'a> {
    pub replicas: u32,
    pub labels: &'a Labels,
    pub spec: &'a Arc<PodSpec>,
}

impl Object {
    /// Decodes an object of a known kind. Go writes `null` only for lists and maps, so that is where it is
    /// accepted; a manifest's other nulls must be taken out first.
    pub fn decode<'de, D: Deserializer<'de>>(kind: Kind, source: D) -> Result<Self, D::Error> {
        let (decoded, is_whole) = weight::metered(|| kind.decode(source));
        let (metadata, facts) = decoded?;
        let controller = metadata.controller().cloned().map(Box::new);
        let Metadata { name, generate_name, namespace, uid, labels, .. } = metadata;
        let Annotations { allow, allow_until, .. } = metadata.annotations.unwrap_or_default();
        // While it is being mutated, a controller's pod has only the start of a name.
        let name = if name.is_empty() { generate_name } else { name };
        let key = Key::new(kind, cut(&namespace), cut(&name));
        if !is_whole || [&name, &namespace, &uid].iter().any(|it| it.len() > MAX_NAME) {
            return Ok(Self::left_out(key));
        }
        Ok(Self {
            key,
            uid,
            version: metadata.resource_version.parse().unwrap_or(0),
            labels,
            allow: allow.unwrap_or_default(),
            allow_until: allow_until.map(Into::into),
            controller,
            terminating: metadata.deletion_timestamp.is_some(),
            facts,
        })
    }

    pub fn bare(key: Key, facts: impl Facts) -> Self {
        let (uid, version, labels, allow, allow_until, controller, terminating) = Default::default();
        Self {
            key,
            uid,
            version,
            labels,
            allow,
            allow_until,
            controller,
            terminating,
            facts: Arc::new(facts),
        }
    }

    pub fn left_out(key: Key) -> Self {
        Self::bare(key, TooLarge)
    }

    /// Whether only its key is known. A store leaves such an object out, and a write of it is not judged.
    pub fn is_too_large(&self) -> bool {
        self.facts::<TooLarge>().is_some()
    }

    /// Roughly the bytes that it takes.
    pub fn weight(&self) -> usize {
        match self.config_map() {
            // Escapes would make its text look several times its size.
            Some(it) => weight::of(&self.clone().with_facts(it.without_text())) + it.size(),
            None => weight::of(self),
        }
    }

    /// Decoding bounds its lists. This bounds its text too, at the cost of weighing it.
    pub fn bounded(self) -> Self {
        if self.weight() > MAX_OBJECT { Self::left_out(self.key) } else { self }
    }

    /// Its facts, if it is of a kind that has such.
    pub fn facts<T: Facts>(&self) -> Option<&T> {
        (&*self.facts as &dyn Any).downcast_ref()
    }

    pub fn with_facts(self, facts: impl Facts) -> Self {
        Self { facts: Arc::new(facts), ..self }
    }

    /// With its facts changed, if it is of a kind that has such.
    pub fn edited<T: Facts + Clone>(self, edit: impl FnOnce(&mut T)) -> Self {
        let Some(mut facts) = self.facts::<T>().cloned() else { return self };
        edit(&mut facts);
        self.with_facts(facts)
    }

    /// Whether the two differ in nothing that can cause a fault. Owners are left out, since controllers and the
    /// garbage collector must be able to adopt and release.
    pub fn is_equivalent(&self, other: &Self) -> bool {
        self.labels == other.labels && self.facts.equals(&*other.facts)
    }

    /// The rule ids that the annotation lists.
    pub fn allowed_rules(&self) -> impl Iterator<Item = &str> {
        self.allow.split(',').map(str::trim).filter(|rule| !rule.is_empty())
    }

    /// The workload of which it is merely a part, as a ReplicaSet is of a Deployment.
    pub fn owner(&self) -> Option<Key> {
        let kind = self.owner_kind()?;
        Some(Key::new(kind, &self.key.namespace, &self.controller.as_ref()?.name))
    }

    fn owner_kind(&self) -> Option<Kind> {
        let controller = self.controller.as_ref()?;
        let mut kinds = self.key.kind.owners().iter().copied();
        kinds.find(|kind| kind.name() == controller.kind && kind.group() == controller.group())
    }

    pub fn is_owned(&self) -> bool {
        self.owner_kind().is_some()
    }

    /// Another project's controller, for which this ReplicaSet, Job or pod is one part among others. A
    /// Deployment that an operator controls is still a workload of its own.
    pub fn foreign_controller(&self) -> Option<&Controller> {
        self.controller.as_deref().filter(|_| !self.key.kind.owners().is_empty() && !self.is_owned())
    }

    pub fn template(&self) -> Option<Template<'_>> {
        if let Some(workload) = self.workload().filter(|workload| !workload.status.finished) {
            return Some(Template {
                replicas: workload.replicas,
                labels: &workload.pod_labels,
                spec: &workload.spec,
            });
        }
        let pod = self.pod().filter(|pod| !pod.finished)?;
        Some(Template { replicas: 1, labels: &self.labels, spec: &pod.spec })
    }

    /// The template, if a Service that selected its pods would have this object for a provider.
    pub fn as_provider(&self) -> Option<Template<'_>> {
        // Its controller replaces a pod that is going.
        let is_going = self.terminating && !(self.key.kind == Kind::Pod && self.controller.is_some());
        self.template().filter(|_| !is_going && !self.is_owned())
    }

    pub fn workload(&self) -> Option<&Workload> {
        self.facts()
    }

    pub fn service(&self) -> Option<&Service> {
        self.facts()
    }

    pub fn pod(&self) -> Option<&Pod> {
        self.facts()
    }

    /// The pod, unless it is finished or terminating.
    pub fn live_pod(&self) -> Option<&Pod> {
        self.pod().filter(|pod| !pod.finished && !self.terminating)
    }

    pub fn config_map(&self) -> Option<&ConfigMap> {
        self.facts()
    }
}

fn cut(name: &str) -> &str {
    &name[..name.floor_char_boundary(MAX_NAME)]
}
