//! Each driver call of each public operation fails in turn, recoverably and fatally.

use crate::common::fake::{self, with_fake};
use crate::common::{counting, layout, positions};
use pitchline::dlpack::{self, dlpark::versioned::Dlpack};
use pitchline::sys::{CU_STREAM_LEGACY, CU_STREAM_PER_THREAD};
use pitchline::*;
use std::ops::ControlFlow;

const LEN: usize = 280_000;

/// What an operation starts from: `data` counts, and `spare` is zero.
struct Rig {
    device: Device,
    stream: Stream,
    data: Buffer<u32>,
    spare: Buffer<u32>,
}

/// It asserts that whatever comes back is right.
type Operation = fn(&mut Rig) -> Result<()>;

/// One for each route: a kernel across the link, rows by DMA, the ring, and scratch.
fn views() -> [Layout; 4] {
    [
        layout(&[9, 7], &[1, 9], 0),
        layout(&[3, 400], &[500, 1], 5),
        dense(),
        layout(&[LEN], &[-1], LEN - 1),
    ]
}

fn dense() -> Layout {
    layout(&[LEN], &[1], 0)
}

fn elements(view: &Layout) -> Vec<u32> {
    positions(view).map(|at| at as u32).collect()
}

/// Reads each view of `data` in some way.
fn reads(rig: &Rig, read: impl Fn(View<'_, u32>) -> Result<Vec<u32>>) -> Result<()> {
    let check = |view: Layout| {
        read(rig.data.view(view.clone())?).map(|got| assert!(got == elements(&view)))
    };
    views().into_iter().try_for_each(check)
}

/// Writes each view of `spare` in some way.
fn writes(
    rig: &mut Rig,
    write: impl Fn(&Device, &Stream, ViewMut<'_, u32>, Vec<u32>) -> Result<()>,
) -> Result<()> {
    views().into_iter().try_for_each(|view| {
        write(&rig.device, &rig.stream, rig.spare.view_mut(view.clone())?, elements(&view))?;
        rig.spare.view(view.clone())?.read().map(|got| assert!(*got == elements(&view)))
    })
}

fn is(got: &[u32], expected: &[u32]) -> Result<()> {
    assert_eq!(got, expected);
    Ok(())
}

const PAIRS: [(usize, usize); 3] = [(9, 0), (4, 1), (6, 2)];

fn parts(data: &Buffer<u32>) -> [View<'_, u32>; 3] {
    PAIRS.map(|(at, _)| data.slice(at..at + 1).unwrap())
}

const BLOCKING: &[(&str, Operation)] = &[
    ("open", |_| Device::enumerate().and_then(|_| Device::cuda(1)?.warm_up())),
    ("allocate", |it| {
        it.device.reserve(Memory::Pinned, 9000, 2).and_then(|()| it.device.free_memory())?;
        is(&it.device.pitched(&[1, 2])?.0.slice(..2)?.to_vec()?, &it.device.pinned(2)?)?;
        it.device.trim();
        Ok(())
    }),
    ("read", |it| reads(it, |view| Ok(view.read()?.to_vec()))),
    ("to_vec", |it| reads(it, |view| view.with_progress(&|_| ControlFlow::Continue(())).to_vec())),
    ("to_buffer", |it| reads(it, |view| view.to_buffer(&it.device)?.try_clone()?.to_vec())),
    ("to a peer", |it| {
        let peer = Device::cuda(1)?;
        reads(it, |view| view.to_buffer(&peer)?.to_vec())
    }),
    ("write", |it| writes(it, |_, _, mut view, data| view.write(&data))),
    ("write registered", |it| {
        writes(it, |device, _, mut view, data| view.write(&device.register(data)?))
    }),
    ("write combined", |it| {
        let mut combined = it.device.write_combined(2)?;
        combined.write(&[1, 2])?;
        is(&combined.as_view().to_buffer(&it.device)?.to_vec()?, &[1, 2])
    }),
    ("fill", |it| it.spare.fill(7).and_then(|()| is(&it.spare.slice(..2)?.read()?, &[7, 7]))),
    ("read_many", |it| is(&it.device.read_many(&parts(&it.data))?[2], &[6])),
    ("upload_many", |it| {
        let views = [&[1][..], &[2, 3], &[4]].map(|data| View::from_slice(data).unwrap());
        is(&it.device.upload_many(&views)?[1].to_vec()?, &[2, 3])
    }),
    ("copy_blocks", |it| {
        it.spare.copy_blocks(&it.data.as_view(), &PAIRS)?;
        is(&it.spare.slice(..3)?.read()?, &[9, 4, 6])
    }),
    ("managed and mapped", |it| {
        let (mut managed, mut mapped) = (it.device.managed(3)?, it.device.mapped(3)?);
        managed.copy_from(&it.data.slice(..3)?)?;
        managed.advise(.., Advice::ReadMostly)?;
        assert!(managed.advised(..)?.read_mostly && managed.unadvise(.., Advice::ReadMostly)?);
        mapped.copy_from(&managed.as_view())?;
        is(mapped.as_slice()?, &[0, 1, 2])
    }),
];

const ON_A_STREAM: &[(&str, Operation)] = &[
    ("read", |it| reads(it, |view| Ok(it.stream.read(&view)?.wait()?.to_vec()))),
    ("to_vec", |it| reads(it, |view| it.stream.to_vec(&view)?.wait())),
    ("to_buffer", |it| reads(it, |view| it.stream.to_buffer(&view)?.wait()?.to_vec())),
    ("write", |it| {
        writes(it, |_, stream, mut view, data| Ok(stream.write(&mut view, data).map(drop)?))
    }),
    ("upload", |it| is(&it.stream.upload(vec![1, 2])?.wait()?.0.to_vec()?, &[1, 2])),
    ("upload_many", |it| {
        is(&it.stream.upload_many(vec![vec![1]; 3])?.wait()?.0[2].to_vec()?, &[1])
    }),
    ("read_many", |it| is(&it.stream.read_many(&parts(&it.data))?.wait()?[2], &[6])),
    ("blocks", |it| {
        it.stream.copy_blocks(&mut it.spare.as_view_mut(), &it.data.as_view(), &PAIRS)?;
        it.stream.write_blocks(&mut it.spare.as_view_mut(), vec![5], &[(0, 9)])?;
        is(
            &it.stream.read_blocks(&it.spare.as_view(), it.device.pinned(3)?, &PAIRS)?.wait()?,
            &[5, 0, 0],
        )
    }),
    ("two streams", |it| {
        let (other, start) = (it.device.stream_builder().priority(1).build()?, it.stream.event()?);
        it.stream.fill(&mut it.spare.as_view_mut(), 7)?;
        other.copy(&mut it.spare.slice_mut(..1)?, &other.zeros(1)?.wait()?.as_view())?;
        is(&it.stream.read_into(&it.spare.slice(..2)?, vec![9; 2])?.wait()?, &[0, 7])?;
        other.wait_for(&start).and_then(|()| other.event()?.since(&start))?;
        other.synchronize()
    }),
    ("prefetch", |it| {
        it.stream
            .prefetch(&it.device.managed::<u8>(1)?, .., DeviceId::Cpu)?
            .wait()
            .map(|applied| assert!(applied))
    }),
    // SAFETY: the default stream always exists, and these are the kernel's parameters.
    ("own kernel", |it| unsafe {
        let kernel =
            it.device.kernel(include_str!("../../examples/own_kernel/saxpy.ptx"), "saxpy")?;
        let (x, mut y) = (it.device.upload(&[2f32])?, it.device.zeros::<f32>(1)?);
        it.device.stream_builder().adopt(CU_STREAM_PER_THREAD, ())?.lend(|loan| {
            let (x, y) = (loan.read(x.as_view())?, loan.write(y.as_view_mut())?);
            loan.launch(&kernel, Grid::linear(1, 1), &[&3f32, &x, &y, &1usize])
        })?;
        y.to_vec().map(|y| assert_eq!(y, [6.0]))
    }),
    // SAFETY: the default stream always exists, and the launch is within a loan of both sides.
    ("prepared", |it| unsafe {
        let copy = it.spare.slice_mut(..2)?.prepare(&it.data.view(layout(&[2], &[5], 1))?)?;
        it.device.stream_builder().adopt(CU_STREAM_LEGACY, ())?.lend(|loan| {
            loan.read(it.data.as_view()).and(loan.write(it.spare.as_view_mut()))?;
            copy.launch(loan.stream())
        })?;
        is(&it.spare.slice(..2)?.read()?, &[1, 6])
    }),
    // SAFETY: the default stream always exists, and nothing else has the memory.
    ("dlpack", |it| unsafe {
        let bytes = Buffer::from(DynBuffer::from(it.data.slice(..2)?.to_buffer(&it.device)?));
        let tensor: Dlpack = dlpack::export(bytes, DType::U32, &layout(&[2], &[-1], 1), 1)?;
        let (buffer, layout) = dlpack::import(&it.device, tensor, 1)?;
        is(&buffer.cast()?.view(layout)?.to_vec()?, &[1, 0])
    }),
];

/// Returns false if the operation makes fewer calls than `nth`.
fn fail_one(name: &str, operation: Operation, blocks: bool, nth: usize, status: u32) -> bool {
    let device = Device::builder().threads(1).cuda(0).unwrap();
    let (data, spare) = (device.upload(&counting(LEN)).unwrap(), device.zeros(LEN).unwrap());
    let mut rig = Rig { stream: device.stream().unwrap(), device, data, spare };
    fake::fail(nth, status);
    let (result, ledger) = (operation(&mut rig), fake::cancel_failure());
    let (case, fatal) =
        (format!("{name}, call {nth}: {result:?}"), status >= 700 && ledger.failure_in == 0);
    assert!(ledger.pending == 0 || !blocks, "work outlived {case}");
    match result {
        Ok(()) => {}
        Err(Error::DeviceLost(Some(error))) if fatal && error.status.0 == status => {}
        Err(Error::Driver(error)) if !fatal && error.status.0 == status => {}
        Err(_) => panic!("{case}"),
    }
    if fatal {
        assert!(matches!(rig.data.read(), Err(Error::DeviceLost(_))), "{case}");
    } else {
        let _ = rig.stream.synchronize();
        assert_eq!(rig.spare.zero().and_then(|()| operation(&mut rig)), Ok(()), "after {case}");
    }
    drop(rig);
    pitchline::shutdown();
    fake::revive();
    fake::assert_balanced(&case);
    ledger.failure_in == 0
}

fn sweep(config: &str, operations: &[(&str, Operation)], blocks: bool, statuses: &[u32]) {
    with_fake(config, || {
        for &(name, operation) in operations {
            for &status in statuses {
                let calls = (1..).take_while(|&nth| fail_one(name, operation, blocks, nth, status));
                assert!(calls.count() > 1, "{name} calls no driver");
            }
        }
    });
}

/// A refused argument, a lack of memory and a bad handle.
const RECOVERABLE: &[u32] = &[1, 2, 400];
const FATAL: &[u32] = &[700, 719];

#[test]
fn blocking_calls_recover() {
    sweep("gpus=2", BLOCKING, true, RECOVERABLE);
}

#[test]
fn blocking_calls_report_a_loss() {
    sweep("gpus=2,seed=2", BLOCKING, true, FATAL);
}

#[test]
fn relays_recover_or_report_a_loss() {
    let to_a_peer = BLOCKING.iter().filter(|(name, _)| name.contains("peer")).copied();
    sweep("gpus=2,peers=2", &Vec::from_iter(to_a_peer), true, &[RECOVERABLE, FATAL].concat());
}

#[test]
fn streams_recover() {
    sweep("seed=3", ON_A_STREAM, false, RECOVERABLE);
}

#[test]
fn streams_report_a_loss() {
    sweep("seed=4", ON_A_STREAM, false, FATAL);
}
