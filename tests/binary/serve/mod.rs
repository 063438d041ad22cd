//! `dnsguard serve --state`, over HTTPS.

mod canaries;
mod client_ca;
mod limits;
mod log;
mod reload;
mod reviews;
mod start;
mod stop;

use std::fs;
use std::ops::Deref;
use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::https::{Client, Response, review};
use crate::support::objects::{dns_service, with, workload};
use crate::support::{DNSGUARD, Process, Replica, command};

const ANY_PORTS: &str = "--listen 127.0.0.1:0 --admin-listen 127.0.0.1:0";

/// A folder to serve in, whose `state.json` holds a DNS Service and its provider.
struct Home(TempDir);

struct Server {
    replica: Replica,
    client: Client,
}

impl Home {
    fn new() -> Self {
        let home = Self(TempDir::new().unwrap());
        let items = [service(), workload("Deployment", "coredns", "kube-dns")];
        home.write("state.json", json!({"apiVersion": "v1", "kind": "List", "items": items}));
        home
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, content: impl ToString) {
        fs::write(self.path(name), content.to_string()).unwrap();
    }

    fn serve(&self, flags: &str) -> Server {
        self.serve_trusting("certs/ca.crt", flags)
    }

    fn command(&self, flags: &str) -> Command {
        let mut serve = command(&DNSGUARD, self.0.path());
        serve.args(format!("serve --state state.json {ANY_PORTS} {flags}").split_whitespace());
        serve
    }

    fn serve_trusting(&self, authority: &str, flags: &str) -> Server {
        let process = Process::start(self.command(flags), self.path(&format!("{}.log", fastrand::u64(..))));
        let replica = Replica::once_listening(process);
        let client = Client::new(replica.webhook, "localhost", &fs::read(self.path(authority)).unwrap());
        Server { replica, client }
    }
}

impl Server {
    fn delete_dns(&self) -> Response {
        self.client.post("/validate", deletion())
    }
}

impl Deref for Server {
    type Target = Replica;

    fn deref(&self) -> &Replica {
        &self.replica
    }
}

/// The log's lines with this message.
fn logged(process: &Process, message: &str) -> Vec<Value> {
    let log = process.log();
    let lines = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    lines.filter(|line| line["message"] == message).collect()
}

fn service() -> Value {
    with(dns_service("kube-dns", "kube-dns"), json!({"spec": {"clusterIP": "10.96.0.10"}}))
}

fn deletion() -> String {
    review(service(), Value::Null)
}

fn policy(fields: &str) -> String {
    format!("apiVersion: dnsguard.dev/v1\nkind: Policy\n{fields}\n")
}
