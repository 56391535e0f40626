//! Where the elements of a tensor of any rank lie: a [`Layout2d`], repeated along up to four axes.
//!
//! Views and the leaves of expressions hold a [`Layout`]. Devices compute on two axes, so a
//! [`Nest`] cuts layouts of any rank into a batch of 2-D *slices*.

mod axes;
mod nest;
mod picks;
mod span;
mod two_axes;
mod views;
mod window;

pub use axes::Axes;
pub use nest::{Batch, Loop, Loops, Nest};
pub use picks::{Index, Pick, Region};
pub use span::{Sliding, Span};
pub use two_axes::{Layout2d, resolve};
pub use views::Ranked;
pub use window::{Conv, Pool};

use crate::element::Element;
use crate::shape::{MAX_RANK, Shape, Sizes, padded};

/// The distance, in elements, from one position to the next in each slot.
pub type Strides = [isize; MAX_RANK];

/// Element `index` is number `offset + Σ index[slot] * strides[slot]` of the memory that
/// `slice.base` names.
///
/// A layout does not know its rank: a missing axis is one of length 1. The stride of such an axis,
/// and all strides of an empty layout, mean nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Layout {
    /// The last two axes, at index 0 of all others.
    pub slice: Layout2d,
    /// The sizes and strides of the other axes, unless all have the length 1. Code for two axes
    /// then writes only the `None`.
    outer: Option<([usize; 4], [isize; 4])>,
}

/// The strides of elements that follow each other in row-major order.
#[inline(always)]
pub fn row_major([_, b, c, d, e, f]: Sizes) -> Strides {
    let times = |stride: isize, size: usize| stride.wrapping_mul(size as isize);
    let third = times(times(f as isize, e), d);
    [times(times(third, c), b), times(third, c), third, times(f as isize, e), f as isize, 1]
}

/// Where element `number` is, counting in row-major order.
#[inline(always)]
pub fn unravel(mut number: usize, sizes: Sizes) -> Sizes {
    let mut index = [0; MAX_RANK];
    for slot in (0..MAX_RANK).rev() {
        if sizes[slot] > 1 {
            (number, index[slot]) = (number / sizes[slot], number % sizes[slot]);
        }
    }
    index
}

/// The distance from the first element to the element at `index`.
#[inline(always)]
pub fn distance(index: &Sizes, strides: &Strides) -> isize {
    let along = |slot: usize| (index[slot] as isize).wrapping_mul(strides[slot]);
    (0..MAX_RANK).fold(0, |sum, slot| sum.wrapping_add(along(slot)))
}

impl Layout {
    /// Elements in row-major order from `base`.
    #[inline(always)]
    pub fn of<T: Element, S: Shape>(base: *const T, shape: S) -> Self {
        Self::dense(Layout2d::dense(base, shape.dims()), shape)
    }

    #[inline(always)]
    pub fn flat(slice: Layout2d) -> Self {
        Self { slice, outer: None }
    }

    /// The elements of a dense 2-D layout, under a shape with as many elements.
    #[inline(always)]
    pub fn dense<S: Shape>(layout2d: Layout2d, shape: S) -> Self {
        if const { S::RANK <= 2 } {
            Self::flat(layout2d)
        } else {
            Self::contiguous(layout2d, padded(shape))
        }
    }

    /// [`Self::dense`], for any sizes.
    #[inline]
    pub fn contiguous(layout2d: Layout2d, sizes: Sizes) -> Self {
        Self::flat(layout2d).with(sizes, row_major(sizes))
    }

    /// Someone else's host memory, whose first element is at `first`, with a stride for each axis.
    ///
    /// # Panics
    /// It repeats elements so often that a copy would not fit in the address space.
    #[cfg(any(feature = "ndarray", all(feature = "nalgebra", feature = "cpu")))]
    pub fn strided<T: Element, S: Shape>(first: *const T, shape: S, strides: &[isize]) -> Self {
        use crate::shape::{check_axes, element_count, pad};
        crate::error::or_panic(check_axes::<T, S>(shape).and(element_count::<T>(shape.dims())));
        // Other crates leave anything in a stride that is never used.
        let (sizes, given, dense) = (padded(shape), pad(strides, 0), row_major(padded(shape)));
        let strides =
            core::array::from_fn(|slot| if sizes[slot] > 1 { given[slot] } else { dense[slot] });
        Self::of(first, shape).with(sizes, strides)
    }

    /// A layout with other sizes and strides, and the same first element.
    #[inline(always)]
    pub fn with(&self, sizes: Sizes, strides: Strides) -> Self {
        let ([a, b, c, d, rows, cols], [p, q, r, s, row_stride, col_stride]) = (sizes, strides);
        Self {
            slice: Layout2d { rows, cols, row_stride, col_stride, ..self.slice },
            outer: (a != 1 || b != 1 || c != 1 || d != 1).then_some(([a, b, c, d], [p, q, r, s])),
        }
    }

