//! Each kind of work on random views of one to six axes, against loops over indices.

use fastrand::Rng;
use fusemat::prelude::*;
use fusemat::{ErrorKind, Result};

use super::harness::sampling;
use super::layout::*;

suite!(statements, reductions, scans, products, gathers_and_scatters, joins, copies_within);

const ROOM: usize = 2000;
type Sheet<T, D> = Matrix<T, D, Dim1<ROOM>>;

/// One round of a test, with a sheet of small whole numbers, whose sums are exact in any order.
struct Case<D: Backend> {
    random: Rng,
    values: Vec<f32>,
    sheet: Sheet<f32, D>,
}

/// Calls `$test::<D, Rank>(&mut case)` several times for each rank.
macro_rules! at_ranks {
    ($test:ident($device:expr): $($rank:ident)*) => {{
        let mut case = Case::new($device)?;
        for _ in 0..if sampling() { 2 } else if crate::PROFILE.gpu { 12 } else { 25 } {
            $($test::<D, $rank>(&mut case)?;)*
        }
        Ok(())
    }};
    ($test:ident($device:expr)) => { at_ranks!($test($device): Rank1 Rank2 Rank3 Rank4 Rank5 Rank6) };
}

impl<D: Backend> Case<D> {
    fn new(device: &D) -> Result<Self> {
        let mut random = Rng::with_seed(14);
        let values: Vec<f32> = (0..ROOM).map(|_| random.i8(-9..10).into()).collect();
        Ok(Self { sheet: Matrix::from_slice(device, (Const,), &values)?, random, values })
    }

    fn sizes<S: Rank>(&mut self) -> Vec<usize> {
        random_sizes(&mut self.random, S::RANK, 1..400)
    }

    /// A layout to read, and its values.
    fn source(&mut self, sizes: &[usize]) -> (Layout, Vec<f32>) {
        let layout = Layout::pick(&mut self.random, sizes, ROOM, false);
        let values = layout.places().iter().map(|&at| self.values[at]).collect();
        (layout, values)
    }

    fn target(&mut self, sizes: &[usize]) -> Layout {
        Layout::pick(&mut self.random, sizes, ROOM, true)
    }

    fn axes(&mut self, rank: usize) -> Vec<usize> {
        let mut axes: Vec<_> = (0..rank).filter(|_| self.random.bool()).collect();
        self.random.shuffle(&mut axes);
        axes
    }

    /// What `work` leaves in a view of a copy of the sheet. It must leave the rest alone.
    fn written<T: Element, S: Rank>(
        &self,
        layout: &Layout,
        work: Work<'_, T, D, S>,
    ) -> Result<Vec<T>>
    where
        f32: CastTo<T>,
    {
        let mut sheet = self.sheet.cast::<T>().eval()?;
        let mut expected = sheet.to_vec()?;
        let outcome = layout.write(&mut sheet, work);
        let (after, places) = (sheet.to_vec()?, layout.places());
        if outcome.is_ok() {
            places.iter().for_each(|&at| expected[at] = after[at]);
        }
        assert!(after == expected, "it wrote outside {layout:?}");
        outcome.map(|()| places.iter().map(|&at| after[at]).collect())
    }
}

/// The sizes with 1 along `axes`, and the numbers of the elements of each line.
fn lines(sizes: &[usize], axes: &[usize]) -> (Vec<usize>, Vec<Vec<usize>>) {
    let without = |list: &[usize], filler: usize| -> Vec<usize> {
        (0..list.len()).map(|axis| if axes.contains(&axis) { filler } else { list[axis] }).collect()
    };
    let kept = without(sizes, 1);
    let mut lines = vec![vec![]; kept.iter().product()];
    for (element, index) in indices(sizes).iter().enumerate() {
        lines[number(&without(index, 0), &kept)].push(element);
    }
    (kept, lines)
}

