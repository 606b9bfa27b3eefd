//! What only the wgpu back end has. It needs an adapter, which may be software.

mod common;

use common::wgpu::{adopt, device_with, plain_device};
use common::{counting, isolated, layout};
use pitchline::wgpu::util::{BufferInitDescriptor, DeviceExt};
use pitchline::wgpu::{self, BufferUsages, Limits};
use pitchline::{Buffer, Capabilities, Device, DeviceId, Error, Rejected, Route, View, ViewMut};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

const MIB: usize = 1 << 20;
const USAGES: BufferUsages =
    BufferUsages::STORAGE.union(BufferUsages::COPY_SRC).union(BufferUsages::COPY_DST);

fn adopted(theirs: &(wgpu::Device, wgpu::Queue)) -> Device {
    adopt(Device::builder(), theirs).unwrap()
}

fn both() -> [Device; 2] {
    [Device::wgpu(0).unwrap(), adopted(&plain_device())]
}

/// Submits a shader that doubles the words of one buffer into another.
fn double(
    (device, queue): (&wgpu::Device, &wgpu::Queue),
    src: &wgpu::Buffer,
    dst: &wgpu::Buffer,
    words: u32,
) {
    let source = "@group(0) @binding(0) var<storage> src: array<u32>;
        @group(0) @binding(1) var<storage, read_write> dst: array<u32>;
        @compute @workgroup_size(1) fn main(@builtin(global_invocation_id) id: vec3<u32>) {
            dst[id.x] = 2 * src[id.x];
        }";
    let source = wgpu::ShaderSource::Wgsl(source.into());
    let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
        label: None,
        layout: None,
        module: &device.create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source }),
        entry_point: None,
        compilation_options: Default::default(),
        cache: None,
    });
    let entries = [(0, src), (1, dst)]
        .map(|(binding, it)| wgpu::BindGroupEntry { binding, resource: it.as_entire_binding() });
    let layout = &pipeline.get_bind_group_layout(0);
    let group = device.create_bind_group(&wgpu::BindGroupDescriptor {
        label: None,
        layout,
        entries: &entries,
    });
    let mut encoder = device.create_command_encoder(&Default::default());
    let mut pass = encoder.begin_compute_pass(&Default::default());
    pass.set_pipeline(&pipeline);
    pass.set_bind_group(0, &group, &[]);
    pass.dispatch_workgroups(words, 1, 1);
    drop(pass);
    queue.submit([encoder.finish()]);
}

#[test]
fn only_hardware_is_chosen_unasked() {
    isolated(&[("PITCHLINE_CUDA_LIBRARY", "/nowhere")], || {
        let first = Device::wgpu(0).unwrap();
        let software =
            first.as_wgpu().unwrap().0.adapter_info().device_type == wgpu::DeviceType::Cpu;
        assert_eq!(
            Device::auto().info().id,
            if software { DeviceId::Cpu } else { DeviceId::Wgpu(0) }
        );
        assert_eq!(Device::builder().named("wgpu").is_err(), software);
        assert_eq!(Device::enumerate().unwrap()[0], *first.info());
        assert_error!(Device::wgpu(99), Error::NoSuchAdapter { ordinal: 99, count: 1.. });
    });
    isolated(&[("PITCHLINE_DEVICE", " WGPU: 0")], || {
        assert_eq!(Device::auto().info().id, DeviceId::Wgpu(0))
    });
}

#[test]
fn our_device_stays_open_and_empty_until_it_is_lost() {
    isolated(&[], || {
        let used = || {
            let device = Device::wgpu(0).unwrap();
            let (stream, buffer) =
                (device.stream().unwrap(), device.upload(&counting(MIB)).unwrap());
            let odd = buffer.view(layout(&[MIB / 2], &[2], 1)).unwrap();
            assert_eq!(stream.to_vec(&odd).unwrap().wait().unwrap()[..2], [1, 3]);
            device.as_wgpu().unwrap().0.clone()
        };
        let first = used();
        pitchline::shutdown();
        let left = first.generate_allocator_report().map_or(0, |it| it.total_allocated_bytes);
        assert!(left < MIB as u64, "{left} bytes are left");
        assert_eq!(used(), first);
        first.destroy();
        assert_ne!(used(), first);
    });
}

