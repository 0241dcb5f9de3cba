//! Stores values of every type in columns of every other, in each way that there is to write. The
//! value must read back equal, but for rounding to the column's scale or width, or else the
//! statement must fail and change nothing.
//!
//! Equality is judged here, from the text of the two values, with none of skep's conversions.

use std::path::Path;

use fastrand::Rng;
use skep::{Connection, Value};

use crate::common::{memory, rows, run};

const WORDS: &[&str] = &[
    "''",
    "'a'",
    "'abc '",
    "'twelve'",
    "'héllo wide world'",
    "'true'",
    "'f'",
    "'0'",
    "'1'",
    "'127'",
    "'-129'",
    "' 12 '",
    "'1.0'",
    "'1.5'",
    "'-0.005'",
    "'1e2'",
    "'1e40'",
    "'1e400'",
    "'7d'",
    "'999.995'",
    "'9007199254740993'",
    "'9223372036854775808'",
    "'2025-03-01'",
    "'2025-02-30'",
    "'2025-03-01 00:00:00'",
    "'2025-03-01 10:20:30.5'",
    "'2025-03-01 10:00:00+02:00'",
    "'2025-03-01 and so on'",
];
const FLOATS: &[&str] = &[
    "0",
    "1",
    "2",
    "-1.5",
    "0.005",
    "127",
    "128",
    "-32769",
    "2147483648",
    "1e10",
    "1e19",
    "3e38",
    "'NaN'",
    "'Infinity'",
];

/// Each type, and values that are cast to it.
const TYPES: &[(&str, &[&str])] = &[
    ("boolean", &["true", "false"]),
    ("tinyint", &["0", "1", "2", "127", "-128"]),
    ("smallint", &["1", "-128", "300", "-32768"]),
    ("int", &["0", "999", "1000", "16777217", "2147483647"]),
    (
        "bigint",
        &["1", "-129", "3000000000", "1700000000000", "9007199254740993", "-9223372036854775808"],
    ),
    ("float", FLOATS),
    ("double", FLOATS),
    ("double", &["1e300", "9223372036854775808", "999.995", "1.005"]),
    ("decimal(5,2)", &["0", "1", "1.5", "-0.01", "127.5", "999.99"]),
    ("decimal(2,2)", &["0", "0.99", "-0.5"]),
    (
        "decimal(38,10)",
        &["1", "999.995", "0.0000000001", "2147483648", "9999999999999999999999999999.9999999999"],
    ),
    ("string", WORDS),
    ("varchar(3)", &["'1'", "'1.5'", "'300'", "'ab '", "'été'"]),
    ("char(10)", &["'1'", "'abcd'", "'2025-03-01'"]),
    ("binary", &["'12'", "'abcd'", "unhex('c0ff')"]),
    ("date", &["'2025-03-01'", "'0001-01-01'"]),
    ("timestamp", &["'2025-03-01'", "'2025-03-01 10:20:30.123456'", "'1970-01-01 00:00:01'"]),
];

/// How a type is put within another, how a value is, and how it is taken out again.
const SHAPES: [[&str; 3]; 4] = [
    ["@", "@", "@"],
    ["array<@>", "array(@)", "@[0]"],
    ["map<int,@>", "map(1, @)", "@[1]"],
    ["struct<f:@>", "named_struct('f', @)", "@.f"],
];

