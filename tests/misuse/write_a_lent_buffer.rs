fn main() -> pitchline::Result<()> {
    let device = pitchline::Device::auto();
    let (stream, mut buffer) = (device.stream()?, device.zeros::<u8>(4)?);
    let lent = buffer.as_slice()?;
    stream.zero(&mut buffer.as_view_mut())?;
    assert_eq!(lent[0], 0);
    Ok(())
}
