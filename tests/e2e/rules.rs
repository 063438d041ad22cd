//! Writes that would take DNS down, each beside the way of doing the same thing that passes.

use serde_json::{Value, json};

use crate::support::objects::{
    self, DNS_CONFIG, DNS_DEPLOYMENT, DNS_PODS, DNS_SERVICE, NEVER_READY, allow, dns_service, in_namespace,
    named, with, workload,
};
use crate::support::{Api, Cluster, Guard, Outcome, eventually};

const ROLE: &str = "/apis/rbac.authorization.k8s.io/v1/clusterroles/system:coredns";

fn pod_spec(deployment: &mut Value) -> &mut Value {
    &mut deployment["spec"]["template"]["spec"]
}

fn corefile(api: &Api) -> String {
    api.get(DNS_CONFIG).json()["data"]["Corefile"].as_str().unwrap().to_owned()
}

fn set_corefile(api: &Api, text: &str) -> Outcome {
    api.patch(DNS_CONFIG, &json!({"data": {"Corefile": text}}))
}

#[test]
fn the_dns_service_cannot_be_deleted_by_any_road() {
    let cluster = Cluster::with_dns();
    let (api, guard) = (&cluster.api, Guard::install(&cluster, json!({})));
    api.delete(DNS_SERVICE).denied("service-deletion");
    api.delete("/api/v1/namespaces/kube-system/services").denied("service-deletion");

    let denials =
        || guard.metric("dnsguard_findings_total", &[("rule", "service-deletion"), ("outcome", "denied")]);
    let owner = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "gone", "uid": "00000000-0000-0000-0000-000000000053"});
    api.patch(DNS_SERVICE, &json!({"metadata": {"ownerReferences": [owner]}})).quiet();
    eventually("the garbage collector is denied", || denials() > 2.0);
    api.patch(DNS_SERVICE, &json!({"metadata": {"ownerReferences": null}})).quiet();

    let namespace = "/api/v1/namespaces/openshift-dns";
    api.create(&objects::namespace("openshift-dns")).quiet();
    cluster
        .kubectl(&format!("apply --filename '{}/deploy/manifests/openshift.yaml'", crate::support::ROOT))
        .succeeded();
    let service = in_namespace(dns_service("dns-default", "dns"), "openshift-dns");
    eventually("the namespace is read", || api.dry().create(&service).is_warned("broken-service"));
    api.create(&service).succeeded();
    eventually("the namespace is guarded", || api.dry().delete(namespace).is_denied("service-deletion"));
    api.patch(namespace, &allow("service-deletion")).quiet();
    api.delete(namespace).warned("service-deletion");
    eventually("the namespace is emptied", || api.get(namespace).code == 404);

    let denial = api.delete(DNS_SERVICE).denied("service-deletion").errors;
    cluster.kubectl(denial.rsplit_once(": kubectl ").unwrap().1).succeeded();
    api.delete(DNS_SERVICE).warned("service-deletion");
}

#[test]
fn a_provider_is_replaced_in_the_order_that_the_messages_give() {
    let cluster = Cluster::with_dns();
    let (api, _guard) = (&cluster.api, Guard::install(&cluster, json!({})));
    let mut next = workload("Deployment", "next", "kube-dns");
    let path = objects::path(&next);
    api.create(&next).denied("second-provider");
    api.create(&objects::pod("debug", "kube-dns")).denied("second-provider");
    api.delete(DNS_DEPLOYMENT).denied("no-provider");

    // Its ReplicaSet stays, and goes back to a Deployment of the same name.
    let mut coredns = api.get(DNS_DEPLOYMENT).json();
    cluster.kubectl("delete deployment coredns --cascade=orphan").quiet();
    api.create(&next).denied("second-provider");
    coredns["metadata"]["resourceVersion"].take();
    api.create(&coredns).quiet();
    api.wait_for_rollout(DNS_DEPLOYMENT);

    pod_spec(&mut next)["containers"][0]["image"] = NEVER_READY.into();
    api.create(&with(next, allow("second-provider"))).warned("second-provider");
    cluster.kubectl("scale deployment coredns --replicas 0").denied("no-provider");
    cluster.kubectl("set image deployment/next server=example.test/server:2").quiet();
    api.wait_for_rollout(&path);
    cluster.kubectl("scale deployment coredns --replicas 0").quiet();
    cluster.kubectl("scale deployment coredns --replicas 1").denied("second-provider");
    api.delete(DNS_DEPLOYMENT).quiet();
    api.delete(&path).denied("no-provider");
}

