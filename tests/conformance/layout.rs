//! Random views of any rank into a flat sheet, and where their elements lie by plain arithmetic.

use fastrand::Rng;
use fusemat::Result;
use fusemat::prelude::*;

/// What generic code cannot spell: a dynamic shape from a list, and a permutation of it.
pub trait Rank: Shape<Dynamic = Self> {
    fn of(sizes: &[usize]) -> Self;

    fn permute<'a, T: Element, D: Backend>(
        view: View<'a, T, D, Self>,
        order: &[usize],
    ) -> Result<View<'a, T, D, Self>>;

    fn permute_mut<'a, T: Element, D: Backend>(
        view: &'a mut ViewMut<'_, T, D, Self>,
        order: &[usize],
    ) -> Result<ViewMut<'a, T, D, Self>>;
}

macro_rules! ranks {
    ($($name:ident $count:literal $shape:ty;)*) => {$(
        pub type $name = $shape;

        impl Rank for $name {
            fn of(sizes: &[usize]) -> Self {
                <[usize; $count]>::try_from(sizes).unwrap().into()
            }

            fn permute<'a, T: Element, D: Backend>(view: View<'a, T, D, Self>, order: &[usize]) -> Result<View<'a, T, D, Self>> {
                view.permute::<$count>(order.try_into().unwrap())
            }

            fn permute_mut<'a, T: Element, D: Backend>(view: &'a mut ViewMut<'_, T, D, Self>, order: &[usize]) -> Result<ViewMut<'a, T, D, Self>> {
                view.permute_mut::<$count>(order.try_into().unwrap())
            }
        }
    )*};
}
ranks! {
    Rank1 1 (usize,);
    Rank2 2 (usize, usize);
    Rank3 3 (usize, usize, usize);
    Rank4 4 (usize, usize, usize, usize);
    Rank5 5 (usize, usize, usize, usize, usize);
    Rank6 6 (usize, usize, usize, usize, usize, usize);
}

/// Sizes with a number of elements in that range, or now and then with an empty axis.
pub fn random_sizes(random: &mut Rng, rank: usize, count: std::ops::Range<usize>) -> Vec<usize> {
    let mut sizes = loop {
        let most = [1, 3, 5, 9, 40, count.end];
        let sizes: Vec<_> = (0..rank)
            .map(|_| {
                let most = most[random.usize(..6)];
                random.usize(1..=most)
            })
            .collect();
        if count.contains(&sizes.iter().fold(1, |all, size| size.saturating_mul(all))) {
            break sizes;
        }
    };
    if random.u8(..16) == 0 {
        sizes[random.usize(..rank)] = 0;
    }
    sizes
}

/// Each index, in row-major order.
pub fn indices(sizes: &[usize]) -> Vec<Vec<usize>> {
    sizes.iter().fold(vec![vec![]], |all, &size| {
        all.iter().flat_map(|start| (0..size).map(move |at| [start, &[at][..]].concat())).collect()
    })
}

/// An index's number in row-major order.
pub fn number(index: &[usize], sizes: &[usize]) -> usize {
    index.iter().zip(sizes).fold(0, |number, (at, size)| number * size + at)
}

