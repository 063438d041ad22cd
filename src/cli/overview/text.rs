//! The opening lines of an audit.

use std::fmt;

use super::{CacheFacts, GivenFacts, Guard, Overview, PodFacts, ProviderFacts, ServiceFacts, ZoneFacts};
use crate::dns::KUBELET_CONFIG;
use crate::dns::routes::ROOT;
use crate::text::printable;

/// How many pods, and how many zones, the text shows. The JSON lists them all.
const MAX_SHOWN: usize = 10;

impl fmt::Display for Overview {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let given = self.given.iter().map(GivenFacts::line);
        for line in given.chain(self.caches.iter().flat_map(CacheFacts::lines)) {
            writeln!(f, "{}", printable(&line))?;
        }
        if self.services.is_empty() {
            writeln!(f, "No DNS Service was found.")?;
        }
        for line in self.services.iter().flat_map(ServiceFacts::lines) {
            writeln!(f, "{}", printable(&line))?;
        }
        f.write_str(match self.guard {
            Guard::NotInstalled => "Guard: not installed",
            Guard::Reached => "Guard: installed, and the API server reaches it",
            Guard::NotReached => "Guard: installed, and NOT reached",
            Guard::NotTried => "Guard: installed",
            Guard::Unknown => "Guard: unknown",
        })?;
        let causes = self.causes.lines(self.guard != Guard::NotInstalled);
        causes.iter().try_for_each(|line| write!(f, "\n{}", printable(line)))
    }
}

impl GivenFacts {
    fn line(&self) -> String {
        let domain = self.domain.as_deref().map_or("no domain".to_owned(), |it| format!("the domain {it}"));
        format!("Pods are given {} and {domain}, says {KUBELET_CONFIG}", addresses(&self.addresses))
    }
}

impl CacheFacts {
    fn lines(&self) -> Vec<String> {
        let ProviderFacts { key, images, ready, .. } = &self.server;
        let own = format!(
            "Node cache {key} ({}): {}, {ready} Ready",
            addresses(&self.addresses),
            images.join(", ")
        );
        [own].into_iter().chain(self.server.details().map(|line| format!("  {line}"))).collect()
    }
}

impl ServiceFacts {
    fn lines(&self) -> Vec<String> {
        let mut lines =
            vec![format!("{} ({}) selects {}", self.key, addresses(&self.addresses), self.selector)];
        for provider @ ProviderFacts { key, images, release, ready, .. } in &self.providers {
            let release =
                release.as_ref().map_or("no known CoreDNS release".to_owned(), |it| format!("CoreDNS {it}"));
            lines.push(format!("  {key}: {release} ({}), {ready} Ready", images.join(", ")));
            lines.extend(provider.details().map(|line| format!("    {line}")));
        }
        lines.extend(first_few(&self.pods, PodFacts::line).map(|line| format!("  {line}")));
        lines
    }
}

impl ProviderFacts {
    fn details(&self) -> impl Iterator<Item = String> {
        let configuration = self.configuration.iter().map(|key| format!("Reads {key}"));
        let domains = (!self.domains.is_empty())
            .then(|| format!("Answers for the Services in {}", self.domains.join(", ")));
        let autoscalers = self.autoscalers.iter().map(|key| format!("Scaled by {key}"));
        let (named, root) = self.zones.split_at(self.zones.partition_point(|zone| zone.name != ROOT));
        let zones = first_few(named, ZoneFacts::line).chain(root.iter().map(ZoneFacts::line));
        configuration.chain(domains).chain(zones).chain(autoscalers)
    }
}

impl ZoneFacts {
    fn line(&self) -> String {
        let name = if self.name == ROOT { "other names" } else { &self.name };
        match &self.servers[..] {
            [] => format!("Answers for {name}"),
            servers => format!("Forwards {name} to {}", servers.join(", ")),
        }
    }
}

impl PodFacts {
    fn line(&self) -> String {
        let role = match self.control_plane {
            Some(true) => " (control plane)",
            Some(false) => " (worker)",
            None => "",
        };
        let state = if self.ready { "Ready" } else { "not Ready" };
        format!("Pod {}: {state} on {}{role}", self.name, self.node.as_deref().unwrap_or("no node"))
    }
}

fn addresses(all: &[impl ToString]) -> String {
    let all: Vec<_> = all.iter().map(ToString::to_string).collect();
    if all.is_empty() { "no address".to_owned() } else { all.join(", ") }
}

fn first_few<T>(all: &[T], line: fn(&T) -> String) -> impl Iterator<Item = String> {
    let rest = (all.len() > MAX_SHOWN)
        .then(|| format!("and {} more, which --output json lists", all.len() - MAX_SHOWN));
    all.iter().take(MAX_SHOWN).map(line).chain(rest)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::dns::DnsPath;
    use crate::fixtures::Cluster;

    #[test]
    fn the_whole_path_is_shown_in_the_order_of_a_query() {
        let cluster =
            Cluster::healthy().with_cache().with_given("169.254.20.10", "cluster.local").with_autoscaler();
        let cluster = cluster.with_revision("coredns-1", 1);
        let store = cluster.store();
        let overview =
            Overview::of(&DnsPath::new(&store, &cluster.policy), Guard::NotInstalled, Default::default());
        insta::assert_snapshot!(format!("{overview}\n\n{}", serde_json::json!(overview)));
    }
}
