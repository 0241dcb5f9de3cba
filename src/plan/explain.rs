//! EXPLAIN: a physical plan as an indented tree, or as JSON.

use std::fmt::{Display, Write as _};

use serde_json::{Value, json};

use super::operators::{JoinKind, Scan, SharedId};
use super::physical::{
    JoinMethod, PhysicalJoin, PhysicalOperator, PhysicalPlan, RequiredInput, ScanParts,
};
use super::profile::{OperatorProfile, Parallelism, StageProfile};
use super::properties::{Partitioning, Scheme};
use crate::base::memory::format_bytes;
use crate::expr::{Expr, Field, Op};
use crate::types::SortOrder;

/// The machines for which EXPLAIN ANALYZE projects a speed-up.
const PROJECTED_CORES: [usize; 2] = [16, 64];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExplainFormat {
    Tree,
    Json,
}

impl PhysicalPlan {
    /// Describes the plan. Given the profile of a run, it shows beside each operator what that
    /// operator did.
    pub fn explain(&self, format: ExplainFormat, profile: Option<&OperatorProfile>) -> String {
        let explainer = Explainer::new(self, profile);
        match format {
            ExplainFormat::Json => explainer.json(self, profile).to_string(),
            ExplainFormat::Tree => {
                let mut text = String::new();
                explainer.tree(self, profile, "", 0, &mut text);
                if let Some(parallelism) = profile.and_then(|profile| profile.parallelism.as_ref())
                {
                    let on = |cores| {
                        format!("{:.1} on {cores} cores", parallelism.projected_speedup(cores))
                    };
                    text += &format!("projected speed-up: {}", list(PROJECTED_CORES.map(on)));
                }
                text.trim_end().to_owned()
            }
        }
    }
}

struct Explainer {
    /// Shared subplans are numbered in the order in which they appear.
    shared: Vec<SharedId>,
    /// The time of all operators together, or 0 if there is no profile.
    total_nanoseconds: u64,
}

impl Explainer {
    fn new(plan: &PhysicalPlan, profile: Option<&OperatorProfile>) -> Self {
        let shared_id = |node: &PhysicalPlan| match &node.operator {
            PhysicalOperator::With(id) => Some(*id),
            PhysicalOperator::Recursive(recursive) => Some(recursive.id),
            _ => None,
        };
        Self {
            shared: plan.nodes().filter_map(shared_id).collect(),
            total_nanoseconds: profile.map_or(0, OperatorProfile::total_nanoseconds),
        }
    }

    /// Appends the lines of the plan to `text`. `role` is the label that its parent gives it.
    fn tree(
        &self,
        plan: &PhysicalPlan,
        profile: Option<&OperatorProfile>,
        role: &str,
        depth: usize,
        text: &mut String,
    ) {
        let indent = "  ".repeat(depth);
        let heading = [name(plan), &self.details(plan)].join(" ");
        let rows = plan.estimated_rows.round();
        let bytes = format_bytes(plan.estimated_bytes);
        let _ = writeln!(text, "{indent}{role}{}  (~{rows} rows, {bytes})", heading.trim_end());
        if let Some(profile) = profile {
            let _ = writeln!(text, "{indent}  | {}", measured(profile, self.total_nanoseconds));
        }
        for note in notes(plan, profile) {
            let _ = writeln!(text, "{indent}  | {note}");
        }
        let roles = match plan.operator {
            PhysicalOperator::Join(PhysicalJoin { keeps_table: true, .. }) => {
                ["stream: ", "build once: "]
            }
            PhysicalOperator::Join(_) => ["stream: ", "build: "],
            PhysicalOperator::Recursive(_) => ["first: ", "each round: "],
            PhysicalOperator::With(_) => ["once: ", ""],
            _ => ["", ""],
        };
        for (index, input) in plan.inputs.iter().enumerate() {
            let input_profile = profile.map(|profile| &profile.inputs[index]);
            self.tree(input, input_profile, roles[index.min(1)], depth + 1, text);
        }
    }

