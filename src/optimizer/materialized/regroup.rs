//! Makes a query's groups from those of a view.
//!
//! A row of the view stands for all the rows of its group, which agree on its keys. So whatever the
//! query filters, joins or groups on must be among those, and each of its aggregates must follow from
//! the keys and the partials.
//!
//! | the query's aggregate | over the view's rows |
//! |---|---|
//! | `sum(x)`, `min(x)`, `count(x)` and the like, which the view has | `sum`, `min` or `sum` of that |
//! | `avg(x)` | the sum over the count |
//! | `max(key)`, `count(DISTINCT key)` | the same |
//! | `count(key)`, `sum(key)` | `sum` of the group's rows, or of `key` times those |
//! | `sum(CASE WHEN key ... THEN x END)`, `FILTER (WHERE key ...)` | the same condition, on the partial |
//! | any other that the view shows | the view's own value, if the groups are the same |

use super::grouping::{Grouping, merging_function, parts_of_mean};
use super::reader::ViewReader;
use super::star::StarJoin;
use crate::catalog::Table;
use crate::expr::aggregate::{AggregateCall, AggregateFunction};
use crate::expr::{Expr, Field, Op};
use crate::optimizer::aggregates::{self, mean_from_sum, or_result_of_no_rows};
use crate::optimizer::estimate::keeps_form;
use crate::optimizer::group_keys::of_one_row;
use crate::optimizer::simplify::simplify;
use crate::optimizer::terms::{is_constant, null_unless, passed_through};
use crate::plan::{Aggregate, Operator, Plan};
use crate::sql::{Arithmetic, Comparison};
use crate::types::{DataType, Scalar};

/// Why a view cannot give what a query needs.
pub enum Lack {
    Column(Field),
    Other(String),
}

impl From<Field> for Lack {
    fn from(field: Field) -> Self {
        Self::Column(field)
    }
}

/// What is done to the view's rows.
pub struct Regrouping {
    aggregate: Aggregate,
    /// The query's aggregates, from those of `aggregate`.
    results: Vec<(Field, Expr)>,
    /// Whether each group has just one row of the view.
    has_same_groups: bool,
}

impl Regrouping {
    pub fn over(self, rows: Plan) -> Plan {
        let Self { aggregate, results, has_same_groups } = self;
        let keys = aggregate.keys.iter().map(|(field, _)| passed_through(field));
        let outputs = keys.chain(results).collect();
        let alone = |(field, call): &(Field, AggregateCall)| {
            Some((field.clone(), simplify(of_one_row(call)?)))
        };
        match aggregate.aggregates.iter().map(alone).collect::<Option<Vec<_>>>() {
            // Without keys there is a row even if the view gives none.
            Some(values) if has_same_groups && !aggregate.keys.is_empty() => {
                rows.project([aggregate.keys, values].concat()).project(outputs)
            }
            _ => rows.then(Operator::Aggregate(aggregate)).project(outputs),
        }
    }
}

pub struct Regrouper<'r, 'a> {
    view: &'a Table,
    star: &'r StarJoin,
    grouping: &'r Grouping,
    reader: &'r mut ViewReader<'a>,
    /// The aggregates over the view's rows, so far.
    merges: Vec<(Field, AggregateCall)>,
}

impl<'r, 'a> Regrouper<'r, 'a> {
    pub fn new(
        view: &'a Table,
        star: &'r StarJoin,
        grouping: &'r Grouping,
        reader: &'r mut ViewReader<'a>,
    ) -> Self {
        Self { view, star, grouping, reader, merges: Vec::new() }
    }

