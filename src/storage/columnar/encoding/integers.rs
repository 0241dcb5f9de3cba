//! Sequences of 64-bit integers, which every other encoding is built from.
//!
//! A value is `base + step * code`. Codes are unsigned and order as their values do, so a filter is
//! translated once and then runs on codes, in 32-bit lanes whenever the greatest code fits. The
//! codes are stored in one of three ways, each of which reaches any row at once:
//!
//! - packed: as they are. A constant is packed with width 0.
//! - sloped: `slope * row + bases[row / 64] + residual`, for sorted or clustered values.
//! - runs: one code for each stretch of equal values.
//!
//! ```text
//! values   1000  1030  1060  1100  1120      base 1000, step 10
//! codes       0     3     6    10    12      packed: 4 bits each
//! line        0     3     6     9    12      slope 3
//! residuals   0     0     0     1     0      sloped: 1 bit each
//! ```
//!
//! All arithmetic wraps, so malformed bytes give wrong values at worst, which `skep check` finds.

use super::bytes::{ChunkInput, malformed, put_signed, put_unsigned};
use super::packed::{Packed, width_for};
use crate::base::error::Result;
use crate::storage::columnar::kernels::{Kernels, LaneTest};
use crate::storage::columnar::rows::SelectedRows;
use crate::types::simd::simd;

const PACKED: u8 = 0;
const SLOPED: u8 = 1;
const RUNS: u8 = 2;

const BLOCK_ROWS: usize = 64;

/// Shorter runs decode more slowly than packed bits, so they are left to the sloped form.
const MIN_MEAN_RUN: usize = 24;

pub struct Integers {
    pub base: i64,
    pub step: u64,
    pub greatest_code: u64,
    codes: Codes,
}

enum Codes {
    Packed(Packed),
    Sloped {
        slope: u64,
        bases: Vec<u64>,
        residuals: Packed,
    },
    /// `ends` ascend strictly, and the last is the number of rows.
    Runs {
        ends: Vec<u32>,
        codes: Vec<u64>,
    },
}

/// Writing.
impl Integers {
    pub fn write(out: &mut Vec<u8>, values: &[i64]) {
        let (base, greatest) = least_and_greatest(values).unwrap_or((0, 0));
        let mut codes = Vec::new();
        simd!(codes.extend(values.iter().map(move |value| value.wrapping_sub(base) as u64)));
        let step = divide_by_common_divisor(&mut codes);
        let greatest_code = greatest.abs_diff(base) / step;
        put_signed(out, base);
        put_unsigned(out, step);
        put_unsigned(out, greatest_code);

        let rows = codes.len();
        let width = width_for(greatest_code);
        let runs = 1 + simd!(
            codes.iter().zip(codes.iter().skip(1)).filter(|(code, next)| code != next).count()
        );
        // A run costs its code and about 16 bits for its length.
        if runs * MIN_MEAN_RUN <= rows && runs * (width + 16) < rows * width {
            return write_runs(out, &codes, greatest_code);
        }
        // The sloped form costs a little to decode, so it must save a fifth.
        match Slope::best(&codes)
            .filter(|slope| 5 * (width_for(slope.greatest_residual) + 1) <= 4 * width)
        {
            Some(slope) => slope.write(out, codes),
            None => {
                out.push(PACKED);
                Packed::write(out, &codes, greatest_code);
            }
        }
    }

    pub fn write_unsigned(out: &mut Vec<u8>, values: &[u32]) {
        Self::write(out, &values.iter().map(|&value| value.into()).collect::<Vec<_>>());
    }
}

pub fn least_and_greatest(values: &[i64]) -> Option<(i64, i64)> {
    (!values.is_empty()).then(|| simd!(bounds_of(values.iter().copied())))
}

#[inline(always)]
fn bounds_of(values: impl Iterator<Item = i64>) -> (i64, i64) {
    values.fold((i64::MAX, i64::MIN), |(least, greatest), value| {
        (least.min(value), greatest.max(value))
    })
}

