//! Finding a driver and choosing a device.

use crate::assert_error;
use crate::common::fake::{self, with_fake, with_fake_and};
use crate::common::isolated;
use pitchline::sys::{self, CUresult};
use pitchline::{Device, DeviceId, Error};

/// Asserts that `auto` gives a working CPU, for a reason that has all of `words`.
fn assert_falls_back(words: &[&str]) {
    let device = Device::auto();
    assert!(device.is_cpu());
    assert_eq!(device.upload(&[1, 2]).unwrap().to_vec().unwrap(), [1, 2]);
    let reason = device.fallback_reason().unwrap().to_string();
    assert!(words.iter().all(|word| reason.contains(word)), "{reason}");
}

#[test]
fn no_driver() {
    isolated(&[("PITCHLINE_CUDA_LIBRARY", " /nowhere/libcuda.so.1 ")], || {
        assert_falls_back(&["no CUDA driver was found", "\n  /nowhere/libcuda.so.1: "]);
        assert_error!(Device::cuda(0), Error::Load(error) if error.attempts.len() == 1);
        assert_error!(Device::enumerate(), Error::Load(_));
    });
}

#[test]
fn codes_print_without_a_driver() {
    assert!(CUresult(700).to_string().starts_with("CUDA_ERROR_ILLEGAL_ADDRESS (700): "));
    assert_eq!(CUresult(12345).to_string(), "CUDA error 12345");
}

#[test]
fn no_visible_gpu() {
    with_fake_and("", &[("CUDA_VISIBLE_DEVICES", "")], || {
        assert_falls_back(&["no GPU is visible", "CUDA_VISIBLE_DEVICES"]);
        assert_error!(Device::cuda(0), Error::Load(_));
    });
    with_fake("gpus=0", || assert_falls_back(&["there is no device cuda:0"]));
}

#[test]
fn a_driver_that_does_not_start() {
    for (config, code, remedy) in [
        ("init=802", "(802)", "daemons"),
        ("init=803", "(803)", "reboot"),
        ("init=804", "(804)", "cuda-compat"),
        ("init=999", "(999)", "nvidia-uvm"),
        ("version=11020", "11.2", "update the driver"),
    ] {
        with_fake(config, || assert_falls_back(&[code, remedy, fake::path().to_str().unwrap()]));
    }
}

#[test]
fn the_device_can_be_named() {
    let (first, second) = (DeviceId::Cuda(0), DeviceId::Cuda(1));
    let names = [
        ("", first),
        ("auto", first),
        ("Cuda", first),
        ("CUDA:1", second),
        (" cuda : 1\r\n", second),
    ];
    for (name, id) in names {
        with_fake_and("gpus=2", &[("PITCHLINE_DEVICE", name)], || {
            let device = Device::auto();
            assert_eq!((device.info().id, device.fallback_reason()), (id, None));
        });
    }
    for (name, cause) in
        [("cuda:2", "the driver shows 2"), ("cuda:-1", "\"cuda:-1\""), ("tpu", "use cpu, cuda")]
    {
        with_fake_and("gpus=2", &[("PITCHLINE_DEVICE", name)], || assert_falls_back(&[cause]));
    }
}

#[test]
fn the_cpu_never_loads_the_driver() {
    with_fake_and("", &[("PITCHLINE_DEVICE", " CPU ")], || {
        let device = Device::auto();
        assert!(device.is_cpu() && device.fallback_reason().is_none());
        device.warm_up().unwrap();
        assert_eq!(*device.zeros::<u8>(3).unwrap().read().unwrap(), [0; 3]);
        assert_eq!(fake::ledger().calls, 0);
    });
}

#[test]
fn several_gpus() {
    with_fake("gpus=3,unavailable=1", || {
        let names: Vec<_> = Device::enumerate().unwrap().iter().map(ToString::to_string).collect();
        assert_eq!(names, ["cuda:0 (Fake GPU 0)", "cuda:1 (Fake GPU 1)", "cuda:2 (Fake GPU 2)"]);
        assert_eq!(fake::ledger().handles, 0);
        assert_error!(Device::cuda(usize::MAX), Error::NoSuchDevice { count: 3, .. });

        let one = Device::auto().upload(&[1]).unwrap();
        let mut two = Device::cuda(2).unwrap().upload(&[2]).unwrap();
        assert_eq!(Device::auto().info().id, DeviceId::Cuda(1));
        two.copy_from(&one.as_view()).unwrap();
        assert_eq!(two.to_vec().unwrap(), [1]);
    });
    with_fake("unavailable=1", || assert_falls_back(&["busy"]));
}

#[cfg(target_os = "linux")]
mod search {
    use super::*;
    use std::path::Path;
    use std::{env, fs};

    /// A folder that holds the fake under the driver's name.
    fn install(folder: &str) -> String {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(folder);
        fs::create_dir_all(&folder).unwrap();
        // Renamed into place, since another process may have the old file mapped.
        let fresh = folder.join(std::process::id().to_string());
        fs::copy(fake::path(), &fresh).unwrap();
        fs::rename(fresh, folder.join("libcuda.so.1")).unwrap();
        folder.to_str().unwrap().into()
    }

    fn with_library_path(path: &str, body: impl FnOnce()) {
        let variables = [
            ("LD_LIBRARY_PATH", path),
            ("PITCHLINE_CUDA_LIBRARY", ""),
            ("CUDA_VISIBLE_DEVICES", "0"),
        ];
        isolated(&variables, body);
    }

    #[test]
    fn a_stub_is_passed_over() {
        let (stubs, real) = (install("first/stubs"), install("second"));
        with_library_path(&format!("{stubs}:{real}"), || {
            assert!(!Device::auto().is_cpu());
            assert!(sys::driver().unwrap().path().starts_with(&real));
        });
    }

    #[test]
    fn a_stub_alone_is_named() {
        let stub = install("alone/stubs") + "/libcuda.so.1";
        isolated(&[("PITCHLINE_CUDA_LIBRARY", &stub)], || {
            assert_falls_back(&["toolkit's stub", &stub])
        });
    }

    #[test]
    fn the_working_directory_is_never_searched() {
        let planted = install("planted");
        for path in ["/nowhere:", ".", "../planted"] {
            with_library_path(path, || {
                env::set_current_dir(&planted).unwrap();
                let _ = sys::driver();
                assert!(!fs::read_to_string("/proc/self/maps").unwrap().contains(&planted));
            });
        }
    }

    #[test]
    fn a_library_that_is_no_driver() {
        isolated(&[("PITCHLINE_CUDA_LIBRARY", "libm.so.6")], || {
            assert_falls_back(&["cuInit", "missing"])
        });
    }
}
