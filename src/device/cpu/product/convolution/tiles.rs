//! Groups a band of windows into tiles, and finds where their terms lie.
//!
//! Windows that hang over the same side of an image share tiles. Those tiles can then leave out the
//! taps that meet only padding, which are 18% of the work on a map of 7×7.

use core::ops::Range;
use core::ptr::NonNull;

use super::super::super::kernel::RawView;
use super::super::microkernels::ROWS;
use super::microkernel::Segment;
use crate::layout::Span;

/// The most windows in a band.
pub const BAND: usize = 256;
/// A tile of fewer windows waits for its own sums.
const FEWEST: usize = 4;
const SIDES: usize = 5;

/// Images with dense channels, and how the windows move over them.
#[derive(Clone, Copy)]
pub struct Images {
    /// A row for each pixel.
    pub pixels: RawView,
    pub channels: usize,
    pub spans: [Span; 2],
    pub skips_padding: bool,
}

#[derive(Clone, Copy, Default)]
struct Window {
    /// Its number in the band.
    row: usize,
    /// Where its first tap lies in its image, and the number of that pixel, which may have wrapped.
    corner: [isize; 2],
    pixel: isize,
    side: usize,
}

pub struct Tile {
    /// The number in the band of each window, and how many there are.
    pub rows: [usize; ROWS],
    pub height: usize,
    pub segments: *const [Segment],
}

/// The most tiles in a band, if a whole one has that many windows.
pub fn most_tiles(band: usize, height: usize) -> usize {
    band.div_ceil(height) + SIDES
}

impl Images {
    /// Whether the terms of a row of a window follow each other in memory.
    #[inline(always)]
    fn has_adjacent_taps(&self) -> bool {
        self.spans[1].dilation == 1
            && self.pixels.row_stride == (self.channels * self.pixels.size) as isize
    }

    /// The most segments of a tile. Each window enters and leaves each row of the image once.
    pub fn most_segments(&self) -> usize {
        let [down, across] = self.spans.map(|span| span.taps);
        down.saturating_mul(if self.has_adjacent_taps() {
            across.min(2 * ROWS + 1)
        } else {
            across
        })
    }

    /// Whether a window's first and its last tap along an axis lie outside the image.
    #[inline(always)]
    fn overhangs(&self, corner: [isize; 2], axis: usize) -> [bool; 2] {
        let Span { len, taps, dilation, .. } = self.spans[axis];
        [corner[axis] < 0, corner[axis] + ((taps - 1) * dilation) as isize >= len as isize]
    }

    /// The four sides share out the corners, one each. Side 0 is the inside.
    fn side(&self, corner: [isize; 2]) -> usize {
        match (self.overhangs(corner, 0), self.overhangs(corner, 1)) {
            ([true, _], [_, false]) => 1,
            ([_, false], [_, true]) => 2,
            ([_, true], [false, _]) => 3,
            ([false, false], [false, false]) => 0,
            _ => 4,
        }
    }

