//! A matrix product inside a statement.

use core::marker::PhantomData;

use super::audit::audit;
use super::key::Key;
use super::{Factors, Node, Numbers, check_tree};
use crate::error::{Error, ErrorKind, Result};
use crate::shape::{MAX_RANK, Shape, Sizes, check_sizes, mismatch, padded};

impl<L: Numbers, R: Numbers, S: Shape> Factors<L, R, S> {
    /// # Safety
    /// The trees are on one device. If the right one is `packed`, it is a plain matrix in panels.
    /// If it slides, the left one has the sizes of its images. The key is unique, or that of these factors.
    #[inline(always)]
    pub(crate) unsafe fn new(left: L, right: R, packed: bool, key: Key) -> Self {
        let mut sizes = left.check::<S>(None).ok().flatten().map_or([1; MAX_RANK], padded);
        let (inner, cols) = right.check::<(usize, usize)>(None).ok().flatten().unwrap_or((1, 1));
        sizes[MAX_RANK - 1] = cols;
        if let Some(sliding) = right.sliding() {
            [sizes[MAX_RANK - 3], sizes[MAX_RANK - 2]] = sliding.spans().map(|span| span.outputs());
        }
        Self { key, left, right, packed, sizes, inner, shape: PhantomData }
    }

    /// The sizes of the left factor.
    #[inline(always)]
    pub fn left_sizes(&self) -> Sizes {
        if let Some(sliding) = self.right.sliding() {
            return sliding.image_sizes(self.sizes, self.inner);
        }
        let [a, b, c, d, e, _] = self.sizes;
        [a, b, c, d, e, self.inner]
    }

    /// The sizes of the right factor.
    #[inline(always)]
    pub fn right_sizes(&self) -> Sizes {
        [1, 1, 1, 1, self.inner, self.sizes[MAX_RANK - 1]]
    }

    /// [`Node::check`] of the product. Each factor is checked as a statement of its own.
    #[cfg_attr(debug_assertions, inline)]
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn check<X: Shape>(&self) -> Result<Option<X>> {
        let left: S = check_factor(&self.left, LEFT)?;
        let right: (usize, usize) = check_factor(&self.right, RIGHT)?;
        if !R::SLIDES && left.dims().1 != right.0 {
            let text = "cannot take a {}×{} matrix times a {}×{} matrix: the left one's columns are not the right one's rows";
            return Err(mismatch(text, left, right));
        }
        if const { L::PARTS.is_staged() && R::PARTS.is_staged() } {
            // One graph has the parts of both, and tells them apart by their keys.
            audit(&(self.left, (self.right, ())), None::<S>)?;
        }
        check_sizes(&self.sizes[MAX_RANK - S::RANK..], size_of::<L::Elem>())?;
        Ok(Some(X::of_padded(self.sizes)))
    }
}

const LEFT: &str = "the left factor of times must read a matrix, and cannot use the argument of an update or of a bind around it; assign it first";
const RIGHT: &str = "the right factor of times must read a matrix, and cannot use the argument of an update or of a bind around it; assign it first";

/// The shape of a factor. `refusal` is the message if the factor cannot stand alone.
#[cfg_attr(debug_assertions, inline)]
#[cfg_attr(not(debug_assertions), inline(always))]
fn check_factor<N: Node, S: Shape>(factor: &N, refusal: &'static str) -> Result<S> {
    factor.check::<S>(None)?;
    match check_tree::<N, S>(factor) {
        Ok(Some(shape)) => Ok(shape),
        Err(error) if error.kind() != ErrorKind::InvalidExpression => Err(error),
        _ => Err(Error::with_numbers(ErrorKind::InvalidExpression, refusal, [])),
    }
}
