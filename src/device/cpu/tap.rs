//! im2col and col2im of one tap of one channel of an image.

use core::mem::MaybeUninit;
use core::ops::Range;

use crate::element::{Element, Native};
use crate::layout::Span;

/// The rectangle of outputs for which a tap lies inside the image. Places are in row-major order.
pub(super) struct Tap {
    /// Its size, and the width of all outputs.
    rows: usize,
    cols: usize,
    width: usize,
    /// The place of its first output, and that of the pixel which this output meets.
    output: usize,
    pixel: usize,
    /// The pixels from one output to the next one down, and to the next one across.
    strides: [usize; 2],
}

/// The outputs for which a tap lies inside the image.
fn reached(span: &Span, outputs: &Range<usize>, tap: usize) -> Range<usize> {
    let reaching = |place: usize| match place.saturating_sub(tap * span.dilation) {
        distance if span.stride == 1 => distance,
        distance => distance.div_ceil(span.stride),
    };
    reaching(span.padding).max(outputs.start)..reaching(span.padding + span.len).min(outputs.end)
}

impl Tap {
    pub fn new([down, across]: &[Span; 2], outputs: &[Range<usize>; 2], tap: [usize; 2]) -> Self {
        let (rows, cols) =
            (reached(down, &outputs[0], tap[0]), reached(across, &outputs[1], tap[1]));
        let (width, strides) =
            (outputs[1].len(), [down.stride.wrapping_mul(across.len), across.stride]);
        if rows.is_empty() || cols.is_empty() {
            return Self { rows: 0, cols: 0, width, output: 0, pixel: 0, strides };
        }
        let output = (rows.start - outputs[0].start) * width + cols.start - outputs[1].start;
        let pixel = down.at(rows.start, tap[0]) as usize * across.len
            + across.at(cols.start, tap[1]) as usize;
        Self { rows: rows.len(), cols: cols.len(), width, output, pixel, strides }
    }

    /// The outputs from the rectangle's first to its last.
    fn span(&self) -> Range<usize> {
        self.output..self.output + self.rows.saturating_sub(1) * self.width + self.cols
    }

    /// The runs of outputs to move, each with its first pixel. If outputs and pixels have the same
    /// strides, there is one run, which also has the outputs between the rectangle's rows.
    fn runs(&self) -> impl Iterator<Item = (Range<usize>, usize)> {
        let is_one = self.strides == [self.width, 1];
        let (count, len) = if is_one { (1, self.span().len()) } else { (self.rows, self.cols) };
        (0..count).map(move |row| {
            let start = self.output + row * self.width;
            (start..start + len, self.pixel + row * self.strides[0])
        })
    }

    /// Sets the outputs between the rectangle's rows. There are few in each row, so it goes down the columns.
    fn fill_gaps<T: Copy>(&self, outputs: &mut [T], value: T) {
        let between = outputs[self.span()].get_mut(self.cols..).unwrap_or_default();
        for col in 0..(self.width - self.cols).min(between.len()) {
            between[col..].iter_mut().step_by(self.width).for_each(|output| *output = value);
        }
    }

    /// Sets each output to the pixel that it meets, or to zero.
    pub fn copy<F: Element>(&self, image: &[F], outputs: &mut [MaybeUninit<F>]) {
        for (run, pixel) in self.runs() {
            let (to, from) = (&mut outputs[run], &image[pixel..]);
            match self.strides[1] {
                1 => _ = to.write_copy_of_slice(&from[..to.len()]),
                2 => {
                    let (last, rest) = to.split_last_mut().expect("no row is empty");
                    rest.iter_mut()
                        .zip(from.as_chunks::<2>().0)
                        .for_each(|(to, pair)| _ = to.write(pair[0]));
                    last.write(from[2 * rest.len()]);
                }
                stride => to
                    .iter_mut()
                    .zip(from.iter().step_by(stride))
                    .for_each(|(to, &from)| _ = to.write(from)),
            }
        }
        let (span, zero) = (self.span(), MaybeUninit::new(F::NIL));
        outputs[..span.start].fill(zero);
        outputs[span.end..].fill(zero);
        self.fill_gaps(outputs, zero);
    }

    /// Adds each output to the pixel that it meets. It may change the other outputs.
    pub fn add<F: Native + Element>(&self, image: &mut [F], outputs: &mut [F]) {
        // Adding -0.0 changes nothing.
        self.fill_gaps(outputs, -F::NIL);
        for (run, pixel) in self.runs() {
            let (sums, add) =
                (image[pixel..].iter_mut(), |(sum, &term): (&mut F, &F)| *sum = *sum + term);
            match self.strides[1] {
                1 => sums.zip(&outputs[run]).for_each(add),
                stride => sums.step_by(stride).zip(&outputs[run]).for_each(add),
            }
        }
    }
}
