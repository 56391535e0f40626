//! Convolution and pooling.

use std::boxed::Box;

use super::product::Factors;
use super::{Run, convolution, rule};
use crate::device::call::{Call, Combine, Window, WindowGradient, WindowStep};
use crate::error::Result;
use crate::layout::{Layout, Sliding};
use crate::tape::backward::{Backward, Flow, Rule};
use crate::tape::keeping::{Kept, deferred, read};
use crate::tape::memory::Array;
use crate::tape::recording::{Part, Session};

pub(super) unsafe fn record(
    session: &mut Session<'_>,
    &window: &Window,
    run: Run<'_>,
) -> Result<()> {
    // SAFETY: the window's layouts are in live matrices on a tape.
    let part = |layout: &Layout| unsafe { Part::of(layout) };
    let (to_images, mut to_filters, mut filters) =
        (session.flow(&part(&window.images))?, None, None);
    if let Combine::Filters(layout) = &window.combine {
        to_filters = session.flow(&part(layout))?;
        filters = to_images.map(|_| session.keep(&part(layout))).transpose()?;
    }
    let is_read =
        to_filters.is_some() || to_images.is_some() && matches!(window.combine, Combine::Maximum);
    let images = is_read.then(|| session.keep(&part(&window.images))).transpose()?;
    let rule = to_images.or(to_filters).map(|_| {
        rule(move |backward, gradient| {
            vjp(backward, &window, gradient, [(to_images, filters), (to_filters, images)])
        })
    });
    session.write(&part(&window.maps), rule, run)
}

/// The rule of a product that is a convolution, whose factors have those sizes as rows.
pub(super) fn rule_of_product(
    sliding: Sliding,
    [images, filters]: [Layout; 2],
    Factors { to_a, to_b, .. }: Factors,
) -> Box<Rule> {
    let four = move |index, rows: &Layout| sliding.with_four_axes(index, rows.slice);
    let side = |index, side: Option<(Flow, Kept)>| {
        let Some((flow, kept)) = side else { return (None, None) };
        let other = deferred(move |engine| {
            read(&kept, engine).map(|rows| Array { layout: four(3 - index, &rows.layout), ..rows })
        });
        (Some(flow.with(four(index, &flow.layout))), Some(other))
    };
    let sides = [side(1, to_a), side(2, to_b)];
    rule(move |backward, gradient| {
        let (maps, combine) = (four(0, &gradient.layout), Combine::Filters(four(2, &filters)));
        let window =
            Window { images: four(1, &images), maps, spans: sliding.spans(), groups: 1, combine };
        vjp(backward, &window, Array { layout: maps, ..gradient }, sides)
    })
}

/// Adds to the gradients of the images and of the filters. Each comes with the other one's values, if
/// they are needed. Of the window's layouts, only the sizes are used.
fn vjp(
    backward: &mut Backward<'_>,
    window: &Window,
    gradient: Array,
    [(to_images, filters), (to_filters, images)]: [(Option<Flow>, Option<Kept>); 2],
) -> Result<()> {
    let (engine, kind) = (backward.engine, gradient.layout.slice.kind);
    let dense = |kept: Option<Kept>| {
        kept.map(|kept| engine.dense_as(kind, read(&kept, engine)?)).transpose()
    };
    let (images, filters) = (dense(images)?, dense(filters)?);
    if !matches!(window.combine, Combine::Filters(_)) {
        return unpool(backward, window, &to_images.expect("it is tracked"), gradient, images);
    }
    let sides = [to_images.zip(filters), to_filters.zip(images)];
    convolution::vjp(backward, window, gradient, sides)
}

/// The VJP of a pooling: of a maximum if the dense `images` are given, and otherwise of a mean.
fn unpool(
    backward: &mut Backward<'_>,
    window: &Window,
    flow: &Flow,
    gradient: Array,
    images: Option<Array>,
) -> Result<()> {
    let (engine, kind) = (backward.engine, flow.layout.slice.kind);
    let (maps, sums) = (engine.dense_as(kind, gradient)?, engine.array(kind, flow.layout.sizes())?);
    let step =
        images.as_ref().map_or(WindowStep::AvgPool, |images| WindowStep::MaxPool(images.layout));
    let (windows, first, spans) = (maps.layout, [0; 2], window.spans);
    // SAFETY: all are dense and have the sizes of the pooling, and the sums are new.
    unsafe {
        engine.run_call(Call::WindowGradient(WindowGradient {
            step,
            images: sums.layout,
            windows,
            first,
            spans,
        }))?
    };
    backward.add_array(flow, sums)
}
