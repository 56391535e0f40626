//! A transposed left factor that many blocks of the right one meet. It is copied once, a band of rows at a
//! time, and not once for each of those blocks.

use core::ops::Range;

use super::super::kernel::RawView;
use super::super::pieces::pieces;
use super::super::workspace::{KEPT, lend};
use super::super::{copy, threads};
use crate::error::Result;
use crate::layout::Layout2d;

/// Each band packs the right factor again, so a lower one would cost more than it saves.
const LOWEST: usize = 480;

/// The rows of a band, if the left factor is worth copying.
pub fn band_height(a: &Layout2d, b: &Layout2d) -> Option<usize> {
    let size = a.kind.size();
    let most = KEPT / size / (a.cols + 128 / size);
    let is_worth =
        !a.has_dense_rows() && size >= 4 && a.rows >= 96 && a.cols >= 128 && b.cols * size > 1024;
    (is_worth && most >= a.rows.min(LOWEST)).then(|| a.rows.div_ceil(a.rows.div_ceil(most)))
}

/// Calls `work` with the rows of each band, and with a copy of those that has dense rows.
///
/// # Safety
/// The factor holds values on `Cpu`.
pub unsafe fn in_bands(
    a: Layout2d,
    height: usize,
    work: &dyn Fn(Range<usize>, Layout2d) -> Result<()>,
) -> Result<()> {
    // An odd number of cache lines keeps the rows in different sets of the cache.
    let line = 64 / a.kind.size();
    lend(a.kind, (height, (a.cols.div_ceil(line) | 1) * line), &mut |workspace| {
        pieces(0..a.rows, height).try_for_each(|rows| {
            let (from, to) =
                (a.part(rows.clone(), 0..a.cols), workspace.part(0..rows.len(), 0..a.cols));
            threads::share(rows.len(), 64, to.len() * a.kind.cost(8), &|own| {
                let [from, to] = [from, to].map(|all| RawView::of(&all).from(own.start, 0));
                // SAFETY: both have these rows, and no other thread writes them.
                unsafe { copy::in_tiles(&from, &to, (own.len(), a.cols)) };
            });
            work(rows, to)
        })
    })
}
