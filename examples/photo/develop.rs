//! The pipeline, written once for every device.

use fusemat::Result;
use fusemat::prelude::*;

/// How a picture is developed.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// Brightening, in stops.
    pub exposure: f32,
    /// How much of the fine detail is added again.
    pub sharpen: f32,
    /// Detail weaker than this, where white is 1, is taken for noise and not sharpened.
    pub threshold: f32,
}

impl Default for Settings {
    fn default() -> Self {
        Self { exposure: 0.15, sharpen: 1.0, threshold: 0.01 }
    }
}

/// A logistic S-curve through (0, 0) and (1, 1), which rolls brighter values off.
fn tone_curve<N: Node<Elem = f32>, D: Backend, S: Shape>(
    x: Expr<N, D, S>,
) -> Expr<impl Node<Elem = f32>, D, S> {
    const CONTRAST: f32 = 3.0;
    let black = 1.0 / (1.0 + (CONTRAST / 2.0).exp());
    (1.0 / (((0.5 - x) * CONTRAST).exp() + 1.0) - black) * (1.0 / (1.0 - 2.0 * black))
}

/// Moves each value `threshold` closer to zero, and no further than zero.
fn soft_threshold<N: Node<Elem = f32>, D: Backend, S: Shape>(
    x: Expr<N, D, S>,
    threshold: f32,
) -> Expr<impl Node<Elem = f32>, D, S> {
    x.bind(|x| x - x.clamp(-threshold, threshold))
}

/// The working memory for pictures of one size. A row holds its pixels' channels side by side.
pub struct Darkroom<D: Backend> {
    /// The toned picture inside a border of one pixel, which gives each pixel four neighbours.
    toned: Matrix<f32, D>,
    channels: usize,
}

impl<D: Backend> Darkroom<D> {
    pub fn new(device: &D, (rows, cols): (usize, usize), channels: usize) -> Result<Self> {
        Ok(Self { toned: Matrix::zeros(device, (rows + 2, cols + 2 * channels))?, channels })
    }

    /// Develops `picture` into `print`. It allocates no matrix and waits for nothing.
    pub fn develop(
        &mut self,
        picture: &Matrix<u8, D>,
        settings: Settings,
        print: &mut Matrix<u8, D>,
    ) -> Result<()> {
        let (shape, pixel) = (picture.shape(), self.channels);

        let exposed = picture.cast::<f32>() * (settings.exposure.exp2() / 255.0);
        self.toned.block_mut((1, pixel), shape)?.assign(tone_curve(exposed))?;
        self.repeat_edges()?;

        let shifted = |row, col| self.toned.block((row, col), shape);
        let centre = shifted(1, pixel)?;
        let around =
            shifted(0, pixel)? + shifted(2, pixel)? + shifted(1, 0)? + shifted(1, 2 * pixel)?;
        let detail = soft_threshold(centre - around * 0.25, settings.threshold);
        let sharp = (centre + detail * settings.sharpen).clamp(0.0, 1.0);
        print.assign((sharp * 255.0).round().cast::<u8>())
    }

    /// Copies the outermost pixels into the border.
    fn repeat_edges(&mut self) -> Result<()> {
        let ((rows, cols), pixel) = (self.toned.dims(), self.channels);
        let (mut top, below) = self.toned.split_at_row_mut(1)?;
        top.assign(below.view(..1, ..)?)?;
        let (above, mut bottom) = self.toned.split_at_row_mut(rows - 1)?;
        bottom.assign(above.view(rows - 2.., ..)?)?;
        let (mut left, after) = self.toned.split_at_col_mut(pixel)?;
        left.assign(after.view(.., ..pixel)?)?;
        let (before, mut right) = self.toned.split_at_col_mut(cols - pixel)?;
        right.assign(before.view(.., cols - 2 * pixel..)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The same picture by a plain loop in `f64`.
    fn by_hand(picture: &Matrix<u8>, channels: usize, settings: Settings) -> Vec<f64> {
        let (rows, cols) = picture.dims();
        let logistic = |x: f64| 1.0 / (1.0 + (-3.0 * (x - 0.5)).exp());
        let toned = |row: usize, col: usize| {
            let exposed =
                f64::from(picture[(row, col)]) / 255.0 * f64::from(settings.exposure).exp2();
            (logistic(exposed) - logistic(0.0)) / (logistic(1.0) - logistic(0.0))
        };
        let pixel = |row: usize, col: usize| {
            let left = col.checked_sub(channels).unwrap_or(col);
            let right = if col + channels < cols { col + channels } else { col };
            let around = toned(row.saturating_sub(1), col)
                + toned((row + 1).min(rows - 1), col)
                + toned(row, left)
                + toned(row, right);
            let detail = toned(row, col) - around / 4.0;
            let kept = (detail.abs() - f64::from(settings.threshold)).max(0.0).copysign(detail);
            (toned(row, col) + kept * f64::from(settings.sharpen)).clamp(0.0, 1.0) * 255.0
        };
        (0..rows * cols).map(|index| pixel(index / cols, index % cols)).collect()
    }

    #[test]
    fn each_pixel_is_the_nearest_grey_level_to_a_plain_loops() -> Result<()> {
        #[cfg(feature = "opencl")]
        check(&OpenCl::new(0)?)?;
        #[cfg(feature = "cuda")]
        check(&Cuda::new(0)?)?;
        check(&Cpu::new())
    }

    fn check<D: Backend>(device: &D) -> Result<()> {
        let (cpu, mut random) = (Cpu::new(), fastrand::Rng::with_seed(1));
        for (rows, width, channels) in [(1, 1, 1), (1, 9, 3), (7, 1, 3), (40, 53, 1), (31, 45, 3)] {
            let picture = Matrix::from_fn(&cpu, (rows, width * channels), |_, _| random.u8(..))?;
            let mut print = Matrix::zeros(device, picture.shape())?;
            Darkroom::new(device, picture.dims(), channels)?.develop(
                &picture.to_device(device)?,
                Settings::default(),
                &mut print,
            )?;
            for (got, expected) in
                print.to_vec()?.into_iter().zip(by_hand(&picture, channels, Settings::default()))
            {
                assert!((f64::from(got) - expected).abs() < 0.501, "{got} for {expected}");
            }
        }
        Ok(())
    }
}
