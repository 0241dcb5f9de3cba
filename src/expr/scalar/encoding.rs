//! Other spellings of bytes and numbers: number bases, Base64, character sets and AES.

use aes::cipher::{BlockDecrypt, BlockEncrypt, KeyInit};
use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};

use super::{Builtin, function};
use crate::base::dialect::values::MathArguments;
use crate::base::error::{Result, bail, error};
use crate::expr::Expr;
use crate::expr::binding::Parameter::{Bytes, Integer, Text};
use crate::expr::binding::{PreparedArg, ScalarCall};
use crate::types::DataType;
use crate::types::format::{LetterCase, parse_hex_byte, write_hex};

const BLOCK_BYTES: usize = 16;

pub const FUNCTIONS: &[Builtin] = &[
    function(&["bin"], "bin(n)", "An integer in base 2.", |call| in_base(call, 2)),
    function(
        &["hex", "to_hex"],
        "hex(x)",
        "An integer in base 16, or two digits for each byte of a string.",
        hex,
    ),
    function(
        &["unhex", "from_hex"],
        "unhex(s)",
        "The bytes that hexadecimal digits spell, or NULL.",
        unhex,
    ),
    function(
        &["conv"],
        "conv(digits, from, to)",
        "A 64-bit number from one base, 2 to 36, to another. It is unsigned unless `to` is negative.",
        |call| {
            call.takes(&[Text, Integer, Integer])?
                .strings(|row, out| convert_base(row.text(0), row.int(1), row.int(2), out))
        },
    ),
    function(&["base64", "to_base64"], "base64(bytes)", "In Base64.", to_base64),
    function(
        &["unbase64", "from_base64"],
        "unbase64(s)",
        "The bytes that Base64 spells. Other characters are skipped.",
        |call| {
            call.takes(&[Text])?
                .texts(DataType::Binary, |row, out| decode_base64(row.bytes(0), out))
        },
    ),
    function(
        &["encode"],
        "encode(s, charset)",
        "The bytes of a string in a character set.",
        encode,
    ),
    function(
        &["decode"],
        "decode(bytes, charset)",
        "The string that bytes spell in a character set.",
        decode,
    ),
    function(
        &["aes_encrypt"],
        "aes_encrypt(bytes, key)",
        "AES in ECB mode, as in Hive, so equal blocks show. NULL unless the key has 16, 24 or 32 bytes.",
        aes_encrypt,
    ),
    function(
        &["aes_decrypt"],
        "aes_decrypt(bytes, key)",
        "The inverse of `aes_encrypt`; NULL if the padding is wrong.",
        aes_decrypt,
    ),
];

fn hex(call: ScalarCall) -> Result<Expr> {
    let spells_fractions = call.dialect.values.math_arguments == MathArguments::ThroughDouble;
    if call.type_of(0).is_integer() || call.type_of(0).is_numeric() && !spells_fractions {
        return in_base(call, 16);
    }
    call.takes(&[Bytes])?.strings(|row, out| {
        write_hex(out, row.bytes(0), LetterCase::Upper);
        Some(())
    })
}

fn unhex(call: ScalarCall) -> Result<Expr> {
    call.takes(&[Text])?.texts(DataType::Binary, |row, out| {
        // Pairs are counted from the end, so that an odd digit stands first and alone.
        for digits in row.bytes(0).rchunks(2).rev() {
            out.push(parse_hex_byte(digits)?);
        }
        Some(())
    })
}

fn to_base64(call: ScalarCall) -> Result<Expr> {
    call.takes(&[Bytes])?.strings(|row, out| {
        out.extend(STANDARD.encode(row.bytes(0)).bytes());
        Some(())
    })
}

fn encode(call: ScalarCall) -> Result<Expr> {
    let mut call = call.takes(&[Text; 2])?;
    let charset = PreparedArg::new(&mut call, 1, Charset::named)?;
    call.lossy().texts(DataType::Binary, move |row, out| {
        let fidelity = charset.with(row, |charset| Some(charset.encode(row.text(0), out)))?;
        if fidelity == Fidelity::Replaced {
            row.lose(|| error!(Data, "a string has characters that {} lacks", row.text(1)))?;
        }
        Some(())
    })
}

