//! Matrices in files: NumPy's `.npy` and `.npz` (feature `npy`), safetensors, and GGUF.
//!
//! | to | use |
//! |---|---|
//! | read or write one `.npy` | `Matrix::read_npy`, `Matrix::write_npy` |
//! | look at an array first, merge its leading axes or cast it | [`Stored`] |
//! | read named arrays | `Npz`, `Safetensors` |
//! | read quantised weights | `Gguf` |
//! | write named arrays | `Bundle` |
//! | replace a file of another format as safely | [`AtomicFile`] |
//!
//! An error names its file. A write to a path replaces the old file only once
//! the new one is complete.

mod atomic;
#[cfg(any(feature = "npy", feature = "safetensors"))]
mod bundle;
#[cfg_attr(not(any(feature = "npy", feature = "safetensors")), expect(dead_code))]
mod bytes;
#[cfg_attr(not(any(feature = "npy", feature = "safetensors")), expect(dead_code))]
mod file;
#[cfg(feature = "safetensors")]
mod float8;
#[cfg(feature = "gguf")]
mod gguf;
#[cfg(feature = "npy")]
mod npy;
#[cfg(feature = "npy")]
mod npz;
#[cfg(feature = "safetensors")]
mod safetensors;
mod stored;

pub use atomic::AtomicFile;
#[cfg(any(feature = "npy", feature = "safetensors"))]
pub use bundle::Bundle;
#[cfg(feature = "gguf")]
pub use gguf::{Gguf, GgufValue};
#[cfg(feature = "npy")]
pub use npz::Npz;
#[cfg(feature = "safetensors")]
pub use safetensors::Safetensors;
pub use stored::Stored;

/// An error of the given kind with a formatted message.
macro_rules! error {
    ($kind:ident, $($format:tt)*) => {
        $crate::Error::with_text($crate::ErrorKind::$kind, format_args!($($format)*))
    };
}
use error;
