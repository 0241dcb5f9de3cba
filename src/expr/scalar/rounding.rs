//! Rounding numbers. A floating-point number is rounded by the digits that it prints as, so 1.005
//! rounds to 1.01.

use super::{Builtin, date, function};
use crate::base::error::{Result, error};
use crate::expr::binding::Parameter::{Integer, Number};
use crate::expr::binding::{Call, Row};
use crate::expr::casting::convert;
use crate::expr::decimal::{fits_precision, power_of_ten, precision_and_scale, rescale};
use crate::expr::kernels::lanes;
use crate::expr::{CastKind, Expr};
use crate::types::DataType;

pub const FUNCTIONS: &[Builtin] = &[
    function(
        &["round"],
        "round(x[, digits])",
        "`x` to some digits after the point; halves go away from zero.",
        |call| round(call, Mode::HalfUp),
    ),
    function(
        &["bround"],
        "bround(x[, digits])",
        "Like `round`, but halves go to the even neighbour.",
        |call| round(call, Mode::HalfEven),
    ),
    function(&["floor"], "floor(x)", "The greatest whole number that is not above `x`.", |call| {
        whole(call, Mode::Floor)
    }),
    function(
        &["ceil", "ceiling"],
        "ceil(x)",
        "The least whole number that is not below `x`.",
        |call| whole(call, Mode::Ceiling),
    ),
    function(
        &["trunc"],
        "trunc(x[, digits]), trunc(date, unit)",
        "`x` without its later digits, or the first day of the date's `'YEAR'`, `'QUARTER'` or `'MONTH'`.",
        |call| {
            if call.type_of(0).is_numeric() {
                round(call, Mode::Down)
            } else {
                date::truncate_date(call)
            }
        },
    ),
];

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    HalfUp,
    HalfEven,
    Down,
    Floor,
    Ceiling,
}

impl Mode {
    /// The value without its last `digits` digits.
    pub fn drop_digits(self, value: i128, digits: i64) -> i128 {
        if digits > 38 {
            return 0;
        }
        let unit = power_of_ten(digits as u8);
        let (kept, dropped) = match (i64::try_from(value), i64::try_from(unit)) {
            (Ok(value), Ok(unit)) => ((value / unit).into(), (value % unit).into()),
            _ => (value / unit, value % unit),
        };
        let against_half = dropped.abs().cmp(&(unit - dropped.abs()));
        let goes_out = match self {
            Self::HalfUp => against_half.is_ge(),
            Self::HalfEven => against_half.is_gt() || against_half.is_eq() && kept & 1 == 1,
            Self::Down => false,
            Self::Floor => dropped < 0,
            Self::Ceiling => dropped > 0,
        };
        if goes_out { kept + value.signum() } else { kept }
    }

    /// `value` at scale `from`, rounded to `digits` after the point, at scale `to`.
    fn round_exact(self, value: i128, from: u8, digits: i64, to: u8) -> Option<i128> {
        if digits >= from.into() {
            return rescale(value, from, to);
        }
        match self.drop_digits(value, i64::from(from) - digits) {
            0 => Some(0),
            kept if digits > to.into() => rescale(kept, digits as u8, to),
            kept => rescale(
                kept,
                0,
                u8::try_from(i64::from(to) - digits).ok().filter(|&gained| gained <= 38)?,
            ),
        }
    }

    fn round_float(self, value: f64, digits: i64, is_single: bool) -> f64 {
        let unit = 10f64.powi(digits.clamp(0, 15) as i32);
        let scaled = value * unit;
        let edge = if self == Self::Down {
            (scaled - scaled.round()).abs()
        } else {
            (scaled.fract().abs() - 0.5).abs()
        };
        if !is_single && (0..=15).contains(&digits) && scaled.abs() < 1e12 && edge > 0.01 {
            return if self == Self::Down { scaled.trunc() } else { scaled.round() } / unit + 0.0;
        }
        match shortest_digits(value, is_single) {
            Some((mantissa, scale)) if scale > digits => {
                let text = format!("{}e{}", self.drop_digits(mantissa, scale - digits), -digits);
                if is_single { text.parse::<f32>().map(f64::from) } else { text.parse() }
                    .unwrap_or(value)
            }
            _ => value,
        }
    }
}

