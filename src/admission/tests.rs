use base64::Engine;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use super::limits::{Excess, MAX_DEPTH, MAX_ITEMS};
use super::*;
use crate::engine::{self, Verdict};
use crate::fixtures::{Cluster, NOW, merged, named, workload};
use crate::objects::Kind;

fn request(old: Option<Value>, new: Option<Value>) -> Value {
    let object = new.as_ref().or(old.as_ref()).unwrap();
    let group = Kind::ALL.into_iter().find(|kind| object["kind"] == kind.name()).map(Kind::group);
    let operation = if old.is_none() {
        "CREATE"
    } else if new.is_none() {
        "DELETE"
    } else {
        "UPDATE"
    };
    json!({
        "uid": "review-1", "kind": {"group": group.unwrap_or("example.test"), "kind": object["kind"]},
        "namespace": "kube-system", "operation": operation, "userInfo": {"username": "someone"},
        "oldObject": old, "object": new,
    })
}

fn deletion(cluster: &Cluster, kind: &str, name: &str) -> Value {
    request(Some(cluster.get(kind, name)), None)
}

fn scaling(name: &str, from: u32, to: u32) -> Value {
    let scale = |replicas| {
        Some(
            json!({"kind": "Scale", "spec": if replicas == 0 { json!({}) } else { json!({"replicas": replicas}) }}),
        )
    };
    let target = json!({"name": name, "subResource": "scale", "resource": {"group": "apps", "resource": "deployments"}});
    merged(request(scale(from), scale(to)), target)
}

