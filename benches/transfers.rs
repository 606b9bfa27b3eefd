//! Each transfer call on each view, on `Device::auto()`. `benches/peers` adds the comparisons.

mod views;

use criterion::{Criterion, Throughput};
use pitchline::{Device, Pod};
use std::time::Duration;
use views::Case;

fn measure<T: Pod>(criterion: &mut Criterion, device: &Device, case: &Case) {
    let mut group = criterion.benchmark_group(&case.name);
    group.throughput(Throughput::Bytes(case.bytes() as u64));
    let mut buffer = device.upload(&views::random::<T>(case.span())).unwrap();
    let mut view = buffer.view_mut(case.layout.clone()).unwrap();
    let source = view.as_view();
    let (pinned, mut slice) = (source.read().unwrap(), source.to_vec().unwrap());
    let mut dense = device.zeros(slice.len()).unwrap();

    group.bench_function("read", |b| b.iter(|| source.read().unwrap()));
    group.bench_function("read_into", |b| b.iter(|| source.read_into(&mut slice).unwrap()));
    group.bench_function("to_vec", |b| b.iter(|| source.to_vec().unwrap()));
    group.bench_function("on_device", |b| b.iter(|| dense.copy_from(&source).unwrap()));
    group.bench_function("write", |b| b.iter(|| view.write(&slice).unwrap()));
    group.bench_function("write_pinned", |b| b.iter(|| view.write(&pinned).unwrap()));
}

fn main() {
    let mut criterion = Criterion::default()
        .sample_size(20)
        .warm_up_time(Duration::from_millis(100))
        .measurement_time(Duration::from_millis(500))
        .configure_from_args();
    let device = Device::auto();
    for case in views::all() {
        with_element!(case, measure(&mut criterion, &device, &case));
    }
    criterion.final_summary();
}
