//! kube-dns's `stubDomains` and `upstreamNameservers`, held to its own validation.

use std::collections::BTreeMap;
use std::net::IpAddr;

use serde::de::DeserializeOwned;

use super::ID;
use crate::corefile::{Container as _, Lookup, Quoted, resolve_path, split_host_port};
use crate::dns::{Server, flags};
use crate::objects::FieldPath;
use crate::objects::port::DNS_PORT;
use crate::rules::{Basis, Fault};

const MAX_UPSTREAMS: usize = 3;
/// Bounds the faults from one value.
const MAX_FAULTS: usize = 100;
const IGNORED: &str =
    "kube-dns ignores such a ConfigMap, and at its next restart loses every stub domain and upstream.";

/// Go reads `null` as an empty list.
type Servers = Option<Vec<String>>;

struct BadSetting {
    /// The value at fault, which is its identity. None when the whole text is.
    value: Option<String>,
    position: Option<(usize, usize)>,
    problem: String,
    fix: &'static str,
}

impl BadSetting {
    fn of(value: &str, problem: &str, fix: &'static str) -> Self {
        Self {
            value: Some(value.to_owned()),
            position: None,
            problem: format!("{} {problem}", Quoted(value)),
            fix,
        }
    }
}

pub fn check(server: Server<'_>, faults: &mut Vec<Fault>) {
    // kube-dns itself and dnsmasq's nanny each read the folder, and faults that both would meet are said once.
    for container in &server.revision.spec.containers {
        let Some(folder) = flags::values(container, &["config-dir", "configDir"]).last().flatten() else {
            continue;
        };
        let files = server.revision.files(container);
        let own: Vec<_> = server.service.spec.iter().flat_map(|spec| spec.addresses()).collect();
        for (name, read) in
            [("stubDomains", stub_domains as fn(&str, &[IpAddr]) -> _), ("upstreamNameservers", upstreams)]
        {
            let path = resolve_path(&resolve_path(files.working_directory(), &folder), name);
            let (Lookup::File(text), Some((config_map, key))) = (files.entry(&path), files.origin(&path))
            else {
                continue;
            };
            for setting in
                read(text, &own).unwrap_or_else(|setting| vec![setting]).into_iter().take(MAX_FAULTS)
            {
                let (line, column, length) = locate(text, &setting);
                let cause = format!("{name} {}", Quoted(setting.value.as_deref().unwrap_or_default()));
                let summary =
                    format!("{config_map}, key {key}, line {line}, column {column}: {}", setting.problem);
                let field_path = FieldPath::Text { key: key.as_str().into(), line, column, length };
                let basis = if setting.position.is_some() { Basis::Unreadable } else { Basis::Defect };
                let fault = Fault::of(ID, server, "bad-setting").detail(cause).basis(basis);
                faults.push(fault.at(&config_map, field_path).says(summary, setting.fix));
            }
        }
    }
}

fn locate(text: &str, setting: &BadSetting) -> (usize, usize, usize) {
    let quoted = setting.value.as_ref().map(|value| format!("\"{value}\""));
    let found = quoted.and_then(|quoted| {
        let before = text.get(..text.find(&quoted)?)?;
        let column = before.rsplit('\n').next()?.chars().count() + 1;
        Some((before.matches('\n').count() + 1, column, quoted.chars().count()))
    });
    let (line, column) = setting.position.unwrap_or((1, 1));
    found.unwrap_or((line, column.max(1), 1))
}

fn parse<T: DeserializeOwned>(text: &str, fix: &'static str) -> Result<T, BadSetting> {
    serde_json::from_str(text).map_err(|error| {
        let problem = if error.is_data() { "the JSON has the wrong shape" } else { "this is not JSON" };
        BadSetting {
            value: None,
            position: Some((error.line(), error.column())),
            problem: format!("{problem}. {IGNORED}"),
            fix,
        }
    })
}

fn stub_domains(text: &str, own: &[IpAddr]) -> Result<Vec<BadSetting>, BadSetting> {
    let fix = r#"Write an object of lists, such as {"corp.example": ["192.0.2.53"]}."#;
    let domains: Option<BTreeMap<String, Servers>> = parse(text, fix)?;
    let mut settings = Vec::new();
    for (domain, servers) in domains.iter().flatten() {
        if !is_subdomain(domain) {
            let fix = "Use lower-case letters, digits, dashes and dots, with no dot at either end.";
            settings.push(BadSetting::of(domain, &format!("is not a domain name. {IGNORED}"), fix));
        }
        let addresses =
            servers.iter().flatten().filter(|server| address(server).is_some() || !is_subdomain(server));
        settings.extend(addresses.filter_map(|server| server_fault(server, own)).take(MAX_FAULTS));
        if settings.len() >= MAX_FAULTS {
            break;
        }
    }
    Ok(settings)
}

fn upstreams(text: &str, own: &[IpAddr]) -> Result<Vec<BadSetting>, BadSetting> {
    let servers =
        parse::<Servers>(text, r#"Write a list, such as ["192.0.2.53", "192.0.2.54"]."#)?.unwrap_or_default();
    let too_many = (servers.len() > MAX_UPSTREAMS).then(|| BadSetting {
        value: Some("too many".to_owned()),
        position: None,
        problem: format!("there are more than {MAX_UPSTREAMS} servers. {IGNORED}"),
        fix: "Keep three at most.",
    });
    Ok(too_many
        .into_iter()
        .chain(servers.iter().filter_map(|server| server_fault(server, own)))
        .take(MAX_FAULTS)
        .collect())
}

fn server_fault(server: &str, own: &[IpAddr]) -> Option<BadSetting> {
    match address(server) {
        Some((ip, DNS_PORT)) if own.contains(&ip) => Some(BadSetting::of(
            server,
            "is the DNS Service itself, so queries would go round in a loop.",
            "Name a server outside the cluster's DNS.",
        )),
        Some(_) => None,
        None => Some(BadSetting::of(
            server,
            &format!("is not a server's address. {IGNORED}"),
            "Write `192.0.2.53`, `192.0.2.53:5353` or `[2001:db8::53]:5353`.",
        )),
    }
}

fn address(server: &str) -> Option<(IpAddr, u16)> {
    let (host, port) = split_host_port(server).unwrap_or((server, "53"));
    Some((host.parse().ok()?, port.parse().ok().filter(|&port| port > 0)?))
}

/// Kubernetes' DNS-1123 subdomain.
fn is_subdomain(name: &str) -> bool {
    let is_label = |label: &str| {
        !label.is_empty()
            && label.trim_matches('-') == label
            && label.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
    };
    name.len() <= 253 && name.split('.').all(is_label)
}
