//! Host matrices as `Matrix { rows, cols, data }`, with the elements in row-major order.

use core::fmt;
use core::marker::PhantomData;

use serde::de::{Error as _, SeqAccess, Visitor};
use serde::ser::SerializeSeq;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::device::Host;
use crate::element::Element;
use crate::error::{Result, refuse};
use crate::matrix::{Matrix, View, ViewMut};
use crate::shape::{Shape, element_count, fixed};

#[derive(Serialize, Deserialize)]
#[serde(rename = "Matrix", deny_unknown_fields)]
struct Parts<Data> {
    rows: usize,
    cols: usize,
    data: Data,
}

struct Outgoing<'a, T, D, S>(View<'a, T, D, S>);

impl<T: Element + Serialize, D: Host, S: Shape> Serialize for Outgoing<'_, T, D, S> {
    fn serialize<W: Serializer>(&self, writer: W) -> Result<W::Ok, W::Error> {
        let mut sequence = writer.serialize_seq(Some(self.0.region().len()))?;
        self.0.iter().try_for_each(|element| sequence.serialize_element(&element))?;
        sequence.end()
    }
}

macro_rules! serializing {
    ($($type:ty),*) => {$(
        impl<T: Element + Serialize, D: Host, S: Shape> Serialize for $type {
            fn serialize<W: Serializer>(&self, writer: W) -> Result<W::Ok, W::Error> {
                let (rows, cols) = self.dims();
                Parts { rows, cols, data: Outgoing(self.as_view()) }.serialize(writer)
            }
        }
    )*};
}
serializing!(Matrix<T, D, S>, View<'_, T, D, S>, ViewMut<'_, T, D, S>);

/// The elements, which a format may give before the sizes. Neither form trusts a claimed length.
enum Incoming<T: Element, D: Host, S: Shape> {
    /// A static shape needs no allocator. The number counts the elements that there were.
    Fixed(Matrix<T, D, S>, usize),
    #[cfg(feature = "std")]
    Growing(std::vec::Vec<T>),
}

struct Collect<X>(PhantomData<X>);

impl<'de, T, D, S> Visitor<'de> for Collect<Incoming<T, D, S>>
where
    T: Element + Deserialize<'de>,
    D: Host + Default,
    S: Shape,
{
    type Value = Incoming<T, D, S>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the elements of a matrix, in one flat sequence")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut sequence: A) -> Result<Self::Value, A::Error> {
        #[cfg(feature = "std")]
        if fixed::<S>().contains(&None) {
            let mut elements = std::vec::Vec::new();
            while let Some(element) = sequence.next_element()? {
                elements.try_reserve(1).map_err(A::Error::custom)?;
                elements.push(element);
            }
            return Ok(Incoming::Growing(elements));
        }
        let [rows, cols] = fixed::<S>().map(Option::unwrap_or_default);
        let mut matrix =
            Matrix::zeros(&D::default(), S::of_dims((rows, cols))).map_err(A::Error::custom)?;
        let mut count = 0;
        while let Some(element) = sequence.next_element()? {
            if let Some(slot) = matrix.as_mut_slice().get_mut(count) {
                *slot = element;
            }
            count += 1;
        }
        Ok(Incoming::Fixed(matrix, count))
    }
}

impl<'de, T: Element + Deserialize<'de>, D: Host + Default, S: Shape> Deserialize<'de>
    for Incoming<T, D, S>
{
    fn deserialize<R: Deserializer<'de>>(reader: R) -> Result<Self, R::Error> {
        reader.deserialize_seq(Collect::<Self>(PhantomData))
    }
}

impl<T: Element, D: Host + Default, S: Shape> Parts<Incoming<T, D, S>> {
    fn into_matrix(self) -> Result<Matrix<T, D, S>> {
        let (dims, shape) = ((self.rows, self.cols), S::of_dims((self.rows, self.cols)));
        if shape.dims() != dims {
            let (rows, cols) = shape.dims();
            refuse!(
                ShapeMismatch,
                "the stored matrix is {}×{}, not {}×{}",
                dims.0,
                dims.1,
                rows,
                cols
            );
        }
        let check = |count| {
            let needed = element_count::<T>(dims)?;
            if count != needed {
                refuse!(
                    LengthMismatch,
                    "a {}×{} matrix has {} elements, but the data has {}",
                    dims.0,
                    dims.1,
                    needed,
                    count
                );
            }
            Ok(())
        };
        match self.data {
            Incoming::Fixed(matrix, count) => check(count).map(|()| matrix),
            #[cfg(feature = "std")]
            Incoming::Growing(elements) => check(elements.len())
                .and_then(|()| Matrix::from_vec(&D::default(), shape, elements)),
        }
    }
}

impl<'de, T: Element + Deserialize<'de>, D: Host + Default, S: Shape> Deserialize<'de>
    for Matrix<T, D, S>
{
    fn deserialize<R: Deserializer<'de>>(reader: R) -> Result<Self, R::Error> {
        Parts::<Incoming<T, D, S>>::deserialize(reader)?.into_matrix().map_err(R::Error::custom)
    }
}