fn body(request: &str) -> Vec<u8> {
    format!(r#"{{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","request":{request}}}"#)
        .into_bytes()
}

fn judged(cluster: &Cluster, request: &Value) -> (Review, Verdict) {
    let review = Review::decode(&body(&request.to_string())).unwrap();
    let mut verdict = engine::evaluate(&cluster.store(), &cluster.policy, &review.request(NOW));
    verdict.notices.extend(review.notices());
    (review, verdict)
}

fn response(cluster: &Cluster, review: &Review, verdict: &Verdict) -> Value {
    serde_json::from_slice::<Value>(&review.answer(verdict, &cluster.policy, NOW).unwrap()).unwrap()["response"].take()
}

fn answer(cluster: &Cluster, request: &Value) -> Value {
    let (review, verdict) = judged(cluster, request);
    response(cluster, &review, &verdict)
}

fn denial(cluster: &Cluster, request: &Value, rule: &str) -> String {
    let response = answer(cluster, request);
    let message = response["status"]["message"].as_str().unwrap_or_default();
    assert!(response["allowed"] == false && message.starts_with(&format!("[{rule}]")), "{response}");
    message.to_owned()
}

fn plain_allow() -> Value {
    json!({"uid": "review-1", "allowed": true})
}

#[test]
fn each_denial_is_a_way_out() {
    let cluster = Cluster::healthy();
    let service = cluster.get("Service", "kube-dns");
    let reselected = merged(service.clone(), json!({"spec": {"selector": {"k8s-app": "coredns"}}}));
    let strict = Cluster::healthy().under("allowAnnotation: false");
    let messages = [
        denial(&cluster, &deletion(&cluster, "Service", "kube-dns"), "service-deletion"),
        denial(&strict, &deletion(&cluster, "Service", "kube-dns"), "service-deletion"),
        denial(
            &cluster,
            &request(None, Some(workload("Deployment", "kube-dns", "kube-dns"))),
            "second-provider",
        ),
        denial(&cluster, &request(Some(service), Some(reselected)), "broken-service"),
        denial(&cluster, &scaling("coredns", 2, 0), "no-provider"),
        denial(&cluster, &deletion(&cluster, "ConfigMap", "coredns"), "missing-dependency"),
        denial(&cluster, &deletion(&cluster, "ClusterRoleBinding", "coredns"), "missing-dependency"),
    ];
    insta::assert_snapshot!(messages.join("\n\n"));
}

#[test]
fn a_lifted_denial_is_a_warning_and_an_audit_annotation() {
    let cluster = Cluster::healthy().under("mode: Audit");
    let response = answer(&cluster, &deletion(&cluster, "Service", "kube-dns"));
    assert_eq!(response["allowed"], true);
    assert!(
        response["warnings"][0].as_str().unwrap().starts_with("[service-deletion] Let through by audit mode")
    );
    assert_eq!(response["auditAnnotations"], json!({"service-deletion": "audited"}));
}

#[test]
fn a_disabled_rule_says_nothing() {
    let cluster = Cluster::healthy().under("rules: {service-deletion: Disabled}");
    assert_eq!(answer(&cluster, &deletion(&cluster, "Service", "kube-dns")), plain_allow());
}

#[test]
fn a_scale_takes_its_annotation_from_the_workload() {
    let allowing = |rule| json!({"metadata": {"annotations": {"dnsguard.dev/allow": rule}}});
    let annotated = |rule| Cluster::healthy().patched("Deployment", "coredns", allowing(rule));
    assert_eq!(
        answer(&annotated("no-provider"), &scaling("coredns", 2, 0))["auditAnnotations"]["no-provider"],
        "annotated"
    );
    let message = denial(&annotated("second-provider"), &scaling("coredns", 2, 0), "no-provider");
    assert!(message.contains("dnsguard.dev/allow=no-provider,second-provider"), "{message}");
}

#[test]
fn a_name_stays_text_in_the_message_and_its_command() {
    let name = "$(reboot)\n\u{1b}[2J";
    let binding =
        merged(Cluster::healthy().get("ClusterRoleBinding", "coredns"), json!({"metadata": {"name": name}}));
    let cluster = Cluster::healthy().without("ClusterRoleBinding", "coredns").with(binding);
    let message = denial(&cluster, &deletion(&cluster, "ClusterRoleBinding", name), "missing-dependency");
    let words = shlex::split(message.rsplit_once(": ").unwrap().1).unwrap();
    assert_eq!(words[..4], ["kubectl", "annotate", "clusterrolebinding", "$(reboot)\\n\\u{1b}[2J"]);
}

#[test]
fn creating_a_name_that_exists_passes() {
    let cluster = Cluster::healthy().with(workload("Deployment", "two", "kube-dns"));
    assert_eq!(answer(&cluster, &request(None, Some(cluster.get("Deployment", "two")))), plain_allow());
}

#[test]
fn a_deletion_that_leaves_the_pods_running_passes() {
    let cluster = Cluster::healthy();
    let with = |kind, name, policy| {
        merged(deletion(&cluster, kind, name), json!({"options": {"propagationPolicy": policy}}))
    };
    assert_eq!(answer(&cluster, &with("Deployment", "coredns", "Orphan")), plain_allow());
    denial(&cluster, &with("Deployment", "coredns", "Foreground"), "no-provider");
    denial(&cluster, &with("Service", "kube-dns", "Orphan"), "service-deletion");
}

#[test]
fn only_a_write_to_the_path_is_read_live() {
    let spare = merged(
        Cluster::healthy().get("ClusterRoleBinding", "coredns"),
        json!({"metadata": {"name": "spare"}}),
    );
    let cluster = Cluster::healthy().with(spare).with(named("ConfigMap", "other"));
    for (request, is_read_live) in [
        (deletion(&cluster, "Service", "kube-dns"), false),
        (deletion(&cluster, "ConfigMap", "other"), false),
        (request(None, Some(workload("Deployment", "web", "web"))), false),
        (scaling("coredns", 2, 5), true),
        (scaling("unheard-of", 2, 5), false),
        (scaling("unheard-of", 0, 1), true),
        (deletion(&cluster, "Deployment", "coredns"), true),
        (deletion(&cluster, "ClusterRoleBinding", "spare"), true),
    ] {
        assert_eq!(judged(&cluster, &request).1.needs_live_read, is_read_live, "{request}");
    }
}

#[test]
fn a_held_eviction_is_answered_as_under_a_disruption_budget() {
    let eviction = json!({"name": "dns-1", "subResource": "eviction", "resource": {"resource": "pods"}});
    let request = merged(request(None, Some(named("Eviction", "dns-1"))), eviction);
    let cluster = Cluster::healthy().with_revision("dns", 1);
    assert!(denial(&cluster, &request, "no-provider").contains("annotate deployment coredns"));
    assert_eq!(answer(&cluster, &request)["status"]["code"], 429);
}

#[test]
fn only_the_dry_run_of_an_apply_may_count_on_another_object() {
    let cluster = Cluster::healthy();
    let renamed = cluster
        .deployment(json!({}), json!({"volumes": [{"name": "config", "configMap": {"name": "next"}}]}));
    let applied = json!({"managedFields": [{"manager": "flux", "operation": "Apply"}]});
    let noted = json!({"annotations": {"kubectl.kubernetes.io/last-applied-configuration": "{}"}});
    for (manager, metadata, dry_run, is_allowed) in [
        ("flux", &applied, true, true),
        ("argocd", &noted, true, true),
        ("kubectl-client-side-apply", &json!({}), true, true),
        ("flux", &applied, false, false),
        ("kubectl-replace", &applied, true, false),
    ] {
        let write = request(
            Some(cluster.get("Deployment", "coredns")),
            Some(merged(renamed.clone(), json!({"metadata": metadata}))),
        );
        let response = answer(
            &cluster,
            &merged(write, json!({"dryRun": dry_run, "options": {"fieldManager": manager}})),
        );
        assert!(
            response["allowed"] == is_allowed && response.to_string().contains("[missing-dependency]"),
            "{manager}: {response}"
        );
    }
}

#[test]
fn an_eviction_can_ask_for_a_dry_run_in_its_own_options() {
    let target = json!({"name": "dns-1", "subResource": "eviction", "resource": {"resource": "pods"}});
    let eviction = merged(named("Eviction", "dns-1"), json!({"deleteOptions": {"dryRun": ["All"]}}));
    assert!(judged(&Cluster::healthy(), &merged(request(None, Some(eviction)), target)).0.dry_run);
}

#[test]
fn unknown_kinds_operations_and_fields_are_no_error() {
    let cluster = Cluster::healthy();
    let service = || deletion(&cluster, "Service", "kube-dns");
    for request in [
        request(None, Some(named("Widget", "kube-dns"))),
        merged(service(), json!({"kind": {"group": "serving.example.test"}})),
        merged(service(), json!({"operation": "CONNECT"})),
        merged(request(None, Some(named("ConfigMap", "x"))), json!({"novel": [1], "object": {"novel": {}}})),
    ] {
        assert_eq!(answer(&cluster, &request), plain_allow());
    }
}

#[test]
fn an_object_that_comes_before_its_kind_is_still_judged() {
    let service = Cluster::healthy().get("Service", "kube-dns");
    let request =
        format!(r#"{{"oldObject":{service},"uid":"1","operation":"DELETE","kind":{{"kind":"Service"}}}}"#);
    assert_eq!(Review::decode(&body(&request)).unwrap().key().unwrap().name, "kube-dns");
}

#[test]
fn an_undecodable_object_is_admitted_with_a_warning_unless_a_dns_service_is_deleted() {
    let garbled = |kind, name| merged(named(kind, name), json!({"spec": {"ports": 7, "template": 7}}));
    for request in
        [request(None, Some(garbled("Deployment", "two"))), request(Some(garbled("Service", "web")), None)]
    {
        let response = answer(&Cluster::healthy(), &request);
        assert!(
            response["allowed"] == true
                && response["warnings"][0].as_str().unwrap().contains("could not decode")
        );
    }
    let garbled = request(Some(garbled("Service", "kube-dns")), None);
    denial(&Cluster::empty(), &garbled, "service-deletion");
    for old in [json!("nonsense"), json!(null)] {
        denial(
            &Cluster::empty(),
            &merged(garbled.clone(), json!({"name": "kube-dns", "oldObject": old})),
            "service-deletion",
        );
    }
}

#[test]
fn an_object_past_the_limit_on_memory_is_admitted_with_a_warning() {
    let wordy = |mebibytes| json!([{"args": vec!["x".repeat(1 << 20); mebibytes]}]);
    let rival = |containers: Value| {
        let spec = json!({"spec": {"template": {"spec": {"containers": containers}}}});
        request(None, Some(merged(workload("Deployment", "rival", "kube-dns"), spec)))
    };
    for containers in [wordy(5), json!(vec![json!({}); 50_000])] {
        let response = answer(&Cluster::healthy(), &rival(containers));
        assert_eq!(response["allowed"], true);
        assert!(response["warnings"][0].as_str().unwrap().contains("more than 4 MiB of memory"));
    }
    denial(&Cluster::healthy(), &rival(wordy(3)), "second-provider");
}

#[test]
fn a_body_that_is_no_review_is_refused_with_its_reason() {
    let holding = |object: String| body(&format!(r#"{{"uid":"1","object":{object}}}"#));
    let nested = |depth| holding("[".repeat(depth) + &"]".repeat(depth));
    let refusal = |body: &[u8]| Review::decode(body).err();
    assert!(matches!(refusal(b""), Some(BadReview::Malformed(_))));
    assert!(matches!(refusal(b"\xff"), Some(BadReview::NotText(_))));
    assert!(matches!(refusal(br#"{"apiVersion":"v1","kind":"Pod"}"#), Some(BadReview::OtherKind)));
    assert!(matches!(refusal(&body("{}")), Some(BadReview::NoRequest)));
    assert!(matches!(refusal(&nested(MAX_DEPTH - 1)), Some(BadReview::TooLarge(Excess::Depth))));
    assert!(matches!(
        refusal(&holding(json!(vec![0; MAX_ITEMS + 1]).to_string())),
        Some(BadReview::TooLarge(Excess::Items))
    ));
    assert!(refusal(&nested(MAX_DEPTH - 2)).is_none());
    assert!(refusal(&holding(json!("\"[,".repeat(MAX_ITEMS)).to_string())).is_none());
}

#[test]
fn of_a_requests_own_fields_only_4_kib_are_kept() {
    let long = "x".repeat(1 << 20);
    let fields = json!({"uid": long, "operation": long, "userInfo": {"username": long}});
    let (review, _) = judged(&Cluster::empty(), &merged(request(None, Some(named("Pod", "p"))), fields));
    assert!(
        [review.uid.len(), review.operation.len(), review.user.username.len()]
            .iter()
            .all(|it| *it <= 4 << 10)
    );
}

#[test]
fn the_write_of_an_object_past_the_limit_on_size_is_admitted_with_a_warning() {
    let rival = workload("Deployment", "two", "kube-dns");
    let containers = json!({"spec": {"template": {"spec": {"containers": vec![json!({}); 50_000]}}}});
    let map: serde_json::Map<_, _> = (0..90_000).map(|n| (format!("key-{n}"), json!("eA=="))).collect();
    let config = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "coredns"}});
    for object in [
        merged(rival.clone(), containers),
        merged(rival, json!({"metadata": {"labels": map}})),
        merged(config.clone(), json!({"data": map})),
        merged(config, json!({"binaryData": map})),
    ] {
        let response = answer(&Cluster::healthy(), &request(None, Some(object)));
        assert!(
            response["allowed"] == true && response["warnings"].to_string().contains("4 MiB"),
            "{response}"
        );
    }
}

#[test]
fn a_patch_is_sent_as_base64_and_not_in_audit_mode() {
    let mutated = |mode| {
        let cluster =
            Cluster::healthy().under(&format!("{{mode: {mode}, placement: {{controlPlane: Allow}}}}"));
        let (review, _) = judged(&cluster, &request(None, Some(workload("Pod", "new", "kube-dns"))));
        response(&cluster, &review, &engine::mutate(&cluster.store(), &cluster.policy, &review.request(NOW)))
    };
    let patch =
        base64::prelude::BASE64_STANDARD.decode(mutated("Enforce")["patch"].as_str().unwrap()).unwrap();
    assert_eq!(serde_json::from_slice::<Value>(&patch).unwrap()[0]["path"], "/spec/tolerations");
    assert_eq!(mutated("Enforce")["patchType"], "JSONPatch");
    assert_eq!(
        (mutated("Audit").get("patch"), &mutated("Audit")["auditAnnotations"]["misplaced-pod"]),
        (None, &json!("audited"))
    );
}

/// A cluster with any mixture of faults.
fn any_cluster() -> impl Strategy<Value = Cluster> {
    let faults: [fn(Cluster) -> Cluster; 8] = [
        |it| it.with(workload("DaemonSet", "two", "kube-dns")),
        |it| it.with(workload("Pod", "stray", "kube-dns")),
        |it| it.patched("Deployment", "coredns", json!({"spec": {"replicas": 0}})),
        |it| it.patched("Service", "kube-dns", json!({"spec": {"ports": []}})),
        |it| it.patched("ConfigMap", "coredns", json!({"data": {"Corefile": ". { forwad"}})),
        |it| it.without("ServiceAccount", "coredns"),
        |it| it.without("ClusterRole", "coredns"),
        |it| it.with(merged(named("NetworkPolicy", "deny"), json!({"spec": {}}))),
    ];
    prop::sample::subsequence(faults.to_vec(), 0..=faults.len())
        .prop_map(|faults| faults.into_iter().fold(Cluster::healthy(), |cluster, fault| fault(cluster)))
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(53), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_write_that_changes_nothing_that_matters_is_never_denied(cluster in any_cluster(), pick: Index, relabel: bool) {
        let old = (*pick.get(&cluster.objects().collect::<Vec<_>>())).clone();
        // A new label takes the write past the shortcut for identical objects.
        let new = if relabel { merged(old.clone(), json!({"metadata": {"labels": {"touched": "yes"}}})) } else { old.clone() };
        prop_assert_eq!(answer(&cluster, &request(Some(old), Some(new))), plain_allow());
    }
}
