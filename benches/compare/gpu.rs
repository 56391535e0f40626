//! The statements that both GPU back ends are timed on.

use fusemat::prelude::*;

use crate::measure::{Contender, batch, noise};

/// The scalar in each statement.
pub const S: f32 = -1.0;

/// Square inputs and destinations. `p` and `q` hold bytes.
pub struct Operands<D: Gpu> {
    pub y: Matrix<f32, D>,
    pub a: Matrix<f32, D>,
    pub b: Matrix<f32, D>,
    pub c: Matrix<f32, D>,
    pub q: Matrix<u8, D>,
    pub p: Matrix<u8, D>,
}

impl<D: Gpu> Operands<D> {
    pub fn new(gpu: &D, n: usize) -> Self {
        let floats = |seed, low| Matrix::from_vec(gpu, (n, n), noise(seed, n * n, low)).unwrap();
        let bytes = || (floats(2, 0.0) * 512.0).cast::<u8>().eval().unwrap();
        Self {
            y: floats(1, -0.25),
            a: floats(1, -0.25),
            b: floats(2, 0.0),
            c: floats(3, 0.5),
            q: bytes(),
            p: bytes(),
        }
    }
}

/// A statement's name, the bytes that it moves for each element, and its code.
pub type Statement<D> = (&'static str, usize, fn(&mut Operands<D>) -> fusemat::Result<()>);

pub fn statements<D: Gpu>() -> [Statement<D>; 9] {
    [
        ("y *= s", 8, |m| m.y.try_mul_assign(S).map(drop)),
        ("y = a*s + b", 12, |m| m.y.assign(&m.a * S + &m.b)),
        ("y = (a*b + c)*(a - b) + c*s + a", 16, |Operands { y, a, b, c, .. }| {
            let (a, b, c) = (&*a, &*b, &*c);
            y.assign((a * b + c) * (a - b) + c * S + a)
        }),
        ("y = 1/(exp(-a) + 1)", 8, |m| m.y.assign(1.0 / ((-&m.a).exp() + 1.0))),
        ("y = y*y - b", 12, |m| m.y.update(|y| y * y - &m.b)),
        ("y = if_positive(a, a, a*s)", 8, |m| m.y.assign(if_positive(&m.a, &m.a, &m.a * S))),
        ("q = u8(f32(p)*s + 200)", 2, |m| m.q.assign((m.p.cast::<f32>() * S + 200.0).cast::<u8>())),
        ("pitched y += a*s", 12, |m| {
            let n = m.y.dims().0 - 2;
            m.y.view_mut(1..=n, 1..=n)?.try_add_assign(m.a.view(..n, ..n)? * S).map(drop)
        }),
        ("(a*s + b).eval()", 12, |m| {
            // The peers overwrite their last result, so ours is gone too before the next is made.
            m.y = Matrix::zeros(m.a.device(), (0, 0))?;
            (&m.a * S + &m.b).eval().map(|new| m.y = new)
        }),
    ]
}

/// Enqueues `once` many times, and waits once.
pub fn queued<'a>(
    column: &'static str,
    gpu: &'a impl Gpu,
    mut once: impl FnMut() + 'a,
) -> Contender<'a> {
    batch(column, move |count| {
        (0..count).for_each(|_| once());
        gpu.sync().unwrap();
    })
}
