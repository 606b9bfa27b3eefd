//! Opens and initialises the driver library, once.

use super::{Api, CUresult, CallError, search};
use std::error::Error as _;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

/// CUDA 11.4.
const OLDEST_VERSION: i32 = 11040;

/// An initialised driver. It derefs to its functions, and is never unloaded.
pub struct Driver {
    api: Api,
    path: PathBuf,
    version: i32,
    passed_over: Vec<Attempt>,
    _library: libloading::Library,
}

/// No driver is usable.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct LoadError {
    /// Each library that was tried, in order.
    pub attempts: Vec<Attempt>,
}

/// A library that was tried.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Attempt {
    /// Its file, or the name that was asked for if it did not open.
    pub path: PathBuf,
    /// What came of it.
    pub failure: Failure,
}

/// Why a library is not usable.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Failure {
    /// The system could not load it, for this reason.
    #[error("{0}")]
    Open(String),
    /// It loaded, but did not initialise.
    #[error(transparent)]
    Init(#[from] CallError),
    /// It has this version, which is below 11.4.
    #[error("it supports CUDA {}.{}, and 11.4 is needed; update the driver", .0 / 1000, .0 % 1000 / 10)]
    TooOld(i32),
}

/// The process's driver. The first call searches for it; the outcome is kept.
///
/// `PITCHLINE_CUDA_LIBRARY` names the only library to try.
pub fn driver() -> Result<&'static Driver, &'static LoadError> {
    static DRIVER: OnceLock<Result<Driver, LoadError>> = OnceLock::new();
    DRIVER.get_or_init(find).as_ref()
}

fn find() -> Result<Driver, LoadError> {
    let mut attempts = Vec::new();
    for path in search::candidates() {
        let attempt = match open(path) {
            Ok(driver) => return Ok(Driver { passed_over: attempts, ..driver }),
            Err(attempt) => attempt,
        };
        let last = attempt.failure.is_from_a_driver();
        if !attempts.contains(&attempt) {
            attempts.push(attempt);
        }
        if last {
            break;
        }
    }
    Err(LoadError { attempts })
}

fn open(path: PathBuf) -> Result<Driver, Attempt> {
    // SAFETY: this runs the initialisers of the system's driver, or of a library the user named.
    let library = unsafe { libloading::Library::new(&path) }.map_err(|error| {
        let why = error.source().unwrap_or(&error).to_string();
        let why = why.trim_start_matches(&format!("{}: ", path.display()));
        Attempt { failure: Failure::Open(why.into()), path: path.clone() }
    })?;
    let path = search::file_of(&library).unwrap_or(path);
    // SAFETY: a library of this name has the driver's ABI, and `Driver` keeps it loaded.
    let api = unsafe { Api::resolve(&library) };
    match initialise(&api) {
        Ok(version) => {
            Ok(Driver { api, path, version, passed_over: Vec::new(), _library: library })
        }
        Err(failure) => {
            if failure.is_from_a_driver() {
                // It may have started threads or registered exit handlers.
                std::mem::forget(library);
            }
            Err(Attempt { path, failure })
        }
    }
}

fn initialise(api: &Api) -> Result<i32, Failure> {
    let mut version = 0;
    // SAFETY: the flags must be 0, and the pointer is to a local.
    unsafe {
        api.cuInit(0)?;
        api.cuDriverGetVersion(&mut version)?;
    }
    match version {
        OLDEST_VERSION.. => Ok(version),
        _ => Err(Failure::TooOld(version)),
    }
}

impl Driver {
    /// The library's file.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The libraries that were tried before it.
    pub fn passed_over(&self) -> &[Attempt] {
        &self.passed_over
    }

    /// The newest CUDA version it supports, as 1000 × major + 10 × minor.
    pub fn version(&self) -> i32 {
        self.version
    }
}

impl std::ops::Deref for Driver {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.api
    }
}

impl Failure {
    /// Whether a real driver answered. The search ends there: two must not share a process.
    fn is_from_a_driver(&self) -> bool {
        match self {
            Self::Open(_) => false,
            Self::Init(error) => !matches!(
                error.status,
                CUresult::CUDA_ERROR_STUB_LIBRARY | CUresult::CUDA_ERROR_NOT_FOUND
            ),
            Self::TooOld(_) => true,
        }
    }
}

impl fmt::Display for LoadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = |it: &Attempt| format!("{}: {}", it.path.display(), it.failure);
        let opened = self.attempts.iter().filter(|it| !matches!(it.failure, Failure::Open(_)));
        let found: Vec<_> = opened.map(text).collect();
        if !found.is_empty() {
            return write!(f, "the CUDA driver is not usable: {}", found.join("; "));
        }
        f.write_str("no CUDA driver was found; install NVIDIA's driver or set ")?;
        f.write_str("PITCHLINE_CUDA_LIBRARY to its library")?;
        self.attempts.iter().try_for_each(|it| write!(f, "\n  {}", text(it)))
    }
}
