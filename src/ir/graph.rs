//! Instructions, and the graph that holds them.

use core::any::TypeId;
use core::cell::RefCell;
use core::hash::{Hash, Hasher};
use core::mem::MaybeUninit;
use std::vec::Vec;

use super::value::Value;
use crate::element::Kind;
use crate::element::op::{Described, Spec};
use crate::error::Result;
use crate::layout::{Axes, Layout, Layout2d, Sliding};
use crate::reduction::ReduceOp;
use crate::shape::Sizes;

/// The number of an instruction, and so of its value. Its operands have lower ones.
pub type Id = usize;

/// One value at each position of a graph.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Instruction {
    pub operation: Operation,
    pub kind: Kind,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Operation {
    /// An element of the graph's operand with that number.
    Load(usize),
    /// The graph's scalar with that number. To a kernel it is an argument.
    Scalar(usize),
    /// To a kernel it is a literal.
    Constant(Value),
    /// A value that is supplied from outside the graph.
    Parameter(usize),
    /// The last operand fills the list.
    Apply(&'static Function, [Id; 3]),
    /// The reduction of some terms along axes, repeated along those axes.
    Reduce(Reduce, Axes, Id),
    /// The matrix product of two values. The right one has two axes and the graph's columns. The left one has
    /// the graph's rows, unless the product is a convolution. The number is that of its [`Multiplication`].
    Product([Id; 2], Unkeyed<usize>),
}

impl Operation {
    /// The instructions that it reads.
    pub fn operands(&self) -> &[Id] {
        match self {
            Self::Apply(function, operands) => &operands[..function.arity()],
            Self::Reduce(.., terms) => core::slice::from_ref(terms),
            Self::Product(factors, _) => factors,
            _ => &[],
        }
    }
}

/// A part of an instruction that follows from the rest, and so takes no part in comparisons.
#[derive(Clone, Copy)]
pub struct Unkeyed<T>(pub T);

impl<T> PartialEq for Unkeyed<T> {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl<T> Eq for Unkeyed<T> {}

impl<T> Hash for Unkeyed<T> {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

/// A function of single elements.
#[derive(PartialEq, Eq, Hash)]
pub struct Function {
    /// The type that defines it.
    pub id: TypeId,
    pub form: Unkeyed<Form>,
    /// What a tape needs of it. That is compiled for each type of operand, and so only for a tape.
    #[cfg(feature = "grad")]
    pub recorded: Unkeyed<Option<super::builder::Recorded>>,
}

#[derive(Clone, Copy)]
pub enum Form {
    /// An operation or a predicate.
    Described(&'static Spec),
    Cast,
    Select,
}

impl Function {
    pub const CAST: &Self = &Self::new(TypeId::of::<Kind>(), Form::Cast);
    pub const SELECT: &Self = &Self::new(TypeId::of::<bool>(), Form::Select);

    const fn new(id: TypeId, form: Form) -> Self {
        Self {
            id,
            form: Unkeyed(form),
            #[cfg(feature = "grad")]
            recorded: Unkeyed(None),
        }
    }

    pub const fn of<O: Described>() -> &'static Self {
        &const { Self::new(TypeId::of::<O>(), Form::Described(O::SPEC)) }
    }

    pub fn is<O: Described>(&self) -> bool {
        self.id == TypeId::of::<O>()
    }

    pub fn arity(&self) -> usize {
        match self.form.0 {
            Form::Described(spec) => spec.arity,
            Form::Cast => 1,
            Form::Select => 3,
        }
    }
}

/// `Cpu`'s compiled code for a graph whose one output is a certain reduction, and for `[c, a, b]` of a product.
pub type ReduceRoutine = unsafe fn(&Graph) -> Result<()>;
pub type ProductRoutine = unsafe fn([Layout2d; 3], Option<Sliding>) -> Result<()>;

/// What a product has beside its factors.
#[derive(Clone, Copy)]
pub struct Multiplication {
    /// The rows of the right factor.
    pub inner: usize,
    pub sliding: Option<Sliding>,
    pub routine: Option<ProductRoutine>,
}

impl Multiplication {
    /// The sizes of the two factors, given those of the product.
    pub fn factor_sizes(self, product: Sizes) -> [Sizes; 2] {
        let [a, b, c, d, rows, cols] = product;
        let images = self.sliding.map(|sliding| sliding.image_sizes(product, self.inner));
        [images.unwrap_or([a, b, c, d, rows, self.inner]), [1, 1, 1, 1, self.inner, cols]]
    }
}

/// A reduction of any types.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Reduce {
    pub op: ReduceOp,
    pub of_type: &'static ReducerType,
    /// The bytes of the reducer.
    pub(super) reducer: Unkeyed<MaybeUninit<[u64; 2]>>,
    pub routine: Unkeyed<Option<ReduceRoutine>>,
}

/// What follows from the type of a reducer.
#[derive(PartialEq, Eq, Hash)]
pub struct ReducerType {
    pub(super) id: TypeId,
    pub is_indexed: bool,
    pub has_scaled: bool,
    /// The sizes of its fast and its scaled accumulator.
    pub accumulator_bytes: [usize; 2],
    /// Writes one of its methods down.
    #[cfg(any(feature = "opencl", feature = "cuda"))]
    pub(super) define: Unkeyed<fn(&Reduce, Method) -> Graph>,
}

/// A method of a [`Reducer`](crate::reduction::Reducer), or of its scaled twin.
#[cfg(any(feature = "opencl", feature = "cuda"))]
#[derive(Clone, Copy)]
pub enum Method {
    Fast(Step),
    Scaled(Step),
    IsSuspect,
    ToScaled,
}

/// The methods that both have.
#[cfg(any(feature = "opencl", feature = "cuda"))]
#[derive(Clone, Copy)]
pub enum Step {
    Identity,
    Lift,
    LiftProduct,
    Merge,
    Finish,
}

/// All of a graph that a kernel's source depends on.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Structure {
    pub instructions: Vec<Instruction>,
    /// The type of each operand, and of each scalar.
    pub operands: Vec<Kind>,
    pub scalars: Vec<Kind>,
    /// What is stored in each of the first operands, which are the targets.
    pub outputs: Vec<Id>,
}

/// A statement as data.
///
/// Each operand has the graph's sizes, but for the factors of a product and the target of a
/// [reduction](Self::reduction). A target repeats no element, and overlaps no other operand.
#[derive(Clone, Default)]
pub struct Graph {
    pub structure: Structure,
    pub sizes: Sizes,
    pub layouts: Vec<Layout>,
    pub scalars: Vec<Value>,
    /// What the products have beside their factors. In an instruction, that would make every one larger.
    multiplications: Vec<Multiplication>,
    /// Instructions by the names that a tree has for them.
    names: Vec<(Name, Id)>,
    /// While another graph is being copied, the copy of each of its instructions.
    copies: Vec<Option<Id>>,
}

/// What a tree calls a value that it uses several times.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Name {
    /// The id of a `bind`.
    Variable(usize),
    /// The hash of a reduction or a product, and its type.
    Keyed([u64; 2], Kind),
}

