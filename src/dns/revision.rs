//! One spec of a provider's pods.

use std::borrow::Cow;
use std::cell::OnceCell;

use super::coredns::{CoreDns, ServerContext};
use super::files::Files;
use super::routes::{self, Routes};
use super::{flags, resolv_conf};
use crate::objects::pod_spec::{Container, PodSpec};
use crate::objects::priority_class::PriorityClass;
use crate::objects::{Key, Kind, Labels, Object};

pub struct Revision<'a> {
    pub spec: &'a PodSpec,
    pub labels: &'a Labels,
    /// How many endpoints run this revision.
    pub ready: u32,
    /// Whether this revision is the template, which the next pod will run.
    pub is_next: bool,
    /// Whether this revision differs from the template, so that a rollout replaces its pods.
    pub is_outdated: bool,
    /// A pod of this revision that is deleted comes back with this spec, and not with the template's.
    pub outlasts_template: bool,
    pub newest_ready_pod: Option<&'a Object>,
    context: ServerContext<'a>,
    coredns: OnceCell<Option<CoreDns>>,
    /// `None` where admission changes nothing.
    admitted: OnceCell<Option<Box<PodSpec>>>,
}

impl<'a> Revision<'a> {
    pub(super) fn new(
        context: ServerContext<'a>,
        spec: &'a PodSpec,
        labels: &'a Labels,
        is_next: bool,
    ) -> Self {
        Self {
            spec,
            labels,
            ready: 0,
            is_next,
            is_outdated: false,
            outlasts_template: false,
            newest_ready_pod: None,
            context,
            coredns: OnceCell::new(),
            admitted: OnceCell::new(),
        }
    }

    pub(super) fn add_ready_pod(&mut self, pod: &'a Object) {
        self.ready += 1;
        self.newest_ready_pod =
            self.newest_ready_pod.into_iter().chain([pod]).max_by_key(|it| (it.dated, it.version));
    }

    /// The spec of a pod that is made from it now, with what admission fills in.
    pub fn admitted(&self) -> &PodSpec {
        let ServerContext { store, namespace, .. } = self.context;
        let admit = || {
            let mut additions = store.evidence().additions.iter();
            let seen = additions.find(|it| it.namespace == namespace && self.labels.includes(&it.labels));
            let seen = seen.map(|additions| Box::new(super::next_pod::with_additions(additions, self.spec)));
            super::next_pod::admitted(store, namespace, seen.as_deref().unwrap_or(self.spec)).or(seen)
        };
        self.admitted.get_or_init(admit).as_deref().unwrap_or(self.spec)
    }

    /// The Corefile is checked once, however many rules ask. Returns `None` for a server that is not CoreDNS.
    pub fn coredns(&self) -> Option<&CoreDns> {
        self.coredns.get_or_init(|| CoreDns::find(self.context, self.spec)).as_ref()
    }

    pub fn coredns_container(&self) -> Option<&'a Container> {
        self.spec.containers.get(self.coredns()?.container)
    }

    /// `None` when its configuration cannot be read.
    pub fn routes(&self) -> Option<Routes<'_>> {
        if let Some(coredns) = self.coredns() {
            let report = coredns.report.as_ref()?;
            return Some(Routes { zones: Cow::Borrowed(&report.forwards), is_partial: report.is_partial });
        }
        let (container, folder) = self.settings_folder()?;
        Some(routes::from_settings(&self.files(container), &folder))
    }

    /// The ConfigMap and key that hold its Corefile, or kube-dns's stub domains.
    pub fn configuration(&self) -> Option<(Key, String)> {
        if let Some(coredns) = self.coredns() {
            return self.origin(coredns.path.as_deref()?);
        }
        let (container, folder) = self.settings_folder()?;
        self.files(container).origin(&format!("{}/stubDomains", folder.trim_end_matches('/')))
    }

    fn settings_folder(&self) -> Option<(&'a Container, Cow<'a, str>)> {
        let folder = |container| flags::values(container, &["config-dir", "configDir"]).last()?;
        self.spec.containers.iter().find_map(|container| Some((container, folder(container)?)))
    }

    /// The domains in which the server answers for Services. The list is empty unless all are known.
    pub fn domains(&self) -> Cow<'_, [String]> {
        if let Some(coredns) = self.coredns() {
            return coredns.report.as_ref().map_or(&[][..], |report| &report.domains).into();
        }
        let kube_dns = self.spec.containers.iter().filter(|it| it.image.name().contains("k8s-dns-kube-dns"));
        kube_dns
            .filter_map(|it| flags::last(it, "domain", resolv_conf::USUAL_DOMAIN))
            .map(|it| resolv_conf::zone_name(&it))
            .collect()
    }

    /// What a container of these pods sees.
    pub fn files(&self, container: &'a Container) -> Files<'a> {
        let is_server = self.coredns_container().is_some_and(|server| std::ptr::eq(server, container));
        let is_stock = is_server && self.coredns().is_some_and(|coredns| coredns.is_stock);
        Files::new(self.context.store, self.context.namespace, self.spec, container, is_stock)
    }

    /// The ConfigMap and key that are, or would be, the file that CoreDNS finds at `path`.
    pub fn origin(&self, path: &str) -> Option<(Key, String)> {
        self.files(self.coredns_container()?).origin(path)
    }

    pub fn config_maps(&self) -> impl Iterator<Item = Key> {
        self.spec.config_maps().map(|source| Key::new(Kind::ConfigMap, self.context.namespace, &source.name))
    }

    pub fn service_account(&self) -> Key {
        Key::new(Kind::ServiceAccount, self.context.namespace, self.spec.service_account())
    }

    /// The PriorityClass and the RuntimeClass that it names, and that someone has to create.
    pub fn classes(&self) -> impl Iterator<Item = Key> {
        let priority =
            Some(&self.spec.priority_class_name).filter(|name| PriorityClass::built_in(name).is_none());
        let names =
            [(Kind::PriorityClass, priority), (Kind::RuntimeClass, Some(&self.spec.runtime_class_name))];
        names
            .into_iter()
            .filter_map(|(kind, name)| Some(Key::new(kind, "", name.filter(|name| !name.is_empty())?)))
    }

    /// Whether pods with this other spec serve and depend on the same. Admission adds to a pod what its template
    /// lacks, so the two are never equal.
    pub(super) fn serves_like(&self, other: &PodSpec) -> bool {
        fn serving(it: &Container) -> impl PartialEq {
            let probes = (&it.liveness_probe, &it.readiness_probe, &it.startup_probe);
            (&it.image, &it.command, &it.args, &it.env, &it.ports, &it.volume_mounts, probes)
        }
        self.spec.containers.iter().map(serving).eq(other.containers.iter().map(serving))
            && self.spec.config_maps().eq(other.config_maps())
            && self.spec.service_account() == other.service_account()
            && self.spec.dns_policy == other.dns_policy
    }
}
