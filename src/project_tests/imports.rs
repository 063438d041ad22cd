//! Imports run one way: down the layers, and with no cycle among the children of any module.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

/// From the top. A module may import those of lower layers, and later ones of its own.
const LAYERS: &[&[&str]] = &[
    &["fuzzing", "cli", "server"],
    &["history"],
    &["cluster", "manifests"],
    &["admission"],
    &["engine"],
    &["placement", "rules"],
    &["dns", "network"],
    &["policy"],
    &["objects", "corefile"],
    &["pki", "tasks", "text"],
];

type ModulePath = Vec<String>;

/// The words and punctuation of the code, without comments and tests.
fn tokens(source: &str) -> Vec<String> {
    let code = source.split("#[cfg(test)]\nmod tests {").next().unwrap_or_default();
    let lines = code.lines().filter(|line| !line.trim_start().starts_with("//"));
    let spaced = lines.collect::<Vec<_>>().join(" ").replace("::", " § ");
    let pieces = spaced.split_inclusive(|c: char| !c.is_alphanumeric() && c != '_');
    let split = pieces.flat_map(|piece| {
        <[&str; 2]>::from(
            piece.split_at(piece.trim_end_matches(|c: char| !c.is_alphanumeric() && c != '_').len()),
        )
    });
    split.map(str::trim).filter(|token| !token.is_empty()).map(str::to_owned).collect()
}

/// Reads one path or tree of paths, such as `a::{b, c::d}`, and returns how many tokens it has.
fn expand(tokens: &[String], prefix: &[String], paths: &mut Vec<ModulePath>) -> usize {
    if tokens[0] == "{" {
        let mut at = 1;
        while tokens[at] != "}" {
            at += expand(&tokens[at..], prefix, paths);
            at += tokens[at..].iter().position(|token| token == "," || token == "}").unwrap();
            at += usize::from(tokens[at] == ",");
        }
        return at + 1;
    }
    let path = [prefix, &tokens[..1]].concat();
    if tokens.get(1).is_some_and(|token| token == "§") {
        return 2 + expand(&tokens[2..], &path, paths);
    }
    paths.push(path);
    1
}

/// For each module, the absolute paths that it names.
fn references() -> BTreeMap<ModulePath, Vec<ModulePath>> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let files = walkdir::WalkDir::new(&root).into_iter().map(|entry| entry.unwrap().into_path());
    let modules = files.filter(|file| file.extension().is_some_and(|it| it == "rs")).filter_map(|file| {
        let relative = file.strip_prefix(&root).unwrap().with_extension("");
        let module: ModulePath = relative
            .iter()
            .map(|part| part.to_str().unwrap().to_owned())
            .filter(|part| part != "mod")
            .collect();
        let is_test = |part: &String| {
            ["tests", "fixtures", "project_tests", "differential", "lib", "main"].contains(&part.as_str())
        };
        (!module.iter().any(is_test)).then(|| (module, tokens(&std::fs::read_to_string(file).unwrap())))
    });
    let absolute = |module: &ModulePath, path: ModulePath| {
        let ups = path.iter().take_while(|part| *part == "super").count();
        match path[0].as_str() {
            "crate" => path[1..].to_vec(),
            "self" => [&module[..], &path[1..]].concat(),
            _ => [&module[..module.len() - ups], &path[ups..]].concat(),
        }
    };
    let named = modules.map(|(module, tokens)| {
        let (mut paths, mut at) = (Vec::new(), 1);
        while at + 1 < tokens.len() {
            let starts = tokens[at - 1] == "use"
                || (["crate", "super"].contains(&tokens[at].as_str()) && tokens[at + 1] == "§");
            at += if starts && tokens[at] != "<" { expand(&tokens[at..], &[], &mut paths) } else { 1 };
        }
        let paths = paths.into_iter().map(|path| absolute(&module, path)).collect();
        (module, paths)
    });
    named.collect()
}

/// The edges between sibling modules. An item that a parent re-exports counts for the child that it comes from.
fn sibling_edges() -> BTreeSet<(ModulePath, ModulePath)> {
    let references = references();
    let origin = |path: &ModulePath| {
        let (item, parent) = path.split_last()?;
        let is_its_source =
            |it: &&ModulePath| it.len() > path.len() && it.starts_with(parent) && it.last() == Some(item);
        references.get(parent)?.iter().find(is_its_source).cloned()
    };
    let edges = references
        .iter()
        .flat_map(|(from, paths)| paths.iter().map(move |path| (from, path)))
        .filter_map(|(from, path)| {
            let to = origin(path).unwrap_or_else(|| path.clone());
            let shared = from.iter().zip(&to).take_while(|(a, b)| a == b).count();
            let edge = (from.get(..=shared)?.to_vec(), to.get(..=shared)?.to_vec());
            references.contains_key(&edge.1).then_some(edge)
        });
    edges.collect()
}

#[test]
fn imports_go_down_the_layers() {
    let rank = |module: &str| {
        LAYERS.concat().iter().position(|it| *it == module).unwrap_or_else(|| panic!("{module} has no layer"))
    };
    let edges = sibling_edges();
    assert!(edges.contains(&(vec!["engine".into()], vec!["rules".into()])), "the imports were not read");
    let upward: Vec<_> =
        edges.iter().filter(|(from, to)| from.len() == 1 && rank(&from[0]) > rank(&to[0])).collect();
    assert!(upward.is_empty(), "{upward:?}");
}

#[test]
fn no_rule_imports_another() {
    let is_rule = |module: &ModulePath| matches!(&module[..], [top, name] if top == "rules" && crate::rules::ids().contains(&&*name.replace('_', "-")));
    let between_rules: Vec<_> = sibling_edges().into_iter().filter(|(_, to)| is_rule(to)).collect();
    assert!(between_rules.is_empty(), "{between_rules:?}");
}

#[test]
fn siblings_form_no_cycle() {
    let mut edges = sibling_edges();
    loop {
        let (importers, imported): (BTreeSet<_>, BTreeSet<_>) = edges.iter().cloned().unzip();
        let count = edges.len();
        edges.retain(|(from, to)| imported.contains(from) && importers.contains(to));
        if edges.len() == count {
            break;
        }
    }
    let cycles: Vec<_> =
        edges.iter().map(|(from, to)| format!("{} -> {}", from.join("::"), to.join("::"))).collect();
    assert!(cycles.is_empty(), "{cycles:#?}");
}
