//! Decides whether a term follows from others that are known to be true, as `x > 0` follows from
//! `x = y AND y > 10`.
//!
//! The test is sound but not complete: it may miss an implication, which only leaves a view unused.

use std::ops::{Bound, RangeBounds};

use hashbrown::HashSet;

use crate::expr::{Expr, Field, Op};
use crate::optimizer::terms::strict_columns;
use crate::plan::Renaming;
use crate::sql::Comparison;
use crate::types::Scalar;

/// Columns that hold the very same values, so that one can stand in for another.
#[derive(Default)]
pub struct Equivalences {
    /// Each column's stand-in, which is the same for all of a class.
    representatives: Renaming,
}

impl Equivalences {
    pub fn of<'e>(terms: impl IntoIterator<Item = &'e Expr>) -> Self {
        let mut representatives = Renaming::new();
        for (a, b) in terms.into_iter().filter_map(identical_columns) {
            let [a, b] = [a, b].map(|field| {
                representatives.entry(field.id).or_insert_with(|| field.clone()).clone()
            });
            for representative in
                representatives.values_mut().filter(|representative| **representative == b)
            {
                representative.clone_from(&a);
            }
        }
        Self { representatives }
    }

    /// The same for any two expressions that differ only in equivalent columns.
    pub fn canonical(&self, expr: &Expr) -> Expr {
        expr.renamed(&self.representatives)
    }
}

/// The two columns, if the term makes them interchangeable. Equal floating-point columns are not:
/// the two zeros are equal and yet differ, and so may nested values that hold them.
fn identical_columns(term: &Expr) -> Option<(&Field, &Field)> {
    let (Op::Compare(Comparison::Equal), [a, b]) = (&term.op, &term.args[..]) else { return None };
    let is_exact =
        a.data_type == b.data_type && !a.data_type.is_floating() && !a.data_type.is_nested();
    a.as_column().zip(b.as_column()).filter(|_| is_exact)
}

/// Terms that are known to be true, each in canonical form, and each comparison both ways round.
pub struct Premises<'e> {
    equivalences: &'e Equivalences,
    terms: HashSet<Expr>,
}

impl<'e> Premises<'e> {
    pub fn new<'t>(
        equivalences: &'e Equivalences,
        terms: impl IntoIterator<Item = &'t Expr>,
    ) -> Self {
        let terms = terms.into_iter().map(|term| equivalences.canonical(term));
        Self {
            equivalences,
            terms: terms.flat_map(|term| flipped(&term).into_iter().chain([term])).collect(),
        }
    }

    /// Whether the term is one of the premises, in some spelling.
    pub fn has(&self, term: &Expr) -> bool {
        self.terms.contains(&self.equivalences.canonical(term))
    }

    /// Whether the term follows from one of the premises. `true` is certain.
    pub fn imply(&self, term: &Expr) -> bool {
        let term = self.equivalences.canonical(term);
        self.terms.contains(&term) || self.terms.iter().any(|premise| implies(premise, &term))
    }
}

/// `b > a` for `a < b`.
fn flipped(term: &Expr) -> Option<Expr> {
    let (Op::Compare(comparison), [a, b]) = (&term.op, &term.args[..]) else { return None };
    Some(b.clone().compare(comparison.flipped(), a.clone()))
}

/// Knows two rules: a premise that rejects NULL implies IS NOT NULL, and a set of values implies
/// any wider one.
fn implies(premise: &Expr, term: &Expr) -> bool {
    if term.op == Op::Not && term.args[0].op == Op::IsNull {
        return term.args[0].args[0]
            .as_column()
            .is_some_and(|field| strict_columns(premise).contains(&field.id));
    }
    let Some((premise_subject, known)) = AllowedValues::by(premise) else { return false };
    let Some((term_subject, wanted)) = AllowedValues::by(term) else { return false };
    premise_subject == term_subject && known.is_within(&wanted)
}

/// The values of an expression for which a comparison with constants is true.
enum AllowedValues<'e> {
    Listed(&'e [Scalar]),
    Between(Bound<&'e Scalar>, Bound<&'e Scalar>),
}

impl<'e> AllowedValues<'e> {
    /// The expression that the term compares with constants, and the values of it that pass.
    fn by(term: &'e Expr) -> Option<(&'e Expr, Self)> {
        let subject = term
            .args
            .first()
            .filter(|arg| !arg.data_type.is_floating() && !arg.data_type.is_nested())?;
        let comparison = match &term.op {
            Op::In(list) if !list.contains(&Scalar::Null) => {
                return Some((subject, Self::Listed(list)));
            }
            Op::Compare(comparison) => comparison,
            _ => return None,
        };
        let value = term.args[1].as_literal().filter(|value| !value.is_null())?;
        let allowed = match comparison {
            Comparison::Equal => Self::Listed(std::slice::from_ref(value)),
            Comparison::Less => Self::Between(Bound::Unbounded, Bound::Excluded(value)),
            Comparison::LessOrEqual => Self::Between(Bound::Unbounded, Bound::Included(value)),
            Comparison::Greater => Self::Between(Bound::Excluded(value), Bound::Unbounded),
            Comparison::GreaterOrEqual => Self::Between(Bound::Included(value), Bound::Unbounded),
            Comparison::NotEqual | Comparison::NullSafeEqual => return None,
        };
        Some((subject, allowed))
    }

    fn contains(&self, value: &Scalar) -> bool {
        match *self {
            Self::Listed(values) => values.binary_search(value).is_ok(),
            Self::Between(lower, upper) => (lower, upper).contains(value),
        }
    }

    fn is_within(&self, wider: &Self) -> bool {
        let is_inside = |own: Bound<&Scalar>, other: Bound<&Scalar>| match own {
            Bound::Unbounded => other == Bound::Unbounded,
            Bound::Included(value) | Bound::Excluded(value) => {
                own == other || wider.contains(value)
            }
        };
        match (self, wider) {
            (Self::Listed(values), _) => values.iter().all(|value| wider.contains(value)),
            (&Self::Between(lower, upper), &Self::Between(wider_lower, wider_upper)) => {
                is_inside(lower, wider_lower) && is_inside(upper, wider_upper)
            }
            (Self::Between(..), Self::Listed(_)) => false,
        }
    }
}
