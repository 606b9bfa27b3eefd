//! Every instruction set and both kinds of store, which the conformance suite cannot choose.

use super::{Copier, Ends, Lines, Loop, Pace, Pass, Roles, lines, store, tuning};
use crate::layout::{Axis, Walk};
use fastrand::Rng;
use fearless_simd::{Level, Simd};

fn levels() -> Vec<Level> {
    let mut levels = vec![Level::new(), Level::fallback()];
    #[cfg(target_arch = "x86_64")]
    {
        levels.extend(Level::new().as_sse2().map(Simd::level));
        levels.extend(Level::new().as_sse4_2().map(Simd::level));
        levels.extend(Level::new().as_avx2().map(Simd::level));
    }
    levels
}

/// Lays `axes` out in a random order with a few gaps. Returns the offset and the span.
fn lay_out(
    rng: &mut Rng,
    run: usize,
    axes: &mut [Axis],
    side: fn(&mut Axis) -> &mut isize,
) -> (isize, usize) {
    if rng.bool() {
        rng.shuffle(axes);
    }
    let (mut step, mut offset, mut span) = (run, 0, run);
    for axis in axes {
        step += if rng.u8(..5) == 0 { run * rng.usize(1..3) } else { 0 };
        let (reach, backwards) = (step * (axis.len - 1), rng.u8(..6) == 0);
        *side(axis) = if backwards { -(step as isize) } else { step as isize };
        offset += if backwards { reach } else { 0 };
        span += reach;
        step *= axis.len;
    }
    (offset as isize, span)
}

#[test]
fn every_loop_matches_the_naive_one() {
    let (copier, levels) = (Copier::new(Some(3)), levels());
    for seed in 0..4000 {
        let rng = &mut Rng::with_seed(seed);
        let run = *rng
            .choice(&[1, 1, 1, 2, 2, 3, 4, 4, 6, 8, 12, 16, 24, 48, 100, 600, 1024, 1100])
            .unwrap();
        let mut left = rng.usize(1..1 << if seed % 16 == 0 { 20 } else { 16 }).div_ceil(run);
        let mut lens = Vec::new();
        for _ in 0..rng.usize(..6) {
            let most = *rng.choice(&[4, 4, 20, 70, 600]).unwrap();
            lens.push(rng.usize(1..=most.min(left)));
            left /= lens[lens.len() - 1];
        }
        lens.push(left);
        let axes = lens.iter().map(|&len| Axis { len, ..Axis::ONCE });
        let mut walk = Walk { axes: axes.collect(), ..Walk::dense(run) };
        let (src_len, dst_len);
        (walk.src, src_len) = lay_out(rng, run, &mut walk.axes, |axis| &mut axis.src);
        (walk.dst, dst_len) = lay_out(rng, run, &mut walk.axes, |axis| &mut axis.dst);
        // Some sources repeat.
        if let Some(axis) = rng.choice(&mut walk.axes).filter(|axis| axis.src > 0 && seed % 4 == 0)
        {
            axis.src = 0;
        }
        let margin = rng.usize(..64);
        walk.dst += margin as isize;

        // No slack in the source, so that a memory checker sees any load past its ends.
        let mut src = vec![0; src_len];
        rng.fill(&mut src);
        let mut expected = vec![0xEE; margin + dst_len + 64];
        for (from, to) in walk.offsets() {
            expected[to as usize..][..run].copy_from_slice(&src[from as usize..][..run]);
        }
        let walk = walk.reduce();
        let pass = rng.bool().then(|| Pass {
            drains: rng.bool(),
            crew: rng.bool(),
            sustained: rng.bool(),
        });
        let mut dst = vec![0xEE; expected.len()];
        // SAFETY: the walk was laid out within both vectors.
        unsafe { copier.copy(src.as_ptr(), dst.as_mut_ptr(), &walk, pass) };
        assert!(dst == expected, "seed {seed}: {walk:?}");
        let pass = Some(Pass { drains: rng.bool(), crew: true, sustained: rng.bool() });
        for (&level, stream) in levels.iter().flat_map(|level| [(level, false), (level, true)]) {
            let mut dst = vec![0xEE; expected.len()];
            let ends = Ends { src: src.as_ptr(), dst: dst.as_mut_ptr(), stream, level };
            // SAFETY: the walk was laid out within both vectors.
            unsafe { copier.copy_with(ends, &walk, pass) };
            assert!(dst == expected, "seed {seed}, {level:?}, stream {stream}: {walk:?}");
        }
    }
}

