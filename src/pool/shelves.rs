//! A pool's books: which allocations it holds, and which of their blocks are free.

use crate::memory::Kind;
use std::collections::BTreeMap;
use std::ops::{Range, RangeBounds, RangeInclusive};

/// A block: part of an allocation, or all of it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Slot {
    pub allocation: u64,
    pub offset: usize,
    pub size: usize,
    pub kind: Kind,
}

/// An allocation, cut into `count` blocks of `size` bytes.
pub(super) struct Segment {
    pub kind: Kind,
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

/// The blocks of one kind and size.
#[derive(Default)]
struct Shelf {
    free: Vec<Slot>,
    held: usize,
}

#[derive(Default)]
pub(super) struct Shelves {
    segments: BTreeMap<u64, Segment>,
    by_size: BTreeMap<(Kind, usize), Shelf>,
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

    /// Bytes in all blocks of this kind and size.
    pub fn held_in(&self, kind: Kind, size: usize) -> usize {
        self.by_size.get(&(kind, size)).map_or(0, |shelf| shelf.held)
    }

    pub fn last_within(&self, range: &Range<u64>) -> Option<(Range<u64>, Kind)> {
        let (&start, segment) = self.segments.range(..range.end).next_back()?;
        let end = start + segment.bytes() as u64;
        (range.start < end).then_some((start..end, segment.kind))
    }

    /// Adds an allocation of `count` blocks, and takes `first` of them.
    pub fn add(&mut self, first: Slot, count: usize) {
        let Slot { allocation, size, kind, .. } = first;
        let shelf = self.by_size.entry((kind, size)).or_default();
        shelf.free.extend((1..count).rev().map(|i| Slot { offset: i * size, ..first }));
        shelf.held += size * count;
        self.held += size * count;
        let segment = Segment { kind, size, count, used: 0, last_use: self.clock };
        self.segments.insert(allocation, segment);
        self.occupy(first);
    }

    pub fn take(&mut self, kind: Kind, sizes: RangeInclusive<usize>) -> Option<Slot> {
        let mut shelves = self.by_size.range_mut((kind, *sizes.start())..=(kind, *sizes.end()));
        let slot = shelves.find_map(|(_, shelf)| shelf.free.pop())?;
        self.occupy(slot);
        Some(slot)
    }

    fn occupy(&mut self, slot: Slot) {
        if let Some(segment) = self.segments.get_mut(&slot.allocation) {
            if segment.used == 0 {
                self.busy += segment.bytes();
            }
            segment.used += 1;
            self.live += segment.size;
        }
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
        if slot.kind != Kind::Registered {
            self.by_size.entry((slot.kind, slot.size)).or_default().free.push(slot);
        }
    }

    /// Removes idle allocations, the longest unused first, until at most `keep` bytes are idle.
    /// It looks only at those among `handles`.
    pub fn evict(&mut self, keep: usize, handles: impl RangeBounds<u64>) -> Vec<(u64, Segment)> {
        let idle = self.segments.range(handles).filter(|(_, segment)| segment.used == 0);
        let mut idle: Vec<_> = idle.map(|(&handle, segment)| (segment.last_use, handle)).collect();
        idle.sort_unstable();
        let mut evicted = Vec::new();
        for (_, handle) in idle {
            if self.idle() > keep
                && let Some(segment) = self.segments.remove(&handle)
            {
                self.held -= segment.bytes();
                self.by_size.entry((segment.kind, segment.size)).or_default().held -=
                    segment.bytes();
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
