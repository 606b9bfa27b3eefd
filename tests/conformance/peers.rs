//! Copies between two devices.

use crate::batches::blocks;
use crate::common::{counting, layout};
use crate::order::Stall;
use crate::properties::copy;
use crate::random::{ON_THE_CPU, ON_THE_PEER, sweep};
use crate::{Target, assert_error};
use fastrand::Rng;
use pitchline::{Device, Error};

const KINDS: &[(usize, usize)] =
    &[(0, ON_THE_PEER), (ON_THE_PEER, 0), (0, ON_THE_CPU), (ON_THE_CPU, 0)];

pub fn random_peer_copies(target: Target) {
    let _alone = target.alone();
    sweep!(copy, target, 0..80, 0..21, KINDS);
    sweep!(copy, target, 102..104, 23..24, &KINDS[..2]);
}

pub fn random_peer_blocks(target: Target) {
    let _alone = target.alone();
    sweep!(blocks, target, 200..232, 0..23, KINDS);
}

pub fn order_holds_across_devices(target: Target) {
    const LEN: usize = 1 << 19;
    let _alone = target.alone();
    let devices = [target.device(), target.peer()];
    let [a, b] = devices.each_ref().map(|device| device.stream().unwrap());
    let reversed = layout(&[LEN], &[-1], LEN - 1);
    let expected: Vec<_> = counting(LEN).into_iter().rev().collect();
    // The proof and the pools must not meet the stall.
    devices[0].can_reach(&devices[1]).unwrap();
    for carrier in [&a, &b] {
        let [mut here, mut there] = devices.each_ref().map(|it| it.zeros::<u32>(LEN).unwrap());
        let source = devices[0].upload(&counting(LEN)).unwrap();
        let stall = Stall::new(target, &devices[0], &a);
        a.copy(&mut here.as_view_mut(), &source.as_view()).unwrap();
        carrier.copy(&mut there.as_view_mut(), &here.view(reversed.clone()).unwrap()).unwrap();
        a.zero(&mut here.as_view_mut()).unwrap();
        let read = b.read(&there.as_view()).unwrap();
        let back = a.to_buffer(&there.as_view()).unwrap();
        let (first, last) =
            (a.event().unwrap(), b.wait_for(&a.event().unwrap()).and_then(|()| b.event()).unwrap());
        a.wait_for(&last).unwrap();
        drop((here, there, stall));
        last.wait().unwrap();
        assert!(first.is_done());
        assert!(*read.wait().unwrap() == expected);
        assert!(back.wait().unwrap().to_vec().unwrap() == expected);
        // The next stall must not be deferred.
        a.synchronize().unwrap();
    }
    if !devices[0].is_cpu() {
        let [mut here, there] = devices.each_ref().map(|it| it.zeros::<u8>(1).unwrap());
        let third = Device::cpu().stream().unwrap();
        assert_error!(
            third.copy(&mut here.as_view_mut(), &there.as_view()),
            Error::WrongDevice { .. }
        );
    }
}
