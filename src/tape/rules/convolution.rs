//! The VJP of a convolution.
//!
//! In general it is two products, with im2col before one and col2im after the other, on one tile of the
//! maps at a time. With strides of 1, each gradient is itself a convolution. `Cpu` prefers those, which
//! store no im2col matrix.

use super::product::{multiply, transposed};
use super::{COLS, ROWS};
use crate::device::call::{Call, Combine, Window, WindowGradient, WindowStep};
use crate::error::Result;
use crate::ir::{Value, by_float};
use crate::layout::{Axes, Layout, Span};
use crate::tape::backward::{Backward, Flow};
use crate::tape::memory::{Array, Engine};
use crate::tape::tiles::tiles;

const IMAGES: usize = 2;
const CHANNELS: usize = 3;
/// About how many elements of the im2col matrix are stored at a time, unless one image has more.
const COLUMNS: usize = 1 << 20;

/// The order of axes that exchanges the first two of four.
const SWAPPED: [usize; 6] = [0, 1, CHANNELS, IMAGES, ROWS, COLS];

/// Adds to the gradients of the images and of the filters. Each comes with the other one's values, which
/// are dense and have the gradient's type. Of the window's layouts, only the sizes are used.
pub(super) fn vjp(
    backward: &mut Backward<'_>,
    window: &Window,
    gradient: Array,
    [to_images, to_filters]: [Option<(Flow, Array)>; 2],
) -> Result<()> {
    let (engine, maps) = (backward.engine, &gradient.layout);
    let is_plain =
        engine.is_host() && window.groups == 1 && window.spans.iter().all(|span| span.stride == 1);
    let (mut sums, mut left) = ([None, None], [None, None]);
    for (index, side) in [&to_images, &to_filters].into_iter().enumerate() {
        let Some((flow, other)) = side else { continue };
        let (kind, sizes) = (maps.slice.kind, flow.layout.sizes());
        // SAFETY: the layouts have the sizes of the convolution, and hold values of one float type.
        let convolved = unsafe {
            match (is_plain, index) {
                (true, 0) => of_images(engine, window, maps, &other.layout)?,
                (true, _) => of_filters(engine, window, maps, &other.layout)?,
                (false, _) => None,
            }
        };
        let is_left = convolved.is_none();
        let own = sums[index]
            .insert(convolved.map_or_else(|| engine.full(kind, sizes, Value::default()), Ok)?);
        left[index] = is_left.then_some([own.layout, other.layout]);
    }
    if left != [None; 2] {
        // SAFETY: all four are dense, the sums are new, and all have the type of the gradient.
        unsafe { unconvolve(engine, window, maps, left)? };
    }
    let [by_images, by_filters] = sums;
    if let Some(((flow, _), sums)) = to_images.zip(by_images) {
        backward.add_array(&flow, sums)?;
    }
    let Some(((flow, _), sums)) = to_filters.zip(by_filters) else { return Ok(()) };
    let ([.., inputs, rows, cols], outputs) = (flow.layout.sizes(), window.channels()[1]);
    let stored =
        Layout::contiguous(sums.layout.slice, [1, window.groups, inputs, rows, cols, outputs]);
    let layout = stored.reordered([0, 1, 5, 2, 3, 4]);
    let by_group = flow.layout.reshaped(layout.sizes()).expect("it only splits an axis");
    backward.add_array(&flow.with(by_group), Array { layout, ..sums })
}

/// The gradient of the images, as that of the maps convolved with the flipped filters. It is `None` if
/// the padding is wider than a window, if flipping the filters would cost more than col2im, or if a weight
/// is not finite, and so would turn the zeros around the maps into NaN.
///
/// # Safety
/// The engine is a host, and the window has one group and strides of 1. The layouts hold values of `f32` or
/// `f64` in its sizes, and the last one is dense.
unsafe fn of_images(
    engine: &dyn Engine,
    window: &Window,
    maps: &Layout,
    filters: &Layout,
) -> Result<Option<Array>> {
    let spans = window.spans.map(|span| {
        let padding = ((span.taps - 1) * span.dilation).checked_sub(span.padding)?;
        Some(Span { len: span.outputs(), padding, ..span })
    });
    let outputs = maps.sizes()[CHANNELS];
    let ([Some(down), Some(across)], true) = (spans, maps.len() / outputs >= 4 * outputs) else {
        return Ok(None);
    };
    let is_finite = by_float!(filters.slice.kind, F => {
        // SAFETY: the filters are dense host memory that holds values of `F`.
        let weights = unsafe { core::slice::from_raw_parts(filters.slice.element::<F>(0, 0), filters.len()) };
        weights.iter().fold(true, |all, weight| all & weight.is_finite())
    });
    if !is_finite {
        return Ok(None);
    }
    let sums = engine.array(maps.slice.kind, window.images.sizes())?;
    let combine = Combine::Filters(filters.reordered(SWAPPED).flipped(ROWS).flipped(COLS));
    let work =
        Window { images: *maps, maps: sums.layout, spans: [down, across], groups: 1, combine };
    // SAFETY: these spans turn the maps back into the size of the images, and the sums are new.
    unsafe { engine.run_call(Call::Window(work)).map(|()| Some(sums)) }
}

/// The gradient of the filters, with the output channel as its last axis. It is the images convolved with
/// the gradient of the maps, where both have the number of the image as their channel. It is `None` if a
/// row of such a window is too short to be quick.
///
/// # Safety
/// As for [`of_images`].
unsafe fn of_filters(
    engine: &dyn Engine,
    window: &Window,
    maps: &Layout,
    images: &Layout,
) -> Result<Option<Array>> {
    let ([.., count, outputs, _, width], [down, across]) = (maps.sizes(), window.spans);
    if count * width < 32 {
        return Ok(None);
    }
    let (last, first) = ([0, 1, CHANNELS, ROWS, COLS, IMAGES], [0, 1, 2, 5, 3, 4]);
    let sums = engine.array(
        maps.slice.kind,
        [1, 1, images.sizes()[CHANNELS], down.taps, across.taps, outputs],
    )?;
    let spans = window.spans.map(|span| Span {
        taps: span.outputs(),
        stride: span.dilation,
        dilation: 1,
        ..span
    });
    // SAFETY: the images hold values. These spans have an output for each tap, and the sums are new.
    unsafe {
        let copy = engine.duplicate(&images.reordered(last))?;
        let [images, to] = [&copy, &sums].map(|array| array.layout.reordered(first));
        let combine = Combine::Filters(maps.reordered(SWAPPED));
        engine.run_call(Call::Window(Window { images, maps: to, spans, groups: 1, combine }))?;
    }
    Ok(Some(sums))
}

/// Adds both gradients by im2col. `to_images` is the gradient of the images with the filters, and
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
