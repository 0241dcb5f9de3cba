//! Builds the plan that reads a view in place of the tables that it has been matched with.

use hashbrown::HashMap;

use super::joins::Joins;
use super::matching::Match;
use super::premises::{Equivalences, Premises};
use super::view::View;
use crate::base::cold_sort::ColdSort;
use crate::catalog::TableColumn;
use crate::expr::{ColumnId, ColumnSet, Expr, Field};
use crate::optimizer::terms::when;
use crate::plan::{JoinKind, Operator, Plan, Scan, ScanColumn};
use crate::sql::Comparison;
use crate::types::DataType;

/// The columns `wanted`, which are expressions of the leaves. The error is a column that the view lacks.
pub fn substitute(
    view: &View,
    found: &Match,
    joins: &Joins,
    wanted: &[(Field, Expr)],
) -> Result<Plan, Field> {
    let equivalences = Equivalences::of(found.star.terms());
    let mut reader = Reader::new(view, found, joins, &equivalences);
    let (mut terms, mut met): (_, Vec<_>) = (Vec::new(), found.star.terms().collect());
    for (number, (member, partner)) in found.star.members.iter().zip(&found.partners).enumerate() {
        if member.is_optional
            && partner.as_ref().is_some_and(|it| joins.leaves[it.leaf].attachment.is_none())
        {
            terms.extend(reader.has_match(number));
            met.extend(&member.condition);
        }
    }
    let met = Premises::new(&equivalences, met);
    for term in joins.terms.iter().map(|term| reader.guarded(term)).collect::<Vec<_>>() {
        if !met.has(&term) {
            terms.push(reader.read(&term)?);
        }
    }
    let mut others = Vec::new();
    for (number, leaf) in joins.leaves.iter().enumerate() {
        if found.partners.iter().flatten().all(|partner| partner.leaf != number) {
            let condition = leaf.attachment.iter().flat_map(|join| &join.condition);
            let condition = condition
                .map(|term| reader.read(&reader.guarded(term)))
                .collect::<Result<_, _>>()?;
            let kind = leaf.attachment.as_ref().map_or(JoinKind::Inner, |join| join.kind.clone());
            others.push((kind, leaf.to_plan(), condition));
        }
    }
    let columns =
        wanted.iter().map(|(field, expr)| Ok((field.clone(), reader.read(&reader.guarded(expr))?)));
    let columns = columns.collect::<Result<_, Field>>()?;
    let (table, partitions) = (view.table.clone(), view.partitions.clone());
    let scan = Scan { table, partitions, columns: reader.scanned, filters: Vec::new() };
    let joined = others
        .into_iter()
        .fold(Plan::new(Operator::Scan(scan), Vec::new()), |plan, (kind, leaf, on)| {
            plan.join(kind, leaf, on)
        });
    Ok(joined.filter(terms).project(columns))
}

/// Restates the query's expressions in the view's columns.
struct Reader<'a> {
    view: &'a View,
    equivalences: &'a Equivalences,
    /// The columns of the query that the view has to supply.
    replaced: ColumnSet,
    guards: HashMap<ColumnId, Expr>,
    /// What the view holds, by canonical expression.
    held: HashMap<Expr, &'a TableColumn>,
    scanned: Vec<(Field, ScanColumn)>,
}

impl<'a> Reader<'a> {
    fn new(view: &'a View, found: &Match, joins: &Joins, equivalences: &'a Equivalences) -> Self {
        let (mut replaced, mut guards) = (ColumnSet::new(), HashMap::new());
        for partner in found.partners.iter().flatten() {
            let columns = joins.leaves[partner.leaf].plan().columns();
            if !partner.guard.is_empty() {
                guards.extend(
                    columns.iter().map(|&column| (column, Expr::all(partner.guard.clone()))),
                );
            }
            replaced.extend(columns);
        }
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

    fn guarded(&self, expr: &Expr) -> Expr {
        let mut expr = expr.clone();
        expr.substitute(&|field| {
            self.guards.get(&field.id).map(|guard| when(Some(guard.clone()), field.expr()))
        });
        expr
    }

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
