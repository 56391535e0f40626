//! Convolution and pooling of images.

use crate::device::Backend;
use crate::device::call::{Combine, Window, typed};
use crate::element::{Float, Number, Real};
use crate::error::{Result, refuse_lists};
use crate::layout::{Conv, Layout, Pool, Span};
use crate::matrix::{AsView, AsViewMut, Matrix, ViewMut, shared};
use crate::shape::{Shape, are_equal, mismatch};

/// Images, channels, rows and columns.
type Maps = (usize, usize, usize, usize);

const fn assert_four_axes(ranks: &[usize]) {
    let mut index = 0;
    while index < ranks.len() {
        assert!(
            ranks[index] == 4,
            "images and maps have four axes (image, channel, row, column), and so have filters; reshape them"
        );
        index += 1;
    }
}

/// A convolution or a pooling that has been checked, and has no destination yet.
struct WindowPlan {
    images: Layout,
    spans: [Span; 2],
    groups: usize,
    combine: Combine,
    shape: Maps,
}

impl WindowPlan {
    #[inline]
    fn convolve(images: Layout, filters: Layout, settings: Conv) -> Result<Self> {
        let ([.., count, channels, height, width], groups) = (images.sizes(), settings.groups);
        let [.., outputs, inputs, rows, cols] = filters.sizes();
        if groups == 0 || outputs % groups != 0 || inputs.checked_mul(groups) != Some(channels) {
            refuse_lists!(
                ShapeMismatch,
                "cannot convolve {} channels in {} groups with {}×{} filters: their first axis must be a multiple of the groups, and their second the channels of one group",
                [channels],
                [groups],
                [outputs, inputs, rows, cols]
            );
        }
        let (spans, [rows, cols]) = settings.spans([height, width], [rows, cols])?;
        Ok(Self {
            images,
            spans,
            groups,
            combine: Combine::Filters(filters),
            shape: (count, outputs, rows, cols),
        })
    }

    #[inline]
    fn pool(images: Layout, window: Pool, combine: Combine) -> Result<Self> {
        let [.., count, channels, height, width] = images.sizes();
        let (spans, [rows, cols]) = window.spans([height, width])?;
        Ok(Self { images, spans, groups: channels, combine, shape: (count, channels, rows, cols) })
    }

    /// # Safety
    /// All layouts are on a `D` and hold `T`. `maps` has the plan's shape, and nothing else uses
    /// it.
    #[inline]
    unsafe fn run<T: Number, D: Backend>(&self, device: &D, maps: Layout) -> Result<()> {
        let Self { images, spans, groups, combine, .. } = *self;
        // SAFETY: the layouts hold `T` on a `D`, their sizes agree, and nothing else uses the maps.
        // A `Window` runs only if none is empty.
        unsafe {
            if maps.is_empty() {
                Ok(())
            } else if images.is_empty() {
                device.fill_without_terms::<_, Maps>(&maps, T::NIL)
            } else {
                device.run(typed::<T, _>(Window { images, maps, spans, groups, combine }))
            }
        }
    }

    /// # Safety
    /// The plan's layouts are on a `D`, hold `T`, and are borrowed.
    #[inline]
    unsafe fn eval<T: Number, D: Backend>(&self, device: &D) -> Result<Matrix<T, D, Maps>> {
        // SAFETY: the plan's layouts are borrowed and hold `T` on a `D`, and `run` fills the new
        // matrix.
        unsafe {
            Matrix::create(device, self.shape, |new| {
                self.run::<T, D>(device, Layout::dense(new, self.shape))
            })
        }
    }

    /// # Safety
    /// As for [`Self::eval`].
    #[inline]
    unsafe fn write<T: Number, D: Backend>(
        &self,
        maps: ViewMut<'_, T, D, impl Shape>,
    ) -> Result<()> {
        if !are_equal(self.shape, maps.shape()) {
            return Err(mismatch(
                "cannot write {}×{} maps into a {}×{} matrix",
                self.shape,
                maps.shape(),
            ));
        }
        // SAFETY: all layouts hold `T` on a `D`. The maps have the plan's shape and are borrowed
        // mutably, so they overlap no source.
        unsafe { self.run::<T, D>(maps.device(), maps.layout()) }
    }
}