#[test]
fn strips_copy_each_run() {
    let rng = &mut Rng::with_seed(0);
    let mut src = vec![0; 16 << 20];
    rng.fill(&mut src);
    // Any steps will do for a source. Long ones make a small walk worth cutting.
    let walks = std::iter::repeat_with(|| {
        let run = *rng.choice(&[1, 2, 4, 7, 80]).unwrap();
        let mut walk = Walk::dense(run);
        for _ in 0..rng.usize(2..6) {
            let [len, src] = [12, 15].map(|bits| (rng.f64() * f64::from(bits)).exp2() as usize);
            let src = (src - 1) as isize * if rng.u8(..4) == 0 { -1 } else { 1 };
            walk.src -= src.min(0) * (len as isize - 1);
            walk.axes.push(Axis { len, src, dst: 0 });
        }
        if walk.axes.iter().map(|axis| axis.len).fold(1, usize::saturating_mul) > 100_000 {
            return None;
        }
        let dst_len;
        (walk.dst, dst_len) = lay_out(rng, run, &mut walk.axes, |axis| &mut axis.dst);
        (walk.reach(true).end <= src.len() as isize).then_some((walk, dst_len))
    });
    let mut count = 0;
    for (walk, dst_len) in walks.take(60_000).flatten() {
        let reduced = walk.clone().reduce();
        if reduced.axes.is_empty() || reduced.run > lines::MAX_RUN {
            continue;
        }
        let roles = Roles::new(&reduced);
        let Some(parts) = roles.strips(&reduced) else { continue };
        let mut expected = vec![0xEE; dst_len];
        for (from, to) in walk.offsets() {
            expected[to as usize..][..walk.run].copy_from_slice(&src[from as usize..][..walk.run]);
        }
        for stream in [false, true] {
            let mut dst = vec![0xEE; dst_len];
            let ends =
                Ends { src: src.as_ptr(), dst: dst.as_mut_ptr(), stream, level: Level::new() };
            for lines in parts.iter().map(|part| Lines::new(part, &roles, stream)) {
                // SAFETY: the walk lies within both vectors.
                unsafe { lines.run(ends, 0..lines.units()) };
            }
            store::finish(stream);
            assert!(dst == expected, "stream {stream}: {reduced:?}");
        }
        count += 1;
    }
    assert!(count >= 50, "only {count} walks were cut");
}

#[test]
fn repeats_stream_in_several_planes() {
    for len in [512, 2049] {
        let axes = [(2, 0, 4), (len, 8, 8), (2, 4, 8 * len as isize)];
        let axes = axes.into_iter().map(|(len, src, dst)| Axis { len, src, dst }).collect();
        let (walk, src) = (Walk { axes, ..Walk::dense(4) }, Vec::from_iter(0..2 * len as u32));
        let mut got = vec![0u32; 4 * len];
        let (src, dst) = (src.as_ptr().cast(), got.as_mut_ptr().cast());
        let ends = Ends { src, dst, stream: true, level: Level::new() };
        // SAFETY: the walk covers exactly both vectors.
        unsafe { Copier::new(Some(1)).copy_with(ends, &walk, None) };
        assert!(got.into_iter().eq(walk.offsets().map(|(from, _)| from as u32 / 4)));
    }
}

#[test]
fn demoting_changes_nothing_and_takes_any_address() {
    let data = vec![7; 1000];
    store::demote(data.as_ptr(), data.len());
    store::demote(std::ptr::null(), 1000);
    assert_eq!(data, [7; 1000]);
}

#[test]
fn a_burst_adds_up_and_ends_with_a_pause() {
    let pace = Pace::new();
    assert_eq!(pace.start(5), 5);
    assert!((0..100_000).any(|_| pace.start(5) > 10));
    std::thread::sleep(2 * tuning::LINGER);
    assert_eq!(pace.start(5), 5);
}
