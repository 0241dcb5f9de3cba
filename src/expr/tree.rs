//! The expression tree: typed, with every cast explicit, and with no subqueries, which are joins.

use std::collections::BTreeSet;
use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::decimal;
use super::function::Function;
use crate::base::dialect::OnLoss;
use crate::sql::{Arithmetic, Comparison};
use crate::types::{DataType, Scalar};

pub type BoundFunction = Function<Lambda>;

/// `(parameters) -> body`
#[derive(Clone, Debug, PartialEq)]
pub struct Lambda {
    pub parameters: Vec<Field>,
    pub body: Expr,
}

/// Names a column wherever it goes in a plan, so that moving an operator renumbers nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ColumnId(u64);

pub type ColumnSet = BTreeSet<ColumnId>;

/// A column of a plan. Its id is its identity; the name is for people.
#[derive(Clone, Debug)]
pub struct Field {
    pub id: ColumnId,
    pub name: Arc<str>,
    pub data_type: DataType,
}

impl Field {
    /// A column distinct from every other. Later columns have greater ids.
    pub fn new(name: impl Into<Arc<str>>, data_type: DataType) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        Self { id: ColumnId(NEXT_ID.fetch_add(1, Relaxed)), name: name.into(), data_type }
    }

    /// The column at `place` in the input of a lambda. It is the same in every lambda, so that those
    /// that compute the same are equal.
    pub(super) fn placeholder(
        place: usize,
        name: impl Into<Arc<str>>,
        data_type: DataType,
    ) -> Self {
        Self { id: ColumnId(u64::MAX - place as u64), name: name.into(), data_type }
    }

    /// A new column with this one's name and type.
    pub fn fresh_copy(&self) -> Self {
        Self::new(self.name.clone(), self.data_type.clone())
    }

    pub fn expr(&self) -> Expr {
        Expr::new(Op::Column(self.clone()), Vec::new(), self.data_type.clone())
    }
}

impl PartialEq for Field {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl Eq for Field {}

impl Hash for Field {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.id.hash(state);
    }
}

/// Equal expressions have equal values on every row, unless they are [volatile](Expr::is_volatile).
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Expr {
    pub op: Op,
    pub args: Vec<Expr>,
    pub data_type: DataType,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Column(Field),
    Literal(Literal),
    /// Converts its argument to the expression's type.
    Cast(Conversion),
    /// Two arguments of one type.
    Compare(Comparison),
    /// Two numbers of one kind: integers, floating-point numbers, or decimals of any scales.
    /// Overflow is an error.
    Arithmetic(Arithmetic),
    /// Two or more arguments, in three-valued logic.
    And,
    Or,
    Not,
    IsNull,
    /// Whether the argument is among constants of its own type, which are ascending, distinct and
    /// may include NULL.
    In(Arc<[Scalar]>),
    /// `condition, value, condition, value, ..., otherwise`. A value is computed only for the rows
    /// that take it.
    Case,
    /// The first argument that is not NULL.
    Coalesce,
    Call(BoundFunction),
}

/// How a cast treats a value that it cannot keep.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Conversion {
    pub kind: CastKind,
    pub on_loss: OnLoss,
    pub style: CastStyle,
}

impl Conversion {
    /// `TRY_CAST`. Every cast that can lose nothing is this one too, so that equal casts compare
    /// equal.
    pub const TRY: Self =
        Self { kind: CastKind::Try, on_loss: OnLoss::Fail, style: CastStyle::Own };
}

/// Whose values a cast gives. All but `Own` are those of an imitated engine, for one pair of types.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CastStyle {
    Own,
    /// A decimal becomes text without its trailing zeros.
    TrimmedDecimal,
    /// Only spaces may surround the text of a decimal.
    SpacedDecimal,
    /// A timestamp's seconds wrap to fit an integer type.
    WrappedSeconds,
    /// Any text but the empty string is true.
    NonEmpty,
    /// Text is read by `java.sql.Timestamp`.
    SqlTimestamp,
    /// Text is read as a date whose fields may roll over.
    RolledDate,
    /// Like `RolledDate`, in Java's older calendar, and whatever follows the day is ignored.
    LeadingDate,
    /// Spark's, for any pair of types, and for the items of collections.
    Spark,
    SparkAnsi,
}

