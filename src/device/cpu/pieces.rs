//! Cuts ranges into tiles and blocks.

use core::ops::Range;

/// Cuts a range into pieces of `len`, of which the last may be shorter.
#[inline]
pub(super) fn pieces(all: Range<usize>, len: usize) -> impl Iterator<Item = Range<usize>> {
    // `step_by` would divide.
    let firsts = core::iter::successors(Some(all.start), move |first| Some(first + len));
    firsts
        .take_while(move |&first| first < all.end)
        .map(move |first| first..all.end.min(first + len))
}

/// Part number `index` of `0..len`, which is cut into that many nearly equal parts at multiples of `unit`.
pub(super) fn even_part(index: usize, parts: usize, unit: usize, len: usize) -> Range<usize> {
    let units = len.div_ceil(unit);
    let first = |index: usize| (units / parts * index + index.min(units % parts)) * unit;
    first(index)..first(index + 1).min(len)
}
