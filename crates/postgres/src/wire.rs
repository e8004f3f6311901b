//! The stream to a server, encrypted or not, with a view of what passes through it.

use std::cell::Cell;
use std::convert::Infallible;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::{Context, Poll, ready};
use std::{future, io};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio_postgres::tls::{ChannelBinding, TlsConnect, TlsStream};

use super::require_auth::{AllowedMethods, REQUEST_BYTES};

pub(super) trait Stream: AsyncRead + AsyncWrite + Unpin + Send {}
impl<S: AsyncRead + AsyncWrite + Unpin + Send> Stream for S {}

/// Counts the bytes that were read and written.
#[derive(Clone, Default)]
pub(super) struct Traffic(Arc<AtomicUsize>);

impl Traffic {
    pub fn bytes(&self) -> usize {
        self.0.load(Ordering::Relaxed)
    }

    fn add(&self, bytes: usize) {
        self.0.fetch_add(bytes, Ordering::Relaxed);
    }
}

pub(super) struct Wire {
    stream: Box<dyn Stream>,
    /// The login takes it, once.
    binding: Cell<Option<ChannelBinding>>,
    methods: AllowedMethods,
    first_bytes: Vec<u8>,
    pub traffic: Traffic,
}

impl Wire {
    pub fn new(
        stream: Box<dyn Stream>,
        binding: Option<ChannelBinding>,
        methods: AllowedMethods,
    ) -> Self {
        let (binding, traffic) = (Cell::new(binding), Traffic::default());
        Self { stream, binding, methods, first_bytes: Vec::new(), traffic }
    }

    /// tokio-postgres has no `require_auth`. Failing the read keeps it from answering with a password.
    fn check_login_method(&mut self, bytes: &[u8]) -> io::Result<()> {
        let lacking = REQUEST_BYTES - self.first_bytes.len();
        self.first_bytes.extend(bytes.iter().take(lacking));
        match self.first_bytes.first_chunk() {
            Some(request) if lacking > 0 => self.methods.check(*request),
            _ => Ok(()),
        }
    }
}

impl AsyncRead for Wire {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        let before = buffer.filled().len();
        ready!(Pin::new(&mut self.stream).poll_read(context, buffer))?;
        let bytes = &buffer.filled()[before..];
        self.traffic.add(bytes.len());
        Poll::Ready(self.check_login_method(bytes))
    }
}

impl AsyncWrite for Wire {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let written = ready!(Pin::new(&mut self.stream).poll_write(context, bytes))?;
        self.traffic.add(written);
        Poll::Ready(Ok(written))
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}

impl TlsStream for Wire {
    fn channel_binding(&self) -> ChannelBinding {
        self.binding.take().unwrap_or_else(ChannelBinding::none)
    }
}

/// Takes the place of tokio-postgres's TLS handshake, since a [`Wire`] has already had its own.
pub(super) struct AlreadyNegotiated;

impl TlsConnect<Wire> for AlreadyNegotiated {
    type Stream = Wire;
    type Error = Infallible;
    type Future = future::Ready<Result<Wire, Infallible>>;

    fn connect(self, wire: Wire) -> Self::Future {
        future::ready(Ok(wire))
    }
}
