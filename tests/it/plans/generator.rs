//! Random queries, each with its meaning: a function that computes it by nested loops, a subquery
//! once per row.
//!
//! `tests/differential` covers far more of SQL, but only as far as DuckDB goes. This reference also
//! answers what DuckDB refuses, such as outer columns within an outer join of a subquery.
//!
//! Every value is an INT or NULL, and a truth value is 1, 0 or NULL. An expression is evaluated on
//! the values of all the columns in scope, outermost first.

use std::collections::BTreeMap;
use std::rc::Rc;

pub type Value = Option<i64>;
pub type Row = Vec<Value>;
type Meaning<T> = Rc<dyn Fn(&[Value]) -> T>;
type Aggregate = Box<dyn Fn(&[Row]) -> Value>;

/// SQL text and what it evaluates to.
pub struct Sql<T> {
    pub text: String,
    pub meaning: Meaning<T>,
}

fn sql<T>(text: String, meaning: impl Fn(&[Value]) -> T + 'static) -> Sql<T> {
    Sql { text, meaning: Rc::new(meaning) }
}

/// Every table and every derived table has these columns.
pub const COLUMNS: [&str; 3] = ["a", "b", "c"];

pub struct Generator {
    pub random: fastrand::Rng,
    pub tables: Vec<Vec<Row>>,
    aliases: usize,
}

fn truth(value: bool) -> Value {
    Some(value.into())
}

fn not(value: Value) -> Value {
    value.map(|value| 1 - value)
}

fn any(values: impl Iterator<Item = Value>) -> Value {
    values.max_by_key(|value| value.map_or(1, |value| 2 * value)).unwrap_or(Some(0))
}

fn compare(operator: &str, a: Value, b: Value) -> Value {
    match operator {
        "<=>" => truth(a == b),
        "=" => truth(a? == b?),
        "<>" => truth(a? != b?),
        "<" => truth(a? < b?),
        _ => truth(a? >= b?),
    }
}

fn list<T>(items: &[Sql<T>], format: impl Fn(usize, &str) -> String) -> String {
    items
        .iter()
        .enumerate()
        .map(|(place, item)| format(place, &item.text))
        .collect::<Vec<_>>()
        .join(", ")
}

