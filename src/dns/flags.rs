//! A container's command line, as Go programs read theirs.

use std::borrow::Cow;
use std::net::IpAddr;

use crate::objects::pod_spec::Container;
use crate::objects::{Key, Kind};

/// No real node cache holds this many addresses. Each one is compared with every address block in a NetworkPolicy.
const MAX_LOCAL_ADDRESSES: usize = 16;

/// Each value given for a flag of one of these names, as `-name value` or `-name=value`, with one dash or two.
/// A value is `None` when it holds a variable that is not known.
pub fn values<'a>(container: &'a Container, names: &[&str]) -> impl Iterator<Item = Option<Cow<'a, str>>> {
    let is_script = matches!(program(container), Some("sh" | "bash" | "ash"));
    let words = container.command.iter().chain(&container.args);
    let words =
        words.flat_map(move |word| word.splitn(if is_script { usize::MAX } else { 1 }, char::is_whitespace));
    let mut words = words.map(move |word| if is_script { word.trim_matches(['"', '\'', ';']) } else { word });
    std::iter::from_fn(move || {
        loop {
            let Some((name, value)) = split(words.next()?) else { continue };
            if names.contains(&name) {
                let value = value.or_else(|| words.next())?;
                let is_the_shells = is_script && value.contains(['$', '`', '"', '\'']);
                return Some(expand(container, value).filter(|_| !is_the_shells));
            }
        }
    })
}

/// The value that counts, or else the flag's default. `None` when it is not known.
pub fn last<'a>(container: &'a Container, name: &str, default: &'a str) -> Option<Cow<'a, str>> {
    values(container, &[name]).last().unwrap_or(Some(default.into()))
}

/// A node cache's `-localip`. Empty unless all of it is known and valid.
pub fn local_addresses(container: &Container) -> Vec<IpAddr> {
    let list = last(container, "localip", "").unwrap_or_default();
    let addresses = list.split(',').take(MAX_LOCAL_ADDRESSES).map(str::parse);
    addresses.collect::<Result<_, _>>().unwrap_or_default()
}

/// A node cache's `-upstreamsvc`.
pub fn upstream_service(container: &Container, namespace: &str) -> Option<Key> {
    last(container, "upstreamsvc", "kube-dns").map(|name| Key::new(Kind::Service, namespace, &name))
}

/// The name of the flag that a word is, and the value that is joined to it.
pub fn split(word: &str) -> Option<(&str, Option<&str>)> {
    let flag = word.strip_prefix("--").or_else(|| word.strip_prefix('-'))?;
    Some(flag.split_once('=').map_or((flag, None), |(name, value)| (name, Some(value))))
}

/// The name of the program, where the container does not run its image's own.
pub fn program(container: &Container) -> Option<&str> {
    container.command.first()?.rsplit('/').next()
}

/// Expands `$(VARIABLE)` as the kubelet does.
fn expand<'a>(container: &'a Container, word: &'a str) -> Option<Cow<'a, str>> {
    /// More references than a real flag has, which keeps the result small.
    const MAX_REFERENCES: usize = 8;
    let Some((head, tail)) = word.split_once("$(") else { return Some(word.into()) };
    let expanded = tail.split("$(").enumerate().map(|(index, part)| {
        let (name, rest) = part.split_once(')').filter(|_| index < MAX_REFERENCES)?;
        Some(format!("{}{rest}", variable(container, name)??))
    });
    expanded.collect::<Option<String>>().map(|tail| format!("{head}{tail}").into())
}

/// A variable that the container's `env` lists, and its value if that is written there in full.
pub fn variable<'a>(container: &'a Container, name: &str) -> Option<Option<&'a str>> {
    let variable = container.env.iter().rev().find(|variable| variable.name == name)?;
    Some((variable.value_from.is_none() && !variable.value.contains("$(")).then_some(&variable.value))
}
