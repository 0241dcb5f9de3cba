//! A client's connection, with or without TLS, on which every read has a deadline.

use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use super::limits::TRANSFER_TIME;

/// How long a refused client's bytes are still read. Closing with some unread would reset the
/// connection, and the refusal could be lost.
const LINGER_TIME: Duration = Duration::from_secs(2);

/// Reads a chain of certificates and its private key, both in PEM.
pub fn tls_config(certificates: &Path, key: &Path) -> io::Result<Arc<ServerConfig>> {
    let unreadable =
        |path: &Path, cause| io::Error::other(format!("cannot read {}: {cause}", path.display()));
    let chain = CertificateDer::pem_file_iter(certificates)
        .and_then(Iterator::collect)
        .map_err(|cause| unreadable(certificates, cause))?;
    let key = PrivateKeyDer::from_pem_file(key).map_err(|cause| unreadable(key, cause))?;
    // ring has no post-quantum key exchange, but is small, and builds for every platform.
    #[allow(deprecated)]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let builder =
        ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let config = builder.and_then(|it| it.with_no_client_auth().with_single_cert(chain, key));
    config
        .map(Arc::new)
        .map_err(|cause| io::Error::other(format!("cannot use the certificate: {cause}")))
}

pub struct Socket(BufReader<Channel>);

enum Channel {
    Plain(Timed),
    Tls(Box<StreamOwned<ServerConnection, Timed>>),
}

/// The deadline is for all the reads until it is moved, so a trickle of bytes cannot put it off.
struct Timed {
    stream: TcpStream,
    deadline: Instant,
}

impl Socket {
    pub fn new(stream: TcpStream, tls: Option<Arc<ServerConfig>>) -> io::Result<Self> {
        stream.set_nodelay(true)?;
        stream.set_write_timeout(Some(TRANSFER_TIME))?;
        let timed = Timed { stream, deadline: Instant::now() };
        let channel = match tls {
            None => Channel::Plain(timed),
            Some(config) => {
                let connection = ServerConnection::new(config).map_err(io::Error::other)?;
                Channel::Tls(StreamOwned::new(connection, timed).into())
            }
        };
        Ok(Self(BufReader::new(channel)))
    }

    fn timed(&mut self) -> &mut Timed {
        match self.0.get_mut() {
            Channel::Plain(timed) => timed,
            Channel::Tls(tls) => &mut tls.sock,
        }
    }

    /// Gives the reads from now on this much time in all.
    pub fn allow(&mut self, time: Duration) {
        self.timed().deadline = Instant::now() + time;
    }

    /// Waits for the next byte, and leaves it unread. `None` if the client has closed its end.
    pub fn peek(&mut self) -> io::Result<Option<u8>> {
        Ok(self.0.fill_buf()?.first().copied())
    }

    /// Whether the client has closed the connection, or it has broken.
    pub fn is_gone(&mut self) -> bool {
        self.allow(Duration::from_millis(1));
        match self.peek() {
            Ok(byte) => byte.is_none(),
            Err(error) => !matches!(
                error.kind(),
                ErrorKind::WouldBlock | ErrorKind::TimedOut | ErrorKind::Interrupted
            ),
        }
    }

    /// Sends a head and its body. A short one goes as one packet.
    pub fn send(&mut self, head: &[u8], body: &[u8]) -> io::Result<()> {
        let channel = self.0.get_mut();
        let (start, rest) = body.split_at(body.len().min(16 << 10));
        channel.write_all(&[head, start].concat())?;
        channel.write_all(rest)?;
        channel.flush()
    }

    /// Ends the connection so that the client gets what was sent last.
    pub fn close(mut self) {
        if let Channel::Tls(tls) = self.0.get_mut() {
            tls.conn.send_close_notify();
            let _ = tls.conn.write_tls(&mut tls.sock);
        }
        self.allow(LINGER_TIME);
        let timed = self.timed();
        let _ = timed.stream.shutdown(Shutdown::Write);
        let _ = io::copy(timed, &mut io::sink());
    }
}

impl Read for Socket {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        self.0.read(bytes)
    }
}

impl BufRead for Socket {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        self.0.fill_buf()
    }

    fn consume(&mut self, count: usize) {
        self.0.consume(count);
    }
}

impl Read for Channel {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::Plain(timed) => timed.read(bytes),
            Self::Tls(tls) => tls.read(bytes),
        }
    }
}

impl Write for Channel {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            Self::Plain(timed) => timed.write(bytes),
            Self::Tls(tls) => tls.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        match self {
            Self::Plain(timed) => timed.flush(),
            Self::Tls(tls) => tls.flush(),
        }
    }
}

impl Read for Timed {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        let left = self.deadline.saturating_duration_since(Instant::now());
        if left.is_zero() {
            return Err(ErrorKind::TimedOut.into());
        }
        self.stream.set_read_timeout(Some(left))?;
        self.stream.read(bytes)
    }
}

impl Write for Timed {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.stream.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
