//! Copies between matrices, slices and devices.

use super::{Matrix, View, ViewMut};
use crate::device::Backend;
use crate::element::Element;
use crate::error::{Result, refuse};
use crate::region::Region;
use crate::shape::{Shape, check_length};

macro_rules! copies_out {
    ($($type:ty),*) => {$(
        impl<T: Element, D: Backend, S: Shape> $type {
            /// Copies the elements, in row-major order, into `target`.
            ///
            /// # Errors
            /// The length differs from the number of elements, or the device reports a fault.
            #[inline]
            pub fn copy_to_slice(&self, target: &mut [T]) -> Result<()> {
                check_length::<T>(self.dims(), target.len())?;
                let target = Region::dense(target.as_mut_ptr(), self.dims());
                // SAFETY: the slice is borrowed mutably, and is as large as we are.
                unsafe { self.device().download::<T>(self.as_view().region(), target) }
            }

            /// The elements, in row-major order.
            ///
            /// # Errors
            /// The host is out of memory, or the device reports a fault.
            #[cfg(feature = "std")]
            #[doc(alias = "read", alias = "read_to_vec")]
            pub fn to_vec(&self) -> Result<std::vec::Vec<T>> {
                vectors::download(self.as_view())
            }

            /// A copy on `device`, which can be of any type.
            ///
            /// # Errors
            /// `device` cannot allocate the matrix, or either device reports a fault.
            #[inline]
            pub fn to_device<E: Backend>(&self, device: &E) -> Result<Matrix<T, E, S>> {
                let source = self.as_view().region();
                // SAFETY: the copy fills a new region of our size.
                unsafe { Matrix::create(device, self.shape(), |new| self.device().export::<T, E>(source, device, new)) }
            }
        }
    )*};
}
copies_out!(Matrix<T, D, S>, View<'_, T, D, S>, ViewMut<'_, T, D, S>);

macro_rules! copies_in {
    ($($type:ty),*) => {$(
        impl<T: Element, D: Backend, S: Shape> $type {
            /// Overwrites the elements with `source`, which is in row-major order.
            ///
            /// # Errors
            /// The length differs from the number of elements, or the device reports a fault.
            #[inline]
            pub fn copy_from_slice(&mut self, source: &[T]) -> Result<()> {
                check_length::<T>(self.dims(), source.len())?;
                let target = self.as_view_mut();
                let source = Region::dense(source.as_ptr(), target.dims());
                // SAFETY: we are borrowed mutably, and are as large as the slice.
                unsafe { target.device().upload::<T>(source, target.region()) }
            }

            /// Overwrites the elements with those of a view on any device.
            ///
            /// # Errors
            /// The sizes differ, or either device reports a fault.
            #[inline]
            pub fn copy_from<E: Backend>(&mut self, source: View<'_, T, E, S>) -> Result<()> {
                copy(source, self.as_view_mut())
            }
        }
    )*};
}
copies_in!(Matrix<T, D, S>, ViewMut<'_, T, D, S>);

#[inline]
fn copy<T: Element, D: Backend, E: Backend, S: Shape>(
    source: View<'_, T, D, S>,
    target: ViewMut<'_, T, E, S>,
) -> Result<()> {
    let (from, to) = (source.dims(), target.dims());
    if from != to {
        let text = "cannot copy a {}×{} matrix into a {}×{} matrix";
        refuse!(ShapeMismatch, text, from.0, from.1, to.0, to.1);
    }
    // SAFETY: the sizes are equal, and `target` is a mutable borrow.
    unsafe { source.device().export::<T, E>(source.region(), target.device(), target.region()) }
}

#[cfg(feature = "std")]
mod vectors {
    use std::vec::Vec;

    use super::*;
    use crate::shape::reserve;

    pub fn download<T: Element, D: Backend, S: Shape>(view: View<'_, T, D, S>) -> Result<Vec<T>> {
        let source = view.region();
        let mut elements = reserve::<T>(source.dims(), 0)?;
        // SAFETY: the vector has room for the elements, and has them once the download succeeds.
        unsafe {
            view.device()
                .download::<T>(source, Region::dense(elements.as_mut_ptr(), source.dims()))?;
            elements.set_len(source.len());
        }
        Ok(elements)
    }

    impl<T: Element, D: Backend, S: Shape> Matrix<T, D, S> {
        /// Like [`to_vec`](Self::to_vec), but `Cpu` gives up its own memory.
        ///
        /// # Errors
        /// The host is out of memory, or the device reports a fault.
        pub fn into_vec(self) -> Result<Vec<T>> {
            let (mut elements, start) = self.into_padded_vec()?;
            elements.drain(..start);
            Ok(elements)
        }

        /// A vector that ends with the elements, and where they start in it.
        pub(crate) fn into_padded_vec(mut self) -> Result<(Vec<T>, usize)> {
            // SAFETY: a matrix's elements have been written; if they are taken, it is only dropped.
            unsafe { D::surrender::<T, S>(&mut self.storage) }
                .map_or_else(|| Ok((self.to_vec()?, 0)), Ok)
        }
    }
}
