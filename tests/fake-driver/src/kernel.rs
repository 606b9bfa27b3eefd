//! Modules and launches. A launch runs the kernel's own Rust body, with every access checked.

use crate::abi::*;
use crate::memory::Allocation;
use crate::tile::{
    self, GridAxis, Machine, Params, SHARED_BYTES, Start, THREAD_BITS, Word, slot_bytes,
};
use std::ffi::{CStr, c_char, c_uint, c_void};

struct Host {
    params: Params,
    src: Allocation,
    dst: Allocation,
    shared: Vec<Word>,
    faults: usize,
}

impl Host {
    fn resolve(&mut self, memory: Allocation, address: i64, width: usize) -> Option<*mut u8> {
        let real = memory.resolve(address as u64, width).filter(|_| address % width as i64 == 0);
        self.faults += usize::from(real.is_none());
        real.map(|real| real as *mut u8)
    }
}

impl<const WIDTH: usize> Machine<WIDTH> for Host {
    fn grid_axis(&self, index: u32) -> GridAxis {
        self.params.grid[index as usize]
    }

    fn load(&mut self, address: i64, outside: u32) -> Word {
        let mut word = [0xBAD; 4];
        if outside == 0
            && let Some(real) = self.resolve(self.src, address, WIDTH)
        {
            // SAFETY: the address is within an allocation, and a word holds any width.
            unsafe { real.copy_to(word.as_mut_ptr().cast(), WIDTH) }
        }
        word
    }

    fn store(&mut self, address: i64, outside: u32, word: Word) {
        if outside == 0
            && let Some(real) = self.resolve(self.dst, address, WIDTH)
        {
            // SAFETY: as in `load`.
            unsafe { real.copy_from(word.as_ptr().cast(), WIDTH) }
        }
    }

    fn load_shared(&mut self, slot: u32) -> Word {
        self.shared[slot as usize / slot_bytes(WIDTH)]
    }

    fn store_shared(&mut self, slot: u32, word: Word) {
        self.shared[slot as usize / slot_bytes(WIDTH)] = word;
    }
}

/// Runs a kernel, and returns the number of bad accesses.
fn run<const WIDTH: usize>(params: Params, src: Allocation, dst: Allocation) -> usize {
    let shared = vec![[0xBAD; 4]; SHARED_BYTES / slot_bytes(WIDTH)];
    let mut host = Host { params, src, dst, shared, faults: 0 };
    let threads: Vec<_> = (0..1 << THREAD_BITS).map(|i| Start::of_thread(&params, i)).collect();
    for index in (0..params.tiles).rev() {
        let tile = Start::of_tile::<WIDTH>(&params, &host, index);
        threads.iter().for_each(|&thread| tile::read::<WIDTH>(&params, &mut host, tile, thread));
        threads.iter().for_each(|&thread| tile::write::<WIDTH>(&params, &mut host, tile, thread));
    }
    host.faults
}

type Body = fn(Params, Allocation, Allocation) -> usize;
const ENTRIES: [(&CStr, Body); 5] = [
    (c"copy_1", run::<1>),
    (c"copy_2", run::<2>),
    (c"copy_4", run::<4>),
    (c"copy_8", run::<8>),
    (c"copy_16", run::<16>),
];

export! {
    fn cuModuleLoadData(state, module: *mut CUmodule, image: *const c_void) {
        let context = state.healthy()?;
        if state.config.ptx != 0 {
            return Err(CUresult(state.config.ptx as c_uint));
        }
        // PTX that was built from other source would disagree with the bodies that run here.
        let text = CStr::from_ptr(image.cast()).to_string_lossy();
        let declared = |name: &CStr| format!("{}_param_0[{}]", name.to_string_lossy(), size_of::<Params>());
        state.require(ENTRIES.iter().all(|(name, _)| text.contains(&declared(name))), "stale PTX")?;
        let handle = state.new_handle();
        state.modules.insert(handle, context);
        state.ledger.handles += 1;
        *module = handle as CUmodule;
        Ok(())
    }

    fn cuModuleUnload(state, module: CUmodule) {
        let (context, owner) = (state.current()?, state.modules.remove(&(module as usize)));
        state.require(owner == Some(context), "not a module of the current context")?;
        state.ledger.handles -= 1;
        Ok(())
    }

    fn cuModuleGetFunction(state, function: *mut CUfunction, module: CUmodule, name: *const c_char) {
        state.healthy()?;
        let entry = ENTRIES.iter().position(|&(entry, _)| entry == CStr::from_ptr(name));
        *function = (module as usize + state.expect(entry, "no such entry")?) as CUfunction;
        Ok(())
    }

    fn cuLaunchKernel(state, function: CUfunction, grid_x: c_uint, grid_y: c_uint, grid_z: c_uint,
        block_x: c_uint, block_y: c_uint, block_z: c_uint, _shared: c_uint, stream: CUstream,
        params: *mut *mut c_void, _extra: *mut *mut c_void) {
        let context = state.healthy()?;
        let (module, entry) = (function as usize & !0xff, function as usize & 0xff);
        state.require(state.modules.get(&module) == Some(&context), "not a function of the current context")?;
        let shape = [grid_y, grid_z, block_x, block_y, block_z];
        state.require(grid_x as i32 > 0 && shape == [1, 1, 1 << THREAD_BITS, 1, 1], "bad launch shape")?;
        let params = *(*params).cast::<Params>();
        let [src, dst] = [params.src, params.dst].map(|side| {
            let reachable = |found: &Allocation| found.kernels_reach && found.context.is_none_or(|owner| owner == context);
            let memory = state.allocation_at(side.address as u64).filter(reachable);
            state.expect(memory, "a kernel cannot reach this memory")
        });
        let (src, dst) = (src?, dst?);
        state.ledger.launches += 1;
        state.enqueue(stream, move |ledger| ledger.violations += ENTRIES[entry].1(params, src, dst))
    }
}
