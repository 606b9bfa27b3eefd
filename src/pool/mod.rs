//! A cache of blocks for one kind of memory. It deals in handles and offsets only.
//!
//! Sizes round up to a class, at most an eighth above the request. A block is never split, so a
//! small one holds on to no more than the slab that it shares with others of its size.
#![forbid(unsafe_code)]

mod front;
mod shelves;

pub(crate) use front::{SEATS, seat};
pub(crate) use shelves::Slot;

use crate::memory::Kind;
use crate::{Error, Memory, PoolStats, Result, lock};
use front::Front;
use shelves::{Segment, Shelves};
use std::ops::{Range, RangeBounds, RangeInclusive};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

/// The sizes and offsets of blocks are multiples of this. It suits pitched rows and textures.
pub(crate) const GRAIN: usize = 512;
/// Small blocks share allocations. Those start at the first size and double up to the second.
const SLAB: (usize, usize) = (64 << 10, 2 << 20);
/// A block of at least this size has an allocation to itself, so asking for it takes no more.
pub(crate) const UNSHARED: usize = 512 << 10;
/// Under a small limit, this many slabs still fit: more than there are small sizes.
const MIN_SLABS: usize = 256;

/// Where a pool gets memory.
pub(crate) trait Source {
    /// A handle to `bytes` bytes, or `None` if memory has run out.
    fn allocate(&self, kind: Kind, bytes: usize) -> Result<Option<u64>>;
    /// Takes back an allocation of which no block is in use.
    fn release(&self, kind: Kind, allocation: u64, bytes: usize);
}

/// Whether a pool may release memory to get more, which waits for the whole GPU.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Room {
    Make,
    AsIs,
}

pub(crate) struct Pool {
    memory: Memory,
    limit: usize,
    /// Growing first gives back what is cached beyond this.
    cache_limit: usize,
    /// The most bytes in an allocation.
    largest: usize,
    /// Small blocks share allocations.
    slabs: bool,
    /// To the shelves, its blocks are in use.
    front: Box<Front>,
    state: Mutex<State>,
    settled: Condvar,
}

#[derive(Default)]
struct State {
    shelves: Shelves,
    /// Bytes that the source is allocating or releasing now. They count against the limit.
    moving: usize,
    /// How many evictions have begun, and how many have ended.
    evictions: (u64, u64),
    peak: usize,
    hits: u64,
    misses: u64,
}

type Guard<'a> = MutexGuard<'a, State>;

impl Pool {
    pub fn new(memory: Memory, limit: usize, cache_limit: usize) -> Self {
        let (front, state, settled) = Default::default();
        Self { memory, limit, cache_limit, largest: usize::MAX, slabs: true, front, state, settled }
    }

    pub fn with_allocations(self, largest: usize, slabs: bool) -> Self {
        Self { largest: largest - largest % GRAIN, slabs, ..self }
    }

    /// A block of at least `bytes` bytes, if one is at hand. That is above 0 and fits an `isize`.
    #[inline]
    pub fn reuse(&self, kind: Kind, bytes: usize) -> Option<Slot> {
        self.front.take(kind, sizes(bytes)).or_else(|| lock(&self.state).take(kind, sizes(bytes)))
    }

    /// The same, from any thread's blocks or else from the source.
    pub fn take(&self, kind: Kind, bytes: usize, source: &impl Source, room: Room) -> Result<Slot> {
        let unique = kind == Kind::Registered;
        let (exact, class) = if unique { (bytes, bytes) } else { sizes(bytes).into_inner() };
        let mut state = lock(&self.state);
        if exact > self.largest {
            return Err(self.out_of_memory(bytes, &state));
        }
        // Once the source has refused, keep no cache and ask for no more than is needed.
        let mut refused = false;
        loop {
            self.flush(&mut state);
            if let Some(slot) = state.take(kind, exact..=class) {
                return Ok(slot);
            }
            let free = self.limit - state.shelves.busy();
            let slab = state
                .shelves
                .held_in(kind, class)
                .clamp(SLAB.0, SLAB.1)
                .min(self.limit / MIN_SLABS);
            let count =
                if class < UNSHARED && self.slabs && !unique { (slab / class).max(1) } else { 1 };
            let (size, count) = if !refused && class * count <= free.min(self.largest) {
                (class, count)
            } else if exact <= free {
                (exact, 1)
            } else {
                return Err(self.out_of_memory(bytes, &state));
            };
            let total = size * count;
            let keep = if refused { 0 } else { self.cache_limit.min(free - total) };
            let full = state.shelves.held() + state.moving > self.limit - total;
            if room == Room::AsIs && (full || refused) {
                return Err(self.out_of_memory(bytes, &state));
            } else if room == Room::Make && state.shelves.idle() > keep {
                state = self.evict(state, keep, .., source);
            } else if full || (refused && state.evictions.0 != state.evictions.1) {
                state = self.settled.wait(state).unwrap_or_else(PoisonError::into_inner);
            } else {
                let ended = state.evictions.1;
                let allocation;
                (state, allocation) = self.unlocked(state, total, || source.allocate(kind, total));
                self.flush(&mut state);
                match allocation? {
                    Some(allocation) => {
                        let slot = Slot { allocation, offset: 0, size, kind };
                        state.shelves.add(slot, count);
                        state.peak = state.peak.max(state.shelves.held());
                        state.misses += 1;
                        return Ok(slot);
                    }
                    // The refusal is final only if no memory was on its way back meanwhile.
                    None if refused && state.evictions.0 == ended && state.shelves.idle() == 0 => {
                        return Err(self.out_of_memory(bytes, &state));
                    }
                    None => refused = true,
                }
            }
        }
    }

