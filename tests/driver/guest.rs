//! Another library's things, while the driver fails or the process ends.

use crate::common::{eventually, fake, layout};
use pitchline::dlpack::{self, dlpark::versioned::Dlpack};
use pitchline::sys::CU_STREAM_PER_THREAD;
use pitchline::{DType, Device, DynBuffer, Grid, Result};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

#[test]
fn each_call_fails_in_turn() {
    fn tour(device: &mut Option<Device>) -> Result<()> {
        let device = device.get_or_insert(Device::cuda(0)?);
        let kernel = device.kernel(include_str!("../../examples/own_kernel/saxpy.ptx"), "saxpy")?;
        let (x, mut y) = (device.upload(&[1f32, 2.0])?, device.zeros::<f32>(2)?);
        // SAFETY: the default streams always exist, and these are the kernel's parameters.
        unsafe {
            device.stream_builder().adopt(CU_STREAM_PER_THREAD, ())?.lend(|loan| {
                let (x, y) = (loan.read(x.as_view())?, loan.write(y.as_view_mut())?);
                loan.launch(&kernel, Grid::linear(1, 2), &[&3f32, &x, &y, &2usize])
            })?;
            let bytes = pitchline::Buffer::from(DynBuffer::from(y));
            let tensor: Dlpack = dlpack::export(bytes, DType::F32, &layout(&[2], &[-1], 1), 1)?;
            let (y, layout) = dlpack::import(device, tensor, 1)?;
            assert_eq!(y.cast::<f32>()?.view(layout)?.to_vec()?, [6.0, 3.0]);
        }
        Ok(())
    }
    crate::failure::sweep("", |device| {
        let result = tour(device);
        // What was dropped in flight lands on another thread.
        eventually(|| fake::ledger().pending == 0);
        result
    });
}

/// Drops an adopted buffer while it is being written.
fn drop_in_flight(device: &Device, owner: &Arc<pitchline::Buffer<u8>>) {
    // SAFETY: the owner keeps the byte, which is only ever set to 0.
    let mut buffer = unsafe { device.adopt_raw(owner.as_ptr(), 1, owner.clone()) }.unwrap();
    device.stream().unwrap().zero(&mut buffer.as_view_mut()).unwrap();
}

#[test]
fn a_shutdown_does_not_wait_for_a_thread_that_keeps_working() {
    fake::with_fake("", || {
        let (device, done) = (Device::cuda(0).unwrap(), AtomicBool::new(false));
        let [ours, theirs] = [(); 2].map(|()| Arc::new(device.zeros(1).unwrap()));
        std::thread::scope(|scope| {
            scope.spawn(|| {
                while !done.load(Relaxed) {
                    drop_in_flight(&device, &theirs);
                    std::thread::sleep(std::time::Duration::from_millis(1));
                }
            });
            let owners = [(); 20].map(|()| {
                drop_in_flight(&device, &ours);
                pitchline::shutdown();
                Arc::strong_count(&ours)
            });
            done.store(true, Relaxed);
            assert_eq!(owners, [1; 20]);
        });
    });
}

#[test]
fn no_owner_is_left_to_our_threads_at_exit() {
    let path = fake::path();
    crate::common::isolated(&[("PITCHLINE_CUDA_LIBRARY", path.to_str().unwrap())], || {
        let device = Device::cuda(0).unwrap();
        let owner = Arc::new(device.zeros(1).unwrap());
        for owners in [1, 2] {
            drop_in_flight(&device, &owner);
            pitchline::shutdown_for_exit();
            assert_eq!(Arc::strong_count(&owner), owners);
        }
    });
}