fn decode(call: ScalarCall) -> Result<Expr> {
    let mut call = call.takes(&[Bytes, Text])?;
    let charset = PreparedArg::new(&mut call, 1, Charset::named)?;
    call.lossy().strings(move |row, out| {
        let fidelity = charset.with(row, |charset| Some(charset.decode(row.bytes(0), out)))?;
        if fidelity == Fidelity::Replaced {
            row.lose(|| error!(Data, "some bytes are not valid {}", row.text(1)))?;
        }
        Some(())
    })
}

fn aes_encrypt(call: ScalarCall) -> Result<Expr> {
    call.takes(&[Bytes; 2])?.texts(DataType::Binary, |row, out| {
        // PKCS#7 padding: each added byte holds the number of bytes added.
        let padding = BLOCK_BYTES - row.bytes(0).len() % BLOCK_BYTES;
        out.extend_from_slice(row.bytes(0));
        out.resize(out.len() + padding, padding as u8);
        aes(out, row.bytes(1), Direction::Encrypt)
    })
}

fn aes_decrypt(call: ScalarCall) -> Result<Expr> {
    call.takes(&[Bytes; 2])?.texts(DataType::Binary, |row, out| {
        out.extend_from_slice(row.bytes(0));
        aes(out, row.bytes(1), Direction::Decrypt)?;
        let padding =
            *out.last().filter(|&&padding| (1..=BLOCK_BYTES).contains(&padding.into()))?;
        out.drain(out.len() - usize::from(padding)..).all(|byte| byte == padding).then_some(())
    })
}

