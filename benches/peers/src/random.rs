//! Seeded views that nothing was tuned to, made as users make theirs.

use crate::Result;
use crate::views::Case;
use fastrand::Rng;
use pitchline::Layout;

/// The largest view has about two to this power bytes.
const MOST_BITS: f64 = 30.0;
/// No view spans more than the raw driver's buffer.
const MOST_SPAN: usize = 1 << 30;

/// Only views that are never written may `broadcast`.
pub fn cases(first_seed: u64, broadcast: bool) -> impl Iterator<Item = Case> {
    let cases = (first_seed..).filter_map(move |seed| case(seed, broadcast).ok());
    cases.filter(|case| case.span() * case.element <= MOST_SPAN)
}

fn case(seed: u64, broadcast: bool) -> Result<Case> {
    let rng = &mut Rng::with_seed(seed);
    let element = 1 << rng.u8(..4);
    let len = (2.0 + rng.f64() * (MOST_BITS - 2.0)).exp2() / element as f64;
    let weights: Vec<_> = (0..rng.usize(1..=6)).map(|_| rng.f64()).collect();
    let total: f64 = weights.iter().sum();
    let shape: Vec<_> =
        weights.iter().map(|it| len.powf(it / total).round().max(1.0) as usize).collect();

    // Each axis may be cropped from a longer one, and take every second or third step of it.
    let (mut strides, mut offset, mut step) = (vec![0; shape.len()], 0, 1);
    for (stride, &len) in strides.iter_mut().zip(&shape).rev() {
        if broadcast && rng.u8(..12) == 0 {
            continue;
        }
        let every = if rng.u8(..8) == 0 { rng.usize(2..=3) } else { 1 };
        let spare = if rng.u8(..3) == 0 { rng.usize(1..=len) } else { 0 };
        *stride = (step * every) as isize;
        offset += step * rng.usize(..=spare);
        step *= len * every + spare;
    }
    let mut layout = Layout::new(&shape, &strides, offset)?;
    let mut axes: Vec<_> = (0..shape.len()).collect();
    for &axis in axes.iter().filter(|_| rng.u8(..10) == 0) {
        layout = layout.flip(axis)?;
    }
    if rng.bool() {
        rng.shuffle(&mut axes);
    }
    let layout = layout.permute(&axes)?;
    let name = format!("#{seed} {element} B {:?} by {:?}", layout.shape(), layout.strides());
    Ok(Case { name, element, layout })
}