fn statements<D: Backend>(device: &D) -> Result<()> {
    fn check<D: Backend, S: Rank>(case: &mut Case<D>) -> Result<()> {
        let (sizes, axis) = (case.sizes::<S>(), case.random.usize(..S::RANK));
        let ((a, xs), (b, ys), target) =
            (case.source(&sizes), case.source(&sizes), case.target(&sizes));
        let (x, y) = (a.view::<_, _, S>(&case.sheet)?, b.view(&case.sheet)?);
        assert_eq!(x.to_vec()?, xs, "{a:?}");

        let (device, shape) = (x.device(), x.shape());
        let place = axis_index(device, shape, axis)? + row_index(device, shape) * 10;
        let got = case.written(&target, &|mut view| {
            view.update(|old| {
                old + x * 2.0 - y.triu(0) + place.cast::<f32>() + arange(device, shape, 0.0, 3.0)
            })
        })?;
        let each = indices(&sizes).into_iter().zip(target.places()).enumerate();
        let expected = each.map(|(n, (index, at))| {
            let is_upper = S::RANK == 1 || index[S::RANK - 1] >= index[S::RANK - 2];
            let place = index[axis] + n / shape.dims().1 * 10 + 3 * n;
            case.values[at] + xs[n] * 2.0 - if is_upper { ys[n] } else { 0.0 } + place as f32
        });
        assert_eq!(got, expected.collect::<Vec<_>>(), "{a:?}, {b:?}, {target:?}");
        assert_eq!(case.written::<f32, S>(&target, &|mut view| view.copy_from_slice(&xs))?, xs);
        Ok(())
    }
    at_ranks!(check(device))
}

fn reductions<D: Backend>(device: &D) -> Result<()> {
    fn check<D: Backend, S: Rank>(case: &mut Case<D>) -> Result<()> {
        let (sizes, axes) = (case.sizes::<S>(), case.axes(S::RANK));
        let (kept, lines) = lines(&sizes, &axes);
        if lines.len() > ROOM {
            return Ok(());
        }
        let ((a, xs), (b, ys), target) =
            (case.source(&sizes), case.source(&sizes), case.target(&kept));
        let (x, y) = (a.view::<_, _, S>(&case.sheet)?, b.view(&case.sheet)?);
        let about = format!("along {axes:?} of {a:?} and {b:?}, into {target:?}");
        assert_eq!(x.sum()?, xs.iter().sum::<f32>(), "{a:?}");

        let dots = case.written::<f32, S>(&target, &|view| x.along(&axes).dot_into(y, view))?;
        let dot = |line: &Vec<usize>| line.iter().map(|&n| xs[n] * ys[n]).sum::<f32>();
        assert_eq!(dots, lines.iter().map(dot).collect::<Vec<_>>(), "{about}");

        let places = case.written::<u64, S>(&target, &|view| x.along(&axes).argmax_into(view));
        if lines.first().is_some_and(Vec::is_empty) {
            assert_eq!(places.unwrap_err().kind(), ErrorKind::Empty);
            return Ok(());
        }
        let first_greatest = |line: &Vec<usize>| {
            (0..line.len()).min_by_key(|&at| -xs[line[at]] as i32).unwrap() as u64
        };
        assert_eq!(places?, lines.iter().map(first_greatest).collect::<Vec<_>>(), "{about}");

        let variances =
            case.written::<f32, S>(&target, &|view| x.along(&axes).variance_into(0, view))?;
        for (got, line) in variances.into_iter().zip(&lines) {
            let mean = |term: fn(f64) -> f64| {
                line.iter().map(|&n| term(xs[n].into())).sum::<f64>() / line.len() as f64
            };
            assert!(
                (f64::from(got) - mean(|x| x * x) + mean(|x| x).powi(2)).abs() < 1e-4,
                "{about}"
            );
        }
        Ok(())
    }
    at_ranks!(check(device))
}

