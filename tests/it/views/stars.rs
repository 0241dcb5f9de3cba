//! Random star views under random writes from two connections. A query must give the same rows with
//! rewriting on and off, and a view must always hold its query's rows.

use fastrand::Rng;
use skep::{Connection, Database, ErrorKind};

use crate::common::{rows, run};

/// The joins that views and queries are made of: the table and its alias, the alias that it hangs
/// from, the condition.
const ARMS: [(&str, &str, &str, &str); 5] = [
    ("shop", "s", "f", "f.shop = s.id"),
    ("town", "t", "s", "s.town = t.id"),
    ("item", "i", "f", "f.item = i.id"),
    ("item", "g", "f", "f.gift = g.id"),
    ("slot", "c", "f", "f.hour = c.hour AND f.day = c.day"),
];

/// Each alias's columns: a number, a string, and others.
fn columns_of(alias: &str) -> &'static [&'static str] {
    match alias {
        "f" => &["amount", "day", "shop", "item", "gift", "hour"],
        "s" => &["size", "name", "id", "town"],
        "c" => &["hour", "day"],
        _ => &["size", "name", "id"],
    }
}

struct World {
    random: Rng,
    /// How often a key is NULL, missing or repeated. In some worlds, never.
    dirt: f64,
    is_partitioned: bool,
    log: Vec<String>,
}

impl World {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    fn chance(&mut self, probability: f64) -> bool {
        self.random.f64() < probability
    }

    fn key(&mut self) -> String {
        match (self.chance(self.dirt), self.random.bool()) {
            (true, true) => "NULL".into(),
            (true, false) => self.later_key().to_string(),
            (false, _) => self.random.u8(..4).to_string(),
        }
    }

    /// One that no dimension has at first.
    fn later_key(&self) -> usize {
        4 + self.log.len() / 8
    }

    fn day(&mut self) -> String {
        format!("'d{}'", self.random.u8(..3))
    }

    fn facts(&mut self, most: usize, with_day: bool) -> String {
        let count = self.random.usize(1..=most);
        let row = |_| {
            let (amount, shop, item, gift) =
                (self.random.u8(..9), self.key(), self.key(), self.key());
            let (hour, day) = (
                self.random.u8(..2),
                if with_day { format!(", {}", self.day()) } else { String::new() },
            );
            format!("({amount}, {shop}, concat('k', {item}), concat('k', {gift}), {hour}{day})")
        };
        format!("VALUES {}", (0..count).map(row).collect::<Vec<_>>().join(", "))
    }

    fn dimension_row(&mut self, table: &str, id: &str) -> String {
        let (size, name) =
            (self.pick(&["1", "2", "5", "NULL"]), self.pick(&["'a'", "'b'", "''", "NULL"]));
        match table {
            "shop" => format!("INSERT INTO shop VALUES ({id}, {size}, {name}, {})", self.key()),
            "item" => format!("INSERT INTO item VALUES (concat('k', {id}), {size}, {name})"),
            _ => format!("INSERT INTO town VALUES ({id}, {size}, {name})"),
        }
    }

    fn schema(&mut self) -> Vec<String> {
        let day =
            if self.is_partitioned { ") PARTITIONED BY (day STRING)" } else { ", day STRING)" };
        let layout = self.pick(&["", "CLUSTERED BY (shop) SORTED BY (shop) INTO 3 BUCKETS"]);
        let mut statements = vec![
            format!("CREATE TABLE fact (amount INT, shop INT, item STRING, gift STRING, hour INT{day} {layout}"),
            "CREATE TABLE shop (id BIGINT, size INT, name STRING, town INT)".into(),
            "CREATE TABLE town (id INT, size INT) PARTITIONED BY (name STRING)".into(),
            "CREATE TABLE item (id STRING, size INT, name STRING)".into(),
            "CREATE TABLE slot AS SELECT cast(n % 2 AS INT) AS hour, concat('d', n DIV 2) AS day FROM range(6) r(n)"
                .into(),
            "CREATE TABLE extra AS SELECT cast(n DIV 2 AS INT) AS id, n AS size FROM range(9) r(n)".into(),
            format!("INSERT INTO fact {}", self.facts(30, true)),
        ];
        for table in ["shop", "town", "item"] {
            for id in 0..4 {
                let id = if self.chance(self.dirt) { self.key() } else { id.to_string() };
                statements.push(self.dimension_row(table, &id));
            }
        }
        statements
    }

