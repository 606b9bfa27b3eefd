//! Threads that help with a copy if they happen to be free.
//!
//! A caller posts its job on a board and starts on it at once. Helpers join as they arrive, and
//! the caller waits only for those that did. Between jobs a helper spins briefly, since waking one
//! takes longer than many copies; then it goes back to sleep in its pool.

use super::tuning::{FAN_OUT, LINGER, MAX_THREADS, SPINS};
use crate::fork::Birth;
use crate::lock;
use crate::shutdown::Ending;
use rayon_core::{ThreadPool, ThreadPoolBuilder};
use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize};
use std::sync::{Arc, LazyLock, Mutex};
use std::thread::available_parallelism;
use std::time::Instant;

/// In `Board::state`: helpers may join. The bits below count the helpers inside.
const OPEN: usize = 1 << 8;
/// The bits from here count the jobs.
const NEXT_JOB: usize = OPEN << 1;

pub(super) struct Crew {
    most: usize,
    birth: Birth,
    /// Held by the one caller whose job is on the board.
    busy: AtomicBool,
    /// Only the holder of `busy` locks it. It is `None` if the system would not start threads.
    pool: Mutex<Option<(ThreadPool, Vec<Ending>)>>,
    /// The caller and the pool's threads, or 0 before those are started.
    started: AtomicUsize,
    board: Arc<Board>,
}

#[derive(Default)]
#[repr(align(128))]
struct Board {
    state: AtomicUsize,
    /// Valid while the board is open or a helper is inside.
    job: AtomicPtr<Job<'static>>,
    /// Helpers that are awake or being woken, and how many should be.
    awake: AtomicUsize,
    wanted: AtomicUsize,
}

struct Job<'a> {
    task: &'a (dyn Fn(Range<usize>) + Sync),
    units: usize,
    grain: usize,
    /// Each thread starts on its own share, so a repeated copy finds its data in that core's cache.
    shares: &'a [Share],
}

#[derive(Default)]
#[repr(align(128))]
struct Share {
    next: AtomicUsize,
    end: usize,
}

impl Crew {
    pub fn new(most: usize) -> Self {
        Self {
            most: most.clamp(1, MAX_THREADS),
            birth: Birth::now(),
            busy: AtomicBool::new(false),
            pool: Mutex::default(),
            started: AtomicUsize::new(0),
            board: Arc::default(),
        }
    }

    pub fn shared() -> Arc<Self> {
        static SHARED: LazyLock<Arc<Crew>> = LazyLock::new(|| Arc::new(Crew::new(MAX_THREADS)));
        SHARED.clone()
    }

    /// The caller and its helpers.
    pub fn threads(&self) -> usize {
        if self.birth.is_inherited() {
            return 1;
        }
        // Helpers inherit the cores of the thread that starts them, so its allowance counts.
        thread_local!(static ALLOWED: usize = available_parallelism().map_or(1, usize::from));
        match self.started.load(Relaxed) {
            0 => ALLOWED.with(|allowed| self.most.min(*allowed)),
            started => started,
        }
    }

    /// Lets its threads end. The next job that wants them starts others.
    pub fn dismiss(&self) {
        if !self.birth.is_inherited() {
            spin_until(|| (!self.busy.swap(true, Acquire)).then_some(()));
            *lock(&self.pool) = None;
            self.started.store(0, Relaxed);
            self.busy.store(false, Release);
        }
    }

    /// Calls `task` on disjoint ranges that cover `0..units`, each a multiple of `grain` except
    /// the last. All calls have returned when this does.
    pub fn share(
        &self,
        units: usize,
        grain: usize,
        wake: bool,
        task: &(dyn Fn(Range<usize>) + Sync),
    ) {
        let board = &*self.board;
        let helped = units > grain && (wake || board.awake.load(Relaxed) > 0);
        let threads = if helped { self.threads() } else { 1 };
        if threads == 1 {
            return task(0..units);
        }
        // While another caller has the crew, this one works alone.
        let mut first = 0;
        while self.busy.load(Relaxed) || self.busy.swap(true, Acquire) {
            if units - first * grain <= 2 * grain {
                return task(first * grain..units);
            }
            task(first * grain..(first + 1) * grain);
            first += 1;
        }
        let tasks = units.div_ceil(grain) - first;
        let count = threads.min(tasks);
        let shares: [_; MAX_THREADS] = std::array::from_fn(|i| Share {
            next: AtomicUsize::new(first + tasks * i / count),
            end: first + tasks * (i + 1) / count,
        });
        let job = Job { task, units, grain, shares: &shares[..count] };
        let _posted = Posted::new(self, &job);
        if wake {
            self.wake(threads, count - 1);
        }
        job.work(0);
    }

