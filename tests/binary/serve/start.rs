//! Starting, and failing to.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::{ANY_PORTS, Home, policy, service};
use crate::support::https::write_certificate;
use crate::support::objects::with;
use crate::support::{DNSGUARD, Outcome, command};

#[track_caller]
fn assert_fails_in_one_line(home: &Home, flags: &str, words: &[&str]) -> String {
    let outcome = Outcome::of(command(&DNSGUARD, home.0.path()).arg("serve").args(flags.split(' ')));
    let says_it = words.iter().all(|word| outcome.errors.contains(word));
    assert!(outcome.code == 2 && outcome.errors.lines().count() == 1 && says_it, "{outcome}");
    outcome.output + &outcome.errors
}

#[test]
fn the_curl_line_is_answered_with_a_denial_whatever_the_service_is_called() {
    for (namespace, name) in [("kube-system", "kube-dns"), ("openshift-dns", "dns-default")] {
        let home = Home::new();
        home.write(
            "state.json",
            with(service(), json!({"metadata": {"namespace": namespace, "name": name}})),
        );
        let server = home.serve("");
        let line = server.wait_until("it prints a curl line", || {
            server.log().lines().find(|line| line.starts_with("curl ")).map(str::to_owned).ok_or("not yet")
        });
        let elsewhere = Home::new();
        let answer = Outcome::of(command("sh", elsewhere.0.path()).args(["-c", &line])).json();
        let message = answer["response"]["status"]["message"].as_str().unwrap();
        assert_eq!(answer["response"]["allowed"], false);
        assert!(message.contains("[service-deletion]") && message.contains(name), "{message}");
    }
}

#[test]
fn the_development_certificate_is_private_and_serves_the_next_run_too() {
    let home = Home::new();
    let first = home.serve("");
    assert_eq!(fs::metadata(home.path("certs/tls.key")).unwrap().permissions().mode() & 0o077, 0);
    let second = home.serve("");
    assert_eq!(first.client.connect().unwrap().certificate(), second.client.connect().unwrap().certificate());
}

#[test]
fn a_certificate_of_someone_elses_is_not_overwritten() {
    let home = Home::new();
    let theirs = write_certificate(&home.path("certs"));
    assert_fails_in_one_line(&home, &format!("--state state.json {ANY_PORTS}"), &["--tls-dir certs"]);
    assert_eq!(fs::read_to_string(home.path("certs/tls.crt")).unwrap(), theirs);
}

#[test]
fn a_bad_policy_names_its_file_its_line_and_the_values_allowed() {
    let home = Home::new();
    home.write("mine.yaml", policy("mode: Enforced"));
    let flags = format!("--state state.json {ANY_PORTS} --policy");
    assert_fails_in_one_line(&home, &format!("{flags} mine.yaml"), &["mine.yaml", "line 3", "Audit"]);
    assert_fails_in_one_line(&home, &format!("{flags} absent.yaml"), &["absent.yaml", "No such file"]);
    home.write("huge.yaml", "#".repeat(4 << 20));
    assert_fails_in_one_line(&home, &format!("{flags} huge.yaml"), &["huge.yaml", "larger than"]);
}

#[test]
fn with_no_kubeconfig_it_says_how_to_name_one() {
    assert_fails_in_one_line(&Home::new(), ANY_PORTS, &["no kubeconfig", "KUBECONFIG"]);
}

#[test]
fn a_broken_kubeconfig_is_not_quoted() {
    let home = Home::new();
    // Bad YAML, a value of the wrong type, and a context that is missing.
    for config in [
        "users:\n- user: {token: hunter2\n",
        "users: hunter2\n",
        "current-context: gone\nusers:\n- {name: me, user: {token: hunter2}}\n",
    ] {
        home.write("config", config);
        let flags = format!("{ANY_PORTS} --kubeconfig config");
        let said = assert_fails_in_one_line(&home, &flags, &["kubeconfig"]);
        assert!(!said.contains("hunter2"), "{said}");
    }
}

#[test]
fn a_port_in_use_names_the_flag_that_moves_it() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    for (flag, other) in [("--listen", "--admin-listen"), ("--admin-listen", "--listen")] {
        let flags = format!("--state state.json {flag} {address} {other} 127.0.0.1:0");
        assert_fails_in_one_line(&Home::new(), &flags, &[&address, "in use", flag]);
    }
}

#[test]
fn a_tls_folder_must_hold_a_certificate_and_its_own_key() {
    let home = Home::new();
    let flags = format!("--state state.json {ANY_PORTS} --tls-dir tls");
    assert_fails_in_one_line(&home, &flags, &["--tls-dir tls", "cannot read tls.crt"]);
    write_certificate(&home.path("tls"));
    home.write("tls/tls.crt", write_certificate(&home.path("other")));
    assert_fails_in_one_line(&home, &flags, &["tls.key is no usable key for tls.crt"]);
}

#[test]
fn a_client_ca_file_must_hold_a_certificate() {
    let home = Home::new();
    let flags = format!("--state state.json {ANY_PORTS} --client-ca clients.crt");
    assert_fails_in_one_line(&home, &flags, &["--client-ca clients.crt", "No such file"]);
    home.write("clients.crt", "not a certificate");
    assert_fails_in_one_line(&home, &flags, &["--client-ca clients.crt", "holds no certificate"]);
}

#[test]
fn an_api_server_that_cannot_be_reached_is_one_line_of_error() {
    // Bound and not listening: the port stays ours, and refuses connections.
    let (home, closed) = (Home::new(), tokio::net::TcpSocket::new_v4().unwrap());
    closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let cluster = json!({"server": format!("http://{}", closed.local_addr().unwrap())});
    let config = json!({
        "current-context": "test",
        "contexts": [{"name": "test", "context": {"cluster": "test"}}],
        "clusters": [{"name": "test", "cluster": cluster}],
    });
    home.write("config", config);
    assert_fails_in_one_line(&home, &format!("{ANY_PORTS} --kubeconfig config"), &["API server"]);
}
