//! Convolution and pooling of images whose channels come last, against loops on small whole numbers.

use fastrand::Rng;
use fusemat::prelude::*;
use fusemat::{ErrorKind, Result};

suite!(
    convolve_matches_a_loop,
    a_convolution_has_any_images_and_any_epilogue,
    an_infinite_weight_meets_the_padding,
    channels_last_views_are_pooled,
    what_convolve_cannot_compute_is_refused,
);

type Four = (usize, usize, usize, usize);
const FIRST: [usize; 4] = [0, 3, 1, 2];

#[derive(Clone, Copy, Debug)]
struct Case {
    /// Images, rows, columns and channels.
    images: Four,
    outputs: usize,
    taps: [usize; 2],
    stride: [usize; 2],
    padding: [usize; 2],
    dilation: [usize; 2],
}

const PLAIN: Case = Case {
    images: (2, 7, 7, 3),
    outputs: 19,
    taps: [3; 2],
    stride: [1; 2],
    padding: [1; 2],
    dilation: [1; 2],
};

fn whole_numbers((a, b, c, d): Four, seed: u64) -> Vec<f32> {
    let mut random = Rng::with_seed(seed);
    (0..a * b * c * d).map(|_| random.i8(-2..=2).into()).collect()
}

impl Case {
    fn settings(&self) -> Conv {
        let Self { stride, padding, dilation, .. } = *self;
        Conv::new()
            .stride(stride[0], stride[1])
            .padding(padding[0], padding[1])
            .dilation(dilation[0], dilation[1])
    }

    fn filters(&self) -> Four {
        (self.outputs, self.images.3, self.taps[0], self.taps[1])
    }

    fn maps(&self) -> Option<Four> {
        let count = |axis: usize, len: usize| {
            let reach = (self.taps[axis] - 1) * self.dilation[axis] + 1;
            Some((len + 2 * self.padding[axis]).checked_sub(reach)? / self.stride[axis] + 1)
        };
        Some((self.images.0, count(0, self.images.1)?, count(1, self.images.2)?, self.outputs))
    }

    fn operands<T: Float, D: Backend>(&self, device: &D) -> Result<[Matrix<T, D, Four>; 2]> {
        let made = |shape, seed| {
            let values = whole_numbers(shape, seed).into_iter().map(|value| T::lit(value.into()));
            Matrix::from_vec(device, shape, values.collect())
        };
        Ok([made(self.images, 1)?, made(self.filters(), 2)?])
    }

    fn expected(&self) -> Vec<f32> {
        let ((count, rows, cols, outputs), (_, height, width, channels)) =
            (self.maps().unwrap(), self.images);
        let (images, filters) = (whole_numbers(self.images, 1), whole_numbers(self.filters(), 2));
        let (taps, mut maps) =
            (self.taps[0] * self.taps[1], vec![0.0; count * rows * cols * outputs]);
        for (window, sums) in maps.chunks_mut(outputs).enumerate() {
            for tap in 0..taps {
                let place = |axis: usize, at: usize, tap: usize| {
                    (at * self.stride[axis] + tap * self.dilation[axis])
                        .wrapping_sub(self.padding[axis])
                };
                let y = place(0, window / cols % rows, tap / self.taps[1]);
                let x = place(1, window % cols, tap % self.taps[1]);
                for channel in (0..channels).filter(|_| y < height && x < width) {
                    let pixel = images
                        [((window / cols / rows * height + y) * width + x) * channels + channel];
                    for (output, sum) in sums.iter_mut().enumerate() {
                        *sum += pixel * filters[(output * channels + channel) * taps + tap];
                    }
                }
            }
        }
        maps
    }

