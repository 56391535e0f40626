//! The element-wise methods of matrices, views and expressions.

use num_traits::Bounded;

use super::operand::sealed;
use super::{Expr, Operand, product};
use crate::device::Backend;
use crate::element::custom::{Custom, User};
use crate::element::math::wrapped_exponent;
use crate::element::range::is_inexact;
use crate::element::{
    CastTo, Element, Float, Inexact, Integer, Number, Ordered, Real, Repr, cast, ops,
};
use crate::error::Result;
use crate::matrix::{Factor, Packed};
use crate::node::{Binary, Cast, Let, Node, Scalar, Ternary, Test, Unary, Variable};
use crate::shape::{Shape, assert_two_axes};
#[cfg(feature = "cpu")]
use {
    super::{convolve, quantize},
    crate::device::Primitives,
    crate::element::Quantization,
    crate::layout::Conv,
    crate::matrix::{Filters, Quantized},
};

/// An expression with `A`'s device and shape.
type Like<A, N> = Expr<N, <A as Elementwise>::Device, <A as Elementwise>::Shape>;
/// The node of an operand `B` beside `A`.
type Beside<A, B, T = <A as Elementwise>::Elem> =
    <B as Operand<T, <A as Elementwise>::Device, <A as Elementwise>::Shape>>::Node;
type Part<A> = <<A as Elementwise>::Elem as Number>::Real;
type Unsigned<A> = <<A as Elementwise>::Elem as Integer>::Unsigned;

