//! Function calls, those with a syntax of their own among them, and windows.

use super::cursor::Parser;
use super::expression::{Level, function};
use crate::base::error::{Result, error};
use crate::sql::{
    Call, Cast, Expression, Form, FrameUnit, Name, OrderKey, WindowBound, WindowFrame, WindowSpec,
};
use crate::types::{DataType, Scalar};

impl Parser<'_> {
    pub(super) fn call(&mut self) -> Result<Form> {
        // A call takes more stack to read than an operator does.
        self.descend(1)?;
        let name = self.take().to_lowercase();
        self.expect("(")?;
        let form = match name.as_str() {
            "cast" | "try_cast" => self.cast(&name),
            "extract" if self.word(1) == "from" => self.extract(),
            "trim" | "substring" | "substr" | "position" | "floor" => self.worded_call(name),
            _ => self.plain_call(name),
        };
        self.depth -= 1;
        form
    }

    fn cast(&mut self, name: &str) -> Result<Form> {
        let value = self.expression()?;
        self.expect("as")?;
        let to = self.data_type()?;
        let template = self.after("format", Self::expression)?;
        self.expect(")")?;
        Ok(Form::Cast(Box::new(Cast { value, to, template, is_try: name == "try_cast" })))
    }

    /// The next word, such as the `year` of EXTRACT, as a string.
    fn word_as_string(&mut self) -> Result<Expression> {
        let Name { text, position } = self.any_name()?;
        Ok(Expression { kind: Form::Literal(Scalar::text(text), DataType::String), position })
    }

    fn extract(&mut self) -> Result<Form> {
        let field = self.word_as_string()?;
        self.expect("from")?;
        let value = self.expression()?;
        self.expect(")")?;
        Ok(function("date_part", vec![field, value]))
    }

    /// A function whose arguments may be separated by words, as in `substring(s FROM 2 FOR 3)`.
    fn worded_call(&mut self, mut name: String) -> Result<Form> {
        let is_trim = name == "trim";
        let written = name.clone();
        if is_trim
            && matches!(self.word(0), "leading" | "trailing" | "both")
            && !matches!(self.word(1), ")" | ",")
        {
            name = match self.take().as_str() {
                "leading" => "ltrim".into(),
                "trailing" => "rtrim".into(),
                _ => name,
            };
        }
        if is_trim {
            self.eat("from");
        }
        let mut args = vec![self.expression_above(if name == "position" {
            Level::Comparison
        } else {
            Level::Any
        })?];
        if is_trim && self.eat("from") {
            args.insert(0, self.expression()?);
        } else if name == "position" && self.eat("in") {
            args.push(self.expression()?);
        } else if name == "floor" && self.eat("to") {
            name = "date_trunc".into();
            args.insert(0, self.word_as_string()?);
        } else if name.starts_with("sub") && !self.is(",") {
            let one = Expression {
                kind: Form::Literal(Scalar::Int(1), DataType::Int),
                position: self.position(),
            };
            let from = self.after("from", Self::expression)?;
            let length = self.after("for", Self::expression)?;
            args.extend(from.or(length.is_some().then_some(one)).into_iter().chain(length));
        } else if self.eat(",") {
            args.extend(self.expressions()?);
        }
        self.expect(")")?;
        // A function that stands in for the one written is the built-in one, whatever the user has registered.
        let is_operator = name != written;
        Ok(Form::Call(Box::new(Call { name, args, is_operator, ..Call::default() })))
    }

    fn plain_call(&mut self, name: String) -> Result<Form> {
        let mut call = Box::new(Call { name, ..Call::default() });
        call.distinct = !self.eat("all") && self.eat("distinct");
        if !self.is(")") {
            call.args = self.list(Self::argument)?;
        }
        self.call_clauses(&mut call)?;
        Ok(Form::Call(call))
    }

    fn call_clauses(&mut self, call: &mut Call) -> Result<()> {
        let ignores_nulls =
            |parser: &mut Self| !parser.eat("respect nulls") && parser.eat("ignore nulls");
        call.ignore_nulls = ignores_nulls(self);
        call.order_by = self.after("order by", Self::order_keys)?.unwrap_or_default();
        self.expect(")")?;
        if call.order_by.is_empty() && self.eat("within group") {
            self.expect("( order by")?;
            call.order_by = self.order_keys()?;
            self.expect(")")?;
        }
        if self.eat("filter (") {
            self.expect("where")?;
            call.filter = Some(self.expression()?);
            self.expect(")")?;
        }
        call.ignore_nulls |= ignores_nulls(self);
        call.over = self.after("over", Self::window)?;
        Ok(())
    }

    pub(super) fn argument(&mut self) -> Result<Expression> {
        let position = self.position();
        let start = self.peek(0).start;
        match self.star()? {
            Some(qualifier) => {
                Ok(Expression { kind: Form::Star(qualifier, self.span_from(start)), position })
            }
            None => self.expression(),
        }
    }

    /// The names before the star of `*`, `t.*` or `db.t.*`, if one of those comes next.
    pub(super) fn star(&mut self) -> Result<Option<Vec<Name>>> {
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
        self.list(|parser| {
            let position = parser.position();
            let value = if parser.eat("all") {
                Expression { kind: Form::Star(Vec::new(), 0..0), position }
            } else {
                parser.expression()?
            };
            let descending = !parser.eat("asc") && parser.eat("desc");
            let nulls_first = if parser.eat("nulls first") {
                Some(true)
            } else {
                parser.eat("nulls last").then_some(false)
            };
            Ok(OrderKey { value, descending, nulls_first })
        })
    }

    pub(super) fn window(&mut self) -> Result<WindowSpec> {
        let mut window = WindowSpec::default();
        if !self.eat("(") {
            window.base = Some(self.name()?);
            return Ok(window);
        }
        if self.is_name()
            && self.word(1) != "by"
            && !matches!(self.word(0), "rows" | "range" | "groups")
        {
            window.base = Some(self.name()?);
        }
        if self.eat_any(&["partition by", "distribute by", "cluster by"]) {
            window.partition_by = flattened(self.expressions()?);
        }
        if self.eat_any(&["order by", "sort by"]) {
            window.order_by = self.order_keys()?;
        }
        self.refuse(&["groups"])?;
        if self.eat("rows") {
            window.frame = Some(self.frame(FrameUnit::Rows)?);
        } else if self.eat("range") {
            window.frame = Some(self.frame(FrameUnit::Range)?);
        }
        self.refuse(&["exclude"])?;
        self.expect(")")?;
        Ok(window)
    }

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
        Ok(Box::new(WindowFrame { unit, start, end }))
    }

    fn frame_bound(&mut self, unbounded: &'static str) -> Result<WindowBound> {
        if self.is("unbounded") {
            return self.expect(unbounded).map(|()| WindowBound::Unbounded);
        }
        if self.eat("current row") {
            return Ok(WindowBound::CurrentRow);
        }
        let offset = self.expression_above(Level::Comparison)?;
        if self.eat("following") {
            return Ok(WindowBound::Following(offset));
        }
        self.expect("preceding").map(|()| WindowBound::Preceding(offset))
    }
}

/// Hive lets a list of keys stand in parentheses.
pub(super) fn flattened(keys: Vec<Expression>) -> Vec<Expression> {
    keys.into_iter()
        .flat_map(|key| if let Form::Row(items) = key.kind { items } else { vec![key] })
        .collect()
}
