//! An object, distilled.

use std::any::Any;
use std::sync::Arc;

use get_size2::GetSize;
use serde::Deserializer;

use super::config_map::ConfigMap;
use super::metadata::{Annotations, Metadata};
use super::meter::Charge;
use super::pod::Pod;
use super::pod_spec::PodSpec;
use super::service::Service;
use super::workload::{self, Workload};
use super::{Controller, Facts, Key, Kind, Labels, MAX_OBJECT, Text, meter};

/// Four times what the API server allows of most kinds. Messages, Events and claims repeat a name or a uid.
const MAX_NAME: usize = 1 << 10;

#[derive(Clone, Debug)]
pub struct Object {
    pub key: Key,
    pub uid: Text,
    /// The resourceVersion, or 0 if there is none.
    pub version: u64,
    /// When a ConfigMap's data was last written, or another object was created, in seconds. 0 if that is not known.
    pub dated: i64,
    pub labels: Labels,
    /// The values of the annotations `dnsguard.dev/allow` and `dnsguard.dev/allow-until`.
    pub allow: Text,
    pub allow_until: Option<Box<str>>,
    /// The value of the annotation `dnsguard.dev/approved`.
    pub approval: Option<Box<str>>,
    pub controller: Option<Box<Controller>>,
    pub terminating: bool,
    /// A cache has kept only the little that matters of an object which is not on the DNS path.
    pub is_trimmed: bool,
    pub(super) charge: Charge,
    facts: Arc<dyn Facts>,
}

/// Stands in for the facts of an object that is past the limits on size.
#[derive(Debug, PartialEq, GetSize)]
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
        let (decoded, is_whole) = meter::metered(|| kind.decode(source));
        let (metadata, facts) = decoded?;
        let controller = metadata.controller().cloned().map(Box::new);
        let dated = metadata.dated(kind == Kind::ConfigMap);
        let Metadata { name, generate_name, namespace, uid, labels, .. } = metadata;
        let Annotations { allow, allow_until, approval, .. } =
            metadata.annotations.unwrap_or_default().or_twins();
        // While it is being mutated, a controller's pod has only the start of a name.
        let name = if name.is_empty() { generate_name } else { name };
        let key = Key::new(kind, cut(&namespace), cut(&name));
        let is_whole = is_whole && [&name, &namespace, &uid].iter().all(|it| it.len() <= MAX_NAME);
        let object = Self {
            uid,
            version: metadata.resource_version.parse().unwrap_or(0),
            dated,
            labels,
            allow: allow.unwrap_or_default(),
            allow_until: allow_until.map(Into::into),
            approval: approval.map(Into::into),
            controller,
            terminating: metadata.deletion_timestamp.is_some(),
            facts,
            ..Self::bare(key, ())
        };
        if is_whole && object.weight() <= MAX_OBJECT {
            return Ok(object);
        }
        // The labels still tell whether it could be a provider.
        let labels = object.pod_labels().clone();
        let labels = if labels.get_size() <= MAX_NAME { labels } else { Labels::NONE };
        Ok(Self { labels, ..Self::left_out(object.key) })
    }

    /// Decodes an object as the API server writes it.
    pub fn from_json(kind: Kind, json: &str) -> serde_json::Result<Self> {
        Ok(Self::decode(kind, &mut serde_json::Deserializer::from_str(json))?.with_template_digest(json))
    }

    /// Records the digest of a workload's pod template, given the JSON that the object was decoded from.
    pub fn with_template_digest(self, json: &str) -> Self {
        self.edited(|workload: &mut Workload| workload.template_digest = workload::template_digest(json))
    }

    pub fn bare(key: Key, facts: impl Facts) -> Self {
        let (uid, version, labels, allow, allow_until, controller) = Default::default();
        let (dated, approval, terminating, is_trimmed, charge) = Default::default();
        let facts = Arc::new(facts);
        Self {
            key,
            uid,
            version,
            dated,
            labels,
            allow,
            allow_until,
            approval,
            controller,
            terminating,
            is_trimmed,
            charge,
            facts,
        }
    }

    pub fn left_out(key: Key) -> Self {
        Self::bare(key, TooLarge)
    }

    /// Whether only the object's key is known. A store leaves such an object out, and a write of it is not judged.
    pub fn is_too_large(&self) -> bool {
        self.facts::<TooLarge>().is_some()
    }

    /// The bytes that the object takes in memory.
    pub fn weight(&self) -> usize {
        let texts = [&self.key.namespace, &self.key.name, &self.uid, &self.allow].map(Text::get_heap_size);
        let rest = self.labels.get_heap_size()
            + self.allow_until.get_heap_size()
            + self.approval.get_heap_size()
            + self.controller.get_heap_size();
        size_of::<Self>() + texts.iter().sum::<usize>() + rest + self.facts.bytes()
    }

    /// Drops a ConfigMap's text, or all of a pod's spec but what it takes from nodes and quotas.
    pub(super) fn trimmed(self) -> Self {
        let trimmed = match self.config_map().map(ConfigMap::without_text) {
            Some(keys) => self.with_facts(keys),
            None => self
                .edited(|pod: &mut Pod| (pod.spec, pod.defaulted) = (Arc::new(pod.spec.footprint()), None)),
        };
        Self { is_trimmed: true, ..trimmed }
    }

    /// The labels of a workload's pods, or else the object's own.
    pub fn pod_labels(&self) -> &Labels {
        self.workload().map_or(&self.labels, |workload| &workload.pod_labels)
    }

    /// The fields that are kept for this object's kind, if they are of type `T`.
    pub fn facts<T: Facts>(&self) -> Option<&T> {
        (&*self.facts as &dyn Any).downcast_ref()
    }

    pub fn with_facts(self, facts: impl Facts) -> Self {
        Self { facts: Arc::new(facts), ..self }
    }

    /// Applies `edit` to the object's facts, if they are of type `T`.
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

    /// The workload that this object is only a part of, as a ReplicaSet is of a Deployment.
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
        // A terminating pod is replaced by its controller, if it has one.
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
