//! The hosts' end of mutual TLS, in front of the fake's agents.

use std::io;
use std::net::IpAddr;
use std::sync::{Arc, LazyLock};

use onehost_fake::Fake;
use onehost_server::network::Stream;
use rcgen::{CertifiedKey, KeyPair};
use rustls::client::danger::HandshakeSignatureValid;
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer, UnixTime};
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::{DigitallySignedStruct, DistinguishedName, Error, ServerConfig, SignatureScheme};
use tokio_rustls::TlsAcceptor;

static OWN: LazyLock<CertifiedKey<KeyPair>> =
    LazyLock::new(|| rcgen::generate_simple_self_signed(["host".into()]).unwrap());

/// The certificate that every agent really has.
pub fn certificate() -> Vec<u8> {
    OWN.cert.der().to_vec()
}

pub fn connect(fake: &Fake, address: IpAddr) -> io::Result<Box<dyn Stream>> {
    let host = fake.account().reach_agent(address)?;
    let key = PrivatePkcs8KeyDer::from(OWN.signing_key.serialize_der());
    let config = ServerConfig::builder_with_provider(default_provider().into())
        .with_protocol_versions(&[&rustls::version::TLS13])
        .unwrap()
        .with_client_cert_verifier(Arc::new(AnyCertificate))
        .with_single_cert(vec![OWN.cert.der().clone()], key.into())
        .unwrap();
    let (fake, (client, server)) = (fake.clone(), tokio::io::duplex(64 << 10));
    tokio::spawn(async move {
        let secured = TlsAcceptor::from(Arc::new(config)).accept(server).await?;
        let shown = secured.get_ref().1.peer_certificates().unwrap()[0].to_vec();
        fake.serve_agent(&host, &shown, secured).await
    });
    Ok(Box::new(client))
}

/// The client must hold its certificate's key. The fake decides whether it trusts that certificate.
#[derive(Debug)]
struct AnyCertificate;

impl ClientCertVerifier for AnyCertificate {
    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        _: &CertificateDer,
        _: &[CertificateDer],
        _: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        Ok(ClientCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        unreachable!("only TLS 1.3 is offered")
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        shown: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let algorithms = default_provider().signature_verification_algorithms;
        rustls::crypto::verify_tls13_signature(message, shown, signature, &algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        default_provider()
            .signature_verification_algorithms
            .supported_schemes()
    }
}
