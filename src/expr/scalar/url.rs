//! The parts of URLs, and the encoding of forms.

use super::{Builtin, function};
use crate::base::dialect::values::UrlProtocols;
use crate::base::error::Result;
use crate::expr::Expr;
use crate::expr::binding::Parameter::Text;
use crate::expr::binding::{ArgRow, ScalarCall};
use crate::types::format::unescape_path_name;

pub const FUNCTIONS: &[Builtin] = &[
    function(
        &["parse_url"],
        "parse_url(url, part[, key])",
        "The `'PROTOCOL'`, `'AUTHORITY'`, `'USERINFO'`, `'HOST'`, `'PATH'`, `'FILE'`, `'QUERY'` or `'REF'`, or one key of the query.",
        parse_url,
    ),
    function(
        &["url_encode"],
        "url_encode(s)",
        "As a form sends it, with `+` for a space and `%XX` for other bytes.",
        url_encode,
    ),
    function(&["url_decode"], "url_decode(s)", "The inverse of `url_encode`.", url_decode),
];

/// The protocols for which `java.net.URL` has a handler.
const JAVA_PROTOCOLS: [&str; 6] = ["http", "https", "ftp", "file", "mailto", "jar"];

/// Where a call may name a key of the query.
#[derive(Clone, Copy, PartialEq)]
enum QueryKeys {
    OnlyAsArgument,
    /// As in `'QUERY:k'`.
    AlsoInPart,
}

fn parse_url(mut call: ScalarCall) -> Result<Expr> {
    let keys = match call.rules().url_protocols {
        UrlProtocols::Any => QueryKeys::AlsoInPart,
        UrlProtocols::KnownToJava => QueryKeys::OnlyAsArgument,
    };
    pick_part(call, keys)
}

/// One column of `parse_url_tuple`.
pub fn parse_url_column(call: ScalarCall) -> Result<Expr> {
    pick_part(call, QueryKeys::AlsoInPart)
}

fn pick_part(mut call: ScalarCall, keys: QueryKeys) -> Result<Expr> {
    let protocols = call.rules().url_protocols;
    let call = call.takes_some(2, &[Text; 3])?;
    if protocols == UrlProtocols::Any {
        return call.parts(move |row| requested_part(row, keys, protocols));
    }
    // Java gives a protocol in lower case, so the result is not always a part of the URL.
    call.strings(move |row, out| {
        out.extend_from_slice(requested_part(row, keys, protocols)?);
        if row.text(1) == "PROTOCOL" {
            out.make_ascii_lowercase();
        }
        Some(())
    })
}

fn requested_part<'a>(
    row: ArgRow<'a>,
    keys: QueryKeys,
    protocols: UrlProtocols,
) -> Option<&'a [u8]> {
    let (part, key) = match row.text(1).split_once(':').filter(|_| keys == QueryKeys::AlsoInPart) {
        Some((part, key)) => (part, Some(key)),
        None => (row.text(1), row.with(2).map(|row| row.text(2))),
    };
    let text = url_part(row.text(0).trim_ascii(), part, protocols)?;
    let Some(key) = key else { return Some(text.as_bytes()) };
    let mut pairs = text.split('&').filter(|_| part == "QUERY");
    pairs.find_map(|pair| pair.strip_prefix(key)?.strip_prefix('=')).map(str::as_bytes)
}

fn url_encode(call: ScalarCall) -> Result<Expr> {
    call.takes(&[Text])?.strings(|row, out| {
        for piece in form_urlencoded::byte_serialize(row.bytes(0)) {
            out.extend_from_slice(piece.as_bytes());
        }
        Some(())
    })
}

fn url_decode(call: ScalarCall) -> Result<Expr> {
    call.takes(&[Text])?.strings(|row, out| {
        out.extend(unescape_path_name(&row.text(0).replace('+', " ")).bytes());
        Some(())
    })
}

/// One part of `protocol://userinfo@host:port/path?query#ref`. A string without a protocol has no
/// parts.
fn url_part<'a>(url: &'a str, part: &str, protocols: UrlProtocols) -> Option<&'a str> {
    let is_java = protocols == UrlProtocols::KnownToJava;
    let is_in_protocol =
        |character: char| character.is_ascii_alphanumeric() || "+-.".contains(character);
    let (protocol, rest) = url.split_once(':')?;
    if !protocol.starts_with(|first: char| first.is_ascii_alphabetic())
        || !protocol.chars().all(is_in_protocol)
    {
        return None;
    }
    if is_java && !JAVA_PROTOCOLS.iter().any(|known| known.eq_ignore_ascii_case(protocol)) {
        return None;
    }
    let (rest, reference) =
        rest.split_once('#').map_or((rest, None), |(rest, reference)| (rest, Some(reference)));
    let (authority, file) = match rest.strip_prefix("//") {
        Some(rest) => rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len())),
        None => ("", rest),
    };
    let (user, address) = authority
        .rsplit_once('@')
        .map_or((None, authority), |(user, address)| (Some(user), address));
    // Java gives up on an authority with two `@`.
    let is_garbled = is_java && user.is_some_and(|user| user.contains('@'));
    let (user, address) = if is_garbled { (None, "") } else { (user, address) };
    // The colons in an IPv6 address, which is in brackets, start no port.
    let (host, port) =
        address.rsplit_once(':').filter(|_| !address.ends_with(']')).unwrap_or((address, ""));
    match part {
        _ if !port.bytes().all(|digit| digit.is_ascii_digit()) => None,
        "PROTOCOL" => Some(protocol),
        "AUTHORITY" if is_java && rest.starts_with("//") => Some(authority),
        "AUTHORITY" => Some(authority).filter(|authority| !authority.is_empty()),
        "USERINFO" => user,
        "HOST" => Some(host),
        "PATH" => file.split('?').next(),
        "FILE" => Some(file),
        "QUERY" => file.split_once('?').map(|(_, query)| query),
        "REF" => reference,
        _ => None,
    }
}
