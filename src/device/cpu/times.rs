//! Finds the products in a statement, and brings their factors into memory.
//!
//! Each unsafe function here needs a checked pass that is not empty, whose layouts are host memory.

use core::mem::MaybeUninit;

use super::Cpu;
use super::product::Convolution;
use super::workspace::{lend, with_workspace};
use crate::device::Primitives;
use crate::device::call::{Assign, Matmul, Product};
use crate::element::{Kind, Number, Repr};
use crate::error::Result;
use crate::layout::{Axes, Batch, Layout, Layout2d};
use crate::node::stage::Products;
use crate::node::{
    Factors, Key, MAX_STAGES, Node, Numbers, Pass, Scalar, Visitor, for_each_source,
};
use crate::shape::{Shape, Sizes, element_count};

/// What to do with two factors.
pub trait Multiplier {
    /// # Safety
    /// The factors are as for a valid [`Matmul`], except that the inner size may be 0.
    unsafe fn multiply<T: Number, U: Number>(
        &mut self,
        factors: [Layout2d; 2],
        packed: bool,
    ) -> Result<()>;

    /// # Safety
    /// The convolution is valid, and holds the float `T`.
    unsafe fn convolve<T: Number>(&mut self, convolution: Convolution) -> Result<()>;
}

/// Calls `action` with the key and the type of each product in a pass, repeats included.
#[inline]
fn for_each_product(pass: &impl Pass, action: impl FnMut(Key, Kind)) {
    struct Each<F>(F);

    impl<F: FnMut(Key, Kind)> Visitor for Each<F> {
        #[inline(always)]
        fn source(&mut self, _: &Layout) {}

        #[inline(always)]
        fn product<L: Numbers, R: Numbers, S: Shape>(&mut self, of: &Factors<L, R, S>) {
            self.0(of.key, L::Elem::KIND);
        }
    }
    pass.visit(&mut Each(action));
}

/// The key of the last product in a pass, which has one.
#[inline]
pub fn last_product(pass: &impl Pass) -> Key {
    let mut last = None;
    for_each_product(pass, |key, _| last = Some(key));
    last.expect("it has a product")
}

/// Gives the multiplier the factors of the product with that key.
#[inline]
pub unsafe fn multiply(pass: &impl Pass, key: Key, multiplier: impl Multiplier) -> Result<()> {
    let mut finder = Finder { key, multiplier, outcome: None };
    pass.visit(&mut finder);
    finder.outcome.expect("it has that product")
}

struct Finder<M> {
    key: Key,
    multiplier: M,
    outcome: Option<Result<()>>,
}

type Multiply<M, F> = unsafe fn(&mut M, [Layout2d; 2], &F) -> Result<()>;

impl<M: Multiplier> Visitor for Finder<M> {
    #[inline(always)]
    fn source(&mut self, _: &Layout) {}

    #[inline]
    fn product<L: Numbers, R: Numbers, S: Shape>(&mut self, of: &Factors<L, R, S>) {
        if self.outcome.is_some() || of.key != self.key {
            return;
        }
        // Only the one that the right factor's type asks for is compiled.
        let multiply: Multiply<M, Factors<L, R, S>> =
            const { if R::SLIDES { convolve_factors } else { multiply_factors } };
        // SAFETY: only `multiply` makes a `Finder`, and the check of its pass found that each factor
        // can stand alone, and that their sizes agree.
        self.outcome = Some(unsafe {
            in_memory::<L, S>(of.left, of.left_sizes(), &mut |a| {
                in_memory::<R, (usize, usize)>(of.right, of.right_sizes(), &mut |b| {
                    multiply(&mut self.multiplier, [a, b], of)
                })
            })
        });
    }
}

/// # Safety
/// The matrices hold the values of those factors, which are checked.
unsafe fn multiply_factors<L: Numbers, R: Numbers, S>(
    multiplier: &mut impl Multiplier,
    matrices: [Layout2d; 2],
    of: &Factors<L, R, S>,
) -> Result<()> {
    // SAFETY: the check found that the sizes agree.
    unsafe { multiplier.multiply::<L::Elem, R::Elem>(matrices, of.packed) }
}

/// # Safety
/// The same, and the right factor slides.
unsafe fn convolve_factors<L: Numbers, R: Numbers, S>(
    multiplier: &mut impl Multiplier,
    matrices: [Layout2d; 2],
    of: &Factors<L, R, S>,
) -> Result<()> {
    let sliding = of.right.sliding().expect("it slides");
    // SAFETY: `convolve` has checked the sizes, and takes only floats of one type.
    unsafe { multiplier.convolve::<L::Elem>(Convolution::of(matrices, sliding, of.packed)) }
}

