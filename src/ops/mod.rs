//! The operators.
//!
//! `y += rhs` goes from `assigning` through `AssignOperand`, which tells scalars from arrays, to
//! the per-device traits in `device_traits`; for every back end those call `ViewMut::combine`.

mod assigning;
mod device_traits;
mod lazy;
mod route;
mod sum;

pub use device_traits::{ArrayAssign, ScalarAssign};
pub use route::AssignOperand;

/// Calls `$callback!(Op method OpAssign assign_method try_method "symbol" Bound)` for each binary
/// operator. `Op` names both the `core::ops` trait and our operation.
macro_rules! for_each_operator {
    ($callback:ident) => {
        $callback!(Add add AddAssign add_assign try_add_assign "+=" Number);
        $callback!(Sub sub SubAssign sub_assign try_sub_assign "-=" Number);
        $callback!(Mul mul MulAssign mul_assign try_mul_assign "*=" Number);
        $callback!(Div div DivAssign div_assign try_div_assign "/=" Number);
        $callback!(Rem rem RemAssign rem_assign try_rem_assign "%=" Real);
        $callback!(BitAnd bitand BitAndAssign bitand_assign try_bitand_assign "&=" Bits);
        $callback!(BitOr bitor BitOrAssign bitor_assign try_bitor_assign "|=" Bits);
        $callback!(BitXor bitxor BitXorAssign bitxor_assign try_bitxor_assign "^=" Bits);
        $callback!(Shl shl ShlAssign shl_assign try_shl_assign "<<=" Integer);
        $callback!(Shr shr ShrAssign shr_assign try_shr_assign ">>=" Integer);
    };
}
use for_each_operator;
