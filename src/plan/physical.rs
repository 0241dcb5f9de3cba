//! The physical plan: how each operator runs, and what it is expected to output.
//!
//! Invariant: running a plan changes nothing in its nodes, so one plan can serve many executions,
//! even at once. [`Plan::can_run_again`](super::Plan::can_run_again) says whether the same holds of
//! its expressions and files.

use super::operators::{
    Aggregate, Delete, Expand, Export, FileScan, Generate, JoinKind, Limit, Numbers, Project,
    Recursive, Scan, Script, SharedId, SharedScan, Union, Values, Window, Write,
};
use super::properties::{PhysicalProperties, Scheme};
use crate::expr::{Expr, Field};
use crate::sql::Comparison;
use crate::types::{DataType, Scalar, SortOrder};

#[derive(Clone, Debug)]
pub struct PhysicalPlan {
    pub operator: PhysicalOperator,
    pub inputs: Vec<PhysicalPlan>,
    /// The output columns, in order: those of the operator's that something above reads.
    pub fields: Vec<Field>,
    pub estimated_rows: f64,
    pub estimated_bytes: u64,
    pub properties: PhysicalProperties,
    /// Why a better way to run the operator could not be used.
    pub notes: Vec<String>,
}

#[derive(Clone, Debug)]
pub enum PhysicalOperator {
    Scan(Scan, ScanParts),
    FileScan(FileScan),
    Values(Values),
    Numbers(Numbers),
    Filter(Expr),
    Project(Project),
    /// Redistributes its input by these columns, as the node's partitioning says.
    Shuffle(Vec<Field>),
    /// The first input is the probe side. The second is the build side, which is held in memory, a
    /// piece at a time if need be.
    Join(PhysicalJoin),
    Aggregate(Aggregate, RequiredInput),
    Expand(Expand),
    Window(Window, RequiredInput),
    Generate(Generate),
    Script(Script),
    /// With a limit, only that many first rows are needed.
    Sort {
        keys: Vec<(Field, SortOrder)>,
        limit: Option<u64>,
    },
    Limit(Limit),
    Union(Union),
    Recursive(Recursive),
    With(SharedId),
    SharedScan(SharedScan),
    Write(Write),
    Delete(Delete),
    Export(Export),
}

/// How a scan divides its rows into parts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScanParts {
    /// Any way that spreads the work, in stored order.
    Morsels,
    /// Part `i` has every row whose bucket number modulo `count` is `i`. Every partition has the
    /// same bucket columns, and a multiple of `count` buckets. With `sorted` above 0, the runs and
    /// buckets of a part are merged on that many leading sort columns, which every partition shares
    /// and the scan has among its columns.
    Buckets { count: u32, sorted: usize },
}

/// What an aggregate or a window relies on in its input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RequiredInput {
    Any,
    /// Each group lies within one part.
    Partitioned,
    /// Also, each part is sorted by the key at this place, though not by the others.
    Clustered(usize),
    /// Also, each group's rows are adjacent, and for a window in its order.
    Sorted,
}

#[derive(Clone, Debug)]
pub struct PhysicalJoin {
    pub method: JoinMethod,
    pub kind: JoinKind,
    /// Whether the probe side is the join's right one.
    pub swapped: bool,
    pub keys: Vec<JoinKey>,
    /// The rest of the condition, tested on pairs whose keys are equal.
    pub residual: Vec<Expr>,
    /// Those terms of the residual that an index can serve.
    pub inequalities: Vec<Inequality>,
    /// Whether the build side was chosen by estimates, and not by the user.
    pub may_swap: bool,
    /// Whether one table of the build side serves every round of the recursion around the join.
    pub keeps_table: bool,
}

/// `build < probe` or the like, where each expression reads only that side of a join.
#[derive(Clone, Debug)]
pub struct Inequality {
    pub build: Expr,
    pub comparison: Comparison,
    pub probe: Expr,
    /// It is added to the probe value, in the units in which that is held.
    pub offset: Option<Scalar>,
    /// Whether a NULL build value passes, as the open end of an interval does.
    pub null_passes: bool,
}

