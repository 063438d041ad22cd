//! All that is known of CoreDNS's plugins and releases. A new release is added here and nowhere else.

mod answers;
pub mod chain;
pub mod changes;
mod known_faults;
pub mod node_cache;
mod queries;
mod rewrite;
mod server;
mod usual;
mod values;

use super::grammar::Plugin;
use super::release::Release;

/// The releases that the table is exact for.
pub const OLDEST: Release = Release::new(1, 6, 0);
pub const NEWEST: Release = Release::new(1, 14, 7);

/// The plugins that clusters use most, which is why they are searched first.
pub static USUAL: &[Plugin] = usual::PLUGINS;

/// A block's plugins are read in this order: `kubernetes` and `template` before those that look back at them.
pub fn plugins() -> impl Iterator<Item = &'static Plugin> + Clone {
    [USUAL, answers::PLUGINS, queries::PLUGINS, server::PLUGINS].into_iter().flatten()
}
