//! One submission, from its start until it has landed: until it can no longer touch memory.

use super::threads::{AtomicBool, Condvar, Mutex, Patience, lock, nap, pause};
use crate::fork::Birth;
use crate::{Error, Result};
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::time::Duration;

/// A device's word on work that it has been given. It owns what that work needs.
pub(crate) trait Signal: Send + Sync + 'static {
    /// `None` while the work can still touch memory.
    fn poll(&self) -> Option<Result<()>>;
}

/// A flight ends no sooner than those of its stream with lower numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Id {
    pub stream: u64,
    pub number: u64,
}

pub(crate) type Fence<S> = Arc<Flight<S>>;

pub(crate) struct Flight<S> {
    pub id: Id,
    birth: Birth,
    /// It has landed well. This spares most callers the lock.
    succeeded: AtomicBool,
    state: Mutex<State<S>>,
    landed: Condvar,
}

enum State<S> {
    /// Whoever finds the signal set lands it.
    Issued(Arc<S>),
    /// A thread has the work, and will land it.
    Deferred,
    Landed(Result<()>),
}

impl<S: Signal> Flight<S> {
    pub fn issued(id: Id, signal: S) -> Fence<S> {
        Self::new(id, State::Issued(Arc::new(signal)))
    }

    pub fn deferred(id: Id) -> Fence<S> {
        Self::new(id, State::Deferred)
    }

    /// Stands for work that was done on the spot.
    pub fn finished() -> Fence<S> {
        Self::new(Id::default(), State::Landed(Ok(())))
    }

    fn new(id: Id, state: State<S>) -> Fence<S> {
        let succeeded = AtomicBool::new(matches!(state, State::Landed(_)));
        let (state, landed) = (Mutex::new(state), Condvar::new());
        Arc::new(Self { id, birth: Birth::now(), succeeded, state, landed })
    }

    pub fn has_succeeded(&self) -> bool {
        self.succeeded.load(Acquire)
    }

    /// How it ended, as far as is known without asking the device. Otherwise, its signal.
    pub fn status(&self) -> std::result::Result<Result<()>, Option<Arc<S>>> {
        if self.has_succeeded() {
            return Ok(Ok(()));
        } else if self.birth.is_inherited() {
            return Ok(Err(Error::Forked));
        }
        match &*lock(&self.state) {
            State::Issued(signal) => Err(Some(signal.clone())),
            State::Deferred => Err(None),
            State::Landed(outcome) => Ok(outcome.clone()),
        }
    }

    pub fn is_flying(&self) -> bool {
        self.status().is_err()
    }

    /// How it ended, if it has.
    pub fn poll(&self) -> Option<Result<()>> {
        self.status().map_or_else(|signal| Some(self.land(signal?.poll()?)), Some)
    }

    /// Ends it. The first outcome stands, and is returned.
    pub fn land(&self, outcome: Result<()>) -> Result<()> {
        let mut state = lock(&self.state);
        if let State::Landed(first) = &*state {
            return first.clone();
        }
        self.succeeded.store(outcome.is_ok(), Release);
        let before = std::mem::replace(&mut *state, State::Landed(outcome.clone()));
        drop(state);
        if let State::Deferred = before {
            self.landed.notify_all();
        }
        outcome
    }

    pub fn wait(&self) -> Result<()> {
        loop {
            if let Some(outcome) = self.wait_for(Duration::MAX) {
                return outcome;
            }
        }
    }

    pub fn wait_for(&self, timeout: Duration) -> Option<Result<()>> {
        if self.has_succeeded() {
            return Some(Ok(()));
        }
        let patience = Patience::new(true);
        loop {
            if let Some(outcome) = self.poll() {
                return Some(outcome);
            }
            let left = timeout.checked_sub(patience.waited())?;
            let state = lock(&self.state);
            let time = match (&*state, patience.interval()) {
                (State::Deferred, Some(_)) => {
                    drop(nap(&self.landed, state, left));
                    continue;
                }
                // The thread that has the work may need this core.
                (State::Deferred, None) => Duration::ZERO,
                (State::Issued(_), Some(interval)) => interval.min(left),
                _ => continue,
            };
            drop(state);
            pause(time);
        }
    }
}
