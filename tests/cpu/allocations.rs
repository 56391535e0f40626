//! What allocates, and what does not.

use fusemat::Result;
use fusemat::prelude::*;

use crate::load::allocations;

#[test]
fn statements_allocate_nothing_on_one_thread() {
    rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap().install(|| {
        for n in [8, 600] {
            let x = Matrix::<f32>::ones(&Cpu::new(), (n, n)).unwrap();
            let (mut y, mut out) = (x.clone(), vec![0.0; n * n]);
            let statements = || {
                y += &x * 2.0;
                y.update(|y| y * x.t() - 1.0)?;
                y.view_mut(1.., 1..)?.assign(x.view(..1, 1..)?.broadcast((n - 1, n - 1))?)?;
                (&x * &x).colwise().sum_into(y.row_mut(0)?)?;
                x.variance_into(0, y.view_mut(..1, ..1)?)?;
                x.rowwise().softmax_into(&mut y)?;
                y.update(|y| y.exp().bind(|e| e / e.per_row().sum()))?;
                y.copy_to_slice(&mut out)
            };
            assert_eq!(allocations(statements), 0);
            assert_eq!(allocations(|| (&x * &x + &x).eval().map(drop)), 1);
        }
    });
}

#[test]
fn an_owned_left_side_and_a_vector_keep_their_memory() -> Result<()> {
    let elements = vec![1u16, 2, 3, 4, 5, 6];
    let address = elements.as_ptr();
    let mut m = Matrix::from_vec(&Cpu::new(), (2, 3), elements)?;
    m /= 2;
    let back = (10 - (m + 1)).reshape((Const::<3>, 2))?.with_shape((3, 2))?.into_vec()?;
    assert_eq!((back.as_ptr(), back), (address, vec![9, 8, 8, 7, 7, 6]));
    Ok(())
}
