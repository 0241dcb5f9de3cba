//! Rounding numbers. A floating-point number is rounded by the digits that it prints as, so 1.005
//! rounds to 1.01.

use super::{Builtin, date, function};
use crate::base::dialect::values::MathArguments;
use crate::base::error::{Result, error};
use crate::expr::binding::Parameter::{Integer, Number};
use crate::expr::binding::{ArgRow, ScalarCall};
use crate::expr::casting::convert;
use crate::expr::decimal::{fits_precision, power_of_ten, precision_and_scale, rescale};
use crate::expr::kernels::lanes;
use crate::expr::{CastKind, Expr};
use crate::types::{DataType, FloatWidth};

pub const FUNCTIONS: &[Builtin] = &[
    function(
        &["round"],
        "round(x[, digits])",
        "`x` to some digits after the point; halves go away from zero.",
        |call| round(call, RoundingMode::HalfUp),
    ),
    function(
        &["bround"],
        "bround(x[, digits])",
        "Like `round`, but halves go to the even neighbour.",
        |call| round(call, RoundingMode::HalfEven),
    ),
    function(&["floor"], "floor(x)", "The greatest whole number that is not above `x`.", |call| {
        floor_or_ceiling(call, RoundingMode::Floor)
    })
    .or_defined(&["x, digits => floor_to(x, digits)"]),
    function(
        &["ceil", "ceiling"],
        "ceil(x)",
        "The least whole number that is not below `x`.",
        |call| floor_or_ceiling(call, RoundingMode::Ceiling),
    )
    .or_defined(&["x, digits => ceil_to(x, digits)"]),
    function(
        &["trunc"],
        "trunc(x[, digits]), trunc(date, unit)",
        "`x` without its later digits, or the first day of the date's `'YEAR'`, `'QUARTER'` or `'MONTH'`.",
        trunc,
    ),
    function(
        &["floor_to"],
        "floor_to(x, digits), floor(x, digits)",
        "`x` rounded down to some digits after the point.",
        |call| round_as_decimal(call, RoundingMode::Floor),
    ),
    function(
        &["ceil_to"],
        "ceil_to(x, digits), ceil(x, digits)",
        "`x` rounded up to some digits after the point.",
        |call| round_as_decimal(call, RoundingMode::Ceiling),
    ),
];