    /// Some arms, each after the one that it hangs from, and whether it is under LEFT JOIN.
    fn arms(&mut self, like: &[(usize, bool)]) -> Vec<(usize, bool)> {
        let mut arms: Vec<(usize, bool)> = Vec::new();
        for (arm, (_, _, parent, _)) in ARMS.iter().enumerate() {
            let model = like.iter().find(|(other, _)| *other == arm);
            let is_reachable =
                *parent == "f" || arms.iter().any(|(other, _)| ARMS[*other].1 == *parent);
            if is_reachable
                && self.chance(if model.is_some() {
                    0.85
                } else if like.is_empty() {
                    0.6
                } else {
                    0.15
                })
            {
                let is_left = self.chance(0.3);
                arms.push((
                    arm,
                    model.filter(|_| self.chance(0.75)).map_or(is_left, |(_, is_left)| *is_left),
                ));
            }
        }
        arms
    }

    fn condition(&mut self, aliases: &[&str]) -> String {
        let (alias, other) = (self.pick(aliases), self.pick(aliases));
        let [number, text, ..] = columns_of(alias) else { unreachable!() };
        let (bound, other_number) = (self.random.u8(..4), columns_of(other)[0]);
        match self.random.u8(..8) {
            0 => format!("{alias}.{number} > {bound}"),
            1 => format!("{alias}.{number} IN ({bound}, 5)"),
            2 => format!("{alias}.{text} IS NULL"),
            3 => format!("coalesce({alias}.{text}, 'a') IN ('a', '', 'd1')"),
            4 => format!(
                "({alias}.{number} = 1 OR {other}.{other_number} IS NULL OR {other}.{other_number} = 2)"
            ),
            5 => format!("{alias}.{number} <= {other}.{other_number}"),
            6 => format!("f.day <> {}", self.day()),
            _ => format!("f.shop <= {bound}"),
        }
    }

    /// `FROM ... WHERE ...`, in one of several spellings, and the aliases.
    fn joins(
        &mut self,
        arms: &[(usize, bool)],
        mut terms: Vec<String>,
        noise: f64,
    ) -> (String, Vec<&'static str>) {
        let (mut from, mut aliases) = ("fact f".to_string(), vec!["f"]);
        for (place, &(arm, is_left)) in arms.iter().enumerate() {
            let (table, alias, _, condition) = ARMS[arm];
            aliases.push(alias);
            let more = if self.chance(noise) {
                format!(" AND {}", self.condition(&aliases))
            } else {
                String::new()
            };
            from = match (is_left, self.random.u8(..4)) {
                (true, 0) if place == 0 => {
                    format!("{table} {alias} RIGHT JOIN {from} ON {condition}{more}")
                }
                (true, _) => format!("{from} LEFT JOIN {table} {alias} ON {condition}{more}"),
                (false, 0) if place == 0 && noise > 0.1 => {
                    format!("{table} {alias} JOIN {from} ON {condition}{more}")
                }
                (false, 1) => {
                    terms.push(condition.into());
                    format!("{from} CROSS JOIN (SELECT * FROM {table}) {alias}")
                }
                (false, _) => format!("{from} JOIN {table} {alias} ON {condition}{more}"),
            };
        }
        while self.chance(3.0 * noise) {
            terms.push(self.condition(&aliases));
        }
        terms.push("true".into());
        (format!("FROM {from} WHERE {}", terms.join(" AND ")), aliases)
    }

    /// The statement that creates a view, and its query.
    fn view(&mut self, name: &str, layout: &str, arms: &[(usize, bool)]) -> (String, String) {
        let filter = Vec::from_iter(self.chance(0.15).then(|| "f.amount > 1".to_string()));
        let (joins, aliases) = self.joins(arms, filter, 0.03);
        let mut list = vec!["f.amount * 2 + 1 AS computed".to_string(), "f.shop AS spread".into()];
        for alias in &aliases {
            let kept = columns_of(alias).iter().filter(|_| self.chance(0.93));
            list.extend(kept.map(|column| format!("{alias}.{column} AS {alias}_{column}")));
        }
        let alias = self.pick(&aliases);
        list.push(format!("{alias}.{} AS last", columns_of(alias)[1]));
        let partitioned = self.pick(&["", "", "PARTITIONED ON (last)"]);
        let clustered =
            self.pick(&["", "", "DISTRIBUTED ON (spread) SORTED ON (computed) INTO 2 BUCKETS"]);
        let query = format!("SELECT {} {joins}", list.join(", "));
        let clauses = format!("{partitioned} {clustered} TBLPROPERTIES ('layout'='{layout}')");
        (format!("CREATE MATERIALIZED VIEW {name} {clauses} AS {query}"), query)
    }

