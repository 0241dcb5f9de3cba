//! The syntax that makes and takes apart arrays, maps and structs, and lambdas.

use super::cursor::Parser;
use super::expression::function;
use crate::base::dialect::Feature::Extension;
use crate::base::error::{Position, Result};
use crate::sql::tokens::TokenKind;
use crate::sql::{ColumnChoice, Expression, ExpressionKind, Name};
use crate::types::{DataType, Scalar};

pub(super) fn string_literal(Name { text, position }: Name) -> Expression {
    Expression { kind: ExpressionKind::Literal(Scalar::text(text), DataType::String), position }
}

fn integer(value: i128, position: Position) -> Expression {
    Expression { kind: ExpressionKind::Literal(Scalar::Int(value), DataType::Int), position }
}

impl Parser<'_> {
    /// `[a, b]`, or `[value FOR name IN array [IF condition]]`
    pub(super) fn array(&mut self) -> Result<ExpressionKind> {
        self.note(Extension("an array in square brackets"));
        self.expect("[")?;
        let mut items = if self.is("]") { Vec::new() } else { self.expressions()? };
        if items.len() != 1 || !self.eat("for") {
            self.expect("]")?;
            return Ok(function("array", items));
        }
        let position = self.position();
        let parameter = self.name()?;
        let lambda = |body: Expression| Expression {
            kind: ExpressionKind::Lambda(vec![parameter.clone()], body.into()),
            position,
        };
        // The two calls and their lambdas are above what is read next.
        self.descend(4)?;
        self.deepest += 4;
        self.expect("in")?;
        let mut array = self.expression()?;
        if let Some(condition) = self.after("if", Self::expression)? {
            array =
                Expression { kind: function("filter", vec![array, lambda(condition)]), position };
        }
        self.depth -= 4;
        self.expect("]")?;
        Ok(function("transform", vec![array, lambda(items.remove(0))]))
    }

    /// The rest of `collection[index]` or `collection[from:to]`.
    pub(super) fn subscript(&mut self, collection: Expression) -> Result<ExpressionKind> {
        let position = self.position();
        // `:name` is a parameter.
        let lacks_start = self.is(":") && self.peek(1).kind != TokenKind::Word;
        let start = if lacks_start { integer(1, position) } else { self.expression()? };
        if !self.eat_feature(":", Extension("a slice")) {
            self.expect("]")?;
            return Ok(ExpressionKind::Subscript(Box::new([collection, start])));
        }
        let end = if self.is("]") { integer(-1, position) } else { self.expression()? };
        self.expect("]")?;
        Ok(function("list_slice", vec![collection, start, end]))
    }

    /// `{name: value, ...}` or `MAP {key: value, ...}`
    pub(super) fn braced(&mut self) -> Result<ExpressionKind> {
        self.note(Extension("a struct or a map in braces"));
        let is_map = self.eat("map");
        self.expect("{")?;
        let pair = |parser: &mut Self| {
            let is_field = !is_map && !parser.is_string();
            let key =
                if is_field { string_literal(parser.any_word()?) } else { parser.expression()? };
            parser.expect(":")?;
            Ok([key, parser.expression()?])
        };
        let pairs = if is_map && self.is("}") { Vec::new() } else { self.list(pair)? };
        self.expect("}")?;
        Ok(function(if is_map { "map" } else { "named_struct" }, pairs.concat()))
    }

    /// The arguments of `struct`. If any is written `value AS name` or `name := value`, they are
    /// those of `named_struct`, and the second result is true.
    pub(super) fn struct_arguments(&mut self) -> Result<(Vec<Expression>, bool)> {
        let fields = self.list(|parser| {
            if matches!(parser.word(1), ":=" | "=>") {
                let name = parser.any_word()?;
                parser.skip(1);
                return Ok((parser.expression()?, Some(name)));
            }
            Ok((parser.argument()?, parser.after("as", Self::any_word)?))
        })?;
        if fields.iter().all(|(_, name)| name.is_none()) {
            return Ok((fields.into_iter().map(|(value, _)| value).collect(), false));
        }
        self.note(Extension("a field's name in struct()"));
        let mut args = Vec::new();
        for (index, (value, name)) in fields.into_iter().enumerate() {
            let name = name.unwrap_or_else(|| value.field_name(index));
            args.extend([string_literal(name), value]);
        }
        Ok((args, true))
    }

    /// Whether `name ->`, `(a, b) ->` or `lambda a:` comes next.
    pub(super) fn is_lambda(&self) -> bool {
        let is_name =
            |ahead| matches!(self.peek(ahead).kind, TokenKind::Word | TokenKind::QuotedName);
        if self.is("lambda") && is_name(1) {
            return matches!(self.word(2), ":" | ",");
        }
        let mut arrow = 1;
        if self.is("(") {
            let names =
                (0..).take_while(|name| is_name(2 * name + 1) && self.word(2 * name + 2) == ",");
            arrow = 2 * names.count() + 3;
        }
        let ends_names = if self.is("(") { self.word(arrow - 1) == ")" } else { is_name(0) };
        ends_names && self.word(arrow) == "-" && self.word(arrow + 1) == ">"
    }

    pub(super) fn lambda(&mut self) -> Result<Expression> {
        let position = self.position();
        self.note(Extension("a lambda"));
        let parameters;
        if self.word(1) != "-" && self.eat("lambda") {
            parameters = self.list(Self::any_word)?;
            self.expect(":")?;
        } else {
            parameters = if self.is("(") {
                self.enclosed_list(Self::any_word)?
            } else {
                vec![self.any_word()?]
            };
            self.expect("- >")?;
        }
        // Its parameters hide those of a macro. An empty name keeps the others in their places.
        let outer = self.macro_parameters.clone();
        for name in &mut self.macro_parameters {
            if parameters.iter().any(|parameter| parameter.text == *name) {
                name.clear();
            }
        }
        self.descend(1)?;
        let body = self.expression()?;
        self.depth -= 1;
        self.macro_parameters = outer;
        Ok(Expression { kind: ExpressionKind::Lambda(parameters, body.into()), position })
    }

    /// `COLUMNS(...)`
    pub(super) fn columns(&mut self) -> Result<ExpressionKind> {
        let start = self.peek(0).start;
        self.note(Extension("COLUMNS"));
        self.expect("columns (")?;
        let qualifier = self.star()?;
        let mut exclude = Vec::new();
        if qualifier.is_some() && self.eat_any(&["exclude", "except"]) {
            exclude = if self.is("(") { self.names()? } else { vec![self.name()?] };
        }
        let filter = match qualifier {
            Some(_) => None,
            None if self.is_lambda() => Some(self.lambda()?),
            None => Some(self.expression()?),
        };
        self.expect(")")?;
        let qualifier = qualifier.unwrap_or_default();
        let choice = ColumnChoice { qualifier, exclude, filter, span: self.span_from(start) };
        Ok(ExpressionKind::Columns(choice.into()))
    }
}
