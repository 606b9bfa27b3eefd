//! The root of the kernel crate: a tile kernel for each word width, and the table kernel.
//!
//! `.ci/kernels/build` compiles it to `copy.ptx`.
#![no_std]
#![feature(abi_ptx, asm_experimental_arch, stdarch_nvptx)]

#[path = "../../plan/cell.rs"]
mod cell;
mod table;
mod tile;

use cell::{CELLS_PER_BLOCK, Cell};
use core::arch::{asm, nvptx};
use tile::{GridAxis, Machine, Params, SHARED_BYTES, Start, Word};

/// The running kernel's address spaces. It is only given addresses from `Params` or a table, which
/// whoever launches the kernel vouches for.
struct Gpu {
    /// Where `Params::grid` is, in parameter space.
    grid: u64,
    shared: u32,
}

/// One instruction, run only if `outside` is 0. A branch would keep loads from overlapping.
macro_rules! unless {
    ($outside:expr, $instruction:expr, $($operands:tt)*) => {
        asm!(
            concat!("{{ .reg .pred p; setp.eq.u32 p, {outside}, 0; @p ", $instruction, " }}"),
            $($operands)*,
            outside = in(reg32) $outside,
            options(nostack),
        )
    };
}

macro_rules! kernel {
    ($name:ident, $width:literal, $global:literal, $shared:literal, $word:literal, $($i:literal)*) => {
        impl Machine<$width> for Gpu {
            #[inline(always)]
            fn grid_axis(&self, index: u32) -> GridAxis {
                let mut axis = GridAxis::default();
                // SAFETY: `index` is below `grid_rank`, and these are the offsets of the fields.
                unsafe {
                    asm!(
                        "ld.param.u64 {}, [{at}]; ld.param.u64 {}, [{at}+8];",
                        "ld.param.u32 {}, [{at}+16]; ld.param.u32 {}, [{at}+20];",
                        "ld.param.u32 {}, [{at}+24]; ld.param.u32 {}, [{at}+28];",
                        out(reg64) axis.src, out(reg64) axis.dst,
                        out(reg32) axis.tiles, out(reg32) axis.edge,
                        out(reg32) axis.multiplier, out(reg32) axis.shift,
                        at = in(reg64) self.grid + u64::from(index) * size_of::<GridAxis>() as u64,
                        options(nostack, pure, nomem),
                    );
                }
                axis
            }

            #[inline(always)]
            fn load(&mut self, address: i64, outside: u32) -> Word {
                let mut word = Word::default();
                // `cs`: each byte is read once, so it should be the first to leave the cache.
                // SAFETY: an element inside the tile is inside the source.
                unsafe {
                    unless!(outside, concat!("ld.global.cs.", $global, " ", $word, ", [{at}];"),
                        $(out(reg32) word[$i],)* at = in(reg64) address);
                }
                word
            }

            #[inline(always)]
            fn store(&mut self, address: i64, outside: u32, word: Word) {
                // SAFETY: an element inside the tile is inside the destination.
                unsafe {
                    unless!(outside, concat!("st.global.", $global, " [{at}], ", $word, ";"),
                        $(in(reg32) word[$i],)* at = in(reg64) address);
                }
            }

            #[inline(always)]
            fn load_shared(&mut self, slot: u32) -> Word {
                let mut word = Word::default();
                // SAFETY: slots are below `SHARED_BYTES`.
                unsafe {
                    asm!(concat!("ld.shared.", $shared, " ", $word, ", [{at}];"),
                        $(out(reg32) word[$i],)* at = in(reg32) self.shared + slot, options(nostack));
                }
                word
            }

            #[inline(always)]
            fn store_shared(&mut self, slot: u32, word: Word) {
                // SAFETY: slots are below `SHARED_BYTES`, and each has one writer.
                unsafe {
                    asm!(concat!("st.shared.", $shared, " [{at}], ", $word, ";"),
                        $(in(reg32) word[$i],)* at = in(reg32) self.shared + slot, options(nostack));
                }
            }
        }

        /// # Safety
        /// `params` is a tiling, for this width, of memory that the GPU may read and write.
        /// Blocks have `1 << THREAD_BITS` threads.
        #[unsafe(no_mangle)]
        pub unsafe extern "ptx-kernel" fn $name(params: Params) {
            let (at, shared): (u64, u32);
            // SAFETY: these declare the tile, take two addresses and read the thread's own
            // numbers. Every thread of a block reaches the same barriers.
            unsafe {
                asm!(
                    ".shared .align 16 .b8 tile[{bytes}];",
                    "mov.u32 {shared}, tile;",
                    concat!("mov.u64 {at}, ", stringify!($name), "_param_0;"),
                    bytes = const SHARED_BYTES, shared = out(reg32) shared, at = out(reg64) at,
                    options(nostack, nomem),
                );
                let mut gpu = Gpu { grid: at + core::mem::offset_of!(Params, grid) as u64, shared };
                let thread = Start::of_thread(&params, nvptx::_thread_idx_x() as u32);
                let mut index = nvptx::_block_idx_x() as u32;
                while index < params.tiles {
                    let tile = Start::of_tile::<$width>(&params, &gpu, index);
                    tile::read::<$width>(&params, &mut gpu, tile, thread);
                    nvptx::_syncthreads();
                    tile::write::<$width>(&params, &mut gpu, tile, thread);
                    nvptx::_syncthreads();
                    index += nvptx::_grid_dim_x() as u32;
                }
            }
        }
    };
}