    /// `terms` are those that the view's rows must meet, and may gain one. `repeats_rows` says
    /// whether a join may repeat those rows.
    pub fn regroup(
        mut self,
        wanted: &Aggregate,
        terms: &mut Vec<Expr>,
        repeats_rows: bool,
    ) -> Result<Regrouping, Lack> {
        if !self.grouping.having.is_empty() {
            return Err(Lack::Other("its HAVING leaves groups out".into()));
        }
        let mut keys = Vec::new();
        for (field, key) in &wanted.keys {
            keys.push((field.clone(), self.reader.read_guarded(key)?));
        }
        // A view without keys has a row even for no rows.
        if self.grouping.keys.is_empty() {
            let rows = self.rows().ok_or_else(|| Lack::Other("it lacks its count".into()))?;
            terms.push(rows.compare(Comparison::Greater, Expr::literal(0, DataType::BigInt)));
        }
        let is_fixed = |(_, key): &(Field, Expr)| {
            is_constant(key)
                || self.reader.already_read(key).is_some_and(|column| {
                    keys.iter().any(|(_, own)| *own == column)
                        || terms.iter().any(|it| fixes(it, &column))
                })
        };
        let has_same_groups = !repeats_rows && self.grouping.keys.iter().all(is_fixed);

        let mut results = Vec::new();
        for (field, call) in &wanted.aggregates {
            let call = self.guarded(call);
            let result = self.result(&call, has_same_groups);
            results.push((field.clone(), result.ok_or_else(|| self.lack_of(&call))?));
        }
        let aggregate = Aggregate { keys, aggregates: self.merges };
        Ok(Regrouping { aggregate, results, has_same_groups })
    }

    /// Blames a dimension's column if the call reads one, since the dimension could be joined again.
    fn lack_of(&mut self, call: &AggregateCall) -> Lack {
        let fields = call.args.iter().chain(&call.filter).flat_map(Expr::fields);
        let of_dimension =
            |field: &&Field| self.star.read_by(&field.expr()).any(|member| member > 0);
        let fields: Vec<&Field> = fields.filter(of_dimension).collect();
        match fields.into_iter().find_map(|field| self.reader.read(&field.expr()).err()) {
            Some(field) => Lack::Column(field),
            None => Lack::Other(format!("{call} does not follow from its groups")),
        }
    }

    fn guarded(&self, call: &AggregateCall) -> AggregateCall {
        let args = call.args.iter().map(|arg| self.reader.guarded(arg)).collect();
        let filter = call.filter.as_ref().map(|filter| self.reader.guarded(filter));
        AggregateCall { args, filter, ..call.clone() }
    }

    /// The call's value, from aggregates over the view's rows.
    fn result(&mut self, call: &AggregateCall, has_same_groups: bool) -> Option<Expr> {
        if has_same_groups && let Some(stored) = self.stored(call) {
            return self.merge(AggregateFunction::AnyValue, stored, call);
        }
        if let Some(function) = merging_function(call)
            && let Some(partial) = self.partial(call)
        {
            return self.merge(function, partial, call);
        }
        if call.function == AggregateFunction::Avg
            && let Some([sum, count]) = parts_of_mean(call)
            && let Some(sum) = self.result(&sum, has_same_groups)
        {
            let count = self.result(&count, has_same_groups)?;
            return Some(mean_from_sum(sum, count, &call.data_type));
        }
        // How often a value occurs is nothing to these.
        if !call.distinct && !call.function.ignores_duplicates() {
            return None;
        }
        let args = call.args.iter().map(|arg| self.reader.read(arg).ok()).collect::<Option<_>>()?;
        let filter =
            call.filter.as_ref().map(|filter| self.reader.read(filter)).transpose().ok()?;
        let field = Field::new(call.function.name(), call.data_type.clone());
        self.merges.push((field.clone(), AggregateCall { args, filter, ..call.clone() }));
        Some(field.expr())
    }

    /// The value of `call`, as `function` of a value for each of the view's rows.
    fn merge(
        &mut self,
        function: AggregateFunction,
        value: Expr,
        call: &AggregateCall,
    ) -> Option<Expr> {
        let (field, merge) = aggregates::call(function, vec![value]).ok()?;
        let field = match self.merges.iter().find(|(_, known)| *known == merge) {
            Some((known, _)) => known.clone(),
            None => {
                self.merges.push((field.clone(), merge));
                field
            }
        };
        or_result_of_no_rows(field.expr().cast(&call.data_type), call).ok()
    }

