//! Where the driver library may be.

use std::env;
use std::path::{Path, PathBuf};

const NAME: &str = "libcuda.so.1";
/// Usually a link to `NAME`, or the toolkit's stub.
const DEVELOPMENT_NAME: &str = "libcuda.so";

const FOLDERS: [&str; 8] = [
    "/usr/lib/x86_64-linux-gnu",
    "/usr/lib/aarch64-linux-gnu",
    "/usr/lib64",
    "/usr/local/nvidia/lib64",           // containers
    "/usr/lib/wsl/lib",                  // WSL
    "/run/opengl-driver/lib",            // NixOS
    "/usr/lib/aarch64-linux-gnu/nvidia", // Jetson
    "/usr/lib/aarch64-linux-gnu/tegra",  // older Jetson
];

/// The libraries to try, in order.
pub(super) fn candidates() -> Vec<PathBuf> {
    let named = env::var_os("PITCHLINE_CUDA_LIBRARY").unwrap_or_default();
    let named = named.to_str().map_or(&*named, |text| text.trim().as_ref());
    if !named.is_empty() {
        vec![named.into()]
    } else if cfg!(windows) {
        let root = env::var_os("SystemRoot").unwrap_or(r"C:\Windows".into());
        vec![Path::new(&root).join(r"System32\nvcuda.dll")]
    } else {
        let path = env::var_os("LD_LIBRARY_PATH");
        unix(path.iter().flat_map(env::split_paths).collect())
    }
}

fn unix(library_path: Vec<PathBuf>) -> Vec<PathBuf> {
    let (mut folders, relative): (Vec<_>, Vec<_>) =
        library_path.into_iter().partition(|dir| dir.is_absolute());
    folders.extend(FOLDERS.map(PathBuf::from));
    // The system's search follows an empty or relative entry into the working directory.
    let system = |name: &str| {
        let planted = relative.iter().any(|dir| dir.join(name).exists());
        (!planted).then(|| PathBuf::from(name))
    };
    // Folders are listed as well, because the system's search stops at a stub.
    let listed = folders.iter().map(|dir| dir.join(NAME));
    let all = system(NAME).into_iter().chain(listed);
    all.chain(system(DEVELOPMENT_NAME)).collect()
}

/// The file behind a loaded library, which the system's search may have chosen.
#[cfg(unix)]
pub(super) fn file_of(library: &libloading::Library) -> Option<PathBuf> {
    use std::ffi::{CStr, OsStr, c_void};
    use std::os::unix::ffi::OsStrExt;

    // SAFETY: the symbol is only used as an address. `Dl_info` is plain data, and the name that
    // `dladdr` puts in it lives as long as the library.
    unsafe {
        let address = *library.get::<*const c_void>("cuInit").ok()?;
        let mut info: libc::Dl_info = std::mem::zeroed();
        let found = libc::dladdr(address, &mut info) != 0 && !info.dli_fname.is_null();
        found.then(|| OsStr::from_bytes(CStr::from_ptr(info.dli_fname).to_bytes()).into())
    }
}

#[cfg(not(unix))]
pub(super) fn file_of(_: &libloading::Library) -> Option<PathBuf> {
    None
}

#[cfg(unix)]
#[test]
fn each_platforms_folder_is_tried_after_the_systems_search() {
    let paths = unix(vec!["/opt/cuda".into(), "relative".into()]);
    assert_eq!(paths[..2], ["libcuda.so.1", "/opt/cuda/libcuda.so.1"].map(PathBuf::from));
    for folder in ["wsl/lib", "opengl-driver/lib", "gnu/nvidia", "gnu/tegra"] {
        let file = format!("{folder}/libcuda.so.1");
        assert!(paths.iter().any(|path| path.to_string_lossy().ends_with(&file)));
    }
    assert!(!paths.iter().any(|path| path.starts_with("relative")));
}
