//! Convolutions inside statements, and their packed filters.

use super::{Expr, product};
use crate::device::Backend;
use crate::element::Float;
use crate::element::range::is_finite;
use crate::error::{Result, refuse, refuse_lists};
use crate::layout::{Conv, Sliding};
use crate::matrix::{Factor, Filters};
use crate::node::{Factors, Key, Leaf, Node, SlidingFilters};
use crate::shape::{Shape, check_sizes, padded};

pub(super) type Four = (usize, usize, usize, usize);

pub(super) fn pack_filters<N: Node<Elem: Float>, D: Backend, S: Shape>(
    expr: Expr<N, D, S>,
    settings: Conv,
) -> Result<Filters<N::Elem, D>> {
    if settings.groups != 1 {
        let text = "packed filters have one group, not {}; conv2d takes more";
        refuse!(Unsupported, text, settings.groups);
    }
    let [.., outputs, inputs, rows, cols] = padded(expr.shape()?);
    let shape = (outputs, inputs, rows, cols);
    let ordered = expr.eval()?.reshape(shape)?.permute([2, 3, 1, 0])?.eval()?;
    let ordered = ordered.reshape((rows * cols * inputs, outputs))?;
    // Only `Cpu` leaves out the padding, and asking would make a GPU wait.
    let is_finite = D::HOST && ordered.to_vec()?.into_iter().all(is_finite);
    // SAFETY: the matrix holds values, and outlives the leaf.
    let leaf = unsafe { Leaf::<N::Elem>::new(ordered.layout()) };
    Ok(Filters { packed: product::pack(Expr::new(leaf))?, shape, settings, is_finite })
}

/// The result's type captures the lifetime of `filters`, and so keeps them borrowed.
#[inline]
pub(super) fn convolve<N: Node<Elem: Float>, D: Backend, S: Shape>(
    images: Expr<N, D, S>,
    filters: &Filters<N::Elem, D>,
) -> Result<Expr<impl Node<Elem = N::Elem>, D, Four>> {
    let ([.., count, height, width, channels], (outputs, inputs, rows, cols)) =
        (padded(images.shape()?), filters.shape);
    if channels != inputs {
        let text = "cannot convolve {}×{} images with filters for {} channels; the channels are the last axis";
        refuse_lists!(ShapeMismatch, text, [count, height, width, channels], [inputs]);
    } else if height == 0 || width == 0 {
        refuse!(Empty, "cannot convolve an image of {}×{}", height, width);
    }
    let (spans, [down, across]) = filters.settings.spans([height, width], [rows, cols])?;
    check_sizes(&[count, down, across, outputs], size_of::<N::Elem>())?;
    let Some(sliding) = Sliding::new(spans, filters.is_finite) else {
        refuse!(Overflow, "convolve takes sizes and settings below 2³²; conv2d takes larger ones");
    };
    let (leaf, packed) = Factor::<N::Elem, D>::into_tree(&filters.packed);
    // SAFETY: the filters are on a `D`, stay borrowed, and slide over images of these sizes.
    let factors = unsafe {
        Factors::<N, _, Four>::new(
            images.node,
            SlidingFilters(leaf, sliding),
            packed,
            Key::unique(),
        )
    };
    Ok(Expr::new(D::Times::from(factors)))
}
