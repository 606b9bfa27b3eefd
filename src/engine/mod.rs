//! Runs plans on a back end, with its pools and queues. Written once for every back end.
#![allow(unsafe_code)]

mod allocate;
mod batch;
mod batched;
mod block;
mod estimate;
mod feed;
mod lease;
mod lent;
mod line;
mod managed;
mod marker;
mod meter;
mod path;
mod peers;
mod prepared;
mod register;
mod relay;
mod run;
mod staged;
mod staging;
mod table;
mod track;
mod work;

pub(crate) use batch::{Batch, Pieces};
pub(crate) use block::{Block, Foreign};
pub(crate) use line::Line;
pub(crate) use marker::Mark;
pub(crate) use path::Path;
pub(crate) use prepared::Recipe;
pub(crate) use work::Work;

use crate::backend::{Backend, Domain, Marker, Queue};
use crate::cpu::Cpu;
use crate::cuda::Cuda;
use crate::fork::Birth;
use crate::layout::Walk;
use crate::order;
use crate::plan::{LANES, Means, STAGING, Way};
use crate::pool::{Pool, Room};
use crate::strided::Copier;
use crate::{Capabilities, DeviceInfo, Error, Memory, Result, Stats, lock};
use feed::Beacon;
use lease::Lease;
use meter::Meter;
use register::Registrations;
use staging::Budgets;
use std::any::Any;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Mutex, Weak};

/// The host rarely refuses memory, so a pool of it bounds its own cache.
const HOST_CACHE: usize = 2 * (1 << 30);
/// The default for a GPU that does not tell the size of its memory.
const PINNED_LIMIT: usize = 4usize.saturating_mul(1 << 30);

/// A user's choices.
#[derive(Clone, Debug, Default)]
pub(crate) struct Settings {
    pub device_limit: Option<usize>,
    pub pinned_limit: Option<usize>,
    pub dma_only: bool,
    pub threads: Option<usize>,
}

pub(crate) type Fence = order::Fence<Beacon>;
pub(crate) type Reactor = order::Reactor<Beacon>;

/// A handle to a device's [`Core`]. Clones share a count of their own, on a cache line of its own.
#[derive(Clone)]
pub(crate) struct Engine(Arc<Share>);

#[repr(align(128))]
struct Share(Arc<Core>);

impl std::ops::Deref for Engine {
    type Target = Core;

    fn deref(&self) -> &Core {
        &self.0.0
    }
}

pub(crate) struct Core {
    backend: Box<dyn Backend>,
    domain: Domain,
    means: Means,
    /// Some of its device memory may be `Memory::Shared`.
    shares: bool,
    copier: Copier,
    /// In a forked child, our locks may be held by threads that are gone. It takes none of them.
    birth: Birth,
    device: Pool,
    pinned: Pool,
    pageable: Pool,
    idle_queues: Mutex<Vec<Queue>>,
    idle_markers: Mutex<Vec<Marker>>,
    reactor: Arc<Reactor>,
    budgets: Budgets,
    registrations: Mutex<Registrations>,
    /// Whether it reaches each GPU that it has tried.
    peers: Mutex<Vec<(Weak<Core>, bool)>>,
    meter: Meter,
    pageable_fallbacks: AtomicU64,
}

