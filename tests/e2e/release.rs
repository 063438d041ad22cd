//! What the release workflow makes.

use serde_json::{Value, json};

use crate::support::{DNSGUARD, Outcome, ROOT, command};

#[test]
fn the_archive_is_a_kubectl_plugin_and_the_krew_manifest_describes_it() {
    let home = tempfile::tempdir().unwrap();
    let run = |program: &str, args: &[&str]| Outcome::of(command(program, home.path()).args(args)).text();
    // Compressing an unoptimised binary twice takes long, so this one stands in for it.
    std::fs::write(home.path().join("program"), format!("#!/bin/sh\nexec '{}' \"$@\"\n", *DNSGUARD)).unwrap();
    for arch in ["amd64", "arm64"] {
        run(&format!("{ROOT}/scripts/make-archive"), &["program", "1.2.3", arch, "dist"]);
    }
    let manifest =
        run(&format!("{ROOT}/scripts/krew-manifest"), &["1.2.3", "https://example.test/repo", "dist"]);
    let manifest: Value = serde_saphyr::from_str(&manifest).unwrap();
    let platforms = manifest["spec"]["platforms"].as_array().unwrap();
    assert_eq!((&manifest["spec"]["version"], platforms.len()), (&json!("v1.2.3"), 2));

    for (platform, arch) in platforms.iter().zip(["amd64", "arm64"]) {
        let name = format!("dnsguard-1.2.3-linux-{arch}.tar.gz");
        assert_eq!(platform["selector"]["matchLabels"], json!({"os": "linux", "arch": arch}));
        assert_eq!(platform["uri"], format!("https://example.test/repo/releases/download/v1.2.3/{name}"));
        assert_eq!(platform["sha256"], run("sha256sum", &[&format!("dist/{name}")])[..64]);
        let listing = run("tar", &["--extract", "--verbose", "--verbose", "--file", &format!("dist/{name}")]);
        assert!(listing.lines().all(|line| line.starts_with('-')), "krew takes only plain files: {listing}");
        let files = platform["files"].as_array().unwrap().iter().map(|file| &file["from"]);
        assert!(
            files.chain([&platform["bin"]]).all(|file| home.path().join(file.as_str().unwrap()).is_file())
        );
    }
    let path = format!("PATH={}:{}", home.path().display(), std::env::var("PATH").unwrap());
    let report = run("env", &[&path, "kubectl", "dnsguard", "check", &format!("{ROOT}/examples/cluster")]);
    assert!(report.contains("No faults"), "{report}");
}
