//! Reading quantised weights as floats.

use super::untyped;
use crate::layout::Layout2d;

/// Writes columns of a [quantised](crate::device::quantized) factor to the rows of a target of `f32`.
///
/// No layout is empty, and the target has a column for each row of the factor.
#[derive(Clone, Copy)]
pub struct Dequantize {
    pub factor: Layout2d,
    /// For each row of the target, the number of a column, as a `u64`. If this is `None`, the target
    /// has a row for each column.
    pub indices: Option<Layout2d>,
    pub target: Layout2d,
}

untyped!(Dequantize, Dequantize, |Dequantize { factor, indices, target }| {
    [factor, target].into_iter().chain(indices)
});
