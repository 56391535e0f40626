//! Convolution and pooling in any layout, a piece of a row of a map at a time.
//!
//! The part of an image's row that a piece needs is first copied into a line, with its padding.
//! Pooling combines all rows of the window into one line. The loops along the line then have no
//! edges, and so vectorise.

#![expect(clippy::needless_range_loop, reason = "a constant count is what unrolls")]

use core::marker::PhantomData;
use core::ops::Range;

use crate::device::call::{Combine, Window};
use crate::element::compensated::{Compensated, scaled_sum};
use crate::element::op::{Machine, Op};
use crate::element::range::is_finite;
use crate::element::{Class, Element, Number, Repr, cast, cast_on, combine, ops};
use crate::layout::Layout2d;
use crate::layout::Span;

/// The most outputs whose sums are kept at once, and how many a loop takes in one turn.
const PIECE: usize = 64;
const LANES: usize = 16;
/// How far a piece's last window may start after its first, and how far the taps of one line may
/// reach.
const REACH: usize = 2 * PIECE;

/// The most rows and columns of a window whose plain sum is accurate. A larger window is cut into
/// such blocks, whose sums are added up with compensation.
const BLOCK: usize = 16;

/// Computes some rows of the maps, counted through all images and channels.
///
/// # Safety
/// The window is valid on a host, holds `T` and has those rows, which nothing else uses.
#[inline(always)]
pub(in crate::device) unsafe fn rows<T: Number, M: Machine>(window: &Window, rows: Range<usize>) {
    let Window { images, maps, spans: [down, across], combine: how, .. } = *window;
    let ([.., channels, height, width], [inputs, outputs]) = (maps.sizes(), window.channels());
    let is_maximum =
        const { !matches!(T::KIND.class(), Class::Complex) } && matches!(how, Combine::Maximum);
    // A cast saturates, so this is the least value of any real type.
    let identity = cast::<f64, T::Working>(if is_maximum { f64::NEG_INFINITY } else { -0.0 });
    let area = cast::<f64, T::Working>(down.taps as f64 * across.taps as f64);
    let is_mean = const { matches!(T::KIND.class(), Class::Float) } && matches!(how, Combine::Mean);
    let in_blocks = is_mean && down.taps.max(across.taps) > BLOCK;
    let most_cols = PIECE.min(REACH.div_ceil(across.stride));
    let most_taps = if in_blocks { BLOCK } else { REACH.div_ceil(across.dilation) };
    let mut totals = [Compensated::new(identity); PIECE];
    let mut piece = Piece::<T, M> {
        sums: [identity; PIECE],
        line: [identity; 2 * REACH],
        across,
        count: 0,
        machine: PhantomData,
    };
    let (mut row, mut y, mut map) = (rows.start, rows.start % height, rows.start / height);
    while row < rows.end {
        let (image, channel) = (map / channels, map % channels);
        let (target, first) =
            (maps.slice_at(&[0, 0, image, channel, 0, 0]), channel / outputs * inputs);
        while y < height && row < rows.end {
            let mut cols = 0..0;
            while cols.end < width {
                cols = cols.end..width.min(cols.end + most_cols);
                (piece.sums, piece.count) = ([identity; PIECE], cols.len());
                if in_blocks {
                    totals.fill(Compensated::new(identity));
                }
                let all = if matches!(how, Combine::Filters(_)) {
                    0..across.taps
                } else {
                    across.used(&cols)
                };
                for input in 0..inputs {
                    let (slice, mut taps) =
                        (images.slice_at(&[0, 0, image, first + input, 0, 0]), 0..all.start);
                    while taps.end < all.end {
                        taps = taps.end..all.end.min(taps.end + most_taps);
                        let places = across.at(cols.start, taps.start)
                            ..across.at(cols.end - 1, taps.end - 1) + 1;
                        // SAFETY: the images and the filters hold values of `T`, and only rows
                        // inside the image are read.
                        unsafe {
                            match how {
                                Combine::Filters(filters) => {
                                    let filter = filters.slice_at(&[0, 0, channel, input, 0, 0]);
                                    for tap in 0..down.taps {
                                        let weights = filter.part(tap..tap + 1, taps.clone());
                                        piece.filter(
                                            &slice,
                                            down.at(y, tap) as usize,
                                            &places,
                                            &weights,
                                        );
                                    }
                                }
                                _ if is_maximum => {
                                    let rows = down.inside(y);
                                    piece.pool::<ops::Maximum>(&slice, rows, &places, identity)
                                }
                                _ if in_blocks => {
                                    let rows = down.inside(y);
                                    for top in rows.clone().step_by(BLOCK) {
                                        let block = top..rows.end.min(top + BLOCK);
                                        piece.pool::<ops::Add>(&slice, block, &places, identity);
                                        piece.drain_into(&mut totals, identity);
                                    }
                                }
                                _ => piece.pool::<ops::Add>(
                                    &slice,
                                    down.inside(y),
                                    &places,
                                    identity,
                                ),
                            }
                        }
                    }
                }
                for index in 0..cols.len() {
                    let mut result = if in_blocks {
                        totals[index % PIECE].sum
                    } else {
                        piece.sums[index % PIECE]
                    };
                    if is_mean {
                        result = combine::<ops::Div, _>(result, area);
                        if !is_finite(result) {
                            let image = images.slice_at(&[0, 0, image, channel, 0, 0]);
                            let taken =
                                image.part(down.inside(y), across.inside(cols.start + index));
                            // SAFETY: the window is inside the image, which holds values of `T`.
                            result = unsafe { scaled_mean::<T>(taken, area) };
                        }
                    }
                    // SAFETY: the map has this element, which nothing else uses.
                    unsafe {
                        target.element::<T>(y, cols.start + index).write(cast_on::<_, T, M>(result))
                    };
                }
            }
            (row, y) = (row + 1, y + 1);
        }
        (y, map) = (0, map + 1);
    }
}

