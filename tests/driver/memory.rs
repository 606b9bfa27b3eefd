//! Managed and registered memory on drivers and GPUs of other kinds.

use crate::assert_error;
use crate::common::counting;
use crate::common::fake::{self, with_fake};
use pitchline::{Advice, Capabilities, Device, DeviceId, Error, Memory, Rejected};

const MIB: usize = 1 << 20;

#[test]
fn managed_memory_beyond_what_is_free_never_reaches_the_driver() {
    with_fake(&format!("memory={}", 100 * MIB), || {
        let device = Device::cuda(0).unwrap();
        let _rival = Device::cuda(0).unwrap().zeros::<u8>(60 * MIB).unwrap();
        assert_eq!(device.free_memory(), Ok(Some(40 * MIB)));
        let allocations = fake::ledger().allocations;
        for len in [40 * MIB + 1, 101 * MIB, isize::MAX as usize] {
            assert_error!(
                device.managed::<u8>(len),
                Error::OutOfMemory { memory: Memory::Device, .. }
            );
        }
        assert_eq!(fake::ledger().allocations, allocations);
        // Our own cache makes way.
        drop(device.zeros::<u8>(30 * MIB).unwrap());
        assert_eq!(device.managed::<u8>(40 * MIB).unwrap().len(), 40 * MIB);
    });
}

#[test]
fn hints_take_the_form_that_the_driver_has() {
    for (version, form) in [("version=11040", 0), ("version=12020", 1)] {
        with_fake(&format!("gpus=2,{version}"), || {
            let (device, other) = (Device::cuda(0).unwrap(), DeviceId::Cuda(1));
            let managed = device.managed::<u8>(1).unwrap();
            for user in [DeviceId::Cpu, other] {
                assert_eq!(managed.advise(.., Advice::AccessedBy(user)), Ok(true));
            }
            device.stream().unwrap().prefetch(&managed, .., other).unwrap().wait().unwrap();
            let advised = managed.advised(..).unwrap();
            assert_eq!(
                (advised.accessed_by, advised.last_prefetch),
                (vec![DeviceId::Cpu, other], Some(other))
            );
            assert_eq!(fake::ledger().hints[1 - form], 0);
        });
    }
}

#[test]
fn capabilities_follow_the_driver() {
    use Capabilities as C;
    let registered = C::READ_ONLY_REGISTRATION | C::REGISTERED_MAPPING;
    for (config, lacks) in [
        ("integrated=1", C::empty()),
        ("version=12070", C::INTEGRATED | C::BATCH_COPY),
        ("concurrent=0", C::INTEGRATED | C::CONCURRENT_ACCESS | C::ADVICE),
        ("mapped=0", C::INTEGRATED | C::MAPPING | C::REGISTERED_MAPPING),
        ("register=1", C::INTEGRATED | registered),
        ("register=0", C::INTEGRATED | registered | C::REGISTRATION),
    ] {
        with_fake(config, || assert_eq!(Device::enumerate().unwrap()[0].capabilities, !lacks));
    }
    with_fake("version=12080", || {
        let info = Device::enumerate().unwrap().remove(0);
        assert_eq!(info.uuid.unwrap(), "00112233-4455-6677-8899-aabbccddeeff");
        assert_eq!((info.driver_version, info.copy_engines), (Some((12, 8)), 3));
    });
}

#[test]
fn a_refused_registration_gives_the_memory_back() {
    for config in ["register=0", "pinnable=1000"] {
        with_fake(config, || {
            let Rejected { error, value } =
                Device::cuda(0).unwrap().register(counting(1000)).unwrap_err();
            assert_eq!(matches!(error, Error::Unsupported { .. }), config == "register=0");
            assert_eq!(matches!(error, Error::OutOfMemory { .. }), config != "register=0");
            assert_eq!(value, counting(1000));
        });
    }
}

#[test]
fn dropping_a_registration_does_not_wait_for_the_gpu() {
    with_fake("", || {
        let device = Device::cuda(0).unwrap();
        let (stream, registered) =
            (device.stream().unwrap(), device.register(counting(9)).unwrap());
        fake::stall();
        let zeros = stream.zeros::<u8>(1).unwrap();
        drop(registered);
        assert!(!zeros.is_done());
        fake::resume();
    });
}

#[test]
fn a_lost_device_lends_no_managed_memory() {
    with_fake("", || {
        let mut managed = Device::cuda(0).unwrap().managed::<u8>(9).unwrap();
        fake::fail(3, 700);
        assert_error!(managed.fill(1), Error::DeviceLost(_));
        assert_error!(managed.host(), Error::DeviceLost(_));
    });
}

#[test]
fn spare_capacity_is_not_left_to_the_pool() {
    with_fake("", || {
        let (device, mut roomy) = (Device::cuda(0).unwrap(), Vec::with_capacity(64 * MIB));
        roomy.push(1u8);
        drop(device.register(roomy).unwrap());
        assert_eq!((fake::ledger().pinned_bytes, device.stats().pinned.cached), (0, 0));
    });
}

#[test]
fn registering_waits_for_memory_that_was_dropped_in_flight() {
    with_fake("", || {
        let device = Device::builder().pinned_limit(3 * MIB).cuda(0).unwrap();
        let (stream, buffer) = (device.stream().unwrap(), device.zeros::<u8>(2 * MIB).unwrap());
        fake::stall();
        drop(stream.read(&buffer.as_view()).unwrap());
        std::thread::scope(|scope| {
            scope.spawn(|| {
                std::thread::sleep(std::time::Duration::from_millis(50));
                fake::resume();
            });
            assert_eq!(device.register(vec![0u8; 2 * MIB]).unwrap().len(), 2 * MIB);
        });
    });
}
