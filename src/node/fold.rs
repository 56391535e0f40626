//! Reductions, as a way to turn an element into a summary and to merge two summaries.
//!
//! Merging is associative and commutative up to rounding, so each device picks its own tree.

use core::marker::PhantomData;

use crate::element::op::{Op, Predicate, Spec};
use crate::element::{Element, Kind, Native, cast, combine, ops};

/// Which elements go into one result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Axis {
    All,
    EachRow,
    EachColumn,
}

impl Axis {
    /// The size of the result, and how many elements each of its values sums up.
    #[inline(always)]
    pub fn split(self, (rows, cols): (usize, usize)) -> ((usize, usize), usize) {
        match self {
            Self::All => ((1, 1), rows * cols),
            Self::EachRow => ((rows, 1), cols),
            Self::EachColumn => ((1, cols), rows),
        }
    }
}

pub trait Fold: Copy + Sync {
    type In: Element;
    type Summary: Copy + Send + Sync;
    type Out: Element;
    /// Whether [`Self::lift`] looks at the index.
    const INDEXED: bool = false;

    /// The summary of no elements.
    fn nothing(&self) -> Self::Summary;
    /// The summary of the element at that place among those of its result.
    fn lift(value: Self::In, index: usize) -> Self::Summary;
    fn merge(a: Self::Summary, b: Self::Summary) -> Self::Summary;
    fn finish(&self, summary: Self::Summary, count: usize) -> Self::Out;
    /// The summary of a few thousand values at most, of which the first has the index `first`.
    #[inline(always)]
    fn run(&self, values: &[Self::In], first: usize) -> Self::Summary {
        in_lanes(
            self,
            values,
            #[inline(always)]
            |value, index| Self::lift(value, first + index),
        )
    }
    /// What a kernel must do, with the value that it starts from and its degrees of freedom.
    fn recipe(&self) -> (Recipe, f32, usize);
}

/// Merges what `lift` makes of each value and its place, in interleaved chains that become vector
/// lanes.
#[inline(always)]
fn in_lanes<F: Fold>(
    fold: &F,
    values: &[F::In],
    lift: impl Fn(F::In, usize) -> F::Summary,
) -> F::Summary {
    match values.len() {
        0..16 => in_chains::<F, 1>(fold, values, lift),
        16..128 => in_chains::<F, 8>(fold, values, lift),
        _ => in_chains::<F, 32>(fold, values, lift),
    }
}

#[inline(always)]
fn in_chains<F: Fold, const LANES: usize>(
    fold: &F,
    values: &[F::In],
    lift: impl Fn(F::In, usize) -> F::Summary,
) -> F::Summary {
    let (mut lanes, mut index) = ([fold.nothing(); LANES], 0);
    let (whole, tail) = values.as_chunks::<LANES>();
    for chunk in whole {
        for lane in 0..LANES {
            lanes[lane] = F::merge(lanes[lane], lift(chunk[lane], index + lane));
        }
        index += LANES;
    }
    // Hidden from the optimiser, which otherwise splits the loop above to suit this tree.
    let mut lanes = if LANES > 1 { core::hint::black_box(lanes) } else { lanes };
    let mut width = LANES / 2;
    while width > 0 {
        for lane in 0..width {
            lanes[lane] = F::merge(lanes[lane], lanes[lane + width]);
        }
        width /= 2;
    }
    let mut total = lanes[0];
    for (offset, &value) in tail.iter().enumerate() {
        total = F::merge(total, lift(value, index + offset));
    }
    total
}

/// A [`Fold`] as data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Recipe {
    Monoid { merge: &'static Spec, of: Kind, finish: Finish },
    Moments { of: Kind },
    Locate { better: &'static Spec, of: Kind },
}

/// What happens to a [`Monoid`]'s summary before it is converted to the result's type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Finish {
    Keep,
    Mean,
    Sqrt,
}

/// Combines values of `T` by the operation `O`, starting from `start` cast to `T`.
#[derive(Clone, Copy, Debug)]
pub struct Monoid<O, T, Out> {
    start: f32,
    finish: Finish,
    types: PhantomData<(O, T, Out)>,
}

impl<O, T, Out> Monoid<O, T, Out> {
    #[inline(always)]
    pub fn new(start: f32, finish: Finish) -> Self {
        Self { start, finish, types: PhantomData }
    }
}

impl<O: Op, T: Element, Out: Element> Fold for Monoid<O, T, Out> {
    type In = T;
    type Summary = T;
    type Out = Out;

    #[inline(always)]
    fn nothing(&self) -> T {
        cast(self.start)
    }

    #[inline(always)]
    fn lift(value: T, _: usize) -> T {
        value
    }

