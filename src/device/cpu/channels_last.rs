//! `conv2d` and `max_pool2d` of floats whose channels are adjacent in memory.

use core::marker::PhantomData;
use core::ops::Range;

use super::product::Convolution;
use super::{threads, workspace};
use crate::device::call::{Combine, Window};
use crate::element::op::Machine;
use crate::element::range::is_finite;
use crate::element::{Number, combine_on, ops};
use crate::error::Result;
use crate::layout::{Layout, Sliding};
use crate::simd::{self, Loop};

/// The orders of axes that put the channels last: of images and maps, and of filters.
const PIXELS: [usize; 6] = [0, 1, 2, 4, 5, 3];
const TAPS: [usize; 6] = [0, 1, 4, 5, 3, 2];

/// Runs the window, unless its layouts do not suit. `copy` is given a source and a target.
///
/// # Safety
/// The window is valid on `Cpu`, and holds the float `T`.
pub(super) unsafe fn try_run<T: Number>(
    window: &Window,
    copy: &dyn Fn(&Layout, &Layout) -> Result<()>,
) -> Option<Result<()>> {
    let [images, maps] = [window.images, window.maps].map(|layout| layout.reordered(PIXELS));
    let [is_source_last, is_target_last] =
        [images, maps].map(|layout| layout.slice.col_stride == 1 && layout.slice.cols > 1);
    if matches!(window.combine, Combine::Maximum)
        && is_source_last
        && is_target_last
        && maps.slice.cols >= 8
    {
        let (kernel, rows) = (simd::dispatch::<Maxima<T>>(), maps.len() / maps.slice.len());
        let work = [maps.len(), window.spans[0].taps, window.spans[1].taps]
            .into_iter()
            .fold(T::KIND.cost(4), usize::saturating_mul);
        // SAFETY: the window is valid and holds `T`, and `share` gives each row of the maps to one call.
        threads::share(rows, 1, work, &|rows| unsafe {
            kernel(&(Window { images, maps, ..*window }, rows))
        });
        return Some(Ok(()));
    }
    let filters =
        window.as_product().filter(|_| window.groups == 1 && (is_source_last || is_target_last))?;
    let (filters, pixels, mut sliding) =
        (filters.reordered(TAPS), images.as_rows()?, Sliding::new(window.spans, false)?);
    Some(workspace::lend(T::KIND, filters.dims(), &mut |ordered| {
        copy(&filters, &Layout::contiguous(ordered, filters.sizes()))?;
        // SAFETY: the copy has filled the dense workspace. The sizes are those of a valid window, whose
        // maps nothing else uses.
        unsafe {
            let weights = core::slice::from_raw_parts(ordered.element::<T>(0, 0), ordered.len());
            sliding.is_finite = window.spans.iter().any(|span| span.padding > 0)
                && weights.iter().fold(true, |all, &weight| all & is_finite(weight));
            Convolution::of([pixels, ordered], sliding, false).store::<T>(&maps)
        }
    }))
}

struct Maxima<T>(PhantomData<T>);

impl<T: Number> Loop for Maxima<T> {
    type Args = (Window, Range<usize>);

    /// # Safety
    /// The window is a valid max pooling of `T`, but that its channels are its last axis, and are dense.
    /// It has those rows of the maps, counted through all images, and nothing else uses them.
    #[inline(always)]
    unsafe fn run<M: Machine>((window, rows): &Self::Args) {
        let Window { images, maps, spans: [down, across], .. } = window;
        let [.., height, width, channels] = maps.sizes();
        for row in rows.clone() {
            let (image, y) = (row / height, row % height);
            let target = maps.slice_at(&[0, 0, image, y, 0, 0]);
            for (index, source) in down.inside(y).enumerate() {
                let source = images.slice_at(&[0, 0, image, source, 0, 0]);
                for x in 0..width {
                    let (to, mut taps) = (target.address(x, 0).cast::<T>(), across.inside(x));
                    // SAFETY: each pixel has that many dense channels, and the first one of a window
                    // sets its maxima.
                    unsafe {
                        if index == 0 {
                            to.copy_from_nonoverlapping(source.element(taps.start, 0), channels);
                            taps.start += 1;
                        }
                        for tap in taps {
                            keep_greater::<T, M>(
                                core::slice::from_raw_parts_mut(to, channels),
                                core::slice::from_raw_parts(source.element(tap, 0), channels),
                            );
                        }
                    }
                }
            }
        }
    }
}

#[inline(always)]
fn keep_greater<T: Number, M: Machine>(maxima: &mut [T], pixel: &[T]) {
    for (most, &value) in maxima.iter_mut().zip(pixel) {
        *most = combine_on::<ops::Maximum, T, M>(*most, value, value);
    }
}
