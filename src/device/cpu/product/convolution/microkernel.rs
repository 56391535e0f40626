//! The microkernel of a convolution, which reads each row of its left factor from wherever that lies.

#![expect(clippy::needless_range_loop, reason = "a constant count is what unrolls")]

use core::marker::PhantomData;
use core::ops::Range;

use super::super::super::transpose::{prefetch, prefetch_near};
use super::super::microkernels::{Panels, ROWS, Tiles};
use super::super::vector::{Lane, Vector};
use crate::device::panels::{DEPTH, PANEL};
use crate::element::Repr;
use crate::element::op::Machine;
use crate::simd::{Compiled, Level, Loop, SimdLevel};

/// Some taps of a tile's windows, whose terms are adjacent in each window.
pub struct Segment {
    /// The rows of the filters that it meets.
    pub depth: Range<usize>,
    /// Where each window's terms start. It is `None` where they are padding.
    pub terms: [Option<core::ptr::NonNull<u8>>; ROWS],
}

static PADDING: [u64; DEPTH] = [0; DEPTH];

/// Some windows times a block of the filters.
pub struct Strip {
    /// Those that reach into the block.
    pub segments: *const [Segment],
    /// The rows of the block. Unless it is the first one, the products are added to the sums.
    pub depth: Range<usize>,
    /// Dense panels.
    pub filters: Panels,
    /// How many tiles lie side by side.
    pub count: usize,
    pub sums: [*mut u8; ROWS],
    /// What to prefetch: the start, and how many bytes to advance for each row of each panel.
    pub prefetch: (*mut u8, usize),
}

/// The microkernel for tiles of `R` windows and `P` panels.
struct Windows<V, const R: usize, const P: usize>(PhantomData<V>);

impl<V: Vector, const R: usize, const P: usize> Windows<V, R, P> {
    const MICROKERNEL: Option<Compiled<Strip>> =
        if Tiles::<V, V::Lane, R, P>::FITS { Some(V::Level::run::<Self>) } else { None };
}

impl<V: Vector, const R: usize, const P: usize> Loop for Windows<V, R, P> {
    type Args = Strip;

    /// # Safety
    /// The strip has `R` windows and `count * P` panels, its block is no deeper than [`DEPTH`], and
    /// nothing else uses its sums.
    #[inline(always)]
    unsafe fn run<M: Machine>(strip: &Strip) {
        let (width, mut ahead) = (Tiles::<V, V::Lane, R, P>::WIDTH, strip.prefetch.0);
        for tile in 0..strip.count {
            // SAFETY: each segment has terms for these windows, the filters have this tile's panels,
            // and its sums are ours alone.
            unsafe {
                let mut sums = [[V::negative_zero(); 8]; R];
                for Segment { depth, terms } in &*strip.segments {
                    let first = depth.start.max(strip.depth.start);
                    let len = depth.end.min(strip.depth.end) - first;
                    let mut b = strip.filters.skip(tile * P).below(first - strip.depth.start);
                    let mut a = [PADDING.as_ptr().cast::<V::Lane>(); R];
                    for row in 0..R {
                        if let Some(terms) = terms[row] {
                            a[row] = terms.as_ptr().cast::<V::Lane>().add(first - depth.start);
                        }
                    }
                    let (mut column, end) = (0, (len * size_of::<V::Lane>()) as isize);
                    b.down = PANEL as isize;
                    let (terms, prefetched) =
                        ((a, &mut column, end), (&mut ahead, strip.prefetch.1));
                    Tiles::<V, V::Lane, R, P>::accumulate_fours(
                        &mut sums, terms, &mut b, prefetched,
                    );
                    // As in `Tiles`, the compiler must not unroll this loop.
                    let step = core::hint::black_box(size_of::<V::Lane>() as isize);
                    while column != end {
                        for line in 0..P.div_ceil(2) {
                            prefetch(ahead.wrapping_add(line * PANEL));
                        }
                        for panel in 0..if P > 1 { P } else { 0 } {
                            prefetch_near(b.skip(panel).start.wrapping_add(6 * PANEL));
                        }
                        Tiles::<V, V::Lane, R, P>::accumulate(&mut sums, a, column, b);
                        column += step;
                        b = b.below(1);
                        ahead = ahead.wrapping_add(P * strip.prefetch.1);
                    }
                }
                let one = V::splat(crate::element::one());
                for row in 0..R {
                    for part in 0..width {
                        let to = strip.sums[row].add(tile * P * PANEL).cast::<V>().add(part);
                        // Adding +0 gives a zero one sign, whether or not its sum has met the padding.
                        let old =
                            if strip.depth.start == 0 { V::splat(Repr::NIL) } else { to.read() };
                        to.write(one.mul_add(sums[row][part], old));
                    }
                }
            }
        }
    }
}

/// The microkernels of one SIMD level: for each number of windows, those of one and of four panels.
pub struct Microkernels([[Option<Compiled<Strip>>; 2]; ROWS]);

impl Microkernels {
    const fn new<V: Vector>() -> Self {
        macro_rules! each {
            ($($rows:literal)*) => {
                [$([Windows::<V, $rows, 1>::MICROKERNEL, Windows::<V, $rows, 4>::MICROKERNEL]),*]
            };
        }
        Self(each!(1 2 3 4 5 6))
    }

    pub fn at_current_level<W: Lane>() -> &'static Self {
        match SimdLevel::current() {
            #[cfg(target_arch = "x86_64")]
            SimdLevel::Avx512 => &const { Self::new::<W::Avx512>() },
            #[cfg(target_arch = "x86_64")]
            SimdLevel::Avx2 => &const { Self::new::<W::Avx2>() },
            _ => &const { Self::new::<W::Baseline>() },
        }
    }

    /// The most windows in a tile, and the most panels in such a tile.
    pub fn tile(&self) -> (usize, usize) {
        let rows = self.0.iter().take_while(|each| each[0].is_some()).count();
        (rows, if self.0[rows - 1][1].is_some() { 4 } else { 1 })
    }

    /// Computes that many windows of `all.count` panels.
    ///
    /// # Safety
    /// A tile has space for those windows, and the strip is as the microkernels ask.
    pub unsafe fn run(&self, mut all: Strip, rows: usize) {
        let [narrow, wide] = self.0[rows - 1];
        let mut left = all.count;
        for (microkernel, panels) in [(wide, 4), (narrow, 1)] {
            if let Some(microkernel) = microkernel.filter(|_| left >= panels) {
                (all.count, left) = (left / panels, left % panels);
                // SAFETY: these tiles are inside the strip, and have the microkernel's windows and panels.
                unsafe { microkernel(&all) };
                let done = all.count * panels;
                all.filters = all.filters.skip(done);
                all.sums = all.sums.map(|sums| sums.wrapping_add(done * PANEL));
                all.prefetch.0 =
                    all.prefetch.0.wrapping_add(done * all.depth.len() * all.prefetch.1);
            }
        }
    }
}
