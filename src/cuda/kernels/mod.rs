//! The copy kernel: its Rust source, its PTX, and loading and launching it.

#[allow(dead_code)] // The host uses only the parameters.
mod tile;
mod tiling;

use super::context::Bound;
use crate::sys::{CUfunction, CUmodule, CUstream, CallError};
use std::ffi::CStr;
use std::ptr::null_mut;
pub(super) use tiling::Launch;

const PTX: &str = concat!(include_str!("copy.ptx"), "\0");
/// By the logarithm of the word's width.
const ENTRIES: [&CStr; 5] = [c"copy_1", c"copy_2", c"copy_4", c"copy_8", c"copy_16"];

// The portable limit on a kernel's parameters.
static_assertions::const_assert!(size_of::<tile::Params>() <= 4096);

pub(super) struct Kernels {
    module: CUmodule,
    entries: [CUfunction; 5],
}

// SAFETY: driver handles may be used from any thread.
unsafe impl Send for Kernels {}
// SAFETY: as above, and they are never changed.
unsafe impl Sync for Kernels {}

impl Kernels {
    /// Resolves every entry now: a lazy load in the middle of a copy could stall the context.
    pub fn load(driver: &Bound<'_>) -> Result<Self, CallError> {
        let mut kernels = Self { module: null_mut(), entries: [null_mut(); 5] };
        // SAFETY: the context is bound, the texts end in NUL, and the results go to locals.
        unsafe {
            driver.cuModuleLoadData(&mut kernels.module, PTX.as_ptr().cast())?;
            for (i, name) in ENTRIES.iter().enumerate() {
                let found = driver.cuModuleGetFunction(
                    &mut kernels.entries[i],
                    kernels.module,
                    name.as_ptr(),
                );
                if let Err(error) = found {
                    kernels.unload(driver);
                    return Err(error);
                }
            }
        }
        Ok(kernels)
    }

    /// # Safety
    /// `driver` is bound to the context that loaded the kernels, and none is running.
    pub unsafe fn unload(self, driver: &Bound<'_>) {
        // SAFETY: the caller's promise.
        let _ = unsafe { driver.cuModuleUnload(self.module) };
    }

    /// # Safety
    /// `driver` is bound to the context of the kernels and of `stream`. The launch's memory is as
    /// `Backend::submit` asks.
    pub unsafe fn launch(
        &self,
        driver: &Bound<'_>,
        stream: CUstream,
        launch: &mut Launch,
    ) -> Result<(), CallError> {
        let entry = self.entries[launch.width.ilog2() as usize];
        let mut params = [(&raw mut launch.params).cast()];
        let (blocks, threads) = (launch.blocks, 1 << tile::THREAD_BITS);
        // SAFETY: the caller's promise. The driver copies the parameters before it returns.
        unsafe {
            driver.cuLaunchKernel(
                entry,
                blocks,
                1,
                1,
                threads,
                1,
                1,
                0,
                stream,
                params.as_mut_ptr(),
                null_mut(),
            )
        }
    }
}
