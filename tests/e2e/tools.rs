//! `audit` and `check --live`, on a real cluster.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::support::objects::{self, DNS_CONFIG, DNS_DEPLOYMENT, DNS_SERVICE, allow, with, workload};
use crate::support::{Cluster, DNSGUARD, Guard, Outcome, eventually};

/// Each finding's rule and severity.
type Verdict = BTreeSet<(String, String)>;

fn report(outcome: &Outcome) -> Value {
    serde_json::from_str(&outcome.output).unwrap_or_else(|_| panic!("no JSON report\n{outcome}"))
}

fn verdict(outcome: &Outcome) -> Verdict {
    let pair = |it: &Value| (it["rule"].as_str().unwrap().into(), it["severity"].as_str().unwrap().into());
    report(outcome)["findings"].as_array().unwrap().iter().map(pair).collect()
}

/// From words such as `error:no-provider`.
fn expect(words: &str) -> Verdict {
    let pairs = words.split_whitespace().map(|word| word.split_once(':').unwrap());
    pairs.map(|(severity, rule)| (rule.into(), severity.into())).collect()
}

/// A live object as a manifest would have it, changed by a merge patch.
fn manifest(cluster: &Cluster, path: &str, patch: Value) -> Value {
    let unset =
        json!({"status": null, "metadata": {"resourceVersion": null, "uid": null, "managedFields": null}});
    with(with(cluster.api.get(path).json(), unset), patch)
}

fn corefile_with(cluster: &Cluster, from: &str, to: &str) -> Value {
    let text = cluster.api.get(DNS_CONFIG).json()["data"]["Corefile"].as_str().unwrap().replace(from, to);
    manifest(cluster, DNS_CONFIG, json!({"data": {"Corefile": text}}))
}

#[test]
fn audit_shows_what_it_found_and_then_the_faults_that_stand() {
    let cluster = Cluster::with_dns();
    let text = cluster.dnsguard("audit").text();
    for expected in
        ["kube-dns (10.96.0.10)", "coredns: CoreDNS 1.", ": Ready on ", "Guard: not installed", "No faults"]
    {
        assert!(text.contains(expected), "{expected:?} in\n{text}");
    }

    cluster.api.create(&with(workload("Deployment", "two", "kube-dns"), allow("no-provider"))).succeeded();
    cluster.apply(corefile_with(&cluster, "loadbalance", "loadbalanse")).succeeded();
    let audit = cluster.dnsguard("audit --output json");
    let expected = expect("error:second-provider error:broken-config warning:leftover-annotation");
    assert_eq!((audit.code, verdict(&audit)), (1, expected));
    assert!(cluster.dnsguard("audit").output.contains("|     loadbalanse\n"));
    cluster.dnsguard("audit --context elsewhere").failed_with("elsewhere");
}

#[test]
fn audit_proves_that_the_guard_is_reached_and_fails_when_it_is_not() {
    let cluster = Cluster::with_dns();
    let guard = Guard::install(&cluster, json!({}));
    let state = || {
        let audit = cluster.dnsguard("audit --output json");
        (audit.code, report(&audit)["cluster"]["guard"].take(), verdict(&audit))
    };
    assert_eq!(state(), (0, json!("reached"), expect("")));

    guard.kill();
    let unreached = (1, json!("notReached"), expect("error:guard-unreachable"));
    assert_eq!(state(), unreached, "the webhook that fails closed refuses, which is no proof");
    guard.upgrade(json!({"policy": {"mode": "Audit"}}));
    eventually("every webhook fails open", || cluster.dry_run("delete service kube-dns").ok);
    assert_eq!(state(), unreached);
    cluster.api.get(DNS_SERVICE).succeeded();
}

