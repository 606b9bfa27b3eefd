//! Values that are dropped once a flight has landed.

use super::flight::{Fence, Id, Signal};
use super::threads::{Mutex, lock, pause};
use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

pub(super) struct Watchlist<S>(Mutex<State<S>>);

struct State<S> {
    entries: BTreeMap<Id, Entry<S>>,
    /// Entries that have left the list, and are still being dropped.
    leaving: usize,
}

struct Entry<S> {
    fence: Fence<S>,
    values: Vec<Box<dyn Send>>,
}

impl<S: Signal> Watchlist<S> {
    pub fn new() -> Self {
        Self(Mutex::new(State { entries: BTreeMap::new(), leaving: 0 }))
    }

    pub fn add(&self, fence: &Fence<S>, value: Box<dyn Send>) {
        let new = || Entry { fence: fence.clone(), values: Vec::new() };
        lock(&self.0).entries.entry(fence.id).or_insert_with(new).values.push(value);
    }

    pub fn is_empty(&self) -> bool {
        lock(&self.0).entries.is_empty()
    }

    /// Drops what has landed. In each stream, it asks no further than the first that has not.
    pub fn sweep(&self) {
        let mut from = Id::default();
        while let Some(fence) = self.first(from) {
            if fence.poll().is_none() {
                from = Id { stream: fence.id.stream + 1, number: 0 };
                continue;
            }
            let mut state = lock(&self.0);
            let Some(entry) = state.entries.remove(&fence.id) else { continue };
            state.leaving += 1;
            drop(state);
            for value in entry.values {
                // One user's panic must not strand the others.
                let _ = catch_unwind(AssertUnwindSafe(|| drop(value)));
            }
            lock(&self.0).leaving -= 1;
        }
    }

    fn first(&self, from: Id) -> Option<Fence<S>> {
        lock(&self.0).entries.range(from..).next().map(|(_, entry)| entry.fence.clone())
    }

    /// Returns once all that has landed is dropped, by whichever thread. With `wait`, it first
    /// waits for all that is listed now.
    pub fn settle(&self, wait: bool) {
        let listed = || lock(&self.0).entries.values().map(|it| it.fence.clone()).collect();
        let fences: Vec<_> = wait.then(listed).unwrap_or_default();
        fences.iter().for_each(|fence| drop(fence.wait()));
        self.sweep();
        while lock(&self.0).leaving > 0 {
            pause(Duration::ZERO);
        }
    }
}
