//! The plugins that say where CoreDNS listens.

use super::grammar::{MANY, arguments};
use super::stanza::Stanza;
use crate::corefile::address::{AddressError, parse_ip, resembles_ipv4, split_host_port};
use crate::corefile::block::{Bind, Endpoint};
use crate::corefile::fault::{Certainty, Draft, Topic};
use crate::corefile::lexer::Token;

pub fn health(stanza: &mut Stanza) {
    endpoint(stanza, ":8080");
    stanza.check_options();
}

pub fn ready(stanza: &mut Stanza) {
    endpoint(stanza, ":8181");
    if !stanza.build.is_at_least(1, 12, 2) {
        return refuse_block(stanza);
    }
    // It passes over words that it does not know.
    while let Some(word) = stanza.block_word() {
        if let Some(setting) = stanza.plugin.options.iter().find(|setting| word.is(setting.name)) {
            stanza.read_option(word, setting);
        }
    }
}

pub fn prometheus(stanza: &mut Stanza) {
    endpoint(stanza, "localhost:9153");
    if stanza.build.is_at_least(1, 14, 3) { stanza.skim() } else { refuse_block(stanza) }
}

pub fn pprof(stanza: &mut Stanza) {
    endpoint(stanza, "localhost:6053");
    stanza.skim();
}

/// Before it had options, the plugin took even an empty block for a second use.
fn refuse_block(stanza: &mut Stanza) {
    let Some(brace) = stanza.peek_argument() else { return };
    match stanza.block_word() {
        Some(word) => {
            stanza.look_up(word, stanza.plugin.options, "option");
            stanza.skip_option(word);
            stanza.check_options();
        }
        None => {
            let summary = format_args!("`{}` takes no block in {}", stanza.plugin.name, stanza.build);
            let draft = Draft::new("stray block", summary, "Remove the braces.");
            stanza.report(brace, draft.certainty(stanza.build.certainty()));
        }
    }
}

fn endpoint(stanza: &mut Stanza, default: &str) {
    let (plugin, span) = (stanza.plugin.name, stanza.head.span);
    let argument = stanza.expect(arguments(0, 1, &[])).first();
    // Of several `health` lines the last address counts.
    let earlier = stanza.block.endpoints.iter().position(|endpoint| endpoint.plugin == plugin);
    let address = match argument {
        None if earlier.is_some() => return,
        None => split_host_port(default).ok(),
        Some(argument) => listen_address(stanza, argument, default),
    };
    let port = address.and_then(|(_, port)| port.parse().ok());
    let is_loopback =
        |host: &str| host == "localhost" || parse_ip(host, false).is_some_and(|ip| ip.is_loopback());
    let loopback = address.is_some_and(|(host, _)| !host.is_empty() && is_loopback(host));
    let host = address.and_then(|(host, _)| parse_ip(host, false)).filter(|ip| !ip.is_unspecified());
    earlier.map(|index| stanza.block.endpoints.swap_remove(index));
    stanza.block.endpoints.push(Endpoint { plugin, port, loopback, host, span });
}

fn listen_address<'t>(stanza: &mut Stanza, argument: &'t Token, default: &str) -> Option<(&'t str, &'t str)> {
    let (plugin, word) = (stanza.plugin.name, argument.quoted());
    let cause = format_args!("address {word}");
    let usual = default.rsplit(':').next().unwrap_or_default();
    let fix = format_args!("Write it as `:{usual}`, `192.0.2.1:{usual}` or `[2001:db8::1]:{usual}`.");
    let draft = match split_host_port(&argument.text) {
        _ if argument.unknown => return None,
        Ok((host, port)) if port.is_empty() || port.parse::<u16>().is_ok() => return Some((host, port)),
        Ok((_, port)) => {
            // Only `health` stops CoreDNS when it cannot listen, and only for its last line. A port may be a name.
            let is_fatal =
                plugin == "health" && !port.starts_with(char::is_alphabetic) && stanza.is_last_use();
            let summary = format_args!("`{plugin}` cannot listen on {word}: a port is a number up to 65535");
            Draft::new(cause, summary, fix).certainty(if is_fatal {
                Certainty::Certain
            } else {
                Certainty::Likely
            })
        }
        Err(error) => {
            let topic = if error == AddressError::NoPort { Topic::Text } else { Topic::Address };
            Draft::new(cause, format_args!("the address {word} of `{plugin}` {error}"), fix).topic(topic)
        }
    };
    stanza.report(argument, draft);
    None
}

pub fn bind(stanza: &mut Stanza) {
    let first = stanza.block.binds.len();
    for argument in stanza.expect(arguments(1, MANY, &[])) {
        let bind = bind_address(stanza, argument);
        stanza.block.binds.push(bind);
    }
    while let Some((_, excepted)) = stanza.option() {
        excepted.iter().for_each(|argument| drop(bind_address(stanza, argument)));
        stanza.block.binds.truncate(first);
        stanza.block.binds.push(Bind::Unknown);
    }
}

fn bind_address<'a>(stanza: &mut Stanza<'_, 'a>, argument: &Token<'a>) -> Bind<'a> {
    let (text, word) = (&*argument.text, argument.quoted());
    let cause = format_args!("address {word}");
    let draft = match parse_ip(text, !stanza.build.is_at_least(1, 9, 0)) {
        Some(_) if text == "::1:53" => {
            let summary = format_args!("{word} is one IPv6 address, not `::1` and a port");
            Draft::new(cause, summary, "Write `bind ::1`, and the port in the block's key.")
                .topic(Topic::Address)
        }
        Some(ip) => return Bind::Address(ip, argument.text.clone()),
        None if text.contains([':', '[']) => {
            let summary =
                format_args!("`bind` takes a bare IP address or an interface, and {word} is neither");
            let fix = "Leave out brackets and the port, which belongs in the block's key, as in `.:53`.";
            Draft::new(cause, summary, fix).topic(Topic::Address)
        }
        None if !stanza.build.is_at_least(1, 8, 1) || !may_name_interface(text) => {
            let summary =
                format_args!("{word} is neither an IP address nor an interface that `bind` can use");
            Draft::new(cause, summary, "Give an IP address of the pod.")
        }
        None => return if text == "lo" { Bind::Loopback } else { Bind::Unknown },
    };
    stanza.report(argument, draft);
    Bind::Unknown
}

/// Linux allows an interface 15 bytes.
fn may_name_interface(text: &str) -> bool {
    text.len() <= 15 && !text.contains(['/', '}']) && !resembles_ipv4(text) && text != "localhost"
}
