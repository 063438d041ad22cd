//! What CoreDNS would find around it: files and environment variables.

/// The caller's view of where CoreDNS runs. Paths are absolute and clean.
pub trait Container {
    fn entry(&self, path: &str) -> Lookup<'_>;

    /// The names in a directory, which are none if it is missing; `None` if they are unknown.
    fn list(&self, directory: &str) -> Option<Vec<&str>>;

    /// A variable's value, which is empty if it is unset; `None` if it is unknown.
    fn variable(&self, name: &str) -> Option<&str>;

    /// Whether the container's look-up budget is spent, so that every answer is now "unknown".
    fn is_exhausted(&self) -> bool {
        false
    }

    fn working_directory(&self) -> &str {
        "/"
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lookup<'a> {
    File(&'a str),
    Directory,
    Missing,
    Unknown,
}

/// A container of which nothing is known.
#[cfg(test)]
pub struct Unknown;

#[cfg(test)]
impl Container for Unknown {
    fn entry(&self, _: &str) -> Lookup<'_> {
        Lookup::Unknown
    }

    fn list(&self, _: &str) -> Option<Vec<&str>> {
        None
    }

    fn variable(&self, _: &str) -> Option<&str> {
        None
    }
}

/// `path` as seen from `directory`, absolute and without `.`, `..` or repeated slashes.
pub fn resolve_path(directory: &str, path: &str) -> String {
    let directory = if path.starts_with('/') { "" } else { directory };
    let mut resolved = String::with_capacity(directory.len() + path.len() + 2);
    for part in directory.split('/').chain(path.split('/')) {
        match part {
            "" | "." => {}
            ".." => resolved.truncate(resolved.rfind('/').unwrap_or(0)),
            _ => resolved.extend(["/", part]),
        }
    }
    if resolved.is_empty() { "/".to_owned() } else { resolved }
}

/// The paths that a pattern with at most one `*` and one `?` matches, in order; `None` if they are unknown.
/// Each name that is looked at is added to `work`.
pub fn glob(container: &dyn Container, pattern: &str, work: &mut usize) -> Option<Vec<String>> {
    let mut paths = vec![String::new()];
    for part in pattern.split('/').skip(1) {
        *work += paths.len() * (part.len() + 1);
        if !part.contains(['*', '?']) {
            paths.iter_mut().for_each(|path| path.extend(["/", part]));
            continue;
        }
        let mut matched = Vec::new();
        for directory in &paths {
            let mut names = container.list(if directory.is_empty() { "/" } else { directory })?;
            *work += names.iter().map(|name| name.len() + 16).sum::<usize>();
            names.retain(|name| matches(part, name));
            names.sort_unstable();
            matched.extend(names.iter().map(|name| format!("{directory}/{name}")));
        }
        paths = matched;
    }
    paths.retain(|path| container.entry(path) != Lookup::Missing);
    Some(paths)
}

fn matches(pattern: &str, name: &str) -> bool {
    let same = |(wanted, found)| wanted == '?' || wanted == found;
    let (head, tail) = pattern.split_once('*').unwrap_or((pattern, ""));
    let (needed, length) = (head.chars().count() + tail.chars().count(), name.chars().count());
    (length == needed || length > needed && pattern.contains('*'))
        && head.chars().zip(name.chars()).all(same)
        && tail.chars().rev().zip(name.chars().rev()).all(same)
}