#[test]
fn what_audit_may_not_read_is_named_and_never_healthy() {
    let cluster = Cluster::with_dns();
    let _guard = Guard::install(&cluster, json!({}));
    cluster.kubectl("create clusterrole reader --verb list --resource services,deployments,pods").succeeded();
    cluster
        .kubectl("create clusterrolebinding reader --clusterrole reader --serviceaccount kube-system:default")
        .succeeded();
    let kubeconfig = cluster.kubeconfig_of("kube-system", "default");
    let audit = |format| {
        cluster.dnsguard(&format!("audit --kubeconfig '{}' --output {format}", kubeconfig.display()))
    };

    let (text, json, sarif) = (audit("text"), audit("json"), audit("sarif"));
    assert_eq!([text.code, json.code, sarif.code], [2; 3], "{text}");
    for expected in ["not checked: configmaps in kube-system", "not checked: whether a guard", "Incomplete"] {
        assert!(text.output.contains(expected), "{text}");
    }
    assert_eq!((report(&json)["complete"].take(), verdict(&json)), (json!(false), expect("")));
    assert_eq!(report(&sarif)["runs"][0]["invocations"][0]["executionSuccessful"], false);
}

#[test]
fn check_live_and_the_webhook_give_the_same_verdicts() {
    let cluster = Cluster::with_dns();
    let exemption = json!({"rules": ["missing-dependency"], "users": ["admin"], "reason": "a test"});
    let guard = Guard::install(&cluster, json!({"exemptions": [exemption]}));
    let edit = |path, patch| manifest(&cluster, path, patch);
    let in_pod = |spec: Value| edit(DNS_DEPLOYMENT, json!({"spec": {"template": {"spec": spec}}}));
    let elsewhere = json!({"spec": {"selector": {"k8s-app": "other"}}});
    let two = workload("Deployment", "two", "kube-dns");
    let closed = json!({"spec": {"podSelector": {}, "policyTypes": ["Ingress"]}});
    let writes = [
        (edit(DNS_DEPLOYMENT, json!({"spec": {"replicas": 3}})), ""),
        (edit(DNS_DEPLOYMENT, json!({"spec": {"replicas": 0}})), "error:no-provider"),
        (edit(DNS_SERVICE, json!({"spec": {"clusterIP": null, "clusterIPs": null}})), ""),
        (edit(DNS_SERVICE, elsewhere.clone()), "error:broken-service"),
        (with(edit(DNS_SERVICE, elsewhere), allow("broken-service")), "warning:broken-service"),
        (two.clone(), "error:second-provider"),
        (with(two.clone(), allow("second-provider")), "warning:second-provider"),
        (objects::in_namespace(two, "default"), ""),
        (corefile_with(&cluster, "cache 30", "cache 60"), ""),
        (corefile_with(&cluster, "loadbalance", "loadbalanse"), "error:broken-config"),
        (corefile_with(&cluster, ".:53 {", ".:5353 {"), "error:broken-config"),
        (
            in_pod(json!({"serviceAccountName": "nobody", "serviceAccount": null})),
            "warning:missing-dependency",
        ),
        (in_pod(json!({"nodeSelector": {"pool": "none"}})), "warning:unschedulable-provider"),
        (
            with(objects::named("networking.k8s.io/v1", "NetworkPolicy", "closed"), closed),
            "warning:blocked-traffic",
        ),
    ];
    for (object, expected) in writes {
        // The dry run of an apply only warns of a Corefile that does not suit its pods.
        let verb = if object["kind"] == "ConfigMap" { "replace" } else { "apply" };
        cluster.write("write.json", object);
        let check = cluster
            .dnsguard(&format!("check --live -o json --policy '{}' write.json", guard.policy_file.display()));
        let webhook = cluster.dry_run(&format!("{verb} --filename write.json"));
        // Only `check` warns of an annotation in a manifest.
        assert_eq!(&verdict(&check) - &expect("warning:leftover-annotation"), expect(expected), "{check}");
        assert_eq!(check.code, i32::from(!webhook.ok), "{check}\n{webhook}");
        assert_eq!(verdict_of_webhook(&webhook), expect(expected), "{webhook}");
    }
}

fn verdict_of_webhook(outcome: &Outcome) -> Verdict {
    let rules = |text: &str, severity: &str| -> Vec<_> {
        let bracketed = text.split('[').skip(1).filter_map(|rest| Some(rest.split_once(']')?.0));
        let ids = bracketed
            .filter(|word| word.contains('-') && word.chars().all(|c| c == '-' || c.is_ascii_lowercase()));
        ids.map(|rule| (rule.to_owned(), severity.to_owned())).collect()
    };
    rules(&outcome.errors, "error")
        .into_iter()
        .chain(rules(&outcome.warnings.join("\n"), "warning"))
        .collect()
}

