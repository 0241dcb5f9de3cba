//! Folds constants and puts expressions in one simple form, which the other rewrites look for.
//!
//! In that form NOT is pushed inward, a constant is on the right of its comparison, and an OR has
//! no common factor. An expression whose folding fails is left alone: it may be in a branch that no
//! row takes.

use hashbrown::{HashMap, HashSet};

use super::context::PassContext;
use super::estimate::keeps_form;
use super::terms::without_repeats;
use crate::base::error::Result;
use crate::expr::{Expr, Op};
use crate::plan::{Operator, Plan};
use crate::sql::Comparison;
use crate::types::parse::NANOS_PER_DAY;
use crate::types::{DataType, Scalar};

/// Simplifies every expression in the plan. This is safe because each rule keeps an expression's
/// value, or for a condition, whether it is true.
pub fn simplify_expressions(mut plan: Plan, _: &mut PassContext) -> Result<Plan> {
    plan.for_each_operator(&mut |operator| {
        let is_condition = matches!(operator, Operator::Filter(_) | Operator::Join(_));
        for expr in operator.expressions_mut().filter(|expr| !expr.args.is_empty()) {
            let original = std::mem::replace(expr, Expr::boolean(true));
            *expr = if is_condition { simplify_condition(original) } else { simplify(original) };
        }
        if let Operator::Join(join) = operator {
            join.condition = join.condition.drain(..).flat_map(Expr::conjuncts).collect();
        }
    });
    Ok(plan)
}

pub fn simplify(expr: Expr) -> Expr {
    expr.transform(&mut simplify_node)
}

/// For an expression of which it matters only whether it is true, so that NULL is as good as FALSE.
pub fn simplify_condition(condition: Expr) -> Expr {
    fn nulls_as_false(expr: Expr) -> Expr {
        match expr.op {
            Op::And | Op::Or => simplify_node(Expr {
                args: expr.args.into_iter().map(nulls_as_false).collect(),
                ..expr
            }),
            _ if is_null(&expr) => Expr::boolean(false),
            _ => expr,
        }
    }
    nulls_as_false(simplify(condition))
}

fn is_null(expr: &Expr) -> bool {
    expr.as_literal().is_some_and(Scalar::is_null)
}

/// The value of a TRUE or FALSE literal.
fn truth(expr: &Expr) -> Option<bool> {
    expr.as_literal()?.as_bool()
}

/// Simplifies an expression whose arguments are simple already.
fn simplify_node(mut expr: Expr) -> Expr {
    if matches!(expr.op, Op::Column(_) | Op::Literal(_)) {
        return expr;
    }
    expr = expr.folded();
    match expr.op {
        Op::And => conjunction(expr.args),
        Op::Or => disjunction(expr.args),
        Op::Not => negation(expr.args.remove(0)),
        Op::Compare(comparison) => {
            let right = expr.args.remove(1);
            let left = expr.args.remove(0);
            match left.as_literal() {
                Some(_) => compared(right, comparison.flipped(), left),
                None => compared(left, comparison, right),
            }
        }
        Op::In(list) => listed(expr.args.remove(0), list.to_vec()),
        Op::Case => case(expr),
        Op::Coalesce => coalesce(expr),
        Op::Arithmetic(_) if expr.args.iter().any(is_null) => Expr::null(expr.data_type),
        _ => expr,
    }
}

fn conjunction(terms: Vec<Expr>) -> Expr {
    if terms.iter().any(|term| truth(term) == Some(false)) {
        return Expr::boolean(false);
    }
    Expr::all(without_repeats(terms.into_iter().flat_map(Expr::conjuncts).collect()))
}

fn disjunction(terms: Vec<Expr>) -> Expr {
    if terms.iter().any(|term| truth(term) == Some(true)) {
        return Expr::boolean(true);
    }
    let flat = Expr::any(terms);
    if flat.op != Op::Or {
        return flat;
    }
    factored(gather_lists(without_repeats(flat.args)))
}

