//! `forward FROM TO...`

use std::net::{IpAddr, Ipv6Addr, SocketAddr};

use super::stanza::Stanza;
use super::values::seconds;
use crate::corefile::address::{parse_ip, resembles_ipv4, split_host_port};
use crate::corefile::block::{Forward, Target};
use crate::corefile::container::{Lookup, resolve_path};
use crate::corefile::fault::{Certainty, Draft, Topic};
use crate::corefile::lexer::Token;
use crate::corefile::table::HEALTH_CHECK;
use crate::corefile::zone::{Zone, bare, split_scheme};

const MAX_TARGETS: usize = 15;
/// A longer file is not a resolv.conf, and is not read for each line that names it.
const MAX_RESOLV_CONF: usize = 2048;

pub fn read(stanza: &mut Stanza) {
    let from = stanza.peek_argument().filter(|from| !from.is("{")).and_then(|_| stanza.argument());
    let zone = from.filter(|from| !from.unknown).and_then(|from| Zone::parse(&from.text));
    let targets = stanza.arguments();
    let mut forward = Forward {
        from: zone,
        except: Vec::new(),
        written: targets
            .iter()
            .filter(|to| !to.unknown)
            .take(MAX_TARGETS)
            .map(|to| to.text.clone())
            .collect(),
        targets: Vec::with_capacity(targets.len()),
        passes_on: false,
    };
    stanza.block.has_unknown_route |= forward.from.is_none() || targets.iter().any(|to| to.unknown);
    let has_resolver = options(stanza, &mut forward);
    if targets.is_empty() {
        let fix = "Write the zone and then its servers, as in `forward . 192.0.2.53`.";
        stanza.report(stanza.head, Draft::new("lacks", "`forward` has no server to forward to", fix));
    }
    if let Some(from) = from.filter(|_| forward.from.is_none() && stanza.build.is_at_least(1, 8, 4)) {
        let (word, fix) = (from.quoted(), "Give a domain name, or `.` for every name.");
        stanza
            .report(from, Draft::new(format_args!("zone {word}"), format_args!("{word} is not a zone"), fix));
    }
    let counts = targets.iter().map(|to| read_target(stanza, to, has_resolver, &mut forward));
    let (least, is_exact) =
        counts.fold((0, true), |(sum, exact), n| (sum + n.unwrap_or(0), exact && n.is_some()));
    let counted = if stanza.build.is_at_least(1, 14, 4) { targets.len() } else { least };
    if counted > MAX_TARGETS {
        let summary = format_args!("`forward` has more than {MAX_TARGETS} servers");
        let draft = Draft::new("too many servers", summary, format_args!("Keep {MAX_TARGETS} at most."));
        stanza.report(stanza.head, draft.certainty(stanza.build.certainty()));
    } else if let Some(file) =
        targets.first().filter(|_| least == 0 && is_exact && stanza.build.is_at_least(1, 6, 8))
    {
        let summary = format_args!("{} names no server to forward to", file.quoted());
        stanza.report(file, Draft::new("no servers", summary, "Add a `nameserver` line to the file."));
    }
    // A file may have thousands of blocks, nearly all with one `forward`.
    stanza.block.forwards.reserve_exact(usize::from(stanza.block.forwards.is_empty()));
    stanza.block.forwards.push(forward);
}

/// Reads the block, and tells whether it names a `resolver` for host names.
fn options<'a>(stanza: &mut Stanza<'_, 'a>, forward: &mut Forward<'a>) -> bool {
    let (mut has_resolver, mut expire, mut max_age) = (false, Some(10.0), None);
    while let Some((option, arguments)) = stanza.option() {
        let duration = || arguments.first().and_then(|argument| seconds(&argument.text));
        match &*option.text {
            "except" => forward.except.extend(Stanza::zones(arguments)),
            "next" | "next_on_nodata" => forward.passes_on = true,
            "resolver" => has_resolver = true,
            "expire" => expire = duration(),
            "max_age" => max_age = duration().map(|age| (option, age)),
            "health_check" => health_check(stanza, arguments.get(1..).unwrap_or_default()),
            _ => {}
        }
    }
    if let Some(((option, _), _)) =
        max_age.zip(expire).filter(|&((_, age), expire)| age > 0.0 && age < expire)
    {
        let draft = Draft::new(
            "max_age",
            "`max_age` is less than `expire`",
            "Raise it, or lower `expire` (10s by default).",
        );
        stanza.report(option, draft.certainty(stanza.build.certainty()));
    }
    has_resolver
}

fn health_check(stanza: &mut Stanza, words: &[Token]) {
    let mut words = words.iter();
    while let Some(word) = words.next() {
        if word.is("}") {
            return stanza.too_many("health_check", word);
        }
        match stanza.look_up(word, HEALTH_CHECK, "`health_check` setting") {
            None => return,
            Some(_) if word.is("domain") && words.next().is_none() => stanza.too_few(word, "domain", None),
            Some(_) => {}
        }
    }
}

