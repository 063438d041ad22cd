//! Files that change under a running server.

use std::fs;
use std::os::unix::fs::symlink;

use super::{Home, logged, policy};
use crate::support::eventually;
use crate::support::https::{Client, write_certificate};

/// Points `link` at `target` in one step, as the kubelet does with a volume's `..data`.
fn swap(home: &Home, link: &str, target: &str) {
    symlink(target, home.path("staged")).unwrap();
    fs::rename(home.path("staged"), home.path(link)).unwrap();
}

#[test]
fn a_policy_is_reloaded_after_a_symlink_swap_and_after_a_write_in_place() {
    let home = Home::new();
    home.write("enforce.yaml", policy("mode: Enforce"));
    home.write("audit.yaml", policy("mode: Audit"));
    swap(&home, "policy.yaml", "enforce.yaml");
    let server = home.serve("--policy policy.yaml");
    server.delete_dns().denied("service-deletion");

    swap(&home, "policy.yaml", "audit.yaml");
    eventually("it only audits", || server.delete_dns().verdict()["allowed"] == true);
    home.write("audit.yaml", format!("\u{feff}{}", policy("mode: Enforce").replace('\n', "\r\n")));
    eventually("it enforces again", || server.delete_dns().is_denied("service-deletion"));
}

#[test]
fn a_bad_or_missing_policy_leaves_the_last_good_one_in_force() {
    let home = Home::new();
    home.write("policy.yaml", policy("mode: Audit"));
    let server = home.serve("--policy policy.yaml");
    let complaints = || logged(&server, "the last good policy stays in force");

    home.write("policy.yaml", policy("mode: Enforced"));
    eventually("the bad file is logged", || complaints().len() == 1);
    assert!(complaints()[0]["error"].to_string().contains("line 3"));
    fs::remove_file(home.path("policy.yaml")).unwrap();
    eventually("the missing file is logged", || complaints().len() == 2);
    assert_eq!(server.delete_dns().verdict()["allowed"], true);
    assert_eq!(server.metrics().sum("dnsguard_policy_reloads_total", &[("outcome", "failure")]), 2.0);

    home.write("policy.yaml", policy(""));
    eventually("the corrected file is in force", || server.delete_dns().is_denied("service-deletion"));
}

#[test]
fn no_review_fails_or_changes_while_a_bad_policy_is_read_and_a_good_one_then_counts() {
    let home = Home::new();
    home.write("policy.yaml", policy(""));
    let server = home.serve("--policy policy.yaml");
    home.write("policy.yaml", "mode: [");
    eventually("it is counted", || {
        let failures = server.metrics().sum("dnsguard_policy_reloads_total", &[("outcome", "failure")]);
        server.delete_dns().denied("service-deletion");
        failures == 1.0
    });
    home.write("policy.yaml", "mode: Audit");
    eventually("it only audits", || {
        let verdict = server.delete_dns().verdict();
        verdict["allowed"] == true && verdict["warnings"].to_string().contains("[service-deletion]")
    });
}

#[test]
fn a_policy_that_becomes_empty_is_bad_though_an_empty_one_will_do_at_the_start() {
    let home = Home::new();
    home.write("policy.yaml", "");
    let server = home.serve("--policy policy.yaml");
    server.delete_dns().denied("service-deletion");
    home.write("policy.yaml", "mode: Audit");
    eventually("it only audits", || server.delete_dns().verdict()["allowed"] == true);

    for (earlier, nothing) in
        ["", "\u{feff} \r\n", "# mode: Audit\n", "---\n# mode: Audit\n...\n"].into_iter().enumerate()
    {
        home.write("policy.yaml", nothing);
        let complaint = server.wait_until("it is logged", || {
            logged(&server, "the last good policy stays in force").into_iter().nth(earlier).ok_or("not yet")
        });
        assert!(complaint["error"].to_string().contains("has become empty"), "{complaint}");
        assert_eq!(server.delete_dns().verdict()["allowed"], true, "{nothing:?}");
    }
    assert_eq!(server.metrics().sum("dnsguard_policy_valid", &[]), 0.0);
    home.write("policy.yaml", "{}");
    eventually("the defaults are in force", || server.delete_dns().is_denied("service-deletion"));
}

#[test]
fn a_swapped_certificate_is_presented_and_a_bad_one_is_not() {
    let home = Home::new();
    write_certificate(&home.path("first"));
    swap(&home, "tls", "first");
    let server = home.serve_trusting("first/tls.crt", "--tls-dir tls");
    let mut kept_alive = server.client.connect().unwrap();

    let second = write_certificate(&home.path("second"));
    fs::rename(home.path("second/tls.key"), home.path("second.key")).unwrap();
    fs::copy(home.path("first/tls.key"), home.path("second/tls.key")).unwrap();
    swap(&home, "tls", "second");
    eventually("the mismatch is logged", || {
        !logged(&server, "the last good certificate stays in use").is_empty()
    });
    server.delete_dns().denied("service-deletion");

    fs::rename(home.path("second.key"), home.path("second/tls.key")).unwrap();
    let trusting_second = Client::new(server.webhook, "localhost", second.as_bytes());
    eventually("the new certificate is presented", || trusting_second.connect().is_ok());
    kept_alive.post("/validate", super::deletion()).unwrap().denied("service-deletion");
}