impl CastStyle {
    pub fn is_sparks(self) -> bool {
        matches!(self, Self::Spark | Self::SparkAnsi)
    }
}

/// Where a cast came from, which settles what counts as a loss.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum CastKind {
    /// `CAST`. It may drop a fraction or a time of day, and text that spells no value is NULL.
    Written,
    /// `TRY_CAST`: NULL wherever `CAST` loses the value.
    Try,
    /// Added by a typing rule. It may only round, to a decimal's scale or a floating-point type's
    /// width.
    Implicit,
    /// Like `Implicit`, on the way into a table's column.
    Stored { column: Arc<str> },
    /// Like `Implicit`, but a function that takes a date also takes the date of a time.
    Argument,
}

impl CastKind {
    pub fn is_implicit(&self) -> bool {
        !matches!(self, Self::Written | Self::Try)
    }
}

/// A constant. Unlike in a [`Scalar`], 0.0 and -0.0 differ.
#[derive(Clone, Debug)]
pub struct Literal(pub Scalar);

impl PartialEq for Literal {
    fn eq(&self, other: &Self) -> bool {
        self.0.is_identical(&other.0)
    }
}

impl Eq for Literal {}

impl Hash for Literal {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.hash(state);
    }
}

/// Constructors for arguments whose types are right already. Those that coerce are in `coercion`.
impl Expr {
    pub fn new(op: Op, args: Vec<Expr>, data_type: DataType) -> Self {
        Self { op, args, data_type }
    }

    pub fn literal(value: impl Into<Scalar>, data_type: DataType) -> Self {
        Self::new(Op::Literal(Literal(value.into())), Vec::new(), data_type)
    }

    pub fn null(data_type: DataType) -> Self {
        Self::literal(Scalar::Null, data_type)
    }

    pub fn boolean(value: bool) -> Self {
        Self::literal(value, DataType::Boolean)
    }

    /// A cast for values that are known to fit. One that did not would become NULL.
    pub fn cast(self, to: &DataType) -> Self {
        if self.data_type == *to {
            self
        } else {
            Self::new(Op::Cast(Conversion::TRY), vec![self], to.clone())
        }
    }

    pub fn compare(self, comparison: Comparison, other: Expr) -> Self {
        Self::new(Op::Compare(comparison), vec![self, other], DataType::Boolean)
    }

    pub fn negated(self) -> Self {
        Self::new(Op::Not, vec![self], DataType::Boolean)
    }

    pub fn null_test(self) -> Self {
        Self::new(Op::IsNull, vec![self], DataType::Boolean)
    }

    /// AND of any number of terms; TRUE of none.
    pub fn all(terms: impl IntoIterator<Item = Expr>) -> Self {
        Self::connect(Op::And, terms, true)
    }

    /// OR of any number of terms; FALSE of none.
    pub fn any(terms: impl IntoIterator<Item = Expr>) -> Self {
        Self::connect(Op::Or, terms, false)
    }

    /// Joins terms by AND or OR. `identity` is the constant that changes nothing: TRUE for AND, and
    /// FALSE for OR.
    fn connect(op: Op, terms: impl IntoIterator<Item = Expr>, identity: bool) -> Self {
        let mut args: Vec<_> =
            terms.into_iter().flat_map(|term| term.terms_of(&op, identity)).collect();
        match args.len() {
            0 => Self::boolean(identity),
            1 => args.remove(0),
            _ => Self::new(op, args, DataType::Boolean),
        }
    }

    /// The terms of this expression, seen as an AND or an OR. The `identity` has none.
    fn terms_of(self, op: &Op, identity: bool) -> Vec<Expr> {
        match self.as_literal() {
            Some(value) if value.as_bool() == Some(identity) => Vec::new(),
            _ if self.op == *op => self.args,
            _ => vec![self],
        }
    }
}

/// Inspection and rewriting.
impl Expr {
    pub fn as_column(&self) -> Option<&Field> {
        if let Op::Column(field) = &self.op { Some(field) } else { None }
    }

