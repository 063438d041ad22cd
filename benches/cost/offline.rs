//! `dnsguard serve --state`, which judges and does nothing else.

use std::fs;

use tempfile::TempDir;

use crate::support::https::Client;
use crate::support::{DNSGUARD, Process, Replica, command};

pub struct Offline {
    pub replica: Replica,
    pub client: Client,
    _folder: TempDir,
}

impl Offline {
    /// With every rule enforced, and placement on.
    pub fn start(manifests: String) -> Self {
        let folder = TempDir::new().unwrap();
        fs::write(folder.path().join("state.yaml"), manifests).unwrap();
        fs::write(folder.path().join("policy.yaml"), "placement: {controlPlane: Allow}").unwrap();
        let mut serve = command(&DNSGUARD, folder.path());
        let args =
            "serve --state state.yaml --policy policy.yaml --listen 127.0.0.1:0 --admin-listen 127.0.0.1:0";
        serve.args(args.split(' '));
        let replica = Replica::once_listening(Process::start_piped(serve, folder.path().join("log")));
        let authority = fs::read(folder.path().join("certs/ca.crt")).unwrap();
        Self { client: Client::new(replica.webhook, "localhost", &authority), replica, _folder: folder }
    }
}