impl Inequality {
    /// The offset with the other sign. `None` unless it is a finite number.
    pub fn opposite(offset: &Scalar) -> Option<Scalar> {
        match *offset {
            Scalar::Int(offset) => Some(Scalar::Int(offset.checked_neg()?)),
            Scalar::Float(offset) if offset.is_finite() => Some(Scalar::Float(-offset)),
            _ => None,
        }
    }
}

/// How matching rows meet.
#[derive(Clone, Debug)]
pub enum JoinMethod {
    /// Both inputs are partitioned alike by a shuffle, and joined part by part.
    Shuffle,
    /// One table, shared by all threads. With no keys it is a nested loop.
    Map { preserves: RequiredProperties },
    /// Both inputs are read bucket by bucket. If the probe side has more buckets, and they are
    /// given here, each build bucket is divided as they are, which makes its tables small enough to
    /// stay in cache.
    BucketMap { finer: Option<u32> },
    /// Both inputs are read bucket by bucket, sorted on the keys in these orders, and merged.
    SortMergeBucket(Vec<SortOrder>),
    /// A shuffle join that treats the rows of very common keys apart.
    Skew { hot_keys: HotKeys, parts: u32 },
}

/// How much of the physical properties is relied on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RequiredProperties {
    pub partitioning: bool,
    /// The number of leading order keys.
    pub order: usize,
}

#[derive(Clone, Debug)]
pub struct HotKeys {
    /// From `SKEWED BY` or from statistics.
    pub known: Vec<Vec<Scalar>>,
    /// Keys that the probe side is found to have more rows of than this are hot as well.
    pub counted_above: Option<u64>,
}

/// Two columns whose values have the same form and meaning, and must be equal.
#[derive(Clone, Debug)]
pub struct JoinKey {
    pub probe: Field,
    pub build: Field,
    /// `<=>`: NULL equals NULL.
    pub null_safe: bool,
    /// The estimated number of distinct probe values.
    pub probe_distinct: f64,
}

/// Which rows of one input a join outputs on their own, apart from any pairs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PreservedRows {
    None,
    Matched,
    Unmatched,
    /// Every row, with a mark.
    All,
}

impl PhysicalJoin {
    /// The same join, with the other side as its build side.
    pub fn with_sides_swapped(&self) -> Self {
        let key = |key: &JoinKey| JoinKey {
            probe: key.build.clone(),
            build: key.probe.clone(),
            probe_distinct: 0.0,
            ..*key
        };
        let inequality = |each: &Inequality| Inequality {
            offset: each.offset.as_ref().and_then(Inequality::opposite),
            build: each.probe.clone(),
            comparison: each.comparison.flipped(),
            probe: each.build.clone(),
            null_passes: false,
        };
        let swappable = self.inequalities.iter().filter(|each| !each.null_passes);
        Self {
            swapped: !self.swapped,
            keys: self.keys.iter().map(key).collect(),
            inequalities: swappable.map(inequality).collect(),
            may_swap: false,
            ..self.clone()
        }
    }

    pub fn preserved_probe_rows(&self) -> PreservedRows {
        if self.swapped { self.preserved_right_rows() } else { self.preserved_left_rows() }
    }

    pub fn preserved_build_rows(&self) -> PreservedRows {
        if self.swapped { self.preserved_left_rows() } else { self.preserved_right_rows() }
    }

    fn preserved_left_rows(&self) -> PreservedRows {
        match self.kind {
            JoinKind::Inner | JoinKind::Right => PreservedRows::None,
            JoinKind::Left | JoinKind::Full | JoinKind::Anti => PreservedRows::Unmatched,
            JoinKind::Semi => PreservedRows::Matched,
            JoinKind::Mark(_) => PreservedRows::All,
        }
    }

    fn preserved_right_rows(&self) -> PreservedRows {
        match self.kind {
            JoinKind::Right | JoinKind::Full => PreservedRows::Unmatched,
            JoinKind::Inner
            | JoinKind::Left
            | JoinKind::Semi
            | JoinKind::Anti
            | JoinKind::Mark(_) => PreservedRows::None,
        }
    }

    pub fn probe_keys(&self) -> Vec<Field> {
        self.keys.iter().map(|key| key.probe.clone()).collect()
    }

