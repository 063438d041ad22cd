//! The denials and warnings that a write's author sees.

use std::borrow::Cow;

use jiff::{SignedDuration, Timestamp};

use crate::engine::{Finding, Ruling, Verdict, is_override_over};
use crate::objects::{ALLOW_ANNOTATION, UNTIL_ANNOTATION};
use crate::policy::{Policy, User};
use crate::text::{printable, shell_word, shorten};

/// How long the override suggested in a denial lasts.
const OVERRIDE_LIFETIME: SignedDuration = SignedDuration::from_mins(30);
/// How many findings of one rule a message shows. The rest are only counted.
const MAX_SHOWN: usize = 3;
const MAX_SENTENCE: usize = 600;
/// The API server may cut a longer warning, and drops them all past 4 KiB.
const MAX_WARNING: usize = 256;
const MAX_WARNINGS: usize = 14;

/// `None` if the write is not denied.
pub fn denial(verdict: &Verdict, user: &User, policy: &Policy, now: Timestamp) -> Option<String> {
    let findings: Vec<_> = verdict.denials().collect();
    let write = verdict.writes.first().filter(|_| !findings.is_empty())?;
    let mut message = String::new();
    let shown = first_of_each_rule(&findings);
    for finding in &shown {
        let (summary, fix) = (sentence(&finding.summary), sentence(&finding.fix));
        message += &format!("[{}] After this write: {summary}\nFix: {fix}\n", finding.rule);
    }
    if findings.len() > shown.len() {
        message +=
            &format!("And {} more: `dnsguard check` lists every fault.\n", findings.len() - shown.len());
    }
    if policy.allow_annotation
        && !verdict.is_hold()
        && findings.iter().all(|finding| finding.may_be_settled_by_another_write())
    {
        message += "If this is one write of a larger change, approve the whole change first: dnsguard approve --base OLD NEW\n";
    }
    let mut rules: Vec<_> = shown.iter().map(|finding| finding.rule).collect();
    let target = verdict.provider.as_ref().or(write.object())?;
    if policy.allow_annotation && is_override_over(target, now).is_none() {
        rules.extend(target.allowed_rules());
    }
    rules.sort_unstable();
    rules.dedup();
    let rules = rules.join(",");
    let until =
        Timestamp::from_second(now.as_second() + OVERRIDE_LIFETIME.as_secs()).unwrap_or(now).to_string();
    if !policy.allow_annotation {
        let user = serde_json::Value::from(&*printable(&user.username));
        message += &format!(
            "If you mean it, add this to `exemptions` in dnsguard's policy: {{rules: [{rules}], users: [{user}], reason: WHY}}"
        );
    } else if write.old.is_none() {
        let (key, rules) =
            (printable(&target.key.described()).into_owned(), serde_json::Value::from(&*printable(&rules)));
        message += &format!(
            "If you mean it, give the new {key} these annotations: {{{ALLOW_ANNOTATION}: {rules}, {UNTIL_ANNOTATION}: \"{until}\"}}"
        );
    } else {
        let caution = if write.new.is_some() {
            " (if you replace the whole object, keep the annotations in it)"
        } else {
            ""
        };
        let (command, allow) = (target.key.kubectl("annotate"), format!("{ALLOW_ANNOTATION}={rules}"));
        message += &format!(
            "If you mean it, run this and try again{caution}: {command} {} {UNTIL_ANNOTATION}={until} --overwrite",
            shell_word(&allow)
        );
    }
    Some(message)
}

pub fn warnings(Verdict { findings, notices, .. }: &Verdict) -> Vec<String> {
    let reported: Vec<_> = findings.iter().filter(|finding| finding.ruling != Ruling::Enforced).collect();
    let of_rules = first_of_each_rule(&reported).into_iter().map(|finding| {
        let text = headline(finding);
        let fix_fits = finding.ruling == Ruling::Warning && text.len() + finding.fix.len() < MAX_WARNING;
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
pub fn headline(finding: &Finding) -> String {
    let (rule, summary) = (finding.rule, sentence(&finding.summary));
    match &finding.ruling {
        Ruling::Lifted(lift) => format!("[{rule}] Let through by {}: {summary}", sentence(&lift.to_string())),
        _ => format!("[{rule}] {summary}"),
    }
}

fn sentence(text: &str) -> Cow<'_, str> {
    shorten(printable(text), MAX_SENTENCE)
}

fn first_of_each_rule<'a>(findings: &[&'a Finding]) -> Vec<&'a Finding> {
    let mut shown: Vec<&Finding> = Vec::new();
    for finding in findings {
        if shown.iter().filter(|other| other.rule == finding.rule).count() < MAX_SHOWN {
            shown.push(finding);
        }
    }
    shown
}
