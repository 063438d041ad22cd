//! What the API server's own admission makes of a template.

use super::limit_ranges;
use crate::objects::evidence::Additions;
use crate::objects::pod_spec::{PodSpec, Resources};
use crate::objects::priority_class::PriorityClass;
use crate::objects::quantity::Amounts;
use crate::objects::runtime_class::RuntimeClass;
use crate::objects::{Kind, Store, Text};

/// A container has three or four resources. The bound keeps defaults times containers small.
const MAX_DEFAULTS: usize = 16;

/// The spec with the defaults of the namespace's LimitRanges, and with what its RuntimeClass adds. `None` if
/// there is neither.
pub(super) fn admitted(store: &Store, namespace: &str, template: &PodSpec) -> Option<Box<PodSpec>> {
    let class = runtime_class(store, template);
    let items = limit_ranges::items(store, namespace).map(|(_, item)| item);
    let items: Vec<_> = items.filter(|it| it.r#type == "Container").collect();
    let mut spec = (class.is_some() || !items.is_empty()).then(|| Box::new(template.clone()))?;
    if !items.is_empty() {
        let few = |amounts: Amounts| amounts.iter().take(MAX_DEFAULTS).collect::<Amounts>();
        let limits = few(items.iter().flat_map(|item| item.default.iter()).collect());
        let requests = few(items.iter().flat_map(|item| item.default_request.iter()).collect());
        let PodSpec { containers, init_containers, .. } = &mut *spec;
        for own in containers.iter_mut().chain(init_containers.iter_mut()).map(|it| &mut it.resources) {
            own.requests = own.requests.or(&own.limits).or(&requests);
            own.limits = own.limits.or(&limits);
        }
    }
    if let Some(class) = class {
        spec.overhead = class.overhead.clone();
        spec.node_selector = spec.node_selector.union(&class.scheduling.node_selector);
        spec.tolerations =
            Some(spec.tolerations().iter().chain(&class.scheduling.tolerations).cloned().collect());
    }
    Some(spec)
}

pub fn runtime_class<'s>(store: &'s Store, spec: &PodSpec) -> Option<&'s RuntimeClass> {
    let name = Some(&spec.runtime_class_name).filter(|name| !name.is_empty())?;
    store.named(Kind::RuntimeClass, "", name)?.facts()
}

/// The class that the pod gets, and its name, which is empty where there is none to get. `None` if it is not known.
pub fn priority_class<'a>(store: &'a Store, spec: &'a PodSpec) -> Option<(&'a str, PriorityClass)> {
    let name = spec.priority_class_name.as_str();
    if !name.is_empty() {
        let stored = || store.named(Kind::PriorityClass, "", name)?.facts().copied();
        return Some((name, PriorityClass::built_in(name).or_else(stored)?));
    }
    let classes =
        store.all(Kind::PriorityClass).filter_map(|it| Some((&*it.key.name, *it.facts::<PriorityClass>()?)));
    let default = classes.filter(|(_, class)| class.is_global_default).min_by_key(|(_, class)| class.value);
    store.knows(Kind::PriorityClass).then(|| default.unwrap_or_default())
}

/// The template with what its Ready pods show that admission makes of it.
pub(super) fn with_additions(additions: &Additions, template: &PodSpec) -> PodSpec {
    let mut spec = template.clone();
    for container in spec.containers.iter_mut() {
        let find = |all: &[(Text, Resources)]| {
            all.iter().find(|(name, _)| container.name == name).map(|(_, it)| it.clone())
        };
        let own = find(&additions.written).unwrap_or_else(|| container.resources.clone());
        let added = find(&additions.resources).unwrap_or_default();
        container.resources = Resources {
            requests: own.requests.or(&own.limits).or(&added.requests),
            limits: own.limits.or(&added.limits),
        };
    }
    spec.tolerations = Some(template.tolerations().iter().chain(&additions.tolerations).cloned().collect());
    spec
}
