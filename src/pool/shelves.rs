//! A pool's books: which allocations it holds, and which of their blocks are free.

use std::collections::BTreeMap;
use std::ops::{Range, RangeInclusive};

/// A block: part of an allocation, or all of it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Slot {
    pub allocation: u64,
    pub offset: usize,
    pub size: usize,
}

/// An allocation, cut into `count` blocks of `size` bytes.
pub(super) struct Segment {
    size: usize,
    count: usize,
    used: usize,
    last_use: u64,
}

impl Segment {
    pub fn bytes(&self) -> usize {
        self.size * self.count
    }
}

/// The blocks of one size.
#[derive(Default)]
struct Shelf {
    free: Vec<Slot>,
    held: usize,
}

#[derive(Default)]
pub(super) struct Shelves {
    segments: BTreeMap<u64, Segment>,
    by_size: BTreeMap<usize, Shelf>,
    held: usize,
    busy: usize,
    live: usize,
    clock: u64,
}

impl Shelves {
    /// Bytes in all allocations.
    pub fn held(&self) -> usize {
        self.held
    }

    /// Bytes in allocations that have a block in use.
    pub fn busy(&self) -> usize {
        self.busy
    }

    /// Bytes in allocations that could be released.
    pub fn idle(&self) -> usize {
        self.held - self.busy
    }

    /// Bytes in blocks that are in use.
    pub fn live(&self) -> usize {
        self.live
    }

    /// Bytes in all blocks of this size.
    pub fn held_in(&self, size: usize) -> usize {
        self.by_size.get(&size).map_or(0, |shelf| shelf.held)
    }

    pub fn around(&self, address: u64) -> Option<Range<u64>> {
        let (&start, segment) = self.segments.range(..=address).next_back()?;
        Some(start..start + segment.bytes() as u64).filter(|range| range.contains(&address))
    }

    pub fn add(&mut self, allocation: u64, size: usize, count: usize) {
        let shelf = self.by_size.entry(size).or_default();
        let slots = (0..count).rev().map(|i| Slot { allocation, offset: i * size, size });
        shelf.free.extend(slots);
        shelf.held += size * count;
        self.held += size * count;
        self.segments.insert(allocation, Segment { size, count, used: 0, last_use: self.clock });
    }

    pub fn take(&mut self, sizes: RangeInclusive<usize>) -> Option<Slot> {
        let slot = self.by_size.range_mut(sizes).find_map(|(_, shelf)| shelf.free.pop())?;
        let segment = self.segments.get_mut(&slot.allocation)?;
        if segment.used == 0 {
            self.busy += segment.bytes();
        }
        segment.used += 1;
        self.live += segment.size;
        Some(slot)
    }

    pub fn put(&mut self, slot: Slot) {
        let Some(segment) = self.segments.get_mut(&slot.allocation) else {
            return;
        };
        segment.used -= 1;
        if segment.used == 0 {
            self.busy -= segment.bytes();
        }
        self.clock += 1;
        segment.last_use = self.clock;
        self.live -= segment.size;
        self.by_size.entry(segment.size).or_default().free.push(slot);
    }

    /// Removes idle allocations, the longest unused first, until at most `keep` bytes are idle.
    pub fn evict(&mut self, keep: usize) -> Vec<(u64, Segment)> {
        let idle = self.segments.iter().filter(|(_, segment)| segment.used == 0);
        let mut idle: Vec<_> = idle.map(|(&handle, segment)| (segment.last_use, handle)).collect();
        idle.sort_unstable();
        let mut evicted = Vec::new();
        for (_, handle) in idle {
            if self.idle() > keep
                && let Some(segment) = self.segments.remove(&handle)
            {
                self.held -= segment.bytes();
                self.by_size.entry(segment.size).or_default().held -= segment.bytes();
                evicted.push((handle, segment));
            }
        }
        self.by_size.retain(|_, shelf| {
            shelf.free.retain(|slot| self.segments.contains_key(&slot.allocation));
            shelf.held > 0
        });
        evicted
    }
}
