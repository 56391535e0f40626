//! Generated data: three spirals, and a picture of what the network learns from them.

use fusemat::Result;
use fusemat::prelude::*;
use image::{Rgb, RgbImage};

use crate::data::Examples;
use crate::network::Network;

const CLASSES: usize = 3;
const POINTS: usize = 600;
/// The picture's side in pixels; it shows -1.1..1.1.
const SIDE: u32 = 400;

/// Points, one to a row, and their labels.
pub fn generate<D: Backend>(device: &D, random: &mut Random) -> Result<Examples<D>> {
    let column = (POINTS, 1);
    let labels = (row_index(device, column) % CLASSES as u64).eval()?;
    let radius = random.uniform::<f32, _, _>(device, column) * 0.95 + 0.05;
    let turn = labels.cast::<f32>() * (std::f32::consts::TAU / CLASSES as f32);
    let angle = turn + radius * 5.0 + random.normal::<f32, _, _>(device, column) * 0.2;
    let mut points = Matrix::zeros(device, (POINTS, 2))?;
    points.split_at_col_mut(1)?.update(|_, _| (radius * angle.cos(), radius * angle.sin()))?;
    Ok((points, labels))
}

pub fn draw<D: Backend>(
    network: &Network<D>,
    points: &Matrix<f32, D>,
    labels: &[u64],
) -> Result<RgbImage> {
    let (side, colours) = (SIDE as usize, [[213, 94, 0], [0, 114, 178], [0, 158, 115]]);
    let coordinate = |index: usize, axis: usize| {
        [index % side, index / side][axis] as f32 / SIDE as f32 * 2.2 - 1.1
    };
    let classes = network
        .predict(&Matrix::from_fn(points.device(), (side * side, 2), coordinate)?)?
        .to_vec()?;
    let pale = |x: u32, y: u32| {
        Rgb(colours[classes[(y * SIDE + x) as usize] as usize % CLASSES].map(|c: u8| c / 4 + 191))
    };
    let mut picture = RgbImage::from_fn(SIDE, SIDE, pale);
    for (point, &label) in points.to_vec()?.chunks(2).zip(labels) {
        let [x, y] = [point[0], point[1]].map(|p| ((p + 1.1) / 2.2 * SIDE as f32) as u32);
        (0..9).for_each(|i| {
            picture.put_pixel(x + i % 3 - 1, y + i / 3 - 1, Rgb(colours[label as usize]))
        });
    }
    Ok(picture)
}
