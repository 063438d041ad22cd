//! Which files the paths on a command line stand for, and what each holds.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use anyhow::bail;
use walkdir::{DirEntry, WalkDir};

use crate::text::printable;

/// The paths in their order, each folder replaced by the manifests and Corefiles below it, by name.
pub fn expand(paths: &[PathBuf]) -> anyhow::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in paths {
        if path != Path::new(super::file::STDIN) && path.is_dir() {
            walk(path, &mut files)?;
        } else {
            files.push(path.clone());
        }
    }
    Ok(files)
}

fn walk(folder: &Path, files: &mut Vec<PathBuf>) -> anyhow::Result<()> {
    let wanted = |path: &Path| named_as_manifest(path) || named_as_corefile(path);
    // Hidden entries are `.git`, editors' lock files, and the second copy in a mounted ConfigMap.
    let visible =
        |entry: &DirEntry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".");
    // Each folder is walked once, because symlinks can double the number of paths to it at every level.
    let mut walked = HashSet::new();
    let mut is_new = |entry: &DirEntry| {
        !entry.file_type().is_dir() || entry.path().canonicalize().map_or(true, |real| walked.insert(real))
    };
    let entries = WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter();
    for entry in entries.filter_entry(|entry| visible(entry) && is_new(entry)) {
        match entry {
            Ok(entry) if entry.file_type().is_file() && wanted(entry.path()) => files.push(entry.into_path()),
            Ok(_) => {}
            // A link to a folder above holds nothing new, and a dangling link matters only by its name.
            Err(error) if error.loop_ancestor().is_some() => {}
            Err(error)
                if error.path().is_some_and(|path| path.is_symlink() && !path.is_dir() && !wanted(path)) => {}
            Err(error) => {
                let path = printable(&error.path().unwrap_or(folder).to_string_lossy()).to_string();
                bail!("cannot read {path}: {}", error.io_error().map(ToString::to_string).unwrap_or_default())
            }
        }
    }
    Ok(())
}

fn is_one_of(part: Option<&OsStr>, words: &[&str]) -> bool {
    part.is_some_and(|part| words.iter().any(|word| part.eq_ignore_ascii_case(word)))
}

fn named_as_manifest(path: &Path) -> bool {
    is_one_of(path.extension(), &["yaml", "yml", "json"])
}

fn named_as_corefile(path: &Path) -> bool {
    is_one_of(path.file_name(), &["corefile"]) || is_one_of(path.extension(), &["corefile"])
}

/// Tells a bare Corefile from manifests: by name, and for standard input and other names by how it opens.
pub fn is_corefile(path: &Path, text: &str) -> bool {
    named_as_corefile(path) || (!named_as_manifest(path) && opens_as_corefile(text))
}

/// A Corefile opens with a zone, a snippet or an import. Manifests open with a key or with punctuation.
fn opens_as_corefile(text: &str) -> bool {
    let mut words = text
        .lines()
        .flat_map(|line| line.split_whitespace().take_while(|word| !word.starts_with('#')))
        .peekable();
    let Some(&first) = words.peek() else { return false };
    if first.starts_with(['-', '%', '[', '{', '"', '\'']) && !first.starts_with("{$") {
        return false;
    }
    first == "import" || words.find(|word| word.ends_with([':', '{'])).is_some_and(|word| word.ends_with('{'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn standard_input_is_a_corefile_when_it_opens_as_one() {
        let opens = |text| is_corefile(Path::new("-"), text);
        for text in
            ["# note: DNS\n\n.:53 {\n}", "(common) {\n}", "import a", "{$ZONE}:53 {\n}", "a.test\n{\n}"]
        {
            assert!(opens(text), "{text}");
        }
        for text in
            ["", "# {", "kind: List", "---\n", "{\n\"kind\": 1}", "data: {\n}", "a key: {", "plain words"]
        {
            assert!(!opens(text), "{text}");
        }
    }

    #[test]
    fn a_name_settles_what_a_file_is() {
        assert!(is_corefile(Path::new("dns/Corefile"), "errors:"));
        assert!(is_corefile(Path::new("prod.corefile"), ""));
        assert!(!is_corefile(Path::new("corefile.yaml"), ".:53 {\n}"));
    }
}
