//! Each slope, against differences.

use fusemat::Result;
use fusemat::prelude::*;

use crate::check::{Flat, Input, cases, check, flat, is_sampled};

const fn any(rows: usize, cols: usize) -> Input {
    ((rows, cols), -2.0..2.0)
}

struct Blend;

// SAFETY: the C only does arithmetic on its operands.
unsafe impl Custom<3> for Blend {
    type Elem = f64;
    const C: &str = "a * a * c + b * (1 - c)";
    const C_SLOPES: Option<[&str; 3]> = Some(["2 * a * c", "1 - c", "a * a - b"]);

    fn apply([a, b, c]: [f64; 3]) -> f64 {
        a * a * c + b * (1.0 - c)
    }

    fn slopes([a, b, c]: [f64; 3]) -> Option<[f64; 3]> {
        Some([2.0 * a * c, 1.0 - c, a * a - b])
    }
}

pub fn functions<D: Backend>(tape: &Tape<D>) -> Result<()> {
    macro_rules! unary {
        ($range:expr => $($name:ident)*) => {
            cases!(tape, 30, [((3, 7), $range)], |[x]| $(x.$name().eval();)*)
        };
    }
    unary!(-3.0..3.0 => gelu exp exp2 exp_m1 cbrt recip sin cos atan sinh cosh tanh asinh erf relu sigmoid silu
        softplus abs norm_sqr conj re im arg floor ceil trunc round signum erfc);
    unary!(-0.9..0.9 => asin acos atanh tan ln_1p);
    unary!(1.1..9.0 => sqrt rsqrt ln log2 log10 acosh);
    cases!(tape, 8, [((3, 7), 0.2..3.0), any(3, 7), any(3, 7)], |[p, x, y]|
        (&*x + &*y).map3(Blend, &*x, &*p).eval();
        (&*x - &*y).eval();
        (&*x * &*y).eval();
        (&*x / &*p).eval();
        (&*x % &*p).eval();
        (-&*x).eval();
        x.scale(&*y).eval();
        x.mul_add(&*y, &*p).eval();
        p.powf(&*x).eval();
        x.powf(3.0).eval();
        (x.powi(0) + x.powi(1) + x.powi(4) + p.powi(-3) + (&*x * 0.5).powi(9)).eval();
        x.hypot(&*y).eval();
        x.atan2(&*y).eval();
        x.copysign(&*y).eval();
        minimum(&*x, &*y).eval();
        maximum(&*x, &*y).eval();
        x.clamp(&*y, &*p).eval();
        (&*x * 1e3).sin().eval().map(|y| y * 1e-3);
    );
    Ok(())
}

/// The derivatives that are functions of their own, in one statement, so that each sample has them.
pub fn activations<D: Backend>(tape: &Tape<D>) -> Result<()> {
    cases!(tape, 1, [((3, 7), 0.2..3.0), any(3, 7)], |[p, x]|
        (x.sigmoid() + x.silu() + x.tanh() + x.erf() + x.gelu() + p.powf(&*x)).eval();
    );
    Ok(())
}

pub fn statements<D: Backend>(tape: &Tape<D>) -> Result<()> {
    cases!(tape, 6, [any(5, 6), any(5, 6), any(1, 6), any(5, 1)], |[x, y, row, col]|
        {
            let centred = &*x - x.per_row().mean();
            let scale = ((centred * centred).per_row().mean() + 1e-5).sqrt().recip();
            (centred * scale * row.broadcast((5, 6))? + col.broadcast((5, 6))?).eval()
        };
        select(x.greater(&*y), &*x * &*y, y.exp()).eval();
        if_positive(&*x, &*y, 2.0).eval();
        x.exp().bind(|e| (e + &*y).bind(|s| s * e / (e + 1.0)) - e.per_row().max()).eval();
        (&*x * row.broadcast((5, 6))?.per_row().sum() * col.broadcast((5, 6))?.per_row().sum()).eval();
        (&*x * col_index(tape, (5, 6)).equal(y.per_row().argmax()).cast::<f64>()).eval();
        {
            let (mut a, mut b) = (x.clone(), y.clone());
            (&mut a, &mut b).update(|a, b| (a * b, b.sin() + a))?;
            (&a * &b).eval()
        };
        (&*x * Random::new(3).uniform::<f64, _, _>(tape, (5, 6)).less(0.5).cast::<f64>()).eval();
        (&*x * x.per_row().dot(&*y) / x.greater(-3.0).per_row().sum().cast::<f64>()).eval();
        (x.tril(1) * y.triu(-1)).eval();
        (&*x * &*x + y.cast::<i32>().cast::<f64>()).eval();
        // More operands than one of the backward pass's formulas takes.
        {
            let at = |index: usize| x.view(index / 6..=index / 6, index % 6..=index % 6).unwrap();
            macro_rules! product { ($($index:literal)*) => { at(0).sin() $(* (at($index) * 0.1 + 1.0))* } }
            product!(1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22).eval()
        };
    );
    // Large enough for what varies only along the rows to be stored.
    cases!(tape, 1, [any(300, 70), any(300, 1)], |[x, col]|
        (&*x * col.broadcast((300, 70))?.exp() / (x.per_row().variance(0) + 1.0).sqrt()).eval();
    );
    Ok(())
}

