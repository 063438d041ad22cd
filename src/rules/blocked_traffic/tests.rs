use serde_json::{Value, json};

use super::messages::ID;
use crate::engine::Change;
use crate::fixtures::{Cluster, Found, decode, merged, named};

fn policy(namespace: &str, name: &str, spec: Value) -> Value {
    json!({"kind": "NetworkPolicy", "metadata": {"namespace": namespace, "name": name}, "spec": spec})
}

fn both(port: Value) -> Value {
    json!([{"port": port, "protocol": "UDP"}, {"port": port, "protocol": "TCP"}])
}

fn ingress(rules: Value) -> Found {
    Cluster::healthy().write(policy("kube-system", "fence", json!({"ingress": rules})))
}

fn egress(namespace: &str, rules: Value) -> Value {
    policy(namespace, "fence", json!({"policyTypes": ["Egress"], "egress": rules}))
}

fn dns_peer() -> Value {
    json!({
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "kube-system"}},
        "podSelector": {"matchLabels": {"k8s-app": "kube-dns"}},
    })
}

#[test]
fn denying_all_ingress_is_one_warning() {
    assert_eq!(ingress(json!([])).warned(ID).saying("UDP and TCP").0.len(), 1);
}

#[test]
fn a_policy_for_other_pods_is_harmless() {
    let spec = json!({"podSelector": {"matchLabels": {"app": "web"}}, "policyTypes": ["Ingress", "Egress"]});
    for namespace in ["kube-system", "team"] {
        Cluster::healthy().write(policy(namespace, "web", spec.clone())).quiet();
    }
}

#[test]
fn a_port_may_be_opened_by_number_name_range_or_not_naming_one() {
    let range = |protocol| json!({"port": 1, "endPort": 1023, "protocol": protocol});
    let named = json!([{"port": "dns", "protocol": "UDP"}, {"port": "dns-tcp"}]);
    for ports in [both(json!(53)), named, json!([range("UDP"), range("TCP")]), both(json!(null)), json!([])] {
        ingress(json!([{"ports": ports}])).quiet();
    }
    ingress(json!([{"ports": [{"port": 53}]}])).warned(ID).saying("over UDP from");
    ingress(json!([{"ports": [{"port": 53, "protocol": "UDP"}]}])).warned(ID).saying("over TCP from");
}

#[test]
fn every_namespace_must_be_let_in() {
    ingress(json!([{"from": [{"namespaceSelector": {}}]}])).quiet();
    ingress(json!([{"from": [{"ipBlock": {"cidr": "0.0.0.0/0"}}]}])).quiet();
    ingress(json!([{"from": [{"podSelector": {}}]}])).warned(ID);
}

#[test]
fn each_protocol_has_its_own_peers() {
    for (wide, narrow) in [("UDP", "TCP"), ("TCP", "UDP")] {
        let rule = |protocol, peer| json!({"ports": [{"port": 53, "protocol": protocol}], "from": [peer]});
        let rules = [rule(wide, json!({"namespaceSelector": {}})), rule(narrow, json!({"podSelector": {}}))];
        ingress(json!(rules)).warned(ID).saying(&format!("over {narrow} from"));
    }
}

#[test]
fn policies_are_taken_together() {
    let cluster = Cluster::healthy().with(policy(
        "team",
        "dns",
        json!({"egress": [{"to": [dns_peer()], "ports": both(json!(53))}]}),
    ));
    cluster.write(egress("team", json!([]))).quiet();
    cluster.write(egress("other", json!([]))).warned(ID);
    cluster.with(egress("team", json!([]))).delete("NetworkPolicy", "dns").warned(ID);
}

#[test]
fn an_egress_peer_must_take_in_the_dns_pods() {
    let to = |peer| Cluster::healthy().write(egress("team", json!([{"to": [peer]}])));
    to(json!({"ipBlock": {"cidr": "10.96.0.0/12"}})).quiet();
    to(json!({"ipBlock": {"cidr": "0.0.0.0/0", "except": ["10.0.0.0/8"]}})).warned(ID);
    to(json!({"podSelector": {"matchLabels": {"k8s-app": "kube-dns"}}})).warned(ID);
}

#[test]
fn it_is_the_target_port_that_must_be_open() {
    let ports = ["UDP", "TCP"].map(|protocol| json!({"port": 53, "targetPort": 8053, "protocol": protocol}));
    let cluster = Cluster::healthy().patched("Service", "kube-dns", json!({"spec": {"ports": ports}}));
    cluster.write(egress("team", json!([{"ports": both(json!(53))}]))).warned(ID).saying("port 8053");
    cluster.write(egress("team", json!([{"ports": both(json!(8053))}]))).quiet();
}

