//! The calls of TCLIService. Field 1 of a request is its handle, and of a response, its status.

use std::time::{Duration, SystemTime};

use thrift::protocol::TType;

use super::errors::{Failure, success};
use super::limits::PAGE_ROWS;
use super::metadata::{self, Listing};
use super::operation::{IsGone, Operation, Orientation, Report, Stage};
use super::password::Password;
use super::results;
use super::session::{Owner, Session, Task};
use super::sessions::Sessions;
use super::wire::{Record, Request, Wire};
use crate::{Database, Lexeme, Params, Progress, ScalarFunction, Type, quote_name};

/// The versions of the protocol, which count from 0. Results go by column from the sixth on.
const OLDEST_PROTOCOL: i64 = 5;

const NEWEST_PROTOCOL: i64 = 9;

/// The stacks and buffers of a session's threads, which no statement accounts for.
const SESSION_BYTES: usize = 2 << 20;

/// The page that JDBC asks for, unless it is told otherwise.
const DEFAULT_PAGE_ROWS: usize = 10_000;

/// How long a call waits for a statement that may be about to end. That saves a client the pause
/// between its polls, and lets a mistake in the SQL fail the call that sent it, as in Hive.
const SHORT_WAIT: Duration = Duration::from_millis(100);
const CANCEL_WAIT: Duration = Duration::from_secs(2);

/// Who a request is from.
pub struct Caller {
    pub owner: Owner,
    /// The name that came with the right password. Over NOSASL there is none until `OpenSession`.
    pub user: Option<String>,
}

pub struct Service {
    pub database: Database,
    /// What each session starts with.
    pub settings: Vec<(String, String)>,
    pub password: Option<Password>,
    pub sessions: Sessions,
}

impl Service {
    pub fn admits(&self, password: &[u8]) -> bool {
        self.password.as_ref().is_none_or(|own| own.admits(password))
    }

    /// The message that answers a request.
    pub fn answer(&self, request: &Request, caller: &mut Caller, is_gone: IsGone) -> Vec<u8> {
        let fields = &request.fields;
        let owner = &caller.owner.clone();
        let outcome = match request.method.as_str() {
            "OpenSession" => self.open_session(fields, caller),
            "CloseSession" => self.close_session(fields, owner),
            "GetInfo" => self.info(fields, owner),
            "ExecuteStatement" => self.execute(fields, owner, is_gone),
            "GetOperationStatus" => self.status(fields, owner, is_gone),
            "CancelOperation" => self.cancel(fields, owner, is_gone),
            "CloseOperation" => self.close_operation(fields, owner),
            "GetResultSetMetadata" => self.schema(fields, owner),
            "FetchResults" => self.fetch(fields, owner, is_gone),
            "SetClientInfo" => self.sessions.session(owner, fields.record(1)).map(|_| done()),
            "GetQueryId" => return request.reply(self.query_id(fields, owner)),
            "GetDelegationToken" | "CancelDelegationToken" | "RenewDelegationToken" => {
                Err(Failure::refused("skep has no Kerberos, and so no delegation tokens"))
            }
            method => match metadata::listing(method, fields) {
                Some(listing) => self.list(listing, fields, owner, is_gone),
                None => return request.unknown_method(),
            },
        };
        request.reply(outcome.unwrap_or_else(|failure| refusal(request, &failure)))
    }

