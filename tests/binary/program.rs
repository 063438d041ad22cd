//! Runs the program to its end, in a folder of its own.

use std::fs;
use std::os::unix::process::CommandExt;
use std::process::Command;

use tempfile::TempDir;

pub struct Folder(TempDir);

#[derive(Debug)]
pub struct Outcome {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Folder {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn with(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        self
    }

    /// Runs `dnsguard` with arguments that spaces divide. The file `stdin`, if there is one, is its input.
    pub fn run(&self, arguments: &str) -> Outcome {
        self.run_with(&[], arguments)
    }

    pub fn run_with(&self, environment: &[(&str, &str)], arguments: &str) -> Outcome {
        self.run_as("dnsguard", environment, arguments)
    }

    /// As if the program's file had this name.
    pub fn run_as(&self, name: &str, environment: &[(&str, &str)], arguments: &str) -> Outcome {
        let mut command = Command::new(env!("CARGO_BIN_EXE_dnsguard"));
        command.arg0(name);
        // With no environment, it cannot find the cluster of whoever runs the tests.
        command.env_clear().env("HOME", self.0.path()).current_dir(&self.0).args(arguments.split(' '));
        command.envs(environment.iter().copied());
        if let Ok(input) = fs::File::open(self.0.path().join("stdin")) {
            command.stdin(input);
        }
        let output = command.output().unwrap();
        Outcome {
            status: output.status.code().expect("an exit status, not a signal"),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }
}

impl Outcome {
    #[track_caller]
    pub fn assert_prints(&self, status: i32, text: &str) {
        assert!(
            self.status == status && self.stdout.contains(text),
            "expected {status} and {text:?}: {self:#?}"
        );
    }

    #[track_caller]
    pub fn assert_could_not_run(&self, reason: &str) {
        assert!(self.status == 2 && self.stderr.contains(reason), "expected 2 and {reason:?}: {self:#?}");
    }
}
