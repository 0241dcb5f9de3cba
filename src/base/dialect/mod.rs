//! What SQL text means, wherever settings can change that.
//!
//! A [`Dialect`] is made from the settings and handed to the binder, which chooses kernels by its
//! fields. Nothing else asks which engine is being imitated. A view keeps the settings that it was
//! made under among its properties, and so means the same to every reader. What an engine refuses is
//! checked when SQL is written, and never when stored SQL is read.

mod refusals;
pub mod values;

use std::collections::BTreeMap;

pub use self::refusals::{Feature, Refusals, Risk};
use self::values::ValueRules;
use crate::base::settings::keys::{
    ALL_POSITIONS, GROUP_BY_POSITIONS, NULLS_LAST, ORDER_BY_POSITIONS, QUOTED_IDENTIFIERS,
    SPARK_ANSI,
};
use crate::base::settings::{Emulation, Settings};

/// The name of the setting that picks an engine to imitate.
pub const EMULATE: &str = "emulate";

/// The settings that a dialect is made from.
pub const DIALECT_KEYS: [&str; 6] = [
    EMULATE,
    QUOTED_IDENTIFIERS.name,
    GROUP_BY_POSITIONS.name,
    ORDER_BY_POSITIONS.name,
    NULLS_LAST.name,
    SPARK_ANSI.name,
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dialect {
    /// What becomes of a value that does not fit its column, its cast or the result of its
    /// operation.
    pub on_loss: OnLoss,
    /// How values of different types are brought to one type.
    pub mixed_types: MixedTypes,
    /// What becomes of text with two likely meanings, such as `"column"`, or `'\d'` in a pattern.
    pub on_ambiguity: OnAmbiguity,
    pub quotes: Quotes,
    pub group_by_numbers: KeyNumbers,
    pub order_by_numbers: KeyNumbers,
    /// Where NULL sorts without a NULLS clause.
    pub null_order: NullOrder,
    pub lone_having: LoneHaving,
    pub table_files: TableFiles,
    /// That of a table without the property `bucketing_version`.
    pub bucket_hash: BucketingVersion,
    pub orc_columns: ColumnMatching,
    pub inserted_literals: InsertedLiterals,
    pub empty_total: EmptyTotal,
    pub unknown_names: UnknownNames,
    pub pivot_cells: PivotCells,
    pub declared_keys: DeclaredKeys,
    pub library: Library,
    pub values: ValueRules,
    pub refusals: Refusals,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum OnLoss {
    /// The statement fails.
    Fail,
    /// The value is wrapped, cut or made NULL as the imitated engine would, and a warning counts
    /// it.
    Count,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MixedTypes {
    /// Nothing is rounded or cut on the way: a string is compared with a BIGINT digit by digit.
    Exact,
    /// Hive's rules, by which a string and a BIGINT meet as DOUBLEs, and a string and a DATE as
    /// DATEs.
    Rounded,
    /// Spark's older rules. A string is compared in the other's type, and otherwise makes that a string.
    TowardStrings,
    /// Spark's ANSI rules. A string becomes a BIGINT, a DOUBLE or the other's type, and a FLOAT beside
    /// any other number a DOUBLE.
    FromStrings,
}

/// Which function a name means, where Spark has another of that name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Library {
    Own,
    Spark,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnAmbiguity {
    /// An error shows how to spell each meaning.
    Refuse,
    /// The text has the imitated engine's meaning.
    Accept,
}

/// What quotes mean. The variants follow the values of `hive.support.quoted.identifiers`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quotes {
    /// Backticks hold a name, and double quotes a string.
    Column,
    /// Backticks hold a regular expression for columns.
    Pattern,
    /// Double quotes hold a name too.
    Standard,
}

/// What a whole number means as a key of GROUP BY or ORDER BY.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyNumbers {
    Positions,
    Constants,
}

/// Whether NULL sorts as the greatest value or as the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NullOrder {
    Greatest,
    Least,
}

