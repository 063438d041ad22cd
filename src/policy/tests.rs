use super::*;
use crate::objects::Body;
use crate::rules::Finding;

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

fn ruling(policy: &str, allow: &str, user: &str, groups: &[&str], now: &str) -> Ruling {
    let object = Object { allow: allow.into(), ..Object::bare(USUAL_SERVICE.clone(), Body::Empty) };
    let user = User { username: user.into(), groups: groups.iter().map(Text::new).collect() };
    let finding = Finding::error("service-deletion", &object.key, "");
    Policy::parse(policy).unwrap().rule_on(&finding, Some(&object), &user, now.parse().unwrap())
}

#[test]
fn a_stored_v1_file_opens_whole() {
    let policy = Policy::parse(V1).unwrap();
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
        assert_eq!(Policy::parse(&saved).unwrap(), Policy::parse(V1).unwrap());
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
        assert_eq!(Policy::parse(text).unwrap(), Policy::default(), "{text}");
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
        ("services: [kube-dns]", "namespace/name"),
        ("namespaces: [Kube System]", "lower-case"),
        ("coredns: {version: latest}", "such as 1.12.1"),
        ("exemptions: [{rules: [no-provider], reason: x}]", "user or group"),
        ("exemptions: [{rules: [no-provider], users: [a]}]", "reason"),
        ("exemptions: [{rules: [no-provider], users: [a], reason: x, expires: tomorrow}]", "RFC 3339"),
    ] {
        let error = Policy::parse(&format!("# ours\nkind: Policy\n{line}\nallowAnnotation: true\n"))
            .unwrap_err()
            .to_string();
        assert!(error.contains("line 3") && error.contains(allowed), "{line}: {error}");
    }
}

#[test]
fn what_is_ambiguous_or_past_a_limit_is_refused() {
    assert!(matches!(Policy::parse("mode: Audit\n---\nmode: Enforce\n"), Err(Error::SeveralDocuments(2))));
    assert!(matches!(Policy::parse("mode: Audit\nmode: Enforce\n"), Err(Error::Invalid(_))));
    assert!(matches!(Policy::parse(&"#".repeat(MAX_BYTES + 1)), Err(Error::TooLarge)));
    assert!(matches!(Policy::parse(&format!("services: {}", "[".repeat(100_000))), Err(Error::Invalid(_))));
}

#[test]
fn an_exemption_holds_for_its_users_and_groups_until_its_time() {
    let (before, at) = ("2029-12-31T23:59:59Z", "2030-01-01T00:00:00Z");
    let exempt = Ruling::Lifted(Lift::Exemption { reason: "reinstall".into() });
    assert_eq!(ruling(V1, "", "installer", &[], before), exempt);
    assert_eq!(ruling(V1, "", "someone", &["platform"], before), exempt);
    assert_eq!(ruling(V1, "", "platform", &["installer", "system:masters"], before), Ruling::Enforced);
    assert_eq!(ruling(V1, "", "installer", &[], at), Ruling::Enforced);
}

#[test]
fn the_annotation_lifts_the_rules_that_it_lists_if_the_policy_lets_it() {
    let with = |policy, allow| ruling(policy, allow, "someone", &[], "2030-01-01T00:00:00Z");
    assert_eq!(with("", "no-provider, service-deletion"), Ruling::Lifted(Lift::Annotation));
    assert_eq!(with("", "service-deletions,*"), Ruling::Enforced);
    assert_eq!(with("allowAnnotation: false", "service-deletion"), Ruling::Enforced);
    assert_eq!(with("mode: Audit", ""), Ruling::Lifted(Lift::AuditMode));
}
