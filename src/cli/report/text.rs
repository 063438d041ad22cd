//! The format for people, after a compiler's.

use annotate_snippets::{AnnotationKind, Element, Group, Level as Heading, Origin, Renderer, Snippet};

use super::{Diagnostic, Level, Report};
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
    let groups = report.diagnostics.iter().map(diagnostic).chain(unchecked).chain(notes);

    let mut paragraphs: Vec<_> = report.overview.iter().map(ToString::to_string).collect();
    paragraphs.extend(groups.map(|group| Renderer::styled().render(&[group])));
    paragraphs.push(verdict(report));
    paragraphs.join("\n\n") + "\n"
}

fn diagnostic(diagnostic: &Diagnostic) -> Group<'_> {
    let heading = if diagnostic.level == Level::Error { Heading::ERROR } else { Heading::WARNING };
    let lifted =
        diagnostic.lifted_by.as_ref().map(|lift| format!("it would be denied but for {}", printable(lift)));
    Group::with_title(heading.primary_title(printable(&diagnostic.summary)).id(diagnostic.rule))
        .elements(diagnostic.location.iter().chain(&diagnostic.excerpt).flat_map(source))
        .element(Heading::HELP.with_name("fix").message(printable(&diagnostic.fix)))
        .elements(
            diagnostic.way_out.iter().map(|way| Heading::HELP.with_name("override").message(printable(way))),
        )
        .elements(lifted.map(|note| Heading::NOTE.message(note)))
}

fn source(location: &Location) -> Vec<Element<'_>> {
    let (Location { file, span }, (number, column)) = (location, location.start());
    let line = file.lines().span(number);
    let from = file.text.ceil_char_boundary(span.start.saturating_sub(REACH)).max(line.start);
    let to = file.text.floor_char_boundary(span.start + REACH).min(line.end);
    // The renderer defuses the other control characters. These are two bytes long, as their stand-in is.
    let shown =
        file.text[from..to].trim_end_matches(['\r', '\n']).replace(|c| matches!(c, '\u{80}'..='\u{9f}'), "¿");
    let [start, end] = [span.start, span.end].map(|offset| (offset - from).min(shown.len()));
    let snippet =
        Snippet::source(shown).line_start(number).annotation(AnnotationKind::Primary.span(start..end));
    let path = printable(&file.name);
    if from == line.start {
        vec![snippet.path(path).into()]
    } else {
        vec![Origin::path(path).line(number).char_column(column).into(), snippet.into()]
    }
}

fn verdict(report: &Report) -> String {
    let counted = |level, noun| match report.count(level) {
        1 => format!("1 {noun}"),
        count => format!("{count} {noun}s"),
    };
    let counts = format!("{}, {}", counted(Level::Error, "error"), counted(Level::Warning, "warning"));
    match (report.is_complete(), report.diagnostics.first()) {
        (false, _) => format!("Incomplete: {counts} in what could be checked."),
        (true, None) => "No faults found.".to_owned(),
        (true, Some(first)) => format!("{counts}. For more, run `dnsguard explain {}`.", first.rule),
    }
}
