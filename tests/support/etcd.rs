//! Putting etcd's contents back. The API server follows by its watches, with no admission and no finalizer in the way.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};

use base64::prelude::*;
use serde_json::{Value, json};

use super::eventually;

/// etcd takes no more than 128 in a transaction.
const MAX_OPERATIONS: usize = 100;

pub struct Snapshot {
    values: BTreeMap<String, String>,
}

impl Snapshot {
    pub fn take(etcd: SocketAddr) -> Self {
        Self { values: read(etcd, false) }
    }

    /// Only the objects that `earlier` lacks.
    pub fn since(mut self, earlier: &Self) -> Self {
        self.values.retain(|key, _| !earlier.values.contains_key(key));
        self
    }

    pub fn add_to(&self, etcd: SocketAddr) {
        call(etcd, "txn", &json!({"success": self.values.iter().map(put).collect::<Vec<_>>()}));
    }

    /// Looks again until nothing differs, since a write may have been under way.
    pub fn restore(&self, etcd: SocketAddr) {
        eventually("etcd is as it was", || {
            // What was added goes unread, since the gateway sends no more than 4 MiB.
            let keys = read(etcd, true);
            let added: Vec<_> = keys.keys().filter(|key| !self.values.contains_key(*key)).collect();
            let now = if added.is_empty() { &read(etcd, false) } else { &self.values };
            let changed = self.values.iter().filter(|(key, value)| now.get(*key) != Some(value));
            let operations: Vec<_> = added
                .iter()
                .map(|key| json!({"request_delete_range": {"key": key}}))
                .chain(changed.map(put))
                .collect();
            for some in operations.chunks(MAX_OPERATIONS) {
                call(etcd, "txn", &json!({"success": some}));
            }
            operations.is_empty()
        });
    }
}

fn put((key, value): (&String, &String)) -> Value {
    json!({"request_put": {"key": key, "value": value}})
}

fn read(etcd: SocketAddr, keys_only: bool) -> BTreeMap<String, String> {
    let [key, end] = ["/registry/", "/registry0"].map(|key| BASE64_STANDARD.encode(key));
    let all = call(etcd, "range", &json!({"key": key, "range_end": end, "keys_only": keys_only}));
    let text = |field: &Value| field.as_str().unwrap_or_default().to_owned();
    all["kvs"].as_array().unwrap().iter().map(|entry| (text(&entry["key"]), text(&entry["value"]))).collect()
}

/// Through etcd's JSON gateway, in which keys and values are base64.
fn call(etcd: SocketAddr, method: &str, request: &Value) -> Value {
    let (mut stream, body, mut response) =
        (TcpStream::connect(etcd).unwrap(), request.to_string(), String::new());
    let head =
        format!("POST /v3/kv/{method} HTTP/1.0\r\nHost: {etcd}\r\nContent-Length: {}\r\n\r\n", body.len());
    stream.write_all((head + &body).as_bytes()).unwrap();
    stream.read_to_string(&mut response).unwrap();
    assert!(response.starts_with("HTTP/1.0 200"), "etcd refused a {method}: {response:.600}");
    serde_json::from_str(response.split_once("\r\n\r\n").unwrap().1).unwrap()
}
