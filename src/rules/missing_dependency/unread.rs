//! What a pod needs and dnsguard does not read.

use super::ID;
use crate::corefile::Quoted;
use crate::dns::Server;
use crate::objects::pod_spec::{SecretSource, Volume};
use crate::rules::common::next_pod::{self, MAX_FAULTS};
use crate::rules::{Context, Fault};

pub fn faults(context: &Context<'_>, server: Server<'_>) -> Vec<Fault> {
    if !next_pod::doubts(context, server.provider) {
        return Vec::new();
    }
    // The scheduler waits for a claim even if no container mounts it.
    let claims = server.spec.volumes.iter().filter(|it| it.persistent_volume_claim.is_some());
    let volumes = || server.spec.mounted_volumes();
    let variables = server.spec.all_containers().flat_map(|container| {
        let single = container.env.iter().filter_map(|it| it.value_from.as_ref()?.secret_key_ref.as_ref());
        single.chain(container.env_from.iter().filter_map(|source| source.secret_ref.as_ref()))
    });
    let secret = |it: &SecretSource| (!it.optional).then(|| format!("the Secret {}", Quoted(&it.name)));
    let needs = volumes()
        .flat_map(Volume::secrets)
        .chain(variables)
        .filter_map(secret)
        .chain(volumes().chain(claims).filter_map(storage));
    let fault = |what: String| {
        let fault =
            Fault::of(ID, server, "unchecked").likely().at_field(server.provider.pod_field("volumes"));
        fault.detail(&*what).says(
            format!("{server} needs {what}, which could not be checked. If it is not there, new DNS pods cannot start. `dnsguard try` finds out."),
            "Make sure that it is there. A Secret can be marked `optional: true`.",
        )
    };
    needs.take(MAX_FAULTS).map(fault).collect()
}

fn storage(volume: &Volume) -> Option<String> {
    let must_exist = |kind: &str| !kind.is_empty() && !kind.ends_with("OrCreate");
    if let Some(claim) = &volume.persistent_volume_claim {
        Some(format!("the PersistentVolumeClaim {}", Quoted(&claim.claim_name)))
    } else if let Some(host) = volume.host_path.as_ref().filter(|host| must_exist(&host.r#type)) {
        Some(format!("{} on its node", Quoted(&host.path)))
    } else {
        volume.csi.or(volume.nfs).map(|_| format!("the storage of its volume {}", Quoted(&volume.name)))
    }
}