/// The digits that a finite number prints as, and how many of them follow the point.
pub fn shortest_digits(value: f64, is_single: bool) -> Option<(i128, i64)> {
    let text = if is_single { format!("{:e}", value as f32) } else { format!("{value:e}") };
    let (mantissa, exponent) = text.split_once('e')?;
    let fraction = mantissa.split_once('.').map_or(0, |(_, fraction)| fraction.len() as i64);
    Some((mantissa.replace('.', "").parse().ok()?, fraction - exponent.parse::<i64>().ok()?))
}

fn round(call: Call, mode: Mode) -> Result<Expr> {
    let call = call.takes_some(1, &[Number, Integer])?;
    // To Hive's `trunc`, but not its `round`, NULL digits are none.
    let call = if mode == Mode::Down { call.seeing_nulls() } else { call };
    let given = call.type_of(0).clone();
    let digits = |row: Row| row.int_or(1, 0).clamp(-1000, 1000);
    if let Some((least, greatest)) = given.integer_range() {
        let name = call.name.to_owned();
        return call.fallible().ints(given.clone(), move |row| {
            let rounded = mode
                .round_exact(row.with(0)?.wide(0), 0, digits(row), 0)
                .and_then(|value| value.try_into().ok());
            let fitting = rounded.filter(|value| (least..=greatest).contains(value));
            fitting.or_else(|| {
                row.fail(error!(
                    Data,
                    "integer overflow: {name} of {} does not fit {given}",
                    row.int(0)
                ))
            })
        });
    }
    let DataType::Decimal { precision, scale: from } = given else {
        let is_single = given == DataType::Float;
        return call.floats(given, move |row| {
            Some(mode.round_float(row.with(0)?.float(0), digits(row), is_single))
        });
    };
    let given_precision = precision;
    let wanted = if call.args.len() == 1 {
        Some(0)
    } else {
        call.literal(1).and_then(|digits| digits.as_int())
    };
    let (precision, scale) = match wanted {
        // Hive gives `trunc` its default decimal type. That is kept where it loses nothing.
        _ if mode == Mode::Down && precision - from <= 20 && from <= 18 => (38, 18),
        Some(wanted) => {
            let whole = precision - from + u8::from(wanted < from.into());
            let scale = wanted.clamp(0, (38 - whole.min(38)).into()) as u8;
            ((whole + scale).clamp(1, 38), scale)
        }
        None => ((precision + 1).min(38), from),
    };
    if mode == Mode::HalfUp && wanted == Some(scale.into()) {
        return Ok(call.casting_openly(0, &DataType::Decimal { precision, scale }).args.remove(0));
    }
    let result = DataType::Decimal { precision, scale };
    let name = call.name.to_owned();
    // Rounding adds at most one whole digit, so only a result with no room for that can overflow.
    let has_room = mode == Mode::Down || precision - scale > given_precision - from;
    let call = if has_room { call } else { call.lossy() };
    call.wides(result.clone(), move |row| {
        let rounded = mode.round_exact(row.with(0)?.wide(0), from, digits(row), scale);
        let fitting = rounded.filter(|&value| fits_precision(value, precision));
        row.or_lose(fitting, || {
            error!(Data, "decimal overflow: the result of {name} does not fit {result}")
        })
    })
}

/// A decimal stays a decimal, and any other number becomes a BIGINT.
fn whole(call: Call, mode: Mode) -> Result<Expr> {
    let call = call.takes(&[Number])?;
    match precision_and_scale(call.type_of(0)) {
        Some(_) if call.type_of(0).is_integer() => {
            Ok(call.casting(0, &DataType::BigInt).args.remove(0))
        }
        Some((precision, scale)) => {
            let result = DataType::Decimal { precision: (precision - scale + 1).min(38), scale: 0 };
            call.wides(result, move |row| Some(mode.drop_digits(row.wide(0), scale.into())))
        }
        None => {
            let dialect = call.dialect;
            let whole = call.columns(DataType::Double, move |args| {
                // The ceiling is the floor, mirrored.
                let sign = if mode == Mode::Floor { 1.0 } else { -1.0 };
                let values = args.columns[0].floats();
                Ok(lanes::map(&values, move |value| (value * sign).floor() * sign).into())
            });
            Ok(convert(whole?.folded(), &DataType::BigInt, CastKind::Written, dialect))
        }
    }
}
