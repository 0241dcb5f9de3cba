//! Stand-ins for `URLEncoder`, `URLDecoder`, `UUID`, and `DigestUtils` of Apache Commons Codec.

use md5::Md5;
use sha1::Sha1;
use sha2::{Digest, Sha256, Sha384, Sha512};

use super::method::JavaType::{Bytes, Text};
use super::method::{Arguments, Method, method, returning_text};
use crate::expr::scalar::encoding::Charset;
use crate::expr::scalar::hashing::{random_uuid, write_digest, write_uuid};
use crate::types::Scalar;
use crate::types::format::{LetterCase, parse_hex_byte, write_hex};

pub const URL_ENCODER: &[Method] = &[
    method(&["encode"], &[Text], Text, |it| url_encode(it.text(0)?, "UTF-8")),
    method(&["encode"], &[Text, Text], Text, |it| url_encode(it.text(0)?, it.text(1)?)),
];

pub const URL_DECODER: &[Method] = &[
    method(&["decode"], &[Text], Text, |it| url_decode(it.text(0)?, "UTF-8")),
    method(&["decode"], &[Text, Text], Text, |it| url_decode(it.text(0)?, it.text(1)?)),
];

pub const UUID: &[Method] = &[
    method(&["randomUUID"], &[], Text, |_| written(random_uuid)),
    method(&["nameUUIDFromBytes"], &[Bytes], Text, |it| {
        let digest = Md5::digest(it.bytes(0)?);
        written(|out| write_uuid(out, digest.into(), 3))
    }),
];

pub const DIGEST_UTILS: &[Method] = &[
    method(&["md5Hex"], &[Text], Text, digest::<Md5>),
    method(&["md5Hex"], &[Bytes], Text, digest::<Md5>),
    method(&["sha1Hex", "shaHex"], &[Text], Text, digest::<Sha1>),
    method(&["sha1Hex", "shaHex"], &[Bytes], Text, digest::<Sha1>),
    method(&["sha256Hex"], &[Text], Text, digest::<Sha256>),
    method(&["sha256Hex"], &[Bytes], Text, digest::<Sha256>),
    method(&["sha384Hex"], &[Text], Text, digest::<Sha384>),
    method(&["sha384Hex"], &[Bytes], Text, digest::<Sha384>),
    method(&["sha512Hex"], &[Text], Text, digest::<Sha512>),
    method(&["sha512Hex"], &[Bytes], Text, digest::<Sha512>),
];

fn written(write: impl FnOnce(&mut Vec<u8>)) -> Option<Scalar> {
    let mut text = Vec::new();
    write(&mut text);
    returning_text(text)
}

fn digest<D: Digest>(arguments: Arguments) -> Option<Scalar> {
    let bytes = arguments.bytes(0)?;
    written(|out| write_digest::<D>(out, bytes))
}

/// Each run of characters that need escaping is put in the character set as a whole.
fn url_encode(text: &str, charset: &str) -> Option<Scalar> {
    let charset = Charset::named(charset).ok()?;
    let is_plain =
        |character: char| character.is_ascii_alphanumeric() || ".-*_ ".contains(character);
    let mut encoded = Vec::new();
    let mut rest = text;
    while !rest.is_empty() {
        let (plain, others) = rest.split_at(rest.find(|it| !is_plain(it)).unwrap_or(rest.len()));
        encoded.extend(plain.replace(' ', "+").bytes());
        let (escaped, following) = others.split_at(others.find(is_plain).unwrap_or(others.len()));
        let mut bytes = Vec::new();
        charset.encode(escaped, &mut bytes);
        for byte in bytes {
            encoded.push(b'%');
            write_hex(&mut encoded, &[byte], LetterCase::Upper);
        }
        rest = following;
    }
    returning_text(encoded)
}

/// `None` if a `%` lacks its two hexadecimal digits.
fn url_decode(text: &str, charset: &str) -> Option<Scalar> {
    let charset = Charset::named(charset).ok()?;
    let mut decoded = Vec::new();
    let mut rest = text.as_bytes();
    while let [first, following @ ..] = rest {
        if *first != b'%' {
            decoded.push(if *first == b'+' { b' ' } else { *first });
            rest = following;
            continue;
        }
        // A character may take several escapes, so a run of them is decoded as a whole.
        let mut bytes = Vec::new();
        while let Some(after_percent) = rest.strip_prefix(b"%") {
            let (digits, following) = after_percent.split_at_checked(2)?;
            bytes.push(parse_hex_byte(digits)?);
            rest = following;
        }
        charset.decode(&bytes, &mut decoded);
    }
    returning_text(decoded)
}
