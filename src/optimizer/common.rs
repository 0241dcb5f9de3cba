//! Computes once a subplan that occurs several times, where that is cheaper.
//!
//! Two subplans are the same if they give the same rows. They need not give the same columns: the
//! shared one has them all. This runs after joins are ordered, so sharing never forces a worse
//! order, and what it shares is already filtered.

use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::Arc;

use hashbrown::HashMap;

use super::context::PassContext;
use super::estimate::Estimator;
use super::gate::is_gate;
use super::shared::is_worth_keeping;
use super::single_readers::inline_single_readers;
use crate::base::error::Result;
use crate::expr::{Expr, Field, Op};
use crate::plan::{JoinKind, Operator, Plan, Renaming, SharedId, SharedScan};
use crate::types::DataType;

/// Sharing a subplan can expose a smaller one that it has in common with a third place.
const MAX_ROUNDS: usize = 3;

/// Shares repeated subplans. This is safe because only subplans that give the same rows are merged,
/// none of them is volatile, and nothing is taken out from behind a gate.
pub fn share_common_subplans(mut plan: Plan, context: &mut PassContext) -> Result<Plan> {
    if !context.shares_subplans() {
        return Ok(plan);
    }
    for _ in 0..MAX_ROUNDS {
        let mut fingerprints = Vec::new();
        list_fingerprints(&plan, &mut fingerprints);
        let mut counts = HashMap::new();
        for fingerprint in fingerprints.iter().filter(|fingerprint| fingerprint.is_expensive) {
            *counts.entry(fingerprint.hash).or_insert(0) += 1;
        }
        if counts.values().all(|&count| count == 1) {
            break;
        }
        context.estimator.survey(&plan);
        let mut finder = SubplanFinder {
            fingerprints,
            counts,
            extracted: Vec::new(),
            estimator: &mut context.estimator,
        };
        plan = finder.replace(plan, 0);
        let extracted = finder.extracted;
        let has_shared = extracted.iter().any(|subplan| subplan.is_shared);
        plan = extracted.into_iter().fold(plan, define);
        // A subplan that found no twin goes back where it was.
        plan = inline_single_readers(plan, context)?;
        if !has_shared {
            break;
        }
    }
    Ok(plan)
}

/// A summary of a subplan that leaves out its columns, since those have other ids in each
/// occurrence.
#[derive(Clone, Copy, Default)]
struct Fingerprint {
    /// Equal for subplans that may be the same.
    hash: u64,
    /// The number of its operators.
    nodes: usize,
    /// Whether it does more than scan and filter.
    is_expensive: bool,
}

/// Lists the fingerprint of each node, in the order of [`Plan::nodes`].
fn list_fingerprints(plan: &Plan, fingerprints: &mut Vec<Fingerprint>) -> Fingerprint {
    let place = fingerprints.len();
    fingerprints.push(Fingerprint::default());
    let mut hasher = foldhash::fast::FixedState::default().build_hasher();
    std::mem::discriminant(&plan.operator).hash(&mut hasher);
    match &plan.operator {
        Operator::Scan(scan) => {
            (scan.table.id, scan.partitions.first().map(|partition| &partition.key))
                .hash(&mut hasher)
        }
        Operator::SharedScan(scan) => scan.id.hash(&mut hasher),
        Operator::Aggregate(aggregate) => aggregate.keys.len().hash(&mut hasher),
        // These are never shared.
        Operator::Values(_) | Operator::Numbers(_) | Operator::With(_) | Operator::Recursive(_) => {
            place.hash(&mut hasher)
        }
        _ => {}
    }
    // These two may differ in what they compute, and still be shared.
    if !matches!(plan.operator, Operator::Project(_) | Operator::Aggregate(_)) {
        let constants = plan
            .operator
            .expressions()
            .flat_map(Expr::nodes)
            .filter(|expr| matches!(expr.op, Op::Literal(_) | Op::In(_)));
        for constant in constants {
            constant.op.hash(&mut hasher);
        }
    }
    let mut is_expensive =
        matches!(plan.operator, Operator::Join(_) | Operator::Aggregate(_) | Operator::Window(_));
    for input in &plan.inputs {
        let fingerprint = list_fingerprints(input, fingerprints);
        fingerprint.hash.hash(&mut hasher);
        is_expensive |= fingerprint.is_expensive;
    }
    fingerprints[place] =
        Fingerprint { hash: hasher.finish(), nodes: fingerprints.len() - place, is_expensive };
    fingerprints[place]
}

