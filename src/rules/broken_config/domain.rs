//! A write that changes the cluster's domain in the Corefile.
//!
//! The domain is the kubelets' setting, so no Corefile is wrong about it by itself. The one before the write is
//! the only evidence.

use super::ID;
use crate::corefile::Quoted;
use crate::dns::Revision;
use crate::objects::Kind;
use crate::rules::{Context, Finding};

const USUAL: &str = "cluster.local";

pub fn check(context: &Context<'_>, findings: &mut Vec<Finding>) {
    for server in context.next_pods().filter(|_| context.writes_any(|kind| kind == Kind::ConfigMap)) {
        let Some(former) = context.former(server.provider) else { continue };
        let (were, are) = (domains(&former.next), domains(&server));
        // Of several, only the usual name can be told from an alias.
        let lost = were.iter().find(|domain| were.len() == 1 || *domain == USUAL);
        // With no domain at all, the checker has more to say.
        if let (Some(lost), Some(instead)) = (lost.filter(|lost| !are.contains(lost)), are.first()) {
            findings.push(Finding::of(ID, server, "domain").warning().says(
                format!("{server} answers for {} and no longer for {}.", Quoted(instead), Quoted(lost)),
                "Keep the kubelets' `clusterDomain` after `kubernetes`, or no Service's name will resolve.",
            ));
        }
    }
}

fn domains<'a>(revision: &'a Revision<'_>) -> &'a [String] {
    revision.coredns().and_then(|coredns| coredns.report.as_ref()).map_or(&[], |report| &report.domains)
}