/// `x = 1 OR x = 2` is `x IN (1, 2)`.
fn gather_lists(terms: Vec<Expr>) -> Vec<Expr> {
    fn constants(term: &Expr) -> Option<&[Scalar]> {
        let constants = match &term.op {
            Op::Compare(Comparison::Equal) => std::slice::from_ref(term.args[1].as_literal()?),
            Op::In(list) => list,
            _ => return None,
        };
        (!term.args[0].data_type.is_nested() && !term.is_volatile()).then_some(constants)
    }
    let mut lists: HashMap<Expr, Vec<Scalar>> = HashMap::new();
    for (term, constants) in terms.iter().filter_map(|term| Some((term, constants(term)?))) {
        lists.entry(term.args[0].clone()).or_default().extend_from_slice(constants);
    }
    // The first term on a value takes its whole list, and the later ones are dropped.
    let gathered = |term: Expr| match constants(&term) {
        Some(_) => lists.remove_entry(&term.args[0]).map(|(value, mut list)| {
            list.sort();
            list.dedup();
            listed(value, list)
        }),
        None => Some(term),
    };
    terms.into_iter().filter_map(gathered).collect()
}

/// `(a AND b) OR (a AND c)` is `a AND (b OR c)`. A factor that can fail stays behind the terms that
/// may guard it.
fn factored(alternatives: Vec<Expr>) -> Expr {
    fn factors(alternative: &Expr) -> &[Expr] {
        if alternative.op == Op::And {
            &alternative.args
        } else {
            std::slice::from_ref(alternative)
        }
    }
    let mut common: Vec<Expr> = factors(&alternatives[0]).to_vec();
    for alternative in &alternatives[1..] {
        let present: HashSet<&Expr> = factors(alternative).iter().collect();
        common.retain(|factor| {
            present.contains(factor) && !factor.is_volatile() && !factor.can_fail()
        });
    }
    if common.is_empty() || alternatives.len() == 1 {
        return Expr::any(alternatives);
    }
    let is_common: HashSet<&Expr> = common.iter().collect();
    let rest = |alternative: Expr| {
        Expr::all(alternative.conjuncts().into_iter().filter(|term| !is_common.contains(term)))
    };
    let rest = disjunction(alternatives.into_iter().map(rest).collect());
    drop(is_common);
    Expr::all(common.into_iter().chain([rest]))
}

/// Values are totally ordered, NaN included, so every comparison but `<=>` has an opposite.
fn negation(mut expr: Expr) -> Expr {
    let opposite = match expr.op {
        Op::Not => return expr.args.remove(0),
        Op::And => return disjunction(expr.args.into_iter().map(negation).collect()),
        Op::Or => return conjunction(expr.args.into_iter().map(negation).collect()),
        Op::Literal(_) => return truth(&expr).map_or(expr, |value| Expr::boolean(!value)),
        Op::Compare(Comparison::Equal) => Comparison::NotEqual,
        Op::Compare(Comparison::NotEqual) => Comparison::Equal,
        Op::Compare(Comparison::Less) => Comparison::GreaterOrEqual,
        Op::Compare(Comparison::LessOrEqual) => Comparison::Greater,
        Op::Compare(Comparison::Greater) => Comparison::LessOrEqual,
        Op::Compare(Comparison::GreaterOrEqual) => Comparison::Less,
        _ => return expr.negated(),
    };
    Expr { op: Op::Compare(opposite), ..expr }
}

/// A comparison whose constant, if it has one, is on the right.
fn compared(mut left: Expr, comparison: Comparison, right: Expr) -> Expr {
    let Some(constant) = right.as_literal() else { return left.compare(comparison, right) };
    match (comparison, constant) {
        (Comparison::NullSafeEqual, Scalar::Null) => left.null_test(),
        (_, Scalar::Null) => Expr::null(DataType::Boolean),
        (Comparison::Equal, Scalar::Bool(true)) | (Comparison::NotEqual, Scalar::Bool(false)) => {
            left
        }
        (Comparison::Equal, Scalar::Bool(false)) | (Comparison::NotEqual, Scalar::Bool(true)) => {
            negation(left)
        }
        _ => match before_cast(&left, constant) {
            Some(constant) => {
                let value = left.args.remove(0);
                let constant = Expr::literal(constant, value.data_type.clone());
                compared(value, comparison, constant)
            }
            None => left.compare(comparison, right),
        },
    }
}

