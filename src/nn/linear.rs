//! The fully connected layer.

use std::format;
use std::string::String;
use std::vec::Vec;

use super::parameters::{Init, Param, Parameters, Place};
use super::{Embedding, fail};
use crate::matrix::FactorSeal;
use crate::node::Leaf;
use crate::prelude::*;
use crate::{Factor, Multiplies, Result};

/// `x·weightᵀ + bias`, along the last axis of `x`. A layer with no bias is a `Linear<()>`.
///
/// The weight is called `NAME.weight` and is outputs×inputs, as in PyTorch. The input may be wider
/// than the weights, such as `f32` beside `bf16`.
#[derive(Clone, Copy, Debug)]
#[doc(alias = "dense")]
pub struct Linear<Bias = Param<(usize,)>> {
    weight: Param,
    rows_are_outputs: bool,
    bias: Bias,
}

/// An element type that a [`Linear`] with weights of `W` takes: `W` itself, or `f32` if `W` is a
/// half float.
// It is `W: Multiplies<Self>` turned round. For a generic `W`, the compiler would take that bound to
// mean `W::Wide` before it has looked at the input.
pub trait Input<W: Float>: Float {}

impl<X: Float, W: Float + Multiplies<X>> Input<W> for X {}

/// The right factor, which is packed, quantised or plain as the store has it at run time.
enum Weights<'a, T: Float, D: Backend> {
    Packed(&'a Packed<T, D>),
    Quantized(&'a Quantized<D>),
    Plain(View<'a, T, D>),
}

impl<T: Float, D: Backend> FactorSeal for Weights<'_, T, D> {}

impl<X: Input<T>, T: Float, D: Backend> Factor<X, D> for Weights<'_, T, D> {
    type Elem = T;
    type Shape = (usize, usize);
    type Tree = Leaf<'static, T>;

    #[inline]
    fn into_tree(self) -> (Self::Tree, bool) {
        match self {
            Self::Packed(packed) => Factor::<T::Wide, D>::into_tree(packed),
            // SAFETY: a store has quantised weights only if `T`, and so `X`, is computed in `f32`.
            // The type that `times` returns keeps the borrow.
            Self::Quantized(quantized) => (unsafe { quantized.tree() }, false),
            Self::Plain(view) => Factor::<T::Wide, D>::into_tree(view),
        }
    }
}

/// The shape of a layer's output for the input `X`.
type Output<X> = <<X as Elementwise>::Shape as Shape>::WithCols<usize>;

impl<Bias> Linear<Bias> {
    fn of<T: Float, D: Backend>(
        params: &mut Parameters<T, D>,
        (weight, rows_are_outputs): (Param, bool),
        bias: Bias,
    ) -> Self {
        params.blocks[weight.block].about.factor = Some((weight.shape(), rows_are_outputs));
        Self { weight, rows_are_outputs, bias }
    }

    /// The weight.
    pub fn weight(&self) -> Param {
        self.weight
    }

    /// The number of inputs, and that of outputs.
    pub fn sizes(&self) -> (usize, usize) {
        let (rows, cols) = self.weight.shape();
        if self.rows_are_outputs { (cols, rows) } else { (rows, cols) }
    }

    /// The right factor for an input of that shape.
    fn factor<'a, T: Float, D: Backend, S: Shape>(
        &self,
        params: &'a Parameters<T, D>,
        input: S,
    ) -> Result<Weights<'a, T, D>> {
        params.check_input(self.weight, (input, S::RANK - 1), self.sizes().0)?;
        Ok(match &params.block(self.weight)?.place {
            Place::Packed(packed) => Weights::Packed(packed),
            Place::Quantized(quantized) => Weights::Quantized(quantized),
            _ if self.rows_are_outputs => Weights::Plain(params.get(self.weight)?.t()),
            _ => Weights::Plain(params.get(self.weight)?),
        })
    }
}

impl Linear {
    /// Adds `NAME.weight` and `NAME.bias`, with PyTorch's initial distributions.
    ///
    /// # Errors
    /// As for [`Parameters::add`].
    pub fn new<T: Float, D: Backend>(
        params: &mut Parameters<T, D>,
        name: &str,
        inputs: usize,
        outputs: usize,
    ) -> Result<Self> {
        let Linear { weight, .. } = Linear::no_bias(params, name, inputs, outputs)?;
        let bias = params.add(&format!("{name}.bias"), (outputs,), Init::for_fan_in(inputs))?;
        Ok(Self { weight, rows_are_outputs: true, bias })
    }

