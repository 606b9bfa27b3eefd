//! Verified copies over every route.

use crate::sample::Sample;
use crate::{Result, report};
use pitchline::{Capabilities, Device, DeviceId, Direction, Route, Transfers};
use serde_json::{Value, json};

/// One for the driver's own staging, one for a kernel across the link, and one for chunks.
const SIZES: [usize; 3] = [5 << 10, 300 << 10, 5 << 20];

pub fn run(device: &Device) -> Result<Value> {
    // Restricted twins take the routes that the device would fall back to.
    let (id, builder) = (device.info().id, Device::builder);
    let mut devices = vec![device.clone()];
    if !device.is_cpu() {
        for builder in [builder().dma_only(true), builder().pinned_limit(0)] {
            devices.push(builder.named(&id.to_string())?);
        }
    }
    let mut peers = vec![Device::cpu()];
    if let DeviceId::Cuda(_) = id {
        let others = Device::enumerate()?
            .into_iter()
            .filter(|it| it.id != id && matches!(it.id, DeviceId::Cuda(_)));
        peers.extend(others.filter_map(|it| builder().named(&it.id.to_string()).ok()));
    }

    let samples = SIZES.map(Sample::usual).into_iter().collect::<Result<Vec<_>>>()?;
    let samples: Vec<_> = samples.iter().flatten().collect();
    let (bar, mut failures) = (report::progress(samples.len()), Vec::new());
    for (seed, sample) in bar.wrap_iter(samples.iter().enumerate()) {
        for (i, device) in devices.iter().enumerate() {
            let wrong =
                wrong_calls(device, if i == 0 { &peers } else { &[] }, sample, 3 * seed + i)?;
            let failure =
                |call| json!({ "call": call, "layout": sample.name, "bytes": sample.layout.len() });
            failures.extend(wrong.into_iter().map(failure));
        }
    }

    let mut routes: Vec<(Direction, Route, Transfers)> = Vec::new();
    for (direction, route, more) in devices.iter().flat_map(|device| device.stats().routes) {
        match routes.iter_mut().find(|row| (row.0, row.1) == (direction, route)) {
            Some((.., all)) => {
                (all.copies, all.bytes) = (all.copies + more.copies, all.bytes + more.bytes)
            }
            None => routes.push((direction, route, more)),
        }
    }
    let row = |(direction, route, all): &(Direction, Route, Transfers)| json!({ "direction": format!("{direction:?}"), "route": format!("{route:?}"), "copies": all.copies, "bytes": all.bytes });
    let mut report = report::about(device);
    report["passed"] = failures.is_empty().into();
    report["wrong_copies"] = failures.into();
    report["routes"] = routes.iter().map(row).collect();
    Ok(report)
}

/// The names of the calls that give a wrong byte.
fn wrong_calls(
    device: &Device,
    peers: &[Device],
    sample: &Sample,
    seed: usize,
) -> Result<Vec<&'static str>> {
    let (data, layout, stream) = (sample.data(seed)?, || sample.layout.clone(), device.stream()?);
    let buffer = device.upload(&data)?;
    let view = buffer.view(layout())?;
    let (pinned, slice) = (view.read()?, view.to_vec()?);
    let mut reads = vec![
        ("read", pinned.to_vec()),
        ("to_vec", slice.clone()),
        ("read on a stream", stream.read(&view)?.wait()?.to_vec()),
        ("read_many", device.read_many(&[view.clone(), view.clone(), view.clone()])?[2].to_vec()),
        ("on the device", view.to_buffer(device)?.to_vec()?),
    ];
    for peer in peers {
        reads.push((
            "through another device",
            view.to_buffer(peer)?.as_view().to_buffer(device)?.to_vec()?,
        ));
    }
    if !peers.is_empty() && device.info().capabilities.contains(Capabilities::MAPPING) {
        let mut mapped = device.mapped(view.len())?;
        mapped.copy_from(&view)?;
        reads.push(("to mapped memory", mapped.to_vec()?));
    }
    let mut wrong: Vec<_> =
        reads.iter().filter(|(_, dense)| !sample.gives(&data, dense)).map(|it| it.0).collect();

    // Written back over zeros, the view has its bytes and the gaps have none.
    let nonzero = |bytes: &[u8]| bytes.iter().filter(|&&byte| byte != 0).count();
    for (call, source) in [
        ("write from pinned memory", Some(&*pinned)),
        ("write", Some(&slice)),
        ("write on a stream", None),
    ] {
        let mut buffer = device.zeros(data.len())?;
        match source {
            Some(source) => buffer.view_mut(layout())?.write(source)?,
            None => drop(stream.write(&mut buffer.view_mut(layout())?, slice.clone())?),
        }
        let all = buffer.to_vec()?;
        wrong.extend(
            (!sample.gives(&all, &slice) || nonzero(&all) != nonzero(&slice)).then_some(call),
        );
    }
    Ok(wrong)
}
