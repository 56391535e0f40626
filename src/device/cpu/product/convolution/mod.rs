//! Convolution of images whose channels come last, as a product that copies no window.
//!
//! Each row of the left factor is a window, and the filters are the right factor. The microkernel reads a
//! window's terms in the image, through a short list of addresses. A task takes a band of windows through
//! some columns of the filters, a block at a time.

mod microkernel;
mod tiles;

use core::ops::Range;

use super::super::kernel::RawView;
use super::super::pieces::{even_part, pieces};
use super::super::workspace::{Workspace, lend};
use super::super::{Cpu, copy, threads};
use super::blocks::Finish;
use super::microkernels::ROWS;
use super::pack::{GAP, Right, Type};
use super::{Store, right};
use crate::device::Primitives;
use crate::device::call::{Assign, Product};
use crate::device::panels::{self, PANEL};
use crate::element::{Kind, Number, Repr};
use crate::error::Result;
use crate::layout::{Axes, Batch, Layout, Layout2d, Loops, Sliding};
use crate::node::{Cast, Leaf};
use crate::shape::element_count;
use crate::simd::{self, SimdLevel};
use microkernel::{Microkernels, Segment, Strip};
use tiles::{BAND, Images, Tile, most_tiles};

/// It is *valid* if its layouts hold values of one float type on `Cpu`, have the sizes that the sliding
/// gives them, and make at least one window and one output channel.
#[derive(Clone, Copy)]
pub(in super::super) struct Convolution {
    pixels: Layout2d,
    filters: Layout2d,
    sliding: Sliding,
    packed: bool,
}

impl Convolution {
    pub fn of([pixels, filters]: [Layout2d; 2], sliding: Sliding, packed: bool) -> Self {
        Self { pixels, filters, sliding, packed }
    }

    /// Stores the result in maps whose last axis is the channel.
    ///
    /// # Safety
    /// The convolution is valid and holds `T`. So do the maps, which have a row for each window, and
    /// which nothing else uses.
    pub unsafe fn store<T: Number>(self, maps: &Layout) -> Result<()> {
        let operands = [maps.strides()];
        let mut loops = Loops::in_order(maps.sizes(), Axes::LEADING, &operands);
        let (inner, store) = (loops.pop(), simd::dispatch::<Store<T>>());
        let first =
            Layout2d { rows: inner.size, row_stride: operands[0][inner.slot], ..maps.slice };
        let batch = Batch { loops, operands: &operands };
        let finish = |rows: Range<usize>, cols: Range<usize>, sums: RawView| {
            let mut row = rows.start;
            while row < rows.end {
                let ([slice], top) = (batch.slices(row / first.rows, [first]), row % first.rows);
                let c = slice.part(top..first.rows.min(top + rows.end - row), cols.clone());
                let sums = sums.from(row - rows.start, 0);
                // SAFETY: `sums` has a sum for each element of this part, and no other thread has it.
                unsafe {
                    match T::KIND.is_half() {
                        true => store(&(Product::of([c; 3]), sums)),
                        false => copy::exactly(&sums, &RawView::of(&c), c.dims()),
                    }
                }
                row += c.rows;
            }
        };
        // SAFETY: the convolution is valid and holds `T`.
        unsafe { self.run::<T>(0, &finish) }
    }

