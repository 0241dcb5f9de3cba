//! Binds window functions, named windows and frames.
//!
//! Each call becomes a pending `Window` operator of its own. Those over the same partitions and
//! order are merged when they are attached to the plan.

use super::errors::At;
use super::level::Clause;
use super::pending::PendingOperator;
use super::rows::window_operator;
use super::state::Binder;
use crate::base::dialect::{Dialect, OnAmbiguity};
use crate::base::error::{Result, bail, error};
use crate::expr::aggregate::WindowCall;
use crate::expr::{Expr, FunctionKind, coercion, function_kind};
use crate::plan::{FrameBound, FrameSpec, Operator, SortKey};
use crate::sql::{
    Comparison, Expression, FrameExclusion, FrameUnit, FunctionCall, WindowBound, WindowClause,
};
use crate::types::parse::{NANOS_PER_DAY, NANOS_PER_SECOND};
use crate::types::{DataType, Scalar};

#[derive(Clone, Copy)]
enum FrameEdge {
    Start,
    End,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum OffsetRounding {
    Up,
    Down,
}

impl Binder<'_> {
    /// Refuses a window call that stands in the wrong clause, or has clauses that do not suit it.
    fn check_window_call(&mut self, call: &FunctionCall) -> Result<()> {
        match self.level().clause {
            Clause::PerRow(clause) => {
                let error = error!(Invalid, "a window function cannot be used in {clause}");
                return Err(if clause == "WHERE" {
                    error.with_hint("QUALIFY filters on one")
                } else {
                    error
                });
            }
            Clause::Having => bail!(Invalid, "a window function cannot be used in HAVING"),
            Clause::Select | Clause::Qualify | Clause::OrderBy => {}
        }
        if matches!(function_kind(&call.name), Some(FunctionKind::Scalar | FunctionKind::Table)) {
            bail!(
                Invalid,
                "{} is not a window function or an aggregate, so it takes no OVER",
                call.name
            );
        }
        if call.filter.is_some() && function_kind(&call.name) == Some(FunctionKind::Window) {
            bail!(Invalid, "{} is not an aggregate, so it takes no FILTER", call.name);
        }
        Ok(())
    }

    /// Queues a `Window` operator for the call, and returns a reference to its result.
    pub(super) fn window_call(
        &mut self,
        call: &FunctionCall,
        window: &WindowClause,
    ) -> Result<Expr> {
        self.check_window_call(call)?;
        let window = self.complete_window(window)?;
        // A `lag` or `lead` among the arguments borrows this window, without its frame.
        let enclosing =
            self.level().enclosing_window.replace(WindowClause { frame: None, ..window.clone() });
        let args = self.aggregate_arguments(call)?;
        let mut function = if call.order_by.is_empty() {
            WindowCall::bind(&call.name, args, call.distinct, call.ignore_nulls, self.dialect)?
        } else {
            WindowCall::of_aggregate(self.ordered_aggregate(call, args)?)
        };
        self.level().enclosing_window = None;
        function.filter = self.call_filter(call)?;

        let mut partition_by = Vec::new();
        for key in &window.partition_by {
            partition_by.push(self.window_key(key)?);
        }
        partition_by.retain(|key| key.as_literal().is_none());
        let mut order_by = Vec::new();
        for key in &window.order_by {
            order_by
                .push(SortKey { expr: self.window_key(&key.value)?, order: self.sort_order(key) });
        }
        let frame = self.frame(&window, &order_by)?;
        if function.distinct && frame.exclude != FrameExclusion::NoOthers {
            bail!(Unsupported, "DISTINCT cannot be used over a frame with EXCLUDE");
        }
        let level = self.level();
        level.enclosing_window = enclosing;
        // A call that is written twice is computed once.
        if !function.args.iter().any(Expr::is_random) {
            for pending in &level.pending.operators {
                if let Operator::Window(known) = &pending.operator
                    && known.partition_by == partition_by
                    && known.order_by == order_by
                    && known
                        .functions
                        .iter()
                        .any(|(_, call, over)| *call == function && *over == frame)
                {
                    return Ok(pending.result.expr());
                }
            }
        }
        let (result, operator) = window_operator(function, partition_by, order_by, frame);
        level.pending.operators.push(PendingOperator {
            result: result.clone(),
            operator,
            subquery: None,
        });
        Ok(result.expr())
    }

