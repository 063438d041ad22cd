//! An event as one line of JSON. tracing-subscriber's own formatter takes longer than judging a review.

use std::fmt::Debug;
use std::sync::Arc;

use jiff::Timestamp;
use jiff::fmt::temporal::DateTimePrinter;
use serde::Serialize;
use tracing::field::{Field, Visit};
use tracing::{Event, Subscriber};
use tracing_subscriber::layer::{Context, Layer};

use super::spool::Spool;
use crate::text::all_bytes;

static TO_MICROSECONDS: DateTimePrinter = DateTimePrinter::new().precision(Some(6));

pub struct JsonLines(pub Arc<Spool>);

impl<S: Subscriber> Layer<S> for JsonLines {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let mut line = Line(Vec::with_capacity(512));
        line.0.extend_from_slice(b"{\"timestamp\":\"");
        // Writing to a Vec cannot fail, here or below.
        TO_MICROSECONDS.print_timestamp(&Timestamp::now(), &mut line.0).ok();
        line.0.push(b'"');
        line.add_text("level", event.metadata().level().as_str());
        event.record(&mut line);
        line.0.extend_from_slice(b"}\n");
        self.0.push(&line.0);
    }
}

struct Line(Vec<u8>);

impl Line {
    /// A name is an identifier in the code, so it needs no escaping.
    fn add(&mut self, name: &str, value: impl Serialize) {
        self.put([",\"", name, "\":"]);
        serde_json::to_writer(&mut self.0, &value).ok();
    }

    fn add_text(&mut self, name: &str, text: &str) {
        if all_bytes(text, |byte| (byte >= b' ') & (byte != b'"') & (byte != b'\\')) {
            self.put([",\"", name, "\":\"", text, "\""]);
        } else {
            self.add(name, text);
        }
    }

    fn put<const N: usize>(&mut self, parts: [&str; N]) {
        for part in parts {
            self.0.extend_from_slice(part.as_bytes());
        }
    }
}

impl Visit for Line {
    fn record_str(&mut self, field: &Field, value: &str) {
        self.add_text(field.name(), value);
    }

    fn record_bool(&mut self, field: &Field, value: bool) {
        self.add(field.name(), value);
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.add(field.name(), value);
    }

    fn record_f64(&mut self, field: &Field, value: f64) {
        self.add(field.name(), value);
    }

    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        self.add(field.name(), format_args!("{value:?}"));
    }
}
