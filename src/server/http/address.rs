//! The address that a port listens on.

use std::fmt;
use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs};
use std::str::FromStr;

use anyhow::Context;
use tokio::net::{TcpListener, TcpSocket};

/// The length of the kernel's accept queue. Connections that wait there cost the process no memory.
const BACKLOG: u32 = 1024;

#[derive(Clone)]
pub enum Address {
    /// `:PORT`: every address of the machine, IPv4 and IPv6.
    Everywhere(u16),
    One(SocketAddr),
}

impl Address {
    pub fn loopback(port: u16) -> Self {
        Self::One((Ipv4Addr::LOCALHOST, port).into())
    }

    pub(super) fn bind(&self) -> io::Result<TcpListener> {
        match *self {
            Self::One(address) => listen(address),
            Self::Everywhere(port) => match listen((Ipv6Addr::UNSPECIFIED, port).into()) {
                // Some nodes boot with IPv6 disabled.
                Err(error) if error.kind() != ErrorKind::AddrInUse => {
                    listen((Ipv4Addr::UNSPECIFIED, port).into())
                }
                outcome => outcome,
            },
        }
    }
}

fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

impl FromStr for Address {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        let address = match text.strip_prefix(':') {
            Some(port) => port.parse().ok().map(Self::Everywhere),
            None => text.to_socket_addrs().ok().and_then(Iterator::min).map(Self::One),
        };
        address.context("write it as :10250, 127.0.0.1:10250 or [::1]:10250")
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Everywhere(port) => write!(f, ":{port}"),
            Self::One(address) => address.fmt(f),
        }
    }
}
