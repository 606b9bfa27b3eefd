fn main() -> pitchline::Result<()> {
    let device = pitchline::Device::auto();
    let (stream, buffer) = (device.stream()?, device.zeros::<u8>(4)?);
    stream.lend(|loan| {
        loan.read(buffer.as_view())?;
        drop(buffer);
        Ok(())
    })
}