/// Divides the codes by their greatest common divisor, and returns it.
fn divide_by_common_divisor(codes: &mut [u64]) -> u64 {
    let mut divisor = 0;
    for block in codes.chunks(BLOCK_ROWS) {
        // Euclid's algorithm is slow, so it runs only on a block that the divisor so far does not
        // divide.
        let exact = ExactDivision::by(divisor.max(1));
        if divisor == 0 || !simd!(block.iter().fold(true, |all, &code| all & exact.divides(code))) {
            divisor = block.iter().copied().fold(divisor, greatest_common_divisor);
        }
        if divisor == 1 {
            break;
        }
    }
    if divisor > 1 {
        let exact = ExactDivision::by(divisor);
        simd!(codes.iter_mut().for_each(move |code| *code = exact.quotient(*code)));
    }
    divisor.max(1)
}

fn greatest_common_divisor(mut a: u64, mut b: u64) -> u64 {
    while a != 0 {
        (a, b) = (b % a, a);
    }
    b
}

/// Division without a remainder is multiplication by the divisor's inverse modulo 2^64.
#[derive(Clone, Copy)]
struct ExactDivision {
    /// The divisor is an odd number times two to this power.
    twos: u32,
    /// The inverse of that odd number.
    inverse: u64,
    greatest_quotient: u64,
}

impl ExactDivision {
    fn by(divisor: u64) -> Self {
        let odd = divisor >> divisor.trailing_zeros();
        // Each of Newton's steps doubles the bits that are right, from three.
        let inverse = (0..5)
            .fold(odd, |guess, _| guess.wrapping_mul(2u64.wrapping_sub(odd.wrapping_mul(guess))));
        Self { twos: divisor.trailing_zeros(), inverse, greatest_quotient: u64::MAX / divisor }
    }

    #[inline(always)]
    fn quotient(self, multiple: u64) -> u64 {
        multiple.wrapping_mul(self.inverse).rotate_right(self.twos)
    }

    #[inline(always)]
    fn divides(self, value: u64) -> bool {
        // The multiples map onto the possible quotients one to one, so all else maps above them.
        self.quotient(value) <= self.greatest_quotient
    }
}

fn write_runs(out: &mut Vec<u8>, codes: &[u64], greatest_code: u64) {
    let (lengths, codes): (Vec<_>, Vec<_>) =
        codes.chunk_by(u64::eq).map(|run| (run.len() as u64 - 1, run[0])).unzip();
    out.push(RUNS);
    put_unsigned(out, codes.len() as u64);
    Packed::write(out, &lengths, lengths.iter().copied().max().unwrap_or(0));
    Packed::write(out, &codes, greatest_code);
}

/// How the codes would be stored in the sloped form.
struct Slope {
    slope: i64,
    bases: Vec<i64>,
    greatest_residual: u64,
}

impl Slope {
    /// The better of a level line and the line through the first and last codes.
    fn best(codes: &[u64]) -> Option<Self> {
        let intervals =
            codes.len().checked_sub(1).filter(|&intervals| intervals >= BLOCK_ROWS / 4)?;
        let rise = i128::from(codes[intervals]) - i128::from(codes[0]);
        // The mean rise from one row to the next, rounded to the nearest integer.
        let mean = ((2 * rise + intervals as i128).div_euclid(2 * intervals as i128)) as i64;
        let slopes: &[i64] = if mean == 0 { &[0] } else { &[0, mean] };
        slopes
            .iter()
            .map(|&slope| Self::fit(codes, slope))
            .min_by_key(|fitted| width_for(fitted.greatest_residual))
    }

