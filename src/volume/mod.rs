//! Where the elements of a tensor of any rank lie: a [`Region`], repeated along up to four axes.
//!
//! Views and the leaves of expressions hold a [`Volume`]. Devices compute on regions, so a [`Nest`]
//! cuts volumes into a batch of those.

mod axes;
mod nest;
mod steps;

pub use axes::Axes;
pub use nest::{Batch, Loop, Loops, Nest};
pub use steps::Ranked;

use crate::element::Element;
use crate::region::Region;
use crate::shape::{MAX_RANK, Shape, Sizes, padded};

/// The distance, in elements, from one position to the next in each slot.
pub type Strides = [isize; MAX_RANK];

/// Element `index` is number `offset + Σ index[slot] * strides[slot]` of what the plane's base names.
///
/// It does not know its rank: a missing axis is one of length 1. The stride of such an axis, and all
/// strides of an empty volume, mean nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Volume {
    /// The last two axes, at index 0 of all others.
    pub plane: Region,
    /// The other axes, unless all have the length 1. Code for two axes never writes their room.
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

/// The distance from the first element to that one.
#[inline(always)]
pub fn distance(index: &Sizes, strides: &Strides) -> isize {
    let along = |slot: usize| (index[slot] as isize).wrapping_mul(strides[slot]);
    (0..MAX_RANK).fold(0, |sum, slot| sum.wrapping_add(along(slot)))
}

impl Volume {
    /// Elements in row-major order from `base`.
    #[inline(always)]
    pub fn of<T: Element, S: Shape>(base: *const T, shape: S) -> Self {
        Self::dense(Region::dense(base, shape.dims()), shape)
    }

    #[inline(always)]
    pub fn flat(plane: Region) -> Self {
        Self { plane, outer: None }
    }

    /// The elements of a dense region under a shape with as many.
    #[inline(always)]
    pub fn dense<S: Shape>(region: Region, shape: S) -> Self {
        if const { S::RANK <= 2 } {
            Self::flat(region)
        } else {
            Self::packed(region, padded(shape))
        }
    }

    /// [`Self::dense`], for any sizes.
    #[inline]
    pub fn packed(region: Region, sizes: Sizes) -> Self {
        Self::flat(region).with(sizes, row_major(sizes))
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

    /// Other axes, from the same first element.
    #[inline(always)]
    pub fn with(&self, sizes: Sizes, strides: Strides) -> Self {
        let ([a, b, c, d, rows, cols], [p, q, r, s, row_stride, col_stride]) = (sizes, strides);
        Self {
            plane: Region { rows, cols, row_stride, col_stride, ..self.plane },
            outer: (a != 1 || b != 1 || c != 1 || d != 1).then_some(([a, b, c, d], [p, q, r, s])),
        }
    }

    #[inline(always)]
    pub fn sizes(&self) -> Sizes {
        let ([a, b, c, d], _) = self.outer.unwrap_or(([1; 4], [0; 4]));
        [a, b, c, d, self.plane.rows, self.plane.cols]
    }

    #[inline(always)]
    pub fn strides(&self) -> Strides {
        let (_, [p, q, r, s]) = self.outer.unwrap_or(([1; 4], [0; 4]));
        [p, q, r, s, self.plane.row_stride, self.plane.col_stride]
    }

    /// The strides, with 0 for each axis of 1.
    #[inline]
    pub fn steps(&self) -> Strides {
        let (sizes, strides) = (self.sizes(), self.strides());
        core::array::from_fn(|slot| if sizes[slot] == 1 { 0 } else { strides[slot] })
    }

    /// Its sizes, which must fit `S`.
    #[inline(always)]
    pub fn shape<S: Shape>(&self) -> S {
        if const { S::RANK <= 2 } {
            S::of_dims(self.plane.dims())
        } else {
            S::of_padded(self.sizes())
        }
    }

    /// The same volume, with what its types say made plain to the optimiser.
    #[inline(always)]
    pub fn known<T: Element, S: Shape>(&self) -> Self {
        if const { S::RANK <= 2 } {
            Self::flat(self.plane.known::<T, S>())
        } else {
            self.settled::<T, S>()
        }
    }

    /// The plane of a volume whose shape has no other axes, as [`Self::known`] gives it.
    #[inline(always)]
    pub fn only_plane<T: Element, S: Shape>(&self) -> Region {
        if const { S::RANK > 2 } {
            unreachable!("the caller asserts that there is one plane");
        }
        self.plane.known::<T, S>()
    }

    #[inline]
    fn settled<T: Element, S: Shape>(&self) -> Self {
        Self::flat(Region { kind: T::KIND, ..self.plane })
            .with(padded(self.shape::<S>()), self.strides())
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.sizes().iter().fold(1, |count, &size| count.wrapping_mul(size))
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.plane.is_empty() || self.outer.is_some_and(|(sizes, _)| sizes.contains(&0))
    }

    /// The number of positions along all axes but the last, and along that one.
    #[inline]
    pub fn dims(&self) -> (usize, usize) {
        (Axes::LEADING.count(self.sizes()), self.plane.cols)
    }

    /// Whether an axis before the last two has another length than 1.
    #[inline(always)]
    pub fn is_deep(&self) -> bool {
        self.outer.is_some()
    }

    /// [`Self::is_dense`], with no look at axes that `S` does not have.
    #[inline(always)]
    pub fn is_dense_as<S: Shape>(&self) -> bool {
        if const { S::RANK <= 2 } { self.plane.is_dense() } else { self.is_dense() }
    }

    /// [`Self::len`], likewise.
    #[inline(always)]
    pub fn len_as<S: Shape>(&self) -> usize {
        if const { S::RANK <= 2 } { self.plane.len() } else { self.len() }
    }

    /// Whether all elements are adjacent, in row-major order.
    #[inline]
    pub fn is_dense(&self) -> bool {
        let (sizes, strides) = (self.sizes(), self.strides());
        let wanted = row_major(sizes);
        (0..MAX_RANK).all(|slot| sizes[slot] <= 1 || strides[slot] == wanted[slot])
    }

    /// The plane that starts at that index.
    #[inline(always)]
    pub fn plane_at(&self, index: &Sizes) -> Region {
        self.plane.shifted(distance(index, &self.strides()))
    }

    /// Row `number`, counting through all axes but the last.
    #[inline(always)]
    pub fn row<S: Shape>(&self, number: usize) -> Region {
        if const { S::RANK <= 2 } {
            return Region { rows: 1, offset: self.plane.offset_of(number, 0), ..self.plane };
        }
        let [a, b, c, d, e, _] = self.sizes();
        Region { rows: 1, ..self.plane_at(&unravel(number, [a, b, c, d, e, 1])) }
    }
}
