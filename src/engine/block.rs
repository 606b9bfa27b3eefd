//! Owned memory, which stays out of its pool while any stream uses it.

use super::{Beacon, Engine, Fence};
use crate::backend::Place;
use crate::memory::Kind;
use crate::order::{Access, Cargo, Needs, Uses};
use crate::pool::Slot;
use crate::{Error, Memory, Result, lock};
use std::any::Any;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

/// Uninitialised bytes. When it is dropped, only work that it has noted may be using them.
pub(crate) struct Block {
    place: Place,
    keeper: Keeper,
    /// Set when a stream first uses it.
    uses: OnceLock<Box<Mutex<Uses<Beacon>>>>,
}

enum Keeper {
    Whole(Owner),
    Part(Arc<Owner>),
}

/// Gives the memory up when it is dropped.
struct Owner {
    engine: Engine,
    title: Title,
}

enum Title {
    None,
    Pooled(Slot),
    /// A value that is reached only through the block.
    Adopted(Box<dyn Any + Send + Sync>),
    Foreign(Box<Foreign>),
}

/// Another library's memory.
pub(crate) struct Foreign {
    /// Dropping it runs a user's code.
    pub _owner: Mutex<Box<dyn Send>>,
    /// Peer access does not cover it.
    pub private: bool,
    pub read_only: bool,
}

impl Drop for Owner {
    #[inline]
    fn drop(&mut self) {
        match self.title {
            Title::Pooled(slot) if !self.engine.birth.is_inherited() => {
                self.engine.pool(slot.kind.memory()).put(slot);
            }
            // Its owner would call a driver that a forked child cannot use.
            Title::Foreign(_) if self.engine.check() == Err(Error::Forked) => {
                std::mem::forget(std::mem::replace(&mut self.title, Title::None));
            }
            _ => {}
        }
    }
}

impl Block {
    /// An empty block has no slot.
    #[inline]
    pub(super) fn pooled(engine: &Engine, place: Place, slot: Option<Slot>) -> Self {
        Self::new(engine, place, slot.map_or(Title::None, Title::Pooled))
    }

    /// Stands for the memory that `owner` keeps alive. Dropping that runs no user's code.
    pub fn adopted(engine: &Engine, place: Place, owner: impl Any + Send + Sync) -> Self {
        Self::new(engine, place, Title::Adopted(Box::new(owner)))
    }

    /// Stands for another library's memory, which `writer` may still be filling.
    pub fn foreign(
        engine: &Engine,
        place: Place,
        foreign: Foreign,
        writer: Option<&Fence>,
    ) -> Self {
        // With uses, every access is looked at.
        let mut uses = Uses::new();
        writer.into_iter().for_each(|fence| uses.note(Access::Write, fence));
        let keeper =
            Keeper::Whole(Owner { engine: engine.clone(), title: Title::Foreign(foreign.into()) });
        Self { place, keeper, uses: Box::new(Mutex::new(uses)).into() }
    }

    #[inline]
    fn new(engine: &Engine, place: Place, title: Title) -> Self {
        let keeper = Keeper::Whole(Owner { engine: engine.clone(), title });
        Self { place, keeper, uses: OnceLock::new() }
    }

    /// The value that it adopted, unless it has been split.
    pub fn owner<T: Any>(&mut self) -> Option<&mut T> {
        match &mut self.keeper {
            Keeper::Whole(Owner { title: Title::Adopted(value), .. }) => value.downcast_mut(),
            _ => None,
        }
    }

    #[inline]
    fn keeper(&self) -> &Owner {
        match &self.keeper {
            Keeper::Whole(owner) => owner,
            Keeper::Part(owner) => owner,
        }
    }

    #[inline]
    pub fn engine(&self) -> &Engine {
        &self.keeper().engine
    }

    /// What it is, if it is from a pool.
    pub fn kind(&self) -> Option<Kind> {
        if let Title::Pooled(slot) = self.keeper().title { Some(slot.kind) } else { None }
    }

    fn as_foreign(&self) -> Option<&Foreign> {
        if let Title::Foreign(foreign) = &self.keeper().title { Some(foreign) } else { None }
    }

