//! When submitted work is done, what must wait for it, and what is let go then.
//!
//! Nothing here knows a driver, so `tests/loom.rs` runs the same files under loom.
#![forbid(unsafe_code)]

mod flight;
mod reactor;
mod threads;
mod uses;
mod watchlist;

pub(crate) use flight::{Fence, Flight, Id, Signal};
pub(crate) use reactor::{Cargo, Reactor};
pub(crate) use uses::{Access, Needs, Uses};
