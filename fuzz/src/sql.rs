//! SQL text, through execution, on a database in memory that has no file access. It must pass its check afterwards.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::LazyLock;

use fastrand::Rng;
use skep::{OpenOptions, Script};

use crate::{assert_sound, attempt, connect};

/// Says whether the last statement worked.
pub fn run(input: &[u8]) -> bool {
    let database = OpenOptions::new().file_access(false).open_in_memory().unwrap();
    let (connection, mut worked) = (connect(&database), false);
    for sql in statements(&String::from_utf8_lossy(input)) {
        worked = attempt(&connection, &sql);
    }
    assert_sound(&database);
    worked
}

fn statements(text: &str) -> Vec<String> {
    let mut script = Script::new();
    let whole = script.push(&format!("{text}\n"));
    whole.into_iter().chain(script.finish()).map(|(sql, _)| sql.trim().into()).collect()
}

/// Each statement of the test scripts, after those that made and filled the tables that it names.
pub fn seeds() -> Vec<Vec<u8>> {
    let mut seeds = BTreeSet::new();
    for path in glob::glob(concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/sql/*/*.slt")).unwrap() {
        let mut setup = Vec::new();
        for record in std::fs::read_to_string(path.unwrap()).unwrap().split("\n\n") {
            let mut lines = record
                .lines()
                .skip_while(|line| !line.starts_with("statement") && !line.starts_with("query"));
            let succeeds = lines.next() == Some("statement ok");
            for sql in
                statements(&lines.take_while(|line| *line != "----").collect::<Vec<_>>().join("\n"))
            {
                seeds.insert(with_setup(&sql, &setup).into_bytes());
                setup.extend(succeeds.then_some(sql));
            }
        }
    }
    seeds.into_iter().collect()
}

fn with_setup(sql: &str, setup: &[String]) -> String {
    const BEFORE_NAME: [&str; 5] = ["INSERT", "INTO", "TABLE", "VIEW", "DATABASE"];
    let mut script = sql.to_string();
    for earlier in setup.iter().rev() {
        let words = earlier.split_whitespace().skip_while(|word| !BEFORE_NAME.contains(word));
        let name = words.flat_map(tokens).find(|word| word.starts_with(char::is_lowercase));
        if name.is_some_and(|name| tokens(&script).contains(&name)) {
            script = format!("{earlier};\n{script}");
        }
    }
    script
}

/// Words, numbers, quoted strings and single characters, spaces among them.
fn tokens(mut text: &str) -> Vec<&str> {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let mut tokens = Vec::new();
    while let Some(first) = text.chars().next() {
        let len = match first {
            '\'' => text[1..].find('\'').map_or(1, |end| end + 2),
            '0'..='9' => text.find(|c| !is_word(c) && c != '.').unwrap_or(text.len()),
            _ if is_word(first) => text.find(|c| !is_word(c)).unwrap_or(text.len()),
            _ => first.len_utf8(),
        };
        tokens.push(&text[..len]);
        text = &text[len..];
    }
    tokens
}

/// Tokens of one kind can often stand for each other.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Literal,
    Function,
    Name,
    Keyword,
    Operator,
}

fn kinds<'a>(tokens: &'a [&str]) -> impl Iterator<Item = (usize, Kind)> + 'a {
    tokens.iter().enumerate().filter_map(|(place, token)| {
        let kind = match token.chars().next()? {
            '\'' | '0'..='9' => Kind::Literal,
            'a'..='z' if tokens.get(place + 1) == Some(&"(") => Kind::Function,
            'a'..='z' => Kind::Name,
            'A'..='Z' => Kind::Keyword,
            '+' | '-' | '*' | '/' | '%' | '<' | '=' | '>' | '&' | '^' => Kind::Operator,
            _ => return None,
        };
        Some((place, kind))
    })
}

const EDGES: &str = "NULL;0;-1;'';'é';x'ff';true;127Y;2147483647;-2147483648;9223372036854775807;(-9223372036854775807-1);\
    1e308;1e-320;double('NaN');99999999999999999999999999999999999999;0.00000000000000000000000000000000000001;\
    DATE '0001-01-01';TIMESTAMP '9999-12-31 23:59:59.999999999';INTERVAL '2147483647' DAY;INTERVAL '1' MONTH;\
    array();array(NULL);map();struct(1);(SELECT 1);count(*);rank() OVER (ORDER BY 1);rand()";

/// The tokens of the seeds, by kind.
static VOCABULARY: LazyLock<BTreeMap<Kind, Vec<String>>> = LazyLock::new(|| {
    let mut found = BTreeSet::new();
    for seed in seeds() {
        let tokens = tokens(str::from_utf8(&seed).unwrap());
        found.extend(kinds(&tokens).map(|(place, kind)| (kind, tokens[place].to_string())));
    }
    let mut vocabulary = BTreeMap::<_, Vec<_>>::new();
    found.into_iter().for_each(|(kind, token)| vocabulary.entry(kind).or_default().push(token));
    vocabulary
});

/// Changes whole tokens, so that the text often still parses. `None` leaves the change to the fuzzer's own mutators.
pub fn mutate(input: &[u8], seed: u64) -> Option<String> {
    let (mut random, tokens) = (Rng::with_seed(seed), tokens(str::from_utf8(input).ok()?));
    let kinds: Vec<_> = kinds(&tokens).collect();
    // The setup comes first, and is changed less often.
    let last = random
        .bool()
        .then(|| tokens.iter().rposition(|token| *token == ";"))
        .flatten()
        .unwrap_or(0);
    let &(place, kind) =
        random.choice(&kinds[kinds.partition_point(|(place, _)| *place < last)..])?;
    let (token, term) = (place..place + 1, term_at(&tokens, place));
    let (replaced, text) = match (random.u8(..8), kind) {
        (0, _) => return None,
        (1, _) => (token, String::new()),
        (2 | 3, Kind::Literal | Kind::Function | Kind::Name) => {
            (term, random.choice(EDGES.split(';').collect::<Vec<_>>())?.into())
        }
        (4, Kind::Literal | Kind::Function | Kind::Name) => (
            term.clone(),
            format!("{}({})", random.choice(&VOCABULARY[&Kind::Function])?, tokens[term].concat()),
        ),
        (5, _) | (_, Kind::Name) => {
            (term, tokens[term_at(&tokens, random.choice(&kinds)?.0)].concat())
        }
        _ => (token, random.choice(&VOCABULARY[&kind])?.clone()),
    };
    Some([tokens[..replaced.start].concat(), text, tokens[replaced.end..].concat()].concat())
}

/// The token, with any parentheses that follow it and all within them.
fn term_at(tokens: &[&str], place: usize) -> Range<usize> {
    let mut depth = 0;
    let within = tokens[place + 1..].iter().take_while(|token| {
        let was_open = depth > 0;
        depth += i32::from(**token == "(") - i32::from(**token == ")");
        was_open || depth > 0
    });
    place..place + 1 + within.count()
}
