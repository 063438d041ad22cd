//! A write that changes the cluster's domain in the Corefile.
//!
//! The domain is the kubelets' setting, so no Corefile is wrong about it by itself. The one before the write is
//! the only evidence.

use super::{CoreDns, ID, coredns};
use crate::corefile::Quoted;
use crate::objects::Kind;
use crate::rules::{Finding, Scene, Write};

const USUAL: &str = "cluster.local";

pub fn check(scene: &Scene<'_>, findings: &mut Vec<Finding>) {
    if !scene.writes_any(|kind| kind == Kind::ConfigMap)
        || scene.config_maps().all(|key| scene.write_to(&key).is_none())
    {
        return;
    }
    let (old, _) = Write::layers(scene.writes);
    let before = Scene::new(scene.view.with(&old), scene.policy, scene.source, scene.writes);
    for (service, provider) in before.providers() {
        let name = &provider.object.key;
        let successor = scene.providers().find(|(_, it)| it.object.key == *name);
        let are = domains(successor.and_then(|(service, it)| coredns(scene, service, it)));
        let were = domains(coredns(&before, service, provider));
        // Of several, only the usual name can be told from an alias.
        let lost = were.iter().find(|domain| were.len() == 1 || *domain == USUAL);
        // With no domain at all, the checker has more to say.
        if let (Some(lost), Some(instead)) = (lost.filter(|lost| !are.contains(lost)), are.first()) {
            let (lost, instead) = (Quoted(lost), Quoted(instead));
            findings.push(provider.fault(ID, "domain").warning().says(
                format!("{name} answers for {instead} and no longer for {lost}."),
                "Keep the kubelets' `clusterDomain` after `kubernetes`, or no Service's name will resolve.",
            ));
        }
    }
}

fn domains(coredns: Option<&CoreDns>) -> &[String] {
    coredns.and_then(|coredns| coredns.report.as_ref()).map_or(&[], |report| &report.domains)
}
