//! `dnsguard undo`: puts back what a change replaced, with the caller's own rights.

use std::io::{IsTerminal, stdin};
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, bail, ensure};
use kube::Client;

use super::history::{Place, heading};
use super::options::reason;
use super::print;
use crate::cluster::raw_objects::{self, Written};
use crate::history::{self, Record, Refusal, Stored, UNDO_MANAGER, Undo, diff};
use crate::objects::Kind;
use crate::text::printable;

#[derive(clap::Args)]
#[command(
    after_help = "Exit status: 0 done or nothing to do, 1 refused and nothing written, 2 could not run."
)]
pub struct Args {
    /// The change [default: the newest that no autoscaler or controller of Kubernetes made]
    id: Option<String>,
    /// Show the write and send it through admission, but store nothing
    #[arg(long)]
    dry_run: bool,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
    #[command(flatten)]
    place: Place,
}

struct Plan {
    change: Record,
    current: Option<Stored>,
    undo: Result<Undo, Refusal>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let connection = &args.place.connection;
    let Plan { change, current, undo } = connection.run(async |client| plan(client, &args).await)?;
    let (key, object) = (&change.object, printable(&change.object.described()).into_owned());
    print::plain(&heading(&change))?;
    let undo = match undo {
        Ok(undo) => undo,
        Err(refusal) => return Ok(refused(&refusal.to_string())),
    };
    let (verb, done, content) = match (&undo.from, &undo.to) {
        (Some(from), Some(to)) if from != to => ("updates", "restored", to),
        (None, Some(to)) => ("creates", "created again", to),
        (Some(from), None) => ("deletes", "deleted", from),
        _ => {
            print::plain(&format!("\n{object} is already as it was before. Nothing was written.\n"))?;
            return Ok(ExitCode::SUCCESS);
        }
    };
    print::styled(&format!(
        "\nUndoing it {verb} {object}:\n{}\n",
        diff::render(undo.from.as_ref(), undo.to.as_ref(), args.place.secrets())
    ))?;
    if let Some(owner) = history::owner(&change, content, current.as_ref()) {
        let owner = printable(&owner);
        print::plain(&format!(
            "{object} is managed by {owner}, which will put the change back if it came from there. Revert it at its source too.\n"
        ))?;
    }
    // The time that a person takes to answer is no part of --timeout.
    if !args.dry_run && !args.yes && !is_confirmed()? {
        return Ok(refused("the answer was not yes"));
    }

    let manifest = undo.manifest(key, current.as_ref());
    let version = current.as_ref().map(|it| it.metadata.resource_version.as_str());
    let Written { warnings, refusal } = connection.run(async |client| {
        raw_objects::write(client, key, version, manifest, (UNDO_MANAGER, args.dry_run)).await
    })?;
    warnings.iter().for_each(|warning| eprintln!("Warning: {}", printable(warning)));
    match refusal {
        Some(status) if status.code >= 500 => {
            bail!("the API server could not write {object}: {}", status.message)
        }
        Some(status) if status.code == 409 => {
            return Ok(refused(&format!("{object} has changed since it was read. Run the command again")));
        }
        Some(status) => return Ok(refused(&status.message)),
        None if args.dry_run => {
            print::plain("The API server would accept this. Nothing was written: it was a dry run.\n")
        }
        None if key.kind == Kind::ConfigMap && undo.to.is_some() => print::plain(&format!(
            "{object} was {done}. The kubelet can take a minute to show it to the pods, and CoreDNS reads it again only with `reload` or in a new pod.\n"
        )),
        None => print::plain(&format!("{object} was {done}.\n")),
    }?;
    Ok(ExitCode::SUCCESS)
}

async fn plan(client: &Client, args: &Args) -> Result<Plan> {
    let opened = args.place.open(client).await?;
    let change = match &args.id {
        Some(id) => opened.change(id)?,
        None => history::latest_by_hand(opened.listing.changes())
            .with_context(|| format!("there is no change to undo {}", opened.whereabouts()))?,
    };
    let (key, objects) = (&change.object, opened.objects(change).await?);
    let json = raw_objects::get(client, key)
        .await
        .map_err(|error| anyhow!("cannot read {key}: {}", reason(error)))?;
    let current = json
        .map(|json| Stored::parse(key.kind, &json))
        .transpose()
        .with_context(|| format!("cannot read {key}"))?;
    let undo = Undo::of(change, &objects, current.as_ref(), &opened.listing.records);
    Ok(Plan { change: change.clone(), current, undo })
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
fn refused(why: &str) -> ExitCode {
    let lines: Vec<_> = why.lines().map(printable).collect();
    eprintln!("Nothing was written: {}", lines.join("\n"));
    ExitCode::FAILURE
}
