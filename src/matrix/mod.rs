//! [`Matrix`] and its views.

mod assemble;
mod at;
mod axes;
mod axes_mut;
mod construct;
#[cfg(feature = "cpu")]
mod filters;
mod gather;
mod host;
mod index;
mod indices;
mod join;
mod lend;
#[cfg(feature = "stack")]
mod on_stack;
mod outside;
mod packed;
mod print;
#[cfg(feature = "cpu")]
pub(crate) mod quantized;
mod ranges;
pub(crate) mod shared;
mod slicing;
mod slicing_mut;
mod subscript;
#[cfg(feature = "std")]
mod to_vec;
mod transfer;
mod view;
mod within;

#[cfg(feature = "cpu")]
pub use filters::Filters;
pub use indices::Indices;
pub(crate) use lend::Sealed as Lent;
pub use lend::{AsView, AsViewMut};
pub use outside::{CloneMatrix, DebugMatrix};
pub(crate) use packed::Sealed as FactorSeal;
pub use packed::{Factor, Packed};
#[cfg(feature = "cpu")]
pub use quantized::Quantized;
pub use ranges::Ranges;
pub(crate) use shared::shared;
pub(crate) use subscript::assert_entries;
pub use subscript::{Span, Subscript, span};
pub use view::{View, ViewMut};

use crate::device::{Backend, Cpu, Device};
use crate::element::Element;
use crate::error::Result;
use crate::layout::{Layout, Layout2d, Ranked};
use crate::shape::{Shape, assert_convertible, assert_same_count, check_conversion, check_reshape};

/// A row-major matrix of `T` on device `D`, whose [`Shape`] `S` has one to six axes.
///
/// Operators on a borrowed matrix are lazy and build an [`Expr`](crate::Expr). An owned matrix on
/// the left is updated in place. Element-wise methods come from
/// [`Elementwise`](crate::Elementwise).
///
/// ```
/// use fusemat::prelude::*;
///
/// let dev = Cpu::new();
/// let x = Matrix::from_fn(&dev, (2, 3), |row, col| (3 * row + col) as f32)?;
/// let mut y = (&x * 2.0 + 1.0).eval()?;
/// y = y - &x;
/// y.view_mut(.., 1..)?.assign(0.0)?;
/// assert_eq!(y.to_vec()?, [1.0, 0.0, 0.0, 4.0, 0.0, 0.0]);
/// # Ok::<(), fusemat::Error>(())
/// ```
#[doc(alias = "Tensor", alias = "ndarray")]
pub struct Matrix<T: Element, D: Device = Cpu, S: Shape = (usize, usize)> {
    storage: D::Storage<T, S>,
    shape: S,
    device: D,
}

impl<T: Element, D: Device, S: Shape> Matrix<T, D, S> {
    /// The shape, with its static parts.
    #[inline(always)]
    pub fn shape(&self) -> S {
        self.shape
    }

    /// The number of rows and of columns. The columns are the last axis, and the number of rows is
    /// the product of all other axes.
    #[inline(always)]
    pub fn dims(&self) -> (usize, usize) {
        self.shape.dims()
    }

    /// The number of rows.
    #[inline(always)]
    pub fn nrows(&self) -> usize {
        self.dims().0
    }

    /// The number of columns.
    #[inline(always)]
    pub fn ncols(&self) -> usize {
        self.dims().1
    }

    /// The handle that the matrix was made with.
    #[inline(always)]
    pub fn device(&self) -> &D {
        &self.device
    }

    /// Wraps the storage of a [`Device`] from another crate. It does not compile for fusemat's
    /// devices.
    pub fn from_storage(device: &D, shape: S, storage: D::Storage<T, S>) -> Self {
        const { assert!(!D::BUILT_IN, "from_storage is only for devices defined outside fusemat") };
        Self { storage, shape, device: device.clone() }
    }

    /// The storage, for a [`Device`] from another crate. It does not compile for fusemat's devices.
    pub fn storage(&self) -> &D::Storage<T, S> {
        const { assert!(!D::BUILT_IN, "storage is only for devices defined outside fusemat") };
        &self.storage
    }

    /// The storage, for a [`Device`] from another crate. It does not compile for fusemat's devices.
    pub fn storage_mut(&mut self) -> &mut D::Storage<T, S> {
        const { assert!(!D::BUILT_IN, "storage_mut is only for devices defined outside fusemat") };
        &mut self.storage
    }

