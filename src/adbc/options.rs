//! Reading and reporting the options of a database, a connection or a statement.

use adbc_core::error::Result;
use adbc_core::options::OptionValue;

use super::errors::invalid;

pub fn text(value: &OptionValue) -> Result<String> {
    match value {
        OptionValue::String(text) => Ok(text.clone()),
        OptionValue::Int(number) => Ok(number.to_string()),
        _ => Err(invalid("the option's value must be text")),
    }
}

/// Every option's value is text. This gives an `Optionable` its other getters, in terms of that
/// one.
macro_rules! getters_from_text {
    () => {
        fn get_option_bytes(&self, key: Self::Option) -> Result<Vec<u8>> {
            self.get_option_string(key).map(String::into_bytes)
        }

        fn get_option_int(&self, key: Self::Option) -> Result<i64> {
            self.get_option_string(key)?
                .parse()
                .map_err(|_| $crate::adbc::errors::invalid("the option is not a whole number"))
        }

        fn get_option_double(&self, key: Self::Option) -> Result<f64> {
            self.get_option_string(key)?
                .parse()
                .map_err(|_| $crate::adbc::errors::invalid("the option is not a number"))
        }
    };
}

pub(super) use getters_from_text;
