//! A driver that fails in the middle of things.

use crate::assert_error;
use crate::common::fake::{self, with_fake};
use crate::common::{counting, isolated, layout};
use pitchline::{Buffer, Device, Error, Memory, Result};
use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

const MIB: usize = 1 << 20;

/// Opens a device and takes each kind of route. Whatever comes back must be right.
fn tour(device: &mut Option<Device>) -> Result<()> {
    const LEN: usize = 3 * MIB / 16;
    let device = match device {
        Some(device) => device,
        None => device.insert(Device::cuda(0)?),
    };
    let data: Vec<[u32; 4]> = (0..LEN as u32).map(|i| [i; 4]).collect();
    let reversed = layout(&[LEN], &[-1], LEN - 1);
    let mut buffer = device.zeros(LEN)?;
    buffer.view_mut(reversed.clone())?.write(&data)?;
    assert!(*buffer.view(reversed.clone())?.read()? == data);
    assert!(buffer.try_clone()?.view(reversed)?.to_vec()? == data);
    assert!(device.upload(&data)?.to_vec()? == data);
    Ok(())
}

#[test]
fn an_unknown_error_from_a_wait_loses_the_device() {
    with_fake("seed=3", || {
        let mut lost = 0;
        for nth in 1.. {
            let mut device = Some(Device::cuda(0).unwrap());
            fake::fail(nth, 999);
            let result = tour(&mut device);
            let ledger = fake::cancel_failure();
            assert_eq!(ledger.pending, 0, "work outlived call {nth}");
            if let Err(Error::DeviceLost(Some(error))) = result {
                assert_eq!((error.call, error.status.0), ("cuStreamSynchronize", 999));
                assert_eq!(tour(&mut device), result);
                lost += 1;
                continue;
            } else if result.is_err() {
                assert_error!(result, Error::Driver(error) if error.status.0 == 999);
            }
            tour(&mut device).unwrap();
            if ledger.failure_in > 0 {
                break;
            }
        }
        assert!(lost > 5, "{lost}");
    });
}

#[test]
fn memory_that_runs_out_is_trimmed_and_asked_for_again() {
    with_fake(&format!("memory={},pinnable={}", 100 * MIB, 8 * MIB), || {
        let device = Device::cuda(0).unwrap();
        let rival = Device::cuda(0).unwrap().zeros::<u8>(30 * MIB).unwrap();
        drop([10; 6].map(|mib| device.zeros::<u8>(mib * MIB).unwrap()));
        // 69 MiB rounds up to 72, which is not there.
        let buffer = device.zeros::<u8>(69 * MIB).unwrap();
        assert_error!(device.zeros::<u8>(2 * MIB), Error::OutOfMemory { cached: 0, .. });
        assert_eq!(buffer.slice(..9 * MIB).unwrap().read().unwrap().len(), 9 * MIB);
        assert_eq!(device.stats().pageable_fallbacks, 1);
        drop(rival);
        assert_eq!(device.zeros::<u8>(2 * MIB).unwrap().len(), 2 * MIB);
    });
}

#[test]
fn a_steady_loop_allocates_nothing_and_a_warm_one_loads_nothing() {
    with_fake("", || {
        let device = Device::cuda(0).unwrap();
        device.warm_up().unwrap();
        let (handles, mut device) = (fake::ledger().handles, Some(device));
        tour(&mut device).unwrap();
        let allocations = fake::ledger().allocations;
        tour(&mut device).unwrap();
        assert_eq!((fake::ledger().handles, fake::ledger().allocations), (handles, allocations));
    });
}

#[test]
fn a_prepared_device_allocates_nothing_from_the_first_round() {
    with_fake("", || {
        let device = Device::cuda(0).unwrap();
        device.warm_up().unwrap();
        device.reserve(Memory::Device, 3 * MIB, 2).unwrap();
        device.reserve(Memory::Pinned, 3 * MIB, 1).unwrap();
        let allocations = fake::ledger().allocations;
        tour(&mut Some(device)).unwrap();
        assert_eq!(fake::ledger().allocations, allocations);
    });
}

#[test]
fn dma_only_launches_nothing() {
    with_fake("", || {
        tour(&mut Some(Device::builder().dma_only(true).cuda(0).unwrap())).unwrap();
        assert_eq!(fake::ledger().launches, 0);
    });
}

#[test]
fn a_fatal_error_stays_reported() {
    for (config, status) in [("seed=1", 700), ("seed=2", 719)] {
        with_fake(config, || {
            let device = Device::cuda(0).unwrap();
            let buffers = [0; 10].map(|_| device.upload(&counting(100)).unwrap());
            fake::fail(3, status);
            let first = buffers[0].to_vec().unwrap_err();
            assert!(matches!(first, Error::DeviceLost(Some(error)) if error.status.0 == status));
            assert_eq!(buffers[1].read().unwrap_err(), first);
            assert_eq!(device.pinned::<u8>(1).unwrap_err(), first);
            assert_eq!(device.warm_up().unwrap_err(), first);
            let unwound = catch_unwind(AssertUnwindSafe(move || {
                let _dropped_while_unwinding = (device, buffers);
                resume_unwind(Box::new(7))
            }));
            assert_eq!(unwound.unwrap_err().downcast_ref(), Some(&7));
        });
    }
}

#[test]
fn a_fatal_error_inside_the_ring_ends_the_call() {
    for nth in ["8", "15", "22"] {
        fake::with_fake_and("", &[("NTH", nth)], || {
            let device = Device::cuda(0).unwrap();
            device.warm_up().unwrap();
            let (buffer, mut out) = (device.upload(&counting(8 * MIB)).unwrap(), vec![0; 8 * MIB]);
            fake::fail(nth.parse().unwrap(), 700);
            assert_error!(buffer.read_into(&mut out), Error::DeviceLost(_));
            // What did arrive is right: none of it is stale staging.
            assert!(out.iter().enumerate().all(|(i, &word)| word == 0 || word as usize == i));
            assert_eq!((out[out.len() - 1], fake::ledger().pending), (0, 0));
            assert_eq!(device.stats().pinned.live, 0);
        });
    }
}

#[test]
fn drops_are_quiet_after_the_driver_has_shut_down() {
    thread_local!(static KEPT: RefCell<Vec<Buffer<u32>>> = const { RefCell::new(Vec::new()) });
    let path = fake::path();
    isolated(
        &[("PITCHLINE_CUDA_LIBRARY", path.to_str().unwrap()), ("CUDA_VISIBLE_DEVICES", "0")],
        || {
            let buffer = Device::cuda(0).unwrap().upload(&counting(100)).unwrap();
            KEPT.with_borrow_mut(|kept| kept.push(buffer));
            fake::shut_down();
            KEPT.with_borrow(|kept| assert_error!(kept[0].to_vec(), Error::DeviceLost(_)));
        },
    );
}