/// Is given a new graph and an instruction of the old one. See [`Graph::extract_with`].
pub type Substitute<'a> = &'a dyn Fn(&mut Graph, Id) -> Option<Id>;

impl core::ops::Index<Id> for Graph {
    type Output = Instruction;

    fn index(&self, id: Id) -> &Instruction {
        &self.structure.instructions[id]
    }
}

impl Graph {
    /// Lends `work` a graph that has only its targets. Each thread reuses a few, so that a statement
    /// allocates nothing.
    pub fn with<R>(sizes: Sizes, targets: &[Layout], work: impl FnOnce(&mut Self) -> R) -> R {
        let mut graph = Self::spare(sizes, targets);
        let result = work(&mut graph);
        graph.recycle();
        result
    }

    fn spare(sizes: Sizes, targets: &[Layout]) -> Self {
        let mut graph =
            SPARE.try_with(|spare| spare.borrow_mut().pop()).ok().flatten().unwrap_or_default();
        let Self {
            structure: Structure { instructions, operands, scalars: kinds, outputs },
            layouts,
            scalars,
            multiplications,
            names,
            copies,
            ..
        } = &mut graph;
        instructions.clear();
        operands.clear();
        kinds.clear();
        outputs.clear();
        layouts.clear();
        scalars.clear();
        multiplications.clear();
        names.clear();
        copies.clear();
        layouts.extend_from_slice(targets);
        operands.extend(targets.iter().map(|target| target.slice.kind));
        graph.sizes = sizes;
        graph
    }

