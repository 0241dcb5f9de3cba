//! The binary transport: Thrift's messages straight on the socket (NOSASL), or in the frames of SASL.
//!
//! ```text
//! SASL   client: START "PLAIN", then OK "\0user\0password"      each is a status, a length and bytes
//!        server: COMPLETE "", or BAD "why"
//!        from then on, each message has its length before it
//! ```

use std::io::{self, Read};
use std::time::Duration;

use super::errors::Failure;
use super::limits::{GREETING_BYTES, REQUEST_BYTES, TRANSFER_TIME};
use super::service::{Caller, Service, WRONG_PASSWORD, refusal};
use super::socket::Socket;
use super::wire::{self, Request};

pub const SASL_START: u8 = 1;
const SASL_BAD: u8 = 3;
const SASL_COMPLETE: u8 = 5;

/// The first byte of a message of Thrift's binary protocol.
pub const MESSAGE_START: u8 = 0x80;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Framing {
    Sasl,
    Bare,
}

/// Serves requests until the client leaves, breaks the protocol or is idle for `idle_time`.
pub fn serve(
    socket: &mut Socket,
    framing: Framing,
    service: &Service,
    caller: &mut Caller,
    idle_time: Duration,
) -> io::Result<()> {
    if framing == Framing::Sasl {
        match credentials(socket)? {
            Ok((user, password)) if service.admits(&password) => caller.user = Some(user),
            Ok(_) => return send_sasl(socket, SASL_BAD, WRONG_PASSWORD),
            Err(reason) => return send_sasl(socket, SASL_BAD, reason),
        }
        send_sasl(socket, SASL_COMPLETE, "")?;
    }
    loop {
        // Before the password, the deadline of the greeting still holds.
        let mut most_bytes = GREETING_BYTES;
        if caller.user.is_some() {
            socket.allow(idle_time);
            if socket.peek()?.is_none() {
                return Ok(());
            }
            socket.allow(TRANSFER_TIME);
            most_bytes = REQUEST_BYTES;
        }
        let request = match receive(socket, framing, most_bytes)? {
            Ok(request) => request,
            // Nobody can tell where the next one would begin.
            Err(reason) => return send(socket, framing, &wire::unreadable(reason)),
        };
        let reply = service.answer(&request, caller, &mut || socket.is_gone());
        send(socket, framing, &reply)?;
        if caller.user.is_none() {
            return Ok(());
        }
    }
}

/// Tells a client that has just connected why it is not served.
pub fn refuse(socket: &mut Socket, framing: Framing, reason: &str) -> io::Result<()> {
    if framing == Framing::Sasl {
        return send_sasl(socket, SASL_BAD, reason);
    }
    let Ok(request) = receive(socket, framing, GREETING_BYTES)? else { return Ok(()) };
    let failure = Failure::refused(reason).with_sqlstate("08004");
    send(socket, framing, &request.reply(refusal(&request, &failure)))
}

/// The user's name and the password, or what is wrong with the negotiation.
fn credentials(socket: &mut Socket) -> io::Result<Result<(String, Vec<u8>), &'static str>> {
    if receive_sasl(socket)? != b"PLAIN" {
        return Ok(Err("Unsupported mechanism type: skep has only PLAIN"));
    }
    let message = receive_sasl(socket)?;
    let parts: Vec<_> = message.splitn(3, |&byte| byte == 0).collect();
    let [_, user, password] = parts[..] else { return Ok(Err("the PLAIN message is malformed")) };
    Ok(Ok((String::from_utf8_lossy(user).into_owned(), password.to_vec())))
}

fn receive_sasl(socket: &mut Socket) -> io::Result<Vec<u8>> {
    let mut status = [0];
    socket.read_exact(&mut status)?;
    let length = receive_length(socket)?;
    if length > GREETING_BYTES {
        send_sasl(socket, SASL_BAD, &wire::too_large(GREETING_BYTES))?;
        return Err(io::ErrorKind::InvalidData.into());
    }
    let mut bytes = vec![0; length];
    socket.read_exact(&mut bytes)?;
    Ok(bytes)
}

fn send_sasl(socket: &mut Socket, status: u8, text: &str) -> io::Result<()> {
    socket.send(&[&[status][..], &(text.len() as u32).to_be_bytes()].concat(), text.as_bytes())
}

fn receive_length(socket: &mut Socket) -> io::Result<usize> {
    let mut length = [0; 4];
    socket.read_exact(&mut length)?;
    Ok(u32::from_be_bytes(length) as usize)
}

/// The next request, or what is wrong with it.
fn receive(
    socket: &mut Socket,
    framing: Framing,
    most_bytes: usize,
) -> io::Result<Result<Request, String>> {
    if framing == Framing::Bare {
        return Ok(Request::read(socket, most_bytes));
    }
    let length = receive_length(socket)?;
    if length > most_bytes {
        return Ok(Err(wire::too_large(most_bytes)));
    }
    let mut frame = socket.take(length as u64);
    let request = Request::read(&mut frame, most_bytes);
    let has_more = frame.limit() > 0;
    Ok(request.and_then(|request| match has_more {
        true => Err("the request is malformed: its frame has bytes after it".into()),
        false => Ok(request),
    }))
}

fn send(socket: &mut Socket, framing: Framing, message: &[u8]) -> io::Result<()> {
    match framing {
        Framing::Sasl => socket.send(&(message.len() as u32).to_be_bytes(), message),
        Framing::Bare => socket.send(&[], message),
    }
}
