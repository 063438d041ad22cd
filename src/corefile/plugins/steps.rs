//! Turns a use of a plugin into steps of its block's chain.

use ipnet::IpNet;

use super::setup::{Setup, Stanza};
use crate::corefile::address::parse_ip;
use crate::corefile::chain::{Action, Family, Filter, Sources, Step};
use crate::corefile::grammar::{Link, Queries};
use crate::corefile::lexer::Token;
use crate::corefile::pattern::Pattern;
use crate::corefile::table::chain::{CHAIN, NEEDS_A_SERVICE};
use crate::corefile::zone::{MAX_COMPARED, Zone, slice};

fn link(setup: &Setup) -> Option<(usize, &'static Link)> {
    let is_own = |link: &Link| link.plugin == setup.plugin.name && setup.build.is_in(link.releases);
    CHAIN.iter().enumerate().find(|(_, link)| is_own(link))
}

/// Records what the table alone tells of the plugin.
pub fn record<'a>(setup: &mut Setup<'_, 'a>, stanza: &Stanza<'_, 'a>) {
    check_service(setup, stanza);
    let Some((_, link)) = link(setup) else { return };
    let (words, option) = (stanza.arguments, |name| stanza.option(name).map(|option| option.arguments));
    match link.takes {
        Queries::Zones(first) => {
            let zones = words.get(first..).unwrap_or_default();
            add(setup, stanza, zones, option("fallthrough"), Filter::ALL, Action::Answer);
        }
        Queries::ZoneParts(index) => {
            let part = |word: &Token<'a>| Token {
                text: slice(&word.text, |text| text.split(':').nth(index).unwrap_or_default()),
                ..*word
            };
            let zones: Vec<_> = words.iter().take(MAX_COMPARED).map(part).collect();
            if !zones.is_empty() {
                add(setup, stanza, &zones, option("fallthrough"), Filter::ALL, Action::Answer);
            }
        }
        Queries::Upstream => {
            let zone = words.get(..1).unwrap_or_default();
            add(setup, stanza, zone, option("except"), Filter::ALL, Action::Upstream);
        }
        Queries::Unsigned => {
            let family = Family::among(texts(option("require").unwrap_or_default()), "all");
            add(setup, stanza, words, None, Filter::of(family), Action::Fail);
        }
        Queries::ByRole => {}
    }
}

fn texts<'t>(words: &'t [Token]) -> impl Iterator<Item = &'t str> + Clone {
    words.iter().map(|word| &*word.text)
}

fn check_service(setup: &mut Setup, stanza: &Stanza) {
    let plugin = setup.plugin.name;
    let needs = NEEDS_A_SERVICE.iter().find(|(name, option, _)| {
        let has = |word| {
            stanza.options.iter().any(|it| it.name == word || it.arguments.iter().any(|it| it.is(word)))
        };
        *name == plugin && option.is_none_or(has)
    });
    if let Some((.., service)) = needs {
        let summary = format_args!("with `{plugin}`, a new pod serves only if {service} answers it");
        setup.doubt(stanza.head, "needs a service", summary);
    }
}

pub fn template<'a>(setup: &mut Setup<'_, 'a>, stanza: &Stanza<'_, 'a>) {
    let [class, kind, zones @ ..] = stanza.arguments else { return };
    if !class.is("IN") && !class.is("ANY") {
        return;
    }
    let family = Family::among([&*kind.text].into_iter(), "ANY");
    let rcode = stanza.option("rcode").and_then(|option| option.arguments.first());
    let action =
        || if rcode.is_some_and(|rcode| !rcode.is("NOERROR")) { Action::Fail } else { Action::Answer };
    let patterns = stanza.options.iter().filter(|option| option.name == "match").flat_map(|it| it.arguments);
    if patterns.clone().next().is_none() {
        return add(setup, stanza, zones, None, Filter::of(family), action());
    }
    for pattern in patterns.filter(|pattern| !pattern.unknown).take(MAX_COMPARED) {
        let names = Pattern::new("regex", &pattern.text, setup.budget);
        add(setup, stanza, zones, None, Filter { names, ..Filter::of(family) }, action());
    }
    // A name that matches no pattern gets SERVFAIL, unless it falls through.
    let fallthrough = stanza.option("fallthrough").map(|option| option.arguments);
    add(setup, stanza, zones, fallthrough, Filter::of(family), Action::Fail);
}