pub fn write_in_base(out: &mut Vec<u8>, value: u64, base: u64) {
    let start = out.len();
    // The digits come lowest first, and are reversed afterwards.
    let rests = std::iter::successors(Some(value), |rest| (*rest >= base).then(|| rest / base));
    out.extend(rests.map(|rest| b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"[(rest % base) as usize]));
    out[start..].reverse();
}

fn in_base(call: ScalarCall, base: u64) -> Result<Expr> {
    call.takes(&[Integer])?.strings(move |row, out| {
        write_in_base(out, row.int(0) as u64, base);
        Some(())
    })
}

/// Reading stops at the first character that is not a digit, and a number too large has every bit
/// set.
fn convert_base(text: &str, from: i64, to: i64, out: &mut Vec<u8>) -> Option<()> {
    if !(2..=36).contains(&from) || !(2..=36).contains(&to.unsigned_abs()) || text.is_empty() {
        return None;
    }
    let (mut is_negative, digits) =
        text.strip_prefix('-').map_or((false, text), |digits| (true, digits));
    let mut digits = digits.chars().map_while(|digit| digit.to_digit(from as u32));
    let mut value = digits
        .try_fold(0u64, |value, digit| value.checked_mul(from as u64)?.checked_add(digit.into()))
        .unwrap_or(u64::MAX);
    if to > 0 && is_negative {
        // Unsigned output shows a negative number as its two's complement.
        value = if (value as i64) < 0 { u64::MAX } else { value.wrapping_neg() };
        is_negative = false;
    } else if to < 0 && (value as i64) < 0 {
        // Signed output takes the top bit for a sign.
        value = value.wrapping_neg();
        is_negative = true;
    }
    if is_negative {
        out.push(b'-');
    }
    write_in_base(out, value, to.unsigned_abs());
    Some(())
}

/// Takes the URL alphabet too, and stops at the padding.
fn decode_base64(text: &[u8], out: &mut Vec<u8>) -> Option<()> {
    let standard = |&symbol: &u8| match symbol {
        b'-' | b'+' => Some(b'+'),
        b'_' | b'/' => Some(b'/'),
        _ => symbol.is_ascii_alphanumeric().then_some(symbol),
    };
    let mut symbols: Vec<_> =
        text.iter().take_while(|&&symbol| symbol != b'=').filter_map(standard).collect();
    // The decoder wants whole groups of four. `A` is zero bits, and the bytes that it adds are cut
    // off.
    let bytes = symbols.len() * 3 / 4;
    symbols.resize(symbols.len().next_multiple_of(4), b'A');
    STANDARD_NO_PAD.decode_vec(symbols, out).ok()?;
    out.truncate(bytes);
    Some(())
}

pub enum Charset {
    /// One byte for each character up to this one.
    UpTo(char),
    Utf16 {
        is_little_endian: bool,
        has_byte_order_mark: bool,
    },
    Other(&'static encoding_rs::Encoding),
}

/// Whether every character came through, or some became `?` or U+FFFD.
#[derive(Clone, Copy, PartialEq)]
pub enum Fidelity {
    Whole,
    Replaced,
}

impl Charset {
    pub fn named(name: &str) -> Result<Self> {
        Ok(match &name.to_uppercase()[..] {
            "US-ASCII" | "ASCII" => Self::UpTo('\x7f'),
            "ISO-8859-1" | "LATIN1" => Self::UpTo('\u{ff}'),
            name @ ("UTF-16" | "UTF-16BE" | "UTF-16LE") => Self::Utf16 {
                is_little_endian: name.ends_with("LE"),
                has_byte_order_mark: name == "UTF-16",
            },
            _ => match encoding_rs::Encoding::for_label_no_replacement(name.as_bytes()) {
                Some(encoding) if encoding.output_encoding() == encoding => Self::Other(encoding),
                _ => bail!(Invalid, "there is no character set '{name}'"),
            },
        })
    }

    pub fn encode(&self, text: &str, out: &mut Vec<u8>) -> Fidelity {
        match *self {
            Self::UpTo(last) => {
                out.extend(
                    text.chars()
                        .map(|character| if character <= last { character as u8 } else { b'?' }),
                );
                if text.chars().any(|character| character > last) {
                    return Fidelity::Replaced;
                }
            }
            Self::Utf16 { is_little_endian, has_byte_order_mark } => {
                let to_bytes = if is_little_endian { u16::to_le_bytes } else { u16::to_be_bytes };
                if has_byte_order_mark && !text.is_empty() {
                    out.extend(to_bytes(0xfeff));
                }
                out.extend(text.encode_utf16().flat_map(to_bytes));
            }
            Self::Other(encoding) => match encoding.encode(text) {
                (bytes, _, false) => out.extend_from_slice(&bytes),
                _ => {
                    // The crate would write an HTML reference for a character that it lacks.
                    let or_question_mark = |character: char| {
                        let (_, _, is_lacking) =
                            encoding.encode(character.encode_utf8(&mut [0; 4]));
                        if is_lacking { '?' } else { character }
                    };
                    let replaced: String = text.chars().map(or_question_mark).collect();
                    let (bytes, ..) = encoding.encode(&replaced);
                    out.extend_from_slice(&bytes);
                    return Fidelity::Replaced;
                }
            },
        }
        Fidelity::Whole
    }

    pub fn decode(&self, bytes: &[u8], out: &mut Vec<u8>) -> Fidelity {
        let (text, has_errors) = match *self {
            Self::UpTo(last) => {
                let known = |&byte: &u8| {
                    if char::from(byte) <= last { byte.into() } else { char::REPLACEMENT_CHARACTER }
                };
                let text: String = bytes.iter().map(known).collect();
                let has_errors = text.contains(char::REPLACEMENT_CHARACTER);
                (text.into(), has_errors)
            }
            Self::Utf16 { has_byte_order_mark: true, .. } => {
                let (text, _, has_errors) = encoding_rs::UTF_16BE.decode(bytes);
                (text, has_errors)
            }
            Self::Utf16 { is_little_endian: true, .. } => {
                encoding_rs::UTF_16LE.decode_without_bom_handling(bytes)
            }
            Self::Utf16 { .. } => encoding_rs::UTF_16BE.decode_without_bom_handling(bytes),
            Self::Other(encoding) => encoding.decode_without_bom_handling(bytes),
        };
        out.extend_from_slice(text.as_bytes());
        if has_errors { Fidelity::Replaced } else { Fidelity::Whole }
    }
}

#[derive(Clone, Copy)]
enum Direction {
    Encrypt,
    Decrypt,
}

/// Encrypts or decrypts whole blocks in place.
fn aes(data: &mut [u8], key: &[u8], direction: Direction) -> Option<()> {
    fn with<Cipher: KeyInit + BlockEncrypt + BlockDecrypt>(
        data: &mut [u8],
        key: &[u8],
        direction: Direction,
    ) -> Option<()> {
        let cipher = Cipher::new_from_slice(key).ok()?;
        for block in data.chunks_mut(BLOCK_BYTES) {
            match direction {
                Direction::Encrypt => cipher.encrypt_block(block.into()),
                Direction::Decrypt => cipher.decrypt_block(block.into()),
            }
        }
        Some(())
    }
    match key.len() {
        _ if !data.len().is_multiple_of(BLOCK_BYTES) => None,
        16 => with::<aes::Aes128>(data, key, direction),
        24 => with::<aes::Aes192>(data, key, direction),
        _ => with::<aes::Aes256>(data, key, direction),
    }
}
