//! The machine that the fake plays.

/// The settings of `FAKE_CUDA`.
pub struct Config {
    pub gpus: usize,
    /// What `cuInit` returns.
    pub init: usize,
    pub version: usize,
    /// What loading a module returns.
    pub ptx: usize,
    /// Bytes of each GPU's memory, and of memory that can be pinned.
    pub memory: usize,
    pub pinnable: usize,
    pub max_pitch: usize,
    /// 0 if kernels cannot reach pinned memory.
    pub mapped: usize,
    /// A bit for each GPU whose context cannot be retained.
    pub unavailable: usize,
    /// 0 if the host may not touch managed memory while a kernel runs.
    pub concurrent: usize,
    pub integrated: usize,
    /// 0 without registration; 1 if it must be writable. Below 2, kernels see registered and
    /// write-combined memory at other addresses.
    pub register: usize,
    /// 0 if GPUs cannot reach each other; 2 if they say so, and their copies deliver nothing.
    pub peers: usize,
    /// A dense copy of this many bytes or more delivers its last one wrong.
    pub corrupt: usize,
    pub seed: usize,
}

impl Config {
    pub fn from_env() -> Self {
        let text = std::env::var("FAKE_CUDA").unwrap_or_default();
        let mut items: Vec<_> =
            text.split_terminator(',').map(|item| item.split_once('=').unwrap()).collect();
        let mut get = |name, default| {
            let found = items.iter().position(|&(key, _)| key == name);
            found.map_or(default, |i| items.remove(i).1.parse().unwrap())
        };
        let config = Self {
            gpus: get("gpus", 1),
            init: get("init", 0),
            version: get("version", 13000),
            ptx: get("ptx", 0),
            memory: get("memory", 16 << 30),
            pinnable: get("pinnable", 16 << 30),
            max_pitch: get("max_pitch", i32::MAX as usize),
            mapped: get("mapped", 1),
            unavailable: get("unavailable", 0),
            concurrent: get("concurrent", 1),
            integrated: get("integrated", 0),
            register: get("register", 2),
            peers: get("peers", 1),
            corrupt: get("corrupt", usize::MAX),
            seed: get("seed", 1),
        };
        assert!(items.is_empty(), "FAKE_CUDA has unknown settings: {items:?}");
        config
    }
}
