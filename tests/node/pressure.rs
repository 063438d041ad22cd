//! Every flood, one after another, against a pod that the kernel holds to the chart's memory limit.

use std::net::{IpAddr, SocketAddr};

use serde_json::Value;

use crate::GUARD_PODS;
use crate::node::Node;
use crate::support::floods::{OF_CALLERS, OF_WRITERS, Target};
use crate::support::https::Client;
use crate::support::{Guard, eventually, usage};

const LIMIT: usize = 256 << 20;

pub fn no_flood_reaches_the_memory_limit(node: &Node) {
    let pod = node.api.list(GUARD_PODS).remove(0);
    let address: IpAddr = pod["status"]["podIP"].as_str().unwrap().parse().unwrap();
    let [webhook, admin] = [10250, 8080].map(|port| SocketAddr::new(address, port));
    let target = Target { api: &node.api, client: Client::of_release(&node.api, webhook), admin };
    // The second time, the callers meet a state that is as large as it can be.
    for (name, flood) in [&OF_CALLERS[..], &OF_WRITERS, &OF_CALLERS].concat() {
        flood(&target);
        target.wait_until_it_judges();
        println!("After {name}, the peak is {:.0} MiB.", peak_mib(node));
    }

    node.run("kubectl", "--namespace dnsguard rollout restart deployment dnsguard").succeeded();
    node.api.wait_for_rollout(Guard::DEPLOYMENT);
    eventually("the old pods are gone", || node.api.list(GUARD_PODS).len() == 2);
    target.wait_until_it_judges();
    println!("In fresh pods it is {:.0} MiB.", peak_mib(node));
}

/// Of the larger pod, once it is clear that both are under the limit and were never killed.
fn peak_mib(node: &Node) -> f64 {
    let peak = |pod: Value| {
        let container = &pod["status"]["containerStatuses"][0];
        assert_eq!(container["restartCount"], 0, "{container}");
        let id = container["containerID"].as_str().unwrap();
        let cgroup = node.cgroup_of(id);
        let is_limit = |line: &str| line.starts_with("memory.") && line.contains(&LIMIT.to_string());
        assert!(cgroup.lines().any(is_limit), "{cgroup}");
        usage::peak_mib(node.pid_of(id).parse().unwrap())
    };
    node.api.list(GUARD_PODS).into_iter().map(peak).fold(0.0, f64::max)
}
