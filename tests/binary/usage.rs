//! Arguments.

use crate::check::with_typo;
use crate::program::Folder;

#[test]
fn the_version_is_the_crates() {
    Folder::new().run("--version").assert_prints(0, env!("CARGO_PKG_VERSION"));
}

#[test]
fn an_unknown_command_exits_2() {
    Folder::new().with("stdin", "").run("serf").assert_could_not_run("serve");
}

#[test]
fn as_a_kubectl_plugin_it_names_the_command_that_the_user_has() {
    let folder = Folder::new().with("dns.yaml", with_typo());
    let run = |arguments| folder.run_as("bin/kubectl-dnsguard", &[], arguments);
    run("audit --help").assert_prints(0, "Usage: kubectl dnsguard audit");
    run("check dns.yaml").assert_prints(1, "`kubectl dnsguard explain broken-config`");
    folder.run("audit --help").assert_prints(0, "Usage: dnsguard audit");
}