pub fn reductions<D: Backend>(tape: &Tape<D>) -> Result<()> {
    let all: &[&[usize]] = &[&[0, 2], &[2], &[0], &[1], &[0, 1, 2], &[]];
    for &axes in &all[..if is_sampled::<D>() { 1 } else { all.len() }] {
        let cube = |x: &Flat<D>| x.clone().reshape((2, 3, 4));
        let ddof = usize::from(!axes.is_empty());
        cases!(tape, 5, [any(6, 4), any(6, 4)], |[x, y]|
            cube(x)?.along(axes).std(ddof);
            cube(x)?.along(axes).sum();
            cube(x)?.along(axes).mean();
            cube(x)?.along(axes).product();
            cube(x)?.along(axes).variance(ddof);
            cube(x)?.along(axes).softmax();
            cube(x)?.along(axes).min();
            cube(x)?.along(axes).max();
            cube(x)?.along(axes).norm_l1();
            cube(x)?.along(axes).norm_l2();
            cube(x)?.along(axes).cumsum();
            cube(x)?.along(axes).norm_max();
            cube(x)?.along(axes).dot(&cube(y)?);
            cube(x)?.along(axes).log_softmax();
            (&cube(x)? * &cube(y)?).along(axes).log_softmax();
        );
    }
    cases!(tape, 9, [any(6, 4), any(1, 4)], |[x, row]|
        (&*x * row.broadcast((6, 4))?).rowwise().softmax();
        row.broadcast((6, 4))?.colwise().cumsum();
        row.broadcast((6, 4))?.rowwise().softmax();
        row.broadcast((6, 4))?.colwise().product();
        x.t().colwise().mean();
        x.view(..1, ..2)?.broadcast((2, 2, 2, 2, 2, 2))?.exp().eval()?.permute([5, 4, 3, 2, 1, 0])?.along([0; 0]).cumsum();
        (x.per_row().product() + x.per_row().std(1) + x.per_row().norm_l2() + x.per_row().min()).eval();
        x.trace_into(row.view_mut(.., 1..2)?).map(|()| row.clone());
    );
    Ok(())
}

pub fn views_and_copies<D: Backend>(tape: &Tape<D>) -> Result<()> {
    let picks = &Indices::new(tape, 9, &[3, 0, 3, 3, 1, 3, 0, 3, 3], 4)?;
    cases!(tape, 6, [any(4, 6), any(9, 6), any(1, 24)], |[x, y, line]|
        (&x.gather_rows(picks)? * &*y).eval();
        (x.view(..3, ..5)? * x.view(1.., 1..)?).eval();
        (x.view(.., ..4)?.t().flip(0)? * x.view(.., 2..)?).eval();
        (x.step_by(2, 3)? * x.diagonal().view(..2, ..)?.broadcast((2, 2))?).eval();
        line.frames(7, 3)?.exp().eval();
        line.flip(1)?.frames(20, 1)?.eval();
        x.scatter_rows(picks, &*y).and_then(|()| x.sin().eval());
        line.as_view().reshape((2, 3, 4))?.permute([2, 0, 1])?.index_axis(1, 1)?.sin().eval();
        x.gather_axis(1, picks);
        x.row(1)?.broadcast((4, 6))?.gather_rows(picks);
        line.frames(6, 2)?.gather_rows(picks);
        line.frames(9, 1)?.gather_axis(1, picks);
        x.col(1)?.broadcast((4, 3))?.gather_rows(picks);
        x.t_mut().scatter_axis(1, picks, y.t()).and_then(|()| x.sin().eval());
        Matrix::concatenate(0, &[x.as_view(), y.as_view(), x.flip(1)?]);
        Matrix::stack(1, &[x.as_view(), y.view(2..6, ..)?]);
        Matrix::hstack(tape, (4, 12), &[x.as_view(), x.as_view()]);
        Matrix::from_diagonal((4, 4), x.col(2)?);
        y.copy_within((1.., ..), (..8, ..)).and_then(|()| y.sin().eval());
        y.view_mut(..4, ..)?.copy_from(x.as_view()).and_then(|()| y.sin().eval());
        x.row(0)?.outer(y.col(1)?);
    );
    Ok(())
}

