//! The pipeline of examples/photo, on operand 1 as a picture of three channels.

#[path = "../../../examples/photo/develop.rs"]
#[cfg_attr(test, allow(unused, reason = "its tests run with the example"))]
mod example;

use fusemat::prelude::*;
use ndarray::{Array2, ArrayView2, Zip, s};

use crate::measure::OURS;
use crate::row::*;

fn repeat_edges(toned: &mut Array2<f32>) {
    let edges = [(s![..1, ..], s![1..2, ..]), (s![-1.., ..], s![-2..-1, ..])];
    let sides = [(s![.., ..3], s![.., 3..6]), (s![.., -3..], s![.., -6..-3])];
    for (to, from) in edges.into_iter().chain(sides) {
        let (mut to, from) = toned.multi_slice_mut((to, from));
        to.assign(&from);
    }
}

/// The centre, and its four neighbours.
fn shifted(toned: &Array2<f32>, (rows, cols): Dims) -> [ArrayView2<'_, f32>; 5] {
    [(1, 3), (0, 3), (2, 3), (1, 0), (1, 6)]
        .map(|(row, col): Dims| toned.slice(s![row..row + rows, col..col + cols]))
}

#[expect(clippy::reversed_empty_ranges, reason = "ndarray counts negative indices from the end")]
pub fn develop(dims: Dims, measure: &mut dyn FnMut(Row<'_>)) {
    let (ours, picture) = (&matrix::<u8>(1, dims), &array::<u8>(1, dims));
    let mut darkroom = example::Darkroom::new(&Cpu::new(), dims, 3).unwrap();
    // A value that is close to a half may round either way.
    let mut row = Row::within(1.0);
    row.add(OURS, ours, move |print| darkroom.develop(ours, Default::default(), print).unwrap());

    let (gain, black) = (0.15f32.exp2() / 255.0, 1.0 / (1.0 + 1.5f32.exp()));
    let (stretch, padded) = (1.0 / (1.0 - 2.0 * black), (dims.0 + 2, dims.1 + 6));
    let soft = |x: f32| (x.abs() - 0.01).max(0.0).copysign(x);
    let level = |x: f32| (x.clamp(0.0, 1.0) * 255.0 + 0.5) as u8;
    let mut toned = Array2::zeros(padded);
    row.add(OPERATORS, picture, move |print| {
        let powers = ((0.5 - picture.mapv(f32::from) * gain) * 3.0).mapv_into(f32::exp);
        toned.slice_mut(s![1..-1, 3..-3]).assign(&((1.0 / (powers + 1.0) - black) * stretch));
        repeat_edges(&mut toned);
        let [centre, up, down, left, right] = shifted(&toned, dims);
        *print =
            (((&up + &down + left + right) * -0.25 + centre).mapv_into(soft) + centre).mapv(level);
    });

    let tone = move |y: &mut f32, &p: &u8| {
        *y = (1.0 / (((0.5 - f32::from(p) * gain) * 3.0).exp() + 1.0) - black) * stretch
    };
    let sharpen = move |q: &mut u8, x: &f32, a: &f32, b: &f32, c: &f32, d: &f32| {
        *q = level(x + soft(x - (a + b + c + d) * 0.25))
    };
    let mut toned = Array2::zeros(padded);
    row.add(ZIP, picture, move |print| {
        Zip::from(toned.slice_mut(s![1..-1, 3..-3])).and(picture).par_for_each(tone);
        repeat_edges(&mut toned);
        let [centre, up, down, left, right] = shifted(&toned, dims);
        Zip::from(print).and(centre).and(up).and(down).and(left).and(right).par_for_each(sharpen);
    });
    measure(row);
}