    /// Gives each part of the result to `finish`, which has that cost for each element.
    ///
    /// # Safety
    /// The convolution is valid and holds `T`.
    pub(super) unsafe fn run<T: Number>(self, cost: usize, finish: Finish<'_>) -> Result<()> {
        let microkernels = const {
            match T::Working::KIND {
                Kind::F64 => Microkernels::at_current_level::<f64> as fn() -> _,
                _ => Microkernels::at_current_level::<f32>,
            }
        };
        let run = &mut |pixels: Layout2d| {
            // SAFETY: these are the same pixels, in the type of the sums and with dense channels.
            unsafe {
                Plan::new(Self { pixels, ..self }, Type::of::<T>(), microkernels())
                    .run(cost, finish)
            }
        };
        if self.pixels.has_dense_rows() && !T::KIND.is_half() {
            return run(self.pixels);
        }
        element_count::<T::Working>(self.pixels.dims())?;
        lend(T::Working::KIND, self.pixels.dims(), &mut |dense| {
            // SAFETY: the workspace has the size of the pixels, which hold `T`.
            unsafe {
                let wide = Cast::<T::Working, _>::new(Leaf::<T>::new(Layout::flat(self.pixels)));
                Cpu.run(Assign::<_, (usize, usize)>::new(&(wide, ()), &[Layout::flat(dense)]))?;
            }
            run(dense)
        })
    }
}

struct Plan<'a> {
    images: Images,
    filters: Right<'a>,
    of_filters: Type,
    microkernels: &'static Microkernels,
    /// The windows, the terms of each, and the output channels.
    rows: usize,
    inner: usize,
    cols: usize,
    /// The most rows and columns of a block of the filters.
    block: (usize, usize),
}

// SAFETY: the images and the filters are only read.
unsafe impl Sync for Plan<'_> {}

/// A `Finish`, which each thread calls only on its own part.
struct Shared<'a>(Finish<'a>);

// SAFETY: no two threads finish the same part.
unsafe impl Sync for Shared<'_> {}

