//! Shapes as values: each dimension is a `usize` or a [`Const`].

use core::fmt::{self, Debug};

use crate::error::{Result, refuse};

/// A dimension known at compile time.
///
/// Where the type is known, write it as `Const`: `Matrix::zeros(&dev, (Const, Const))`.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Const<const N: usize>;

impl<const N: usize> Debug for Const<N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Const<{N}>")
    }
}

/// A shape with `R` rows and `C` columns, both known at compile time.
pub type Dim2<const R: usize, const C: usize> = (Const<R>, Const<C>);

/// One dimension of a [`Shape`]: a `usize` or a [`Const`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a dimension",
    note = "a dimension is a `usize` or a `Const<N>`"
)]
pub trait Dim: sealed::Dim + Copy + Debug + Eq + Send + Sync + 'static {
    /// The number of rows or columns.
    fn size(self) -> usize;
}

/// `(rows, columns)`, each a `usize` or a [`Const`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a shape",
    note = "a shape is `(rows, columns)`, each a `usize` or a `Const<N>`"
)]
pub trait Shape: sealed::Shape + Copy + Debug + Eq + Send + Sync + 'static {
    /// The type of the row count.
    type Rows: Dim;
    /// The type of the column count.
    type Cols: Dim;

    /// The number of rows and of columns.
    fn dims(self) -> (usize, usize);
}

pub(crate) mod sealed {
    pub trait Dim: Sized {
        const FIXED: Option<usize>;
        /// One value for each index. A run-time dimension has room for none.
        type Array<T: Copy + Send + Sync>: Copy + Send + Sync;
        /// `Rows` if this is static, else `usize`.
        type IfStatic<Rows: super::Dim>: super::Dim;

        /// The dimension of that size; a `Const` ignores it.
        fn of_size(size: usize) -> Self;
    }

    pub trait Shape: Sized {
        /// The shape of that size; its `Const` parts ignore it.
        fn of_dims(dims: (usize, usize)) -> Self;
    }
}

impl sealed::Dim for usize {
    const FIXED: Option<usize> = None;
    type Array<T: Copy + Send + Sync> = [T; 0];
    type IfStatic<Rows: Dim> = usize;

    #[inline(always)]
    fn of_size(size: usize) -> Self {
        size
    }
}

impl Dim for usize {
    #[inline(always)]
    fn size(self) -> usize {
        self
    }
}

impl<const N: usize> sealed::Dim for Const<N> {
    const FIXED: Option<usize> = Some(N);
    type Array<T: Copy + Send + Sync> = [T; N];
    type IfStatic<Rows: Dim> = Rows;

    #[inline(always)]
    fn of_size(_: usize) -> Self {
        Const
    }
}

impl<const N: usize> Dim for Const<N> {
    #[inline(always)]
    fn size(self) -> usize {
        N
    }
}

impl<R: Dim, C: Dim> sealed::Shape for (R, C) {
    #[inline(always)]
    fn of_dims((rows, cols): (usize, usize)) -> Self {
        (R::of_size(rows), C::of_size(cols))
    }
}

impl<R: Dim, C: Dim> Shape for (R, C) {
    type Rows = R;
    type Cols = C;

    #[inline(always)]
    fn dims(self) -> (usize, usize) {
        (self.0.size(), self.1.size())
    }
}

/// The length of a single row or column. It is static only for a static column, because a type
/// cannot ask which of two constants is 1.
pub(crate) type Length<S> = <<S as Shape>::Cols as sealed::Dim>::IfStatic<<S as Shape>::Rows>;

/// What is known about a shape at compile time.
pub(crate) const fn fixed<S: Shape>() -> [Option<usize>; 2] {
    [<S::Rows as sealed::Dim>::FIXED, <S::Cols as sealed::Dim>::FIXED]
}

/// Whether both dimensions are known at compile time.
pub(crate) const fn is_static<S: Shape>() -> bool {
    matches!(fixed::<S>(), [Some(_), Some(_)])
}

