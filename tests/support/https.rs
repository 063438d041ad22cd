//! An HTTPS client that shows the wire, so that a test can stall in the middle of a request.

use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::Arc;
use std::time::Duration;

use base64::prelude::*;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair,
};
use rustls::client::Resumption;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};
use serde_json::{Value, json};

use super::{Api, Guard, Replica};

pub const SERVICE_HOST: &str = "dnsguard.dnsguard.svc";

/// Longer than any timeout of the server that a test waits for.
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub struct Client {
    /// Where the API server sends its reviews. With a release, that holds the token.
    pub validate: String,
    address: SocketAddr,
    host: &'static str,
    roots: Arc<RootCertStore>,
    config: Arc<ClientConfig>,
}

/// A client's certificate and key, and the CA that was made to sign it, all as PEM.
pub struct ClientIdentity {
    pub authority: String,
    pub certificate: String,
    pub key: String,
}

impl ClientIdentity {
    pub fn new() -> Self {
        let new_key = || KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap();
        let (mut authority, mut client) = (CertificateParams::default(), CertificateParams::default());
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        client.distinguished_name.push(DnType::CommonName, "kube-apiserver");
        client.extended_key_usages = vec![ExtendedKeyUsagePurpose::ClientAuth];
        let (authority, key) = (CertifiedIssuer::self_signed(authority, new_key()).unwrap(), new_key());
        let certificate = client.signed_by(&key, &authority).unwrap().pem();
        Self { authority: authority.pem(), certificate, key: key.serialize_pem() }
    }
}

pub struct Connection(BufReader<StreamOwned<ClientConnection, TcpStream>>);

#[derive(Debug)]
pub struct Response {
    pub status: u16,
    /// Whether it says `Connection: close`.
    pub closes: bool,
    pub body: String,
}

impl Client {
    /// Takes the server at `address` for `host` only on the word of a CA in `authorities`, which is PEM.
    pub fn new(address: SocketAddr, host: &'static str, authorities: &[u8]) -> Self {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(CertificateDer::pem_slice_iter(authorities).map(Result::unwrap));
        let roots = Arc::new(roots);
        #[expect(deprecated, reason = "ring is the only provider that is compiled in")]
        let mut config = ClientConfig::builder().with_root_certificates(roots.clone()).with_no_client_auth();
        config.resumption = Resumption::disabled();
        Self { validate: "/validate".to_owned(), address, host, roots, config: Arc::new(config) }
    }

    /// The same client, with a certificate of its own.
    pub fn presenting(&self, identity: &ClientIdentity) -> Self {
        let chain = vec![CertificateDer::from_pem_slice(identity.certificate.as_bytes()).unwrap()];
        let key = PrivateKeyDer::from_pem_slice(identity.key.as_bytes()).unwrap();
        #[expect(deprecated, reason = "ring is the only provider that is compiled in")]
        let config = ClientConfig::builder().with_root_certificates(self.roots.clone());
        Self { config: Arc::new(config.with_client_auth_cert(chain, key).unwrap()), ..self.clone() }
    }

    /// For a replica of the chart, on the word of the CA that is in the Secret now.
    pub fn of_replica(api: &Api, replica: &Replica) -> Self {
        Self::of_release(api, replica.webhook)
    }

    pub fn of_release(api: &Api, address: SocketAddr) -> Self {
        let secret = api.get(Guard::SECRET).json();
        let authority = BASE64_STANDARD.decode(secret["data"]["ca.crt"].as_str().unwrap()).unwrap();
        let webhooks = api.get(Guard::VALIDATING).json()["webhooks"].take();
        let validate =
            webhooks[1]["clientConfig"]["service"]["path"].as_str().unwrap_or("/validate").to_owned();
        Self { validate, ..Self::new(address, SERVICE_HOST, &authority) }
    }

    pub fn connect(&self) -> io::Result<Connection> {
        let mut socket = TcpStream::connect(self.address)?;
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(PATIENCE))?;
        let mut tls = ClientConnection::new(self.config.clone(), self.host.try_into().unwrap()).unwrap();
        tls.complete_io(&mut socket)?;
        Ok(Connection(BufReader::new(StreamOwned::new(tls, socket))))
    }

    /// One request, on a connection of its own.
    #[track_caller]
    pub fn post(&self, path: &str, body: impl AsRef<[u8]>) -> Response {
        self.connect().unwrap().post(path, body).unwrap()
    }
}