fn scans<D: Backend>(device: &D) -> Result<()> {
    fn check<D: Backend, S: Rank>(case: &mut Case<D>) -> Result<()> {
        let (sizes, axes) = (case.sizes::<S>(), case.axes(S::RANK));
        let ((a, xs), target) = (case.source(&sizes), case.target(&sizes));
        let (x, about) =
            (a.view::<_, _, S>(&case.sheet)?, format!("along {axes:?} of {a:?}, into {target:?}"));
        let sums = case.written(&target, &|view| x.along(&axes).cumsum_into(view));
        // Lines that span several axes may need a temporary of this dynamic shape.
        if axes.len() > 1
            && Matrix::<f32, D, S>::zeros(x.device(), x.shape()).is_err()
            && let Err(error) = &sums
        {
            assert_eq!(error.kind(), ErrorKind::Unsupported);
            return Ok(());
        }
        let (sums, shares) =
            (sums?, case.written(&target, &|view| (x * 0.5).along(&axes).softmax_into(view))?);
        for line in lines(&sizes, &axes).1 {
            let weight = |n: usize| (f64::from(xs[n]) * 0.5).exp();
            let (mut sum, total) = (0.0, line.iter().map(|&n| weight(n)).sum::<f64>());
            for n in line {
                sum += xs[n];
                assert!(
                    sums[n] == sum && (f64::from(shares[n]) * total / weight(n) - 1.0).abs() < 1e-5,
                    "{about}"
                );
            }
        }
        Ok(())
    }
    at_ranks!(check(device))
}

fn products<D: Backend>(device: &D) -> Result<()> {
    fn check<D: Backend, S: Rank>(case: &mut Case<D>) -> Result<()> {
        let leading = match S::RANK - 2 {
            0 => vec![],
            rank => random_sizes(&mut case.random, rank, 1..10),
        };
        let [m, k, n] =
            [(); 3].map(|()| [0, 1, 1, 2, 3, 4, 4, 9, 13, 14, 14][case.random.usize(..11)]);
        let (mut left, mut right) =
            ([&leading[..], &[m, k]].concat(), [&leading[..], &[k, n]].concat());
        for axis in 0..leading.len() {
            match case.random.u8(..4) {
                0 => left[axis] = 1,
                1 => right[axis] = 1,
                _ => {}
            }
        }
        let sizes = [&leading[..], &[m, n]].concat();
        let ((a, xs), (b, ys), target) =
            (case.source(&left), case.source(&right), case.target(&sizes));
        let (x, y) = (a.view::<_, _, S>(&case.sheet)?, b.view::<_, _, S>(&case.sheet)?);
        let got = case.written::<f32, S>(&target, &|view| x.batch_matmul_into(y, view))?;
        let element = |index: &Vec<usize>| {
            let (batch, [row, col]) = index.split_last_chunk().unwrap();
            let at = |own: &[usize], last: [usize; 2]| {
                number(
                    &batch
                        .iter()
                        .zip(own)
                        .map(|(at, size)| at % size)
                        .chain(last)
                        .collect::<Vec<_>>(),
                    own,
                )
            };
            (0..k)
                .map(|inner| xs[at(&left, [*row, inner])] * ys[at(&right, [inner, *col])])
                .sum::<f32>()
        };
        assert_eq!(
            got,
            indices(&sizes).iter().map(element).collect::<Vec<_>>(),
            "{a:?}, {b:?}, {target:?}"
        );
        Ok(())
    }
    at_ranks!(check(device): Rank2 Rank3 Rank4 Rank5 Rank6)
}

/// The list with another value at one place.
fn with(list: &[usize], axis: usize, value: usize) -> Vec<usize> {
    [&list[..axis], &[value], &list[axis + 1..]].concat()
}

fn gathers_and_scatters<D: Backend>(device: &D) -> Result<()> {
    fn check<D: Backend, S: Rank>(case: &mut Case<D>) -> Result<()> {
        let (sizes, axis) = (case.sizes::<S>(), case.random.usize(..S::RANK));
        if sizes[axis] == 0 {
            return Ok(());
        }
        let (picks, few) =
            ([(); 3].map(|()| case.random.usize(..sizes[axis])), with(&sizes, axis, 3));
        let table = Indices::new(case.sheet.device(), Const::<3>, &picks, sizes[axis])?;
        let places: Vec<_> = indices(&few)
            .iter()
            .map(|index| number(&with(index, axis, picks[index[axis]]), &sizes))
            .collect();

        let ((a, xs), target) = (case.source(&sizes), case.target(&few));
        let x = a.view::<_, _, S>(&case.sheet)?;
        let got =
            case.written::<f32, S>(&target, &|view| x.gather_axis_into(axis, &table, view))?;
        assert_eq!(got, places.iter().map(|&n| xs[n]).collect::<Vec<_>>(), "{a:?}, {target:?}");

        let ((b, ys), target) = (case.source(&few), case.target(&sizes));
        let y = b.view::<_, _, S>(&case.sheet)?;
        let mut expected: Vec<_> = target.places().iter().map(|&at| case.values[at]).collect();
        places.iter().zip(ys).for_each(|(&n, value)| expected[n] = value);
        let got =
            case.written::<f32, S>(&target, &|mut view| view.scatter_axis(axis, &table, y))?;
        assert_eq!(got, expected, "{b:?}, {target:?}");
        Ok(())
    }
    at_ranks!(check(device))
}