    /// Caches a block for reuse.
    #[inline]
    pub fn put(&self, slot: Slot) {
        if self.front.put(slot) {
            let mut state = lock(&self.state);
            self.front.thin(|slot| state.shelves.put(slot));
        }
    }

    /// Releases every allocation that has no block in use.
    pub fn trim(&self, source: &impl Source) {
        drop(self.evict(self.flushed(), 0, .., source));
    }

    /// Releases a block that has an allocation to itself.
    pub fn release(&self, slot: Slot, source: &impl Source) {
        let mut state = lock(&self.state);
        state.shelves.put(slot);
        drop(self.evict(state, 0, slot.allocation..=slot.allocation, source));
    }

    /// The last allocation that has a part of `range`, given that its handles are addresses.
    pub fn last_within(&self, range: &Range<u64>) -> Option<(Range<u64>, Kind)> {
        lock(&self.state).shelves.last_within(range)
    }

    pub fn reset_stats(&self) {
        let mut state = self.flushed();
        (state.peak, state.hits, state.misses) = (state.shelves.held(), 0, 0);
    }

    pub fn stats(&self) -> PoolStats {
        self.stats_of(&self.flushed())
    }

    /// Fails if it could never hold `bytes`.
    pub fn check_limit(&self, bytes: usize) -> Result<()> {
        if bytes > self.limit { Err(self.out_of_memory(bytes, &self.flushed())) } else { Ok(()) }
    }

    fn flushed(&self) -> Guard<'_> {
        let mut state = lock(&self.state);
        self.flush(&mut state);
        state
    }

    fn flush(&self, state: &mut State) {
        state.hits += self.front.flush(|slot| state.shelves.put(slot));
    }

    fn stats_of(&self, state: &State) -> PoolStats {
        let (&State { peak, hits, misses, .. }, live) = (state, state.shelves.live());
        PoolStats {
            live,
            cached: state.shelves.held() - live,
            peak,
            limit: self.limit,
            hits,
            misses,
        }
    }

    fn out_of_memory(&self, requested: usize, state: &State) -> Error {
        let PoolStats { live, cached, limit, .. } = self.stats_of(state);
        Error::OutOfMemory {
            memory: self.memory,
            requested,
            live,
            cached,
            limit,
            largest: (requested > self.largest).then_some(self.largest),
        }
    }

    fn evict<'a>(
        &'a self,
        mut state: Guard<'a>,
        keep: usize,
        handles: impl RangeBounds<u64>,
        source: &impl Source,
    ) -> Guard<'a> {
        let evicted = state.shelves.evict(keep, handles);
        if evicted.is_empty() {
            return state;
        }
        let bytes = evicted.iter().map(|(_, segment)| segment.bytes()).sum();
        let release = |(handle, segment): &(u64, Segment)| {
            source.release(segment.kind, *handle, segment.bytes())
        };
        state.evictions.0 += 1;
        (state, ()) = self.unlocked(state, bytes, || evicted.iter().for_each(release));
        state.evictions.1 += 1;
        state
    }

    /// Calls the source without the lock, since it may wait for the whole GPU.
    fn unlocked<'a, R>(
        &'a self,
        mut state: Guard<'a>,
        bytes: usize,
        call: impl FnOnce() -> R,
    ) -> (Guard<'a>, R) {
        state.moving += bytes;
        drop(state);
        let result = call();
        let mut state = lock(&self.state);
        state.moving -= bytes;
        self.settled.notify_all();
        (state, result)
    }
}

impl State {
    fn take(&mut self, kind: Kind, sizes: RangeInclusive<usize>) -> Option<Slot> {
        self.shelves.take(kind, sizes).inspect(|_| self.hits += 1)
    }
}

/// The sizes of block that serve a request: from the least that holds it up to its class.
fn sizes(bytes: usize) -> RangeInclusive<usize> {
    let step = ((1 << bytes.ilog2()) / 8).max(GRAIN);
    bytes.next_multiple_of(GRAIN)..=((bytes - 1) | (step - 1)) + 1
}

#[cfg(test)]
mod tests;
