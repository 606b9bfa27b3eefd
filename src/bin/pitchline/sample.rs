//! Views to try, with the bytes that each must give.

use crate::Result;
use pitchline::Layout;

pub struct Sample {
    pub name: &'static str,
    /// In bytes, from 0.
    pub layout: Layout,
}

impl Sample {
    /// The layout starts as far in as its negative strides need.
    pub fn new(
        name: &'static str,
        shape: &[usize],
        strides: &[isize],
        element: usize,
    ) -> Result<Self> {
        let offset = Layout::new(shape, strides, 0)?.reach().start.unsigned_abs();
        Ok(Self { name, layout: Layout::new(shape, strides, offset)?.in_bytes(element)? })
    }

    /// Common layouts of about this many bytes, which are at least 4 KiB.
    pub fn usual(bytes: usize) -> Result<Vec<Self>> {
        let (len, side) = (bytes / 4, (bytes / 4).isqrt());
        Ok(vec![
            Self::new("dense", &[len], &[1], 4)?,
            Self::new("pitched", &[len / 512, 512], &[640, 1], 4)?,
            Self::new("narrow rows", &[len / 4, 4], &[8, 1], 4)?,
            Self::new("transposed", &[side, side], &[1, side as isize], 4)?,
            Self::new("reversed", &[len], &[-1], 4)?,
            Self::new("RGB of RGBA", &[bytes / 3, 3], &[4, 1], 1)?,
        ])
    }

    /// Memory for it to view, with no short period.
    pub fn data(&self, seed: usize) -> Result<Vec<u8>> {
        let (mut data, len) = (Vec::new(), self.layout.reach().end as usize);
        data.try_reserve_exact(len)?;
        data.extend(
            (seed..seed + len)
                .map(|i| ((i as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 56) as u8),
        );
        Ok(data)
    }

    /// Whether `dense` is its view of `data`, by the definition of a layout.
    pub fn gives(&self, data: &[u8], dense: &[u8]) -> bool {
        fn agrees(
            data: &[u8],
            at: isize,
            shape: &[usize],
            strides: &[isize],
            dense: &[u8],
        ) -> bool {
            // The last axis is an element's bytes.
            let (len, shape) = (shape[0], &shape[1..]);
            if shape.is_empty() {
                return data[at as usize..].iter().zip(dense).all(|(a, b)| a == b);
            }
            let mut parts = dense.chunks(dense.len() / len).zip(0..);
            parts.all(|(part, i)| agrees(data, at + i * strides[0], shape, &strides[1..], part))
        }
        let layout = &self.layout;
        dense.len() == layout.len()
            && agrees(data, layout.offset() as isize, layout.shape(), layout.strides(), dense)
    }
}