/// Notes where a target leads, and gives the number of servers that it stands for, if that is known.
fn read_target(stanza: &mut Stanza, to: &Token, has_resolver: bool, forward: &mut Forward) -> Option<usize> {
    if to.unknown {
        return None;
    }
    let (build, word) = (stanza.build, to.quoted());
    let ((scheme, _), rest) = split_scheme(&to.text);
    let (host, port) = split_host_port(rest).unwrap_or((rest, "53"));
    let in_brackets = host.strip_prefix('[').and_then(|host| host.strip_suffix(']'));
    let host = in_brackets.filter(|_| build.is_at_least(1, 14, 2)).unwrap_or(host);
    let ip = if host.starts_with('/') { None } else { parse_ip(host, !build.is_at_least(1, 9, 0)) };
    let Some(ip) = ip else { return read_file(stanza, to, rest, has_resolver, forward) };
    let (cause, fix) = (format_args!("server {word}"), "Use a plain address, or `tls://`.");
    if !(["dns", "tls"].contains(&scheme) || scheme == "https" && build.is_at_least(1, 14, 5)) {
        let summary = format_args!("`forward` cannot speak {scheme} in {build}");
        stanza.report(to, Draft::new(cause, summary, fix).certainty(build.certainty()).topic(Topic::Release));
    } else if ip == IpAddr::V6(Ipv6Addr::new(0, 0, 0, 0, 0, 0, 1, 0x53)) {
        let summary = format_args!("{word} is one IPv6 address, not `::1` and a port");
        stanza.report(to, Draft::new(cause, summary, "Write `[::1]:53`.").certainty(Certainty::Likely));
    } else if let Ok(port) = port.parse() {
        forward
            .targets
            .extend((scheme == "dns").then_some((Target::Address(SocketAddr::new(ip, port)), to.span)));
    } else {
        let summary = format_args!("{word} has no usable port, so no query reaches it");
        stanza.report(
            to,
            Draft::new(cause, summary, "Use a port from 1 to 65535.").certainty(Certainty::Likely),
        );
    }
    Some(1)
}

/// What is no address is tried as a file, and from 1.14.4 then as a host's name.
fn read_file(
    stanza: &mut Stanza,
    to: &Token,
    name: &str,
    has_resolver: bool,
    forward: &mut Forward,
) -> Option<usize> {
    let container = stanza.input.container;
    let path = resolve_path(container.working_directory(), name);
    let is_path =
        name.contains('/') && !name.contains("://") && !name.starts_with(|c: char| c.is_ascii_digit());
    match container.entry(&path) {
        _ if name.is_empty() => {
            let fix = "Give an address. If this is a variable, set it in the container's `env` first.";
            stanza.report(to, Draft::new("empty server", "this server of `forward` is empty", fix));
        }
        Lookup::File(text) if text.len() <= MAX_RESOLV_CONF => {
            let servers = text.lines().filter_map(|line| {
                let mut fields = line.split_whitespace();
                fields.next().filter(|&first| first == "nameserver").and(fields.next())
            });
            let addresses = servers.clone().filter_map(|server| parse_ip(server, false)).take(MAX_TARGETS);
            forward.targets.extend(addresses.map(|ip| (Target::Address(SocketAddr::new(ip, 53)), to.span)));
            return Some(servers.count());
        }
        Lookup::File(_) | Lookup::Directory => {}
        Lookup::Unknown if path == "/etc/resolv.conf" => forward.targets.push((Target::Resolver, to.span)),
        Lookup::Unknown if is_path || name.ends_with(".conf") => {}
        Lookup::Missing if is_path => {
            let (word, fix) = (
                to.quoted(),
                "Correct the path (the usual one is `/etc/resolv.conf`), or mount the file first.",
            );
            let summary = format_args!("`forward` reads its servers from {word}, which does not exist");
            stanza.report(to, Draft::new(format_args!("server {word}"), summary, fix).topic(Topic::File));
        }
        entry => host_name(stanza, to, name, has_resolver, entry == Lookup::Unknown),
    }
    None
}

fn host_name(stanza: &mut Stanza, to: &Token, name: &str, has_resolver: bool, may_be_file: bool) {
    let (build, word) = (stanza.build, to.quoted());
    let host = bare(split_host_port(name).map_or(name, |(host, _)| host));
    let cause = format_args!("server {word}");
    let draft = if resembles_ipv4(host) || host.contains([':', '/', ',', ';', '{', '}']) {
        let fix = "Write `192.0.2.53`, `192.0.2.53:5353`, `2001:db8::53` or `[2001:db8::53]:5353`, with spaces between.";
        let draft = Draft::new(cause, format_args!("{word} is not an address that `forward` can use"), fix);
        draft.certainty(if host.starts_with('[') { build.certainty() } else { Certainty::Certain })
    } else if !build.is_at_least(1, 14, 4) || build.is_custom() {
        let summary = format_args!(
            "{word} is a host's name, and before 1.14.4 `forward` takes only addresses and files"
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
    stanza.report(to, draft);
}
