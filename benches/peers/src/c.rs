//! Times the C interface, through its shared library, beside the same calls from Rust.

use crate::Result;
use crate::table::Table;
use crate::timer::Timer;
use crate::verify::{Element, gather, gives};
use crate::views::{Case, random};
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

fn ok(status: c_int) {
    assert_eq!(status, 0);
}

/// A view's data on a device that was opened through C, and the calls on it.
pub struct Twin<'a> {
    c: &'a Interface,
    device: Handle,
    stream: Handle,
    strided: View,
    dense: View,
    /// The same as `strided`, in the caller's memory.
    on_host: View,
    bytes: usize,
}

impl<'a> Twin<'a> {
    /// `expected` is the view of `data`. Each call but `write` is held to it.
    pub fn new<T: Pod>(
        c: &'a Interface,
        like: &Device,
        case: &'a Case,
        data: &'a [T],
        expected: &[T],
    ) -> Result<Self> {
        let (layout, name) = (&case.layout, CString::new(like.info().id.to_string())?);
        let (shape, len, element) = (layout.shape(), data.len(), case.element);
        let shaped = |strides, offset| {
            View(null_mut(), null_mut(), element, shape.len(), shape.as_ptr(), strides, offset)
        };
        let (strided, dense) =
            (shaped(layout.strides().as_ptr(), layout.offset()), shaped(null(), 0));
        let on_host = View { 1: data.as_ptr().cast_mut().cast(), ..strided };
        let (device, stream, bytes) = (null_mut(), null_mut(), case.bytes());
        let mut it = Self { c, device, stream, strided, dense, on_host, bytes };
        // SAFETY: each view is true, and a source is only read.
        unsafe {
            ok((c.device_open)(name.as_ptr(), null(), &mut it.device));
            ok((c.stream_new)(it.device, &mut it.stream));
            let all = View(null_mut(), it.on_host.1, element, 1, &len, null(), 0);
            ok((c.upload)(it.device, &all, &mut it.strided.0));
            ok((c.upload)(it.device, &it.strided, &mut it.dense.0));
        }
        let expected: &[u8] = bytemuck::cast_slice(expected);
        let through_dense = |fill: fn(&Self), out: &mut [u8]| {
            it.copy(&it.dense, &it.host(out));
            fill(&it);
            it.copy(&it.host(out), &it.dense);
        };
        type Read<'a> = &'a dyn Fn(&mut [u8]);
        let fetch =
            |buffer, out: &mut [u8]| it.copy(&it.host(out), &View { 0: buffer, ..it.dense });
        let reads: [Read<'_>; 5] = [
            &|out| it.read_into(out),
            &|out| it.read(|buffer| fetch(buffer, out)),
            &|out| it.upload(|buffer| fetch(buffer, out)),
            &|out| through_dense(Self::on_device, out),
            &|out| through_dense(Self::on_a_stream, out),
        ];
        let right = reads.iter().all(|read| gives(expected, read));
        if right { Ok(it) } else { Err(format!("{}: wrong bytes through C", case.name).into()) }
    }

    fn host(&self, data: &mut [u8]) -> View {
        assert_eq!(data.len(), self.bytes);
        View { 0: null_mut(), 1: data.as_mut_ptr(), ..self.dense }
    }

    fn copy(&self, dst: &View, src: &View) {
        // SAFETY: each view is one of ours, or of a slice that is still borrowed.
        ok(unsafe { (self.c.copy)(dst, src) });
    }

    pub fn read(&self, look: impl FnOnce(Handle)) {
        // SAFETY: the view is true.
        self.with_new(|result| unsafe { (self.c.read)(&self.strided, result) }, look);
    }

    pub fn upload(&self, look: impl FnOnce(Handle)) {
        // SAFETY: the view is true, and its data is borrowed.
        self.with_new(
            |result| unsafe { (self.c.upload)(self.device, &self.on_host, result) },
            look,
        );
    }

    fn with_new(&self, make: impl FnOnce(&mut Handle) -> c_int, look: impl FnOnce(Handle)) {
        let mut result = null_mut();
        ok(make(&mut result));
        look(result);
        // SAFETY: the call has made it, and it is freed once.
        unsafe { (self.c.buffer_free)(result) };
    }

    pub fn read_into(&self, out: &mut [u8]) {
        self.copy(&self.host(out), &self.strided);
    }

    pub fn write(&self, data: &mut [u8]) {
        self.copy(&self.strided, &self.host(data));
    }

    pub fn on_device(&self) {
        self.copy(&self.dense, &self.strided);
    }

    fn on_a_stream(&self) {
        let mut pending = null_mut();
        // SAFETY: the views are true, and the wait frees the handle.
        unsafe {
            ok((self.c.copy_async)(self.stream, &self.dense, &self.strided, &mut pending));
            ok((self.c.pending_wait)(pending));
        }
    }
}

impl Drop for Twin<'_> {
    fn drop(&mut self) {
        // SAFETY: the handles are this value's.
        unsafe {
            [self.strided.0, self.dense.0].into_iter().for_each(|it| (self.c.buffer_free)(it));
            (self.c.stream_free)(self.stream);
            (self.c.device_free)(self.device);
        }
    }
}

/// Each call, in either language, starts from a shape and strides.
pub fn measure<T: Element>(
    device: &Device,
    c: &Interface,
    case: &Case,
    timer: &mut Timer,
    table: &mut Table,
) -> Result<()> {
    let (layout, data) = (&case.layout, random::<T>(case.span()));
    let twin = Twin::new(c, device, case, &data, &gather(&data, layout))?;
    let (buffer, mut dense, stream) =
        (device.upload(&data)?, device.zeros::<T>(layout.len())?, device.stream()?);
    let mut race = |call, rust: &mut dyn FnMut(&mut [u8]), c: &dyn Fn(&mut [u8])| {
        // A clock's step is a good part of the smallest calls.
        let repeats = if case.bytes() <= 4096 { 16 } else { 1 };
        let rust = &mut |out: &mut [u8]| (0..repeats).for_each(|_| rust(out));
        let c = &mut |out: &mut [u8]| (0..repeats).for_each(|_| c(out));
        let times = timer.race(case.bytes(), &mut [("pitchline", rust), ("C", c)]);
        let [rust, c] = [0, 1].map(|i| times[i].1 / f64::from(repeats));
        table.add_all(call, &case.name, vec![("pitchline", rust), ("C", c), ("ns more", c)]);
    };
    let view = || {
        buffer
            .view(Layout::new(layout.shape(), layout.strides(), layout.offset()).unwrap())
            .unwrap()
    };
    race("read", &mut |_| drop(view().read().unwrap()), &|_| twin.read(drop));
    race(
        "read_into",
        &mut |out| view().read_into(bytemuck::cast_slice_mut(out)).unwrap(),
        &|out| twin.read_into(out),
    );
    let rust = &mut |_: &mut [u8]| {
        let mut dst = dense.view_mut(Layout::dense(layout.shape()).unwrap()).unwrap();
        stream.copy(&mut dst, &view()).unwrap().wait().unwrap()
    };
    race("stream copy", rust, &|_| twin.on_a_stream());
    Ok(())
}
