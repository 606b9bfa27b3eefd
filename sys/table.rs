//! Turns the generated prototypes into a table of optional function pointers.

macro_rules! driver_api {
    ($(pub fn $name:ident($($arg:ident: $type:ty),* $(,)?) -> CUresult;)*) => {
        /// The driver's functions. Each is looked up by its exact name, and may be absent.
        pub struct Api {
            $($name: Option<unsafe extern "system" fn($($type),*) -> CUresult>,)*
        }

        impl Api {
            /// # Safety
            /// `library` follows the CUDA driver's ABI, and stays loaded while the table is used.
            pub(super) unsafe fn resolve(library: &libloading::Library) -> Self {
                Self {
                    // SAFETY: the name fixes the signature, by the caller's promise.
                    $($name: unsafe { library.get(stringify!($name)) }.ok().map(|f| *f),)*
                }
            }

            /// Whether the driver has the function of this name.
            pub fn has(&self, name: &str) -> bool {
                [$((stringify!($name), self.$name.is_some())),*].contains(&(name, true))
            }

            $(
                #[doc = concat!("Calls `", stringify!($name), "`.")]
                ///
                /// # Safety
                /// The arguments must meet NVIDIA's documentation of this function.
                #[inline]
                #[allow(clippy::too_many_arguments)]
                pub unsafe fn $name(&self, $($arg: $type),*) -> Result<(), super::CallError> {
                    let status = match self.$name {
                        // SAFETY: the caller's promise.
                        Some(function) => unsafe { function($($arg),*) },
                        None => CUresult::CUDA_ERROR_NOT_FOUND,
                    };
                    match status {
                        CUresult::CUDA_SUCCESS => Ok(()),
                        status => Err(super::CallError { call: stringify!($name), status }),
                    }
                }
            )*
        }
    };
}
