//! The part of a dialect that says what casts, operators and functions give.
//!
//! Each field is one way in which the engines differ. The first variant of each is skep's own.

use crate::base::settings::Emulation;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ValueRules {
    pub integer_overflow: IntegerOverflow,
    pub decimal_text: DecimalText,
    pub decimal_constants: DecimalConstants,
    pub math_arguments: MathArguments,
    pub outside_domain: OutsideDomain,
    pub truth_words: TruthWords,
    pub comparisons: Comparisons,
    pub time_casts: TimeCasts,
    pub date_arguments: DateArguments,
    pub missing_clock: MissingClock,
    pub date_patterns: DatePatterns,
    pub date_format_patterns: DatePatterns,
    pub date_units: DateUnits,
    pub zone_names: ZoneNames,
    pub null_strings: NullStrings,
    pub empty_strings: EmptyStrings,
    pub json_reading: JsonReading,
    pub url_protocols: UrlProtocols,
    pub masks: Masks,
    pub lone_sample: LoneSample,
    pub text_in_means: TextInMeans,
    pub map_order: MapOrder,
    pub like_wildcards: LikeWildcards,
    pub joined_booleans: JoinedBooleans,
    pub decimal_blanks: DecimalBlanks,
    pub map_keys: MapKeys,
    pub casts: Casts,
    pub zero_divisor: ZeroDivisor,
    pub bad_arguments: BadArguments,
    pub days_after_date: DaysAfterDate,
    pub mean_places: MeanPlaces,
}

impl ValueRules {
    const OWN: Self = Self {
        integer_overflow: IntegerOverflow::Fail,
        decimal_text: DecimalText::Padded,
        decimal_constants: DecimalConstants::AsDeclared,
        math_arguments: MathArguments::OwnType,
        outside_domain: OutsideDomain::Null,
        truth_words: TruthWords::Listed,
        comparisons: Comparisons::Standard,
        time_casts: TimeCasts::Checked,
        date_arguments: DateArguments::AsCast,
        missing_clock: MissingClock::Midnight,
        date_patterns: DatePatterns::Blended,
        date_format_patterns: DatePatterns::Blended,
        date_units: DateUnits::AnyCase,
        zone_names: ZoneNames::Checked,
        null_strings: NullStrings::Consistent,
        empty_strings: EmptyStrings::Consistent,
        json_reading: JsonReading::AsWritten,
        url_protocols: UrlProtocols::Any,
        masks: Masks::Current,
        lone_sample: LoneSample::Null,
        text_in_means: TextInMeans::Zero,
        map_order: MapOrder::AsWritten,
        like_wildcards: LikeWildcards::AnyCharacter,
        joined_booleans: JoinedBooleans::AsCast,
        decimal_blanks: DecimalBlanks::AnyWhiteSpace,
        map_keys: MapKeys::Any,
        casts: Casts::Own,
        zero_divisor: ZeroDivisor::FailsDiv,
        bad_arguments: BadArguments::Null,
        days_after_date: DaysAfterDate::Timestamp,
        mean_places: MeanPlaces::AsRoomAllows,
    };

    const HIVE_4: Self = Self {
        integer_overflow: IntegerOverflow::Wrap,
        date_arguments: DateArguments::RolledOver,
        date_patterns: DatePatterns::DateTimeFormatter,
        date_units: DateUnits::Capitals,
        zone_names: ZoneNames::UtcIfUnknown,
        null_strings: NullStrings::AsInJava,
        json_reading: JsonReading::Rebuilt,
        url_protocols: UrlProtocols::KnownToJava,
        joined_booleans: JoinedBooleans::LowerCase,
        ..Self::OWN
    };