#[test]
fn threads_open_and_drop_devices_at_once() {
    isolated(&[], || {
        let open = || {
            for i in 0..20 {
                assert_eq!(Device::wgpu(0).unwrap().upload(&[i]).unwrap().to_vec().unwrap(), [i]);
            }
        };
        std::thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(open))));
    });
}

#[test]
fn a_users_buffer_is_an_operand() {
    for device in both() {
        let theirs = device.as_wgpu().unwrap();
        let contents = &bytemuck::cast_slice(&counting(1000)).to_vec();
        let [src, dst] = [(); 2].map(|()| {
            theirs.0.create_buffer_init(&BufferInitDescriptor {
                label: None,
                contents,
                usage: USAGES,
            })
        });
        let (mut input, output) =
            (device.adopt_wgpu::<u32>(&src).unwrap(), device.adopt_wgpu::<u32>(&dst).unwrap());
        input
            .copy_from(
                &device.upload(&counting(1000)).unwrap().view(layout(&[1000], &[-1], 999)).unwrap(),
            )
            .unwrap();
        double(theirs, &src, &dst, 1000);
        theirs.1.write_buffer(&dst, 0, &[7, 0, 0, 0]);
        assert_eq!(*output.view(layout(&[3], &[400], 0)).unwrap().read().unwrap(), [7, 1198, 398]);
        drop((input, output));
        let bytes = device.adopt_wgpu::<[u8; 3]>(&dst).unwrap();
        assert_eq!((bytes.len(), bytes.to_vec().unwrap()[0]), (1333, [7, 0, 0]));

        dst.destroy();
        assert_error!(bytes.to_vec(), Error::Wgpu(text) if text.contains("destroyed"));
        assert_eq!(device.upload(&[1]).unwrap().to_vec().unwrap(), [1]);
    }
}

#[test]
fn unfit_buffers_and_devices_are_refused() {
    let [other, device] = both();
    let crossed = Device::builder().wgpu_device(other.as_wgpu().unwrap().0, &plain_device().1);
    assert_error!(crossed, Error::Wgpu(text) if text.contains("queue"));
    let buffer = |device: &Device, size, usage| {
        device.as_wgpu().unwrap().0.create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size,
            usage,
            mapped_at_creation: false,
        })
    };
    for (buffer, cause) in [
        (buffer(&device, 8, BufferUsages::COPY_SRC), "STORAGE"),
        (buffer(&device, 7, USAGES), "multiple of 4"),
        (buffer(&other, 8, USAGES), "another device"),
    ] {
        assert_error!(device.adopt_wgpu::<u8>(&buffer), Error::Wgpu(text) if text.contains(cause));
        assert_error!(Device::cpu().adopt_wgpu::<u8>(&buffer), Error::Wgpu(_));
    }
    assert_error!(
        adopt(Device::builder(), &device_with(Limits::downlevel_webgl2_defaults())),
        Error::Wgpu(_)
    );
}

#[test]
fn our_buffers_are_lent_in_order() {
    for device in both() {
        let [before, lent] = [(); 2].map(|()| device.stream().unwrap());
        let [mut src, mut dst] = [(); 2].map(|()| device.zeros::<u32>(50_000).unwrap());
        before.write(&mut src.as_view_mut(), counting(50_000)).unwrap();
        // SAFETY: the shader reads the one and writes the other, within the loan.
        lent.lend(|loan| unsafe {
            let (src, dst) = (loan.read_wgpu(src.as_view())?, loan.write_wgpu(dst.as_view_mut())?);
            assert_eq!((src.1, dst.1), (0, 0));
            double(device.as_wgpu().unwrap(), &src.0, &dst.0, 50_000);
            Ok(())
        })
        .unwrap();
        src.zero().unwrap();
        assert!(dst.to_vec().unwrap().into_iter().eq((0..100_000).step_by(2)));
    }
}

