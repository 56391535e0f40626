//! Matrix products, attention, convolution, pooling and dense solvers on every device, and
//! decompositions on `Cpu`.
//!
//! A solver tries up to three methods, fastest first: `cofactors`, `elimination` and
//! `equilibrated`. The first two give up unless they can vouch for their result, and only the last
//! one returns an error. For a large matrix on `Cpu`, `blocked` takes the place of `elimination`,
//! and on a GPU `on_gpu` does.

mod arithmetic;
mod attention;
mod batched;
#[cfg_attr(not(feature = "cpu"), path = "unblocked.rs")]
mod blocked;
mod cholesky;
mod cofactors;
mod conv;
mod convert;
#[cfg(feature = "linalg")]
mod decompose;
mod definite;
mod elimination;
mod equilibrated;
mod floatx4;
mod lu;
mod matching;
#[cfg(any(feature = "opencl", feature = "cuda"))]
mod on_gpu;
#[cfg(feature = "grad")]
mod on_tape;
mod outer;
mod product;
mod solve;
mod trace;
mod triangular;
mod unbounded;
mod wide_product;

pub use attention::{Attention, AttentionMask};
pub(crate) use batched::run as batched_product;
