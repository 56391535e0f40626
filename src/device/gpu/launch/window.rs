//! Convolution, pooling and their gradients: `kernels/pool.c` and `window_gradient.c`. A convolution with enough
//! filters is a product.

use std::string::String;

use super::geometry::{Side, Windows, axes, positions};
use super::operands::{SMALL, grid, launch_dense};
use super::thin_gemm::{self, Cuts};
use super::{library_gemm, product, statement};
use crate::device::call::{Combine, Product, Window};
#[cfg(feature = "grad")]
use crate::device::call::{WindowGradient, WindowStep};
use crate::device::gpu::print::{GROUP, Source};
use crate::device::gpu::runtime::Queue;
use crate::device::schedule::Kernels;
use crate::element::op::Described;
use crate::element::{Kind, ops};
use crate::error::Result;
use crate::ir::Graph;
use crate::layout::Span;
use crate::layout::{Axes, Batch, Layout, Layout2d, Loops};

/// About how many elements of the windows im2col stores at a time.
const COLUMNS: usize = 8 << 20;

/// Starts the source of a kernel on dense arrays of that type.
fn start(queue: &Queue, kind: Kind, is_small: bool, adds_up: bool) -> Source<'_> {
    let mut source = Source::new(queue.driver());
    source.index_type(is_small);
    source.arithmetic(kind);
    source.include(include_str!("../kernels/window.c"));
    if adds_up {
        source.include(include_str!("../kernels/compensated.c"));
    }
    source
}

fn print_pool(queue: &Queue, (combine, kind, is_small): (&str, Kind, bool)) -> Result<String> {
    let mut source = start(queue, kind, is_small, combine == "MEAN");
    source.enumerate(&["FILTERS", "MAXIMUM", "MEAN"]);
    source.define("COMBINE", combine);
    if combine == "MAXIMUM" {
        let greatest = source.operation(ops::Maximum::SPEC, kind.wide(), kind.wide());
        source.define("GREATEST", greatest);
    }
    source.finish(include_str!("../kernels/pool.c"))
}

pub unsafe fn run(queue: &Queue, window: &Window) -> Result<()> {
    // SAFETY: the two layouts have one size and type, and the one that is written is used by nothing else.
    let copy = |from: &Layout, to: &Layout| unsafe {
        Graph::copying(from, to, |graph| statement::run(queue, graph))
    };
    // SAFETY: the call is as its primitive asks, and its layouts are dense by then.
    window.made_dense(
        &|kind, dims, work| queue.with_temporary(kind, dims, work),
        &copy,
        &|dense| unsafe { run_dense(queue, dense) },
    )
}

unsafe fn run_dense(queue: &Queue, window: &Window) -> Result<()> {
    let ([.., count, channels, height, width], [inputs, outputs]) =
        (window.maps.sizes(), window.channels());
    let (combine, filters) = match &window.combine {
        Combine::Filters(filters) => ("FILTERS", filters),
        Combine::Maximum => ("MAXIMUM", &window.images),
        Combine::Mean => ("MEAN", &window.images),
    };
    let (axes, positions) = (
        axes(window.spans, [0; 2], &window.maps.slice),
        positions(window.spans, &[&window.images, &window.maps, filters]),
    );
    if window.as_product().is_some() {
        let (area, inner) = (height * width, filters.len() / channels);
        let dense = |first: &Layout, rows, cols| Layout2d {
            rows,
            cols,
            row_stride: cols as isize,
            col_stride: 1,
            ..first.slice
        };
        let (maps, filters) = (dense(&window.maps, outputs, area), dense(filters, outputs, inner));
        // SAFETY: these are the maps, the filters and the images, slice by slice.
        unsafe {
            if maps.kind.is_half()
                && library_gemm::takes(queue, filters, dense(&window.images, inner, area))?
            {
                return by_im2col(queue, window, filters);
            }
            // Only the sizes of the windows are those of a matrix.
            let product = Product::untyped([
                maps,
                filters,
                Layout2d { row_stride: 0, ..dense(&window.images, inner, area) },
            ]);
            let group = inputs * window.spans[0].len * window.spans[1].len;
            let strides = [
                (channels * area, outputs * area),
                (0, outputs * inner),
                (window.groups * group, group),
            ];
            let channels = Cuts { terms: inner / inputs, stride: (group / inputs) as isize };
            return with_batch([count, window.groups], strides, |batch| {
                thin_gemm::in_parts(
                    queue,
                    &product,
                    batch,
                    Windows { side: Side::Right, axes: &axes, positions },
                    channels,
                )
            });
        }
    }
    let key = (combine, window.images.slice.kind, !queue.is_cpu() && positions < SMALL);
    let (kernel, items, mut numbers) =
        (queue.kernel(&("pool", key), || print_pool(queue, key))?, window.maps.len(), [0; 18]);
    numbers[..4].copy_from_slice(&[items, channels, inputs, outputs]);
    numbers[4..].copy_from_slice(&axes);
    let (group, arrays) = (
        kernel.group_size.min(GROUP),
        [&window.maps, filters, &window.images].map(|array| Some(array.slice)),
    );
    // SAFETY: the arrays are dense, and have the sizes that the numbers give.
    unsafe {
        launch_dense(queue, &kernel, grid(items.div_ceil(group), group), &numbers, (&arrays, 1))
    }
}

