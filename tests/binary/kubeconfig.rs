//! How the way to a cluster is found.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;

use serde_json::{Value, json};

use crate::program::Folder;

/// Each server is a context of that number, whose user has these credentials.
fn kubeconfig(servers: &[&str], user: &Value) -> String {
    let names = || (1..=servers.len()).map(|number| format!("c{number}"));
    let clusters =
        names().zip(servers).map(|(name, server)| json!({"name": name, "cluster": {"server": server}}));
    let contexts = names().map(|name| json!({"name": name, "context": {"cluster": name, "user": "me"}}));
    json!({
        "current-context": "c1",
        "clusters": clusters.collect::<Value>(),
        "contexts": contexts.collect::<Value>(),
        "users": [{"name": "me", "user": user}],
    })
    .to_string()
}

/// It takes connections, and never answers.
fn silent_server() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    (listener, url)
}

#[test]
fn a_server_that_is_no_url_is_named() {
    for server in ["127.0.0.1:6443", "localhost", "/api", ""] {
        let outcome = Folder::new().with(".kube/config", kubeconfig(&[server], &json!({}))).run("audit");
        outcome.assert_could_not_run(&format!("\"{server}\" is not a URL that starts with https://"));
    }
}

#[test]
fn a_missing_file_is_skipped_in_the_list_and_an_error_in_the_flag() {
    let folder = Folder::new().with("a", kubeconfig(&["no-scheme"], &json!({}))).with("broken", "a: [");
    let folder = folder.with("blank", "kind: Config\nclusters: null\ncurrent-context: \"\"");
    let audit = |list| folder.run_with(&[("KUBECONFIG", list)], "audit");
    audit("missing::a:missing").assert_could_not_run("no-scheme");
    audit("blank:a").assert_could_not_run("no-scheme");
    audit("missing").assert_could_not_run("no kubeconfig was found");
    audit("a:broken").assert_could_not_run("cannot use the kubeconfig");
    folder.run("audit --kubeconfig missing").assert_could_not_run("missing");
}

#[test]
fn each_context_of_a_fleet_fails_by_itself() {
    let (_listener, silent) = silent_server();
    let folder = Folder::new().with(".kube/config", kubeconfig(&[&silent, "no-scheme"], &json!({})));
    let outcome = folder.run("audit --all-contexts --timeout 1 --output json");
    assert_eq!(
        (outcome.status, outcome.stderr.as_str()),
        (2, "[1/2] c2: not audited\n[2/2] c1: not audited\n")
    );
    let reports: Vec<Value> =
        serde_json::Deserializer::from_str(&outcome.stdout).into_iter().map(Result::unwrap).collect();
    assert_eq!(reports.len(), 2);
    for (report, (context, why)) in reports.iter().zip([("c1", "did not answer"), ("c2", "not a URL")]) {
        assert_eq!((&report["context"], &report["complete"]), (&json!(context), &json!(false)));
        assert!(report["unchecked"][0].as_str().unwrap().contains(why), "{report}");
    }
}

#[test]
fn a_credential_plugin_that_hangs_is_timed_out() {
    let (_listener, silent) = silent_server();
    // It ends when dnsguard does, and so stops reading its output.
    let script = "exec 2>&-; while echo; do sleep 0.2; done";
    let plugin = json!({"apiVersion": "client.authentication.k8s.io/v1", "command": "/bin/sh", "args": ["-c", script]});
    let folder = Folder::new().with(".kube/config", kubeconfig(&[&silent], &json!({"exec": plugin})));
    folder.run("audit --timeout 1").assert_could_not_run("did not answer within 1 s");
}

#[test]
fn a_proxy_is_asked_for_a_tunnel_and_its_password_is_never_shown() {
    let (listener, proxy) = silent_server();
    let config = kubeconfig(&["http://api.example.test:6443"], &json!({}));
    let folder = Folder::new().with(".kube/config", config);
    let audit = |proxy: &str| folder.run_with(&[("HTTP_PROXY", proxy)], "audit --timeout 2");
    audit(&proxy).assert_could_not_run("did not answer");
    listener.set_nonblocking(true).unwrap();
    let request = BufReader::new(listener.accept().unwrap().0).lines().next().unwrap().unwrap();
    assert_eq!(request, "CONNECT api.example.test:6443 HTTP/1.1");

    let outcome = audit(&proxy.replace("http://", "ftp://me:hunter2@"));
    outcome.assert_could_not_run("HTTP_PROXY is not an http, https or socks5 URL");
    assert!(!outcome.stderr.contains("hunter2"));
}
