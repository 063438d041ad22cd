//! The YAML reader's errors, in the words of someone who writes the file.

use std::borrow::Cow;

use serde_saphyr::{Error, MessageFormatter, UserMessageFormatter};

pub struct PlainErrors;

impl MessageFormatter for PlainErrors {
    fn format_message<'a>(&self, error: &'a Error) -> Cow<'a, str> {
        match error {
            Error::Unexpected { expected: "sequence start", .. } => "expected a list, such as [a, b],".into(),
            Error::Unexpected { expected: "mapping start", .. } => {
                "expected fields, such as {name: value},".into()
            }
            Error::Unexpected { expected: "scalar" | "string scalar", .. } => {
                "expected a single value".into()
            }
            _ => UserMessageFormatter.format_message(error),
        }
    }
}
