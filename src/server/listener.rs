//! Accepts connections, and gives each a thread.

use std::io;
use std::net::{SocketAddr, TcpListener, TcpStream, ToSocketAddrs};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use rustls::ServerConfig;

use super::binary::{self, Framing, MESSAGE_START, SASL_START};
use super::http::{self, HostNames};
use super::limits::{CONNECTIONS, GREETING_TIME, REFUSED_CONNECTIONS, TICK};
use super::password::Password;
use super::service::{Caller, Service};
use super::session::Owner;
use super::sessions::Sessions;
use super::socket::{Socket, tls_config};
use crate::Database;

pub struct ServerOptions {
    /// `HOST:PORT`
    pub address: String,
    /// `None` lets anybody in.
    pub password: Option<Password>,
    /// The files of the certificate and of its key.
    pub tls: Option<(PathBuf, PathBuf)>,
    /// What each session starts with.
    pub settings: Vec<(String, String)>,
    pub idle_time: Duration,
}

/// A server that is accepting connections, on threads of its own.
pub struct Server {
    pub address: SocketAddr,
    shared: Arc<Shared>,
}

struct Shared {
    service: Service,
    tls: Option<Arc<ServerConfig>>,
    hosts: HostNames,
    idle_time: Duration,
    connections: AtomicUsize,
}

impl Server {
    /// Fails if the options are not safe. `open` is called once they have been found to be.
    pub fn start(
        options: ServerOptions,
        open: impl FnOnce() -> crate::Result<Database>,
    ) -> crate::Result<Self> {
        let cannot_listen = |cause: &dyn std::fmt::Display| {
            io::Error::other(format!("cannot listen on {}: {cause}", options.address))
        };
        let addresses = options.address.to_socket_addrs().map_err(|cause| cannot_listen(&cause))?;
        let mut addresses: Vec<_> = addresses.collect();
        // Clients that are told "localhost" do not all try IPv6.
        addresses.sort_by_key(SocketAddr::is_ipv6);
        let is_loopback = addresses.iter().all(|address| address.ip().is_loopback());
        if !is_loopback && options.password.is_none() {
            return Err(cannot_listen(&"--no-password is only for a loopback address").into());
        }
        if !is_loopback && options.tls.is_none() {
            return Err(cannot_listen(
                &"an address other than loopback needs TLS: give --tls-cert and --tls-key",
            )
            .into());
        }
        let tls = options
            .tls
            .as_ref()
            .map(|(certificate, key)| tls_config(certificate, key))
            .transpose()?;
        let listener = TcpListener::bind(&addresses[..]).map_err(|cause| cannot_listen(&cause))?;

        let service = Service {
            database: open()?,
            settings: options.settings,
            password: options.password,
            sessions: Sessions::new(),
        };
        // Under TLS a browser would refuse a rebound name itself, for the certificate lacks it.
        let hosts = if tls.is_none() { HostNames::Loopback } else { HostNames::Any };
        let shared = Arc::new(Shared {
            service,
            tls,
            hosts,
            idle_time: options.idle_time,
            connections: 0.into(),
        });
        let server = Self { address: listener.local_addr()?, shared: shared.clone() };

        let timekeeper = shared.clone();
        spawn("skep-timeouts", move || {
            loop {
                std::thread::sleep(TICK);
                timekeeper.service.sessions.expire(timekeeper.idle_time);
            }
        })?;
        spawn("skep-listener", move || accept(&listener, &shared))?;
        Ok(server)
    }

    /// Cancels all statements, and returns once every session has rolled back.
    pub fn shut_down(&self) {
        self.shared.service.sessions.shut_down();
    }
}

fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    std::thread::Builder::new().name(name.into()).spawn(work).map(drop)
}

fn accept(listener: &TcpListener, shared: &Arc<Shared>) {
    for (stream, number) in listener.incoming().zip(0..) {
        // The process may be out of descriptors, until some client leaves.
        let Ok(stream) = stream else {
            std::thread::sleep(TICK);
            continue;
        };
        let others = shared.connections.fetch_add(1, Relaxed);
        let connection = ClientConnection { shared: shared.clone(), number };
        if others < CONNECTIONS + REFUSED_CONNECTIONS {
            // If no thread can be had, the connection is dropped, which closes it.
            let _ = spawn("skep-client", move || connection.serve(stream, others >= CONNECTIONS));
        }
    }
}

/// Dropping it closes its sessions, however its thread ends.
struct ClientConnection {
    shared: Arc<Shared>,
    number: u64,
}

impl ClientConnection {
    fn serve(self, stream: TcpStream, is_one_too_many: bool) {
        let Ok(mut socket) = Socket::new(stream, self.shared.tls.clone()) else { return };
        socket.allow(if is_one_too_many { Duration::from_secs(1) } else { GREETING_TIME });
        // An error here is the client's going away, and there is nobody to tell of it.
        let _ = self.converse(&mut socket, is_one_too_many);
        self.close_sessions();
        socket.close();
    }

    fn converse(&self, socket: &mut Socket, is_one_too_many: bool) -> io::Result<()> {
        let Shared { service, hosts, idle_time, .. } = &*self.shared;
        let framing = match socket.peek()? {
            Some(SASL_START) => Some(Framing::Sasl),
            Some(MESSAGE_START) => Some(Framing::Bare),
            Some(letter) if letter.is_ascii_uppercase() => None,
            _ => return Ok(()),
        };
        let full = || format!("the server has its limit of {CONNECTIONS} connections");
        match (framing, is_one_too_many) {
            (Some(framing), true) => binary::refuse(socket, framing, &full()),
            (None, true) => http::refuse(socket, "503 Service Unavailable", &full()),
            (Some(framing), false) => {
                let mut caller = Caller { owner: Owner::Connection(self.number), user: None };
                binary::serve(socket, framing, service, &mut caller, *idle_time)
            }
            (None, false) => http::serve(socket, service, *hosts, *idle_time),
        }
    }

    fn close_sessions(&self) {
        self.shared.service.sessions.close_all_of(&Owner::Connection(self.number));
    }
}

impl Drop for ClientConnection {
    fn drop(&mut self) {
        self.close_sessions();
        self.shared.connections.fetch_sub(1, Relaxed);
    }
}
