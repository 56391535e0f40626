//! Cuts a product into blocks that stay in cache, and shares those between threads.
//!
//! A block of the right factor stays in the second-level cache while all rows of the left factor
//! pass over it. Only the sizes and layouts decide how the inner axis is cut, so the result's bits
//! do not depend on the threads. This code knows no types, and so is compiled once.

use core::ops::Range;

use super::super::kernel::RawView;
use super::super::pieces::{even_part, pieces};
use super::super::threads;
use super::super::workspace::Workspace;
use super::microkernels::{Coefficient, DOTS, Microkernels, Panels, ROWS, Strip};
use super::pack::{GAP, Right, Type};
use super::pairs::Pairs;
use super::quantized;
use crate::device::panels::{self, PANEL};
use crate::element::{Class, Number};
use crate::error::Result;
use crate::simd::SimdLevel;

/// How many rows of the left factor are packed, multiplied and finished together.
const GROUP: usize = 8 * ROWS;
/// The bytes that count as staying in the first-level cache.
const NEAR: usize = 32 << 10;

/// The types of a product.
#[derive(Clone, Copy)]
pub(super) struct Types {
    pub left: Type,
    pub right: Type,
    lanes: &'static Microkernels,
    /// The loops that take two terms at a time, if the types allow that.
    pairs: Option<Pairs>,
    one: Coefficient,
    /// The bytes of a block of the right factor.
    block: usize,
}

impl Types {
    #[inline]
    pub fn of<T: Number, U: Number>() -> Self {
        // Processors with AVX-512 have larger second-level caches.
        let block = if SimdLevel::current() == SimdLevel::Avx512 { 400 << 10 } else { 200 << 10 };
        let (lanes, one) = (Microkernels::of_lanes::<T>(), Coefficient::of(T::one()));
        let pairs = const {
            match U::KIND.class() {
                Class::Int if U::KIND.size() <= 2 => Pairs::at_current_level as fn() -> _,
                _ => || None,
            }
        };
        Self { left: Type::of::<T>(), right: Type::of::<U>(), lanes, pairs: pairs(), one, block }
    }
}

/// Takes the finished sums of some rows and columns, and may overwrite them. Each sum is a lane, or
/// a pair of lanes for complex numbers.
pub(super) type Finish<'a> = &'a (dyn Fn(Range<usize>, Range<usize>, RawView) + 'a);

/// A product of matrices that are not empty.
#[derive(Clone, Copy)]
pub(super) struct Operands<'a> {
    pub a: RawView,
    pub b: Right<'a>,
    /// A target that the microkernels may write directly, with its `alpha` and `beta`. Sums that
    /// they do not write there go to `finish`.
    pub c: Option<(RawView, Coefficient, Option<Coefficient>)>,
    pub finish: Finish<'a>,
}

// SAFETY: the factors are only read, and each thread writes and finishes its own part.
unsafe impl Sync for Operands<'_> {}

/// How the right factor is read.
#[derive(Clone, Copy, PartialEq)]
enum Route {
    /// Whole panels are read where they lie.
    InPlace,
    Copied,
    /// The columns are dense, and are read where they lie.
    Dots,
    /// The factor is quantised, and each row of the left one decodes it in registers.
    Decoded,
}

impl Route {
    /// Whether it runs the tile microkernels, which take any stride along `a`, and scale their sums.
    fn has_tiles(self) -> bool {
        matches!(self, Self::InPlace | Self::Copied)
    }
}

/// How products of some sizes and layouts are cut up.
pub(super) struct Plan {
    types: Types,
    /// Whether the plan computes `cᵀ = bᵀ·aᵀ`. The sizes below are then those of the transposed
    /// product.
    is_transposed: bool,
    rows: usize,
    cols: usize,
    inner: usize,
    route: Route,
    /// The most rows and columns of a block of the right factor.
    block: (usize, usize),
    /// A task's columns are a multiple of this.
    unit: usize,
}

