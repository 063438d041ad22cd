//! The plugins that say where CoreDNS listens.

use super::setup::{Setup, Stanza};
use crate::corefile::address::{AddressError, parse_ip, resembles_ipv4, split_host_port};
use crate::corefile::block::{Bind, HttpListener};
use crate::corefile::fault::{Certainty, Draft, Topic};
use crate::corefile::forms::numbers::seconds;
use crate::corefile::grammar::Http;
use crate::corefile::lexer::Token;
use crate::corefile::table::changes::{BIND_INTERFACES, LEADING_ZEROS};

pub fn http(setup: &mut Setup, stanza: &Stanza, http: Http) {
    let (plugin, span) = (setup.plugin.name, stanza.head.span);
    // If a block has several `health` lines, the last address wins.
    let earlier = setup.block.http_listeners.iter().position(|listener| listener.plugin == plugin);
    let (host, port) = match stanza.arguments.first() {
        None if earlier.is_some() => return,
        None => (http.host, Some(http.port)),
        Some(argument) => listen_address(setup, argument, http, stanza.is_last).unwrap_or_default(),
    };
    let ip = Some(host).filter(|host| !host.is_empty()).and_then(|host| parse_ip(host, false));
    let loopback = host == "localhost" || ip.is_some_and(|ip| ip.is_loopback());
    if let Some(argument) = stanza.arguments.first().filter(|_| !host.is_empty() && ip.is_none() && !loopback)
    {
        setup.doubt(
            argument,
            "host name",
            format_args!("`{plugin}` can listen only if its host name resolves to the pod"),
        );
    }
    earlier.map(|index| setup.block.http_listeners.swap_remove(index));
    let host = ip.filter(|ip| !ip.is_unspecified());
    let lameduck = stanza.option("lameduck").and_then(|option| option.arguments.first());
    let has_lameduck = lameduck.is_some_and(|time| seconds(&time.text) != Some(0.0));
    setup.keep(
        |block| &mut block.http_listeners,
        HttpListener { plugin, port, loopback, host, has_lameduck, span },
    );
}

fn listen_address<'t>(
    setup: &mut Setup,
    argument: &'t Token,
    Http { port: usual, must_listen, .. }: Http,
    is_last: bool,
) -> Option<(&'t str, Option<u16>)> {
    let (plugin, word, of_form) = (setup.plugin.name, argument.quoted(), setup.build.certainty_of_form());
    let cause = format_args!("address {word}");
    let fix = format_args!("Write it as `:{usual}`, `192.0.2.1:{usual}` or `[2001:db8::1]:{usual}`.");
    let draft = match split_host_port(&argument.text) {
        _ if argument.unknown => return None,
        Ok((host, port)) if port.is_empty() || port.parse::<u16>().is_ok() => {
            return Some((host, port.parse().ok()));
        }
        Ok((_, port)) => {
            // A port may be a service name, such as `http`.
            let is_fatal = must_listen && is_last && !port.starts_with(char::is_alphabetic);
            let summary = format_args!("`{plugin}` cannot listen on {word}: a port is a number up to 65535");
            Draft::new(cause, summary, fix).certainty(if is_fatal { of_form } else { Certainty::Likely })
        }
        Err(error) => {
            let draft = Draft::new(cause, format_args!("the address {word} of `{plugin}` {error}"), fix);
            if error == AddressError::NoPort { draft.certainty(of_form) } else { draft.topic(Topic::Address) }
        }
    };
    setup.report(argument, draft);
    None
}

pub fn bind<'a>(setup: &mut Setup<'_, 'a>, stanza: &Stanza<'_, 'a>) {
    let excepted = stanza.options.iter().flat_map(|option| option.arguments);
    for (index, argument) in stanza.arguments.iter().chain(excepted).enumerate() {
        if setup.faults.is_full() || setup.budget.is_spent() {
            return;
        }
        let bind = match bind_address(setup, argument) {
            _ if index >= stanza.arguments.len() => continue,
            bind if stanza.options.is_empty() => bind,
            bind if bind.is_loopback() => Bind::PartOfLoopback,
            _ => Bind::Unknown,
        };
        setup.keep(|block| &mut block.binds, bind);
    }
}

fn bind_address<'a>(setup: &mut Setup<'_, 'a>, argument: &Token<'a>) -> Bind<'a> {
    let (text, word) = (&*argument.text, argument.quoted());
    let cause = format_args!("address {word}");
    let draft = match parse_ip(text, setup.build.is_in(LEADING_ZEROS)) {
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
        None if !setup.build.is_in(BIND_INTERFACES) || !may_name_interface(text) => {
            let summary =
                format_args!("{word} is neither an IP address nor an interface that `bind` can use");
            Draft::new(cause, summary, "Give an IP address of the pod.")
                .certainty(setup.build.certainty_of_form())
        }
        None if text == "lo" => return Bind::Loopback,
        None => {
            if text != "eth0" && !argument.unknown {
                setup.doubt(
                    argument,
                    "interface",
                    format_args!("CoreDNS starts only if its pod has the interface {word}"),
                );
            }
            return Bind::Unknown;
        }
    };
    setup.report(argument, draft);
    Bind::Unknown
}

/// Linux limits an interface name to 15 bytes.
fn may_name_interface(text: &str) -> bool {
    text.len() <= 15 && !text.contains(['/', '}']) && !resembles_ipv4(text) && text != "localhost"
}
