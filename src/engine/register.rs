//! Pinning a user's memory where it is. It counts as a block of the pinned pool.

use super::{Core, Engine};
use crate::memory::Kind;
use crate::pool::{Room, Slot, Source};
use crate::{Capabilities, Error, Result, lock};
use std::collections::BTreeMap;

/// Each registration by its start: its end, and once it is retired, what owns its memory.
pub(super) type Registrations = BTreeMap<u64, (u64, Option<Box<dyn Send>>)>;

/// Pins one range, and otherwise is the pool's usual source.
struct InPlace<'a> {
    core: &'a Core,
    address: u64,
    read_only: bool,
}

impl Source for InPlace<'_> {
    fn allocate(&self, _: Kind, bytes: usize) -> Result<Option<u64>> {
        // SAFETY: the promise of `register`'s caller.
        let pinned = unsafe { self.core.backend.register(self.address, bytes, self.read_only) }?;
        Ok(pinned.then_some(self.address))
    }

    fn release(&self, kind: Kind, allocation: u64, bytes: usize) {
        self.core.release(kind, allocation, bytes);
    }
}

impl Engine {
    /// `None` if there is nothing to undo.
    ///
    /// # Safety
    /// As for `Backend::register`, until the slot is unregistered, or retired with its owner.
    pub unsafe fn register(
        &self,
        address: u64,
        bytes: usize,
        read_only: bool,
    ) -> Result<Option<Slot>> {
        self.backend.check()?;
        self.require(if read_only {
            Capabilities::READ_ONLY_REGISTRATION
        } else {
            Capabilities::REGISTRATION
        })?;
        if bytes == 0 || self.birth.is_inherited() {
            return Ok(None);
        }
        let end = address + bytes as u64;
        let pooled = self.pinned.last_within(&(address..end)).is_some();
        let mut all = lock(&self.registrations);
        if pooled || all.range(..end).next_back().is_some_and(|(_, (end, _))| address < *end) {
            return Err(Error::AlreadyRegistered { address: address as usize, bytes });
        }
        all.insert(address, (end, None));
        drop(all);
        self.reactor.reclaim(false);
        let source = InPlace { core: self, address, read_only };
        let slot = self
            .patiently(bytes, || self.pinned.take(Kind::Registered, bytes, &source, Room::Make));
        slot.map(Some).inspect_err(|_| drop(lock(&self.registrations).remove(&address)))
    }

    /// The driver first waits for the whole GPU.
    pub fn unregister(&self, slot: Slot) {
        if !self.birth.is_inherited() {
            self.pinned.release(slot, &**self);
        }
    }

    /// Leaves it to the pool, which drops `owner` when it has unpinned the memory. Dropping that
    /// runs no user's code.
    pub fn retire(&self, slot: Slot, owner: Box<dyn Send>) {
        if self.birth.is_inherited() {
            // The driver may have left its pages out of this process.
            return std::mem::forget(owner);
        }
        lock(&self.registrations).entry(slot.allocation).and_modify(|it| it.1 = Some(owner));
        self.pinned.put(slot);
    }
}
