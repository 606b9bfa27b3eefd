//! The time at which the queue reaches a point.

use super::gpu::Gpu;
use crate::{Capabilities, Result};
use std::time::Duration;
use wgpu::BufferUsages;

pub(super) struct Clock(wgpu::QuerySet);

impl Clock {
    /// `None` if the device tells no time.
    pub fn new(gpu: &Gpu) -> Result<Option<Self>> {
        let wanted =
            wgpu::QuerySetDescriptor { label: None, ty: wgpu::QueryType::Timestamp, count: 1 };
        let timed = gpu.info.capabilities.contains(Capabilities::TIMING);
        gpu.check()
            .and_then(|()| gpu.call(|| timed.then(|| Self(gpu.device.create_query_set(&wanted)))))
    }

    pub fn stamp(&self, gpu: &Gpu) -> Result<u64> {
        let writes = wgpu::ComputePassTimestampWrites {
            query_set: &self.0,
            beginning_of_pass_write_index: None,
            end_of_pass_write_index: Some(0),
        };
        let pass = wgpu::ComputePassDescriptor { label: None, timestamp_writes: Some(writes) };
        gpu.submit(|commands| drop(commands.encoder.begin_compute_pass(&pass)))
    }

    /// Both have been stamped. Reading them waits for all that is on the queue.
    pub fn since(&self, start: &Self, gpu: &Gpu) -> Result<Duration> {
        let (usage, size) =
            (BufferUsages::QUERY_RESOLVE | BufferUsages::COPY_SRC, wgpu::QUERY_SIZE.into());
        let wanted = wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation: false };
        gpu.check()?;
        let [start, end] = gpu.with_bounce(|place| {
            let host = gpu.found(place)?;
            gpu.wait(gpu.submit(|commands| {
                let resolved = gpu.device.create_buffer(&wanted);
                for (clock, at) in [(start, 0), (self, size)] {
                    commands.encoder.resolve_query_set(&clock.0, 0..1, &resolved, 0);
                    commands.encoder.copy_buffer_to_buffer(
                        &resolved,
                        0,
                        &host.buffer,
                        host.offset + at,
                        size,
                    );
                }
                commands.wrote(&host);
            })?)?;
            // SAFETY: the buffer is mapped and aligned, and both times have arrived in it.
            Ok(unsafe { place.pointer(0).cast::<[u64; 2]>().read() })
        })?;
        let nanos = end.saturating_sub(start) as f64 * f64::from(gpu.queue.get_timestamp_period());
        Ok(Duration::from_nanos(nanos as u64))
    }
}
