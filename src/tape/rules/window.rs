//! Convolution and pooling. The VJP of a convolution is two products, with im2col before one and
//! col2im after the other. It takes one tile of the output maps at a time.

use std::boxed::Box;

use super::product::{Factors, multiply, transposed};
use super::{COLS, ROWS, Run, rule};
use crate::device::call::{Call, Combine, Window, WindowGradient, WindowStep};
use crate::error::Result;
use crate::ir::Value;
use crate::layout::{Axes, Layout, Sliding};
use crate::tape::backward::{Backward, Flow, Rule};
use crate::tape::keeping::{Kept, deferred, read};
use crate::tape::memory::{Array, Engine};
use crate::tape::recording::{Part, Session};
use crate::tape::tiles::tiles;

const IMAGES: usize = 2;
const CHANNELS: usize = 3;
/// About how many elements of the im2col matrix are stored at a time, unless one image has more.
const COLUMNS: usize = 1 << 20;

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
    let sums = |flow: Option<Flow>| {
        flow.map(|flow| engine.full(kind, flow.layout.sizes(), Value::default())).transpose()
    };
    let sums = [sums(to_images)?, sums(to_filters)?];
    let sides = [(&sums[0], &filters), (&sums[1], &images)]
        .map(|(sums, other)| Some([sums.as_ref()?.layout, other.as_ref()?.layout]));
    // SAFETY: all four are dense, the sums are new, and all have the type of the gradient.
    unsafe { unconvolve(engine, window, &gradient.layout, sides)? };
    let [of_images, of_filters] = sums;
    if let Some((flow, sums)) = to_images.zip(of_images) {
        backward.add_array(&flow, sums)?;
    }
    let Some((flow, sums)) = to_filters.zip(of_filters) else { return Ok(()) };
    let ([.., inputs, rows, cols], outputs) = (flow.layout.sizes(), window.channels()[1]);
    let stored =
        Layout::contiguous(sums.layout.slice, [1, window.groups, inputs, rows, cols, outputs]);
    let layout = stored.reordered([0, 1, 5, 2, 3, 4]);
    let by_group = flow.layout.reshaped(layout.sizes()).expect("it only splits an axis");
    backward.add_array(&flow.with(by_group), Array { layout, ..sums })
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

/// The VJP of a convolution. `to_images` is the gradient of the images with the filters, and
/// `to_filters` is the gradient of the filters with the images. In the gradient of the filters, each
/// group's matrix is transposed.
///
/// # Safety
/// Those four layouts are dense and have the convolution's sizes. They and `gradient` hold values
/// of `f32` or `f64`. Nothing else uses the two gradients that are added to.
unsafe fn unconvolve(
    engine: &dyn Engine,
    window: &Window,
    gradient: &Layout,
    [to_images, to_filters]: [Option<[Layout; 2]>; 2],
) -> Result<()> {
    let ([.., channels, height, width], [inputs, outputs]) =
        (window.images.sizes(), window.channels());
    let ([down, across], slices) =
        (window.spans.map(|span| span.taps), Axes::NONE.and(CHANNELS).others());
    let most = COLUMNS.max(channels * height * width) / (channels * down * across);
    let matrices = |dense: &Layout, rows: usize| {
        Layout::contiguous(
            dense.slice,
            [1, 1, 1, window.groups, rows, dense.len() / (window.groups * rows)],
        )
    };
    for tile in tiles(slices.keep(gradient.sizes(), 1), most) {
        let [.., count, _, rows, cols] = tile.sizes;
        let columns =
            engine.array(gradient.slice.kind, [channels, down, across, count, rows, cols])?;
        let call = |step, images: &Layout| WindowGradient {
            step,
            images: tile.along(Axes::NONE.and(IMAGES), images),
            windows: columns.layout,
            first: [tile.first[ROWS], tile.first[COLS]],
            spans: window.spans,
        };
        let columns = matrices(&columns.layout, inputs * down * across);
        // SAFETY: all layouts have the convolution's sizes and one type, and the sums are ours
        // alone. Each product has a matrix for each group, and the columns are filled before they
        // are read.
        unsafe {
            // The maps' channels come first, as in the im2col matrix.
            let copy =
                engine.duplicate(&tile.along(slices, gradient).reordered([3, 0, 1, 2, 4, 5]))?;
            let maps = matrices(&copy.layout, outputs);
            if let Some([sums, images]) = &to_filters {
                engine.run_call(Call::WindowGradient(call(WindowStep::Im2col, images)))?;
                // `Cpu` reads a left factor where it lies, and the columns are the larger factor.
                let sums = matrices(sums, inputs * down * across);
                multiply(engine, [&sums, &columns, &transposed(&maps)], [1.0, 1.0])?;
            }
            if let Some([sums, filters]) = &to_images {
                multiply(
                    engine,
                    [&columns, &transposed(&matrices(filters, outputs)), &maps],
                    [1.0, 0.0],
                )?;
                engine.run_call(Call::WindowGradient(call(WindowStep::Col2im, sums)))?;
            }
        }
    }
    Ok(())
}
