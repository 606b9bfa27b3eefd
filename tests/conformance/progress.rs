//! Watching and cancelling long copies.

use crate::common::{counting, fake, layout, positions};
use crate::{Target, assert_error};
use pitchline::{Error, Progress, View};
use std::ops::ControlFlow::{self, Break, Continue};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Mutex;

const SIDE: usize = 3000;
const TOTAL: usize = 4 * SIDE * SIDE;

pub fn every_byte_is_reported(target: Target) {
    let (device, seen) = (target.device(), Mutex::new(Vec::new()));
    let record = |Progress { done, total, .. }| {
        // The callback may use the device.
        assert_eq!(device.upload(&[total]).unwrap().to_vec().unwrap(), [TOTAL]);
        seen.lock().unwrap().push(done);
        if done < total { Continue(()) } else { Break(()) }
    };
    let assert_reported = || {
        let seen = std::mem::take(&mut *seen.lock().unwrap());
        assert!(seen.len() > 2 && seen.is_sorted() && seen.ends_with(&[TOTAL]), "{seen:?}");
    };
    let (data, turned) = (counting(SIDE * SIDE), layout(&[SIDE, SIDE], &[1, SIDE as isize], 0));
    let source = View::new(&data, turned.clone()).unwrap().with_progress(&record);
    let buffer = source.to_buffer(&device).unwrap();
    assert_reported();
    assert!(buffer.to_vec().unwrap().into_iter().eq(positions(&turned).map(|at| at as u32)));
    let back = buffer.view(turned).unwrap().with_progress(&record);
    assert!(back.to_vec().unwrap() == data);
    assert_reported();
    assert!(*back.read().unwrap() == data);
    assert_reported();
}

pub fn a_stopped_copy_touches_nothing_more(target: Target) {
    let (device, data) = (target.device(), counting(SIDE * SIDE));
    let buffer = device.upload(&data).unwrap();
    let cancel = |_| Break(());
    let panic = |_| -> ControlFlow<()> { resume_unwind(Box::new(7)) };
    let (mut cancelled, mut unwound) = (vec![0; data.len()], vec![0; data.len()]);

    let result = buffer.as_view().with_progress(&cancel).read_into(&mut cancelled);
    let Err(Error::Cancelled { done, total: TOTAL }) = result else { panic!("{result:?}") };
    let read = || buffer.as_view().with_progress(&panic).read_into(&mut unwound);
    assert_eq!(catch_unwind(AssertUnwindSafe(read)).unwrap_err().downcast_ref(), Some(&7));
    let upload = View::from_slice(&data).unwrap().with_progress(&cancel).to_buffer(&device);
    assert_error!(upload, Error::Cancelled { .. });
    if let Target::Fake(_) = target {
        assert_eq!(fake::ledger().pending, 0);
    }

    assert!(buffer.to_vec().unwrap() == data);
    for out in [cancelled, unwound] {
        let (arrived, rest) = out.split_at(done / 4);
        assert!(data.starts_with(arrived) && !rest.is_empty() && rest.iter().all(|&old| old == 0));
    }
    drop(buffer);
    assert_eq!((device.stats().device.live, device.stats().pinned.live), (0, 0));
}

pub fn steps_are_whole_elements_and_count_repeats(target: Target) {
    let (device, data) = (target.device(), vec![[1u32; 3]; 3_000_000]);
    let cancel = |_| Break(());
    for strides in [[3000, 1], [0, 1]] {
        let mut buffer = device.zeros(data.len()).unwrap();
        let source = View::new(&data, layout(&[1000, 3000], &strides, 0)).unwrap();
        assert_error!(buffer.copy_from(&source.with_progress(&cancel)), Error::Cancelled { .. });
        assert!(buffer.read().unwrap().iter().all(|element| [[0; 3], [1; 3]].contains(element)));
    }
}
