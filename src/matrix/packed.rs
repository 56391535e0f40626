//! Right factors of products inside statements.

use core::fmt;

use super::{AsViewMut, Indices, Matrix, View, ViewMut};
use crate::device::call::Assign;
use crate::device::{Backend, Cpu, Device, Origin, panels};
use crate::element::{Multiplies, Number};
use crate::error::{Result, refuse};
use crate::layout::{Layout, Layout2d};
use crate::node::{Leaf, Node};
use crate::shape::{Dim, MAX_RANK, Shape, assert_two_axes, sealed};

/// A matrix that is laid out once as the right factor of many products, from
/// [`pack`](crate::Elementwise::pack). It takes as much memory as the matrix.
#[doc(alias = "prepacked")]
pub struct Packed<T: Number, D: Device = Cpu, S: Shape = (usize, usize)>(
    pub(crate) Matrix<T, D, S>,
);

impl<T: Number, D: Backend, S: Shape> Packed<T, D, S> {
    /// The layout of a packed factor within its dense memory, on a device without `PANELS`.
    #[inline(always)]
    pub(crate) fn arranged(device: &D, dense: Layout2d) -> Layout2d {
        if device.packs_columns() {
            Layout2d { row_stride: 1, col_stride: dense.rows as isize, ..dense }
        } else {
            dense
        }
    }

    /// Wraps a matrix whose elements are already arranged as its device wants them.
    #[inline]
    pub(crate) fn new(matrix: Matrix<T, D, S>) -> Self {
        // SAFETY: the layout is the matrix's own.
        unsafe { matrix.device().note_origin(&matrix.layout2d(), Origin::Packed) };
        Self(matrix)
    }

    /// Copies a view of two axes into panels, on a device that has `PANELS`.
    pub(crate) fn in_panels(view: View<'_, T, D, S>) -> Result<Self> {
        let (device, source, width) = (view.device(), view.layout().slice, panels::width(T::KIND));
        let (depth, whole) = (panels::block_depth(source.rows).max(1), source.cols / width);
        let write = |packed: Layout2d| {
            for first in (0..if source.is_empty() { 0 } else { source.rows }).step_by(depth) {
                let block = first..source.rows.min(first + depth);
                for (col, count) in [(0, whole), (whole * width, 1)] {
                    let to = panels::panel(&packed, &block, col);
                    let from = source.part(block.clone(), col..col + to.cols);
                    let [from, to] =
                        [(from, width as isize * from.col_stride), (to, to.len() as isize)].map(
                            |(panel, next)| {
                                let mut strides = Layout::flat(panel).strides();
                                strides[MAX_RANK - 3] = next;
                                Layout::flat(panel)
                                    .with([1, 1, 1, count, panel.rows, panel.cols], strides)
                            },
                        );
                    // SAFETY: `from` and `to` each have `count` panels of the same size.
                    unsafe {
                        device.run(Assign::<_, (usize, usize, usize)>::new(
                            &(Leaf::<T>::new(from), ()),
                            &[to],
                        ))?
                    };
                }
            }
            Ok(())
        };
        // SAFETY: the panels of all blocks are the whole of the new matrix.
        unsafe { Matrix::create(device, view.shape(), write).map(Self) }
    }

    /// The columns that `indices` names, each as a row. With it, embeddings that are tied to a
    /// model's last product are stored once.
    ///
    /// ```
    /// # use fusemat::prelude::*;
    /// let dev = Cpu::new();
    /// let embeddings = Matrix::from_slice(&dev, (3, 2), &[0.0f32, 1.0, 2.0, 3.0, 4.0, 5.0])?;
    /// let packed = embeddings.t().pack()?;
    /// let rows = packed.gather_cols(&Indices::new(&dev, 2, &[2, 0], 3)?)?;
    /// assert_eq!(rows.to_vec()?, [4.0, 5.0, 0.0, 1.0]);
    /// # Ok::<(), fusemat::Error>(())
    /// ```
    ///
    /// # Errors
    /// The matrix has fewer columns than the indices' bound, or the result cannot be allocated.
    #[doc(alias = "embedding")]
    pub fn gather_cols<N: Dim>(
        &self,
        indices: &Indices<D, N>,
    ) -> Result<Matrix<T, D, (N, S::Rows)>> {
        if let Some(columns) = self.columns(indices)? {
            return columns.gather_rows(indices);
        }
        let shape = sealed::Shape::of_dims((indices.count(), self.0.nrows()));
        // SAFETY: the indices were checked, and the columns that they name fill the new matrix.
        unsafe {
            Matrix::create(self.device(), shape, |rows| {
                self.read_panels(indices, rows);
                Ok(())
            })
        }
    }

