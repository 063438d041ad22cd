//! A recording: the healthy state on its first line, then one line a write.

use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write as _;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::Value;

use super::trial::{Dns, Verdict};
use super::write::{Operation, Write};

const LONGEST_REASON: usize = 260;

#[derive(Serialize)]
pub struct Header<'a> {
    pub kubernetes: &'a str,
    pub coredns: &'a str,
    pub seed: u64,
    pub state: &'a [Value],
}

#[derive(Serialize)]
struct Line<'a> {
    name: &'a str,
    kind: &'a Value,
    object: &'a Value,
    operation: Operation,
    patch: &'a Value,
    dns: Dns,
    reason: String,
}

pub struct Recording(PathBuf);

impl Recording {
    /// Keeps what the file holds already.
    pub fn open(path: PathBuf, header: &Header) -> Self {
        if let Ok(mut file) = File::create_new(&path) {
            file.write_all(line(header).as_bytes()).unwrap();
        }
        Self(path)
    }

    /// `None` if the write is recorded, or if a run beside this one is at it. Keep the lock until it is added.
    pub fn claim(&self, write: &Write) -> Option<File> {
        let (folder, mut name) =
            (Path::new(env!("CARGO_TARGET_TMPDIR")).join("truth-locks"), DefaultHasher::new());
        (&self.0, &write.name).hash(&mut name);
        std::fs::create_dir_all(&folder).unwrap();
        let lock = File::create(folder.join(name.finish().to_string())).unwrap();
        lock.try_lock().ok()?;
        let start = format!("\n{{\"name\":{},", Value::from(&*write.name));
        (!std::fs::read_to_string(&self.0).unwrap().contains(&start)).then_some(lock)
    }

    pub fn add(&self, write: &Write, verdict: &Verdict) {
        let text = line(&Line {
            name: &write.name,
            kind: &write.object["kind"],
            object: &write.object["metadata"]["name"],
            operation: write.operation,
            patch: &write.patch,
            dns: verdict.dns,
            reason: verdict.reason.trim().chars().take(LONGEST_REASON).collect(),
        });
        File::options().append(true).open(&self.0).unwrap().write_all(text.as_bytes()).unwrap();
    }
}

fn line(value: &impl Serialize) -> String {
    serde_json::to_string(value).unwrap() + "\n"
}
