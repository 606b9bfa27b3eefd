//! The completion protocol of `src/order`, under every interleaving that loom finds.
#![allow(dead_code)] // The models use only a part of it.

#[path = "../src/order/flight.rs"]
mod flight;
#[path = "../src/fork.rs"]
mod fork;
#[path = "../src/order/reactor.rs"]
mod reactor;
#[path = "../src/order/watchlist.rs"]
mod watchlist;

use flight::{Flight, Id, Signal};
use loom::cell::UnsafeCell;
use loom::sync::atomic::AtomicBool;
use loom::sync::mpsc;
use loom::thread;
use pitchline::{Error, Result};
use reactor::{Cargo, Reactor};
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Release};

/// What stands in for `src/order/threads.rs`. Only the reactor's last nap times out, so a wakeup
/// that is lost shows as a deadlock.
mod threads {
    pub use loom::sync::atomic::AtomicBool;
    pub use loom::sync::{Condvar, Mutex, MutexGuard};
    use std::cell::Cell;
    use std::time::Duration;

    const POLLING: Duration = Duration::from_nanos(1);

    pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
        mutex.lock().unwrap()
    }

    pub fn is_exiting() -> bool {
        false
    }

    pub fn spawn(body: impl FnOnce() + Send + 'static, _: impl FnOnce()) -> bool {
        loom::thread::spawn(body);
        true
    }

    pub fn nap<'a, T>(
        condvar: &Condvar,
        guard: MutexGuard<'a, T>,
        time: Duration,
    ) -> MutexGuard<'a, T> {
        if time == POLLING || time == Duration::MAX { condvar.wait(guard).unwrap() } else { guard }
    }

    pub fn pause(_: Duration) {
        loom::thread::yield_now();
    }

    /// If it spins, it does so once.
    pub struct Patience(Cell<bool>);

    impl Patience {
        pub fn new(spins: bool) -> Self {
            Self(Cell::new(spins))
        }

        pub fn waited(&self) -> Duration {
            Duration::ZERO
        }

        pub fn interval(&self) -> Option<Duration> {
            (!self.0.take()).then_some(POLLING)
        }
    }
}

/// Memory, and the flag that its writer sets. Loom reports any access that is not ordered.
#[derive(Default)]
struct Gpu {
    memory: UnsafeCell<u32>,
    done: AtomicBool,
}

// SAFETY: loom checks each access.
unsafe impl Sync for Gpu {}

impl Gpu {
    fn write(&self) {
        // SAFETY: as above.
        self.memory.with_mut(|memory| unsafe { *memory = 7 });
    }

    fn check(&self) {
        // SAFETY: as above.
        assert_eq!(self.memory.with(|memory| unsafe { *memory }), 7);
    }
}

impl Signal for Arc<Gpu> {
    fn poll(&self) -> Option<Result<()>> {
        self.done.load(Acquire).then_some(Ok(()))
    }
}

/// Checks the memory when it is dropped, and says so.
struct Freed(Arc<Gpu>, mpsc::Sender<()>);

impl Drop for Freed {
    fn drop(&mut self) {
        self.0.check();
        self.1.send(()).unwrap();
    }
}

fn model(body: impl Fn(Arc<Gpu>) + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(3);
    builder.check(move || body(Arc::default()));
}

fn id(stream: u64) -> Id {
    Id { stream, number: 1 }
}

#[test]
fn whoever_sees_a_flight_land_sees_its_bytes() {
    model(|gpu| {
        let fence = Flight::issued(id(1), gpu.clone());
        let pollers = [0; 2].map(|_| {
            let (gpu, fence) = (gpu.clone(), fence.clone());
            thread::spawn(move || fence.poll().inspect(|_| gpu.check()))
        });
        gpu.write();
        gpu.done.store(true, Release);
        pollers.into_iter().for_each(|poller| drop(poller.join().unwrap()));
        assert_eq!((fence.wait(), Arc::strong_count(&gpu)), (Ok(()), 1));
    });
}

#[test]
fn every_waiter_hears_how_a_deferred_flight_ended() {
    for outcome in [Ok(()), Err(Error::ZeroStep)] {
        model(move |gpu| {
            let fence = Flight::<Arc<Gpu>>::deferred(id(1));
            let waiters = [0; 2].map(|_| {
                let (gpu, fence) = (gpu.clone(), fence.clone());
                thread::spawn(move || (fence.wait(), gpu.check()).0)
            });
            gpu.write();
            assert_eq!(fence.land(outcome.clone()), outcome);
            waiters.into_iter().for_each(|waiter| assert_eq!(waiter.join().unwrap(), outcome));
        });
    }
}

#[test]
fn no_waker_is_lost_or_early() {
    model(|gpu| {
        let (reactor, fence) = (Reactor::<Arc<Gpu>>::new(), Flight::deferred(id(1)));
        let (freed, heard) = mpsc::channel();
        let waker = Box::new(Freed(gpu.clone(), freed));
        let line = (reactor.clone(), fence.clone());
        thread::spawn(move || {
            gpu.write();
            line.1.land(Ok(())).unwrap();
            line.0.poke();
        });
        reactor.hold(&fence, waker, Cargo::Waker);
        heard.recv().unwrap();
    });
}

#[test]
fn memory_is_back_when_reclaiming_returns() {
    model(|gpu| {
        gpu.write();
        gpu.done.store(true, Release);
        let (reactor, (freed, heard)) = (Reactor::new(), mpsc::channel());
        // The second may find the reactor's thread on its way out.
        for stream in 1..=2 {
            let memory = Box::new(Freed(gpu.clone(), freed.clone()));
            reactor.hold(&Flight::issued(id(stream), gpu.clone()), memory, Cargo::Memory);
            // This stands for the end of a short nap. It never starts the thread.
            reactor.poke();
            if stream == 1 {
                reactor.reclaim(false);
                heard.try_recv().unwrap();
            }
        }
        heard.recv().unwrap();
    });
}
