//! The result of work that may still be in flight.

use crate::engine::{Engine, Fence, Reactor};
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

/// The memory of work in flight, and how its result is made of that.
pub(crate) struct Owned<N, H, R, E> {
    /// Dropping it runs no user's code.
    pub new: N,
    /// The caller's, of this kind.
    pub host: (H, Cargo),
    pub finish: fn(crate::Result<()>, N, H) -> Result<R, E>,
}

trait Payload<R, E>: Send {
    fn finish(self: Box<Self>, outcome: crate::Result<()>) -> Result<R, E>;
    fn retire(self: Box<Self>, reactor: &Arc<Reactor>, fence: &Fence);
}

impl<N: Send + 'static, H: Send + 'static, R, E> Payload<R, E> for Owned<N, H, R, E> {
    fn finish(self: Box<Self>, outcome: crate::Result<()>) -> Result<R, E> {
        (self.finish)(outcome, self.new, self.host.0)
    }

    fn retire(self: Box<Self>, reactor: &Arc<Reactor>, fence: &Fence) {
        reactor.hold(fence, Box::new(self.new), Cargo::Memory);
        reactor.hold(fence, Box::new(self.host.0), self.host.1);
    }
}

/// Work on a [`Stream`](crate::Stream). Poll it, [`wait`](Self::wait) for it, or await it on any
/// executor.
///
/// It holds the work's host memory, and gives that back as the result, or in a
/// [`Rejected`](crate::Rejected). If it is dropped, the work still lands, and the memory is freed
/// after that.
pub struct Pending<R, E = Error> {
    fence: Fence,
    engine: Engine,
    payload: Option<Box<dyn Payload<R, E>>>,
    spin_until: Option<Instant>,
    /// Where the reactor finds the task, once it has been asked to wake one.
    task: Option<Arc<Task>>,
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
    /// `owned` is left alone until `fence` has landed.
    pub(crate) fn new<N: Send + 'static, H: Send + 'static>(
        engine: &Engine,
        fence: Fence,
        bytes: usize,
        owned: Owned<N, H, R, E>,
    ) -> Self {
        let spin_until =
            (bytes <= QUICK.0 && !fence.has_succeeded()).then(|| Instant::now() + QUICK.1);
        Self {
            fence,
            engine: engine.clone(),
            payload: Some(Box::new(owned)),
            spin_until,
            task: None,
        }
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
        self.payload.take().expect("a Pending was used after it gave its result").finish(outcome)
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
            if let Some(payload) = self.payload.take().filter(|_| self.fence.is_flying()) {
                payload.retire(reactor, &self.fence);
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
