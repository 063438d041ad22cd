//! Asking the API server, at start-up, whether we may do what we will need to.

use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use futures_util::future::{join_all, try_join_all};
use k8s_openapi::api::authorization::v1::{
    ResourceAttributes, SelfSubjectAccessReview, SelfSubjectAccessReviewSpec,
};
use k8s_openapi::api::coordination::v1::Lease;
use kube::api::PostParams;
use kube::{Api, Client, Resource};

use super::objects::Collection;
use crate::policy::Policy;

const TIMEOUT: Duration = Duration::from_secs(15);

/// Fails with one line that names the `verbs` we lack on `K`. Without a name, they are needed on every `K`.
pub async fn require<K: Resource<DynamicType = ()>>(
    client: &Client,
    verbs: &[&str],
    namespace: Option<&str>,
    name: Option<&str>,
) -> Result<()> {
    require_on(client, (&K::group(&()), &K::plural(&())), verbs, namespace, name).await
}

/// The rights without which writes cannot be judged. `name` is that of the Lease.
pub async fn require_for_reviews(client: &Client, name: &str, policy: &Policy) -> Result<()> {
    let require_all_in = async |place: Option<&str>| {
        let collections = Collection::all(policy).into_iter();
        for Collection { kind, .. } in
            collections.filter(|it| !it.kind.is_optional() && it.namespace.as_deref() == place)
        {
            require_on(client, (kind.group(), kind.plural()), &["get", "list", "watch"], place, None).await?;
        }
        anyhow::Ok(())
    };
    require_all_in(None).await?;
    // A guarded namespace need not exist, and then there is no Role in it. One that can be read is enough to start.
    let in_namespaces =
        join_all(policy.guarded_namespaces().into_iter().map(|it| require_all_in(Some(it)))).await;
    in_namespaces
        .into_iter()
        .reduce(|first, next| first.or_else(|error| next.map_err(|_| error)))
        .transpose()?;
    let own = Some(client.default_namespace());
    require::<Lease>(client, &["get", "update"], own, Some(name)).await?;
    require::<Lease>(client, &["create"], own, None).await
}

async fn require_on(
    client: &Client,
    (group, kinds): (&str, &str),
    verbs: &[&str],
    namespace: Option<&str>,
    name: Option<&str>,
) -> Result<()> {
    let reviews = Api::<SelfSubjectAccessReview>::all(client.clone());
    let is_allowed = async |verb: &str| {
        let resource_attributes = Some(ResourceAttributes {
            verb: Some(verb.to_owned()),
            group: Some(group.into()),
            resource: Some(kinds.into()),
            namespace: namespace.map(str::to_owned),
            name: name.map(str::to_owned),
            ..Default::default()
        });
        let spec = SelfSubjectAccessReviewSpec { resource_attributes, ..Default::default() };
        let question = SelfSubjectAccessReview { spec, ..Default::default() };
        let answer = reviews.create(&PostParams::default(), &question).await?;
        anyhow::Ok(answer.status.is_some_and(|status| status.allowed))
    };
    let answers = tokio::time::timeout(TIMEOUT, try_join_all(verbs.iter().map(|verb| is_allowed(verb))))
        .await
        .unwrap_or_else(|late| Err(late.into()))
        .map_err(|error| {
            anyhow!(
                "cannot ask the API server ({}): check its address and your credentials",
                error.root_cause()
            )
        })?;

    let missing: Vec<_> =
        verbs.iter().zip(answers).filter(|(_, allowed)| !allowed).map(|(verb, _)| *verb).collect();
    if !missing.is_empty() {
        let verbs = missing.join(", ");
        let name = name.map(|name| format!("/{name}")).unwrap_or_default();
        let place = namespace.map(|namespace| format!(" in namespace {namespace}")).unwrap_or_default();
        bail!(
            "no right to {verbs} {kinds}{name}{place}: grant it, or run as the ServiceAccount of dnsguard's chart"
        );
    }
    Ok(())
}
