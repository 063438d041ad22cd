//! `forward FROM TO...`

use std::net::{IpAddr, Ipv6Addr, SocketAddr};

use super::setup::{Setup, Stanza};
use crate::corefile::address::{parse_ip, resembles_ipv4, split_host_port, split_scheme, without_final_dot};
use crate::corefile::block::{Forward, Server, Target};
use crate::corefile::container::{Lookup, resolve_path};
use crate::corefile::fault::{Certainty, Draft, Topic};
use crate::corefile::lexer::Token;
use crate::corefile::table::changes::*;
use crate::corefile::zone::Zone;

const RESOLV_CONF: &str = "/etc/resolv.conf";

pub fn record<'a>(setup: &mut Setup<'_, 'a>, stanza: &Stanza<'_, 'a>) {
    let (build, from, words) =
        (setup.build, stanza.arguments.first(), stanza.arguments.get(1..).unwrap_or_default());
    let zone = from.filter(|from| !from.unknown).and_then(|from| Zone::parse(&from.text));
    if words.is_empty() {
        let fix = "Write the zone and then its servers, as in `forward . 192.0.2.53`.";
        setup.report(stanza.head, Draft::new("lacks", "`forward` has no server to forward to", fix));
    }
    if let Some(from) = from.filter(|_| zone.is_none() && build.is_in(FORWARD_CHECKS_ITS_ZONE)) {
        let (word, fix) = (from.quoted(), "Give a domain name, or `.` for every name.");
        setup
            .report(from, Draft::new(format_args!("zone {word}"), format_args!("{word} is not a zone"), fix));
    }
    // One past the limit is enough to tell that there are too many.
    let read = &words[..words.len().min(FORWARD_MAX_SERVERS + 1)];
    let mut servers = Vec::with_capacity(read.len());
    let counts = read.iter().map(|to| read_server(setup, stanza, to, &mut servers));
    let (least, is_exact) =
        counts.fold((0, true), |(sum, exact), n| (sum + n.unwrap_or(0), exact && n.is_some()));
    if (if build.is_in(FORWARD_HOST_NAMES) { words.len() } else { least }) > FORWARD_MAX_SERVERS {
        let summary = format_args!("`forward` has more than {FORWARD_MAX_SERVERS} servers");
        setup.refuse(
            stanza.head,
            "too many servers",
            summary,
            format_args!("Keep {FORWARD_MAX_SERVERS} at most."),
        );
    } else if let Some(file) =
        words.first().filter(|_| least == 0 && is_exact && build.is_in(FORWARD_NEEDS_A_SERVER))
    {
        let summary = format_args!("{} names no server to forward to", file.quoted());
        setup.report(file, Draft::new("no servers", summary, "Add a `nameserver` line to the file."));
    }
    let excepted = stanza.options.iter().filter(|option| option.name == "except");
    let except = excepted.clone().flat_map(|option| setup.zones(option.arguments)).collect();
    let passes_on = stanza.may_have_other_options
        || excepted.flat_map(|option| option.arguments).any(|word| word.unknown)
        || stanza.option("next").or(stanza.option("next_on_nodata")).is_some();
    setup.block.has_unknown_route |= zone.is_none() || words.iter().any(|to| to.unknown);
    setup.budget.memory +=
        servers.capacity() * size_of::<Server>() + zone.as_ref().map_or(0, Zone::heap_size);
    let forward = Forward { from: zone, except, servers, passes_on, span: stanza.head.span };
    setup.keep(|block| &mut block.forwards, forward);
}

/// Adds the upstream servers that one argument names to `servers`. Returns their number, if it is known.
fn read_server<'a>(
    setup: &mut Setup,
    stanza: &Stanza,
    to: &Token<'a>,
    servers: &mut Vec<Server<'a>>,
) -> Option<usize> {
    if to.unknown {
        return None;
    }
    let build = setup.build;
    let server = |target| Server { text: to.text.clone(), target, span: to.span };
    let ((scheme, _), rest) = split_scheme(&to.text);
    let (host, port) = split_host_port(rest).unwrap_or((rest, "53"));
    let in_brackets = host.strip_prefix('[').and_then(|host| host.strip_suffix(']'));
    let host = in_brackets.filter(|_| build.is_in(FORWARD_BARE_BRACKETS)).unwrap_or(host);
    if let Some(ip) = Some(host)
        .filter(|host| !host.starts_with('/'))
        .and_then(|host| parse_ip(host, build.is_in(LEADING_ZEROS)))
    {
        let address = check_address(setup, stanza, to, scheme, ip, port);
        servers.push(server(address.filter(|_| scheme == "dns").map_or(Target::Other, Target::Address)));
        return Some(1);
    }
    // CoreDNS tries anything but an address as a file. Later releases then try it as a host name.
    let path = resolve_path(setup.container.working_directory(), rest);
    match setup.container.entry(&path) {
        Lookup::File(text) if !rest.is_empty() => {
            setup.budget.work += text.len() / 8;
            let addresses = name_servers(text).filter_map(|server| parse_ip(server, false));
            let targets =
                addresses.take(FORWARD_MAX_SERVERS).map(|ip| Target::Address(SocketAddr::new(ip, 53)));
            servers.extend(targets.map(server));
            return Some(name_servers(text).count());
        }
        Lookup::Unknown if path == RESOLV_CONF => servers.push(server(Target::Resolver)),
        entry => {
            check_name(setup, stanza, to, rest, entry);
            servers.push(server(Target::Other));
        }
    }
    None
}

