//! Function calls, including those with a syntax of their own such as CAST, and windows.

use super::collections::string_literal;
use super::cursor::Parser;
use super::expression::{Precedence, function, literal_one};
use crate::base::dialect::Feature::{Extension, SinceHive4};
use crate::base::error::{Result, error};
use crate::sql::{
    Cast, Expression, ExpressionKind, FrameExclusion, FrameUnit, FunctionCall, Name, OrderKey,
    WindowBound, WindowClause, WindowFrame,
};

/// The functions among whose later arguments `->` makes a lambda.
const TAKE_LAMBDAS: [&str; 21] = [
    "aggregate",
    "apply",
    "array_apply",
    "array_filter",
    "array_reduce",
    "array_sort",
    "array_transform",
    "exists",
    "filter",
    "forall",
    "list_apply",
    "list_filter",
    "list_reduce",
    "list_transform",
    "map_filter",
    "map_zip_with",
    "reduce",
    "transform",
    "transform_keys",
    "transform_values",
    "zip_with",
];

const TAKE_UNITS: [&str; 7] =
    ["date_add", "date_diff", "dateadd", "datediff", "timediff", "timestampadd", "timestampdiff"];

impl Parser<'_> {
    pub(super) fn call(&mut self) -> Result<ExpressionKind> {
        // A call takes more stack to read than an operator does.
        self.descend(1)?;
        let name = self.function_name()?.text;
        self.expect("(")?;
        let form = match name.as_str() {
            "cast" | "try_cast" => self.cast(&name),
            "extract" if self.word(1) == "from" => self.extract(),
            "trim" | "substring" | "substr" | "position" | "floor" => self.call_with_keywords(name),
            "overlay" => self.overlay(),
            "struct" | "struct_pack" if !self.is(")") => {
                let (args, are_named) = self.struct_arguments()?;
                self.expect(")")?;
                let name = if are_named { "named_struct".into() } else { name };
                Ok(ExpressionKind::Call(Box::new(FunctionCall {
                    name,
                    args,
                    ..FunctionCall::default()
                })))
            }
            _ => self.plain_call(name),
        };
        self.depth -= 1;
        form
    }

    fn cast(&mut self, name: &str) -> Result<ExpressionKind> {
        let value = self.expression()?;
        self.expect("as")?;
        let to = self.data_type()?;
        self.note_if(name == "try_cast", Extension("TRY_CAST"));
        self.note_if(self.is("format"), SinceHive4("FORMAT in a CAST"));
        let template = self.after("format", Self::expression)?;
        self.expect(")")?;
        Ok(ExpressionKind::Cast(Box::new(Cast { value, to, template, is_try: name == "try_cast" })))
    }

    /// The next word, such as the `year` of EXTRACT, as a string.
    fn word_as_string(&mut self) -> Result<Expression> {
        if self.is_string() { self.expression() } else { self.any_word().map(string_literal) }
    }

    /// The rest of `overlay(s PLACING part FROM start [FOR length])`, or of the same with commas.
    fn overlay(&mut self) -> Result<ExpressionKind> {
        let mut args = self.expressions()?;
        if self.eat("placing") {
            args.push(self.expression()?);
            self.expect("from")?;
            args.push(self.expression()?);
            args.extend(self.after("for", Self::expression)?);
        }
        self.expect(")")?;
        let call = FunctionCall { name: "overlay".into(), args, ..FunctionCall::default() };
        Ok(ExpressionKind::Call(call.into()))
    }

    /// The rest of `extract(field FROM value)`, which is `date_part('field', value)`.
    fn extract(&mut self) -> Result<ExpressionKind> {
        let field = self.word_as_string()?;
        self.expect("from")?;
        let value = self.expression()?;
        self.expect(")")?;
        Ok(function("date_part", vec![field, value]))
    }

    /// A function whose arguments may be separated by keywords. Each becomes a plain call:
    ///
    /// ```text
    /// trim(LEADING c FROM s)       trim_leading(s, c)
    /// position(a IN s)             position(a, s)
    /// floor(t TO day)              date_trunc('day', t)
    /// substring(s FROM 2 FOR 3)    substring(s, 2, 3)
    /// ```
    fn call_with_keywords(&mut self, mut name: String) -> Result<ExpressionKind> {
        let is_trim = name == "trim";
        let written = name.clone();
        if is_trim {
            // In `trim(both)`, the word is a column.
            let names_side = matches!(self.word(0), "leading" | "trailing" | "both")
                && !matches!(self.word(1), ")" | ",");
            if names_side {
                self.note(SinceHive4("LEADING, TRAILING or BOTH in TRIM"));
                name = match self.take().as_str() {
                    "leading" => "trim_leading".into(),
                    "trailing" => "trim_trailing".into(),
                    _ => name,
                };
            }
            self.eat("from");
        }

        // The IN of `position` must not be read as an operator of its first argument.
        let floor = if name == "position" { Precedence::Comparison } else { Precedence::Any };
        let mut args = vec![self.expression_above(floor)?];
        if is_trim && self.eat_feature("from", SinceHive4("FROM in TRIM")) {
            args.insert(0, self.expression()?);
        } else if name == "position" && self.eat_feature("in", Extension("POSITION (a IN b)")) {
            args.push(self.expression()?);
        } else if name == "floor" && self.eat("to") {
            name = "date_trunc".into();
            args.insert(0, self.word_as_string()?);
        } else if name.starts_with("sub") && !self.is(",") {
            self.substring_range(&mut args)?;
        } else if self.eat(",") {
            args.extend(self.expressions()?);
        }
        self.expect(")")?;
        // A function that stands in for the one written is the built-in one, whatever the user has
        // registered.
        let is_operator = name != written;
        Ok(ExpressionKind::Call(Box::new(FunctionCall {
            name,
            args,
            is_operator,
            ..FunctionCall::default()
        })))
    }

    /// Adds `[FROM start] [FOR length]` to `args`. With only a length, the start is 1.
    fn substring_range(&mut self, args: &mut Vec<Expression>) -> Result<()> {
        let position = self.position();
        self.note_if(self.is("from") || self.is("for"), SinceHive4("FROM or FOR in SUBSTRING"));
        let mut start = self.after("from", Self::expression)?;
        let length = self.after("for", Self::expression)?;
        if start.is_none() && length.is_some() {
            start = Some(literal_one(position));
        }
        args.extend(start);
        args.extend(length);
        Ok(())
    }

    fn plain_call(&mut self, name: String) -> Result<ExpressionKind> {
        let mut call = Box::new(FunctionCall { name, ..FunctionCall::default() });
        call.distinct = self.eat_opposite("all", "distinct");
        if !self.is(")") {
            // In a first argument, `name -> 'key'` reads JSON.
            let mut takes_lambda = false;
            call.args = self.list(|parser| {
                let is_lambda =
                    std::mem::replace(&mut takes_lambda, TAKE_LAMBDAS.contains(&&*call.name));
                if is_lambda && parser.is_lambda() { parser.lambda() } else { parser.argument() }
            })?;
        }
        // Spark writes the unit of `date_diff(DAY, a, b)` as a bare word.
        if let [unit, _, _] = &mut call.args[..]
            && let ExpressionKind::Name(text) = &unit.kind
            && TAKE_UNITS.contains(&&*call.name)
        {
            *unit = string_literal(Name { text: text.clone(), position: unit.position });
        }
        self.call_clauses(&mut call)?;
        Ok(ExpressionKind::Call(call))
    }

    /// All that follows a call's arguments, on both sides of the closing parenthesis.
    fn call_clauses(&mut self, call: &mut FunctionCall) -> Result<()> {
        call.ignore_nulls = self.eat_opposite("respect nulls", "ignore nulls");
        self.note_if(self.is("order by"), Extension("ORDER BY among a function's arguments"));
        call.order_by = self.after("order by", Self::order_keys)?.unwrap_or_default();
        self.expect(")")?;
        if call.order_by.is_empty() && self.eat_feature("within group", SinceHive4("WITHIN GROUP"))
        {
            self.expect("( order by")?;
            call.order_by = self.order_keys()?;
            self.expect(")")?;
        }
        if self.eat_feature("filter (", Extension("FILTER (WHERE ...)")) {
            self.expect("where")?;
            call.filter = Some(self.expression()?);
            self.expect(")")?;
        }
        // IGNORE NULLS may stand inside the parentheses or after them.
        call.ignore_nulls |= self.eat_opposite("respect nulls", "ignore nulls");
        self.note_if(call.ignore_nulls, SinceHive4("IGNORE NULLS"));
        call.over = self.after("over", Self::window)?;
        Ok(())
    }

    /// An expression, or a star as in `count(*)`.
    pub(super) fn argument(&mut self) -> Result<Expression> {
        // Spark has these names for the one argument of `explode` and of `inline`.
        if matches!(self.word(0), "collection" | "input") && self.word(1) == "=>" {
            self.skip(2);
        }
        let position = self.position();
        let start = self.peek(0).start;
        match self.star()? {
            Some(qualifier) => Ok(Expression {
                kind: ExpressionKind::Star(qualifier, self.span_from(start)),
                position,
            }),
            None => self.expression(),
        }
    }

    /// The names before the star of `*`, `t.*` or `db.t.*`, if one of those comes next.
    pub(super) fn star(&mut self) -> Result<Option<Vec<Name>>> {
        // Look past each `name .` without consuming it, since this may be a plain `t.c`.
        let names = (0..).take_while(|index| self.word(2 * index + 1) == ".").count();
        if self.word(2 * names) != "*" {
            return Ok(None);
        }
        let mut qualifier = Vec::new();
        while !self.eat("*") {
            qualifier.push(self.any_name()?);
            self.expect(".")?;
        }
        Ok(Some(qualifier))
    }

    pub(super) fn order_keys(&mut self) -> Result<Vec<OrderKey>> {
        self.clause_list(|parser| {
            let position = parser.position();
            let value = if parser.eat_feature("all", Extension("ORDER BY ALL")) {
                Expression { kind: ExpressionKind::Star(Vec::new(), 0..0), position }
            } else {
                parser.expression()?
            };
            let descending = parser.eat_opposite("asc", "desc");
            let nulls_first = if parser.eat("nulls first") {
                Some(true)
            } else if parser.eat("nulls last") {
                Some(false)
            } else {
                None
            };
            Ok(OrderKey { value, descending, nulls_first })
        })
    }

    /// A window's name, or `([name] [PARTITION BY ...] [ORDER BY ...] [frame])`.
    pub(super) fn window(&mut self) -> Result<WindowClause> {
        let mut window = WindowClause::default();
        if !self.eat("(") {
            window.base = Some(self.name()?);
            return Ok(window);
        }
        let begins_clause =
            self.word(1) == "by" || matches!(self.word(0), "rows" | "range" | "groups");
        if self.is_name() && !begins_clause {
            window.base = Some(self.name()?);
        }
        if self.eat_any(&["partition by", "distribute by", "cluster by"]) {
            window.partition_by = flattened(self.expressions()?);
        }
        if self.eat_any(&["order by", "sort by"]) {
            window.order_by = self.order_keys()?;
        }
        if self.eat("rows") {
            window.frame = Some(self.frame(FrameUnit::Rows)?);
        } else if self.eat("range") {
            window.frame = Some(self.frame(FrameUnit::Range)?);
        } else if self.eat_feature("groups", Extension("a frame of GROUPS")) {
            window.frame = Some(self.frame(FrameUnit::Groups)?);
        }
        self.expect(")")?;
        Ok(window)
    }

    /// `BETWEEN start AND end`, or a start alone, which ends at the current row.
    fn frame(&mut self, unit: FrameUnit) -> Result<Box<WindowFrame>> {
        let position = self.position();
        let has_end = self.eat("between");
        let start = self.frame_bound("unbounded preceding")?;
        let mut end = WindowBound::CurrentRow;
        if has_end {
            self.expect("and")?;
            end = self.frame_bound("unbounded following")?;
        }
        use WindowBound::{CurrentRow, Following, Preceding};
        if matches!(
            (&start, &end),
            (Following(_), CurrentRow | Preceding(_)) | (CurrentRow, Preceding(_))
        ) {
            return Err(error!(Invalid, "the frame starts after it ends").at(position));
        }
        self.note_if(self.is("exclude"), Extension("EXCLUDE in a frame"));
        let exclude = self.after("exclude", Self::frame_exclusion)?.unwrap_or_default();
        Ok(Box::new(WindowFrame { unit, start, end, exclude }))
    }

    fn frame_exclusion(&mut self) -> Result<FrameExclusion> {
        let choices = [
            ("no others", FrameExclusion::NoOthers),
            ("current row", FrameExclusion::CurrentRow),
            ("group", FrameExclusion::Group),
            ("ties", FrameExclusion::Ties),
        ];
        let chosen = choices.into_iter().find(|(words, _)| self.eat(words));
        chosen
            .map(|(_, it)| it)
            .ok_or_else(|| self.expected("CURRENT ROW, GROUP, TIES or NO OTHERS"))
    }

    /// `unbounded` is the one spelling of UNBOUNDED that this end of the frame allows.
    fn frame_bound(&mut self, unbounded: &'static str) -> Result<WindowBound> {
        if self.is("unbounded") {
            return self.expect(unbounded).map(|()| WindowBound::Unbounded);
        }
        if self.eat("current row") {
            return Ok(WindowBound::CurrentRow);
        }
        let offset = self.expression_above(Precedence::Comparison)?;
        if self.eat("following") {
            return Ok(WindowBound::Following(offset));
        }
        self.expect("preceding").map(|()| WindowBound::Preceding(offset))
    }
}

/// Replaces each `(a, b)` among `keys` with its items: Hive lets keys stand in parentheses.
pub(super) fn flattened(keys: Vec<Expression>) -> Vec<Expression> {
    let mut flat = Vec::new();
    for key in keys {
        match key.kind {
            ExpressionKind::Row(items) => flat.extend(items),
            _ => flat.push(key),
        }
    }
    flat
}
