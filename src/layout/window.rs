//! How a window moves over images, and the size of the maps that it makes.

use super::Span;
use crate::error::{Result, refuse, refuse_lists};

/// The settings of [`conv2d`](crate::Matrix::conv2d), as PyTorch has them. Each setting takes a
/// value for the rows, and then one for the columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Conv {
    stride: [usize; 2],
    padding: [usize; 2],
    dilation: [usize; 2],
    pub(crate) groups: usize,
}

impl Default for Conv {
    fn default() -> Self {
        Self::new()
    }
}

impl Conv {
    /// Each position at which the filter fits, with no padding and one group.
    pub const fn new() -> Self {
        Self { stride: [1; 2], padding: [0; 2], dilation: [1; 2], groups: 1 }
    }

    /// The distance from one position to the next.
    pub const fn stride(self, rows: usize, cols: usize) -> Self {
        Self { stride: [rows, cols], ..self }
    }

    /// How many zeros surround an image on each side.
    pub const fn padding(self, rows: usize, cols: usize) -> Self {
        Self { padding: [rows, cols], ..self }
    }

    /// The distance in the image between neighbouring elements of a filter.
    pub const fn dilation(self, rows: usize, cols: usize) -> Self {
        Self { dilation: [rows, cols], ..self }
    }

    /// Cuts the channels and the filters into groups, which do not mix. With one group for each
    /// channel, the convolution is depthwise.
    #[doc(alias = "depthwise")]
    pub const fn groups(self, groups: usize) -> Self {
        Self { groups, ..self }
    }

    /// The spans of a window over an image, and the size of its map.
    #[inline]
    pub(crate) fn spans(
        self,
        image: [usize; 2],
        taps: [usize; 2],
    ) -> Result<([Span; 2], [usize; 2])> {
        let Self { stride, padding, dilation, .. } = self;
        if [stride, dilation, taps].as_flattened().contains(&0) {
            let text = "a window of {}×{} has a stride of {}×{} and a dilation of {}×{}; each is at least 1";
            refuse_lists!(OutOfRange, text, taps, stride, dilation);
        }
        let padded = [0, 1].map(|axis| padding[axis].saturating_mul(2).saturating_add(image[axis]));
        let reach =
            [0, 1].map(|axis| (taps[axis] - 1).saturating_mul(dilation[axis]).saturating_add(1));
        if padded[0].max(padded[1]) > isize::MAX as usize {
            refuse_lists!(
                Overflow,
                "a padding of {}×{} does not fit in the address space",
                padding
            );
        } else if reach[0] > padded[0] || reach[1] > padded[1] {
            let text = "a window that covers {}×{} is larger than the padded image, of {}×{}";
            refuse_lists!(ShapeMismatch, text, reach, padded);
        }
        let span = |axis: usize| Span {
            len: image[axis],
            taps: taps[axis],
            stride: stride[axis].min(padded[axis]),
            padding: padding[axis],
            dilation: dilation[axis].min(padded[axis]),
        };
        Ok(([0, 1].map(span), [0, 1].map(|axis| (padded[axis] - reach[axis]) / stride[axis] + 1)))
    }
}

/// The window of [`max_pool2d`](crate::Matrix::max_pool2d) and
/// [`avg_pool2d`](crate::Matrix::avg_pool2d), as PyTorch has it. Each setting takes a value for the
/// rows, and then one for the columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Pool {
    taps: [usize; 2],
    moves: Conv,
}

impl Pool {
    /// Windows of that size, side by side.
    pub const fn new(rows: usize, cols: usize) -> Self {
        Self { taps: [rows, cols], moves: Conv::new().stride(rows, cols) }
    }

    /// The distance from one position to the next.
    pub const fn stride(self, rows: usize, cols: usize) -> Self {
        Self { moves: self.moves.stride(rows, cols), ..self }
    }

    /// How far a window may reach past each side of an image: at most half of its size.
    pub const fn padding(self, rows: usize, cols: usize) -> Self {
        Self { moves: self.moves.padding(rows, cols), ..self }
    }

    /// As [`Conv::spans`].
    #[inline]
    pub(crate) fn spans(self, image: [usize; 2]) -> Result<([Span; 2], [usize; 2])> {
        let (taps, padding) = (self.taps, self.moves.padding);
        if padding[0] > taps[0] / 2 || padding[1] > taps[1] / 2 {
            let text = "a padding of {}×{} is more than half of a pooling window of {}×{}";
            refuse_lists!(OutOfRange, text, padding, taps);
        } else if image.contains(&0) {
            refuse!(Empty, "cannot pool an image of {}×{}", image[0], image[1]);
        }
        self.moves.spans(image, taps)
    }
}