/// Launches one step of `window_gradient.c` on the outputs of a slice from `first` on. The arrays are its target, the
/// maxima, its source and a gradient.
unsafe fn launch_step(
    queue: &Queue,
    step: &'static str,
    [images, windows]: [&Layout; 2],
    (spans, first): ([Span; 2], [usize; 2]),
    arrays: [Option<Layout2d>; 4],
) -> Result<()> {
    let ([.., count, channels, _, _], kind) = (images.sizes(), images.slice.kind);
    let is_small = !queue.is_cpu() && positions(spans, &[images, windows]) < SMALL;
    let kernel = queue.kernel(&("window step", step, kind, is_small), || {
        let mut source = start(queue, kind, is_small, true);
        source.enumerate(&[
            "IM2COL",
            "FIND_MAXIMA",
            "MAX_POOL_TILED",
            "COL2IM",
            "AVG_POOL",
            "MAX_POOL",
        ]);
        source.define("STEP", step);
        source.finish(include_str!("../kernels/window_gradient.c"))
    })?;
    let items = if matches!(step, "IM2COL" | "FIND_MAXIMA" | "MAX_POOL_TILED") {
        windows.len()
    } else {
        images.len()
    };
    let (group, mut numbers) = (kernel.group_size.min(GROUP), [0; 17]);
    numbers[..3].copy_from_slice(&[items, count, channels]);
    numbers[3..].copy_from_slice(&axes(spans, first, &windows.slice));
    // SAFETY: the arrays are dense and have those sizes, and each step has the ones that it uses.
    unsafe {
        launch_dense(queue, &kernel, grid(items.div_ceil(group), group), &numbers, (&arrays, 2))
    }
}

/// Convolves by im2col in bounded pieces and products, so that half floats reach a library's tensor cores.
unsafe fn by_im2col(queue: &Queue, window: &Window, filters: Layout2d) -> Result<()> {
    let ([.., count, channels, height, width], [inputs, outputs]) =
        (window.maps.sizes(), window.channels());
    let [down, across] = window.spans.map(|span| span.taps);
    let rows = (COLUMNS / (window.groups * filters.cols * width)).max(1);
    let (images, rows) = ((rows / height).clamp(1, count), rows.min(height));
    queue.with_temporary(
        filters.kind,
        (window.groups * filters.cols, images * rows * width),
        &mut |memory| {
            for (image, top) in (0..count)
                .step_by(images)
                .flat_map(|image| (0..height).step_by(rows).map(move |top| (image, top)))
            {
                let (images, rows) = (images.min(count - image), rows.min(height - top));
                let [source, maps] =
                    [window.images, window.maps].map(|all| all.part(2, image..image + images));
                let columns = Layout::contiguous(
                    memory,
                    [window.groups * inputs, down, across, images, rows, width],
                );
                let (area, pitch) = (rows * width, images * rows * width);
                let matrix = |first: Layout2d, rows, row_stride: usize| Layout2d {
                    rows,
                    cols: area,
                    row_stride: row_stride as isize,
                    col_stride: 1,
                    ..first
                };
                let c = matrix(maps.slice.shifted((top * width) as isize), outputs, height * width);
                let strides = [
                    (channels * height * width, outputs * height * width),
                    (0, outputs * filters.cols),
                    (area, filters.cols * pitch),
                ];
                // SAFETY: the columns have room for this piece, and are filled before the products read them.
                unsafe {
                    launch_step(
                        queue,
                        "IM2COL",
                        [&source, &columns],
                        (window.spans, [top, 0]),
                        [Some(columns.slice), None, Some(source.slice), None],
                    )?;
                    with_batch([images, window.groups], strides, |batch| {
                        product::matmul(
                            queue,
                            &Product::untyped([c, filters, matrix(memory, filters.cols, pitch)]),
                            batch,
                        )
                    })?;
                }
            }
            Ok(())
        },
    )
}

/// Lends `work` the batch of some images and groups, given the strides of `c`, `a` and `b` along those two.
fn with_batch<R>(
    [images, groups]: [usize; 2],
    strides: [(usize, usize); 3],
    work: impl FnOnce(&Batch<'_>) -> R,
) -> R {
    let operands = strides.map(|(image, group)| [0, 0, 0, 0, image as isize, group as isize]);
    work(&Batch {
        loops: Loops::in_order([1, 1, 1, 1, images, groups], Axes::ALL, &operands),
        operands: &operands,
    })
}

#[cfg(feature = "grad")]
pub unsafe fn gradient(
    queue: &Queue,
    &WindowGradient { step, images, windows, first, spans }: &WindowGradient,
) -> Result<()> {
    // SAFETY: each step below is given the arrays that it uses.
    let launch = |step, arrays| unsafe {
        launch_step(queue, step, [&images, &windows], (spans, first), arrays)
    };
    let to_images =
        |step, maxima| launch(step, [Some(images.slice), maxima, Some(windows.slice), None]);
    let tiles = |span: &Span| {
        span.stride == span.taps && span.padding == 0 && span.len.is_multiple_of(span.taps)
    };
    match step {
        WindowStep::Im2col => {
            launch("IM2COL", [Some(windows.slice), None, Some(images.slice), None])
        }
        WindowStep::Col2im => to_images("COL2IM", None),
        WindowStep::AvgPool => to_images("AVG_POOL", None),
        WindowStep::MaxPool(values) if spans.iter().all(tiles) => launch(
            "MAX_POOL_TILED",
            [Some(images.slice), None, Some(values.slice), Some(windows.slice)],
        ),
        // An index has 32 bits or 64.
        WindowStep::MaxPool(values) => {
            queue.with_temporary(Kind::I64, windows.dims(), &mut |maxima| {
                launch("FIND_MAXIMA", [None, Some(maxima), Some(values.slice), None])?;
                to_images("MAX_POOL", Some(maxima))
            })
        }
    }
}