    /// The same for a view that groups.
    fn grouped_view(&mut self, name: &str, arms: &[(usize, bool)]) -> (String, String) {
        let (joins, aliases) = self.joins(arms, Vec::new(), 0.03);
        let share_of_keys = self.pick(&[0.0, 0.5, 0.9, 0.9]);
        let mut keys = Vec::new();
        for alias in &aliases {
            let kept = columns_of(alias).iter().filter(|_| self.chance(share_of_keys));
            keys.extend(kept.map(|column| format!("{alias}.{column}")));
        }
        let mut list = keys.clone();
        list.push("sum(f.amount * 2 + 1)".into());
        list.extend((0..self.random.u8(..6)).map(|_| self.aggregate(&aliases)));
        let list = list.iter().enumerate().map(|(place, item)| format!("{item} AS c{place}"));
        let mut query = format!("SELECT {} {joins}", list.collect::<Vec<_>>().join(", "));
        let mut layout = "";
        if !keys.is_empty() {
            query += &format!(" GROUP BY {}", keys.join(", "));
            layout = self.pick(&["", "PARTITIONED ON (c0)", "CLUSTERED ON (c0) INTO 2 BUCKETS"]);
        }
        if self.chance(0.1) {
            query += " HAVING count(*) > 1";
        }
        (format!("CREATE MATERIALIZED VIEW {name} {layout} AS {query}"), query)
    }

    fn aggregate(&mut self, aliases: &[&str]) -> String {
        let alias = self.pick(aliases);
        let [number, text, ..] = columns_of(alias) else { unreachable!() };
        let (number, text) = (format!("{alias}.{number}"), format!("{alias}.{text}"));
        match self.random.u8(..12) {
            0 => "count(*)".into(),
            1 => format!("count({text})"),
            2 => format!("count(DISTINCT {number})"),
            3 => format!("min({text})"),
            4 => format!("max({number})"),
            5 => format!("avg({number})"),
            6 => format!("sum({number} * 0.25D)"),
            7 => format!(
                "sum(CASE WHEN {} THEN f.amount * 2 + 1 ELSE 0 END)",
                self.condition(aliases)
            ),
            8 => format!("count(*) FILTER (WHERE {})", self.condition(aliases)),
            9 => format!("bool_or({number} > 1)"),
            _ => format!("sum({number})"),
        }
    }

    fn query(&mut self, like: &[(usize, bool)]) -> String {
        let arms = self.arms(like);
        let terms = [
            "f.amount > 1",
            "f.amount >= 4",
            "f.hour IN (SELECT id FROM extra WHERE size > f.amount)",
        ];
        let terms = terms.into_iter().filter(|_| self.chance(0.2)).map(String::from).collect();
        let (joins, aliases) = self.joins(&arms, terms, 0.15);
        let [a, b] = [(); 2].map(|()| {
            let alias = self.pick(&aliases);
            format!("{alias}.{}", self.pick(columns_of(alias)))
        });
        let kind = self.pick(&["JOIN", "LEFT JOIN", "LEFT SEMI JOIN"]);
        match self.random.u8(..9) {
            0 => format!("SELECT {a}, {b}, f.amount {joins}"),
            1 => format!("SELECT count(*), count({a}), max({b}) {joins}"),
            2 => format!(
                "SELECT {a}, {b} {}",
                joins.replacen(" WHERE", &format!(" {kind} extra e ON e.id = f.hour WHERE"), 1)
            ),
            3 => {
                format!("SELECT id, (SELECT count({a}) {joins} AND f.amount > e.size) FROM extra e")
            }
            4 => format!(
                "WITH w AS (SELECT {a} AS a, f.hour {joins}) SELECT x.a, count(*) FROM w x JOIN w y USING (hour) GROUP BY 1"
            ),
            5 | 6 => format!("SELECT {a}, {b}, {} {joins} GROUP BY 1, 2", self.aggregate(&aliases)),
            7 => {
                format!("SELECT {}, {} {joins}", self.aggregate(&aliases), self.aggregate(&aliases))
            }
            _ => format!("SELECT {a}, sum(f.amount * 2 + 1), min({b}) {joins} GROUP BY {a}"),
        }
    }

