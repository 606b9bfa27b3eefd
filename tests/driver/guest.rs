//! Letting go of what another library has lent.

use crate::common::fake;
use pitchline::Device;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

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
