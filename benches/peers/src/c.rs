//! Times the C interface, through its shared library, beside the same calls from Rust.

use crate::table::Table;
use crate::timer::Timer;
use crate::views::{Case, random};
use crate::{Result, gather};
use libloading::Library;
use pitchline::{Device, Layout, Pod};
use std::ffi::{CString, c_char, c_int, c_void};
use std::ptr::{null, null_mut};

type Handle = *mut c_void;

/// A `PitchlineView`.
#[repr(C)]
struct View(Handle, *mut u8, usize, usize, *const usize, *const isize, usize);

macro_rules! interface {
    ($($name:ident($($type:ty),*) $(-> $result:ty)?;)*) => {
        pub struct Interface {
            $($name: unsafe extern "C" fn($($type),*) $(-> $result)?,)*
        }

        impl Interface {
            pub fn load(path: &str) -> Result<Self> {
                // SAFETY: these are the header's types, and the library is never unloaded.
                unsafe {
                    let library = std::mem::ManuallyDrop::new(Library::new(path)?);
                    Ok(Self { $($name: *library.get(concat!("pitchline_", stringify!($name)))?,)* })
                }
            }
        }
    };
}

interface! {
    device_open(*const c_char, *const c_void, &mut Handle) -> c_int;
    stream_new(Handle, &mut Handle) -> c_int;
    upload(Handle, &View, &mut Handle) -> c_int;
    read(&View, &mut Handle) -> c_int;
    copy(&View, &View) -> c_int;
    copy_async(Handle, &View, &View, &mut Handle) -> c_int;
    pending_wait(Handle) -> c_int;
    buffer_free(Handle);
    stream_free(Handle);
    device_free(Handle);
}

/// Each call, in either language, starts from a shape and strides.
pub fn measure<T: Pod + PartialEq>(
    device: &Device,
    c: &Interface,
    case: &Case,
    timer: &mut Timer,
    table: &mut Table,
) -> Result<()> {
    let (layout, mut data) = (&case.layout, random::<T>(case.span()));
    let (shape, span, name) =
        (layout.shape(), data.len(), CString::new(device.info().id.to_string())?);
    let (buffer, mut dense) = (device.upload(&data)?, device.zeros::<T>(layout.len())?);
    let stream = device.stream()?;
    let [mut out, mut slice] = [(); 2].map(|()| vec![T::zeroed(); layout.len()]);
    let ok = |status| assert_eq!(status, 0);
    let [mut opened, mut line, mut source, mut target] = [null_mut(); 4];
    let shaped =
        |buffer, host| View(buffer, host, case.element, shape.len(), shape.as_ptr(), null(), 0);

    // SAFETY: each view is true, and each handle is freed once, after its last use.
    unsafe {
        ok((c.device_open)(name.as_ptr(), null(), &mut opened));
        ok((c.stream_new)(opened, &mut line));
        let all = View(null_mut(), data.as_mut_ptr().cast(), case.element, 1, &span, null(), 0);
        ok((c.upload)(opened, &all, &mut source));
        let src =
            View { 5: layout.strides().as_ptr(), 6: layout.offset(), ..shaped(source, null_mut()) };
        ok((c.upload)(opened, &src, &mut target));
        let dst = shaped(target, null_mut());
        for src in [&src, &dst] {
            out.fill(T::zeroed());
            ok((c.copy)(&shaped(null_mut(), out.as_mut_ptr().cast()), src));
            if out != gather(&data, layout) {
                return Err(format!("{}: wrong bytes through C", case.name).into());
            }
        }

        let host = shaped(null_mut(), out.as_mut_ptr().cast());
        let mut race = |call, rust: &mut dyn FnMut(), c: &mut dyn FnMut(&mut Handle)| {
            // A clock's step is a good part of the smallest calls.
            let repeats = if case.bytes() <= 4096 { 16 } else { 1 };
            let rust = &mut |_: &mut [u8]| (0..repeats).for_each(|_| rust());
            let c = &mut |_: &mut [u8]| (0..repeats).for_each(|_| c(&mut null_mut()));
            let times = timer.race(0, &mut [("pitchline", rust), ("C", c)]);
            let [rust, c] = [0, 1].map(|i| times[i].1 / f64::from(repeats));
            table.add_all(call, &case.name, vec![("pitchline", rust), ("C", c), ("ns more", c)]);
        };
        let view =
            || buffer.view(Layout::new(shape, layout.strides(), layout.offset()).unwrap()).unwrap();
        let flat = || Layout::dense(shape).unwrap();
        race("read", &mut || drop(view().read().unwrap()), &mut |result| {
            ok((c.read)(&src, result));
            (c.buffer_free)(*result);
        });
        race("read_into", &mut || view().read_into(&mut slice).unwrap(), &mut |_| {
            ok((c.copy)(&host, &src))
        });
        let rust = &mut || {
            stream.copy(&mut dense.view_mut(flat()).unwrap(), &view()).unwrap().wait().unwrap()
        };
        race("stream copy", rust, &mut |pending| {
            ok((c.copy_async)(line, &dst, &src, pending));
            ok((c.pending_wait)(*pending));
        });
        [source, target].into_iter().for_each(|buffer| (c.buffer_free)(buffer));
        (c.stream_free)(line);
        (c.device_free)(opened);
    }
    Ok(())
}