fn joins<D: Backend>(device: &D) -> Result<()> {
    fn check<D: Backend, S: Rank>(case: &mut Case<D>) -> Result<()> {
        let (sizes, axis) = (case.sizes::<S>(), case.random.usize(..S::RANK));
        let ((a, xs), target, at) =
            (case.source(&sizes), case.target(&sizes), case.random.usize(..=sizes[axis]));
        let (first, rest) = a.view::<_, _, S>(&case.sheet)?.split_at_axis(axis, at)?;
        let turned = |index: &Vec<usize>| {
            xs[number(&with(index, axis, (index[axis] + at) % sizes[axis]), &sizes)]
        };
        let got = case.written::<f32, S>(&target, &|mut view| {
            view.assign_concatenate(axis, &[rest, first])
        })?;
        assert_eq!(
            got,
            indices(&sizes).iter().map(turned).collect::<Vec<_>>(),
            "{a:?}, {target:?}"
        );
        Ok(())
    }
    fn check_new_axis<D: Backend, S: Rank>(case: &mut Case<D>) -> Result<()> {
        let (sizes, axis) = (case.sizes::<S>(), case.random.usize(..S::RANK));
        let sizes = with(&sizes, axis, sizes[axis].clamp(1, 3));
        let ((a, xs), target) = (case.source(&sizes), case.target(&sizes));
        let x = a.view::<_, _, S>(&case.sheet)?;
        let parts =
            (0..sizes[axis]).rev().map(|at| x.index_axis(axis, at)).collect::<Result<Vec<_>>>()?;
        let flipped = |index: &Vec<usize>| {
            xs[number(&with(index, axis, sizes[axis] - 1 - index[axis]), &sizes)]
        };
        let got = case.written::<f32, S>(&target, &|mut view| view.assign_stack(axis, &parts))?;
        assert_eq!(
            got,
            indices(&sizes).iter().map(flipped).collect::<Vec<_>>(),
            "{a:?}, {target:?}"
        );
        Ok(())
    }
    at_ranks!(check(device)).and(at_ranks!(check_new_axis(device): Rank2 Rank3 Rank4 Rank5 Rank6))
}

fn copies_within<D: Backend>(device: &D) -> Result<()> {
    fn check<D: Backend, S: Rank>(case: &mut Case<D>) -> Result<()> {
        let sizes = case.sizes::<S>();
        let target = case.target(&sizes);
        let part: Vec<_> =
            sizes.iter().map(|&size| case.random.usize(size.div_ceil(2)..=size)).collect();
        let [from, to] = [(); 2].map(|()| -> Vec<_> {
            let range = |(size, len): (&usize, &usize)| {
                let start = case.random.usize(..=size - len);
                start..start + len
            };
            sizes.iter().zip(&part).map(range).collect()
        });
        let before: Vec<_> = target.places().iter().map(|&at| case.values[at]).collect();
        let mut expected = before.clone();
        for index in indices(&part) {
            let [from, to] = [&from, &to].map(|ranges| {
                number(
                    &ranges
                        .iter()
                        .zip(&index)
                        .map(|(range, at)| range.start + at)
                        .collect::<Vec<_>>(),
                    &sizes,
                )
            });
            expected[to] = before[from];
        }
        let got =
            case.written::<f32, S>(&target, &|mut view| view.copy_within(&from[..], &to[..]))?;
        assert_eq!(got, expected, "{from:?} to {to:?} in {target:?}");
        Ok(())
    }
    at_ranks!(check(device))
}
