//! The server's one password.

use std::io;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

/// A wrong guess costs its connection this long.
const PENALTY: Duration = Duration::from_millis(200);

/// Only a hash is kept, so that nothing can print the password, and its length does not show in
/// the time that a comparison takes.
pub struct Password([u8; 32]);

impl Password {
    pub fn new(text: &[u8]) -> Self {
        Self(Sha256::digest(text).into())
    }

    /// The text of a new password of 144 random bits. It is safe in a URL and as an argument.
    pub fn random_text() -> io::Result<String> {
        let mut bytes = [0; 18];
        getrandom::fill(&mut bytes).map_err(io::Error::other)?;
        Ok(format!("p{}", BASE64_URL_SAFE_NO_PAD.encode(bytes)))
    }

    pub fn admits(&self, guess: &[u8]) -> bool {
        let is_right = bool::from(Self::new(guess).0.ct_eq(&self.0));
        if !is_right {
            std::thread::sleep(PENALTY);
        }
        is_right
    }
}
