//! One DNS look-up in a pod, over TCP through the API server's port forwarding, so that no route to the pod is needed.

use std::io;
use std::net::IpAddr;
use std::time::Duration;

use hickory_proto::op::{Message, Query, ResponseCode};
use hickory_proto::rr::{Name, RecordType};
use k8s_openapi::api::core::v1::Pod;
use kube::{Api, Client};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::time::timeout;

/// A pod's resolver gives up on a server after this long.
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Clone, Debug, PartialEq)]
pub enum Answer {
    /// The name exists, and has these addresses, in order. There may be none.
    Addresses(Vec<IpAddr>),
    NoSuchName,
    /// Any other response code.
    Error(ResponseCode),
    Silence,
    /// The pod closed the connection, or does not listen on its loopback address.
    Closed,
}

/// An error means that the API server does not forward the port.
pub async fn ask(
    client: &Client,
    (namespace, pod, port): (&str, &str, u16),
    name: &Name,
) -> kube::Result<Answer> {
    let mut forwarder = Api::<Pod>::namespaced(client.clone(), namespace).portforward(pod, &[port]).await?;
    let answer = match forwarder.take_stream(port) {
        Some(stream) => timeout(PATIENCE, look_up(stream, name))
            .await
            .map_or(Answer::Silence, |it| it.unwrap_or(Answer::Closed)),
        None => Answer::Closed,
    };
    forwarder.abort();
    Ok(answer)
}

async fn look_up(mut stream: impl AsyncRead + AsyncWrite + Unpin, name: &Name) -> io::Result<Answer> {
    let mut addresses = Vec::new();
    for kind in [RecordType::A, RecordType::AAAA] {
        let mut question = Message::query();
        question.metadata.recursion_desired = true;
        question.add_query(Query::query(name.clone(), kind));
        let packet = question.to_vec().map_err(io::Error::other)?;
        let length = u16::try_from(packet.len()).map_err(io::Error::other)?;
        stream.write_all(&[&length.to_be_bytes()[..], &packet].concat()).await?;
        let mut packet = vec![0; stream.read_u16().await?.into()];
        stream.read_exact(&mut packet).await?;
        let response = Message::from_vec(&packet).map_err(io::Error::other)?;
        match response.metadata.response_code {
            ResponseCode::NoError => {
                addresses.extend(response.answers.iter().filter_map(|it| it.data.ip_addr()))
            }
            // Many clusters turn AAAA queries away on purpose.
            _ if kind == RecordType::AAAA => {}
            ResponseCode::NXDomain => return Ok(Answer::NoSuchName),
            code => return Ok(Answer::Error(code)),
        }
        if !addresses.is_empty() {
            break;
        }
    }
    addresses.sort();
    Ok(Answer::Addresses(addresses))
}
