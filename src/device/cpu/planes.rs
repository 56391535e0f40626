//! Work on three or more axes, as a batch of planes that threads share.

use core::mem::MaybeUninit;

use super::kernel::Stream;
use super::threads;
use super::walk::{self, Job, MAX_STREAMS};
use crate::shape::Sizes;
use crate::volume::{Batch, Nest, Strides};

/// Starting a plane costs about this much, in the units of `Kind::cost`.
const COST: usize = 4096;

impl Job<'_> {
    /// Makes it the first plane of a nest. There are `strides` for each stream.
    pub fn become_plane(&mut self, nest: &Nest, strides: &[Strides]) {
        (self.rows, self.cols) = (nest.rows.size, nest.cols.size);
        for (stream, strides) in self.streams.iter_mut().zip(strides) {
            let (down, across) = nest.steps(strides);
            let unit = stream.size.max(1) as isize;
            (stream.row_step, stream.col_step) =
                (down.wrapping_mul(unit), across.wrapping_mul(unit));
        }
    }

    /// Lends `work` the job of another plane of a batch, whose first this is.
    #[inline]
    pub fn at_plane(&self, batch: &Batch<'_>, plane: usize, work: &mut dyn FnMut(Job<'_>)) {
        #[inline(never)]
        fn lend<const ROOM: usize>(
            job: &Job<'_>,
            offsets: impl Iterator<Item = isize>,
            work: &mut dyn FnMut(Job<'_>),
        ) {
            let (mut table, mut count) = ([const { MaybeUninit::<Stream>::uninit() }; ROOM], 0);
            for (stream, offset) in job.streams.iter().zip(offsets) {
                table[count].write(stream.shifted(offset));
                count += 1;
            }
            // SAFETY: that many entries were just written.
            work(Job { streams: unsafe { table[..count].assume_init_mut() }, ..*job });
        }
        match self.streams.len() {
            ..=16 => lend::<16>(self, batch.offsets(plane), work),
            _ => lend::<MAX_STREAMS>(self, batch.offsets(plane), work),
        }
    }
}

/// Whether threads should take whole planes, of that much work each, and not share each in turn.
#[inline]
pub(super) fn go_whole(count: usize, work: usize) -> bool {
    work < 4 * threads::MIN_SHARED_WORK || count >= 8 * threads::count_for(work)
}

/// Calls `task` with the number of each plane, and the work that it may share in turn.
pub(super) fn share(count: usize, work: usize, task: &(dyn Fn(usize, usize) + Sync)) {
    if count > 1 && go_whole(count, work) {
        let all = count.saturating_mul(work.saturating_add(COST));
        threads::share(count, 1, all, &|planes| planes.for_each(|plane| task(plane, 0)));
    } else {
        (0..count).for_each(|plane| task(plane, work));
    }
}

/// Runs a statement whose elements each cost `cost`.
///
/// # Safety
/// As for [`walk::run`]. Its streams start where operands of these sizes and strides do.
pub(super) unsafe fn run(mut job: Job<'_>, sizes: Sizes, strides: &[Strides], cost: usize) {
    if sizes.contains(&0) {
        return;
    }
    let nest = Nest::of_statement(sizes, strides);
    job.become_plane(&nest, strides);
    if nest.batch.is_empty() {
        // SAFETY: the caller's promise.
        return unsafe { walk::run(job, cost) };
    }
    let batch = Batch { loops: nest.batch, operands: strides };
    // SAFETY: the caller's promise covers each plane, and `share` gives it to one call.
    share(batch.loops.count(), job.work(cost), &|plane, work| unsafe {
        job.at_plane(&batch, plane, &mut |job| job.run_shared(work));
    });
}
