//! Whether a cluster has policies of a network plugin's own.

use kube::api::{ApiResource, DynamicObject, GroupVersionKind, ListParams};
use kube::{Api, Client};

use crate::objects::plugin_policy::{PLUGIN_POLICIES, PluginPolicy};

pub enum Presence {
    Present,
    /// The cluster serves their group, and they cannot be listed.
    Unread,
}

pub async fn find(client: &Client) -> kube::Result<Vec<(&'static PluginPolicy, Presence)>> {
    let groups = client.list_api_groups().await?.groups;
    let searches = PLUGIN_POLICIES.iter().map(async |policy| {
        // The versions of a group can have different kinds, so each is tried.
        for served in &groups.iter().find(|group| group.name == policy.group)?.versions {
            let resource =
                ApiResource::from_gvk(&GroupVersionKind::gvk(policy.group, &served.version, policy.kind));
            let api = Api::<DynamicObject>::all_with(client.clone(), &resource);
            match api.list_metadata(&ListParams::default().limit(1)).await {
                Ok(list) => return (!list.items.is_empty()).then_some((policy, Presence::Present)),
                Err(kube::Error::Api(status)) if status.code == 404 => {}
                Err(_) => return Some((policy, Presence::Unread)),
            }
        }
        None
    });
    Ok(futures_util::future::join_all(searches).await.into_iter().flatten().collect())
}
