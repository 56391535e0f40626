//! Filters that are laid out for convolutions inside statements.

use core::fmt;

use super::Packed;
use crate::device::{Backend, Cpu, Device};
use crate::element::Float;
use crate::layout::Conv;

/// The filters and the settings of a convolution, laid out once for many calls of
/// [`convolve`](crate::Elementwise::convolve). They come from
/// [`pack_filters`](crate::Elementwise::pack_filters).
pub struct Filters<T: Float, D: Device = Cpu> {
    /// A row for each tap down, tap across and input channel, and a column for each output channel.
    pub(crate) packed: Packed<T, D>,
    pub(crate) shape: (usize, usize, usize, usize),
    pub(crate) settings: Conv,
    /// Whether every weight is known to be finite.
    pub(crate) is_finite: bool,
}

impl<T: Float, D: Backend> Filters<T, D> {
    /// The numbers of output channels, input channels, rows and columns.
    pub fn shape(&self) -> (usize, usize, usize, usize) {
        self.shape
    }

    /// The handle that the filters were made with.
    pub fn device(&self) -> &D {
        self.packed.device()
    }
}

impl<T: Float, D: Backend> Clone for Filters<T, D> {
    fn clone(&self) -> Self {
        Self { packed: self.packed.clone(), ..*self }
    }
}

impl<T: Float, D: Backend> fmt::Debug for Filters<T, D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Filters");
        fields.field("shape", &self.shape).field("settings", &self.settings);
        fields.field("device", self.device()).finish_non_exhaustive()
    }
}
