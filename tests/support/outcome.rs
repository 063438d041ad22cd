//! What came of a command or an API request, and the assertions on it.

use std::fmt;
use std::io::{Seek, Write};
use std::process::Command;

use serde_json::Value;

use super::process::not_started;

#[derive(Debug)]
pub struct Outcome {
    pub asked: String,
    pub ok: bool,
    /// The exit status or the HTTP status; -1 where there was none.
    pub code: i32,
    /// Standard output, or the response's body.
    pub output: String,
    /// Standard error less the warnings, or the API server's reason for refusing.
    pub errors: String,
    pub warnings: Vec<String>,
}

impl Outcome {
    /// Runs `command` to its end.
    pub fn of(command: &mut Command) -> Self {
        let done = command.output().unwrap_or_else(|error| not_started(command, &error));
        let stderr = String::from_utf8_lossy(&done.stderr);
        let (warnings, errors): (Vec<_>, Vec<_>) =
            stderr.lines().partition(|line| line.starts_with("Warning:"));
        Self {
            asked: format!(
                "{} {:?}",
                command.get_program().display(),
                command.get_args().collect::<Vec<_>>()
            ),
            ok: done.status.success(),
            code: done.status.code().unwrap_or(-1),
            output: String::from_utf8_lossy(&done.stdout).into_owned(),
            errors: errors.join("\n"),
            warnings: warnings.into_iter().map(str::to_owned).collect(),
        }
    }

    /// Runs `command` with `input` on its standard input.
    pub fn with_input(command: &mut Command, input: impl fmt::Display) -> Self {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(input.to_string().as_bytes()).unwrap();
        file.rewind().unwrap();
        Self::of(command.stdin(file))
    }

    pub fn is_denied(&self, rule: &str) -> bool {
        !self.ok && self.errors.contains(&format!("[{rule}]"))
    }

    pub fn is_warned(&self, rule: &str) -> bool {
        self.ok && self.warnings.iter().any(|warning| warning.contains(&format!("[{rule}]")))
    }

    /// For [`wait_for`](super::wait_for): `Ok` if it succeeded.
    pub fn result(self) -> Result<Self, Box<Self>> {
        if self.ok { Ok(self) } else { Err(Box::new(self)) }
    }

    #[track_caller]
    pub fn succeeded(self) -> Self {
        assert!(self.ok, "expected success\n{self}");
        self
    }

    /// Asserts that it was admitted with no warning at all.
    #[track_caller]
    pub fn quiet(self) -> Self {
        assert!(self.ok && self.warnings.is_empty(), "expected success with no warning\n{self}");
        self
    }

    /// Asserts that it was admitted, with a warning by `rule`.
    #[track_caller]
    pub fn warned(self, rule: &str) -> Self {
        assert!(self.is_warned(rule), "expected success with a warning by [{rule}]\n{self}");
        self
    }

    #[track_caller]
    pub fn denied(self, rule: &str) -> Self {
        assert!(self.is_denied(rule), "expected a denial by [{rule}]\n{self}");
        self
    }

    #[track_caller]
    pub fn failed_with(self, reason: &str) -> Self {
        assert!(!self.ok && self.errors.contains(reason), "expected a failure with {reason:?}\n{self}");
        self
    }

    /// Asserts success, and gives the output, trimmed.
    #[track_caller]
    pub fn text(self) -> String {
        self.succeeded().output.trim().to_owned()
    }

    /// Asserts success, and gives the output, parsed.
    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.text()).expect("the output is JSON")
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { asked, code, output, errors, warnings, .. } = self;
        write!(
            f,
            "{asked}\nstatus: {code}\nerrors: {errors}\nwarnings: {warnings:#?}\noutput: {output:.2000}"
        )
    }
}
