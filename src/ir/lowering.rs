//! What a typed tree uses to write itself into a graph.

use super::graph::{
    Function, Graph, Id, Name, Operation, ProductRoutine, Reduce, ReduceRoutine, Unkeyed,
};
use crate::element::op::{Op, Predicate};
use crate::element::{Element, Kind, Number};
use crate::layout::{Axes, Layout, Layout2d};
use crate::reduction::Reduction;

/// Whom a graph is for. The defaults suit a GPU, which only prints it.
pub trait Lowering {
    /// Whether it is for a tape. Its functions then have their VJPs and their loops for `Cpu`.
    const RECORDS: bool = false;

    /// Whether a [redirected](Self::redirect) layout is host memory.
    const REDIRECTS_TO_HOST: bool = false;

    /// Points a layout at the memory that the device which does the work knows.
    ///
    /// # Safety
    /// The layout is in a live matrix on the device that lowers.
    unsafe fn redirect(_layout: &mut Layout2d) {}

    fn reduce_routine<F: Reduction>() -> Option<ReduceRoutine> {
        None
    }

    fn product_routine<T: Number, U: Number>() -> Option<ProductRoutine> {
        None
    }

    fn convolution_routine<T: Number>() -> Option<ProductRoutine> {
        None
    }
}

/// The function for a tape, or else the plain one. The choice is a constant, so only one is compiled.
macro_rules! function {
    ($recorded:expr, $plain:expr) => {
        const {
            #[cfg(feature = "grad")]
            let function = if L::RECORDS { $recorded } else { $plain };
            #[cfg(not(feature = "grad"))]
            let function = $plain;
            function
        }
    };
}

impl Graph {
    /// Loads the layout, and then [redirects](Lowering::redirect) it.
    ///
    /// # Safety
    /// As for that.
    #[inline(never)]
    pub unsafe fn lower_load<L: Lowering>(&mut self, layout: &mut Layout) -> Id {
        let id = self.load(layout);
        // SAFETY: the layout is in a live matrix on the device that lowers.
        unsafe { L::redirect(&mut layout.slice) };
        id
    }

    pub fn lower_apply<L: Lowering, O: Op, T: Element>(&mut self, operands: [Id; 3]) -> Id {
        self.push(
            Operation::Apply(
                function!(Function::applying::<O, T>(), Function::of::<O>()),
                operands,
            ),
            T::KIND,
        )
    }

    #[cfg_attr(
        not(feature = "grad"),
        expect(clippy::extra_unused_type_parameters, reason = "only a tape needs `T`")
    )]
    pub fn lower_test<L: Lowering, P: Predicate, T: Element>(&mut self, [a, b]: [Id; 2]) -> Id {
        self.push(
            Operation::Apply(
                function!(Function::testing::<P, T>(), Function::of::<P>()),
                [a, b, b],
            ),
            Kind::Bool,
        )
    }

    pub fn lower_cast<L: Lowering, T: Element, U: Element>(&mut self, value: Id) -> Id {
        if T::KIND == U::KIND {
            return value;
        }
        self.push(
            Operation::Apply(function!(Function::casting::<T, U>(), Function::CAST), [value; 3]),
            U::KIND,
        )
    }

    pub fn lower_select<L: Lowering, T: Element>(&mut self, operands: [Id; 3]) -> Id {
        self.push(
            Operation::Apply(function!(Function::selecting::<T>(), Function::SELECT), operands),
            T::KIND,
        )
    }

    pub fn lower_reduce<L: Lowering, F: Reduction>(
        &mut self,
        reducer: F,
        axes: Axes,
        terms: Id,
    ) -> Id {
        let reduce = Reduce { routine: Unkeyed(L::reduce_routine::<F>()), ..Reduce::of(reducer) };
        self.push(Operation::Reduce(reduce, axes, terms), <F::Out as crate::element::Repr>::KIND)
    }

    /// Lowers a node that a tree may have several copies of. Only the first copy gets its `own` instruction.
    /// A tape also lowers the `operands` of the others, so that each is redirected.
    #[inline]
    pub fn lower_once<L: Lowering, X>(
        &mut self,
        name: Name,
        operands: impl FnOnce(&mut Self) -> X,
        own: impl FnOnce(&mut Self, X) -> Id,
    ) -> Id {
        match self.named(name) {
            Some(id) if !L::RECORDS => id,
            known => {
                let operands = operands(self);
                known.unwrap_or_else(|| {
                    let id = own(self, operands);
                    self.name(name, id)
                })
            }
        }
    }
}