    /// Its caller holds `busy`.
    fn wake(&self, threads: usize, wanted: usize) {
        let mut pool = lock(&self.pool);
        if self.started.load(Relaxed) == 0 {
            *pool = Self::start(threads - 1);
            self.started.store(if pool.is_some() { threads } else { 1 }, Relaxed);
        }
        self.board.wanted.store(wanted, Relaxed);
        if let Some((pool, _)) = pool.as_ref().filter(|_| self.board.enlist()) {
            let board = self.board.clone();
            pool.spawn(move || help(&board));
        }
    }

    fn start(helpers: usize) -> Option<(ThreadPool, Vec<Ending>)> {
        let mut threads = Vec::new();
        let builder = ThreadPoolBuilder::new().num_threads(helpers).spawn_handler(|helper| {
            let name = format!("pitchline-{}", helper.index());
            Ending::spawn(name, || helper.run()).map(|thread| threads.push(thread))
        });
        Some((builder.build().ok()?, threads))
    }
}

impl Drop for Crew {
    fn drop(&mut self) {
        if self.birth.is_inherited() {
            // Its threads are gone, and may have held its locks.
            std::mem::forget(std::mem::take(&mut self.pool));
        }
    }
}

/// A job on the board. Dropping this takes it down, and waits for the helpers inside.
struct Posted<'a>(&'a Crew);

impl<'a> Posted<'a> {
    fn new(crew: &'a Crew, job: &'a Job<'a>) -> Self {
        crew.board.job.store(std::ptr::from_ref(job).cast_mut().cast(), Relaxed);
        crew.board.state.fetch_add(NEXT_JOB + OPEN, Release);
        Self(crew)
    }
}

impl Drop for Posted<'_> {
    fn drop(&mut self) {
        let state = &self.0.board.state;
        state.fetch_sub(OPEN, Relaxed);
        spin_until(|| state.load(Acquire).is_multiple_of(OPEN).then_some(()));
        self.0.busy.store(false, Release);
    }
}

impl Board {
    /// Counts one more helper as awake, if one is wanted.
    fn enlist(&self) -> bool {
        let wanted = self.wanted.load(Relaxed);
        self.awake
            .fetch_update(Relaxed, Relaxed, |awake| (awake < wanted).then_some(awake + 1))
            .is_ok()
    }
}

/// A helper, from waking to sleeping.
fn help(board: &Arc<Board>) {
    for _ in (0..FAN_OUT).take_while(|_| board.enlist()) {
        let board = board.clone();
        rayon_core::spawn(move || help(&board));
    }
    let seat = rayon_core::current_thread_index().map_or(0, |index| index + 1);
    let mut done = None;
    loop {
        let idle_since = Instant::now();
        let is_new = |state: usize| state & OPEN != 0 && Some(state / NEXT_JOB) != done;
        let found = spin_until(|| {
            let found = is_new(board.state.load(Relaxed));
            (found || idle_since.elapsed() > LINGER).then_some(found)
        });
        if !found {
            break;
        }
        let state = board.state.fetch_add(1, Acquire);
        if state & OPEN != 0 {
            // SAFETY: we were counted while the board was open, so `Posted` outlives our leaving,
            // and the job outlives that.
            unsafe { &*board.job.load(Relaxed) }.work(seat);
            done = Some(state / NEXT_JOB);
        }
        board.state.fetch_sub(1, Release);
    }
    board.awake.fetch_sub(1, Relaxed);
}

impl Job<'_> {
    fn work(&self, seat: usize) {
        let (before, from) = self.shares.split_at(seat % self.shares.len());
        for share in from.iter().chain(before) {
            while share.next.load(Relaxed) < share.end {
                let task = share.next.fetch_add(1, Relaxed);
                if task < share.end {
                    (self.task)(task * self.grain..self.units.min((task + 1) * self.grain));
                }
            }
        }
    }
}

/// Spins, and now and then offers the core to a thread that has real work.
fn spin_until<R>(mut ready: impl FnMut() -> Option<R>) -> R {
    loop {
        for _ in 0..SPINS {
            if let Some(result) = ready() {
                return result;
            }
            std::hint::spin_loop();
        }
        std::thread::yield_now();
    }
}
