//! The result of work that may still be in flight.

use crate::engine::{Engine, Fence};
use crate::order::Cargo;
use crate::{Error, lock};
use std::fmt;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

/// Work of up to this many bytes is done sooner than a thread wakes, so for this long after it was
/// submitted, a task spins rather than yield.
const QUICK: (usize, Duration) = (1 << 20, Duration::from_micros(50));

/// Owns the memory of work in flight, and makes its result.
pub(crate) type Finish<R, E> = Box<dyn FnOnce(crate::Result<()>) -> Result<R, E> + Send>;

/// Work on a [`Stream`](crate::Stream). Poll it, [`wait`](Self::wait) for it, or await it on any
/// executor.
///
/// It holds the work's host memory, and gives that back as the result, or in a
/// [`Rejected`](crate::Rejected). If it is dropped, the work still lands, and the memory is freed
/// after that.
pub struct Pending<R, E = Error> {
    fence: Fence,
    engine: Engine,
    finish: Option<Finish<R, E>>,
    cargo: Cargo,
    spin_until: Option<Instant>,
    /// Where the reactor finds the task, once it has been asked to wake one.
    task: Option<Arc<Task>>,
    /// Retires `finish`, for which `Drop` cannot ask that its types be `'static`.
    erase: fn(Finish<R, E>) -> Box<dyn Send>,
}

type Task = Mutex<Option<Waker>>;

struct WakeOnDrop(Arc<Task>);

impl Drop for WakeOnDrop {
    fn drop(&mut self) {
        let waker = lock(&self.0).take();
        waker.into_iter().for_each(Waker::wake);
    }
}

impl<R: 'static, E: 'static> Pending<R, E> {
    /// `finish` is neither called nor dropped until `fence` has landed.
    pub(crate) fn new(
        engine: &Engine,
        fence: Fence,
        bytes: usize,
        cargo: Cargo,
        finish: Finish<R, E>,
    ) -> Self {
        let spin_until = (bytes <= QUICK.0).then(|| Instant::now() + QUICK.1);
        let (engine, finish) = (engine.clone(), Some(finish));
        Self { fence, engine, finish, cargo, spin_until, task: None, erase: |it| Box::new(it) }
    }
}

impl<R, E> Pending<R, E> {
    /// Whether [`wait`](Self::wait) would return at once.
    pub fn is_done(&self) -> bool {
        self.fence.poll().is_some()
    }

    /// Blocks until the work is done. It spins for half a millisecond, and then sleeps.
    pub fn wait(mut self) -> Result<R, E> {
        let outcome = self.fence.wait();
        self.finish(outcome)
    }

    /// Blocks for at most `timeout`, and returns [`is_done`](Self::is_done).
    pub fn wait_timeout(&self, timeout: Duration) -> bool {
        self.fence.wait_for(timeout).is_some()
    }

    pub(crate) fn fence(&self) -> &Fence {
        &self.fence
    }

    #[allow(clippy::expect_used)] // The contract of `Future` allows it.
    fn finish(&mut self, outcome: crate::Result<()>) -> Result<R, E> {
        self.finish.take().expect("a Pending was used after it gave its result")(outcome)
    }

    /// Has the reactor wake `waker` once the work has landed.
    fn register(&mut self, waker: &Waker) {
        let Some(reactor) = self.engine.reactor() else {
            return waker.wake_by_ref();
        };
        let waker = waker.clone();
        if let Some(task) = &self.task {
            let _earlier = lock(task).replace(waker);
            return;
        }
        let task = self.task.insert(Arc::new(Mutex::new(Some(waker))));
        if !reactor.hold(&self.fence, Box::new(WakeOnDrop(task.clone())), Cargo::Waker) {
            // With no thread to watch for it, the task must ask again.
            drop(self.task.take().map(WakeOnDrop));
        }
    }
}

impl<R, E> Future for Pending<R, E> {
    type Output = Result<R, E>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let mut outcome = self.fence.poll();
        while outcome.is_none() && self.spin_until.is_some_and(|end| Instant::now() < end) {
            outcome = self.fence.poll();
        }
        if outcome.is_none() {
            self.register(context.waker());
            // It may have landed, and woken the earlier waker, just before.
            outcome = self.fence.status().ok();
        }
        outcome.map_or(Poll::Pending, |outcome| Poll::Ready(self.finish(outcome)))
    }
}

impl<R, E> Drop for Pending<R, E> {
    fn drop(&mut self) {
        if let Some(reactor) = self.engine.reactor() {
            if let Some(finish) = self.finish.take().filter(|_| self.fence.is_flying()) {
                reactor.hold(&self.fence, (self.erase)(finish), self.cargo);
            }
            let _waker = self.task.as_ref().and_then(|task| lock(task).take());
        }
    }
}

impl<R, E> fmt::Debug for Pending<R, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pending").field("done", &self.is_done()).finish()
    }
}