    pub fn is_private(&self) -> bool {
        self.as_foreign().is_some_and(|it| it.private)
    }

    pub fn permit(&self, access: Access) -> Result<()> {
        let refused = access != Access::Read && self.as_foreign().is_some_and(|it| it.read_only);
        if refused { Err(Error::ReadOnly) } else { Ok(()) }
    }

    /// What it is to a reactor.
    pub fn cargo(&self) -> Cargo {
        if self.as_foreign().is_some() { Cargo::Foreign } else { Cargo::Memory }
    }

    /// Whether the host may touch it where it is.
    pub fn is_on_host(&self) -> bool {
        let device = self.place.memory == Memory::Device && !self.engine().means.host;
        !device || self.kind() == Some(Kind::Managed)
    }

    #[inline]
    pub fn place(&self) -> Place {
        self.place
    }

    pub(super) fn relabel(&mut self, memory: Memory) {
        self.place.memory = memory;
    }

    /// A block that starts `at` bytes further on. From now on, the two are ordered apart, so the
    /// caller keeps each to bytes of its own.
    #[inline]
    pub fn part(&mut self, at: usize) -> Self {
        let uses = self.uses.get_mut().and_then(|uses| uses.get_mut().ok());
        let uses =
            uses.map_or_else(OnceLock::new, |uses| Box::new(Mutex::new(uses.duplicate())).into());
        Self { place: self.place.moved(at as isize), keeper: Keeper::Part(self.share()), uses }
    }

    #[inline]
    fn share(&mut self) -> Arc<Owner> {
        match &mut self.keeper {
            Keeper::Part(owner) => owner.clone(),
            Keeper::Whole(Owner { engine, title }) => {
                let title = std::mem::replace(title, Title::None);
                let owner = Arc::new(Owner { engine: engine.clone(), title });
                self.keeper = Keeper::Part(owner.clone());
                owner
            }
        }
    }

    /// Waits until no stream is in the way of `access`. To write, the caller has it exclusively.
    #[inline]
    pub fn settle(&self, access: Access) -> Result<()> {
        if self.uses.get().is_none() { Ok(()) } else { self.wait(access) }
    }

    fn wait(&self, access: Access) -> Result<()> {
        let mut needs = Needs::new();
        self.add_needs(access, &mut needs)?;
        needs.wait()?;
        // An overwrite may yet fail, and must then leave an earlier failure standing.
        if access == Access::Write { self.forget_uses() } else { Ok(()) }
    }

    /// Notes that a blocking `access` has succeeded, after [`settle`](Self::settle).
    #[inline]
    pub fn finish(&self, access: Access) -> Result<()> {
        if access == Access::Overwrite { self.forget_uses() } else { Ok(()) }
    }

    fn forget_uses(&self) -> Result<()> {
        self.uses().map(|uses| uses.into_iter().for_each(|mut uses| *uses = Uses::new()))
    }

    pub(super) fn add_needs(&self, access: Access, needs: &mut Needs<Beacon>) -> Result<()> {
        self.permit(access)?;
        self.uses().map(|uses| uses.iter().for_each(|uses| needs.add(uses, access)))
    }

    /// The block is not inherited from a parent process.
    pub(super) fn note(&self, access: Access, fence: &Fence) {
        lock(self.uses.get_or_init(|| Box::new(Mutex::new(Uses::new())))).note(access, fence);
    }

    fn uses(&self) -> Result<Option<MutexGuard<'_, Uses<Beacon>>>> {
        let inherited = self.engine().birth.is_inherited();
        let uses = self.uses.get().map(|uses| match inherited {
            true => uses.try_lock().map_err(|_| Error::Forked),
            false => Ok(lock(uses)),
        });
        uses.transpose()
    }

    #[cold]
    fn retire(&mut self, uses: &Mutex<Uses<Beacon>>) {
        if let Some(reactor) = self.engine().reactor().cloned() {
            let cargo = self.cargo();
            for fence in lock(uses).flying() {
                reactor.hold(fence, Box::new(self.share()), cargo);
            }
        }
    }
}

impl Drop for Block {
    #[inline]
    fn drop(&mut self) {
        if let Some(uses) = self.uses.take() {
            self.retire(&uses);
        }
    }
}
