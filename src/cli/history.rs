//! `dnsguard history`: the changes that were stored to the path's objects.

use std::process::ExitCode;

use anyhow::{Context, Result, anyhow};
use kube::Client;
use serde_json::json;

use super::causes::Change;
use super::options::{Connection, reason};
use super::print::{self, Format};
use crate::history::{History, Listing, Objects, Operation, Record, Timeline, diff};
use crate::text::printable;

#[derive(clap::Args)]
pub struct Args {
    /// The change to show; without one, all are listed, newest first
    id: Option<String>,
    /// The format
    #[arg(long, short, value_enum, default_value = "text")]
    output: Format,
    #[command(flatten)]
    place: Place,
}

/// The flags that say where history is, and how to show it.
#[derive(clap::Args)]
pub struct Place {
    /// The namespace that dnsguard runs in [default: the one in its webhook configuration, or dnsguard]
    #[arg(long, value_name = "NAMESPACE")]
    guard_namespace: Option<String>,
    /// Show credentials and the values of variables, which are otherwise masked
    #[arg(long)]
    show_secrets: bool,
    #[command(flatten)]
    pub connection: Connection,
}

pub struct Opened {
    history: History,
    pub listing: Listing,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let (opened, shown) = args.place.connection.run(async |client| {
        let opened = args.place.open(client).await?;
        let Some(id) = &args.id else { return Ok((opened, None)) };
        let change = opened.change(id)?.clone();
        let objects = opened.objects(&change).await?;
        Ok((opened, Some((change, objects))))
    })?;
    let timeline = Timeline::of(&opened.listing.records);
    let json = |changes| print::json(&json!({"changes": changes}));
    match (args.output, shown) {
        (Format::Text, None) => print::plain(&table(&opened, &timeline)),
        (Format::Json, None) => {
            json(opened.listing.changes().map(|it| json!(Change::of(it, &timeline))).collect())
        }
        (Format::Text, Some((change, Objects { before, after }))) => {
            let undo = change.undo_command().map(|command| format!("\nTo take it back: {command}\n"));
            let diff = diff::render(before.as_ref(), after.as_ref(), args.place.secrets());
            print::styled(&format!("{}\n{diff}{}", heading(&change), undo.unwrap_or_default()))
        }
        (Format::Json, Some((change, Objects { before, after }))) => {
            let mut change = json!(Change::of(&change, &timeline));
            let diff = diff::render(before.as_ref(), after.as_ref(), args.place.secrets());
            change["diff"] = anstream::adapter::strip_str(&diff).to_string().into();
            (change["before"], change["after"]) =
                [before, after].map(|it| json!(it.map(|it| args.place.secrets().apply(&it)))).into();
            json(vec![change])
        }
    }?;
    Ok(ExitCode::SUCCESS)
}

impl Place {
    pub fn secrets(&self) -> diff::Secrets {
        if self.show_secrets { diff::Secrets::Shown } else { diff::Secrets::Masked }
    }

    pub async fn open(&self, client: &Client) -> Result<Opened> {
        let history = History::find(client, self.guard_namespace.as_deref()).await;
        let listing = history.list().await.map_err(|error| {
            anyhow!(
                "cannot read history ({}): it needs the rights to list and get controllerrevisions in {}",
                reason(error),
                history.namespace
            )
        })?;
        if listing.unreadable > 0 {
            eprintln!(
                "Warning: {} of history's objects were left out; a later dnsguard may read them",
                listing.unreadable
            );
        }
        Ok(Opened { history, listing })
    }
}

impl Opened {
    pub fn change(&self, id: &str) -> Result<&Record> {
        let found = self.listing.changes().find(|change| change.id == id);
        found.with_context(|| {
            format!("history has no change `{id}`: `dnsguard history` lists those that it has")
        })
    }

    pub async fn objects(&self, change: &Record) -> Result<Objects> {
        self.history.objects(&self.listing, change).await
    }

    /// Says where history was looked for, in a message that there is nothing to show.
    pub fn whereabouts(&self) -> String {
        let hint = if self.listing.records.is_empty() {
            " (if dnsguard runs elsewhere, pass --guard-namespace)"
        } else {
            ""
        };
        format!("in the namespace {}{hint}", printable(&self.history.namespace))
    }
}

/// The change, and each finding that was let through, a line each.
pub fn heading(change: &Record) -> String {
    let findings = change.findings().iter().map(|finding| format!("  {}", finding.message));
    let lines = std::iter::once(format!("Change {}: {}", change.id, change.described())).chain(findings);
    lines.map(|line| format!("{}\n", printable(&line))).collect()
}

/// The writes of a set are on neighbouring rows, and only the first row has the set's time, user and probe.
fn table(opened: &Opened, timeline: &Timeline<'_>) -> String {
    let row = |(at, change): (usize, &&Record)| {
        let id = change.id.as_str();
        let undid = timeline.undid.get(id).map(|ids| format!("undoes {}", ids.join(" ")));
        let undone = timeline.undone_by.get(id).map(|undo| format!("undone by {}", undo.id));
        let findings = change.findings().iter().map(|it| format!("{} ({})", it.rule, it.outcome));
        let notes = undid.into_iter().chain(undone).chain(findings).collect::<Vec<_>>().join(", ");
        let [before, after] = [change.dns_before, change.dns_after]
            .map(|it| it.map_or("?", |is_up| if is_up { "up" } else { "down" }));
        let dns = if [before, after] == ["?"; 2] { String::new() } else { format!("{before} > {after}") };
        let [time, user, dns] = [format!("{:.0}", change.time), change.user().to_owned(), dns]
            .map(|it| if at == 0 { it } else { String::new() });
        let (operation, summary) =
            (change.operation.map_or("", Operation::name), change.summary.as_deref().unwrap_or_default());
        [&time, &user, &dns, id, operation, &change.object.described(), summary, &notes].map(str::to_owned)
    };
    let head = ["TIME", "USER", "DNS", "ID", "OPERATION", "OBJECT", "CHANGED", "NOTES"].map(str::to_owned);
    let rows = timeline.sets.iter().flat_map(|set| set.0.iter().enumerate().map(row));
    let rows: Vec<_> = std::iter::once(head).chain(rows).collect();
    if rows.len() == 1 {
        return format!("No change is recorded {}.\n", opened.whereabouts());
    }
    print::table(&rows)
}
