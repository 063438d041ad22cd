//! `dnsguard undo`: goes back to DNS that worked, with the caller's own rights.

mod plan;
mod write;

use std::io::{IsTerminal, stdin};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use jiff::{SignedDuration, Timestamp};

use self::plan::{Choice, Plan};
use self::write::Failure;
use super::history::{Place, heading};
use super::print;
use crate::history::{self, Undo, diff};
use crate::objects::Kind;
use crate::text::{printable, shell_word};

#[derive(clap::Args)]
#[command(
    after_help = "Exit status: 0 done or already so, 1 refused, 2 no change to undo, could not run or could not finish."
)]
pub struct Args {
    /// The changes to take back [default: the newest set that can affect DNS and is not undone yet]
    #[arg(value_name = "ID")]
    ids: Vec<String>,
    /// Take every object back to this time, such as 2030-01-31T17:00:00Z, or to this long ago, such as 20m
    #[arg(long, value_name = "WHEN", conflicts_with = "ids", value_parser = moment)]
    to: Option<Timestamp>,
    /// Show the writes and send them through admission, but store nothing
    #[arg(long)]
    dry_run: bool,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
    #[command(flatten)]
    place: Place,
}

fn moment(text: &str) -> Result<Timestamp, &'static str> {
    let ago = || Timestamp::now().checked_sub(text.parse::<SignedDuration>().ok()?.abs()).ok();
    text.parse()
        .ok()
        .or_else(ago)
        .ok_or("expected an RFC 3339 time such as 2030-01-31T17:00:00Z, or a duration in hours, minutes or seconds, such as 20m")
}

pub fn run(args: Args) -> Result<ExitCode> {
    let choice = match args.to {
        Some(time) => Choice::To(time),
        None if args.ids.is_empty() => Choice::Latest,
        None => Choice::Ids(&args.ids),
    };
    let connection = &args.place.connection;
    let plan = match connection
        .run(async |client| Plan::of(client, &args.place.open(client).await?, choice).await)?
    {
        Ok(plan) => plan,
        Err(why) => return Ok(refused(&why)),
    };
    if plan.undos.is_empty() {
        print::plain("Every object is already as it was before. Nothing was written.\n")?;
        return Ok(ExitCode::SUCCESS);
    }
    for undo in &plan.undos {
        print::styled(&shown(undo, args.place.secrets()))?;
    }
    // The time that a person takes to answer is no part of --timeout.
    if !args.dry_run && !args.yes && !is_confirmed()? {
        return Ok(refused("the answer was not yes"));
    }
    for (at, undo) in plan.undos.iter().enumerate() {
        let written = connection
            .run_without_retries(async |client| Ok(write::undo(client, undo, &plan, args.dry_run).await));
        match written.unwrap_or_else(|error| Err(Failure::Unknown(error))) {
            Ok(()) if args.dry_run => {}
            Ok(()) => {
                print::plain(&format!("{} was {}.\n", printable(&undo.key.described()), verbs(undo).1))?
            }
            Err(Failure::Refused(why)) if at == 0 || args.dry_run => return Ok(refused(&why)),
            Err(failure) => return Ok(stopped(&failure, &plan.undos[at..], args.to)),
        }
    }
    let last_words = match args.dry_run {
        true => "The API server would accept this. Nothing was written: it was a dry run.\n".to_owned(),
        false => advice(&plan),
    };
    print::plain(&last_words).map(|()| ExitCode::SUCCESS)
}

fn verbs(undo: &Undo) -> (&'static str, &'static str) {
    match (undo.from(), &undo.to) {
        (None, _) => ("creates", "created again"),
        (_, None) => ("deletes", "deleted"),
        _ => ("updates", "restored"),
    }
}

fn shown(undo: &Undo, secrets: diff::Secrets) -> String {
    let object = printable(&undo.key.described()).into_owned();
    let headings: String = undo.changes.iter().map(heading).collect();
    let diff = diff::render(undo.from(), undo.to.as_ref(), secrets);
    let owner = history::owner(undo).map(|owner| {
        let suspend = owner.suspend_command.map(|command| format!(" Until then, suspend it: {command}"));
        let text = format!(
            "{object} is managed by {}, which will put the change back if it came from there. Revert it at its source too.{}",
            owner.name,
            suspend.unwrap_or_default()
        );
        format!("{}\n\n", printable(&text))
    });
    format!("{headings}\nUndoing it {} {object}:\n{diff}\n{}", verbs(undo).0, owner.unwrap_or_default())
}

/// What the pods still need, unless the undo has restarted them already.
fn advice(plan: &Plan) -> String {
    let written = |kind, is_new: bool| {
        plan.undos
            .iter()
            .any(|it| it.key.kind == kind && it.to.is_some() && (it.current.is_none() || !is_new))
    };
    let need = if written(Kind::ServiceAccount, true) {
        "The running pods' tokens belong to the deleted account, so restart them now"
    } else if written(Kind::ConfigMap, false) {
        "With `reload`, the pods take this up within two minutes. Without it, or to be quicker, restart them"
    } else {
        return String::new();
    };
    let commands = plan.to_restart.iter().map(|provider| provider.kubectl("rollout restart"));
    commands.map(|command| format!("{need}: {}\n", printable(&command))).collect()
}

fn is_confirmed() -> Result<bool> {
    ensure!(
        stdin().is_terminal(),
        "there is no terminal to ask on, so nothing was written: pass --yes, or --dry-run"
    );
    eprint!("Write this? [y/N] ");
    let mut answer = String::new();
    stdin().read_line(&mut answer).context("cannot read the answer")?;
    Ok(["y", "yes"].contains(&answer.trim().to_lowercase().as_str()))
}

/// A denial has several lines.
fn lines(text: &str) -> String {
    text.lines().map(printable).collect::<Vec<_>>().join("\n")
}

fn refused(why: &str) -> ExitCode {
    eprintln!("Nothing was written: {}", lines(why));
    ExitCode::FAILURE
}

/// `rest` begins with the write that failed. The command names its changes, so it cannot go further back by mistake.
fn stopped(failure: &Failure, rest: &[Undo], to: Option<Timestamp>) -> ExitCode {
    let object = rest.first().map(|undo| undo.key.described()).unwrap_or_default();
    let (text, status) = match failure {
        Failure::Refused(why) => (format!("{object} was not written: {why}"), ExitCode::FAILURE),
        Failure::Unknown(error) => (
            format!("{object} may or may not have been written: {error:#}"),
            super::report::COULD_NOT_RUN.into(),
        ),
    };
    let ids: Vec<_> =
        rest.iter().flat_map(|undo| &undo.changes).map(|change| shell_word(&change.id)).collect();
    let arguments = to.map_or_else(|| ids.join(" "), |time| format!("--to {time}"));
    eprintln!("{}\nTo finish, run: dnsguard undo {}", lines(&text), printable(&arguments));
    status
}
