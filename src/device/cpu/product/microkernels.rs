//! The microkernels: the innermost loops of a product, for each type and SIMD level.
//!
//! They sum in one of four *lane* types: `f32`, `f64`, `i32` and `i64`. The left factor is rows of
//! lanes. The right factor may have a narrower type, and lies in *panels*: bands of columns whose
//! lanes fill [`PANEL`] bytes.

#![expect(clippy::needless_range_loop, reason = "a constant count is what unrolls")]

use core::marker::PhantomData;
use core::sync::atomic::{Ordering, compiler_fence};

use super::super::kernel::RawView;
use super::super::pieces::pieces;
use super::super::transpose::{prefetch, prefetch_near};
use super::vector::{Lane, Vector};
use crate::device::panels::PANEL;
use crate::element::op::Machine;
use crate::element::{Element, Kind, Number, Repr, cast, cast_on, combine, ops};
use crate::simd::{Compiled, Level, Loop, SimdLevel};

/// The most rows of a tile.
pub(super) const ROWS: usize = 6;
/// The columns that [`Dots`] takes at once, and the most rows that it takes.
pub(super) const DOTS: (usize, usize) = (4, 3);

/// `alpha` or `beta`: a value of any lane type, in the first bytes.
#[derive(Clone, Copy)]
#[repr(align(8))]
pub(super) struct Coefficient([u8; 8]);

impl Coefficient {
    /// The real part of a value, as a lane of its type.
    pub fn of<T: Number>(value: T) -> Self {
        let mut bytes = [0; 8];
        match lane_of(T::KIND) {
            Kind::F32 => bytes[..4].copy_from_slice(&cast::<T, f32>(value).to_ne_bytes()),
            Kind::I32 => bytes[..4].copy_from_slice(&cast::<T, i32>(value).to_ne_bytes()),
            Kind::F64 => bytes = cast::<T, f64>(value).to_ne_bytes(),
            _ => bytes = cast::<T, i64>(value).to_ne_bytes(),
        }
        Self(bytes)
    }

    /// An `i32` times a power of two.
    pub fn shifted(self, bits: u32) -> Self {
        let [a, b, c, d, ..] = self.0;
        Self::of(i32::from_ne_bytes([a, b, c, d]) << bits)
    }

    /// # Safety
    /// As for [`Vector::splat`].
    #[inline(always)]
    unsafe fn splat<V: Vector>(&self) -> V {
        // SAFETY: the machine has `V`'s level, and any eight aligned bytes hold a lane.
        unsafe { V::splat(*self.0.as_ptr().cast()) }
    }
}

/// The type that products of a kind are summed in. An integer's low bits do not depend on higher
/// ones.
const fn lane_of(kind: Kind) -> Kind {
    match kind {
        Kind::F16 | Kind::Bf16 | Kind::F32 | Kind::C32 => Kind::F32,
        Kind::F64 | Kind::C64 => Kind::F64,
        Kind::I64 | Kind::U64 => Kind::I64,
        _ => Kind::I32,
    }
}

/// Where panels lie, in bytes.
#[derive(Clone, Copy)]
pub(super) struct Panels {
    pub start: *mut u8,
    /// The strides to the next row of a panel, and to the next panel.
    pub down: isize,
    pub across: isize,
}

impl Panels {
    #[inline(always)]
    pub fn skip(self, panels: usize) -> Self {
        Self { start: self.start.wrapping_offset(panels as isize * self.across), ..self }
    }

    #[inline(always)]
    pub fn below(self, rows: usize) -> Self {
        Self { start: self.start.wrapping_offset(rows as isize * self.down), ..self }
    }
}

/// `c = alpha * a·b + beta * c`, for a few rows and a run of columns.
#[derive(Clone, Copy)]
pub(super) struct Strip {
    /// The first row of `a`, and the row stride.
    pub a: (*const u8, isize),
    /// The column stride of `a`, which is not 0. For [`Dots`] it is one lane.
    pub along: isize,
    /// For [`Dots`], each column is a panel.
    pub b: Panels,
    pub c: (*mut u8, isize),
    /// At least 1.
    pub depth: usize,
    /// How many tiles lie side by side, or for [`Dots`] how many columns.
    pub count: usize,
    pub alpha: Coefficient,
    /// If this is `None`, `c` is not read.
    pub beta: Option<Coefficient>,
    /// What to prefetch: the start, and how many bytes to advance for each row of each panel.
    pub prefetch: (*mut u8, usize),
}

