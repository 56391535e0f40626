//! Other crates' types and traits, each under the cargo feature of its name. docs/interop.md lists
//! the conversions.

#[cfg(feature = "approx")]
mod approx;
#[cfg(feature = "custos")]
mod custos;
#[cfg(all(feature = "nalgebra", feature = "cpu"))]
mod nalgebra;
#[cfg(all(feature = "nalgebra", feature = "stack"))]
mod nalgebra_static;
#[cfg(feature = "ndarray")]
mod ndarray;
#[cfg(feature = "serde")]
mod serde;
