//! Pageable memory from the global allocator.

use crate::backend::{ALIGNMENT, Place};
use crate::strided::advise_huge;
use crate::{Error, Result};
use std::alloc::{self, Layout};

/// `None` if memory has run out.
pub(crate) fn allocate(bytes: usize) -> Option<u64> {
    let layout = Layout::from_size_align(bytes.max(1), ALIGNMENT).ok()?;
    // SAFETY: the size is not 0.
    let start = std::ptr::NonNull::new(unsafe { alloc::alloc(layout) })?.as_ptr();
    advise_huge(start, bytes);
    Some(Place::host(start).allocation)
}

/// # Safety
/// The arguments are those of one `allocate`, and the memory is never used again.
pub(crate) unsafe fn release(allocation: u64, bytes: usize) {
    let start = std::ptr::with_exposed_provenance_mut(allocation as usize);
    // SAFETY: `allocate` returned this pointer, for this layout.
    unsafe { alloc::dealloc(start, Layout::from_size_align_unchecked(bytes.max(1), ALIGNMENT)) }
}

/// A `Vec` with room for `len` elements, whose bytes fit an `isize`.
pub(crate) fn empty_vec<T>(len: usize) -> Result<Vec<T>> {
    let mut vec = Vec::new();
    let reserved = vec.try_reserve_exact(len);
    reserved.map(|()| vec).map_err(|_| Error::HostAllocation { requested: len * size_of::<T>() })
}
