//! What is on this machine.

use crate::report;
use pitchline::sys;
use pitchline::{Device, DeviceInfo};
use serde_json::{Value, json};

pub fn run(device: &Device) -> Value {
    let driver = sys::driver();
    let failed = driver.map_or_else(|error| &error.attempts[..], |driver| driver.passed_over());
    let outcomes = failed.iter().map(|it| (it.path.as_path(), it.failure.to_string()));
    let outcomes = outcomes.chain(driver.map(|driver| (driver.path(), "in use".into())));
    let library = |(path, outcome): (&std::path::Path, _)| json!({ "path": path.to_string_lossy(), "outcome": outcome });

    let mut all = Device::enumerate().unwrap_or_default();
    all.push(Device::cpu().info().clone());
    let mut report = report::about(device);
    report["cuda_libraries"] = outcomes.map(library).collect();
    report["devices"] = all.iter().map(describe).collect();
    report
}

fn describe(info: &DeviceInfo) -> Value {
    json!({
        "id": info.id.to_string(),
        "name": info.name,
        "memory_bytes": info.total_memory,
        "cuda": info.driver_version.map(|(major, minor)| format!("{major}.{minor}")),
        "uuid": info.uuid,
        "capabilities": Vec::from_iter(info.capabilities.iter_names().map(|(name, _)| name)),
    })
}