impl Strip {
    pub fn below(mut self, rows: usize) -> Self {
        self.a.0 = self.a.0.wrapping_offset(rows as isize * self.a.1);
        self.c.0 = self.c.0.wrapping_offset(rows as isize * self.c.1);
        self
    }
}

/// The microkernel for tiles of `R` rows and `P` panels of `U`.
pub(super) struct Tiles<V, U, const R: usize, const P: usize>(PhantomData<(V, U)>);

impl<V: Vector, U: Element, const R: usize, const P: usize> Tiles<V, U, R, P> {
    const PER_PANEL: usize = PANEL / size_of::<V>();
    pub const WIDTH: usize = P * Self::PER_PANEL;
    /// Whether the registers can hold each sum, a row of one factor and an element of the other.
    pub const FITS: bool = {
        let held = if R < Self::WIDTH { R } else { Self::WIDTH };
        let spare = if V::Level::FMA { 1 } else { 2 };
        Self::WIDTH <= 8 && R * Self::WIDTH + held + spare <= V::Level::REGISTERS
    };
    const MICROKERNEL: Option<Compiled<Strip>> =
        if Self::FITS { Some(V::Level::run::<Self>) } else { None };

    /// Adds the products of one column of `a` and one row of `b`.
    ///
    /// # Safety
    /// Each row of `a` has that column, `b` has a row of `P` panels, and the machine has `V`'s
    /// level.
    #[inline(always)]
    pub unsafe fn accumulate(
        sums: &mut [[V; 8]; R],
        a: [*const V::Lane; R],
        column: isize,
        b: Panels,
    ) {
        // SAFETY: each row of `a` has this column, and `b` has `WIDTH` vectors in this row.
        unsafe {
            let mut right = [V::negative_zero(); 8];
            for part in 0..Self::WIDTH {
                let panel = b.skip(part / Self::PER_PANEL).start.cast::<U>();
                right[part] = V::load(panel.add(part % Self::PER_PANEL * V::LANES));
            }
            for row in 0..R {
                let left = V::splat(*a[row].byte_offset(column));
                for part in 0..Self::WIDTH {
                    sums[row][part] = left.add_terms(right[part], sums[row][part]);
                }
            }
        }
    }

    /// Does most of the depth of dense rows times a dense panel, four terms to a turn, and moves the
    /// three cursors on. A core that another thread shares has too few slots for a turn for each term.
    ///
    /// # Safety
    /// As for [`Self::accumulate`], for each column that is less than `end` bytes into the rows.
    #[inline(always)]
    pub unsafe fn accumulate_fours(
        sums: &mut [[V; 8]; R],
        (a, column, end): ([*const V::Lane; R], &mut isize, isize),
        b: &mut Panels,
        (ahead, stride): (&mut *mut u8, usize),
    ) {
        let (lane, down) =
            (size_of::<V::Lane>() as isize, PANEL / size_of::<V::Lane>() * size_of::<U>());
        // The compiler would reorder sums of integers, and spill them.
        if const { P > 1 || R < 3 || !matches!(<V::Lane as Repr>::KIND, Kind::F32 | Kind::F64) }
            || b.down != down as isize
        {
            return;
        }
        let last = end - end % (4 * lane);
        while *column != last {
            prefetch(*ahead);
            prefetch(ahead.wrapping_add(PANEL));
            for term in 0..4 {
                let row = Panels { start: b.start.wrapping_add(term * down), ..*b };
                // SAFETY: the rows have this column, and the panel has this row.
                unsafe { Self::accumulate(sums, a, *column + term as isize * lane, row) };
                // Otherwise the compiler would hoist the loads, and spill the sums.
                compiler_fence(Ordering::SeqCst);
            }
            *column += 4 * lane;
            (b.start, *ahead) = (b.start.wrapping_add(4 * down), ahead.wrapping_add(4 * stride));
        }
    }
}

impl<V: Vector, U: Element, const R: usize, const P: usize> Loop for Tiles<V, U, R, P> {
    type Args = Strip;

