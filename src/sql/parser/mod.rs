//! Tokens to syntax tree, by recursive descent.
//!
//! This file has the entry points, and `cursor.rs` has the `Parser` and the steps that the grammar
//! is written in. The other files add a method to `Parser` for each rule of the grammar, starting
//! from `Parser::statement` in `command.rs`.
//!
//! The parser never backs up, so its time is linear in the text.

mod alter;
mod call;
mod collections;
mod command;
mod constraint;
mod create;
mod cursor;
mod data;
mod data_type;
mod expression;
mod literal;
mod materialized;
mod query;
mod relation;
mod reshape;
mod resource;
mod routine;
mod setting;
mod spark;
mod transform;
mod type_text;

use self::cursor::Parser;
pub use self::type_text::{parse_type, parse_value_type};
use super::{Expression, ObjectName, Parsed, Query, START, limits};
use crate::base::error::{Position, Result};

/// Parses one statement, which may end in a semicolon. Positions count on from `origin`, where the
/// text begins.
pub fn parse(text: &str, origin: Position) -> Result<Parsed> {
    limits::check_statement_bytes(text.len(), origin)?;
    let setting = setting::parse_setting(text, origin)?;
    if let Some(statement) = setting.or(resource::parse_command_line(text, origin)?) {
        return Ok(Parsed { statement, parameters: Vec::new(), features: Vec::new() });
    }
    let mut parser = Parser::new(text, origin)?;
    let statement = parser.whole(Parser::statement)?;
    Ok(Parsed { statement, parameters: parser.parameters, features: parser.features })
}

/// Parses a view's stored text, which is to stand at `depth` in another tree.
pub fn parse_query(text: &str, depth: usize) -> Result<Query> {
    let mut parser = Parser::new(text, START)?;
    parser.depth = depth;
    parser.whole(Parser::query)
}

/// Parses a default's stored text.
pub fn parse_expression(text: &str) -> Result<Expression> {
    Parser::new(text, START)?.whole(Parser::expression)
}

/// Parses `[database.]table`, as an option's value may be.
pub fn parse_table_name(text: &str) -> Result<ObjectName> {
    Parser::new(text, START)?.whole(Parser::object_name)
}
