//! Lays out the weights of a store for inference.

use super::fail;
use super::parameters::{Block, Parameters, Place};
use crate::prelude::*;
use crate::{Error, Result};

impl<T: Float, D: Backend> Place<T, D> {
    pub(super) fn quantized(name: &str, weights: Quantized<D>) -> Result<Self> {
        if size_of::<T::Wide>() != size_of::<f32>() {
            fail!(Unsupported, "{name:?} cannot be quantised in Parameters of f64; use f32");
        }
        Ok(Self::Quantized(weights))
    }
}

impl<T: Float, D: Backend> Parameters<T, D> {
    /// [Packs](Elementwise::pack) the weights of each [`Linear`](super::Linear), for inference. Packed
    /// weights cannot be trained, saved, loaded or moved.
    ///
    /// # Errors
    /// A tape watches the store, or the device has no memory for a copy of one matrix.
    pub fn pack(&mut self) -> Result<()> {
        if self.flat.is_some() {
            fail!(Unsupported, "these parameters are being trained; pack a copy from to_device");
        }
        for Block { about, place } in &mut self.blocks {
            if let (Place::Own(own), Some((shape, rows_are_outputs))) = (&*place, about.factor) {
                let weights = own.as_view().reshape(shape)?;
                *place =
                    Place::Packed(if rows_are_outputs { weights.t() } else { weights }.pack()?);
            }
        }
        Ok(())
    }

    /// [Quantises](Elementwise::quantize) the weights of each [`Linear`](super::Linear) and
    /// [`Embedding`](super::Embedding), unless they are already packed or quantised. They are then
    /// frozen, and cannot be saved or loaded, but gradients pass through their layers.
    ///
    /// Call it after each few layers of a large model, so that few are ever in memory unquantised.
    ///
    /// # Errors
    /// A tape watches the store, `T` is `f64`, or as for [`Elementwise::quantize`]. The weights before
    /// the one that fails stay quantised.
    #[doc(alias = "quantise")]
    pub fn quantize(&mut self, quantization: Quantization) -> Result<()> {
        if self.flat.is_some() {
            fail!(
                Unsupported,
                "these parameters are being trained; quantise a copy from to_device"
            );
        }
        for Block { about, place } in &mut self.blocks {
            let factor = about.factor.or(about.table.map(|shape| (shape, true)));
            if let (Place::Own(own), Some((shape, rows_are_outputs))) = (&*place, factor) {
                let (name, weights) = (&about.name, own.as_view().reshape(shape)?);
                let weights = if rows_are_outputs { weights.t() } else { weights };
                let named = |cause: Error| {
                    Error::with_text(cause.kind(), format_args!("{name:?}: {cause}"))
                };
                *place = Place::quantized(name, weights.quantize(quantization).map_err(named)?)?;
            }
        }
        Ok(())
    }
}