/// What HAVING means in a SELECT with neither GROUP BY nor an aggregate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LoneHaving {
    /// All the rows are one group, as in standard SQL.
    OneGroup,
    /// It filters rows, as a second WHERE.
    Filter,
}

/// Whether a table shows the marks of being kept in files, as Hive's tables are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TableFiles {
    /// A table gives back what was put in it.
    Hidden,
    /// Values change by being written as text, the default partition reads as its folder's name,
    /// and ALTER TABLE changes neither the files nor, without CASCADE, the partitions' columns.
    Imitated,
}

/// Which of Hive's two hashes puts rows in the buckets of files, and of TABLESAMPLE.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BucketingVersion {
    First,
    Second,
}

/// How the columns of a table find their values in files that were written before an ALTER.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ColumnMatching {
    ByName,
    ByPosition,
}

/// How the literals of `INSERT ... VALUES` reach their columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InsertedLiterals {
    Typed,
    /// Through a text file, in which a number is as it was written and FALSE is empty.
    AsWritten,
}

/// Whether ROLLUP, CUBE and GROUPING SETS give a grand total of no rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EmptyTotal {
    Given,
    Omitted,
}

/// What becomes of a variable without a value, or of a setting that looks misspelt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnknownNames {
    Refuse,
    /// The variable stays in the text, and the setting is kept.
    Accept,
}

/// What the columns of a PIVOT hold and are called.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PivotCells {
    /// A count of no rows is 0. A name has its values, and the alias of its aggregate if there is one.
    Counted,
    /// Any cell without rows is NULL. The alias of a lone aggregate is left out, and several values
    /// are in braces.
    Sparse,
}

/// What becomes of a primary, unique or foreign key that says neither ENABLE nor DISABLE.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeclaredKeys {
    Enforced,
    /// It is kept, and never checked.
    Disabled,
}

impl Default for Dialect {
    fn default() -> Self {
        Self {
            on_loss: OnLoss::Fail,
            mixed_types: MixedTypes::Exact,
            on_ambiguity: OnAmbiguity::Refuse,
            quotes: Quotes::Column,
            group_by_numbers: KeyNumbers::Positions,
            order_by_numbers: KeyNumbers::Positions,
            null_order: NullOrder::Greatest,
            lone_having: LoneHaving::OneGroup,
            table_files: TableFiles::Hidden,
            bucket_hash: BucketingVersion::Second,
            orc_columns: ColumnMatching::ByPosition,
            inserted_literals: InsertedLiterals::Typed,
            empty_total: EmptyTotal::Given,
            unknown_names: UnknownNames::Refuse,
            pivot_cells: PivotCells::Counted,
            declared_keys: DeclaredKeys::Enforced,
            library: Library::Own,
            values: ValueRules::of(Emulation::Off),
            refusals: Refusals::default(),
        }
    }
}

impl Dialect {
    /// The dialect of an engine, with every other setting at skep's default and nothing refused.
    pub fn emulating(emulation: Emulation) -> Self {
        match emulation {
            Emulation::Off => Self::default(),
            Emulation::Hive2 => Self {
                bucket_hash: BucketingVersion::First,
                orc_columns: ColumnMatching::ByName,
                inserted_literals: InsertedLiterals::AsWritten,
                empty_total: EmptyTotal::Omitted,
                values: ValueRules::of(emulation),
                ..Self::emulating(Emulation::Hive4)
            },
            Emulation::Hive4 => Self {
                on_loss: OnLoss::Count,
                mixed_types: MixedTypes::Rounded,
                on_ambiguity: OnAmbiguity::Accept,
                lone_having: LoneHaving::Filter,
                table_files: TableFiles::Imitated,
                unknown_names: UnknownNames::Accept,
                declared_keys: DeclaredKeys::Disabled,
                values: ValueRules::of(emulation),
                ..Self::default()
            },
            Emulation::Spark => Self {
                mixed_types: MixedTypes::FromStrings,
                on_ambiguity: OnAmbiguity::Accept,
                null_order: NullOrder::Least,
                empty_total: EmptyTotal::Omitted,
                unknown_names: UnknownNames::Accept,
                declared_keys: DeclaredKeys::Disabled,
                pivot_cells: PivotCells::Sparse,
                library: Library::Spark,
                values: ValueRules::of(emulation),
                ..Self::default()
            },
        }
    }

