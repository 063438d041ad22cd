//! The order in which policies decide: by tier, then by policy, then by rule.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use super::agent::{Agent, Plugin};
use super::flow::{End, Flow, Pod, Scene};
use super::tiers::{self, Placed, TierRules};
use crate::objects::network_policy::{Action, Direction, NetworkPolicy, Spec, Tier, TierSettings};
use crate::objects::{Key, Kind, Labels, Object, Store, Text, Write};

/// About a tenth of a second's work. Past it, every verdict is unknown.
const MAX_CONDITIONS: usize = 5_000_000;
/// Calico's places for the tiers that every plugin has.
const ADMIN: f64 = 1e3;
const DEFAULT: f64 = 1e6;
const BASELINE: f64 = 1e7;

#[derive(Clone, Copy)]
pub enum Verdict<'a> {
    Allow,
    Deny(Block<'a>),
    Unknown,
}

#[derive(Clone, Copy)]
pub struct Block<'a> {
    /// `None` if it is the agent's own setting that isolates the pod.
    pub policy: Option<&'a Key>,
    pub direction: Direction,
    /// The packets get through, and Cilium's proxy refuses the names in them.
    pub is_by_name: bool,
}

pub struct Network<'a> {
    store: &'a Store,
    writes: &'a [Write],
    pub agent: Agent,
    cluster_wide: Vec<Placed<'a>>,
    budget: Cell<usize>,
    /// Every namespace's queries meet the same few receivers, so their rules are arranged once.
    ingress: RefCell<Vec<(Receiver, Rc<[TierRules<'a>]>)>>,
}

/// A pod's namespace, labels and account.
type Receiver = (Text, Labels, Text);

impl<'a> Network<'a> {
    /// `writes` are being judged, and `store` is the state before or after them.
    pub fn new(store: &'a Store, writes: &'a [Write]) -> Self {
        let mut this = Self {
            store,
            writes,
            agent: Agent::find(store),
            cluster_wide: Vec::new(),
            budget: Cell::new(MAX_CONDITIONS),
            ingress: RefCell::default(),
        };
        this.cluster_wide = this.specs_in("");
        this
    }

    pub fn is_exhausted(&self) -> bool {
        self.budget.get() == 0
    }

    /// Whether a policy or the agent can restrict a pod of this namespace at all.
    pub fn may_restrict(&self, namespace: &str) -> bool {
        self.agent.isolates_every_pod
            || !self.cluster_wide.is_empty()
            || self.objects_in(namespace).next().is_some()
    }

    /// The specs for one direction in a namespace, or with an empty name the cluster-wide ones.
    pub fn specs(&self, namespace: &str, direction: Direction) -> impl Iterator<Item = &'a Spec> + use<'a> {
        let placed = if namespace.is_empty() { self.cluster_wide.clone() } else { self.specs_in(namespace) };
        placed.into_iter().map(|it| it.spec).filter(move |spec| spec.direction == direction)
    }

    /// A flow needs the sender's egress and the receiver's ingress.
    pub fn verdict(&self, flow: &Flow<'_>) -> Verdict<'a> {
        let side = |end, peer, direction| {
            if let End::Pod(pod) = end { self.side(flow, pod, peer, direction) } else { Verdict::Allow }
        };
        match (side(flow.to, flow.from, Direction::Ingress), side(flow.from, flow.to, Direction::Egress)) {
            _ if self.is_exhausted() => Verdict::Unknown,
            (Verdict::Deny(block), _) | (_, Verdict::Deny(block)) => Verdict::Deny(block),
            (Verdict::Allow, Verdict::Allow) => Verdict::Allow,
            _ => Verdict::Unknown,
        }
    }

    /// Whether a spec selects the pod.
    pub fn selects(&self, spec: &Spec, flow: &Flow<'_>, pod: Pod<'_>) -> bool {
        self.scene(flow, pod.namespace, pod).holds(&spec.subject, End::Pod(pod)) == Some(true)
    }

    fn scene<'s>(&'s self, flow: &'s Flow<'s>, namespace: &'s str, pod: Pod<'s>) -> Scene<'s> {
        Scene { agent: &self.agent, flow, namespace, local: End::Pod(pod), budget: &self.budget }
    }

    /// A condition that cannot be told is followed both ways. The verdict is known if every way gives the same.
    fn side(&self, flow: &Flow<'_>, pod: Pod<'_>, peer: End<'_>, direction: Direction) -> Verdict<'a> {
        let is_whole = |kind: &Kind| {
            !self.store.can_read(*kind)
                || self.store.knows_all_in(*kind, if kind.is_namespaced() { pod.namespace } else { "" })
        };
        if self.is_exhausted() || !self.agent.kinds.iter().all(is_whole) {
            return Verdict::Unknown;
        }
        let tiers = self.tiers(flow, pod, direction);
        let block = |policy, is_by_name| Block { policy, direction, is_by_name };
        let (mut may_allow, mut denial) = (false, None);
        let outcome = |may_allow, denial| match (may_allow, denial) {
            (false, Some(block)) => Verdict::Deny(block),
            (_, None) => Verdict::Allow,
            (true, Some(_)) => Verdict::Unknown,
        };
        let namespace = if let End::Pod(peer) = peer { Some(peer.namespace) } else { None };
        'tiers: for tier in tiers.iter() {
            let (mut may_pass, mut refusing) = (false, None);
            for (key, rule, is_selected) in tier.for_peer(namespace).take_while(|_| !self.is_exhausted()) {
                let holds = self.scene(flow, &key.namespace, pod).holds(&rule.peer, peer);
                if holds == Some(false) {
                    continue;
                }
                self.spend(rule.names.len());
                if !rule.names.is_empty()
                    && flow
                        .domain
                        .is_some_and(|domain| !rule.names.iter().any(|it| fits_a_service(it, domain)))
                {
                    refusing = Some(key);
                    continue;
                }
                match rule.action {
                    Action::Allow => may_allow = true,
                    Action::Deny => denial = denial.or(Some(block(Some(key), false))),
                    Action::Pass => may_pass = true,
                }
                match (holds.is_some() && is_selected, may_pass) {
                    (true, true) => continue 'tiers,
                    (true, false) => return outcome(may_allow, denial),
                    (false, _) => {}
                }
            }
            if let Some(isolating) = tier.isolating {
                denial = denial.or(Some(block(refusing.or(Some(isolating)), refusing.is_some())));
                if !may_pass {
                    return outcome(may_allow, denial);
                }
            }
        }
        match self.agent.isolates_every_pod {
            true => outcome(may_allow, denial.or(Some(block(None, false)))),
            false => outcome(true, denial),
        }
    }

    fn tiers(&self, flow: &Flow<'_>, pod: Pod<'_>, direction: Direction) -> Rc<[TierRules<'a>]> {
        let is_it = |(namespace, labels, account): &Receiver| {
            direction == Direction::Ingress
                && namespace == pod.namespace
                && labels == pod.labels
                && account == pod.account
        };
        if let Some((_, known)) = self.ingress.borrow().iter().find(|(receiver, _)| is_it(receiver)) {
            return Rc::clone(known);
        }
        let selecting = |placed: Placed<'a>| {
            let holds =
                |pod| self.scene(flow, &placed.key.namespace, pod).holds(&placed.spec.subject, End::Pod(pod));
            let selects =
                holds(pod).or_else(|| holds(Pod { is_any: false, ..pod }).filter(|selects| *selects));
            (selects != Some(false)).then_some((placed, selects.is_some() && placed.tier.is_some()))
        };
        let all = self.cluster_wide.iter().copied().chain(self.specs_in(pod.namespace));
        let specs: Vec<_> = all.filter(|it| it.spec.direction == direction).filter_map(selecting).collect();
        self.spend(self.cluster_wide.len() + specs.iter().map(|(it, _)| it.spec.rules.len()).sum::<usize>());
        let tiers: Rc<[_]> = tiers::arrange(specs, self.agent.always_denies_by_default).into();
        if direction == Direction::Ingress {
            self.ingress
                .borrow_mut()
                .push(((pod.namespace.into(), pod.labels.clone(), pod.account.into()), Rc::clone(&tiers)));
        }
        tiers
    }

    fn spend(&self, conditions: usize) {
        self.budget.set(self.budget.get().saturating_sub(conditions));
    }

    fn objects_in(&self, namespace: &str) -> impl Iterator<Item = &'a Object> {
        let kinds = self.agent.kinds.iter().filter(move |kind| kind.is_namespaced() != namespace.is_empty());
        kinds
            .flat_map(move |kind| self.store.in_namespace(*kind, namespace))
            .filter(|object| self.counts(&object.key))
    }

    /// Calico shows one object in two groups. The stored one counts, unless the write is to the other.
    fn counts(&self, key: &Key) -> bool {
        let Some(kind) = key.kind.calico_twin() else { return true };
        let bare = key.name.strip_prefix("default.").unwrap_or(&key.name);
        let twins = [bare, &format!("default.{bare}")].map(|name| Key::new(kind, &key.namespace, name));
        let is_written = |key: &Key| self.writes.iter().any(|write| write.key == *key);
        let is_stored_form = key.kind.group().starts_with("crd.");
        is_written(key)
            || (!twins.iter().any(is_written)
                && (is_stored_form || twins.iter().all(|it| self.store.get(it).is_none())))
    }

    fn specs_in(&self, namespace: &str) -> Vec<Placed<'a>> {
        let is_read = |spec: &&Spec| !spec.is_unlisted || self.agent.plugin == Some(Plugin::Cilium);
        let of_object = |object: &'a Object| {
            let specs =
                object.facts::<NetworkPolicy>().into_iter().flat_map(|policy| &policy.0).filter(is_read);
            specs.map(|spec| self.placed(&object.key, spec))
        };
        let specs: Vec<_> = self.objects_in(namespace).flat_map(of_object).collect();
        self.spend(10 * specs.len());
        specs
    }

    fn placed(&self, key: &'a Key, spec: &'a Spec) -> Placed<'a> {
        let settings = |name: &str| {
            let tiers =
                [Kind::CalicoTier, Kind::CalicoV3Tier].into_iter().filter(|kind| self.agent.reads(*kind));
            tiers
                .filter_map(|kind| self.store.named(kind, "", name))
                .find(|it| self.counts(&it.key))?
                .facts::<TierSettings>()
        };
        let (tier_name, tier) = match &spec.tier {
            Tier::Admin => ("kube-admin", Some(ADMIN)),
            Tier::Baseline => ("kube-baseline", Some(BASELINE)),
            Tier::Named(name) => (name.as_str(), settings(name).map(|it| it.order)),
            Tier::Prefix(name) if let Some(found) = settings(name) => (name.as_str(), Some(found.order)),
            Tier::Default | Tier::Prefix(_) => ("default", Some(DEFAULT)),
        };
        Placed { key, spec, tier, tier_name, tier_passes: settings(tier_name).is_some_and(|it| it.passes) }
    }
}

/// Whether a pattern of Cilium's fits the name of any Service. `*` alone fits every name, a leading `**.` any number
/// of labels, and any other `*` stays within one label.
fn fits_a_service(pattern: &str, domain: &str) -> bool {
    let pattern = pattern.trim_end_matches('.').to_ascii_lowercase();
    let (labels, has_prefix) = pattern.strip_prefix("**.").map_or((&*pattern, false), |rest| (rest, true));
    let wanted: Vec<_> = ["", "", "svc"].into_iter().chain(domain.split('.')).collect();
    let written: Vec<_> = labels.split('.').collect();
    let fits =
        |(written, wanted): (&&str, &&str)| wanted.is_empty() || written == wanted || written.contains('*');
    pattern.bytes().all(|byte| byte == b'*')
        || ((written.len() >= wanted.len() || has_prefix)
            && written.iter().rev().zip(wanted.iter().rev()).all(fits))
}
