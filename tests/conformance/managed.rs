//! Managed memory. No case has more than a few MiB of it.

use crate::batches::blocks;
use crate::common::counting;
use crate::order::Stall;
use crate::properties::{copy, fill};
use crate::random::{MANAGED, sweep};
use crate::{Target, assert_error};
use fastrand::Rng;
use pitchline::{Advice, Advised, Capabilities, Device, DeviceId, Error, Managed, Pod};

const MIB: usize = 1 << 20;
/// Elements of `u32` in a MiB.
const PART: usize = MIB / 4;

pub fn allocate<T: Pod>(device: &Device, len: usize) -> Managed<T> {
    let free = device.free_memory().unwrap().unwrap_or(usize::MAX);
    assert!(len * size_of::<T>() <= 4 * MIB && free > 256 * MIB, "{free} bytes are free");
    device.managed(len).unwrap()
}

fn takes_advice(device: &Device) -> bool {
    device.info().capabilities.contains(Capabilities::ADVICE)
}

pub fn random_managed_copies(target: Target) {
    let kinds = [
        (0, MANAGED),
        (1, MANAGED),
        (2, MANAGED),
        (MANAGED, MANAGED),
        (MANAGED, 0),
        (MANAGED, 1),
        (MANAGED, 2),
    ];
    sweep!(copy, target, 0..64, 0..17, &kinds);
    sweep!(blocks, target, 100..116, 0..15, &kinds);
    sweep!(fill, target, 200..232, 0..15, &kinds[..1]);
}

pub fn data_survives_each_move(target: Target) {
    let device = target.device();
    let (stream, here) = (device.stream().unwrap(), device.info().id);
    let mut managed = allocate::<u32>(&device, 2 * PART);
    assert!(managed.host().unwrap().iter().all(|&it| it == 0));
    managed.host_mut().unwrap().copy_from_slice(&counting(2 * PART));
    for to in [here, DeviceId::Cpu, here] {
        let applied = stream.prefetch(&managed, .., to).unwrap().wait().unwrap();
        assert_eq!(applied, takes_advice(&device));
        assert_eq!(managed.advised(..).unwrap().last_prefetch, applied.then_some(to));
        assert!(managed.try_clone().unwrap().to_vec().unwrap() == counting(2 * PART));
        assert!(managed.host().unwrap() == counting(2 * PART));
    }

    // The host waits for a writer, and to write, for a reader.
    let stall = Stall::new(target, &device, &stream);
    let read = stream.read(&managed.as_view()).unwrap();
    stream.fill(&mut managed.slice_mut(PART..).unwrap(), 7).unwrap();
    drop(stall);
    assert_eq!(managed.host().unwrap()[PART - 1..PART + 1], [PART as u32 - 1, 7]);
    assert!(*read.wait().unwrap() == counting(2 * PART));
    let read = stream.read(&managed.as_view()).unwrap();
    managed.host_mut().unwrap().fill(9);
    assert_eq!(read.wait().unwrap()[PART], 7);
    managed.zero().unwrap();
    assert!(managed.host().unwrap().iter().all(|&it| it == 0));
}

pub fn advice_reads_back(target: Target) {
    let device = target.device();
    let (here, applies) = (device.info().id, takes_advice(&device));
    let managed = allocate::<u32>(&device, 3 * PART);
    let holds = |advised: Advised, advice| match advice {
        Advice::ReadMostly => advised.read_mostly,
        Advice::PreferredLocation(device) => advised.preferred_location == Some(device),
        Advice::AccessedBy(device) => advised.accessed_by == [device],
    };
    let places = [here, DeviceId::Cpu];
    let all = [
        &[Advice::ReadMostly][..],
        &places.map(Advice::PreferredLocation),
        &places.map(Advice::AccessedBy),
    ]
    .concat();
    for &advice in &all {
        assert_eq!(managed.advise(PART..2 * PART, advice), Ok(applies));
        for (range, inside) in [
            (PART..2 * PART, true),
            (PART + 1..PART + 2, true),
            (0..PART, false),
            (PART..3 * PART, false),
        ] {
            assert_eq!(
                holds(managed.advised(range).unwrap(), advice),
                applies && inside,
                "{advice:?}"
            );
        }
        assert_eq!(managed.unadvise(PART..2 * PART, advice), Ok(applies));
        assert_eq!(managed.advised(PART..2 * PART), Ok(Advised::default()));
    }

    // Neither the next owner of the memory nor a neighbour inherits any.
    drop(managed);
    let small = [0; 2].map(|_| allocate::<u8>(&device, 1));
    all.iter().for_each(|&advice| assert_eq!(small[0].advise(.., advice), Ok(applies)));
    assert_eq!(small[1].advised(..), Ok(Advised::default()));
    drop(small);
    let again = [0; 2].map(|_| allocate::<u8>(&device, 1));
    assert!(again.iter().all(|it| it.advised(..) == Ok(Advised::default())));
}

pub fn bad_arguments_lose_nothing(target: Target) {
    let device = target.device();
    let (stream, mut managed) = (device.stream().unwrap(), allocate::<u32>(&device, 3));
    managed.write(&[1, 2, 3]).unwrap();
    assert_error!(managed.advise(1..4, Advice::ReadMostly), Error::BadRange { end: 4, len: 3, .. });
    assert_error!(managed.advised(4..), Error::BadRange { .. });
    assert_error!(stream.prefetch(&managed, ..=3, DeviceId::Cpu), Error::BadRange { .. });
    assert_eq!(managed.advise(1..1, Advice::ReadMostly), Ok(false));
    assert_error!(device.managed::<()>(1), Error::ZeroSizedElement(_));
    assert_error!(device.managed::<u64>(usize::MAX), Error::Overflow(_));
    assert!(allocate::<u32>(&device, 0).host().unwrap().is_empty());
    if let DeviceId::Cuda(_) = device.info().id {
        let unknown = DeviceId::Cuda(99);
        assert_error!(
            managed.advise(.., Advice::AccessedBy(unknown)),
            Error::NoSuchDevice { ordinal: 99, .. }
        );
        assert_error!(stream.prefetch(&managed, .., unknown), Error::NoSuchDevice { .. });
        assert_error!(
            Device::cpu().stream().unwrap().prefetch(&managed, .., DeviceId::Cpu),
            Error::WrongDevice { .. }
        );
        let real = std::mem::replace(&mut *managed, device.zeros(3).unwrap());
        assert_error!(managed.host(), Error::NotOnHost(_));
        assert_eq!(managed.advise(.., Advice::ReadMostly), Ok(false));
        *managed = real;
    }
    assert_eq!(managed.host().unwrap(), [1, 2, 3]);
}