pub fn order<D: Backend>(tape: &Tape<D>) -> Result<()> {
    let picks = &Indices::new(tape, 5, &[3, 0, 3, 3, 1], 4)?;
    cases!(tape, 4, [any(4, 6), any(5, 6)], |[x, y]|
        x.view(1.., ..)?.rowwise().top_k(2).map(|top| top.0);
        x.sin().colwise().sort();
        x.along([0, 1]).sort();
        x.colwise().top_k(3).and_then(|(best, places)| (&best * places.cast::<f64>()).eval());
        x.scatter_add_rows(picks, &*y).and_then(|()| x.sin().eval());
        x.view_mut(.., 1..3)?.scatter_add_rows(picks, y.col(0)?.broadcast((5, 2))?).and_then(|()| x.sin().eval());
        x.rowwise().sort_into(y.view_mut(1.., ..)?.flip_mut(1)?).and_then(|()| y.sin().eval());
        x.gather_rows(&Indices::from_matrix(&y.view(..4, ..)?.colwise().argsort()?, 4)?);
        x.t().compress(x.t().greater(0.0));
        x.rowwise().median();
        x.colwise().quantile(0.3);
    );
    Ok(())
}

pub fn products<D: Backend>(tape: &Tape<D>) -> Result<()> {
    cases!(tape, 6, [any(6, 4), any(4, 5), any(6, 5), any(1, 5)], |[x, w, y, bias]|
        ((&*x - x.per_row().mean()).times(&w.pack()?) + bias.broadcast((6, 5))?).tanh().eval();
        x.matmul(&*w);
        x.t().matmul(&*x);
        y.gemm(0.5, x.flip(0)?, &*w, -2.0).map(|()| y.clone());
        x.row(1)?.broadcast((3, 4))?.matmul(bias.frames(2, 1)?);
        y.try_add_assign(x.times(&*w)).map(|y| y.clone());
        x.as_view().reshape((2, 3, 4))?.batch_matmul(x.as_view().reshape((2, 4, 3))?);
        x.as_view().reshape((2, 3, 4))?.permute([1, 0, 2])?.batch_matmul(&*w);
        x.as_view().reshape((2, 1, 3, 4))?.batch_matmul(x.as_view().reshape((3, 4, 2))?);
        x.as_view().reshape((2, 3, 4))?.permute([1, 0, 2])?.times(&*w).sin().eval();
        { let p = x.times(&*w); (p * p - p.per_row().max()).eval() };
        x.times(&*w).dot_into(&*y, bias.view_mut(.., ..1)?).map(|()| bias.clone());
        x.times(&*w).rowwise().log_softmax();
        (x.times(&*w).silu() * x.sin().times(w.cos())).eval();
        { let p = x.times(&*w); (p.tanh().times(y.t().times(&*y) * 0.1) + p).eval() };
        x.times(&*w - w.per_row().mean()).rowwise().cross_entropy(&Indices::new(tape, 6, &[0, 4, 2, 2, 1, 3], 5)?);
        (y.per_row().logsumexp() * &*y).colwise().logsumexp();
        bias.broadcast((6, 5))?.rowwise().cross_entropy(&Indices::new(tape, 6, &[0, 4, 2, 2, 1, 3], 5)?);
        // One matrix is all three operands, and their views overlap.
        x.attention(x.view(1.., ..)?, x.view(..5, 1..)?, Attention::new().causal());
        (x.view(.., ..0)?.times(w.view(..0, ..)?).exp() * &*y).eval();
        // The factors are overwritten before the slopes compute the product again.
        {
            let result = x.sin().times(&*w).tanh().eval();
            x.assign(0.0)?;
            w.row_mut(1)?.assign(1.0)?;
            result
        };
    );
    cases!(tape, 1, [any(12, 12), any(6, 12)], |[w, x]| w.batch_matmul(x.as_view().reshape((2, 3, 12, 1))?););
    Ok(())
}