impl Plan {
    pub fn new(types: Types, operands: &Operands<'_>, [rows, inner, cols]: [usize; 3]) -> Self {
        let Types { left, right, .. } = types;
        let width = panels::width(left.kind);
        let is_transposed = matches!(operands.b, Right::Strided(_))
            && left.kind == right.kind
            && match operands.c {
                _ if cols <= width / 2 && rows > cols => left.parts() == 1,
                _ if rows <= width / 2 => false,
                Some((c, ..)) => !c.has_dense_rows() && c.transposed().has_dense_rows(),
                None => false,
            };
        let (rows, cols) = if is_transposed { (cols, rows) } else { (rows, cols) };
        let b = if is_transposed { Right::Strided(operands.a.transposed()) } else { operands.b };

        // Widening in the microkernel costs more than packing, once several strips repeat it.
        let few = rows <= types.lanes.rows * if right.is_narrow() { 1 } else { 2 };
        let mut depth = panels::block_depth(inner);
        let a = match operands.b {
            Right::Strided(b) if is_transposed => b.transposed(),
            _ => operands.a,
        };
        if !a.has_dense_rows() && !matches!(b, Right::Packed(_)) {
            // The left factor is transposed again for each block, so those are shallow and wide.
            depth = inner.div_ceil(inner.div_ceil(256));
        }
        let route = match b {
            _ if right.parts() > 1 => Route::Copied,
            Right::Quantized(_) if rows <= quantized::FEW_ROWS => {
                depth = inner;
                Route::Decoded
            }
            Right::Quantized(_) => {
                depth = depth.next_multiple_of(quantized::GROUP);
                Route::Copied
            }
            Right::Packed(_) if few || !right.is_narrow() => Route::InPlace,
            Right::Strided(b) if b.has_dense_rows() && cols >= width => {
                let is_near = b.row_stride.unsigned_abs().saturating_mul(depth) <= NEAR;
                if few && !is_near && cols * b.size > 4 * PANEL {
                    // Each element is used once, so the rows are read from end to end.
                    depth = 8.min(inner);
                }
                if few || is_near && !right.is_narrow() { Route::InPlace } else { Route::Copied }
            }
            Right::Strided(b)
                if b.row_stride == b.size as isize && rows <= 2 + (inner / 64).min(14) =>
            {
                depth = inner.min(NEAR / 8);
                Route::Dots
            }
            _ => Route::Copied,
        };
        let unit = types.lanes.widest(rows.min(types.lanes.rows)) * width;
        let sum = panels::sum_size(left.kind);
        let most = match route {
            Route::Dots => types.block / 4 / (depth * sum),
            Route::Decoded => 8 * width,
            // Half of a copy of pairs is not read again.
            Route::Copied if types.pairs.is_some() => {
                (types.block * 2 / (depth * sum)).min(2048 / sum)
            }
            _ if depth <= 8 => NEAR / (rows.min(2 * ROWS) * sum),
            // The cache also holds the next block, which is being prefetched.
            _ if matches!(b, Right::Packed(_)) => (types.block / 2 / (depth * sum)).min(2048 / sum),
            _ => (types.block / (depth * right.parts() * sum)).min(2048 / sum),
        };
        let unit = match route {
            Route::Dots => DOTS.0 * 4,
            Route::Decoded => width,
            _ => unit,
        };
        let block = (depth, (most.min(NEAR / sum) / unit).max(1) * unit);
        Self { types, is_transposed, rows, cols, inner, route, block, unit }
    }

    /// The work, in the units of `Kind::cost`.
    pub fn work(&self) -> usize {
        let (sum, parts) = (panels::sum_size(self.types.left.kind), self.types.left.parts());
        // Reading the right factor costs as much as several rows.
        let elements = (self.rows + 8).saturating_mul(self.cols).saturating_mul(self.inner + 4);
        elements.saturating_mul(sum * parts) / 4 * 3
    }

    /// The most rows of a task.
    fn height(&self) -> usize {
        self.rows.min(if self.inner > self.block.0 { 22 } else { 44 } * GROUP)
    }

    /// The bytes for a block of `b`, a group of `a` and the sums, and the row strides of the last
    /// two. An odd number of cache lines keeps those rows in different sets of the cache.
    fn workspace(&self) -> ([usize; 3], [usize; 2]) {
        let (Type { kind, .. }, parts) = (self.types.left, self.types.left.parts());
        let lines = |len: usize| len.div_ceil(panels::width(kind));
        let (depth, across) = (self.block.0, lines(self.block.1.min(self.cols)));
        let strides = [lines(depth), across].map(|lines| (lines | 1) * PANEL);
        let group = self.rows.min(GROUP);
        let copied = match self.route {
            Route::Copied => across,
            Route::InPlace => 1,
            Route::Dots | Route::Decoded => 0,
        };
        let copies = 1 + usize::from(self.types.pairs.is_some());
        let kept = if self.inner > depth { self.height() } else { group };
        (
            [
                copied * (depth + GAP) * parts * PANEL,
                copies * group * strides[0],
                kept * strides[1],
            ],
            strides,
        )
    }

