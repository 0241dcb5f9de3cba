//! Scans and shuffles a table once for all the operators that shuffle it by the same key.
//!
//! These are the input and transit correlations. The one scan has the union of its readers' columns
//! and filters; each reader then applies its own filter to the shuffled rows, part by part.
//!
//! ```text
//! ShuffleJoin                      With #1
//!   Shuffle k: Scan t (k, a)         Shuffle k: Scan t (k, a, b)
//!   Aggregate by k           ==>     ShuffleJoin
//!     Shuffle k: Scan t (k, b)         Shared #1 (k, a)
//!                                      Aggregate by k: Shared #1 (k, b)
//! ```

use crate::expr::{Expr, Field};
use crate::plan::{
    PhysicalOperator, PhysicalPlan, PhysicalProperties, Scan, ScanColumn, ScanParts, Scheme,
    SharedId, SharedScan,
};
use crate::types::DataType;

/// A shuffle of a scan that has passed through nothing but filters and projections.
struct ShuffledScan {
    /// The inputs to follow from the root to the shuffle.
    path: Vec<usize>,
    scan: Scan,
    keys: Vec<ScanColumn>,
    scheme: Scheme,
    parts: u32,
    rows: f64,
    bytes: u64,
}

/// Merges the shuffles that do the same work. This is safe because a row goes to the same part
/// whichever reader it is for, and each reader still applies its own filter.
pub fn share_shuffles(mut plan: PhysicalPlan) -> PhysicalPlan {
    let mut readers = Vec::new();
    let hashed = plan.nodes().filter_map(|node| node.properties.partitioning.as_ref());
    let most_parts =
        hashed.filter(|by| by.scheme == Scheme::Shuffled).map(|by| by.parts).max().unwrap_or(0);
    find_readers(&plan, &mut Vec::new(), &mut readers);
    let mut shared = Vec::new();
    while !readers.is_empty() {
        let mut group = vec![readers.remove(0)];
        let alike: Vec<_> =
            readers.extract_if(.., |reader| reader.can_share_with(&group[0])).collect();
        group.extend(alike);
        if group.len() > 1 {
            if group.iter().any(|reader| reader.parts != group[0].parts) {
                // Every shuffle that these line up with must change as they do; changing all is
                // sure to.
                set_shuffle_parts(&mut plan, most_parts);
                let everyone = group
                    .iter_mut()
                    .chain(&mut readers)
                    .filter(|reader| reader.scheme == Scheme::Shuffled);
                for reader in everyone {
                    reader.parts = most_parts;
                }
                for (_, shuffle) in &mut shared {
                    set_shuffle_parts(shuffle, most_parts);
                }
            }
            shared.push(share(&mut plan, &group));
        }
    }
    shared.into_iter().fold(plan, |body, (id, shuffle)| {
        let fields = body.fields.clone();
        let mut with = body.then(PhysicalOperator::With(id), fields);
        with.inputs.insert(0, shuffle);
        with
    })
}

fn set_shuffle_parts(plan: &mut PhysicalPlan, parts: u32) {
    if let Some(by) =
        plan.properties.partitioning.as_mut().filter(|by| by.scheme == Scheme::Shuffled)
    {
        by.parts = parts;
    }
    for input in &mut plan.inputs {
        set_shuffle_parts(input, parts);
    }
}

fn find_readers(plan: &PhysicalPlan, path: &mut Vec<usize>, readers: &mut Vec<ShuffledScan>) {
    readers.extend(ShuffledScan::at(plan, path));
    for (index, input) in plan.inputs.iter().enumerate() {
        path.push(index);
        find_readers(input, path, readers);
        path.pop();
    }
}

impl ShuffledScan {
    fn at(shuffle: &PhysicalPlan, path: &[usize]) -> Option<Self> {
        let (PhysicalOperator::Shuffle(keys), Some(by)) =
            (&shuffle.operator, &shuffle.properties.partitioning)
        else {
            return None;
        };
        // Follow the keys down to the scan's columns.
        let mut keys = keys.clone();
        let mut below = &shuffle.inputs[0];
        let scan = loop {
            match &below.operator {
                PhysicalOperator::Scan(scan, ScanParts::Morsels) => break scan,
                PhysicalOperator::Filter(_) => {}
                PhysicalOperator::Project(project) => {
                    let source = |key: &Field| {
                        let (_, expr) = project.columns.iter().find(|(own, _)| own == key)?;
                        expr.as_unchanged_column().cloned()
                    };
                    keys = keys.iter().map(source).collect::<Option<_>>()?;
                }
                _ => return None,
            }
            below = &below.inputs[0];
        };
        let stored = |key: &Field| {
            scan.columns.iter().find(|(field, _)| field == key).map(|(_, column)| *column)
        };
        (!scan.filters.iter().any(Expr::is_volatile)).then_some(Self {
            path: path.to_vec(),
            scan: scan.clone(),
            keys: keys.iter().map(stored).collect::<Option<_>>()?,
            scheme: by.scheme.clone(),
            parts: by.parts,
            rows: below.estimated_rows,
            bytes: below.estimated_bytes,
        })
    }

