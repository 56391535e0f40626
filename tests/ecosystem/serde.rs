//! Matrices through serde, with JSON as the format.

use fusemat::prelude::*;
use serde_json::{from_str, to_string};

use crate::counting;

#[test]
fn views_are_written_in_row_major_order_and_read_in_any_order_of_fields() {
    let text = to_string(&counting(2, 3).t()).unwrap();
    assert_eq!(text, r#"{"rows":3,"cols":2,"data":[0.0,3.0,1.0,4.0,2.0,5.0]}"#);
    let expected = Matrix::new([[0.0f32, 3.0], [1.0, 4.0], [2.0, 5.0]]);
    for text in [&text, r#"{"data":[0,3,1,4,2,5],"cols":2,"rows":3}"#, "[3,2,[0,3,1,4,2,5]]"] {
        assert_eq!(from_str::<Matrix<f32>>(text).unwrap(), expected);
        assert_eq!(from_str::<Matrix<f32, Cpu, (usize, Const<2>)>>(text).unwrap(), expected);
        assert_eq!(from_str::<Matrix<f32, Stack, Dim2<3, 2>>>(text).unwrap(), expected);
    }
}

#[test]
fn half_and_complex_elements_come_back() {
    let both =
        (Matrix::new([[f16::MAX, f16::EPSILON]]), Matrix::new([[Complex::new(1.5f64, -2.0)]]));
    assert_eq!(both, from_str(&to_string(&both).unwrap()).unwrap());
}

#[test]
fn sizes_that_disagree_are_errors() {
    let dynamic = |text| from_str::<Matrix<i32>>(text).unwrap_err().to_string();
    let fixed = |text| from_str::<Matrix<i32, Stack, Dim2<1, 2>>>(text).unwrap_err().to_string();
    for (message, words) in [
        (dynamic("[1000000000,1000000,[1]]"), "has 1000000000000000 elements, but"),
        (dynamic("[4294967296,4294967296,[]]"), "does not fit"),
        (dynamic(r#"{"rows":1,"cols":1}"#), "missing field `data`"),
        (fixed("[2,1,[1,2]]"), "is 2×1, not 1×2"),
        (fixed("[1,2,[1]]"), "has 1"),
        (fixed("[1,2,[1,2,3]]"), "has 3"),
    ] {
        assert!(message.contains(words), "{message}");
    }
}