    const HIVE_2: Self = Self {
        decimal_text: DecimalText::Trimmed,
        decimal_constants: DecimalConstants::Narrowed,
        math_arguments: MathArguments::ThroughDouble,
        outside_domain: OutsideDomain::NotANumber,
        truth_words: TruthWords::AnyButEmpty,
        comparisons: Comparisons::Converting,
        time_casts: TimeCasts::RolledOver,
        date_arguments: DateArguments::LeadingFields,
        missing_clock: MissingClock::Null,
        date_patterns: DatePatterns::SimpleDateFormat,
        date_format_patterns: DatePatterns::SimpleDateFormat,
        empty_strings: EmptyStrings::Irregular,
        masks: Masks::Original,
        decimal_blanks: DecimalBlanks::Spaces,
        like_wildcards: LikeWildcards::WithinLine,
        map_order: MapOrder::JavaHash,
        lone_sample: LoneSample::Zero,
        text_in_means: TextInMeans::Skipped,
        ..Self::HIVE_4
    };

    const SPARK: Self = Self {
        decimal_constants: DecimalConstants::AsWritten,
        outside_domain: OutsideDomain::NotANumber,
        date_patterns: DatePatterns::Spark,
        date_format_patterns: DatePatterns::Spark,
        text_in_means: TextInMeans::Skipped,
        json_reading: JsonReading::RebuiltByAnyKey,
        map_keys: MapKeys::Distinct,
        casts: Casts::SparkAnsi,
        zero_divisor: ZeroDivisor::Fails,
        bad_arguments: BadArguments::Fail,
        days_after_date: DaysAfterDate::Date,
        mean_places: MeanPlaces::FourMore,
        ..Self::OWN
    };

    pub(super) const SPARK_WITHOUT_ANSI: Self = Self {
        integer_overflow: IntegerOverflow::Wrap,
        casts: Casts::Spark,
        zero_divisor: ZeroDivisor::Null,
        bad_arguments: BadArguments::Null,
        ..Self::SPARK
    };

    pub fn of(emulation: Emulation) -> Self {
        match emulation {
            Emulation::Off => Self::OWN,
            Emulation::Hive2 => Self::HIVE_2,
            Emulation::Hive4 => Self::HIVE_4,
            Emulation::Spark => Self::SPARK,
        }
    }
}

/// What becomes of an integer that its operation or its sum makes too large.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IntegerOverflow {
    Fail,
    /// The low bits are kept, and the value counts as lost.
    Wrap,
}

/// What 1.5 as a DECIMAL(4,2) becomes when it is converted to a string.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DecimalText {
    /// `1.50`
    Padded,
    /// `1.5`
    Trimmed,
}

/// The type of a decimal constant, as an operand of arithmetic or a column of a query's result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DecimalConstants {
    AsDeclared,
    /// The least that holds its value, so `CAST(1 AS DECIMAL(5,2))` prints as `1`.
    Narrowed,
    /// A literal keeps the zeros that end it, so `1.50` has two places.
    AsWritten,
}

/// The type in which `abs`, `round`, `trunc`, `floor`, `ceil` and `printf` take a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MathArguments {
    OwnType,
    /// A FLOAT becomes a DOUBLE first. So does a BIGINT for `floor` and `ceil`, and a decimal for
    /// `printf`. `hex` takes a number with a fraction as text. In arithmetic a bare NULL is a DOUBLE.
    ThroughDouble,
}

/// What `asin` and `acos` give outside -1 to 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OutsideDomain {
    Null,
    NotANumber,
}

/// Which strings are true when they are cast to BOOLEAN.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TruthWords {
    /// All but the empty string and some words, such as `false` and `0`.
    Listed,
    AnyButEmpty,
}

/// How operands of different types are compared. `coercion/converting.rs` has the details.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparisons {
    /// IN and BETWEEN stand for the comparisons that they abbreviate.
    Standard,
    /// Each operator converts its operands in its own way, so `'1.0' IN (1)` is false.
    Converting,
}

/// How a cast reads a date or a timestamp from a string.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimeCasts {
    /// A time that does not exist is NULL.
    Checked,
    /// As `java.sql.Timestamp` does: 30 February is in March, and no `T` may precede the time.
    RolledOver,
}

/// How a function that takes a date reads one from a string.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DateArguments {
    AsCast,
    /// A year may be short, and a month or a day that is out of range rolls over.
    RolledOver,
    /// Like `RolledOver`, and whatever follows the day is ignored.
    LeadingFields,
}

/// What `hour`, `minute` and `second` make of a date without a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MissingClock {
    Midnight,
    Null,
}