    /// Lends `work` the memory that [`Self::run`] needs. If the allocation fails, nothing has been
    /// written.
    pub fn with_workspace(&self, work: &mut dyn FnMut(&Workspace)) -> Result<()> {
        Workspace::with(self.workspace().0.iter().sum(), work)
    }

    /// Runs one product, on as many threads as that much work is worth.
    ///
    /// # Safety
    /// The operands have the types, sizes and layouts that the plan was made for, and nothing else
    /// uses `c`. The workspace is this plan's.
    pub unsafe fn run(&self, operands: &Operands<'_>, work: usize, workspace: &Workspace) {
        let transposed_back =
            |rows, cols, sums: RawView| (operands.finish)(cols, rows, sums.transposed());
        let mut operands = match operands.b {
            Right::Strided(b) if self.is_transposed => Operands {
                a: b.transposed(),
                b: Right::Strided(operands.a.transposed()),
                c: operands.c.map(|(c, alpha, beta)| (c.transposed(), alpha, beta)),
                finish: &transposed_back,
            },
            _ => *operands,
        };
        operands.c.take_if(|(c, ..)| !c.has_dense_rows() || !self.route.has_tiles());
        let operands = &operands;

        // Tasks that share columns each pack them, so rows are cut only if there are too few
        // columns.
        let (threads, units) = (threads::count_for(work), self.cols.div_ceil(self.unit));
        let mut across = units.div_ceil(self.block.1 / self.unit);
        let mut down = self.rows.div_ceil(self.height());
        if units % threads == 0 || units >= 6 * threads || self.rows < 2 * ROWS * threads {
            across = across.next_multiple_of(threads).min(units);
        } else {
            down = down.next_multiple_of(threads);
        }
        threads::share(across * down, 1, work, &|tasks| {
            workspace.lend(&mut |workspace| {
                for task in tasks.clone() {
                    let rows = even_part(task / across, down, ROWS, self.rows);
                    let cols = even_part(task % across, across, self.unit, self.cols);
                    // SAFETY: the operands fit the plan, `share` gives each task to one call, and
                    // the workspace is that call's own.
                    unsafe { self.run_task(operands, rows, cols, workspace) };
                }
            });
        });
    }

    /// # Safety
    /// As for [`Self::run`]. No other thread has this part, or the workspace, whose size is that of
    /// [`Self::workspace`].
    unsafe fn run_task(
        &self,
        operands: &Operands<'_>,
        rows: Range<usize>,
        cols: Range<usize>,
        workspace: *mut u8,
    ) {
        // A partial last panel is computed separately, if whole panels can be read or written in
        // place.
        let rest = cols.len() % panels::width(self.types.left.kind);
        let is_apart = self.route == Route::InPlace || operands.c.is_some();
        let cut = if is_apart { cols.end - rest } else { cols.end };
        for (cols, is_whole) in [(cols.start..cut, true), (cut..cols.end, false)] {
            if !cols.is_empty() {
                // SAFETY: these columns are inside the task's part, and are whole panels if
                // `is_whole`.
                unsafe { self.run_columns(operands, (&rows, &cols), is_whole, workspace) };
            }
        }
    }