#[test]
fn check_live_puts_a_bare_corefile_in_the_place_of_the_clusters() {
    let cluster = Cluster::with_dns();
    let stored = cluster.api.get(objects::DNS_CONFIG).json()["data"]["Corefile"].take();
    let check = |old, new| {
        cluster.write("Corefile", stored.as_str().unwrap().replace(old, new));
        cluster.dnsguard("check --live Corefile")
    };
    check("cache 30", "cache 60").succeeded();
    for (old, new) in [(".:53", ".:5353"), ("loadbalance", "loadbalanse")] {
        let outcome = check(old, new);
        assert!(outcome.code == 1 && outcome.output.contains("error[broken-config]"), "{outcome:?}");
        assert!(outcome.output.contains("--> Corefile:"), "{outcome:?}");
    }
}

#[test]
fn check_live_judges_the_set_as_one_write_and_only_for_what_it_brings_in() {
    let cluster = Cluster::with_dns();
    let check = |objects: &[&Value]| {
        cluster.write("set.json", json!({"apiVersion": "v1", "kind": "List", "items": objects}));
        verdict(&cluster.dnsguard("check --live --output json set.json"))
    };
    let account = objects::named("v1", "ServiceAccount", "dns");
    let binding = "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings/system:coredns";
    let subject = json!({"kind": "ServiceAccount", "name": "dns", "namespace": "kube-system"});
    let binding = manifest(&cluster, binding, json!({"subjects": [subject]}));
    let moved = manifest(
        &cluster,
        DNS_DEPLOYMENT,
        json!({"spec": {"template": {"spec": {"serviceAccountName": "dns"}}}}),
    );
    assert_eq!(check(&[&binding]), expect("error:missing-dependency"));
    assert_eq!(check(&[&binding, &moved, &account]), expect("warning:write-order"));

    let second = with(workload("Deployment", "two", "kube-dns"), json!({"metadata": {"namespace": null}}));
    let bystander = with(account, allow("second-provider"));
    assert_eq!(check(&[&second, &bystander]), expect("error:second-provider warning:leftover-annotation"));
    cluster.apply(&second).succeeded();
    assert_eq!(check(&[&second]), expect(""));
}

#[test]
fn check_base_gives_an_order_that_the_webhook_admits() {
    let cluster = Cluster::with_dns();
    let _guard = Guard::install(&cluster, json!({}));
    let (config, provider) =
        (manifest(&cluster, DNS_CONFIG, json!({})), manifest(&cluster, DNS_DEPLOYMENT, json!({})));
    let renamed = with(config.clone(), json!({"metadata": {"name": "v2"}}));
    let mut moved = provider.clone();
    moved["spec"]["template"]["spec"]["volumes"][0]["configMap"]["name"] = json!("v2");
    cluster.write("old.json", json!([config, provider]));
    cluster.write("new.json", json!([moved, renamed]));
    cluster.write("pruned.json", json!([provider]));
    let pruned = cluster.dnsguard("check --live --base old.json pruned.json -o json");
    assert_eq!((pruned.code, verdict(&pruned)), (1, expect("error:missing-dependency")));
    cluster.api.delete(DNS_CONFIG).denied("missing-dependency");

    let order = |flags| {
        cluster.dnsguard(&format!("check {flags} --base old.json new.json -o json")).json()["order"].take()
    };
    let steps = order("--live");
    assert_eq!((steps.as_array().unwrap().len(), &order("")), (3, &steps));
    for step in steps.as_array().unwrap() {
        match step["operation"].as_str().unwrap() {
            "CREATE" => cluster.api.create(&renamed),
            "UPDATE" => cluster.api.patch(DNS_DEPLOYMENT, &json!({"spec": moved["spec"]})),
            _ => cluster.api.delete(DNS_CONFIG),
        }
        .succeeded();
        if step["waitForRollout"] == true {
            cluster.api.wait_for_rollout(DNS_DEPLOYMENT);
        }
    }
}

