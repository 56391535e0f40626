//! Approximate equality of host matrices and views: equal sizes, and each pair of elements close.

use crate::device::Host;
use crate::element::Element;
use crate::matrix::{Matrix, View, ViewMut};
use crate::shape::{Shape, are_equal};

macro_rules! pairs {
    ($($left:ty),*) => {$(
        pairs!($left: Matrix<T, E, S2>, View<'_, T, E, S2>, ViewMut<'_, T, E, S2>);
    )*};
    ($left:ty: $($right:ty),*) => {$(
        comparisons!(approx, $left, $right, default_relative_epsilon);
        comparisons!(approx_05, $left, $right,);
    )*};
}

macro_rules! comparisons {
    ($approx:ident, $left:ty, $right:ty, $($extra:ident)?) => {
        comparisons!($approx::AbsDiffEq, $left, $right, abs_diff_eq(), { type Epsilon = T::Epsilon; }, default_epsilon: T::Epsilon);
        comparisons!($approx::RelativeEq, $left, $right, relative_eq(max_relative: T::Epsilon), {}, default_max_relative: T::Epsilon $(, $extra: T::Epsilon)?);
        comparisons!($approx::UlpsEq, $left, $right, ulps_eq(max_ulps: u32), {}, default_max_ulps: u32);
    };
    ($approx:ident::$trait:ident, $left:ty, $right:ty, $method:ident($($limit:ident: $limit_type:ty)?),
     { $($items:tt)* }, $($default:ident: $default_type:ty),+) => {
        impl<T, D: Host, S: Shape, E: Host, S2: Shape> ::$approx::$trait<$right> for $left
        where
            T: Element + ::$approx::$trait<Epsilon: Copy>,
        {
            $($items)*

            $(fn $default() -> $default_type {
                T::$default()
            })+

            fn $method(&self, other: &$right, epsilon: T::Epsilon $(, $limit: $limit_type)?) -> bool {
                are_equal(self.shape(), other.shape())
                    && self.iter().zip(other.iter()).all(|(a, b)| a.$method(&b, epsilon $(, $limit)?))
            }
        }
    };
}

pairs!(Matrix<T, D, S>, View<'_, T, D, S>, ViewMut<'_, T, D, S>);
