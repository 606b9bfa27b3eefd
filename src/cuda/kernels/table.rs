//! The table kernel's body, in plain `no_std` Rust that the fake driver runs too.
//!
//! A warp copies a cell, in the widest words that its addresses allow.

use super::cell::Cell;
use super::tile::{Machine, Word};

pub const WARP: u32 = 32;

/// The bytes in a word of `cell`.
#[inline(always)]
pub fn width(cell: &Cell) -> u32 {
    let ([a, b], [c, d]) = (cell.src_steps, cell.dst_steps);
    let all = (cell.src | cell.dst | a | b | c | d) as u32 | cell.run | 16;
    all & all.wrapping_neg()
}

/// The part of one thread of the warp.
#[inline(always)]
pub fn copy<const WIDTH: usize>(cell: &Cell, machine: &mut impl Machine<WIDTH>, lane: u32) {
    let (per_run, rows) = ((cell.run / WIDTH as u32).max(1), cell.lens[0].max(1));
    let words = per_run * rows * cell.lens[1];
    let mut first = lane;
    while first < words {
        let mut load = |turn: u32| -> (i64, u32, Word) {
            let index = first + turn * WARP;
            let (run, within) = (index / per_run, i64::from(index % per_run * WIDTH as u32));
            let (plane, row) = (i64::from(run / rows), i64::from(run % rows));
            let at = |steps: [i64; 2]| {
                within.wrapping_add(row * steps[0]).wrapping_add(plane.wrapping_mul(steps[1]))
            };
            let outside = u32::from(index >= words);
            let word = machine.load(cell.src.wrapping_add(at(cell.src_steps)), outside);
            (cell.dst.wrapping_add(at(cell.dst_steps)), outside, word)
        };
        // Every load is issued before the first is needed.
        let [a, b, c, d] = [load(0), load(1), load(2), load(3)];
        machine.store(a.0, a.1, a.2);
        machine.store(b.0, b.1, b.2);
        machine.store(c.0, c.1, c.2);
        machine.store(d.0, d.1, d.2);
        first += 4 * WARP;
    }
}
