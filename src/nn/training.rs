//! Parameters on a tape. All that are trained lie in one watched matrix, so they have one gradient,
//! and an optimiser updates them in one pass.

use std::vec::Vec;

use super::fail;
use super::parameters::{Param, Parameters, Place, Vector};
use crate::Result;
use crate::prelude::*;

/// Each block starts at a multiple of this many elements, so that kernels can load whole vectors.
const ALIGNMENT: usize = 64;

impl<T: Float, D: Backend> Parameters<T, Tape<D>> {
    /// Lets the tape record what is computed from each weight that is neither frozen nor quantised. A new
    /// optimiser calls this itself, and a second call does nothing.
    ///
    /// # Errors
    /// A weight is packed, or the device has no memory for a copy of the weights.
    pub fn watch(&mut self) -> Result<()> {
        if self.flat.is_some() {
            return Ok(());
        }
        let (mut placed, mut len) = (Vec::new(), 0);
        // The vectors come last, so that weight decay can leave them out as one range.
        for vectors in [false, true] {
            for (index, block) in self.blocks.iter().enumerate() {
                let is_trained = !block.about.is_frozen
                    && !matches!(block.place, Place::Wide(_) | Place::Quantized(_));
                if is_trained && block.about.is_vector == vectors {
                    placed.push((index, len));
                    len += block.about.len.next_multiple_of(ALIGNMENT);
                }
            }
        }
        let mut flat = Matrix::zeros(self.device(), (len,))?;
        self.device().paused(|| {
            placed.iter().try_for_each(|&(index, offset)| {
                let own = self.memory(&self.blocks[index])?.0;
                flat.slice_mut((offset..offset + own.shape().0,))?.assign(own)
            })
        })?;
        self.device().watch(&flat)?;
        for (index, offset) in placed {
            self.blocks[index].place = Place::Flat(offset);
        }
        self.flat = Some(flat);
        Ok(())
    }

    /// One parameter's part of the gradients.
    ///
    /// # Errors
    /// The parameter is frozen, or was not watched when the loss was computed.
    #[doc(alias = "grad")]
    pub fn gradient<'a, S: Shape>(
        &self,
        gradients: &'a Gradients<D>,
        param: Param<S>,
    ) -> Result<View<'a, T, Tape<D>, S>> {
        let block = self.block(param)?;
        let (Place::Flat(offset), Some(flat)) = (&block.place, &self.flat) else {
            fail!(
                InvalidExpression,
                "{:?} is not watched, so it has no gradient",
                block.about.name
            );
        };
        gradients.of(flat)?.slice((param.range(*offset),))?.reshape(param.shape())
    }

    /// Where the vectors start in the watched matrix.
    pub(super) fn first_vector(&self, flat: &Vector<T, Tape<D>>) -> usize {
        let starts = self.blocks.iter().filter_map(|block| match block.place {
            Place::Flat(offset) if block.about.is_vector => Some(offset),
            _ => None,
        });
        starts.min().unwrap_or(flat.shape().0)
    }
}