    /// Whether the two send the same partitions of one table to parts by the same keys.
    fn can_share_with(&self, other: &Self) -> bool {
        self.scan.table.id == other.scan.table.id
            && other.scan.partitions.is_same_as(&self.scan.partitions)
            && (&self.keys, &self.scheme) == (&other.keys, &other.scheme)
            && (self.parts == other.parts || self.scheme == Scheme::Shuffled)
    }
}

/// Each column of a reader, with the shared scan's column that it copies.
type ReaderColumns = Vec<(Field, Field)>;

/// The columns of a scan that serves all the readers, and how each reader finds its own among them.
fn shared_columns(readers: &[ShuffledScan]) -> (Vec<(Field, ScanColumn)>, Vec<ReaderColumns>) {
    let mut columns: Vec<(Field, ScanColumn)> = Vec::new();
    let mut renamings = Vec::new();
    for reader in readers {
        let mut renaming = ReaderColumns::new();
        for (own, column) in &reader.scan.columns {
            let known = columns.iter().position(|(_, known)| known == column);
            let place = known.unwrap_or(columns.len());
            if known.is_none() {
                columns.push((own.fresh_copy(), *column));
            }
            let (shared, _) = &columns[place];
            renaming.push((own.clone(), shared.clone()));
        }
        renamings.push(renaming);
    }
    (columns, renamings)
}

/// Makes the readers read one shuffle, which is returned with its name.
fn share(plan: &mut PhysicalPlan, readers: &[ShuffledScan]) -> (SharedId, PhysicalPlan) {
    let id = Field::new("shuffle", DataType::Null).id;
    let first = &readers[0];

    let (columns, renamings) = shared_columns(readers);

    // The shared scan keeps the rows that any reader wants.
    let shared_filter = |(reader, renaming): (&ShuffledScan, &ReaderColumns)| {
        let mut filter = Expr::all(reader.scan.filters.iter().cloned());
        filter.substitute(&|field| {
            renaming.iter().find(|(own, _)| own == field).map(|(_, shared)| shared.expr())
        });
        filter
    };
    let mut filters: Vec<_> = readers.iter().zip(&renamings).map(shared_filter).collect();
    filters.dedup();
    let is_one_filter = filters.len() == 1;
    let reads_all = filters.contains(&Expr::boolean(true));

    // Each reader loses its shuffle, and reads the shared rows in place of its scan.
    for (reader, renaming) in readers.iter().zip(renamings) {
        let shuffle = reader.path.iter().fold(&mut *plan, |node, &index| &mut node.inputs[index]);
        *shuffle = shuffle.inputs.remove(0);
        let mut scan = shuffle;
        while !scan.inputs.is_empty() {
            scan = &mut scan.inputs[0];
        }
        let own_filter = if is_one_filter { Vec::new() } else { reader.scan.filters.clone() };
        read_shared(scan, SharedScan { id, columns: renaming }, own_filter);
    }

    // Build the shared scan and its shuffle. A column that only its filter reads is not shuffled.
    let key = |key| {
        let found = columns.iter().find(|(_, column)| column == key);
        let (field, _) = found.expect("the readers have their keys");
        field.clone()
    };
    let keys: Vec<_> = first.keys.iter().map(key).collect();
    let is_read = |field: &Field| {
        plan.nodes().any(|node| match &node.operator {
            PhysicalOperator::SharedScan(scan) => {
                scan.columns.iter().any(|(_, source)| source == field)
            }
            _ => false,
        })
    };
    let fields: Vec<_> = columns
        .iter()
        .map(|(field, _)| field.clone())
        .filter(|field| keys.contains(field) || is_read(field))
        .collect();
    let filters = if reads_all { Vec::new() } else { Expr::any(filters).conjuncts() };
    let scan =
        PhysicalOperator::Scan(Scan { columns, filters, ..first.scan.clone() }, ScanParts::Morsels);
    let scan = PhysicalPlan {
        estimated_rows: readers.iter().map(|reader| reader.rows).fold(0.0, f64::max),
        estimated_bytes: readers.iter().map(|reader| reader.bytes).max().unwrap_or(0),
        ..PhysicalPlan::new(scan, Vec::new(), fields.clone())
    };
    let properties = PhysicalProperties::partitioned(&keys, first.scheme.clone(), first.parts);
    (id, PhysicalPlan { properties, ..scan.then(PhysicalOperator::Shuffle(keys), fields) })
}

/// Replaces a scan by a reader of the shared rows, under what is left of its filter.
fn read_shared(scan: &mut PhysicalPlan, mut shared: SharedScan, filter: Vec<Expr>) {
    let output = scan.fields.clone();
    let condition = Expr::all(filter);
    shared
        .columns
        .retain(|(own, _)| output.contains(own) || condition.fields().any(|field| field == own));
    scan.fields = shared.columns.iter().map(|(own, _)| own.clone()).collect();
    scan.operator = PhysicalOperator::SharedScan(shared);
    scan.properties = PhysicalProperties::default();
    if condition != Expr::boolean(true) {
        *scan = scan.clone().then(PhysicalOperator::Filter(condition), output);
    }
}
