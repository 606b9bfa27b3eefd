//! Modules and launches. A launch runs the kernel's own Rust body, with every access checked.

use crate::abi::*;
use crate::cell::{CELLS_PER_BLOCK, Cell};
use crate::memory::{Allocation, find};
use crate::state::{State, Status};
use crate::table::{self, WARP};
use crate::tile::{
    self, GridAxis, Machine, Params, SHARED_BYTES, Start, THREAD_BITS, Word, slot_bytes,
};
use std::collections::BTreeMap;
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

/// Runs the table kernel, and returns the number of bad accesses.
fn run_table(cells: &[Cell], reach: &BTreeMap<u64, Allocation>) -> usize {
    let faults = cells.iter().rev().map(|cell| {
        let (src, dst) = (find(reach, cell.src as u64)?, find(reach, cell.dst as u64)?);
        let mut host = Host { params: Params::default(), src, dst, shared: Vec::new(), faults: 0 };
        let copy = [
            table::copy::<1>,
            table::copy::<2>,
            table::copy::<4>,
            table::copy::<8>,
            table::copy::<16>,
        ][table::width(cell).ilog2() as usize];
        (0..WARP).for_each(|lane| copy(cell, &mut host, lane));
        Some(host.faults)
    });
    faults.map(|faults| faults.unwrap_or(1)).sum()
}

type Body = fn(Params, Allocation, Allocation) -> usize;
const ENTRIES: [(&CStr, Body); 5] = [
    (c"copy_1", run::<1>),
    (c"copy_2", run::<2>),
    (c"copy_4", run::<4>),
    (c"copy_8", run::<8>),
    (c"copy_16", run::<16>),
];

/// The entry of a user's kernel, after ours: that of `examples/own_kernel`.
const SAXPY: usize = ENTRIES.len() + 1;

impl State {
    /// # Safety
    /// `params` are those of the kernel.
    unsafe fn saxpy(&mut self, stream: CUstream, params: *mut *mut c_void) -> Status {
        // SAFETY: the caller's promise. Both ranges are checked.
        unsafe {
            let (a, len) = (*(*params).cast::<f32>(), *(*params.add(3)).cast::<usize>());
            let [x, y] = [1, 2].map(|i| self.device_range(*(*params.add(i)).cast(), 4 * len));
            let (x, y) = (x?, y?);
            self.enqueue(stream, move |_| {
                (0..len).for_each(|i| *(y as *mut f32).add(i) += a * *(x as *const f32).add(i))
            })
        }
    }
}

export! {
    fn cuModuleLoadDataEx(state, module: *mut CUmodule, image: *const c_void, count: c_uint, _options: *mut CUjit_option, values: *mut *mut c_void) {
        let context = state.healthy()?;
        if state.config.ptx != 0 {
            return Err(CUresult(state.config.ptx as c_uint));
        }
        // PTX that was built from other source would disagree with the bodies that run here.
        let text = CStr::from_ptr(image.cast()).to_string_lossy();
        let declared = |name: &CStr| format!("{}_param_0[{}]", name.to_string_lossy(), size_of::<Params>());
        if !text.contains("ret;") {
            let log = c"line 1: it never returns".to_bytes_with_nul();
            state.require(count == 2 && *values.add(1) as usize >= log.len(), "no room for the log")?;
            (*values).copy_from(log.as_ptr().cast(), log.len());
            return Err(CUresult::CUDA_ERROR_INVALID_PTX);
        }
        let fresh = ENTRIES.iter().all(|(name, _)| text.contains(&declared(name)));
        state.require(fresh || text.contains(".entry saxpy"), "stale PTX")?;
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
        let mut names = ENTRIES.iter().map(|&(entry, _)| entry).chain([c"copy_table", c"saxpy"]);
        let entry = names.position(|entry| entry == CStr::from_ptr(name));
        *function = (module as usize + entry.ok_or(CUresult::CUDA_ERROR_NOT_FOUND)?) as CUfunction;
        Ok(())
    }

    fn cuLaunchKernel(state, function: CUfunction, grid_x: c_uint, grid_y: c_uint, grid_z: c_uint,
        block_x: c_uint, block_y: c_uint, block_z: c_uint, _shared: c_uint, stream: CUstream,
        params: *mut *mut c_void, _extra: *mut *mut c_void) {
        let context = state.healthy()?;
        let (module, entry) = (function as usize & !0xff, function as usize & 0xff);
        state.require(state.modules.get(&module) == Some(&context), "not a function of the current context")?;
        if entry == SAXPY {
            return state.saxpy(stream, params);
        }
        let shape = [grid_y, grid_z, block_x, block_y, block_z];
        state.require(grid_x as i32 > 0 && shape == [1, 1, 1 << THREAD_BITS, 1, 1], "bad launch shape")?;
        state.ledger.launches += 1;
        if entry == ENTRIES.len() {
            let (address, count) = (*(*params).cast::<u64>(), *(*params.add(1)).cast::<u32>() as usize);
            state.require(grid_x as usize == count.div_ceil(CELLS_PER_BLOCK), "the grid does not fit the table")?;
            let mut reach = state.allocations.clone();
            reach.retain(|_, allocation| allocation.kernels_reach && state.can_reach(context, allocation));
            let cells = find(&reach, address).and_then(|it| it.resolve(address, count * size_of::<Cell>()));
            let cells = state.expect(cells.filter(|_| address % 16 == 0), "a kernel cannot read this table")?;
            let cells = move || std::slice::from_raw_parts(cells as *const Cell, count);
            for address in cells().iter().flat_map(|cell| [cell.src, cell.dst]) {
                find(&reach, address as u64).inspect(|found| _ = state.reach(context, found));
            }
            return state.enqueue(stream, move |ledger| ledger.violations += run_table(cells(), &reach));
        }
        let params = *(*params).cast::<Params>();
        let [src, dst] = [params.src, params.dst].map(|side| {
            let memory = state.allocation_at(side.address as u64).filter(|it| it.kernels_reach && state.reach(context, it));
            state.expect(memory, "a kernel cannot reach this memory")
        });
        let (src, dst) = (src?, dst?);
        state.enqueue(stream, move |ledger| ledger.violations += ENTRIES[entry].1(params, src, dst))
    }
}
