//! What the person who made the write reads.

use std::borrow::Cow;

use super::Review;
use crate::objects::{ALLOW_ANNOTATION, Object};
use crate::policy::{Policy, Ruling};
use crate::rules::{Finding, Write};
use crate::text::{printable, shell_word, shorten};

/// For each rule. The rest are counted.
const MAX_SHOWN: usize = 3;
const MAX_SENTENCE: usize = 600;
/// The API server may cut a longer warning, and drops them all past 4 KiB.
const MAX_WARNING: usize = 256;
const MAX_WARNINGS: usize = 14;

pub fn denial(findings: &[&Finding], review: &Review, write: &Write, policy: &Policy) -> String {
    let mut message = String::with_capacity(512);
    let shown = first_of_each_rule(findings, |finding| finding.rule);
    for finding in &shown {
        let (summary, fix) = (sentence(&finding.summary), sentence(&finding.fix));
        message.extend(["[", finding.rule, "] After this write: ", &summary, "\nFix: ", &fix, "\n"]);
    }
    if findings.len() > shown.len() {
        message +=
            &format!("And {} more: `dnsguard check` lists every fault.\n", findings.len() - shown.len());
    }
    let mut rules: Vec<_> = shown.iter().map(|finding| finding.rule).collect();
    if policy.allow_annotation {
        rules.extend(write.object().into_iter().flat_map(Object::allowed_rules));
    }
    rules.sort_unstable();
    rules.dedup();
    add_way_round(&mut message, &rules.join(","), review, write, policy);
    message
}

fn add_way_round(message: &mut String, rules: &str, review: &Review, write: &Write, policy: &Policy) {
    if !policy.allow_annotation {
        let user = serde_json::Value::from(&*printable(&review.user.username));
        return message.push_str(&format!(
            "If you mean it, add this to `exemptions` in dnsguard's policy: {{rules: [{rules}], users: [{user}], reason: WHY}}"
        ));
    }
    let annotation = [ALLOW_ANNOTATION, "=", rules].concat();
    let annotation = shell_word(&annotation);
    if write.old.is_none() {
        return message.push_str(&format!(
            "If you mean it, annotate the new object: kubectl annotate --local --overwrite -f FILE -o yaml {annotation} | kubectl apply -f -"
        ));
    }
    message.push_str("If you mean it, run this and try again");
    if write.new.is_some() {
        message.push_str(" (if you replace the whole object, keep the annotation in it)");
    }
    message.extend([": ", &write.key.kubectl("annotate"), " ", &annotation, " --overwrite"]);
}

pub fn warnings(rulings: &[(Finding, Ruling)], notices: &[String]) -> Vec<String> {
    let reported: Vec<_> = rulings.iter().filter(|(_, ruling)| *ruling != Ruling::Enforced).collect();
    let of_rules =
        first_of_each_rule(&reported, |(finding, _)| finding.rule).into_iter().map(|(finding, ruling)| {
            let text = headline(finding, ruling);
            let fix_fits = *ruling == Ruling::Warning && text.len() + finding.fix.len() < MAX_WARNING;
            if fix_fits { format!("{text} {}", printable(&finding.fix)) } else { text }
        });
    let notices = notices.iter().map(|notice| printable(notice).into_owned());
    notices
        .chain(of_rules)
        .take(MAX_WARNINGS)
        .map(|warning| shorten(warning, MAX_WARNING).into_owned())
        .collect()
}

/// A finding in one line, for warnings, logs and Events.
pub fn headline(finding: &Finding, ruling: &Ruling) -> String {
    let (rule, summary) = (finding.rule, sentence(&finding.summary));
    match ruling {
        Ruling::Lifted(lift) => format!("[{rule}] Let through by {}: {summary}", sentence(&lift.to_string())),
        _ => ["[", rule, "] ", &summary].concat(),
    }
}

fn sentence(text: &str) -> Cow<'_, str> {
    shorten(printable(text), MAX_SENTENCE)
}

fn first_of_each_rule<T: Copy>(items: &[T], rule: impl Fn(T) -> &'static str) -> Vec<T> {
    let mut shown = Vec::new();
    for item in items.iter().copied() {
        if shown.iter().filter(|other| rule(**other) == rule(item)).count() < MAX_SHOWN {
            shown.push(item);
        }
    }
    shown
}
