//! `kubernetes [ZONES...]`

use super::stanza::Stanza;
use crate::corefile::block::{Kubernetes, Watches};
use crate::corefile::fault::Draft;
use crate::corefile::lexer::Token;
use crate::corefile::zone::Zone;

/// Options that cannot both be given.
const EXCLUSIVE: [[&str; 2]; 2] = [["namespaces", "namespace_labels"], ["zonal", "noendpoints"]];

pub fn read(stanza: &mut Stanza) {
    let words = stanza.arguments();
    let zones = Stanza::zones(words);
    let opaque = zones.len() < words.len() || words.iter().any(|word| word.unknown);
    // The top of a reverse tree passes for a forward zone here.
    let is_reverse = |zone: &Zone| zone.reverse_tree().is_some_and(|top| zone.0.len() > top.len());
    if !opaque && !stanza.block.opaque && stanza.block.zones_or(&zones).all(is_reverse) {
        let fix = "Add the cluster's domain, as in `kubernetes cluster.local in-addr.arpa ip6.arpa`.";
        stanza.report(stanza.head, Draft::new("reverse zones", "`kubernetes` has only reverse zones", fix));
    }
    let mut watches = Watches::USUAL;
    let (mut own_credentials, mut given) = (true, [[None; 2]; 2]);
    while let Some((option, arguments)) = stanza.option() {
        match &*option.text {
            "pods" => watches.pods = arguments.first().is_some_and(|mode| mode.is("verified")),
            "noendpoints" => watches.endpoints = false,
            "endpoint" | "kubeconfig" => own_credentials = false,
            "labels" | "namespace_labels" => selector(stanza, option, arguments),
            _ => {}
        }
        for (name, slot) in EXCLUSIVE.as_flattened().iter().zip(given.as_flattened_mut()) {
            *slot = slot.or(option.is(name).then_some(option));
        }
    }
    for ([one, other], given) in EXCLUSIVE.into_iter().zip(given) {
        if let [Some(_), Some(second)] = given {
            let summary = format_args!("`{one}` and `{other}` cannot both be set");
            let draft = Draft::new(format_args!("{one} with {other}"), summary, "Remove one of them.");
            stanza.report(second, draft.certainty(stanza.build.certainty()));
        }
    }
    let (watches, span) = (own_credentials.then_some(watches), stanza.head.span);
    stanza.block.kubernetes.get_or_insert(Box::new(Kubernetes { zones, opaque, watches, span }));
}

/// Only the characters of a label selector and its parentheses are checked.
fn selector(stanza: &mut Stanza, option: &Token, words: &[Token]) {
    let characters = || words.iter().flat_map(|word| word.text.chars());
    let count = |wanted| characters().filter(|&character| character == wanted).count();
    let is_allowed =
        |character: char| character.is_alphanumeric() || " \t\r\n\0-_./=!,()".contains(character);
    let is_sound = characters().all(is_allowed) && count('(') == count(')');
    if let Some(first) = words.first().filter(|_| !is_sound && !words.iter().any(|word| word.unknown)) {
        let summary = format_args!("{} is not given a label selector", option.quoted());
        let fix = "Write it as `team=dns` or `team in (dns, web)`.";
        stanza.report(first, Draft::new(format_args!("{} selector", option.text), summary, fix));
    }
}
