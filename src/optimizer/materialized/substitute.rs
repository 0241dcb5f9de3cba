//! Builds the plan that reads a view in place of the tables that it has been matched with.

use hashbrown::HashMap;

use super::joins::FlatJoins;
use super::matching::ViewMatch;
use super::premises::{Equivalences, Premises};
use super::view::OfferedView;
use crate::base::cold_sort::ColdSort;
use crate::catalog::TableColumn;
use crate::expr::{ColumnId, ColumnSet, Expr, Field};
use crate::optimizer::terms::null_unless;
use crate::plan::{JoinKind, Operator, Plan, Scan, ScanColumn};
use crate::sql::Comparison;
use crate::types::DataType;

/// A plan that scans the view, joins the query's other tables to it, and outputs `wanted`, which
/// are expressions of the leaves. The error is a column that the view lacks.
pub fn substitute(
    view: &OfferedView,
    found: &ViewMatch,
    joins: &FlatJoins,
    wanted: &[(Field, Expr)],
) -> Result<Plan, Field> {
    let equivalences = Equivalences::of(found.star.terms());
    let mut reader = ViewReader::new(view, found, joins, &equivalences);
    let terms = remaining_terms(found, joins, &mut reader)?;

    // The leaves that did not pair up are joined as before, but to the view's columns.
    let mut unpaired = Vec::new();
    for (number, leaf) in joins.leaves.iter().enumerate() {
        if found.partners.iter().flatten().any(|partner| partner.leaf == number) {
            continue;
        }
        let condition = leaf.non_inner_join.iter().flat_map(|join| &join.condition);
        let condition =
            condition.map(|term| reader.read(&reader.guarded(term))).collect::<Result<_, _>>()?;
        let kind = leaf.non_inner_join.as_ref().map_or(JoinKind::Inner, |join| join.kind.clone());
        unpaired.push((kind, leaf.to_plan(), condition));
    }
    let mut columns = Vec::new();
    for (field, expr) in wanted {
        columns.push((field.clone(), reader.read(&reader.guarded(expr))?));
    }

    // Only now is it known which of the view's columns are read.
    let scan = Scan {
        table: view.table.clone(),
        partitions: view.partitions.clone(),
        columns: reader.scanned,
        filters: Vec::new(),
    };
    let mut plan = Plan::new(Operator::Scan(scan), Vec::new());
    for (kind, leaf, condition) in unpaired {
        plan = plan.join(kind, leaf, condition);
    }
    Ok(plan.filter(terms).project(columns))
}

/// What the query asks of a row beyond what the view's rows meet already, in the view's columns.
fn remaining_terms(
    found: &ViewMatch,
    joins: &FlatJoins,
    reader: &mut ViewReader,
) -> Result<Vec<Expr>, Field> {
    let mut terms = Vec::new();
    let mut already_met: Vec<_> = found.star.terms().collect();
    for (number, (member, partner)) in found.star.members.iter().zip(&found.partners).enumerate() {
        let is_inner_in_query = partner
            .as_ref()
            .is_some_and(|partner| joins.leaves[partner.leaf].non_inner_join.is_none());
        if member.is_optional && is_inner_in_query {
            // The view kept the rows that found no match, and the query does not.
            terms.extend(reader.has_match(number));
            already_met.extend(&member.condition);
        }
    }
    let already_met = Premises::new(reader.equivalences, already_met);
    for term in &joins.terms {
        let term = reader.guarded(term);
        if !already_met.has(&term) {
            terms.push(reader.read(&term)?);
        }
    }
    Ok(terms)
}

/// Restates the query's expressions in the view's columns.
struct ViewReader<'a> {
    view: &'a OfferedView,
    equivalences: &'a Equivalences,
    /// The columns of the query that the view has to supply.
    replaced: ColumnSet,
    /// For each column of a guarded partner, the condition without which it is NULL.
    guards: HashMap<ColumnId, Expr>,
    /// What the view holds, by canonical expression.
    held: HashMap<Expr, &'a TableColumn>,
    /// The view's columns that have been asked for so far.
    scanned: Vec<(Field, ScanColumn)>,
}

