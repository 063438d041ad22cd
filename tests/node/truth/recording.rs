//! The recording: the healthy state on its first line, then one line a write, in the plan's order.

use std::fs::File;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::Value;

use super::trial::Verdict;
use super::write::{Operation, Write};

const LONGEST_REASON: usize = 260;

#[derive(Serialize)]
pub struct Header<'a> {
    pub kubernetes: &'a str,
    pub coredns: &'a str,
    pub state: &'a [Value],
}

#[derive(Serialize)]
struct Line<'a> {
    name: &'a str,
    kind: &'a Value,
    namespace: &'a str,
    object: &'a Value,
    operation: Operation,
    patch: &'a Value,
    dns: &'a str,
    reason: String,
}

pub struct Recording<'a> {
    path: PathBuf,
    plan: &'a [Write],
}

impl<'a> Recording<'a> {
    /// Keeps what the file holds already.
    pub fn open(path: PathBuf, header: &Header, plan: &'a [Write]) -> Self {
        let recording = Self { path, plan };
        let _turn = recording.turn();
        if !recording.path.exists() {
            recording.store(&[serde_json::to_string(header).unwrap()]);
        }
        recording
    }

    /// `None` if the write is recorded, or if a run beside this one is at it. Keep the lock until it is added.
    pub fn claim(&self, index: usize) -> Option<File> {
        let lock = lock_file(&index.to_string());
        lock.try_lock().ok()?;
        self.lines().iter().all(|line| self.place_of(line) != Some(index)).then_some(lock)
    }

    /// Also drops any line whose write is no longer in the plan.
    pub fn add(&self, write: &Write, verdict: &Verdict) {
        let line = Line {
            name: &write.name,
            kind: &write.object["kind"],
            namespace: write.object["metadata"]["namespace"].as_str().unwrap_or_default(),
            object: &write.object["metadata"]["name"],
            operation: write.operation,
            patch: &write.patch,
            dns: if verdict.up { "up" } else { "down" },
            reason: verdict.reason.trim().chars().take(LONGEST_REASON).collect(),
        };
        let _turn = self.turn();
        let mut lines = self.lines();
        lines.push(serde_json::to_string(&line).unwrap());
        lines[1..].sort_by_cached_key(|line| self.place_of(line));
        let unplanned = lines[1..].partition_point(|line| self.place_of(line).is_none());
        lines.drain(1..1 + unplanned);
        self.store(&lines);
    }

    fn place_of(&self, line: &str) -> Option<usize> {
        let mut rest =
            serde_json::Deserializer::from_str(line.strip_prefix("{\"name\":")?).into_iter::<String>();
        let name = rest.next()?.unwrap();
        self.plan.iter().position(|write| write.name == name)
    }

    fn lines(&self) -> Vec<String> {
        std::fs::read_to_string(&self.path).unwrap().lines().map(str::to_owned).collect()
    }

    /// In one step, so that a run that is stopped loses nothing.
    fn store(&self, lines: &[String]) {
        let draft = self.path.with_extension("draft");
        std::fs::write(&draft, lines.join("\n") + "\n").unwrap();
        std::fs::rename(draft, &self.path).unwrap();
    }

    fn turn(&self) -> File {
        let lock = lock_file("recording");
        lock.lock().unwrap();
        lock
    }
}

fn lock_file(name: &str) -> File {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("truth-locks");
    std::fs::create_dir_all(&folder).unwrap();
    File::create(folder.join(name)).unwrap()
}