/// The sum of a window divided by its area, with no overflow on the way.
///
/// # Safety
/// The window is host memory that holds values of `T`.
#[cold]
unsafe fn scaled_mean<T: Number>(window: Layout2d, area: T::Working) -> T::Working {
    // SAFETY: each position is inside the window.
    let element =
        |at: usize| cast(unsafe { *window.element::<T>(at / window.cols, at % window.cols) });
    scaled_sum((0..window.len()).map(element), area)
}

/// The accumulators of `count` outputs of a row.
struct Piece<T: Number, M> {
    sums: [T::Working; PIECE],
    line: [T::Working; 2 * REACH],
    across: Span,
    count: usize,
    machine: PhantomData<M>,
}

/// How an element changes an accumulator. A closure might not be inlined.
trait Step<W>: Copy {
    fn take(self, accumulator: W, element: W) -> W;
}

impl<W: Element, O: Op> Step<W> for PhantomData<O> {
    #[inline(always)]
    fn take(self, accumulator: W, element: W) -> W {
        combine::<O, W>(accumulator, element)
    }
}

#[derive(Clone, Copy)]
struct Weight<W>(W);

impl<W: Element> Step<W> for Weight<W> {
    #[inline(always)]
    fn take(self, accumulator: W, element: W) -> W {
        combine::<ops::Add, W>(accumulator, combine::<ops::Mul, W>(self.0, element))
    }
}