/// Whether some values of `A` and `B` have equal dimensions, or dimensions of `A` that are `spare`.
pub(crate) const fn may_agree<A: Shape, B: Shape>(spare: Option<usize>) -> bool {
    const fn axis(a: Option<usize>, b: Option<usize>, spare: Option<usize>) -> bool {
        match (a, b) {
            (Some(a), Some(b)) => a == b || matches!(spare, Some(spare) if spare == a),
            _ => true,
        }
    }
    let (a, b) = (fixed::<A>(), fixed::<B>());
    axis(a[0], b[0], spare) && axis(a[1], b[1], spare)
}

// The compiler names only the caller of the function whose `const` block fails. So each public
// method calls its `assert_` function in a block of its own, and no other method that has one.

/// Fails if no value of `A` has the size of a value of `B`.
pub(crate) const fn assert_convertible<A: Shape, B: Shape>() {
    assert!(may_agree::<A, B>(None), "with_shape cannot change a static size");
}

/// Fails if both are static and their numbers of elements differ.
pub(crate) const fn assert_same_count<A: Shape, B: Shape>() {
    if let ([Some(a), Some(b)], [Some(c), Some(d)]) = (fixed::<A>(), fixed::<B>()) {
        assert!(a * b == c * d, "reshape cannot change the number of elements");
    }
}

/// Checks that something of size `dims` can take `shape` as its type.
#[cfg_attr(debug_assertions, inline)]
#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) fn check_conversion(dims: (usize, usize), shape: impl Shape) -> Result<()> {
    let (rows, cols) = shape.dims();
    if dims != (rows, cols) {
        refuse!(
            ShapeMismatch,
            "cannot give a {}×{} matrix the shape {}×{}; to rearrange its elements use reshape",
            dims.0,
            dims.1,
            rows,
            cols
        );
    }
    Ok(())
}

/// Checks that something of size `dims` has as many elements as `shape`.
#[cfg_attr(debug_assertions, inline)]
#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) fn check_reshape(dims: (usize, usize), shape: impl Shape) -> Result<()> {
    let (rows, cols) = shape.dims();
    if rows.checked_mul(cols) != Some(dims.0 * dims.1) {
        refuse!(
            ShapeMismatch,
            "cannot reshape a {}×{} matrix to {}×{}: the number of elements differs",
            dims.0,
            dims.1,
            rows,
            cols
        );
    }
    Ok(())
}

/// The number of elements, if that many values of `T` fit in the address space.
#[inline(always)]
pub(crate) fn element_count<T>((rows, cols): (usize, usize)) -> Result<usize> {
    match rows.checked_mul(cols) {
        Some(count) if count <= isize::MAX as usize / size_of::<T>() => Ok(count),
        _ => refuse!(
            Overflow,
            "a {}×{} matrix of {}-byte elements does not fit in the address space",
            rows,
            cols,
            size_of::<T>()
        ),
    }
}

/// Checks that a slice of `len` elements holds exactly one matrix of that size.
#[cfg_attr(debug_assertions, inline)]
#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) fn check_length<T>(dims: (usize, usize), len: usize) -> Result<()> {
    let count = element_count::<T>(dims)?;
    if count != len {
        refuse!(
            LengthMismatch,
            "a {}×{} matrix has {} elements, but the slice has {}",
            dims.0,
            dims.1,
            count,
            len
        );
    }
    Ok(())
}

/// An empty vector with room for a matrix of that size and `spare` more elements.
#[cfg(feature = "std")]
#[inline]
pub(crate) fn reserve<T>((rows, cols): (usize, usize), spare: usize) -> Result<std::vec::Vec<T>> {
    let count = element_count::<T>((rows, cols))?;
    let mut elements = std::vec::Vec::new();
    if elements.try_reserve_exact(count + spare).is_err() {
        let bytes = count * size_of::<T>();
        refuse!(OutOfMemory, "cannot allocate {} bytes for a {}×{} matrix", bytes, rows, cols);
    }
    Ok(elements)
}
