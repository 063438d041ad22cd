//! What a pod needs and dnsguard does not read.

use super::ID;
use crate::corefile::Quoted;
use crate::dns::Server;
use crate::objects::pod_spec::Volume;
use crate::rules::common::next_pod::{self, MAX_FAULTS};
use crate::rules::{Context, Fault};

pub fn faults(context: &Context<'_>, server: Server<'_>) -> Vec<Fault> {
    if !next_pod::doubts(context, server.provider) {
        return Vec::new();
    }
    let secrets = server.spec.required_secrets().map(|name| format!("the Secret {}", Quoted(name)));
    let claims = server.spec.claims().map(|name| format!("the PersistentVolumeClaim {}", Quoted(name)));
    let needs = secrets.chain(claims).chain(server.spec.mounted_volumes().filter_map(storage));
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
    if let Some(host) = volume.host_path.as_ref().filter(|host| must_exist(&host.r#type)) {
        Some(format!("{} on its node", Quoted(&host.path)))
    } else {
        volume.csi.or(volume.nfs).map(|_| format!("the storage of its volume {}", Quoted(&volume.name)))
    }
}