    /// Lists the tiles of a band, each with at most `height` windows.
    ///
    /// # Safety
    /// The band has at most [`BAND`] windows. `tiles` has space for [`most_tiles`], and `segments` has
    /// space for [`Self::most_segments`] of each. Nothing else uses that memory for `'a`.
    pub unsafe fn tiles<'a>(
        &self,
        (band, height): (Range<usize>, usize),
        tiles: *mut Tile,
        mut segments: *mut Segment,
    ) -> &'a [Tile] {
        let ([down, across], mut windows) = (self.spans, [Window::default(); BAND]);
        let (rows, cols, mut counts) = (down.outputs(), across.outputs(), [0; SIDES]);
        let (mut image, mut y, mut x) =
            (band.start / cols / rows, band.start / cols % rows, band.start % cols);
        for (row, window) in windows[..band.len()].iter_mut().enumerate() {
            let corner = [down.at(y, 0), across.at(x, 0)];
            let line = ((image * down.len) as isize).wrapping_add(corner[0]);
            let pixel = line.wrapping_mul(across.len as isize).wrapping_add(corner[1]);
            *window = Window { row, corner, pixel, side: self.side(corner) };
            counts[window.side] += 1;
            (x, y) = if x + 1 < cols { (x + 1, y) } else { (0, y + 1) };
            (y, image) = if y < rows { (y, image) } else { (0, image + 1) };
        }
        let is_apart = counts.map(|count| self.skips_padding && count >= FEWEST);
        let (mut sorted, mut count) = ([Window::default(); BAND], 0);
        for side in (0..SIDES).filter(|&side| side == 0 || is_apart[side]) {
            let is_own =
                |window: &&Window| window.side == side || side == 0 && !is_apart[window.side];
            let own = windows[..band.len()].iter().filter(is_own);
            let len = sorted.iter_mut().zip(own).map(|(place, window)| *place = *window).count();
            let mut rest = &sorted[..len];
            for left in (1..=len.div_ceil(height)).rev() {
                // The last tiles share their windows evenly.
                let own = if left > 5 { height } else { rest.len().div_ceil(left) };
                let own = rest.split_off(..own).expect("that many are left");
                let rows = core::array::from_fn(|index| own[index.min(own.len() - 1)].row);
                // SAFETY: there is space for this tile, and for its segments.
                unsafe {
                    let found =
                        core::ptr::slice_from_raw_parts(segments, self.segments(own, segments));
                    tiles.add(count).write(Tile { rows, height: own.len(), segments: found });
                    (count, segments) = (count + 1, segments.add(found.len()));
                }
            }
        }
        // SAFETY: that many were just written, and nothing else uses them for `'a`.
        unsafe { core::slice::from_raw_parts(tiles, count) }
    }

    /// Lists the segments of one tile's windows, and counts them.
    ///
    /// # Safety
    /// `to` has space for [`Self::most_segments`].
    unsafe fn segments(&self, windows: &[Window], to: *mut Segment) -> usize {
        let (Self { pixels, channels, spans: [down, across], .. }, mut count) = (*self, 0);
        let (all, is_inside) =
            ((1 << windows.len()) - 1, windows.iter().all(|each| each.side == 0));
        // The windows whose tap along an axis is inside the image, as bits.
        let inside = |axis: usize, tap: usize| {
            let (span, bits) = (&self.spans[axis], windows.iter().enumerate());
            let place = |window: &Window| window.corner[axis] + (tap * span.dilation) as isize;
            let add = |all: u32, (bit, window)| {
                all | u32::from((place(window) as usize) < span.len) << bit
            };
            if is_inside { all } else { bits.fold(0, add) }
        };
        let mut starts = [core::ptr::null_mut(); ROWS];
        for (start, window) in starts.iter_mut().zip(windows) {
            *start = pixels.address(window.pixel as usize, 0);
        }
        // The first tap across, after this one, at which a window enters or leaves the image.
        let next_edge = |tap: usize| {
            let edges = windows
                .iter()
                .flat_map(|each| [0, across.len as isize].map(|edge| edge - each.corner[1]));
            edges
                .filter(|&edge| edge > tap as isize)
                .fold(across.taps, |first, edge| first.min(edge as usize))
        };
        for y in 0..down.taps {
            let (rows, mut taps) = (inside(0, y), 0..0);
            while taps.end < across.taps {
                let own = rows & inside(1, taps.end);
                taps = taps.end..match self.has_adjacent_taps() {
                    true if is_inside => across.taps,
                    true => next_edge(taps.end),
                    false => taps.end + 1,
                };
                if own == 0 && self.skips_padding {
                    continue;
                }
                let pixel = (y * down.dilation)
                    .wrapping_mul(across.len)
                    .wrapping_add(taps.start * across.dilation);
                let (distance, mut terms) =
                    ((pixel as isize).wrapping_mul(pixels.row_stride), [None; ROWS]);
                for (index, terms) in terms.iter_mut().enumerate() {
                    *terms = NonNull::new(starts[index].wrapping_offset(distance))
                        .filter(|_| own >> index & 1 == 1);
                }
                let depth = |tap: usize| (y * across.taps + tap) * channels;
                // SAFETY: each segment has a tap of its own, and adjacent ones are cut only at edges.
                unsafe {
                    to.add(count)
                        .write(Segment { depth: depth(taps.start)..depth(taps.end), terms })
                };
                count += 1;
            }
        }
        count
    }
}
