//! What `check` reads, and what it makes of it.

use serde_json::json;

use crate::program::Folder;

pub const HEALTHY: &str = include_str!("dns.yaml");
pub const CLEAN: &str = "No faults found.";

/// The fault is at line 19, column 9.
pub fn with_typo() -> String {
    HEALTHY.replace("loadbalance", "loadbalanse")
}

fn stray_pod(metadata: &str) -> String {
    format!("apiVersion: v1\nkind: Pod\nmetadata: {{name: stray, labels: {{k8s-app: kube-dns}}, {metadata}}}")
}

#[test]
fn healthy_manifests_draw_no_word() {
    let outcome = Folder::new().with("dns.yaml", HEALTHY).run("check dns.yaml");
    assert_eq!((outcome.status, outcome.stdout.trim()), (0, CLEAN));
}

#[test]
fn a_fault_may_span_files_and_points_at_the_newcomer() {
    let folder = Folder::new().with("dns.yaml", HEALTHY).with("stdin", stray_pod("namespace: kube-system"));
    let outcome = folder.run("check dns.yaml -");
    outcome.assert_prints(1, "error[second-provider]");
    outcome.assert_prints(1, "<stdin>:3:18");
}

#[test]
fn a_folder_is_read_in_order_of_name_but_for_hidden_and_other_files() {
    let folder = Folder::new().with("a.yaml", with_typo()).with("b/c.YML", HEALTHY);
    let folder = folder.with(".git/x.yaml", "a: [").with("README.md", "a: [");
    folder.run("check .").assert_prints(0, CLEAN);
    folder.run("check b a.yaml").assert_prints(1, "error[broken-config]");
}

#[test]
fn a_file_saved_on_windows_reads_like_a_clean_one() {
    let text = format!("\u{feff}{}", with_typo().replace('\n', "\r\n"));
    let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let expected = Folder::new().with("a.yaml", with_typo()).run("check a.yaml").stdout;
    for bytes in [text.into_bytes(), utf16] {
        Folder::new().with("a.yaml", bytes).run("check a.yaml").assert_prints(1, &expected);
    }
}

#[test]
fn an_object_with_no_namespace_is_put_where_the_flag_says() {
    let folder = Folder::new().with("dns.yaml", HEALTHY).with("pod.yaml", stray_pod(""));
    folder.run("check .").assert_prints(0, "taken to be in default");
    folder.run("check --namespace kube-system .").assert_prints(1, "error[second-provider]");
}

#[test]
fn an_input_with_nothing_about_dns_says_so() {
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a"}}).to_string();
    Folder::new().with("stdin", secret).run("check -").assert_prints(0, "nothing about cluster DNS");
}

#[test]
fn a_path_that_is_too_crowded_to_examine_whole_says_so() {
    let rival = |number| {
        let metadata = json!({"name": format!("rival-{number}"), "namespace": "kube-system"});
        let spec = json!({"template": {"metadata": {"labels": {"k8s-app": "kube-dns"}}}});
        format!(
            "---\n{}\n",
            json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": spec})
        )
    };
    let crowd: String = (0..20).map(rival).collect();
    let folder = Folder::new().with("old/dns.yaml", HEALTHY).with("old/crowd.yaml", &crowd);
    folder.run("check old").assert_prints(1, "no more are checked");
    let folder = folder.with("new/dns.yaml", with_typo()).with("new/crowd.yaml", &crowd);
    folder.run("check --base old new").assert_prints(1, "no more are checked");
}

#[test]
fn a_bare_corefile_is_judged_by_the_release_that_is_named() {
    let text = ".:53 {\n    proxy . 192.0.2.1\n}\n";
    let folder = Folder::new().with("Corefile", text).with("stdin", text);
    folder.run("check --coredns-version 1.12.1 Corefile").assert_prints(1, "Corefile:2:5");
    folder.run("check --coredns-version v1.12.1 -").assert_prints(1, "error[broken-config]");
    folder.run("check Corefile").assert_prints(0, "--coredns-version");
    folder.run("check --coredns-version latest Corefile").assert_could_not_run("latest");
}

