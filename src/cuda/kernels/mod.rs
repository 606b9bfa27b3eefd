//! The kernels: their Rust source, their PTX, and loading and launching them.

#[allow(dead_code)] // The host uses only the parameters.
mod tile;
mod tiling;

use super::context::Bound;
use super::module::{Grid, Module};
use crate::plan::CELLS_PER_BLOCK;
use crate::sys::{CUstream, CallError};
use std::ffi::CStr;
pub(super) use tiling::Launch;

const PTX: &CStr =
    match CStr::from_bytes_until_nul(concat!(include_str!("copy.ptx"), "\0").as_bytes()) {
        Ok(text) => text,
        Err(_) => unreachable!(),
    };
const THREADS: u32 = 1 << tile::THREAD_BITS;
/// The tile kernels, by the logarithm of the word's width, and then the table kernel.
const ENTRIES: [&CStr; 6] = [c"copy_1", c"copy_2", c"copy_4", c"copy_8", c"copy_16", c"copy_table"];

static_assertions::const_assert!(CELLS_PER_BLOCK * 32 == 1 << tile::THREAD_BITS);
// The portable limit on a kernel's parameters.
static_assertions::const_assert!(size_of::<tile::Params>() <= 4096);

pub(super) struct Kernels(pub Module<{ ENTRIES.len() }>);

impl Kernels {
    pub fn load(driver: &Bound<'_>) -> Result<Self, CallError> {
        Module::load(driver, PTX, ENTRIES, &mut []).map(Self)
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
        let (entry, grid) = (launch.width.ilog2() as usize, Grid::linear(launch.blocks, THREADS));
        // SAFETY: the caller's promise.
        unsafe {
            self.0.launch(driver, stream, entry, grid, &mut [(&raw mut launch.params).cast()])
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
        let grid = Grid::linear(count.div_ceil(CELLS_PER_BLOCK) as u32, THREADS);
        let mut count = count as u32;
        let params = &mut [(&raw mut cells).cast(), (&raw mut count).cast()];
        // SAFETY: the caller's promise.
        unsafe { self.0.launch(driver, stream, ENTRIES.len() - 1, grid, params) }
    }
}