#[test]
fn audit_takes_the_guards_scope_and_release_and_keeps_errors_errors() {
    let cluster = Cluster::with_dns();
    cluster.api.create(&objects::namespace("dns")).succeeded();
    cluster.api.create(&objects::in_namespace(objects::dns_service("resolver", "none"), "dns")).succeeded();
    let policy = json!({"mode": "Audit", "namespaces": ["dns"], "coredns": {"extraPlugins": ["mine"]}});
    cluster.apply(corefile_with(&cluster, "loadbalance", "mine")).succeeded();
    let audit = |flags: &str| {
        let audit = cluster.dnsguard(&format!("audit --output json {flags}"));
        (audit.code, verdict(&audit))
    };
    assert_eq!(audit(""), (1, expect("error:broken-config")));

    let _guard = Guard::install(&cluster, policy);
    assert_eq!(audit(""), (1, expect("error:no-provider")));
    assert_eq!(audit("--policy values.json"), (0, expect("warning:no-provider")));
    assert_eq!(audit("--policy values.json --fail-on error").0, 1);
    let facts = report(&cluster.dnsguard("audit --output json"));
    let version = env!("CARGO_PKG_VERSION");
    assert_eq!([&facts["mode"], &facts["version"], &facts["guardVersion"]], ["Audit", version, version]);
    facts["time"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
}

#[test]
fn an_auditor_who_may_only_read_gets_a_complete_report_without_dry_runs() {
    let cluster = Cluster::with_dns();
    let required = cluster.dnsguard("audit --require-guard --no-dry-runs --output json");
    assert_eq!((required.code, verdict(&required)), (1, expect("error:guard-unreachable")));

    let _guard = Guard::install(&cluster, json!({}));
    let rule = json!({"apiGroups": ["*"], "resources": ["*"], "verbs": ["list"]});
    let role = objects::named("rbac.authorization.k8s.io/v1", "ClusterRole", "reader");
    cluster.apply(with(role, json!({"rules": [rule]}))).succeeded();
    cluster
        .kubectl("create clusterrolebinding reader --clusterrole reader --serviceaccount kube-system:default")
        .succeeded();
    let kubeconfig = cluster.kubeconfig_of("kube-system", "default");
    let audit =
        |flags| cluster.dnsguard(&format!("audit --kubeconfig '{}' -o json {flags}", kubeconfig.display()));
    assert_eq!(audit("--require-guard").code, 2);
    let report = audit("--require-guard --no-dry-runs").json();
    assert_eq!(report["cluster"]["guard"], "notTried");
    assert!(report["notes"].to_string().contains("policy could not be read"), "{report}");
}

#[test]
fn one_dead_cluster_spoils_no_other_and_an_unused_proxy_none() {
    let cluster = Cluster::with_dns();
    let closed = cluster.plane.free_address();
    std::fs::copy(cluster.kubeconfig(), cluster.plane.path("fleet")).unwrap();
    cluster
        .kubectl(&format!("config --kubeconfig fleet set-cluster dead --server https://{closed}"))
        .succeeded();
    cluster.kubectl("config --kubeconfig fleet set-context zombie --cluster dead").succeeded();
    let environment = format!("KUBECONFIG=missing:fleet HTTPS_PROXY={closed} NO_PROXY=,example.test,");
    let audit = |flags| cluster.run("env", &format!("{environment} '{}' audit {flags}", *DNSGUARD));
    audit("").succeeded();

    let text = audit("--all-contexts");
    assert!(text.code == 2 && text.errors.contains("[2/2] "), "{text}");
    assert!(text.output.contains("No faults found.") && text.output.ends_with(" not audited\n"), "{text}");

    let sarif = audit("--all-contexts --require-guard --output sarif");
    let run = &report(&sarif)["runs"][0];
    let successes = [0, 1].map(|index| run["invocations"][index]["executionSuccessful"].as_bool());
    assert_eq!((sarif.code, successes), (1, [Some(true), Some(false)]));
    let path =
        run["results"][0]["locations"][0]["physicalLocation"]["artifactLocation"]["uri"].as_str().unwrap();
    assert!(path.starts_with("cluster/") && path.ends_with("/guard-unreachable"), "{path}");
}

#[test]
fn audit_asks_the_api_server_whether_it_would_admit_the_next_pod() {
    let cluster = Cluster::with_dns();
    assert_eq!(verdict(&cluster.dnsguard("audit --output json")), expect(""));
    let group = "admissionregistration.k8s.io/v1";
    let rule =
        json!({"operations": ["CREATE"], "apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"]});
    let check = json!({"expression": "object.metadata.ownerReferences[0].kind != 'ReplicaSet'", "message": "not signed"});
    let policy = json!({"matchConstraints": {"resourceRules": [rule]}, "validations": [check]});
    let binding = json!({"policyName": "signed", "validationActions": ["Deny"]});
    for (kind, spec) in [("ValidatingAdmissionPolicy", policy), ("ValidatingAdmissionPolicyBinding", binding)]
    {
        cluster
            .apply(json!({"apiVersion": group, "kind": kind, "metadata": {"name": "signed"}, "spec": spec}))
            .succeeded();
    }
    eventually("the policy is in force", || cluster.dnsguard("audit").output.contains("not signed"));
    let audit = cluster.dnsguard("audit --output json");
    assert_eq!((audit.code, verdict(&audit)), (1, expect("error:refused-pod")));

    cluster.kubectl("create serviceaccount reader").succeeded();
    let reads = json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list"]}]);
    let role = json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": "reader"}, "rules": reads});
    cluster.apply(role).succeeded();
    cluster
        .kubectl("create clusterrolebinding reader --clusterrole reader --serviceaccount kube-system:reader")
        .succeeded();
    let as_reader =
        format!("audit --kubeconfig {}", cluster.kubeconfig_of("kube-system", "reader").display());
    eventually("the reader may read", || cluster.dnsguard(&as_reader).code == 0);
    assert!(cluster.dnsguard(&as_reader).output.contains("the right to create pods"));
}