    /// # Safety
    /// The strip has `R` rows and `count * P` panels, and nothing else uses its part of `c`.
    #[inline(always)]
    unsafe fn run<M: Machine>(strip: &Strip) {
        let mut a = [strip.a.0.cast::<V::Lane>(); R];
        for row in 0..R {
            a[row] = a[row].wrapping_byte_offset(row as isize * strip.a.1);
        }
        // Hiding the addresses gives each row its own register, so the loop does no arithmetic on
        // them.
        let (a, mut ahead) = (core::hint::black_box(a), strip.prefetch.0);
        for tile in 0..strip.count {
            let (mut b, c) = (strip.b.skip(tile * P), strip.c.0.wrapping_add(tile * P * PANEL));
            let c = |row: usize| c.wrapping_offset(row as isize * strip.c.1);
            for row in 0..R {
                for panel in 0..=P {
                    prefetch(c(row).wrapping_add(panel * PANEL));
                }
            }
            // SAFETY: the strip has `R` rows and this tile's `P` panels, and its part of `c` is
            // ours alone.
            unsafe {
                let mut sums = [[V::negative_zero(); 8]; R];
                let (mut column, end) = (0, strip.along * strip.depth as isize);
                if strip.along == size_of::<V::Lane>() as isize {
                    let ahead = (&mut ahead, strip.prefetch.1);
                    Self::accumulate_fours(&mut sums, (a, &mut column, end), &mut b, ahead);
                }
                // This loop must not be unrolled: the compiler would hoist the loads, and spill the
                // sums.
                while column != end {
                    for line in 0..if R > 2 { P.div_ceil(2) } else { 0 } {
                        prefetch(ahead.wrapping_add(line * PANEL));
                    }
                    for panel in 0..if R > 3 && P > 1 { P } else { 0 } {
                        let line = PANEL / size_of::<V::Lane>() * size_of::<U>();
                        prefetch_near(b.skip(panel).start.wrapping_add(6 * line));
                    }
                    Self::accumulate(&mut sums, a, column, b);
                    column += strip.along;
                    (b, ahead) = (b.below(1), ahead.wrapping_add(P * strip.prefetch.1));
                }
                let alpha = strip.alpha.splat::<V>();
                for row in 0..R {
                    for part in 0..Self::WIDTH {
                        let c = c(row).cast::<V>().add(part);
                        let old = match &strip.beta {
                            Some(beta) => {
                                beta.splat::<V>().mul_add(c.read_unaligned(), V::negative_zero())
                            }
                            None => V::negative_zero(),
                        };
                        c.write_unaligned(alpha.mul_add(sums[row][part], old));
                    }
                }
            }
        }
    }
}

/// The microkernel for `R` rows times dense columns of `U`, which need no packing. `alpha` is 1,
/// and so is `beta` if there is one.
struct Dots<V, U, const R: usize>(PhantomData<(V, U)>);

impl<V: Vector, U: Element, const R: usize> Loop for Dots<V, U, R> {
    type Args = Strip;

    /// # Safety
    /// The strip has `R` rows and `count` columns, and nothing else uses its part of `c`.
    #[inline(always)]
    unsafe fn run<M: Machine>(strip: &Strip) {
        let (mut a, mut first) = ([strip.a.0.cast::<V::Lane>(); R], 0);
        for row in 0..R {
            a[row] = a[row].wrapping_byte_offset(row as isize * strip.a.1);
        }
        while first < strip.count {
            let width = DOTS.0.min(strip.count - first);
            let mut b = [core::ptr::null::<U>(); DOTS.0];
            for col in 0..DOTS.0 {
                b[col] = strip.b.skip(first + col.min(width - 1)).start.cast();
            }
            // SAFETY: the strip has `R` rows and `width` columns from `first` on, and its part of
            // `c` is ours alone. The last column stands in for missing ones.
            unsafe {
                let (mut sums, mut k) = ([[V::negative_zero(); DOTS.0]; R], 0);
                while strip.depth - k >= V::LANES {
                    for col in 0..DOTS.0 {
                        let next = b[col].wrapping_byte_offset(DOTS.0 as isize * strip.b.across);
                        prefetch(next.wrapping_add(k).cast_mut().cast());
                        let right = V::load(b[col].add(k));
                        for row in 0..R {
                            sums[row][col] = V::load(a[row].add(k)).mul_add(right, sums[row][col]);
                        }
                    }
                    k += V::LANES;
                }
                let mut totals = [[V::negative_zero().total(); DOTS.0]; R];
                for row in 0..R {
                    for col in 0..DOTS.0 {
                        totals[row][col] = sums[row][col].total();
                    }
                }
                for row in 0..R {
                    let c = strip.c.0.offset(row as isize * strip.c.1).cast::<V::Lane>().add(first);
                    for col in 0..width {
                        let mut total = totals[row][col];
                        for k in k..strip.depth {
                            let right = cast_on::<U, _, M>(*b[col].add(k));
                            let term = combine::<ops::Mul, _>(*a[row].add(k), right);
                            total = combine::<ops::Add, _>(total, term);
                        }
                        if strip.beta.is_some() {
                            total = combine::<ops::Add, _>(total, *c.add(col));
                        }
                        c.add(col).write(total);
                    }
                }
            }
            first += width;
        }
    }
}

