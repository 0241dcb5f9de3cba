//! The values of a statement's parameters.

use std::sync::Arc;

use super::Value;
use crate::base::error::{Result, bail};
use crate::binder::ParameterUses;
use crate::session::{Prepared, Session};
use crate::types::{DataType, Scalar};

/// The values for a statement's parameters, or for an appended row.
///
/// Wherever one is wanted, these convert to it: `()` for none, a tuple such as `(1, "two")`, and an
/// array, a slice or a vector. Values for `:name` parameters may be given in order of first use, or
/// by [`named`](Self::named).
#[derive(Clone, Debug, Default)]
pub struct Params {
    positional: Vec<Value>,
    named: Vec<(String, Value)>,
    /// The types of the positional values, where more is known than the values show, as of a NULL
    /// from Arrow.
    pub(super) types: Option<Arc<[DataType]>>,
    /// Whether the values came through serde, which lacks some of SQL's types.
    pub(super) is_serialized: bool,
}

impl Params {
    /// No values.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds the value for `:name`.
    #[must_use]
    pub fn named(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.named.push((name.trim_start_matches(':').to_owned(), value.into()));
        self
    }

    /// One value for each of `names`, in their order. The positional values come first, and the
    /// named ones fill the places after them. `what` says in an error what the names are.
    pub(super) fn arrange(self, names: &[Option<String>], what: &str) -> Result<Vec<Value>> {
        let given = self.positional.len() + self.named.len();
        let mut values = self.positional;
        let mut named = self.named;
        for name in names.iter().skip(values.len()).map_while(Option::as_deref).take(named.len()) {
            let Some(index) = named.iter().position(|(given, _)| given.eq_ignore_ascii_case(name))
            else {
                bail!(Misuse, "no value was given for {name}")
            };
            let (_, value) = named.swap_remove(index);
            values.push(value);
        }
        if let Some((name, _)) = named.first() {
            bail!(Misuse, "a value was given for {name}, which is not one of the {what}");
        }
        if given != names.len() {
            bail!(
                Misuse,
                "wrong number of values for the {what}: {} needed, {given} given",
                names.len()
            );
        }
        Ok(values)
    }

    /// The values for a statement, as the engine takes them.
    pub(super) fn bind(
        self,
        prepared: &Prepared,
        session: &Session,
    ) -> Result<Vec<(Scalar, DataType)>> {
        // Only a column's type can say whether names and values are a map or a struct.
        let mut values = self.positional.iter().chain(self.named.iter().map(|(_, value)| value));
        let uses = match self.is_serialized || values.any(Value::is_nested) {
            true => self.uses_in(prepared, session)?,
            false => ParameterUses::default(),
        };
        self.bind_as(prepared, &uses)
    }

    /// How the statement uses its parameters, when it is given values like these.
    pub(super) fn uses_in(&self, prepared: &Prepared, session: &Session) -> Result<ParameterUses> {
        let probe = |value: &Value| match value.data_type() {
            Ok(of) if !value.is_nested() => Ok((value.to_scalar(&of)?, of)),
            _ => Ok((Scalar::Null, DataType::Null)),
        };
        let values = self.clone().in_order(prepared)?;
        session.parameter_uses(prepared, &values.iter().map(probe).collect::<Result<Vec<_>>>()?)
    }

    /// Like `bind`. A value that is stored as it is gets its column's type, if that holds it
    /// exactly. Any other keeps its own, and SQL converts it.
    pub(super) fn bind_as(
        self,
        prepared: &Prepared,
        uses: &ParameterUses,
    ) -> Result<Vec<(Scalar, DataType)>> {
        let types = self.types.clone();
        let is_serialized = self.is_serialized;
        let typed = |(index, mut value): (usize, Value)| {
            if let Some(stored) = uses.stored_type(index) {
                if is_serialized {
                    value.reinterpret_as(stored);
                }
                if let Ok(scalar) = value.to_scalar(stored) {
                    return Ok((scalar, stored.clone()));
                }
            }
            let data_type = match types.as_ref().and_then(|types| types.get(index)) {
                Some(known) => known.clone(),
                None => value.data_type()?,
            };
            Ok((value.to_scalar(&data_type)?, data_type))
        };
        self.in_order(prepared)?.into_iter().enumerate().map(typed).collect()
    }

    fn in_order(mut self, prepared: &Prepared) -> Result<Vec<Value>> {
        let names = prepared.parameters();
        if self.is_serialized {
            let is_named =
                |given: &str| names.iter().flatten().any(|it| it.eq_ignore_ascii_case(given));
            self.named.retain(|(given, _)| is_named(given));
        }
        self.arrange(names, "statement's parameters")
    }
}

impl<T: Into<Value>> FromIterator<T> for Params {
    fn from_iter<I: IntoIterator<Item = T>>(values: I) -> Self {
        Self { positional: values.into_iter().map(Into::into).collect(), ..Self::default() }
    }
}

impl From<()> for Params {
    fn from((): ()) -> Self {
        Self::new()
    }
}

impl<T: Into<Value>, const N: usize> From<[T; N]> for Params {
    fn from(values: [T; N]) -> Self {
        values.into_iter().collect()
    }
}

impl<T: Into<Value>> From<Vec<T>> for Params {
    fn from(values: Vec<T>) -> Self {
        values.into_iter().collect()
    }
}

impl<T: Into<Value> + Clone> From<&[T]> for Params {
    fn from(values: &[T]) -> Self {
        values.iter().cloned().collect()
    }
}

/// Implements `From` for a tuple of these type parameters, and for each shorter one.
macro_rules! from_tuples {
    () => {};
    ($first:ident $($rest:ident)*) => {
        impl<$first: Into<Value>, $($rest: Into<Value>),*> From<($first, $($rest),*)> for Params {
            #[allow(non_snake_case)]
            fn from(($first, $($rest),*): ($first, $($rest),*)) -> Self {
                Self { positional: vec![$first.into(), $($rest.into()),*], ..Self::default() }
            }
        }
        from_tuples!($($rest)*);
    };
}

from_tuples!(A B C D E F G H I J K L M N O P);
