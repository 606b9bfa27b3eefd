//! One suite for every back end. The GPU's share runs with `cargo test -- --ignored gpu`.

mod batches;
#[path = "../common/mod.rs"]
mod common;
mod contexts;
mod errors;
mod exchange;
mod foreign;
mod host;
mod large;
mod layouts;
mod lending;
mod managed;
mod model;
mod order;
mod peers;
mod pinning;
mod pools;
mod progress;
mod properties;
mod random;
mod reports;
mod slices;
mod streams;
mod types;

use common::fake::with_fake;
use pitchline::{Device, DeviceBuilder};
use std::cell::Cell;
use std::sync::{PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

static THE_GPU: RwLock<()> = RwLock::new(());
thread_local!(static SHARE: Cell<Option<RwLockReadGuard<'static, ()>>> = const { Cell::new(None) });

/// What a case runs on.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Target {
    Cpu,
    /// The fake driver, with this configuration.
    Fake(&'static str),
    Gpu {
        dma_only: bool,
    },
    /// The first wgpu adapter. Unless it is `direct`, buffers are not mapped even where they could be.
    #[cfg(feature = "wgpu")]
    Wgpu {
        direct: bool,
    },
    /// A GPU through CUDA, whose peer is a wgpu device.
    #[cfg(feature = "wgpu")]
    BesideWgpu,
}

impl Target {
    fn open(self, builder: DeviceBuilder) -> Device {
        match self {
            Self::Cpu => builder.cpu(),
            Self::Fake(_) => builder.cuda(0).unwrap(),
            Self::Gpu { dma_only } => builder.dma_only(dma_only).cuda(0).unwrap(),
            #[cfg(feature = "wgpu")]
            Self::BesideWgpu => builder.cuda(0).unwrap(),
            #[cfg(feature = "wgpu")]
            Self::Wgpu { direct: true } => builder.wgpu(0).unwrap(),
            #[cfg(feature = "wgpu")]
            Self::Wgpu { direct: false } => {
                common::wgpu::adopt(builder, &common::wgpu::plain_device()).unwrap()
            }
        }
    }

    fn device(self) -> Device {
        self.open(Device::builder())
    }

    /// A second device: the fake's second GPU if it has one, or else another context of the first.
    fn peer(self) -> Device {
        match self {
            Self::Cpu => Device::cpu(),
            #[cfg(feature = "wgpu")]
            Self::Wgpu { .. } | Self::BesideWgpu | FAKE_BESIDE_WGPU => {
                Self::Wgpu { direct: false }.device()
            }
            Self::Fake(config) if config.contains("gpus=2") => Device::cuda(1).unwrap(),
            _ => host::in_own_context(Device::builder().dma_only(self == GPU_DMA_ONLY)),
        }
    }

    /// Whether the host reaches its buffers: the CPU's, and those of an adapter that shares memory.
    fn is_in_host_memory(self) -> bool {
        #[cfg(feature = "wgpu")]
        if self == (Self::Wgpu { direct: true }) {
            return self.device().info().capabilities.contains(pitchline::Capabilities::INTEGRATED);
        }
        self == Self::Cpu
    }

    /// Differs between the fake's configurations.
    fn seed(self) -> u64 {
        let Self::Fake(config) = self else { return 0 };
        config.bytes().fold(0, |seed, byte| seed.rotate_left(7) ^ u64::from(byte))
    }

    fn run(self, case: fn(Self)) {
        match self {
            Self::Fake(config) => with_fake(config, || case(self)),
            Self::Cpu => case(self),
            _ => {
                SHARE.set(Some(THE_GPU.read().unwrap_or_else(PoisonError::into_inner)));
                case(self);
                SHARE.take();
            }
        }
    }

    /// Keeps other cases off the GPU. Their frees would wait for a stall, and block our calls;
    /// ours would break their captures.
    fn alone(self) -> Option<RwLockWriteGuard<'static, ()>> {
        drop(SHARE.take()?);
        Some(THE_GPU.write().unwrap_or_else(PoisonError::into_inner))
    }
}

const FAKE: Target = Target::Fake("gpus=2");
/// An 11.4 driver whose DMA has short reach, and whose kernels do not reach the host.
const FAKE_OLD: Target = Target::Fake("version=11040,max_pitch=4096,mapped=0,seed=2");
/// As on Windows: no concurrent managed access, no peers, and registered memory at other addresses.
const FAKE_WINDOWS: Target = Target::Fake("gpus=2,concurrent=0,peers=0,register=1,seed=4");
const FAKE_BROKEN_PEERS: Target = Target::Fake("gpus=2,peers=2,seed=5");
const FAKE_NO_COMPILER: Target = Target::Fake("gpus=2,ptx=221,seed=3");
#[cfg(feature = "wgpu")]
const FAKE_BESIDE_WGPU: Target = Target::Fake("seed=6");
const GPU: Target = Target::Gpu { dma_only: false };
const GPU_DMA_ONLY: Target = Target::Gpu { dma_only: true };

/// A test for each case on each target.
macro_rules! suite {
    ($cases:tt on $($(#[cfg($cfg:meta)])? $([$attribute:meta])? $name:ident = $target:expr),*) => {
        $($(#[cfg($cfg)])? mod $name { use super::*; suite!(@each $cases, $target, [$(#[$attribute])?]); })*
    };
    (@each [$($file:ident::$case:ident),*], $target:expr, $attributes:tt) => {
        $(suite!(@one $file::$case, $target, $attributes);)*
    };
    (@one $file:ident::$case:ident, $target:expr, [$($attribute:tt)*]) => {
        #[test]
        $($attribute)*
        fn $case() {
            $target.run($file::$case);
        }
    };
}

suite!([
    layouts::known_views,
    layouts::gaps_are_not_written,
    layouts::empty_views,
    layouts::size_one_axes_mean_nothing,
    layouts::rank_32,
    layouts::views_that_end_with_their_allocation,
    layouts::ranges_clones_and_fills,
    layouts::pitched_allocation,
    properties::small_copies,
    properties::chunked_copies,
    properties::fills,
    errors::bad_arguments_move_nothing,
    errors::zero_sized_elements,
    errors::absurd_sizes,
    pools::new_memory_is_zeroed,
    pools::rounding_wastes_little,
    pools::the_limit_holds,
    pools::the_cache_makes_way,
    pools::small_blocks_fill_a_small_limit,
    pools::copies_survive_full_pools,
    pools::small_reads_leave_a_full_pool_alone,
    pools::scratch_is_bounded,
    pools::elements_are_aligned,
    pools::fresh_threads,
    pools::concurrent_copies,
    slices::any_size_and_alignment,
    slices::bursts,
    slices::warming_up_pins_the_whole_ring,
    slices::unaligned_bytes,
    slices::adopting_and_lending,
    slices::the_ring_is_bounded,
    slices::inside_a_rayon_pool,
    progress::steps_are_whole_elements_and_count_repeats,
    progress::every_byte_is_reported,
    progress::a_stopped_copy_touches_nothing_more,
    order::a_dropped_source_is_not_reused,
    order::forgetting_only_leaks,
    order::a_dropped_buffer_is_not_reused,
    order::a_writer_follows_all_readers,
    order::any_program_runs_in_order,
    model::any_program_agrees_with_the_model,
    order::a_blocking_write_is_seen_at_once,
    order::submitting_does_not_block,
    order::parts_do_not_wait_for_each_other,
    order::events_order_and_time_streams,
    order::a_waker_may_lock_and_drop,
    streams::sources_come_back,
    streams::small_reads_land_in_order,
    streams::bad_arguments_give_the_memory_back,
    streams::lending_waits_for_streams,
    streams::a_full_pool_waits_for_memory_in_flight,
    streams::reserved_memory_serves_a_loop,
    streams::tasks_on_many_threads_share_streams,
    batches::random_blocks,
    batches::random_pieces,
    batches::a_great_many_pieces,
    batches::bad_batches_move_nothing,
    reports::copies_are_counted,
    reports::pools_are_counted,
    reports::estimates_touch_nothing,
    types::casts_are_checked,
    types::views_are_of_whole_elements
] on
    cpu = Target::Cpu,
    fake = FAKE,
    fake_old = FAKE_OLD,
    fake_no_compiler = FAKE_NO_COMPILER,
    [ignore = "needs a GPU"] gpu = GPU,
    [ignore = "needs a GPU"] gpu_dma_only = GPU_DMA_ONLY,
    #[cfg(feature = "wgpu")] [ignore = "needs an adapter"] adapter = Target::Wgpu { direct: true },
    #[cfg(feature = "wgpu")] [ignore = "needs an adapter"] adapter_adopted = Target::Wgpu { direct: false }
);

suite!([
    managed::random_managed_copies,
    managed::data_survives_each_move,
    managed::advice_reads_back,
    managed::bad_arguments_lose_nothing,
    pinning::random_mapped_copies,
    pinning::a_read_only_file,
    pinning::write_combined_memory,
    pinning::chosen_alignments,
    peers::random_peer_copies,
    peers::random_peer_blocks,
    peers::order_holds_across_devices
] on
    cpu_memory = Target::Cpu,
    fake_memory = FAKE,
    fake_old_memory = FAKE_OLD,
    fake_no_compiler_memory = FAKE_NO_COMPILER,
    fake_windows_memory = FAKE_WINDOWS,
    [ignore = "needs a GPU"] gpu_memory = GPU,
    [ignore = "needs a GPU"] gpu_dma_only_memory = GPU_DMA_ONLY,
    #[cfg(feature = "wgpu")] [ignore = "needs an adapter"] adapter_memory = Target::Wgpu { direct: true },
    #[cfg(feature = "wgpu")] [ignore = "needs an adapter"] adapter_adopted_memory = Target::Wgpu { direct: false }
);

suite!([
    pinning::random_registered_copies,
    pinning::memory_is_given_back,
    pinning::dropped_registrations_are_bounded,
    pinning::ranges_are_pinned_once
] on
    cpu_registered = Target::Cpu,
    fake_registered = FAKE,
    fake_old_registered = FAKE_OLD,
    fake_no_compiler_registered = FAKE_NO_COMPILER,
    fake_windows_registered = FAKE_WINDOWS,
    [ignore = "needs a GPU"] gpu_registered = GPU,
    [ignore = "needs a GPU"] gpu_dma_only_registered = GPU_DMA_ONLY
);

suite!([peers::random_peer_copies, peers::random_peer_blocks, peers::order_holds_across_devices] on
    fake_broken_peers = FAKE_BROKEN_PEERS,
    #[cfg(feature = "wgpu")] [ignore = "needs an adapter"] adapter_beside_fake = FAKE_BESIDE_WGPU,
    #[cfg(feature = "wgpu")] [ignore = "needs a GPU"] gpu_beside_wgpu = Target::BesideWgpu
);

suite!([
    contexts::the_thread_is_left_as_it_was,
    contexts::another_threads_capture_survives,
    contexts::slices_that_another_library_has_pinned,
    contexts::the_current_context_is_adopted,
    reports::a_gpu_describes_itself,
    reports::routes_are_told_apart,
    properties::plans_name_their_route,
    foreign::pointers_name_their_device,
    foreign::memory_of_any_allocator,
    foreign::adopted_streams_keep_one_order,
    foreign::each_thread_has_its_own_default_stream,
    foreign::streams_of_other_devices_are_refused,
    lending::lending_does_not_wait_for_the_gpu,
    lending::bad_kernels_are_explained,
    lending::a_capturing_stream_is_refused,
    lending::prepared_copies_replay,
    exchange::streams_order_an_exchange,
    exchange::a_consumer_may_free_in_stream_order
] on
    fake_contexts = FAKE,
    [ignore = "needs a GPU"] gpu_contexts = GPU
);

suite!([
    foreign::an_owner_outlives_our_last_use,
    foreign::bad_pointers_are_refused,
    foreign::host_memory_by_address,
    lending::a_loan_is_within_the_order,
    lending::a_loan_takes_only_its_own_buffers,
    lending::what_needs_the_host_is_not_prepared,
    exchange::tensors_are_imported,
    exchange::bad_tensors_are_deleted,
    exchange::a_read_only_tensor_stays_so,
    exchange::buffers_are_exported_in_place,
    exchange::arrays_go_in_and_come_out
] on
    cpu_guest = Target::Cpu,
    fake_guest = FAKE,
    fake_old_guest = FAKE_OLD,
    [ignore = "needs a GPU"] gpu_guest = GPU
);

#[cfg(unix)]
suite!([contexts::a_forked_child_is_refused] on
    fake_fork = FAKE,
    [ignore = "needs a GPU"] gpu_fork = GPU
);

suite!([large::beyond_32_bits, large::ten_gib_through_the_ring] on
    [ignore = "needs 11 GiB"] cpu_large = Target::Cpu,
    [ignore = "needs 11 GiB"] fake_large = FAKE,
    [ignore = "needs a GPU"] gpu_large = GPU,
    [ignore = "needs a GPU"] gpu_dma_only_large = GPU_DMA_ONLY
);

#[cfg(target_os = "linux")]
suite!([model::memory_stays_flat] on
    [ignore = "takes minutes"] soak_on_the_fake = FAKE,
    [ignore = "needs a GPU"] soak_on_cuda = GPU
);

#[test]
fn fake_order_holds_for_many_seeds() {
    for seed in 10..40 {
        Target::Fake(format!("seed={seed}").leak()).run(|target| {
            order::a_dropped_source_is_not_reused(target);
            order::forgetting_only_leaks(target);
            order::a_dropped_buffer_is_not_reused(target);
            order::a_writer_follows_all_readers(target);
            order::any_program_runs_in_order(target);
            order::events_order_and_time_streams(target);
            order::a_waker_may_lock_and_drop(target);
            lending::a_loan_is_within_the_order(target);
            foreign::each_thread_has_its_own_default_stream(target);
        });
    }
}
