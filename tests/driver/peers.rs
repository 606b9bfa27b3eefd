//! Two GPUs that reach each other, that do not, and that only say so.

use crate::assert_error;
use crate::common::fake::{self, with_fake};
use crate::common::{counting, layout};
use pitchline::{Device, Direction, Error, Result, Route};

const LEN: usize = 300_000;

/// There and back again, dense and strided.
fn round_trip(here: &Device, there: &Device) -> Result<()> {
    let far = here.upload(&counting(LEN))?.as_view().to_buffer(there)?;
    let odd = far.view(layout(&[LEN / 2], &[2], 1))?.to_buffer(here)?;
    assert!(odd.to_vec()?.into_iter().eq((1..LEN as u32).step_by(2)));
    Ok(())
}

#[test]
fn access_is_proved_once_and_used_only_if_it_works() {
    for (peers, grants, route, plan) in [
        (1, 1, Route::Dma, "DMA"),
        (0, 0, Route::Fallback, "DMA through the host"),
        (2, 1, Route::Fallback, "DMA through the host"),
    ] {
        with_fake(&format!("gpus=2,peers={peers}"), || {
            let [here, there] = [0, 1].map(|ordinal| Device::cuda(ordinal).unwrap());
            round_trip(&here, &there).unwrap();
            let proof = fake::ledger().peer_work;
            round_trip(&here, &there).unwrap();
            assert_eq!(there.can_reach(&here), Ok(peers == 1));
            // Both copies ran on the second GPU: one pulled, and one pushed from its scattered side.
            let ledger = fake::ledger();
            assert_eq!(
                (ledger.peer_grants, ledger.peer_work - proof),
                (grants, if peers == 1 { 2 } else { 0 })
            );
            let arrived = there
                .stats()
                .transfers(|direction, it| (direction, it) == (Direction::Peer, route));
            assert_eq!((arrived.copies, arrived.bytes), (2, 8 * LEN as u64));

            let (src, mut dst) = (here.zeros::<u8>(9).unwrap(), there.zeros(9).unwrap());
            let found = dst.as_view_mut().plan(&src.as_view()).unwrap();
            assert_eq!(found.to_string(), format!("device to another device, 9 B: {plan}"));
            assert!(!found.estimate().unwrap().is_zero());
        });
    }
}

#[test]
fn a_reopened_peer_is_connected_again() {
    with_fake("gpus=2", || {
        let there = Device::cuda(1).unwrap();
        (0..3).for_each(|_| round_trip(&Device::cuda(0).unwrap(), &there).unwrap());
        // A second handle finds access enabled.
        let here = Device::cuda(0).unwrap();
        for there in [there, Device::cuda(1).unwrap()] {
            assert_eq!(there.can_reach(&here), Ok(true));
        }
    });
}

#[test]
fn a_lost_source_yields_no_data() {
    with_fake("gpus=2", || {
        let [here, there] = [0, 1].map(|ordinal| Device::cuda(ordinal).unwrap());
        round_trip(&here, &there).unwrap();
        let _cached = there.zeros::<u8>(9).unwrap();
        let (mut buffer, stream) = (here.zeros::<u8>(9).unwrap(), there.stream().unwrap());
        fake::fail(3, 700);
        assert_error!(buffer.zero(), Error::DeviceLost(_));
        assert_error!(
            stream.to_buffer(&buffer.as_view()).and_then(|it| it.wait()),
            Error::DeviceLost(_)
        );
    });
}

#[test]
fn a_lost_devices_mapped_buffer_yields_no_data() {
    with_fake("", || {
        let mut mapped = Device::cuda(0).unwrap().mapped::<u8>(9).unwrap();
        let mut buffer = Device::cpu().zeros::<u8>(9).unwrap();
        let gpu = Device::cuda(0).unwrap().zeros::<u8>(9).unwrap();
        fake::fail(3, 700);
        assert_error!(mapped.copy_from(&gpu.as_view()), Error::DeviceLost(_));
        assert_error!(buffer.copy_from(&mapped.as_view()), Error::DeviceLost(_));
    });
}
