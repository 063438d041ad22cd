//! The text format, which is modelled on a compiler's.

use annotate_snippets::{AnnotationKind, Element, Group, Level as Heading, Origin, Renderer, Snippet};

use super::{Diagnostic, Level, Report, Step};
use crate::cli::program;
use crate::cli::topics::ORDER;
use crate::corefile::secrets::is_keyword;
use crate::manifests::Location;
use crate::text::printable;

/// How much of a line is shown to either side of a fault's start. JSON can be one line of megabytes.
const REACH: usize = 200;

/// With colours, which the stream drops unless it is a terminal.
pub fn render(report: &Report) -> String {
    let headed = |heading: Heading<'static>| {
        move |text| Group::with_title(heading.clone().primary_title(printable(text)))
    };
    let unchecked =
        report.unchecked.iter().map(String::as_str).map(headed(Heading::ERROR.with_name("not checked")));
    let notes = report.notes.iter().map(String::as_str).map(headed(Heading::NOTE));
    let groups = report.gravest_first().map(diagnostic).chain(unchecked).chain(notes);

    let mut paragraphs: Vec<_> = report.overview.iter().map(ToString::to_string).collect();
    paragraphs.extend(groups.map(|group| Renderer::styled().render(&[group])));
    paragraphs.extend(order(&report.order));
    paragraphs.push(verdict(report));
    paragraphs.join("\n\n") + "\n"
}

/// Each cluster's report under its context's name, and then one line for each.
pub fn render_fleet(reports: &[Report]) -> String {
    let name = |report: &Report| printable(report.context.as_deref().unwrap_or_default()).into_owned();
    let width = reports.iter().map(|report| name(report).chars().count()).max().unwrap_or_default();
    let sections = reports.iter().map(|report| format!("== {} ==\n\n{}\n", name(report), render(report)));
    let lines = reports.iter().map(|report| {
        let mode = report.guard.mode.map(|mode| format!(" (guard in {mode:?} mode)")).unwrap_or_default();
        format!("{:width$}  {}{mode}\n", name(report), report.tally())
    });
    sections.chain(lines).collect()
}

pub fn order(steps: &[Step]) -> Option<String> {
    let lines =
        steps.iter().zip(1..).map(|(step, number)| format!("\n  {number}. {}", printable(&step.to_string())));
    let lines: String = lines.collect();
    (!steps.is_empty()).then(|| format!("Apply these in this order, or the webhook may deny one:{lines}"))
}

fn diagnostic(diagnostic: &Diagnostic) -> Group<'_> {
    let heading = if diagnostic.level == Level::Error { Heading::ERROR } else { Heading::WARNING };
    let lifted =
        diagnostic.lifted_by.as_ref().map(|lift| format!("it would be denied but for {}", printable(lift)));
    let fix = if diagnostic.rule == ORDER.id { "Apply it in the order below." } else { &diagnostic.fix };
    Group::with_title(heading.primary_title(printable(&diagnostic.summary)).id(diagnostic.rule))
        .elements(
            diagnostic
                .location
                .iter()
                .chain(&diagnostic.excerpt)
                .flat_map(|it| source(it, &diagnostic.summary)),
        )
        .element(Heading::HELP.with_name("fix").message(printable(fix)))
        .elements(
            diagnostic.way_out.iter().map(|way| Heading::HELP.with_name("override").message(printable(way))),
        )
        .elements(lifted.map(|note| Heading::NOTE.message(note)))
}

fn source<'a>(location: &'a Location, summary: &str) -> Vec<Element<'a>> {
    let (Location { file, span }, (number, column)) = (location, location.start());
    let line = file.lines().span(number);
    let from = file.text.ceil_char_boundary(span.start.saturating_sub(REACH)).max(line.start);
    let to = file.text.floor_char_boundary(span.start + REACH).min(line.end);
    // The renderer defuses the other control characters. These are two bytes long, as their stand-in is.
    let shown =
        file.text[from..to].trim_end_matches(['\r', '\n']).replace(|c| matches!(c, '\u{80}'..='\u{9f}'), "¿");
    let [start, end] = [span.start, span.end].map(|offset| (offset - from).min(shown.len()));
    let parts = [0..start, start..end, end..shown.len()];
    let shown: String =
        parts.into_iter().filter_map(|part| shown.get(part)).map(|part| masked(part, summary)).collect();
    let snippet =
        Snippet::source(shown).line_start(number).annotation(AnnotationKind::Primary.span(start..end));
    let path = printable(&file.name);
    if from == line.start {
        vec![snippet.path(path).into()]
    } else {
        vec![Origin::path(path).line(number).char_column(column).into(), snippet.into()]
    }
}

/// A line may hold a credential, and reports end up in CI logs. So only keywords, the names of fields and what the
/// summary has said already are shown, and every byte of another word becomes a star.
fn masked(text: &str, summary: &str) -> String {
    let is_separator = |c: char| c.is_whitespace() || "{}[],\"'`".contains(c);
    let is_said = |word: &str| {
        summary.split(is_separator).any(|said| said == word || said.trim_end_matches(['.', ':']) == word)
    };
    let (mut shown, mut rest) = (String::new(), text);
    for piece in text.split_inclusive(is_separator) {
        let word = piece.trim_end_matches(is_separator);
        rest = &rest[piece.len()..];
        let name = word
            .strip_suffix(':')
            .or_else(|| (piece.ends_with('"') && rest.starts_with(':')).then_some(word));
        let is_field =
            name.is_some_and(|name| name.chars().all(|c| c.is_ascii_alphabetic() || "./-".contains(c)));
        let is_safe = is_field || matches!(word, "-" | "." | "|") || is_keyword(word) || is_said(word);
        shown += &if is_safe { piece.to_owned() } else { "*".repeat(word.len()) + &piece[word.len()..] };
    }
    shown
}

fn verdict(report: &Report) -> String {
    let counts = report.counts();
    match (report.is_complete(), report.gravest_first().next()) {
        (false, _) => format!("Incomplete: {counts} in what could be checked."),
        (true, None) => "No faults found.".to_owned(),
        (true, Some(first)) => {
            format!("{counts}. For more, run `{} explain {}`.", program::name(), first.rule)
        }
    }
}
