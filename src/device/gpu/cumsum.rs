//! Launches running sums: the total of each span, then each level above, then the results.

use core::iter;

use super::buffer::{block_of, matrix_args, uses};
use super::lines::group_size;
use super::program::Program;
use super::render::{self, RUNNING_BYTES, Stage};
use super::runtime::{Queue, Use};
use super::{Arg, Grid, planes};
use crate::device::host::cumsum::RADIX;
use crate::device::layout::Strided;
use crate::error::Result;
use crate::region::Region;
use crate::volume::Batch;

impl Queue {
    /// # Safety
    /// As for `Primitives::cumsum`.
    pub(in crate::device) unsafe fn cumsum(
        &self,
        source: Region,
        lines: Region,
        batch: &Batch<'_>,
    ) -> Result<()> {
        let (kind, axes, matrices) = (lines.kind, batch.loops.len(), [lines, source]);
        let kernel =
            self.kernel(&("cumsum", kind, axes), || render::cumsum(self.driver(), kind, axes))?;
        let (rows, len, group) =
            (lines.rows * batch.loops.count(), lines.cols, group_size(self, &kernel));
        let together = lines.rows == 1 || !lines.reads_down();
        // A GPU wants many work-items. A processor wants few, which each stay on their memory.
        let whole = (len - 1).max(1).ilog(RADIX) as usize;
        let inner = match group == 1 && together {
            true if rows >= 16 => whole,
            true => whole.min(2),
            false => 0,
        };
        let spans = |len: usize, inner: usize| (len - 1) / RADIX.pow(inner as u32) / RADIX + 1;
        let counts = iter::successors(Some(spans(len, inner)), |&count| Some(spans(count, 0)));
        let counts = counts.take_while(|&count| count > 1);

        let bytes = counts.clone().sum::<usize>() * rows * RUNNING_BYTES;
        let scratch = (bytes > 0).then(|| self.allocate(bytes)).transpose()?;
        // SAFETY: the caller's promise. Without a scratch block, the kernel does not use that pointer.
        let totals = scratch.as_ref().unwrap_or(unsafe { block_of(&lines) });
        let launch = |stage: Stage, len: usize, inner: usize, level: usize| {
            let grid =
                Grid { groups: [(rows * spans(len, inner)).div_ceil(group), 1], group: [group, 1] };
            let numbers = [stage as usize, rows, len, inner, level, together.into()];
            Program::with(&[], |Program { args, .. }| {
                args.extend(numbers.map(|number| Arg::index(number as isize)));
                args.push(Arg::memory(totals.memory.handle));
                // SAFETY: as above. The kernel was printed for these arguments.
                unsafe {
                    matrices.iter().for_each(|matrix| matrix_args(matrix, true, args));
                    planes::batch_args(lines.rows, batch, 2, args);
                    let blocks =
                        uses(&matrices, 1).chain(iter::once(Use { block: totals, writes: true }));
                    self.launch(&kernel, grid, args, blocks)
                }
            })
        };
        if scratch.is_some() {
            launch(Stage::Totals, len, inner, 0)?;
        }
        let mut level = 0;
        for count in counts {
            launch(Stage::Level, count, 0, level)?;
            level += rows * count;
        }
        launch(Stage::Results, len, inner, 0)?;
        scratch.into_iter().for_each(|block| self.recycle(block));
        Ok(())
    }
}