pub fn acl<'a>(setup: &mut Setup<'_, 'a>, stanza: &Stanza<'_, 'a>) {
    for rule in &stanza.options {
        let action = match rule.name {
            "allow" => Action::Pass,
            "filter" => Action::Answer,
            _ => Action::Fail,
        };
        add(setup, stanza, stanza.arguments, None, acl_filter(rule.arguments), action);
    }
}

/// A rule matches every type and every network unless it has a section for them.
fn acl_filter(conditions: &[Token]) -> Filter {
    let (mut types, mut networks, mut is_in_types) = (Vec::new(), Vec::new(), None);
    for word in conditions {
        match (word.text.to_ascii_lowercase().as_str(), is_in_types) {
            _ if word.unknown => return Filter { sources: Sources::Unknown, ..Filter::ALL },
            (section @ ("type" | "net"), _) => is_in_types = Some(section == "type"),
            (_, Some(true)) => types.push(&*word.text),
            _ => networks.push(&*word.text),
        }
    }
    let family = if types.is_empty() { Family::Both } else { Family::among(types.into_iter(), "*") };
    let is_all = networks.is_empty() || networks.contains(&"*");
    let sources = if is_all { Sources::All } else { sources(networks.into_iter().map(Some)) };
    Filter { sources, ..Filter::of(family) }
}

fn sources<'t>(networks: impl Iterator<Item = Option<&'t str>>) -> Sources {
    let parse = |text: &str| text.parse().ok().or_else(|| parse_ip(text, false).map(IpNet::from));
    networks.map(|text| parse(text?)).collect::<Option<_>>().map_or(Sources::Unknown, Sources::Networks)
}

/// Reads the usual expressions of `view`: one on the client's network, and one on the query's type.
pub fn view(setup: &mut Setup, stanza: &Stanza) {
    let mut filter = Filter::ALL;
    for option in &stanza.options {
        let text: String = texts(option.arguments).collect();
        let types = text.strip_prefix("type()==").or_else(|| text.strip_prefix("type()in"));
        let is_list = |list: &&str| list.chars().all(|it| it.is_ascii_uppercase() || "[]',".contains(it));
        match types.filter(is_list) {
            Some(list) if filter.family == Family::Both => {
                filter.family = Family::among(list.split('\''), "*")
            }
            _ if text == "true" => {}
            _ if text == "false" => filter.family = Family::Neither,
            _ if matches!(filter.sources, Sources::All) => {
                let either = text.replace(")or", ")||");
                let tests = either.split("||");
                filter.sources =
                    sources(tests.map(|test| test.strip_prefix("incidr(client_ip(),'")?.strip_suffix("')")));
            }
            _ => filter.sources = Sources::Unknown,
        }
    }
    setup.budget.memory += size_of::<Filter>() + heap_size(&filter);
    setup.block.view = Some(Box::new((filter, stanza.head.span)));
}

fn heap_size(filter: &Filter) -> usize {
    if let Sources::Networks(networks) = &filter.sources { size_of_val(&networks[..]) } else { 0 }
}

/// Adds a step for the zones in `words`. An empty `except` stands for every name, as a bare `fallthrough` does.
pub fn add<'a>(
    setup: &mut Setup<'_, 'a>,
    stanza: &Stanza,
    words: &[Token<'a>],
    except: Option<&[Token<'a>]>,
    mut filter: Filter,
    action: Action,
) {
    let Some((rank, link)) = link(setup).filter(|_| !setup.budget.is_spent()) else { return };
    if filter.family == Family::Neither || except.is_some_and(<[_]>::is_empty) {
        return;
    }
    let except = except.unwrap_or_default();
    let is_unsure = stanza.may_have_other_options && !matches!(action, Action::Kubernetes | Action::Upstream);
    let (mut zones, excepted) = (setup.zones(words), setup.zones(except));
    if is_unsure || words.iter().chain(except).any(|word| word.unknown) {
        (zones, filter.sources) = (Vec::new(), Sources::Unknown);
    } else if zones.is_empty() != words.is_empty() || excepted.iter().any(Zone::is_root) {
        return;
    }
    setup.budget.memory += heap_size(&filter);
    let step = Step { rank, link, zones, except: excepted, filter, action, span: stanza.head.span };
    setup.keep(|block| &mut block.steps, step);
}
