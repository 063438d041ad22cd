//! Corefiles, as CoreDNS reads them: will this one load, and will it serve the cluster?
//!
//! ```text
//! text ─> lexer ─> imports ─> parser ─> plugins ─> blocks ─> duplicates, serving, routes
//!                                          ^
//!                   forms ─> grammar ─> table
//! ```
//!
//! The parser and the plugins' readers follow CoreDNS's own, quirks included, because a file that CoreDNS loads
//! must never be called unloadable. Unlike CoreDNS they go on after a fault. What lies outside the text comes
//! from a [`Container`], and what that does not know never makes a fault certain.

mod address;
mod block;
mod budget;
mod build;
mod chain;
mod container;
#[cfg(test)]
mod differential;
mod duplicates;
mod environment;
mod fault;
mod forms;
mod grammar;
mod imports;
mod input;
mod lexer;
mod parser;
mod pattern;
mod plugins;
mod quoted;
mod release;
mod routes;
pub mod secrets;
mod serving;
mod spelling;
mod table;
#[cfg(test)]
mod tests;
mod zone;

pub use address::split_host_port;
pub use block::Watches;
pub use build::Build;
pub use container::{Container, Lookup, resolve_path};
use fault::Faults;
pub use fault::{Certainty, Fault, Topic};
pub use forms::BOOLEANS;
pub use forms::numbers::seconds;
pub use input::Input;
pub use quoted::Quoted;
pub use release::Release;
pub use serving::{Expectations, Probe};
pub use spelling::{did_you_mean, nearest};

#[derive(Debug, Default)]
pub struct Report {
    /// Faults that stop the file loading come first, in the order of the text. Each has a different cause.
    pub faults: Vec<Fault>,
    /// A fault kept part of the file from being read, so mending it may uncover others.
    pub cut_short: bool,
    /// What the `kubernetes` plugin watches, or may watch, with the pod's own credentials.
    pub watches: Option<Watches>,
    /// The domains that the `kubernetes` plugin answers for. Empty unless all are known.
    pub domains: Vec<String>,
    /// Each zone that a plugin other than `kubernetes` answers for, with the servers that it is forwarded to, as
    /// written: none for a `file` or `hosts` zone. Sorted, in lower case, with no final dot, and the root as `.`.
    pub forwards: Vec<(String, Vec<String>)>,
    /// A `rewrite` may turn the names of one domain into those of another.
    pub rewrites_domains: bool,
    /// Part of the file is unread or unknown, so `forwards` may lack something.
    pub is_partial: bool,
    /// The first name that `hosts` has a record for in the Corefile itself.
    pub inline_host: Option<String>,
    /// The files that `hosts` reads, as written.
    pub hosts_files: Vec<String>,
    pub has_lameduck: bool,
}

impl Report {
    /// Whether the whole file is known, and has no certain fault.
    pub fn is_sound(&self) -> bool {
        !self.is_partial && self.faults.iter().all(|fault| fault.certainty > Certainty::NewerName)
    }
}

/// Every fault of a Corefile; with a `cluster`, also those that keep it from serving that cluster.
pub fn check(input: &Input, cluster: Option<&Expectations>) -> Report {
    let mut faults = Faults::new(input.path, input.text);
    let blocks = parser::parse(input, &mut faults);
    duplicates::check(&blocks, input.build, &mut faults);
    if let Some(cluster) = cluster {
        serving::check(&blocks, cluster, &mut faults);
    }
    let watches = blocks.iter().filter_map(|block| block.kubernetes.as_ref()?.watches).reduce(Watches::union);
    let cut_short = faults.is_cut_short();
    let is_unread =
        || cut_short || blocks.iter().any(|block| block.has_unknown_part && block.kubernetes.is_none());
    let watches = watches.or_else(|| is_unread().then_some(Watches::USUAL));
    let domains = if cut_short { Vec::new() } else { routes::domains(&blocks) };
    let (forwards, is_whole) = routes::forwards(&blocks);
    let is_partial = cut_short || !is_whole;
    let rewrites_domains = routes::rewrites_domains(&blocks);
    let hosts = || blocks.iter().filter_map(|block| block.hosts.as_deref());
    let inline_host = hosts().find_map(|hosts| Some(hosts.first_name.as_ref()?.to_string()));
    let files = hosts().filter_map(|hosts| Some(hosts.file.as_ref()?.to_string()));
    let hosts_files = files.take(zone::MAX_COMPARED).collect();
    let has_lameduck = blocks.iter().flat_map(|block| &block.http_listeners).any(|it| it.has_lameduck);
    drop(blocks);
    Report {
        cut_short,
        faults: faults.finish(),
        watches,
        domains,
        forwards,
        rewrites_domains,
        is_partial,
        inline_host,
        hosts_files,
        has_lameduck,
    }
}

/// The faults of a Corefile that has no pod around it, so that every file and variable is unknown.
#[cfg(test)]
pub fn check_alone(text: &str, build: Build) -> Vec<Fault> {
    let container = &container::Unknown;
    check(&Input { path: "/Corefile", text, build, default_port: Some(53), container }, None).faults
}