    fn write(&mut self, view: &str) -> String {
        let (day, other_day, table, id) =
            (self.day(), self.day(), self.pick(&["shop", "town", "item"]), self.key());
        let partition = format!("PARTITION (day = {day})");
        let number = self.random.u8(..6);
        match self.random.u8(..28) {
            0..=2 if self.is_partitioned => {
                format!("INSERT OVERWRITE TABLE fact {partition} {}", self.facts(9, false))
            }
            3 if self.is_partitioned => format!("ALTER TABLE fact DROP IF EXISTS {partition}"),
            4 if self.is_partitioned => {
                format!("ALTER TABLE fact {partition} RENAME TO PARTITION (day = {other_day})")
            }
            5 => format!("INSERT OVERWRITE TABLE fact {}", self.facts(20, true)),
            6 => "INSERT INTO fact SELECT f.* FROM fact f JOIN shop s ON f.shop = s.id WHERE amount = 3".into(),
            7 => format!("ALTER TABLE {} COMPACT 'major'", self.pick(&["fact", table])),
            8 if self.chance(0.3) => format!("TRUNCATE TABLE {}", self.pick(&["fact", "fact", table])),
            9 | 10 => format!("DELETE FROM fact WHERE amount = {number}"),
            11 => "UPDATE fact SET gift = item".into(),
            12 | 13 => format!("UPDATE fact SET amount = amount + 1, hour = 1 - hour WHERE amount = {number}"),
            14 => format!(
                "MERGE INTO fact f USING (SELECT DISTINCT id FROM extra) e ON f.amount = e.id \
                 WHEN MATCHED AND e.id = {number} THEN DELETE WHEN MATCHED AND f.hour = 0 THEN UPDATE SET item = gift \
                 WHEN NOT MATCHED THEN INSERT VALUES (e.id, 1, 'k1', 'k2', 0, {day})"
            ),
            15 => self.dimension_row(table, &id),
            16 | 17 => self.dimension_row(table, &self.later_key().to_string()),
            18 | 19 => format!("UPDATE {table} SET size = {number} WHERE size = 1 OR size IS NULL"),
            20 => format!("UPDATE shop SET town = {id} WHERE id = {number}"),
            21 => format!("DELETE FROM {table} WHERE size = {number}"),
            22 => format!("INSERT OVERWRITE TABLE {table} SELECT id, size + 1, t.* EXCEPT (id, size) FROM {table} t"),
            23 => format!("ALTER MATERIALIZED VIEW {view} REBUILD"),
            24 => "ALTER TABLE fact CLUSTERED BY (hour) SORTED BY (item) INTO 2 BUCKETS".into(),
            _ => format!("INSERT INTO fact {}", self.facts(6, true)),
        }
    }

    /// Connections take turns on one thread, so one that would wait for the other gives up.
    fn attempt(&mut self, connections: &[Connection], number: usize, sql: &str) {
        self.log.push(format!(".connection {number}\n{sql};"));
        if let Err(error) = connections[number].execute_batch(sql) {
            let is_expected = matches!(
                error.kind(),
                ErrorKind::Conflict | ErrorKind::LockTimeout | ErrorKind::Deadlock
            ) || (sql.contains("RENAME")
                && matches!(error.kind(), ErrorKind::NotFound | ErrorKind::AlreadyExists));
            assert!(is_expected, "{error}\n{}", self.log.join("\n"));
        }
    }
}

fn sorted(connection: &Connection, sql: &str, rewrites: bool) -> Vec<String> {
    run(connection, &format!("SET hive.materializedview.rewriting={rewrites}"));
    let mut rows = rows(connection, sql);
    rows.sort();
    rows
}

