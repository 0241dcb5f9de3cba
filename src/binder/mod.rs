//! Resolves names and types, turning a syntax tree into a logical plan.
//!
//! While a SELECT is bound, it has a `QueryLevel` on a stack. A name is looked up from the
//! innermost level outwards. One that is found in an outer level becomes a plain reference to that
//! level's field: the optimizer later finds the correlation and removes it.
//!
//! If an expression needs more than its input row (a subquery, an aggregate, a window function),
//! that need is recorded on the level, and the expression reads a new field in its place.
//! `select.rs` then builds the operators that supply those fields.
//!
//! | files | job |
//! |---|---|
//! | `state`, `level`, `pending`, `scope`, `rows` | the data that binding works with |
//! | `statement` | where a query or a change of rows enters |
//! | `query`, `cte`, `recursive`, `set_operation`, `values` | what surrounds a SELECT |
//! | `select`, `select_list`, `grouping`, `window`, `transform` | one SELECT |
//! | `join`, `join_plan`, `asof`, `table`, `unique_join`, `pivot`, `unpivot` | the FROM clause |
//! | `expression`, `name`, `call`, `lambda`, `column_choice`, `subquery`, `volatile`, `parameters` | expressions |
//! | `routine`, `form`, `hive_classes`, `declarations` | macros, functions defined in SQL, and stand-ins for Java |
//! | `table_files` | external tables, and managed ones that imitate Hive's files |
//! | `insert`, `upsert`, `change`, `returning`, `copy`, `partition` | statements that write |
//! | `strict` | what an imitated engine would refuse |
//! | `create`, `constraint`, `view`, `materialized`, `definition` | from DDL to the catalog, and back |
//!
//! The grammar is recursive, so the methods of [`Binder`] call each other across these files.
//!
//! Invariant: every error has a position in the statement, and a plan is no deeper than
//! [`crate::sql::limits::PLAN_DEPTH`].

mod asof;
mod call;
mod change;
mod column_choice;
mod constraint;
mod copy;
mod create;
mod cte;
mod declarations;
mod default_partition;
pub mod definition;
mod errors;
mod expression;
mod files;
mod form;
mod grouping;
mod hive_classes;
mod insert;
mod join;
mod join_plan;
mod lambda;
mod level;
mod materialized;
mod name;
mod parameter_uses;
mod parameters;
mod partition;
mod partition_keys;
mod pattern;
mod pending;
mod pivot;
mod presence;
mod query;
mod recursive;
mod returning;
mod routine;
mod rows;
mod scope;
mod select;
mod select_list;
mod set_operation;
mod spelling;
mod state;
mod statement;
mod strict;
mod subquery;
mod table;
mod table_files;
mod transform;
mod unique_join;
mod unpivot;
mod upsert;
mod values;
mod view;
mod view_text;
mod volatile;
mod window;

pub use constraint::can_refer;
pub use create::{PURGE, TRANSLATED_TO_EXTERNAL};
pub use declarations::{Declarations, TEMPORARY};
pub use files::{FileRequest, Files};
pub use materialized::Materialization;
pub use parameter_uses::ParameterUses;
pub use state::{BindContext, Binder};
