//! Users' own work on our buffers: loans, kernels and graphs.

use crate::common::{counting, layout, positions};
use crate::host::{RawStream, in_primary_context};
use crate::order::Stall;
use crate::{Target, assert_error};
use pitchline::{Buffer, Device, Error, Grid, Layout, Result, Stream, View, ViewMut};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

pub const SAXPY: &str = include_str!("../../examples/own_kernel/saxpy.ptx");

/// Adds twice `x` to all of `y` but the first, and then does `last` within the loan.
fn saxpy(
    (device, stream): (&Device, &Stream),
    x: &Buffer<f32>,
    y: &mut Buffer<f32>,
    last: fn() -> Result<()>,
) -> Result<()> {
    let (kernel, len) = (device.kernel(SAXPY, "saxpy"), x.len() - 1);
    stream.lend(|loan| {
        let (x, y) = (loan.read(x.slice(1..)?)?, loan.write(y.slice_mut(1..)?)?);
        // SAFETY: both have `len` elements, and these are the kernel's parameters.
        unsafe {
            match kernel {
                Err(Error::NotCuda(_)) => (0..len).for_each(|i| *y.add(i) += 2.0 * *x.add(i)),
                kernel => loan.launch(
                    &kernel?,
                    Grid::linear(len.div_ceil(64) as u32, 64),
                    &[&2f32, &x, &y, &len],
                )?,
            }
        }
        last()
    })
}

pub fn a_loan_is_within_the_order(target: Target) {
    const LEN: usize = 100_000;
    let device = target.device();
    let [before, lent, after] = [(); 3].map(|()| device.stream().unwrap());
    let endings: [fn() -> Result<()>; 3] =
        [|| Ok(()), || Err(Error::ZeroStep), || resume_unwind(Box::new(()))];
    for (i, last) in endings.into_iter().enumerate() {
        let [mut x, mut y] = [(); 2].map(|()| device.zeros::<f32>(LEN).unwrap());
        before.write(&mut x.as_view_mut(), vec![3.0; LEN]).unwrap();
        before.fill(&mut y.as_view_mut(), 1.0).unwrap();
        let old = after.read(&y.as_view()).unwrap();
        let ended = catch_unwind(AssertUnwindSafe(|| saxpy((&device, &lent), &x, &mut y, last)));
        assert_eq!(ended.ok(), (i < 2).then(last));
        before.zero(&mut x.as_view_mut()).unwrap();
        let new = after.read(&y.as_view()).unwrap().wait().unwrap();
        assert!(new[0] == 1.0 && new[1..].iter().all(|&it| it == 7.0));
        assert!(old.wait().unwrap().iter().all(|&it| it == 1.0));
    }
}

pub fn a_loan_takes_only_its_own_buffers(target: Target) {
    let (stream, far) = (target.device().stream().unwrap(), target.peer().zeros::<u8>(1).unwrap());
    assert_error!(
        stream.lend(|loan| loan.read(View::from_slice(&[1])?)),
        Error::BorrowedHostMemory
    );
    if target != Target::Cpu {
        assert_error!(stream.lend(|loan| loan.read(far.as_view())), Error::WrongDevice { .. });
    }
}

pub fn lending_does_not_wait_for_the_gpu(target: Target) {
    let (_alone, device) = (target.alone(), target.device());
    let ([held, lent], mut buffer) =
        ([(); 2].map(|()| device.stream().unwrap()), device.zeros::<u8>(9).unwrap());
    let stall = Stall::new(target, &device, &held);
    held.fill(&mut buffer.as_view_mut(), 1).unwrap();
    assert!(
        !lent.lend(|loan| loan.read(buffer.as_view()).map(|_| loan.stream())).unwrap().is_null()
    );
    lent.join(&mut buffer).unwrap();
    assert!(stall.holds());
}

pub fn bad_kernels_are_explained(target: Target) {
    let device = target.device();
    assert_error!(device.kernel("nonsense", "saxpy"), Error::BadKernel(_) | Error::Driver(_));
    assert_error!(device.kernel(&SAXPY.replace("ret;", "bad;"), "saxpy"), Error::BadKernel(log) if log.contains("line"));
    assert_error!(device.kernel(SAXPY, "daxpy"), Error::BadKernel(text) if text.contains("daxpy"));
    assert_error!(device.kernel(SAXPY, "sax\0py"), Error::BadKernel(_));
    let far = target.peer().kernel(SAXPY, "saxpy").unwrap();
    // SAFETY: it is refused.
    let launch =
        device.stream().unwrap().lend(|loan| unsafe { loan.launch(&far, Grid::linear(1, 1), &[]) });
    assert_error!(launch, Error::WrongDevice { .. });
}

