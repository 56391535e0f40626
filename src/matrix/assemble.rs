//! Matrices made of other matrices.

use super::{AsView, Matrix, View, ViewMut};
use crate::device::Backend;
use crate::element::Element;
use crate::error::{Result, refuse};
use crate::node::Leaf;
use crate::region::Region;
use crate::shape::Shape;

/// Copies `parts` into `target`, one below the other or side by side. It fills the target or
/// fails; on a mismatch it writes nothing.
///
/// # Safety
/// `target` is on a `D`, holds `T`, and is not used by anything else.
unsafe fn stack<T: Element, D: Backend, P: Shape>(
    device: &D,
    target: Region,
    parts: &[View<'_, T, D, P>],
    sideways: bool,
) -> Result<()> {
    let turn = |region: Region| if sideways { region.transposed() } else { region };
    let (whole, mut length) = (turn(target), 0u128);
    for (index, part) in parts.iter().map(View::region).enumerate() {
        if turn(part).cols != whole.cols {
            let text = "part {} is {}×{}, which does not span a {}×{} matrix in the direction of the stack";
            refuse!(ShapeMismatch, text, index, part.rows, part.cols, target.rows, target.cols);
        }
        length += turn(part).rows as u128;
    }
    if length != whole.rows as u128 {
        refuse!(
            ShapeMismatch,
            "the parts add up to {}, but a {}×{} matrix needs {}",
            length.try_into().unwrap_or(usize::MAX),
            target.rows,
            target.cols,
            whole.rows
        );
    }
    let mut start = 0;
    for part in parts {
        let end = start + turn(part.region()).rows;
        // SAFETY: the caller's promise; this piece of the target has the part's size.
        unsafe {
            part.device().export::<T, D>(
                part.region(),
                device,
                turn(whole.part(start..end, 0..whole.cols)),
            )?
        };
        start = end;
    }
    Ok(())
}

macro_rules! stacking {
    ($($(#[$doc:meta])* $name:ident $assign:ident $sideways:literal;)*) => {
        impl<T: Element, D: Backend, S: Shape> Matrix<T, D, S> {$(
            $(#[$doc])*
            ///
            /// Views of different static shapes become one type by `view(.., ..)`.
            ///
            /// # Errors
            /// The parts do not fill the shape exactly, or the result cannot be allocated.
            #[doc(alias = "concatenate")]
            pub fn $name<P: Shape>(device: &D, shape: S, parts: &[View<'_, T, D, P>]) -> Result<Self> {
                // SAFETY: `stack` fills the new matrix or fails.
                unsafe { Self::create(device, shape, |new| stack(device, new, parts, $sideways)) }
            }
        )*}
        stacking!(@assign Matrix<T, D, S>: $($name $assign $sideways)*);
        stacking!(@assign ViewMut<'_, T, D, S>: $($name $assign $sideways)*);
    };
    (@assign $type:ty: $($name:ident $assign:ident $sideways:literal)*) => {
        impl<T: Element, D: Backend, S: Shape> $type {$(
            #[doc = concat!("Overwrites the elements as [`Matrix::", stringify!($name), "`] would fill them.")]
            ///
            /// # Errors
            /// The parts do not fill the shape exactly. Nothing is written then.
            pub fn $assign<P: Shape>(&mut self, parts: &[View<'_, T, D, P>]) -> Result<()> {
                let target = self.as_view_mut();
                // SAFETY: we are borrowed mutably.
                unsafe { stack(target.device(), target.region(), parts, $sideways) }
            }
        )*}
    };
}
stacking! {
    /// The parts, one below the other.
    vstack assign_vstack false;
    /// The parts, side by side.
    hstack assign_hstack true;
}

impl<T: Element, D: Backend, S: Shape> Matrix<T, D, S> {
    /// Zeros, with a single row or column on the diagonal.
    ///
    /// # Errors
    /// `values` is not a row or a column as long as the diagonal, or the result cannot be allocated.
    #[doc(alias = "diagflat", alias = "from_diag")]
    pub fn from_diagonal(shape: S, values: impl AsView<T, D>) -> Result<Self> {
        let (values, (rows, cols)) = (values.lend(), shape.dims());
        let given = values.region();
        let column = if given.cols == 1 { given } else { given.transposed() };
        if column.dims() != (rows.min(cols), 1) {
            let text =
                "a {}×{} matrix is not a row or a column as long as the diagonal of a {}×{} matrix";
            refuse!(ShapeMismatch, text, given.rows, given.cols, rows, cols);
        }
        let mut matrix = Self::zeros(values.device(), shape)?;
        // SAFETY: the sizes were just compared, and only we hold the new matrix.
        unsafe {
            values
                .device()
                .run_pass(&(Leaf::<T>::new(column), ()), &[matrix.diagonal_mut().region()])?
        };
        Ok(matrix)
    }
}