fn trunc(call: ScalarCall) -> Result<Expr> {
    if call.type_of(0).is_numeric() {
        round(call, RoundingMode::Down)
    } else {
        date::truncate_date(call)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum RoundingMode {
    /// Halves go away from zero.
    HalfUp,
    /// Halves go to the even neighbour.
    HalfEven,
    /// Toward zero.
    Down,
    Floor,
    Ceiling,
}

impl RoundingMode {
    /// The value without its last `digits` digits.
    pub fn drop_digits(self, value: i128, digits: i64) -> i128 {
        if digits > 38 {
            return 0;
        }
        let unit = power_of_ten(digits as u8);
        // Division is far quicker in 64 bits.
        let (quotient, remainder) = match (i64::try_from(value), i64::try_from(unit)) {
            (Ok(value), Ok(unit)) => ((value / unit).into(), (value % unit).into()),
            _ => (value / unit, value % unit),
        };
        let against_half = remainder.abs().cmp(&(unit - remainder.abs()));
        let moves_from_zero = match self {
            Self::HalfUp => against_half.is_ge(),
            Self::HalfEven => against_half.is_gt() || against_half.is_eq() && quotient & 1 == 1,
            Self::Down => false,
            Self::Floor => remainder < 0,
            Self::Ceiling => remainder > 0,
        };
        if moves_from_zero { quotient + value.signum() } else { quotient }
    }

    /// `value` at scale `from`, rounded to `digits` after the point, at scale `to`.
    fn round_exact(self, value: i128, from: u8, digits: i64, to: u8) -> Option<i128> {
        if digits >= from.into() {
            return rescale(value, from, to);
        }
        match self.drop_digits(value, i64::from(from) - digits) {
            0 => Some(0),
            quotient if digits > to.into() => rescale(quotient, digits as u8, to),
            quotient => rescale(
                quotient,
                0,
                u8::try_from(i64::from(to) - digits).ok().filter(|&gained| gained <= 38)?,
            ),
        }
    }

    fn round_float(self, value: f64, digits: i64, width: FloatWidth) -> f64 {
        // Printing is slow, and only matters near a point at which the result changes. Elsewhere
        // binary arithmetic gives the same answer.
        let unit = 10f64.powi(digits.clamp(0, 15) as i32);
        let scaled = value * unit;
        let distance_to_boundary = if self == Self::Down {
            (scaled - scaled.round()).abs()
        } else {
            (scaled.fract().abs() - 0.5).abs()
        };
        let is_precise =
            width == FloatWidth::Double && (0..=15).contains(&digits) && scaled.abs() < 1e12;
        if is_precise && distance_to_boundary > 0.01 {
            let rounded = if self == Self::Down { scaled.trunc() } else { scaled.round() };
            // Adding zero turns -0.0 into 0.0.
            return rounded / unit + 0.0;
        }
        match shortest_digits(value, width) {
            Some((mantissa, scale)) if scale > digits => {
                let text = format!("{}e{}", self.drop_digits(mantissa, scale - digits), -digits);
                let parsed = match width {
                    FloatWidth::Single => text.parse::<f32>().map(f64::from),
                    FloatWidth::Double => text.parse(),
                };
                parsed.unwrap_or(value)
            }
            _ => value,
        }
    }
}

/// The digits that a finite number prints as, and how many of them follow the point.
pub fn shortest_digits(value: f64, width: FloatWidth) -> Option<(i128, i64)> {
    let text = match width {
        FloatWidth::Single => format!("{:e}", value as f32),
        FloatWidth::Double => format!("{value:e}"),
    };
    let (mantissa, exponent) = text.split_once('e')?;
    let fraction = mantissa.split_once('.').map_or(0, |(_, fraction)| fraction.len() as i64);
    Some((mantissa.replace('.', "").parse().ok()?, fraction - exponent.parse::<i64>().ok()?))
}

/// Rounds a number as a decimal, to a constant number of digits. The result has Spark's type.
pub fn round_as_decimal(call: ScalarCall, mode: RoundingMode) -> Result<Expr> {
    let call = call.takes_some(1, &[Number, Integer])?;
    let digits = call.constant(1)?.as_int().unwrap_or(0).clamp(-1000, 1000) as i64;
    let (from_precision, from_scale) = match call.type_of(0) {
        DataType::Float => (14, 7),
        DataType::BigInt => (20, 0),
        other => precision_and_scale(other).unwrap_or((30, 15)),
    };
    let call =
        call.casting_openly(0, &DataType::Decimal { precision: from_precision, scale: from_scale });
    let scale = digits.clamp(0, from_scale.into()) as u8;
    let whole_digits = i64::from(from_precision - from_scale + 1).max(1 - digits);
    let precision = (whole_digits + i64::from(scale)).min(DataType::MAX_PRECISION.into()) as u8;
    let result = DataType::Decimal { precision, scale };
    call.lossy().wides(result.clone(), move |row| {
        let rounded = mode.round_exact(row.wide(0), from_scale, digits, scale);
        let fitting = rounded.filter(|&value| fits_precision(value, precision));
        row.or_lose(fitting, || {
            error!(Data, "decimal overflow: the rounded number does not fit {result}")
        })
    })
}

pub fn round(call: ScalarCall, mode: RoundingMode) -> Result<Expr> {
    let mut call = call.takes_some(1, &[Number, Integer])?;
    let through_double = call.rules().math_arguments == MathArguments::ThroughDouble;
    // Hive's `trunc` takes a NULL number of digits for 0, whereas its `round` gives NULL.
    let call = if mode == RoundingMode::Down { call.seeing_nulls() } else { call };
    let given = call.type_of(0).clone();
    if let Some((least, greatest)) = given.integer_range() {
        return round_integer(call, mode, least..=greatest);
    }
    if let DataType::Decimal { precision, scale } = given {
        return round_decimal(call, mode, precision, scale);
    }
    let width = FloatWidth::of(&given);
    call.floats(given, move |row| {
        let value = row.with(0)?.float(0);
        let digits = digits_argument(row);
        if !through_double {
            return Some(mode.round_float(value, digits, width));
        }
        let rounded = match mode {
            RoundingMode::Down => truncate_exactly(value, digits),
            _ => mode.round_float(value, digits, FloatWidth::Double),
        };
        Some(if width == FloatWidth::Single { (rounded as f32).into() } else { rounded })
    })
}

/// Cuts the exact binary value, which for 0.3 is a little less, so that its first digit is a 2.
fn truncate_exactly(value: f64, digits: i64) -> f64 {
    /// No double has more digits after the point.
    const ALL_PLACES: usize = 1074;
    let exact = format!("{:.ALL_PLACES$}", value.abs());
    let Some((whole, fraction)) = exact.split_once('.') else { return value };
    let all_digits = [whole, fraction].concat();
    let kept = &all_digits[..(whole.len() as i64 + digits).max(0) as usize];
    let magnitude: f64 = format!("0{kept}e{}", -digits).parse().unwrap_or(value);
    magnitude.copysign(value) + 0.0
}

/// How many digits to keep after the point. A negative number rounds to tens, hundreds and so on.
fn digits_argument(row: ArgRow) -> i64 {
    row.int_or(1, 0).clamp(-1000, 1000)
}

/// `range` is that of the argument's type, which the result keeps.
fn round_integer(
    call: ScalarCall,
    mode: RoundingMode,
    range: std::ops::RangeInclusive<i64>,
) -> Result<Expr> {
    let given = call.type_of(0).clone();
    let name = call.name.to_owned();
    call.lossy().ints(given.clone(), move |row| {
        let rounded = mode.round_exact(row.with(0)?.wide(0), 0, digits_argument(row), 0)?;
        if !(i128::from(*range.start())..=i128::from(*range.end())).contains(&rounded) {
            row.lose(|| {
                error!(Data, "integer overflow: {name} of {} does not fit {given}", row.int(0))
            })?;
            return Some(lanes::wrap(&[rounded as i64], &given)[0]);
        }
        Some(rounded as i64)
    })
}

fn round_decimal(
    call: ScalarCall,
    mode: RoundingMode,
    from_precision: u8,
    from_scale: u8,
) -> Result<Expr> {
    let from_whole = from_precision - from_scale;
    // If the number of digits is a constant, it gives the result's scale.
    let constant_digits = if call.args.len() == 1 {
        Some(0)
    } else {
        call.literal(1).and_then(|digits| digits.as_int())
    };
    let (precision, scale) = match constant_digits {
        // Hive gives `trunc` its default decimal type. That is kept where it loses nothing.
        _ if mode == RoundingMode::Down && from_whole <= 20 && from_scale <= 18 => (38, 18),
        Some(digits) => {
            let whole = from_whole + u8::from(digits < from_scale.into());
            let scale = digits.clamp(0, (38 - whole.min(38)).into()) as u8;
            ((whole + scale).clamp(1, 38), scale)
        }
        None => ((from_precision + 1).min(38), from_scale),
    };
    let result = DataType::Decimal { precision, scale };
    // A cast rounds in just this way, and is vectorized.
    if mode == RoundingMode::HalfUp && constant_digits == Some(scale.into()) {
        return Ok(call.casting_openly(0, &result).args.remove(0));
    }

    let name = call.name.to_owned();
    // Rounding adds at most one whole digit, so only a result with no room for that can overflow.
    let has_room = mode == RoundingMode::Down || precision - scale > from_whole;
    let call = if has_room { call } else { call.lossy() };
    call.wides(result.clone(), move |row| {
        let rounded =
            mode.round_exact(row.with(0)?.wide(0), from_scale, digits_argument(row), scale);
        let fitting = rounded.filter(|&value| fits_precision(value, precision));
        row.or_lose(fitting, || {
            error!(Data, "decimal overflow: the result of {name} does not fit {result}")
        })
    })
}

/// A decimal stays a decimal, and any other number becomes a BIGINT.
fn floor_or_ceiling(call: ScalarCall, mode: RoundingMode) -> Result<Expr> {
    let mut call = call.takes(&[Number])?;
    let through_double = call.dialect.values.math_arguments == MathArguments::ThroughDouble;
    if through_double && *call.type_of(0) == DataType::BigInt {
        call = call.casting(0, &DataType::Double);
    }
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
                let sign = if mode == RoundingMode::Floor { 1.0 } else { -1.0 };
                let values = args.columns[0].floats();
                Ok(lanes::map(&values, move |value| (value * sign).floor() * sign).into())
            });
            Ok(convert(whole?.folded(), &DataType::BigInt, CastKind::Written, dialect))
        }
    }
}