#[test]
fn a_corefile_is_checked_though_its_provider_is_not_in_the_input() {
    let typo = with_typo();
    let folder = Folder::new().with("a.yaml", typo.split("---\n").nth(1).unwrap());
    folder.run("check --coredns-version 1.12.1 a.yaml").assert_prints(1, "a.yaml:9:9");
    folder.run("check a.yaml").assert_prints(0, "nothing in the input mounts ConfigMap kube-system/");
}

#[test]
fn the_policy_and_the_annotation_lift_a_denial() {
    let annotated = stray_pod("namespace: kube-system, annotations: {dnsguard.dev/allow: second-provider}");
    let folder =
        Folder::new().with("dns.yaml", HEALTHY).with("pod.yaml", annotated).with("typo.yaml", with_typo());
    let folder = folder.with("audit", "mode: Audit").with("off", "rules: {broken-config: Disabled}");
    let folder = folder.with("strict", "allowAnnotation: false");
    folder.run("check --policy audit typo.yaml").assert_prints(0, "denied but for audit mode");
    folder.run("check --policy off typo.yaml").assert_prints(0, CLEAN);
    folder.run("check dns.yaml pod.yaml").assert_prints(0, "denied but for the annotation");
    folder.run("check --policy strict dns.yaml pod.yaml").assert_prints(1, "error[second-provider]");
}

#[test]
fn what_cannot_be_read_exits_2_by_name_and_line() {
    let folder = Folder::new().with("bad.yaml", "a: 1\nb: c: d\n").with("dns.yaml", HEALTHY);
    folder.run("check .").assert_could_not_run("bad.yaml:2:");
    folder.run("check gone.yaml").assert_could_not_run("cannot read gone.yaml");
    folder.run("check /dev/zero").assert_could_not_run("larger than the limit");
    folder.with("policy", "\nmode: Lax").run("check --policy policy dns.yaml").assert_could_not_run("line 2");
}

#[test]
fn an_invalid_object_is_passed_over_only_where_it_cannot_matter() {
    let check = |namespace: &str| {
        let app = json!({"apiVersion": "apps/v1", "kind": "Deployment", "spec": {"replicas": "${N}"},
                         "metadata": {"name": "app", "namespace": namespace}});
        Folder::new().with("app.json", app.to_string()).with("dns.yaml", HEALTHY).run("check .")
    };
    check("shop").assert_prints(0, CLEAN);
    for namespace in ["kube-system", "${NAMESPACE}", ""] {
        check(namespace).assert_could_not_run("spec.replicas");
    }
}

#[test]
fn without_a_cluster_the_live_commands_say_what_to_do() {
    let folder = Folder::new().with("dns.yaml", HEALTHY);
    folder.run("audit").assert_could_not_run("--kubeconfig");
    folder.run("check --live dns.yaml").assert_could_not_run("--kubeconfig");
    folder.run("check --context prod dns.yaml").assert_could_not_run("--live");
}

#[test]
fn a_pipe_with_nothing_in_it_is_no_clean_input() {
    for text in ["", "\u{feff}\r\n", "---\n# Source: chart/templates/a.yaml\n", "null\n", "--- # a\n...\n"] {
        let folder = Folder::new().with("stdin", text).with("dns.yaml", HEALTHY);
        for arguments in ["check -", "check dns.yaml -", "check --base - dns.yaml"] {
            folder.run(arguments).assert_could_not_run("<stdin> has nothing in it");
        }
        folder.run("check /dev/stdin").assert_could_not_run("has nothing in it");
        folder.run("check dns.yaml stdin").assert_prints(0, CLEAN);
    }
}

