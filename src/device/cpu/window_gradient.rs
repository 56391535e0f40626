//! im2col, col2im and the gradients of pooling.

use core::mem::MaybeUninit;
use core::slice;

use super::tap::Tap;
use super::threads;
use super::workspace::share_with_workspace;
use crate::device::call::{WindowGradient, WindowStep};
use crate::element::compensated::Compensated;
use crate::element::{Element, Kind, Native};
use crate::error::Result;
use crate::layout::Layout;
use crate::layout::Span;

/// # Safety
/// The call is valid on `Cpu`.
pub(super) unsafe fn run(call: &WindowGradient) -> Result<()> {
    // SAFETY: the call is valid, and its layouts hold the chosen type.
    unsafe { if call.images.slice.kind == Kind::F64 { of::<f64>(call) } else { of::<f32>(call) } }
}

/// Run number `index` of `len` elements.
///
/// # Safety
/// The layout is dense host memory for `F` and has that run, which nothing else uses for `'a`.
unsafe fn run_mut<'a, F>(layout: &Layout, index: usize, len: usize) -> &'a mut [F] {
    // SAFETY: the dense layout has this run of `F`, which nothing else uses for `'a`.
    unsafe {
        slice::from_raw_parts_mut(layout.slice.address(0, 0).cast::<F>().add(index * len), len)
    }
}

/// [`run_mut`] for a run of values that nothing writes for `'a`.
unsafe fn run_of<'a, F>(layout: &Layout, index: usize, len: usize) -> &'a [F] {
    // SAFETY: the dense layout has this run of values, which nothing writes for `'a`.
    unsafe { slice::from_raw_parts(layout.slice.element::<F>(0, 0).add(index * len), len) }
}

/// Threads share out the slices of the images. A slice is one channel of one image, and has its own
/// part of the windows.
unsafe fn of<F: Native + Element>(call: &WindowGradient) -> Result<()> {
    let WindowGradient { step, images, windows, first, spans } = *call;
    let [.., count, channels, height, width] = images.sizes();
    let (area, outputs, taps) = (height * width, windows.slice.len(), spans.map(|span| span.taps));
    let ranges = [first[0]..first[0] + windows.slice.rows, first[1]..first[1] + windows.slice.cols];
    let work = (images.len() + windows.len()).saturating_mul(F::KIND.cost(16));
    // SAFETY: each slice goes to one call, and is cleared before it is read unless it has values.
    let gradient = |slice: usize| unsafe {
        if !matches!(step, WindowStep::Col2im) {
            images.slice.element::<F>(0, 0).add(slice * area).write_bytes(0, area);
        }
        run_mut::<F>(&images, slice, area)
    };
    // Each tap of a slice, with the number of its run of `windows`.
    let each_tap = |slice: usize| {
        let (image, channel, all) = (slice / channels, slice % channels, taps[0] * taps[1]);
        (0..all)
            .map(move |tap| ([tap / taps[1], tap % taps[1]], (channel * all + tap) * count + image))
    };
    let (slices, line_bytes) = (count * channels, width * size_of::<(F, usize)>());
    // SAFETY: the layouts have these runs, and those that are written belong to one slice each. A
    // line is scratch for one call, and is zeroed first.
    unsafe {
        match step {
            WindowStep::Im2col => threads::share(slices, 1, work, &|slices| {
                for slice in slices {
                    let image = run_of::<F>(&images, slice, area);
                    for (tap, run) in each_tap(slice) {
                        let copies = run_mut::<MaybeUninit<F>>(&windows, run, outputs);
                        Tap::new(&spans, &ranges, tap).copy(image, copies);
                    }
                }
            }),
            WindowStep::Col2im => threads::share(slices, 1, work, &|slices| {
                for slice in slices {
                    let image = gradient(slice);
                    for (tap, run) in each_tap(slice) {
                        Tap::new(&spans, &ranges, tap)
                            .add(image, run_mut::<F>(&windows, run, outputs));
                    }
                }
            }),
            WindowStep::AvgPool | WindowStep::MaxPool(_) => {
                return share_with_workspace(slices, work, line_bytes, &|slices, line| {
                    line.write_bytes(0, line_bytes);
                    for slice in slices {
                        let maps = run_of::<F>(&windows, slice, outputs).chunks(windows.slice.cols);
                        if let WindowStep::MaxPool(values) = step {
                            let line = slice::from_raw_parts_mut(line.cast(), width);
                            to_maxima(
                                &spans,
                                maps,
                                run_of(&values, slice, area),
                                line,
                                gradient(slice),
                            );
                        } else {
                            let line = slice::from_raw_parts_mut(line.cast(), width);
                            share_evenly(&spans, maps, line, gradient(slice));
                        }
                    }
                });
            }
        }
    }
    Ok(())
}

/// The VJP of average pooling. It spreads a row of the maps along a line, and adds that line to
/// each image row in the windows.
fn share_evenly<F: Native + Element>(
    [down, across]: &[Span; 2],
    maps: slice::Chunks<'_, F>,
    line: &mut [Compensated<F>],
    gradient: &mut [F],
) {
    let area = F::of(down.taps as f64 * across.taps as f64);
    for (row, gradients) in maps.enumerate() {
        line.fill(Compensated::new(F::NIL));
        for (col, share) in gradients.iter().map(|&each| each / area).enumerate() {
            line[across.inside(col)].iter_mut().for_each(|sum| sum.add_any(share));
        }
        for y in down.inside(row) {
            let sums = gradient[y * across.len..].iter_mut().zip(&*line);
            sums.for_each(|(sum, part)| *sum = *sum + part.sum);
        }
    }
}

/// The VJP of max pooling. It finds the first maximum of each column in a row of windows, and from
/// these the first maximum of each window.
fn to_maxima<F: Native>(
    [down, across]: &[Span; 2],
    maps: slice::Chunks<'_, F>,
    image: &[F],
    line: &mut [(F, usize)],
    gradient: &mut [F],
) {
    let beats = |a: F, b: F| (a > b) | (a.is_nan() & !b.is_nan());
    for (row, gradients) in maps.enumerate() {
        let rows = down.inside(row);
        for y in rows.clone() {
            for (best, place) in line.iter_mut().zip(y * across.len..) {
                let wins = (y == rows.start) | beats(image[place], best.0);
                *best = core::hint::select_unpredictable(wins, (image[place], place), *best);
            }
        }
        for (col, &each) in gradients.iter().enumerate() {
            let first = line[across.inside(col)].iter().copied().reduce(|a, b| {
                let wins = beats(b.0, a.0) | (!beats(a.0, b.0) & (b.1 < a.1));
                core::hint::select_unpredictable(wins, b, a)
            });
            let place = first.expect("each window has an element of the image").1;
            gradient[place] = gradient[place] + each;
        }
    }
}
