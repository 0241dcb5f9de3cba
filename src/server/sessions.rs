//! All the open sessions. A handle finds one only for its owner.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::errors::Failure;
use super::handle::{Handle, HandleId};
use super::limits::{BUSY_HTTP_IDLE_TIME, SESSIONS};
use super::operation::Operation;
use super::session::{Owner, Session, SessionInUse};
use super::wire::Record;

pub struct Sessions {
    /// `None` once the server is shutting down.
    open: Mutex<Option<HashMap<HandleId, Arc<Session>>>>,
}

impl Sessions {
    pub fn new() -> Self {
        Self { open: Mutex::new(Some(HashMap::new())) }
    }

    pub fn add(&self, session: Session) -> Result<(), Failure> {
        let mut open = self.open.lock();
        let reason = match &mut *open {
            None => "the server is shutting down".into(),
            Some(open) if open.len() >= SESSIONS => {
                format!("the server has its limit of {SESSIONS} sessions")
            }
            Some(open) => {
                open.insert(session.handle.id, session.into());
                return Ok(());
            }
        };
        Err(Failure::refused(reason).with_sqlstate("08004"))
    }

    fn matching(&self, is_wanted: impl Fn(&Session) -> bool) -> Vec<Arc<Session>> {
        let open = self.open.lock();
        open.iter()
            .flat_map(HashMap::values)
            .filter(|session| is_wanted(session))
            .cloned()
            .collect()
    }

    /// The session of a `TSessionHandle`. One that is another's is as one that does not exist.
    pub fn session(&self, owner: &Owner, handle: &Record) -> Result<SessionInUse, Failure> {
        let found = Handle::within(handle).and_then(|handle| {
            let session = self.open.lock().as_ref()?.get(&handle.id)?.clone();
            (session.handle.has_secret_of(&handle) && session.owner == *owner).then_some(session)
        });
        let invalid = "Invalid SessionHandle: the session was closed, or was idle for too long";
        found.map(SessionInUse::new).ok_or_else(|| Failure::refused(invalid).with_sqlstate("08003"))
    }

    /// The same for a `TOperationHandle`.
    pub fn operation(
        &self,
        owner: &Owner,
        handle: &Record,
    ) -> Result<(SessionInUse, Arc<Operation>), Failure> {
        let found = Handle::within(handle).and_then(|handle| {
            let mut own = self.matching(|session| session.owner == *owner).into_iter();
            own.find_map(|session| {
                let operation = session.operation(&handle)?;
                Some((SessionInUse::new(session), operation))
            })
        });
        found.ok_or_else(|| {
            Failure::refused("Invalid OperationHandle: it was closed, or is not yours")
        })
    }

    pub fn close(&self, session: &Session) {
        // It stays listed until it has rolled back, so that a shut-down waits for that.
        session.close();
        self.open.lock().as_mut().and_then(|open| open.remove(&session.handle.id));
    }

    pub fn close_all_of(&self, owner: &Owner) {
        for session in self.matching(|session| session.owner == *owner) {
            self.close(&session);
        }
    }

    /// Stops the statements that are past their timeouts, and closes the sessions that are idle.
    pub fn expire(&self, idle_time: Duration) {
        for session in self.matching(|_| true) {
            session.stop_overdue_operations();
            let is_over_http = matches!(session.owner, Owner::HttpUser(_));
            let idle = session.idle_time();
            if idle >= idle_time
                || (is_over_http && idle >= BUSY_HTTP_IDLE_TIME && session.is_busy())
            {
                self.close(&session);
            }
        }
    }

    /// Closes every session, and takes no more.
    pub fn shut_down(&self) {
        let open = self.open.lock().take().unwrap_or_default();
        // All are cancelled first, or one could get a lock that another's rollback frees, and commit.
        open.values().for_each(|session| session.cancel());
        open.values().for_each(|session| session.close());
    }
}