impl Generator {
    /// The tables are small, and differ in whether they have NULLs, a unique column, or any rows at
    /// all.
    pub fn new(seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut table = |rows: i64, null_odds: u8, is_keyed: bool| {
            let mut value =
                || (null_odds == 0 || random.u8(..null_odds) > 0).then(|| random.i64(0..4));
            (0..rows)
                .map(|row| vec![if is_keyed { Some(row) } else { value() }, value(), value()])
                .collect()
        };
        let tables = vec![
            table(5, 4, false),
            table(6, 0, false),
            table(4, 5, true),
            table(3, 2, false),
            table(0, 0, false),
        ];
        Self { random, tables, aliases: 0 }
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    /// Usually one of the innermost columns.
    fn column(&mut self, scope: &[String]) -> Sql<Value> {
        let first = if self.random.bool() { scope.len().saturating_sub(COLUMNS.len()) } else { 0 };
        let place = self.random.usize(first..scope.len());
        sql(scope[place].clone(), move |row| row[place])
    }

    fn constant(&mut self) -> Sql<Value> {
        let value = self.random.i64(0..4);
        sql(value.to_string(), move |_| Some(value))
    }

    fn value(&mut self, scope: &[String], depth: u32) -> Sql<Value> {
        match self.random.u8(..if depth > 0 { 16 } else { 13 }) {
            0 => self.constant(),
            1 => {
                let (a, b) = (self.column(scope), self.value(scope, 0));
                sql(format!("({} + {})", a.text, b.text), move |row| {
                    Some((a.meaning)(row)? + (b.meaning)(row)?)
                })
            }
            2 => {
                let (a, b) = (self.value(scope, depth), self.constant());
                sql(format!("coalesce({}, {})", a.text, b.text), move |row| {
                    (a.meaning)(row).or((b.meaning)(row))
                })
            }
            13 => {
                let condition = self.condition(scope, depth);
                sql(format!("CAST({} AS INT)", condition.text), move |row| (condition.meaning)(row))
            }
            14.. => self.scalar_subquery(scope, depth - 1),
            _ => self.column(scope),
        }
    }

    fn scalar_subquery(&mut self, scope: &[String], depth: u32) -> Sql<Value> {
        let (rows, inner) = self.filtered(scope, depth);
        if self.random.u8(..4) == 0 {
            let value = self.column(&inner);
            let text = format!(
                "(SELECT {} AS v {} ORDER BY v NULLS FIRST LIMIT 1)",
                value.text, rows.text
            );
            return sql(text, move |row| {
                (rows.meaning)(row).iter().map(|row| (value.meaning)(row)).min().flatten()
            });
        }
        let aggregate = self.aggregate(&inner, scope.len());
        let least = self.pick(&[0, 0, 0, 2]);
        let having = if least > 0 { " HAVING count(*) >= 2" } else { "" };
        sql(format!("(SELECT {} {}{having})", aggregate.0, rows.text), move |row| {
            let rows = (rows.meaning)(row);
            (rows.len() >= least).then(|| (aggregate.1)(&rows)).flatten()
        })
    }

    /// Of a column after the first `outer`, since an aggregate of outer columns belongs to the
    /// outer query.
    fn aggregate(&mut self, scope: &[String], outer: usize) -> (String, Aggregate) {
        let place = self.random.usize(outer..scope.len());
        let function = self.pick(&[
            "count(*",
            "count(",
            "count(DISTINCT ",
            "sum(",
            "sum(DISTINCT ",
            "min(",
            "max(",
        ]);
        let argument = if function == "count(*" { "" } else { &scope[place] };
        let meaning = move |rows: &[Row]| {
            let mut values: Vec<i64> = rows.iter().filter_map(|row| row[place]).collect();
            values.sort_unstable();
            if function.contains("DISTINCT") {
                values.dedup();
            }
            match &function[..3] {
                _ if function == "count(*" => Some(rows.len() as i64),
                "cou" => Some(values.len() as i64),
                "sum" => values.into_iter().reduce(|a, b| a + b),
                "min" => values.first().copied(),
                _ => values.last().copied(),
            }
        };
        (format!("CAST({function}{argument}) AS INT)"), Box::new(meaning))
    }

    fn condition(&mut self, scope: &[String], depth: u32) -> Sql<Value> {
        match self.random.u8(..if depth > 0 { 22 } else { 14 }) {
            0..3 => {
                let (a, b) = (self.condition(scope, 0), self.condition(scope, depth));
                let text = format!("({} AND {})", a.text, b.text);
                sql(text, move |row| {
                    not(any([not((a.meaning)(row)), not((b.meaning)(row))].into_iter()))
                })
            }
            3..5 => {
                let (a, b) = (self.condition(scope, 0), self.condition(scope, depth));
                sql(format!("({} OR {})", a.text, b.text), move |row| {
                    any([(a.meaning)(row), (b.meaning)(row)].into_iter())
                })
            }
            5 | 14 | 15 => {
                let a = self.condition(scope, depth);
                sql(format!("(NOT {})", a.text), move |row| not((a.meaning)(row)))
            }
            6 => {
                let a = self.value(scope, depth);
                sql(format!("({} IS NULL)", a.text), move |row| truth((a.meaning)(row).is_none()))
            }
            16..18 => {
                let rows = self.query(scope, depth - 1);
                sql(format!("(EXISTS ({}))", rows.text), move |row| {
                    truth(!(rows.meaning)(row).is_empty())
                })
            }
            18.. => self.quantified(scope, depth - 1),
            _ => {
                let operator = self.pick(&["=", "=", "=", "=", "<=>", "<>", "<", ">="]);
                let (a, b) = (
                    self.column(scope),
                    if self.random.u8(..4) == 0 {
                        self.constant()
                    } else {
                        self.value(scope, depth)
                    },
                );
                sql(format!("({} {operator} {})", a.text, b.text), move |row| {
                    compare(operator, (a.meaning)(row), (b.meaning)(row))
                })
            }
        }
    }

    fn quantified(&mut self, scope: &[String], depth: u32) -> Sql<Value> {
        // Each form is ANY with some comparison, perhaps negated.
        let forms = [
            ("IN", "=", false),
            ("NOT IN", "=", true),
            ("< ANY", "<", false),
            ("< ALL", ">=", true),
            ("<> ANY", "<>", false),
        ];
        let (form, operator, is_negated) = self.pick(&forms);
        let width = if operator == "=" && self.random.u8(..4) == 0 { 2 } else { 1 };
        let values: Vec<_> = (0..width).map(|_| self.value(scope, 0)).collect();
        let (rows, inner) = self.filtered(scope, depth);
        let columns: Vec<_> = (0..width).map(|_| self.value(&inner, 0)).collect();
        let same = |_, text: &str| text.to_string();
        sql(
            format!(
                "(({}) {form} (SELECT {} {}))",
                list(&values, same),
                list(&columns, same),
                rows.text
            ),
            move |row| {
                let passes = |inner: &Row| {
                    let pairs = values.iter().zip(&columns);
                    not(any(pairs.map(|(value, column)| {
                        not(compare(operator, (value.meaning)(row), (column.meaning)(inner)))
                    })))
                };
                let result = any((rows.meaning)(row).iter().map(passes));
                if is_negated { not(result) } else { result }
            },
        )
    }

    /// A table, a derived table or a join, and the names of its columns.
    fn relation(
        &mut self,
        scope: &[String],
        depth: u32,
        joins: u32,
    ) -> (Sql<Vec<Row>>, Vec<String>) {
        if joins > 0 {
            return self.join(scope, depth, joins);
        }
        let rows = if depth > 0 && self.random.u8(..3) == 0 {
            let query = self.query(scope, depth - 1);
            Sql { text: format!("({})", query.text), ..query }
        } else {
            let index = self.pick(&[0, 0, 0, 1, 1, 1, 2, 2, 2, 3, 3, 4]);
            let table = self.tables[index].clone();
            sql(format!("t{index}"), move |_| table.clone())
        };
        self.aliases += 1;
        let names = COLUMNS.iter().map(|column| format!("r{}.{column}", self.aliases)).collect();
        (Sql { text: format!("{} r{}", rows.text, self.aliases), ..rows }, names)
    }

    fn join(&mut self, scope: &[String], depth: u32, joins: u32) -> (Sql<Vec<Row>>, Vec<String>) {
        let (left, left_names) = self.relation(scope, depth, joins - 1);
        let (right, right_names) = self.relation(scope, depth, 0);
        let names = [&left_names[..], &right_names].concat();
        let on = self.linked(&[scope, &names].concat(), 0);
        let kind =
            self.pick(&["INNER", "INNER", "INNER", "LEFT", "LEFT", "RIGHT", "FULL", "LEFT SEMI"]);
        let (left_nulls, right_nulls) =
            (vec![None; left_names.len()], vec![None; right_names.len()]);
        let joined =
            sql(format!("{} {kind} JOIN {} ON {}", left.text, right.text, on.text), move |outer| {
                let (lefts, rights) = ((left.meaning)(outer), (right.meaning)(outer));
                let meet = |left: &Row, right: &Row| {
                    (on.meaning)(&[outer, left, right].concat()) == Some(1)
                };
                let mut rows = Vec::new();
                for left in &lefts {
                    let pairs: Vec<Row> = rights
                        .iter()
                        .filter(|right| meet(left, right))
                        .map(|right| [&left[..], right].concat())
                        .collect();
                    match kind {
                        "LEFT SEMI" => rows.extend(pairs.first().map(|_| left.clone())),
                        "LEFT" | "FULL" if pairs.is_empty() => {
                            rows.push([&left[..], &right_nulls].concat())
                        }
                        _ => rows.extend(pairs),
                    }
                }
                let is_padded = |right: &&Row| {
                    matches!(kind, "RIGHT" | "FULL") && !lefts.iter().any(|left| meet(left, right))
                };
                rows.extend(
                    rights.iter().filter(is_padded).map(|right| [&left_nulls[..], right].concat()),
                );
                rows
            });
        (joined, if kind == "LEFT SEMI" { left_names } else { names })
    }

    /// A condition that usually equates one of the innermost columns with an earlier one.
    fn linked(&mut self, scope: &[String], depth: u32) -> Sql<Value> {
        let earlier = scope.len() - COLUMNS.len();
        if earlier == 0 || self.random.u8(..4) == 0 {
            return self.condition(scope, depth);
        }
        let (a, b) = (self.random.usize(..earlier), self.random.usize(earlier..scope.len()));
        let rest = if depth > 0 || self.random.bool() {
            self.condition(scope, depth)
        } else {
            sql("TRUE".into(), |_| Some(1))
        };
        sql(format!("{} = {} AND {}", scope[a], scope[b], rest.text), move |row| {
            truth(compare("=", row[a], row[b]) == Some(1) && (rest.meaning)(row) == Some(1))
        })
    }

    /// `FROM ... WHERE ...`, whose rows begin with the outer values, and the scope of those rows.
    fn filtered(&mut self, scope: &[String], depth: u32) -> (Sql<Vec<Row>>, Vec<String>) {
        let joins = if scope.is_empty() {
            self.pick(&[0, 0, 1, 1, 2, 3])
        } else {
            self.pick(&[0, 0, 0, 1])
        };
        let (from, names) = self.relation(scope, depth, joins);
        let inner = [scope, &names].concat();
        let filter = if self.random.u8(..4) == 0 {
            sql("TRUE".into(), |_| Some(1))
        } else {
            self.linked(&inner, depth)
        };
        let rows = sql(format!("FROM {} WHERE {}", from.text, filter.text), move |outer| {
            let rows = (from.meaning)(outer).into_iter().map(|row| [outer, &row].concat());
            rows.filter(|row| (filter.meaning)(row) == Some(1)).collect()
        });
        (rows, inner)
    }

    /// A query whose columns are [`COLUMNS`].
    pub fn query(&mut self, scope: &[String], depth: u32) -> Sql<Vec<Row>> {
        let (rows, inner) = self.filtered(scope, depth);
        let shape = self.random.u8(..12);
        if shape < 3 {
            return self.grouped(rows, &inner, scope.len());
        }
        if shape == 3 {
            let (key, value) = (self.column(&inner), self.column(&inner));
            let rank = format!(
                "CAST(rank() OVER (PARTITION BY {} ORDER BY {} NULLS FIRST) AS INT)",
                key.text, value.text
            );
            return sql(
                format!("SELECT {} a, {} b, {rank} c {}", key.text, value.text, rows.text),
                move |outer| {
                    let pairs: Vec<_> = (rows.meaning)(outer)
                        .iter()
                        .map(|row| ((key.meaning)(row), (value.meaning)(row)))
                        .collect();
                    let before = |pair: &(Value, Value)| {
                        pairs.iter().filter(|other| other.0 == pair.0 && other.1 < pair.1).count()
                    };
                    pairs
                        .iter()
                        .map(|pair| vec![pair.0, pair.1, Some(before(pair) as i64 + 1)])
                        .collect()
                },
            );
        }
        let values: Vec<_> = (0..COLUMNS.len())
            .map(|place| self.value(&inner, if place == 0 { depth } else { 0 }))
            .collect();
        let columns = list(&values, |place, text| format!("{text} {}", COLUMNS[place]));
        let other = (shape == 6).then(|| self.query(scope, 0));
        let text = match &other {
            Some(other) => format!("SELECT {columns} {} UNION ALL ({})", rows.text, other.text),
            None if shape == 4 => format!("SELECT DISTINCT {columns} {}", rows.text),
            None if shape == 5 => format!(
                "SELECT {columns} {} ORDER BY 1 NULLS FIRST, 2 NULLS FIRST, 3 NULLS FIRST LIMIT 2 OFFSET 1",
                rows.text
            ),
            None => format!("SELECT {columns} {}", rows.text),
        };
        sql(text, move |outer| {
            let project = |row: &Row| values.iter().map(|value| (value.meaning)(row)).collect();
            let mut rows: Vec<Row> = (rows.meaning)(outer).iter().map(project).collect();
            rows.sort();
            match shape {
                4 => rows.dedup(),
                5 => rows = rows.into_iter().skip(1).take(2).collect(),
                _ => rows.extend(other.iter().flat_map(|other| (other.meaning)(outer))),
            }
            rows
        })
    }

    fn grouped(&mut self, rows: Sql<Vec<Row>>, inner: &[String], outer: usize) -> Sql<Vec<Row>> {
        let key_count = self.random.usize(..COLUMNS.len());
        let keys: Vec<usize> =
            (0..key_count).map(|_| self.random.usize(outer..inner.len())).collect();
        let aggregates: Vec<_> =
            (key_count..COLUMNS.len()).map(|_| self.aggregate(inner, outer)).collect();
        let key_names: Vec<&str> = keys.iter().map(|&key| inner[key].as_str()).collect();
        let items = key_names
            .iter()
            .copied()
            .chain(aggregates.iter().map(|aggregate| aggregate.0.as_str()));
        let columns = items
            .zip(COLUMNS)
            .map(|(item, name)| format!("{item} {name}"))
            .collect::<Vec<_>>()
            .join(", ");
        let group_by = if keys.is_empty() {
            String::new()
        } else {
            format!(" GROUP BY {}", key_names.join(", "))
        };
        sql(format!("SELECT {columns} {}{group_by}", rows.text), move |outer| {
            let mut groups: BTreeMap<Row, Vec<Row>> =
                keys.is_empty().then(Default::default).into_iter().collect();
            for row in (rows.meaning)(outer) {
                groups.entry(keys.iter().map(|&key| row[key]).collect()).or_default().push(row);
            }
            let results = |rows: &[Row]| {
                aggregates.iter().map(|aggregate| (aggregate.1)(rows)).collect::<Row>()
            };
            groups.into_iter().map(|(key, rows)| [key, results(&rows)].concat()).collect()
        })
    }
}