    /// Like [`new`](Self::new), with a weight that is inputs×outputs, as in GPT-2's files.
    ///
    /// # Errors
    /// As for [`Parameters::add`].
    #[doc(alias = "Conv1D")]
    pub fn transposed<T: Float, D: Backend>(
        params: &mut Parameters<T, D>,
        name: &str,
        inputs: usize,
        outputs: usize,
    ) -> Result<Self> {
        let init = Init::for_fan_in(inputs);
        let name_of_weight = format!("{name}.weight");
        if let Some(blocks) = params.stored_quantization(&name_of_weight)? {
            fail!(Unsupported, "{name_of_weight:?} holds {blocks}, so it must be outputs×inputs");
        }
        let weight = params.add(&name_of_weight, (inputs, outputs), init)?;
        let bias = params.add(&format!("{name}.bias"), (outputs,), init)?;
        Ok(Self::of(params, (weight, false), bias))
    }

    /// The bias.
    pub fn bias(&self) -> Param<(usize,)> {
        self.bias
    }

    /// The layer's output, as an expression. What follows it runs as the product's epilogue.
    ///
    /// # Errors
    /// The input has another width, or the layer belongs to other parameters.
    pub fn forward<T, D, X>(
        &self,
        params: &Parameters<T, D>,
        x: X,
    ) -> Result<Expr<impl Node<Elem = X::Elem>, D, Output<X>>>
    where
        T: Float,
        D: Backend,
        X: Elementwise<Elem: Input<T>, Device = D>,
    {
        let x = x.expr();
        let product = x.times(self.factor(params, x.shape()?)?);
        Ok(product + params.get(self.bias)?.broadcast(product.shape()?)?.cast::<X::Elem>())
    }
}

impl Linear<()> {
    /// Adds only `NAME.weight`.
    ///
    /// # Errors
    /// As for [`Parameters::add`].
    #[doc(alias = "linear_no_bias")]
    pub fn no_bias<T: Float, D: Backend>(
        params: &mut Parameters<T, D>,
        name: &str,
        inputs: usize,
        outputs: usize,
    ) -> Result<Self> {
        Self::joined(params, inputs, &[(name, outputs)])
    }

    /// Several layers with no bias and the same input, as one product. Each part is a name and a
    /// number of outputs, and keeps its own `NAME.weight` in files. The outputs lie side by side.
    ///
    /// # Errors
    /// There are no parts, or as for [`Parameters::add`].
    #[doc(alias = "qkv")]
    pub fn joined<T: Float, D: Backend>(
        params: &mut Parameters<T, D>,
        inputs: usize,
        parts: &[(&str, usize)],
    ) -> Result<Self> {
        if parts.is_empty() {
            fail!(Empty, "a joined linear layer needs at least one part");
        }
        let outputs = parts.iter().fold(0usize, |sum, part| sum.saturating_add(part.1));
        let parts: Vec<(String, _)> =
            parts.iter().map(|(name, rows)| (format!("{name}.weight"), [*rows, inputs])).collect();
        let parts = Vec::from_iter(parts.iter().map(|(name, axes)| (&name[..], &axes[..])));
        let weight = params.add_joined(&parts, (outputs, inputs), Init::for_fan_in(inputs))?;
        Ok(Self::of(params, (weight, true), ()))
    }

    /// A layer whose weight is an embedding's table, which is then stored only once.
    ///
    /// # Errors
    /// The embedding belongs to other parameters.
    pub fn tied<T: Float, D: Backend>(
        params: &mut Parameters<T, D>,
        embedding: &Embedding,
    ) -> Result<Self> {
        params.block(embedding.weight())?;
        Ok(Self::of(params, (embedding.weight(), true), ()))
    }

    /// The layer's output, as an expression. What follows it runs as the product's epilogue.
    ///
    /// # Errors
    /// The input has another width, or the layer belongs to other parameters.
    pub fn forward<T, D, X>(
        &self,
        params: &Parameters<T, D>,
        x: X,
    ) -> Result<Expr<impl Node<Elem = X::Elem>, D, Output<X>>>
    where
        T: Float,
        D: Backend,
        X: Elementwise<Elem: Input<T>, Device = D>,
    {
        let x = x.expr();
        Ok(x.times(self.factor(params, x.shape()?)?))
    }
}
