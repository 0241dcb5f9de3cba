//! CREATE and DROP, of functions and macros.

use std::sync::Arc;

use super::cursor::Parser;
use crate::base::error::{Result, error};
use crate::sql::{Macro, Name, RoutineChange, Statement};

impl Parser<'_> {
    /// The rest of a CREATE, if it is of a function or a macro.
    pub(super) fn create_routine(&mut self, or_replace: bool) -> Result<Option<Statement>> {
        if self.eat("temporary macro") {
            let definition = Arc::new(self.macro_definition()?);
            return Ok(Some(Statement::Routine(RoutineChange::CreateMacro(definition))));
        }
        let temporary = self.eat("temporary function");
        if !temporary && !self.eat("function") {
            return Ok(None);
        }
        let if_not_exists = self.eat("if not exists");
        let name = self.function_name()?;
        self.expect("as")?;
        let class = self.string()?;
        // No Java runs, so where the class is does not matter.
        if self.eat("using") {
            self.list(|parser| {
                if !parser.eat_any(&["jar", "file", "archive"]) {
                    return Err(parser.expected("JAR, FILE or ARCHIVE"));
                }
                parser.string()
            })?;
        }
        Ok(Some(if temporary {
            Statement::Routine(RoutineChange::CreateFunction { name, class })
        } else {
            Statement::CreateFunction { name, class, or_replace, if_not_exists }
        }))
    }

    /// The rest of a DROP, if it is of a function or a macro.
    pub(super) fn drop_routine(&mut self) -> Result<Option<Statement>> {
        type Build = fn(Name, bool) -> Statement;
        let kinds: [(&str, Build); 3] = [
            ("function", |name, if_exists| Statement::DropFunction { name, if_exists }),
            ("temporary function", |name, if_exists| {
                Statement::Routine(RoutineChange::DropFunction { name, if_exists })
            }),
            ("temporary macro", |name, if_exists| {
                Statement::Routine(RoutineChange::DropMacro { name, if_exists })
            }),
        ];
        let Some((_, build)) = kinds.into_iter().find(|(words, _)| self.eat(words)) else {
            return Ok(None);
        };
        let if_exists = self.eat("if exists");
        Ok(Some(build(self.function_name()?, if_exists)))
    }

    /// `name([parameter [type], ...]) body`
    fn macro_definition(&mut self) -> Result<Macro> {
        let name = self.function_name()?;
        let mut parameters = Vec::new();
        if !self.eat("( )") {
            parameters = self.enclosed_list(|parser| {
                let name = parser.any_name()?;
                let has_type = !matches!(parser.word(0), "," | ")");
                Ok((name, if has_type { Some(parser.data_type()?) } else { None }))
            })?;
        }
        for (parameter, _) in &parameters {
            if self.macro_parameters.contains(&parameter.text) {
                let error = error!(Invalid, "there are two parameters named {}", parameter.text);
                return Err(error.at(parameter.position));
            }
            self.macro_parameters.push(parameter.text.clone());
        }
        self.macro_name.clone_from(&name.text);
        let (body, sql) = self.with_text(Self::expression)?;
        // A macro may stand in for Java, so it may use what Hive lacks.
        self.features.clear();
        Ok(Macro { name, parameters, body, sql })
    }
}