    fn check<T: Float, D: Backend>(&self, device: &D) -> Result<()> {
        let [images, filters] = self.operands::<T, D>(device)?;
        let expected = Vec::from_iter(self.expected().into_iter().map(|sum| T::lit(sum.into())));
        let mut maps = images.convolve(&filters.pack_filters(self.settings())?)?.eval()?;
        assert!(maps.shape() == self.maps().unwrap() && maps.to_vec()? == expected, "{self:?}");
        if is_cpu::<D>() {
            maps.assign(T::lit(9.0))?;
            images.permute(FIRST)?.conv2d_into(
                &filters,
                self.settings(),
                maps.permute_mut(FIRST)?,
            )?;
            assert!(maps.to_vec()? == expected, "into a view: {self:?}");
            let maps = images.permute(FIRST)?.conv2d(&filters, self.settings())?;
            assert!(maps.permute([0, 2, 3, 1])?.to_vec()? == expected, "into new maps: {self:?}");
        }
        Ok(())
    }
}

fn is_cpu<D: Backend>() -> bool {
    std::any::type_name::<D>().ends_with("Cpu")
}

fn convolve_matches_a_loop<D: Backend>(device: &D) -> Result<()> {
    let (random, is_all) =
        (&mut Rng::with_seed(30), is_cpu::<D>() || std::env::var_os("FUSEMAT_TEST_FULL").is_some());
    for _ in 0..if is_all { 60 } else { 8 } {
        let [count, channels, outputs] = [3, 5, 40].map(|most| random.usize(1..=most));
        let [image, taps, stride, padding, dilation] = [1..12, 1..5, 1..4, 0..4, 1..3]
            .map(|range| [(); 2].map(|()| random.usize(range.clone())));
        let case = Case {
            images: (count, image[0], image[1], channels),
            outputs,
            taps,
            stride,
            padding,
            dilation,
        };
        case.maps().map_or(Ok(()), |_| case.check::<f32, D>(device))?;
    }
    // On `Cpu` these have two blocks of terms, several of columns, several bands, and rows longer than a band.
    Case { images: (1, 4, 5, 90), outputs: 80, ..PLAIN }.check::<f32, D>(device)?;
    Case { images: (1, 19, 30, 2), outputs: 4, ..PLAIN }.check::<f32, D>(device)?;
    Case { images: (1, 2, 300, 1), outputs: 3, ..PLAIN }.check::<f32, D>(device)?;
    if is_all {
        Case { images: (1, 5, 5, 2), outputs: 150, ..PLAIN }.check::<f32, D>(device)?;
        PLAIN.check::<f64, D>(device)?;
        #[cfg(feature = "half")]
        PLAIN.check::<bf16, D>(device)?;
    }
    Ok(())
}

fn a_convolution_has_any_images_and_any_epilogue<D: Backend>(device: &D) -> Result<()> {
    let ([images, filters], sums) = (PLAIN.operands::<f32, D>(device)?, PLAIN.expected());
    let (filters, shape) = (filters.pack_filters(PLAIN.settings())?, PLAIN.maps().unwrap());
    let (bias, old) = (arange(device, (19,), -9.0, 1.0).eval()?, whole_numbers(shape, 3));
    let mut maps = Matrix::from_slice(device, shape, &old)?;
    let (halved, bias) = ((&images * 0.5).convolve(&filters)?, bias.broadcast(shape)?);
    maps.update(|maps| (maps + halved * 2.0 + bias).relu())?;
    let each = sums.iter().zip(&old).enumerate();
    let expected = each.map(|(at, (sum, old))| (old + sum + (at % 19) as f32 - 9.0).max(0.0));
    assert_eq!(maps.to_vec()?, Vec::from_iter(expected));

    let first = images.permute(FIRST)?.eval()?;
    assert_eq!(first.permute([0, 2, 3, 1])?.convolve(&filters)?.sum()?, sums.iter().sum::<f32>());
    let second = first.slice((1.., .., .., ..))?.permute([0, 2, 3, 1])?;
    assert_eq!(second.convolve(&filters)?.eval()?.to_vec()?, sums[sums.len() / 2..]);
    Ok(())
}

