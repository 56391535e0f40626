//! Where the windows of a convolution or a pooling lie.

use core::ops::Range;

use super::{Layout, Layout2d};
use crate::shape::Sizes;

/// How a window moves along one axis. The padded axis is no longer than `isize::MAX`, and neither
/// the stride nor the window's reach is longer than that axis.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    /// The length of an image, without the padding.
    pub len: usize,
    /// How many elements the window takes.
    pub taps: usize,
    pub stride: usize,
    pub padding: usize,
    pub dilation: usize,
}

impl Span {
    /// How many windows there are.
    #[inline]
    pub fn outputs(&self) -> usize {
        (self.len + 2 * self.padding - (self.taps - 1) * self.dilation - 1) / self.stride + 1
    }

    /// Where a tap of the window for that output lies, which may be outside the image.
    #[inline(always)]
    pub fn at(&self, output: usize, tap: usize) -> isize {
        (output * self.stride + tap * self.dilation) as isize - self.padding as isize
    }

    /// The positions of the image in that output's window, which has no dilation.
    #[inline(always)]
    pub fn inside(&self, output: usize) -> Range<usize> {
        let start = output * self.stride;
        start.saturating_sub(self.padding)..self.len.min(start + self.taps - self.padding)
    }

    /// The taps, with no dilation, that are inside the image for any of the outputs.
    #[inline(always)]
    pub fn used(&self, outputs: &Range<usize>) -> Range<usize> {
        let end = (self.len + self.padding).saturating_sub(outputs.start * self.stride);
        self.padding.saturating_sub((outputs.end - 1) * self.stride)..self.taps.min(end)
    }
}

/// What makes a product a convolution of images whose channels come last.
///
/// The left factor then has a row for each pixel, and a column for each channel. The product has a row
/// for each window. The right factor has a row for each tap down, tap across and channel, in that order.
#[derive(Clone, Copy, Debug)]
pub struct Sliding {
    /// The fields of both spans. They are narrow, because expressions are copied often.
    spans: [[u32; 5]; 2],
    /// Whether the filters are known to be finite, so that their products with the padding are zeros.
    pub is_finite: bool,
}

impl Sliding {
    /// It is `None` if a size does not fit in 32 bits.
    pub fn new(spans: [Span; 2], is_finite: bool) -> Option<Self> {
        let spans =
            spans.map(|span| [span.len, span.taps, span.stride, span.padding, span.dilation]);
        let fit = spans.as_flattened().iter().all(|&size| u32::try_from(size).is_ok());
        fit.then(|| Self { spans: spans.map(|sizes| sizes.map(|size| size as u32)), is_finite })
    }

    /// Down, and across.
    pub fn spans(&self) -> [Span; 2] {
        self.spans.map(|sizes| {
            let [len, taps, stride, padding, dilation] = sizes.map(|size| size as usize);
            Span { len, taps, stride, padding, dilation }
        })
    }

    /// The sizes of the images, given those of the product and the rows of the right factor.
    pub fn image_sizes(&self, [.., count, _, _, _]: Sizes, inner: usize) -> Sizes {
        let [down, across] = self.spans();
        [1, 1, count, down.len, across.len, inner / down.taps / across.taps]
    }

    /// Gives a matrix the axes that `conv2d` has. It is not empty, and is the product, the left factor or
    /// the right one, as `index` is 0, 1 or 2.
    pub fn with_four_axes(&self, index: usize, rows: Layout2d) -> Layout {
        let (spans, Layout2d { row_stride, col_stride, .. }) = (self.spans(), rows);
        let [height, width] = spans.map(|span| [span.outputs(), span.len, span.taps][index]);
        let (rest, line) = (rows.rows / height / width, row_stride.wrapping_mul(width as isize));
        let (sizes, [a, b, c, d]) = if index < 2 {
            ([rest, rows.cols], [line.wrapping_mul(height as isize), col_stride, line, row_stride])
        } else {
            let tap = |stride: isize| stride.wrapping_mul(rest as isize);
            ([rows.cols, rest], [col_stride, row_stride, tap(line), tap(row_stride)])
        };
        Layout::flat(rows).with([1, 1, sizes[0], sizes[1], height, width], [0, 0, a, b, c, d])
    }
}