    fn open_session(&self, request: &Record, caller: &mut Caller) -> Result<Record, Failure> {
        // client_protocol, username, password, configuration
        let protocol = request.number(1).unwrap_or(OLDEST_PROTOCOL);
        let user = match &caller.user {
            Some(user) => user.clone(),
            None if self.admits(request.bytes(3).unwrap_or_default()) => {
                request.text(2).unwrap_or_default()
            }
            None => return Err(Failure::refused(WRONG_PASSWORD).with_sqlstate("28000")),
        };
        caller.user = Some(user.clone());
        if protocol < OLDEST_PROTOCOL {
            return Err(Failure::refused("the client's protocol is older than that of Hive 0.13"));
        }

        let connection = self.database.connect();
        connection.set("user.name", if user.is_empty() { "anonymous" } else { &user })?;
        for (name, value) in &self.settings {
            connection.set(name, value)?;
        }
        // Under a small limit a session counts for less, so that sessions leave room for statements.
        connection.set_aside_memory(SESSION_BYTES.min(connection.memory_limit() / 256));
        for (key, value) in request.text_pairs(4) {
            if key == "use:database" {
                connection.execute(&format!("USE {}", quote_name(&value)), ())?;
            } else {
                connection.set_as_sql(key.strip_prefix("set:").unwrap_or(&key), Some(&value))?;
            }
        }
        let version = metadata::version(connection.setting("emulate").as_deref());
        let answer = version.clone();
        let function =
            ScalarFunction::new("version", [], Type::String, move |_| Ok(answer.as_str().into()));
        connection.create_function(function)?;

        let session = Session::start(connection, caller.owner.clone(), user, version)?;
        let handle = session.handle.to_record();
        self.sessions.add(session)?;
        let page_rows = "hive.server2.thrift.resultset.default.fetch.size";
        let configuration = vec![(page_rows.into(), DEFAULT_PAGE_ROWS.to_string().into())];
        // serverProtocolVersion, sessionHandle, configuration
        let response = done().with(2, protocol.min(NEWEST_PROTOCOL) as i32).with(3, handle);
        Ok(response.with(4, Wire::Map(TType::String, configuration)))
    }

    fn close_session(&self, request: &Record, owner: &Owner) -> Result<Record, Failure> {
        self.sessions.close(&*self.sessions.session(owner, request.record(1))?);
        Ok(done())
    }

    fn info(&self, request: &Record, owner: &Owner) -> Result<Record, Failure> {
        let session = self.sessions.session(owner, request.record(1))?;
        let kind = request.number(2).unwrap_or(-1);
        let unknown = || Failure::refused(format!("Unrecognized GetInfoType value: {kind}"));
        Ok(done()
            .with(2, metadata::info(kind, &session.user, &session.version).ok_or_else(unknown)?))
    }

    fn execute(&self, request: &Record, owner: &Owner, is_gone: IsGone) -> Result<Record, Failure> {
        // statement, confOverlay, runAsync, queryTimeout
        let session = self.sessions.session(owner, request.record(1))?;
        let sql = String::from_utf8(request.bytes(2).unwrap_or_default().to_vec())
            .map_err(|_| Failure::refused("the statement is not UTF-8"))?;
        let seconds = request.number(5).and_then(|seconds| u64::try_from(seconds).ok());
        let timeout = seconds.filter(|&seconds| seconds > 0).map(Duration::from_secs);
        let may_give_rows = looks_like_query(&sql);
        let task = Task { sql, params: Params::new(), overlay: request.text_pairs(3), timeout };
        let patience = if request.flag(4) { SHORT_WAIT } else { Duration::MAX };
        let (operation, report) = start(&session, task, patience, is_gone)?;
        let has_rows =
            if report.stage.has_ended() { !report.columns.is_empty() } else { may_give_rows };
        Ok(opened(&operation, 0, has_rows))
    }

    fn list(
        &self,
        listing: Listing,
        request: &Record,
        owner: &Owner,
        is_gone: IsGone,
    ) -> Result<Record, Failure> {
        let session = self.sessions.session(owner, request.record(1))?;
        // The query is skep's own, and is not for Hive's rules or the session's to change.
        let plain = [
            ("emulate", "off"),
            ("hive.support.quoted.identifiers", "column"),
            ("hive.orderby.position.alias", "true"),
        ];
        let overlay = plain.map(|(name, value)| (name.into(), value.into())).into();
        let task = Task { sql: listing.sql, params: listing.params, overlay, timeout: None };
        let (operation, _) = start(&session, task, Duration::MAX, is_gone)?;
        operation.capitalize_names();
        Ok(opened(&operation, listing.kind, true))
    }

