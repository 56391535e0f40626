//! Operations that only a backward pass uses.
//!
//! Where a function levels off, its rounded result has lost the digits of its derivative. So those
//! derivatives are functions of their own, of the operand.

use super::*;

operations! {
    /// One product of the chain rule. It is 0 if either factor is, even beside a NaN.
    Op Chain "chain", cost 3 {
        float(a, b) => if (a == F::NIL) | (b == F::NIL) { F::NIL } else { a * b }, "a == 0 || b == 0 ? 0 : a * b";
    }
    /// [`Chain`] with the reciprocal of `b`.
    Op ChainOver "chain_over", cost 10 {
        float(a, b) => if (a == F::NIL) | b.is_infinite() { F::NIL } else { a / b }, "a == 0 || fabs(b) == INF_$T ? 0 : a / b";
    }
}

/// Hands a macro the derivatives that are written in steps, so that a GPU can print each of them.
macro_rules! for_each_derivative {
    ($then:ident) => {
        $then! {
            Op SigmoidDerivative "sigmoid_derivative", cost 30 { float(a) => math::sigmoid_derivative::<F, M>(a); }
            Op SiluDerivative "silu_derivative", cost 34 { float(a) => math::silu_derivative::<F, M>(a); }
            Op TanhDerivative "tanh_derivative", cost 30 { float(a) => math::tanh_derivative::<F, M>(a); }
            Op ErfDerivative "erf_derivative", cost 30 { float(a) => math::erf_derivative::<F, M>(a); }
            Op GeluDerivative "gelu_derivative", cost 90 { float(a) => math::gelu_derivative::<F, M>(a); }
            /// `a` to the power of `b - 1`, with no rounding of that difference.
            Op LowerPower "lower_power", cost 130 { float(a, b) => math::lower_power::<F, M>(a, b); }
        }
    };
}
#[cfg(any(feature = "opencl", feature = "cuda"))]
pub(crate) use for_each_derivative;

for_each_derivative!(operations);