fn an_infinite_weight_meets_the_padding<D: Backend>(device: &D) -> Result<()> {
    let filter =
        Matrix::from_fn(
            device,
            (3, 1, 3, 1),
            |row, _| if row % 3 == 0 { f32::INFINITY } else { 1.0 },
        )?;
    let (image, settings) =
        (Matrix::<f32, D, _>::ones(device, (1, 2, 8, 1))?, Conv::new().padding(1, 0));
    let expected = format!("{:?}", [[f32::NAN; 24], [f32::INFINITY; 24]].concat());
    let mut maps = image.convolve(&filter.pack_filters(settings)?)?.eval()?;
    assert_eq!(format!("{:?}", maps.to_vec()?), expected);
    image.permute(FIRST)?.conv2d_into(&filter, settings, maps.permute_mut(FIRST)?)?;
    assert_eq!(format!("{:?}", maps.to_vec()?), expected);
    Ok(())
}

fn channels_last_views_are_pooled<D: Backend>(device: &D) -> Result<()> {
    let (shape, pool) = ((2, 5, 6, 11), Pool::new(3, 2).stride(2, 1).padding(1, 1));
    let mut values = whole_numbers(shape, 4);
    values[100] = f32::NAN;
    let (images, mut maps) =
        (Matrix::from_slice(device, shape, &values)?, Matrix::zeros(device, (2, 3, 7, 11))?);
    images.permute(FIRST)?.max_pool2d_into(pool, maps.permute_mut(FIRST)?)?;
    let greatest = |at: usize| {
        let (image, y, x) = (at / 231, at / 77 % 3, at / 11 % 7);
        let rows = (2 * y).saturating_sub(1)..(2 * y + 2).min(5);
        let pixels = rows.flat_map(|y| {
            (x.saturating_sub(1)..(x + 1).min(6)).map(move |x| (image * 5 + y) * 6 + x)
        });
        pixels.map(|pixel| values[pixel * 11 + at % 11]).max_by(f32::total_cmp).unwrap()
    };
    assert_eq!(
        format!("{:?}", maps.to_vec()?),
        format!("{:?}", Vec::from_iter((0..462).map(greatest)))
    );
    Ok(())
}

fn what_convolve_cannot_compute_is_refused<D: Backend>(device: &D) -> Result<()> {
    #[track_caller]
    fn refused<R>(result: Result<R>, kind: ErrorKind, words: &str) {
        let Err(error) = result else { panic!("it was not refused") };
        assert!(error.kind() == kind && error.to_string().contains(words), "{error:?}");
    }
    let [images, weights] = PLAIN.operands::<f32, D>(device)?;
    let with = |settings| weights.pack_filters(settings);
    let (filters, part) =
        (with(Conv::new())?, |count, rows| images.slice((..count, ..rows, .., ..)));
    refused(with(Conv::new().groups(3)), ErrorKind::Unsupported, "one group");
    refused(
        images.permute(FIRST)?.convolve(&filters),
        ErrorKind::ShapeMismatch,
        "2×3×7×7 images with filters for 3",
    );
    refused(
        part(2, 2)?.convolve(&filters),
        ErrorKind::ShapeMismatch,
        "larger than the padded image",
    );
    refused(part(2, 0)?.convolve(&filters), ErrorKind::Empty, "0×7");
    refused(images.convolve(&with(Conv::new().stride(0, 1))?), ErrorKind::OutOfRange, "at least 1");
    refused(
        images.convolve(&with(Conv::new().padding(1 << 32, 0))?),
        ErrorKind::Overflow,
        "below 2³²",
    );
    assert_eq!(part(0, 7)?.convolve(&filters)?.eval()?.shape(), (0, 5, 5, 19));

    let filters = weights.slice((.., ..0, .., ..))?.pack_filters(Conv::new())?;
    let zeros = images.slice((.., .., .., ..0))?.convolve(&filters)?;
    assert_eq!((zeros + 1.0).eval()?.to_vec()?, [1.0; 2 * 5 * 5 * 19]);
    Ok(())
}
