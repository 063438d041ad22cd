//! Arguments.

use crate::program::Folder;

#[test]
fn the_version_is_the_crates() {
    Folder::new().run("--version").assert_prints(0, env!("CARGO_PKG_VERSION"));
}

#[test]
fn an_unknown_command_exits_2() {
    Folder::new().with("stdin", "").run("serf").assert_could_not_run("serve");
}