    fn status(&self, request: &Record, owner: &Owner, is_gone: IsGone) -> Result<Record, Failure> {
        let (session, operation) = self.sessions.operation(owner, request.record(1))?;
        let report = operation.wait(SHORT_WAIT, is_gone);
        let state: i32 = match report.stage {
            Stage::Running => 1,
            Stage::Finished => 2,
            Stage::Cancelled => 3,
            Stage::Failed(_) => 5,
            Stage::Pending => 7,
            Stage::TimedOut => 8,
        };
        let mut response = done().with(2, state);
        if let Some(failure) = report.stage.failure().filter(|_| report.stage.has_ended()) {
            response =
                response.with(3, failure.sqlstate).with(4, failure.code).with(5, failure.message);
        }
        let has_rows = matches!(report.stage, Stage::Finished).then(|| !report.columns.is_empty());
        let is_running = matches!(report.stage, Stage::Running);
        let progress = request
            .flag(2)
            .then(|| progress_update(&report, session.progress().filter(|_| is_running)));
        // operationStarted, operationCompleted, hasResultSet, progressUpdateResponse, numModifiedRows
        Ok(response
            .with_any(7, report.started.map(milliseconds))
            .with_any(8, report.completed.map(milliseconds))
            .with_any(9, has_rows)
            .with_any(10, progress)
            .with(11, report.rows_changed.map_or(-1, |rows| rows as i64)))
    }

    fn cancel(&self, request: &Record, owner: &Owner, is_gone: IsGone) -> Result<Record, Failure> {
        let (_session, operation) = self.sessions.operation(owner, request.record(1))?;
        operation.stop(Stage::Cancelled);
        operation.wait(CANCEL_WAIT, is_gone);
        Ok(done())
    }

    fn close_operation(&self, request: &Record, owner: &Owner) -> Result<Record, Failure> {
        let (session, operation) = self.sessions.operation(owner, request.record(1))?;
        session.close_operation(&operation);
        Ok(done())
    }

    fn schema(&self, request: &Record, owner: &Owner) -> Result<Record, Failure> {
        let (_session, operation) = self.sessions.operation(owner, request.record(1))?;
        let report = operation.wait(Duration::ZERO, &mut || false);
        report.stage.failure().map_or(Ok(()), Err)?;
        Ok(done().with(2, results::schema(&report.columns)))
    }

    fn fetch(&self, request: &Record, owner: &Owner, is_gone: IsGone) -> Result<Record, Failure> {
        // orientation, maxRows, fetchType
        let (session, operation) = self.sessions.operation(owner, request.record(1))?;
        let orientation = match request.number(2) {
            None | Some(0) => Orientation::Next,
            Some(4) => Orientation::First,
            Some(_) => {
                let reason = "rows can be fetched only from the start, or in order";
                return Err(Failure::refused(reason).with_sqlstate("HY106"));
            }
        };
        let wanted = request.number(3).and_then(|rows| usize::try_from(rows).ok());
        let most_rows = wanted.filter(|&rows| rows > 0).unwrap_or(DEFAULT_PAGE_ROWS).min(PAGE_ROWS);
        let is_of_log = request.number(4) == Some(1);
        let (page, has_more) = if is_of_log {
            (operation.fetch_log(orientation, most_rows), false)
        } else {
            let page = operation.fetch(orientation, most_rows, is_gone);
            operation.add_warnings(session.take_warnings());
            page?
        };
        Ok(done().with(2, has_more).with(3, page))
    }

    /// This response alone has no status. The id is not the handle's, so that it may be logged.
    fn query_id(&self, request: &Record, owner: &Owner) -> Record {
        let found = self.sessions.operation(owner, request.record(1));
        Record::new().with(
            1,
            found.map_or(String::new(), |(_, operation)| format!("skep_{}", operation.number)),
        )
    }
}

pub const WRONG_PASSWORD: &str = "Error validating the login: the password is wrong";

/// The start of a response that has succeeded.
fn done() -> Record {
    Record::new().with(1, success())
}