/// Dense rows, the panels to pack them into, and the number and length of the rows.
pub(super) type Packing = (RawView, Panels, (usize, usize));

/// Widens rows of `U` into panels, and pads the last panel with zeros.
struct PackRows<V, U>(PhantomData<(V, U)>);

impl<V: Vector, U: Element> Loop for PackRows<V, U> {
    type Args = Packing;

    /// # Safety
    /// The rows hold values. The panels are large enough, and nothing else uses them.
    #[inline(always)]
    unsafe fn run<M: Machine>(&(from, to, (rows, cols)): &Packing) {
        let width = PANEL / size_of::<V::Lane>();
        let (whole, rest) = (cols / width, cols % width);
        for row in 0..rows {
            let source = from.address(row, 0).cast::<U>();
            let to = to.below(row);
            // SAFETY: the row holds `cols` values, the panels have space for it, and zero bytes are
            // zero lanes.
            unsafe {
                for panel in 0..whole {
                    let (source, target) = (source.add(panel * width), to.skip(panel).start);
                    // A block's rows are too short for the hardware to prefetch the next ones.
                    prefetch(source.wrapping_byte_offset(from.row_stride.wrapping_mul(4)).cast());
                    for part in 0..PANEL / size_of::<V>() {
                        let vector = V::load(source.add(part * V::LANES));
                        target.cast::<V>().add(part).write_unaligned(vector);
                    }
                }
                if rest > 0 {
                    let (source, target) = (source.add(whole * width), to.skip(whole).start);
                    target.write_bytes(0, PANEL);
                    for lane in 0..width {
                        if lane < rest {
                            let wide = cast_on::<U, V::Lane, M>(*source.add(lane));
                            target.cast::<V::Lane>().add(lane).write(wide);
                        }
                    }
                }
            }
        }
    }
}

/// The microkernels of one SIMD level, for a right factor of one type.
pub(super) struct Microkernels {
    /// For each number of rows, the tiles of 1, 2 and 4 panels that fit in the registers.
    tiles: [[Option<Compiled<Strip>>; 3]; ROWS],
    /// The most rows for which any tile fits.
    pub rows: usize,
    dots: [Compiled<Strip>; DOTS.1],
    pub pack_rows: Compiled<Packing>,
}

impl Microkernels {
    const fn new<V: Vector, U: Element>() -> Self {
        macro_rules! tiles {
            ($($rows:literal)*) => {[$([
                Tiles::<V, U, $rows, 1>::MICROKERNEL,
                Tiles::<V, U, $rows, 2>::MICROKERNEL,
                Tiles::<V, U, $rows, 4>::MICROKERNEL,
            ]),*]};
        }
        let (tiles, mut rows) = (tiles!(1 2 3 4 5 6), ROWS);
        while tiles[rows - 1][0].is_none() {
            rows -= 1;
        }
        let dots = [
            V::Level::run::<Dots<V, U, 1>>,
            V::Level::run::<Dots<V, U, 2>>,
            V::Level::run::<Dots<V, U, 3>>,
        ];
        Self { tiles, rows, dots, pack_rows: V::Level::run::<PackRows<V, U>> }
    }

    /// The most panels in a tile of that many rows.
    pub fn widest(&self, rows: usize) -> usize {
        1 << (self.tiles[rows - 1].iter().flatten().count() - 1)
    }

