//! Where windows lie, as the arguments of `kernels/window.c`.

use crate::layout::{Layout, Layout2d, Sliding, Span};

/// Which factor is the windows of some images, if one is.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Side {
    Neither,
    /// The left operand is the pixels of the images, as for a [`Sliding`].
    Left,
    /// The right operand is where dense images start, whose channels come first.
    Right,
}

/// What makes a product a convolution.
#[derive(Clone, Copy)]
pub struct Windows<'a> {
    pub side: Side,
    /// The arguments of `kernels/window.c`.
    pub axes: &'a [usize],
    /// How far the indices count.
    pub positions: usize,
}

impl Windows<'_> {
    pub const NONE: Self = Self { side: Side::Neither, axes: &[], positions: 0 };
}

/// The arguments of both axes, for the outputs of a slice from `first` on.
pub fn axes(spans: [Span; 2], first: [usize; 2], outputs: &Layout2d) -> [usize; 14] {
    let each = [(0, outputs.rows), (1, outputs.cols)].map(|(axis, count)| {
        let Span { len, taps, stride, padding, dilation } = spans[axis];
        [len, taps, stride, padding, dilation, first[axis], count]
    });
    each.as_flattened().try_into().expect("there are two of seven")
}

/// How far the indices of a kernel on those arrays count.
pub fn positions(spans: [Span; 2], arrays: &[&Layout]) -> usize {
    let padded = spans.map(|span| span.len + 2 * span.padding);
    arrays.iter().map(|array| array.len()).chain(padded).max().unwrap_or(0)
}

/// Lends `work` the left factor of a product and its windows. For a convolution, that factor keeps the
/// strides of the pixels, but gets the sizes of the windows' matrix.
pub fn with_left_factor<R>(
    [pixels, filters]: [Layout2d; 2],
    sliding: Option<Sliding>,
    work: impl FnOnce(Layout2d, Windows<'_>) -> R,
) -> R {
    let Some(sliding) = sliding else { return work(pixels, Windows::NONE) };
    let spans @ [down, across] = sliding.spans();
    let map = Layout2d { rows: down.outputs(), cols: across.outputs(), ..pixels };
    let rows = pixels.rows / (down.len * across.len) * map.len();
    let reach = pixels.row_stride.unsigned_abs().max(1).saturating_mul(pixels.rows);
    let reach = reach.saturating_add(pixels.col_stride.unsigned_abs().saturating_mul(pixels.cols));
    let (axes, positions) = (&axes(spans, [0; 2], &map), positions(spans, &[]).max(reach));
    work(
        Layout2d { rows, cols: filters.rows, ..pixels },
        Windows { side: Side::Left, axes, positions },
    )
}
