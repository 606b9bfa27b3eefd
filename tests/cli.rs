//! The `pitchline` tool, on the CPU and on the fake driver.

mod common;

use serde_json::Value;
use std::process::{Command, Output};

/// With the fake in this configuration, or with no driver.
fn run(fake: Option<&str>, arguments: &[&str]) -> Output {
    let library = fake.map_or("/nowhere/libcuda.so.1".into(), |_| common::fake::path());
    let mut command = Command::new(env!("CARGO_BIN_EXE_pitchline"));
    command.env("PITCHLINE_CUDA_LIBRARY", library).env("FAKE_CUDA", fake.unwrap_or(""));
    command.env("PITCHLINE_DEVICE", "cuda").env_remove("CUDA_VISIBLE_DEVICES");
    command.args(arguments).output().unwrap()
}

fn json(fake: Option<&str>, arguments: &[&str], code: i32) -> Value {
    let output = run(fake, &[arguments, &["--json"]].concat());
    assert_eq!(output.status.code(), Some(code), "{output:?}");
    serde_json::from_slice(&output.stdout).unwrap()
}

fn column<'a>(rows: &'a Value, name: &str) -> Vec<&'a str> {
    rows.as_array().unwrap().iter().map(|row| row[name].as_str().unwrap()).collect()
}

#[test]
fn info_says_why_there_is_no_gpu() {
    let output = run(None, &["info"]);
    let text = String::from_utf8(output.stdout).unwrap();
    assert!(output.status.success() && text.starts_with("device: cpu"), "{text}");
    assert!(text.contains("install NVIDIA's driver") && text.contains("/nowhere"), "{text}");
    let report = json(Some("init=803"), &["info"], 0);
    assert!(column(&report["cuda_libraries"], "outcome")[0].contains("reboot"), "{report}");
}

#[test]
fn info_lists_the_devices() {
    let report = json(Some("gpus=2"), &["info", "--device", "CUDA:1"], 0);
    assert_eq!(
        (&report["device"], &report["fallback_reason"]),
        (&"cuda:1 (Fake GPU 1)".into(), &Value::Null)
    );
    assert_eq!(column(&report["devices"], "id")[..2], ["cuda:0", "cuda:1"]);
    assert_eq!(column(&report["cuda_libraries"], "outcome"), ["in use"]);
}

#[test]
fn check_takes_every_route() {
    assert_eq!(json(None, &["check"], 0)["passed"], true);
    let report = json(Some("gpus=2"), &["check"], 0);
    for route in ["Dma", "Kernel", "Host", "Scratch", "Ring", "Batch", "Fallback"] {
        assert!(column(&report["routes"], "route").contains(&route), "{route}: {report}");
    }
    assert!(column(&report["routes"], "direction").contains(&"Peer"));
}

#[test]
fn a_wrong_byte_fails() {
    let report = json(Some("corrupt=4000000"), &["check"], 1);
    assert!(column(&report["wrong_copies"], "call").contains(&"read"), "{report}");
    let output = run(Some("corrupt=1"), &["bench", "--shape", "9"]);
    assert!(
        !output.status.success()
            && String::from_utf8(output.stderr).unwrap().contains("wrong bytes")
    );
}

#[test]
fn bench_takes_a_layout_as_people_write_it() {
    let arguments =
        ["bench", "--shape", "(600, 500)", "--strides", "-1,600", "--dtype", "torch.float64"];
    let report = json(Some(""), &arguments, 0);
    assert_eq!(
        column(&report["copies"], "plan")[..2],
        ["pack kernel > DMA", "DMA > unpack kernel"]
    );
    assert_eq!(report["copies"][0]["bytes"], 2_400_000);
    let repeated = json(None, &["bench", "--shape", "4x9", "--strides", "0x1"], 0);
    assert_eq!(column(&repeated["copies"], "call"), ["read, pinned", "read, slice"]);
}

#[test]
fn bad_arguments_name_their_cause() {
    for (arguments, cause) in [
        (&["--shape", "2,a"][..], "not a number"),
        (&["--shape", "2,3", "--strides", "1"], "one for each axis"),
        (&["--shape", "2,0"], "no elements"),
        (&["--shape", "2", "--dtype", "quad"], "no element type"),
        (&["--shape", "1000000,1000000,1000"], "out of device memory"),
        (&["--device", "cuda"], "no CUDA driver"),
    ] {
        let output = run(None, &[&["bench"], arguments].concat());
        let message = String::from_utf8(output.stderr).unwrap();
        assert!(!output.status.success() && message.contains(cause), "{arguments:?}: {message}");
    }
}