impl Plan<'_> {
    fn new(all: Convolution, of_filters: Type, microkernels: &'static Microkernels) -> Self {
        let Convolution { pixels, filters, sliding, packed } = all;
        let spans @ [down, across] = sliding.spans();
        let images = Images {
            pixels: RawView::of(&pixels),
            channels: pixels.cols,
            spans,
            skips_padding: sliding.is_finite,
        };
        let rows = pixels.rows / (down.len * across.len) * down.outputs() * across.outputs();
        let (depth, unit) = (panels::block_depth(filters.rows).max(1), microkernels.tile().1);
        // The second-level cache also holds the band's pixels, and the block that is being prefetched.
        let bytes = if SimdLevel::current() == SimdLevel::Avx512 { 200 << 10 } else { 100 << 10 };
        let count = (bytes / (depth * PANEL) / unit).clamp(1, 8 / unit) * unit;
        let block = (depth, count * panels::width(filters.kind));
        let (inner, cols, filters) = (filters.rows, filters.cols, right(filters, packed));
        Self { images, filters, of_filters, microkernels, rows, inner, cols, block }
    }

    /// The bytes for a block of the filters, the sums of a band, its tiles, and their segments.
    fn workspace(&self) -> [usize; 4] {
        let band = self.rows.min(BAND);
        let tiles = most_tiles(band, self.microkernels.tile().0);
        let segments = if self.inner == 0 { 0 } else { self.images.most_segments() };
        let count = self.block.1 / panels::width(self.of_filters.kind);
        let lists =
            [tiles * size_of::<Tile>(), segments.saturating_mul(tiles * size_of::<Segment>())];
        [count * (self.block.0 + GAP) * PANEL, band * count * PANEL, lists[0], lists[1]]
    }

    /// # Safety
    /// The plan is that of a valid convolution, whose pixels are dense rows of the type of its sums.
    unsafe fn run(&self, cost: usize, finish: Finish<'_>) -> Result<()> {
        let each =
            (self.inner + 4).saturating_mul(self.images.pixels.size * 3 / 4).saturating_add(cost);
        let work = (self.rows + 8).saturating_mul(self.cols).saturating_mul(each);
        let (threads, blocks) = (threads::count_for(work), self.cols.div_ceil(self.block.1));
        // A band has whole maps, or else whole rows of one, so that it has enough windows on each side.
        let [height, width] = self.images.spans.map(|span| span.outputs());
        let unit = [height * width, width].into_iter().find(|&unit| unit <= BAND).unwrap_or(ROWS);
        let units = self.rows.div_ceil(unit);
        let (mut down, mut across) = (units.div_ceil(BAND / unit), 1);
        if threads > 1 && down < 4 * threads {
            across = (4 * threads).div_ceil(down).min(blocks);
            down = if across < threads { down.next_multiple_of(threads).min(units) } else { down };
        }
        let (finish, bytes) =
            (&Shared(finish), self.workspace().into_iter().fold(0, usize::saturating_add));
        Workspace::with(bytes, &mut |workspace| {
            threads::share(down * across, 1, work, &|tasks| {
                workspace.lend(&mut |workspace| {
                    for task in tasks.clone() {
                        let rows = even_part(task / across, down, unit, self.rows);
                        let cols = even_part(task % across, across, self.block.1, self.cols);
                        // SAFETY: `share` gives each task to one call, whose own workspace this is.
                        unsafe { self.run_task(rows, cols, finish, workspace) };
                    }
                });
            });
        })
    }

    /// # Safety
    /// As for [`Self::run`]. The rows are at most a band. No other thread has this part, or the
    /// workspace, whose size is that of [`Self::workspace`].
    unsafe fn run_task(
        &self,
        rows: Range<usize>,
        cols: Range<usize>,
        finish: &Shared<'_>,
        workspace: *mut u8,
    ) {
        let ([for_filters, for_sums, for_tiles, _], kind) =
            (self.workspace(), self.of_filters.kind);
        let sums = RawView::dense(
            workspace.wrapping_add(for_filters),
            self.block.1,
            panels::sum_size(kind),
        );
        if self.inner == 0 {
            return pieces(cols, self.block.1).for_each(|cols| {
                // SAFETY: the workspace has space for these sums, and zero bytes are zeros.
                unsafe { sums.start.write_bytes(0, for_sums) };
                finish.0(rows.clone(), cols, sums);
            });
        }
        // SAFETY: the workspace has space for the band's tiles, and then for their segments.
        let tiles = unsafe {
            let (lists, height) = (sums.start.add(for_sums), self.microkernels.tile().0);
            self.images.tiles((rows.clone(), height), lists.cast(), lists.add(for_tiles).cast())
        };
        for cols in pieces(cols, self.block.1) {
            let (width, count) = (panels::width(kind), cols.len().div_ceil(panels::width(kind)));
            for depth in pieces(0..self.inner, self.block.0) {
                let (filters, mut prefetch) = match self.filters {
                    Right::Packed(packed) if !kind.is_half() && cols.len() % width == 0 => {
                        let next = panels::next_block(&packed, &depth, &cols);
                        (
                            self.filters.in_place(kind, &depth, cols.start),
                            (next, PANEL.div_ceil(tiles.len())),
                        )
                    }
                    // SAFETY: the block is inside the filters, and the workspace starts with space for it.
                    _ => (
                        unsafe { self.filters.pack(self.of_filters, (&depth, &cols), workspace) },
                        (workspace, 0),
                    ),
                };
                for Tile { rows, height, segments } in tiles {
                    // SAFETY: the segments lie in the workspace. The strip is inside the factors, and
                    // writes only this task's sums.
                    unsafe {
                        let segments = &**segments;
                        let segments = &segments
                            [segments.partition_point(|each| each.depth.end <= depth.start)..];
                        let segments = &segments
                            [..segments.partition_point(|each| each.depth.start < depth.end)];
                        let sums = rows.map(|row| sums.address(row, 0));
                        let strip = Strip {
                            segments,
                            depth: depth.clone(),
                            filters,
                            count,
                            sums,
                            prefetch,
                        };
                        self.microkernels.run(strip, *height);
                    }
                    prefetch.0 = prefetch.0.wrapping_add(count * depth.len() * prefetch.1);
                }
            }
            finish.0(rows.clone(), cols, sums);
        }
    }
}