#[test]
fn shared_memory_is_mapped_directly() {
    let [device, plain] = both();
    let mut buffer = device.upload(&counting(MIB)).unwrap();
    if device.info().capabilities.contains(Capabilities::INTEGRATED) {
        buffer.as_mut_slice().unwrap()[0] = 9;
        assert_eq!(buffer.read().unwrap()[..2], [9, 1]);
        assert_eq!(device.stats().transfers(|_, route| route != Route::Host).copies, 0);
    } else {
        assert_error!(buffer.as_slice(), Error::NotOnHost(_));
    }
    let buffer = plain.zeros::<u32>(4 * MIB).unwrap();
    assert_error!(buffer.as_slice(), Error::NotOnHost(_));
    let narrow = buffer.view(layout(&[MIB], &[4], 0)).unwrap();
    assert_eq!(narrow.read_plan().unwrap().stages(), "pack kernel > DMA");
}

#[test]
fn the_hosts_part_of_a_word_is_left_alone() {
    let device = adopted(&plain_device());
    let (src, stream, done) = (
        device.upload(&vec![1u8; 99_999]).unwrap(),
        device.stream().unwrap(),
        AtomicBool::new(false),
    );
    let mut ours = device.pinned::<u8>(100_000).unwrap();
    let (mut theirs, mut ours) = (ours.split_off(99_999).unwrap(), Buffer::from(ours));
    std::thread::scope(|scope| {
        scope.spawn(|| {
            for byte in (0..=255).cycle().take_while(|_| !done.load(Relaxed)) {
                assert_eq!(
                    std::mem::replace(
                        std::hint::black_box(&mut theirs[0]),
                        u8::wrapping_add(byte, 1)
                    ),
                    byte
                );
            }
        });
        for _ in 0..50 {
            ours.copy_from(&src.as_view()).unwrap();
            stream.copy(&mut ours.as_view_mut(), &src.as_view()).unwrap();
            src.read_into(ours.as_mut_slice().unwrap()).unwrap();
        }
        done.store(true, Relaxed);
    });
    assert!(ours.as_slice().unwrap().iter().all(|&it| it == 1));
}

#[test]
fn the_largest_buffer_is_named() {
    let device = adopted(&device_with(Limits {
        max_buffer_size: 9 * MIB as u64 + 512,
        ..Limits::default()
    }));
    let buffer = device.zeros::<u8>(9 * MIB + 1).unwrap();
    let error = device.zeros::<u8>(10 * MIB).unwrap_err();
    assert!(
        error.to_string().ends_with("no buffer above 9437696 bytes, so use several"),
        "{error}"
    );
    let twice = buffer.view(layout(&[2, 9 * MIB], &[0, 1], 0)).unwrap();
    assert!(*twice.read().unwrap() == *vec![0; 18 * MIB]);
}

#[test]
fn what_is_missing_is_said() {
    let device = adopted(&plain_device());
    let (stream, mut buffer) = (device.stream().unwrap(), device.zeros::<u8>(4).unwrap());
    assert_eq!(
        device.info().capabilities - Capabilities::INTEGRATED - Capabilities::TIMING,
        Capabilities::MAPPING
    );
    assert_error!(device.register(vec![1u8]), Rejected { error: Error::Unsupported { .. }, .. });
    assert_error!(device.kernel("", ""), Error::NotCuda(_));
    assert_error!(stream.lend(|loan| loan.read(buffer.as_view())), Error::NotCuda(_));
    assert_error!(
        buffer.as_view_mut().prepare(&View::from_slice(&[0; 4]).unwrap()),
        Error::NotCuda(_)
    );
    // SAFETY: both are refused.
    unsafe {
        assert_error!(device.adopt_raw(buffer.as_ptr(), 4, ()), Error::NotCuda(_));
        let tensor: pitchline::Result<pitchline::dlpack::dlpark::versioned::Dlpack> =
            pitchline::dlpack::export(buffer, pitchline::DType::U8, &layout(&[4], &[1], 0), -1);
        assert_error!(tensor, Error::NotCuda(_));
    }
}

