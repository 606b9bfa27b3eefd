//! Streams and batches on drivers that are old, or fail.

use crate::assert_error;
use crate::common::fake::{self, with_fake};
use crate::common::{counting, eventually};
use pitchline::{Device, Error, Layout, Rejected, ViewMut};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::task::{Context, Wake};

#[test]
fn a_failed_write_fails_its_readers_until_it_is_overwritten() {
    with_fake("", || {
        let device = Device::cuda(0).unwrap();
        let (stream, mut buffer) = (device.stream().unwrap(), device.zeros(1 << 20).unwrap());
        let Rejected { error, value } = (1..)
            .find_map(|nth| {
                fake::fail(nth, 2);
                stream.write(&mut buffer.as_view_mut(), counting(1 << 20)).ok()?.wait().err()
            })
            .unwrap();
        assert!(matches!(error, Error::Driver(_)) && value == counting(1 << 20));
        assert_eq!(buffer.to_vec().unwrap_err(), error);
        assert_eq!(stream.read(&buffer.as_view()).unwrap_err(), error);
        assert_eq!(buffer.slice_mut(1..).unwrap().zero().unwrap_err(), error);
        fake::fail(1, 400);
        assert_error!(buffer.zero(), Error::Driver(_));
        assert_eq!(buffer.to_vec().unwrap_err(), error);
        assert_eq!([stream.synchronize(), stream.synchronize()], [Err(error), Ok(())]);
        buffer.fill(3).unwrap();
        assert_eq!(stream.read(&buffer.as_view()).unwrap().wait().unwrap()[9], 3);
    });
}

#[test]
fn a_fatal_error_wakes_every_waiter() {
    struct Count(AtomicUsize);
    impl Wake for Count {
        fn wake(self: Arc<Self>) {
            self.0.fetch_add(1, SeqCst);
        }
    }
    with_fake("", || {
        let device = Device::cuda(0).unwrap();
        let (stream, buffer) = (device.stream().unwrap(), device.upload(&counting(100)).unwrap());
        fake::stall();
        let mut issued = stream.read(&buffer.as_view()).unwrap();
        let mut deferred = stream.read_into(&buffer.as_view(), vec![7; 100]).unwrap();
        let woken = Arc::new(Count(AtomicUsize::new(0)));
        let waker = woken.clone().into();
        assert!(Pin::new(&mut issued).poll(&mut Context::from_waker(&waker)).is_pending());
        assert!(Pin::new(&mut deferred).poll(&mut Context::from_waker(&waker)).is_pending());
        fake::fail(1, 700);
        assert_error!(stream.synchronize(), Error::DeviceLost(_));
        assert!(eventually(|| woken.0.load(SeqCst) == 2));
        assert_error!(issued.wait(), Error::DeviceLost(_));
        assert_eq!(deferred.wait().unwrap_err().value, [7; 100]);
        assert_error!(stream.zeros::<u8>(1), Error::DeviceLost(_));
    });
}

#[test]
fn a_batch_takes_the_best_call_that_there_is() {
    for (config, dma_only, launches, batches) in [
        ("version=13000", false, 1, [0, 0]),
        ("version=13000,seed=2", true, 0, [0, 1]),
        ("version=12080,ptx=221", false, 0, [1, 0]),
        ("version=11040", true, 0, [0, 0]),
    ] {
        with_fake(config, || {
            let device = Device::cuda(0).unwrap();
            let stream = device.stream_builder().dma_only(dma_only).priority(2).build().unwrap();
            let buffer = device.upload(&counting(12)).unwrap();
            let blocks = buffer.view(Layout::dense(&[6, 2]).unwrap()).unwrap();
            let read = |pairs| {
                stream
                    .read_blocks(&blocks, device.pinned(8).unwrap(), pairs)
                    .unwrap()
                    .wait()
                    .unwrap()
            };
            assert_eq!(*read(&[(5, 0), (0, 1), (3, 2), (1, 3)]), [10, 11, 0, 1, 6, 7, 2, 3]);
            // These merge into one plain copy.
            assert_eq!(*read(&[(1, 0), (2, 1), (3, 2), (4, 3)]), [2, 3, 4, 5, 6, 7, 8, 9]);
            let ledger = fake::ledger();
            assert_eq!((ledger.launches, ledger.batches, ledger.priority), (launches, batches, -2));
        });
    }
}

#[test]
fn an_unexplained_error_from_work_in_flight_yields_no_data() {
    with_fake("", || {
        let device = Device::cuda(0).unwrap();
        let buffer = device.zeros::<u8>(9).unwrap();
        let read = device.stream().unwrap().read(&buffer.as_view()).unwrap();
        // The first two bind the context.
        fake::fail(3, 999);
        assert_error!(read.wait(), Error::DeviceLost(Some(error)) if error.status.0 == 999);
    });
}

#[test]
fn submitting_never_frees_memory_to_get_staging() {
    with_fake("", || {
        let device = Device::builder().pinned_limit(1 << 20).cuda(0).unwrap();
        let (stream, mut buffer) = (device.stream().unwrap(), device.zeros::<u32>(4).unwrap());
        drop(device.pinned::<u8>(1 << 20).unwrap());
        fake::stall();
        stream.zero(&mut buffer.as_view_mut()).unwrap();
        // Freeing the cached block would wait for the stall.
        stream.write(&mut buffer.as_view_mut(), counting(4)).unwrap();
        fake::resume();
        assert_eq!(buffer.to_vec().unwrap(), counting(4));
    });
}

#[test]
fn a_batch_may_have_more_tables_than_a_queue_takes() {
    const COUNT: usize = 1_100_000;
    with_fake("", || {
        let device = Device::cuda(0).unwrap();
        let (buffer, stream) = (device.upload(&counting(COUNT)).unwrap(), device.stream().unwrap());
        let pairs: Vec<_> = (0..COUNT).map(|i| (COUNT - 1 - i, i)).collect();
        let pending = stream.read_blocks(&buffer.as_view(), device.pinned(COUNT).unwrap(), &pairs);
        let mut host = pending.unwrap().wait().unwrap();
        assert!(host.iter().rev().eq(&counting(COUNT)) && fake::ledger().launches > 256);
        host.fill(0);
        let mut blocking = ViewMut::from_slice(&mut host).unwrap();
        blocking.copy_blocks(&buffer.as_view(), &pairs).unwrap();
        assert!(host.iter().rev().eq(&counting(COUNT)) && fake::ledger().launches > 512);
    });
}
