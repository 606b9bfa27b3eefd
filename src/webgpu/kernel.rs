//! The compute shader that does any walk, and the dispatches that fit wgpu's limits.

use super::WORD;
use super::gpu::Commands;
use super::memory::Spot;
use crate::layout::{Axis, Walk};
use crate::{Error, Result};

/// As in `copy.wgsl`.
const THREADS: u32 = 128;
const MAX_AXES: usize = 32;
/// The most bytes to bind, so that the shader's sums fit 32 bits. That leaves fewer than `MAX_AXES`.
const MAX_BINDING: u64 = 1 << 30;

pub(super) enum Source {
    At(Spot),
    Byte(u8),
}

pub(super) struct Kernel {
    pipeline: wgpu::ComputePipeline,
    layout: wgpu::BindGroupLayout,
}

impl Kernel {
    pub fn check_limits(limits: &wgpu::Limits) -> Result<()> {
        let enough = limits.max_storage_buffers_per_shader_stage >= 2
            && limits.max_storage_buffer_binding_size
                >= 2 * u64::from(limits.min_storage_buffer_offset_alignment)
            && limits
                .max_compute_invocations_per_workgroup
                .min(limits.max_compute_workgroup_size_x)
                >= THREADS
            && limits.max_compute_workgroups_per_dimension > 0;
        if enough {
            Ok(())
        } else {
            Err(Error::Wgpu("the device's limits allow no compute shaders".into()))
        }
    }

    pub fn new(device: &wgpu::Device) -> Self {
        let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: Some("pitchline"),
            layout: None,
            module: &device.create_shader_module(wgpu::include_wgsl!("copy.wgsl")),
            entry_point: None,
            compilation_options: Default::default(),
            cache: None,
        });
        Self { layout: pipeline.get_bind_group_layout(0), pipeline }
    }

    /// The walk's offsets count from the spots. One that reaches further than a binding is halved.
    pub fn dispatch(&self, commands: &mut Commands<'_>, src: &Source, dst: &Spot, walk: &Walk) {
        let (device, limits) = (&commands.gpu.device, &commands.gpu.limits);
        let window = |spot: &Spot, source| {
            let reach = walk.reach(source);
            let [start, end] =
                [reach.start, reach.end].map(|at| spot.offset.wrapping_add_signed(at as i64));
            start - start % u64::from(limits.min_storage_buffer_offset_alignment)
                ..end.next_multiple_of(WORD as u64)
        };
        let (from, byte) = match src {
            Source::At(spot) => (spot, None),
            Source::Byte(byte) => (dst, Some(*byte)),
        };
        let windows = [window(from, true), window(dst, false)];
        let most = limits.max_storage_buffer_binding_size.min(MAX_BINDING);
        if let Some(side) = windows.iter().position(|window| window.end - window.start > most) {
            return halves(walk, side == 0)
                .iter()
                .for_each(|half| self.dispatch(commands, src, dst, half));
        }
        let starts = [(from, walk.src, &windows[0]), (dst, walk.dst, &windows[1])].map(
            |(spot, at, window)| (spot.offset.wrapping_add_signed(at as i64) - window.start) as u32,
        );
        let (params, count) = params(walk, starts, byte);
        let contents: &[u8] = bytemuck::cast_slice(&params);
        let (size, usage) = (contents.len() as u64, wgpu::BufferUsages::UNIFORM);
        // Not `create_buffer_init`, which panics on a device that is full or lost.
        let params = device.create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size,
            usage,
            mapped_at_creation: true,
        });
        if let Ok(mut mapped) = params.get_mapped_range_mut(..) {
            mapped.copy_from_slice(contents);
        }
        params.unmap();
        let bound = [
            (&from.buffer, windows[0].clone()),
            (&dst.buffer, windows[1].clone()),
            (&params, 0..size),
        ];
        let entries = [0, 1, 2].map(|binding| {
            let (buffer, window) = &bound[binding as usize];
            let range = wgpu::BufferBinding {
                buffer,
                offset: window.start,
                size: wgpu::BufferSize::new(window.end - window.start),
            };
            wgpu::BindGroupEntry { binding, resource: wgpu::BindingResource::Buffer(range) }
        });
        let group = device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout: &self.layout,
            entries: &entries,
        });
        let mut pass = commands.encoder.begin_compute_pass(&Default::default());
        pass.set_pipeline(&self.pipeline);
        pass.set_bind_group(0, &group, &[]);
        pass.dispatch_workgroups(
            count.div_ceil(THREADS).min(limits.max_compute_workgroups_per_dimension),
            1,
            1,
        );
    }
}

/// Cuts the loop that takes the source furthest, or else the destination.
fn halves(walk: &Walk, source: bool) -> [Walk; 2] {
    let extent = |axis: &Axis| axis.step(source).unsigned_abs() * (axis.len - 1);
    let mut halves = [walk.clone(), walk.clone()];
    let furthest = walk.axes.iter().enumerate().max_by_key(|(_, axis)| extent(axis));
    let furthest = furthest.filter(|(_, axis)| extent(axis) >= walk.run);
    let cut = furthest.map_or(Axis::bytes(walk.run), |(_, &axis)| axis);
    let first = cut.len / 2;
    for (half, len) in halves.iter_mut().zip([first, cut.len - first]) {
        *furthest.map_or(&mut half.run, |(i, _)| &mut half.axes[i].len) = len;
    }
    halves[1].src += cut.src * first as isize;
    halves[1].dst += cut.dst * first as isize;
    halves.map(Walk::reduce)
}

/// The shader's `Params`, and the words that it writes.
fn params(walk: &Walk, [src, dst]: [u32; 2], byte: Option<u8>) -> ([[u32; 4]; 3 + MAX_AXES], u32) {
    let (mut row, mut inner) = (walk.run, 0);
    while let Some(axis) = walk.axes.get(inner).filter(|axis| axis.dst == row as isize) {
        (row, inner) = (row * axis.len, inner + 1);
    }
    let outer = &walk.axes[inner..];
    // A row starts at most this many bytes into a word.
    let steady = outer.iter().all(|axis| axis.dst % WORD as isize == 0);
    let lead = if steady { dst as usize % WORD } else { WORD - 1 };
    let words = (lead + row).div_ceil(WORD) as u32;
    let count = outer.iter().fold(words, |count, axis| count * axis.len as u32);
    let mut params = [[0; 4]; 3 + MAX_AXES];
    params[0] = [src, dst, walk.run as u32, row as u32];
    params[1] = [words, count, inner as u32, walk.axes.len() as u32];
    params[2] = [byte.is_some().into(), u32::from_ne_bytes([byte.unwrap_or(0); 4]), 0, 0];
    for (param, axis) in params[3..].iter_mut().zip(&walk.axes) {
        *param = [axis.len as u32, axis.src as u32, axis.dst as u32, 0];
    }
    (params, count)
}
