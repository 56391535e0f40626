//! Convolution as a product, by im2col. The filters are the left factor. Each column of the right
//! factor, the *im2col matrix*, is the window of an image under one output. Only one block of that
//! matrix is in memory at a time.

use core::hint::select_unpredictable;
use core::marker::PhantomData;
use core::ops::Range;

use super::super::batch;
use super::super::kernel::RawView;
use super::super::transpose::{prefetch, prefetch_near};
use super::super::workspace::Workspace;
use super::Store;
use super::blocks::{Operands, Plan, Types};
use super::pack::Right;
use crate::device::call::{Product, Window};
use crate::device::panels;
use crate::element::Number;
use crate::element::op::Machine;
use crate::error::Result;
use crate::layout::Span;
use crate::layout::{Layout, Layout2d};
use crate::simd::{self, Loop};

/// The most columns in a panel.
const LANES: usize = 16;

/// # Safety
/// The window is a valid [`Window`] on `Cpu`, with these filters. All three layouts are dense.
pub(in super::super) unsafe fn convolve<T: Number>(
    window: &Window,
    filters: &Layout,
) -> Result<()> {
    let ([.., count, channels, height, width], [inputs, outputs]) =
        (window.maps.sizes(), window.channels());
    let (area, inner) = (height * width, inputs * window.spans[0].taps * window.spans[1].taps);
    let filters = Layout2d {
        rows: channels,
        cols: inner,
        row_stride: inner as isize,
        col_stride: 1,
        ..filters.slice
    };
    let maps = Layout2d {
        rows: count * channels,
        cols: area,
        row_stride: area as isize,
        col_stride: 1,
        ..window.maps.slice
    };
    let first = Operands {
        a: RawView::of(&filters),
        b: Right::Generated(&|_, _, _| ()),
        c: None,
        finish: &|_, _, _| (),
    };
    let plan = Plan::new(Types::of::<T, T>(), &first, [outputs, inner, count * area]);
    let (im2col, store) = (simd::dispatch::<Im2col<T>>(), simd::dispatch::<Store<T>>());
    let multiply = |group: usize, work, workspace: &Workspace| {
        // SAFETY: the window is dense, and the plan asks only for rows of one panel of the im2col
        // matrix.
        let write_panel = |rows, cols, to| unsafe {
            im2col(&Im2colRows { window, channel: group * inputs, rows, cols, to })
        };
        let finish = |rows: Range<usize>, cols: Range<usize>, sums: RawView| {
            let mut col = cols.start;
            while col < cols.end {
                let (top, left) = (col / area * channels + group * outputs, col % area);
                let c = maps
                    .part(top + rows.start..top + rows.end, left..area.min(left + cols.end - col));
                // SAFETY: `sums` has a sum for each element of this part of a map, and no other
                // thread has the part.
                unsafe { store(&(Product::of([c; 3]), sums.from(0, col - cols.start))) };
                col += c.cols;
            }
        };
        let a = RawView::of(&filters).from(group * outputs, 0);
        let operands = Operands { a, b: Right::Generated(&write_panel), c: None, finish: &finish };
        // SAFETY: each group has the sizes that the plan was made for, and this call alone has its
        // maps.
        unsafe { plan.run(&operands, work, workspace) };
    };
    plan.with_workspace(&mut |workspace| {
        batch::share(window.groups, plan.work(), &|group, work| multiply(group, work, workspace));
    })
}

/// Some rows of one panel of the im2col matrix, for the group that starts at `channel`.
struct Im2colRows {
    window: *const Window,
    channel: usize,
    rows: Range<usize>,
    cols: Range<usize>,
    to: RawView,
}

/// Where the windows of a panel's outputs start.
struct Corners {
    places: [[isize; LANES]; 2],
    /// In elements from the first image. An offset outside an image means nothing, and may have
    /// wrapped.
    offsets: [isize; LANES],
    /// Each run of lanes whose offsets are evenly spaced: the lanes as bits, and the offset that
    /// lane 0 would have.
    runs: [(u32, isize); LANES],
    count: usize,
}

impl Corners {
    #[inline(always)]
    fn of(window: &Window, channel: usize, cols: &Range<usize>) -> Self {
        let ([down, across], [.., height, width]) = (window.spans, window.maps.sizes());
        let (area, channels) = (down.len * across.len, window.images.sizes()[3]);
        let (mut image, mut y, mut x) =
            (cols.start / width / height, cols.start / width % height, cols.start % width);
        let mut all =
            Self { places: [[0; LANES]; 2], offsets: [0; LANES], runs: [(0, 0); LANES], count: 0 };
        for lane in 0..cols.len().min(LANES) {
            let (top, left) = (down.at(y, 0), across.at(x, 0));
            let within = top.wrapping_mul(across.len as isize).wrapping_add(left);
            let offset = within.wrapping_add(((image * channels + channel) * area) as isize);
            (all.places[0][lane], all.places[1][lane], all.offsets[lane]) = (top, left, offset);
            let start = offset.wrapping_sub(lane.wrapping_mul(across.stride) as isize);
            if all.count == 0 || across.stride <= 2 && all.runs[all.count - 1].1 != start {
                (all.runs[all.count].1, all.count) = (start, all.count + 1);
            }
            all.runs[all.count - 1].0 |= 1 << lane;
            x += 1;
            if x == width {
                (x, y) = (0, y + 1);
                if y == height {
                    (y, image) = (0, image + 1);
                }
            }
        }
        all
    }

