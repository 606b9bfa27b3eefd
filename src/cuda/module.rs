//! Compiled PTX, ours and the user's.

use super::Cuda;
use super::context::Bound;
use crate::sys::{CUfunction, CUjit_option, CUmodule, CUresult, CUstream, CallError};
use crate::{Error, Result, lock};
use std::ffi::{CStr, CString, c_void};
use std::ptr::{null_mut, without_provenance_mut};

/// A module, and `N` of its entries.
pub(crate) struct Module<const N: usize> {
    handle: CUmodule,
    entries: [CUfunction; N],
}

// SAFETY: driver handles may be used from any thread.
unsafe impl<const N: usize> Send for Module<N> {}
// SAFETY: as above, and they are never changed.
unsafe impl<const N: usize> Sync for Module<N> {}

/// The size of a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grid {
    /// The blocks along x, y and z.
    pub blocks: [u32; 3],
    /// The threads of a block along x, y and z.
    pub threads: [u32; 3],
    /// The dynamic shared memory of a block, in bytes.
    pub shared_bytes: u32,
}

impl Grid {
    /// This many blocks of this many threads, along x.
    pub const fn linear(blocks: u32, threads: u32) -> Self {
        Self { blocks: [blocks, 1, 1], threads: [threads, 1, 1], shared_bytes: 0 }
    }
}

impl<const N: usize> Module<N> {
    /// Resolves every entry now: a lazy load in the middle of a copy could stall the context.
    /// The compiler's complaints go to `log`.
    pub(super) fn load(
        driver: &Bound<'_>,
        ptx: &CStr,
        names: [&CStr; N],
        log: &mut [u8],
    ) -> std::result::Result<Self, CallError> {
        let mut module = Self { handle: null_mut(), entries: [null_mut(); N] };
        let mut options = [
            CUjit_option::CU_JIT_ERROR_LOG_BUFFER,
            CUjit_option::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
        ];
        let mut values = [log.as_mut_ptr().cast(), without_provenance_mut(log.len())];
        let (count, text) = (if log.is_empty() { 0 } else { 2 }, ptx.as_ptr().cast());
        // SAFETY: the context is bound, the texts end in NUL, and the results go to our own values.
        unsafe {
            driver.cuModuleLoadDataEx(
                &mut module.handle,
                text,
                count,
                options.as_mut_ptr(),
                values.as_mut_ptr(),
            )?;
            let find = |(entry, name): (&mut _, &CStr)| {
                driver.cuModuleGetFunction(entry, module.handle, name.as_ptr())
            };
            match module.entries.iter_mut().zip(names).try_for_each(find) {
                Ok(()) => Ok(module),
                Err(error) => {
                    module.unload(driver);
                    Err(error)
                }
            }
        }
    }

    /// # Safety
    /// `driver` is bound to the context that loaded it, and none of its kernels is running.
    pub(super) unsafe fn unload(self, driver: &Bound<'_>) {
        // SAFETY: the caller's promise.
        let _ = unsafe { driver.cuModuleUnload(self.handle) };
    }

    /// # Safety
    /// `driver` is bound to the context of the module and of `stream`. `params` point to those of
    /// the entry, and its memory is as `Backend::submit` asks.
    pub(super) unsafe fn launch(
        &self,
        driver: &Bound<'_>,
        stream: CUstream,
        entry: usize,
        Grid { blocks: [x, y, z], threads: [i, j, k], shared_bytes }: Grid,
        params: &mut [*mut c_void],
    ) -> std::result::Result<(), CallError> {
        let (entry, params) = (self.entries[entry], params.as_mut_ptr());
        // SAFETY: the caller's promise. The driver copies the parameters before it returns.
        unsafe {
            driver.cuLaunchKernel(entry, x, y, z, i, j, k, shared_bytes, stream, params, null_mut())
        }
    }
}

impl Cuda {
    /// Compiles a user's kernel.
    pub fn compile(&self, ptx: &str, name: &str) -> Result<Module<1>> {
        let text = |text: &str| {
            CString::new(text.trim_end_matches('\0'))
                .map_err(|nul| Error::BadKernel(nul.to_string()))
        };
        // After a space, the driver cannot take it for a binary and trust the sizes in that.
        let (ptx, entry, mut log) = (text(&format!(" {ptx}"))?, text(name)?, [0; 4096]);
        self.context.check()?;
        self.unload_retired();
        match self.context.call(|driver| Module::load(driver, &ptx, [&entry], &mut log)) {
            Err(Error::Driver(error)) if error.status == CUresult::CUDA_ERROR_NOT_FOUND => {
                Err(Error::BadKernel(format!("the PTX has no entry named {name:?}")))
            }
            Err(Error::Driver(error)) if log[0] != 0 => {
                let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
                Err(Error::BadKernel(format!("{error}\n{log}")))
            }
            module => module,
        }
    }

    /// # Safety
    /// The module and the stream are this context's. The rest is as for `Module::launch`.
    pub unsafe fn launch(
        &self,
        module: &Module<1>,
        stream: CUstream,
        grid: Grid,
        params: &mut [*mut c_void],
    ) -> Result<()> {
        // SAFETY: the caller's promise, with the context bound.
        self.context.call(|driver| unsafe { module.launch(driver, stream, 0, grid, params) })
    }

    /// Unloading may wait for the whole GPU, as compiling does, so it is left until then.
    ///
    /// # Safety
    /// The module is this context's, and none of its kernels is running.
    pub unsafe fn retire(&self, module: Module<1>) {
        if super::discover::check_process().is_ok() {
            lock(&self.retired).push(module);
        }
    }

    pub(super) fn unload_retired(&self) {
        self.context.clean_up(|driver| {
            let retired = std::mem::take(&mut *lock(&self.retired));
            // SAFETY: the promise of `retire`'s caller, with the context bound.
            retired.into_iter().for_each(|module| unsafe { module.unload(driver) });
        });
    }
}
