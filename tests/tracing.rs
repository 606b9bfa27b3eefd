//! What the feature `tracing` tells a subscriber.

use pitchline::Device;
use std::io::Read;
use tracing_subscriber::filter::LevelFilter;
use tracing_subscriber::fmt::format::FmtSpan;
use tracing_subscriber::util::SubscriberInitExt;

#[test]
fn copies_and_allocations_are_traced() {
    let (mut reader, writer) = std::io::pipe().unwrap();
    let subscriber = tracing_subscriber::fmt()
        .with_ansi(false)
        .with_max_level(LevelFilter::TRACE)
        .with_span_events(FmtSpan::CLOSE);
    let subscribed = subscriber.with_writer(std::sync::Mutex::new(writer)).finish().set_default();
    Device::cpu().upload(&[0u8; 1234]).unwrap();
    drop(subscribed);
    let mut log = String::new();
    reader.read_to_string(&mut log).unwrap();
    assert!(log.contains("copy{device=cpu direction=Upload bytes=1234 route=Host}"), "{log}");
    assert!(log.contains("DEBUG"), "{log}");
}
