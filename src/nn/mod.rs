//! Parameters, layers and optimisers for neural networks. docs/networks.md is the guide.
//!
//! [`Parameters`] owns all weights of a model. A layer only says where its own weights lie, so its
//! `forward` takes the store too. The optimisers also need the feature `grad`.
//!
//! ```
//! use fusemat::nn::{LayerNorm, Linear, Parameters};
//! use fusemat::prelude::*;
//!
//! let mut params = Parameters::<f32>::new(&Cpu::new(), 1);
//! let norm = LayerNorm::new(&mut params, "norm", 4, 1e-5)?;
//! let linear = Linear::new(&mut params, "linear", 4, 8)?;
//!
//! let x = Matrix::<f32>::ones(&Cpu::new(), (2, 4))?;
//! let y = linear.forward(&params, norm.forward(&params, &x)?)?.relu().eval()?; // one statement
//! assert_eq!(y.shape(), (2, 8));
//! # Ok::<(), fusemat::Error>(())
//! ```

mod batch_norm;
mod conv;
mod dropout;
mod embedding;
mod files;
mod inference;
mod linear;
mod norm;
#[cfg(feature = "grad")]
mod optim;
mod parameters;
mod rotary;
mod source;
#[cfg(feature = "grad")]
mod training;

pub use batch_norm::BatchNorm;
pub use conv::Conv2d;
pub use dropout::dropout;
pub use embedding::Embedding;
pub use linear::{Input, Linear};
pub use norm::{LayerNorm, RmsNorm};
#[cfg(feature = "grad")]
pub use optim::{AdamW, AdamWConfig, Sgd, SgdConfig};
pub use parameters::{Init, Param, Parameters};
pub use rotary::Rotary;

/// Returns early with an error of the given kind and a formatted message.
macro_rules! fail {
    ($kind:ident, $($format:tt)*) => {
        return Err($crate::Error::with_text($crate::ErrorKind::$kind, format_args!($($format)*)))
    };
}
use fail;