    /// The column, if the expression is one, perhaps under casts that change neither its values nor
    /// their form.
    pub fn as_unchanged_column(&self) -> Option<&Field> {
        let [from] = &self.args[..] else { return self.as_column() };
        let changes_nothing = self.is_cast() && from.data_type.widens_in_place_to(&self.data_type);
        if changes_nothing { from.as_unchanged_column() } else { None }
    }

    pub fn is_cast(&self) -> bool {
        matches!(self.op, Op::Cast(_))
    }

    pub fn as_literal(&self) -> Option<&Scalar> {
        if let Op::Literal(Literal(value)) = &self.op { Some(value) } else { None }
    }

    /// The terms of an AND; none for TRUE.
    pub fn conjuncts(self) -> Vec<Expr> {
        self.terms_of(&Op::And, true)
    }

    /// This expression and all within it, each before its arguments.
    pub fn nodes(&self) -> impl Iterator<Item = &Expr> {
        let mut pending = vec![self];
        std::iter::from_fn(move || {
            let expr = pending.pop()?;
            // Reversed, so that the first argument is popped first.
            pending.extend(expr.args.iter().rev());
            Some(expr)
        })
    }

    /// The columns read, once per mention.
    pub fn fields(&self) -> impl Iterator<Item = &Field> {
        self.nodes().filter_map(Expr::as_column)
    }

    pub fn columns(&self) -> ColumnSet {
        self.fields().map(|field| field.id).collect()
    }

    pub fn reads_only(&self, columns: &ColumnSet) -> bool {
        self.fields().all(|field| columns.contains(&field.id))
    }

    /// Whether computing it twice may give two answers, as with `rand()`.
    pub fn is_volatile(&self) -> bool {
        self.nodes().any(|expr| matches!(&expr.op, Op::Call(function) if function.is_volatile()))
    }

    /// Whether it calls a [random](BoundFunction::is_random) function.
    pub fn is_random(&self) -> bool {
        self.nodes().any(|expr| matches!(&expr.op, Op::Call(function) if function.is_random()))
    }

    /// Rewrites every node, arguments first.
    pub fn transform(mut self, rewrite: &mut dyn FnMut(Expr) -> Expr) -> Expr {
        self.args = self.args.into_iter().map(|arg| arg.transform(rewrite)).collect();
        rewrite(self)
    }

    /// Replaces each column for which `replacement` has an expression.
    pub fn substitute(&mut self, replacement: &dyn Fn(&Field) -> Option<Expr>) {
        match self.as_column().and_then(replacement) {
            Some(expr) => *self = expr,
            None => {
                for arg in &mut self.args {
                    arg.substitute(replacement);
                }
            }
        }
    }
}

/// Failures and losses.
impl Expr {
    /// Whether some value of its columns makes it an error, as an integer overflow does.
    pub fn can_fail(&self) -> bool {
        self.nodes().any(Expr::can_itself_fail)
    }

    /// Whether this node can fail, whatever its arguments do.
    pub fn can_itself_fail(&self) -> bool {
        match &self.op {
            Op::Arithmetic(op) if self.data_type.is_integer() => *op != Arithmetic::Remainder,
            Op::Arithmetic(op) => decimal::can_overflow(
                *op,
                [&self.args[0].data_type, &self.args[1].data_type],
                &self.data_type,
            ),
            Op::Cast(conversion) => {
                conversion.kind != CastKind::Try && conversion.on_loss == OnLoss::Fail
            }
            Op::Call(function) => function.can_fail(),
            _ => false,
        }
    }

    /// Whether it calls a function whose results depend on its earlier calls, as those of
    /// `rand(seed)` do.
    pub fn is_stateful(&self) -> bool {
        self.nodes().any(|expr| matches!(&expr.op, Op::Call(function) if function.traits.stateful))
    }

    /// Whether this node can lose a value and go on.
    pub(super) fn counts_losses(&self) -> bool {
        match &self.op {
            Op::Cast(conversion) => conversion.on_loss == OnLoss::Count,
            Op::Call(function) => function.traits.on_loss == Some(OnLoss::Count),
            _ => false,
        }
    }
}
