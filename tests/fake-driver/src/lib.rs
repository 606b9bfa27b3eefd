//! A library with the CUDA driver's ABI, stricter than the real one.
//!
//! It runs queued work as late as it may, in a seeded order across streams. Its device pointers
//! fault on the host. It poisons fresh and freed memory, checks the context, bounds and pitches of
//! each call, and keeps a ledger. A broken rule is printed and counted.
//!
//! `FAKE_CUDA` configures it, as in `gpus=2,version=11040`; see [`config::Config`].
#![allow(non_snake_case)]
#![allow(clippy::missing_safety_doc)] // Each export has the contract of the real function.

/// Defines exports whose body has the locked state and returns a `Status`.
macro_rules! export {
    ($(fn $name:ident($state:ident $(, $arg:ident: $type:ty)*) $body:block)*) => {$(
        #[unsafe(no_mangle)]
        pub unsafe extern "system" fn $name($($arg: $type),*) -> CUresult {
            crate::state::enter(stringify!($name), |$state| {
                #[allow(unused_unsafe)]
                // SAFETY: the caller keeps the contract of the real function.
                unsafe { $body }
            })
        }
    )*};
}

/// Checks that each function in the bindings is exported here, with the same signature.
macro_rules! driver_api {
    ($(pub fn $name:ident($($arg:ident: $type:ty),* $(,)?) -> CUresult;)*) => {
        use crate::{capture::*, context::*, copy::*, device::*, event::*, kernel::*, managed::*, peer::*, register::*, memory::*, stream::*};
        $(const _: unsafe extern "system" fn($($type),*) -> CUresult = $name;)*
    };
}

#[allow(
    non_camel_case_types,
    dead_code,
    clippy::undocumented_unsafe_blocks,
    clippy::upper_case_acronyms
)]
mod abi {
    include!("../../../sys/bindings.rs");
}
#[path = "../../../src/plan/cell.rs"]
mod cell;
#[path = "../../../src/cuda/kernels/table.rs"]
mod table;
#[path = "../../../src/cuda/kernels/tile.rs"]
mod tile;

mod capture;
mod config;
mod context;
mod control;
mod copy;
mod device;
mod event;
mod kernel;
mod ledger;
mod managed;
mod memory;
mod peer;
mod register;
mod state;
mod stream;