impl<T: Number, M: Machine> Piece<T, M> {
    /// Merges the image's elements at `places` into the line, which starts at the first place.
    /// Places outside the image are skipped.
    ///
    /// # Safety
    /// The slice holds `T`, and has that row.
    #[inline(always)]
    unsafe fn read(
        &mut self,
        slice: &Layout2d,
        row: usize,
        places: &Range<isize>,
        step: impl Step<T::Working>,
    ) {
        let inside = places.start.max(0)..places.end.min(slice.cols as isize);
        if inside.is_empty() {
            return;
        }
        let line = &mut self.line[(inside.start - places.start) as usize..][..inside.len()];
        // SAFETY: the slice holds values of `T` and has this row, and these columns are inside it.
        unsafe {
            let (first, mut done) = (slice.element::<T>(row, inside.start as usize), 0);
            while M::LONG_LOOPS && slice.col_stride == 1 && line.len() - done >= LANES {
                let elements = first.add(done).cast::<[T; LANES]>().read();
                let lanes = &mut line[done..][..LANES];
                for lane in 0..LANES {
                    lanes[lane] = step.take(lanes[lane], cast_on::<T, _, M>(elements[lane]));
                }
                done += LANES;
            }
            for index in done..line.len() {
                let element = *first.offset(index as isize * slice.col_stride);
                line[index] = step.take(line[index], cast_on::<T, _, M>(element));
            }
        }
    }

    /// Merges one tap of the line into each sum.
    #[inline(always)]
    fn tap(&mut self, tap: usize, step: impl Step<T::Working>) {
        let (line, stride) = (&self.line[tap * self.across.dilation..], self.across.stride);
        // Lanes past the last output take what is left in the line, and are never stored.
        macro_rules! in_lanes {
            ($stride:literal) => {
                for turn in 0..self.count.div_ceil(LANES) {
                    let (sums, line) = (
                        &mut self.sums[turn * LANES..][..LANES],
                        &line[turn * LANES * $stride..][..LANES * $stride],
                    );
                    for lane in 0..LANES {
                        sums[lane] = step.take(sums[lane], line[lane * $stride]);
                    }
                }
            };
        }
        match stride {
            1 if M::LONG_LOOPS => in_lanes!(1),
            2 if M::LONG_LOOPS => in_lanes!(2),
            _ => {
                for index in 0..self.count {
                    self.sums[index] = step.take(self.sums[index], line[index * stride]);
                }
            }
        }
    }

    /// Adds the products of a row of weights and a row of the image. A row outside the image is
    /// zeros.
    ///
    /// # Safety
    /// Both layouts hold values of `T`.
    #[inline(always)]
    unsafe fn filter(
        &mut self,
        slice: &Layout2d,
        row: usize,
        places: &Range<isize>,
        weights: &Layout2d,
    ) {
        self.line[..places.len()].fill(Repr::NIL);
        // SAFETY: both layouts hold values of `T`, and the row is read only if the slice has it.
        unsafe {
            if row < slice.rows {
                self.read(slice, row, places, PhantomData::<ops::Add>);
            }
            for tap in 0..weights.cols {
                self.tap(tap, Weight(cast_on::<T, _, M>(*weights.element(0, tap))));
            }
        }
    }

    /// Merges the windows' elements in `rows` and at `places` into the sums.
    ///
    /// # Safety
    /// The slice holds values of `T`, and has the rows.
    #[inline(always)]
    unsafe fn pool<O: Op>(
        &mut self,
        slice: &Layout2d,
        rows: Range<usize>,
        places: &Range<isize>,
        identity: T::Working,
    ) {
        self.line[..places.len()].fill(identity);
        for row in rows {
            // SAFETY: the slice holds values of `T`, and has this row.
            unsafe { self.read(slice, row, places, PhantomData::<O>) };
        }
        for tap in 0..places.len() - (self.count - 1) * self.across.stride {
            self.tap(tap, PhantomData::<O>);
        }
    }

    /// Adds each sum to its total, and resets the sum.
    #[inline(always)]
    fn drain_into(&mut self, totals: &mut [Compensated<T::Working>; PIECE], identity: T::Working) {
        for (total, sum) in totals.iter_mut().zip(&mut self.sums[..self.count]) {
            total.add(core::mem::replace(sum, identity));
        }
    }
}
