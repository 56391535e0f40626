//! Reductions. An expression's own kernel fills a small buffer, which a loop then folds.
//!
//! The results are cut into *strips*, and each strip's elements into *leaves*. Leaves merge in a
//! tree whose shape depends only on the sizes, so any number of threads gives the same bits.

use core::marker::PhantomData;
use core::mem::MaybeUninit;
use core::ops::Range;
use core::slice;
use std::sync::OnceLock;
use std::vec::Vec;

use super::kernel::Stream;
use super::simd::{self, Compiled, Loop};
use super::threads;
use super::walk::Job;

use crate::element::op::Machine;
use crate::node::{Axis, Fold};
use crate::region::Region;

/// The most elements that are computed at once.
const BLOCK: usize = 2048;
/// The bytes for the summaries of one strip.
const STRIP_BYTES: usize = 4096;
/// How many rows a leaf of columns adds up one after another.
const LEAF_ROWS: usize = 32;
/// Fewer columns than this are folded several rows abreast, in twice as many lanes.
const NARROW: usize = 32;

/// Elements in memory, whose rows are dense, and where their summaries go.
struct Batch<F: Fold> {
    fold: F,
    start: *const F::In,
    /// In elements.
    pitch: isize,
    dims: (usize, usize),
    first_index: usize,
    summaries: *mut F::Summary,
}

impl<F: Fold> Batch<F> {
    /// # Safety
    /// The row exists.
    #[inline(always)]
    unsafe fn row(&self, row: usize) -> &[F::In] {
        // SAFETY: the caller's promise.
        unsafe { slice::from_raw_parts(self.start.offset(row as isize * self.pitch), self.dims.1) }
    }
}

/// Sets one summary for each row.
struct EachRow<F>(PhantomData<F>);

impl<F: Fold> Loop for EachRow<F> {
    type Args = Batch<F>;

    #[inline(always)]
    unsafe fn run<M: Machine>(batch: &Batch<F>) {
        // SAFETY: the batch has these rows, and a summary for each.
        unsafe {
            // Without optimisation these loops would only take time to compile.
            if const { !cfg!(debug_assertions) } {
                match (batch.dims.1, batch.pitch) {
                    (2, 2) => return short_rows::<F, 2>(batch),
                    (3, 3) => return short_rows::<F, 3>(batch),
                    (4, 4) => return short_rows::<F, 4>(batch),
                    _ => {}
                }
            }
            for row in 0..batch.dims.0 {
                batch.summaries.add(row).write(batch.fold.run(batch.row(row), batch.first_index));
            }
        }
    }
}

/// [`EachRow`] with a known length, which lets the compiler take several rows at a time.
///
/// # Safety
/// The batch has rows of `COLS` elements with no gaps, and a summary for each.
#[inline(always)]
unsafe fn short_rows<F: Fold, const COLS: usize>(batch: &Batch<F>) {
    let Batch { fold, start, dims, first_index, summaries, .. } = *batch;
    for row in 0..dims.0 {
        // SAFETY: the caller's promise.
        unsafe {
            summaries
                .add(row)
                .write(fold.run(&*start.cast::<[F::In; COLS]>().add(row), first_index))
        };
    }
}

/// Merges each column into its summary.
struct EachColumn<F>(PhantomData<F>);

impl<F: Fold> Loop for EachColumn<F> {
    type Args = Batch<F>;

    #[inline(always)]
    unsafe fn run<M: Machine>(batch: &Batch<F>) {
        let ((rows, cols), mut row) = (batch.dims, 0);
        // SAFETY: the batch has these rows, and a summary for each column.
        unsafe {
            let summaries = slice::from_raw_parts_mut(batch.summaries, cols);
            while row + 4 <= rows {
                let (a, b, c, d) =
                    (batch.row(row), batch.row(row + 1), batch.row(row + 2), batch.row(row + 3));
                let index = batch.first_index + row;
                for col in 0..cols {
                    let upper = F::merge(F::lift(a[col], index), F::lift(b[col], index + 1));
                    let lower = F::merge(F::lift(c[col], index + 2), F::lift(d[col], index + 3));
                    summaries[col] = F::merge(summaries[col], F::merge(upper, lower));
                }
                row += 4;
            }
            for row in row..rows {
                for (summary, &value) in summaries.iter_mut().zip(batch.row(row)) {
                    *summary = F::merge(*summary, F::lift(value, batch.first_index + row));
                }
            }
        }
    }
}