    /// Gives up the storage, for a [`Device`] from another crate. It does not compile for fusemat's
    /// devices.
    pub fn into_storage(self) -> D::Storage<T, S> {
        const { assert!(!D::BUILT_IN, "into_storage is only for devices defined outside fusemat") };
        self.storage
    }
}

impl<T: Element, D: Backend, S: Shape> Matrix<T, D, S> {
    /// Whether a copy of the matrix would take much of a small call stack.
    pub(crate) const LARGE: bool = D::INLINE && size_of::<Self>() >= 2048;

    #[cfg(feature = "grad")]
    pub(crate) fn stored(&self) -> &D::Storage<T, S> {
        &self.storage
    }

    /// Where the elements lie, in rows and columns, to be read.
    #[inline(always)]
    pub(crate) fn layout2d(&self) -> Layout2d {
        Layout2d::dense(D::base::<T, S>(&self.storage), self.dims())
    }

    /// [`Self::layout2d`], to be written.
    #[inline(always)]
    pub(crate) fn layout2d_mut(&mut self) -> Layout2d {
        let dims = self.dims();
        Layout2d::dense(D::base_mut::<T, S>(&mut self.storage), dims)
    }

    /// Where the elements lie, along each axis, to be read.
    #[inline(always)]
    pub(crate) fn layout(&self) -> Layout {
        Layout::dense(self.layout2d(), self.shape)
    }

    /// [`Self::layout`], with the number of axes.
    #[inline(always)]
    pub(crate) fn ranked(&self) -> Ranked {
        Ranked { layout: self.layout(), rank: S::RANK }
    }

    /// A view of the whole matrix.
    #[cfg_attr(debug_assertions, inline)]
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn as_view(&self) -> View<'_, T, D, S> {
        // SAFETY: the storage holds a matrix of this shape, and stays borrowed.
        unsafe { View::of(self.layout()) }
    }

    /// A mutable view of the whole matrix.
    #[cfg_attr(debug_assertions, inline)]
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn as_view_mut(&mut self) -> ViewMut<'_, T, D, S> {
        // SAFETY: the storage holds a matrix of this shape, and stays borrowed mutably.
        unsafe { ViewMut::of(Layout::dense(self.layout2d_mut(), self.shape)) }
    }

    /// [`Self::as_view_mut`], for a body that `ViewMut` shares; see [`ViewMut::destination`].
    #[cfg_attr(debug_assertions, inline)]
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn destination(&mut self) -> ViewMut<'_, T, D, S> {
        self.as_view_mut()
    }

    /// Converts between static and dynamic shapes of the same size, without a copy.
    ///
    /// ```
    /// # use fusemat::prelude::*;
    /// let batch = Matrix::<f32>::zeros(&Cpu::new(), (8, 784))?.with_shape((8, Const::<784>))?;
    /// # Ok::<(), fusemat::Error>(())
    /// ```
    ///
    /// # Errors
    /// The size differs, or a `Stack` matrix would become dynamic. The matrix is consumed either
    /// way; to keep it, convert [`as_view`](Self::as_view).
    #[inline]
    pub fn with_shape<S2: Shape>(self, shape: S2) -> Result<Matrix<T, D, S2>> {
        const { assert_convertible::<S, S2>() };
        check_conversion(self.shape, shape)?;
        self.retype(shape)
    }

    /// Gives the elements, in row-major order, another shape of any rank, without a copy.
    ///
    /// # Errors
    /// The number of elements differs, or a `Stack` matrix would become dynamic. The matrix is
    /// consumed either way; to keep it, reshape [`as_view`](Self::as_view).
    #[inline]
    pub fn reshape<S2: Shape>(self, shape: S2) -> Result<Matrix<T, D, S2>> {
        const { assert_same_count::<S, S2>() };
        self.retype(shape)
    }

    #[inline]
    pub(crate) fn retype<S2: Shape>(self, shape: S2) -> Result<Matrix<T, D, S2>> {
        check_reshape(self.shape, shape)?;
        // SAFETY: the number of elements was just compared.
        let storage = unsafe { D::retype::<T, S, S2>(self.storage, shape)? };
        Ok(Matrix { storage, shape, device: self.device })
    }
}
