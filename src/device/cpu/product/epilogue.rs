//! Runs a product's epilogue on each finished tile, while the tile is in cache.

use core::mem::MaybeUninit;
use core::ops::Range;

use super::super::job::{Job, MAX_VIEWS};
use super::super::kernel::RawView;
use super::super::pieces::pieces;
use super::super::times::Multiplier;
use super::super::workspace::{ON_STACK, with_workspace};
use super::blocks::{Operands, Plan, Types};
use super::{Convolution, Store, right};
use crate::device::call::Product;
use crate::device::traversal;
use crate::element::Number;
use crate::error::{Result, or_panic};
use crate::layout::{Axes, Batch, Layout, Layout2d, Loop, Loops, Nest, Strides};
use crate::node::{Factors, Key, Numbers, Pass, Visitor};
use crate::shape::{MAX_RANK, Shape, Sizes};
use crate::simd::{self, Compiled};

/// Marks which views of a pass's job stand for the product with that key.
#[inline]
pub(in super::super) fn tile_slots<P: Pass>(pass: &P, key: Key) -> [bool; MAX_VIEWS] {
    struct Marker([bool; MAX_VIEWS], usize, Key);

    impl Visitor for Marker {
        #[inline(always)]
        fn source(&mut self, _: &Layout) {
            self.1 += 1;
        }

        #[inline(always)]
        fn product<L: Numbers, R: Numbers, S: Shape>(&mut self, of: &Factors<L, R, S>) {
            self.0[self.1] = of.key == self.2;
        }
    }
    let mut marker = Marker([false; MAX_VIEWS], P::TARGETS, key);
    pass.visit(&mut marker);
    marker.0
}

/// The job that reads a product. It is cut into batch slices whose rows, taken in order, are the
/// product's rows.
pub(in super::super) struct Epilogue<'a> {
    job: Job<'a>,
    /// Which of the job's views are replaced by each finished tile.
    is_tile: [bool; MAX_VIEWS],
    batch: Batch<'a>,
    cost: usize,
}

impl<'a> Epilogue<'a> {
    /// # Safety
    /// As for `batch::run`, and the job is not empty.
    pub unsafe fn new(
        mut job: Job<'a>,
        is_tile: [bool; MAX_VIEWS],
        sizes: Sizes,
        operands: &'a [Strides],
        cost: usize,
    ) -> Self {
        let mut loops = Loops::in_order(sizes, Axes::LEADING, operands);
        let (rows, cols) = (loops.pop(), Loop { size: sizes[MAX_RANK - 1], slot: MAX_RANK - 1 });
        job.become_slice(&Nest { rows, cols, batch: loops, reduced: Loops::NONE }, operands);
        Self { job, is_tile, batch: Batch { loops, operands }, cost }
    }

    /// # Safety
    /// `tile` holds these rows and columns of the product, and no other thread has them.
    unsafe fn finish(&self, rows: Range<usize>, cols: Range<usize>, tile: RawView) {
        let (job, mut row) = (&self.job, rows.start);
        let mut table = [const { MaybeUninit::<RawView>::uninit() }; MAX_VIEWS];
        while row < rows.end {
            let (offsets, first) = (self.batch.offsets(row / job.rows), row % job.rows);
            for (slot, (view, offset)) in job.views.iter().zip(offsets).enumerate() {
                table[slot].write(match self.is_tile[slot] {
                    true => tile.from(row - rows.start, 0),
                    false => view.shifted(offset).from(first, cols.start),
                });
            }
            let height = (rows.end - row).min(job.rows - first);
            // SAFETY: that many entries were just written, and each has this part.
            unsafe {
                let views = table[..job.views.len()].assume_init_mut();
                let (rows, cols) = traversal::lengthen_rows(views, (height, cols.len()));
                Job { views, rows, cols, ..*job }.run_shared(0);
            }
            row += height;
        }
    }

    /// What takes the finished sums of a product of `T`.
    fn finisher<T: Number>(&self) -> impl Fn(Range<usize>, Range<usize>, RawView) {
        let narrow = const {
            if size_of::<T>() < 4 {
                Some(simd::dispatch::<Store<T>> as fn() -> Compiled<_>)
            } else {
                None
            }
        };
        let narrow = narrow.map(|dispatch| dispatch());
        // SAFETY: each caller gives each part of the product to one call, with that part's sums, and
        // the workspace is that call's own.
        move |rows: Range<usize>, cols: Range<usize>, sums: RawView| unsafe {
            let Some(narrow) = narrow else { return self.finish(rows, cols, sums) };
            // Each piece fits the call stack, so that no allocation can fail halfway through.
            for some in pieces(rows.clone(), (ON_STACK / size_of::<T>() / cols.len()).max(1)) {
                or_panic(with_workspace(
                    some.len() * cols.len() * size_of::<T>(),
                    &mut |workspace| {
                        let c = Layout2d::dense(workspace.cast::<T>(), (some.len(), cols.len()));
                        narrow(&(Product::of([c; 3]), sums.from(some.start - rows.start, 0)));
                        self.finish(some.clone(), cols.clone(), RawView::of(&c));
                        Ok(())
                    },
                ));
            }
        }
    }
}

impl Multiplier for Epilogue<'_> {
    unsafe fn multiply<T: Number, U: Number>(
        &mut self,
        [a, b]: [Layout2d; 2],
        packed: bool,
    ) -> Result<()> {
        if a.cols == 0 {
            let zero = T::NIL;
            let start = (&raw const zero).cast_mut().cast();
            let zeros = RawView { start, row_stride: 0, col_stride: 0, size: size_of::<T>() };
            // SAFETY: this call has the whole product to itself, and each element is a sum of no
            // terms, which is 0.
            unsafe { self.finish(0..a.rows, 0..b.cols, zeros) };
            return Ok(());
        }
        let finish = self.finisher::<T>();
        let operands =
            Operands { a: RawView::of(&a), b: right(b, packed), c: None, finish: &finish };
        let plan = Plan::new(Types::of::<T, U>(), &operands, [a.rows, a.cols, b.cols]);
        let work = plan.work().saturating_add((a.rows * b.cols).saturating_mul(self.cost));
        // SAFETY: the plan was made for these operands, whose factors hold values, and the
        // workspace is the plan's.
        plan.with_workspace(&mut |workspace| unsafe { plan.run(&operands, work, workspace) })
    }

    unsafe fn convolve<T: Number>(&mut self, convolution: Convolution) -> Result<()> {
        // SAFETY: the convolution is valid and holds `T`.
        unsafe { convolution.run::<T>(self.cost, &self.finisher::<T>()) }
    }
}