/// Returns how many queries it ran, and how many of those read a view.
fn try_seed(seed: u64) -> (usize, usize) {
    let mut random = Rng::with_seed(seed);
    let (dirt, is_partitioned) = ([0.0, 0.03, 0.2][random.usize(..3)], random.u8(..3) > 0);
    let mut world = World { random, dirt, is_partitioned, log: Vec::new() };
    let database = Database::open_in_memory().unwrap();
    let connections = [database.connect(), database.connect()];
    (0..2).for_each(|number| world.attempt(&connections, number, "SET lock_timeout='0ms'"));
    world.schema().iter().for_each(|sql| world.attempt(&connections, 0, sql));
    let mut views = Vec::new();
    for (name, layout) in [
        ("v", ["redundant", "indexed"][seed as usize % 2]),
        ("w", world.pick(&["redundant", "indexed", "grouped"])),
        ("x", "grouped"),
    ] {
        let arms = if world.chance(0.15) { Vec::new() } else { world.arms(&[]) };
        let (create, query) = match layout {
            "grouped" => world.grouped_view(name, &arms),
            _ => world.view(name, layout, &arms),
        };
        world.attempt(&connections, 0, &create);
        views.push((name, query, arms));
    }
    let (mut queries, mut rewritten) = (0, 0);
    for _ in 0..25 {
        let (number, (name, _, arms)) = (world.random.usize(..2), &views[world.random.usize(..3)]);
        let connection = &connections[number];
        let sql = match (world.random.u8(..8), connection.in_transaction()) {
            (0, false) => "BEGIN".into(),
            (0..=2, true) => world.pick(&["COMMIT", "COMMIT", "ROLLBACK"]).into(),
            _ => world.write(name),
        };
        world.attempt(&connections, number, &sql);
        let story = |world: &World| format!("seed {seed}:\n{}", world.log.join("\n"));
        let stale = "SELECT table_name FROM sys.materialized_views WHERE state <> 'fresh'";
        assert_eq!(rows(connection, stale), [""; 0], "{}", story(&world));
        for (name, definition, _) in &views {
            // A partition column is read last.
            let columns = match definition
                .matches(" AS c")
                .filter(|_| !definition.contains("computed"))
                .count()
            {
                0 => "*".into(),
                count => Vec::from_iter((0..count).map(|place| format!("c{place}"))).join(", "),
            };
            let held = sorted(connection, &format!("SELECT {columns} FROM {name}"), true);
            assert_eq!(
                held,
                sorted(connection, definition, false),
                "{name} after {}",
                story(&world)
            );
        }
        for _ in 0..4 {
            let sql = world.query(arms);
            assert_eq!(
                sorted(connection, &sql, false),
                sorted(connection, &sql, true),
                "{}\n{sql};",
                story(&world)
            );
            let plan = rows(connection, &format!("EXPLAIN {sql}"));
            (queries, rewritten) = (
                queries + 1,
                rewritten + usize::from(plan.iter().any(|it| it.contains("uses the"))),
            );
        }
    }
    drop(connections);
    let report = database.check().unwrap();
    assert!(report.problems.is_empty(), "{report:?} with seed {seed}");
    (queries, rewritten)
}

#[test]
fn rewriting_changes_no_answer() {
    let count = std::env::var("SKEP_TEST_SEEDS").map_or(4, |count| count.parse().unwrap());
    let (queries, rewritten) = (0..count).map(try_seed).fold((0, 0), |a, b| (a.0 + b.0, a.1 + b.1));
    println!("{rewritten} of {queries} queries read a view");
    assert!(5 * rewritten > queries, "only {rewritten} of {queries} queries read a view");
}

/// Links lead into several chunks, which do not all fit in the cache, and some lead nowhere.
#[test]
fn a_dimension_may_be_larger_than_memory() {
    let connection = crate::common::memory(
        "CREATE TABLE d AS SELECT n AS id, n % 7 AS kind, concat('a name that is not short ', n) AS name,
                                  concat('c', n % 5) AS class FROM range(200000) r(n);
         CREATE TABLE f AS SELECT n, n * 7919 % 210000 AS id FROM range(120000) r(n);
         CREATE MATERIALIZED VIEW v TBLPROPERTIES ('layout'='indexed') AS
             SELECT n, kind, name, class FROM f LEFT JOIN d ON f.id = d.id",
    );
    for condition in
        ["true", "n < 50", "kind = 3", "name IS NULL OR name LIKE '%77'", "kind = n % 7"]
    {
        let sql = format!(
            "SELECT class, count(*), sum(kind * n), sum(length(name) * n), max(name)
             FROM f LEFT JOIN d ON f.id = d.id WHERE {condition} GROUP BY class"
        );
        run(&connection, "SET memory_limit='1GB'");
        let expected = sorted(&connection, &sql, false);
        for limit in ["1GB", "8MB"] {
            run(&connection, &format!("SET memory_limit='{limit}'"));
            assert_eq!(sorted(&connection, &sql, true), expected, "{condition} in {limit}");
        }
        assert!(
            rows(&connection, &format!("EXPLAIN {sql}")).concat().contains("Scan v"),
            "{condition}"
        );
    }
}
