//! Access to another GPU's memory.

use crate::abi::*;
use crate::memory::Allocation;
use crate::state::State;
use std::ffi::{c_int, c_uint};

impl State {
    pub fn can_reach(&self, context: usize, allocation: &Allocation) -> bool {
        allocation.context.is_none_or(|owner| {
            owner == context || (!allocation.pooled && self.peers.contains(&(context, owner)))
        })
    }

    /// The same, for memory that the work of this call will use.
    pub fn reach(&mut self, context: usize, allocation: &Allocation) -> bool {
        self.uses_peer |= allocation.context.is_some_and(|owner| owner != context);
        self.can_reach(context, allocation)
    }
}

export! {
    fn cuDeviceCanAccessPeer(state, can: *mut c_int, device: CUdevice, peer: CUdevice) {
        state.check_device(device).and(state.check_device(peer))?;
        *can = c_int::from(device != peer && state.config.peers != 0);
        Ok(())
    }

    fn cuCtxEnablePeerAccess(state, peer: CUcontext, flags: c_uint) {
        let (context, peer) = (state.healthy()?, peer as usize);
        state.require(flags == 0 && peer != context && state.contexts.contains_key(&peer), "bad peer")?;
        if state.config.peers == 0 || state.devices[&context] == state.devices[&peer] {
            return Err(CUresult::CUDA_ERROR_PEER_ACCESS_UNSUPPORTED);
        }
        state.ledger.peer_grants += 1;
        state.peers.insert((context, peer)).then_some(()).ok_or(CUresult::CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED)
    }
}