pub fn windows<D: Backend>(tape: &Tape<D>) -> Result<()> {
    let images = |x: &Flat<D>| x.clone().reshape((2, 4, 7, 6));
    let plain = Conv::new();
    let all = [
        (plain.stride(2, 1).padding(1, 2).dilation(1, 2).groups(2), (6, 2, 3, 2)),
        (plain, (3, 4, 3, 3)),
        (plain.stride(2, 3).padding(4, 5).dilation(3, 2), (3, 4, 3, 3)),
        (plain.stride(3, 4), (2, 4, 1, 1)),
        (plain.groups(4).padding(3, 0), (4, 1, 2, 6)),
    ];
    for &(settings, (a, b, c, d)) in &all[..if is_sampled::<D>() { 1 } else { all.len() }] {
        check(tape, &format!("{settings:?}"), &[any(56, 6), any(a * b, c * d)], &|inputs| {
            let filters = inputs[1].as_view().reshape((a, b, c, d))?;
            flat(images(&inputs[0])?.flip(3)?.conv2d(filters.flip(0)?, settings))
        })?;
    }
    // The gradients of the second and the third compute the convolution again.
    let strided = plain.stride(2, 1).padding(1, 2).dilation(1, 2);
    cases!(tape, 2, [any(56, 6), any(18, 6)], |[x, w]|
        images(x)?.convolve(&w.as_view().reshape((3, 6, 2, 3))?.pack_filters(strided)?)?.eval();
        (&images(x)? * 0.5).convolve(&w.as_view().reshape((3, 6, 3, 2))?.pack_filters(plain)?)?.sin().eval();
        images(x)?.flip(3)?.convolve(&w.as_view().reshape((2, 6, 3, 3))?.pack_filters(plain)?)?.powi(2).eval();
    );
    cases!(tape, 4, [any(56, 6)], |[x]|
        images(x)?.max_pool2d(Pool::new(3, 3).stride(2, 2).padding(1, 1));
        images(x)?.max_pool2d(Pool::new(2, 2));
        images(x)?.avg_pool2d(Pool::new(3, 2).stride(1, 2).padding(1, 1));
        images(x)?.permute([1, 0, 3, 2])?.avg_pool2d(Pool::new(6, 7));
    );
    if is_sampled::<D>() {
        return Ok(());
    }
    // On `Cpu`, each gradient of these is a convolution.
    cases!(tape, 1, [any(48, 12), any(15, 6)], |[x, w]|
        x.as_view().reshape((4, 3, 4, 12))?.conv2d(w.as_view().reshape((5, 3, 2, 3))?, plain.padding(1, 1));
        x.as_view().reshape((4, 3, 4, 12))?.conv2d(w.as_view().reshape((5, 3, 3, 2))?, plain.padding(2, 4).dilation(1, 3));
        x.as_view().reshape((1, 3, 4, 48))?.conv2d(w.as_view().reshape((5, 3, 1, 6))?, plain.dilation(9, 2));
    );
    // Too many windows, and too many frames, for one tile of the backward pass.
    cases!(tape, 1, [any(1, 2000), any(150, 2)], |[line, w]|
        line.frames(150, 1)?.matmul(&*w);
        (line.frames(150, 1)? * w.col(0)?.t().broadcast((1851, 150))?).sin().rowwise().sum();
    );
    cases!(tape, 1, [any(120, 120), any(11, 11)], |[x, filter]|
        x.as_view().reshape((1, 1, 120, 120))?.conv2d(filter.as_view().reshape((1, 1, 11, 11))?, plain);
    );
    cases!(tape, 1, [any(3 * 72, 72), any(11, 11)], |[x, filter]|
        x.as_view().reshape((3, 1, 72, 72))?.conv2d(filter.as_view().reshape((1, 1, 11, 11))?, plain);
    );
    Ok(())
}
