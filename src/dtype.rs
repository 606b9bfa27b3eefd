//! Element types as values.

use crate::{Error, Pod};
use std::fmt;
use std::str::FromStr;

/// A Rust type that has a [`DType`]. With the feature `half`, so do `half::f16` and `half::bf16`.
pub trait Element: Pod + sealed::Sealed {
    /// Which it is.
    const DTYPE: DType;
}

mod sealed {
    pub trait Sealed {}
}

macro_rules! dtypes {
    ($($variant:ident, $size:literal, $name:literal $(| $alias:literal)* $(, $(#[$cfg:meta])? $type:ty)?;)*) => {
        /// The type of an element, known at run time. It prints as its short name, and parses from
        /// that or from NumPy's or PyTorch's, in any case.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum DType {
            $(#[doc = concat!("`", $name, "`", $(", `", $alias, "`",)*)] $variant,)*
        }

        impl DType {
            /// Every one.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The bytes in an element.
            pub const fn size(self) -> usize {
                match self {
                    $(Self::$variant => $size,)*
                }
            }

            fn names(self) -> &'static [&'static str] {
                match self {
                    $(Self::$variant => &[$name $(, $alias)*],)*
                }
            }
        }

        $($($(#[$cfg])? const _: () = {
            assert!(size_of::<$type>() == $size);
            impl sealed::Sealed for $type {}
            impl Element for $type {
                const DTYPE: DType = DType::$variant;
            }
        };)?)*
    };
}

dtypes! {
    Bool, 1, "bool";
    U8, 1, "u8" | "uint8", u8;
    U16, 2, "u16" | "uint16", u16;
    U32, 4, "u32" | "uint32", u32;
    U64, 8, "u64" | "uint64", u64;
    I8, 1, "i8" | "int8", i8;
    I16, 2, "i16" | "int16", i16;
    I32, 4, "i32" | "int32", i32;
    I64, 8, "i64" | "int64" | "long", i64;
    F8E4M3, 1, "f8e4m3" | "f8_e4m3" | "float8_e4m3fn";
    F8E5M2, 1, "f8e5m2" | "f8_e5m2" | "float8_e5m2";
    F16, 2, "f16" | "fp16" | "float16" | "half", #[cfg(feature = "half")] half::f16;
    BF16, 2, "bf16" | "bfloat16", #[cfg(feature = "half")] half::bf16;
    F32, 4, "f32" | "fp32" | "float32", f32;
    F64, 8, "f64" | "fp64" | "float64" | "double", f64;
    C64, 8, "c64" | "complex64";
    C128, 16, "c128" | "complex128";
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.names()[0])
    }
}

impl FromStr for DType {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let name = text.trim().to_ascii_lowercase();
        let name = name.strip_prefix("torch.").unwrap_or(&name);
        let found = Self::ALL.iter().find(|dtype| dtype.names().contains(&name));
        found.copied().ok_or_else(|| Error::BadDTypeName(text.into()))
    }
}
