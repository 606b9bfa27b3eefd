//! Drivers that are missing, broken or failing, as played by the fake.

#[path = "../common/mod.rs"]
mod common;
mod failure;
mod guest;
mod loading;
mod memory;
mod peers;
mod streams;
mod sweep;
