//! The HTTP transport: each request is a POST, to any path, with the password as Basic credentials.
//!
//! A web page can make its user's browser send requests to this machine. So these are refused:
//! - one with `Origin` or `Sec-Fetch-*`, which a browser adds and a page cannot remove;
//! - one of another content type than Thrift's, which a page can send only after a preflight;
//! - on loopback, one whose `Host` is not a loopback name, as after DNS rebinding.

use std::io::{self, BufRead, Read};
use std::net::IpAddr;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::limits::{GREETING_BYTES, REQUEST_BYTES, TRANSFER_TIME};
use super::service::{Caller, Service, WRONG_PASSWORD};
use super::session::Owner;
use super::socket::Socket;
use super::wire::{self, Request};

const MAX_HEADERS: usize = 100;
const THRIFT_TYPES: [&str; 2] = ["application/x-thrift", "application/vnd.apache.thrift.binary"];

/// The names by which a request may know the server.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum HostNames {
    Loopback,
    Any,
}

/// A status line, and the reason to give with it.
type Refusal = (&'static str, String);

/// What the head of an acceptable request says.
struct Head {
    user: String,
    length: usize,
    expects_continue: bool,
    is_last: bool,
}

/// Serves requests until the client leaves, is refused or is idle for `idle_time`.
pub fn serve(
    socket: &mut Socket,
    service: &Service,
    hosts: HostNames,
    idle_time: Duration,
) -> io::Result<()> {
    loop {
        let head = match check(&receive_head(socket)?, service, hosts) {
            Ok(head) => head,
            Err((status, reason)) => return refuse(socket, status, &reason),
        };
        if head.expects_continue {
            socket.send(b"HTTP/1.1 100 Continue\r\n\r\n", &[])?;
        }
        socket.allow(TRANSFER_TIME);
        let mut body = Vec::new();
        socket.by_ref().take(head.length as u64).read_to_end(&mut body)?;
        let reply = match Request::read(&body[..], REQUEST_BYTES) {
            Ok(request) => {
                let mut caller =
                    Caller { owner: Owner::HttpUser(head.user.clone()), user: Some(head.user) };
                service.answer(&request, &mut caller, &mut || socket.is_gone())
            }
            Err(reason) => wire::unreadable(reason),
        };
        let headers =
            format!("Content-Type: {}\r\nContent-Length: {}", THRIFT_TYPES[0], reply.len());
        socket.send(format!("HTTP/1.1 200 OK\r\n{headers}\r\n\r\n").as_bytes(), &reply)?;

        socket.allow(idle_time);
        if head.is_last || socket.peek()?.is_none() {
            return Ok(());
        }
        socket.allow(TRANSFER_TIME);
    }
}

/// Answers with an error, after which the connection is closed.
pub fn refuse(socket: &mut Socket, status: &str, reason: &str) -> io::Result<()> {
    let challenge =
        if status.starts_with("401") { "WWW-Authenticate: Basic realm=\"skep\"\r\n" } else { "" };
    let head = format!(
        "HTTP/1.1 {status}\r\n{challenge}Content-Type: text/plain; charset=utf-8\r\n\
         X-Content-Type-Options: nosniff\r\nContent-Length: {}\r\nConnection: close\r\n\r\n",
        reason.len()
    );
    socket.send(head.as_bytes(), reason.as_bytes())
}

/// The bytes up to the first empty line, or as many as are allowed.
fn receive_head(socket: &mut Socket) -> io::Result<Vec<u8>> {
    let mut head = Vec::new();
    let mut input = socket.take(GREETING_BYTES as u64);
    while input.read_until(b'\n', &mut head)? > "\r\n".len() {}
    Ok(head)
}

fn check(head: &[u8], service: &Service, hosts: HostNames) -> Result<Head, Refusal> {
    let refused = |status, reason: &str| Err((status, reason.to_owned()));
    let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
    let mut request = httparse::Request::new(&mut headers);
    if !request.parse(head).is_ok_and(|status| status.is_complete()) {
        return refused("400 Bad Request", "the request's head is malformed, or too large");
    }
    let all = |name: &'static str| {
        let named =
            request.headers.iter().filter(move |header| header.name.eq_ignore_ascii_case(name));
        named.map(|header| str::from_utf8(header.value).unwrap_or_default().trim())
    };
    let header = |name| all(name).next();
    let says =
        |name, value: &str| header(name).is_some_and(|given| given.eq_ignore_ascii_case(value));

    if ["origin", "sec-fetch-site", "sec-fetch-mode"].into_iter().any(|name| header(name).is_some())
    {
        return refused("403 Forbidden", "this server does not answer web browsers");
    }
    if hosts == HostNames::Loopback && !all("host").all(is_loopback) {
        return refused(
            "403 Forbidden",
            "this server is known only as localhost, or by its address",
        );
    }
    if request.method != Some("POST") {
        return refused("405 Method Not Allowed", "this is a HiveServer2, which takes only POST");
    }
    if !THRIFT_TYPES.iter().any(|thrift| says("content-type", thrift)) {
        return refused(
            "415 Unsupported Media Type",
            "the content type must be application/x-thrift",
        );
    }
    let (user, password) = header("authorization").and_then(basic_credentials).unwrap_or_default();
    if !service.admits(&password) {
        return refused("401 Unauthorized", WRONG_PASSWORD);
    }
    let length =
        header("content-length").filter(|first| all("content-length").all(|it| it == *first));
    let length = length.filter(|_| header("transfer-encoding").is_none());
    let Some(length) = length.and_then(|length| length.parse::<usize>().ok()) else {
        return refused("411 Length Required", "the request needs one Content-Length");
    };
    if length > REQUEST_BYTES {
        return refused("413 Content Too Large", &wire::too_large(REQUEST_BYTES));
    }
    let is_last = says("connection", "close") || request.version == Some(0);
    Ok(Head { user, length, expects_continue: says("expect", "100-continue"), is_last })
}

/// `host` may have a port, and brackets around an IPv6 address.
fn is_loopback(host: &str) -> bool {
    let name = match host.strip_prefix('[') {
        Some(rest) => rest.split(']').next(),
        None => host.split(':').next(),
    };
    let name = name.unwrap_or_default();
    name.eq_ignore_ascii_case("localhost")
        || name.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

fn basic_credentials(authorization: &str) -> Option<(String, Vec<u8>)> {
    let (_, encoded) =
        authorization.split_once(' ').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("basic"))?;
    let pair = BASE64_STANDARD.decode(encoded.trim()).ok()?;
    let colon = pair.iter().position(|&byte| byte == b':')?;
    Some((String::from_utf8_lossy(&pair[..colon]).into_owned(), pair[colon + 1..].to_vec()))
}