    /// Gives each block the base that makes its least residual zero.
    fn fit(codes: &[u64], slope: i64) -> Self {
        let mut bases = Vec::new();
        let mut greatest_residual = 0;
        let line: [i64; BLOCK_ROWS] = std::array::from_fn(|row| slope.wrapping_mul(row as i64));
        simd!(for (number, block) in codes.chunks(BLOCK_ROWS).enumerate() {
            // Heights are taken from the block's first code, so that they are small even where the
            // codes wrap.
            let heights = block
                .iter()
                .zip(&line)
                .map(|(code, &line)| (code.wrapping_sub(block[0]) as i64).wrapping_sub(line));
            let (least, greatest) = bounds_of(heights);
            let line_at_block = slope.wrapping_mul((number * BLOCK_ROWS) as i64);
            bases.push((block[0] as i64).wrapping_add(least).wrapping_sub(line_at_block));
            greatest_residual = greatest_residual.max(greatest.abs_diff(least));
        });
        Self { slope, bases, greatest_residual }
    }

    fn write(self, out: &mut Vec<u8>, mut codes: Vec<u64>) {
        // Turn the codes into residuals, in place.
        simd!(for (row, code) in codes.iter_mut().enumerate() {
            let line =
                self.slope.wrapping_mul(row as i64).wrapping_add(self.bases[row / BLOCK_ROWS]);
            *code = code.wrapping_sub(line as u64);
        });
        let (least, greatest) = bounds_of(self.bases.iter().copied());
        let bases: Vec<_> = self.bases.iter().map(|base| base.abs_diff(least)).collect();
        out.push(SLOPED);
        put_signed(out, self.slope);
        put_signed(out, least);
        Packed::write(out, &bases, greatest.abs_diff(least));
        Packed::write(out, &codes, self.greatest_residual);
    }
}

impl Codes {
    fn read_sloped(input: &mut ChunkInput, rows: usize) -> Result<Self> {
        let slope = input.signed()? as u64;
        let least = input.signed()? as u64;
        // The bases are stored as distances from the least of them.
        let blocks = rows.div_ceil(BLOCK_ROWS);
        let mut bases = Packed::read(input, blocks)?.values(SelectedRows::span(0, blocks));
        for base in &mut bases {
            *base = base.wrapping_add(least);
        }
        Ok(Self::Sloped { slope, bases, residuals: Packed::read(input, rows)? })
    }

    fn read_runs(input: &mut ChunkInput, rows: usize) -> Result<Self> {
        let count = input.count(rows)?;
        // Each run's length is stored less one. Turn the lengths into ends, in place.
        let mut ends = Packed::read(input, count)?.lanes(SelectedRows::span(0, count));
        let mut end = 0;
        for length in &mut ends {
            end += u64::from(*length) + 1;
            *length = end as u32;
        }
        if end != rows as u64 {
            return Err(malformed("its runs do not cover its rows"));
        }
        let codes = Packed::read(input, count)?.values(SelectedRows::span(0, count));
        Ok(Self::Runs { ends, codes })
    }
}

/// Reading.
impl Integers {
    pub fn read(input: &mut ChunkInput, rows: usize) -> Result<Self> {
        let base = input.signed()?;
        let step = input.unsigned()?;
        let greatest_code = input.unsigned()?;
        if step == 0 {
            return Err(malformed("a step is zero"));
        }
        let codes = match input.byte()? {
            PACKED => Codes::Packed(Packed::read(input, rows)?),
            SLOPED => Codes::read_sloped(input, rows)?,
            RUNS => Codes::read_runs(input, rows)?,
            _ => return Err(malformed("an integer encoding is unknown")),
        };
        Ok(Self { base, step, greatest_code, codes })
    }

    /// Verifies what filters take on trust: that no code is above the greatest, and that values
    /// rise with codes.
    pub fn check(&self, rows: usize) -> Result<()> {
        let rows = SelectedRows::span(0, rows);
        let greatest = match &self.codes {
            Codes::Packed(packed) => packed.values(rows).into_iter().max(),
            Codes::Sloped { slope, bases, residuals } => {
                sloped_codes(*slope, bases, residuals, rows).into_iter().max()
            }
            Codes::Runs { codes, .. } => codes.iter().copied().max(),
        };
        let last = self
            .step
            .checked_mul(self.greatest_code)
            .and_then(|span| self.base.checked_add_unsigned(span));
        if greatest > Some(self.greatest_code) || last.is_none() {
            return Err(malformed("its codes are out of range"));
        }
        Ok(())
    }

