//! The server's limits. `docs/server.md` states each.

use std::time::Duration;

/// The largest request, and the largest before the password has been given.
pub const REQUEST_BYTES: usize = 16 << 20;
pub const GREETING_BYTES: usize = 64 << 10;

/// How deep a request's values may nest, and how many there may be.
pub const REQUEST_DEPTH: usize = 16;
pub const REQUEST_VALUES: usize = 50_000;

pub const CONNECTIONS: usize = 256;
/// How many connections beyond those are told why they are refused. Any more are just closed.
pub const REFUSED_CONNECTIONS: usize = 64;
pub const SESSIONS: usize = 256;

/// The statements that a session may have open, and of those, how many may be running or have rows
/// still to compute.
pub const OPEN_STATEMENTS: usize = 256;
pub const ACTIVE_STATEMENTS: usize = 16;

/// The time in which a client must give the password; in which it must send the rest of a request
/// that it has begun, or take some of a reply.
pub const GREETING_TIME: Duration = Duration::from_secs(10);
pub const TRANSFER_TIME: Duration = Duration::from_secs(60);

/// How long a connection or a session may be silent.
pub const DEFAULT_IDLE_TIME: Duration = Duration::from_secs(3600);

/// The same for a session over HTTP that has a transaction or an active statement. No connection
/// ends when such a client vanishes, so only its silence can tell.
pub const BUSY_HTTP_IDLE_TIME: Duration = Duration::from_secs(120);

/// A page of a result ends at this many rows or bytes, whatever was asked for.
pub const PAGE_ROWS: usize = 100_000;
pub const PAGE_BYTES: usize = 4 << 20;

/// How often a thread that waits looks at its client, and the clock is looked at for timeouts.
pub const TICK: Duration = Duration::from_millis(50);
