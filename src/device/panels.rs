//! How a packed factor lies on a device that has [`PANELS`](super::backend::Primitives::PANELS).
//!
//! The rows are cut into blocks of equal depth. Each block is cut into *panels*: dense bands of as
//! many columns as have their sums in one cache line. So a packed factor has as many elements as
//! the matrix, and suits every SIMD level.

use core::ops::Range;

use crate::element::Kind;
use crate::layout::Layout2d;

/// The bytes of sums that one row of a panel adds to.
pub const PANEL: usize = 64;
/// The most rows of a block.
pub const DEPTH: usize = 768;

/// The bytes of a sum of products of that kind.
pub const fn sum_size(kind: Kind) -> usize {
    if kind.size() < 4 { 4 } else { kind.size() }
}

/// The columns of a whole panel.
pub const fn width(kind: Kind) -> usize {
    PANEL / sum_size(kind)
}

/// The rows in each block but the last, for a factor with `rows` rows.
#[inline]
pub fn block_depth(rows: usize) -> usize {
    if rows <= DEPTH { rows } else { rows.div_ceil(rows.div_ceil(DEPTH)).next_multiple_of(4) }
}

/// The panel of a block that starts at column `col`. The block's next panel follows it in memory.
#[inline]
pub fn panel(packed: &Layout2d, block: &Range<usize>, col: usize) -> Layout2d {
    let (rows, cols) = (block.len(), width(packed.kind).min(packed.cols - col));
    let offset = packed.offset + (block.start * packed.cols + col * rows) as isize;
    Layout2d { offset, rows, cols, row_stride: cols as isize, col_stride: 1, ..*packed }
}

/// Where the block starts that a product reads after these rows and columns.
#[cfg(feature = "cpu")]
pub fn next_block(packed: &Layout2d, rows: &Range<usize>, cols: &Range<usize>) -> *mut u8 {
    let (first, col) =
        if rows.end < packed.rows { (rows.end, cols.start) } else { (0, cols.end % packed.cols) };
    panel(packed, &(first..packed.rows.min(first + block_depth(packed.rows))), col).address(0, 0)
}