impl Engine {
    pub fn new<B: Backend + 'static>(
        backend: impl FnOnce(&Copier) -> B,
        settings: &Settings,
    ) -> Self {
        let copier = Copier::new(settings.threads);
        let backend = backend(&copier);
        let total = backend.info().total_memory;
        let means = backend.means().restricted(settings.dma_only);
        let device_limit = settings.device_limit.or(total).unwrap_or(usize::MAX);
        let unsized_limit = if means.host { usize::MAX } else { PINNED_LIMIT };
        let pinned_limit =
            settings.pinned_limit.unwrap_or(total.map_or(unsized_limit, |it| it / 4));
        let device_cache = if total.is_none() { HOST_CACHE } else { usize::MAX };
        let (largest, slabs) = backend.allocations();
        let core = Core {
            domain: backend.domain(),
            shares: !means.host && backend.info().capabilities.contains(Capabilities::INTEGRATED),
            backend: Box::new(backend),
            means,
            copier,
            birth: Birth::now(),
            device: Pool::new(Memory::Device, device_limit, device_cache)
                .with_allocations(largest, slabs),
            pinned: Pool::new(Memory::Pinned, pinned_limit, HOST_CACHE)
                .with_allocations(largest, true),
            pageable: Pool::new(Memory::Pageable, usize::MAX, HOST_CACHE),
            idle_queues: Mutex::default(),
            idle_markers: Mutex::default(),
            reactor: Reactor::new(),
            budgets: Budgets::default(),
            registrations: Mutex::default(),
            peers: Mutex::default(),
            meter: Meter::default(),
            pageable_fallbacks: AtomicU64::new(0),
        };
        Self(Arc::new(Share(Arc::new(core))))
    }

    /// A handle whose clones do not contend with this one's.
    pub fn apart(&self) -> Self {
        Self(Arc::new(Share(self.0.0.clone())))
    }

    pub fn cpu(settings: &Settings) -> Self {
        Self::new(|copier| Cpu(copier.clone()), settings)
    }

    /// A CPU engine with default settings. A block that is its only user leaves nothing cached.
    pub fn host() -> Self {
        Self::cpu(&Settings::default())
    }

    /// The one of those that the process shares, for memory that no device has allocated.
    pub fn shared_host() -> &'static Self {
        static HOST: LazyLock<Engine> = LazyLock::new(Engine::host);
        &HOST
    }

    pub fn info(&self) -> &DeviceInfo {
        self.backend.info()
    }

    /// Fails once the device is lost, or belongs to a parent process.
    pub fn check(&self) -> Result<()> {
        self.backend.check()
    }

    /// Its back end, for what only one kind has.
    pub fn backend<B: Backend>(&self) -> Option<&B> {
        (&*self.backend as &dyn Any).downcast_ref()
    }

    pub fn cuda(&self) -> Result<&Cuda> {
        self.backend().ok_or(Error::NotCuda(self.info().id))
    }

    /// Fails unless the addresses of its memory are pointers.
    pub fn check_pointers(&self) -> Result<()> {
        if self.means.host { Ok(()) } else { self.cuda().map(drop) }
    }

    /// See `Backend::enter`.
    pub fn enter(&self, body: &mut dyn FnMut()) -> Result<()> {
        self.backend.enter(body)
    }

    /// Whether its kernels reach `memory`.
    pub fn maps(&self, memory: Memory) -> bool {
        match memory {
            Memory::Device | Memory::Shared => true,
            Memory::Pinned => self.means.mapped,
            Memory::Pageable => self.means.host,
        }
    }

    pub fn require(&self, needs: Capabilities) -> Result<()> {
        let has = self.info().capabilities.contains(needs);
        if has { Ok(()) } else { Err(Error::Unsupported { device: self.info().id, needs }) }
    }

    pub fn free_memory(&self) -> Result<Option<usize>> {
        self.backend.free_memory()
    }

    /// Loads them if it may.
    fn has_kernels(&self) -> Result<bool> {
        Ok(self.means.kernels && self.backend.load_kernels()?)
    }

    pub fn copier(&self) -> &Copier {
        &self.copier
    }

    /// Its reactor, unless that was left behind in a parent process.
    pub fn reactor(&self) -> Option<&Arc<Reactor>> {
        (!self.birth.is_inherited()).then_some(&self.reactor)
    }

    /// Does now what the first copies would otherwise pay for.
    pub fn warm_up(&self) -> Result<()> {
        self.backend.check()?;
        self.has_kernels()?;
        self.copier.warm_up();
        // Pipelines leave their queues and their ring in the pools.
        for (i, size) in STAGING.iter().enumerate() {
            let walk = Walk::dense(size.bytes);
            let mut means = Means { size: i, ..self.means_for(self.means, &walk, usize::MAX) };
            if let Way::Staged(stages) = Way::choose(&walk, Memory::Pageable, Memory::Device, means)
            {
                self.pipeline(&stages, &mut means)?;
            }
            if self.means.kernels && !self.means.host {
                let lanes = (0..LANES.1).map(|_| self.staging(Memory::Device, i, Room::AsIs));
                lanes.collect::<Result<Vec<_>>>()?;
            }
        }
        Ok(())
    }

    pub fn trim(&self) {
        if let Some(reactor) = self.reactor() {
            reactor.reclaim(true);
            self.trim_pools();
        }
    }

    pub fn stats(&self) -> Stats {
        let Some(reactor) = self.reactor() else {
            return Stats::default();
        };
        reactor.reclaim(false);
        Stats {
            device: self.device.stats(),
            pinned: self.pinned.stats(),
            pageable: self.pageable.stats(),
            pageable_fallbacks: self.pageable_fallbacks.load(Relaxed),
            routes: self.meter.read(),
        }
    }

    pub fn reset_stats(&self) {
        if !self.birth.is_inherited() {
            self.pools().into_iter().for_each(Pool::reset_stats);
            self.pageable_fallbacks.store(0, Relaxed);
            self.meter.reset();
        }
    }
}

impl Core {
    fn trim_pools(&self) {
        self.pools().into_iter().for_each(|pool| pool.trim(self));
    }

    fn pools(&self) -> [&Pool; 3] {
        [&self.device, &self.pinned, &self.pageable]
    }

    #[inline]
    fn pool(&self, memory: Memory) -> &Pool {
        match memory {
            Memory::Device | Memory::Shared => &self.device,
            Memory::Pinned => &self.pinned,
            Memory::Pageable => &self.pageable,
        }
    }
}

impl Drop for Core {
    fn drop(&mut self) {
        if self.birth.is_inherited() {
            return std::mem::forget(std::mem::take(&mut self.registrations));
        }
        self.trim_pools();
        // SAFETY: they are the back end's, and these were the last handles to them.
        unsafe {
            lock(&self.idle_queues).drain(..).for_each(|it| self.backend.destroy_queue(it));
            lock(&self.idle_markers).drain(..).for_each(|it| self.backend.destroy_marker(it));
        }
    }
}