/// Lends `work` a factor as rows: where it lies, or else computed into a workspace.
///
/// # Safety
/// The factor is checked, reads no destination, and has those sizes.
#[inline]
unsafe fn in_memory<N: Node, S: Shape>(
    factor: N,
    sizes: Sizes,
    work: &mut dyn FnMut(Layout2d) -> Result<()>,
) -> Result<()> {
    unsafe fn assign<N: Node, S: Shape>(factor: N, target: Layout) -> Result<()> {
        // SAFETY: the factor is checked, and the target is new memory of its size.
        unsafe { Cpu.run(Assign::<_, S>::new(&(factor, ()), &[target])) }
    }
    let mut in_place = None;
    if const { N::PLAIN } {
        for_each_source(&(factor, ()), |layout| in_place = layout.as_rows());
    }
    // A matrix of two axes is always rows, so no copy of one is compiled.
    let assign = const {
        if N::PLAIN && S::RANK <= 2 {
            None
        } else {
            Some(assign::<N, S> as unsafe fn(_, _) -> Result<()>)
        }
    };
    let Some(assign) = assign.filter(|_| in_place.is_none()) else {
        return work(in_place.expect("it is rows"));
    };
    let dims = (Axes::LEADING.count(sizes), Axes::LAST.count(sizes));
    element_count::<N::Elem>(dims)?;
    lend(N::Elem::KIND, dims, &mut |rows| {
        // SAFETY: the factor is checked, and the rows are new memory of its size.
        unsafe { assign(factor, Layout::contiguous(rows, sizes))? };
        work(rows)
    })
}

/// Writes the product into a layout of its size and type, which nothing else uses.
struct Store(Layout2d);

impl Multiplier for Store {
    #[inline]
    unsafe fn multiply<T: Number, U: Number>(
        &mut self,
        [a, b]: [Layout2d; 2],
        packed: bool,
    ) -> Result<()> {
        let Self(c) = *self;
        // SAFETY: the factors make a valid product with `c`, which is ours alone, and a scalar fits
        // any destination.
        unsafe {
            if a.cols == 0 {
                return Cpu.run(Assign::<_, (usize, usize)>::new(
                    &(Scalar(T::NIL), ()),
                    &[Layout::flat(c)],
                ));
            }
            Cpu.run(Matmul::<T, U>::new(&Product { packed, ..Product::of([c, a, b]) }, &Batch::ONE))
        }
    }

    unsafe fn convolve<T: Number>(&mut self, convolution: Convolution) -> Result<()> {
        // SAFETY: the layout has a row for each window, and is ours alone.
        unsafe { convolution.store::<T>(&Layout::flat(self.0)) }
    }
}

/// Computes a pass that is only a product straight into its destination, if the destination's
/// leading axes can be merged into one stride.
#[inline]
pub unsafe fn run_alone<P: Pass>(pass: &P, target: &Layout) -> Option<Result<()>> {
    let c = if const { P::PARTS.products > 0 && <P::Staged>::PLAIN } {
        target.as_rows()?
    } else {
        None?
    };
    // SAFETY: the pass is checked and not empty, and `c` is its destination, which overlaps no
    // source.
    Some(unsafe { multiply(pass, last_product(pass), Store(c)) })
}

/// Computes each product of a pass whose sizes are `sizes`, but for the one that is `left_out`, and
/// lends them to `work`.
#[inline]
pub unsafe fn with_products<P: Pass>(
    pass: &P,
    sizes: Sizes,
    left_out: Option<Key>,
    mut work: impl FnMut(&Products<'_>) -> Result<()>,
) -> Result<()> {
    if const { P::PARTS.products == 0 } {
        return work(&Products::default());
    }
    // SAFETY: the pass is checked and not empty, and `c` is new memory of a product's size and type.
    let store = &|key, c| unsafe { multiply(pass, key, Store(c)) };
    store_all(&|action| for_each_product(pass, action), store, sizes, left_out, &mut work)
}

/// Calls a function on the key and the type of each product.
type Listing<'a> = &'a dyn Fn(&mut dyn FnMut(Key, Kind));

/// [`with_products`] with no types, so that it is compiled once.
fn store_all(
    list: Listing<'_>,
    store: &dyn Fn(Key, Layout2d) -> Result<()>,
    sizes: Sizes,
    left_out: Option<Key>,
    work: &mut dyn FnMut(&Products<'_>) -> Result<()>,
) -> Result<()> {
    let dims = (Axes::LEADING.count(sizes), Axes::LAST.count(sizes));
    let bytes = |kind: Kind| (dims.0 * dims.1 * kind.size()).next_multiple_of(64);
    // The audit has refused a pass with more different products.
    let (mut distinct, mut count, mut all) = ([None; MAX_STAGES], 0, 0usize);
    list(&mut |key, kind| {
        if Some(key) != left_out && !distinct[..count].contains(&Some((key, kind))) {
            distinct[count] = Some((key, kind));
            (count, all) = (count + 1, all.saturating_add(bytes(kind)));
        }
    });
    with_workspace(all, &mut |mut base| {
        let mut stored = [MaybeUninit::uninit(); MAX_STAGES];
        for (entry, &(key, kind)) in stored.iter_mut().zip(distinct[..count].iter().flatten()) {
            store(key, Layout2d { kind, ..Layout2d::dense(base, dims) })?;
            entry.write((key, base));
            base = base.wrapping_add(bytes(kind));
        }
        // SAFETY: that many entries were just written.
        work(&Products(unsafe { stored[..count].assume_init_ref() }))
    })
}