/// Room for one strip's summaries.
#[repr(align(64))]
struct Room(MaybeUninit<[u8; STRIP_BYTES]>);

impl Room {
    #[inline(always)]
    fn filled<S: Copy>(&mut self, len: usize, value: S) -> &mut [S] {
        assert!(len * size_of::<S>() <= STRIP_BYTES);
        // SAFETY: they fit, and no summary needs more alignment than we have.
        let slots =
            unsafe { slice::from_raw_parts_mut(self.0.as_mut_ptr().cast::<MaybeUninit<S>>(), len) };
        slots.fill(MaybeUninit::new(value));
        // SAFETY: each was just written.
        unsafe { slots.assume_init_mut() }
    }
}

struct Reduction<'a, F: Fold> {
    /// Computes the expression into its first stream.
    job: &'a Job<'a>,
    /// Whether the expression is just its one source, whose rows are dense.
    in_memory: bool,
    fold: F,
    axis: Axis,
    inner: Compiled<Batch<F>>,
    /// The rows and columns of a leaf.
    leaf_dims: (usize, usize),
}

impl<F: Fold> Reduction<'_, F> {
    /// Lends `then` the address and pitch of some elements; a `dense` batch has no gaps.
    #[inline]
    fn with_elements(
        &self,
        rows: Range<usize>,
        cols: Range<usize>,
        dense: bool,
        then: impl FnOnce(*const F::In, isize),
    ) {
        let source = self.job.streams[self.job.streams.len() - 1];
        let pitch = source.row_step / size_of::<F::In>() as isize;
        if self.in_memory && (!dense || rows.len() == 1 || pitch == cols.len() as isize) {
            return then(source.address(rows.start, cols.start).cast(), pitch);
        }
        self.computed(rows, cols, then);
    }

    #[inline(never)]
    fn computed(
        &self,
        rows: Range<usize>,
        cols: Range<usize>,
        then: impl FnOnce(*const F::In, isize),
    ) {
        #[repr(align(64))]
        struct Buffer<T>([MaybeUninit<T>; BLOCK]);
        assert!(rows.len() * cols.len() <= BLOCK);
        let (mut buffer, pitch) =
            (Buffer([const { MaybeUninit::<F::In>::uninit() }; BLOCK]), cols.len() as isize);
        // SAFETY: the part is inside the job, and fits the buffer.
        unsafe { self.job.run_into(buffer.0.as_mut_ptr().cast(), rows, cols) };
        then(buffer.0.as_ptr().cast(), pitch);
    }

    /// # Safety
    /// The elements are among those that `with_elements` is lending.
    unsafe fn fold_batch(
        &self,
        start: *const F::In,
        pitch: isize,
        dims: (usize, usize),
        first_index: usize,
        summaries: &mut [F::Summary],
    ) {
        assert!(summaries.len() >= if self.axis == Axis::EachColumn { dims.1 } else { dims.0 });
        // SAFETY: the caller's promise, and there is a summary for each line.
        unsafe {
            (self.inner)(&Batch {
                fold: self.fold,
                start,
                pitch,
                dims,
                first_index,
                summaries: summaries.as_mut_ptr(),
            })
        }
    }

    /// Summarises one leaf of the results in `strip`. `summaries` start as those of nothing.
    fn leaf(&self, strip: Range<usize>, leaf: usize, summaries: &mut [F::Summary]) {
        let (rows, cols, (height, width)) = (self.job.rows, self.job.cols, self.leaf_dims);
        let part = |index: usize, len: usize, all: usize| index * len..all.min((index + 1) * len);
        match self.axis {
            Axis::All => {
                let across = cols.div_ceil(width);
                let (down, along) = if across == 1 {
                    (leaf, 0)
                } else if rows == 1 {
                    (0, leaf)
                } else {
                    (leaf / across, leaf % across)
                };
                let (rows, part) = (part(down, height, rows), part(along, width, cols));
                let (len, first) = (rows.len() * part.len(), rows.start * cols + part.start);
                self.with_elements(rows, part, true, |start, _| {
                    // SAFETY: they were lent with no gaps.
                    unsafe { self.fold_batch(start, 0, (1, len), first, summaries) }
                });
            }
            Axis::EachRow => {
                let part = part(leaf, width, cols);
                let (dims, first) = ((strip.len(), part.len()), part.start);
                self.with_elements(strip, part, false, |start, pitch| {
                    // SAFETY: these are the elements that were lent.
                    unsafe { self.fold_batch(start, pitch, dims, first, summaries) }
                });
            }
            Axis::EachColumn if height > LEAF_ROWS => {
                self.narrow_leaf(part(leaf, height, rows), summaries)
            }
            Axis::EachColumn => {
                let (rows, step) = (
                    part(leaf, height, rows),
                    if self.in_memory { height } else { BLOCK / strip.len() },
                );
                for first in rows.clone().step_by(step) {
                    let dims = (step.min(rows.end - first), strip.len());
                    self.with_elements(
                        first..first + dims.0,
                        strip.clone(),
                        false,
                        // SAFETY: these are the elements that were lent.
                        |start, pitch| unsafe {
                            self.fold_batch(start, pitch, dims, first, summaries)
                        },
                    );
                }
            }
        }
    }

    fn narrow_leaf(&self, rows: Range<usize>, summaries: &mut [F::Summary]) {
        let (cols, abreast, count) = (summaries.len(), self.leaf_dims.0 / LEAF_ROWS, rows.len());
        let (mut lanes, wide) = ([self.fold.nothing(); 2 * NARROW], abreast * cols);
        // SAFETY: the two batches share out the `count` rows that were lent with no gaps.
        self.with_elements(rows, 0..cols, true, |start, _| unsafe {
            self.fold_batch(start, wide as isize, (count / abreast, wide), 0, &mut lanes);
            self.fold_batch(
                start.wrapping_add(count / abreast * wide),
                0,
                (1, count % abreast * cols),
                0,
                &mut lanes,
            );
        });
        lanes[..wide].chunks_exact(cols).for_each(|row| merge_all::<F>(summaries, row));
    }

    /// Merges `units`, each of which `unit` summarises, splitting at the greatest power of two.
    fn tree(
        &self,
        units: Range<usize>,
        summaries: &mut [F::Summary],
        unit: &impl Fn(usize, &mut [F::Summary]),
    ) {
        if units.len() == 1 {
            return unit(units.start, summaries);
        }
        let (middle, mut room) =
            (units.start + units.len().next_power_of_two() / 2, Room(MaybeUninit::uninit()));
        let later = room.filled(summaries.len(), self.fold.nothing());
        self.tree(units.start..middle, summaries, unit);
        self.tree(middle..units.end, later, unit);
        merge_all::<F>(summaries, later);
    }

    /// Summarises a strip. If `work` pays, threads take whole subtrees.
    fn strip(&self, strip: Range<usize>, leaves: usize, work: usize, summaries: &mut [F::Summary]) {
        let leaf = |index, summaries: &mut [F::Summary]| self.leaf(strip.clone(), index, summaries);
        if leaves == 1 || !threads::may_share(work) {
            return self.tree(0..leaves, summaries, &leaf);
        }
        let size = (leaves / (8 * rayon::current_num_threads())).next_power_of_two();
        let subtrees: Vec<OnceLock<Vec<F::Summary>>> =
            (0..leaves.div_ceil(size)).map(|_| OnceLock::new()).collect();
        threads::share(subtrees.len(), 1, work, &|part| {
            for index in part {
                let mut own = std::vec![self.fold.nothing(); strip.len()];
                self.tree(index * size..leaves.min((index + 1) * size), &mut own, &leaf);
                subtrees[index].get_or_init(|| own);
            }
        });
        self.tree(0..subtrees.len(), summaries, &|index, summaries| {
            summaries.copy_from_slice(subtrees[index].get().expect("each was shared out"))
        });
    }
}

