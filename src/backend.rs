//! The narrow interface that each kind of device implements. All checking is done above it.
#![allow(unsafe_code)]

use crate::layout::Walk;
use crate::memory::Kind;
use crate::plan::Means;
use crate::{Advice, Advised, DeviceId, DeviceInfo, Memory, Result};
use std::any::Any;
use std::time::Duration;

/// What every allocation is aligned to.
pub(crate) const ALIGNMENT: usize = 256;

/// Where a piece of `bytes` starts when it is packed after `used` others: aligned as its size is,
/// so that equal pieces leave no gaps. That covers its elements' `align`, which divides the size.
#[inline]
pub(crate) fn aligned_for(used: usize, bytes: usize, align: usize) -> usize {
    let mask = (1 << (bytes | ALIGNMENT.max(align)).trailing_zeros()) - 1;
    used.saturating_add(mask) & !mask
}

/// A position in an allocation. For host memory, the handle is an exposed address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Place {
    pub memory: Memory,
    pub allocation: u64,
    pub offset: usize,
}

impl Place {
    /// The start of some host memory, not known to be pinned.
    pub fn host<T>(start: *const T) -> Self {
        Self { memory: Memory::Pageable, allocation: start.expose_provenance() as u64, offset: 0 }
    }

    /// The place `at` bytes further on.
    pub fn moved(self, at: isize) -> Self {
        Self { offset: self.offset.wrapping_add_signed(at), ..self }
    }

    /// The address `at` bytes further on, where handles are addresses.
    pub fn address(self, at: isize) -> u64 {
        self.allocation.wrapping_add(self.offset as u64).wrapping_add_signed(at as i64)
    }

    /// The same as a pointer, for memory that the host reaches.
    pub fn pointer(self, at: isize) -> *mut u8 {
        std::ptr::with_exposed_provenance_mut(self.address(at) as usize)
    }
}

/// A back end's handle to a queue, which runs its work in order.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Queue(pub usize);

impl Queue {
    /// The CPU's only queue, whose work is done when it is submitted.
    pub const HOST: Self = Self(0);
}

/// A back end's handle to a marker, which is reached once the work before it on a queue is done.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Marker(pub usize);

/// Back ends with the same domain reach each other's memory as their own. For CUDA it is the
/// context, and for the host 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Domain(pub usize);

/// A dense copy.
#[derive(Clone, Copy)]
pub(crate) struct Span {
    pub src: Place,
    pub dst: Place,
    pub len: usize,
}