    pub fn build_keys(&self) -> Vec<Field> {
        self.keys.iter().map(|key| key.build.clone()).collect()
    }
}

impl PhysicalPlan {
    /// A node with no estimates and no physical properties.
    pub fn new(operator: PhysicalOperator, inputs: Vec<PhysicalPlan>, fields: Vec<Field>) -> Self {
        Self {
            operator,
            inputs,
            fields,
            estimated_rows: 0.0,
            estimated_bytes: 0,
            properties: PhysicalProperties::default(),
            notes: Vec::new(),
        }
    }

    /// Puts an operator on top that outputs about what it is given.
    pub fn then(self, operator: PhysicalOperator, fields: Vec<Field>) -> Self {
        let Self { estimated_rows, estimated_bytes, .. } = self;
        Self { estimated_rows, estimated_bytes, ..Self::new(operator, vec![self], fields) }
    }

    /// The scan, if the plan only filters and projects one table.
    pub fn only_scan(&self) -> Option<&Scan> {
        match &self.operator {
            PhysicalOperator::Scan(scan, _) => Some(scan),
            PhysicalOperator::Filter(_) | PhysicalOperator::Project(_) => {
                self.inputs[0].only_scan()
            }
            _ => None,
        }
    }

    /// Whether the rows come partitioned even if nothing more is demanded.
    pub fn is_partitioned_anyway(&self) -> bool {
        self.properties.partitioning.is_some()
            && match &self.operator {
                PhysicalOperator::Scan(_, parts) => *parts != ScanParts::Morsels,
                PhysicalOperator::Shuffle(_) => true,
                _ => self.inputs[0].is_partitioned_anyway(),
            }
    }

    pub fn types(&self) -> Vec<DataType> {
        self.fields.iter().map(|field| field.data_type.clone()).collect()
    }

    /// This plan and all within it, each before its inputs.
    pub fn nodes(&self) -> impl Iterator<Item = &PhysicalPlan> {
        let mut pending = vec![self];
        std::iter::from_fn(move || {
            let plan = pending.pop()?;
            pending.extend(plan.inputs.iter().rev());
            Some(plan)
        })
    }

    /// For a plan that [only scans](Self::only_scan): reads more of the table's buckets apart than
    /// was demanded.
    pub fn divide_finer(&mut self, parts: u32) {
        if let Some(partitioning) = &mut self.properties.partitioning {
            partitioning.parts = parts;
        }
        match &mut self.operator {
            PhysicalOperator::Scan(_, division) => {
                *division = ScanParts::Buckets { count: parts, sorted: 0 }
            }
            _ => {
                for input in &mut self.inputs {
                    input.divide_finer(parts);
                }
            }
        }
    }

    /// Makes the plan deliver the properties that it offers: `parts` parts, each sorted on the
    /// first `order` keys. The demand travels down to the scans and shuffles that the partitioning
    /// comes from.
    pub fn demand(&mut self, parts: u32, order: usize) {
        let Some(partitioning) = &mut self.properties.partitioning else { return };
        debug_assert!(
            partitioning.scheme == Scheme::Shuffled || partitioning.parts.is_multiple_of(parts)
        );
        partitioning.parts = parts;
        match &mut self.operator {
            PhysicalOperator::Scan(_, division) => {
                let already =
                    if let ScanParts::Buckets { sorted, .. } = division { *sorted } else { 0 };
                *division = ScanParts::Buckets { count: parts, sorted: order.max(already) };
            }
            PhysicalOperator::Shuffle(_) => {}
            PhysicalOperator::Join(PhysicalJoin {
                method: JoinMethod::Map { preserves }, ..
            }) => {
                // Only the probe side is read in parts. The build side is one table for all of
                // them.
                *preserves =
                    RequiredProperties { partitioning: true, order: order.max(preserves.order) };
                self.inputs[0].demand(parts, order);
            }
            // These offer no order but the one that they have demanded already.
            PhysicalOperator::Join(_)
            | PhysicalOperator::Aggregate(..)
            | PhysicalOperator::Window(..) => {
                for input in &mut self.inputs {
                    input.demand(parts, 0);
                }
            }
            _ => {
                for input in &mut self.inputs {
                    input.demand(parts, order);
                }
            }
        }
    }
}
