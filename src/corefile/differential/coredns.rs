//! Starting the real CoreDNS where it can reach nothing.

use std::fs::{self, File};
use std::process::Command;
use std::time::{Duration, Instant};

use super::generate::{FILES, VARIABLES};
use crate::corefile::Release;

pub const COREFILE: &str = "/run/Corefile";

/// This script runs in new user, network and mount namespaces, from the folder that holds the files. The token makes
/// the `kubernetes` plugin believe it is in a pod, any address may be bound, and the CPU limit ends an import cycle.
const SCRIPT: &str = "
    for family in ipv4 ipv6; do echo 1 >/proc/sys/net/$family/ip_nonlocal_bind; done
    mount -t tmpfs none /run
    cp -R run/. /run
    cd /run
    mkdir -p /var/run/secrets/kubernetes.io/serviceaccount
    echo none >/var/run/secrets/kubernetes.io/serviceaccount/token
    ulimit -t 2
    exec \"$0\" -conf /run/Corefile";

#[derive(Debug, PartialEq)]
pub enum Outcome {
    Loaded,
    Refused(String),
}

/// `COREDNS` may name another binary than the one on PATH.
fn program() -> String {
    std::env::var("COREDNS").unwrap_or("coredns".to_owned())
}

pub fn release() -> Release {
    let output = Command::new(program()).arg("-version").output();
    let output =
        output.expect("`coredns` is not on PATH: run `make test`, which installs it from conda-forge");
    let banner = String::from_utf8_lossy(&output.stdout);
    banner.strip_prefix("CoreDNS-").and_then(Release::from_tag).expect("`coredns -version` names a release")
}

pub fn start(corefile: &str) -> Outcome {
    let folder = tempfile::tempdir().unwrap();
    for (path, text) in FILES.iter().chain([&(COREFILE, corefile)]) {
        let path = folder.path().join(path.trim_start_matches('/'));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    let log_path = folder.path().join("log");
    let log = File::create(&log_path).unwrap();
    let mut coredns = Command::new("unshare")
        .args(["--net", "--mount", "--map-root-user", "sh", "-ec", SCRIPT, &program()])
        .current_dir(&folder)
        .envs([("KUBERNETES_SERVICE_HOST", "127.0.0.1"), ("KUBERNETES_SERVICE_PORT", "6443")])
        .envs(VARIABLES.iter().copied())
        .stdout(log.try_clone().unwrap())
        .stderr(log)
        .spawn()
        .expect("`unshare`, from util-linux, is on PATH");
    let deadline = Instant::now() + Duration::from_secs(120);
    let outcome = loop {
        std::thread::sleep(Duration::from_millis(40));
        let exited = coredns.try_wait().unwrap().is_some();
        let log = String::from_utf8_lossy(&fs::read(&log_path).unwrap()).into_owned();
        // The banner is printed once every listener is up.
        if log.lines().any(|line| line.starts_with("CoreDNS-")) {
            break Some(Outcome::Loaded);
        } else if exited || Instant::now() > deadline {
            let reason = log.lines().rfind(|line| !line.starts_with('[') && !line.contains("ca.crt"));
            break exited.then(|| Outcome::Refused(reason.unwrap_or(&log).to_owned()));
        }
    };
    coredns.kill().unwrap();
    coredns.wait().unwrap();
    outcome.unwrap_or_else(|| panic!("CoreDNS neither started nor exited on:\n{corefile}"))
}
