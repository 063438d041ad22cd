//! HTTP/1.1 within fixed limits of memory and time. `docs/limits.md` states them.
//!
//! A router behind a [`Listener`] sees only requests whose body has arrived whole.

mod address;
mod body;
mod connections;

use std::convert::Infallible;
use std::fmt::Display;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use axum::Router;
use axum::body::Body;
use axum::http::header::CONNECTION;
use axum::http::{HeaderValue, Request, StatusCode};
use axum::response::{IntoResponse, Response};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::AbortHandle;

pub use self::address::Address;
use self::body::Bodies;
use self::connections::{Connections, GRACE, Phase, SHORT_GRACE, Slot};
use super::metrics::Metrics;
use super::tls::Acceptor;
use crate::tasks;

/// A connection's read buffer, and so the most that a request's headers can take.
const READ_BUFFER: usize = 32 << 10;
/// A stranger can ask only about the deletion of a Service.
const STRANGERS_BODY: usize = 1 << 20;

pub struct Limits {
    connections: usize,
    body: usize,
    grace: Duration,
}

impl Limits {
    /// An UPDATE carries two objects. The API server accepts 3 MiB, and etcd stores 1.5 MiB, which JSON
    /// makes six times as long when every character is one that Go escapes (`<` is `\u003c`).
    pub const WEBHOOK: Self = Self { connections: 256, body: 19 << 20, grace: GRACE };
    pub const ADMIN: Self = Self { connections: 64, body: 1 << 10, grace: SHORT_GRACE };
}

pub struct Listener {
    socket: TcpListener,
    address: SocketAddr,
}

impl Listener {
    /// `flag` is the one that chooses the address.
    pub fn bind(address: &Address, flag: &str) -> Result<Self> {
        let bound = address.bind().and_then(|socket| Ok(Self { address: socket.local_addr()?, socket }));
        bound.map_err(|error| {
            anyhow!("cannot listen on {address}: {error}; choose another address with {flag}")
        })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// An address that a client on this machine can connect to.
    pub fn reachable_address(&self) -> SocketAddr {
        let is_wildcard = self.address.ip().is_unspecified();
        if is_wildcard { (Ipv4Addr::LOCALHOST, self.address.port()).into() } else { self.address }
    }

    /// Serves in the background of the current runtime. `is_strangers` tells by its path that a request is not the API
    /// server's, so that its body takes none of the memory that the API server's need.
    pub fn serve(
        self,
        router: Router,
        tls: Option<Acceptor>,
        limits: Limits,
        is_strangers: impl Fn(&str) -> bool + Send + Sync + 'static,
        metrics: Arc<Metrics>,
    ) -> Serving {
        let connections = Arc::new(Connections::new(limits.connections, limits.grace));
        let (router, is_strangers) = (TowerToHyperService::new(router), Box::new(is_strangers));
        let [bodies, strangers_bodies] = [limits.body, limits.body.min(STRANGERS_BODY)].map(Bodies::new);
        let port = Port { router, tls, bodies, strangers_bodies, is_strangers, metrics };
        tasks::spawn("connection timeouts", connections.clone().close_overdue());
        let accepting = tasks::spawn("listener", Arc::new(port).accept(self.socket, connections.clone()));
        Serving { accepting, connections }
    }
}

pub struct Serving {
    accepting: AbortHandle,
    connections: Arc<Connections>,
}

impl Serving {
    /// From this call on, every answer ends its connection, so the API server dials again and finds another
    /// replica. The future serves for `period`, then stops listening and finishes the requests in hand.
    pub fn drain(self, period: Duration) -> impl Future<Output = ()> {
        self.connections.stop_keeping_alive();
        async move {
            tokio::time::sleep(period).await;
            self.accepting.abort();
            self.connections.finish().await;
        }
    }
}

/// Answers a request that will not be judged, and counts it.
pub fn refuse(metrics: &Metrics, status: StatusCode, reason: &impl Display) -> Response {
    metrics.request_refused(status.as_u16());
    tracing::debug!(status = status.as_u16(), reason = reason.to_string(), "request refused");
    (status, format!("{reason}\n")).into_response()
}

struct Port {
    router: TowerToHyperService<Router>,
    tls: Option<Acceptor>,
    bodies: Bodies,
    strangers_bodies: Bodies,
    is_strangers: Box<dyn Fn(&str) -> bool + Send + Sync>,
    metrics: Arc<Metrics>,
}

impl Port {
    async fn accept(self: Arc<Self>, socket: TcpListener, connections: Arc<Connections>) {
        loop {
            match socket.accept().await {
                Ok((stream, _)) => connections.admit(|place| self.clone().open(stream, place)).await,
                Err(error) => {
                    // Out of file descriptors, most likely: trying again at once would spin.
                    tracing::warn!(%error, "cannot accept a connection");
                    tokio::time::sleep(Duration::from_millis(100)).await;
                }
            }
        }
    }

    async fn open(self: Arc<Self>, stream: TcpStream, place: Slot) {
        let conversation = async {
            stream.set_nodelay(true)?;
            stream.readable().await?;
            place.enter(Phase::Unproven);
            match &self.tls {
                Some(tls) => self.converse(tls.accept(stream).await?, &place).await,
                None => self.converse(stream, &place).await,
            }
        };
        if let Err(error) = conversation.await {
            tracing::debug!(error = format!("{error:#}"), "connection failed");
        }
    }

    async fn converse(&self, stream: impl AsyncRead + AsyncWrite + Unpin, place: &Slot) -> Result<()> {
        let service = service_fn(async |request| Ok::<_, Infallible>(self.answer(request, place).await));
        let mut http = http1::Builder::new();
        http.max_buf_size(READ_BUFFER).auto_date_header(false);
        Ok(http.serve_connection(TokioIo::new(stream), service).await?)
    }

    async fn answer(&self, request: Request<Incoming>, place: &Slot) -> Response {
        place.enter(Phase::Receiving);
        let (head, body) = request.into_parts();
        let bodies = if (self.is_strangers)(head.uri.path()) { &self.strangers_bodies } else { &self.bodies };
        let (mut response, keep_alive) = match bodies.receive(body).await {
            Ok(body) => {
                place.enter(Phase::Answering);
                let Ok(response) = self.router.call(Request::from_parts(head, Body::from(body))).await;
                (response, place.may_keep_alive())
            }
            Err(refusal) => (refuse(&self.metrics, refusal.status(), &refusal), false),
        };
        if !keep_alive {
            response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
        }
        place.enter(if response.status().is_success() { Phase::Idle } else { Phase::Unproven });
        response
    }
}
