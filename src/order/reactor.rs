//! The thread that watches the flights which nobody is waiting for. It ends when there are none.

use super::flight::{Fence, Signal};
use super::threads::{Condvar, Mutex, Patience, is_exiting, lock, nap, spawn};
use super::watchlist::Watchlist;
use std::sync::Arc;
use std::time::Duration;

/// How long the thread outlives its last flight.
const LINGER: Duration = Duration::from_millis(100);

/// What is held until a flight lands.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Cargo {
    /// Dropping it runs only our code, so any thread that wants memory may do that.
    Memory,
    /// Dropping it runs a user's code, which may take the user's locks. Only the reactor does.
    Foreign,
    /// The same, and somebody is in a hurry.
    Waker,
}

/// Leaks a value rather than run its code while the process ends.
struct UnlessExiting(Option<Box<dyn Send>>);

impl Drop for UnlessExiting {
    fn drop(&mut self) {
        std::mem::forget(self.0.take_if(|_| is_exiting()));
    }
}

pub(crate) struct Reactor<S> {
    memory: Watchlist<S>,
    foreign: Watchlist<S>,
    state: Mutex<State>,
    poked: Condvar,
}

#[derive(Default)]
struct State {
    running: bool,
    /// How many of its threads have been dismissed.
    turn: u64,
    asleep: bool,
    /// Its lists were empty when it fell asleep.
    idle: bool,
    /// It should look again at once, and then whether it should spin.
    poke: Option<bool>,
}

impl<S: Signal> Reactor<S> {
    pub fn new() -> Arc<Self> {
        let (memory, foreign) = (Watchlist::new(), Watchlist::new());
        Arc::new(Self { memory, foreign, state: Mutex::default(), poked: Condvar::new() })
    }

    /// Drops `value` once `fence` has landed. Returns false if no thread could be started for
    /// that; the next call tries again.
    pub fn hold(self: &Arc<Self>, fence: &Fence<S>, value: Box<dyn Send>, cargo: Cargo) -> bool {
        let value =
            if cargo == Cargo::Foreign { Box::new(UnlessExiting(Some(value))) } else { value };
        let list = if cargo == Cargo::Memory { &self.memory } else { &self.foreign };
        list.add(fence, value);
        let spin = cargo == Cargo::Waker && matches!(fence.status(), Err(Some(_)));
        let mut state = lock(&self.state);
        if state.idle || cargo == Cargo::Waker {
            self.rouse(&mut state, spin);
        }
        if !state.running {
            let (reactor, weak, turn) = (self.clone(), Arc::downgrade(self), state.turn);
            let dismiss = move || weak.upgrade().into_iter().for_each(|it| it.dismiss(turn));
            state.running = spawn(move || reactor.run(turn), dismiss);
        }
        state.running
    }

    /// Tells it that a flight has landed.
    pub fn poke(&self) {
        let mut state = lock(&self.state);
        if !state.idle {
            self.rouse(&mut state, false);
        }
    }

    fn rouse(&self, state: &mut State, spin: bool) {
        state.poke = Some(spin || state.poke == Some(true));
        if std::mem::take(&mut state.asleep) {
            self.poked.notify_one();
        }
    }

    /// Lets go of the memory whose flights have landed. With `wait`, that is all of it.
    pub fn reclaim(&self, wait: bool) {
        self.memory.settle(wait);
    }

    /// Has its thread end with what is listed now. The next value starts another.
    fn dismiss(&self, turn: u64) {
        let mut state = lock(&self.state);
        if state.turn == turn {
            *state = State { turn: turn + 1, ..State::default() };
            self.poked.notify_all();
        }
    }

    fn run(&self, turn: u64) {
        let is_idle = || self.memory.is_empty() && self.foreign.is_empty();
        let mut patience = Patience::new(false);
        loop {
            self.foreign.sweep();
            self.memory.sweep();
            let mut state = lock(&self.state);
            if state.turn != turn {
                break;
            } else if let Some(spin) = state.poke.take() {
                if spin || patience.interval().is_some() {
                    patience = Patience::new(spin);
                }
                continue;
            }
            state.idle = is_idle();
            if let Some(time) = if state.idle { Some(LINGER) } else { patience.interval() } {
                state.asleep = true;
                state = nap(&self.poked, state, time);
                if state.turn != turn {
                    break;
                }
                state.asleep = false;
            }
            if std::mem::take(&mut state.idle) && state.poke.is_none() {
                state.running = false;
                return;
            }
        }
        self.foreign.settle(true);
        self.memory.settle(true);
    }
}