macro_rules! unary {
    ($($(#[$doc:meta])* $name:ident: $bound:ident => $op:ident;)*) => {$(
        $(#[$doc])*
        #[inline(always)]
        fn $name(self) -> Like<Self, Unary<ops::$op, Self::Node>>
        where
            Self::Elem: $bound,
        {
            Expr::new(Unary::new(self.expr().node))
        }
    )*};
}

macro_rules! to_real {
    ($($(#[$doc:meta])* $name:ident: $bound:ident => $op:ident;)*) => {$(
        $(#[$doc])*
        #[inline(always)]
        fn $name(self) -> Like<Self, Cast<Part<Self>, Unary<ops::$op, Self::Node>>>
        where
            Self::Elem: $bound,
        {
            Expr::new(Cast::new(Unary::new(self.expr().node)))
        }
    )*};
}

macro_rules! classify {
    ($($(#[$doc:meta])* $name:ident: $bound:ident => $op:ident;)*) => {$(
        $(#[$doc])*
        #[expect(clippy::wrong_self_convention, reason = "it is implemented for references")]
        #[inline(always)]
        fn $name(self) -> Like<Self, Test<ops::$op, Self::Node, Scalar<Self::Elem>>>
        where
            Self::Elem: $bound,
        {
            Expr::new(Test::new(self.expr().node, Scalar(Repr::NIL)))
        }
    )*};
}

macro_rules! binary {
    ($(#[$doc:meta])+ $name:ident: $bound:ident => $op:ident;) => { binary! { Binary: $(#[$doc])+ $name: $bound => $op; } };
    ($node:ident: $($(#[$doc:meta])* $name:ident: $bound:ident => $op:ident;)*) => {$(
        $(#[$doc])*
        #[inline(always)]
        fn $name<B>(self, other: B) -> Like<Self, $node<ops::$op, Self::Node, Beside<Self, B>>>
        where
            Self::Elem: $bound,
            B: Operand<Self::Elem, Self::Device, Self::Shape>,
        {
            Expr::new($node::new(self.expr().node, other.into_node()))
        }
    )*};
}

/// Gives each row of the table of functions its method, by the macro that the row names.
macro_rules! methods {
    ($($(#[$doc:meta])* $form:ident $name:ident: $bound:ident => $_trait:ident $op:ident $(, $_key:ident $($_value:literal)? $($_names:ident)*)* { $($_body:tt)* })*) => {
        $($form! { $(#[$doc])* $name: $bound => $op; })*
    };
}

/// The lazy element-wise methods of borrowed matrices, views and expressions.
///
/// Each builds an [`Expr`] and computes nothing. docs/numerics.md gives the exact rules.
///
/// ```
/// use fusemat::prelude::*;
///
/// let x = Matrix::new([[-4.0f32, 9.0, 1e6]]);
/// assert_eq!(x.abs().sqrt().cast::<u8>().eval()?, Matrix::new([[2, 3, 255]]));
/// # Ok::<(), fusemat::Error>(())
/// ```
#[expect(clippy::type_complexity, reason = "each return type spells out the tree that it builds")]
pub trait Elementwise: sealed::Array + Sized {
    /// The element type.
    type Elem: Element;
    /// The device.
    type Device: Backend;
    /// The shape.
    type Shape: Shape;
    /// The tree that it becomes in an expression.
    type Node: Node<Elem = Self::Elem>;

    /// The expression that gives these elements unchanged.
    fn expr(self) -> Expr<Self::Node, Self::Device, Self::Shape>;

    /// Computes each element once, however often the expression that `build` returns uses it.
    ///
    /// The closure is called once, to build the expression. Its argument is valid only inside that
    /// expression; a statement that uses it elsewhere fails with
    /// [`InvalidExpression`](crate::ErrorKind::InvalidExpression).
    ///
    /// ```
    /// # use fusemat::prelude::*;
    /// let x = Matrix::new([[0.0f32, -200.0]]);
    /// assert_eq!(x.exp().bind(|e| e / (e + 1.0)).eval()?, Matrix::new([[0.5, 0.0]]));
    /// # Ok::<(), fusemat::Error>(())
    /// ```
    #[doc(alias = "let", alias = "share", alias = "cse")]
    #[inline(always)]
    fn bind<U: Element, B: Operand<U, Self::Device, Self::Shape>>(
        self,
        build: impl FnOnce(Like<Self, Variable<Self::Elem>>) -> B,
    ) -> Like<Self, Let<Self::Node, Beside<Self, B, U>>> {
        Expr::new(Let::new(self.expr().node, |value| build(Expr::new(value)).into_node()))
    }

    /// The matrix product of these rows, at any rank, and a factor of two axes, as a part of a
    /// statement. The rest of the statement is the product's *epilogue*, which `Cpu` runs on each
    /// finished tile.
    ///
    /// The factor may have a [narrower type](crate::Multiplies), and is fastest if it is
    /// [packed](Self::pack). A statement may have several products, and equal ones run once. A
    /// factor that is an expression is computed first, into a workspace. It cannot use the argument
    /// of an `update`, or of a `bind` around it.
    ///
    /// ```
    /// # use fusemat::prelude::*;
    /// let (x, bias) = (Matrix::new([[1.0f32, 2.0], [3.0, 4.0]]), Matrix::new([[0.0, -5.0]]));
    /// let w = Matrix::new([[1.0f32, 0.0], [1.0, 1.0]]).t().pack()?;
    /// let h = (x.times(&w) + bias.broadcast(x.shape())?).relu().eval()?;
    /// assert_eq!(h, Matrix::new([[1.0, 0.0], [3.0, 2.0]]));
    ///
    /// let (bytes, weights) = (Matrix::new([[200u8, 100]]), Matrix::new([[-128i8], [3]]));
    /// assert_eq!(bytes.cast::<i32>().times(&weights).eval()?, Matrix::new([[-25_300]]));
    /// # Ok::<(), fusemat::Error>(())
    /// ```
    #[doc(alias = "dense", alias = "linear", alias = "epilogue")]
    #[inline(always)]
    fn times<B: Factor<Self::Elem, Self::Device>>(
        self,
        other: B,
    ) -> Expr<
        impl Node<Elem = Self::Elem>,
        Self::Device,
        <Self::Shape as Shape>::WithCols<<B::Shape as Shape>::Cols>,
    >
    where
        Self::Elem: Number,
    {
        const { product::assert_factors::<Self::Shape, B::Shape>() };
        // A graph repeats such an element to the statement's sizes, which are not a factor's.
        const {
            assert!(
                !Self::Node::PARTS.held,
                "a factor of times cannot use element; scale the product, or broadcast a view"
            )
        };
        product::times(self.expr(), other)
    }

    /// Lays a matrix of two axes out once, as the right factor of many calls of
    /// [`times`](Self::times). For weights that are stored with a row for each output, pack
    /// `w.t()`.
    ///
    /// # Errors
    /// As for [`Expr::eval`].
    #[inline]
    fn pack(self) -> Result<Packed<Self::Elem, Self::Device, Self::Shape>>
    where
        Self::Elem: Number,
    {
        const { assert_two_axes::<Self::Shape>() };
        product::pack(self.expr())
    }

    /// Convolves images whose **channels come last**, as a part of a statement. The axes of the images
    /// and of the result are image, row, column and channel. The sums are those of
    /// [`conv2d`](crate::Matrix::conv2d), and the rest of the statement is their epilogue, as it is for
    /// [`times`](Self::times).
    ///
    /// ```
    /// # use fusemat::prelude::*;
    /// let dev = Cpu::new();
    /// let filters = Matrix::<f32, _, _>::ones(&dev, (2, 1, 3, 3))?.pack_filters(Conv::new().padding(1, 1))?;
    /// let image = Matrix::from_slice(&dev, (1, 1, 3, 1), &[1.0f32, 2.0, 3.0])?;
    /// let bias = Matrix::from_slice(&dev, (2,), &[0.0, -5.0])?;
    ///
    /// let sums = image.convolve(&filters)?;
    /// let maps = (sums + bias.broadcast(sums.shape()?)?).relu().eval()?;
    /// assert_eq!(maps.to_vec()?, [3.0, 0.0, 6.0, 1.0, 5.0, 0.0]);
    /// # Ok::<(), fusemat::Error>(())
    /// ```
    ///
    /// # Errors
    /// The channels do not agree, an image has no pixels, a setting is 0, a filter is larger than the
    /// padded image, or the image's height, its width or a setting is 2³² or more.
    #[cfg(feature = "cpu")]
    #[doc(alias = "channels_last", alias = "NHWC")]
    #[inline]
    fn convolve(
        self,
        filters: &Filters<Self::Elem, Self::Device>,
    ) -> Result<Expr<impl Node<Elem = Self::Elem>, Self::Device, convolve::Four>>
    where
        Self::Elem: Float,
    {
        const {
            assert!(
                Self::Shape::RANK == 4,
                "convolve takes the axes image, row, column and channel"
            )
        };
        const {
            assert!(
                !Self::Node::PARTS.held,
                "the images of convolve cannot use element; broadcast a view"
            )
        };
        convolve::convolve(self.expr(), filters)
    }

    /// Lays filters out once, for many calls of [`convolve`](Self::convolve). Their axes are output
    /// channel, input channel, row and column, as for [`conv2d`](crate::Matrix::conv2d).
    ///
    /// # Errors
    /// The settings have several groups, or as for [`Expr::eval`].
    #[cfg(feature = "cpu")]
    #[inline]
    fn pack_filters(self, settings: Conv) -> Result<Filters<Self::Elem, Self::Device>>
    where
        Self::Elem: Float,
    {
        const { assert!(Self::Shape::RANK == 4, "filters have four axes; reshape them") };
        const { assert!(!Self::Device::INLINE, "packed filters need a device with a heap") };
        convolve::pack_filters(self.expr(), settings)
    }

    /// Rounds a matrix of two axes to Q8_0 or Q4_0, as the right factor of many calls of
    /// [`times`](Self::times). The blocks run down its columns, and are the ones that llama.cpp makes.
    /// For weights that are stored with a row for each output, quantise `w.t()`.
    /// [`Quantized`] has an example.
    ///
    /// # Errors
    /// The number of rows is no multiple of 32, the block type is another one, a weight is NaN or too
    /// large for a scale of `f16`, or as for [`Expr::eval`].
    #[cfg(feature = "cpu")]
    #[doc(alias = "quantise")]
    #[inline]
    fn quantize(self, quantization: Quantization) -> Result<Quantized<Self::Device>>
    where
        Self::Elem: Float,
    {
        const { assert_two_axes::<Self::Shape>() };
        quantize::quantize(self.expr(), quantization)
    }

    /// Converts each element as Rust's `as` does: floats saturate to integers and NaN gives 0,
    /// integers wrap, and floats round once. Anything but zero is `true`.
    #[doc(alias = "astype")]
    #[inline(always)]
    fn cast<U: Element>(self) -> Like<Self, Cast<U, Self::Node>>
    where
        Self::Elem: CastTo<U>,
    {
        Expr::new(Cast::new(self.expr().node))
    }

    /// Converts integers to another integer type. A value that does not fit becomes the nearer end
    /// of that type's range, where [`cast`](Self::cast) would wrap.
    ///
    /// ```
    /// # use fusemat::prelude::*;
    /// let x = Matrix::new([[-300, 100, 300]]);
    /// assert_eq!(x.saturating_cast::<i8>().eval()?, Matrix::new([[-128, 100, 127]]));
    /// assert_eq!(x.cast::<i8>().eval()?, Matrix::new([[-44, 100, 44]]));
    /// # Ok::<(), fusemat::Error>(())
    /// ```
    #[inline(always)]
    fn saturating_cast<U: Integer>(self) -> Like<Self, impl Node<Elem = U>>
    where
        Self::Elem: Integer,
    {
        let low = cast::<_, i64>(Self::Elem::min_value()).max(cast(U::min_value()));
        let high = cast::<_, u64>(Self::Elem::max_value()).min(cast(U::max_value()));
        let above = Binary::<ops::Maximum, _, _>::new(self.expr().node, Scalar(cast(low)));
        Expr::new(Cast::new(Binary::<ops::Minimum, _, _>::new(above, Scalar(cast(high)))))
    }

    /// The magnitude as an unsigned integer, which holds that of `MIN` too.
    #[inline(always)]
    fn unsigned_abs(self) -> Like<Self, Cast<Unsigned<Self>, Unary<ops::Abs, Self::Node>>>
    where
        Self::Elem: Integer,
    {
        Expr::new(Cast::new(Unary::new(self.expr().node)))
    }

    ops::for_each_function!(methods);

    unary! {
        /// The complex conjugate; a real number is its own.
        conj: Number => Conj;
    }

    to_real! {
        /// The magnitude. For integers it wraps, so that `MIN` stays `MIN`.
        abs: Number => Abs;
        /// The squared magnitude.
        norm_sqr: Number => NormSqr;
        /// The imaginary part; zero for a real number.
        #[doc(alias = "imag")]
        im: Number => Im;
        /// The angle from the positive real axis, in -π..=π.
        #[doc(alias = "angle")]
        arg: Inexact => Arg;
    }

    /// The real part.
    #[doc(alias = "real")]
    #[inline(always)]
    fn re(self) -> Like<Self, Cast<Part<Self>, Self::Node>>
    where
        Self::Elem: Number,
    {
        Expr::new(Cast::new(self.expr().node))
    }

    /// Multiplies each part of a complex number by a real operand.
    #[inline(always)]
    fn scale<B>(
        self,
        factor: B,
    ) -> Like<Self, Binary<ops::Scale, Self::Node, Cast<Self::Elem, Beside<Self, B, Part<Self>>>>>
    where
        Self::Elem: Number,
        B: Operand<Part<Self>, Self::Device, Self::Shape>,
    {
        Expr::new(Binary::new(self.expr().node, Cast::new(factor.into_node())))
    }

    /// Each element to a whole power. Small powers are products, which is far faster than
    /// [`powf`](Self::powf). A float is within the bound of `powf`, and is exact where that is.
    ///
    /// Integers wrap, and a statement with a negative power of them fails.
    ///
    /// ```
    /// # use fusemat::prelude::*;
    /// assert_eq!(Matrix::new([[-2, 3]]).powi(3).eval()?, Matrix::new([[-8, 27]]));
    /// # Ok::<(), fusemat::Error>(())
    /// ```
    #[doc(alias = "square", alias = "pow2")]
    #[inline(always)]
    fn powi(self, exponent: i32) -> Like<Self, impl Node<Elem = Self::Elem>>
    where
        Self::Elem: Number,
    {
        let parts = if const { !is_inexact::<Self::Elem>() } {
            [wrapped_exponent(exponent, 8 * size_of::<Self::Elem>()), (exponent < 0).into()]
        } else if exponent.unsigned_abs() > 1 << f32::MANTISSA_DIGITS {
            [exponent - exponent % 256, exponent % 256]
        } else {
            [exponent, 0]
        };
        let [most, extra] = parts.map(|part| Scalar(Repr::of_int(part)));
        let base = Cast::<<Self::Elem as Repr>::Working, _>::new(self.expr().node);
        Expr::new(Cast::new(Ternary::<ops::Powi, _, _, _>::new(base, most, extra)))
    }

    /// Applies a [`Custom`] operation of one operand.
    #[doc(alias = "mapv")]
    #[inline(always)]
    fn map<X: Custom<1, Elem = Self::Elem>>(
        self,
        _operation: X,
    ) -> Like<Self, Unary<User<X, 1>, Self::Node>> {
        Expr::new(Unary::new(self.expr().node))
    }

    /// Applies a [`Custom`] operation of two operands.
    #[inline(always)]
    fn map2<X, B>(
        self,
        _operation: X,
        b: B,
    ) -> Like<Self, Binary<User<X, 2>, Self::Node, Beside<Self, B>>>
    where
        X: Custom<2, Elem = Self::Elem>,
        B: Operand<Self::Elem, Self::Device, Self::Shape>,
    {
        Expr::new(Binary::new(self.expr().node, b.into_node()))
    }

    /// Applies a [`Custom`] operation of three operands.
    #[inline(always)]
    fn map3<X, B, C>(
        self,
        _operation: X,
        b: B,
        c: C,
    ) -> Like<Self, Ternary<User<X, 3>, Self::Node, Beside<Self, B>, Beside<Self, C>>>
    where
        X: Custom<3, Elem = Self::Elem>,
        B: Operand<Self::Elem, Self::Device, Self::Shape>,
        C: Operand<Self::Elem, Self::Device, Self::Shape>,
    {
        Expr::new(Ternary::new(self.expr().node, b.into_node(), c.into_node()))
    }

    binary! { Test:
        /// `self == other` for each element.
        equal: Element => Equal;
        /// `self != other` for each element; true for NaN.
        not_equal: Element => NotEqual;
        /// `self < other` for each element.
        less: Ordered => Less;
        /// `self <= other` for each element.
        less_equal: Ordered => LessEqual;
        /// `self > other` for each element.
        greater: Ordered => Greater;
        /// `self >= other` for each element.
        greater_equal: Ordered => GreaterEqual;
    }

    /// `self * factor + addend` with one rounding. A plain `a * b + c` always rounds twice.
    #[doc(alias = "fma")]
    #[inline(always)]
    fn mul_add<A, B>(
        self,
        factor: A,
        addend: B,
    ) -> Like<Self, Ternary<ops::MulAdd, Self::Node, Beside<Self, A>, Beside<Self, B>>>
    where
        Self::Elem: Float,
        A: Operand<Self::Elem, Self::Device, Self::Shape>,
        B: Operand<Self::Elem, Self::Device, Self::Shape>,
    {
        Expr::new(Ternary::new(self.expr().node, factor.into_node(), addend.into_node()))
    }

    /// `minimum(maximum(self, low), high)`: NaN in any of the three gives NaN, and where `low` is
    /// above `high` the result is `high`.
    #[doc(alias = "clip")]
    #[inline(always)]
    fn clamp<A, B>(
        self,
        low: A,
        high: B,
    ) -> Like<
        Self,
        Binary<ops::Minimum, Binary<ops::Maximum, Self::Node, Beside<Self, A>>, Beside<Self, B>>,
    >
    where
        Self::Elem: Ordered,
        A: Operand<Self::Elem, Self::Device, Self::Shape>,
        B: Operand<Self::Elem, Self::Device, Self::Shape>,
    {
        Expr::new(Binary::new(Binary::new(self.expr().node, low.into_node()), high.into_node()))
    }
}
