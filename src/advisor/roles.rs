//! The parts that tables play in the workload's star joins.
//!
//! A *role* is a table as a fact table, or as the dimension that one path of joins reaches from a fact
//! table: a customer's nation and a supplier's nation are two roles. Each has its own columns, so
//! expressions from different queries are equal if they mean the same.

use std::collections::BTreeSet;

use crate::base::error::Result;
use crate::catalog::{Snapshot, TableColumn};
use crate::expr::{ColumnSet, Expr, Field};
use crate::optimizer::estimate::{Estimate, Estimator};
use crate::plan::{PartitionList, Plan, Renaming, Scan, ScanColumn};
use crate::sql::Comparison;
use crate::types::DataType;

/// A role's number. It is greater than that of any role which its keys read.
pub type RoleId = usize;

pub struct Role {
    /// Every row and every column.
    pub scan: Scan,
    pub estimate: Estimate,
    /// Whether it is joined by LEFT JOIN.
    pub is_optional: bool,
    /// None for a fact table.
    pub keys: Vec<JoinKey>,
}

#[derive(Clone, PartialEq)]
pub struct JoinKey {
    pub own: Expr,
    /// It reads earlier roles.
    pub other: Expr,
}

impl Role {
    pub fn condition(&self) -> Vec<Expr> {
        let term = |key: &JoinKey| key.other.clone().compare(Comparison::Equal, key.own.clone());
        self.keys.iter().map(term).collect()
    }

    pub fn fields(&self) -> impl Iterator<Item = &Field> {
        self.scan.columns.iter().map(|(field, _)| field)
    }

    /// The id of the stored column that the expression is.
    pub fn stored_column(&self, expr: &Expr) -> Option<u32> {
        let field = expr.as_column()?;
        match self.scan.columns.iter().find(|(own, _)| own == field)? {
            (_, ScanColumn::Stored(id)) => Some(*id),
            _ => None,
        }
    }

    /// From the columns of a query's scan of its table, to its own.
    pub fn renaming(&self, scan: &Scan) -> Renaming {
        let pair = |(field, column): &(Field, ScanColumn)| {
            Some((field.id, self.scan.field_of(*column)?.clone()))
        };
        scan.columns.iter().filter_map(pair).collect()
    }
}

pub struct Roles<'a> {
    all: Vec<Role>,
    snapshot: &'a Snapshot,
    estimator: Estimator<'a>,
}

impl<'a> Roles<'a> {
    pub fn new(snapshot: &'a Snapshot) -> Self {
        Self { all: Vec::new(), snapshot, estimator: Estimator::new(snapshot) }
    }

    pub fn get(&self, role: RoleId) -> &Role {
        &self.all[role]
    }

    /// All the rows of a query's table, in the columns of its scan.
    pub fn whole_table(&mut self, scan: &Scan) -> Result<Estimate> {
        let partitions = self.snapshot.partitions(&scan.table)?.into();
        Ok(self.estimator.table(&Scan { partitions, ..scan.clone() }))
    }

    /// The role of a query's scan, which is made if it is new. The own sides of `keys` are in the
    /// scan's columns.
    pub fn of(&mut self, scan: &Scan, is_optional: bool, keys: &[JoinKey]) -> Result<RoleId> {
        let keys_in = |role: &Role| -> Vec<JoinKey> {
            let renaming = role.renaming(scan);
            keys.iter()
                .map(|key| JoinKey { own: key.own.renamed(&renaming), ..key.clone() })
                .collect()
        };
        let is_same = |role: &Role| {
            role.scan.table.id == scan.table.id
                && role.is_optional == is_optional
                && role.keys.len() == keys.len()
                && keys_in(role).iter().all(|key| role.keys.contains(key))
        };
        if let Some(known) = self.all.iter().position(is_same) {
            return Ok(known);
        }
        let table = &scan.table;
        let column = |column: &TableColumn| {
            let field = Field::new(column.name.as_str(), column.data_type.clone());
            (field, ScanColumn::of(table, column.id))
        };
        let whole = Scan {
            table: table.clone(),
            partitions: PartitionList::Stored(self.snapshot.partitions(table)?.into()),
            columns: table.all_columns().map(column).collect(),
            filters: Vec::new(),
        };
        let estimate = self.estimator.table(&whole);
        self.estimator.survey_columns(&Plan::scan(whole.clone()));
        let mut role = Role { scan: whole, estimate, is_optional, keys: Vec::new() };
        role.keys = keys_in(&role);
        self.all.push(role);
        Ok(self.all.len() - 1)
    }

    /// The roles whose columns the expression reads.
    pub fn read_by(&self, expr: &Expr) -> BTreeSet<RoleId> {
        let owner = |field| self.all.iter().position(|role| role.fields().any(|own| own == field));
        expr.fields().filter_map(owner).collect()
    }

    /// The roles that this one is joined to.
    pub fn parents(&self, role: RoleId) -> BTreeSet<RoleId> {
        self.all[role].keys.iter().flat_map(|key| self.read_by(&key.other)).collect()
    }

    /// These roles, and all that lie between them and their fact table.
    pub fn with_ancestors(&self, mut roles: BTreeSet<RoleId>) -> BTreeSet<RoleId> {
        let mut pending = Vec::from_iter(roles.clone());
        while let Some(role) = pending.pop() {
            pending.extend(self.parents(role).into_iter().filter(|&parent| roles.insert(parent)));
        }
        roles
    }

    pub fn columns(&self, roles: &BTreeSet<RoleId>) -> ColumnSet {
        roles.iter().flat_map(|&role| self.all[role].fields()).map(|field| field.id).collect()
    }

    /// Whether the expression may fail on some row that is stored now. One of dates and times is
    /// taken not to, since that takes a year near 0 or 9999.
    pub fn may_fail(&self, expr: &Expr) -> bool {
        let is_time = |it: &Field| matches!(it.data_type, DataType::Date | DataType::Timestamp);
        !expr.fields().all(is_time) && self.estimator.may_fail(expr)
    }
}