#[derive(Clone, Copy, Debug)]
enum Way {
    /// Statements that leave the value in the row of `target` whose `k` is 1. They may read
    /// `source`, and `{value}`, `{type}` and `{folder}` are filled in.
    Sql(&'static str),
    Parameter,
    Appender,
}

const WAYS: [Way; 16] = [
    Way::Sql("INSERT INTO target VALUES (2, NULL), (1, {value})"),
    Way::Sql("INSERT INTO target SELECT 1, v FROM source"),
    Way::Sql("INSERT OVERWRITE TABLE target SELECT 1, v FROM source"),
    Way::Sql("FROM source INSERT INTO target SELECT 2, NULL INSERT INTO target SELECT 1, v"),
    Way::Sql("UPDATE target SET k = 1, c = (SELECT v FROM source)"),
    Way::Sql("MERGE INTO target USING source ON true WHEN MATCHED THEN UPDATE SET k = 1, c = v"),
    Way::Sql("MERGE INTO target USING source ON false WHEN NOT MATCHED THEN INSERT VALUES (1, v)"),
    Way::Sql("CREATE OR REPLACE TABLE target (k INT, c {type}) AS SELECT 1, v FROM source"),
    Way::Sql(
        "CREATE OR REPLACE TABLE other (k INT, c {type} DEFAULT {value}); INSERT INTO other (k) VALUES (1);
         INSERT INTO target SELECT * FROM other",
    ),
    Way::Sql(
        "CREATE OR REPLACE TABLE other (k INT) PARTITIONED BY (c {type}); INSERT INTO other SELECT 1, v FROM source;
         INSERT INTO target SELECT * FROM other",
    ),
    Way::Sql(
        "CREATE OR REPLACE TABLE other (k INT) PARTITIONED BY (c {type});
         INSERT INTO other PARTITION (c = {value}) VALUES (1); INSERT INTO target SELECT * FROM other",
    ),
    Way::Sql(
        "CREATE OR REPLACE TABLE other AS SELECT 1 AS k, v AS c FROM source; ALTER TABLE other CHANGE c c {type};
         INSERT INTO target SELECT * FROM other",
    ),
    Way::Sql("COPY (SELECT 1 AS k, v AS c FROM source) TO '{folder}/f.parquet'; COPY target FROM '{folder}/f.parquet'"),
    Way::Sql(
        "INSERT OVERWRITE DIRECTORY '{folder}/text' SELECT 1, v FROM source;
         LOAD DATA INPATH '{folder}/text' INTO TABLE target",
    ),
    Way::Parameter,
    Way::Appender,
];

#[test]
fn a_stored_value_reads_back_equal_or_the_statement_fails() {
    let seed = std::env::var("SKEP_SEED").map_or(1, |seed| seed.parse().unwrap());
    println!("seed {seed}");
    let mut random = Rng::with_seed(seed);
    let folder = tempfile::tempdir().unwrap();
    let mut changed = Vec::new();
    let mut kept = [0; WAYS.len()];
    let mut refused = [0; WAYS.len()];
    for (from, values) in TYPES {
        for (to, _) in TYPES {
            let connection = memory("SET threads=1");
            for (number, way) in WAYS.into_iter().enumerate() {
                let shape =
                    if random.u8(..4) == 0 { SHAPES[random.usize(1..4)] } else { SHAPES[0] };
                let value = values[random.usize(..values.len())];
                let case = Case { from, to, value, shape, way };
                let counts = if case.check(&connection, folder.path(), &mut changed) {
                    &mut kept
                } else {
                    &mut refused
                };
                counts[number] += 1;
            }
        }
    }
    assert!(changed.is_empty(), "{}", changed.join("\n"));
    // A way that always failed, perhaps for a mistake in its SQL, would show nothing.
    assert!(
        kept.iter().chain(&refused).all(|count| *count >= 20),
        "kept {kept:?}, refused {refused:?}"
    );
}

#[derive(Debug)]
struct Case {
    from: &'static str,
    to: &'static str,
    value: &'static str,
    shape: [&'static str; 3],
    way: Way,
}

impl Case {
    /// Whether the value was stored. If it was stored as another, that is added to `changed`.
    fn check(&self, connection: &Connection, folder: &Path, changed: &mut Vec<String>) -> bool {
        let [wrap_type, wrap_value, unwrap] = self.shape;
        let column_type = wrap_type.replace('@', self.to);
        let value = wrap_value.replace('@', &format!("CAST({} AS {})", self.value, self.from));
        run(connection, &format!("CREATE OR REPLACE TABLE source AS SELECT {value} AS v"));
        run(connection, &format!("CREATE OR REPLACE TABLE target (k INT, c {column_type})"));
        run(connection, "INSERT INTO target VALUES (0, NULL)");

        let given: Value =
            connection.query_row("SELECT v FROM source", ()).unwrap().get(0).unwrap();
        let outcome = match self.way {
            Way::Sql(sql) => {
                let sql = sql.replace("{value}", &value).replace("{type}", &column_type);
                connection.execute_batch(&sql.replace("{folder}", folder.to_str().unwrap()))
            }
            Way::Parameter => {
                connection.execute("INSERT INTO target VALUES (1, ?)", (given,)).map(drop)
            }
            Way::Appender => {
                let mut appender = connection.appender("target").unwrap();
                appender.append_row((1, given)).and_then(|()| appender.finish().map(drop))
            }
        };
        if let Err(error) = outcome {
            assert_ne!(error.kind(), skep::ErrorKind::Internal, "{self:?}: {error}");
            assert_eq!(
                rows(connection, "SELECT * FROM target"),
                ["0 NULL"],
                "{self:?} failed, but changed the table"
            );
            return false;
        }

        let read = |column: &str, data_type: &str, from: &str| {
            let value = unwrap.replace('@', column);
            let text = if data_type == "binary" { format!("hex({value})") } else { value };
            let row = connection
                .query_row(&format!("SELECT {text}, {text} IS NULL FROM {from}"), ())
                .unwrap();
            let text = row.text(0).unwrap();
            // A CHAR's trailing spaces are padding.
            let text = if data_type == "char(10)" { text.trim_end() } else { &text };
            (!row.get::<bool>(1).unwrap()).then(|| text.to_owned())
        };
        let before = read("v", self.from, "source").unwrap();
        let mut after = read("c", self.to, "target WHERE k = 1");
        // Hive's text files hold a CHAR with its padding.
        if self.from == "char(10)" && matches!(self.way, Way::Sql(sql) if sql.contains("DIRECTORY"))
        {
            after = after.map(|text| text.trim_end().to_owned());
        }
        if !self.is_equal(&before, after.as_deref()) {
            changed.push(format!("{self:?} stored {before:?} as {after:?}"));
        }
        true
    }