    pub fn encoding(&self) -> &'static str {
        match self.codes {
            _ if self.greatest_code == 0 => "constant",
            Codes::Packed(_) => "packed",
            Codes::Sloped { .. } => "sloped",
            Codes::Runs { .. } => "runs",
        }
    }

    /// Whether every code fits 32 bits, so that [`Self::lanes`] loses nothing.
    pub fn fits_lanes(&self) -> bool {
        self.greatest_code <= u32::MAX.into()
    }

    #[inline(always)]
    pub fn value_of(&self, code: u64) -> i64 {
        self.base.wrapping_add(code.wrapping_mul(self.step) as i64)
    }

    pub fn is_in_runs(&self) -> bool {
        matches!(self.codes, Codes::Runs { .. })
    }

    #[inline(always)]
    pub fn value_at(&self, row: u32) -> i64 {
        self.value_of(match &self.codes {
            Codes::Packed(packed) => packed.value_at(row),
            Codes::Sloped { slope, bases, residuals } => {
                let line =
                    slope.wrapping_mul(row.into()).wrapping_add(bases[row as usize / BLOCK_ROWS]);
                line.wrapping_add(residuals.value_at(row))
            }
            Codes::Runs { ends, codes } => codes[ends.partition_point(|&end| end <= row)],
        })
    }

    /// The low 32 bits of each row's code.
    pub fn lanes(&self, rows: SelectedRows) -> Vec<u32> {
        match &self.codes {
            Codes::Packed(packed) => packed.lanes(rows),
            Codes::Sloped { slope, bases, residuals } => {
                let mut lanes = residuals.lanes(rows);
                let slope = *slope as u32;
                simd!(add_line(&mut lanes, rows, bases, move |lane, row, base| {
                    lane.wrapping_add(slope.wrapping_mul(row)).wrapping_add(base as u32)
                }));
                lanes
            }
            Codes::Runs { ends, codes } => expand_runs(ends, rows, |run| codes[run] as u32),
        }
    }

    /// The rows whose code passes the test.
    pub fn select(&self, rows: SelectedRows, test: LaneTest) -> Vec<u32> {
        let (Codes::Runs { ends, codes }, SelectedRows::Span { start, len }) = (&self.codes, rows)
        else {
            return Kernels::best().select(&self.lanes(rows), rows, test);
        };
        // Each run is tested once.
        let end = start + len;
        let first = ends.partition_point(|&run_end| run_end <= start);
        let runs = first..codes.len().min(ends.partition_point(|&run_end| run_end < end) + 1);
        let lanes: Vec<_> = codes[runs.clone()].iter().map(|&code| code as u32).collect();
        let mut passed = Vec::new();
        for run in Kernels::best().select(&lanes, SelectedRows::span(first, runs.len()), test) {
            let run_start = ends[..run as usize].last().copied().unwrap_or(0);
            passed.extend(run_start.max(start)..ends[run as usize].min(end));
        }
        passed
    }

    pub fn values(&self, rows: SelectedRows) -> Vec<i64> {
        let Self { base, step, .. } = *self;
        let codes = match &self.codes {
            Codes::Runs { ends, codes } => {
                return expand_runs(ends, rows, |run| self.value_of(codes[run]));
            }
            _ if self.fits_lanes() => {
                let lanes = self.lanes(rows);
                let mut values = Vec::new();
                let codes = lanes.iter().map(|&lane| u64::from(lane));
                // A step of 1 needs no multiplication, and one of 32 bits has a cheaper one.
                match u32::try_from(step) {
                    Ok(1) => {
                        simd!(values.extend(codes.map(move |code| base.wrapping_add(code as i64))))
                    }
                    Ok(step) => {
                        simd!(values.extend(codes.map(move |code| {
                            base.wrapping_add((code * u64::from(step)) as i64)
                        })))
                    }
                    Err(_) => values.extend(codes.map(|code| self.value_of(code))),
                }
                return values;
            }
            Codes::Packed(packed) => packed.values(rows),
            Codes::Sloped { slope, bases, residuals } => {
                sloped_codes(*slope, bases, residuals, rows)
            }
        };
        simd!(
            codes
                .into_iter()
                .map(move |code| base.wrapping_add(code.wrapping_mul(step) as i64))
                .collect()
        )
    }

    /// The values, for those that were written from 32-bit numbers.
    pub fn unsigned(&self, rows: SelectedRows) -> Vec<u32> {
        let mut lanes = self.lanes(rows);
        let base = self.base as u32;
        let step = self.step as u32;
        if (base, step) != (0, 1) {
            simd!(
                lanes
                    .iter_mut()
                    .for_each(move |lane| *lane = base.wrapping_add(lane.wrapping_mul(step)))
            );
        }
        lanes
    }
}

