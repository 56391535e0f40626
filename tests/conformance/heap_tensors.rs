//! Tensors of dynamic shape, on the devices that have a heap.

use fusemat::prelude::*;
use fusemat::{ErrorKind, Result};

suite!(
    the_tour_of_ranks,
    parts_are_joined_into_new_tensors,
    large_tensors_in_several_layouts,
    per_row_takes_long_rows_and_many_rows
);

fn the_tour_of_ranks<D: Backend>(device: &D) -> Result<()> {
    let (dev, values): (D, Vec<f32>) = (device.clone(), (0..24u8).map(f32::from).collect());
    let mut x = Matrix::from_slice(&dev, (2, 3, 4), &values)?;
    let k = Matrix::<f32, Stack, Dim3<2, 3, 4>>::zeros(&Stack, (Const, Const, Const))?;
    let bias = Matrix::<f32, _, _>::ones(&dev, (4,))?;
    assert_eq!((x.shape(), x.dims()), ((2, 3, 4), (6, 4)));
    assert_eq!(size_of_val(&k), 96);

    x += bias.broadcast(x.shape())?;
    let part = x.slice((.., 1.., ..2))?;
    let odd = x.flip(2)?.step_axis(1, 2)?;
    let plane = x.index_axis(0, 1)?;
    let turned = (x.permute([2, 0, 1])? * 2.0).eval()?;
    assert_eq!(part.to_vec()?, [5.0, 6.0, 9.0, 10.0, 17.0, 18.0, 21.0, 22.0]);
    assert_eq!(odd.to_vec()?[..8], [4.0, 3.0, 2.0, 1.0, 12.0, 11.0, 10.0, 9.0]);
    assert_eq!((plane.shape(), plane.trace()?), ((3, 4), 13.0 + 18.0 + 23.0));
    assert_eq!((turned.shape(), &turned.to_vec()?[..4]), ((4, 2, 3), &[2.0, 10.0, 18.0, 26.0][..]));
    x.slice_mut((.., ..1, ..))?.assign(0.0)?;
    x.copy_within((.., 1.., ..), (.., ..2, ..))?;
    assert_eq!(x.index_axis(2, 0)?.to_vec()?, [5.0, 9.0, 9.0, 17.0, 21.0, 21.0]);

    let means = x.along([0, 2]).mean()?;
    let p = x.rowwise().softmax()?;
    let scores = x.batch_matmul(x.permute([0, 2, 1])?)?;
    assert_eq!((means.shape(), means.to_vec()?), ((1, 3, 1), vec![12.5, 16.5, 16.5]));
    assert!((p.index_axis(2, 3)? - 0.643_914_3).norm_max()? < 1e-6);
    assert_eq!((scores.shape(), scores.to_vec()?[1]), ((2, 3, 3), 45.0 + 60.0 + 77.0 + 96.0));
    assert_eq!(x.batch_matmul(bias.as_view().reshape((4, 1))?)?.to_vec()?[..2], [26.0, 42.0]);
    Ok(())
}

fn parts_are_joined_into_new_tensors<D: Backend>(device: &D) -> Result<()> {
    let a = Matrix::from_slice(device, (2, 2), &[1.0f32, 2.0, 3.0, 4.0])?;
    let stacked = Matrix::stack(2, &[a.as_view(), a.t()])?;
    assert_eq!(
        (stacked.shape(), stacked.to_vec()?),
        ((2, 2, 2), vec![1.0, 1.0, 2.0, 3.0, 3.0, 2.0, 4.0, 4.0])
    );
    let longer = Matrix::concatenate(1, &[stacked.slice((.., 1.., ..))?, stacked.as_view()])?;
    let picked = longer.gather_axis(1, &Indices::new(device, 1, &[0], 3)?)?;
    assert_eq!((longer.shape(), picked.to_vec()?), ((2, 3, 2), vec![2.0, 3.0, 4.0, 4.0]));
    assert_eq!(Matrix::concatenate(0, &[a.as_view()][..0]).unwrap_err().kind(), ErrorKind::Empty);
    assert_eq!(Matrix::stack(3, &[a.as_view()]).unwrap_err().kind(), ErrorKind::OutOfRange);
    Ok(())
}

/// These are shared between threads, or between the groups of a GPU.
fn large_tensors_in_several_layouts<D: Backend>(device: &D) -> Result<()> {
    let value = |n: usize, c: usize, h: usize, w: usize| ((n * 7 + c * 5 + h * 3 + w) % 11) as f32;
    for shape @ (batch, channels, height, width) in [(2, 3, 190, 201), (5, 66, 23, 29)] {
        let x = Matrix::from_index_fn(device, shape, |(n, c, h, w)| value(n, c, h, w))?;
        let last = Matrix::from_index_fn(
            &Cpu::new(),
            (batch, height, width, channels),
            |(n, h, w, c)| value(n, c, h, w),
        )?;
        let turned = x.permute([0, 2, 3, 1])?.eval()?;
        assert!(turned.to_vec()? == last.as_slice());
        assert!(turned.permute([0, 3, 1, 2])?.to_vec()? == x.to_vec()?);

        let (mut sums, mut gram) = (vec![0.0; channels], vec![0.0; batch * channels]);
        for (number, pixel) in last.rows().enumerate() {
            for (c, value) in pixel.iter().enumerate() {
                sums[c] += value;
                gram[number / (height * width) * channels + c] += value * pixel[1];
            }
        }
        assert_eq!(x.along([0, 2, 3]).sum()?.to_vec()?, sums);
        assert_eq!(turned.flip(1)?.along([0, 1, 2]).sum()?.to_vec()?, sums);
        let planes = x.as_view().reshape((batch, channels, height * width))?;
        assert_eq!(
            planes.batch_matmul(planes.permute([0, 2, 1])?)?.index_axis(1, 1)?.to_vec()?,
            gram
        );
    }
    Ok(())
}

fn per_row_takes_long_rows_and_many_rows<D: Backend>(device: &D) -> Result<()> {
    for (rows, cols) in [(1, 150_001), (3, 40_000), (130, 769), (20_011, 3), (2_000, 33)] {
        let mut random = fastrand::Rng::with_seed(cols as u64);
        let values: Vec<f32> = (0..rows * cols).map(|_| random.f32() + 0.5).collect();
        let stored = Matrix::from_slice(device, (rows, cols), &values)?;
        let turned = stored.t().eval()?;
        for x in [stored.as_view(), turned.t()] {
            let share = x / x.per_row().sum();
            let fused = (share - (share * share).per_row().max()).eval()?.to_vec()?;

            let sums = x.rowwise().sum()?;
            let share = x / sums.broadcast(x.shape())?;
            let most = (share * share).rowwise().max()?;
            assert!(
                fused == (share - most.broadcast(x.shape())?).eval()?.to_vec()?,
                "{rows}×{cols}"
            );

            for (got, line) in fused.chunks(cols).zip(values.chunks(cols)) {
                let sum: f64 = line.iter().map(|&x| f64::from(x)).sum();
                let shares = || line.iter().map(|&x| f64::from(x) / sum);
                let most = shares().fold(0.0, f64::max).powi(2);
                let close =
                    |(share, &got): (f64, &f32)| (share - most - f64::from(got)).abs() * sum < 2e-6;
                assert!(shares().zip(got).all(close), "{rows}×{cols}");
            }
        }
    }
    Ok(())
}
