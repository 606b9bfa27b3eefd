fn main() -> pitchline::Result<()> {
    let device = pitchline::Device::auto();
    let (stream, mut buffer) = (device.stream()?, device.zeros::<u8>(4)?);
    let mut source = device.pinned::<u8>(4)?;
    stream.write(&mut buffer.as_view_mut(), source)?;
    source[0] = 1;
    Ok(())
}
