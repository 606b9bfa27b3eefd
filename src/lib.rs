//! Strided host-GPU transfers, from one binary with or without CUDA.
#![deny(unsafe_code)]

#[path = "../sys/mod.rs"]
pub mod sys;
