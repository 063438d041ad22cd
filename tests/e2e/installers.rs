//! Installers under the guard: the real kubeadm, and others' procedures replayed under their identities.

use serde_json::json;

use crate::chart::read_yaml;
use crate::support::objects::{self, DNS_CONFIG, DNS_DEPLOYMENT, DNS_SERVICE, NEVER_READY, workload};
use crate::support::{Api, Cluster, Guard, eventually};

const NEW_DEPLOYMENT: &str = "/apis/apps/v1/namespaces/kube-system/deployments/successor";

fn guard_with<'a>(cluster: &'a Cluster, example: &str) -> Guard<'a> {
    Guard::install(cluster, read_yaml(&format!("examples/policies/{example}.yaml")))
}

fn scale(api: &Api, deployment: &str, replicas: u32) -> crate::support::Outcome {
    api.patch(&format!("{deployment}/scale"), &json!({"spec": {"replicas": replicas}}))
}

#[test]
fn kubeadm_installs_dns_under_the_guard_and_again_and_is_guarded_afterwards() {
    let cluster = Cluster::start();
    cluster.add_nodes("control-plane", 1);
    let _guard = Guard::install(&cluster, json!({"placement": {"controlPlane": "Fallback"}}));
    for _ in 0..2 {
        cluster.kubeadm_addon().succeeded();
        cluster.api.wait_for_rollout(DNS_DEPLOYMENT);
    }
    assert_eq!(cluster.api.webhook_calls().rejected, 0, "kubeadm retries, and would hide a denial");
    cluster.dry_run("delete service kube-dns").denied("service-deletion");
    cluster.dry_run("delete deployment coredns").denied("no-provider");
    cluster.dry_run("delete configmap coredns").denied("missing-dependency");
}

#[test]
fn kubeadm_can_put_back_a_service_that_was_deleted_on_purpose() {
    let cluster = Cluster::with_dns_objects();
    let _guard = guard_with(&cluster, "audit-first");
    cluster.api.dry().delete(DNS_DEPLOYMENT).warned("no-provider");
    cluster.api.delete(DNS_SERVICE).denied("service-deletion");
    cluster.api.patch(DNS_SERVICE, &objects::allow("service-deletion")).succeeded();
    cluster.api.delete(DNS_SERVICE).warned("service-deletion");
    cluster.kubeadm_addon().succeeded();
    cluster.api.delete(DNS_SERVICE).denied("service-deletion");
}

fn with_coredns_chart(image: &str) -> Cluster {
    let cluster = Cluster::api_only();
    std::fs::create_dir_all(cluster.plane.path("dns/templates")).unwrap();
    cluster.write("dns/Chart.yaml", json!({"apiVersion": "v2", "name": "dns", "version": "1.0.0"}));
    cluster.write("dns/templates/all.yaml", objects::coredns_manifests(image));
    cluster
}

#[test]
fn a_rollback_restores_a_release_whose_uninstall_was_denied() {
    let cluster = with_coredns_chart("coredns/coredns:1.12.1");
    cluster.run("helm", "install coredns ./dns").succeeded();
    let _guard = Guard::install(&cluster, json!({}));
    cluster.run("helm", "uninstall coredns").failed_with("failed to delete release");
    assert!(cluster.run("helm", "history coredns").text().contains("uninstalling"));
    cluster.run("helm", "upgrade coredns ./dns").failed_with("has no deployed releases");

    cluster.run("helm", "rollback coredns 1").succeeded();
    cluster.run("helm", "upgrade coredns ./dns").succeeded();
    cluster.api.delete(DNS_SERVICE).denied("service-deletion");
}

#[test]
fn the_rke2_policy_lets_its_helm_job_uninstall_and_install_again() {
    let cluster = with_coredns_chart("rancher/hardened-coredns:v1.12.1-build1");
    let job =
        "--kube-as-user system:serviceaccount:kube-system:helm-rke2-coredns --kube-as-group system:masters";
    let install = || cluster.run("helm", &format!("install rke2-coredns ./dns {job}")).succeeded();
    install();
    let _guard = guard_with(&cluster, "rke2");

    cluster.run("helm", &format!("uninstall rke2-coredns {job}")).succeeded();
    for gone in [DNS_SERVICE, DNS_DEPLOYMENT, DNS_CONFIG] {
        cluster.api.get(gone).failed_with("not found");
    }
    install();
    cluster.api.delete(DNS_SERVICE).denied("service-deletion");
}

#[test]
fn disabling_dns_as_microk8s_does_is_stopped_at_its_first_step_unless_its_policy_is_in_force() {
    let cluster = Cluster::api_only();
    cluster.write("dns.yaml", objects::coredns_manifests("coredns/coredns:1.10.1"));
    cluster.kubectl("apply --filename dns.yaml").succeeded();
    let guard = Guard::install(&cluster, json!({}));
    cluster.api.delete(DNS_DEPLOYMENT).denied("no-provider");

    guard.upgrade(json!({"policy": read_yaml("examples/policies/microk8s.yaml")}));
    eventually("the policy is in force", || {
        cluster.api.dry().delete(DNS_DEPLOYMENT).is_warned("no-provider")
    });
    cluster.kubectl("delete deployment coredns").warned("no-provider");
    cluster.kubectl("delete --filename dns.yaml --ignore-not-found").warned("service-deletion");
    cluster.kubectl("apply --filename dns.yaml").succeeded();
}

#[test]
fn the_kops_policy_lets_the_new_provider_in_and_keeps_the_old_one_until_it_is_ready() {
    let cluster = Cluster::with_dns();
    let _guard = guard_with(&cluster, "kops-migration");
    let (admin, kops) = (&cluster.api, cluster.api.acting_as("kops", &["system:masters"]));
    let mut successor = workload("Deployment", "successor", "kube-dns");
    successor["spec"]["template"]["spec"]["containers"][0]["image"] = NEVER_READY.into();
    admin.create(&successor).denied("second-provider");
    kops.create(&successor).warned("second-provider");
    scale(admin, DNS_DEPLOYMENT, 0).denied("no-provider");

    cluster.kubectl("set image deployment/successor server=example.test/server:2").succeeded();
    admin.wait_for_rollout(NEW_DEPLOYMENT);
    scale(admin, DNS_DEPLOYMENT, 0).succeeded();
    admin.delete(DNS_DEPLOYMENT).succeeded();
}

#[test]
fn the_gke_policy_lets_the_team_replace_managed_dns_which_then_stays_asleep() {
    let cluster = Cluster::with_dns();
    let _guard = guard_with(&cluster, "gke-custom-dns");
    let team = cluster.api.acting_as("someone", &["platform-team@example.com", "system:masters"]);
    team.create(&workload("Deployment", "successor", "kube-dns")).warned("second-provider");
    team.wait_for_rollout(NEW_DEPLOYMENT);
    scale(&team, DNS_DEPLOYMENT, 0).succeeded();

    let managers = &cluster.api;
    managers.patch(DNS_DEPLOYMENT, &json!({"metadata": {"annotations": {"reconciled": "again"}}})).quiet();
    scale(managers, DNS_DEPLOYMENT, 2).denied("second-provider");
}