/// Which of Java's classes reads a date pattern. `date_format` has a field of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DatePatterns {
    /// The letters of `SimpleDateFormat`, with `uuuu` and long fractions. No time rolls over.
    Blended,
    SimpleDateFormat,
    DateTimeFormatter,
    /// That class as Spark sets it up: strict, without weeks, and with defaults for missing fields.
    Spark,
}

impl DatePatterns {
    /// Whether they are `DateTimeFormatter`'s, in some form.
    pub fn is_newer(self) -> bool {
        matches!(self, Self::DateTimeFormatter | Self::Spark)
    }
}

/// How the unit of `trunc` may be written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DateUnits {
    AnyCase,
    Capitals,
}

/// How `from_utc_timestamp` and `to_utc_timestamp` read a zone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ZoneNames {
    Checked,
    /// As `java.util.TimeZone` does, to which `+08:00` and `UTC+8` are unknown too.
    UtcIfUnknown,
}

/// What `concat_ws`, `str_to_map` and `substring_index` make of a NULL.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NullStrings {
    /// `concat_ws` skips it, and the others give NULL.
    Consistent,
    /// In an array it is joined as `null`, it makes an empty map, and as a delimiter of
    /// `str_to_map` it means the default.
    AsInJava,
}

/// What an empty string does as the text to look for, or to pad with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EmptyStrings {
    Consistent,
    /// `replace` finds it everywhere, RLIKE nowhere and `locate` at 1. `lpad` and `rpad` give NULL.
    Irregular,
}

/// How `get_json_object` and `json_tuple` read a document and a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JsonReading {
    /// An object or an array comes back as it was written, without its spaces.
    AsWritten,
    /// It is parsed and written anew, so that its fractions become doubles. Text after the document
    /// is ignored, and a key in a path ends at the first character that is not plain ASCII.
    Rebuilt,
    /// The same, but with paths whose keys may have any characters.
    RebuiltByAnyKey,
}

/// Which URLs have parts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UrlProtocols {
    Any,
    /// Only those that `java.net.URL` can open, such as `http`, and not `s3`.
    KnownToJava,
}

/// What `mask_hash` gives, and which year `mask` gives a date.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Masks {
    /// SHA-256, and the year 0.
    Current,
    /// MD5, and the year 1900.
    Original,
}

/// What may surround a number in a string that is cast to DECIMAL.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DecimalBlanks {
    AnyWhiteSpace,
    /// A line end or a tab makes the result NULL.
    Spaces,
}

/// How `concat` spells a BOOLEAN.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JoinedBooleans {
    /// `TRUE`
    AsCast,
    LowerCase,
}

/// What `_`, and `%` in the middle of a pattern, match.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LikeWildcards {
    AnyCharacter,
    /// Such a pattern becomes a regular expression, whose `.` matches no line end.
    WithinLine,
}

/// The order of the entries that `str_to_map` makes of constants. Those of a column stay as written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MapOrder {
    AsWritten,
    /// That of a `java.util.HashMap`.
    JavaHash,
}

/// The sample variance, and the sample standard deviation, of a single value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LoneSample {
    Null,
    Zero,
}

/// What `avg` makes of text that is no number, where that is no error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TextInMeans {
    Zero,
    Skipped,
}

/// What a function that makes a map does with NULL keys and equal keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MapKeys {
    /// Of equal keys the last value is kept.
    Any,
    /// Either is an error.
    Distinct,
}

/// Whose rules a cast follows. `kernels/spark_cast.rs` has Spark's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Casts {
    Own,
    Spark,
    SparkAnsi,
}

/// What dividing by zero does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ZeroDivisor {
    /// It gives NULL, but for `DIV` of integers.
    FailsDiv,
    Null,
    Fails,
}

/// What comes of an index outside its array, of a date that does not exist, and the like.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BadArguments {
    Null,
    Fail,
}

/// The type of a DATE plus a constant interval of whole days.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DaysAfterDate {
    Timestamp,
    Date,
}

/// The places that the mean of decimals has beyond theirs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MeanPlaces {
    /// Up to four, but no whole digit is given up for them.
    AsRoomAllows,
    FourMore,
}
