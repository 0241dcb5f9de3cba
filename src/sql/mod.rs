//! SQL text to syntax tree.
//!
//! ```text
//! script --Splitter--> statement --substitute--> statement --tokenize--> tokens --parse--> tree
//!        (script.rs)   with ${x}   (script.rs)             (tokens.rs)          (parser/)
//! ```
//!
//! The nodes of the tree are in `statement.rs` and `query.rs`. Nothing here knows what a name
//! refers to: that is the binder's job.
//!
//! Invariant: a tree is no deeper than [`limits::DEPTH`], so whoever walks or drops one may
//! recurse.

mod command_line;
mod escapes;
mod file_format;
mod foreign;
mod keywords;
pub mod limits;
mod name;
mod operator;
mod parser;
mod position;
mod query;
mod scanner;
mod script;
mod statement;
mod tokens;

pub use command_line::command_words;
pub use escapes::AmbiguousString;
pub use file_format::{FileFormat, FileOptions, FileSystem, class_name};
pub use keywords::{keywords, quote_name, quote_string};
pub use name::{Name, ObjectName, TableName};
pub use operator::{Arithmetic, Comparison};
pub use parser::{
    parse, parse_expression, parse_query, parse_table_name, parse_type, parse_value_type,
};
pub use position::START;
pub use query::*;
pub use scanner::{Lexeme, lexemes};
pub use script::{ScriptStatement, Splitter, split, substitute, with_doubled_quotes_parted};
pub use statement::*;