pub type Work<'a, T, D, S> = &'a dyn Fn(ViewMut<'_, T, D, S>) -> Result<()>;

/// What a view takes of one axis of a dense block.
#[derive(Clone, Copy, Debug)]
struct Cut {
    margin: usize,
    count: usize,
    step: usize,
    flipped: bool,
}

impl Cut {
    fn whole(self) -> usize {
        self.margin + self.count * self.step
    }
}

/// A dense block of a sheet, cut along each axis, then permuted, then broadcast.
#[derive(Clone, Debug)]
pub struct Layout {
    start: usize,
    cuts: Vec<Cut>,
    order: Vec<usize>,
    sizes: Vec<usize>,
}

impl Layout {
    pub fn dense(start: usize, sizes: &[usize]) -> Self {
        let cuts =
            sizes.iter().map(|&count| Cut { margin: 0, count, step: 1, flipped: false }).collect();
        Self { start, cuts, order: (0..sizes.len()).collect(), sizes: sizes.into() }
    }

    /// One that fits a sheet of `room` elements. It repeats none if it is `written`.
    pub fn pick(random: &mut Rng, sizes: &[usize], room: usize, written: bool) -> Self {
        let mut layout = Self::dense(0, sizes);
        if random.bool() {
            random.shuffle(&mut layout.order);
        }
        for (&axis, &count) in layout.order.iter().zip(sizes) {
            let repeats = !written && random.u8(..6) == 0;
            layout.cuts[axis].count = if repeats { 1 } else { count };
        }
        for _ in 0..random.usize(..=sizes.len() + 1) {
            let (axis, before) = (random.usize(..sizes.len()), layout.cuts.clone());
            match random.u8(..4) {
                0 => layout.cuts[axis].step = random.usize(2..4),
                1 => layout.cuts[axis].flipped = true,
                _ => layout.cuts[axis].margin = random.usize(1..4),
            }
            if layout.block().iter().product::<usize>() > room {
                layout.cuts = before;
            }
        }
        layout.start = random.usize(..=(room - layout.block().iter().product::<usize>()).min(9));
        layout
    }

    fn block(&self) -> Vec<usize> {
        self.cuts.iter().map(|cut| cut.whole()).collect()
    }

    /// Where in the sheet each element of the view is.
    pub fn places(&self) -> Vec<usize> {
        let block = self.block();
        let place = |index: Vec<usize>| {
            let mut inside = index.clone();
            for (&axis, at) in self.order.iter().zip(index) {
                let Cut { margin, count, step, flipped } = self.cuts[axis];
                inside[axis] =
                    margin + step * if flipped { count - 1 - at % count } else { at % count };
            }
            self.start + number(&inside, &block)
        };
        indices(&self.sizes).into_iter().map(place).collect()
    }

    pub fn view<'a, T: Element, D: Backend, S: Rank>(
        &self,
        sheet: &'a Matrix<T, D, impl Shape>,
    ) -> Result<View<'a, T, D, S>> {
        let (block, len) = (self.block(), sheet.nrows() * sheet.ncols());
        let run = sheet
            .as_view()
            .reshape((len,))?
            .slice((self.start..self.start + block.iter().product::<usize>(),))?;
        let margins: Vec<_> = self.cuts.iter().map(|cut| cut.margin..).collect();
        let mut view = run.reshape(S::of(&block))?.slice(&margins[..])?;
        for (axis, cut) in self.cuts.iter().enumerate() {
            view = view.step_axis(axis, cut.step)?;
            view = if cut.flipped { view.flip(axis)? } else { view };
        }
        S::permute(view, &self.order)?.broadcast(S::of(&self.sizes))
    }

    pub fn write<T: Element, D: Backend, S: Rank>(
        &self,
        sheet: &mut Matrix<T, D, impl Shape>,
        work: Work<'_, T, D, S>,
    ) -> Result<()> {
        let (block, len) = (self.block(), sheet.nrows() * sheet.ncols());
        let mut flat = sheet.as_view_mut().reshape((len,))?;
        let run = flat.slice_mut((self.start..self.start + block.iter().product::<usize>(),))?;
        let margins: Vec<_> = self.cuts.iter().map(|cut| cut.margin..).collect();
        self.write_from(0, run.reshape(S::of(&block))?.slice_mut(&margins[..])?, work)
    }

    fn write_from<T: Element, D: Backend, S: Rank>(
        &self,
        axis: usize,
        mut view: ViewMut<'_, T, D, S>,
        work: Work<'_, T, D, S>,
    ) -> Result<()> {
        let Some(cut) = self.cuts.get(axis) else {
            return work(S::permute_mut(&mut view, &self.order)?);
        };
        let mut stepped = view.step_axis_mut(axis, cut.step)?;
        self.write_from(axis + 1, if cut.flipped { stepped.flip_mut(axis)? } else { stepped }, work)
    }
}
