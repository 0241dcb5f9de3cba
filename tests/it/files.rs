//! Files in and out. Each test writes the files that it reads.

#[cfg(feature = "avro")]
mod avro;
mod codecs;
#[cfg(all(feature = "parquet", feature = "orc"))]
mod columnar;
mod csv;
mod encodings;
mod hadoop;
mod hive;
mod inference;
mod json;
#[cfg(feature = "orc")]
mod orc;
#[cfg(unix)]
mod replacing;
mod serdes;
#[cfg(all(unix, feature = "shell"))]
mod signals;
#[cfg(feature = "parquet")]
mod table_formats;
#[cfg(feature = "parquet")]
mod times;
#[cfg(feature = "xlsx")]
mod workbooks;
mod writing;

use std::path::PathBuf;

use skep::Connection;
use tempfile::TempDir;

use crate::common;

/// A database in memory and an empty folder. In SQL, `@` stands for the folder and a slash;
/// messages leave it out.
struct Desk {
    folder: TempDir,
    connection: Connection,
}

impl Desk {
    #[track_caller]
    fn new(setup: &str) -> Self {
        let desk =
            Self { folder: TempDir::new().unwrap(), connection: common::memory("SET threads = 3") };
        desk.run(setup);
        desk
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), contents).unwrap();
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    fn bytes(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    /// Changes a few bytes of a file at a time. `query` may then fail, but only with an error of
    /// the user's.
    fn assert_survives_damage(&self, name: &str, query: &str) {
        let seed = fastrand::u64(..);
        println!("seed {seed}");
        let mut random = fastrand::Rng::with_seed(seed);
        let intact = self.bytes(name);
        let mut failures = 0;
        for _ in 0..300 {
            let mut bytes = intact.clone();
            for _ in 0..random.usize(1..4) {
                bytes[random.usize(..intact.len())] =
                    [0, 0x7f, 0xff, random.u8(..)][random.usize(..4)];
            }
            self.write(name, bytes);
            if let Err(error) = self.connection.execute_batch(&self.sql(query)) {
                assert_ne!(error.kind(), skep::ErrorKind::Internal, "{error}");
                failures += 1;
            }
        }
        assert!(failures > 0);
    }

    /// Every file in a folder and below it, hidden ones included.
    fn files(&self, folder: &str) -> Vec<String> {
        let paths = glob::glob(&format!("{}/**/*", self.path(folder).display()))
            .unwrap()
            .map(Result::unwrap);
        paths
            .filter(|path| path.is_file())
            .map(|path| self.relative(&path.to_string_lossy()))
            .collect()
    }

    fn sql(&self, sql: &str) -> String {
        sql.replace('@', &format!("{}/", self.folder.path().display()))
    }

    fn relative(&self, text: &str) -> String {
        text.replace(&self.sql("@"), "")
    }

    #[track_caller]
    fn run(&self, sql: &str) {
        common::run(&self.connection, &self.sql(sql));
    }

    #[track_caller]
    fn rows(&self, sql: &str) -> Vec<String> {
        common::rows(&self.connection, &self.sql(sql))
            .iter()
            .map(|row| self.relative(row))
            .collect()
    }

    /// The name and type of each column of a query.
    #[track_caller]
    fn columns(&self, query: &str) -> Vec<String> {
        let name_and_type = |row: &String| row.split(' ').take(2).collect::<Vec<_>>().join(" ");
        self.rows(&format!("DESCRIBE {query}")).iter().map(name_and_type).collect()
    }

    #[track_caller]
    fn assert_fails(&self, sql: &str, expected: &str) {
        let error = self.relative(&common::failure(&self.connection, &self.sql(sql)).to_string());
        assert!(error.contains(expected), "expected: {expected}\n   found: {error}");
    }

    /// The warnings since the last call contain these, one each.
    #[track_caller]
    fn assert_warned(&self, expected: &[&str]) {
        let warnings: Vec<_> =
            self.connection.take_warnings().iter().map(|warning| self.relative(warning)).collect();
        let all_found =
            warnings.iter().zip(expected).all(|(warning, expected)| warning.contains(expected));
        assert!(
            all_found && warnings.len() == expected.len(),
            "expected: {expected:#?}\nfound: {warnings:#?}"
        );
    }
}

fn gzip(text: &str) -> Vec<u8> {
    use std::io::Write;
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

/// A line for each number below `count`.
fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(|number| line(number) + "\n").collect()
}
