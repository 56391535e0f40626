//! A window that slides over images: convolution and pooling, as devices get them.

use super::untyped;
use crate::layout::{Layout, Span};
#[cfg(feature = "cpu")]
use crate::{element::Kind, error::Result, layout::Layout2d};

/// What is made of the elements in a window.
#[derive(Clone, Copy, Debug)]
pub enum Combine {
    /// Their products with filters, summed over the channels of a group. The padding is zeros.
    Filters(Layout),
    /// Their maximum. Each window has an element of the image.
    Maximum,
    /// Their sum, over the size of the window.
    Mean,
}

/// Images, and the maps that a window makes of them. Each has four axes: image, channel, row, column.
///
/// All layouts hold one type, have sizes that agree, and are not empty. Only a real type has a maximum.
#[derive(Clone, Copy, Debug)]
pub struct Window {
    pub images: Layout,
    pub maps: Layout,
    /// Down, and across.
    pub spans: [Span; 2],
    /// How many groups the channels of both are in. In pooling, each has its own.
    pub groups: usize,
    pub combine: Combine,
}

untyped!(Window, Window, |Window { images, maps, combine, .. }| {
    let filters = if let Combine::Filters(filters) = combine { Some(filters) } else { None };
    filters.into_iter().chain([images, maps]).map(|layout| &mut layout.slice)
});

/// Lends its last argument dense memory of that type and size.
#[cfg(feature = "cpu")]
type Lend<'a> =
    &'a dyn Fn(Kind, (usize, usize), &mut dyn FnMut(Layout2d) -> Result<()>) -> Result<()>;

impl Window {
    /// The channels in one group, of the images and of the maps.
    #[inline(always)]
    pub fn channels(&self) -> [usize; 2] {
        [self.images.sizes()[3] / self.groups, self.maps.sizes()[3] / self.groups]
    }

    /// Its filters, if enough of them share each patch for a matrix product to be quickest.
    #[cfg(feature = "cpu")]
    pub fn as_product(&self) -> Option<Layout> {
        match self.combine {
            Combine::Filters(filters) if self.channels()[1] > 2 => Some(filters),
            _ => None,
        }
    }

    /// Has `work` fill the maps of the same task on dense layouts, through copies of those that are not. `copy` is
    /// given a source and a target.
    #[cfg(feature = "cpu")]
    pub fn made_dense(
        &self,
        lend: Lend<'_>,
        copy: &dyn Fn(&Layout, &Layout) -> Result<()>,
        work: &dyn Fn(&Self) -> Result<()>,
    ) -> Result<()> {
        let filters = match self.combine {
            Combine::Filters(filters) => filters,
            _ => self.images,
        };
        let all = [self.images, filters, self.maps];
        let Some(index) = all.iter().position(|layout| !layout.is_dense()) else {
            return work(self);
        };
        lend(self.images.slice.kind, all[index].dims(), &mut |workspace| {
            let dense = Layout::contiguous(workspace, all[index].sizes());
            let next = match index {
                0 => Self { images: dense, ..*self },
                1 => Self { combine: Combine::Filters(dense), ..*self },
                _ => Self { maps: dense, ..*self },
            };
            if index < 2 {
                copy(&all[index], &dense)?;
            }
            next.made_dense(lend, copy, work)?;
            if index == 2 { copy(&dense, &self.maps) } else { Ok(()) }
        })
    }
}

/// One step of the gradient of a convolution or a pooling, in `f32` or `f64`. Each layout is dense and
/// is not empty.
#[cfg(feature = "grad")]
#[derive(Clone, Copy, Debug)]
pub struct WindowGradient {
    pub step: WindowStep,
    /// The images or their gradient: image, channel, row, column.
    pub images: Layout,
    /// What belongs to the windows. Its last two axes are rows and columns of the maps.
    pub windows: Layout,
    /// The row and the column of the maps at which `windows` starts.
    pub first: [usize; 2],
    pub spans: [Span; 2],
}

/// What a [`WindowGradient`] does.
#[cfg(feature = "grad")]
#[derive(Clone, Copy, Debug)]
pub enum WindowStep {
    /// Copies each window's elements, with zeros for the padding. The axes of `windows` are channel,
    /// tap down, tap across, image, row and column.
    Im2col,
    /// The reverse: adds to each element of the images the sum of its copies. It may overwrite `windows`.
    Col2im,
    /// Fills the images. `windows` is the gradient of the maps, which each window shares out evenly.
    AvgPool,
    /// The same, but all goes to the window's first maximum in these images.
    MaxPool(Layout),
}
