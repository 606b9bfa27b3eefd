//! The copy kernel's body, in plain `no_std` Rust that the fake driver runs too.
//!
//! A block copies a tile at a time: a box whose sides are powers of two, so that each bit of an element's
//! number within the tile is a fixed step along one axis. The block reads the tile into shared
//! memory with the bits ordered by source stride, and writes it out with them ordered by
//! destination stride. Both sides are thus coalesced, whatever the layout.

/// The low bits of an element's number are its thread's.
pub const THREAD_BITS: usize = 8;
pub const MAX_TILE_BITS: usize = 12;
pub const SHARED_BYTES: usize = 16 << 10;
/// A grid has under 2^31 tiles, and each of its axes at least 2.
pub const MAX_GRID_RANK: usize = 30;

/// The bytes that a word of `width` bytes takes in shared memory.
pub const fn slot_bytes(width: usize) -> usize {
    if width < 4 { 4 } else { width }
}

/// The bits of a full tile.
pub const fn tile_bits(width: usize) -> usize {
    (SHARED_BYTES / slot_bytes(width)).ilog2() as usize
}

const fn words_per_thread(width: usize) -> usize {
    1 << (tile_bits(width) - THREAD_BITS)
}

/// A word of up to 16 bytes.
pub type Word = [u32; 4];

/// Where an element is, or what one bit of its number adds to that.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Step {
    /// In global memory.
    pub address: i64,
    /// In shared memory. Combined by XOR, which lets the host avoid bank conflicts.
    pub slot: u32,
    /// A field for each axis. It carries into its guard bit when the element is past the edge.
    pub coordinates: u32,
}

/// The source or the destination.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Side {
    pub address: i64,
    pub bits: [Step; MAX_TILE_BITS],
}

/// An axis along which tiles repeat.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct GridAxis {
    pub src: i64,
    pub dst: i64,
    pub tiles: u32,
    /// What the last tile adds to its coordinates, since it may be partial.
    pub edge: u32,
    /// Below 2^31, `n / tiles` is `n * multiplier >> shift`.
    pub multiplier: u32,
    pub shift: u32,
}

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Params {
    pub src: Side,
    pub dst: Side,
    /// The guard bits of the coordinates.
    pub guards: u32,
    /// The edges of the axes that one tile covers.
    pub edges: u32,
    pub tiles: u32,
    pub grid_rank: u32,
    pub grid: [GridAxis; MAX_GRID_RANK],
}

/// The memory of a GPU, in words of `WIDTH` bytes. An access is skipped unless `outside` is 0.
pub trait Machine<const WIDTH: usize> {
    /// `Params::grid[index]`. Indexing it directly would copy it to local memory.
    fn grid_axis(&self, index: u32) -> GridAxis;
    fn load(&mut self, address: i64, outside: u32) -> Word;
    fn store(&mut self, address: i64, outside: u32, word: Word);
    fn load_shared(&mut self, slot: u32) -> Word;
    fn store_shared(&mut self, slot: u32, word: Word);
}

/// A loop of at most 16 turns, written out so that its arrays stay in registers.
macro_rules! unrolled {
    ($i:ident in ..$end:expr => $body:block) => {
        unrolled!($i, $end, $body, 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15)
    };
    ($i:ident, $end:expr, $body:block, $($n:literal)*) => {{$(
        let $i: usize = $n;
        if $i < $end $body
    )*}};
}

impl Step {
    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        Self {
            address: self.address.wrapping_add(other.address),
            slot: self.slot ^ other.slot,
            coordinates: self.coordinates + other.coordinates,
        }
    }

    /// Adds the steps whose bits are set in `number`.
    #[inline(always)]
    fn plus_bits(mut self, steps: &[Self], number: u32) -> Self {
        unrolled!(bit in ..steps.len() => {
            if number >> bit & 1 == 1 {
                self = self.plus(steps[bit]);
            }
        });
        self
    }
}

/// The first element of a tile on each side, or a thread's first within any tile.
#[derive(Clone, Copy)]
pub struct Start {
    src: Step,
    dst: Step,
}

impl Start {
    #[inline(always)]
    pub fn of_thread(params: &Params, thread: u32) -> Self {
        Self {
            src: Step::default().plus_bits(&params.src.bits[..THREAD_BITS], thread),
            dst: Step::default().plus_bits(&params.dst.bits[..THREAD_BITS], thread),
        }
    }

    #[inline(always)]
    pub fn of_tile<const WIDTH: usize>(
        params: &Params,
        machine: &impl Machine<WIDTH>,
        mut tile: u32,
    ) -> Self {
        let (mut src, mut dst) = (params.src.address, params.dst.address);
        let mut coordinates = params.edges;
        for index in 0..params.grid_rank {
            let axis = machine.grid_axis(index);
            let outer = ((u64::from(tile) * u64::from(axis.multiplier)) >> axis.shift) as u32;
            let at = tile - outer * axis.tiles;
            src += i64::from(at) * axis.src;
            dst += i64::from(at) * axis.dst;
            coordinates += if at + 1 == axis.tiles { axis.edge } else { 0 };
            tile = outer;
        }
        let corner = |address| Step { address, slot: 0, coordinates };
        Self { src: corner(src), dst: corner(dst) }
    }
}

/// A thread's part in moving a tile to shared memory.
#[inline(always)]
pub fn read<const WIDTH: usize>(
    params: &Params,
    machine: &mut impl Machine<WIDTH>,
    tile: Start,
    thread: Start,
) {
    let (first, turns) = (tile.src.plus(thread.src), &params.src.bits[THREAD_BITS..]);
    // Every load is issued before the first is needed.
    let mut words = [Word::default(); 16];
    unrolled!(turn in ..const { words_per_thread(WIDTH) } => {
        let at = first.plus_bits(turns, turn as u32);
        words[turn] = machine.load(at.address, at.coordinates & params.guards);
    });
    unrolled!(turn in ..const { words_per_thread(WIDTH) } => {
        machine.store_shared(first.plus_bits(turns, turn as u32).slot, words[turn]);
    });
}

/// A thread's part in moving it on, once every thread has read.
#[inline(always)]
pub fn write<const WIDTH: usize>(
    params: &Params,
    machine: &mut impl Machine<WIDTH>,
    tile: Start,
    thread: Start,
) {
    let (first, turns) = (tile.dst.plus(thread.dst), &params.dst.bits[THREAD_BITS..]);
    unrolled!(turn in ..const { words_per_thread(WIDTH) } => {
        let at = first.plus_bits(turns, turn as u32);
        let word = machine.load_shared(at.slot);
        machine.store(at.address, at.coordinates & params.guards, word);
    });
}
