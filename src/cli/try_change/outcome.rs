//! What came of a trial, as text or JSON, and the exit status.

use std::fmt::Write as _;
use std::io::Write as _;
use std::process::ExitCode;

use anyhow::Result;
use hickory_proto::op::ResponseCode;
use serde_json::{Value, json};

use super::answers::{self, Comparison};
use super::failure::Failed;
use crate::cli::print::{self, Format};
use crate::cli::report::COULD_NOT_RUN;
use crate::cluster::trial::Answer;
use crate::objects::Key;
use crate::text::printable;

#[derive(Default)]
pub struct Outcome {
    pub provider: Option<Key>,
    pub live_pod: Option<String>,
    /// This is set before anything is created.
    pub trial_pod: Option<String>,
    pub answers: Vec<Comparison>,
    pub log: Vec<String>,
    pub notes: Vec<String>,
}

pub fn progress(line: &str) {
    // A closed standard error must not stop the trial before it has cleaned up.
    writeln!(std::io::stderr(), "{}", printable(line)).ok();
}

impl Outcome {
    pub fn print(&self, verdict: Result<()>, format: Format) -> Result<ExitCode> {
        let (result, heading, status) = match &verdict {
            Ok(()) => ("passed", "Passed", 0),
            Err(error) if error.is::<Failed>() => ("failed", "Failed", 1),
            Err(_) => ("not-tried", "Could not be tried", COULD_NOT_RUN),
        };
        let passed = if self.live_pod.is_some() {
            "the trial pod answers as well as the live one"
        } else {
            "the trial pod answers, and no live one is Ready"
        };
        let reason = verdict.map_or_else(|error| format!("{error:#}"), |()| passed.to_owned());
        match format {
            Format::Text => print::plain(&format!(
                "{}{heading}: {}.\n",
                self.details()?,
                printable(reason.trim_end_matches('.'))
            )),
            Format::Json => print::json(&self.json(result, &reason)),
        }?;
        Ok(status.into())
    }

    fn details(&self) -> Result<String> {
        let row = |it: &Comparison| {
            let live = it.live.as_ref().map_or_else(|| "-".to_owned(), worded);
            [
                answers::text(&it.question.name),
                live,
                worded(&it.trial),
                if it.is_worse() { "worse" } else { "" }.to_owned(),
            ]
        };
        let heading = (!self.answers.is_empty()).then(|| ["NAME", "LIVE", "TRIAL", ""].map(str::to_owned));
        let rows: Vec<_> = heading.into_iter().chain(self.answers.iter().map(row)).collect();
        let mut text = print::table(&rows);
        if !self.log.is_empty() {
            writeln!(text, "The end of the trial pod's log:")?;
        }
        self.log.iter().try_for_each(|line| writeln!(text, "  {}", printable(line)))?;
        self.notes.iter().try_for_each(|note| writeln!(text, "note: {}", printable(note)))?;
        Ok(text)
    }

    /// `docs/try.md` promises these fields: add to them, and change none.
    fn json(&self, result: &str, reason: &str) -> Value {
        let answer = |answer: &Answer| {
            let addresses = if let Answer::Addresses(addresses) = answer { &addresses[..] } else { &[] };
            json!({"status": status(answer), "addresses": addresses})
        };
        let compared = self.answers.iter().map(|it| {
            let name = answers::text(&it.question.name);
            json!({"name": name, "live": it.live.as_ref().map(answer), "trial": answer(&it.trial), "worse": it.is_worse()})
        });
        json!({
            "result": result, "reason": reason, "provider": self.provider, "livePod": self.live_pod,
            "trialPod": self.trial_pod, "answers": compared.collect::<Value>(), "log": self.log, "notes": self.notes,
        })
    }
}

fn worded(answer: &Answer) -> String {
    match answer {
        Answer::Addresses(addresses) => match &addresses[..] {
            [] => "no address".to_owned(),
            [only] => only.to_string(),
            [first, rest @ ..] => format!("{first} and {} more", rest.len()),
        },
        other => status(other),
    }
}

/// The response code as `dig` names it.
fn status(answer: &Answer) -> String {
    match answer {
        Answer::Addresses(_) => "NOERROR",
        Answer::NoSuchName => "NXDOMAIN",
        Answer::Error(ResponseCode::ServFail) => "SERVFAIL",
        Answer::Error(ResponseCode::Refused) => "REFUSED",
        Answer::Error(code) => return format!("RCODE{}", u16::from(*code)),
        Answer::Silence => "timeout",
        Answer::Closed => "closed",
    }
    .to_owned()
}
