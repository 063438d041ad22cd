use serde_json::{Value, json};

use super::ID;
use crate::fixtures::{Cluster, merged, named};
use crate::objects::FieldPath;
use crate::rules::Source;

const OLD_IMAGE: &str = "registry.k8s.io/coredns/coredns:v1.8.4";
const CUSTOM_IMAGE: &str = "example.test/resolver:build-7";

fn config_map(name: &str, data: Value) -> Value {
    merged(named("ConfigMap", name), json!({"data": data}))
}

fn optional_custom() -> Value {
    json!({"configMap": {"name": "custom", "optional": true}})
}

#[test]
fn each_kind_of_fault_says_where_it_is_and_how_to_get_out() {
    let cluster = Cluster::healthy();
    let no_capability = json!({"securityContext": {"capabilities": {"drop": ["all"]}}});
    let found = [
        cluster.edits("loadbalance", "loadbalanse").denied(ID),
        cluster.edits("loop", "nomad").warned(ID),
        cluster.edits("    ready\n", "").denied(ID),
        cluster.write(cluster.target_port(5353)).denied(ID),
        cluster.write(cluster.deployment(json!({}), json!({"dnsPolicy": null}))).denied(ID),
        cluster.write(cluster.deployment(json!({"args": ["-conf", "/etc/Corefile"]}), json!({}))).denied(ID),
        cluster.write(cluster.deployment(no_capability, json!({}))).denied(ID),
        cluster.after(|it| it.image(CUSTOM_IMAGE)).edits("loop", "k8s_gateway corp.test").warned(ID),
        kube_dns().write(config_map("kube-dns", json!({"stubDomains": "{\n  corp.test: []}"}))).denied(ID),
    ];
    insta::assert_snapshot!(found.map(|found| found.text()).join("\n\n"));
}

#[test]
fn a_fault_points_into_the_config_maps_value() {
    let found = Cluster::healthy().edits("cache 30", "cache 0").denied(ID);
    assert_eq!(found.0[0].reference.object.name, "coredns");
    assert_eq!(
        found.0[0].reference.field_path,
        FieldPath::Text { key: "Corefile".into(), line: 9, column: 11, length: 1 }
    );
}

#[test]
fn a_standing_fault_blocks_neither_other_edits_nor_its_repair_but_a_second_is_denied() {
    let broken = Cluster::healthy().after(|it| it.corefile("loadbalance", "loadbalanse"));
    broken.edits("errors", "errors\n    log").quiet();
    broken.tries(|it| it.image("coredns/coredns:1.13.1")).warned("no-provider");
    broken.edits("loadbalanse", "loadbalance").quiet();
    broken.edits("cache", "cahce").denied(ID);
}

#[test]
fn what_the_repair_of_a_garbled_file_uncovers_is_denied_only_if_ready_pods_would_load_it() {
    let lacking = Cluster::healthy().corefile("    ready\n", "");
    let garbled = || Cluster::healthy().after(|it| it.corefile("\n", " "));
    garbled().write(lacking.clone()).denied(ID);
    garbled().patched("Deployment", "coredns", json!({"status": null})).write(lacking).warned(ID);
}

#[test]
fn an_upgrade_may_write_the_corefile_first_and_a_downgrade_must() {
    let cluster = Cluster::healthy();
    cluster.edits("loop", "quic").warned(ID);
    let upgraded =
        cluster.after(|it| it.corefile("loop", "quic")).step(|it| it.image("coredns/coredns:1.13.0"));
    upgraded.tries(|it| it.image(OLD_IMAGE)).denied(ID);
    upgraded.step(|it| it.corefile("quic", "loop")).step(|it| it.image(OLD_IMAGE));
}

#[test]
fn only_the_loss_of_outside_names_is_denied() {
    let cut_off = |it: &Cluster| it.corefile("forward .", "forward corp.test");
    Cluster::healthy().tries(cut_off).denied(ID).saying("outside the cluster");
    Cluster::healthy().after(cut_off).edits("cache 30", "cache 60").quiet();
}

#[test]
fn a_move_to_a_release_with_a_known_fault_is_a_warning() {
    let faulty = |it: &Cluster| it.image("coredns/coredns:1.12.0");
    Cluster::healthy().tries(faulty).warned(ID).saying("Run 1.12.1");
    Cluster::healthy().after(faulty).edits("cache 30", "cache 60").quiet();
}