/// A POST up to where its body of `length` bytes begins.
pub fn head(path: &str, length: usize) -> String {
    format!(
        "POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: {length}\r\n\r\n"
    )
}

/// The review of a write that turns `old` into `new`; null stands for an object that is not there.
pub fn review(old: Value, new: Value) -> String {
    let (operation, object) = match (&old, &new) {
        (Value::Null, _) => ("CREATE", &new),
        (_, Value::Null) => ("DELETE", &old),
        _ => ("UPDATE", &new),
    };
    let group = object["apiVersion"].as_str().unwrap().trim_end_matches("v1").trim_end_matches('/');
    let kind = object["kind"].as_str().unwrap();
    let request = json!({
        "uid": "a-uid",
        "kind": {"group": group, "version": "v1", "kind": kind},
        "resource": {"group": group, "version": "v1", "resource": format!("{}s", kind.to_lowercase())},
        "namespace": "kube-system",
        "name": object["metadata"]["name"],
        "operation": operation,
        "userInfo": {"username": "admin"},
        "object": new,
        "oldObject": old,
    });
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request}).to_string()
}

/// Waits for the server to close `stream`, and says whether it did.
pub fn gets_closed_by_server(mut stream: impl Read) -> bool {
    let outcome = io::copy(&mut stream, &mut io::sink());
    !outcome.is_err_and(|error| matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut))
}

impl Connection {
    pub fn post(&mut self, path: &str, body: impl AsRef<[u8]>) -> io::Result<Response> {
        self.send(head(path, body.as_ref().len()))?;
        self.send(body)?;
        self.receive()
    }

    pub fn send(&mut self, bytes: impl AsRef<[u8]>) -> io::Result<()> {
        self.0.get_mut().write_all(bytes.as_ref())?;
        self.0.get_mut().flush()
    }

    pub fn receive(&mut self) -> io::Result<Response> {
        let mut head = String::new();
        while self.0.read_line(&mut head)? > "\r\n".len() {}
        head.make_ascii_lowercase();
        let header = |name| head.lines().find_map(|line| line.strip_prefix(name));
        let status = head.split(' ').nth(1).ok_or(ErrorKind::UnexpectedEof)?.parse().unwrap();
        let mut body = vec![0; header("content-length: ").expect("a length").parse().unwrap()];
        self.0.read_exact(&mut body)?;
        let closes = header("connection: ") == Some("close");
        Ok(Response { status, closes, body: String::from_utf8(body).unwrap() })
    }

    pub fn gets_closed_by_server(self) -> bool {
        gets_closed_by_server(self.0)
    }

    pub fn certificate(&self) -> CertificateDer<'static> {
        self.0.get_ref().conn.peer_certificates().unwrap()[0].clone()
    }
}

impl Response {
    /// The `response` of the AdmissionReview that it carries.
    #[track_caller]
    pub fn verdict(&self) -> Value {
        assert_eq!(self.status, 200, "{self:?}");
        serde_json::from_str::<Value>(&self.body).unwrap()["response"].take()
    }

    #[track_caller]
    pub fn is_denied(&self, rule: &str) -> bool {
        let verdict = self.verdict();
        verdict["allowed"] == false && verdict["status"]["message"].to_string().contains(&format!("[{rule}]"))
    }

    #[track_caller]
    pub fn denied(self, rule: &str) -> Self {
        assert!(self.is_denied(rule), "expected a denial by [{rule}]: {self:?}");
        self
    }
}

/// A certificate for `localhost` that is its own CA, in a folder as `--tls-dir` wants it. Returns its PEM.
pub fn write_certificate(folder: &std::path::Path) -> String {
    let made = rcgen::generate_simple_self_signed(["localhost".to_owned(), "127.0.0.1".to_owned()]).unwrap();
    std::fs::create_dir_all(folder).unwrap();
    std::fs::write(folder.join("tls.crt"), made.cert.pem()).unwrap();
    std::fs::write(folder.join("tls.key"), made.signing_key.serialize_pem()).unwrap();
    made.cert.pem()
}
