//! `reflect` and `reflect2`, which call Java methods in Hive. Here each method that jobs commonly
//! call has a stand-in, and any other is an error.

mod coding;
mod method;
mod numbers;
mod strings;

pub use numbers::power;

use self::method::{Arguments, JavaType, Method};
use super::{Builtin, function};
use crate::base::dialect::Feature;
use crate::base::error::{Error, Result, error};
use crate::expr::Expr;
use crate::expr::binding::Parameter::{Any, Text};
use crate::expr::binding::ScalarCall;
use crate::types::DataType;
use crate::types::format::{trim_fraction, write_scalar};

pub const FUNCTIONS: &[Builtin] = &[
    function(
        &["reflect", "java_method"],
        "reflect(class, method, a, ...)",
        "What a static Java method returns, as a string.",
        reflect,
    ),
    function(
        &["reflect2"],
        "reflect2(x, method, a, ...)",
        "What a Java method of a string or a number returns.",
        reflect_on_object,
    ),
];

/// The static methods of each class.
const CLASSES: &[(&str, &[&[Method]])] = &[
    ("java.lang.Math", &[numbers::MATH]),
    ("java.lang.StrictMath", &[numbers::MATH]),
    ("java.lang.Integer", &[numbers::INTEGER]),
    ("java.lang.Long", &[numbers::LONG]),
    ("java.lang.Double", &[numbers::DOUBLE]),
    ("java.lang.String", &[strings::STRING]),
    ("java.net.URLEncoder", &[coding::URL_ENCODER]),
    ("java.net.URLDecoder", &[coding::URL_DECODER]),
    ("java.util.UUID", &[coding::UUID]),
    ("org.apache.commons.codec.digest.DigestUtils", &[coding::DIGEST_UTILS]),
    ("org.apache.commons.lang.StringUtils", &[strings::STRING_UTILS, strings::STRING_UTILS_2]),
    ("org.apache.commons.lang3.StringUtils", &[strings::STRING_UTILS, strings::STRING_UTILS_3]),
];

/// Hive finds no method that has a `CharSequence` among its parameters, as these of Commons Lang 3
/// do.
const TAKING_CHAR_SEQUENCES: &str = "isEmpty isNotEmpty isBlank isNotBlank length defaultIfEmpty \
    defaultIfBlank equals equalsIgnoreCase contains startsWith endsWith countMatches isNumeric \
    isAlpha isAlphanumeric";

fn reflect(call: ScalarCall) -> Result<Expr> {
    let mut call = call.takes_many(2, &[Text, Text, Any])?;
    let class = constant_name(&call, 0)?;
    let name = constant_name(&call, 1)?;
    call.args.drain(..2);
    let tables =
        CLASSES.iter().filter(|(known, _)| *known == class).flat_map(|(_, tables)| *tables);
    let mut found = tables.copied().find_map(|table| find(table, &name, &call.args));
    // Hive calls a method that is not static on a new object, which for this class is ''.
    if found.is_none() && class == "java.lang.String" {
        let empty = Expr::literal("", DataType::String);
        let args: Vec<_> = std::iter::once(empty).chain(call.args.iter().cloned()).collect();
        found = find(strings::STRING_OBJECT, &name, &args).inspect(|_| call.args = args);
    }
    let method = found.ok_or_else(|| no_stand_in(&class, &name, &call.args))?;

    if class.contains(".lang3.") && TAKING_CHAR_SEQUENCES.split(' ').any(|known| known == name) {
        call.dialect.refusals.check(Feature::Extension("a Java method of CharSequences"))?;
    }

    // Functions are compared by name, so the name has to say which method this is.
    let full_name = format!("{class}.{name}");
    let mut call = ScalarCall::new(&full_name, call.args, call.context, call.dialect);
    for (index, parameter) in method.parameters.iter().enumerate() {
        if *parameter == JavaType::Object {
            call = as_java_text(call, index)?;
        }
    }
    // A method without arguments, such as `randomUUID`, gives a new value for each row.
    let call = if method.parameters.is_empty() { call.volatile() } else { call };
    let result = method.result.data_type();
    let thrower = full_name.clone();
    call.seeing_nulls().lossy().fallible().strings(move |row, out| {
        match row.or_lose((method.body)(Arguments { row }), || exception(&thrower))? {
            returned if returned.is_null() => out.extend_from_slice(b"null"),
            returned => write_scalar(out, &returned, &result),
        }
        Some(())
    })
}

fn reflect_on_object(call: ScalarCall) -> Result<Expr> {
    let mut call = call.takes_many(2, &[Any, Text, Any])?;
    let name = constant_name(&call, 1)?;
    call.args.remove(1);
    let (class, methods) = match call.type_of(0) {
        DataType::String => ("java.lang.String", strings::STRING_OBJECT),
        number if number.is_integer() || number.is_floating() => {
            ("java.lang.Number", numbers::NUMBER_OBJECT)
        }
        _ => ("java.lang.Object", &[][..]),
    };
    if name == "toString" && call.args.len() == 1 && !call.type_of(0).is_nested() {
        return Ok(as_java_text(call, 0)?.args.remove(0));
    }
    let method = find(methods, &name, &call.args)
        .ok_or_else(|| no_stand_in(class, &name, &call.args[1..]))?;

    let full_name = format!("{class}.{name}");
    let thrower = full_name.clone();
    let call = ScalarCall::new(&full_name, call.args, call.context, call.dialect);
    // Unlike `reflect`, this fails the statement in Hive if the method throws.
    call.seeing_nulls().fallible().scalars(method.result.data_type(), move |row| {
        let returned = (method.body)(Arguments { row: row.with(0)? });
        returned.or_else(|| row.fail(exception(&thrower)))
    })
}

fn constant_name(call: &ScalarCall, index: usize) -> Result<String> {
    let name = call.constant(index)?;
    Ok(name.as_str().ok_or_else(|| call.expected(index, "a name"))?.to_owned())
}

fn find(methods: &'static [Method], name: &str, args: &[Expr]) -> Option<&'static Method> {
    methods.iter().find(|method| {
        method.names.contains(&name)
            && method.parameters.len() == args.len()
            && method.parameters.iter().zip(args).all(|(it, arg)| it.accepts(&arg.data_type))
    })
}

/// Replaces an argument with what its `toString` gives.
fn as_java_text(mut call: ScalarCall, index: usize) -> Result<ScalarCall> {
    let given = call.type_of(index).clone();
    let value = call.args.remove(index);
    let text =
        ScalarCall::operator("toString", vec![value], call.dialect).strings(move |row, out| {
            write_scalar(out, &row.scalar(0), &given);
            match given {
                DataType::Decimal { scale: 1.., .. } => trim_fraction(out),
                DataType::Timestamp if !out.contains(&b'.') => out.extend_from_slice(b".0"),
                _ => {}
            }
            Some(())
        })?;
    call.args.insert(index, text.folded());
    Ok(call)
}

fn exception(method: &str) -> Error {
    error!(Data, "{method} throws an exception for one of its arguments")
}

fn no_stand_in(class: &str, name: &str, args: &[Expr]) -> Error {
    let types: Vec<_> = args.iter().map(|arg| arg.data_type.to_string()).collect();
    let error = error!(
        Unsupported,
        "there is no stand-in for the Java method {name}({}) of {class}",
        types.join(", ")
    );
    error.with_hint(
        "arguments must have the method's exact types; docs/functions.md lists the classes",
    )
}
