//! Work waits for whatever else uses its memory, and for nothing more.

use crate::Target;
use crate::common::{counting, eventually, fake, layout};
use pitchline::{Buffer, Device, Pending, Stream};
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Wake, Waker};
use std::time::Duration;

const MIB: usize = 1 << 20;

/// Holds a stream up: on the fake until it is dropped, and elsewhere with a pile of work.
pub struct Stall(Target, Pending<()>);

impl Stall {
    pub fn new(target: Target, device: &Device, stream: &Stream) -> Self {
        let (len, copies) = match target {
            Target::Fake(_) => (1, 0),
            Target::Gpu { .. } => (128 * MIB, 40),
            _ if target.is_in_host_memory() => (16 * MIB, 20),
            _ => (32 * MIB, 40),
        };
        let (mut buffer, source) =
            (device.zeros::<u8>(len).unwrap(), Arc::new(device.pinned(len).unwrap()));
        for _ in 0..copies {
            stream.write(&mut buffer.as_view_mut(), source.clone()).unwrap();
        }
        if let Target::Fake(_) = target {
            fake::stall();
        }
        Self(target, stream.zero(&mut buffer.as_view_mut()).unwrap())
    }

    /// Whether it still holds. On the fake it must.
    pub fn holds(&self) -> bool {
        let holds = !self.1.is_done();
        assert!(holds || !matches!(self.0, Target::Fake(_)));
        holds
    }
}

impl Drop for Stall {
    fn drop(&mut self) {
        if let Target::Fake(_) = self.0 {
            fake::resume();
        }
    }
}

fn setting(target: Target) -> (Device, [Stream; 3]) {
    let device = target.device();
    let streams =
        [0, 0, 1].map(|priority| device.stream_builder().priority(priority).build().unwrap());
    (device, streams)
}

fn is_all(buffer: &Buffer<u8>, byte: u8) -> bool {
    buffer.read().unwrap().iter().all(|&it| it == byte)
}

pub fn a_dropped_source_is_not_reused(target: Target) {
    let (device, [stream, ..]) = setting(target);
    let (mut buffer, mut source) = (device.zeros::<u8>(MIB).unwrap(), device.pinned(MIB).unwrap());
    source.fill(0xAA);
    let stall = Stall::new(target, &device, &stream);
    drop(stream.write(&mut buffer.as_view_mut(), source).unwrap());
    device.pinned(MIB).unwrap().fill(0x55u8);
    drop(stall);
    assert!(is_all(&buffer, 0xAA));
    assert!(eventually(|| device.stats().pinned.live == 0));
}

pub fn forgetting_only_leaks(target: Target) {
    let (device, [stream, ..]) = setting(target);
    let (mut buffer, mut source) = (device.zeros::<u8>(MIB).unwrap(), device.pinned(MIB).unwrap());
    source.fill(0xAA);
    let stall = Stall::new(target, &device, &stream);
    let pending =
        std::mem::ManuallyDrop::new(stream.write(&mut buffer.as_view_mut(), source).unwrap());
    device.pinned(MIB).unwrap().fill(0x55u8);
    drop((stall, stream));
    assert!(is_all(&buffer, 0xAA));
    // Only so that the fake's ledger balances.
    drop(std::mem::ManuallyDrop::into_inner(pending));
}

pub fn a_dropped_buffer_is_not_reused(target: Target) {
    let (device, [a, b, _]) = setting(target);
    let buffer = a.upload(counting(MIB)).unwrap().wait().unwrap().0;
    let stall = Stall::new(target, &device, &b);
    let read = b.read(&buffer.as_view()).unwrap();
    drop(buffer);
    let zeros = a.zeros::<u32>(MIB).unwrap().wait().unwrap();
    drop((stall, zeros));
    assert!(*read.wait().unwrap() == counting(MIB));
}

