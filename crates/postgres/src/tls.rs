//! TLS with `sslmode`'s meanings: below `require` it is optional, below `verify-ca` it only encrypts,
//! and `verify-full` alone checks the server's name.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::version::{TLS12, TLS13};
use rustls::{ClientConfig, SupportedProtocolVersion, crypto};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio_postgres::tls::{ChannelBinding, MakeTlsConnect, TlsConnect, TlsStream};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::servers::Server;
use super::verifier::Verifier;
use super::wire::Stream;
use super::{Dsn, invalid};

/// The protocol's `SSLRequest`: a length and a code.
const TLS_REQUEST: [u8; 8] = [0, 0, 0, 8, 0x04, 0xd2, 0x16, 0x2f];

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Mode {
    Disable,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

#[derive(Clone)]
pub(super) struct Tls {
    mode: Mode,
    /// Whether the handshake begins without asking the server first.
    is_direct: bool,
    connector: MakeRustlsConnect,
}

impl Tls {
    pub fn new(dsn: &Dsn) -> io::Result<Self> {
        let mode = mode(dsn)?;
        let is_direct = dsn.get("sslnegotiation") == Some("direct");
        if is_direct && mode < Mode::Require {
            return Err(invalid("sslnegotiation=direct needs sslmode=require or stricter"));
        }
        Ok(Self { mode, is_direct, connector: MakeRustlsConnect::new(client_config(dsn, mode)?) })
    }

    /// Returns the stream itself only if `sslmode` allows plain text.
    pub async fn negotiate(
        &self,
        mut stream: Box<dyn Stream>,
        server: &Server,
    ) -> io::Result<(Box<dyn Stream>, Option<ChannelBinding>)> {
        if self.mode == Mode::Disable {
            return Ok((stream, None));
        } else if self.mode == Mode::VerifyFull && server.host_name().is_none() {
            return Err(invalid("sslmode=verify-full needs a host as well as hostaddr"));
        }
        let failed = |error| io::Error::other(format!("the TLS handshake failed: {error}"));
        if !self.is_direct {
            stream.write_all(&TLS_REQUEST).await.map_err(failed)?;
            match stream.read_u8().await.map_err(failed)? {
                b'S' => {}
                b'N' if self.mode == Mode::Prefer => return Ok((stream, None)),
                _ => return Err(io::Error::other("the server does not support TLS")),
            }
        }
        let Ok(handshake) = MakeTlsConnect::<Box<dyn Stream>>::make_tls_connect(
            &mut self.connector.clone(),
            &server.name(),
        );
        let stream = handshake.connect(stream).await.map_err(failed)?;
        let binding = stream.channel_binding();
        Ok((Box::new(stream), Some(binding)))
    }
}

fn mode(dsn: &Dsn) -> io::Result<Mode> {
    let has_system_roots = dsn.get("sslrootcert") == Some("system");
    Ok(match dsn.get("sslmode") {
        Some("verify-full") => Mode::VerifyFull,
        None if has_system_roots => Mode::VerifyFull,
        _ if has_system_roots => {
            return Err(invalid("sslrootcert=system needs sslmode=verify-full"));
        }
        Some("verify-ca") => Mode::VerifyCa,
        Some("disable") => Mode::Disable,
        None | Some("allow" | "prefer") => Mode::Prefer,
        Some(_) => Mode::Require,
    })
}

fn client_config(dsn: &Dsn, mode: Mode) -> io::Result<ClientConfig> {
    #[expect(
        deprecated,
        reason = "ring lacks post-quantum key exchange, but builds with only a C compiler"
    )]
    let provider = crypto::ring::default_provider();
    let verifier = Verifier {
        roots: roots(dsn, mode)?,
        checks_name: mode == Mode::VerifyFull,
        algorithms: provider.signature_verification_algorithms,
    };
    let builder = ClientConfig::builder_with_provider(Arc::new(provider))
        .with_protocol_versions(&versions(dsn))
        .map_err(|_| invalid("the range of TLS versions holds neither TLSv1.2 nor TLSv1.3"))?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));
    let wants_certificate = mode != Mode::Disable && dsn.get("sslcertmode") != Some("disable");
    let certificate = file(dsn, "sslcert", "postgresql.crt").filter(|_| wants_certificate);
    let mut config = match certificate.zip(file(dsn, "sslkey", "postgresql.key")) {
        Some((certificate, key)) => {
            let key = PrivateKeyDer::from_pem_file(&key).map_err(|error| unusable(&key, error))?;
            builder.with_client_auth_cert(certificates(&certificate)?, key).map_err(invalid)?
        }
        None => builder.with_no_client_auth(),
    };
    config.enable_sni = dsn.get("sslsni") != Some("0");
    config.alpn_protocols = vec![b"postgresql".into()];
    Ok(config)
}

/// `None` if any certificate will do.
fn roots(dsn: &Dsn, mode: Mode) -> io::Result<Option<Vec<CertificateDer<'static>>>> {
    let own = file(dsn, "sslrootcert", "root.crt");
    let roots = match (mode, own.filter(|_| dsn.get("sslrootcert") != Some("system"))) {
        (Mode::Disable | Mode::Prefer, _) | (Mode::Require, None) => return Ok(None),
        (_, Some(file)) => certificates(&file)?,
        (Mode::VerifyFull, None) => rustls_native_certs::load_native_certs().certs,
        // Anyone can get a certificate from the system's authorities, for some name.
        (Mode::VerifyCa, None) => return Err(invalid("sslmode=verify-ca needs sslrootcert")),
    };
    match file(dsn, "sslcrl", "root.crl") {
        Some(list) => Err(invalid(format!(
            "deja cannot check the server against the revocation list {}",
            list.display()
        ))),
        None => Ok(Some(roots)),
    }
}

fn versions(dsn: &Dsn) -> Vec<&'static SupportedProtocolVersion> {
    // The versions' names sort in the order of their age.
    let oldest = dsn.get("ssl_min_protocol_version").unwrap_or("TLSv1.2");
    let newest = dsn.get("ssl_max_protocol_version").unwrap_or("TLSv1.3");
    let known = [("TLSv1.2", &TLS12), ("TLSv1.3", &TLS13)].into_iter();
    known.filter(|(name, _)| (oldest..=newest).contains(name)).map(|(_, it)| it).collect()
}

/// The file that the key names, or else the usual one if it exists.
fn file(dsn: &Dsn, key: &str, usual: &str) -> Option<PathBuf> {
    dsn.file(key).or_else(|| Some(dsn.certificates_folder().join(usual)).filter(|it| it.exists()))
}

fn certificates(file: &Path) -> io::Result<Vec<CertificateDer<'static>>> {
    CertificateDer::pem_file_iter(file)
        .and_then(Iterator::collect)
        .map_err(|error| unusable(file, error))
}

fn unusable(file: &Path, error: pem::Error) -> io::Error {
    invalid(format!("cannot use {}: {error}", file.display()))
}