/// `value IN (list)`.
fn listed(mut value: Expr, mut list: Vec<Scalar>) -> Expr {
    if list.len() == 1 && !value.data_type.is_nested() {
        let constant = Expr::literal(list.remove(0), value.data_type.clone());
        return compared(value, Comparison::Equal, constant);
    }
    match list.iter().map(|constant| before_cast(&value, constant)).collect() {
        Some(list) if value.is_cast() => listed(value.args.remove(0), list),
        _ => Expr::new(Op::In(list.into()), vec![value], DataType::Boolean),
    }
}

/// The value that `cast` turns into `constant`, if the cast keeps all values apart and in order.
/// Comparing with that instead leaves a bare column, which a scan can test against its bounds and
/// buckets.
fn before_cast(cast: &Expr, constant: &Scalar) -> Option<Scalar> {
    let from = &cast.args.first().filter(|_| cast.is_cast())?.data_type;
    let to = &cast.data_type;
    // The greatest value of an exact type, in units of its last digit, and its scale.
    let extent = |data_type: &DataType| match data_type {
        DataType::Decimal { precision, scale } => {
            Some((10i128.pow((*precision).into()) - 1, u32::from(*scale)))
        }
        _ => data_type.integer_range().map(|(_, greatest)| (greatest.into(), 0)),
    };
    let divided = |value: i128, unit: i128| (value % unit == 0).then_some(value / unit);
    match constant {
        Scalar::Text(text) if keeps_form(from, to) => match from {
            DataType::Varchar(length) | DataType::Char(length)
                if text.len() <= *length as usize && !text.ends_with(b" ") =>
            {
                Some(constant.clone())
            }
            _ => None,
        },
        Scalar::Int(value) if (from, to) == (&DataType::Date, &DataType::Timestamp) => {
            divided(*value, NANOS_PER_DAY.into()).map(Scalar::Int)
        }
        Scalar::Int(value) => {
            let (greatest, scale) = extent(from)?;
            let (room, new_scale) = extent(to)?;
            let unit = 10i128.pow(new_scale.checked_sub(scale)?);
            let fits = greatest.checked_mul(unit)? <= room;
            divided(*value, unit).filter(|value| fits && value.abs() <= greatest).map(Scalar::Int)
        }
        // A double holds every INT exactly.
        Scalar::Float(value) if *to == DataType::Double && value.fract() == 0.0 => {
            let (_, greatest) = from.integer_range().filter(|_| *from != DataType::BigInt)?;
            (value.abs() <= greatest as f64).then_some(Scalar::Int(*value as i128))
        }
        _ => None,
    }
}

/// Drops the branches that are never taken. The arguments are pairs of a condition and a value,
/// then the ELSE.
fn case(expr: Expr) -> Expr {
    let mut kept = Vec::new();
    let mut args = expr.args.into_iter();
    while let Some(first) = args.next() {
        match args.next() {
            Some(value) if truth(&first) == Some(true) => {
                kept.push(value);
                break;
            }
            Some(_) if first.as_literal().is_some() => {}
            Some(value) => kept.extend([first, value]),
            None => kept.push(first),
        }
    }
    if kept.len() == 1 {
        kept.remove(0).cast(&expr.data_type)
    } else {
        Expr::new(Op::Case, kept, expr.data_type)
    }
}

/// Drops the NULL constants, and all that follows any other constant.
fn coalesce(mut expr: Expr) -> Expr {
    expr.args.retain(|arg| !is_null(arg));
    if let Some(constant) = expr.args.iter().position(|arg| arg.as_literal().is_some()) {
        expr.args.truncate(constant + 1);
    }
    match expr.args.len() {
        0 => Expr::null(expr.data_type),
        1 => expr.args.remove(0).cast(&expr.data_type),
        _ => expr,
    }
}