fn sloped_codes(slope: u64, bases: &[u64], residuals: &Packed, rows: SelectedRows) -> Vec<u64> {
    let mut codes = residuals.values(rows);
    simd!(add_line(&mut codes, rows, bases, move |code, row, base| {
        code.wrapping_add(slope.wrapping_mul(row.into())).wrapping_add(base)
    }));
    codes
}

/// Replaces each residual with what `add` makes of it, its row and its block's base.
#[inline(always)]
fn add_line<T: Copy>(
    residuals: &mut [T],
    rows: SelectedRows,
    bases: &[u64],
    add: impl Fn(T, u32, u64) -> T,
) {
    match rows {
        SelectedRows::Span { start, .. } => {
            // Split the span at the edges of blocks, so that each piece has a single base.
            let before_boundary = (start.wrapping_neg() as usize % BLOCK_ROWS).min(residuals.len());
            let (head, rest) = residuals.split_at_mut(before_boundary);
            let (blocks, tail) = rest.as_chunks_mut::<BLOCK_ROWS>();
            let mut first = start;
            let mut add_to_block = |block: &mut [T]| {
                let base = bases.get(first as usize / BLOCK_ROWS).copied().unwrap_or(0);
                for (index, residual) in block.iter_mut().enumerate() {
                    *residual = add(*residual, first.wrapping_add(index as u32), base);
                }
                first += block.len() as u32;
            };
            add_to_block(head);
            for block in blocks {
                add_to_block(block);
            }
            add_to_block(tail);
        }
        SelectedRows::List(rows) => {
            for (residual, &row) in residuals.iter_mut().zip(rows) {
                *residual = add(*residual, row, bases[row as usize / BLOCK_ROWS]);
            }
        }
    }
}

/// The value of each of `rows`, given where each run ends.
fn expand_runs<T: Copy>(
    ends: &[u32],
    rows: SelectedRows,
    value_of_run: impl Fn(usize) -> T,
) -> Vec<T> {
    let mut values = Vec::with_capacity(rows.len());
    let mut rest = rows;
    let mut run = 0;
    while rest.len() > 0 {
        let row = rest.get(0);
        // Find the run of the first row that is left: often the next one, and otherwise by search.
        run += match ends.get(run + 1) {
            Some(&next) if ends[run] <= row && row < next => 1,
            _ => ends[run..].partition_point(|&end| end <= row),
        };
        // Emit at once all the wanted rows that are in this run.
        let most = ((ends[run] - row) as usize).min(rest.len());
        let count = match rest {
            SelectedRows::Span { .. } => most,
            SelectedRows::List(rows) => rows[..most].partition_point(|&row| row < ends[run]),
        };
        values.resize(values.len() + count, value_of_run(run));
        rest = rest.skip(count);
    }
    values
}
