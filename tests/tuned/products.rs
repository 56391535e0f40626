//! Products whose sizes reach each route, tile and edge of a block, against a triple loop.

use fastrand::Rng;
use fusemat::prelude::*;
use fusemat::{Multiplies, Result};

use crate::value::{Sample, Value};

suite!(
    each_route_matches_a_loop,
    integers_of_any_size_meet_narrow_weights,
    deep_convolutions_match_a_loop
);

/// Rows, inner length and columns.
const SIZES: [[usize; 3]; 17] = [
    [1, 800, 150],
    [2, 90, 131],
    [3, 5, 113],
    [4, 130, 64],
    [5, 17, 112],
    [6, 200, 37],
    [11, 110, 97],
    [13, 16, 16],
    [51, 9, 119],
    [17, 790, 18],
    [7, 3, 600],
    [1, 1, 9000],
    [2, 4200, 5],
    [150, 70, 1],
    [70, 23, 3],
    [2200, 1, 17],
    [97, 128, 257],
];

fn exact<T: Sample>((re, im): (i32, i32)) -> T {
    T::nearest(if T::FORMAT.is_some() {
        Value::Complex(re.into(), im.into())
    } else {
        Value::Int(re.into())
    })
}

fn whole_numbers<T: Sample>(random: &mut Rng, dims: (usize, usize)) -> Result<Matrix<T>> {
    Matrix::from_fn(&Cpu::new(), dims, |_, _| exact((random.i32(0..4), random.i32(-1..2))))
}

fn parts<T: Sample>(matrix: &Matrix<T>) -> Vec<(i32, i32)> {
    matrix
        .as_slice()
        .iter()
        .map(|x| x.value().parts())
        .map(|(re, im)| (re as i32, im as i32))
        .collect()
}

fn each_route_matches_a_loop(_: &Cpu) -> Result<()> {
    fn of<T: Sample + Number, U: Sample + Multiplies<T>>() -> Result<()> {
        let random = &mut Rng::with_seed(5);
        for [m, k, n] in SIZES {
            let (a, b) = (whole_numbers::<T>(random, (m, k))?, whole_numbers::<U>(random, (k, n))?);
            let (left, right) = (parts(&a), parts(&b));
            let expected = Matrix::from_fn(a.device(), (m, n), |row, col| {
                let terms = (0..k).map(|p| (left[row * k + p], right[p * n + col]));
                exact::<T>(terms.fold((0, 0), |sum, ((a, b), (c, d))| {
                    (sum.0 + a * c - b * d, sum.1 + a * d + b * c)
                }))
            })?;
            let (turned_a, turned_b, packed) =
                (a.t().expr().eval()?, b.t().expr().eval()?, b.pack()?);
            let (mut c, mut turned_c) = (expected.clone(), expected.t().expr().eval()?);
            let label = format!("{m}×{k}×{n} of {}", std::any::type_name::<(T, U)>());
            for (case, b) in [b.as_view(), turned_b.t()].into_iter().enumerate() {
                for a in [a.as_view(), turned_a.t()] {
                    turned_c.assign(T::zero())?;
                    turned_c.t_mut().assign(a.times(b))?;
                    assert!(
                        a.times(b).eval()? == expected && turned_c.t().expr().eval()? == expected,
                        "{label}, {case}"
                    );
                }
                c.update(|c| c - a.times(b) + &expected)?;
                assert!(c == expected, "{label}, {case}, with a tail");
            }
            c.update(|c| c - turned_a.t().times(&packed) + &expected)?;
            assert!(c == expected && a.times(&packed).eval()? == expected, "{label}, packed");
        }
        Ok(())
    }
    of::<f32, f32>()?;
    of::<f64, f64>()?;
    of::<i32, i8>()?;
    #[cfg(feature = "half")]
    of::<f16, f16>()?;
    #[cfg(feature = "complex")]
    of::<Complex<f32>, Complex<f32>>()?;
    Ok(())
}

