//! `make demo`: kubectl against a real control plane that dnsguard guards.

mod support;

use serde_json::json;
use support::objects::DNS_DEPLOYMENT;
use support::{Cluster, Guard, Outcome};

const PLACES: &str = "get pods --selector k8s-app=kube-dns --output \
                      'custom-columns=POD:.metadata.name,NODE:.spec.nodeName,TOLERATES:.spec.tolerations[*].key'";

fn main() {
    println!(
        "Starting etcd, kube-apiserver, the controller manager and the scheduler, with kubeadm's CoreDNS..."
    );
    let cluster = Cluster::with_dns();
    println!("Installing the chart, with policy.placement.controlPlane=Forbid...");
    let _guard = Guard::install(&cluster, json!({"placement": {"controlPlane": "Forbid"}}));
    let run = |name: &str, outcome: Outcome| {
        println!("$ {name}");
        let Outcome { warnings, output, errors, .. } = &outcome;
        warnings
            .iter()
            .map(String::as_str)
            .chain(output.lines())
            .chain(errors.lines())
            .for_each(|line| println!("{line}"));
        outcome
    };
    let show = |args: &str| run(&format!("kubectl {args}"), cluster.kubectl(args));
    let dnsguard = |args: &str| run(&format!("dnsguard {args}"), cluster.dnsguard(args));
    cluster.api.wait_for_history();

    println!("\n# The DNS Service cannot be deleted, even by an administrator.");
    show("delete service kube-dns").denied("service-deletion");

    println!("\n# Nor can its only provider be scaled away.");
    show("scale deployment coredns --replicas 0").denied("no-provider");

    println!("\n# A stray pod behind the Service would take a share of the queries.");
    show("run debug --image example.test/shell:1 --labels k8s-app=kube-dns").denied("second-provider");

    println!("\n# kubeadm's pods tolerate the control plane.");
    assert!(show(PLACES).text().contains("node-role.kubernetes.io/control-plane"));

    println!("\n# New ones are mutated as they are created: the toleration goes, and they stay on workers.");
    show("rollout restart deployment coredns").succeeded();
    cluster.api.wait_for_rollout(DNS_DEPLOYMENT);
    support::eventually("the old pods are gone", || cluster.api.list(support::objects::DNS_PODS).len() == 2);
    assert!(!show(PLACES).text().contains("control-plane"));

    println!("\n# A deletion that is meant carries an annotation, and passes with a warning.");
    show("annotate service kube-dns dnsguard.dev/allow=service-deletion").succeeded();
    show("delete service kube-dns").warned("service-deletion");

    println!("\n# It was a mistake, and DNS is down. The audit says why, and what was changed last.");
    support::eventually("the deletion is on record", || {
        cluster.dnsguard("history").text().contains("service-deletion (annotated)")
    });
    assert_eq!(dnsguard("audit").code, 1);

    println!("\n# One more command brings the Service back, at the address that pods know.");
    dnsguard("undo --yes").succeeded();
    assert!(show("get service kube-dns").text().contains("10.96.0.10"));
}
