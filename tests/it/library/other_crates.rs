//! The features `serde`, `chrono` and `rust_decimal`.

use std::collections::BTreeMap;

use chrono::{DateTime, NaiveDate, NaiveDateTime, TimeDelta, Utc};
use serde::{Deserialize, Serialize};
use skep::{ErrorKind, Params};

use crate::common::{memory, rows};

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
struct Order {
    order_id: u64,
    state: State,
    total: skep::Decimal,
    day: Option<skep::Date>,
    seen: skep::Timestamp,
    photo: Vec<u8>,
    lines: Vec<Line>,
    notes: BTreeMap<String, f32>,
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
enum State {
    Open,
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
struct Line {
    count: u8,
    due: skep::Date,
}

#[test]
fn a_struct_goes_in_by_either_way_and_comes_back() -> skep::Result<()> {
    let connection = memory(
        "CREATE TABLE orders (orderid BIGINT, state STRING, total DECIMAL(9,2), day DATE, seen TIMESTAMP,
           photo BINARY, lines ARRAY<STRUCT<due: DATE, count: INT>>, notes MAP<STRING, FLOAT>)",
    );
    let order = Order {
        order_id: 7,
        state: State::Open,
        total: "12.50".parse()?,
        day: None,
        seen: "2025-03-01 01:02:03.000000004".parse()?,
        photo: vec![0, 255],
        lines: vec![Line { count: 2, due: "2025-03-02".parse()? }],
        notes: [("a".into(), 0.5)].into(),
    };
    let insert =
        "INSERT INTO orders VALUES (:orderid, :state, :total, :day, :seen, :photo, :lines, :notes)";
    connection.execute(insert, Params::serialized(&order)?)?;
    let mut appender = connection.appender("orders")?;
    appender.append_row(Params::serialized(&order)?)?;
    appender.finish()?;

    let select = "SELECT * FROM orders WHERE orderid = :orderid";
    let found =
        connection.query_map(select, Params::serialized(&order)?, |row| row.deserialize())?;
    assert_eq!(found.collect::<skep::Result<Vec<Order>>>()?, [order.clone(), order]);
    Ok(())
}

#[test]
fn a_row_that_does_not_fit_its_struct_names_the_column() -> skep::Result<()> {
    let connection = memory("");
    let row = connection.query_row("SELECT 300 AS count, DATE '2025-03-01' AS due", ())?;
    assert_eq!(row.deserialize::<(i16, String)>()?, (300, "2025-03-01".into()));
    let error = row.deserialize::<Line>().unwrap_err();
    assert_eq!((error.kind(), &error.message()[..6]), (ErrorKind::Data, "count:"));
    Ok(())
}

#[test]
fn chronos_types_keep_every_digit() -> skep::Result<()> {
    let connection = memory("");
    let time: NaiveDateTime = "1969-12-31T23:59:59.999999999".parse().unwrap();
    let zoned = DateTime::parse_from_rfc3339("2025-03-01T01:00:00+01:00").unwrap();
    let span = -TimeDelta::nanoseconds(1_500_000_001);
    let row = connection.query_row("SELECT ?, ?, ?, ?", (time.date(), time, zoned, span))?;
    assert_eq!(row.get::<NaiveDate>(0)?, time.date());
    assert_eq!(row.get::<NaiveDateTime>(1)?, time);
    assert_eq!(
        (row.get::<DateTime<Utc>>(2)?, &*row.text(2)?),
        (zoned.into(), "2025-03-01 00:00:00")
    );
    assert_eq!(row.get::<TimeDelta>(3)?, span);
    let beyond = connection.execute("SELECT ?", [NaiveDate::MAX]).unwrap_err();
    assert_eq!(beyond.kind(), ErrorKind::Data);
    Ok(())
}

#[test]
fn a_rust_decimal_is_never_rounded() -> skep::Result<()> {
    let connection = memory("CREATE TABLE t (d DECIMAL(38,30))");
    let price: rust_decimal::Decimal = "-12.345".parse().unwrap();
    connection.execute("INSERT INTO t VALUES (?)", [price])?;
    assert_eq!(
        connection.query_row("SELECT d FROM t", ())?.get::<rust_decimal::Decimal>(0)?,
        price
    );
    assert_eq!(rows(&connection, "SELECT d < -12.344 FROM t"), ["true"]);
    let fine = connection.query_row("SELECT 0.123456789012345678901234567891", ())?;
    assert!(fine.get::<rust_decimal::Decimal>(0).is_err());
    Ok(())
}