    fn recycle(self) {
        // This fails only while the thread is ending.
        let _ = SPARE.try_with(|spare| spare.borrow_mut().push(self));
    }

    pub fn len(&self) -> usize {
        self.structure.instructions.len()
    }

    pub fn push(&mut self, operation: Operation, kind: Kind) -> Id {
        self.structure.instructions.push(Instruction { operation, kind });
        self.len() - 1
    }

    /// The number of an operand. Equal layouts are one operand.
    pub fn operand(&mut self, layout: &Layout) -> usize {
        self.layouts.iter().position(|known| known == layout).unwrap_or_else(|| {
            self.layouts.push(*layout);
            self.structure.operands.push(layout.slice.kind);
            self.layouts.len() - 1
        })
    }

    pub fn load(&mut self, layout: &Layout) -> Id {
        let (known, load) = (self.layouts.len(), self.operand(layout));
        let is_it = |instruction: &Instruction| matches!(instruction.operation, Operation::Load(own) if own == load);
        let earlier =
            if load < known { self.structure.instructions.iter().position(is_it) } else { None };
        earlier.unwrap_or_else(|| self.push(Operation::Load(load), layout.slice.kind.value()))
    }

    /// Equal scalars stay apart, so that the structure does not depend on their values.
    pub fn scalar(&mut self, kind: Kind, value: Value) -> Id {
        self.scalars.push(value);
        self.structure.scalars.push(kind);
        self.push(Operation::Scalar(self.scalars.len() - 1), kind)
    }

    pub fn product(&mut self, factors: [Id; 2], how: Multiplication, kind: Kind) -> Id {
        self.multiplications.push(how);
        self.push(Operation::Product(factors, Unkeyed(self.multiplications.len() - 1)), kind)
    }

    /// The factors of an instruction and the rest of it, if it is a product.
    pub fn as_product(&self, id: Id) -> Option<([Id; 2], Multiplication)> {
        let Operation::Product(factors, number) = self[id].operation else { return None };
        Some((factors, self.multiplications[number.0]))
    }

    /// The instruction that was given that name last.
    pub fn named(&self, name: Name) -> Option<Id> {
        self.names.iter().rfind(|known| known.0 == name).map(|known| known.1)
    }

    pub fn name(&mut self, name: Name, id: Id) -> Id {
        self.names.push((name, id));
        id
    }

    /// Makes an instruction a load of memory that holds its values. What it read may then be dead.
    pub fn replace(&mut self, id: Id, layout: &Layout) {
        self.structure.instructions[id].operation = Operation::Load(self.operand(layout));
    }

    /// Lends `work` the graph that copies one layout to another of the same sizes and type.
    pub fn copying<R>(from: &Layout, to: &Layout, work: impl FnOnce(&mut Self) -> R) -> R {
        Self::with(to.sizes(), &[*to], |graph| {
            let value = graph.load(from);
            graph.structure.outputs.push(value);
            work(graph)
        })
    }

    /// Lends `work` the graph that stores some of these values in those targets, and has nothing else.
    pub fn extract<R>(
        &self,
        sizes: Sizes,
        results: (&[Id], &[Layout]),
        work: impl FnOnce(&mut Self) -> R,
    ) -> R {
        self.extract_with(sizes, results, &|_, _| None, work)
    }

