//! Restates a query's expressions in the columns of a view that it has been matched with.

use hashbrown::HashMap;

use super::joins::FlatJoins;
use super::matching::ViewMatch;
use super::premises::Equivalences;
use super::view::OfferedView;
use crate::base::cold_sort::ColdSort;
use crate::catalog::TableColumn;
use crate::expr::{ColumnId, ColumnSet, Expr, Field};
use crate::optimizer::terms::null_unless;
use crate::plan::{Plan, Scan, ScanColumn};
use crate::sql::Comparison;
use crate::types::DataType;

pub struct ViewReader<'a> {
    view: &'a OfferedView,
    pub equivalences: &'a Equivalences,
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
    pub fn new(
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
        // The view holds its declared columns or its keys, and the fact table's partition columns if it is
        // partitioned by them.
        let fact_partition =
            found.star.members[0].scan.columns.iter().filter_map(|(field, column)| {
                let ScanColumn::Partition(place) = *column else { return None };
                Some((
                    field.expr(),
                    &view.table.partition_columns[*view.stored().fact_partition.get(place)?],
                ))
            });
        let mut all: Vec<_> = fact_partition.chain(found.star.row_values(&view.table)).collect();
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
    pub fn guarded(&self, expr: &Expr) -> Expr {
        let mut expr = expr.clone();
        expr.substitute(&|field| {
            self.guards.get(&field.id).map(|guard| null_unless(Some(guard.clone()), field.expr()))
        });
        expr
    }

    /// Restates the expression, reading the largest parts of it that the view holds. The error is a
    /// column that the view lacks.
    pub fn read(&mut self, expr: &Expr) -> Result<Expr, Field> {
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

    /// The same as [`Self::read`], for an expression as the query wrote it.
    pub fn read_guarded(&mut self, expr: &Expr) -> Result<Expr, Field> {
        self.read(&self.guarded(expr))
    }

    /// The column that has been read for the expression, if one has.
    pub fn already_read(&self, expr: &Expr) -> Option<Expr> {
        let column = self.held.get(&self.equivalences.canonical(expr))?;
        let source = ScanColumn::of(&self.view.table, column.id);
        self.scanned.iter().find(|(_, known)| *known == source).map(|(field, _)| field.expr())
    }

    /// The scan of all that has been read.
    pub fn into_scan(self) -> Plan {
        Plan::scan(Scan {
            table: self.view.table.clone(),
            partitions: self.view.partitions.clone(),
            columns: self.scanned,
            filters: Vec::new(),
        })
    }

    /// The test that a member under LEFT JOIN had a row for this one.
    pub fn has_match(&mut self, member: usize) -> Option<Expr> {
        let link = self.view.table.column_by_id(self.view.stored().members[member].link?)?;
        Some(self.scan(link).compare(Comparison::Greater, Expr::literal(0, DataType::BigInt)))
    }

    /// Adds a column of the view to the scan, unless it is there already.
    pub fn scan(&mut self, column: &TableColumn) -> Expr {
        let source = ScanColumn::of(&self.view.table, column.id);
        if let Some((field, _)) = self.scanned.iter().find(|(_, known)| *known == source) {
            return field.expr();
        }
        let field = Field::new(column.name.as_str(), column.data_type.clone());
        self.scanned.push((field.clone(), source));
        field.expr()
    }
}
