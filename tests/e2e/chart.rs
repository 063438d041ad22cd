//! What Helm makes of the chart, with no cluster.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::{Value, json};

use crate::support::{CHART, DNSGUARD, Outcome, ROOT, command};

/// `helm template` in the namespace `dnsguard`, unless `args` name another.
fn template(values: &Value, args: &[&str]) -> Outcome {
    let home = tempfile::tempdir().unwrap();
    let mut helm = command("helm", home.path());
    helm.args(["template", "dnsguard", CHART, "--values=-", "--namespace=dnsguard", "--kube-version=1.30.0"]);
    Outcome::with_input(helm.args(args), values)
}

fn rendered(values: &Value, args: &[&str], kind: &str) -> Option<Value> {
    let objects: Vec<Value> = serde_saphyr::from_multiple(&template(values, args).text()).unwrap();
    objects.into_iter().find(|object| object["kind"] == kind)
}

pub fn read_yaml(path: &str) -> Value {
    serde_saphyr::from_str(&std::fs::read_to_string(Path::new(ROOT).join(path)).unwrap()).unwrap()
}

/// Has the real program read `policy`.
fn check_with(policy: &str) -> Outcome {
    let home = tempfile::tempdir().unwrap();
    std::fs::write(home.path().join("policy.yaml"), policy).unwrap();
    let cluster = format!("{ROOT}/examples/cluster");
    Outcome::of(command(&DNSGUARD, home.path()).args(["check", "--policy=policy.yaml", &cluster]))
}

#[test]
fn the_schema_rejects_a_typo_and_names_it() {
    for (values, named) in [
        (json!({"replicaCount": 3}), "replicaCount"),
        (json!({"image": {"digets": ""}}), "digets"),
        (json!({"image": {"digest": "latest"}}), "digest"),
        (json!({"resources": {"limit": {"memory": "1Gi"}}}), "limit"),
        (json!({"monitoring": {"alerts": {"enable": true}}}), "enable"),
        (json!({"tolerations": [{"operater": "Exists"}]}), "operater"),
        (json!({"policy": {"placement": {"controlplane": "Allow"}}}), "controlplane"),
    ] {
        template(&values, &[]).failed_with("schema").failed_with(named);
    }
}

#[test]
fn the_two_ports_must_differ() {
    template(&json!({"ports": {"webhook": 9000, "admin": 9000}}), &[]).failed_with("both 9000");
}

/// Or an upgrade would change the webhooks to suit a policy that no replica will load.
#[test]
fn the_chart_rejects_the_policies_that_the_server_rejects() {
    let exemption = |change| {
        let valid = json!({"rules": ["no-provider"], "users": ["someone"], "reason": "a test"});
        json!({"exemptions": [crate::support::objects::with(valid, change)]})
    };
    for policy in [
        json!({"kind": "Polcy"}),
        json!({"mode": "enforce"}),
        json!({"rules": {"service-deletoin": "Audit"}}),
        json!({"rules": {"service-deletion": "Off"}}),
        json!({"namespaces": ["Not a name"]}),
        json!({"services": ["kube-dns"]}),
        json!({"placement": {"controlPlane": "Never"}}),
        json!({"placement": {"companions": [{}]}}),
        json!({"coredns": {"version": "latest"}}),
        exemption(json!({"rules": []})),
        exemption(json!({"users": []})),
        exemption(json!({"reason": null})),
        exemption(json!({"reason": " "})),
        exemption(json!({"expires": "tomorrow"})),
    ] {
        template(&json!({"policy": policy}), &[]).failed_with("schema");
        assert_eq!(check_with(&policy.to_string()).failed_with("policy.yaml").code, 2, "{policy}");
    }
}

#[test]
fn the_schema_knows_every_field_and_value_that_the_server_does() {
    fn words(schema: &Value, found: &mut BTreeSet<String>) {
        found.extend(schema["properties"].as_object().into_iter().flatten().map(|(name, _)| name.clone()));
        let values = schema["enum"].as_array().into_iter().flatten().chain([&schema["const"]]);
        found.extend(values.filter_map(Value::as_str).map(str::to_owned));
        let children = schema.as_object().into_iter().flat_map(|fields| fields.values());
        children.chain(schema.as_array().into_iter().flatten()).for_each(|child| words(child, found));
    }
    let (mut server, mut chart) = (BTreeSet::new(), BTreeSet::new());
    words(&Outcome::of(command(&DNSGUARD, Path::new(ROOT)).arg("schema")).json(), &mut server);
    let definitions = &read_yaml("deploy/helm/dnsguard/values.schema.json")["definitions"];
    words(&json!([definitions["policy"], definitions["rule"]]), &mut chart);
    assert_eq!(chart, server);
}

#[test]
fn every_example_policy_passes_through_the_chart_and_loads() {
    let examples: Vec<_> = std::fs::read_dir(format!("{ROOT}/examples/policies")).unwrap().collect();
    assert!(!examples.is_empty());
    for example in examples {
        let path = example.unwrap().path();
        check_with(&std::fs::read_to_string(&path).unwrap()).succeeded();
        let policy = read_yaml(path.to_str().unwrap());
        let config = rendered(&json!({"policy": policy}), &[], "ConfigMap").unwrap();
        let file = config["data"]["policy.yaml"].as_str().unwrap();
        assert_eq!(serde_saphyr::from_str::<Value>(file).unwrap(), policy);
        check_with(file).succeeded();
    }
}

