//! The plugins whose arguments bear only on whether the file loads.

use super::grammar::{Value, arguments};
use super::stanza::Stanza;
use super::values::seconds;

pub fn errors(stanza: &mut Stanza) {
    stanza.expect(arguments(0, 1, &[Value::OneOf(&["stdout"])]));
    stanza.check_options();
}

pub fn log(stanza: &mut Stanza) {
    stanza.arguments();
    stanza.check_options();
}

pub fn cache(stanza: &mut Stanza) {
    // A first argument that is no number is a zone.
    if let Some(ttl) = stanza.arguments().first().filter(|first| first.text.parse::<i64>().is_ok()) {
        stanza.check_value("cache", ttl, Value::Number(1, i64::MAX));
    }
    stanza.check_options();
}

pub fn no_arguments(stanza: &mut Stanza) {
    stanza.expect(arguments(0, 0, &[]));
}

/// As the two below, it reads its first line and no more.
pub fn reload(stanza: &mut Stanza) {
    let found = stanza.expect(arguments(0, 2, &[Value::Duration(2.0, f64::INFINITY), Value::Any]));
    if let Some(jitter) = found.get(1)
        && !(seconds(&jitter.text) == Some(0.0) && stanza.build.is_at_least(1, 9, 0))
    {
        stanza.check_value("reload", jitter, Value::Duration(1.0, f64::INFINITY));
    }
    stanza.stop();
}

pub fn bufsize(stanza: &mut Stanza) {
    stanza.expect(arguments(0, 1, &[Value::Number(512, 4096)]));
    stanza.stop();
}

pub fn loadbalance(stanza: &mut Stanza) {
    let found = stanza.arguments();
    let has_more = stanza.stop();
    // Older releases pass over a line of several arguments if another line follows.
    if let Some(policy) = found.first().filter(|_| found.len() == 1 || !has_more)
        && stanza.look_up(policy, stanza.plugin.options, "policy").is_some()
        && let Some(surplus) = found.get(1).filter(|_| policy.is("round_robin"))
    {
        stanza.too_many("round_robin", surplus);
    }
}