struct SubplanFinder<'e, 'a> {
    fingerprints: Vec<Fingerprint>,
    /// How many expensive subplans have each hash.
    counts: HashMap<u64, usize>,
    extracted: Vec<ExtractedSubplan>,
    estimator: &'e mut Estimator<'a>,
}

/// A subplan that has been taken out of the plan. It goes back if it gets no second reader.
struct ExtractedSubplan {
    id: SharedId,
    hash: u64,
    definition: Plan,
    is_shared: bool,
}

impl SubplanFinder<'_, '_> {
    /// Replaces the largest subplans that may be repeated by readers. `place` is the plan's in
    /// `fingerprints`.
    fn replace(&mut self, plan: Plan, place: usize) -> Plan {
        let fingerprint = self.fingerprints[place];
        if fingerprint.is_expensive
            && self.counts[&fingerprint.hash] > 1
            && self.is_worth_sharing(&plan)
        {
            return self.reader(plan, fingerprint.hash);
        }
        // What is shared is computed for all of its readers, so a failure behind a gate would reach
        // the others.
        if is_gate(&plan, self.estimator) {
            return plan;
        }
        // What a recursion computes in each round cannot be moved out of it.
        if let Operator::Recursive(_) = plan.operator {
            return plan;
        }
        let mut next = place + 1;
        plan.map_inputs(&mut |input| {
            let place = next;
            next += self.fingerprints[place].nodes;
            self.replace(input, place)
        })
    }

    fn is_worth_sharing(&mut self, plan: &Plan) -> bool {
        // A projection is left to each reader, which lets those that differ in it share what is
        // below.
        if matches!(plan.operator, Operator::Project(_) | Operator::Hint(_)) || plan.is_volatile() {
            return false;
        }
        let (output, work) = self.estimator.measure(plan);
        // By a wide margin, since a run-time filter cannot reach into what is shared.
        is_worth_keeping(plan, &output, work / 2.0)
    }

    /// A reader to take the plan's place: of an extracted subplan that gives the same rows, or else
    /// of the plan itself, newly extracted.
    fn reader(&mut self, plan: Plan, hash: u64) -> Plan {
        /// So that many subplans which hash alike and differ are not all compared with each other.
        const MAX_TRIES: usize = 8;
        let reader = |id, renaming: &Renaming| {
            let columns =
                plan.fields().into_iter().map(|field| (field.clone(), renaming[&field.id].clone()));
            Plan::new(
                Operator::SharedScan(SharedScan { id, columns: columns.collect() }),
                Vec::new(),
            )
        };
        for subplan in
            self.extracted.iter_mut().filter(|subplan| subplan.hash == hash).take(MAX_TRIES)
        {
            // `absorb` may change its arguments even if it fails, so it is given a copy.
            let mut widened = subplan.definition.clone();
            let mut renaming = Renaming::new();
            if absorb(&mut widened, &plan, &mut renaming) {
                subplan.definition = widened;
                subplan.is_shared = true;
                return reader(subplan.id, &renaming);
            }
        }
        let id = Field::new("shared", DataType::Null).id;
        let (definition, renaming) = plan.fresh_copy();
        self.extracted.push(ExtractedSubplan { id, hash, definition, is_shared: false });
        reader(id, &renaming)
    }
}

/// Puts the definition as high as it can go: just inside the innermost shared subplan that it
/// reads, or else on top.
fn define(mut plan: Plan, subplan: ExtractedSubplan) -> Plan {
    let read: Vec<_> = (subplan.definition.nodes())
        .filter_map(|node| {
            if let Operator::SharedScan(scan) = &node.operator { Some(scan.id) } else { None }
        })
        .collect();
    let mut definition = Some(subplan.definition);
    let mut wrap = |body: Plan| match definition.take() {
        Some(definition) => Plan::new(Operator::With(subplan.id), vec![definition, body]),
        None => body,
    };
    if !read.is_empty() {
        plan = plan.transform(&mut |mut plan| {
            if matches!(&plan.operator, Operator::With(id) if read.contains(id)) {
                plan.inputs[1] = wrap(plan.inputs[1].take());
            }
            plan
        });
    }
    wrap(plan)
}

