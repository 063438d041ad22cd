//! A stand-in for kube-proxy. The API server sends its webhook calls through it, as it would through
//! Konnectivity, so the chart's Service works on port 443 with no root, and no Service IP is ever bound.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpStream, UnixListener, UnixStream};

use super::replica::admin_get;

#[derive(Clone, Copy)]
pub struct Endpoint {
    pub webhook: SocketAddr,
    pub admin: SocketAddr,
}

/// In the order in which the next connection tries them.
pub type Endpoints = Arc<Mutex<Vec<Endpoint>>>;

pub async fn run(listener: std::os::unix::net::UnixListener, endpoints: Endpoints) {
    listener.set_nonblocking(true).unwrap();
    let listener = UnixListener::from_std(listener).unwrap();
    while let Ok((caller, _)) = listener.accept().await {
        let mut endpoints = endpoints.lock();
        tokio::spawn(tunnel(caller, endpoints.clone()));
        if !endpoints.is_empty() {
            endpoints.rotate_left(1);
        }
    }
}

/// Joins the caller to the first Ready replica. A connection outlives its replica's readiness, as a real one does.
async fn tunnel(caller: UnixStream, endpoints: Vec<Endpoint>) -> io::Result<()> {
    let mut caller = BufReader::new(caller);
    let mut head = String::new();
    while caller.read_line(&mut head).await? > "\r\n".len() {}
    for endpoint in endpoints {
        if tokio::task::spawn_blocking(move || admin_get(endpoint.admin, "/readyz").ok).await?
            && let Ok(mut replica) = TcpStream::connect(endpoint.webhook).await
        {
            replica.set_nodelay(true)?;
            caller.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
            return tokio::io::copy_bidirectional(&mut caller, &mut replica).await.map(drop);
        }
    }
    caller.write_all(b"HTTP/1.1 503 No replica is Ready\r\nContent-Length: 0\r\n\r\n").await
}