    #[inline(always)]
    pub fn sizes(&self) -> Sizes {
        let ([a, b, c, d], _) = self.outer.unwrap_or(([1; 4], [0; 4]));
        [a, b, c, d, self.slice.rows, self.slice.cols]
    }

    #[inline(always)]
    pub fn strides(&self) -> Strides {
        let (_, [p, q, r, s]) = self.outer.unwrap_or(([1; 4], [0; 4]));
        [p, q, r, s, self.slice.row_stride, self.slice.col_stride]
    }

    /// The strides, with 0 for each axis of 1.
    #[inline]
    pub fn effective_strides(&self) -> Strides {
        let (sizes, strides) = (self.sizes(), self.strides());
        core::array::from_fn(|slot| if sizes[slot] == 1 { 0 } else { strides[slot] })
    }

    /// The axes along which the elements differ: those that are neither broadcast nor of length 1.
    #[cfg(feature = "grad")]
    pub fn extent(&self) -> Axes {
        let strides = self.effective_strides();
        (0..MAX_RANK).filter(|&slot| strides[slot] != 0).fold(Axes::NONE, Axes::and)
    }

    /// Keeps `axes`, and takes the first position along all others.
    #[cfg(feature = "grad")]
    pub fn narrowed(&self, axes: Axes) -> Self {
        self.with(axes.keep(self.sizes(), 1), axes.keep(self.effective_strides(), 0))
    }

    /// Repeats its axes of length 1, to fill `sizes`.
    #[cfg(any(feature = "grad", feature = "opencl", feature = "cuda"))]
    pub fn spread(&self, sizes: Sizes) -> Self {
        self.repeated(sizes).expect("its other axes have those sizes")
    }

    /// Its sizes, which must fit `S`.
    #[inline(always)]
    pub fn shape<S: Shape>(&self) -> S {
        if const { S::RANK <= 2 } {
            S::of_dims(self.slice.dims())
        } else {
            S::of_padded(self.sizes())
        }
    }

    /// The same layout, with the element type and the static sizes as constants for the optimiser.
    #[inline(always)]
    pub fn known<T: Element, S: Shape>(&self) -> Self {
        if const { S::RANK <= 2 } {
            Self::flat(self.slice.known::<T, S>())
        } else {
            self.settled::<T, S>()
        }
    }

    /// The one slice of a layout whose shape has at most two axes, as [`Self::known`] gives it.
    #[inline(always)]
    pub fn only_slice<T: Element, S: Shape>(&self) -> Layout2d {
        if const { S::RANK > 2 } {
            unreachable!("the caller asserts that there is one slice");
        }
        self.slice.known::<T, S>()
    }

    #[inline]
    fn settled<T: Element, S: Shape>(&self) -> Self {
        Self::flat(Layout2d { kind: T::KIND, ..self.slice })
            .with(padded(self.shape::<S>()), self.strides())
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.sizes().iter().fold(1, |count, &size| count.wrapping_mul(size))
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.slice.is_empty() || self.outer.is_some_and(|(sizes, _)| sizes.contains(&0))
    }

    /// The number of rows and of columns, as [`Shape::dims`] counts them.
    #[inline]
    pub fn dims(&self) -> (usize, usize) {
        (Axes::LEADING.count(self.sizes()), self.slice.cols)
    }

    /// Whether an axis before the last two has another length than 1.
    #[inline(always)]
    pub fn is_deep(&self) -> bool {
        self.outer.is_some()
    }

    /// [`Self::is_dense`], with no look at axes that `S` does not have.
    #[inline(always)]
    pub fn is_dense_as<S: Shape>(&self) -> bool {
        if const { S::RANK <= 2 } { self.slice.is_dense() } else { self.is_dense() }
    }

    /// [`Self::len`], with no look at axes that `S` does not have.
    #[inline(always)]
    pub fn len_as<S: Shape>(&self) -> usize {
        if const { S::RANK <= 2 } { self.slice.len() } else { self.len() }
    }

    /// Whether all elements are adjacent, in row-major order.
    #[inline]
    pub fn is_dense(&self) -> bool {
        let (sizes, strides) = (self.sizes(), self.strides());
        let wanted = row_major(sizes);
        (0..MAX_RANK).all(|slot| sizes[slot] <= 1 || strides[slot] == wanted[slot])
    }

    /// The slice that starts at `index`.
    #[inline(always)]
    pub fn slice_at(&self, index: &Sizes) -> Layout2d {
        self.slice.shifted(distance(index, &self.strides()))
    }

    /// Row `number`, counting through all axes but the last.
    #[inline(always)]
    pub fn row<S: Shape>(&self, number: usize) -> Layout2d {
        if const { S::RANK <= 2 } {
            return Layout2d { rows: 1, offset: self.slice.offset_of(number, 0), ..self.slice };
        }
        let [a, b, c, d, e, _] = self.sizes();
        Layout2d { rows: 1, ..self.slice_at(&unravel(number, [a, b, c, d, e, 1])) }
    }
}