/// Many rows take two terms at a time, in halves of 16 bits. Only the last group of rows has high halves.
fn integers_of_any_size_meet_narrow_weights(cpu: &Cpu) -> Result<()> {
    let (random, [m, k, n]) = (&mut Rng::with_seed(8), [55, 771, 19]);
    let edges = [i32::MIN, i32::MAX, -32769, 32768, 65535, -65536];
    let a = Matrix::from_fn(cpu, (m, k), |row, col| match row {
        0 => -32768,
        1..48 => random.i32(-32768..32768),
        _ => *edges.get(col).unwrap_or(&random.i32(..)),
    })?;
    let b = Matrix::from_fn(cpu, (k, n), |_, col| if col == 0 { i8::MIN } else { random.i8(..) })?;
    let expected = |weight: fn(i8) -> i32| {
        let term = |row, col, at| a[(row, at)].wrapping_mul(weight(b[(at, col)]));
        Matrix::from_fn(cpu, (m, n), |row, col| {
            (0..k).map(|at| term(row, col, at)).fold(0, i32::wrapping_add)
        })
    };
    let signed = expected(i32::from)?;
    assert!(a.times(&b.pack()?).eval()? == signed && (a.times(&b) + 0).eval()? == signed);
    assert!(a.times(b.cast::<u8>()).eval()? == expected(|weight| (weight as u8).into())?);
    assert!(a.cast::<u16>().matmul(b.cast::<u16>())? == signed.cast::<u16>().eval()?);
    Ok(())
}

/// Several blocks deep and wide, and with images that share panels.
fn deep_convolutions_match_a_loop(cpu: &Cpu) -> Result<()> {
    let random = &mut Rng::with_seed(6);
    for (count, channels, side, taps, stride) in
        [(3, 87, 7, 3, 1), (2, 45, 13, 3, 2), (1, 2, 33, 5, 1), (1, 1, 31, 29, 1)]
    {
        let images = whole_numbers::<f32>(random, (count * channels, side * side))?
            .reshape((count, channels, side, side))?;
        let filters = whole_numbers::<f32>(random, (3 * channels, taps * taps))?
            .reshape((3, channels, taps, taps))?;
        let out = (side + 2 - taps) / stride + 1;
        let expected = Matrix::from_fn(cpu, (count, 3, out, out), |row, x| {
            let term = |at: usize| {
                let (channel, i, j) = (at / taps / taps, at / taps % taps, at % taps);
                let [y, x] =
                    [row % out * stride + i, x * stride + j].map(|place| place.wrapping_sub(1));
                let pixel =
                    if y < side && x < side { images[(row / out / 3, channel, y, x)] } else { 0.0 };
                pixel * filters[(row / out % 3, channel, i, j)]
            };
            (0..channels * taps * taps).map(term).sum::<f32>()
        })?;
        assert!(
            images.conv2d(&filters, Conv::new().stride(stride, stride).padding(1, 1))? == expected,
            "{side}"
        );
    }
    Ok(())
}

#[test]
fn products_have_the_same_bits_for_any_thread_count() {
    let (random, cpu) = (&mut Rng::with_seed(7), Cpu::new());
    for [m, k, n] in [[100, 800, 70], [2, 800, 900], [600, 800, 2], [30, 40, 1100]] {
        let [a, b] = [(m, k), (k, n)]
            .map(|dims| Matrix::from_fn(&cpu, dims, |_, _| random.f32() - 0.5).unwrap());
        let (turned, packed) = (b.t().expr().eval().unwrap(), b.pack().unwrap());
        let results = [1, 2, 5].map(|threads| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            pool.install(|| {
                [a.matmul(&b), a.matmul(turned.t()), (a.times(&packed) + 1.0).eval()]
                    .map(Result::unwrap)
            })
        });
        assert!(results[0] == results[1] && results[0] == results[2], "{m}×{k}×{n}");
    }
}