pub fn a_capturing_stream_is_refused(target: Target) {
    let (_alone, device) = (target.alone(), target.device());
    let mut buffer = device.upload(&counting(9)).unwrap();
    in_primary_context(|_| {
        let own = RawStream::new();
        // SAFETY: the stream outlives its adoptions.
        let adopt = || unsafe { device.stream_builder().adopt(own.0, ()) };
        let stream = adopt().unwrap();
        own.capture(|| {
            assert_error!(adopt(), Error::Capturing);
            assert_error!(stream.read(&buffer.as_view()), Error::Capturing);
            assert_error!(stream.zero(&mut buffer.as_view_mut()), Error::Capturing);
            assert_error!(stream.join(&mut buffer), Error::Capturing);
            assert_error!(stream.lend(|_| Ok(())), Error::Capturing);
            assert_error!(stream.synchronize(), Error::Capturing);
        })();
        assert_eq!(*stream.read(&buffer.as_view()).unwrap().wait().unwrap(), counting(9));
    });
}

pub fn prepared_copies_replay(target: Target) {
    const LEN: usize = 6 << 20;
    let (_alone, device) = (target.alone(), target.device());
    let (mut src, mut dst) = (device.zeros::<u32>(LEN).unwrap(), device.zeros::<u32>(LEN).unwrap());
    for view in [
        layout(&[0], &[1], 0),
        layout(&[LEN], &[1], 0),
        layout(&[9, 500], &[700, 1], 3),
        layout(&[30, 20], &[1, 30], 0),
        layout(&[3, LEN / 4], &[1, 4], 0),
    ] {
        let mut host = device.pinned::<u32>(view.len()).unwrap();
        let down = ViewMut::from_slice(&mut host)
            .unwrap()
            .prepare(&src.view(view.clone()).unwrap())
            .unwrap();
        let up =
            dst.view_mut(view.clone()).unwrap().prepare(&View::from_slice(&host).unwrap()).unwrap();
        in_primary_context(|_| {
            let (own, before) = (RawStream::new(), device.stats());
            // SAFETY: the stream outlives its adoption, and each replay is within a loan.
            let (stream, replay) = unsafe {
                let replay =
                    own.capture(|| down.launch(own.0).and_then(|()| up.launch(own.0)).unwrap());
                assert_eq!(device.stats(), before);
                (device.stream_builder().adopt(own.0, ()).unwrap(), replay)
            };
            for round in [1, 2] {
                src.write(&Vec::from_iter(round..round + LEN as u32)).unwrap();
                stream
                    .lend(|loan| {
                        loan.read(src.as_view())
                            .and(loan.write(dst.as_view_mut()))
                            .map(|_| replay())
                    })
                    .unwrap();
                let there = dst.view(view.clone()).unwrap().read().unwrap();
                assert!(
                    there.iter().map(|&it| (it - round) as usize).eq(positions(&view)),
                    "{view:?}"
                );
                assert!(*there == *host);
            }
        });
    }
}

pub fn what_needs_the_host_is_not_prepared(target: Target) {
    let (_alone, device, mut out) = (target.alone(), target.device(), vec![0; 4]);
    let buffer = device.upload(&counting(4)).unwrap();
    let src = buffer.view(Layout::dense(&[4]).unwrap().flip(0).unwrap()).unwrap();
    let prepared = ViewMut::from_slice(&mut out).unwrap().prepare(&src);
    if device.is_cpu() {
        // SAFETY: both sides are alive, and it copies at once.
        unsafe { prepared.unwrap().launch(std::ptr::null_mut()) }.unwrap();
        assert_eq!(out, [3, 2, 1, 0]);
    } else {
        assert_error!(prepared, Error::NotPreparable(_));
        // SAFETY: the vector outlives both.
        let _halves =
            [0..2, 2..4].map(|half| unsafe { device.register_range(&raw mut out[half]) }.unwrap());
        assert_error!(
            ViewMut::from_slice(&mut out).unwrap().prepare(&buffer.as_view()),
            Error::NotPreparable(_)
        );
        let (pinned, mut cpu) =
            (Buffer::from(src.read().unwrap()), Device::cpu().zeros(4).unwrap());
        assert_error!(cpu.as_view_mut().prepare(&pinned.as_view()), Error::NotPreparable(_));
        assert_error!(
            target.peer().zeros(4).unwrap().as_view_mut().prepare(&src),
            Error::NotPreparable(_)
        );
    }
}
