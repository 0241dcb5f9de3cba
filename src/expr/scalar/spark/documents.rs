//! Spark's functions on JSON, XML and URLs.

use std::sync::LazyLock;

use regex::Regex;

use super::entry::{bound_by, differing, own};
use crate::base::dialect::values::BadArguments;
use crate::base::error::{Result, error};
use crate::expr::Expr;
use crate::expr::binding::Parameter::{Any, Text};
use crate::expr::binding::ScalarCall;
use crate::expr::scalar::Builtin;
use crate::expr::scalar::json::{self as own_json, write_base64_or_value};
use crate::types::format::{scalar_text, write_json_with};
use crate::types::{Column, DataType, Scalar, json};

pub const FUNCTIONS: &[Builtin] = &[
    bound_by(&["to_json"], "NULL fields are left out, and times are in ISO 8601.", to_json),
    bound_by(
        &["from_json"],
        "A struct of NULLs where the text is not JSON. Options are refused.",
        from_json,
    ),
    differing(
        &["get_json_object"],
        "A key finds nothing in an array.",
        &[
            "j, path string => get_json_object(if(j RLIKE '^\\\\s*\\\\[' AND starts_with(path, '$.'), NULL, j), path)",
        ],
    ),
    bound_by(
        &["parse_url"],
        "As `java.net.URI` reads it. A malformed URL is an error in ANSI mode.",
        parse_url,
    ),
    differing(
        &["xpath"],
        "NULL for an empty string.",
        &["xml string, path => xpath(nullif(xml, ''), path)"],
    ),
    differing(
        &["xpath_short"],
        "0 for what is no number.",
        &[
            "xml string, path => coalesce(xpath_short(xml, path), if(xml <> '' AND path <> '', 0S, NULL))",
        ],
    ),
    differing(
        &["xpath_int"],
        "Likewise.",
        &[
            "xml string, path => coalesce(xpath_int(xml, path), if(xml <> '' AND path <> '', 0, NULL))",
        ],
    ),
    differing(
        &["xpath_long"],
        "Likewise.",
        &[
            "xml string, path => coalesce(xpath_long(xml, path), if(xml <> '' AND path <> '', 0L, NULL))",
        ],
    ),
];

fn from_json(call: ScalarCall) -> Result<Expr> {
    let call = call.takes(&[Text; 2])?;
    let dialect = call.dialect;
    let text = call.args[0].clone();
    let value = own(own_json::FUNCTIONS, "json_read", call)?;
    let DataType::Struct(fields) = &value.data_type else { return Ok(value) };
    let result = value.data_type.clone();
    let of_nulls = Scalar::Struct(vec![Scalar::Null; fields.len()].into());
    let call = ScalarCall::operator("or_struct_of_nulls", vec![value, text], dialect);
    call.seeing_nulls().scalars(result, move |row| match row.scalar(0) {
        Scalar::Null => (!row.with(1)?.bytes(1).trim_ascii().is_empty()).then(|| of_nulls.clone()),
        value => Some(value),
    })
}

fn parse_url(call: ScalarCall) -> Result<Expr> {
    /// The parts of RFC 2396, made of the characters that it allows.
    static URL: LazyLock<Regex> = LazyLock::new(|| {
        let any_but = |more: &str| format!(r#"(?:[^\s"<>\\^`{{|}}%#{more}]|%[0-9a-fA-F]{{2}})*"#);
        let [authority, path, rest] = ["/?", r"?\[\]", ""].map(any_but);
        let pattern = format!(
            r"\A(?:(?<PROTOCOL>[a-zA-Z][a-zA-Z0-9+.-]*):)?(?://(?<AUTHORITY>{authority}))?(?<FILE>(?<PATH>{path})(?:\?(?<QUERY>{rest}))?)(?:#(?<REF>{rest}))?\z"
        );
        Regex::new(&pattern).expect("the pattern is valid")
    });
    static SERVER: LazyLock<Regex> = LazyLock::new(|| {
        let pattern =
            r"\A(?:(?<USERINFO>[^@]*)@)?(?<HOST>[a-zA-Z0-9.-]+|\[[0-9a-fA-F:.]+\])(?::[0-9]*)?\z";
        Regex::new(pattern).expect("the pattern is valid")
    });
    let must_be_valid = call.dialect.values.bad_arguments == BadArguments::Fail;
    call.takes_some(2, &[Text; 3])?.fallible().parts(move |row| {
        let Some(url) = URL.captures(row.text(0)) else {
            let malformed = || error!(Data, "'{}' is not a URL", row.text(0));
            return if must_be_valid { row.fail(malformed()) } else { None };
        };
        let authority = url.name("AUTHORITY");
        // What follows `mailto:` has no parts.
        let is_opaque =
            url.name("PROTOCOL").is_some() && authority.is_none() && !url["PATH"].starts_with('/');
        let part = match row.text(1) {
            part @ ("USERINFO" | "HOST") => SERVER.captures(authority?.as_str())?.name(part),
            "AUTHORITY" => authority.filter(|authority| !authority.is_empty()),
            "FILE" | "PATH" | "QUERY" if is_opaque => None,
            part => url.name(part),
        };
        if row.count() == 2 {
            return Some(part?.as_str().as_bytes());
        }
        let mut pairs = part.filter(|_| row.text(1) == "QUERY")?.as_str().split('&');
        pairs.find_map(|pair| pair.strip_prefix(row.text(2))?.strip_prefix('=')).map(str::as_bytes)
    })
}

fn to_json(call: ScalarCall) -> Result<Expr> {
    let given = call.type_of(0).clone();
    call.takes(&[Any])?.strings(move |row, out| {
        write_json(out, &row.scalar(0), &given);
        Some(())
    })
}

fn write_json(out: &mut Vec<u8>, value: &Scalar, data_type: &DataType) {
    match (value, data_type) {
        (Scalar::List(items), DataType::Array(item)) => {
            json::write_array(out, items.iter(), |out, it| write_json(out, it, item))
        }
        (Scalar::List(entries), DataType::Map(key, of_value)) => {
            let entries = entries.iter().filter_map(|it| {
                if let Scalar::Struct(entry) = it { Some(&entry[..]) } else { None }
            });
            let write_key = |out: &mut Vec<u8>, entry: &[Scalar]| {
                json::write_string(out, scalar_text(&entry[0], key).as_bytes())
            };
            json::write_object(out, entries, write_key, |out, entry| {
                write_json(out, &entry[1], of_value)
            });
        }
        (Scalar::Struct(values), DataType::Struct(fields)) => {
            let known = (0..values.len()).filter(|&at| !values[at].is_null());
            let write_name =
                |out: &mut Vec<u8>, at: usize| json::write_string(out, fields[at].name.as_bytes());
            json::write_object(out, known, write_name, |out, at| {
                write_json(out, &values[at], &fields[at].data_type)
            });
        }
        (Scalar::Int(nanos), DataType::Timestamp) => {
            let seconds = scalar_text(value, data_type).replace(' ', "T");
            out.extend(
                format!("\"{seconds:.19}.{:03}Z\"", nanos.rem_euclid(1_000_000_000) / 1_000_000)
                    .bytes(),
            );
        }
        _ => write_json_with(
            out,
            &Column::from_scalars(data_type, [value]),
            0,
            data_type,
            write_base64_or_value,
        ),
    }
}