/// On each route: straight, through scratch on two queues, and by the stream's thread.
pub fn a_writer_follows_all_readers(target: Target) {
    const LEN: usize = MIB / 2;
    let (device, [a, b, c]) = setting(target);
    for (blocking, stalled) in [(false, &a), (false, &b), (true, &a)] {
        let mut buffer = device.upload(&counting(LEN)).unwrap();
        let stall = Stall::new(target, &device, stalled);
        let first = a.read(&buffer.view(layout(&[LEN], &[-1], LEN - 1)).unwrap()).unwrap();
        let second = b.to_vec(&buffer.as_view()).unwrap();
        let third = a.to_buffer(&buffer.as_view()).unwrap();
        if blocking {
            drop(stall);
            buffer.zero().unwrap();
        } else {
            let write = c.zero(&mut buffer.as_view_mut()).unwrap();
            assert!(!write.wait_timeout(Duration::from_millis(2)) || !stall.holds());
            drop(stall);
            write.wait().unwrap();
        }
        assert!(first.wait().unwrap().iter().rev().eq(&counting(LEN)));
        assert!(second.wait().unwrap() == counting(LEN));
        assert!(third.wait().unwrap().to_vec().unwrap() == counting(LEN));
        assert!(buffer.to_vec().unwrap() == vec![0; LEN]);
    }
}

/// A random program over three streams and blocking calls, against a plain model.
pub fn any_program_runs_in_order(target: Target) {
    const LEN: usize = 300_000;
    let (device, streams) = setting(target);
    let rng = &mut fastrand::Rng::with_seed(target.seed());
    let mut buffers = [0; 3].map(|_| (device.zeros::<u32>(LEN).unwrap(), vec![0; LEN]));
    let (mut writes, mut reads) = (Vec::<Box<dyn Send>>::new(), Vec::new());
    for step in 1..60 {
        rng.shuffle(&mut buffers);
        let [(buffer, model), (other, theirs), _] = &mut buffers;
        let (stream, len) = (&streams[rng.usize(..3)], [100, LEN][rng.usize(..2)]);
        let flip = rng.bool();
        let part = if flip { layout(&[len], &[-1], len - 1) } else { layout(&[len], &[1], 0) };
        let turned = |data: &[u32]| {
            if flip { data[..len].iter().rev().copied().collect() } else { data[..len].to_vec() }
        };
        let mut data: Vec<_> = (0..len as u32).map(|i| i * 64 + step).collect();
        let mut dst = buffer.view_mut(part).unwrap();
        match rng.u8(..14) {
            0 => dst.write(&data).unwrap(),
            1 => writes.push(Box::new(stream.write(&mut dst, data.clone()).unwrap())),
            2 | 3 => {
                let mut pinned = device.pinned(len).unwrap();
                pinned.copy_from_slice(&data);
                writes.push(Box::new(stream.write(&mut dst, pinned).unwrap()));
            }
            4 => {
                data.fill(step);
                writes.push(Box::new(stream.fill(&mut dst, step).unwrap()));
            }
            5 => {
                data = theirs[..len].to_vec();
                writes.push(Box::new(stream.copy(&mut dst, &other.slice(..len).unwrap()).unwrap()));
            }
            6 => {
                data = turned(model);
                assert!(dst.as_view().to_vec().unwrap() == data, "step {step}");
            }
            7 => {
                data.fill(step);
                dst.fill(step).unwrap();
            }
            8 => {
                data = turned(model);
                data[..3].copy_from_slice(&[theirs[4], theirs[2], theirs[0]]);
                dst.copy_blocks(&other.as_view(), &[(4, 0), (2, 1), (0, 2)]).unwrap();
            }
            9 => {
                data = turned(model);
                assert!(*device.read_many(&[dst.as_view()]).unwrap()[0] == data, "step {step}");
            }
            _ => {
                data = turned(model);
                reads.push((stream.read(&dst.as_view()).unwrap(), data.clone(), step));
            }
        }
        model[..len].copy_from_slice(&turned(&data));
    }
    rng.shuffle(&mut reads);
    for (read, expected, step) in reads {
        assert!(*read.wait().unwrap() == expected, "step {step}");
    }
    assert!(buffers.iter().all(|(buffer, model)| buffer.to_vec().unwrap() == *model));
}

pub fn a_blocking_write_is_seen_at_once(target: Target) {
    let (device, [stream, ..]) = setting(target);
    let mut buffer = device.zeros(64).unwrap();
    for round in 0..10_000 {
        buffer.write(&[round; 64]).unwrap();
        assert_eq!(*stream.read(&buffer.as_view()).unwrap().wait().unwrap(), [round; 64]);
    }
}

/// Where the stall is a pile of work, a busy machine may outlast it, so the case is tried again.
fn while_stalled(target: Target, case: impl Fn(&Device, &[Stream; 3]) -> bool) {
    let _alone = target.alone();
    let (device, streams) = setting(target);
    assert!((0..10).any(|_| case(&device, &streams)));
}

