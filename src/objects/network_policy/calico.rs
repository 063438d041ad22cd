//! Calico's NetworkPolicy, GlobalNetworkPolicy and Tier, in both API groups.

use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer};

use super::calico_selector::parse;
use super::{Action, Direction, Field, Match, NetworkPolicy, Rule, Spec, Test, Tier, TierSettings};
use crate::objects::metadata::{Metadata, Parts};
use crate::objects::port::{Port, Protocol};
use crate::objects::{List, Text};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Written {
    tier: Text,
    order: Option<f64>,
    selector: Text,
    namespace_selector: Text,
    service_account_selector: Text,
    types: List<Text>,
    ingress: List<WrittenRule>,
    egress: List<WrittenRule>,
    do_not_track: bool,
    #[serde(rename = "preDNAT")]
    pre_dnat: bool,
    /// Only a Tier has this.
    default_action: Text,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WrittenRule {
    action: Text,
    protocol: Option<Port>,
    not_protocol: Option<Port>,
    ip_version: Option<u8>,
    http: Option<IgnoredAny>,
    source: End,
    destination: End,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct End {
    nets: List<Text>,
    not_nets: List<Text>,
    selector: Text,
    not_selector: Text,
    namespace_selector: Text,
    service_accounts: Option<Accounts>,
    services: Option<Service>,
    ports: List<Port>,
    not_ports: List<Port>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Accounts {
    #[serde(deserialize_with = "crate::objects::list::sorted")]
    names: List<Text>,
    selector: Text,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Service {
    name: Text,
    namespace: Text,
}

/// `IS_STORED` is for the group `crd.projectcalico.org`, where nothing fills in `types`.
pub fn decode<'de, const IS_NAMESPACED: bool, const IS_STORED: bool, D: Deserializer<'de>>(
    source: D,
) -> Result<(Metadata, NetworkPolicy), D::Error> {
    let Parts { metadata, spec, .. } = Parts::<Written>::deserialize(source)?;
    let subject = Match::all([
        if IS_NAMESPACED { Match::Neighbour } else { Match::Pod },
        parse(&spec.selector, &pod_condition),
        parse(&spec.namespace_selector, &Match::namespace_label),
        parse(&spec.service_account_selector, &account_condition),
    ]);
    let tier = match (spec.tier.as_str(), metadata.name.split_once('.')) {
        ("default", _) | ("", None | Some(("default", _))) => Tier::Default,
        ("", Some((prefix, _))) => Tier::Prefix(prefix.into()),
        (name, _) => Tier::Named(name.into()),
    };
    let sides = [
        (Direction::Ingress, "Ingress", &spec.ingress, !spec.ingress.is_empty() || spec.egress.is_empty()),
        (Direction::Egress, "Egress", &spec.egress, !spec.egress.is_empty()),
    ];
    let specs = sides.into_iter().filter_map(|(direction, name, rules, by_default)| {
        let applies = if spec.types.is_empty() {
            IS_STORED || by_default
        } else {
            spec.types.iter().any(|it| it == name)
        };
        let rules = rules.iter().filter_map(|written| rule(written, direction, IS_NAMESPACED));
        let order = spec.order.unwrap_or(f64::MAX);
        // Those two are for host endpoints.
        (applies && !spec.do_not_track && !spec.pre_dnat).then(|| Spec {
            tier: tier.clone(),
            order,
            ..Spec::new(direction, subject.clone(), rules)
        })
    });
    let specs = specs.collect();
    Ok((metadata, NetworkPolicy(specs)))
}

pub fn decode_tier<'de, D: Deserializer<'de>>(source: D) -> Result<(Metadata, TierSettings), D::Error> {
    let Parts { metadata, spec, .. } = Parts::<Written>::deserialize(source)?;
    Ok((
        metadata,
        TierSettings { order: spec.order.unwrap_or(f64::MAX), passes: spec.default_action == "Pass" },
    ))
}

/// `None` for a rule that only logs.
fn rule(written: &WrittenRule, direction: Direction, is_namespaced: bool) -> Option<Rule> {
    let action = match written.action.as_str() {
        "Allow" => Action::Allow,
        "Deny" => Action::Deny,
        "Pass" => Action::Pass,
        _ => return None,
    };
    let WrittenRule { source, destination, .. } = written;
    let (peer, local) =
        if direction == Direction::Egress { (destination, source) } else { (source, destination) };
    let is_beyond_us = written.http.is_some()
        || written.ip_version == Some(6)
        || !source.ports.is_empty()
        || !source.not_ports.is_empty();
    let conditions = [
        written.protocol.as_ref().map(protocol),
        written.not_protocol.as_ref().map(|it| protocol(it).negated()),
        Some(Match::any_or_all(destination.ports.iter().map(port))),
        (!destination.not_ports.is_empty())
            .then(|| Match::any(destination.not_ports.iter().map(port)).negated()),
        Some(end(peer, is_namespaced)),
        Some(end(local, is_namespaced))
            .filter(|it| *it != Match::of(true))
            .map(|it| Match::Local(Box::new(it))),
        is_beyond_us.then_some(Match::Unknown),
    ];
    Some(Rule::new(action, Match::all(conditions.into_iter().flatten())))
}

fn protocol(written: &Port) -> Match {
    Match::Protocol(match written {
        Port::Number(6) => Protocol::Tcp,
        Port::Number(17) => Protocol::Udp,
        Port::Name(name) if name.eq_ignore_ascii_case("TCP") || name == "6" => Protocol::Tcp,
        Port::Name(name) if name.eq_ignore_ascii_case("UDP") || name == "17" => Protocol::Udp,
        _ => Protocol::Other,
    })
}

fn port(written: &Port) -> Match {
    let text = match written {
        Port::Number(number) => return Match::Ports(*number, *number),
        Port::Name(text) => text,
    };
    let (first, last) = text.split_once(':').unwrap_or((text, text));
    first
        .parse()
        .ok()
        .zip(last.parse().ok())
        .map_or_else(|| Match::NamedPort(text.clone()), |(first, last)| Match::Ports(first, last))
}

fn end(end: &End, is_namespaced: bool) -> Match {
    let networks = |nets: &[Text]| nets.iter().map(|net| Match::network(net)).collect::<Vec<_>>();
    let conditions = [
        Some(Match::any_or_all(networks(&end.nets))),
        (!end.not_nets.is_empty()).then(|| Match::any(networks(&end.not_nets)).negated()),
        end.services.as_ref().map(|it| Match::Service(it.namespace.clone(), it.name.clone())),
        selected(end, is_namespaced),
    ];
    Match::all(conditions.into_iter().flatten())
}

fn selected(end: &End, is_namespaced: bool) -> Option<Match> {
    let End { selector, not_selector, namespace_selector, service_accounts, .. } = end;
    if [selector, not_selector, namespace_selector].iter().all(|it| it.is_empty())
        && service_accounts.is_none()
    {
        return None;
    }
    let labels = parse(selector, &pod_condition);
    // Selectors also match host endpoints and network sets, which dnsguard does not read.
    let may_be_no_pod = service_accounts.is_none()
        && (namespace_selector.is_empty() || !selector.is_empty() || namespace_selector.contains("global()"));
    let others =
        (may_be_no_pod && !labels.mentions_dns()).then(|| Match::all([Match::Pod.negated(), Match::Unknown]));
    let accounts = service_accounts.iter().flat_map(|Accounts { names, selector }| {
        let named = (!names.is_empty()).then(|| Match::Value(Field::Account, Test::In(names.clone())));
        named.into_iter().chain([parse(selector, &account_condition)])
    });
    let scope = if is_namespaced && namespace_selector.is_empty() { Match::Neighbour } else { Match::Pod };
    let excluded = (!not_selector.is_empty()).then(|| parse(not_selector, &pod_condition).negated());
    let pods = [scope, parse(namespace_selector, &Match::namespace_label), labels]
        .into_iter()
        .chain(excluded)
        .chain(accounts);
    Some(Match::any([Match::all(pods)].into_iter().chain(others)))
}

fn pod_condition(key: &str, test: Test) -> Match {
    match key {
        "projectcalico.org/namespace" => Match::Value(Field::Namespace, test),
        "projectcalico.org/serviceaccount" => Match::Value(Field::Account, test),
        "projectcalico.org/orchestrator" => Match::of(test.holds("k8s")),
        key => Match::label(key, test),
    }
}

/// The labels of tenants' accounts are not read.
fn account_condition(key: &str, test: Test) -> Match {
    if key == "projectcalico.org/name" { Match::Value(Field::Account, test) } else { Match::Unknown }
}