kernel!(copy_1, 1, "u8", "u32", "{}", 0);
kernel!(copy_2, 2, "u16", "u32", "{}", 0);
kernel!(copy_4, 4, "u32", "u32", "{}", 0);
kernel!(copy_8, 8, "v2.u32", "v2.u32", "{{{}, {}}}", 0 1);
kernel!(copy_16, 16, "v4.u32", "v4.u32", "{{{}, {}, {}, {}}}", 0 1 2 3);

/// # Safety
/// `cells` is the address of `count` cells, aligned to 16 bytes, of memory that the GPU may read and
/// write. Blocks have a warp for each of `CELLS_PER_BLOCK`.
#[unsafe(no_mangle)]
pub unsafe extern "ptx-kernel" fn copy_table(cells: i64, count: u32) {
    const SIZE: u32 = size_of::<Cell>() as u32;
    let shared: u32;
    // SAFETY: these declare the block's cells and read the thread's own numbers. Every thread
    // reaches the barrier, and any 64 bytes are a `Cell`.
    unsafe {
        asm!(
            ".shared .align 16 .b8 cells[{bytes}];",
            "mov.u32 {shared}, cells;",
            bytes = const CELLS_PER_BLOCK * size_of::<Cell>(), shared = out(reg32) shared,
            options(nostack, nomem),
        );
        let gpu = &mut Gpu { grid: 0, shared };
        let thread = nvptx::_thread_idx_x() as u32;
        let first = nvptx::_block_idx_x() as u32 * CELLS_PER_BLOCK as u32;
        let here = (count - first).min(CELLS_PER_BLOCK as u32);
        // The table is across the link, so a block fetches its cells in one go.
        if thread * 16 < here * SIZE {
            let word = Machine::<16>::load(gpu, cells + i64::from(first * SIZE + thread * 16), 0);
            Machine::<16>::store_shared(gpu, thread * 16, word);
        }
        nvptx::_syncthreads();
        let (warp, lane) = (thread / table::WARP, thread % table::WARP);
        if warp < here {
            let mut part = |i: u32| Machine::<16>::load_shared(gpu, warp * SIZE + i * 16);
            let cell: Cell = core::mem::transmute([part(0), part(1), part(2), part(3)]);
            match table::width(&cell) {
                1 => table::copy::<1>(&cell, gpu, lane),
                2 => table::copy::<2>(&cell, gpu, lane),
                4 => table::copy::<4>(&cell, gpu, lane),
                8 => table::copy::<8>(&cell, gpu, lane),
                _ => table::copy::<16>(&cell, gpu, lane),
            }
        }
    }
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    // SAFETY: trapping ends the kernel with an error.
    unsafe { nvptx::trap() }
}