    /// Binds a key of PARTITION BY or ORDER BY. A random one is computed once for each place where
    /// it is written, so all the users of a named window see the same values.
    fn window_key(&mut self, key: &Expression) -> Result<Expr> {
        if let Some(column) = self.level().random_keys.get(&key.position) {
            return Ok(column.clone());
        }
        let value = self.expression(key)?;
        if !value.is_random() {
            return Ok(value);
        }
        let column = self.computed_column("key", value);
        self.level().random_keys.insert(key.position, column.clone());
        Ok(column)
    }

    /// Fills in what a window leaves to the one that it names.
    fn complete_window(&mut self, window: &WindowClause) -> Result<WindowClause> {
        let named = &self.level().windows;
        let mut window = window.clone();
        // A chain of more windows than there are must be a cycle.
        for _ in 0..=named.len() {
            let Some(name) = window.base.take() else { return Ok(window) };
            let Some((_, base)) = named.iter().find(|(known, _)| known.text == name.text) else {
                let error = error!(NotFound, "there is no window {}", name.text).at(name.position);
                return Err(
                    error.suggesting(&name.text, named.iter().map(|(known, _)| &known.text))
                );
            };
            let base = base.clone();
            window = WindowClause {
                base: base.base,
                partition_by: if window.partition_by.is_empty() {
                    base.partition_by
                } else {
                    window.partition_by
                },
                order_by: if window.order_by.is_empty() { base.order_by } else { window.order_by },
                frame: window.frame.or(base.frame),
            };
        }
        bail!(Invalid, "the window is defined in terms of itself")
    }

    /// The window's frame. By default it is the whole partition or, with ORDER BY, the rows up to
    /// the current one and its peers.
    fn frame(&mut self, window: &WindowClause, order_by: &[SortKey]) -> Result<FrameSpec> {
        let Some(frame) = &window.frame else {
            return Ok(match order_by {
                [] => FrameSpec::WHOLE,
                _ => FrameSpec { unit: FrameUnit::Range, ..FrameSpec::RUNNING },
            });
        };
        if frame.unit == FrameUnit::Groups && order_by.is_empty() {
            bail!(Invalid, "a frame of GROUPS needs ORDER BY");
        }
        // In Hive, values that are not numbers or times are either equal or further apart than any
        // offset.
        let is_discrete =
            |key: &SortKey| key.expr.data_type.is_text() || key.expr.data_type == DataType::Boolean;
        let has_no_distance = frame.unit == FrameUnit::Range
            && order_by.iter().all(is_discrete)
            && (order_by.is_empty() || self.dialect.on_ambiguity == OnAmbiguity::Accept);
        let mut bound = |bound: &WindowBound, edge: FrameEdge| -> Result<FrameBound> {
            // An offset that is finer than the key is rounded so that the frame shrinks.
            let is_following = matches!(bound, WindowBound::Following(_));
            let rounding = match (edge, is_following) {
                (FrameEdge::Start, true) | (FrameEdge::End, false) => OffsetRounding::Up,
                (FrameEdge::Start, false) | (FrameEdge::End, true) => OffsetRounding::Down,
            };
            let amount = match bound {
                WindowBound::Unbounded => return Ok(FrameBound::Unbounded),
                WindowBound::Preceding(amount) | WindowBound::Following(amount)
                    if !has_no_distance =>
                {
                    amount
                }
                _ => return Ok(FrameBound::CurrentRow),
            };
            let (value, data_type) = self.constant(amount, "the offset of a frame")?;
            let is_months = data_type == DataType::IntervalYearMonth;
            let offset = self
                .frame_offset(value, data_type, frame.unit, order_by, rounding)
                .at(amount.position)?;
            Ok(match offset.as_int() {
                Some(months) if is_months => {
                    FrameBound::MonthsAway(if is_following { months } else { -months } as i64)
                }
                _ if is_following => FrameBound::Following(offset),
                _ => FrameBound::Preceding(offset),
            })
        };
        Ok(FrameSpec {
            unit: frame.unit,
            start: bound(&frame.start, FrameEdge::Start)?,
            end: bound(&frame.end, FrameEdge::End)?,
            exclude: frame.exclude,
        })
    }