    /// The column in which the view has this very aggregate.
    fn stored(&mut self, call: &AggregateCall) -> Option<Expr> {
        let canonical = |call: &AggregateCall| {
            let inputs = call.args.iter().chain(&call.filter);
            let inputs: Vec<_> = inputs.map(|it| self.reader.equivalences.canonical(it)).collect();
            (call.function, call.distinct, call.data_type.clone(), call.args.len(), inputs)
        };
        // The dialects differ only where a total is lost, which that of a partial never is.
        let is_alike = |own: &AggregateCall| {
            own.on_loss == call.on_loss
                || merging_function(own).and(merging_function(call)).is_some()
        };
        let wanted = canonical(call);
        let mut aggregates = self.grouping.aggregates.iter();
        let (field, _) = aggregates.find(|(_, own)| canonical(own) == wanted && is_alike(own))?;
        Some(self.reader.scan(self.star.column_of(self.view, field)?))
    }

    fn rows(&mut self) -> Option<Expr> {
        Some(self.reader.scan(self.star.column_of(self.view, self.grouping.rows())?))
    }

    /// The value of a partial for the group of one of the view's rows.
    fn partial(&mut self, call: &AggregateCall) -> Option<Expr> {
        if let Some(stored) = self.stored(call) {
            return Some(stored);
        }
        if let Some(filter) = &call.filter {
            let filter = self.reader.read(filter).ok()?;
            let partial = self.partial(&AggregateCall { filter: None, ..call.clone() })?;
            return Some(null_unless(Some(filter), partial));
        }
        match (call.function, &call.args[..]) {
            (AggregateFunction::Sum, [value]) => self.sum(value, &call.data_type),
            (AggregateFunction::CountIf, [condition]) => {
                Some(null_unless(Some(self.reader.read(condition).ok()?), self.rows()?))
            }
            (AggregateFunction::Count, values) => {
                let has_values =
                    Expr::all(values.iter().map(|it| it.clone().null_test().negated()));
                Some(null_unless(Some(self.reader.read(&has_values).ok()?), self.rows()?))
            }
            _ => None,
        }
    }

    /// The sum of `value` over the group of one of the view's rows, as `data_type`.
    fn sum(&mut self, value: &Expr, data_type: &DataType) -> Option<Expr> {
        if value.as_literal().is_some_and(|it| it.is_null() || *it == Scalar::Int(0)) {
            return Some(simplify(value.clone().cast(data_type)));
        }
        let call = AggregateCall::bind(AggregateFunction::Sum, vec![value.clone()]).ok()?;
        if let Some(stored) = self.stored(&call) {
            return Some(stored.cast(data_type));
        }
        if let Ok(value) = self.reader.read(value) {
            return Some(times(value, self.rows()?, data_type));
        }
        match (&value.op, &value.args[..]) {
            (Op::Cast(_), [inner]) if changes_no_number(&inner.data_type, &value.data_type) => {
                self.sum(inner, data_type)
            }
            (Op::Case, [branches @ .., otherwise]) => {
                let mut args = Vec::new();
                for branch in branches.chunks(2) {
                    args.push(self.reader.read(&branch[0]).ok()?);
                    args.push(self.sum(&branch[1], data_type)?);
                }
                args.push(self.sum(otherwise, data_type)?);
                Some(Expr::new(Op::Case, args, data_type.clone()))
            }
            _ => None,
        }
    }
}

/// Whether the term leaves the column a single value.
fn fixes(term: &Expr, column: &Expr) -> bool {
    let (Op::Compare(Comparison::Equal), [tested, value]) = (&term.op, &term.args[..]) else {
        return false;
    };
    tested == column && value.as_literal().is_some()
}

fn changes_no_number(from: &DataType, to: &DataType) -> bool {
    let is_whole = matches!(to, DataType::Decimal { precision: 19.., scale: 0 });
    from.is_numeric() && (keeps_form(from, to) || (from.is_integer() && is_whole))
}

/// `value` added up `rows` times.
fn times(value: Expr, rows: Expr, data_type: &DataType) -> Expr {
    let factor = match data_type {
        DataType::Decimal { .. } => rows.cast(&DataType::Decimal { precision: 19, scale: 0 }),
        _ => rows.cast(data_type),
    };
    let operands = vec![value.cast(data_type), factor];
    Expr::new(Op::Arithmetic(Arithmetic::Multiply), operands, data_type.clone())
}
