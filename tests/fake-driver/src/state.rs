//! The fake's state, and the checks that every call passes through.

use crate::abi::{CUdevice, CUresult};
use crate::capture::Capture;
use crate::config::Config;
use crate::context;
use crate::event::Event;
use crate::ledger::Ledger;
use crate::managed::Page;
use crate::memory::Allocation;
use crate::stream::Stream;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::{LazyLock, Mutex, MutexGuard};

pub type Status<T = ()> = Result<T, CUresult>;

pub struct State {
    pub config: Config,
    pub rng: fastrand::Rng,
    pub ledger: Ledger,
    /// The process that called `cuInit`.
    pub process: Option<u32>,
    pub shut_down: bool,
    pub failure: CUresult,
    pub fatal: Option<CUresult>,
    /// References to each context.
    pub contexts: BTreeMap<usize, usize>,
    pub allocations: BTreeMap<u64, Allocation>,
    /// The GPU of each context.
    pub devices: BTreeMap<usize, CUdevice>,
    /// Each context that reaches another's memory, with that other.
    pub peers: BTreeSet<(usize, usize)>,
    /// The work that this call queues uses a peer's memory.
    pub uses_peer: bool,
    /// The advice on each page of managed memory.
    pub pages: BTreeMap<u64, Page>,
    pub streams: BTreeMap<usize, Stream>,
    pub events: BTreeMap<usize, Event>,
    /// The next stream that is given work stalls.
    pub stall_next: bool,
    /// The context of each module.
    pub modules: BTreeMap<usize, usize>,
    pub capture: Option<Capture>,
    last_handle: usize,
    call: &'static str,
}

/// Calls that are never told to fail, since they only undo and nothing could be done about it.
const UNDOING: [&str; 9] = [
    "cuMemHostUnregister",
    "cuEventDestroy_v2",
    "cuCtxPopCurrent_v2",
    "cuThreadExchangeStreamCaptureMode",
    "cuDevicePrimaryCtxRelease_v2",
    "cuMemFree_v2",
    "cuMemFreeHost",
    "cuStreamDestroy_v2",
    "cuModuleUnload",
];

/// Calls that break another thread's global-mode capture, unless this thread is relaxed.
const CAPTURE_UNSAFE: [&str; 11] = [
    "cuMemAllocManaged",
    "cuEventQuery",
    "cuMemAlloc_v2",
    "cuMemFree_v2",
    "cuMemHostAlloc",
    "cuMemHostRegister_v2",
    "cuMemHostUnregister",
    "cuMemFreeHost",
    "cuStreamSynchronize",
    "cuModuleLoadDataEx",
    "cuModuleUnload",
];

pub fn lock() -> MutexGuard<'static, State> {
    static STATE: LazyLock<Mutex<State>> = LazyLock::new(|| {
        let config = Config::from_env();
        Mutex::new(State {
            rng: fastrand::Rng::with_seed(config.seed as u64),
            config,
            ledger: Ledger::default(),
            process: None,
            shut_down: false,
            failure: CUresult::CUDA_SUCCESS,
            fatal: None,
            contexts: BTreeMap::new(),
            allocations: BTreeMap::new(),
            devices: BTreeMap::new(),
            peers: BTreeSet::new(),
            uses_peer: false,
            pages: BTreeMap::new(),
            streams: BTreeMap::new(),
            events: BTreeMap::new(),
            stall_next: false,
            modules: BTreeMap::new(),
            capture: None,
            last_handle: 0,
            call: "",
        })
    });
    STATE.lock().unwrap()
}

/// What a body returns to be run again, once other threads have had the state.
pub const STALLED: CUresult = CUresult(u32::MAX);

pub fn enter(call: &'static str, body: impl Fn(&mut State) -> Status) -> CUresult {
    let mut state = lock();
    state.call = call;
    state.uses_peer = false;
    state.ledger.calls += 1;
    let mut status = state.admit().and_then(|()| body(&mut state));
    while status == Err(STALLED) {
        drop(state);
        std::thread::sleep(std::time::Duration::from_millis(1));
        state = lock();
        state.call = call;
        status = body(&mut state);
    }
    status.err().unwrap_or(CUresult::CUDA_SUCCESS)
}

impl State {
    fn admit(&mut self) -> Status {
        if self.shut_down {
            return Err(CUresult::CUDA_ERROR_DEINITIALIZED);
        }
        let initialised = self.process.map_or(self.call == "cuInit", |id| id == std::process::id());
        self.require(initialised, "not initialised in this process")
            .map_err(|_| CUresult::CUDA_ERROR_NOT_INITIALIZED)?;
        if self.ledger.failure_in > 0 && !UNDOING.contains(&self.call) {
            self.ledger.failure_in -= 1;
            if self.ledger.failure_in == 0 {
                if (700..720).contains(&self.failure.0) {
                    self.fatal = Some(self.failure);
                    self.streams.values_mut().for_each(|stream| stream.work.clear());
                }
                return Err(self.failure);
            }
        }
        let banned = CAPTURE_UNSAFE.contains(&self.call) && !context::is_relaxed();
        if let Some(capture) = self.capture.as_mut().filter(|_| banned) {
            capture.valid = false;
            return Err(CUresult::CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
        }
        Ok(())
    }

    /// Refuses the call, and counts a violation, unless `rule` holds.
    pub fn require(&mut self, rule: bool, otherwise: &str) -> Status {
        self.expect(rule.then_some(()), otherwise)
    }

    pub fn expect<T>(&mut self, value: Option<T>, otherwise: &str) -> Status<T> {
        value.ok_or_else(|| {
            eprintln!("fake driver: {}: {otherwise}", self.call);
            self.ledger.violations += 1;
            CUresult::CUDA_ERROR_INVALID_VALUE
        })
    }

    /// A number that was never used before.
    pub fn new_handle(&mut self) -> usize {
        self.last_handle += 1;
        self.last_handle << 8
    }
}