    fn is_equal(&self, before: &str, after: Option<&str>) -> bool {
        let is_way = |words: &str| matches!(self.way, Way::Sql(sql) if sql.contains(words));
        let Some(after) = after else {
            // A partition's key cannot be empty, and an empty field of text is how NULL is often
            // written.
            return before.is_empty()
                && (is_way("PARTITIONED") || (is_way("LOAD DATA") && !is_text(self.to)));
        };
        let before = match (self.from, self.to) {
            ("binary", "binary") => before.to_owned(),
            // A text file has no types. It holds BINARY as Base64, and what is loaded is that text.
            ("binary", _) | (_, "binary") if is_way("LOAD DATA") => return true,
            ("binary", _) => {
                let Ok(text) = String::from_utf8(unhex(before)) else { return false };
                text
            }
            (_, "binary") => {
                let text = String::from_utf8(unhex(after)).unwrap();
                return Case { to: "string", ..*self }.is_equal(before, Some(&text));
            }
            _ => before.to_owned(),
        };
        match self.to {
            "binary" => before == after,
            "date" | "timestamp" => time(&before).is_some() && time(&before) == time(after),
            _ if is_text(self.to) => match self.from {
                "boolean" => before.eq_ignore_ascii_case(after),
                // Trailing zeros are spelling.
                from if from.starts_with("decimal") => {
                    Number::parse(&before) == Number::parse(after)
                }
                _ if self.to == "char(10)" => before.trim_end() == after,
                _ => before == after,
            },
            _ => self.is_same_number(as_number(&before), as_number(after)),
        }
    }

    fn is_same_number(&self, before: &str, after: &str) -> bool {
        let is_close =
            |same: fn(f64, f64) -> bool| match (before.parse::<f64>(), after.parse::<f64>()) {
                (Ok(a), Ok(b)) if b.is_finite() => same(a, b),
                _ => before == after,
            };
        let is_same_float = is_close(|a, b| a as f32 == b as f32);
        let is_same_double = is_close(|a, b| a == b);
        let (Some(exact), Some(stored)) = (Number::parse(before), Number::parse(after)) else {
            return before == after && matches!(self.to, "float" | "double");
        };
        match (self.to, self.to.split_once(',')) {
            ("float", _) => is_same_float,
            ("double", _) => is_same_double || (self.from == "float" && is_same_float),
            (_, Some((_, scale))) => {
                exact.rounded(scale.trim_end_matches(')').parse().unwrap()) == stored
            }
            // A floating-point number prints fewer digits than it has.
            _ => {
                exact == stored
                    || (self.from == "float" && is_same_float && exact.rounded(0) == exact)
            }
        }
    }
}

fn unhex(digits: &str) -> Vec<u8> {
    (0..digits.len())
        .step_by(2)
        .map(|at| u8::from_str_radix(&digits[at..at + 2], 16).unwrap())
        .collect()
}

fn is_text(data_type: &str) -> bool {
    data_type == "string" || data_type.contains("char")
}

fn as_number(text: &str) -> &str {
    match text.trim() {
        "true" => "1",
        "false" | "f" => "0",
        other => other,
    }
}

/// A date or a time in one spelling, moved to UTC from the one other zone that the values have.
fn time(text: &str) -> Option<String> {
    let text = text.trim().replace("10:00:00+02:00", "08:00:00");
    let (date, time) = text.split_once(' ').unwrap_or((&text, "00:00:00"));
    (date.len() == 10 && time.starts_with(|c: char| c.is_ascii_digit()))
        .then(|| format!("{date} {time}"))
}

/// `digits` times ten to the `exponent`, with no zero at the end of the digits.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Number {
    digits: i128,
    exponent: i32,
}

impl Number {
    fn new(mut digits: i128, mut exponent: i32) -> Self {
        while digits != 0 && digits % 10 == 0 {
            digits /= 10;
            exponent += 1;
        }
        Self { digits, exponent: if digits == 0 { 0 } else { exponent } }
    }

    fn parse(text: &str) -> Option<Self> {
        let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let places = mantissa.split_once('.').map_or(0, |(_, fraction)| fraction.len() as i32);
        Some(Self::new(
            mantissa.replace('.', "").parse().ok()?,
            exponent.parse::<i32>().ok()? - places,
        ))
    }

    /// Halves go away from zero.
    fn rounded(self, scale: i32) -> Self {
        if self.exponent >= -scale {
            return self;
        }
        let unit = 10i128.pow((-scale - self.exponent) as u32);
        Self::new((self.digits + self.digits.signum() * unit / 2) / unit, -scale)
    }
}
