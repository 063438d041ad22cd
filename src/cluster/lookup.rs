//! One DNS look-up over UDP, as a pod's resolver makes it.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use hickory_proto::op::{Message, MessageType, Query, ResponseCode};
use hickory_proto::rr::{Name, RecordType};
use tokio::net::UdpSocket;
use tokio::time::timeout;

/// UDP loses a packet now and then, which is no outage.
const TRIES: usize = 3;
const PATIENCE: Duration = Duration::from_secs(1);

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("no answer")]
    Silence,
    #[error("the answer was \"{0}\"")]
    Refused(ResponseCode),
    #[error("the answer had no address")]
    Empty,
    #[error(transparent)]
    Network(#[from] io::Error),
}

/// Succeeds if `server` gives the name an address of either family.
pub async fn resolve(server: SocketAddr, name: &str) -> Result<(), Failure> {
    let name = Name::from_ascii(name).map_err(io::Error::other)?;
    for kind in [RecordType::A, RecordType::AAAA] {
        let answer = ask(server, Query::query(name.clone(), kind)).await?;
        if answer.metadata.response_code != ResponseCode::NoError {
            return Err(Failure::Refused(answer.metadata.response_code));
        }
        // A truncated answer had too many addresses to fit, so the name does resolve.
        if answer.metadata.truncation || answer.answers.iter().any(|record| record.record_type() == kind) {
            return Ok(());
        }
    }
    Err(Failure::Empty)
}

async fn ask(server: SocketAddr, query: Query) -> Result<Message, Failure> {
    let mut question = Message::query();
    question.metadata.recursion_desired = true;
    question.add_query(query);
    let mut outcome = Err(Failure::Silence);
    for _ in 0..TRIES {
        if let Ok(answer) = timeout(PATIENCE, exchange(server, &question)).await {
            outcome = answer.map_err(Failure::from);
        }
        if outcome.is_ok() {
            break;
        }
    }
    outcome
}

/// From a new port each time, or connection tracking would keep sending it to the same pod.
async fn exchange(server: SocketAddr, question: &Message) -> io::Result<Message> {
    let any: IpAddr =
        if server.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
    let socket = UdpSocket::bind((any, 0)).await?;
    socket.connect(server).await?;
    socket.send(&question.to_vec().map_err(io::Error::other)?).await?;
    let mut packet = vec![0; 4096];
    loop {
        let length = socket.recv(&mut packet).await?;
        let is_ours = |it: &Message| {
            it.metadata.id == question.metadata.id && it.metadata.message_type == MessageType::Response
        };
        if let Some(answer) = Message::from_vec(&packet[..length]).ok().filter(is_ours) {
            return Ok(answer);
        }
    }
}

#[cfg(test)]
mod tests {
    use hickory_proto::rr::{RData, Record};

    use super::*;

    /// Looks a name up at a server on loopback that replies with what `reply` makes of an empty response.
    async fn resolved(mut reply: impl FnMut(Message) -> Vec<Message>) -> Result<(), String> {
        let socket = UdpSocket::bind("127.0.0.1:0").await.unwrap();
        let serving = async {
            let mut packet = [0; 512];
            loop {
                let (length, client) = socket.recv_from(&mut packet).await.unwrap();
                for answer in reply(Message::from_vec(&packet[..length]).unwrap().into_response()) {
                    socket.send_to(&answer.to_vec().unwrap(), client).await.unwrap();
                }
            }
        };
        tokio::select! {
            outcome = resolve(socket.local_addr().unwrap(), "a.test.") => outcome.map_err(|error| error.to_string()),
            never = serving => never,
        }
    }

    fn with_address(mut response: Message, address: &str) -> Message {
        let data = RData::from(address.parse::<IpAddr>().unwrap());
        let query = response.queries[0].clone();
        response.answers.extend(
            (query.query_type == data.record_type()).then(|| Record::from_rdata(query.name, 5, data)),
        );
        response
    }

    #[tokio::test]
    async fn an_address_of_either_family_is_an_answer_even_after_a_lost_packet() {
        assert_eq!(resolved(|it| vec![with_address(it, "2001:db8::1")]).await, Ok(()));
        let mut replies = 0..;
        assert_eq!(resolved(|it| vec![with_address(it, "192.0.2.1"); replies.next().unwrap()]).await, Ok(()));
    }

    #[tokio::test]
    async fn an_error_an_empty_answer_and_the_answer_to_another_question_are_none() {
        let failing = |mut it: Message| {
            it.metadata.response_code = ResponseCode::ServFail;
            vec![it]
        };
        let stray = |it: Message| {
            let mut stray = with_address(it, "192.0.2.1");
            stray.metadata.id ^= 1;
            vec![stray]
        };
        assert_eq!(resolved(failing).await.unwrap_err(), "the answer was \"Server Failure\"");
        assert_eq!(resolved(|it| vec![it]).await.unwrap_err(), "the answer had no address");
        assert_eq!(resolved(stray).await.unwrap_err(), "no answer");
    }
}