pub fn submitting_does_not_block(target: Target) {
    while_stalled(target, |device, [stream, ..]| {
        let mut buffer = device.upload(&counting(4 * MIB)).unwrap();
        let (source, mut small) = (vec![7; 4 * MIB], device.zeros::<u8>(1).unwrap());
        device.reserve(pitchline::Memory::Pinned, 16 * MIB, 1).unwrap();
        let stall = Stall::new(target, device, stream);
        let mut read = stream.read(&buffer.as_view()).unwrap();
        let polled = Pin::new(&mut read).poll(&mut Context::from_waker(Waker::noop()));
        // More than the driver queues.
        (0..2000).for_each(|i| drop(stream.fill(&mut small.as_view_mut(), i as u8).unwrap()));
        stream.write(&mut buffer.as_view_mut(), source).unwrap();
        let early =
            (polled.is_ready(), read.is_done(), read.wait_timeout(Duration::from_millis(1)));
        if !stall.holds() {
            return false;
        }
        assert_eq!(early, (false, false, false));
        drop(stall);
        assert!(*read.wait().unwrap() == counting(4 * MIB) && is_all(&small, 1999u32 as u8));
        assert!(buffer.to_vec().unwrap() == vec![7; 4 * MIB]);
        true
    });
}

pub fn parts_do_not_wait_for_each_other(target: Target) {
    while_stalled(target, |device, [a, b, _]| {
        let mut front = device.zeros::<u8>(3000).unwrap();
        let (mut back, mut host) = (front.split_off(1001).unwrap(), device.pinned(3000).unwrap());
        let mut host_back = host.split_off(1001).unwrap();
        host.fill(1);
        host_back.fill(2);
        let stall = Stall::new(target, device, a);
        a.write(&mut front.as_view_mut(), host).unwrap();
        b.write(&mut back.as_view_mut(), host_back).unwrap().wait().unwrap();
        let apart = is_all(&back, 2) && stall.holds();
        // A part still follows what the whole was given before.
        let mut middle = front.split_off(500).unwrap();
        let read = b.read(&middle.as_view()).unwrap();
        drop((stall, back));
        assert!(*read.wait().unwrap() == [1; 501] && is_all(&front, 1) && front.len() == 500);
        assert!(middle.split_off(502).is_err() && middle.split_off(501).unwrap().is_empty());
        apart
    });
}

pub fn events_order_and_time_streams(target: Target) {
    while_stalled(target, |device, [a, b, _]| {
        let start = a.event().unwrap();
        let stall = Stall::new(target, device, a);
        let end = a.event().unwrap();
        b.wait_for(&end).unwrap();
        let after = b.event().unwrap();
        let host = Device::cpu().stream().unwrap();
        host.wait_for(&after).unwrap();
        let last = host.event().unwrap();
        std::thread::sleep(Duration::from_millis(3));
        let reached = [&end, &after, &last].map(|event| event.is_done());
        if !stall.holds() {
            return false;
        }
        drop(stall);
        last.wait().unwrap();
        assert!(reached == [false; 3] && end.is_done() && after.is_done());
        assert!(after.since(&start).unwrap() >= end.since(&start).unwrap());
        assert!(!end.since(&start).unwrap().is_zero() && start.since(&end).unwrap().is_zero());
        assert_eq!(last.since(&start).is_ok(), device.is_cpu());
        true
    });
}

pub fn a_waker_may_lock_and_drop(target: Target) {
    struct Locking(Mutex<Option<Buffer<u8>>>);
    impl Wake for Locking {
        fn wake(self: Arc<Self>) {
            self.0.lock().unwrap().take();
        }
    }
    while_stalled(target, |device, [stream, ..]| {
        let buffer = device.zeros::<u8>(MIB).unwrap();
        let stall = Stall::new(target, device, stream);
        let mut read = stream.read(&buffer.as_view()).unwrap();
        let task = Arc::new(Locking(Mutex::new(Some(buffer))));
        let held = task.0.lock().unwrap();
        if Pin::new(&mut read).poll(&mut Context::from_waker(&task.clone().into())).is_ready() {
            return false;
        }
        drop(stall);
        stream.synchronize().unwrap();
        for len in 1..20 {
            stream.zeros::<u8>(len * MIB / 4).unwrap();
            device.trim();
        }
        drop(held);
        assert!(eventually(|| task.0.lock().unwrap().is_none()) && read.is_done());
        true
    });
}