#[test]
fn audit_learns_from_the_guard_which_address_a_lost_service_had() {
    let cluster = Cluster::with_dns();
    let (api, _guard) = (&cluster.api, Guard::install(&cluster, json!({})));
    let elsewhere = json!({"spec": {"clusterIP": "10.96.0.77", "clusterIPs": null}});
    let elsewhere = manifest(&cluster, DNS_SERVICE, elsewhere);
    api.patch(DNS_SERVICE, &allow("service-deletion")).quiet();
    api.delete(DNS_SERVICE).warned("service-deletion");
    eventually("audit names the address", || {
        cluster.dnsguard("audit").output.contains("`clusterIP: 10.96.0.10`")
    });

    api.create(&elsewhere).warned("wrong-address");
    eventually("the move stands", || {
        verdict(&cluster.dnsguard("audit --output json")) == expect("warning:wrong-address")
    });
}

#[test]
fn audit_notes_policies_of_a_kind_that_it_does_not_read_once_there_are_any() {
    let cluster = Cluster::with_dns();
    let schema = json!({"openAPIV3Schema": {"type": "object"}});
    let definition = json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "networkpolicies.crd.antrea.io"},
        "spec": {
            "group": "crd.antrea.io",
            "scope": "Namespaced",
            "names": {"kind": "NetworkPolicy", "plural": "networkpolicies"},
            "versions": [{"name": "v1beta1", "served": true, "storage": true, "schema": schema}],
        },
    });
    cluster.apply(definition).succeeded();
    cluster.kubectl("wait --for condition=Established crd/networkpolicies.crd.antrea.io").succeeded();
    assert!(!cluster.dnsguard("audit").text().contains("antrea"));

    let policy =
        json!({"apiVersion": "crd.antrea.io/v1beta1", "kind": "NetworkPolicy", "metadata": {"name": "deny"}});
    eventually("the kind is served", || cluster.apply(&policy).result().is_ok());
    assert!(
        cluster
            .dnsguard("audit")
            .text()
            .contains("the cluster has policies of the kind NetworkPolicy (crd.antrea.io)")
    );
}

#[test]
fn audit_names_a_secret_that_the_pods_need_and_that_is_gone() {
    let cluster = Cluster::with_dns();
    let mut deployment = manifest(&cluster, DNS_DEPLOYMENT, json!({}));
    deployment["spec"]["template"]["spec"]["containers"][0]["envFrom"] =
        json!([{"secretRef": {"name": "keys"}}]);
    cluster.apply(deployment).succeeded();
    let is_named =
        || verdict(&cluster.dnsguard("audit --output json")).is_superset(&expect("error:missing-dependency"));
    assert!(is_named());
    let metadata = json!({"name": "keys", "namespace": "kube-system"});
    cluster.apply(json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata})).succeeded();
    assert!(!is_named());
}