#[test]
fn fail_on_goes_by_a_findings_own_severity() {
    let closed = "---\napiVersion: networking.k8s.io/v1\nkind: NetworkPolicy\n\
                  metadata: {name: closed, namespace: kube-system}\nspec: {podSelector: {}, policyTypes: [Ingress]}";
    let folder =
        Folder::new().with("error.yaml", with_typo()).with("warning.yaml", [HEALTHY, closed].concat());
    let folder = folder.with("clean.yaml", HEALTHY).with("Enforce", "").with("Audit", "mode: Audit");
    let folder = folder.with("Strict", "mode: Strict");
    for (file, mode, statuses) in [
        ("clean", "Strict", [0, 0, 0]),
        ("warning", "Enforce", [0, 0, 1]),
        ("warning", "Strict", [1, 0, 1]),
        ("error", "Audit", [0, 1, 1]),
        ("error", "Enforce", [1, 1, 1]),
    ] {
        let status = |flag| folder.run(&format!("check --policy {mode} {file}.yaml{flag}")).status;
        assert_eq!(
            ["", " --fail-on error", " --fail-on warning"].map(status),
            statuses,
            "{file} under {mode}"
        );
    }
    folder.run("check --policy Audit --fail-on error error.yaml").assert_prints(1, "because of --fail-on");
    folder.run("check --policy Strict --fail-on error warning.yaml").assert_prints(0, "lets them pass");
}

#[test]
fn the_policy_may_be_a_values_file_of_the_chart() {
    let check =
        |values| Folder::new().with("a.yaml", with_typo()).with("v", values).run("check --policy v a.yaml");
    check("replicas: 3\npolicy:\n  mode: Audit").assert_prints(0, "denied but for audit mode");
    check("USER-SUPPLIED VALUES:\npolicy: {mode: Audit}").assert_prints(0, "denied but for audit mode");
    for defaults in ["image: {tag: a}", "policy:", include_str!("../../deploy/helm/dnsguard/values.yaml")] {
        check(defaults).assert_prints(1, "error[broken-config]");
    }
    check("replicas: 3\npolicy:\n  mode: Lax").assert_could_not_run("line 3");
    check("policy:\n  rules: {nothing: Audit}").assert_could_not_run("unknown rule `nothing`");
    check("replicas: 3\npolcy: {mode: Audit}").assert_could_not_run("no value `polcy`");
    check("ofALaterChart: 1\npolicy: {mode: Audit}").assert_prints(0, "denied but for audit mode");
    check("policy:\nmode: Audit").assert_could_not_run("no value `mode`");
    check("moed: Audit").assert_could_not_run("moed");
}

#[test]
fn the_pre_commit_hook_passes_over_unrelated_files_and_no_other() {
    let hooks: serde_json::Value =
        serde_saphyr::from_str(include_str!("../../.pre-commit-hooks.yaml")).unwrap();
    let command = hooks[0]["entry"].as_str().unwrap().replace("dnsguard ", "") + " .";
    let app = "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: app}\nspec:\n  replicas: ${N}";
    let folder = Folder::new().with("play.yml", "hosts: {{ all }}: [").with("app.yaml", app);
    let folder = folder.with("tsconfig.json", "{\n  // strict\n  \"a\": [1,],\n}").with("dns.yaml", HEALTHY);
    folder.run(&command).assert_prints(0, "skipped as unrelated: ./play.yml:1");
    let folder = folder.with("dns.yaml", with_typo());
    folder.run(&command).assert_prints(1, "error[broken-config]");
    folder.with("dns.yaml", format!("{HEALTHY}a: [")).run(&command).assert_could_not_run("dns.yaml:");
}

#[test]
fn a_kind_of_network_policy_that_is_not_read_draws_one_note() {
    let policy =
        "---\napiVersion: crd.antrea.io/v1beta1\nkind: ClusterNetworkPolicy\nmetadata: {name: deny}\n";
    let outcome =
        Folder::new().with("dns.yaml", HEALTHY).with("antrea.yaml", policy.repeat(2)).run("check .");
    outcome.assert_prints(0, "ClusterNetworkPolicy (crd.antrea.io), which are not judged");
    assert_eq!(outcome.stdout.matches("not judged").count(), 1);
}

#[test]
fn a_policy_saved_on_windows_reads_like_a_clean_one() {
    let text = "\u{feff}mode: Audit\r\n";
    let wide = |order: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(order).collect::<Vec<_>>();
    for bytes in
        [text.into(), wide(u16::to_le_bytes), wide(u16::to_be_bytes), b"mode: Audit # caf\xe9".into()]
    {
        let folder = Folder::new().with("a.yaml", with_typo()).with("policy", bytes);
        folder.run("check --policy policy a.yaml").assert_prints(0, "denied but for audit mode");
    }
}