    /// Spark's, with `spark.sql.ansi.enabled` off.
    fn spark_without_ansi() -> Self {
        Self {
            on_loss: OnLoss::Count,
            mixed_types: MixedTypes::TowardStrings,
            values: ValueRules::SPARK_WITHOUT_ANSI,
            ..Self::emulating(Emulation::Spark)
        }
    }

    /// The same, but whatever would lose a value fails. The `try_` functions then make it NULL.
    pub fn failing(self) -> Self {
        let values = match self.library {
            Library::Spark => ValueRules::of(Emulation::Spark),
            Library::Own => {
                ValueRules { integer_overflow: values::IntegerOverflow::Fail, ..self.values }
            }
        };
        Self { on_loss: OnLoss::Fail, values, ..self }
    }

    /// The dialect of a connection.
    pub fn of(settings: &Settings) -> Self {
        let meanings = Self::of_properties(&unusual_settings(settings));
        Self { refusals: Refusals::of(settings), ..meanings }
    }

    /// The dialect that a view's properties record.
    pub fn of_properties(properties: &BTreeMap<String, String>) -> Self {
        let is_set_to = |key: &str, value: &str| {
            properties.get(key).is_some_and(|given| given.eq_ignore_ascii_case(value))
        };
        let key_numbers = |key| {
            if is_set_to(key, "false") { KeyNumbers::Constants } else { KeyNumbers::Positions }
        };
        let quotes = if is_set_to(QUOTED_IDENTIFIERS.name, "none") {
            Quotes::Pattern
        } else if is_set_to(QUOTED_IDENTIFIERS.name, "standard") {
            Quotes::Standard
        } else {
            Quotes::Column
        };
        let emulation = properties.get(EMULATE).and_then(|name| Emulation::named(name));
        let engine = match emulation.unwrap_or_default() {
            Emulation::Spark if is_set_to(SPARK_ANSI.name, "false") => Self::spark_without_ansi(),
            emulation => Self::emulating(emulation),
        };
        Self {
            quotes,
            group_by_numbers: key_numbers(GROUP_BY_POSITIONS.name),
            order_by_numbers: key_numbers(ORDER_BY_POSITIONS.name),
            null_order: if is_set_to(NULLS_LAST.name, "false") {
                NullOrder::Least
            } else {
                NullOrder::Greatest
            },
            ..engine
        }
    }
}

/// Those of [`DIALECT_KEYS`] that do not have their default values, as a new view records them.
pub fn unusual_settings(settings: &Settings) -> BTreeMap<String, String> {
    let mut unusual = BTreeMap::new();
    if settings.emulate != Emulation::Off {
        unusual.insert(EMULATE.into(), settings.emulate.name().into());
    }
    if settings.emulate == Emulation::Spark && !settings.value(SPARK_ANSI) {
        unusual.insert(SPARK_ANSI.name.into(), "false".into());
    }
    let quotes = settings.value(QUOTED_IDENTIFIERS).to_lowercase();
    if quotes != QUOTED_IDENTIFIERS.default {
        unusual.insert(QUOTED_IDENTIFIERS.name.into(), quotes);
    }
    for key in [GROUP_BY_POSITIONS, ORDER_BY_POSITIONS, NULLS_LAST] {
        let is_forced = key != NULLS_LAST && settings.value(ALL_POSITIONS);
        let value = is_forced || settings.value(key);
        if value != key.default {
            unusual.insert(key.name.into(), value.to_string());
        }
    }
    unusual
}