    /// The same, but `substitute` may add something else to the new graph in the place of an instruction.
    pub fn extract_with<R>(
        &self,
        sizes: Sizes,
        (outputs, targets): (&[Id], &[Layout]),
        substitute: Substitute<'_>,
        work: impl FnOnce(&mut Self) -> R,
    ) -> R {
        Self::with(sizes, targets, |part| {
            part.copies.resize(self.len(), None);
            for &output in outputs {
                let copy = part.copy_from(self, output, substitute);
                part.structure.outputs.push(copy);
            }
            work(part)
        })
    }

    /// Lends `work` a copy without the instructions that no output needs.
    pub fn pruned<R>(&self, work: impl FnOnce(&mut Self) -> R) -> R {
        self.extract(self.sizes, (&self.structure.outputs, self.targets()), work)
    }

    fn copy_from(&mut self, other: &Self, id: Id, substitute: Substitute<'_>) -> Id {
        if let Some(copy) = self.copies[id] {
            return copy;
        }
        let Instruction { operation, kind } = other[id];
        let copy = substitute(self, id).unwrap_or_else(|| {
            let mut copy = |id| self.copy_from(other, id, substitute);
            let operation = match operation {
                Operation::Load(operand) => return self.load(&other.layouts[operand]),
                Operation::Scalar(number) => return self.scalar(kind, other.scalars[number]),
                Operation::Apply(function, operands) => {
                    Operation::Apply(function, operands.map(copy))
                }
                Operation::Reduce(reduce, axes, terms) => {
                    Operation::Reduce(reduce, axes, copy(terms))
                }
                Operation::Product(factors, number) => {
                    let factors = factors.map(copy);
                    return self.product(factors, other.multiplications[number.0], kind);
                }
                Operation::Constant(_) | Operation::Parameter(_) => operation,
            };
            self.push(operation, kind)
        });
        *self.copies[id].insert(copy)
    }

    /// Whether any instruction loads that operand.
    #[cfg(feature = "grad")]
    pub fn loads(&self, operand: usize) -> bool {
        self.structure
            .instructions
            .iter()
            .any(|each| matches!(each.operation, Operation::Load(own) if own == operand))
    }

    /// Whether any instruction is a product.
    pub fn has_product(&self) -> bool {
        self.structure
            .instructions
            .iter()
            .any(|each| matches!(each.operation, Operation::Product(..)))
    }

    /// Whether any instruction is a reduction.
    pub fn has_reduction(&self) -> bool {
        self.structure
            .instructions
            .iter()
            .any(|each| matches!(each.operation, Operation::Reduce(..)))
    }

    pub fn targets(&self) -> &[Layout] {
        &self.layouts[..self.structure.outputs.len()]
    }

    /// The one output, if that is a reduction whose target has the size 1 along its axes.
    pub fn reduction(&self) -> Option<(Reduce, Axes, Id)> {
        let [output] = self.structure.outputs[..] else { return None };
        let Operation::Reduce(reduce, axes, terms) = self[output].operation else { return None };
        (self.layouts[0].sizes() == axes.others().keep(self.sizes, 1))
            .then_some((reduce, axes, terms))
    }
}

std::thread_local! {
    static SPARE: RefCell<Vec<Graph>> = const { RefCell::new(Vec::new()) };
}

impl Structure {
    /// Marks the instructions that some roots are computed from. It goes through each that `opens` allows.
    pub fn needed(
        &self,
        roots: impl IntoIterator<Item = Id>,
        opens: impl Fn(Id) -> bool,
    ) -> Vec<bool> {
        let mut needed = std::vec![false; self.instructions.len()];
        roots.into_iter().for_each(|root| needed[root] = true);
        for (id, instruction) in self.instructions.iter().enumerate().rev() {
            if needed[id] && opens(id) {
                instruction.operation.operands().iter().for_each(|&operand| needed[operand] = true);
            }
        }
        needed
    }
}
