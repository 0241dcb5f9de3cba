//! Column names as files spell them, and which of a file's fields fills which column of a table.

use std::collections::{HashMap, HashSet};

/// What two spellings of one name have in common: `Order ID`, `orderId` and `order_id` all give
/// `orderid`.
pub fn loose(name: &str) -> String {
    name.chars()
        .filter(|&c| !c.is_whitespace() && !"_-.".contains(c))
        .flat_map(char::to_lowercase)
        .collect()
}

/// Names a field without a name as Hive would, `_c3`, and a repeated one `name_1`. Names keep their
/// case, but must differ by more than that.
pub fn distinct_names(names: impl Iterator<Item = String>) -> Vec<String> {
    let names: Vec<_> = names.collect();
    let written: HashSet<_> = names.iter().map(|name| name.to_lowercase()).collect();
    let mut seen = HashMap::new();
    let distinct = |(index, name): (usize, &String)| {
        let base = if name.is_empty() { format!("_c{index}") } else { name.clone() };
        let repeats = seen.entry(base.to_lowercase()).or_insert(0);
        loop {
            let candidate = if *repeats == 0 { base.clone() } else { format!("{base}_{repeats}") };
            *repeats += 1;
            // A name that is made up must not be one that the file gives to another field.
            if candidate == *name || !written.contains(&candidate.to_lowercase()) {
                return candidate;
            }
        }
    };
    names.iter().enumerate().map(distinct).collect()
}

/// Finds names in a list: as they are spelt if that can be done, otherwise loosely.
#[derive(Default)]
pub struct NameIndex {
    exact: HashMap<String, usize>,
    loose: HashMap<String, usize>,
}

impl NameIndex {
    pub fn of<S: AsRef<str>>(names: impl IntoIterator<Item = S>) -> Self {
        let mut index = Self::default();
        for (position, name) in names.into_iter().enumerate() {
            index.insert(name.as_ref(), position);
        }
        index
    }

    pub fn insert(&mut self, name: &str, position: usize) {
        self.exact.entry(name.to_lowercase()).or_insert(position);
        self.loose.entry(loose(name)).or_insert(position);
    }

    pub fn find(&self, name: &str) -> Option<usize> {
        let loosely = || self.loose.get(&loose(name)).filter(|_| !loose(name).is_empty());
        self.exact.get(&name.to_lowercase()).or_else(loosely).copied()
    }

    /// The position of each of `names`. No position is given twice, and an exact spelling has the
    /// first claim.
    pub fn find_all<S: AsRef<str>>(&self, names: &[S]) -> Vec<Option<usize>> {
        let mut taken = HashSet::new();
        let exact = names.iter().map(|name| self.exact.get(&name.as_ref().to_lowercase()).copied());
        let mut found: Vec<_> =
            exact.map(|position| position.filter(|&position| taken.insert(position))).collect();
        for (found, name) in found.iter_mut().zip(names) {
            if found.is_none() {
                *found = self.find(name.as_ref()).filter(|&position| taken.insert(position));
            }
        }
        found
    }
}

pub struct FieldMatch {
    /// For each column, the field that fills it.
    pub fields: Vec<Option<usize>>,
    /// Whether position stood in for some name.
    pub is_guess: bool,
}

/// Matches columns to fields by name. Position stands in for the names that do not match only if
/// the counts agree and every name that does match is in its own place.
pub fn match_fields<A: AsRef<str>, B: AsRef<str>>(fields: &[A], columns: &[B]) -> FieldMatch {
    let by_name = NameIndex::of(fields).find_all(columns);
    let is_in_place =
        by_name.iter().enumerate().all(|(column, field)| field.is_none_or(|field| field == column));
    let is_guess = is_in_place && fields.len() == columns.len() && by_name.contains(&None);
    let fields = if is_guess { match_by_position(columns.len(), fields.len()) } else { by_name };
    FieldMatch { fields, is_guess }
}

/// For each of `wanted` positions, that same position if it is among the first `available`.
pub fn match_by_position(wanted: usize, available: usize) -> Vec<Option<usize>> {
    (0..wanted).map(|position| (position < available).then_some(position)).collect()
}

/// The first few of some names, for a message.
pub fn listed<S: AsRef<str>>(names: impl IntoIterator<Item = S>) -> String {
    const MOST: usize = 6;
    let names: Vec<_> = names.into_iter().map(|name| shown(name.as_ref())).collect();
    if names.len() > MOST {
        format!("{} and {} more", names[..MOST].join(", "), names.len() - MOST)
    } else {
        names.join(", ")
    }
}

/// Text from a file, made short and safe for a terminal.
pub fn shown(text: &str) -> String {
    const MOST_CHARACTERS: usize = 80;
    let safe =
        |c: char| if c.is_control() { c.escape_default().to_string() } else { c.to_string() };
    let start: String = text.chars().take(MOST_CHARACTERS).map(safe).collect();
    format!("\"{start}{}\"", if text.chars().nth(MOST_CHARACTERS).is_some() { "..." } else { "" })
}