/// Whether `other` gives the same rows as `shared`. If so, `shared` gains any column of `other`
/// that it lacked, and `renaming` has its column for each of `other`'s.
fn absorb(shared: &mut Plan, other: &Plan, renaming: &mut Renaming) -> bool {
    if shared.inputs.len() != other.inputs.len() {
        return false;
    }
    for (ours, theirs) in shared.inputs.iter_mut().zip(&other.inputs) {
        if !absorb(ours, theirs, renaming) {
            return false;
        }
    }
    // The inputs are the same, so the operator can be restated in `shared`'s columns and compared.
    let mut operator = other.operator.clone();
    operator.rename(renaming);
    let is_alike = match (&mut shared.operator, &operator) {
        (Operator::Scan(ours), Operator::Scan(theirs)) => {
            add_columns(&mut ours.columns, &theirs.columns, renaming);
            ours.table.id == theirs.table.id && ours.partitions.is_same_as(&theirs.partitions)
        }
        (Operator::FileScan(ours), Operator::FileScan(theirs)) => {
            add_columns(&mut ours.columns, &theirs.columns, renaming);
            Arc::ptr_eq(&ours.files, &theirs.files)
        }
        (Operator::SharedScan(ours), Operator::SharedScan(theirs)) => {
            add_columns(&mut ours.columns, &theirs.columns, renaming);
            ours.id == theirs.id
        }
        (Operator::Project(ours), Operator::Project(theirs)) => {
            let (passed, computed): (Vec<_>, Vec<_>) = theirs
                .columns
                .iter()
                .cloned()
                .partition(|(field, expr)| expr.as_column() == Some(field));
            let missing: Vec<_> =
                passed.into_iter().filter(|column| !ours.columns.contains(column)).collect();
            ours.columns.extend(missing);
            add_columns(&mut ours.columns, &computed, renaming);
            return true;
        }
        (Operator::Aggregate(ours), Operator::Aggregate(theirs)) => {
            let is_alike = ours.keys.iter().all(|key| has_key(&theirs.keys, key))
                && theirs.keys.iter().all(|key| has_key(&ours.keys, key));
            add_columns(&mut ours.keys, &theirs.keys, renaming);
            add_columns(&mut ours.aggregates, &theirs.aggregates, renaming);
            return is_alike;
        }
        (Operator::Join(ours), Operator::Join(theirs)) => match (&ours.kind, &theirs.kind) {
            (JoinKind::Mark(_), JoinKind::Mark(_)) => true,
            (ours, theirs) => ours == theirs,
        },
        (Operator::Window(ours), Operator::Window(theirs)) => {
            let is_same = |((_, call, frame), (_, other_call, other_frame)): (
                &(Field, _, _),
                &(Field, _, _),
            )| call == other_call && frame == other_frame;
            (&ours.partition_by, &ours.order_by, ours.top, ours.functions.len())
                == (&theirs.partition_by, &theirs.order_by, theirs.top, theirs.functions.len())
                && ours.functions.iter().zip(&theirs.functions).all(is_same)
        }
        (Operator::Union(ours), Operator::Union(theirs)) => ours.branches == theirs.branches,
        (Operator::Expand(ours), Operator::Expand(theirs)) => ours.variants == theirs.variants,
        (Operator::Sort(ours), Operator::Sort(theirs)) => ours == theirs,
        (Operator::Limit(ours), Operator::Limit(theirs)) => {
            (ours.offset, ours.count) == (theirs.offset, theirs.count)
        }
        (Operator::Hint(ours), Operator::Hint(theirs)) => ours == theirs,
        (Operator::Filter(_), Operator::Filter(_)) => true,
        _ => false,
    };
    // A scan's columns were paired above. Those of any other operator pair up by position.
    if !other.inputs.is_empty() {
        let introduced =
            operator.fields_introduced().into_iter().zip(shared.operator.fields_introduced());
        renaming.extend(introduced.map(|(theirs, ours)| (theirs.id, ours.clone())));
    }
    operator.rename(renaming);
    is_alike && shared.operator.expressions().eq(operator.expressions())
}

/// Finds or adds a column in `ours` for each definition in `theirs`.
fn add_columns<T: Clone + PartialEq>(
    ours: &mut Vec<(Field, T)>,
    theirs: &[(Field, T)],
    renaming: &mut Renaming,
) {
    for (field, definition) in theirs {
        let place = ours.iter().position(|(_, other)| other == definition).unwrap_or_else(|| {
            ours.push((field.fresh_copy(), definition.clone()));
            ours.len() - 1
        });
        renaming.insert(field.id, ours[place].0.clone());
    }
}

/// Whether a grouping has this key. A key that passes through in one grouping must pass through in
/// the other, since it has been renamed already.
fn has_key(keys: &[(Field, Expr)], (field, key): &(Field, Expr)) -> bool {
    keys.iter().any(|(other_field, other_key)| {
        other_key == key && (*other_key == other_field.expr()) == (*key == field.expr())
    })
}