#[test]
fn the_chart_refuses_a_guarded_namespace() {
    for (policy, namespace) in [
        (json!({}), "kube-system"),
        (json!({}), "openshift-dns"),
        (json!({"namespaces": []}), "kube-system"),
        (json!({"services": ["resolvers/dns"]}), "resolvers"),
    ] {
        template(&json!({"policy": policy}), &["--namespace", namespace])
            .failed_with(&format!("dnsguard guards the namespace {namespace}, so it cannot run there"));
    }
}

#[test]
fn a_mutating_webhook_is_registered_only_when_there_are_pods_to_place() {
    let forbid = json!({"controlPlane": "Forbid"});
    for (policy, expected) in [
        (json!({}), false),
        (json!({"placement": forbid}), true),
        (json!({"placement": forbid, "mode": "Audit"}), true),
        (json!({"placement": forbid, "rules": {"misplaced-pod": "Disabled"}}), false),
    ] {
        let webhook = rendered(&json!({"policy": policy}), &[], "MutatingWebhookConfiguration");
        assert_eq!(webhook.is_some(), expected, "{policy}");
    }
}

#[test]
fn both_configurations_opt_out_of_what_aks_and_gardener_do_to_webhooks() {
    let values = json!({"policy": {"placement": {"controlPlane": "Allow"}}});
    for kind in ["ValidatingWebhookConfiguration", "MutatingWebhookConfiguration"] {
        let metadata = &rendered(&values, &[], kind).unwrap()["metadata"];
        assert_eq!(metadata["annotations"]["admissions.enforcer/disabled"], "true");
        assert_eq!(metadata["labels"]["remediation.webhook.shoot.gardener.cloud/exclude"], "true");
    }
}

#[test]
fn a_system_priority_class_gets_its_quota_whatever_helm_knows_of_the_cluster() {
    for args in [&[][..], &["--kube-version=v1.33.4-gke.1036000"]] {
        let quota = rendered(&json!({}), args, "ResourceQuota").unwrap();
        let classes = &quota["spec"]["scopeSelector"]["matchExpressions"][0]["values"];
        assert_eq!(classes, &json!(["system-cluster-critical"]));
    }
    for values in [json!({"priorityQuota": false}), json!({"priorityClassName": "high"})] {
        assert_eq!(rendered(&values, &[], "ResourceQuota"), None, "{values}");
    }
}

/// Helm cannot remove a webhook of which cert-manager's injector owns a field.
#[test]
fn a_configuration_lists_the_same_webhooks_whatever_the_policy() {
    let names = |policy: &Value| -> Vec<Value> {
        let configuration =
            rendered(&json!({"policy": policy}), &[], "ValidatingWebhookConfiguration").unwrap();
        configuration["webhooks"].as_array().unwrap().iter().map(|webhook| webhook["name"].clone()).collect()
    };
    let rules = read_yaml("deploy/helm/dnsguard/values.schema.json")["definitions"]["rule"]["enum"].take();
    let disable = |rule: &Value| (rule.as_str().unwrap().to_owned(), "Disabled");
    let disabled: Value = rules.as_array().unwrap().iter().map(disable).collect();
    let usual = names(&json!({}));
    for policy in [
        json!({"mode": "Audit"}),
        json!({"rules": disabled}),
        json!({"namespaces": [], "services": ["resolvers/dns"], "placement": {"controlPlane": "Forbid"}}),
    ] {
        assert_eq!(names(&policy), usual, "{policy}");
    }
}

#[test]
fn the_network_policy_opens_each_port_to_its_own_callers_and_refuses_to_be_useless() {
    assert_eq!(rendered(&json!({}), &[], "NetworkPolicy"), None);
    let control_plane = json!([{"ipBlock": {"cidr": "192.0.2.0/28"}}]);
    let mut values = json!({"ports": {"webhook": 9443}, "networkPolicy": {"enabled": true}});
    template(&values, &[]).failed_with("networkPolicy.webhookFrom must say");

    values["networkPolicy"]["webhookFrom"] = control_plane.clone();
    let spec = rendered(&values, &[], "NetworkPolicy").unwrap()["spec"].take();
    assert_eq!(
        spec["ingress"],
        json!([{"ports": [{"port": 9443}], "from": control_plane}, {"ports": [{"port": 8080}]}])
    );
    assert_eq!(spec["podSelector"], rendered(&values, &[], "Deployment").unwrap()["spec"]["selector"]);

    values["networkPolicy"]["adminFrom"] = json!([{"podSelector": {}}]);
    let spec = &rendered(&values, &[], "NetworkPolicy").unwrap()["spec"];
    assert_eq!(spec["ingress"][1]["from"], values["networkPolicy"]["adminFrom"]);
    template(&values, &["--set=hostNetwork=true"]).failed_with("does not apply to pods under hostNetwork");
}

#[test]
fn the_plain_manifests_are_current() {
    let fresh = tempfile::tempdir().unwrap();
    Outcome::of(command(&format!("{ROOT}/scripts/render-manifests"), fresh.path()).arg(".")).succeeded();
    let committed = format!("{ROOT}/deploy/manifests");
    let difference = Outcome::of(command("diff", fresh.path()).args(["-ru", &committed, "."]));
    assert!(difference.ok, "run `make generate`:\n{difference}");
}