#[test]
fn the_dns_pods_must_reach_the_api_server_and_their_upstreams() {
    let opening = |ports| {
        Cluster::healthy().write(egress("kube-system", json!([{"ports": both(json!(53))}, {"ports": ports}])))
    };
    opening(json!([{"port": 6443}])).quiet();
    opening(json!([{"port": 80}])).warned(ID).saying("the API server");
    Cluster::healthy()
        .write(egress("kube-system", json!([{"to": [dns_peer()]}])))
        .warned(ID)
        .saying("upstream resolvers");
}

#[test]
fn relabelling_the_provider_out_of_a_policy_is_noticed_too() {
    let tier = |tier| json!({"spec": {"template": {"metadata": {"labels": {"tier": tier}}}}});
    let peer = json!({"namespaceSelector": {}, "podSelector": {"matchLabels": {"tier": "core"}}});
    let cluster = Cluster::healthy()
        .patched("Deployment", "coredns", tier("core"))
        .with(egress("team", json!([{"to": [peer]}])));
    cluster.patch("Deployment", "coredns", tier("edge")).warned(ID);
}

fn with_teams(count: usize) -> Cluster {
    let team =
        |n| json!({"kind": "Namespace", "metadata": {"name": format!("team-{n}"), "labels": {"tier": "a"}}});
    (0..count).map(team).fold(Cluster::healthy(), Cluster::with)
}

fn from_namespaces(requirements: impl IntoIterator<Item = Value>) -> Value {
    let peer = |it| json!({"namespaceSelector": {"matchExpressions": [it]}});
    let peers: Vec<_> = requirements.into_iter().map(peer).collect();
    policy("kube-system", "fence", json!({"ingress": [{"from": peers}]}))
}

#[test]
fn shutting_one_more_namespace_out_is_news_and_letting_one_in_is_not() {
    let letting_in = |names: &[&str]| {
        from_namespaces([json!({"key": "kubernetes.io/metadata.name", "operator": "In", "values": names})])
    };
    with_teams(3).write(letting_in(&["team-2", "team-1", "team-0", "kube-system", "default"])).quiet();
    let cluster = with_teams(3).with(letting_in(&["team-0", "team-2"]));
    cluster.write(letting_in(&["team-0"])).warned(ID);
    cluster.write(letting_in(&["team-0", "team-2", "default"])).quiet();
}

#[test]
fn selectors_that_would_take_too_long_to_compare_are_said_to_be_unchecked() {
    let having =
        |count| from_namespaces((0..count).map(|n| json!({"key": format!("k{n}"), "operator": "Exists"})));
    with_teams(400).write(having(200)).warned(ID).saying("keeps DNS queries");
    with_teams(400).write(merged(having(3000), json!({"spec": {"ingress": [having(3000)["spec"]["ingress"][0], {"from": [{"namespaceSelector": {}}]}]}}))).warned(ID).saying("was not checked");
}

#[test]
fn a_policy_that_is_too_large_to_keep_silences_its_own_namespace_only() {
    let wide = json!({"egress": [{"to": vec![json!({"podSelector": {}}); 50_000]}]});
    let cluster = Cluster::healthy().with(policy("team", "wide", wide));
    let creation =
        |namespace| Change::Write { old: None, new: Some(decode(&egress(namespace, json!([]))).into()) };
    let (own, other) =
        (cluster.verdict(creation("team"), |_| ()), cluster.verdict(creation("other"), |_| ()));
    assert!(own.notices[0].starts_with("NetworkPolicy team/wide is past") && other.notices.is_empty());
    Found::from(own).quiet();
    Found::from(other).warned(ID);
}

#[test]
fn egress_to_a_node_cache_takes_its_address() {
    let to = |peer: Value| {
        let ports = ["UDP", "TCP"].map(|protocol| json!({"port": 53, "protocol": protocol}));
        let spec = json!({"policyTypes": ["Egress"], "egress": [{"to": [peer], "ports": ports}]});
        json!({"kind": "NetworkPolicy", "metadata": {"name": "dns", "namespace": "shop"}, "spec": spec})
    };
    let (pods, cluster) = (to(json!({"namespaceSelector": {}})), Cluster::healthy().with_cache());
    cluster.write(pods.clone()).warned(ID).saying("169.254.20.10/32");
    cluster.write(to(json!({"ipBlock": {"cidr": "169.254.20.10/32"}}))).quiet();
    assert_eq!(cluster.write(to(json!({"podSelector": {}}))).warned(ID).0.len(), 1);

    let set = cluster.get("DaemonSet", "cache");
    cluster.without("DaemonSet", "cache").with(pods.clone()).write(set).warned(ID);
    Cluster::healthy().with_plain_cache().with_given("10.96.0.10", "cluster.local").write(pods).quiet();
}