    fn json(&self, plan: &PhysicalPlan, profile: Option<&OperatorProfile>) -> Value {
        let mut node = json!({
            "operator": name(plan),
            "details": self.details(plan),
            "rows": plan.estimated_rows.round() as u64,
            "bytes": plan.estimated_bytes,
            "notes": notes(plan, profile),
        });
        match &plan.operator {
            PhysicalOperator::Scan(scan, _) => node["table"] = scan.table.name.to_string().into(),
            PhysicalOperator::Join(join) => node["join_type"] = kind_name(&join.kind).into(),
            _ => {}
        }
        if let Some(profile) = profile {
            node["actual_rows"] = profile.rows.into();
            node["seconds"] = (profile.nanoseconds as f64 / 1e9).into();
            node["peak_memory_bytes"] = profile.peak_memory_bytes.into();
            node["spilled_bytes"] = profile.spilled_bytes.into();
        }
        if let Some(parallelism) = profile.and_then(|profile| profile.parallelism.as_ref()) {
            node["parallelism"] = parallelism_json(parallelism);
        }
        let mut children = Vec::new();
        for (index, input) in plan.inputs.iter().enumerate() {
            let input_profile = profile.map(|profile| &profile.inputs[index]);
            children.push(self.json(input, input_profile));
        }
        node["children"] = children.into();
        node
    }

    /// What follows the operator's name.
    fn details(&self, plan: &PhysicalPlan) -> String {
        let shared = |id| {
            format!("#{}", self.shared.iter().position(|known| known == id).map_or(0, |at| at + 1))
        };
        let words = match &plan.operator {
            PhysicalOperator::Scan(scan, parts) => scan_details(scan, *parts, &plan.fields),
            PhysicalOperator::FileScan(scan) => {
                vec![
                    scan.files.to_string(),
                    format!("({})", names(&plan.fields)),
                    conditions("where", &scan.filters),
                ]
            }
            PhysicalOperator::Values(_) | PhysicalOperator::Union(_) => vec![names(&plan.fields)],
            PhysicalOperator::Numbers(numbers) => {
                vec![format!("{} to {} by {}", numbers.start, numbers.last(), numbers.step)]
            }
            PhysicalOperator::Filter(condition) => vec![condition.to_string()],
            PhysicalOperator::Project(project) => {
                vec![list(project.columns.iter().map(|(_, expr)| expr))]
            }
            PhysicalOperator::Shuffle(keys) => match &plan.properties.partitioning {
                Some(Partitioning { scheme: Scheme::Buckets(_), parts, .. }) => {
                    vec![format!("by {} into {parts} buckets", names(keys))]
                }
                _ => vec![format!("by {}", names(keys))],
            },
            PhysicalOperator::Join(join) => join_details(join),
            PhysicalOperator::Aggregate(aggregate, required) => vec![
                list(aggregate.aggregates.iter().map(|(_, call)| call)),
                labelled("by", list(aggregate.keys.iter().map(|(_, key)| key))),
                required_input_details(*required),
            ],
            PhysicalOperator::Expand(expand) => {
                vec![format!("into {} variants", expand.variants.len())]
            }
            PhysicalOperator::Window(window, required) => vec![
                list(window.functions.iter().map(|(_, call, _)| call)),
                labelled("partition by", list(&window.partition_by)),
                labelled(
                    "order by",
                    list(window.order_by.iter().map(|key| ordered(&key.expr, key.order))),
                ),
                required_input_details(*required),
            ],
            PhysicalOperator::Generate(generate) => vec![
                if generate.outer { "outer".into() } else { String::new() },
                format!("{}({})", generate.generator.name, list(&generate.generator.args)),
            ],
            PhysicalOperator::Sort { keys, limit } => vec![
                limit.map(|rows| rows.to_string()).unwrap_or_default(),
                labelled(
                    "by",
                    list(keys.iter().map(|(field, order)| ordered(&field.name, *order))),
                ),
            ],
            PhysicalOperator::Limit(limit) => vec![
                limit.count.map_or("all".into(), |rows| rows.to_string()),
                if limit.offset > 0 { format!("offset {}", limit.offset) } else { String::new() },
            ],
            PhysicalOperator::Script(script) => {
                vec![
                    format!("({})", names(&script.inputs)),
                    format!("{:?}", script.program.command),
                ]
            }
            PhysicalOperator::With(id) => vec![shared(id)],
            PhysicalOperator::Recursive(recursive) => vec![
                shared(&recursive.id),
                if recursive.distinct { "distinct".into() } else { String::new() },
                format!("({})", names(&recursive.union.fields)),
            ],
            PhysicalOperator::SharedScan(scan) => {
                vec![shared(&scan.id), format!("({})", names(&plan.fields))]
            }
            PhysicalOperator::Write(write) => {
                vec![
                    if write.overwrite { "over" } else { "into" }.into(),
                    write.table.name.to_string(),
                ]
            }
            PhysicalOperator::Delete(delete) => vec![format!("from {}", delete.table.name)],
            PhysicalOperator::Export(export) => vec![format!("to {}", export.target)],
        };
        words.into_iter().filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
    }
}

