//! A table with a row for each token.

use std::format;

use super::parameters::{Init, Param, Parameters, Place};
use crate::Result;
use crate::prelude::*;

/// A table of vectors, which are looked up by index.
#[derive(Clone, Copy, Debug)]
pub struct Embedding {
    weight: Param,
}

impl Embedding {
    /// Adds `NAME.weight`, with `count` rows of standard normal numbers.
    ///
    /// # Errors
    /// As for [`Parameters::add`].
    pub fn new<T: Float, D: Backend>(
        params: &mut Parameters<T, D>,
        name: &str,
        count: usize,
        width: usize,
    ) -> Result<Self> {
        let weight = params.add(&format!("{name}.weight"), (count, width), Init::Normal(1.0))?;
        params.blocks[weight.block].about.table = Some((count, width));
        Ok(Self { weight })
    }

    /// The table.
    pub fn weight(&self) -> Param {
        self.weight
    }

    /// A row for each index.
    ///
    /// # Errors
    /// The indices' bound is beyond the table, or the layer belongs to other parameters.
    pub fn forward<T: Float, D: Backend, N: Dim>(
        &self,
        params: &Parameters<T, D>,
        indices: &Indices<D, N>,
    ) -> Result<Matrix<T, D, (N, usize)>> {
        match &params.block(self.weight)?.place {
            Place::Packed(packed) => packed.gather_cols(indices),
            Place::Quantized(table) => table.gather_cols(indices)?.cast().eval(),
            _ => params.get(self.weight)?.gather_rows(indices),
        }
    }

    /// Writes [`forward`](Self::forward) into an existing matrix or view.
    ///
    /// # Errors
    /// The same, or the destination has another shape. Nothing is written then.
    pub fn forward_into<T: Float, D: Backend, N: Dim>(
        &self,
        params: &Parameters<T, D>,
        indices: &Indices<D, N>,
        mut target: impl AsViewMut<T, D>,
    ) -> Result<()> {
        match &params.block(self.weight)?.place {
            Place::Packed(packed) => packed.gather_cols_into(indices, target),
            Place::Quantized(table) => {
                let (rows, mut target) = (table.gather_cols(indices)?, target.lend_mut());
                target.view_mut(.., ..)?.assign(rows.view(.., ..)?.cast::<T>())
            }
            _ => params.get(self.weight)?.gather_rows_into(indices, target),
        }
    }
}
