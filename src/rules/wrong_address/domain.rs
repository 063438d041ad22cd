//! Whether the domain that pods search is the one that is served.

use super::ID;
use crate::corefile::{Quoted, nearest};
use crate::dns::routes::{self, ROOT};
use crate::dns::{KUBELET_CONFIG, Server, USUAL_DOMAIN};
use crate::rules::common::place;
use crate::rules::{Basis, Context, Fault};

pub fn check(context: &Context<'_>, faults: &mut Vec<Fault>) {
    for server in context.servers().filter(|server| !server.service.is_auxiliary) {
        faults.extend(if server.is_cache() { passed_by(context, server) } else { unserved(context, server) });
    }
}

fn unserved(context: &Context<'_>, server: Server<'_>) -> Option<Fault> {
    let domains = server.revision.domains();
    // If no domain is served at all, the Corefile checker gives the better message.
    let served = domains.first()?;
    let fault =
        |wanted: &str, cause| Fault::of(ID, server, cause).detail(format!("domain {}", Quoted(wanted)));
    let fault = if let Some(pod_domain) = &context.resolv_conf().domain {
        let routes = server.revision.routes();
        let is_forwarded =
            routes.is_some_and(|it| it.of(pod_domain).is_some_and(|(zone, _)| zone == pod_domain));
        if domains.contains(pod_domain) || is_forwarded {
            return None;
        }
        let may_be_renamed =
            server.coredns().and_then(|it| it.report.as_ref()).is_some_and(|it| it.rewrites_domains);
        fault(pod_domain, "other-domain").basis(Basis::KubeletConfig).likely_if(may_be_renamed).says(
            format!(
                "Pods are given the domain {}, but {server} answers for {}, so no Service's name resolves.",
                Quoted(pod_domain),
                Quoted(served)
            ),
            format!(
                "Serve {}, or correct `clusterDomain` in {KUBELET_CONFIG} and on the nodes.",
                Quoted(pod_domain)
            ),
        )
    } else {
        let fix = "Keep the kubelets' `clusterDomain` after `kubernetes`, or no Service's name will resolve.";
        let (wanted, summary) = match dropped(context, server, &domains) {
            Some(lost) => (
                lost.clone(),
                format!("{server} answers for {} and no longer for {}.", Quoted(served), Quoted(&lost)),
            ),
            None if domains.iter().all(|it| is_misspelt(it)) => (
                USUAL_DOMAIN.to_owned(),
                format!(
                    "{server} answers for {}, which looks like a misspelling of `{USUAL_DOMAIN}`.",
                    Quoted(served)
                ),
            ),
            None => return None,
        };
        fault(&wanted, "domain").likely().says(summary, fix)
    };
    Some(place::in_configuration(fault, context.store, &server, served))
}

/// If the kubelets' domain is unknown, the Corefile before the write is the only evidence of it.
fn dropped(context: &Context<'_>, server: Server<'_>, new_domains: &[String]) -> Option<String> {
    let old_domains = context.former(server.provider).filter(|_| server.is_next)?.next.domains();
    // Among several domains, only the usual one can be told from an alias.
    let former = old_domains.iter().find(|domain| old_domains.len() == 1 || *domain == USUAL_DOMAIN)?;
    (!new_domains.contains(former) && !is_misspelt(former)).then(|| former.clone())
}

/// A name such as `cluster2.local` is taken to be deliberate.
fn is_misspelt(domain: &str) -> bool {
    let is_variant = domain.starts_with("cluster") && domain.ends_with(".local");
    !is_variant && nearest(domain, [USUAL_DOMAIN].into_iter()).is_some()
}

/// A cache that does not hand the cluster's names on to the cluster's DNS.
fn passed_by(context: &Context<'_>, server: Server<'_>) -> Option<Fault> {
    let cache = context.used_caches().find(|cache| cache.key() == server.service.key)?;
    let routes = server.revision.routes().filter(|routes| !routes.is_partial)?;
    let report = server.coredns()?.report.as_ref()?;
    let is_known =
        context.resolv_conf().domain.is_some() || context.path.servers().any(|it| !it.domains().is_empty());
    // A file that does not load, or still has the installer's placeholder, is reported for that.
    if !is_known
        || report.faults.iter().any(|it| it.topic.stops_loading() || it.cause.ends_with("placeholder"))
    {
        return None;
    }
    let domain = context.domain();
    let (zone, servers) = routes.of(&format!("svc.{domain}")).unwrap_or((ROOT, &[]));
    let has_unknown = context.services.iter().any(|service| service.addresses().next().is_none());
    let is_elsewhere = servers.iter().all(|server| routes::is_file(server));
    if servers.iter().any(|server| context.is_cluster_dns(cache, server)) || (has_unknown && !is_elsewhere) {
        return None;
    }
    let (name, to) =
        (Quoted(&domain), servers.first().map_or("no server".to_owned(), |it| Quoted(it).to_string()));
    let fault = Fault::of(ID, server, "not-handed-on").detail(format!("{name} to {to}"));
    // An address may be that of a resolver which knows the cluster's names, as some clouds' do.
    let is_certain = is_elsewhere && !report.rewrites_domains && context.resolv_conf().domain.is_some();
    let fault = fault.basis(Basis::KubeletConfig).likely_if(!is_certain).says(
        format!("The node cache, {server}, sends queries for {name} to {to}, which is no DNS Service, so no Service's name resolves."),
        format!("Give its Corefile a block for {name} that forwards to `__PILLAR__CLUSTER__DNS__`, or to the DNS Service's address."),
    );
    Some(place::in_configuration(fault, context.store, &server, if zone == ROOT { "" } else { zone }))
}