fn parallelism_json(parallelism: &Parallelism) -> Value {
    let seconds = |nanoseconds: u64| nanoseconds as f64 / 1e9;
    let stage = |stage: &StageProfile| {
        json!({
            "tasks": stage.task_nanoseconds.len(),
            "work_seconds": seconds(stage.nanoseconds_on(1)),
            "longest_task_seconds": seconds(stage.nanoseconds_on(usize::MAX)),
        })
    };
    let speedup = |cores: usize| (cores.to_string(), parallelism.projected_speedup(cores));
    json!({
        "serial_seconds": seconds(parallelism.serial_nanoseconds),
        "stages": Value::from_iter(parallelism.stages.iter().map(stage)),
        "projected_speedup": Value::from_iter(PROJECTED_CORES.map(speedup)),
    })
}

fn name(plan: &PhysicalPlan) -> &'static str {
    match &plan.operator {
        PhysicalOperator::Scan(..) => "Scan",
        PhysicalOperator::FileScan(_) => "FileScan",
        PhysicalOperator::Values(_) => "Values",
        PhysicalOperator::Numbers(_) => "Numbers",
        PhysicalOperator::Filter(_) => "Filter",
        PhysicalOperator::Project(_) => "Project",
        PhysicalOperator::Shuffle(_) => "Shuffle",
        PhysicalOperator::Join(join) => match join.method {
            _ if join.keys.is_empty() && !join.inequalities.is_empty() => "RangeJoin",
            _ if join.keys.is_empty() => "NestedLoopJoin",
            JoinMethod::Shuffle => "ShuffleJoin",
            JoinMethod::Map { .. } => "MapJoin",
            JoinMethod::BucketMap { .. } => "BucketMapJoin",
            JoinMethod::SortMergeBucket(_) => "SortMergeBucketJoin",
            JoinMethod::Skew { .. } => "SkewJoin",
        },
        PhysicalOperator::Aggregate(..) => "Aggregate",
        PhysicalOperator::Expand(_) => "Expand",
        PhysicalOperator::Window(..) => "Window",
        PhysicalOperator::Generate(_) => "Generate",
        PhysicalOperator::Sort { limit: None, .. } => "Sort",
        PhysicalOperator::Sort { .. } => "TopN",
        PhysicalOperator::Script(_) => "Script",
        PhysicalOperator::Limit(_) => "Limit",
        PhysicalOperator::Union(_) => "Union",
        PhysicalOperator::Recursive(_) => "Recursive",
        PhysicalOperator::With(_) => "With",
        PhysicalOperator::SharedScan(_) => "Shared",
        PhysicalOperator::Write(_) => "Write",
        PhysicalOperator::Delete(_) => "Delete",
        PhysicalOperator::Export(_) => "Export",
    }
}

