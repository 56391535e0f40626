//! Prints the functions that are written in [`Exact`] steps, by running them on [`Symbol`]s.
//!
//! Each step becomes one statement, so a compiler has nothing to contract or reorder.

use core::cell::RefCell;
use core::marker::PhantomData;
use core::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Neg, Not, Shl, Shr, Sub};
use core::{array, fmt};
use std::format;
use std::string::String;
use std::vec::Vec;

use super::names::name;
use super::source::put;
use crate::element::exact::{Exact, Word};
use crate::element::op::{Described, Machine, Spec};
use crate::element::{Class, Kind, Native, Pair, ops};

/// The body of an operation's function on `kind`, or on OpenCL's vectors of that many `lanes`.
pub fn body(spec: &Spec, kind: Kind, lanes: usize) -> String {
    macro_rules! among {
        ($($(#[$_doc:meta])* $_form:ident $_name:ident: $_bound:ident => $_trait:ident $op:ident $(, $_key:ident $($_value:literal)? $($_names:ident)*)* { $($_body:tt)* })*) => {
            among!($($op)* Abs Arg Div Powi)
        };
        ($($(#[$_doc:meta])* Op $op:ident $_name:literal, cost $_cost:literal { $($_body:tt)* })*) => {
            among!($($op)*)
        };
        ($($op:ident)*) => {
            [$((ops::$op::SPEC.name, [run::<ops::$op, f32>, run::<ops::$op, f64>])),*]
        };
    }
    type Run = fn(Kind) -> String;
    let all: &[(&str, [Run; 2])] = &ops::for_each_function!(among);
    #[cfg(feature = "grad")]
    let all = &[all, &ops::for_each_derivative!(among)].concat();
    let (_, runs) = all.iter().find(|row| row.0 == spec.name).expect("all with steps are listed");
    PAGE.set(Page { text: "\n".into(), values: Vec::new(), lanes });
    let result = runs[usize::from(kind.part() == Kind::F64)](kind);
    format!("{}    return {result};", PAGE.take().text)
}

/// Prints the steps of `O`, and returns their result.
fn run<O: Described, F: Native>(kind: Kind) -> String {
    if kind.class() == Class::Float {
        return format!(
            "{}",
            O::float_steps::<Real<F>, Kernel>(["a", "b", "c"].map(Symbol::named))
        );
    }
    let part = |operand, part| Symbol::named(&format!("{operand}.{part}"));
    let operands = ["a", "b", "c"].map(|z| Pair::new(part(z, "re"), part(z, "im")));
    let Pair { re, im } = O::complex_steps::<Real<F>, Kernel>(operands);
    format!("make_{}({re}, {im})", name(kind))
}

/// C's `fma` rounds once on every device.
struct Kernel;

impl Machine for Kernel {
    const FMA: bool = true;
    const PRINTED: bool = true;
}

/// The function that this thread is printing. A constant has no operand that could lead to it.
#[derive(Default)]
struct Page {
    text: String,
    /// The name or the literal of each symbol.
    values: Vec<String>,
    lanes: usize,
}

std::thread_local! {
    static PAGE: RefCell<Page> = RefCell::default();
}

fn line(text: fmt::Arguments<'_>) {
    let text = format!("{text}");
    PAGE.with_borrow_mut(|page| put!(page.text, "    {text}"));
}

fn lanes() -> usize {
    PAGE.with_borrow(|page| page.lanes)
}

/// A value in the kernel: an `F`, its bits or a comparison's result, as its `ROLE` says.
#[derive(Clone, Copy)]
struct Symbol<F, const ROLE: usize>(usize, PhantomData<F>);

type Real<F> = Symbol<F, 0>;
type Bits<F> = Symbol<F, 1>;
type Mask<F> = Symbol<F, 2>;

impl<F, const ROLE: usize> fmt::Display for Symbol<F, ROLE> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        PAGE.with_borrow(|page| f.write_str(&page.values[self.0]))
    }
}

/// A new variable, with the value of a formatted expression.
macro_rules! step {
    ($($format:tt)*) => { Symbol::new(format_args!($($format)*)) };
}

impl<F: Native, const ROLE: usize> Symbol<F, ROLE> {
    fn c_type() -> String {
        let width = usize::from(!<F as Native>::SINGLE);
        match lanes() {
            1 => [["f32", "f64"], ["u32", "u64"], ["bool"; 2]][ROLE][width].into(),
            lanes => {
                let element =
                    [["float", "double"], ["uint", "ulong"], ["int", "long"]][ROLE][width];
                format!("{element}{lanes}")
            }
        }
    }

    fn named(text: &str) -> Self {
        PAGE.with_borrow_mut(|page| {
            page.values.push(text.into());
            Self(page.values.len() - 1, PhantomData)
        })
    }

    fn new(value: fmt::Arguments<'_>) -> Self {
        let variable = Self::named(&format!("t{}", PAGE.with_borrow(|page| page.values.len())));
        line(format_args!("{} {variable} = {value};", Self::c_type()));
        variable
    }

    /// The same number in each lane.
    fn literal(text: fmt::Arguments<'_>) -> Self {
        Self::named(&format!("({})({text})", Self::c_type()))
    }

    /// The bits of `other` as this type. `scalar` is the library's name for that.
    fn reinterpret(other: impl fmt::Display, scalar: &str) -> Self {
        match lanes() {
            1 => step!("{scalar}_{}({other})", Real::<F>::c_type()),
            _ => step!("as_{}({other})", Self::c_type()),
        }
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident $operator:literal)*) => {$(
        impl<F: Native, const ROLE: usize> $trait for Symbol<F, ROLE> {
            type Output = Self;

            fn $method(self, other: Self) -> Self {
                step!("{self} {} {other}", $operator)
            }
        }
    )*};
}
operators!(Add add "+" Sub sub "-" Mul mul "*" Div div "/" BitAnd bitand "&" BitOr bitor "|" BitXor bitxor "^");

impl<F: Native> Neg for Real<F> {
    type Output = Self;

    fn neg(self) -> Self {
        step!("-{self}")
    }
}

impl<F: Native> Not for Mask<F> {
    type Output = Self;

    fn not(self) -> Self {
        step!("!{self}")
    }
}

impl<F: Native> Shl<usize> for Bits<F> {
    type Output = Self;

    fn shl(self, by: usize) -> Self {
        step!("{self} << {by}")
    }
}

impl<F: Native> Shr<usize> for Bits<F> {
    type Output = Self;

    fn shr(self, by: usize) -> Self {
        step!("{self} >> {by}")
    }
}

impl<F: Native> Exact for Real<F> {
    type Mask = Mask<F>;
    type Word = Bits<F>;
    const SINGLE: bool = <F as Native>::SINGLE;
    const FRACTION_BITS: usize = <F as Native>::FRACTION_BITS;
    const BIAS: i32 = <F as Native>::BIAS;

    fn of(value: f64) -> Self {
        // Rust prints the fewest digits that are read back as the same number.
        match value.is_finite() {
            true if Self::SINGLE => Self::literal(format_args!("{:?}f", value as f32)),
            true => Self::literal(format_args!("{value:?}")),
            false if Self::SINGLE => Self::of_word(Word::of((value as f32).to_bits().into())),
            false => Self::of_word(Word::of(value.to_bits())),
        }
    }
    fn known(self) -> Option<f64> {
        None
    }
    fn word(self) -> Bits<F> {
        Symbol::reinterpret(self, "bits")
    }
    fn of_word(word: Bits<F>) -> Self {
        Symbol::reinterpret(word, "from_bits")
    }
    fn abs(self) -> Self {
        step!("fabs({self})")
    }
    fn copysign(self, sign: Self) -> Self {
        step!("copysign({self}, {sign})")
    }
    fn trunc(self) -> Self {
        step!("trunc({self})")
    }
    fn sqrt(self) -> Self {
        step!("sqrt({self})")
    }
    fn mul_add(self, factor: Self, term: Self) -> Self {
        step!("fma({self}, {factor}, {term})")
    }
    fn less(self, other: Self) -> Mask<F> {
        step!("{self} < {other}")
    }
    fn at_most(self, other: Self) -> Mask<F> {
        step!("{self} <= {other}")
    }
    fn greater(self, other: Self) -> Mask<F> {
        step!("{self} > {other}")
    }
    fn equals(self, other: Self) -> Mask<F> {
        step!("{self} == {other}")
    }
    fn select(mask: Mask<F>, then: Self, otherwise: Self) -> Self {
        step!("{mask} ? {then} : {otherwise}")
    }

    /// A side runs if any lane takes it.
    fn branch<R: From<[Self; N]> + Into<[Self; N]>, const N: usize>(
        mask: Mask<F>,
        then: impl FnOnce() -> R,
        otherwise: impl FnOnce() -> R,
    ) -> R {
        let results: [Self; N] = array::from_fn(|_| step!("{}", Self::of(0.0)));
        let open = |mask: Mask<F>| {
            line(format_args!("if ({}({mask})) {{", if lanes() > 1 { "any" } else { "" }));
            mask
        };
        let close = |mask: Mask<F>, values: R| {
            for (result, value) in results.iter().zip(values.into()) {
                line(format_args!("{result} = {mask} ? {value} : {result};"));
            }
            line(format_args!("}}"));
        };
        close(open(!mask), otherwise());
        close(open(mask), then());
        results.into()
    }
}

impl<F: Native> Word for Bits<F> {
    type Mask = Mask<F>;
    const BITS: usize = 8 * size_of::<F>();

    fn of(value: u64) -> Self {
        Self::literal(format_args!("{:#x}", value & u64::MAX >> (64 - Self::BITS)))
    }
    /// By selections, which take vectors, and any index in a lane whose result is not wanted.
    fn look_up(self, len: usize, table: impl Fn(usize) -> u64) -> Self {
        (1..len).fold(Self::of(table(0)), |others, index| {
            let [index, entry] = [index as u64, table(index)].map(Self::of);
            step!("{self} == {index} ? {entry} : {others}")
        })
    }
    fn plus(self, other: Self) -> Self {
        self + other
    }
    fn minus(self, other: Self) -> Self {
        self - other
    }
    fn times(self, other: Self) -> Self {
        self * other
    }
    /// By halves, since C has no type twice as wide as each.
    fn high_product(self, other: Self) -> Self {
        let (half, low) = (Self::BITS / 2, Self::of((1 << (Self::BITS / 2)) - 1));
        let ([a0, a1], [b0, b1]) = ([self & low, self >> half], [other & low, other >> half]);
        let first = a1 * b0 + ((a0 * b0) >> half);
        a1 * b1 + (first >> half) + ((a0 * b1 + (first & low)) >> half)
    }
    fn shift_in(self, next: Self, by: Self) -> Self {
        step!("{self} << {by} | {next} >> 1 >> ({} - {by})", Self::of(Self::BITS as u64 - 1))
    }
    fn is_nil(self) -> Mask<F> {
        step!("{self} == {}", Self::of(0))
    }
}
