//! A pass as flat data: a structure that names its kernel, and the values that go with it.

use core::cell::Cell;
use std::vec::Vec;

use super::Arg;
use crate::element::{Element, Kind};
use crate::node::{Step, Visitor};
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
        let Self { structure, matrices, strides, deep, scalars, args } = self;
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