impl<'a> ViewReader<'a> {
    fn new(
        view: &'a OfferedView,
        found: &ViewMatch,
        joins: &FlatJoins,
        equivalences: &'a Equivalences,
    ) -> Self {
        let mut replaced = ColumnSet::new();
        let mut guards = HashMap::new();
        for partner in found.partners.iter().flatten() {
            let columns = joins.leaves[partner.leaf].plan().columns();
            if !partner.guard.is_empty() {
                guards.extend(
                    columns.iter().map(|&column| (column, Expr::all(partner.guard.clone()))),
                );
            }
            replaced.extend(columns);
        }
        // The view holds its declared columns, and the fact table's partition columns if it is
        // partitioned by them.
        let fact_partition =
            found.star.members[0].scan.columns.iter().filter_map(|(field, column)| {
                let ScanColumn::Partition(place) = *column else { return None };
                Some((
                    field.expr(),
                    &view.table.partition_columns[*view.stored().fact_partition.get(place)?],
                ))
            });
        let declared = view.stored().declared_columns(&view.table);
        let mut all: Vec<_> =
            fact_partition.chain(found.star.outputs.iter().cloned().zip(declared)).collect();
        // A partition's key keeps no sign on a zero.
        let is_partition = |column: &TableColumn| view.table.partition_columns.contains(column);
        all.retain(|(value, column)| {
            value.data_type == column.data_type
                && !(column.data_type.is_floating() && is_partition(column))
        });
        // Of equal columns the last is kept, so the cheapest to filter on go last.
        all.cold_sort_by_key(|(_, column)| {
            (is_partition(column), view.table.columns.contains(column))
        });
        let held = all
            .into_iter()
            .map(|(value, column)| (equivalences.canonical(&value), column))
            .collect();
        Self { view, equivalences, replaced, guards, held, scanned: Vec::new() }
    }

    /// The expression, with each guarded column made NULL where its guard is not true.
    fn guarded(&self, expr: &Expr) -> Expr {
        let mut expr = expr.clone();
        expr.substitute(&|field| {
            self.guards.get(&field.id).map(|guard| null_unless(Some(guard.clone()), field.expr()))
        });
        expr
    }

    /// Restates the expression, reading the largest parts of it that the view holds. The error is a
    /// column that the view lacks.
    fn read(&mut self, expr: &Expr) -> Result<Expr, Field> {
        if !expr.fields().any(|field| self.replaced.contains(&field.id)) {
            return Ok(expr.clone());
        }
        if let Some(&column) = self.held.get(&self.equivalences.canonical(expr)) {
            return Ok(self.scan(column));
        }
        if let Some(field) = expr.as_column() {
            return Err(field.clone());
        }
        let args = expr.args.iter().map(|arg| self.read(arg)).collect::<Result<_, _>>()?;
        Ok(Expr::new(expr.op.clone(), args, expr.data_type.clone()))
    }

    /// The test that a member under LEFT JOIN had a row for this one.
    fn has_match(&mut self, member: usize) -> Option<Expr> {
        let link = self.view.table.column_by_id(self.view.stored().members[member].link?)?;
        Some(self.scan(link).compare(Comparison::Greater, Expr::literal(0, DataType::BigInt)))
    }

    /// Adds a column of the view to the scan, unless it is there already.
    fn scan(&mut self, column: &TableColumn) -> Expr {
        let source = ScanColumn::of(&self.view.table, column.id);
        if let Some((field, _)) = self.scanned.iter().find(|(_, known)| *known == source) {
            return field.expr();
        }
        let field = Field::new(column.name.as_str(), column.data_type.clone());
        self.scanned.push((field.clone(), source));
        field.expr()
    }
}