/// One piece of work.
#[derive(Clone, Copy)]
pub(crate) enum Op<'a> {
    /// One call of the copy engine, as `plan::Dma` shapes it.
    Dma { src: Place, dst: Place, walk: &'a Walk },
    /// Any reduced walk, by the device's own cores.
    Kernel { src: Place, dst: Place, walk: &'a Walk },
    /// Sets `len` bytes of device memory.
    Set { dst: Place, len: usize, byte: u8 },
    /// Many copies by the copy engine, in any order.
    Spans(&'a [Span]),
    /// The copies in a pinned table of `plan::Cell`s, in any order, by the device's own cores.
    Table { cells: Place, count: usize },
    /// Starts to move managed memory to a device that `takes_advice`.
    Prefetch { place: Place, len: usize, to: DeviceId },
    /// Moves a marker here. Waits that were submitted before keep its old position.
    Record(Marker),
    /// Holds up the queue until a marker, which may be that of another CUDA GPU, is reached.
    Await(Marker),
}

impl Op<'_> {
    /// The plain way to do a walk that reads `value` again and again, if there is one.
    pub fn set(value: &[u8], dst: Place, walk: &Walk) -> Option<Self> {
        let dense = walk.axes.iter().all(|axis| axis.dst as usize == walk.run);
        let uniform = value.iter().all(|&byte| byte == value[0]);
        let set = || Self::Set { dst: dst.moved(walk.dst), len: walk.bytes(), byte: value[0] };
        (walk.run > 0 && dense && uniform).then(set)
    }
}

/// The provided methods are those of a device that has nothing to do for them.
pub(crate) trait Backend: Any + Send + Sync {
    fn info(&self) -> &DeviceInfo;

    fn domain(&self) -> Domain;

    fn free_memory(&self) -> Result<Option<usize>> {
        Ok(None)
    }

    /// The most bytes in an allocation, and whether several buffers may share one.
    fn allocations(&self) -> (usize, bool) {
        (usize::MAX, true)
    }

    /// Whether the handle of some device memory is an address at which the host reaches it.
    fn is_shared(&self, _allocation: u64) -> bool {
        false
    }

    /// Lets its work reach a peer's device memory, if the driver can. That may yet be broken.
    fn connect(&self, _peer: &dyn Backend) -> Result<bool> {
        Ok(false)
    }

    /// What copies may use, as far as is known before `load_kernels`.
    fn means(&self) -> Means;

    /// Makes `Op::Kernel` available if it can. Cheap after the first time.
    fn load_kernels(&self) -> Result<bool>;

    /// Fails once the device is lost, or belongs to a parent process.
    fn check(&self) -> Result<()>;

    /// Uninitialised memory of a kind that it has, or `None` if that has run out.
    fn allocate(&self, kind: Kind, bytes: usize) -> Result<Option<u64>>;

    /// Pins host memory as `Kind::Registered`. Returns false if no more can be pinned.
    ///
    /// # Safety
    /// The range is mapped, and unless `read_only` writable, until it is released.
    unsafe fn register(&self, _address: u64, _bytes: usize, _read_only: bool) -> Result<bool> {
        Ok(true)
    }

    /// # Safety
    /// The arguments are those of one `allocate` or `register`, and no work uses the memory again.
    unsafe fn release(&self, kind: Kind, allocation: u64, bytes: usize);

    /// Whether advice and prefetches may name `device`. Fails if there is none such.
    fn takes_advice(&self, _device: DeviceId) -> Result<bool> {
        Ok(false)
    }

    /// Sets or unsets advice on managed memory.
    fn advise(&self, _place: Place, _len: usize, _advice: Advice, _set: bool) -> Result<()> {
        Ok(())
    }

    /// Unsets all advice.
    fn unadvise(&self, _place: Place, _len: usize) -> Result<()> {
        Ok(())
    }

    fn advised(&self, _place: Place, _len: usize) -> Result<Advised> {
        Ok(Advised::default())
    }

    /// Whether kernels that reach pinned memory know this kind by the host's addresses too.
    fn maps(&self, _kind: Kind) -> bool {
        true
    }

    /// If anyone in the process has pinned this host address, a number for the range that they did.
    fn pinned_range(&self, _address: u64) -> Option<u64> {
        None
    }

    /// Runs a user's `body` with this thread set up to call the device's driver.
    fn enter(&self, body: &mut dyn FnMut()) -> Result<()> {
        body();
        Ok(())
    }

    /// Fails if a queue that its user drives too would not run work that is submitted now.
    ///
    /// # Safety
    /// `queue` is this back end's.
    unsafe fn check_queue(&self, _queue: Queue) -> Result<()> {
        Ok(())
    }

    /// Makes what its user has submitted so far a part of `queue`. That may have written `places`.
    /// If this fails, that work is over.
    ///
    /// # Safety
    /// `queue` is this back end's.
    unsafe fn take_in(
        &self,
        _queue: Queue,
        _places: &mut dyn Iterator<Item = Place>,
    ) -> Result<()> {
        Ok(())
    }

    /// A higher priority runs first. It is clamped to what the device has.
    fn create_queue(&self, priority: u8) -> Result<Queue>;

    /// # Safety
    /// `queue` is this back end's, and is never used again.
    unsafe fn destroy_queue(&self, queue: Queue);

    /// Starts `op`, which may still be running on return.
    ///
    /// # Safety
    /// `queue` is this back end's. Until a `wait` on it returns or a later marker is reached, the
    /// source stays readable and unchanged, and nothing else touches the destination. Both are
    /// within reach of `op`, and its marker exists.
    unsafe fn submit(&self, queue: Queue, op: Op<'_>) -> Result<()>;

    /// Returns once nothing on `queue` can touch memory any more, also when it fails.
    ///
    /// # Safety
    /// `queue` is this back end's.
    unsafe fn wait(&self, queue: Queue) -> Result<()>;

    fn create_marker(&self, timed: bool) -> Result<Marker>;

    /// # Safety
    /// `marker` is this back end's, and is never used again.
    unsafe fn destroy_marker(&self, marker: Marker);

    /// `None` while the work before the marker can still touch memory.
    ///
    /// # Safety
    /// `marker` is this back end's.
    unsafe fn poll(&self, marker: Marker) -> Option<Result<()>>;

    /// The time from one marker to the other, or zero if that was reached first.
    ///
    /// # Safety
    /// Both are of this device, timed, and reached.
    unsafe fn elapsed(&self, start: Marker, end: Marker) -> Result<Duration>;
}