#[test]
fn a_namespaces_labels_decide_what_a_policy_lets_through() {
    let labelled = |name| json!({"kind": "Namespace", "metadata": {"name": name, "labels": {"role": "dns"}}});
    let peer = json!({"namespaceSelector": {"matchLabels": {"role": "dns"}}});
    let cluster =
        || ["kube-system", "default"].map(labelled).into_iter().fold(Cluster::healthy(), Cluster::with);
    let fences = [
        ("kube-system", egress("default", json!([{"to": [peer]}]))),
        ("default", policy("kube-system", "fence", json!({"ingress": [{"from": [peer]}]}))),
    ];
    for (namespace, fence) in fences {
        let relabel = |labels| {
            cluster().with(fence.clone()).patch(
                "Namespace",
                namespace,
                json!({"metadata": {"labels": labels}}),
            )
        };
        relabel(json!({"role": null})).warned(ID);
        relabel(json!({"team": "platform"})).quiet();
    }
}

/// A cluster whose API server is on `control-plane-1`, with a Ready agent of this name.
fn enforced_by(agent: &str, image: &str) -> Cluster {
    let container =
        json!({"name": agent, "image": image, "env": [{"name": "DATASTORE_TYPE", "value": "kubernetes"}]});
    let pod = json!({"spec": {"hostNetwork": true, "containers": [container]}});
    let set =
        merged(named("DaemonSet", agent), json!({"spec": {"template": pod}, "status": {"numberReady": 3}}));
    let slice = json!({
        "kind": "EndpointSlice", "metadata": {"name": "kubernetes", "namespace": "default"},
        "endpoints": [{"addresses": ["192.0.2.10"]}], "ports": [{"port": 6443}],
    });
    let address = json!({"status": {"addresses": [{"address": "192.0.2.10"}]}});
    with_teams(2).with(set).with(slice).with(named("ConfigMap", "cilium-config")).patched(
        "Node",
        "control-plane-1",
        address,
    )
}

fn custom(api_version: &str, kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "namespace": "kube-system"}, "spec": spec})
}

#[test]
fn a_lost_cluster_is_denied_only_while_a_known_agent_enforces() {
    let deny = || policy("kube-system", "deny", json!({}));
    let cilium = || enforced_by("cilium-agent", "cilium/cilium:v1.19.0");
    cilium().write(deny()).denied(ID);
    cilium().patched("DaemonSet", "cilium-agent", json!({"status": null})).write(deny()).warned(ID);
    cilium()
        .patched("ConfigMap", "cilium-config", json!({"data": {"policy-audit-mode": "true"}}))
        .write(deny())
        .quiet();
    let allow = policy("kube-system", "allow", json!({"ingress": [{}]}));
    Cluster::healthy().with(allow).with(deny()).delete("NetworkPolicy", "allow").denied(ID);
}

#[test]
fn cilium_has_its_own_meaning_for_blocks_deny_rules_and_names() {
    let cluster = enforced_by("cilium-agent", "cilium/cilium:v1.19.0");
    let wide = |spec| {
        cluster.write(custom(
            "cilium.io/v2",
            "CiliumClusterwideNetworkPolicy",
            "p",
            merged(json!({"endpointSelector": {}}), spec),
        ))
    };
    wide(json!({"egress": [{"toCIDR": ["0.0.0.0/0"]}]}))
        .denied(ID)
        .saying("the API server")
        .saying("toEndpoints");
    wide(json!({"egressDeny": [{"toCIDR": ["192.0.2.99/32"]}]})).denied(ID);
    wide(json!({"egressDeny": [{"toCIDR": ["192.0.2.99/32"]}], "enableDefaultDeny": {"egress": false}}))
        .quiet();
    wide(json!({"egress": [{"toCIDR": ["192.0.2.99/32"], "toEntities": ["host"]}]})).quiet();
    let names = |pattern| {
        let rule =
            json!({"toPorts": [{"ports": [{"port": "53"}], "rules": {"dns": [{"matchPattern": pattern}]}}]});
        let spec = json!({"endpointSelector": {"matchLabels": {"app": "web"}}, "egress": [rule]});
        cluster.write(merged(
            custom("cilium.io/v2", "CiliumNetworkPolicy", "p", spec),
            json!({"metadata": {"namespace": "team-0"}}),
        ))
    };
    names("*.svc.cluster.local").warned(ID).saying("app=web");
    ["*", "*.*.svc.cluster.local", "**.cluster.local"].into_iter().for_each(|pattern| names(pattern).quiet());
}

