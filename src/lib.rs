//! One [`Matrix<T, D, S>`](Matrix), generic over element type, device and compile-time shape.
//!
//! Operators on borrowed matrices build an [`Expr`]. Assigning it runs one fused pass, by the
//! same numeric rules on every device.
//!
//! ```
//! use fusemat::prelude::*;
//!
//! let dev = Cpu::new();
//! let x = Matrix::from_slice(&dev, (2, 2), &[1.0f32, -2.0, 3.0, -4.0])?;
//! let mut y = Matrix::ones(&dev, x.shape())?;
//!
//! y += &x * 2.0; // one pass, no temporary
//! y.update(|y| if_positive(y, y, y * 0.5))?;
//! assert_eq!(y.to_vec()?, [3.0, -1.5, 7.0, -3.5]);
//! # Ok::<(), fusemat::Error>(())
//! ```
//!
//! | to find | see |
//! |---|---|
//! | constructors, views, assignment and copies | [`Matrix`], [`View`], [`ViewMut`] |
//! | NumPy's indices | [`Matrix::at`], [`Matrix::update_at`], [`Matrix::gather_at`] |
//! | element-wise methods | [`Elementwise`] |
//! | sums, extremes, norms, softmax | [`Reduce`], [`Along`] |
//! | sorting, medians, masks and histograms | [`Along::sort`], [`Selection`] |
//! | Fourier transforms | `Along::fft`, with feature `fft` |
//! | a part used twice; a row's mean inside a statement | [`Elementwise::bind`], [`Reduce::per_row`] |
//! | products and linear systems | [`Matrix::matmul`], [`Matrix::gemm`], [`einsum`], [`Matrix::solve`] |
//! | decompositions | `Matrix::qr`, `svd`, `eigh`, `lstsq` and `pinv`, with feature `linalg` |
//! | a product with a fused epilogue; weights laid out once | [`Elementwise::times`], [`Elementwise::pack`] |
//! | weights of four to eight bits | `Elementwise::quantize`, `Quantized` |
//! | convolution and pooling | [`Matrix::conv2d`], [`Matrix::max_pool2d`]; `Elementwise::convolve` has a fused epilogue |
//! | gradients (autograd) | `Tape`, with feature `grad` |
//! | layers, named parameters and optimisers | the module `nn`, with feature `nn` |
//! | generated values | [`arange`], [`linspace`], [`row_index`], [`Random`] |
//! | your own operations, several destinations | [`Custom`], [`Update2`] |
//! | what an operator accepts | [`Operand`] |
//! | devices | [`device`] |
//! | `.npy`, `.npz`, safetensors and GGUF files | the module `io`, with features `npy`, `safetensors` and `gguf` |
//!
//! Methods that can fail return [`Result`]. Only operators, indexing, `clone` and an iterator's
//! `sum` panic, with the message of the [`Error`] that their checked twin returns.
//!
//! What these pages show is promised to keep working. Hidden items, and those of traits that cannot
//! be named from outside, are not.

#![no_std]
#![cfg_attr(
    not(any(feature = "cpu", feature = "stack")),
    allow(dead_code, unused_imports, reason = "with no back end, nothing runs")
)]

#[cfg(any(feature = "std", test))]
extern crate std;

pub mod device;
mod element;
mod error;
mod expr;
#[cfg(any(feature = "opencl", feature = "cuda"))]
mod gpu_extras;
mod interop;
#[cfg(any(feature = "npy", feature = "safetensors", feature = "gguf"))]
pub mod io;
#[cfg(any(feature = "grad", feature = "opencl", feature = "cuda"))]
#[allow(
    missing_debug_implementations,
    reason = "users reach its types only through hidden methods"
)]
mod ir;
mod layout;
mod linalg;
mod matrix;
#[cfg(feature = "nn")]
pub mod nn;
mod node;
mod ops;
mod reduction;
mod routines;
mod shape;
#[cfg(feature = "cpu")]
mod simd;
#[cfg(feature = "grad")]
mod tape;

pub use element::{Averages, Multiplies};
pub use error::{Error, ErrorKind, Result};
#[cfg(feature = "fft")]
pub use expr::Fourier;
#[cfg(feature = "cpu")]
pub use expr::Quantiles;
pub use expr::{Sources, ToView};
pub use linalg::AttentionMask;
pub use matrix::{CloneMatrix, DebugMatrix, Factor, Ranges, Span, Subscript};
pub use ops::AssignOperand;
#[doc(inline)]
pub use prelude::*;
pub use routines::EinsumOperands;
pub use shape::Times;
#[cfg(feature = "grad")]
pub use tape::Weights;

/// The types, traits and functions that most programs need; not [`Result`] or [`Error`].
pub mod prelude {
    #[cfg(feature = "half")]
    #[doc(no_inline)]
    pub use half::{bf16, f16};
    #[cfg(feature = "complex")]
    #[doc(no_inline)]
    pub use num_complex::Complex;

    pub use crate::device::call::Triangle;
    pub use crate::device::everyday::*;
    pub use crate::element::custom::Custom;
    pub use crate::element::{
        Bits, CastTo, Element, Float, Inexact, Integer, Number, Ordered, Real,
    };
    #[cfg(feature = "cpu")]
    pub use crate::expr::Selection;
    pub use crate::expr::functions::*;
    pub use crate::expr::{
        Along, Elementwise, Expr, Operand, PerRow, Random, Reduce, Update2, Update3, Update4,
        arange, axis_index, col_index, linspace, row_index,
    };
    pub use crate::layout::{Conv, Pool};
    pub use crate::linalg::Attention;
    pub use crate::matrix::{AsView, AsViewMut, Indices, Matrix, Packed, View, ViewMut, span};
    pub use crate::node::Node;
    pub use crate::ops::{ArrayAssign, ScalarAssign};
    pub use crate::routines::{Pad, einsum};
    #[cfg(feature = "fft")]
    pub use crate::routines::{fftfreq, rfftfreq};
    pub use crate::shape::{Const, Dim, Dim1, Dim2, Dim3, Dim4, Dim5, Dim6, Shape};
    #[cfg(feature = "grad")]
    pub use crate::tape::{Gradients, Tape};
    #[cfg(feature = "cpu")]
    pub use crate::{element::Quantization, matrix::Filters, matrix::Quantized};
}

#[cfg(doctest)]
mod manual;
