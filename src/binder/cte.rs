//! Binds WITH clauses, and makes the readers of plans that are shared.
//!
//! As in Hive, a common table expression (CTE) is bound when it is first read. So one may read
//! another that comes after it, and one that is never read is never checked. Each is bound once,
//! and its plan is put under a `With` operator; every use of its name is a `SharedScan` of that
//! plan.

use super::errors::{At, check_steps};
use super::rows::BoundQuery;
use super::scope::rename_columns;
use super::state::{Binder, CteEntry, CteState, WithClause};
use crate::base::error::{Result, error};
use crate::expr::Field;
use crate::plan::{Operator, Plan, Renaming, SharedId, SharedScan};
use crate::sql::Cte;
use crate::types::DataType;

impl Binder<'_> {
    /// Brings CTEs into scope, until the matching `close_with`.
    pub(super) fn open_with(&mut self, ctes: &[Cte]) -> Result<()> {
        if let Some(last) = ctes.last() {
            check_steps(ctes.len()).at(last.name.position)?;
        }
        let unread = |cte: &Cte| CteEntry { definition: cte.clone(), state: CteState::Unread };
        self.with_clauses.push(WithClause {
            ctes: ctes.iter().map(unread).collect(),
            outer_levels: self.levels.len(),
            outer_working_tables: self.working_tables.len(),
            plans: Vec::new(),
        });
        Ok(())
    }

    /// Puts the CTEs of the innermost clause around `plan`, and checks the depth of the whole.
    pub(super) fn close_with(&mut self, plan: Plan) -> Result<Plan> {
        let plans = self.with_clauses.pop().into_iter().flat_map(|clause| clause.plans);
        // The first CTE ends up outermost, where the later ones can read it.
        let plan = plans
            .rfold(plan, |body, (id, shared)| Plan::new(Operator::With(id), vec![shared, body]));
        self.plan_depth(&plan).map(|_| plan)
    }

    /// The plan, within copies of the CTEs in scope that it reads.
    pub(super) fn self_contained(&self, plan: Plan) -> Plan {
        let ctes = self.with_clauses.iter().flat_map(|clause| &clause.plans);
        ctes.rfold(plan, |body, (id, shared)| match body.reads_shared(*id) {
            true => Plan::new(Operator::With(*id), vec![shared.clone(), body]),
            false => body,
        })
    }

    pub(super) fn cte_names(&self) -> impl Iterator<Item = &str> {
        self.with_clauses
            .iter()
            .flat_map(|clause| &clause.ctes)
            .map(|cte| cte.definition.name.text.as_str())
    }

    /// A reader of the CTE of that name, if one is in scope.
    pub(super) fn cte(&mut self, name: &str) -> Result<Option<BoundQuery>> {
        let Some((clause, index)) = self.find_cte(name) else { return Ok(None) };
        if let CteState::Anchoring = self.with_clauses[clause].ctes[index].state {
            let error = error!(Invalid, "{name} cannot be read until its first rows are defined");
            return Err(error.with_hint(
                "write a query that does not read it, then UNION ALL, then one that does",
            ));
        }
        if let CteState::Bound(id, columns) = &self.with_clauses[clause].ctes[index].state {
            let rows = read_shared(*id, columns);
            self.partition_keys.follow(&rows.plan.operator);
            self.count_expansion(rows.columns.len())?;
            return Ok(Some(rows));
        }
        // Those that it builds on are bound first, so that a long chain is not a deep recursion.
        let needed = self.with_clauses[clause].needed_by(index);
        self.with_clauses[clause].ctes[index].state = CteState::Binding;
        for (earlier, &is_needed) in needed[..index].iter().enumerate() {
            if is_needed && self.with_clauses[clause].is_unread(earlier) {
                self.bind_cte(clause, earlier)?;
            }
        }
        self.bind_cte(clause, index).map(Some)
    }

    /// The index of the innermost clause that has a CTE of that name, and the CTE's index in it.
    fn find_cte(&self, name: &str) -> Option<(usize, usize)> {
        let is_match = |cte: &CteEntry| {
            cte.definition.name.text == name && !matches!(cte.state, CteState::Binding)
        };
        let mut clauses = self.with_clauses.iter().enumerate().rev();
        clauses.find_map(|(at, clause)| Some((at, clause.ctes.iter().position(is_match)?)))
    }

    /// Binds a CTE as it would be where it is written, and returns a first reader.
    fn bind_cte(&mut self, clause: usize, index: usize) -> Result<BoundQuery> {
        // Hide whatever has come into scope between the definition and this use.
        let inner_clauses = self.with_clauses.split_off(clause + 1);
        let inner_levels = self.levels.split_off(self.with_clauses[clause].outer_levels);
        let entry = &mut self.with_clauses[clause].ctes[index];
        let cte = entry.definition.clone();
        entry.state = CteState::Binding;
        let BoundQuery { plan, mut columns } = if cte.is_recursive {
            self.recursive_cte(&cte, clause, index)?
        } else {
            self.query(&cte.query)?
        };
        // A CTE is computed outside the recursions that began after its clause did.
        let inner_working_tables =
            &self.working_tables[self.with_clauses[clause].outer_working_tables..];
        if inner_working_tables.iter().any(|id| plan.reads_shared(*id)) {
            let error =
                error!(Unsupported, "{} and a recursive CTE read each other", cte.name.text);
            return Err(error.at(cte.name.position));
        }
        rename_columns(&mut columns, &cte.columns)?;
        let id = self.share(&cte.name.text, &plan)?;
        let reader = read_shared(id, &columns);
        self.partition_keys.follow(&reader.plan.operator);
        self.with_clauses[clause].plans.push((id, plan));
        self.with_clauses[clause].ctes[index].state = CteState::Bound(id, columns);
        self.with_clauses.extend(inner_clauses);
        self.levels.extend(inner_levels);
        Ok(reader)
    }

    /// An id under which `plan` can have several readers.
    pub(super) fn share(&mut self, name: &str, plan: &Plan) -> Result<SharedId> {
        let id = Field::new(name, DataType::Null).id;
        self.shared_depths.insert(id, self.plan_depth(plan)?);
        Ok(id)
    }

    /// A reader of every column of the `shared` plan, and the reader's own field for each.
    pub(super) fn read_all_of(&mut self, id: SharedId, shared: &Plan) -> Result<(Plan, Renaming)> {
        let columns: Vec<_> =
            shared.fields().into_iter().map(|field| (field.fresh_copy(), field)).collect();
        self.count_expansion(columns.len())?;
        let renaming = columns.iter().map(|(own, field)| (field.id, own.clone())).collect();
        let reader = Operator::SharedScan(SharedScan { id, columns });
        self.partition_keys.follow(&reader);
        Ok((Plan::new(reader, Vec::new()), renaming))
    }
}

/// A reader of these columns of a shared plan. It has new fields for them.
pub(super) fn read_shared(id: SharedId, columns: &[(String, Field)]) -> BoundQuery {
    let with_own_field = |(name, shared): &(String, Field)| {
        (Field::new(name.as_str(), shared.data_type.clone()), shared.clone())
    };
    let scan = SharedScan { id, columns: columns.iter().map(with_own_field).collect() };
    BoundQuery::of(Plan::new(Operator::SharedScan(scan), Vec::new()))
}

impl WithClause {
    fn is_unread(&self, index: usize) -> bool {
        matches!(self.ctes[index].state, CteState::Unread)
    }

    /// For each CTE up to `index`, whether binding the one at `index` will read it.
    fn needed_by(&self, index: usize) -> Vec<bool> {
        let mut needed = vec![false; index + 1];
        needed[index] = true;
        // `reads` lists only earlier CTEs, so one pass backwards finds the indirect ones too.
        for reader in (0..=index).rev() {
            if needed[reader] && self.is_unread(reader) {
                for &read in &self.ctes[reader].definition.reads {
                    needed[read] = true;
                }
            }
        }
        needed
    }
}