#[test]
fn an_image_that_needs_a_new_right_gets_the_right_first() {
    let cluster = Cluster::with_dns();
    let api = &cluster.api;
    let set_image =
        |tag| cluster.kubectl(&format!("set image deployment/coredns coredns=coredns/coredns:{tag}"));
    let grant = |groups, resources| {
        api.patch(
            ROLE,
            &json!({"rules": [{"apiGroups": groups, "resources": resources, "verbs": ["list", "watch"]}]}),
        )
    };
    set_corefile(api, ". {\n health\n ready\n kubernetes cluster.local\n forward . /etc/resolv.conf\n}\n")
        .quiet();
    set_image("1.8.0").quiet();
    grant(json!([""]), json!(["services", "namespaces", "endpoints"])).quiet();
    let _guard = Guard::install(&cluster, json!({}));

    set_image("1.12.1").denied("missing-dependency");
    grant(json!(["", "discovery.k8s.io"]), json!(["services", "namespaces", "endpoints", "endpointslices"]))
        .quiet();
    set_image("1.12.1").quiet();
    api.delete(ROLE).denied("missing-dependency");

    // The second deletion follows the first too closely for a watch to be sure to have seen it.
    cluster.kubectl("create clusterrolebinding spare --clusterrole system:coredns --serviceaccount kube-system:coredns").quiet();
    cluster.kubectl("delete clusterrolebindings system:coredns spare").denied("missing-dependency");
    cluster.kubectl("get clusterrolebinding spare").succeeded();
}

#[test]
fn the_rules_follow_a_provider_to_another_config_map_however_large() {
    let cluster = Cluster::with_dns();
    let (api, _guard) = (&cluster.api, Guard::install(&cluster, json!({})));
    let zones: String = (0..2000).map(|n| format!("zone-{n}.test {{\n forward . 192.0.2.53\n}}\n")).collect();
    let config_map =
        |name, text: String| with(named("v1", "ConfigMap", name), json!({"data": {"Corefile": text}}));
    let mount = |name: &str| {
        api.edit(DNS_DEPLOYMENT, |it| pod_spec(it)["volumes"][0]["configMap"]["name"] = name.into())
    };
    let good = config_map("good", corefile(api) + &zones);
    api.create(&good).quiet();
    api.create(&config_map("bad", corefile(api) + &zones + "last.test {\n forwad . 192.0.2.53\n}\n")).quiet();

    mount("absent").denied("missing-dependency");
    mount("bad").denied("broken-config");
    mount("good").quiet();
    api.wait_for_rollout(DNS_DEPLOYMENT);
    api.delete(DNS_CONFIG).quiet();
    api.delete(&objects::path(&good)).denied("missing-dependency");
    cluster.dry_run("set image deployment/coredns coredns=coredns/coredns:1.6.0").denied("broken-config");
    assert_eq!(
        api.list(DNS_PODS).iter().filter(|pod| pod["metadata"]["deletionTimestamp"].is_null()).count(),
        2
    );
}

#[test]
fn a_network_plugin_that_comes_after_the_guard_is_picked_up() {
    let cluster = Cluster::with_dns();
    let _guard = Guard::install(&cluster, json!({}));
    let (group, plural) = ("policy.networking.k8s.io", "clusternetworkpolicies");
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let definition = json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{group}"), "annotations": {"api-approved.kubernetes.io": "unapproved"}},
        "spec": {
            "group": group, "scope": "Cluster", "names": {"kind": "ClusterNetworkPolicy", "plural": plural},
            "versions": [{"name": "v1alpha2", "served": true, "storage": true, "schema": schema}],
        },
    });
    cluster.apply(definition).succeeded();
    let policy = |action: &str, priority: u32| {
        let rule = json!({"action": action, "from": [{"namespaces": {}}]});
        let spec =
            json!({"tier": "Admin", "priority": priority, "subject": {"namespaces": {}}, "ingress": [rule]});
        json!({"apiVersion": format!("{group}/v1alpha2"), "kind": "ClusterNetworkPolicy", "metadata": {"name": action.to_lowercase()}, "spec": spec})
    };
    let collection = format!("/apis/{group}/v1alpha2/{plural}");
    let try_denial = || cluster.api.dry().request("POST", &collection, Some(&policy("Deny", 2)));
    eventually("with no agent it warns", || try_denial().is_warned("blocked-traffic"));

    let agent = json!({"name": "kube-network-policies", "image": "example.test/agent:v1-npa-v1alpha2"});
    let pod = json!({"spec": {"template": {"spec": {"containers": [agent]}}}});
    cluster.api.create(&objects::with(workload("DaemonSet", "agent", "agent"), pod)).succeeded();
    eventually("with one it denies", || try_denial().is_denied("blocked-traffic"));
    cluster.api.request("POST", &collection, Some(&policy("Accept", 1))).succeeded();
    eventually("a stored policy counts", || try_denial().ok);
}