#[test]
fn calico_goes_by_tier_and_order_and_shows_one_policy_in_two_groups() {
    let global = |version, name, spec| {
        custom(version, "GlobalNetworkPolicy", name, merged(json!({"types": ["Ingress"]}), spec))
    };
    let (v1, v3) = ("crd.projectcalico.org/v1", "projectcalico.org/v3");
    let selector = "!has(x) && (k8s-app in {'a', \"kube-dns\"} || tier starts with 'b')";
    let allow = json!({"order": 2000, "selector": selector, "ingress": [{"action": "Allow"}]});
    let cluster = enforced_by("calico-node", "calico/node:v3.31.0")
        .with(global(v1, "default.allow", allow.clone()))
        .with(global(v3, "allow", allow));
    let deny = |order| json!({"order": order, "ingress": [{"action": "Deny"}]});
    cluster.write(global(v3, "deny", deny(1500))).denied(ID).saying("action: Allow");
    cluster.write(global(v3, "deny", deny(2500))).quiet();
    cluster.write(global(v3, "deny", merged(deny(1500), json!({"selector": "not a selector"})))).quiet();

    let twin = json!({"annotations": {"dnsguard.dev/allow": ID}}).to_string();
    let overridden = merged(
        global(v1, "default.deny", deny(1500)),
        json!({"metadata": {"annotations": {"projectcalico.org/metadata": twin}}}),
    );
    cluster
        .write(overridden)
        .denied(ID)
        .0
        .iter()
        .for_each(|it| assert!(matches!(it.ruling, crate::engine::Ruling::Lifted(_))));

    let cluster = cluster.with(policy("kube-system", "deny", json!({})));
    ["allow", "default.allow"]
        .into_iter()
        .for_each(|name| drop(cluster.delete("GlobalNetworkPolicy", name).denied(ID)));
    let tier = |action| custom(v1, "Tier", "early", json!({"order": 10, "defaultAction": action}));
    let cluster =
        cluster.with(tier("Pass")).with(global(v1, "early.log", json!({"ingress": [{"action": "Log"}]})));
    cluster.write(tier("Deny")).denied(ID);
}

#[test]
fn admin_policies_come_first_and_the_baseline_last() {
    let cluster = || enforced_by("kube-network-policies", "kube-network-policies:v1.0.0-npa-v1alpha2");
    let admin = |tier, action| {
        let spec = json!({"tier": tier, "subject": {"namespaces": {}}, "ingress": [{"action": action, "from": [{"namespaces": {}}]}]});
        custom("policy.networking.k8s.io/v1alpha2", "ClusterNetworkPolicy", tier, spec)
    };
    let (allow, deny) =
        (policy("kube-system", "allow", json!({"ingress": [{}]})), policy("kube-system", "deny", json!({})));
    cluster().with(allow.clone()).write(admin("Admin", "Deny")).denied(ID);
    cluster().with(allow).write(admin("Baseline", "Deny")).quiet();
    cluster().write(admin("Baseline", "Deny")).denied(ID);
    cluster().with(admin("Admin", "Accept")).write(deny.clone()).quiet();
    cluster().with(admin("Admin", "Pass")).write(deny).denied(ID);
}

#[test]
fn a_policy_for_a_few_pods_is_warned_of_only_if_it_tries_to_allow_dns() {
    let for_web = |port| {
        let spec = json!({"podSelector": {"matchLabels": {"app": "web"}}, "egress": [{"ports": [{"port": port, "protocol": "UDP"}]}]});
        Cluster::healthy().write(policy("team", "web", spec))
    };
    for_web(53).warned(ID).saying("app=web").saying("over TCP");
    for_web(123).quiet();
}

#[test]
fn admitting_every_namespace_shuts_out_a_client_on_the_hosts_network() {
    let fence = policy("kube-system", "fence", json!({"ingress": [{"from": [{"namespaceSelector": {}}]}]}));
    Cluster::healthy().with_cache().write(fence).warned(ID).saying("host's network");
}

#[test]
fn thousands_of_namespaces_that_are_let_in_by_name_are_all_judged() {
    let names =
        || (0..2000).map(|n| format!("team-{n}")).chain(["default", "kube-system"].map(str::to_owned));
    let from =
        |name: &str| json!({"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": name}}});
    let each =
        names().map(|name| policy("kube-system", &name, json!({"ingress": [{"from": [from(&name)]}]})));
    each.fold(with_teams(2000), Cluster::with)
        .delete("NetworkPolicy", "team-999")
        .warned(ID)
        .saying("namespace team-999");
    let peers: Vec<_> = names().filter(|name| name != "team-999").map(|name| from(&name)).collect();
    let one = policy("kube-system", "all", json!({"ingress": [{"from": peers}]}));
    with_teams(2000).write(one).warned(ID).saying("namespace team-999");
}