#[test]
fn an_argument_is_judged_by_the_release_that_runs() {
    Cluster::healthy().edits("/etc/resolv.conf", "dns.example.test").denied(ID);
    let newer = Cluster::healthy().after(|it| it.image("rancher/hardened-coredns:v1.14.7-build20260819"));
    newer.edits("/etc/resolv.conf", "dns.example.test").quiet();
}

#[test]
fn the_policy_settles_what_a_custom_or_newer_image_has() {
    for image in [
        CUSTOM_IMAGE,
        "coredns/coredns:1.40.0",
        "coredns/coredns@sha256:00",
        "example.test/my-coredns:1.12.1",
    ] {
        let cluster = Cluster::healthy().step(|it| it.image(image));
        cluster.edits("loop", "k8s_gateway").warned(ID);
        cluster.edits("/etc/resolv.conf", "").denied(ID);
        let declared = cluster.under("coredns: {version: 1.12.1, extraPlugins: [k8s_gateway]}");
        declared.edits("loop", "k8s_gateway").quiet();
        declared.edits("loop", "lopo").denied(ID);
    }
}

#[test]
fn a_stock_image_may_not_replace_a_custom_one_whose_plugin_is_in_use() {
    let custom =
        Cluster::healthy().after(|it| it.image(CUSTOM_IMAGE)).after(|it| it.corefile("loop", "k8s_gateway"));
    custom.tries(|it| it.image(OLD_IMAGE)).denied(ID);
}

#[test]
fn the_order_given_for_a_new_port_passes() {
    Cluster::healthy().edits(".:53", ".:5353").denied(ID);
    Cluster::healthy()
        .step(|it| it.corefile(".:53", ".:53 .:5353"))
        .step(|it| it.target_port(5353))
        .step(|it| it.corefile(".:53 ", ""));
}

#[test]
fn the_order_given_for_a_moved_probe_passes() {
    let probe = || json!({"livenessProbe": {"httpGet": {"port": 9090}}});
    let volumes = || json!({"volumes": [{"name": "config", "configMap": {"name": "next"}}]});
    Cluster::healthy().tries(|it| it.deployment(probe(), json!({}))).denied(ID);
    Cluster::healthy()
        .step(|it| merged(it.corefile("health", "health :9090"), json!({"metadata": {"name": "next"}})))
        .step(|it| it.deployment(probe(), volumes()));
}

#[test]
fn the_default_port_follows_the_flag_and_a_tcp_probe_needs_a_listener() {
    let cluster = Cluster::healthy().after(|it| it.corefile(".:53", "."));
    let with = |container: Value| cluster.write(cluster.deployment(container, json!({})));
    with(json!({"args": ["--conf=/etc/coredns/Corefile", "-dns.port", "1053"]})).denied(ID);
    with(json!({"startupProbe": {"tcpSocket": {"port": "dns-tcp"}}})).quiet();
    with(json!({"startupProbe": {"tcpSocket": {"port": 54}}})).denied(ID);
}

#[test]
fn an_empty_dir_holds_no_corefile_unless_another_container_could_write_one() {
    let cluster = Cluster::healthy();
    let mut pod = json!({"volumes": [{"name": "config", "emptyDir": {}}]});
    cluster.write(cluster.deployment(json!({}), pod.clone())).denied(ID);
    pod["initContainers"] = json!([{"name": "render", "image": "example.test/render:1"}]);
    cluster.write(cluster.deployment(json!({}), pod)).warned("unstartable-pod");
}

#[test]
fn the_corefile_is_found_however_it_is_mounted() {
    let whole = json!({"volumes": [{"name": "config", "configMap": {"name": "coredns"}}]});
    let item = json!({"configMap": {"name": "coredns", "items": [{"key": "Corefile", "path": "dns/main"}]}});
    let projected = json!({"volumes": [{"name": "config", "projected": {"sources": [{"secret": {"optional": true}}, item]}}]});
    let one_file = json!([{"name": "config", "mountPath": "/Corefile", "subPath": "Corefile"}]);
    let script = ["sh", "-c", "exec /resolver -conf '/etc/coredns/Corefile'"];
    for (container, pod) in [
        (json!({"args": null, "workingDir": "/etc/coredns"}), whole),
        (json!({"args": null, "volumeMounts": one_file}), json!({})),
        (json!({"args": ["-conf=../coredns/dns/main"], "workingDir": "/etc/ssl"}), projected),
        (
            json!({"args": ["-conf", "$(D)/Corefile"], "env": [{"name": "D", "value": "/etc/coredns"}]}),
            json!({}),
        ),
        (json!({"args": null, "command": script, "image": CUSTOM_IMAGE}), json!({})),
    ] {
        let cluster = Cluster::healthy().step(|it| it.deployment(container.clone(), pod.clone()));
        cluster.edits("/etc/resolv.conf", "").denied(ID).saying("key Corefile, line 8");
    }
}

