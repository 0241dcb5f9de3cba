//! Picking values out of XML text with XPath 1.0.

mod document;
mod evaluate;
mod syntax;

use self::document::Document;
use self::evaluate::XPathValue;
use self::syntax::XPath;
use super::{Builtin, function};
use crate::base::dialect::OnLoss;
use crate::base::error::Result;
use crate::expr::binding::Parameter::Text;
use crate::expr::binding::{ArgRow, PreparedArg, ScalarCall};
use crate::expr::casting::convert;
use crate::expr::{CastKind, Expr};
use crate::types::DataType;

pub const FUNCTIONS: &[Builtin] = &[
    function(
        &["xpath"],
        "xpath(xml, path)",
        "An array of the text and attribute nodes that an XPath selects.",
        xpath,
    ),
    function(
        &["xpath_string"],
        "xpath_string(xml, path)",
        "The text of the first node.",
        xpath_string,
    ),
    function(
        &["xpath_boolean"],
        "xpath_boolean(xml, path)",
        "Whether it is true, or selects a node.",
        |call| {
            let (call, query) = with_query(call)?;
            call.bools(move |row| Some(run(row, &query, |_, value| value.truth()).unwrap_or(false)))
        },
    ),
    function(
        &["xpath_double", "xpath_number"],
        "xpath_double(xml, path)",
        "Its value as a DOUBLE, or NaN.",
        |call| number(call, DataType::Double),
    ),
    function(&["xpath_float"], "xpath_float(xml, path)", "As a FLOAT.", |call| {
        number(call, DataType::Float)
    }),
    function(
        &["xpath_long"],
        "xpath_long(xml, path)",
        "As a BIGINT; NULL if it is no number.",
        |call| number(call, DataType::BigInt),
    ),
    function(&["xpath_int"], "xpath_int(xml, path)", "As an INT.", |call| {
        number(call, DataType::Int)
    }),
    function(&["xpath_short"], "xpath_short(xml, path)", "As a SMALLINT.", |call| {
        number(call, DataType::SmallInt)
    }),
];

fn xpath(call: ScalarCall) -> Result<Expr> {
    let (call, query) = with_query(call)?;
    call.string_arrays(move |row, items| {
        let found = run(row, &query, |document, value| value.own_texts(document));
        for text in found.unwrap_or_default() {
            items.push(text.as_bytes());
        }
        Some(())
    })
}

fn xpath_string(call: ScalarCall) -> Result<Expr> {
    let (call, query) = with_query(call)?;
    call.strings(move |row, out| {
        run(row, &query, |document, value| out.extend(value.text(document).bytes()))
    })
}

fn with_query(call: ScalarCall) -> Result<(ScalarCall, PreparedArg<XPath>)> {
    let mut call = call.takes(&[Text; 2])?.fallible();
    let query = PreparedArg::new(&mut call, 1, XPath::parse)?;
    Ok((call, query))
}

/// `None` for an empty document. One that is malformed is an error, as in Hive.
fn run<R>(
    row: ArgRow,
    query: &PreparedArg<XPath>,
    read: impl FnOnce(&Document, XPathValue) -> R,
) -> Option<R> {
    let xml = row.text(0);
    if xml.is_empty() {
        return None;
    }
    let document = row.check(Document::parse(xml))?;
    query.with(row, |query| Some(read(&document, query.evaluate(&document))))
}

fn number(call: ScalarCall, result: DataType) -> Result<Expr> {
    let (mut call, query) = with_query(call)?;
    let dialect = call.dialect;
    // An integer has no NaN. Hive gives 0 in its place, which is a loss.
    let has_nan = result.is_floating() || dialect.on_loss == OnLoss::Count;
    // Functions are compared by name, so each of the two kernels has its own.
    call.name = if has_nan { "xpath_double" } else { "xpath_number" };
    let double = call.floats(DataType::Double, move |row| {
        run(row, &query, |document, value| value.number(document))
            .filter(|number| has_nan || !number.is_nan())
    })?;
    Ok(convert(double.folded(), &result, CastKind::Written, dialect))
}
