//! Moving rows by index.

use super::{AsView, AsViewMut, Matrix, View, ViewMut};
use crate::device::Backend;
use crate::element::Element;
use crate::error::{Result, refuse};
use crate::shape::{Const, Dim, Shape, check_length};

/// `N` row numbers on a device, checked once against the number of rows that they may pick from.
///
/// ```
/// use fusemat::prelude::*;
///
/// let mut m = Matrix::new([[1, 1], [2, 2], [3, 3]]);
/// let picks = Indices::new(&Stack, Const::<2>, &[2, 0], 3)?;
/// assert_eq!(m.gather_rows(&picks)?, Matrix::new([[3, 3], [1, 1]]));
/// m.scatter_rows(&picks, Matrix::new([[7, 7], [8, 8]]))?;
/// assert_eq!(m, Matrix::new([[8, 8], [2, 2], [7, 7]]));
/// # Ok::<(), fusemat::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Indices<D: Backend, N: Dim = usize> {
    /// Each index, beside whether a scatter may write it. A host goes in order, so it writes all.
    table: Matrix<u64, D, (N, Const<2>)>,
    bound: usize,
}

impl<D: Backend, N: Dim> Indices<D, N> {
    /// Uploads `count` indices, each of which must be less than `bound`.
    ///
    /// # Errors
    /// An index is not, the slice has another length, or the device cannot allocate.
    pub fn new(device: &D, count: N, indices: &[usize], bound: usize) -> Result<Self> {
        Ok(Self {
            table: Matrix::from_fn(
                device,
                (count, Const),
                entries::<D>(count.size(), indices, bound)?,
            )?,
            bound,
        })
    }

    /// Replaces the indices with as many others, under the same bound.
    ///
    /// # Errors
    /// As for [`new`](Self::new).
    pub fn set(&mut self, indices: &[usize]) -> Result<()> {
        let table = self.table.as_view_mut();
        let entries = entries::<D>(table.dims().0, indices, self.bound)?;
        // SAFETY: the table is borrowed mutably. Old and new entries are all within the bound.
        unsafe { table.device().generate(table.region(), entries) }
    }

    /// Copies between the rows of `picked` and those of `whole` that we name.
    ///
    /// # Safety
    /// Both are on a `D` and hold `T`, and nothing else uses the one that is written.
    unsafe fn move_rows<T: Element>(
        &self,
        queue: &D,
        whole: crate::region::Region,
        picked: crate::region::Region,
        scatter: bool,
    ) -> Result<()> {
        let count = self.table.dims().0;
        if whole.rows < self.bound {
            let text = "these indices were checked against {} rows, but the matrix is {}×{}";
            refuse!(OutOfRange, text, self.bound, whole.rows, whole.cols);
        }
        if picked.dims() != (count, whole.cols) {
            let text = "{} rows of a {}×{} matrix do not match a {}×{} matrix";
            refuse!(ShapeMismatch, text, count, whole.rows, whole.cols, picked.rows, picked.cols);
        }
        if picked.is_empty() {
            return Ok(());
        }
        // SAFETY: the sizes agree and each index is a row of `whole`. The caller promises the rest.
        unsafe { queue.move_rows::<T>(whole, self.table.as_view().region(), picked, scatter) }
    }
}

/// Checks the indices, and gives the entries of their table.
fn entries<D: Backend>(
    count: usize,
    indices: &[usize],
    bound: usize,
) -> Result<impl Fn(usize, usize) -> u64> {
    check_length::<u64>((count, 1), indices.len())?;
    if let Some((place, &index)) = indices.iter().enumerate().find(|&(_, &index)| index >= bound) {
        refuse!(OutOfRange, "index {} at position {} is outside {} rows", index, place, bound);
    }
    let is_last = last_uses::<D>(indices)?;
    Ok(
        move |place: usize, col| {
            if col == 0 { indices[place] as u64 } else { is_last(place).into() }
        },
    )
}