#[test]
fn a_wholly_mounted_config_map_that_loses_the_corefile_is_a_missing_dependency() {
    let whole = || json!({"volumes": [{"name": "config", "configMap": {"name": "coredns"}}]});
    let cluster = Cluster::healthy().step(|it| it.deployment(json!({}), whole()));
    cluster.write(config_map("coredns", json!({"corefile": "."}))).denied("missing-dependency");
}

#[test]
fn an_imported_fragment_is_judged_with_the_whole() {
    let imports = |it: &Cluster| it.corefile("loop", "import custom/*.override");
    let cluster = Cluster::healthy().with_custom(optional_custom()).step(imports);
    cluster.write(config_map("custom", json!({"a.override": "log", "notes": "nonsense"}))).quiet();
    let found = cluster.write(config_map("custom", json!({"a.override": "log\ncache"})));
    found.denied(ID).saying("kube-system/custom, key a.override").saying("only once");
    cluster
        .write(config_map("custom", json!({"a.override": "log\nhosts"})))
        .denied(ID)
        .saying("custom, key a.override, line 2");
    cluster.edits("*.override", "*").denied(ID).saying("..data");
}

#[test]
fn a_plain_import_needs_its_file_but_not_during_a_first_install() {
    let imports = |it: &Cluster| it.corefile("loop", "import custom/extra");
    let cluster = Cluster::healthy().with_custom(optional_custom());
    cluster.tries(imports).denied(ID);
    let cluster = cluster.step(|_| config_map("custom", json!({"extra": "log"}))).step(imports);
    cluster.delete("ConfigMap", "custom").denied(ID);
    let deployment = cluster.get("Deployment", "coredns");
    cluster.without("ConfigMap", "custom").without("Deployment", "coredns").write(deployment).warned(ID);
}

#[test]
fn a_secret_or_a_config_map_still_to_come_may_hold_anything() {
    for source in [json!({"secret": {"secretName": "custom"}}), json!({"configMap": {"name": "custom"}})] {
        Cluster::healthy().with_custom(source).edits("ready", "import custom/extra").quiet();
    }
}

#[test]
fn variables_come_from_the_container() {
    let with = |container: Value| {
        let cluster = Cluster::healthy().after(|it| it.deployment(container.clone(), json!({})));
        cluster.edits("/etc/resolv.conf", "{$UPSTREAM}")
    };
    with(json!({"env": [{"name": "UPSTREAM", "value": "192.0.2.53"}]})).quiet();
    with(json!({"env": [{"name": "UPSTREAM", "valueFrom": {"fieldRef": {}}}]})).quiet();
    with(json!({"envFrom": [{"secretRef": {"name": "upstream"}}]})).quiet();
    with(json!({"env": [{"name": "UPSTREAM", "value": "10.96.0.10"}]})).denied(ID).saying("own IP");
    with(json!({})).denied(ID);
}

#[test]
fn the_pods_dns_settings_decide_where_resolv_conf_leads() {
    let cluster = Cluster::healthy();
    let with = |pod| cluster.write(cluster.deployment(json!({}), pod));
    with(json!({"dnsPolicy": "ClusterFirst"})).denied(ID);
    with(json!({"dnsPolicy": "ClusterFirst", "hostNetwork": true})).quiet();
    with(json!({"dnsPolicy": "ClusterFirstWithHostNet", "hostNetwork": true})).denied(ID);
    with(json!({"dnsPolicy": "None", "dnsConfig": {"nameservers": ["192.0.2.53"]}})).quiet();
    with(json!({"dnsPolicy": "None", "dnsConfig": {"nameservers": ["10.96.0.10"]}})).denied(ID);
}

