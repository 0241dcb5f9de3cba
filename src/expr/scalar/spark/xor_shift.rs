//! Spark's generator of random numbers.

use crate::base::error::Result;
use crate::expr::Expr;
use crate::expr::binding::Parameter::Integer;
use crate::expr::binding::ScalarCall;
use crate::types::DataType;
use crate::types::bucket::murmur_of_words;

pub struct XorShift {
    state: u64,
    /// Normal numbers are made in pairs.
    spare: Option<f64>,
}

impl XorShift {
    fn seeded(seed: i64) -> Self {
        const FIRST_HASH_SEED: u32 = 0x3c07_4a61;
        // The seed's bytes are hashed highest first.
        let words = [(seed >> 32) as u32, seed as u32].map(u32::swap_bytes);
        let low = murmur_of_words(&words, FIRST_HASH_SEED);
        let high = murmur_of_words(&words, low);
        Self { state: u64::from(high) << 32 | u64::from(low), spare: None }
    }

    fn bits(&mut self, count: u32) -> u64 {
        self.state ^= self.state << 21;
        self.state ^= self.state >> 35;
        self.state ^= self.state << 4;
        self.state & ((1 << count) - 1)
    }

    pub fn uniform(&mut self) -> f64 {
        (self.bits(26) << 27 | self.bits(27)) as f64 / (1u64 << 53) as f64
    }

    /// By Marsaglia's polar method.
    pub fn normal(&mut self) -> f64 {
        if let Some(spare) = self.spare.take() {
            return spare;
        }
        loop {
            let [x, y] = [self.uniform(), self.uniform()].map(|it| 2.0 * it - 1.0);
            let square = x * x + y * y;
            if square < 1.0 && square != 0.0 {
                let factor = (-2.0 * square.ln() / square).sqrt();
                self.spare = Some(y * factor);
                return x * factor;
            }
        }
    }
}

pub fn random(call: ScalarCall, next: fn(&mut XorShift) -> f64) -> Result<Expr> {
    let call = call.takes_some(0, &[Integer])?.volatile().seeing_nulls();
    let draw = move |generator: &mut XorShift, rows| {
        (0..rows).map(|_| next(generator)).collect::<Vec<_>>().into()
    };
    if call.args.is_empty() {
        return call.columns(DataType::Double, move |args| {
            Ok(draw(&mut XorShift::seeded(fastrand::i64(..)), args.rows))
        });
    }
    let seed = call.constant(0)?.as_int().unwrap_or(0) as i64;
    let generator = parking_lot::Mutex::new(XorShift::seeded(seed));
    call.stateful()
        .columns(DataType::Double, move |args| Ok(draw(&mut generator.lock(), args.rows)))
}
