use super::*;

/// Every field of the format `dnsguard.dev/v1`. Users have stored files like it, so it must always open.
const V1: &str = "\
apiVersion: dnsguard.dev/v1
kind: Policy
mode: Audit
rules: {service-deletion: Enforce, blocked-traffic: Disabled}
namespaces: [dns]
services: [edge/resolver]
placement:
  controlPlane: Fallback
  companions:
  - {app: scaler, tier: \"1\"}
coredns:
  version: 1.12.1
  extraPlugins: [k8s_gateway]
allowAnnotation: false
exemptions:
- {rules: [service-deletion], users: [installer], groups: [platform], reason: reinstall, expires: 2030-01-01T01:00:00+01:00}
";

fn parse(text: &str) -> Result<Policy, Error> {
    Policy::parse(text, &["service-deletion", "blocked-traffic", "no-provider"])
}

#[test]
fn a_stored_v1_file_opens_whole() {
    let policy = parse(V1).unwrap();
    let modes = ["service-deletion", "blocked-traffic", "no-provider"].map(|rule| policy.mode(rule));
    assert_eq!(modes, [Mode::Enforce, Mode::Disabled, Mode::Audit]);
    assert_eq!(policy.guarded_namespaces(), ["dns", "edge"].into());
    assert_eq!(policy.placement.control_plane, ControlPlane::Fallback);
    assert_eq!(policy.placement.companions[0].to_string(), "app=scaler,tier=1");
    assert_eq!(
        policy.coredns,
        CoreDns { version: Some(Release::new(1, 12, 1)), extra_plugins: vec!["k8s_gateway".into()] }
    );
    assert!(!policy.allow_annotation);
    assert_eq!(policy.exemptions[0].expires, Some("2030-01-01T00:00:00Z".parse().unwrap()));
}

#[test]
fn a_file_as_people_save_it_reads_like_a_clean_one() {
    for saved in [
        format!("\u{feff}{}", V1.replace('\n', "\r\n")),
        format!("# ours\n---\n---\n{V1}---\n# end\n"),
        format!("{V1}...\n"),
    ] {
        assert_eq!(parse(&saved).unwrap(), parse(V1).unwrap());
    }
}

#[test]
fn saying_nothing_means_the_defaults() {
    for text in [
        "",
        "# nothing yet\n",
        "{}",
        "rules:\nexemptions:\nservices:\nnamespaces:\nplacement: {companions: }\ncoredns: {version: null}\n",
    ] {
        assert_eq!(parse(text).unwrap(), Policy::default(), "{text}");
    }
}

#[test]
fn an_error_names_its_line_and_what_is_allowed() {
    for (line, allowed) in [
        ("mode: enforce", "Enforce, Audit"),
        ("kind: Policy", "duplicate mapping key `kind`"),
        ("namespaces: kube-system", "a list"),
        ("rules: [no-provider]", "{name: value}"),
        ("mood: Audit", "allowAnnotation"),
        ("apiVersion: dnsguard.dev/v2", "dnsguard.dev/v1"),
        ("rules: {service-delete: Audit}", "service-deletion"),
        ("rules: {no-provider: Off}", "Disabled"),
        ("placement: {controlPlane: Never}", "Fallback"),
        ("placement: {companions: [{}]}", "at least one"),
        ("providers: [coredns]", "namespace/name"),
        ("rules: {'*': Audit}", "unknown rule"),
        ("services: [kube-dns]", "namespace/name"),
        ("namespaces: [Kube System]", "lower-case"),
        ("coredns: {version: latest}", "such as 1.12.1"),
        ("exemptions: [{rules: [no-provider], reason: x}]", "user or group"),
        ("exemptions: [{rules: [no-provider], users: [a]}]", "reason"),
        ("exemptions: [{rules: [no-provider], users: [a], reason: x, expires: tomorrow}]", "RFC 3339"),
    ] {
        let error =
            parse(&format!("# ours\nkind: Policy\n{line}\nallowAnnotation: true\n")).unwrap_err().to_string();
        assert!(error.contains("line 3") && error.contains(allowed), "{line}: {error}");
    }
}

#[test]
fn what_is_ambiguous_or_past_a_limit_is_refused() {
    assert!(matches!(parse("mode: Audit\n---\nmode: Enforce\n"), Err(Error::SeveralDocuments(2))));
    assert!(matches!(parse("mode: Audit\nmode: Enforce\n"), Err(Error::Invalid(_))));
    assert!(matches!(parse(&"#".repeat(MAX_BYTES + 1)), Err(Error::TooLarge)));
    assert!(matches!(parse(&format!("services: {}", "[".repeat(100_000))), Err(Error::Invalid(_))));
}

#[test]
fn an_exemption_holds_for_its_users_and_groups_until_its_time() {
    let (policy, before, at) = (parse(V1).unwrap(), "2029-12-31T23:59:59Z", "2030-01-01T00:00:00Z");
    let reason = |user: &str, groups: &[&str], now: &str| {
        let user = User { username: user.into(), groups: groups.iter().map(Text::new).collect() };
        policy.exemption("service-deletion", &user, now.parse().unwrap())
    };
    assert_eq!(reason("installer", &[], before), Some("reinstall"));
    assert_eq!(reason("someone", &["platform"], before), Some("reinstall"));
    assert_eq!(reason("platform", &["installer", "system:masters"], before), None);
    assert_eq!(reason("installer", &[], at), None);
}

#[test]
fn only_a_star_exempts_from_a_rule_that_is_not_listed() {
    let seven = "service-deletion second-provider malformed-address broken-service no-provider broken-config missing-dependency";
    let seven: Vec<_> = seven.split(' ').collect();
    for (rules, is_exempt) in [(&["*"][..], true), (&seven, false), (&seven[1..], false)] {
        let text = format!("exemptions: [{{rules: {rules:?}, users: [a], reason: b}}]");
        let user = User { username: "a".into(), ..User::default() };
        let policy = Policy::parse(&text, &seven).unwrap();
        assert_eq!(policy.exemption("a-later-rule", &user, Timestamp::UNIX_EPOCH).is_some(), is_exempt);
    }
}