    /// Computes that many rows of `all.count` panels, and returns the address that it has
    /// prefetched up to.
    ///
    /// # Safety
    /// The strip has those rows and panels, and nothing else uses its part of `c`.
    pub unsafe fn run_tiles(&self, mut all: Strip, mut rows: usize) -> *mut u8 {
        for strips in (1..=rows.div_ceil(self.rows)).rev() {
            // A strip of few rows is slow, so the last strips share their rows evenly.
            let height = if strips > 3 { self.rows } else { rows.div_ceil(strips) };
            // This starts the hardware prefetcher on the next strip's rows.
            for row in (height..2 * height).map(|row| all.below(row).a.0.cast_mut()) {
                (0..(all.depth / 64).min(4))
                    .for_each(|line| prefetch(row.wrapping_add(line * PANEL)));
            }
            let mut done = 0;
            for (index, microkernel) in self.tiles[height - 1].iter().enumerate().rev() {
                let count = (all.count - done) >> index;
                if let Some(microkernel) = microkernel.filter(|_| count > 0) {
                    let c = (all.c.0.wrapping_add(done * PANEL), all.c.1);
                    // SAFETY: these tiles are inside the strip, and have the microkernel's rows and
                    // panels.
                    unsafe { microkernel(&Strip { b: all.b.skip(done), c, count, ..all }) };
                    done += count << index;
                    all.prefetch.0 =
                        all.prefetch.0.wrapping_add((count << index) * all.depth * all.prefetch.1);
                }
            }
            (all, rows) = (all.below(height), rows - height);
        }
        all.prefetch.0
    }

    /// Computes that many rows of `all.count` dense columns.
    ///
    /// # Safety
    /// As for [`Self::run_tiles`].
    pub unsafe fn run_dots(&self, all: Strip, rows: usize) {
        for rows in pieces(0..rows, DOTS.1) {
            // SAFETY: these rows are inside the strip, and the microkernel is the one for their
            // number.
            unsafe { self.dots[rows.len() - 1](&all.below(rows.start)) };
        }
    }

    fn at_current_level<W: Lane, U: Element>() -> &'static Self {
        match SimdLevel::current() {
            #[cfg(target_arch = "x86_64")]
            SimdLevel::Avx512 => &const { Self::new::<W::Avx512, U>() },
            #[cfg(target_arch = "x86_64")]
            SimdLevel::Avx2 => &const { Self::new::<W::Avx2, U>() },
            _ => &const { Self::new::<W::Baseline, U>() },
        }
    }

    /// The tile microkernels for [`pairs`](super::pairs), if this thread's level has them.
    #[inline]
    pub fn of_pairs() -> Option<&'static Self> {
        #[cfg(target_arch = "x86_64")]
        use {
            super::vector::Paired,
            core::arch::x86_64::{__m256i, __m512i},
        };
        match SimdLevel::current() {
            #[cfg(target_arch = "x86_64")]
            SimdLevel::Avx512 => Some(&const { Self::new::<Paired<__m512i>, i32>() }),
            #[cfg(target_arch = "x86_64")]
            SimdLevel::Avx2 => Some(&const { Self::new::<Paired<__m256i>, i32>() }),
            _ => None,
        }
    }

    /// The microkernels for `U`. Those for `f32` and `f64` are compiled with this crate, and the
    /// others with the programs that use them.
    #[inline]
    pub fn of<U: Number>() -> &'static Self {
        (const {
            match (lane_of(U::KIND), U::KIND.size()) {
                (Kind::F32, 2) => Self::at_current_level::<f32, U>,
                (Kind::I32, ..4) => Self::at_current_level::<i32, U>,
                _ => Self::of_lanes::<U> as fn() -> _,
            }
        })()
    }

    /// The microkernels for a factor that has been widened from `U` to lanes.
    #[inline]
    pub fn of_lanes<U: Number>() -> &'static Self {
        #[inline(never)]
        fn singles() -> &'static Microkernels {
            Microkernels::at_current_level::<f32, f32>()
        }
        #[inline(never)]
        fn doubles() -> &'static Microkernels {
            Microkernels::at_current_level::<f64, f64>()
        }
        (const {
            match lane_of(U::KIND) {
                Kind::F32 => singles,
                Kind::F64 => doubles,
                Kind::I32 => Self::at_current_level::<i32, i32>,
                _ => Self::at_current_level::<i64, i64> as fn() -> _,
            }
        })()
    }
}
