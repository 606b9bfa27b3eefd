//! The kernel. `.ci/kernels/build` compiles it to `saxpy.ptx`.
#![no_std]
#![feature(abi_ptx, stdarch_nvptx)]

use core::arch::nvptx::{_block_dim_x, _block_idx_x, _thread_idx_x};

/// Adds `a * x` to `y`, an element a thread.
///
/// # Safety
/// `x` and `y` each have `len` elements.
#[unsafe(no_mangle)]
pub unsafe extern "ptx-kernel" fn saxpy(a: f32, x: *const f32, y: *mut f32, len: usize) {
    // SAFETY: the caller's promise, and no other thread has this index.
    unsafe {
        let i = _block_idx_x() as usize * _block_dim_x() as usize + _thread_idx_x() as usize;
        if i < len {
            *y.add(i) += a * *x.add(i);
        }
    }
}