    #[inline(always)]
    fn merge(a: T, b: T) -> T {
        combine::<O, T>(a, b)
    }

    #[inline(always)]
    fn finish(&self, summary: T, count: usize) -> Out {
        cast(match self.finish {
            Finish::Keep => summary,
            Finish::Mean => combine::<ops::Div, T>(summary, cast(count as u64)),
            Finish::Sqrt => combine::<ops::Sqrt, T>(summary, summary),
        })
    }

    fn recipe(&self) -> (Recipe, f32, usize) {
        (Recipe::Monoid { merge: O::SPEC, of: T::KIND, finish: self.finish }, self.start, 0)
    }
}

/// The variance in one pass, by merging counts, means and squared deviations (Chan's method).
#[derive(Clone, Copy, Debug)]
pub struct Moments<F, Out> {
    ddof: usize,
    types: PhantomData<(F, Out)>,
}

impl<F, Out> Moments<F, Out> {
    #[inline(always)]
    pub fn new(ddof: usize) -> Self {
        Self { ddof, types: PhantomData }
    }
}

impl<F: Native + Element, Out: Element> Fold for Moments<F, Out> {
    type In = F;
    type Summary = [F; 3];
    type Out = Out;

    #[inline(always)]
    fn nothing(&self) -> [F; 3] {
        [F::NIL; 3]
    }

    #[inline(always)]
    fn lift(value: F, _: usize) -> [F; 3] {
        [F::one(), value, F::NIL]
    }

    #[inline(always)]
    fn merge([n, mean, squares]: [F; 3], [m, other_mean, other_squares]: [F; 3]) -> [F; 3] {
        let (count, gap) = (n + m, other_mean - mean);
        let step = gap * (m / if count > F::NIL { count } else { F::one() });
        [count, mean + step, squares + other_squares + gap * (n * step)]
    }

    /// Two passes over a run in cache spare each element the division in `merge`. They measure
    /// from the first value, so that a large common part costs no digits.
    #[inline(always)]
    fn run(&self, values: &[F], _: usize) -> [F; 3] {
        let Some(&origin) = values.first() else { return self.nothing() };
        let (sum, count) =
            (Monoid::<ops::Add, F, F>::new(0.0, Finish::Keep), F::of_int(values.len() as u64));
        let mean = in_lanes(
            &sum,
            values,
            #[inline(always)]
            |value, _| value - origin,
        ) / count;
        if !mean.is_finite() {
            return in_lanes(self, values, Self::lift);
        }
        let squares = in_lanes(
            &sum,
            values,
            #[inline(always)]
            |value, _| (value - origin - mean) * (value - origin - mean),
        );
        [count, origin + mean, squares]
    }

    #[inline(always)]
    fn finish(&self, [_, _, squares]: [F; 3], count: usize) -> Out {
        cast(squares / F::of_int((count - self.ddof) as u64))
    }

    fn recipe(&self) -> (Recipe, f32, usize) {
        (Recipe::Moments { of: F::KIND }, 0.0, self.ddof)
    }
}

/// The index of the first NaN, else of the first value that no other beats by the predicate `P`.
#[derive(Clone, Copy, Debug)]
pub struct Locate<P, T> {
    worst: f32,
    types: PhantomData<(P, T)>,
}

impl<P, T> Locate<P, T> {
    #[inline(always)]
    pub fn new(worst: f32) -> Self {
        Self { worst, types: PhantomData }
    }
}

impl<P: Predicate, T: Element> Fold for Locate<P, T> {
    type In = T;
    type Summary = (T, usize);
    type Out = u64;
    const INDEXED: bool = true;

    #[inline(always)]
    fn nothing(&self) -> (T, usize) {
        (cast(self.worst), usize::MAX)
    }

    #[inline(always)]
    fn lift(value: T, index: usize) -> (T, usize) {
        (value, index)
    }

    #[inline(always)]
    fn merge(a: (T, usize), b: (T, usize)) -> (T, usize) {
        let is_nan = |x: T| T::apply_predicate::<ops::NotEqual>([x, x]);
        let beats = |x: T, y: T| T::apply_predicate::<P>([x, y]) | (is_nan(x) & !is_nan(y));
        if beats(b.0, a.0) | (!beats(a.0, b.0) & (b.1 < a.1)) { b } else { a }
    }

    #[inline(always)]
    fn finish(&self, (_, index): (T, usize), _: usize) -> u64 {
        index as u64
    }

    fn recipe(&self) -> (Recipe, f32, usize) {
        (Recipe::Locate { better: P::SPEC, of: T::KIND }, self.worst, 0)
    }
}
