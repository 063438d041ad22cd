//! The packaged crate, and the image's build, get every file that the code includes.

use std::fs;
use std::path::Path;
use std::process::Command;

#[test]
fn every_included_file_is_in_the_crate_and_in_the_images_context() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).canonicalize().unwrap();
    let mut cargo = Command::new(env!("CARGO"));
    let listing =
        cargo.args(["package", "--list", "--allow-dirty", "--offline"]).current_dir(&root).output().unwrap();
    assert!(listing.status.success(), "{}", String::from_utf8_lossy(&listing.stderr));
    let listing = String::from_utf8(listing.stdout).unwrap();
    let packaged: Vec<_> = listing.lines().map(Path::new).collect();
    let ignore = fs::read_to_string(root.join(".dockerignore")).unwrap();
    let sent: Vec<_> = ignore.lines().filter_map(|line| line.strip_prefix('!')).collect();

    let mut included = Vec::new();
    for source in packaged.iter().filter(|path| path.extension().is_some_and(|it| it == "rs")) {
        let text = fs::read_to_string(root.join(source)).unwrap();
        let calls = ["str", "bytes"]
            .into_iter()
            .flat_map(|kind| text.split(&format!("include_{kind}!(")).skip(1).collect::<Vec<_>>());
        let folder = root.join(source.parent().unwrap());
        included
            .extend(calls.map(|call| folder.join(call.split('"').nth(1).unwrap()).canonicalize().unwrap()));
    }
    assert!(!included.is_empty());
    for file in included.iter().map(|file| file.strip_prefix(&root).unwrap()) {
        assert!(packaged.contains(&file), "add {} to `include` in Cargo.toml", file.display());
        assert!(sent.iter().any(|it| file.starts_with(it)), "let {} past .dockerignore", file.display());
    }
}
