//! An old fault excuses its own repair, and nothing else.

use super::*;

const UNREADABLE: (&str, &str) = ("loop", "corp.test:53 {\n forward . 192.0.2.1\n}");

#[test]
fn one_missing_dependency_excuses_the_loss_of_no_other() {
    for cluster in [running(), Cluster::healthy().patched("Deployment", "coredns", json!({"status": null}))] {
        let cluster = cluster.with_custom(json!({"configMap": {"name": "zones"}}));
        cluster.delete("ConfigMap", "coredns").denied("missing-dependency");
        cluster.write(named("ConfigMap", "zones")).quiet();
    }
    let lacking = running().patched(
        "ClusterRole",
        "coredns",
        json!({"rules": [{"apiGroups": [""], "resources": ["*"], "verbs": ["*"]}]}),
    );
    lacking.patch("ClusterRole", "coredns", json!({"rules": []})).denied("missing-dependency");
}

#[test]
fn a_provider_that_serves_may_not_go_from_one_missing_object_to_another_but_an_install_may() {
    let with_account =
        |cluster: &Cluster, name| cluster.deployment(json!({}), json!({"serviceAccountName": name}));
    let serving = running().after(|it| with_account(it, "absent"));
    serving.write(with_account(&serving, "gone")).saying("Error [missing-dependency]");
    let installing = Cluster::empty().with(merged(with_account(&serving, "absent"), json!({"status": null})));
    installing.write(with_account(&serving, "gone")).allowed();
}

#[test]
fn an_unreadable_corefile_excuses_only_what_it_hid() {
    let unreadable = || running().after(|it| it.corefile(UNREADABLE.0, UNREADABLE.1));
    let replaced =
        |text: &str| unreadable().patch("ConfigMap", "coredns", json!({"data": {"Corefile": text}}));
    replaced(".:53 {\n health\n ready\n forward . /etc/resolv.conf\n}").denied("broken-config");
    unreadable().write(running().corefile("cache 30", "cashe 30")).denied("broken-config");
    unreadable().write(running().get("ConfigMap", "coredns")).quiet();

    let hiding = running()
        .after(|it| it.corefile("loadbalance", "loadbalanse"))
        .after(|it| it.corefile("errors", "errors \""));
    hiding.edits("errors \"", "errors").warned("broken-config");
}

#[test]
fn a_repair_may_not_make_the_running_pods_load_a_corefile_that_fails_their_probe() {
    let both = running().after(|it| it.corefile("ready", "")).after(|it| it.corefile("loop", "lopo"));
    both.edits("lopo", "loop").denied("broken-config");
    both.edits("lopo", "loop\n ready").quiet();
}

#[test]
fn a_repair_excuses_no_outage_in_the_same_write() {
    let healthy = running().get("Deployment", "coredns");
    let broken = running().after(|it| it.deployment(json!({}), json!({"serviceAccountName": "absent"})));
    let outage = json!({"spec": {"strategy": {"type": "Recreate"}, "template": {"spec": {"nodeSelector": {"pool": "dns"}}}}});
    broken.write(merged(healthy.clone(), outage)).denied("unschedulable-provider");
    broken.write(healthy).quiet();
}

#[test]
fn an_unrelated_object_that_is_left_out_switches_no_rule_off() {
    let cluster = running();
    let mut store = cluster.store();
    for kind in Kind::ALL.into_iter().filter(|kind| !kind.matters_unnamed()) {
        store.leave_out(&Key::new(kind, "kube-system", "unrelated"), false);
    }
    for (kind, rule) in [
        ("Deployment", NO_PROVIDER),
        ("ConfigMap", "missing-dependency"),
        ("ServiceAccount", "missing-dependency"),
        ("ClusterRoleBinding", "missing-dependency"),
    ] {
        let (changes, user) = ([deletion(&cluster, kind, "coredns")], crate::policy::User::default());
        Found::from(evaluate(&store, &cluster.policy, &Request::new(&changes, &user, NOW))).denied(rule);
    }
}
