//! Asking the DNS Service, as a pod's resolver would.

use std::error::Error;
use std::io::{Read, Write};
use std::net::{Ipv4Addr, SocketAddr, SocketAddrV4, TcpStream, UdpSocket};
use std::time::Duration;

use hickory_proto::op::{Message, Query, ResponseCode};
use hickory_proto::rr::{Name, RecordType};

const SERVICE: SocketAddr = SocketAddr::V4(SocketAddrV4::new(Ipv4Addr::new(10, 96, 0, 10), 53));
const TIMEOUT: Duration = Duration::from_secs(1);
const CLUSTER: (&str, &str) = ("kubernetes.default.svc.cluster.local.", "10.96.0.1");
pub const OUTSIDE: (&str, &str) = ("outside.example.", "192.0.2.80");

type Exchange = fn(&[u8]) -> std::io::Result<Vec<u8>>;

/// Whether both names get the right answer over UDP, or else what went wrong.
pub fn both_names() -> Result<(), String> {
    ask(CLUSTER, over_udp).map_err(|error| format!("the cluster name: {error}"))?;
    ask(OUTSIDE, over_udp).map_err(|error| format!("the outside name: {error}"))
}

pub fn tcp_is_answered() -> bool {
    (0..3).any(|_| ask(CLUSTER, over_tcp).is_ok())
}

pub fn resolves(name: &str, address: &str) -> bool {
    ask((name, address), over_udp).is_ok()
}

fn ask((name, address): (&str, &str), exchange: Exchange) -> Result<(), Box<dyn Error>> {
    let mut question = Message::query();
    question.metadata.recursion_desired = true;
    question.add_query(Query::query(Name::from_ascii(name)?, RecordType::A));
    let reply = exchange(&question.to_vec()?).map_err(|_| "no reply")?;
    let reply = Message::from_vec(&reply)?;
    let has_address = reply.answers.iter().any(|record| record.data.to_string() == address);
    if has_address && reply.metadata.response_code == ResponseCode::NoError {
        return Ok(());
    }
    Err(format!("{}, without its address", reply.metadata.response_code).into())
}

fn over_udp(question: &[u8]) -> std::io::Result<Vec<u8>> {
    let socket = UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0))?;
    socket.set_read_timeout(Some(TIMEOUT))?;
    socket.connect(SERVICE)?;
    socket.send(question)?;
    let mut reply = [0; 512];
    let length = socket.recv(&mut reply)?;
    Ok(reply[..length].to_vec())
}

fn over_tcp(question: &[u8]) -> std::io::Result<Vec<u8>> {
    let mut stream = TcpStream::connect_timeout(&SERVICE, TIMEOUT)?;
    stream.set_read_timeout(Some(TIMEOUT))?;
    stream.write_all(&[&(question.len() as u16).to_be_bytes(), question].concat())?;
    let mut length = [0; 2];
    stream.read_exact(&mut length)?;
    let mut reply = vec![0; u16::from_be_bytes(length).into()];
    stream.read_exact(&mut reply)?;
    Ok(reply)
}