fn name_servers(resolv_conf: &str) -> impl Iterator<Item = &str> {
    resolv_conf.lines().filter_map(|line| {
        let mut fields = line.split_whitespace();
        fields.next().filter(|&first| first == "nameserver").and(fields.next())
    })
}

fn check_address(
    setup: &mut Setup,
    stanza: &Stanza,
    to: &Token,
    scheme: &str,
    ip: IpAddr,
    port: &str,
) -> Option<SocketAddr> {
    let (build, word) = (setup.build, to.quoted());
    let cause = format_args!("server {word}");
    let has_name = || scheme == "tls" && to.text.contains('%') && build.is_in(FORWARD_SERVER_NAMES);
    let draft = if !FORWARD_SCHEMES.iter().any(|&(name, releases)| name == scheme && build.is_in(releases)) {
        let summary = format_args!("`forward` cannot speak {scheme} in {build}");
        let draft = Draft::new(cause, summary, "Use a plain address, or `tls://`.");
        draft.certainty(build.certainty()).topic(Topic::Release)
    } else if has_name() && stanza.option("tls_servername").is_some() {
        let summary = format_args!("{word} has a server name of its own, beside `tls_servername`");
        Draft::new(cause, summary, "Remove one of the two.").certainty(build.certainty())
    } else if ip == IpAddr::V6(Ipv6Addr::new(0, 0, 0, 0, 0, 0, 1, 0x53)) {
        let summary = format_args!("{word} is one IPv6 address, not `::1` and a port");
        Draft::new(cause, summary, "Write `[::1]:53`.").certainty(Certainty::Likely)
    } else if let Ok(port) = port.parse() {
        return Some(SocketAddr::new(ip, port));
    } else {
        let summary = format_args!("{word} has no usable port, so no query reaches it");
        Draft::new(cause, summary, "Use a port from 1 to 65535.").certainty(Certainty::Likely)
    };
    setup.report(to, draft);
    None
}

fn check_name(setup: &mut Setup, stanza: &Stanza, to: &Token, name: &str, entry: Lookup) {
    let is_path =
        name.contains('/') && !name.contains("://") && !name.starts_with(|c: char| c.is_ascii_digit());
    match entry {
        _ if name.is_empty() => {
            let fix = "Give an address. If this is a variable, set it in the container's `env` first.";
            setup.report(to, Draft::new("empty server", "this server of `forward` is empty", fix));
        }
        Lookup::File(_) | Lookup::Directory => {}
        Lookup::Unknown if is_path || name.ends_with(".conf") => {}
        Lookup::Missing if is_path => {
            let word = to.quoted();
            let summary = format_args!("`forward` reads its servers from {word}, which does not exist");
            let fix =
                format_args!("Correct the path (the usual one is `{RESOLV_CONF}`), or mount the file first.");
            setup.report(to, Draft::new(format_args!("server {word}"), summary, fix).topic(Topic::File));
        }
        _ => host_name(setup, to, name, stanza.option("resolver").is_some(), entry == Lookup::Unknown),
    }
}

fn host_name(setup: &mut Setup, to: &Token, name: &str, has_resolver: bool, may_be_file: bool) {
    let (build, word) = (setup.build, to.quoted());
    let host = without_final_dot(split_host_port(name).map_or(name, |(host, _)| host));
    let cause = format_args!("server {word}");
    let draft = if resembles_ipv4(host) || host.contains(':') || name.contains(['/', ',', ';', '{', '}']) {
        let fix = "Write `192.0.2.53`, `192.0.2.53:5353`, `2001:db8::53` or `[2001:db8::53]:5353`, with spaces between.";
        let draft = Draft::new(cause, format_args!("{word} is not an address that `forward` can use"), fix);
        draft.certainty(if host.starts_with('[') { build.certainty() } else { build.certainty_of_form() })
    } else if !build.is_in(FORWARD_HOST_NAMES) || build.is_custom() {
        let since = FORWARD_HOST_NAMES.since;
        let summary = format_args!(
            "{word} is a host's name, and before {since} `forward` takes only addresses and files"
        );
        let draft =
            Draft::new(cause, summary, "Give the server's IP address: for a Service, its cluster IP.");
        let certainty =
            if may_be_file && !host.contains('.') { Certainty::Likely } else { build.certainty() };
        draft.certainty(certainty).topic(Topic::Release)
    } else if !has_resolver && (host.ends_with(".svc") || host.ends_with(".cluster.local")) {
        let summary =
            format_args!("CoreDNS looks {word} up as it starts, when cluster DNS is not there to answer");
        Draft::new(cause, summary, "Give the Service's cluster IP.").certainty(build.certainty())
    } else {
        return;
    };
    setup.report(to, draft);
}
