//! A pass as flat data: a structure that names its kernel, and the values that go with it.

use core::cell::Cell;
use core::ops::Range;
use std::vec::Vec;

use super::Arg;
use crate::element::{Element, Kind};
use crate::node::fold::Recipe;
use crate::node::{Node, Step, Visitor};
use crate::region::Region;
use crate::shape::Sizes;
use crate::volume::{Nest, Strides, Volume};

/// One step of a stack machine, which ends with one value for each destination.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Instruction {
    /// Pushes an element of the matrix with that number.
    Load(usize),
    /// Pushes the next scalar.
    Scalar(Kind),
    Step(Step),
    /// Takes a value off the stack, for later use.
    Bind,
    /// Pushes the value that the instruction with that number took.
    Variable(usize),
    /// Ends a stage, whose terms are on the stack. It has two scalars: its start and its `ddof`.
    Fold {
        recipe: Recipe,
        result: Kind,
    },
    /// Pushes the result of the stage with that number.
    Stage(usize, Kind),
}

/// The instructions of a stage with its fold, or those that follow all stages.
pub struct Part {
    pub steps: Range<usize>,
    pub fold: Option<(Recipe, Kind)>,
}

/// All that a kernel's source depends on, besides its variant.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Structure {
    pub instructions: Vec<Instruction>,
    /// The element type of each matrix: the destinations, then the sources.
    pub kinds: Vec<Kind>,
    pub targets: usize,
    /// How many axes its [batch](super::planes) has.
    pub batch: usize,
    /// In a reduction, how many more axes carry each line on.
    pub folded: usize,
}

impl Structure {
    /// No instructions, and matrices of these types, of which the first is written.
    pub fn of(kinds: &[Kind], batch: usize) -> Self {
        Self { kinds: kinds.into(), targets: 1, batch, ..Self::default() }
    }

    pub fn all(&self) -> Range<usize> {
        0..self.instructions.len()
    }

    pub fn parts(&self) -> impl Iterator<Item = Part> {
        let mut first = 0;
        (0..=self.instructions.len()).filter_map(move |index| {
            let fold = match self.instructions.get(index) {
                Some(&Instruction::Fold { recipe, result }) => Some((recipe, result)),
                Some(_) => return None,
                None => None,
            };
            Some(Part { steps: core::mem::replace(&mut first, index + 1)..index, fold })
        })
    }

    /// The matrices that some instructions read, in order and with repeats.
    pub fn loads(&self, steps: Range<usize>) -> impl Iterator<Item = usize> {
        self.instructions[steps].iter().filter_map(|instruction| match *instruction {
            Instruction::Load(matrix) => Some(matrix),
            _ => None,
        })
    }
}

#[derive(Default)]
pub struct Program {
    pub structure: Structure,
    /// The destinations, then each distinct source.
    pub matrices: Vec<Region>,
    /// Their strides along all axes.
    pub strides: Vec<Strides>,
    /// The first destination's sizes, if those before the last two are not all 1.
    pub deep: Option<Sizes>,
    /// A complex scalar is two.
    pub scalars: Vec<Arg>,
    /// Room for the launch's arguments.
    pub args: Vec<Arg>,
    /// Whether a column is the number of a stage in this program, and not memory.
    pub fuses: bool,
    /// The id of each variable in scope, and its instruction.
    variables: Vec<(usize, usize)>,
}

impl Program {
    /// Lends out a program that has only its destinations. Each thread reuses one, so that a
    /// statement allocates nothing.
    pub fn with<R>(targets: &[Volume], work: impl FnOnce(&mut Self) -> R) -> R {
        std::thread_local! {
            static SPARE: Cell<Option<Program>> = const { Cell::new(None) };
        }
        let mut program = SPARE.try_with(Cell::take).ok().flatten().unwrap_or_default();
        program.reset(targets);
        let result = work(&mut program);
        // This fails only while the thread is ending.
        let _ = SPARE.try_with(|spare| spare.set(Some(program)));
        result
    }

    fn reset(&mut self, targets: &[Volume]) {
        let Self { structure, matrices, strides, deep, scalars, args, fuses, variables } = self;
        structure.instructions.clear();
        structure.kinds.clear();
        structure.kinds.extend(targets.iter().map(|target| target.plane.kind));
        (structure.targets, structure.batch, structure.folded) = (targets.len(), 0, 0);
        matrices.clear();
        matrices.extend(targets.iter().map(|target| target.plane));
        strides.clear();
        strides.extend(targets.iter().map(Volume::strides));
        *deep = targets.first().filter(|first| first.is_deep()).map(Volume::sizes);
        scalars.clear();
        args.clear();
        variables.clear();
        *fuses = false;
    }

    /// Makes each matrix the first plane of a nest.
    pub fn become_plane(&mut self, nest: &Nest) {
        for (matrix, strides) in self.matrices.iter_mut().zip(&self.strides) {
            *matrix = nest.plane_of(*matrix, strides);
        }
        (self.structure.batch, self.structure.folded) = (nest.batch.len(), nest.folded.len());
    }
}

impl Visitor for Program {
    fn source(&mut self, volume: &Volume) {
        let (plane, strides) = (volume.plane, volume.strides());
        let mut known = self.matrices.iter().zip(&self.strides);
        let index = known.position(|known| known == (&plane, &strides)).unwrap_or_else(|| {
            self.matrices.push(plane);
            self.strides.push(strides);
            self.structure.kinds.push(plane.kind);
            self.matrices.len() - 1
        });
        self.structure.instructions.push(Instruction::Load(index));
    }

    fn column<T: Element>(&mut self, volume: &Volume) {
        if !self.fuses {
            return self.source(volume);
        }
        self.structure.instructions.push(Instruction::Stage(volume.plane.offset as usize, T::KIND));
    }

    fn bind(&mut self, id: usize, _: Kind, body: &impl Node) {
        self.variables.push((id, self.structure.instructions.len()));
        self.structure.instructions.push(Instruction::Bind);
        body.visit(self);
        self.variables.pop();
    }

    fn variable(&mut self, id: usize, _: Kind) {
        let bound = self.variables.iter().find(|bound| bound.0 == id).expect("the audit found it");
        self.structure.instructions.push(Instruction::Variable(bound.1));
    }

    fn scalar<T: Element>(&mut self, value: T) {
        self.scalars.extend(Arg::parts(&value));
        self.structure.instructions.push(Instruction::Scalar(T::KIND));
    }

    fn step(&mut self, step: Step) {
        self.structure.instructions.push(match step {
            Step::Current { index } => Instruction::Load(index),
            _ => Instruction::Step(step),
        });
    }
}