#[test]
fn a_lost_device_is_an_error() {
    let theirs = device_with(Limits::default());
    let device = adopted(&theirs);
    let (stream, mut buffer) =
        (device.stream().unwrap(), device.upload(&counting(4 * MIB)).unwrap());
    let pinned = buffer.read().unwrap();
    let pending = [(); 8].map(|()| stream.to_vec(&buffer.as_view()).unwrap());
    theirs.0.destroy();
    for result in pending.map(|it| it.wait()) {
        assert!(result == Ok(counting(4 * MIB)) || result == Err(Error::DeviceLost(None)));
    }
    theirs.0.poll(wgpu::PollType::wait_indefinitely()).unwrap();
    assert_error!(buffer.read(), Error::DeviceLost(None));
    assert_error!(buffer.zero(), Error::DeviceLost(None));
    assert_error!(
        ViewMut::from_slice(&mut [0]).unwrap().copy_from(&buffer.slice(..1).unwrap()),
        Error::DeviceLost(None)
    );
    assert_error!(stream.event(), Error::DeviceLost(None));
    assert_error!(device.zeros::<u8>(1), Error::DeviceLost(None));
    assert_error!(adopt(Device::builder(), &theirs), Error::DeviceLost(None));
    // What was read before is still ours.
    device.trim();
    assert!(*pinned == counting(4 * MIB));
}

#[test]
fn a_loss_may_come_in_the_middle_of_a_batch() {
    let theirs = device_with(Limits::default());
    let device = adopted(&theirs);
    let buffer = device.upload(&[5u8; 3000]).unwrap();
    let views = Vec::from_iter((0..1000).map(|i| buffer.slice(3 * i..3 * i + 1).unwrap()));
    std::thread::scope(|scope| {
        scope.spawn(|| {
            std::thread::sleep(std::time::Duration::from_millis(20));
            theirs.0.destroy();
        });
        let error = std::iter::repeat_with(|| device.read_many(&views)).find_map(Result::err);
        assert_eq!(error, Some(Error::DeviceLost(None)));
    });
}

#[test]
fn a_users_callback_may_panic_or_call_back() {
    let theirs = device_with(Limits::default());
    let device = adopted(&theirs);
    let (buffer, (sender, receiver)) =
        (device.upload(&counting(MIB)).unwrap(), std::sync::mpsc::channel());
    let again = device.clone();
    theirs.1.on_submitted_work_done(move || {
        sender.send(again.zeros::<u8>(1)).unwrap();
        std::panic::resume_unwind(Box::new(()))
    });
    let first = buffer.to_vec();
    assert!(matches!(first, Err(Error::Wgpu(_))) || first == Ok(counting(MIB)));
    assert_error!(receiver.recv().unwrap(), Error::Wgpu(text) if text.contains("callbacks"));
    assert!(buffer.to_vec() == Ok(counting(MIB)));
}

#[cfg(unix)]
#[test]
fn a_forked_child_is_refused() {
    isolated(&[], || {
        let device = adopted(&plain_device());
        let mut handles = Some((device.stream().unwrap(), device.upload(&[1u8]).unwrap(), device));
        assert!(common::in_forked_child(|| {
            let (_stream, buffer, _device) = handles.take().unwrap();
            buffer.to_vec() == Err(Error::Forked)
        }));
        assert_eq!(handles.unwrap().1.to_vec().unwrap(), [1]);
    });
}
