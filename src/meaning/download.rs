//! Fetches the model from Hugging Face into the cache that its own clients use. This is the only
//! download in deja, and only `deja embed` calls it.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use deja_adapters::Environment;
use ring::digest::{self, SHA256};
use ureq::Agent;
use ureq::config::RedirectAuthHeaders;
use ureq::http::Uri;
use ureq::tls::{Certificate, TlsConfig};

use crate::common::advice::Advice;
use crate::common::files;
use crate::refresh::Progress;

const ENDPOINT: &str = "https://huggingface.co";
const REPOSITORY: &str = "Xenova/all-MiniLM-L6-v2";
const REVISION: &str = "751bff37182d3f1213fa05d7196b954e230abad9";
const FILES: [RemoteFile; 2] = [
    RemoteFile {
        path: "tokenizer.json",
        size: 711_661,
        sha256: "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0",
    },
    RemoteFile {
        path: "onnx/model_quantized.onnx",
        size: 22_972_370,
        sha256: "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1",
    },
];
/// How long the server may be silent, unless `HF_HUB_DOWNLOAD_TIMEOUT` says otherwise.
const TIMEOUT: Duration = Duration::from_secs(30);

struct RemoteFile {
    path: &'static str,
    size: u64,
    sha256: &'static str,
}

/// Returns the model's folder. A file that is already there, and sound, is not fetched again.
pub fn download(environment: &Environment, progress: &dyn Progress) -> Result<PathBuf> {
    let repository = format!("models--{}", REPOSITORY.replace('/', "--"));
    let snapshots = cache_folder(environment).join(repository).join("snapshots");
    // Another program may have fetched the same files as part of another revision.
    let mut cached = fs::read_dir(&snapshots).into_iter().flatten().flatten().map(|it| it.path());
    if let Some(folder) = cached.find(|folder| FILES.iter().all(|file| file.is_in(folder))) {
        return Ok(folder);
    }
    let folder = snapshots.join(REVISION);
    let missing = Vec::from_iter(FILES.iter().filter(|file| !file.is_in(&folder)));
    let own_copy = format!("or give `deja embed --model` a folder with a copy of {REPOSITORY}");
    if is_offline(environment) {
        let problem =
            format!("the model is not in {}, and HF_HUB_OFFLINE is set", folder.display());
        bail!(Advice::new(problem).hint("unset it to download the model").hint(own_copy));
    }
    let hub = Hub::new(environment)?;
    let (mut done, total) = (0, missing.iter().map(|file| file.size).sum());
    for file in missing {
        let advance = |bytes| progress.downloaded(done + bytes, total);
        hub.fetch(file, &folder, advance).map_err(|error| {
            Advice::new(format!("cannot download {} from {}: {error:#}", file.path, hub.host))
                .hint("try again later; searching by words works as before")
                .hint(&own_copy)
        })?;
        done += file.size;
    }
    Ok(folder)
}

fn cache_folder(environment: &Environment) -> PathBuf {
    let named = |variable| environment.path_variable(variable);
    let usual_home = || environment.xdg_folder("XDG_CACHE_HOME", ".cache").join("huggingface");
    let cache = named("HF_HUB_CACHE").or_else(|| named("HUGGINGFACE_HUB_CACHE"));
    cache.unwrap_or_else(|| named("HF_HOME").unwrap_or_else(usual_home).join("hub"))
}

fn is_offline(environment: &Environment) -> bool {
    let value = environment.variable("HF_HUB_OFFLINE").unwrap_or_default();
    ["1", "on", "yes", "true"].iter().any(|yes| value.eq_ignore_ascii_case(yes))
}

struct Hub {
    agent: Agent,
    endpoint: String,
    /// For messages, since the endpoint may hold a password.
    host: String,
    token: Option<String>,
}

impl Hub {
    fn new(environment: &Environment) -> Result<Self> {
        let variable = |name| Some(environment.variable(name)?.to_str()?.trim());
        let endpoint = variable("HF_ENDPOINT").unwrap_or(ENDPOINT).trim_end_matches('/').to_owned();
        let address = endpoint.parse::<Uri>().ok().filter(|it| it.scheme().is_some());
        let host = address.as_ref().and_then(Uri::host).map(str::to_owned);
        let host = host.context("HF_ENDPOINT is not an address such as https://example.com")?;
        let seconds = variable("HF_HUB_DOWNLOAD_TIMEOUT").and_then(|it| it.parse::<u32>().ok());
        let timeout = Some(seconds.map_or(TIMEOUT, |it| Duration::from_secs(it.into())));

        // These are the system's, or those that SSL_CERT_FILE and SSL_CERT_DIR name.
        let roots = rustls_native_certs::load_native_certs().certs;
        #[expect(deprecated, reason = "the other provider is a large C library to build")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let tls = TlsConfig::builder()
            .root_certs(roots.iter().map(|it| Certificate::from_der(it).to_owned()).into())
            .unversioned_rustls_crypto_provider(provider);
        // ureq reads the variables for proxies by itself.
        let config = Agent::config_builder()
            .tls_config(tls.build())
            .user_agent(concat!("deja/", env!("CARGO_PKG_VERSION")))
            .redirect_auth_headers(RedirectAuthHeaders::SameHost)
            .timeout_connect(timeout)
            .timeout_per_read(timeout);
        let token = variable("HF_TOKEN").map(str::to_owned);
        Ok(Self { agent: config.build().new_agent(), endpoint, host, token })
    }

    /// The file gets its name only once its checksum is right.
    fn fetch(&self, file: &RemoteFile, folder: &Path, advance: impl Fn(u64)) -> Result<()> {
        advance(0);
        let target = folder.join(file.path);
        target.parent().map(files::create_folder).transpose()?;
        let url = format!("{}/{REPOSITORY}/resolve/{REVISION}/{}", self.endpoint, file.path);
        let mut request = self.agent.get(url);
        if let Some(token) = &self.token {
            request = request.header("Authorization", format!("Bearer {token}"));
        }
        let body = request.call()?.into_body().into_reader();
        files::replace(&target, |out| file.copy_checked(body, out, advance))
    }
}

impl RemoteFile {
    fn is_in(&self, folder: &Path) -> bool {
        let opened = File::open(folder.join(self.path));
        opened.is_ok_and(|file| self.copy_checked(file, &mut io::sink(), drop).is_ok())
    }

    /// `advance` hears how many bytes have been copied so far.
    fn copy_checked(
        &self,
        from: impl Read,
        to: &mut dyn Write,
        advance: impl Fn(u64),
    ) -> Result<()> {
        // One byte too many is enough to fail the checksum, and a server cannot fill the disk.
        let (mut from, mut hash) = (from.take(self.size + 1), digest::Context::new(&SHA256));
        let (mut buffer, mut copied) = (vec![0; 64 << 10], 0);
        while let length @ 1.. = from.read(&mut buffer)? {
            hash.update(&buffer[..length]);
            to.write_all(&buffer[..length])?;
            copied += length as u64;
            advance(copied);
        }
        let hex = String::from_iter(hash.finish().as_ref().iter().map(|it| format!("{it:02x}")));
        ensure!(hex == self.sha256, "what arrived has the wrong SHA-256 checksum");
        Ok(())
    }
}
