//! An entry of the table kernel's table. The kernel and the fake driver include this file too.

/// The cells that one block of the kernel copies, a warp each.
pub const CELLS_PER_BLOCK: usize = 8;

/// A small box to copy: `run` bytes at each step of two axes, the inner first.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Cell {
    pub src: i64,
    pub dst: i64,
    pub src_steps: [i64; 2],
    pub dst_steps: [i64; 2],
    pub lens: [u32; 2],
    pub run: u32,
    pub padding: u32,
}
