//! Whether something answers where a probe looks.

use super::{Expectations, Probe, keys_on};
use crate::corefile::block::{Block, HttpListener};
use crate::corefile::fault::{Certainty, Draft, Faults, Topic};
use crate::corefile::grammar::Role;
use crate::corefile::lexer::Span;
use crate::corefile::quoted::Quoted;
use crate::corefile::table;

pub fn check(blocks: &[Block], cluster: &Expectations, probe: &Probe, faults: &mut Faults) {
    let Probe { kind, port, .. } = *probe;
    let path = probe.path.map(|path| path.split('?').next().unwrap_or(path).trim_start_matches('/'));
    let answers = |served: &str| {
        path.is_none_or(|path| {
            path == &served[1..] || served.ends_with('/') && path.starts_with(&served[1..])
        })
    };
    let (wanted, http) = table::USUAL
        .iter()
        .find_map(|plugin| match plugin.role {
            Role::Http(http) if path.is_some() && answers(http.path) => Some((plugin.name, http)),
            _ => None,
        })
        .unzip();
    let listeners = || blocks.iter().flat_map(|block| &block.http_listeners);
    let is_wanted = |listener: &HttpListener| path.is_none() || wanted == Some(listener.plugin);
    let is_on_port = |listener: &HttpListener| listener.port.is_none_or(|own| own == port);
    let takes_tcp =
        |block| keys_on(block, None).any(|key| key.port == port && (path.is_none() || key.scheme != "dns"));
    let is_reached = |listener: &HttpListener| match listener.host {
        Some(ip) if cluster.is_cache && !cluster.addresses.is_empty() && !probe.is_local => {
            probe.host == Some(ip)
        }
        Some(ip) if cluster.is_alone && !cluster.pod_addresses.is_empty() => {
            cluster.pod_addresses.contains(&ip)
        }
        _ => probe.is_local || !listener.loopback,
    };
    if listeners().any(|listener| is_wanted(listener) && is_on_port(listener) && is_reached(listener)) {
        let rival =
            listeners().find(|other| !is_wanted(other) && other.port == Some(port) && is_reached(other));
        if let Some((wanted, rival)) = wanted.zip(rival) {
            shared_port(probe, wanted, rival, faults);
        }
        if wanted == Some("ready") {
            blocks.iter().for_each(|block| never_ready(block, faults));
        }
        return;
    }
    if blocks.iter().any(takes_tcp) {
        return;
    }
    let is_taken = listeners().any(|listener| listener.port == Some(port) && !listener.loopback);
    let is_usual = http.is_some_and(|http| http.host.is_empty() && (http.port == port || cluster.is_cache));
    if probe.has_sidecars && !is_taken && !is_usual {
        return;
    }
    let misplaced = listeners().find(|listener| wanted == Some(listener.plugin));
    let fix = match wanted {
        Some(_)
            if cluster.is_cache && probe.host.is_none() && misplaced.is_some_and(|it| it.host.is_some()) =>
        {
            "Give the probe a `host`: the address that the plugin listens on.".to_owned()
        }
        Some(plugin) if misplaced.is_some() => format!("Make this line `{plugin} :{port}`."),
        Some(plugin) => format!("Add `{plugin} :{port}` to the main server block."),
        None => "Point the probe at `/health` of the `health` plugin, or `/ready` of `ready`.".to_owned(),
    };
    let asked = probe.path.map(|path| format!(" for {}", Quoted(path))).unwrap_or_default();
    let effect =
        if kind == "readiness" { "no pod would be Ready" } else { "the pods would be restarted for ever" };
    let summary = format_args!("nothing answers the {kind} probe{asked} on port {port}, so {effect}");
    let may_be_custom = wanted.is_none() && blocks.iter().any(|block| block.has_custom_plugin);
    let certainty = if may_be_custom { Certainty::Likely } else { Certainty::Certain };
    let span =
        misplaced.map(|listener| listener.span).or(blocks.first().map(Block::span)).unwrap_or(Span::TOP);
    let draft = Draft::new(format_args!("{kind} probe{asked} on {port}"), summary, fix);
    faults.at(span, draft.certainty(certainty).topic(Topic::Probe));
}

/// `ready` asks only the plugins of the blocks that it is in.
fn never_ready(block: &Block, faults: &mut Faults) {
    let ready = block.http_listeners.iter().find(|listener| listener.plugin == "ready");
    if let Some((ready, plugin)) = ready.zip(block.never_ready.map(|plugin| plugin.name)) {
        let summary = format_args!(
            "`ready` waits until `{plugin}` has had queries, which only a Ready pod gets, so no new pod would be Ready"
        );
        let fix = format_args!("Remove `{plugin}`, or move it to a server block without `ready`.");
        faults.at(
            ready.span,
            Draft::new(format_args!("{plugin} never ready"), summary, fix).topic(Topic::Answers),
        );
    }
}

/// The plugins listen with SO_REUSEPORT, so both start, and the kernel deals the connections out between them.
fn shared_port(&Probe { kind, port, .. }: &Probe, wanted: &str, rival: &HttpListener, faults: &mut Faults) {
    let plugin = rival.plugin;
    let summary = format_args!(
        "`{plugin}` shares port {port} with `{wanted}`, so the {kind} probe would fail at random"
    );
    let fix = format_args!("Give `{plugin}` a port of its own.");
    let draft = Draft::new(format_args!("{plugin} shares {port}"), summary, fix).topic(Topic::Probe);
    faults.at(rival.span, draft.certainty(Certainty::Likely));
}
