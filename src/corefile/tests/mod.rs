//! The checker from the outside: text in, faults out.

use super::*;

/// A container that has only these files under `/run`, and these variables. What is named `secret` is unknown.
pub struct Pod<'a> {
    pub files: &'a [(&'a str, &'a str)],
    pub variables: &'a [(&'a str, &'a str)],
}

impl Container for Pod<'_> {
    fn entry(&self, path: &str) -> Entry<'_> {
        match self.files.iter().find(|(own, _)| *own == path) {
            Some((_, text)) => Entry::File(text),
            None => match self.list(path) {
                None => Entry::Unknown,
                Some(names) if names.is_empty() => Entry::Missing,
                Some(_) => Entry::Directory,
            },
        }
    }

    fn list(&self, directory: &str) -> Option<Vec<&str>> {
        let below = self.files.iter().filter_map(|(path, _)| path.strip_prefix(directory)?.strip_prefix('/'));
        let mut names: Vec<_> = below.filter_map(|path| path.split('/').next()).collect();
        names.dedup();
        (directory.starts_with("/run") && !directory.contains("secret")).then_some(names)
    }

    fn variable(&self, name: &str) -> Option<&str> {
        let value = self.variables.iter().find(|(own, _)| *own == name).map_or("", |(_, value)| value);
        (name != "secret").then_some(value)
    }

    fn working_directory(&self) -> &str {
        "/run"
    }
}
