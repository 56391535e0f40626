//! `Display` and `Debug`: aligned columns, with the middle of a large matrix left out.

use core::fmt::{self, Write};
use core::ops::Range;

use super::{Matrix, View, ViewMut};
use crate::device::Backend;
use crate::element::{Class, Element, Kind, Native, cast, combine, ops};
use crate::error::Result;
use crate::region::Region;
use crate::shape::Shape;

/// The most rows or columns that are shown in full.
const WHOLE: usize = 10;
/// How many are shown at each end of more than that.
const EDGE: usize = 4;

/// The indices shown before the gap and after it.
fn ends(len: usize) -> [Range<usize>; 2] {
    if len > WHOLE { [0..EDGE, len - EDGE..len] } else { [0..len, len..len] }
}

/// Reads only the elements that are shown, so that printing needs no allocator.
fn corners<T: Element, D: Backend, S: Shape>(
    view: View<'_, T, D, S>,
) -> Result<[[T; WHOLE]; WHOLE]> {
    let mut shown = [[T::NIL; WHOLE]; WHOLE];
    let table = Region::dense(shown.as_mut_ptr().cast::<T>(), (WHOLE, WHOLE));
    let whole = view.region();
    for (down, rows) in ends(whole.rows).into_iter().enumerate() {
        for (across, cols) in ends(whole.cols).into_iter().enumerate() {
            let source = whole.part(rows.clone(), cols);
            if !source.is_empty() {
                let target = table.block((down * EDGE, across * EDGE), source.dims())?;
                // SAFETY: the sizes are equal, and `shown` is ours alone.
                unsafe { view.device().download::<T>(source, target)? };
            }
        }
    }
    Ok(shown)
}

fn write_element<T: Element>(
    out: &mut impl Write,
    value: T,
    precision: Option<usize>,
) -> fmt::Result {
    if const { matches!(T::KIND, Kind::C32) } {
        return write_complex::<T, f32>(out, value, precision);
    } else if const { matches!(T::KIND, Kind::C64) } {
        return write_complex::<T, f64>(out, value, precision);
    }
    match (T::KIND.class(), precision) {
        (Class::Float, Some(digits)) => write!(out, "{value:.digits$}"),
        // `Debug` keeps the point and gives very large and small numbers an exponent.
        (Class::Float, None) => write!(out, "{value:?}"),
        _ => write!(out, "{value}"),
    }
}

/// As `1-0i` or `1e-30+1i`: each part has an exponent where a real number would, but no idle point.
fn write_complex<T: Element, F: Native + fmt::Display + fmt::LowerExp>(
    out: &mut impl Write,
    value: T,
    precision: Option<usize>,
) -> fmt::Result {
    let (re, im): (F, F) = (cast(value), cast(combine::<ops::Im, T>(value, value)));
    let sign = if im.is_sign_negative() && !im.is_nan() { "-" } else { "+" };
    for (part, suffix) in [(re, sign), (im.abs(), "i")] {
        let is_moderate = part == F::NIL || (F::of(1e-4)..F::of(1e16)).contains(&part.abs());
        match precision {
            Some(digits) => write!(out, "{part:.digits$}{suffix}")?,
            None if is_moderate => write!(out, "{part}{suffix}")?,
            None => write!(out, "{part:e}{suffix}")?,
        }
    }
    Ok(())
}

fn width_of<T: Element>(value: T, precision: Option<usize>) -> usize {
    struct Count(usize);
    impl Write for Count {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            self.0 += text.len();
            Ok(())
        }
    }
    let mut count = Count(0);
    write_element(&mut count, value, precision).map_or(0, |()| count.0)
}

fn print<T: Element, D: Backend, S: Shape>(
    view: View<'_, T, D, S>,
    f: &mut fmt::Formatter<'_>,
) -> fmt::Result {
    let (rows, cols) = view.dims();
    if rows == 0 || cols == 0 {
        return f.write_str("[]");
    }
    let shown = match corners(view) {
        Ok(shown) => shown,
        Err(error) => return write!(f, "<{error}>"),
    };
    let count = |len: usize| if len > WHOLE { 2 * EDGE } else { len };
    let (shown, precision) = (&shown[..count(rows)], f.precision());
    let widths: [usize; WHOLE] = core::array::from_fn(|col| {
        shown.iter().map(|row| width_of(row[col], precision)).max().unwrap_or(0)
    });
    for (index, row) in shown.iter().enumerate() {
        f.write_str(match index {
            0 => "[[",
            EDGE if rows > WHOLE => ",\n ...,\n [",
            _ => ",\n [",
        })?;
        for (col, &value) in row[..count(cols)].iter().enumerate() {
            let separator = match col {
                0 => "",
                EDGE if cols > WHOLE => ", ..., ",
                _ => ", ",
            };
            write!(f, "{separator}{:1$}", "", widths[col] - width_of(value, precision))?;
            write_element(f, value, precision)?;
        }
        f.write_str("]")?;
    }
    f.write_str("]")
}

macro_rules! printing {
    ($($type:ty),*) => {$(
        /// Aligns the columns and honours a precision. Beyond 10 rows or columns, it shows the
        /// first and last four.
        impl<T: Element, D: Backend, S: Shape> fmt::Display for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                print(self.as_view(), f)
            }
        }
    )*};
}
printing!(Matrix<T, D, S>, View<'_, T, D, S>, ViewMut<'_, T, D, S>);

impl<T: Element, D: Backend, S: Shape> fmt::Debug for View<'_, T, D, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (rows, cols) = self.dims();
        writeln!(f, "{rows}×{cols} {} on {:?}", T::KIND.name(), self.device())?;
        print(*self, f)
    }
}

impl<T: Element, D: Backend, S: Shape> fmt::Debug for ViewMut<'_, T, D, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.as_view(), f)
    }
}
