//! Cuts a walk into the kernel's tiles.
#![forbid(unsafe_code)]

use super::tile::{GridAxis, MAX_TILE_BITS, Params, Step, THREAD_BITS, slot_bytes, tile_bits};
use crate::layout::{Axes, Axis, Walk};
use crate::{Error, Result};
use smallvec::{SmallVec, smallvec};

/// The blocks that a multiprocessor holds at once, at the 80 registers that the PTX allows.
const RESIDENT_BLOCKS: usize = 3;
/// Reads further apart than this gain nothing from sharing a tile.
const NEAR_BYTES: usize = 512;
/// Shared memory serves this many bytes at once, if they are in different banks.
const BANK_BYTES: usize = 128;

pub(crate) struct Launch {
    /// The bytes in a word.
    pub(super) width: usize,
    pub(super) blocks: u32,
    pub(super) params: Params,
}

/// One bit of an element's number within its tile.
#[derive(Clone, Copy)]
struct Bit {
    src: isize,
    dst: isize,
    coordinates: u32,
    slot: u32,
}

type Bits = SmallVec<[Bit; MAX_TILE_BITS]>;

impl Launch {
    /// `src` and `dst` are the addresses of the walk's first bytes.
    pub fn new(walk: &Walk, src: u64, dst: u64, multiprocessors: usize) -> Result<Self> {
        let width = walk.word().min(1 << (src | dst).trailing_zeros().min(4));
        let words = Axis { len: walk.run / width, src: width as isize, dst: width as isize };
        let axes: Axes =
            [words].iter().chain(&walk.axes).copied().filter(|axis| axis.len > 1).collect();
        // The tiles of a small copy shrink, so that it still fills the GPU.
        let wanted = (walk.bytes() / width / multiprocessors.max(1)).max(1).ilog2() as usize;
        let sides = tile_sides(&axes, wanted.clamp(THREAD_BITS, tile_bits(width)));

        let mut params = Params::default();
        (params.src.address, params.dst.address) = (src as i64, dst as i64);
        let (mut bits, mut field, mut count) = (Bits::new(), 0, 1usize);
        for (axis, &side) in axes.iter().zip(&sides) {
            bits.extend((0..side).map(|bit| Bit {
                src: axis.src << bit,
                dst: axis.dst << bit,
                coordinates: 1 << (field + bit),
                slot: 0,
            }));
            let tiles = axis.len.div_ceil(1 << side);
            let edge = (((tiles << side) - axis.len) as u32) << field;
            if side > 0 {
                params.guards |= 1 << (field + side);
                field += side + 1;
            }
            count *= tiles;
            if count > i32::MAX as usize {
                return Err(Error::Overflow(format!(
                    "the grid for a copy of {} bytes",
                    walk.bytes()
                )));
            }
            if tiles == 1 {
                params.edges += edge;
            } else {
                let (src, dst) = ((axis.src << side) as i64, (axis.dst << side) as i64);
                let shift = 31 + tiles.next_power_of_two().ilog2();
                let multiplier = (1u64 << shift).div_ceil(tiles as u64) as u32;
                params.grid[params.grid_rank as usize] =
                    GridAxis { src, dst, tiles: tiles as u32, edge, multiplier, shift };
                params.grid_rank += 1;
            }
        }
        // Spare bits count in a field that is all guard, so their elements are outside.
        params.guards |= 0xf << field;
        let used = bits.len();
        bits.resize(tile_bits(width), Bit { src: 0, dst: 0, coordinates: 1 << field, slot: 0 });
        order(&mut bits, used, slot_bytes(width), &mut params);
        params.tiles = count as u32;
        let blocks = count.min(multiprocessors.max(1) * RESIDENT_BLOCKS);
        Ok(Self { width, blocks: blocks as u32, params })
    }
}

/// The logarithm of the tile's side along each axis. The two sides of the copy take turns to
/// double the tile where their own next step is shortest.
fn tile_sides(axes: &[Axis], bits: usize) -> SmallVec<[usize; 8]> {
    let mut sides: SmallVec<[usize; 8]> = smallvec![0; axes.len()];
    for turn in 0..bits {
        let open = (0..axes.len()).filter(|&i| 1 << sides[i] < axes[i].len);
        let reads = open.clone().map(|i| (axes[i].src.unsigned_abs() << sides[i], i));
        let near = reads.filter(|&(step, _)| turn % 2 == 1 && (1..NEAR_BYTES).contains(&step));
        let writes = open.map(|i| (axes[i].dst.unsigned_abs() << sides[i], i));
        match near.min().or_else(|| writes.min()) {
            Some((_, axis)) => sides[axis] += 1,
            None => break,
        }
    }
    sides
}

/// Gives each side the bits in its own order, with slots that neither side has bank conflicts on.
fn order(bits: &mut [Bit], used: usize, slot: usize, params: &mut Params) {
    // A step of 0 reads nothing new, so it goes last.
    bits[..used].sort_unstable_by_key(|bit| bit.src.unsigned_abs().wrapping_sub(1));
    for (i, bit) in bits.iter_mut().enumerate() {
        bit.slot = (slot as u32) << i;
    }
    let mut writes: SmallVec<[usize; MAX_TILE_BITS]> = (0..bits.len()).collect();
    writes[..used].sort_unstable_by_key(|&i| bits[i].dst);

    // The first bits of either side must select different banks. The reading side's do. One of
    // the writing side's that does not also flips a bank bit that this side leaves free.
    let lanes = (BANK_BYTES / slot).ilog2() as usize;
    let free = (0..lanes).filter(|i| !writes[..lanes].contains(i));
    for (&i, bank) in writes[..lanes].iter().filter(|&&i| i >= lanes).zip(free) {
        bits[i].slot |= (slot as u32) << bank;
    }

    let step = |bit: Bit, address: isize| Step {
        address: address as i64,
        slot: bit.slot,
        coordinates: bit.coordinates,
    };
    for (i, &written) in writes.iter().enumerate() {
        params.src.bits[i] = step(bits[i], bits[i].src);
        params.dst.bits[i] = step(bits[written], bits[written].dst);
    }
}