/// # Safety
/// There is a result for each summary, `step` elements apart from `first` on.
unsafe fn finish_all<F: Fold>(
    fold: F,
    summaries: &[F::Summary],
    count: usize,
    first: *mut F::Out,
    step: isize,
) {
    let results = summaries.iter().map(|&summary| fold.finish(summary, count)).enumerate();
    // SAFETY: the caller's promise. The first loop vectorises.
    unsafe {
        match step {
            1 => results.for_each(|(offset, result)| first.add(offset).write(result)),
            _ => results
                .for_each(|(offset, result)| first.offset(offset as isize * step).write(result)),
        }
    }
}

fn merge_all<F: Fold>(summaries: &mut [F::Summary], later: &[F::Summary]) {
    summaries
        .iter_mut()
        .zip(later)
        .for_each(|(summary, &later)| *summary = F::merge(*summary, later));
}

/// # Safety
/// As for `Primitives::reduce`. The job computes the node into its one destination, which is
/// never used; `plain` says that the node is just its source.
pub(super) unsafe fn run<F: Fold>(
    mut job: Job<'_>,
    cost: usize,
    plain: bool,
    fold: F,
    axis: Axis,
    target: Region,
) {
    let count = axis.split((job.rows, job.cols)).1;
    if axis == Axis::All {
        job.join_rows();
    }
    let (rows, cols, most) =
        (job.rows, job.cols, (STRIP_BYTES / size_of::<F::Summary>()).min(BLOCK / 2));
    let (width, height) = (cols.min(BLOCK), (BLOCK / cols).max(1));
    let (strip_len, leaf_dims, leaves) = match axis {
        Axis::All => (1, (height, width), rows.div_ceil(height) * cols.div_ceil(width)),
        Axis::EachRow => (height.min(most), (height, width), cols.div_ceil(width)),
        Axis::EachColumn => {
            let height = LEAF_ROWS
                * if cols < NARROW && rows > 2 * NARROW && !F::INDEXED {
                    2 * NARROW / cols
                } else {
                    1
                };
            (cols.min(most), (height, width), rows.div_ceil(height))
        }
    };
    let inner = if axis == Axis::EachColumn {
        simd::dispatch::<EachColumn<F>>()
    } else {
        simd::dispatch::<EachRow<F>>()
    };
    let in_memory = plain && job.streams.iter().all(Stream::has_dense_rows);
    let reduction = Reduction { job: &job, in_memory, fold, axis, inner, leaf_dims };

    let (results, work) = (target.len(), (rows * cols).saturating_mul(cost));
    let target = if axis == Axis::EachRow { target.transposed() } else { target };
    let strips = results.div_ceil(strip_len);
    let run_strips = |strips: Range<usize>, work| {
        let mut room = Room(MaybeUninit::uninit());
        for first in strips.map(|strip| strip * strip_len) {
            let summaries = room.filled(strip_len.min(results - first), fold.nothing());
            reduction.strip(first..first + summaries.len(), leaves, work, summaries);
            // SAFETY: the destination has these results, and only this strip writes them.
            unsafe {
                finish_all(fold, summaries, count, target.element(0, first), target.col_stride)
            };
        }
    };
    if strips > leaves.min(16) {
        threads::share(strips, 1, work, &|part| run_strips(part, 0));
    } else {
        run_strips(0..strips, work / strips);
    }
}