shared!(
    #[also_for(View, ViewMut)]
    impl<T: Number, D: Backend, S: Shape> Matrix<T, D, S> {
        /// Convolves images with filters. As in PyTorch's `conv2d`, a filter is not flipped, so
        /// this is a cross-correlation.
        ///
        /// The axes of the images and of the result are image, channel, row and column. The axes of
        /// the filters are output channel, input channel within its group, row and column. The sums
        /// are accumulated as in [`matmul`](Self::matmul).
        ///
        /// ```
        /// # use fusemat::prelude::*;
        /// let image = arange(&Cpu::new(), (1, 1, 3, 3), 1.0f32, 1.0).eval()?;
        /// let filter = Matrix::ones(&Cpu::new(), (1, 1, 3, 3))?;
        /// let maps = image.conv2d(&filter, Conv::new().stride(2, 2).padding(1, 1))?;
        /// assert_eq!((maps.shape(), maps.to_vec()?), ((1, 1, 2, 2), vec![12.0, 16.0, 24.0, 28.0]));
        /// # Ok::<(), fusemat::Error>(())
        /// ```
        ///
        /// # Errors
        /// The channels do not agree, a setting is 0, a filter is larger than the padded image, or
        /// the result cannot be allocated. The result's shape is dynamic, so on `Stack` use
        /// [`conv2d_into`](Self::conv2d_into).
        #[inline]
        #[doc(alias = "convolution", alias = "cross_correlation")]
        pub fn conv2d<F: AsView<T, D>>(
            &self,
            filters: F,
            settings: Conv,
        ) -> Result<Matrix<T, D, Maps>> {
            const { assert_four_axes(&[S::RANK, F::Shape::RANK]) };
            let plan = WindowPlan::convolve(self.layout(), filters.lend().layout(), settings)?;
            // SAFETY: the images and the filters are borrowed, and hold `T` on a `D`.
            unsafe { plan.eval(self.device()) }
        }

        /// Writes [`conv2d`](Self::conv2d) into an existing matrix or view.
        ///
        /// # Errors
        /// The same, or the destination has another shape. Nothing is written then.
        #[inline]
        pub fn conv2d_into<F: AsView<T, D>, M: AsViewMut<T, D>>(
            &self,
            filters: F,
            settings: Conv,
            mut maps: M,
        ) -> Result<()> {
            const { assert_four_axes(&[S::RANK, F::Shape::RANK, M::Shape::RANK]) };
            let plan = WindowPlan::convolve(self.layout(), filters.lend().layout(), settings)?;
            // SAFETY: the images and the filters are borrowed, and hold `T` on a `D`.
            unsafe { plan.write(maps.lend_mut()) }
        }

        /// The greatest element of each window in each channel, or NaN if the window has one. The
        /// padding is ignored.
        ///
        /// # Errors
        /// As for [`conv2d`](Self::conv2d); or an image is empty, or the padding is over half a
        /// window.
        #[inline]
        pub fn max_pool2d(&self, window: Pool) -> Result<Matrix<T, D, Maps>>
        where
            T: Real,
        {
            const { assert_four_axes(&[S::RANK]) };
            // SAFETY: the images are borrowed, and hold `T` on a `D`.
            unsafe {
                WindowPlan::pool(self.layout(), window, Combine::Maximum)?.eval(self.device())
            }
        }

        /// Writes [`max_pool2d`](Self::max_pool2d) into an existing matrix or view.
        ///
        /// # Errors
        /// The same, or the destination has another shape. Nothing is written then.
        #[inline]
        pub fn max_pool2d_into<M: AsViewMut<T, D>>(&self, window: Pool, mut maps: M) -> Result<()>
        where
            T: Real,
        {
            const { assert_four_axes(&[S::RANK, M::Shape::RANK]) };
            // SAFETY: the images are borrowed, and hold `T` on a `D`.
            unsafe {
                WindowPlan::pool(self.layout(), window, Combine::Maximum)?.write(maps.lend_mut())
            }
        }

        /// The mean of each window in each channel. The padding counts as zeros, as in PyTorch.
        ///
        /// # Errors
        /// As for [`max_pool2d`](Self::max_pool2d).
        #[inline]
        pub fn avg_pool2d(&self, window: Pool) -> Result<Matrix<T, D, Maps>>
        where
            T: Float,
        {
            const { assert_four_axes(&[S::RANK]) };
            // SAFETY: the images are borrowed, and hold `T` on a `D`.
            unsafe { WindowPlan::pool(self.layout(), window, Combine::Mean)?.eval(self.device()) }
        }

        /// Writes [`avg_pool2d`](Self::avg_pool2d) into an existing matrix or view.
        ///
        /// # Errors
        /// The same, or the destination has another shape. Nothing is written then.
        #[inline]
        pub fn avg_pool2d_into<M: AsViewMut<T, D>>(&self, window: Pool, mut maps: M) -> Result<()>
        where
            T: Float,
        {
            const { assert_four_axes(&[S::RANK, M::Shape::RANK]) };
            // SAFETY: the images are borrowed, and hold `T` on a `D`.
            unsafe {
                WindowPlan::pool(self.layout(), window, Combine::Mean)?.write(maps.lend_mut())
            }
        }
    }
);