    /// The lanes for which a tap along an axis is inside the image, as bits.
    #[inline(always)]
    fn inside(&self, axis: usize, span: &Span, tap: usize) -> u32 {
        let mut bits = 0;
        for lane in 0..LANES {
            let place = self.places[axis][lane].wrapping_add((tap * span.dilation) as isize);
            bits |= u32::from((place as usize) < span.len) << lane;
        }
        bits
    }
}

struct Im2col<T>(PhantomData<T>);

impl<T: Number> Loop for Im2col<T> {
    type Args = Im2colRows;

    /// # Safety
    /// The window is live and dense, its im2col matrix has these rows and columns, and `to` has
    /// space for whole rows of a panel.
    #[inline(always)]
    unsafe fn run<M: Machine>(part: &Im2colRows) {
        // SAFETY: the window outlives this call.
        let (window, rows) = (unsafe { &*part.window }, &part.rows);
        let (corners, [down, across]) =
            (Corners::of(window, part.channel, &part.cols), window.spans);
        let (taps, area) = (down.taps * across.taps, down.len * across.len);
        let (images, len) = (window.images.slice.address(0, 0).cast::<T>(), window.images.len());
        let (mut channel, mut y, mut x) =
            (rows.start / taps, rows.start % taps / across.taps, rows.start % across.taps);
        // A tap has the same lanes inside the image in each channel.
        for first in 0..rows.len().min(taps) {
            let inside = corners.inside(0, &down, y) & corners.inside(1, &across, x);
            let tap =
                (y * down.dilation).wrapping_mul(across.len).wrapping_add(x * across.dilation);
            for (index, &(lanes, start)) in corners.runs[..corners.count].iter().enumerate() {
                let (mask, mut shift) =
                    (Mask::of(lanes & inside), tap.wrapping_add(channel * area) as isize);
                let mut row = first;
                while row < rows.len() {
                    let (from, to) =
                        (start.wrapping_add(shift) as usize, part.to.address(row, 0).cast::<T>());
                    // The hardware prefetches neither the next tap's row nor the next panel's
                    // source.
                    prefetch_near(part.to.address(row + 1, 0));
                    prefetch(images.wrapping_add(from.wrapping_add(3 * LANES)).cast());
                    let is_within = from < len && len - from >= 2 * LANES;
                    // SAFETY: `to` is a row of the panel, which the first run clears. A whole
                    // vector is read only inside the dense images, and a single lane only inside
                    // its own image.
                    unsafe {
                        match (across.stride, index == 0) {
                            (1, true) if is_within => {
                                mask.blend::<T, 1, true>(images.add(from), to)
                            }
                            (1, false) if is_within => {
                                mask.blend::<T, 1, false>(images.add(from), to)
                            }
                            (2, true) if is_within => {
                                mask.blend::<T, 2, true>(images.add(from), to)
                            }
                            (2, false) if is_within => {
                                mask.blend::<T, 2, false>(images.add(from), to)
                            }
                            _ => pick(
                                images.wrapping_offset(shift),
                                &corners,
                                [lanes & inside, (index == 0).into()],
                                to,
                            ),
                        }
                    }
                    (row, shift) = (row + taps, shift.wrapping_add(area as isize));
                }
            }
            x += 1;
            if x == across.taps {
                (x, y) = (0, y + 1);
                if y == down.taps {
                    (y, channel) = (0, channel + 1);
                }
            }
        }
    }
}

/// Copies some lanes one by one. If `clear` is not 0, it first sets the whole row to zero.
///
/// # Safety
/// The offsets of those lanes from `from` hold values, and `to` has space for a row of a panel.
#[inline(never)]
unsafe fn pick<T: Number>(
    from: *const T,
    corners: &Corners,
    [mut lanes, clear]: [u32; 2],
    to: *mut T,
) {
    // SAFETY: `to` has space for a row of a panel, and each of these lanes' offsets holds a value.
    unsafe {
        if clear != 0 {
            to.write_bytes(0, panels::width(T::KIND));
        }
        while lanes != 0 {
            let lane = lanes.trailing_zeros() as usize;
            to.add(lane).write(*from.wrapping_offset(corners.offsets[lane]));
            lanes &= lanes - 1;
        }
    }
}

/// A set of lanes, with one word for each so that selections vectorise.
struct Mask([u32; LANES]);

impl Mask {
    #[inline(always)]
    fn of(bits: u32) -> Self {
        let mut lanes = [0; LANES];
        for (index, lane) in lanes.iter_mut().enumerate() {
            *lane = bits & 1 << index;
        }
        Self(lanes)
    }

    /// Copies the mask's lanes, which lie `STRIDE` apart. The other lanes become zero if `CLEARED`,
    /// and are otherwise kept.
    ///
    /// # Safety
    /// `from` has a value for every lane, and `to` is a row of a panel, with values unless
    /// `CLEARED`.
    #[inline(always)]
    unsafe fn blend<T: Number, const STRIDE: usize, const CLEARED: bool>(
        &self,
        from: *const T,
        to: *mut T,
    ) {
        let (width, mut row) = (const { panels::width(T::KIND) }, [T::NIL; LANES]);
        // SAFETY: `from` has a value for every lane, and `to` is a row of a panel that is read only
        // if it holds values.
        unsafe {
            for (lane, value) in row[..width].iter_mut().enumerate() {
                let old = if CLEARED { T::NIL } else { *to.add(lane) };
                *value = select_unpredictable(self.0[lane] != 0, *from.add(lane * STRIDE), old);
            }
            to.copy_from_nonoverlapping(row.as_ptr(), width);
        }
    }
}