    /// # Safety
    /// As for [`Self::run_task`]. If `is_whole`, what is read or written in place is whole panels.
    unsafe fn run_columns(
        &self,
        operands: &Operands<'_>,
        (rows, cols): (&Range<usize>, &Range<usize>),
        is_whole: bool,
        workspace: *mut u8,
    ) {
        let Types { left, right, lanes, one, .. } = self.types;
        let (([for_b, for_a, _], strides), size) = (self.workspace(), panels::sum_size(left.kind));
        let copy_of_a = Panels {
            start: workspace.wrapping_add(for_b),
            down: strides[0] as isize,
            across: PANEL as isize,
        };
        let sums = RawView::dense(workspace.wrapping_add(for_b + for_a), strides[1] / size, size);
        let c = operands.c.filter(|_| is_whole);
        let count = cols.len().div_ceil(panels::width(left.kind));
        for depth in pieces(0..self.inner, self.block.0) {
            let (microkernels, b) = match (self.route, operands.b) {
                (Route::Dots, Right::Strided(b)) => {
                    let start = b.address(depth.start, cols.start);
                    (right.microkernels, Panels { start, down: b.row_stride, across: b.col_stride })
                }
                (Route::Decoded, Right::Quantized(b)) => (lanes, b.panels(cols.start)),
                (Route::InPlace, b) if is_whole => {
                    (right.microkernels, b.in_place(right.kind, &depth, cols.start))
                }
                // SAFETY: the block is inside `b` and has the plan's depth, and the workspace
                // starts with space for it.
                (_, b) => (lanes, unsafe { b.pack(right, (&depth, cols), workspace) }),
            };
            let pairs = self.types.pairs.filter(|_| self.route == Route::Copied);
            // SAFETY: the copy has those panels, with a gap after each.
            pairs.inspect(|pairs| unsafe { pairs.join(b, count, depth.len()) });
            let mut prefetch = self.prefetch(&operands.b, rows.len(), (&depth, cols));
            for group in pieces(rows.clone(), GROUP) {
                let a = operands.a.from(group.start, depth.start);
                // A transposed factor that fits the first-level cache is also read where it lies.
                let reach = a.col_stride.unsigned_abs().saturating_mul(depth.len());
                // So is one that fits the second, if a single panel would not repay its copy.
                let is_near = (1..=if count == 1 { 4 * NEAR } else { NEAR }).contains(&reach)
                    && left.parts() == 1
                    && self.route.has_tiles();
                let is_near = is_near && pairs.is_none();
                let lane = (size / left.parts()) as isize;
                let (a, along) = if !left.is_narrow() && (a.has_dense_rows() || depth.len() == 1) {
                    ((a.start.cast_const(), a.row_stride), lane)
                } else if !left.is_narrow() && is_near {
                    ((a.start.cast_const(), a.row_stride), a.col_stride)
                } else {
                    // SAFETY: the group is inside `a`, and `copy_of_a` is the workspace's space for
                    // one group.
                    unsafe { left.fill(a, copy_of_a, (group.len(), depth.len())) };
                    ((copy_of_a.start.cast_const(), copy_of_a.down), lane)
                };
                let kept = if self.inner > self.block.0 { group.start - rows.start } else { 0 };
                let (to, alpha, beta) = match c {
                    Some((c, alpha, beta)) => (c.from(group.start, cols.start), alpha, beta),
                    None => (sums.from(kept, 0), one, None),
                };
                let all = Strip {
                    a,
                    along,
                    b,
                    c: (to.start, to.row_stride),
                    depth: depth.len() * left.parts(),
                    count: if self.route == Route::Dots { cols.len() } else { count },
                    alpha,
                    beta: if depth.start == 0 { beta } else { Some(one) },
                    prefetch,
                };
                // SAFETY: the strip is inside the factors, and writes only this task's part of `c`
                // or its own sums.
                unsafe {
                    match (self.route, operands.b, pairs) {
                        (Route::Dots, ..) => microkernels.run_dots(all, group.len()),
                        (Route::Decoded, Right::Quantized(b), _) => b.multiply(all, group.len()),
                        (.., Some(pairs)) => {
                            let halves =
                                RawView::dense(copy_of_a.start.add(for_a / 2), strides[0] / 2, 2);
                            prefetch.0 =
                                pairs.multiply(all, group.len(), halves, !left.is_narrow());
                        }
                        _ => prefetch.0 = microkernels.run_tiles(all, group.len()),
                    }
                }
                if c.is_none() && depth.end == self.inner {
                    (operands.finish)(group, cols.clone(), to);
                }
            }
        }
    }

    /// Where the next block of a packed factor starts, and the stride with which the tiles of that
    /// many rows prefetch it while they compute.
    fn prefetch(
        &self,
        b: &Right<'_>,
        rows: usize,
        (depth, cols): (&Range<usize>, &Range<usize>),
    ) -> (*mut u8, usize) {
        // With one strip there is no computation to overlap, and the hardware prefetcher does
        // better.
        let (Right::Packed(packed), true) = (b, rows > self.types.lanes.rows) else {
            return ((&raw const *self).cast_mut().cast(), 0);
        };
        let line = panels::width(packed.kind) * packed.kind.size();
        (
            panels::next_block(packed, depth, cols),
            line.div_ceil(rows.div_ceil(self.types.lanes.rows)),
        )
    }
}
