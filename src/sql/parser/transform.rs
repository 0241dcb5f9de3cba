//! `SELECT TRANSFORM (...) USING`, and MAP and REDUCE, which mean the same.

use super::cursor::Parser;
use crate::base::error::{Result, error};
use crate::sql::{FileFormat, Name, Select, Transform};
use crate::types::DataType;

/// The classes that read and write a script's rows as lines, which is all that skep does.
const LINE_CLASSES: [&str; 2] = ["TextRecordReader", "TextRecordWriter"];

impl Parser<'_> {
    /// Whether `TRANSFORM (...)` comes next, and is not the call of a function of that name.
    pub(super) fn is_transform(&self) -> bool {
        if !self.is("transform (") {
            return false;
        }
        let mut open_parentheses = 0;
        for ahead in 1..self.tokens.len() {
            match self.word(ahead) {
                "(" => open_parentheses += 1,
                ")" => open_parentheses -= 1,
                _ => {}
            }
            if open_parentheses == 0 {
                return matches!(self.word(ahead + 1), "using" | "row" | "recordwriter");
            }
        }
        false
    }

    /// Reads the whole clause, from its first word. What the script is sent becomes the items.
    pub(super) fn transform(&mut self, select: &mut Select) -> Result<()> {
        let position = self.position();
        select.items = if self.take() == "transform" {
            self.enclosed_list(Self::select_item)?
        } else {
            self.list(Self::select_item)?
        };
        let input_format = self.script_format("recordwriter")?;
        self.expect("using")?;
        let command = self.string()?;
        let mut columns = Vec::new();
        if self.eat("as") {
            columns = if self.is("(") {
                self.enclosed_list(Self::script_column)?
            } else {
                self.list(Self::script_column)?
            };
        }
        let output_format = self.script_format("recordreader")?;
        let transform = Transform { command, input_format, columns, output_format, position };
        select.transform = Some(Box::new(transform));
        Ok(())
    }

    /// `name [type]`. Without a type, it is a STRING.
    fn script_column(&mut self) -> Result<(Name, DataType)> {
        let name = self.any_name()?;
        let has_type = self.is_bare_alias() && !matches!(self.word(0), "row" | "recordreader");
        Ok((name, if has_type { self.data_type()? } else { DataType::String }))
    }

    /// `[ROW FORMAT ...] [RECORDWRITER 'class']`, or the same with RECORDREADER.
    fn script_format(&mut self, keyword: &'static str) -> Result<Option<FileFormat>> {
        let mut format = FileFormat::default();
        let has_format = self.is("row") && self.file_format_clause(&mut format)?;
        let position = self.position();
        if let Some(class) = self.after(keyword, Self::string)?
            && !LINE_CLASSES.iter().any(|known| class.ends_with(known))
        {
            let error =
                error!(Unsupported, "a script's rows can only be lines, not those of {class}");
            return Err(error.at(position));
        }
        Ok(has_format.then_some(format))
    }
}
