//! Which flights use a block, and so which ones new work must follow.

use super::flight::{Fence, Signal};
use crate::Result;
use smallvec::SmallVec;
use std::sync::Arc;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    Read,
    /// Leaves some bytes as they are.
    Write,
    /// Replaces every byte, so it no longer matters whether the last write failed.
    Overwrite,
}

/// The last flight of each of some streams.
struct Latest<S>(SmallVec<[Fence<S>; 2]>);

impl<S: Signal> Latest<S> {
    fn add(&mut self, fence: &Fence<S>) {
        match self.0.iter_mut().find(|known| known.id.stream == fence.id.stream) {
            _ if fence.has_succeeded() => {}
            Some(known) if known.id < fence.id => *known = fence.clone(),
            Some(_) => {}
            None => self.0.push(fence.clone()),
        }
    }
}

pub(crate) struct Uses<S> {
    writer: Option<Fence<S>>,
    /// Those since the writer.
    readers: Latest<S>,
}

impl<S: Signal> Uses<S> {
    pub fn new() -> Self {
        Self { writer: None, readers: Latest(SmallVec::new()) }
    }

    /// The same again, for a part of the block.
    pub fn duplicate(&self) -> Self {
        Self { writer: self.writer.clone(), readers: Latest(self.readers.0.clone()) }
    }

    /// Notes a flight that follows all that [`Needs::add`] asked for.
    pub fn note(&mut self, access: Access, fence: &Fence<S>) {
        if access == Access::Read {
            self.readers.0.retain(|reader| reader.is_flying());
            self.readers.add(fence);
        } else {
            *self = Self { writer: Some(fence.clone()), ..Self::new() };
        }
    }

    pub fn flying(&self) -> impl Iterator<Item = &Fence<S>> {
        self.writer.iter().chain(&self.readers.0).filter(|fence| fence.is_flying())
    }
}

/// What must land before some work starts.
pub(crate) struct Needs<S> {
    after: Latest<S>,
    /// Those whose bytes it takes on, and so their failure.
    inputs: SmallVec<[Fence<S>; 2]>,
}

impl<S: Signal> Needs<S> {
    pub fn new() -> Self {
        Self { after: Latest(SmallVec::new()), inputs: SmallVec::new() }
    }

    pub fn follow(&mut self, fence: &Fence<S>) {
        self.after.add(fence);
    }

    pub fn add(&mut self, uses: &Uses<S>, access: Access) {
        if let Some(writer) = uses.writer.as_ref().filter(|writer| !writer.has_succeeded()) {
            self.follow(writer);
            if access != Access::Overwrite {
                self.inputs.push(writer.clone());
            }
        }
        if access != Access::Read {
            uses.readers.0.iter().for_each(|reader| self.follow(reader));
        }
    }

    /// The signals that a queue of `stream` must await, or `None` if a thread still has some of
    /// the work. Fails if an input has.
    pub fn signals(&self, stream: u64) -> Result<Option<Vec<Arc<S>>>> {
        if self.after.0.is_empty() && self.inputs.is_empty() {
            return Ok(Some(Vec::new()));
        }
        let flying = self.after.0.iter().filter_map(|fence| match fence.status().err()? {
            Some(_) if fence.id.stream == stream => None,
            signal => Some(signal),
        });
        let signals = flying.collect();
        self.inputs.iter().filter_map(|input| input.status().ok()).collect::<Result<()>>()?;
        Ok(signals)
    }

    /// Fails if an input has.
    pub fn wait(&self) -> Result<()> {
        self.after.0.iter().for_each(|fence| drop(fence.wait()));
        self.inputs.iter().try_for_each(|input| input.wait())
    }
}