cfg_if::cfg_if! {
    if #[cfg(feature = "std")] {
        fn last_uses<D: Backend>(indices: &[usize]) -> Result<impl Fn(usize) -> bool> {
            let (mut last, needed) = (std::collections::HashMap::new(), if D::HOST { &[] } else { indices });
            if last.try_reserve(needed.len()).is_err() {
                refuse!(OutOfMemory, "cannot allocate a table of {} indices", indices.len());
            }
            last.extend(needed.iter().zip(0..));
            Ok(move |place: usize| D::HOST || last[&indices[place]] == place)
        }
    } else {
        #[expect(clippy::extra_unused_type_parameters, reason = "without std, every device is a host")]
        fn last_uses<D: Backend>(_: &[usize]) -> Result<impl Fn(usize) -> bool> {
            Ok(|_| true)
        }
    }
}

impl<T: Element, D: Backend, S: Shape> Matrix<T, D, S> {
    /// The rows that `indices` names, in its order.
    ///
    /// # Errors
    /// We have fewer rows than the indices' bound, or the result cannot be allocated.
    #[doc(alias = "take", alias = "index_select")]
    pub fn gather_rows<N: Dim>(
        &self,
        indices: &Indices<D, N>,
    ) -> Result<Matrix<T, D, (N, S::Cols)>> {
        self.as_view().gather_rows(indices)
    }

    /// Writes [`gather_rows`](Self::gather_rows) into an existing matrix or view.
    ///
    /// # Errors
    /// We have fewer rows than the indices' bound, or the destination has another size.
    pub fn gather_rows_into<N: Dim>(
        &self,
        indices: &Indices<D, N>,
        target: impl AsViewMut<T, D>,
    ) -> Result<()> {
        self.as_view().gather_rows_into(indices, target)
    }
}

impl<T: Element, D: Backend, S: Shape> View<'_, T, D, S> {
    /// As [`Matrix::gather_rows`].
    pub fn gather_rows<N: Dim>(
        &self,
        indices: &Indices<D, N>,
    ) -> Result<Matrix<T, D, (N, S::Cols)>> {
        let (whole, device) = (self.region(), self.device());
        let shape = crate::shape::sealed::Shape::of_dims((indices.table.dims().0, whole.cols));
        // SAFETY: a gather fills the new matrix.
        unsafe {
            Matrix::create(device, shape, |new| indices.move_rows::<T>(device, whole, new, false))
        }
    }

    /// As [`Matrix::gather_rows_into`].
    pub fn gather_rows_into<N: Dim>(
        &self,
        indices: &Indices<D, N>,
        mut target: impl AsViewMut<T, D>,
    ) -> Result<()> {
        let target = target.lend_mut();
        // SAFETY: the destination is borrowed mutably.
        unsafe { indices.move_rows::<T>(target.device(), self.region(), target.region(), false) }
    }
}

impl<T: Element, D: Backend, S: Shape> ViewMut<'_, T, D, S> {
    /// As [`Matrix::gather_rows`].
    pub fn gather_rows<N: Dim>(
        &self,
        indices: &Indices<D, N>,
    ) -> Result<Matrix<T, D, (N, S::Cols)>> {
        self.as_view().gather_rows(indices)
    }

    /// As [`Matrix::gather_rows_into`].
    pub fn gather_rows_into<N: Dim>(
        &self,
        indices: &Indices<D, N>,
        target: impl AsViewMut<T, D>,
    ) -> Result<()> {
        self.as_view().gather_rows_into(indices, target)
    }
}

impl<T: Element, D: Backend, S: Shape> Matrix<T, D, S> {
    /// Overwrites the rows that `indices` names with those of `rows`. Of equal indices, the last
    /// wins.
    ///
    /// # Errors
    /// We have fewer rows than the indices' bound, or `rows` has another size.
    #[doc(alias = "put")]
    pub fn scatter_rows<N: Dim>(
        &mut self,
        indices: &Indices<D, N>,
        rows: impl AsView<T, D>,
    ) -> Result<()> {
        self.as_view_mut().scatter_rows(indices, rows)
    }
}

impl<T: Element, D: Backend, S: Shape> ViewMut<'_, T, D, S> {
    /// As [`Matrix::scatter_rows`].
    pub fn scatter_rows<N: Dim>(
        &mut self,
        indices: &Indices<D, N>,
        rows: impl AsView<T, D>,
    ) -> Result<()> {
        // SAFETY: we are borrowed mutably.
        unsafe { indices.move_rows::<T>(self.device(), self.region(), rows.lend().region(), true) }
    }
}
