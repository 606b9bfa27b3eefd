//! The kernels: their Rust source, their PTX, and loading and launching them.

#[allow(dead_code)] // The host uses only the parameters.
mod tile;
mod tiling;

use super::context::Bound;
use crate::plan::CELLS_PER_BLOCK;
use crate::sys::{CUfunction, CUmodule, CUstream, CallError};
use std::ffi::{CStr, c_void};
use std::ptr::null_mut;
pub(super) use tiling::Launch;

const PTX: &str = concat!(include_str!("copy.ptx"), "\0");
/// The tile kernels, by the logarithm of the word's width, and then the table kernel.
const ENTRIES: [&CStr; 6] = [c"copy_1", c"copy_2", c"copy_4", c"copy_8", c"copy_16", c"copy_table"];

static_assertions::const_assert!(CELLS_PER_BLOCK * 32 == 1 << tile::THREAD_BITS);
// The portable limit on a kernel's parameters.
static_assertions::const_assert!(size_of::<tile::Params>() <= 4096);

pub(super) struct Kernels {
    module: CUmodule,
    entries: [CUfunction; ENTRIES.len()],
}

// SAFETY: driver handles may be used from any thread.
unsafe impl Send for Kernels {}
// SAFETY: as above, and they are never changed.
unsafe impl Sync for Kernels {}

impl Kernels {
    /// Resolves every entry now: a lazy load in the middle of a copy could stall the context.
    pub fn load(driver: &Bound<'_>) -> Result<Self, CallError> {
        let mut kernels = Self { module: null_mut(), entries: [null_mut(); ENTRIES.len()] };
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
        // SAFETY: the caller's promise.
        unsafe {
            start(driver, stream, entry, launch.blocks, &mut [(&raw mut launch.params).cast()])
        }
    }

    /// # Safety
    /// As for [`launch`](Self::launch), for the table at `cells` and all that it names.
    pub unsafe fn launch_table(
        &self,
        driver: &Bound<'_>,
        stream: CUstream,
        mut cells: u64,
        count: usize,
    ) -> Result<(), CallError> {
        let ([.., entry], blocks) = (self.entries, count.div_ceil(CELLS_PER_BLOCK) as u32);
        let mut count = count as u32;
        let params = &mut [(&raw mut cells).cast(), (&raw mut count).cast()];
        // SAFETY: the caller's promise.
        unsafe { start(driver, stream, entry, blocks, params) }
    }
}

/// # Safety
/// As for [`Kernels::launch`], and `params` point to those of `entry`.
unsafe fn start(
    driver: &Bound<'_>,
    stream: CUstream,
    entry: CUfunction,
    blocks: u32,
    params: &mut [*mut c_void],
) -> Result<(), CallError> {
    let (threads, params) = (1 << tile::THREAD_BITS, params.as_mut_ptr());
    // SAFETY: the caller's promise. The driver copies the parameters before it returns.
    unsafe {
        driver.cuLaunchKernel(entry, blocks, 1, 1, threads, 1, 1, 0, stream, params, null_mut())
    }
}