#[test]
fn a_further_dns_service_need_not_serve_the_clusters_names() {
    let cluster = Cluster::healthy();
    let (labels, name) = (json!({"k8s-app": "edge"}), json!({"name": "edge"}));
    let service = json!({"metadata": name, "spec": {"clusterIP": "10.96.0.11", "selector": labels}});
    let pod = json!({"dnsPolicy": "ClusterFirst", "volumes": [{"name": "config", "configMap": name}]});
    let edge = json!({"metadata": name, "spec": {"template": {"metadata": {"labels": labels}}}});
    let edge = merged(cluster.deployment(json!({}), pod), edge);
    let corefile =
        config_map("edge", json!({"Corefile": ". {\nhealth\nready\nforward . /etc/resolv.conf\n}"}));
    cluster
        .after(|it| merged(it.get("Service", "kube-dns"), service.clone()))
        .with(corefile)
        .write(edge)
        .warned(ID);
}

#[test]
fn a_corefile_is_checked_before_there_is_a_service() {
    let early = Cluster::healthy().without("Service", "kube-dns");
    early.edits(".:53", ".:8053").quiet();
    early.edits("kubernetes", "kubernets").denied(ID);
    early.after(|it| it.corefile("loop", "lopo")).standing(Source::Manifests).denied(ID);
}

#[test]
fn the_rights_needed_follow_the_corefile_and_the_release() {
    let cluster = Cluster::healthy();
    let rights = "missing-dependency";
    cluster.edits("fallthrough in-addr.arpa ip6.arpa", "pods verified").denied(rights).saying("list pods");
    cluster.tries(|it| it.image("coredns/coredns:1.8.0")).denied(rights).saying("list endpoints");
}

fn kube_dns() -> Cluster {
    let container =
        json!({"image": "example.test/k8s-dns-kube-dns:1", "args": ["--config-dir=/etc/coredns"]});
    let pod = json!({"volumes": [{"name": "config", "configMap": {"name": "kube-dns", "optional": true}}]});
    Cluster::healthy().after(|it| it.deployment(container.clone(), pod.clone()))
}

#[test]
fn kube_dns_settings_are_held_to_its_own_validation() {
    let with =
        |key: &str, value: Value| kube_dns().write(config_map("kube-dns", json!({key: value.to_string()})));
    with(
        "stubDomains",
        json!({"corp.test": ["192.0.2.53", "[2001:db8::53]:5353", "ns.corp.test"], "a": null}),
    )
    .quiet();
    with("upstreamNameservers", json!(["192.0.2.1", "192.0.2.2:54", "2001:db8::1"])).quiet();
    for (key, value) in [
        ("stubDomains", json!({"corp.test": "192.0.2.53"})),
        ("stubDomains", json!({"Corp.test.": ["192.0.2.53"]})),
        ("stubDomains", json!({"corp.test": ["ns.corp.test:53"]})),
        ("stubDomains", json!({"corp.test": ["10.96.0.10"]})),
        ("upstreamNameservers", json!(["ns.corp.test"])),
        ("upstreamNameservers", json!(["192.0.2.1:0"])),
        ("upstreamNameservers", json!(["192.0.2.1", "192.0.2.2", "192.0.2.3", "192.0.2.4"])),
    ] {
        with(key, value).denied(ID).saying(key);
    }
}

#[test]
fn a_capability_with_a_prefix_is_denied_only_on_containerd() {
    let on = |runtime: &str| {
        let status = json!({"nodeInfo": {"containerRuntimeVersion": runtime}, "conditions": [{"type": "Ready", "status": "True"}]});
        let cluster = ["control-plane-1", "worker-1", "worker-2"]
            .iter()
            .fold(Cluster::healthy(), |cluster, node| {
                cluster.patched("Node", node, json!({"status": status}))
            })
            .patched("Deployment", "coredns", json!({"spec": {"strategy": {"type": "Recreate"}}}));
        let capabilities = json!({"drop": ["ALL"], "add": ["CAP_NET_BIND_SERVICE"]});
        cluster
            .tries(|it| it.deployment(json!({"securityContext": {"capabilities": capabilities}}), json!({})))
    };
    on("containerd://2.1.4").denied(ID).saying("containerd ignores");
    on("cri-o://1.34.1").warned(ID);
}
