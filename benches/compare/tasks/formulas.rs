//! The tasks that are one or two formulas.

use std::f32::consts::FRAC_1_SQRT_2;

use candle_core::Tensor;
use fusemat::prelude::*;
use ndarray::{Array2, ArrayView1, ArrayViewMut1, Axis, Zip, s};

use crate::measure::OURS;
use crate::row::*;

/// The weights start as operand 0, the two averages as operand 1, and the gradient is operand 2.
pub fn adam(dims: Dims, measure: &mut dyn FnMut(Row<'_>)) {
    let (ours, theirs, tensors) = (
        operands(matrix::<f32>, dims),
        operands(array::<f32>, dims),
        operands(tensor::<f32>, dims),
    );
    let mut row = Row::within(1e-5);
    let [w, start, g] = &ours;
    let (mut m, mut v) = (start.clone(), start.clone());
    row.add(OURS, w, move |w| {
        let step = (w, &mut m, &mut v).update(|w, m, v| {
            let (m, v) = (m * 0.9 + g * 0.1, v * 0.999 + g * g * 0.001);
            (w - m * 0.01 / (v.sqrt() + 1e-8), m, v)
        });
        step.unwrap()
    });

    let [w, start, g] = &theirs;
    let (mut m, mut v) = (start.clone(), start.clone());
    row.add(OPERATORS, w, move |w| {
        m *= 0.9;
        m.scaled_add(0.1, g);
        v *= 0.999;
        v.scaled_add(0.001, &(g * g));
        *w -= &(&m * 0.01 / (v.sqrt() + 1e-8));
    });
    let step = |w: &mut f32, m: &mut f32, v: &mut f32, &g: &f32| {
        (*m, *v) = (*m * 0.9 + g * 0.1, *v * 0.999 + g * g * 0.001);
        *w -= *m * 0.01 / (v.sqrt() + 1e-8);
    };
    for parallel in [false, true] {
        let (mut m, mut v) = (start.clone(), start.clone());
        row.add(ZIP, w, move |w| {
            let all = Zip::from(w).and(&mut m).and(&mut v).and(g);
            if parallel { all.par_for_each(step) } else { all.for_each(step) }
        });
    }

    let [w, start, g] = &tensors;
    let (mut m, mut v) = (start.clone(), start.clone());
    row.candle(w, move |w| {
        (m, v) = ((&m * 0.9 + &(g * 0.1)?)?, (&v * 0.999 + &(g.sqr()? * 0.001)?)?);
        w - ((&m * 0.01)? / (v.sqrt()? + 1e-8)?)?
    });
    measure(row);
}

pub fn layer_norm(
    x: &Matrix<f32>,
    gain: &Matrix<f32>,
    bias: &Matrix<f32>,
    y: &mut Matrix<f32>,
) -> fusemat::Result<()> {
    let centred = x - x.per_row().mean();
    let scale = (x.per_row().variance(0) + 1e-5).sqrt().recip();
    y.assign(centred * scale * gain.broadcast(x.shape())? + bias.broadcast(x.shape())?)
}

/// Normalises each row of operand 0, with the gains of operand 2 and the biases of operand 1.
pub fn norm(dims: Dims, measure: &mut dyn FnMut(Row<'_>)) {
    let line = (1, dims.1);
    let ours = (matrix::<f32>(0, dims), matrix::<f32>(2, line), matrix::<f32>(1, line));
    let theirs = (array::<f32>(0, dims), array::<f32>(2, line), array::<f32>(1, line));
    let [gain, bias] = [2, 1].map(|operand| tensor::<f32>(operand, line).flatten_all().unwrap());
    let (x, mut row) = (tensor::<f32>(0, dims), Row::within(1e-4));

    row.add(OURS, &ours.0, |y| layer_norm(&ours.0, &ours.1, &ours.2, y).unwrap());

    let (a, gains, biases) = &theirs;
    row.add(OPERATORS, a, move |y| {
        let mean = |x: &Array2<f32>| x.mean_axis(Axis(1)).unwrap().insert_axis(Axis(1));
        let centred = a - mean(a);
        let scale = (mean(&centred.pow2()) + 1e-5).sqrt().recip();
        *y = centred * scale * gains + biases;
    });
    zip!(
        row,
        a,
        |y| Zip::from(y.rows_mut()).and(a.rows()),
        move |mut y: ArrayViewMut1<f32>, x: ArrayView1<f32>| {
            let mean = x.sum() / x.len() as f32;
            Zip::from(&mut y).and(x).for_each(|y, &x| *y = x - mean);
            let scale = (y.dot(&y) / x.len() as f32 + 1e-5).sqrt().recip();
            Zip::from(y)
                .and(gains.row(0))
                .and(biases.row(0))
                .for_each(|y, &gain, &bias| *y = *y * scale * gain + bias);
        }
    );
    row.candle(&x, |_| candle_nn::ops::layer_norm(&x, &gain, &bias, 1e-5));
    measure(row);
}

/// The prices of calls on a stock at operand 2, struck at 0.5 more than operand 1, that expire in
/// 0.75 more than operand 0. The rate is 2% and the volatility 30%.
pub fn options(dims: Dims, measure: &mut dyn FnMut(Row<'_>)) {
    const DRIFT: f32 = 0.02 + 0.3 * 0.3 / 2.0;
    fn normal<N: Node<Elem = f32>>(
        x: Expr<N, Cpu, Dims>,
    ) -> Expr<impl Node<Elem = f32>, Cpu, Dims> {
        (x * FRAC_1_SQRT_2).erf() * 0.5 + 0.5
    }
    let [t, k, s] = operands(matrix::<f32>, dims);
    let (t, k, s) = (&(t + 0.75), &(k + 0.5), &s);
    let [years, strike, stock] = operands(array::<f32>, dims);
    let (years, strike, stock) = (&(years + 0.75), &(strike + 0.5), &stock);
    let tensors = operands(tensor::<f32>, dims);
    let tensors = [(&tensors[0] + 0.75).unwrap(), (&tensors[1] + 0.5).unwrap(), tensors[2].clone()];
    let mut row = Row::within(1e-5);

    row.add(OURS, s, |y| {
        // One statement with `bind` is a longer chain of dependent instructions, and slower.
        y.assign(((s / k).ln() + t * DRIFT) / (t.sqrt() * 0.3)).unwrap();
        y.update(|d| s * normal(d) - k * (t * -0.02).exp() * normal(d - t.sqrt() * 0.3)).unwrap();
    });
    let normal = |x: f32| libm::erff(x * FRAC_1_SQRT_2) * 0.5 + 0.5;
    row.add(OPERATORS, stock, move |y| {
        let spread = years.sqrt() * 0.3;
        let d = ((stock / strike).mapv_into(f32::ln) + years * DRIFT) / &spread;
        let discounted = (years * -0.02).mapv_into(f32::exp) * strike;
        *y = d.mapv(normal) * stock - (d - spread).mapv_into(normal) * discounted;
    });
    zip!(row, stock, |y| Zip::from(y).and(years).and(strike).and(stock), move |y, &t, &k, &s| {
        let d = ((s / k).ln() + t * DRIFT) / (t.sqrt() * 0.3);
        *y = s * normal(d) - k * (t * -0.02).exp() * normal(d - t.sqrt() * 0.3);
    });
    let [t, k, s] = &tensors;
    row.candle(s, move |_| {
        let normal = |x: &Tensor| (x * f64::from(FRAC_1_SQRT_2))?.erf()?.affine(0.5, 0.5);
        let spread = (t.sqrt()? * 0.3)?;
        let d = (((s / k)?.log()? + (t * f64::from(DRIFT))?)? / &spread)?;
        (s * normal(&d)?)? - ((k * (t * -0.02)?.exp()?)? * normal(&(d - spread)?)?)?
    });
    measure(row);
}

/// The mean of each inner element's four neighbours in operand 0.
pub fn stencil(dims: Dims, measure: &mut dyn FnMut(Row<'_>)) {
    let (x, a, p) = (&matrix::<f32>(0, dims), &array::<f32>(0, dims), &tensor::<f32>(0, dims));
    let (inner @ (rows, cols), mut row) = ((dims.0 - 2, dims.1 - 2), Row::within(1e-5));
    let at = move |row, col| x.block((row, col), inner).unwrap();
    row.add(OURS, &matrix(0, inner), move |y| {
        y.assign((at(0, 1) + at(2, 1) + at(1, 0) + at(1, 2)) * 0.25).unwrap()
    });

    let (at, y) = (
        move |row: usize, col: usize| a.slice(s![row..row + rows, col..col + cols]),
        &array(0, inner),
    );
    row.add(OPERATORS, y, move |y| *y = (&at(0, 1) + &at(2, 1) + at(1, 0) + at(1, 2)) * 0.25);
    zip!(
        row,
        y,
        |y| Zip::from(y).and(at(0, 1)).and(at(2, 1)).and(at(1, 0)).and(at(1, 2)),
        |y, a, b, c, d| *y = (a + b + c + d) * 0.25
    );

    let at = move |row, col| p.narrow(0, row, rows)?.narrow(1, col, cols);
    row.candle(p, move |_| (((at(0, 1)? + at(2, 1)?)? + at(1, 0)?)? + at(1, 2)?)? * 0.25);
    measure(row);
}
