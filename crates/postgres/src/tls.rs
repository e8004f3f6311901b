//! TLS with `sslmode`'s meanings: below `verify-ca` it only encrypts, and `verify-full` alone checks
//! the server's name.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::Dsn;

pub(super) fn connector(dsn: &Dsn) -> io::Result<MakeRustlsConnect> {
    let file = |key: &str, usual: &str| {
        let usual = || Some(dsn.in_home(".postgresql").join(usual)).filter(|it| it.exists());
        dsn.file(key).or_else(usual)
    };
    let root_file =
        file("sslrootcert", "root.crt").filter(|_| dsn.get("sslrootcert") != Some("system"));
    let mode = dsn.get("sslmode").unwrap_or_default();
    let roots = match (mode, root_file) {
        ("require" | "verify-ca" | "verify-full", Some(file)) => Some(certificates(&file)?),
        ("verify-ca" | "verify-full", None) => Some(rustls_native_certs::load_native_certs().certs),
        _ => None,
    };

    #[expect(
        deprecated,
        reason = "ring lacks post-quantum key exchange, but builds with only a C compiler"
    )]
    let provider = crypto::ring::default_provider();
    let verifier = Verifier {
        roots,
        checks_name: mode == "verify-full",
        algorithms: provider.signature_verification_algorithms,
    };
    let builder = ClientConfig::builder_with_provider(Arc::new(provider))
        .with_safe_default_protocol_versions();
    let builder = builder
        .map_err(io::Error::other)?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));
    let config = match file("sslcert", "postgresql.crt").zip(file("sslkey", "postgresql.key")) {
        Some((certificate, key)) => {
            let key = PrivateKeyDer::from_pem_file(&key).map_err(|error| unusable(key, error))?;
            builder
                .with_client_auth_cert(certificates(&certificate)?, key)
                .map_err(io::Error::other)?
        }
        None => builder.with_no_client_auth(),
    };
    Ok(MakeRustlsConnect::new(config))
}

fn certificates(file: &Path) -> io::Result<Vec<CertificateDer<'static>>> {
    CertificateDer::pem_file_iter(file)
        .and_then(Iterator::collect)
        .map_err(|error| unusable(file.to_owned(), error))
}

fn unusable(file: PathBuf, error: rustls::pki_types::pem::Error) -> io::Error {
    io::Error::other(format!("cannot use {}: {error}", file.display()))
}

#[derive(Debug)]
struct Verifier {
    /// `None` accepts any certificate.
    roots: Option<Vec<CertificateDer<'static>>>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        server: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if let Some(roots) = &self.roots {
            let parsed = ParsedCertificate::try_from(server)?;
            // A self-signed certificate is commonly given as its own root, which rustls would refuse.
            if !roots.contains(server) {
                let mut store = RootCertStore::empty();
                store.add_parsable_certificates(roots.iter().cloned());
                verify_server_cert_signed_by_trust_anchor(
                    &parsed,
                    &store,
                    intermediates,
                    now,
                    self.algorithms.all,
                )?;
            }
            if self.checks_name {
                verify_server_name(&parsed, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        server: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls12_signature(message, server, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        server: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls13_signature(message, server, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