fn scan_details(scan: &Scan, parts: ScanParts, output: &[Field]) -> Vec<String> {
    let mut words = vec![scan.table.name.to_string(), format!("({})", names(output))];
    if !scan.table.partition_columns.is_empty() {
        words.push(format!("partitions={}", scan.partitions.len()));
    }
    if let ScanParts::Buckets { count, sorted } = parts {
        words.push(format!("buckets={count}"));
        let layout =
            scan.partitions.first().map_or(&scan.table.layout, |partition| &partition.layout);
        let columns =
            layout.sorted_by[..sorted].iter().filter_map(|by| scan.table.column_by_id(by.column));
        if sorted > 0 {
            words.push(format!("sorted=({})", list(columns.map(|column| &column.name))));
        }
    }
    words.push(conditions("where", &scan.filters));
    words
}

fn join_details(join: &PhysicalJoin) -> Vec<String> {
    let keys = join.keys.iter().map(|key| {
        let (left, right) =
            if join.swapped { (&key.build, &key.probe) } else { (&key.probe, &key.build) };
        format!("{} {} {}", left.name, if key.null_safe { "<=>" } else { "=" }, right.name)
    });
    let residual = join.residual.iter().map(|term| match term.op {
        Op::Or if join.keys.len() + join.residual.len() > 1 => format!("({term})"),
        _ => term.to_string(),
    });
    vec![
        kind_name(&join.kind).into(),
        labelled("on", keys.chain(residual).collect::<Vec<_>>().join(" AND ")),
    ]
}

fn kind_name(kind: &JoinKind) -> &'static str {
    match kind {
        JoinKind::Inner => "inner",
        JoinKind::Left => "left",
        JoinKind::Right => "right",
        JoinKind::Full => "full",
        JoinKind::Semi => "semi",
        JoinKind::Anti => "anti",
        JoinKind::Mark(_) => "mark",
    }
}

fn required_input_details(required: RequiredInput) -> String {
    match required {
        RequiredInput::Any => "",
        RequiredInput::Partitioned => "within each part",
        RequiredInput::Clustered(_) => "piece by piece in stored order",
        RequiredInput::Sorted => "streaming in stored order",
    }
    .into()
}

/// The planner's notes, then those of the run.
fn notes(plan: &PhysicalPlan, profile: Option<&OperatorProfile>) -> Vec<String> {
    let from_run = profile.iter().flat_map(|profile| &profile.notes);
    plan.notes.iter().chain(from_run).cloned().collect()
}

/// One line of measurements, led by a bar for the operator's share of the time.
fn measured(profile: &OperatorProfile, total_nanoseconds: u64) -> String {
    const BAR_WIDTH: usize = 10;
    let nanoseconds = profile.nanoseconds as f64;
    let share = nanoseconds / total_nanoseconds.max(1) as f64;
    let filled = ((share * BAR_WIDTH as f64).round() as usize).min(BAR_WIDTH);
    let bar = "█".repeat(filled) + &"░".repeat(BAR_WIDTH - filled);
    let mut line = format!("{bar} {:.1} ms, {} rows", nanoseconds / 1e6, profile.rows);
    for (bytes, label) in
        [(profile.peak_memory_bytes, "memory"), (profile.spilled_bytes, "spilled")]
    {
        if bytes > 0 {
            let _ = write!(line, ", {} {label}", format_bytes(bytes));
        }
    }
    line
}

/// A sort key. Where NULLs go is said only if that is not the default.
fn ordered(key: &dyn Display, order: SortOrder) -> String {
    let nulls = if order == SortOrder::of_query(order.descending) {
        ""
    } else if order.nulls_first {
        " NULLS FIRST"
    } else {
        " NULLS LAST"
    };
    format!("{key}{}{nulls}", if order.descending { " DESC" } else { "" })
}

fn conditions(label: &str, terms: &[Expr]) -> String {
    if terms.is_empty() {
        String::new()
    } else {
        format!("{label} {}", Expr::all(terms.iter().cloned()))
    }
}

fn labelled(label: &str, text: String) -> String {
    if text.is_empty() { text } else { format!("{label} {text}") }
}

fn names(fields: &[Field]) -> String {
    list(fields.iter().map(|field| &field.name))
}

fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}
