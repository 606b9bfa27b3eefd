//! What the test programs share.
#![allow(dead_code)] // Each uses a part.

pub mod fake;
#[cfg(feature = "wgpu")]
pub mod wgpu;

use pitchline::Layout;
use std::env;
use std::process::Command;

/// Runs `body` in a new process with these variables, where it must pass and print no errors.
///
/// The driver is loaded once per process, so each setting of it needs its own. The child is this
/// test again, and runs only the body with the same variables.
pub fn isolated(variables: &[(&str, &str)], body: impl FnOnce()) {
    const MARK: &str = "PITCHLINE_TEST_CHILD";
    let mark = format!("{variables:?}");
    if let Ok(wanted) = env::var(MARK) {
        if wanted == mark {
            body();
            println!("{MARK} ran");
        }
        return;
    }
    let thread = std::thread::current();
    let output = Command::new(env::current_exe().unwrap())
        .args(["--exact", "--include-ignored", "--nocapture", thread.name().unwrap()])
        .env_remove("PITCHLINE_DEVICE")
        .envs(variables.iter().copied())
        .env(MARK, &mark)
        .output()
        .unwrap();
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
    let passed =
        output.status.success() && stderr.is_empty() && stdout.contains(&format!("{MARK} ran"));
    assert!(passed, "with {mark}: {}\n{stdout}\n{stderr}", output.status);
}

/// Whether `body` gives true in a forked child. It must take no lock of the test harness.
#[cfg(unix)]
pub fn in_forked_child(body: impl FnOnce() -> bool) -> bool {
    let mut status = -1;
    // SAFETY: the child leaves by `_exit`, and the pointer is to a local.
    unsafe {
        match libc::fork() {
            0 => libc::_exit(i32::from(!body())),
            child => libc::waitpid(child, &mut status, 0),
        }
    };
    status == 0
}

/// The bytes that the process has mapped, and those that are resident.
pub fn memory_in_use() -> [usize; 2] {
    let pages = std::fs::read_to_string("/proc/self/statm").unwrap();
    [0, 1].map(|field| 4096 * pages.split(' ').nth(field).unwrap().parse::<usize>().unwrap())
}

/// Whether `condition` holds within ten seconds.
pub fn eventually(condition: impl Fn() -> bool) -> bool {
    (0..10_000).any(|_| {
        condition() || {
            std::thread::sleep(std::time::Duration::from_millis(1));
            false
        }
    })
}

/// The position of each element, in row-major order: the naive loop that everything is held to.
pub fn positions(layout: &Layout) -> impl Iterator<Item = usize> {
    (0..layout.len()).map(|mut index| {
        let mut position = layout.offset() as isize;
        for (&len, &stride) in layout.shape().iter().zip(layout.strides()).rev() {
            position += (index % len) as isize * stride;
            index /= len;
        }
        position as usize
    })
}

pub fn layout(shape: &[usize], strides: &[isize], offset: usize) -> Layout {
    Layout::new(shape, strides, offset).unwrap()
}

/// 0, 1, 2, …
pub fn counting(len: usize) -> Vec<u32> {
    (0..len as u32).collect()
}

/// Asserts that a result is an error of this pattern.
#[macro_export]
macro_rules! assert_error {
    ($result:expr, $pattern:pat $(if $guard:expr)?) => {
        match $result.map(drop) {
            Err($pattern) $(if $guard)? => {}
            other => panic!("expected {}, got {other:?}", stringify!($pattern)),
        }
    };
}
