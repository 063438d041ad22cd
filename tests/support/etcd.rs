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
    etcd: SocketAddr,
    values: BTreeMap<String, String>,
}

impl Snapshot {
    pub fn take(etcd: SocketAddr) -> Self {
        let [key, end] = ["/registry/", "/registry0"].map(|key| BASE64_STANDARD.encode(key));
        let all = call(etcd, "range", &json!({"key": key, "range_end": end}));
        let text = |field: &Value| field.as_str().unwrap().to_owned();
        let entries = all["kvs"].as_array().unwrap().iter();
        Self { etcd, values: entries.map(|entry| (text(&entry["key"]), text(&entry["value"]))).collect() }
    }

    /// Looks again until nothing differs, since a write may have been under way.
    pub fn restore(&self) {
        eventually("etcd is as it was", || {
            let now = Self::take(self.etcd).values;
            let added = now.keys().filter(|key| !self.values.contains_key(*key));
            let changed = self.values.iter().filter(|(key, value)| now.get(*key) != Some(value));
            let operations: Vec<_> = added
                .map(|key| json!({"request_delete_range": {"key": key}}))
                .chain(changed.map(|(key, value)| json!({"request_put": {"key": key, "value": value}})))
                .collect();
            for some in operations.chunks(MAX_OPERATIONS) {
                call(self.etcd, "txn", &json!({"success": some}));
            }
            operations.is_empty()
        });
    }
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
