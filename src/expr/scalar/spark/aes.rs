//! Spark's AES, which is in GCM mode unless a call names CBC or ECB. The initialization vector goes
//! before the encrypted bytes.

use aes::cipher::block_padding::Pkcs7;
use aes::cipher::consts::{U12, U16};
use aes::cipher::{
    BlockCipher, BlockDecrypt, BlockDecryptMut, BlockEncrypt, BlockEncryptMut, BlockSizeUser,
    KeyInit, KeyIvInit,
};
use aes_gcm::AesGcm;
use aes_gcm::aead::rand_core::RngCore;
use aes_gcm::aead::{Aead, OsRng, Payload};

use super::entry::bound_by;
use crate::base::error::{Result, bail, error};
use crate::expr::Expr;
use crate::expr::binding::Parameter::{Bytes, Text};
use crate::expr::binding::{ArgRow, ScalarCall};
use crate::expr::scalar::Builtin;
use crate::types::DataType;

pub const FUNCTIONS: &[Builtin] = &[
    bound_by(
        &["aes_encrypt"],
        "Takes `mode, padding, iv, aad` too. By default GCM, with a random `iv`.",
        encrypt,
    ),
    bound_by(&["aes_decrypt"], "Takes `mode, padding, aad` too. A wrong key is an error.", decrypt),
];

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Gcm,
    Cbc,
    Ecb,
}

impl Mode {
    fn of(row: ArgRow) -> Result<Self> {
        let word = |arg, default: &str| {
            if arg < row.count() { row.text(arg) } else { default }.to_uppercase()
        };
        Ok(match (&word(2, "GCM")[..], &word(3, "DEFAULT")[..]) {
            ("GCM", "NONE" | "DEFAULT") => Self::Gcm,
            ("CBC", "PKCS" | "DEFAULT") => Self::Cbc,
            ("ECB", "PKCS" | "DEFAULT") => Self::Ecb,
            (mode, padding) => bail!(Data, "AES has no mode {mode} with the padding {padding}"),
        })
    }

    fn vector_bytes(self) -> usize {
        match self {
            Self::Gcm => 12,
            Self::Cbc => 16,
            Self::Ecb => 0,
        }
    }
}

/// One encryption or decryption.
struct Job<'a> {
    encrypts: bool,
    mode: Mode,
    key: &'a [u8],
    vector: &'a [u8],
    payload: Payload<'a, 'a>,
}

impl Job<'_> {
    fn run(self) -> Result<Vec<u8>> {
        if self.mode != Mode::Gcm && !self.payload.aad.is_empty() {
            bail!(Data, "only GCM takes additional data");
        }
        let result = match self.key.len() {
            16 => self.run_with::<aes::Aes128>(),
            24 => self.run_with::<aes::Aes192>(),
            32 => self.run_with::<aes::Aes256>(),
            length => bail!(Data, "an AES key has 16, 24 or 32 bytes, not {length}"),
        };
        result.ok_or_else(|| error!(Data, "these bytes were not encrypted with this key and mode"))
    }

    fn run_with<C>(self) -> Option<Vec<u8>>
    where
        C: BlockCipher + BlockSizeUser<BlockSize = U16> + BlockEncrypt + BlockDecrypt + KeyInit,
    {
        let Self { encrypts, mode, key, vector, payload } = self;
        let cipher = C::new_from_slice(key).ok()?;
        match (mode, encrypts) {
            (Mode::Gcm, true) => {
                AesGcm::<C, U12>::from(cipher).encrypt(vector.into(), payload).ok()
            }
            (Mode::Gcm, false) => {
                AesGcm::<C, U12>::from(cipher).decrypt(vector.into(), payload).ok()
            }
            (Mode::Cbc, true) => Some(
                cbc::Encryptor::<C>::new_from_slices(key, vector)
                    .ok()?
                    .encrypt_padded_vec_mut::<Pkcs7>(payload.msg),
            ),
            (Mode::Cbc, false) => cbc::Decryptor::<C>::new_from_slices(key, vector)
                .ok()?
                .decrypt_padded_vec_mut::<Pkcs7>(payload.msg)
                .ok(),
            (Mode::Ecb, true) => Some(cipher.encrypt_padded_vec::<Pkcs7>(payload.msg)),
            (Mode::Ecb, false) => cipher.decrypt_padded_vec::<Pkcs7>(payload.msg).ok(),
        }
    }
}

/// An argument that is empty if it is left out.
fn optional(row: ArgRow<'_>, arg: usize) -> &[u8] {
    if arg < row.count() { row.bytes(arg) } else { &[] }
}

fn encrypt(call: ScalarCall) -> Result<Expr> {
    let encrypted = |row: ArgRow| {
        let mode = Mode::of(row)?;
        let mut vector = optional(row, 4).to_vec();
        if vector.is_empty() {
            vector.resize(mode.vector_bytes(), 0);
            OsRng
                .try_fill_bytes(&mut vector)
                .map_err(|cause| error!(Io, "no random bytes: {cause}"))?;
        } else if vector.len() != mode.vector_bytes() {
            bail!(Data, "this mode's initialization vector has {} bytes", mode.vector_bytes());
        }
        let payload = Payload { msg: row.bytes(0), aad: optional(row, 5) };
        let bytes =
            Job { encrypts: true, mode, key: row.bytes(1), vector: &vector, payload }.run()?;
        Ok([vector, bytes].concat())
    };
    let call = call.takes_some(2, &[Bytes, Bytes, Text, Text, Bytes, Bytes])?.fallible().volatile();
    call.texts(DataType::Binary, move |row, out| {
        out.extend(row.check(encrypted(row))?);
        Some(())
    })
}

fn decrypt(call: ScalarCall) -> Result<Expr> {
    let decrypted = |row: ArgRow| {
        let mode = Mode::of(row)?;
        let Some((vector, msg)) = row.bytes(0).split_at_checked(mode.vector_bytes()) else {
            bail!(Data, "these bytes are too few to have been encrypted in this mode");
        };
        let payload = Payload { msg, aad: optional(row, 4) };
        Job { encrypts: false, mode, key: row.bytes(1), vector, payload }.run()
    };
    let call = call.takes_some(2, &[Bytes, Bytes, Text, Text, Bytes])?.fallible();
    call.texts(DataType::Binary, move |row, out| {
        out.extend(row.check(decrypted(row))?);
        Some(())
    })
}
