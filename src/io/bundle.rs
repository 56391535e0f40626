//! Named matrices on their way into one file.

use core::fmt;
use std::boxed::Box;
use std::collections::HashSet;
use std::io::Write;
use std::string::String;
use std::vec::Vec;

use super::{bytes, error};
use crate::device::Backend;
use crate::element::{Element, Kind};
use crate::error::Result;
use crate::matrix::AsView;

pub(super) struct Entry<'a> {
    pub name: String,
    pub kind: Kind,
    pub axes: Vec<usize>,
    dims: (usize, usize),
    pub write: Box<WriteElements<'a>>,
}

type WriteElements<'a> = dyn Fn(&mut dyn Write) -> Result<()> + 'a;

/// Named matrices and views, of any types and on any devices, to be written as one `.npz` or
/// safetensors file. It borrows them and copies nothing until then.
#[derive(Default)]
#[must_use = "a bundle does nothing until it is written"]
pub struct Bundle<'a> {
    entries: Vec<Entry<'a>>,
}

impl fmt::Debug for Bundle<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.entries.iter().map(|entry| (&entry.name, &entry.axes))).finish()
    }
}

impl<'a> Bundle<'a> {
    /// A bundle of nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a matrix or a view, as an array of two axes.
    pub fn with<T: Element, D: Backend>(self, name: &str, matrix: impl AsView<T, D> + 'a) -> Self {
        let (rows, cols) = matrix.lend().dims();
        self.with_axes(name, matrix, &[rows, cols])
    }

    /// Adds the elements, in row-major order, as an array with other axes: a bias with one, say.
    pub fn with_axes<T: Element, D: Backend>(
        mut self,
        name: &str,
        matrix: impl AsView<T, D> + 'a,
        axes: &[usize],
    ) -> Self {
        let dims = matrix.lend().dims();
        let write = Box::new(move |writer: &mut dyn Write| bytes::write(matrix.lend(), writer));
        self.entries.push(Entry {
            name: name.into(),
            kind: T::KIND,
            axes: axes.into(),
            dims,
            write,
        });
        self
    }

    /// The entries, if their names differ and their axes fit them.
    pub(super) fn checked(&self) -> Result<&[Entry<'a>]> {
        let mut names = HashSet::new();
        for Entry { name, axes, dims: (rows, cols), .. } in &self.entries {
            if !names.insert(name) {
                return Err(error!(Unsupported, "two arrays are called {name:?}"));
            }
            if axes.iter().try_fold(1, |count: usize, &len| count.checked_mul(len))
                != Some(rows * cols)
            {
                return Err(error!(
                    ShapeMismatch,
                    "{name:?} is {rows}×{cols}, which the axes {axes:?} do not fit"
                ));
            }
        }
        Ok(&self.entries)
    }
}
