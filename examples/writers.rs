//! Writes to different partitions from several threads at once, and prints the rows per second of all together.
//!
//! `cargo run --release --example writers -- FILE WRITERS ROWS`

use std::error::Error;
use std::thread;
use std::time::Instant;

const ROUNDS: u64 = 10;

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [path, writers, rows] = &arguments[..] else {
        return Err("usage: writers FILE WRITERS ROWS".into());
    };
    let (writers, rows): (u64, u64) = (writers.parse()?, rows.parse()?);
    let database = skep::Database::open(path)?;
    database.connect().execute_batch(
        "CREATE TABLE IF NOT EXISTS events (id BIGINT, user_id BIGINT, page STRING) PARTITIONED BY (writer INT)
         CLUSTERED BY (user_id) SORTED BY (user_id) INTO 8 BUCKETS",
    )?;

    let spawn = |writer: u64| {
        let connection = database.connect();
        let overwrite = format!(
            "INSERT OVERWRITE TABLE events PARTITION (writer = {writer})
             SELECT n, pmod(xxhash64(n), 100000), concat('/page/', n % 1000) FROM range({rows}) r(n)"
        );
        thread::spawn(move || -> skep::Result<()> {
            connection.set("threads", "1")?;
            (0..ROUNDS).try_for_each(|_| connection.execute_batch(&overwrite))
        })
    };
    let start = Instant::now();
    for thread in Vec::from_iter((0..writers).map(spawn)) {
        thread.join().map_err(|_| "a writer panicked")??;
    }
    println!("{:.0}", (writers * ROUNDS * rows) as f64 / start.elapsed().as_secs_f64());
    Ok(())
}
