//! Child processes that log to a file and end with their owner.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::LazyLock;

use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process};

use super::wait_for;

pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");
/// cargo's own build, unless another is named.
pub static DNSGUARD: LazyLock<String> = LazyLock::new(|| env!("CARGO_BIN_EXE_dnsguard").to_owned());

/// A command that sees nothing of the developer's own clusters, proxies or settings.
pub fn command(program: &str, home: &Path) -> Command {
    let mut command = Command::new(program);
    command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    command.env("HOME", home).current_dir(home).stdin(Stdio::null());
    command
}

/// Splits as a shell does, and expands nothing.
pub fn words(line: &str) -> Vec<String> {
    shlex::split(line).unwrap_or_else(|| panic!("a quote is left open in: {line}"))
}

pub fn not_started(command: &Command, error: &std::io::Error) -> ! {
    let program = command.get_program().display();
    panic!("cannot run {program}: {error}. Put it on PATH, or let `make test` install it")
}

pub struct Process {
    running: Mutex<(Command, Child)>,
    log: PathBuf,
}

impl Process {
    /// Starts `command`, with both its outputs appended to `log`.
    pub fn start(command: Command, log: PathBuf) -> Self {
        let file = File::options().create(true).append(true).open(&log).unwrap();
        Self::writing_to(file.into(), command, log)
    }

    /// As a container is started: its outputs go to a pipe. Only their start is kept in `log`.
    pub fn start_piped(command: Command, log: PathBuf) -> Self {
        let ((mut reader, writer), mut file) = (io::pipe().unwrap(), File::create(&log).unwrap());
        std::thread::spawn(move || {
            io::copy(&mut reader.by_ref().take(256 << 10), &mut file)?;
            io::copy(&mut reader, &mut io::sink())
        });
        Self::writing_to(writer.into(), command, log)
    }

    pub fn writing_to(output: OwnedFd, mut command: Command, log: PathBuf) -> Self {
        command.stdout(output.try_clone().unwrap()).stderr(output);
        let child = command.spawn().unwrap_or_else(|error| not_started(&command, &error));
        Self { running: Mutex::new((command, child)), log }
    }

    pub fn pid(&self) -> u32 {
        self.running.lock().1.id()
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(&self.log).unwrap_or_default()).into_owned()
    }

    /// `None` while it runs.
    pub fn exit_status(&self) -> Option<ExitStatus> {
        self.running.lock().1.try_wait().unwrap()
    }

    /// Neither ended nor paused.
    pub fn is_running(&self) -> bool {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.pid())).unwrap_or_default();
        self.exit_status().is_none() && !status.contains("State:\tT")
    }

    #[track_caller]
    pub fn wait_for_exit(&self) -> ExitStatus {
        wait_for("the process exits", || self.exit_status().ok_or("it still runs"))
    }

    /// Like [`wait_for`], but fails at once if the process has ended.
    #[track_caller]
    pub fn wait_until<T, E: std::fmt::Display>(
        &self,
        what: &str,
        mut attempt: impl FnMut() -> Result<T, E>,
    ) -> T {
        wait_for(what, || {
            assert_eq!(self.exit_status(), None, "the process ended while waiting until {what}");
            attempt()
        })
    }

    #[track_caller]
    pub fn signal(&self, signal: Signal) {
        let child = &mut self.running.lock().1;
        assert_eq!(child.try_wait().unwrap(), None, "the process has already ended");
        kill_process(Pid::from_child(child), signal).unwrap();
    }

    pub fn kill(&self) {
        let child = &mut self.running.lock().1;
        // Neither fails for a child of ours, and this runs during panics.
        let _ = child.kill();
        let _ = child.wait();
    }

    /// Kills it if it still runs, and starts the same command again.
    pub fn restart(&self) {
        self.kill();
        let (command, child) = &mut *self.running.lock();
        *child = command.spawn().unwrap();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            let log = self.log();
            let lines: Vec<_> = log.lines().collect();
            eprintln!("--- the end of {}", self.log.file_name().unwrap_or_default().display());
            lines[lines.len().saturating_sub(8)..].iter().for_each(|line| eprintln!("{line:.600}"));
        }
    }
}
