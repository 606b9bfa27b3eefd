//! A user's own kernel.
#![allow(unsafe_code)]

use crate::cuda::Module;
use crate::engine::Engine;
use crate::{Device, Result};
use std::fmt;
use std::sync::Arc;

/// A compiled kernel, for [`Loan::launch`](crate::Loan::launch). Clones share it, and it may be
/// dropped while it runs.
#[derive(Clone)]
pub struct Kernel(pub(crate) Arc<Compiled>);

pub(crate) struct Compiled {
    pub engine: Engine,
    pub module: Option<Module<1>>,
}

impl Device {
    /// Compiles PTX text for this GPU, and finds an entry in it. An error has the compiler's log.
    pub fn kernel(&self, ptx: &str, entry: &str) -> Result<Kernel> {
        let module = Some(self.engine().cuda()?.compile(ptx, entry)?);
        Ok(Kernel(Arc::new(Compiled { engine: self.engine().clone(), module })))
    }
}

impl Drop for Compiled {
    fn drop(&mut self) {
        if let (Ok(gpu), Some(module)) = (self.engine.cuda(), self.module.take()) {
            // SAFETY: it is this GPU's, and each launch has kept it until it landed.
            unsafe { gpu.retire(module) }
        }
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Kernel({})", self.0.engine.info().id)
    }
}
