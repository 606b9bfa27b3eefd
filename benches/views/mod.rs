//! The views that are measured. The other side of each copy is dense.

use pitchline::Layout;

pub struct Case {
    pub name: String,
    /// Bytes in an element.
    pub element: usize,
    pub layout: Layout,
}

type Row = (&'static str, usize, &'static [usize], &'static [isize], usize);

/// Name, element bytes, shape, strides, offset.
#[rustfmt::skip]
const VIEWS: &[Row] = &[
    ("narrow-rows",    4, &[1 << 20, 4],         &[64, 1],                    0),
    ("column",         4, &[1 << 20],            &[16],                       3),
    ("pitched-frame",  1, &[2160, 11520],        &[12288, 1],                 0),
    ("rgb-of-rgba",    1, &[2160, 3840, 3],      &[15360, 4, 1],              0),
    ("hwc-to-chw",     1, &[3, 2160, 3840],      &[1, 11520, 3],              0),
    ("flipped-frame",  1, &[2160, 11520],        &[-11520, 1],                24_871_680),
    ("transpose-f32",  4, &[4096, 4096],         &[1, 4096],                  0),
    ("transpose-u8",   1, &[4096, 4096],         &[1, 4096],                  0),
    ("nchw-to-nhwc",   2, &[32, 112, 112, 64],   &[802_816, 112, 1, 12544],   0),
    ("last-logits",    4, &[8, 32000],           &[4_096_000, 1],             4_064_000),
    ("kv-prefix",      2, &[64, 8, 256, 128],    &[1 << 22, 1 << 19, 128, 1], 0),
    ("volume-face",    4, &[512, 512, 2],        &[262_144, 512, 1],          0),
    ("small-tile",     4, &[32, 32],             &[1024, 1],                  0),
];

/// Awkward sizes, offsets and ranks.
#[rustfmt::skip]
const ODD_VIEWS: &[Row] = &[
    ("odd-crop",       1, &[3001, 7013],         &[7919, 1],                  13),
    ("odd-short-rows", 1, &[70001, 301],         &[333, 1],                   5),
    ("odd-chw-to-hwc", 1, &[2001, 3001, 3],      &[3001, 1, 6_005_001],       0),
    ("odd-mirror",     1, &[2160, 3840, 3],      &[11520, -3, 1],             11517),
    ("odd-transpose",  8, &[1501, 1777],         &[1, 1501],                  1),
    ("odd-heads",      2, &[9, 12, 1111, 80],    &[1_066_560, 80, 960, 1],    0),
    ("odd-box",        4, &[200, 150, 170],      &[65536, 256, 1],            777),
    ("odd-filters",    4, &[3, 3, 700, 700],     &[1, 3, 9, 6300],            0),
    ("odd-rank-6",     2, &[13, 17, 11, 19, 14, 15], &[1, 143, 13, 510_510, 2431, 34034], 0),
    ("odd-subsample",  2, &[3000, 3000],         &[12002, 2],                 1),
    ("odd-matrices",   4, &[500_000, 3, 3],      &[9, 1, 3],                  0),
    ("odd-small",      4, &[100, 77],            &[1, 100],                   0),
    ("odd-medium",     2, &[500, 601],           &[1, 512],                   3),
    ("odd-small-box",  4, &[20, 20, 20],         &[4096, 64, 1],              0),
];

const DENSE: [(&str, usize); 9] = [
    ("4B", 4),
    ("4KiB", 4 << 10),
    ("64KiB", 64 << 10),
    ("256KiB", 256 << 10),
    ("1MiB", 1 << 20),
    ("4MiB", 4 << 20),
    ("16MiB", 16 << 20),
    ("256MiB", 256 << 20),
    ("1GiB", 1 << 30),
];

pub fn all() -> impl Iterator<Item = Case> {
    let strided = VIEWS.iter().chain(ODD_VIEWS).map(|&(name, element, shape, strides, offset)| {
        Case { name: name.into(), element, layout: Layout::new(shape, strides, offset).unwrap() }
    });
    let dense = DENSE.iter().map(|(size, bytes)| Case {
        name: format!("dense-{size}"),
        element: 4,
        layout: Layout::dense(&[bytes / 4]).unwrap(),
    });
    strided.chain(dense)
}

impl Case {
    pub fn bytes(&self) -> usize {
        self.layout.len() * self.element
    }

    #[allow(dead_code)] // Only the peers ask.
    pub fn is_dense(&self) -> bool {
        self.layout.strides() == [1]
    }

    /// The elements in the memory that it views.
    pub fn span(&self) -> usize {
        let axes = self.layout.shape().iter().zip(self.layout.strides());
        let ahead: usize = axes.map(|(len, &stride)| (len - 1) * stride.max(0) as usize).sum();
        self.layout.offset() + ahead + 1
    }
}

/// Calls a generic function with the unsigned type of a case's elements.
#[macro_export]
macro_rules! with_element {
    ($case:expr, $function:ident $arguments:tt) => {
        match $case.element {
            1 => $function::<u8> $arguments,
            2 => $function::<u16> $arguments,
            4 => $function::<u32> $arguments,
            _ => $function::<u64> $arguments,
        }
    };
}

pub fn random<T: pitchline::Pod>(len: usize) -> Vec<T> {
    let mut data = vec![T::zeroed(); len];
    fastrand::Rng::with_seed(len as u64).fill(bytemuck::cast_slice_mut(&mut data));
    data
}
