//! The floor: dnsguard's HTTP and TLS libraries, reading a body and ignoring it.

use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;

use axum::Router;
use axum::body::Bytes;
use axum::routing::post;
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;

const ANSWER: &str =
    r#"{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","response":{"allowed":true}}"#;

pub fn serve_for_ever(address: SocketAddr, tls_folder: &Path) -> ! {
    let router = Router::new().route("/", post(async |_: Bytes| ANSWER));
    tokio::runtime::Runtime::new().unwrap().block_on(serve(address, tls_folder, router));
    unreachable!("it serves until it is killed")
}

pub fn serve(address: SocketAddr, tls_folder: &Path, router: Router) -> impl Future<Output = ()> + use<> {
    let certificate = CertificateDer::from_pem_file(tls_folder.join("tls.crt")).unwrap();
    let key = PrivateKeyDer::from_pem_file(tls_folder.join("tls.key")).unwrap();
    #[expect(deprecated, reason = "ring is the only provider that is compiled in")]
    let config =
        ServerConfig::builder().with_no_client_auth().with_single_cert(vec![certificate], key).unwrap();
    let tls = TlsAcceptor::from(Arc::new(config));
    async move {
        let listener = TcpListener::bind(address).await.unwrap();
        loop {
            let (stream, _) = listener.accept().await.unwrap();
            stream.set_nodelay(true).unwrap();
            let (handshake, service) = (tls.accept(stream), TowerToHyperService::new(router.clone()));
            tokio::spawn(async move {
                let stream = TokioIo::new(handshake.await.ok()?);
                http1::Builder::new().auto_date_header(false).serve_connection(stream, service).await.ok()
            });
        }
    }
}