    /// Writes [`gather_cols`](Self::gather_cols) into an existing matrix or view.
    ///
    /// # Errors
    /// The matrix has fewer columns than the indices' bound, or the destination has another size.
    pub fn gather_cols_into<N: Dim, Y: AsViewMut<T, D>>(
        &self,
        indices: &Indices<D, N>,
        mut target: Y,
    ) -> Result<()> {
        const { assert_two_axes::<Y::Shape>() };
        if let Some(columns) = self.columns(indices)? {
            return columns.gather_rows_into(indices, target);
        }
        let (rows, (depth, cols)) = (target.lend_mut().layout2d(), self.0.dims());
        if rows.dims() != (indices.count(), depth) {
            let text = "{} columns of a {}×{} matrix are not the rows of a {}×{} matrix";
            refuse!(ShapeMismatch, text, indices.count(), depth, cols, rows.rows, rows.cols);
        }
        // SAFETY: the indices were checked, and the destination is a mutable borrow of that size.
        unsafe { self.read_panels(indices, rows) };
        Ok(())
    }

    /// Checks the indices, and gives the transposed matrix unless it lies in panels.
    #[expect(clippy::type_complexity, reason = "it is a view with its axes swapped")]
    fn columns<N: Dim>(
        &self,
        indices: &Indices<D, N>,
    ) -> Result<Option<View<'_, T, D, (S::Cols, S::Rows)>>> {
        let whole = Self::arranged(self.device(), self.0.layout2d());
        if indices.bound() > whole.cols {
            let text = "these indices were checked against {} columns, but the matrix is {}×{}";
            refuse!(OutOfRange, text, indices.bound(), whole.rows, whole.cols);
        }
        // SAFETY: the layout is that of the borrowed matrix, transposed.
        Ok((!D::PANELS).then(|| unsafe { View::new(whole.transposed()) }))
    }

    /// # Safety
    /// The device has `PANELS`, and each index is a column. `rows` has a row for each index, as long as
    /// a column, and nothing else uses it.
    unsafe fn read_panels<N: Dim>(&self, indices: &Indices<D, N>, rows: Layout2d) {
        let whole = self.0.layout2d();
        let depth = panels::block_depth(whole.rows).max(1);
        // SAFETY: a device with panels is a host. Each index is a column, and the blocks fill its row.
        unsafe {
            for row in 0..rows.rows {
                let col = *indices.column().element::<u64>(row, 0) as usize;
                let within = col % panels::width(T::KIND);
                for first in (0..whole.rows).step_by(depth) {
                    let block = first..whole.rows.min(first + depth);
                    let panel = panels::panel(&whole, &block, col - within);
                    for k in block {
                        rows.element::<T>(row, k).write(*panel.element(k - first, within));
                    }
                }
            }
        }
    }

    /// The shape of the matrix.
    pub fn shape(&self) -> S {
        self.0.shape()
    }

    /// The handle that the matrix was made with.
    pub fn device(&self) -> &D {
        self.0.device()
    }
}

impl<T: Number, D: Backend, S: Shape> Clone for Packed<T, D, S> {
    fn clone(&self) -> Self {
        Self::new(self.0.clone())
    }
}

impl<T: Number, D: Backend, S: Shape> fmt::Debug for Packed<T, D, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Packed");
        fields.field("shape", &self.shape()).field("device", self.device()).finish_non_exhaustive()
    }
}

/// The right factor of [`times`](crate::Elementwise::times), for rows of `T` on `D`: a borrowed
/// [`Packed`] or `Quantized`, a borrowed matrix, a view, or an expression.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be the right factor of rows of `{T}` on `{D}`",
    note = "borrow it, as in `&w`; or add `?` to a `Result`"
)]
pub trait Factor<T, D>: Sealed {
    /// Its element type.
    type Elem: Number;
    /// Its shape.
    type Shape: Shape;

    #[doc(hidden)]
    type Tree: Node<Elem = Self::Elem>;

    /// The factor as a tree, and whether that is a matrix in panels.
    #[doc(hidden)]
    fn into_tree(self) -> (Self::Tree, bool);
}

pub trait Sealed {}

macro_rules! factors {
    ($($type:ty: |$this:ident| $place:expr;)*) => {$(
        impl<U: Number, D: Backend, S: Shape> Sealed for $type {}

        impl<T: Number, U: Multiplies<T>, D: Backend, S: Shape> Factor<T, D> for $type {
            type Elem = U;
            type Shape = S;
            type Tree = Leaf<'static, U>;

            #[inline(always)]
            fn into_tree(self) -> (Self::Tree, bool) {
                let $this = self;
                let (layout, packed) = $place;
                // SAFETY: the layout holds `U`, and the type that `times` returns keeps it borrowed.
                (unsafe { Leaf::new(Layout::flat(layout)) }, packed)
            }
        }
    )*};
}
factors! {
    &Packed<U, D, S>: |packed| (Packed::<U, D, S>::arranged(packed.device(), packed.0.layout2d()), D::PANELS);
    &Matrix<U, D, S>: |matrix| (matrix.layout2d(), false);
    View<'_, U, D, S>: |view| (view.layout().slice, false);
    &View<'_, U, D, S>: |view| (view.layout().slice, false);
    &ViewMut<'_, U, D, S>: |view| (view.layout().slice, false);
}
