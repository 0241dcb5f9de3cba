//! The built-in functions that stand for the Java classes that come with Hive.

use crate::expr;
use crate::sql::class_name;

/// The packages of Hive's own functions, and of those that it ships as contributions.
const PACKAGES: [&str; 2] = ["org.apache.hadoop.hive.ql.udf.", "org.apache.hadoop.hive.contrib."];

/// What comes before the function's name in that of its class, longest first.
const PREFIXES: [&str; 7] =
    ["GenericUDAF", "GenericUDTF", "GenericUDF", "UDAFExample", "UDFExample", "UDAF", "UDF"];

/// The classes that are not named after their functions, without their prefixes.
const OTHER_NAMES: [(&str, &str); 18] = [
    ("Average", "avg"),
    ("Correlation", "corr"),
    ("Covariance", "covar_pop"),
    ("CovarianceSample", "covar_samp"),
    ("Date", "to_date"),
    ("Format", "printf"),
    ("Json", "get_json_object"),
    ("Levenstein", "levenshtein"),
    ("OPNegative", "negative"),
    ("OPNotNull", "isnotnull"),
    ("OPNull", "isnull"),
    ("OPPositive", "positive"),
    ("PosMod", "pmod"),
    ("RegExp", "rlike"),
    ("RowSequence", ROW_SEQUENCE),
    ("StdSample", "stddev_samp"),
    ("StringToMap", "str_to_map"),
    ("VarianceSample", "var_samp"),
];

/// What stands for the contributed class that numbers rows. It is called without OVER.
pub(super) const ROW_SEQUENCE: &str = "row_sequence";

/// The name of the built-in function that does what `class` does, if there is one.
pub(super) fn builtin_for(class: &str) -> Option<&'static str> {
    if !PACKAGES.iter().any(|package| class.starts_with(package)) {
        return None;
    }
    let name = PREFIXES.iter().find_map(|prefix| class_name(class).strip_prefix(prefix))?;
    if let Some((_, function)) = OTHER_NAMES.iter().find(|(known, _)| *known == name) {
        return Some(function);
    }
    // `ConcatWS` is `concat_ws`.
    let mut functions = expr::functions().into_iter().flat_map(|function| function.names);
    functions.find(|function| function.replace('_', "").eq_ignore_ascii_case(name)).copied()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_listed_class_has_a_function() {
        for (class, function) in OTHER_NAMES {
            assert!(function == ROW_SEQUENCE || expr::function_kind(function).is_some(), "{class}");
        }
    }
}
