//! The parts of URLs, and the encoding of forms.

use super::{Builtin, function};
use crate::base::error::Result;
use crate::expr::Expr;
use crate::expr::binding::Parameter::Text;
use crate::expr::binding::ScalarCall;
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

fn parse_url(call: ScalarCall) -> Result<Expr> {
    call.takes_some(2, &[Text; 3])?.parts(|row| {
        // `'QUERY:k'` is how `parse_url_tuple` names a key.
        let (part, key) = match row.text(1).split_once(':') {
            Some((part, key)) => (part, Some(key)),
            None => (row.text(1), row.with(2).map(|row| row.text(2))),
        };
        let text = url_part(row.text(0).trim_ascii(), part)?;
        let Some(key) = key else { return Some(text.as_bytes()) };
        let mut pairs = text.split('&').filter(|_| part == "QUERY");
        pairs.find_map(|pair| pair.strip_prefix(key)?.strip_prefix('=')).map(str::as_bytes)
    })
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
fn url_part<'a>(url: &'a str, part: &str) -> Option<&'a str> {
    let is_in_protocol =
        |character: char| character.is_ascii_alphanumeric() || "+-.".contains(character);
    let (protocol, rest) = url.split_once(':')?;
    if !protocol.starts_with(|first: char| first.is_ascii_alphabetic())
        || !protocol.chars().all(is_in_protocol)
    {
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
    // The colons in an IPv6 address, which is in brackets, start no port.
    let (host, port) =
        address.rsplit_once(':').filter(|_| !address.ends_with(']')).unwrap_or((address, ""));
    match part {
        _ if !port.bytes().all(|digit| digit.is_ascii_digit()) => None,
        "PROTOCOL" => Some(protocol),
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