/// The response to a call that has failed. Two of them have a second field that is required.
pub fn refusal(request: &Request, failure: &Failure) -> Record {
    let response = Record::new().with(1, failure.status());
    match request.method.as_str() {
        "OpenSession" => response.with(2, NEWEST_PROTOCOL as i32),
        "GetInfo" => response.with(2, Record::new().with(1, "")),
        _ => response,
    }
}

/// Queues a statement, and waits a while for it. If it fails in that time, so does the call.
fn start(
    session: &Session,
    task: Task,
    patience: Duration,
    is_gone: IsGone,
) -> Result<(std::sync::Arc<Operation>, Report), Failure> {
    let operation = session.submit(task)?;
    let report = operation.wait(patience, is_gone);
    let is_awaited = report.stage.has_ended() || patience == Duration::MAX;
    if let Some(failure) = report.stage.failure().filter(|_| is_awaited) {
        session.close_operation(&operation);
        return Err(failure);
    }
    Ok((operation, report))
}

/// A response with a `TOperationHandle`: operationId, operationType, hasResultSet.
fn opened(operation: &Operation, kind: i32, has_rows: bool) -> Record {
    done().with(2, operation.handle.to_record().with(2, kind).with(3, has_rows))
}

/// Whether a statement will give rows. A handle must say so before the statement has been parsed,
/// for the session may be busy with an earlier one.
fn looks_like_query(sql: &str) -> bool {
    let mut depth = 0;
    let mut words = Vec::new();
    for (kind, text) in crate::lexemes(sql) {
        depth += i32::from(text == "(") - i32::from(text == ")");
        if (kind == Lexeme::Word && (depth == 0 || words.is_empty())) || text == "=" {
            words.push(text);
        }
    }
    let has = |wanted: &str| words.iter().any(|word| word.eq_ignore_ascii_case(wanted));
    match words.first().map(|word| word.to_lowercase()).as_deref() {
        Some("show" | "describe" | "desc" | "explain" | "summarize" | "dfs" | "list") => true,
        Some("select" | "values" | "pivot" | "unpivot") => true,
        _ if has("returning") => true,
        Some("with" | "from") => !["insert", "update", "delete", "merge"].into_iter().any(has),
        Some("set") => !has("="),
        _ => false,
    }
}

/// A `TProgressUpdateResp`: headerNames, rows, progressedPercentage, status, footerSummary, startTime.
fn progress_update(report: &Report, progress: Option<Progress>) -> Record {
    // TJobExecutionStatus. Beeline draws nothing for one that is not available.
    const IN_PROGRESS: i32 = 0;
    const NOT_AVAILABLE: i32 = 2;

    let (scanned, total) = progress.map_or((0, 0), |it| (it.rows_scanned, it.rows_to_scan));
    let share = match report.stage {
        Stage::Finished => 1.0,
        _ => (scanned as f64 / total.max(1) as f64).min(1.0),
    };
    // Beeline lays out exactly these columns.
    let headings = [
        "VERTICES",
        "MODE",
        "STATUS",
        "TOTAL",
        "COMPLETED",
        "RUNNING",
        "PENDING",
        "FAILED",
        "KILLED",
    ];
    let left = total.saturating_sub(scanned);
    let counts = [total, scanned, 0, left, 0, 0].map(|count| count.to_string());
    let row = ["Rows", "skep", "RUNNING"].map(String::from).into_iter().chain(counts);
    Record::new()
        .with(1, Wire::texts(headings))
        .with(2, Wire::List(TType::List, vec![Wire::texts(row)]))
        .with(3, share)
        .with(4, if progress.is_some() { IN_PROGRESS } else { NOT_AVAILABLE })
        .with(5, "rows read")
        .with(6, report.started.map_or(0, milliseconds))
}

fn milliseconds(time: SystemTime) -> i64 {
    time.duration_since(SystemTime::UNIX_EPOCH).map_or(0, |since| since.as_millis() as i64)
}
