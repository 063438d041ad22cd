//! The real binary, in the place of one of the chart's pods.

use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::ops::Deref;
use std::time::Duration;

use super::{Metrics, Outcome, Process};

/// Also a [`Process`]: it has a pid and a log, and can be signalled, killed and restarted.
pub struct Replica {
    pub webhook: SocketAddr,
    pub admin: SocketAddr,
    pub process: Process,
}

impl Replica {
    /// One that chooses its own ports, and logs them.
    pub fn once_listening(process: Process) -> Self {
        let line = process.wait_until("it listens", || {
            let log = process.log();
            // A line of the log can land in the middle of a long one on standard output.
            let lines = log.lines().filter_map(|line| line.get(line.find(r#"{"timestamp""#)?..));
            let mut lines = lines.flat_map(serde_json::from_str::<serde_json::Value>);
            lines.find(|line| line["message"] == "listening").ok_or("not yet")
        });
        let [webhook, admin] = ["webhook", "admin"].map(|port| line[port].as_str().unwrap().parse().unwrap());
        Self { webhook, admin, process }
    }

    /// A GET on the admin port.
    pub fn get(&self, path: &str) -> Outcome {
        admin_get(self.admin, path)
    }

    #[track_caller]
    pub fn metrics(&self) -> Metrics {
        Metrics(self.get("/metrics").text())
    }

    #[track_caller]
    pub fn wait_until_ready(&self) {
        self.wait_until("the replica is Ready", || self.get("/readyz").result());
    }
}

impl Deref for Replica {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}

pub fn admin_get(address: SocketAddr, path: &str) -> Outcome {
    let exchange = || -> io::Result<String> {
        let mut stream = TcpStream::connect(address)?;
        stream.set_read_timeout(Some(Duration::from_secs(10)))?;
        // HTTP/1.0, so that the body is whatever comes before the connection closes.
        stream.write_all(format!("GET {path} HTTP/1.0\r\nHost: {address}\r\n\r\n").as_bytes())?;
        let mut response = String::new();
        stream.read_to_string(&mut response).map(|_| response)
    };
    let (response, errors) =
        exchange().map_or_else(|error| (String::new(), error.to_string()), |text| (text, String::new()));
    let code = response.split(' ').nth(1).and_then(|code| code.parse().ok()).unwrap_or(-1);
    let output = response.split_once("\r\n\r\n").unwrap_or_default().1.to_owned();
    Outcome {
        asked: format!("GET {address}{path}"),
        ok: code == 200,
        code,
        output,
        errors,
        warnings: Vec::new(),
    }
}
