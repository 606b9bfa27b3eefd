//! The threads that help with host copies. Each test has a process of its own.
#![cfg(target_os = "linux")]

mod common;

use common::{counting, in_forked_child, isolated};
use pitchline::Device;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;
use std::{fs, thread};

fn round_trip(device: &Device, len: usize) -> bool {
    let data = counting(len);
    device.upload(&data).and_then(|buffer| buffer.to_vec()) == Ok(data)
}

fn thread_count() -> usize {
    fs::read_dir("/proc/self/task").unwrap().count()
}

/// The state of each helper, and how often it has been scheduled.
fn helpers() -> Vec<String> {
    let tasks = fs::read_dir("/proc/self/task").unwrap();
    let statuses =
        tasks.map(|task| fs::read_to_string(task.unwrap().path().join("status")).unwrap());
    let keep = |line: &&str| line.starts_with("State") || line.contains("ctxt_switches");
    let helpers = statuses.filter(|status| status.contains("pitchline-"));
    helpers.map(|status| status.lines().filter(keep).collect()).collect()
}

#[test]
fn threads_start_only_when_needed_and_allowed() {
    isolated(&[], || {
        let (before, cores) = (thread_count(), thread::available_parallelism().unwrap().get());
        assert!(round_trip(&Device::cpu(), 1000));
        for threads in [0, 1] {
            let device = Device::builder().threads(threads).cpu();
            assert!(device.warm_up().is_ok() && round_trip(&device, 1 << 22));
        }
        assert_eq!(thread_count(), before);
        assert!(round_trip(&Device::cpu(), 1 << 22) && round_trip(&Device::cpu(), 1 << 22));
        assert_eq!(thread_count(), before + cores.min(32) - 1);
    });
}

#[test]
fn a_shutdown_ends_helpers_that_queued_copies_start() {
    isolated(&[], || {
        let (before, device) = (thread_count(), Device::cpu());
        let (stream, mut buffer) = (device.stream().unwrap(), device.zeros(1 << 22).unwrap());
        (0..50).for_each(|value| drop(stream.fill(&mut buffer.as_view_mut(), value).unwrap()));
        drop(stream);
        pitchline::shutdown();
        assert!(common::eventually(|| thread_count() == before), "{:?}", helpers());
    });
}

#[test]
fn an_idle_device_uses_no_cpu() {
    isolated(&[], || {
        let device = Device::cpu();
        assert!(round_trip(&device, 1 << 22));
        let at_rest = || {
            let before = helpers();
            thread::sleep(Duration::from_millis(200));
            before.iter().all(|helper| helper.contains("sleeping")) && helpers() == before
        };
        assert!((0..50).any(|_| at_rest()), "{:?}", helpers());
        assert_eq!(helpers().len() + 1, thread::available_parallelism().unwrap().get().min(32));
    });
}

#[test]
fn a_child_forked_during_copies_does_its_own() {
    isolated(&[], || {
        let (devices, stop) =
            ([Device::cpu(), Device::builder().threads(2).cpu()], AtomicBool::new(false));
        let all_work = || devices.iter().all(|device| round_trip(device, 1 << 19));
        thread::scope(|scope| {
            for _ in 0..2 {
                scope.spawn(|| {
                    while !stop.load(Relaxed) {
                        assert!(all_work());
                    }
                });
            }
            let child = || all_work() && round_trip(&Device::cpu(), 1 << 19) && thread_count() == 1;
            let passed = (0..30).all(|_| in_forked_child(child));
            stop.store(true, Relaxed);
            assert!(passed);
        });
    });
}

#[test]
fn a_forked_child_streams_on_the_calling_thread() {
    isolated(&[], || {
        let (device, data) = (Device::cpu(), counting(1 << 20));
        let (stream, mut buffer) = (device.stream().unwrap(), device.zeros(1 << 20).unwrap());
        stream.write(&mut buffer.as_view_mut(), data.clone()).unwrap().wait().unwrap();
        assert!(in_forked_child(|| {
            let streams = [stream, Device::cpu().stream().unwrap()];
            let read = |stream: &pitchline::Stream| stream.to_vec(&buffer.as_view())?.wait();
            streams.iter().all(|stream| read(stream).is_ok_and(|it| it == data))
                && thread_count() == 1
        }));
    });
}

#[test]
fn a_streams_threads_end_with_it() {
    isolated(&[], || {
        let (device, before) = (Device::builder().threads(1).cpu(), thread_count());
        let stream = device.stream().unwrap();
        stream.zeros::<u8>(100).unwrap();
        assert_eq!(thread_count(), before);
        stream.zeros::<u8>(1 << 26).unwrap();
        assert!(thread_count() > before);
        drop(stream);
        assert!(common::eventually(|| thread_count() == before));
    });
}

#[test]
fn a_pinned_thread_does_not_decide_for_the_process() {
    isolated(&[], || {
        let (device, before) = (Device::cpu(), thread_count());
        let pinned = || {
            // SAFETY: the set is plain data, and is passed with its size.
            unsafe {
                let mut core = std::mem::zeroed();
                libc::CPU_SET(libc::sched_getcpu() as usize, &mut core);
                assert_eq!(libc::sched_setaffinity(0, size_of_val(&core), &core), 0);
            }
            assert!(round_trip(&device, 1 << 22) && thread_count() == before + 1);
        };
        thread::scope(|scope| scope.spawn(pinned).join().unwrap());
        assert!(round_trip(&device, 1 << 22));
        assert!(
            thread_count() >= before + thread::available_parallelism().unwrap().get().min(32) - 1
        );
    });
}
