//! `kubernetes [ZONES...]`

use super::setup::{PluginOption, Setup, Stanza};
use super::{steps, values};
use crate::corefile::block::{Kubernetes, ServiceFilter, Watches};
use crate::corefile::chain::{Action, Filter};
use crate::corefile::fault::{Draft, Topic};
use crate::corefile::grammar::Syntax;
use crate::corefile::zone::Zone;

pub fn record<'a>(setup: &mut Setup<'_, 'a>, stanza: &Stanza<'_, 'a>) {
    let words = stanza.arguments;
    let zones = setup.zones(words);
    let has_unknown_zone = zones.len() < words.len() || words.iter().any(|word| word.unknown);
    if setup.block.kubernetes.is_some() {
        return;
    }
    // CoreDNS does not count `in-addr.arpa` or `ip6.arpa` itself as a reverse zone here.
    let is_reverse = |zone: &Zone| zone.reverse_tree().is_some_and(|top| zone.0.len() > top.len());
    if !has_unknown_zone && !setup.block.has_unknown_part && setup.block.zones_or(&zones).all(is_reverse) {
        let fix = "Add the cluster's domain, as in `kubernetes cluster.local in-addr.arpa ip6.arpa`.";
        setup.report(stanza.head, Draft::new("reverse zones", "`kubernetes` has only reverse zones", fix));
    }
    let (mut watches, mut has_own_credentials) = (Watches::USUAL, true);
    let (mut filter, mut falls_through) = (None, stanza.may_have_other_options);
    let lists_default = || {
        let lists = stanza.options.iter().filter(|option| option.name == "namespaces");
        stanza.may_have_other_options
            || lists.flat_map(|it| it.arguments).any(|it| it.unknown || it.is("default"))
    };
    for &PluginOption { name, word, arguments } in &stanza.options {
        // A negative selector hides only the objects that were labelled to be hidden, so it is not reported.
        let opts_out = || arguments.iter().any(|word| word.text.contains('!') || word.text.contains("notin"));
        match name {
            "pods" => watches.pods = arguments.first().is_some_and(|mode| mode.is("verified")),
            "multicluster" => watches.service_imports = true,
            "noendpoints" => watches.endpoints = false,
            "endpoint" | "kubeconfig" => has_own_credentials = false,
            "namespaces" | "labels" | "namespace_labels" if !opts_out() => {
                let hides_api_server = name == "namespaces" && !lists_default();
                filter = Some(ServiceFilter { option: name, hides_api_server, span: word.span });
            }
            "ignore" if !arguments.is_empty() && stanza.option("noendpoints").is_some() => {
                let summary =
                    "with `noendpoints` every Service is empty, so `ignore empty_service` hides them all";
                let draft = Draft::new("no endpoints", summary, "Remove one of the two.");
                setup.report(word, draft.topic(Topic::Answers));
            }
            // Without an `endpoint`, the plugin takes the pod's own credentials and leaves these files unread.
            "tls" if stanza.option("endpoint").is_some() && stanza.option("kubeconfig").is_none() => {
                arguments.iter().for_each(|file| values::check(setup, name, file, Syntax::PemFile));
            }
            "fallthrough" => {
                let is_reverse = |text: &str| text.contains(".arpa");
                falls_through |= arguments.is_empty() || !arguments.iter().all(|zone| is_reverse(&zone.text));
            }
            _ => {}
        }
    }
    steps::add(setup, stanza, words, None, Filter::ALL, Action::Kubernetes);
    let (watches, span) = (has_own_credentials.then_some(watches), stanza.head.span);
    setup.budget.memory += size_of::<Kubernetes>();
    setup.block.kubernetes =
        Some(Box::new(Kubernetes { zones, has_unknown_zone, falls_through, filter, watches, span }));
}
