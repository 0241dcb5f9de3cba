//! Keys and checks, as CREATE TABLE and ALTER TABLE declare them.

use super::cursor::Parser;
use crate::base::dialect::Feature::SinceHive4;
use crate::base::error::Result;
use crate::sql::{ConstraintDefinition, ConstraintRule, Name};

impl Parser<'_> {
    /// Reads a constraint if the next item of a column list is one.
    pub(super) fn table_constraint(&mut self) -> Result<Option<ConstraintDefinition>> {
        let is_named = self.is("constraint")
            && matches!(self.word(2), "primary" | "foreign" | "unique" | "check");
        let name = if is_named { self.after("constraint", Self::any_name)? } else { None };
        let is_constraint = ["primary key", "foreign key", "unique (", "check ("]
            .iter()
            .any(|words| self.is(words));
        if is_constraint { self.constraint(name, None) } else { Ok(None) }
    }

    /// Reads a key or a CHECK, if one comes next. `column` is the one whose definition it is in.
    pub(super) fn constraint(
        &mut self,
        name: Option<Name>,
        column: Option<&Name>,
    ) -> Result<Option<ConstraintDefinition>> {
        let position = self.position();
        let rule = if self.eat("check") {
            let (condition, sql) = self.enclosed(|parser| parser.with_text(Self::expression))?;
            ConstraintRule::Check { condition, sql }
        } else if self.eat("primary key") {
            ConstraintRule::PrimaryKey(self.key_columns(column)?)
        } else if self.eat("unique") {
            ConstraintRule::Unique(self.key_columns(column)?)
        } else if self.eat("foreign key") || self.is("references") {
            self.foreign_key(column)?
        } else {
            return Ok(None);
        };
        let is_enabled = self.enablement();
        self.note_if(is_enabled != Some(false), SinceHive4("a constraint without DISABLE"));
        Ok(Some(ConstraintDefinition { name, rule, is_enabled, position }))
    }

    fn key_columns(&mut self, column: Option<&Name>) -> Result<Vec<Name>> {
        match column {
            Some(column) if !self.is("(") => Ok(vec![column.clone()]),
            _ => self.names(),
        }
    }

    fn foreign_key(&mut self, column: Option<&Name>) -> Result<ConstraintRule> {
        let columns = self.key_columns(column)?;
        self.expect("references")?;
        let parent = self.object_name()?;
        let parent_columns = self.optional_names()?;
        while self.eat_any(&["on delete", "on update"]) {
            if !self.eat_any(&["restrict", "no action"]) {
                let error = self.unsupported("a foreign key that changes rows");
                return Err(error.with_hint("change the rows that refer to a key before the key"));
            }
        }
        Ok(ConstraintRule::ForeignKey { columns, parent, parent_columns })
    }

    /// Reads Hive's `DISABLE NOVALIDATE RELY` and the like. `None` if it says neither ENABLE nor
    /// DISABLE.
    pub(super) fn enablement(&mut self) -> Option<bool> {
        let is_enabled = if self.eat_any(&["enable", "enforced"]) {
            Some(true)
        } else {
            self.eat_any(&["disable", "not enforced"]).then_some(false)
        };
        self.eat_any(&["validate", "novalidate"]);
        self.eat_any(&["rely", "norely"]);
        is_enabled
    }
}
