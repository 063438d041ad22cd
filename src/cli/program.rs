//! What the user types to run this program.

use std::path::Path;

/// krew installs it under the plugin's name alone, so help and hints must not say `dnsguard` then.
pub fn name() -> &'static str {
    let is_plugin = std::env::args_os().next().is_some_and(|it| Path::new(&it).ends_with("kubectl-dnsguard"));
    if is_plugin { "kubectl dnsguard" } else { "dnsguard" }
}
