//! Two queues that belong together. The side one takes every other chunk of a staged copy.

use super::Engine;
use super::staging::Staging;
use crate::backend::Queue;
use crate::plan::{Means, STAGING};
use crate::pool::Room;
use crate::{Memory, Result, lock};
use smallvec::SmallVec;
use std::sync::{Arc, Mutex, Weak};

/// Its own queues are idle when it is dropped.
pub(super) struct Track {
    pub engine: Engine,
    pub means: Means,
    /// The main one, then the side.
    pub queues: SmallVec<[Queue; 2]>,
    priority: u8,
    /// The main one is its user's.
    pub lent: bool,
    /// The scratch that each queue's work still holds. Queue order lets later work use it too.
    scratch: Mutex<[[Weak<Staging>; STAGING.len()]; 2]>,
}

impl Track {
    pub fn new(engine: &Engine, means: Means, priority: u8) -> Result<Self> {
        Self::around(engine, means, priority, None)
    }

    /// The same with the user's queue as its main one, if there is one.
    pub fn around(
        engine: &Engine,
        means: Means,
        priority: u8,
        main: Option<Queue>,
    ) -> Result<Self> {
        let (queues, lent, scratch) =
            (main.into_iter().collect(), main.is_some(), Mutex::default());
        let mut track = Self { engine: engine.clone(), means, queues, priority, lent, scratch };
        while track.queues.len() < 2 {
            track.queues.push(match priority {
                0 => engine.take_queue()?,
                _ => engine.backend.create_queue(priority)?,
            });
        }
        Ok(track)
    }

    pub fn scratch(&self, lane: usize, size: usize) -> Result<Option<Arc<Staging>>> {
        let held = lock(&self.scratch)[lane][size].upgrade();
        if held.is_some() {
            return Ok(held);
        }
        let fresh = self.engine.staging(Memory::Device, size, Room::AsIs)?.map(Arc::new);
        lock(&self.scratch)[lane][size] = fresh.as_ref().map(Arc::downgrade).unwrap_or_default();
        Ok(fresh)
    }
}

impl Drop for Track {
    fn drop(&mut self) {
        let ours = self.queues.iter().skip(usize::from(self.lent));
        for &queue in ours.filter(|_| !self.engine.birth.is_inherited()) {
            match self.priority {
                0 => self.engine.put_queue(queue),
                // SAFETY: the queue is the back end's, and only ours.
                _ => unsafe { self.engine.backend.destroy_queue(queue) },
            }
        }
    }
}