    /// In the form that [`FrameBound`] describes. As in Hive, a plain number is days for a DATE
    /// key, and seconds for a TIMESTAMP.
    fn frame_offset(
        &self,
        value: Scalar,
        data_type: DataType,
        unit: FrameUnit,
        order_by: &[SortKey],
        rounding: OffsetRounding,
    ) -> Result<Scalar> {
        if value.as_int().is_some_and(|value| value < 0)
            || value.as_float().is_some_and(|value| value < 0.0 || value.is_nan())
        {
            bail!(Invalid, "the offset of a frame cannot be negative");
        }
        let key = match (unit, order_by) {
            (FrameUnit::Rows | FrameUnit::Groups, _) => &DataType::BigInt,
            (FrameUnit::Range, [key]) => &key.expr.data_type,
            (FrameUnit::Range, _) => {
                bail!(Invalid, "RANGE with an offset needs exactly one ORDER BY key")
            }
        };
        let converted = |to: DataType| {
            Expr::literal(value.clone(), data_type.clone()).cast(&to).evaluate_constant()
        };
        let offset = match (key, &data_type, value.as_int()) {
            (DataType::Timestamp, DataType::IntervalDayTime, _)
            | (DataType::Date | DataType::Timestamp, DataType::IntervalYearMonth, _) => value,
            (DataType::Timestamp, _, Some(seconds)) if data_type.is_integer() => {
                Scalar::Int(seconds * i128::from(NANOS_PER_SECOND))
            }
            (DataType::Date, DataType::IntervalDayTime, Some(nanos)) => {
                let day = i128::from(NANOS_PER_DAY);
                Scalar::Int(
                    nanos / day + i128::from(rounding == OffsetRounding::Up && nanos % day > 0),
                )
            }
            _ if data_type.is_integer() && (key.is_integer() || *key == DataType::Date) => value,
            _ if data_type.is_numeric() && key.is_floating() => converted(DataType::Double)?,
            _ if unit == FrameUnit::Range
                && data_type.is_numeric()
                && (key.is_numeric() || *key == DataType::Date) =>
            {
                let scale = if let DataType::Decimal { scale, .. } = key { *scale } else { 0 };
                round_to_scale(
                    Expr::literal(value.clone(), data_type.clone()),
                    scale,
                    rounding,
                    self.dialect,
                )?
            }
            _ if unit != FrameUnit::Range => {
                bail!(Invalid, "the offset of ROWS or GROUPS must be a whole number")
            }
            _ => {
                let error = error!(
                    Invalid,
                    "RANGE cannot have an offset of type {data_type} from a key of type {key}"
                );
                return Err(error.with_hint(
                    "ROWS counts rows, and RANGE with CURRENT ROW takes in the rows with an equal \
                     key",
                ));
            }
        };
        if offset.is_null() {
            bail!(Invalid, "the offset of a frame is NULL or too large");
        }
        Ok(offset)
    }
}

/// The constant `exact` as a decimal with `scale` places.
fn round_to_scale(
    exact: Expr,
    scale: u8,
    rounding: OffsetRounding,
    dialect: Dialect,
) -> Result<Scalar> {
    let decimal = DataType::Decimal { precision: DataType::MAX_PRECISION, scale };
    // A cast rounds to the nearest. If that went the wrong way, the last digit is corrected.
    let nearest = exact.clone().cast(&decimal).evaluate_constant()?;
    let (wrong_way, correction) = match rounding {
        OffsetRounding::Up => (Comparison::Less, 1),
        OffsetRounding::Down => (Comparison::Greater, -1),
    };
    let is_wrong =
        coercion::compare(wrong_way, Expr::literal(nearest.clone(), decimal), exact, dialect)?
            .evaluate_constant()?;
    Ok(match nearest.as_int() {
        Some(digits) if is_wrong.as_bool() == Some(true) => Scalar::Int(digits + correction),
        _ => nearest,
    })
}
