fn main() -> pitchline::Result<()> {
    let device = pitchline::Device::auto();
    let (stream, mut buffer) = (device.stream()?, device.zeros::<u8>(4)?);
    buffer.zero()?;
    let sink = vec![0u8; 4];
    stream.read_into(&buffer.as_view(), sink)?;
    assert_eq!(sink[0], 0);
    Ok(())
}
