//! Cluster DNS as a Helm release of two objects, which forwards to a server on the node.

use crate::node::Node;
use crate::support::objects::{DNS_DEPLOYMENT, DNS_PODS};
use crate::support::{Process, ROOT, eventually};

pub const OUTSIDE_NAME: &str = "example.com";
pub const OUTSIDE_ADDRESS: &str = "198.51.100.7";
/// The chart's default.
pub const UPSTREAM: &str = "192.0.2.1:5301";
/// Nothing listens on this port of the node.
pub const DEAD_UPSTREAM: &str = "192.0.2.1:5302";

/// It gives every name the same address.
pub fn start_upstream(node: &Node) -> Process {
    let template = format!("template IN A {{\n answer \"{{{{ .Name }}}} 5 IN A {OUTSIDE_ADDRESS}\"\n}}");
    node.plane.write("upstream.conf", format!(".:5301 {{\n{template}\n}}\n"));
    node.plane.spawn("coredns", "-conf upstream.conf")
}

/// Takes over the objects that `Node::install_coredns` made.
pub fn install(node: &Node) {
    upgrade(node, "--install --take-ownership --force-conflicts");
}

/// Releases the chart, and waits until only its pods are left.
pub fn upgrade(node: &Node, flags: &str) {
    node.run("helm", &format!("upgrade {} --reset-values {flags}", chart(node))).succeeded();
    node.api.wait_for_rollout(DNS_DEPLOYMENT);
    eventually("only the new DNS pods are left", || node.api.list(DNS_PODS).len() == 2);
}

/// The chart's manifests with these flags.
pub fn render(node: &Node, flags: &str) -> String {
    node.run("helm", &format!("template {} {flags}", chart(node))).text()
}

pub fn outside_name_resolves(node: &Node) -> bool {
    let query = format!("@10.96.0.10 {OUTSIDE_NAME} +short +tries=1 +timeout=3");
    node.run("dig", &query).output.trim() == OUTSIDE_ADDRESS
}

fn chart(node: &Node) -> String {
    format!("dns '{ROOT}/tests/node/release' --set image={}", node.coredns_image())
}
