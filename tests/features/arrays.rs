#![cfg(feature = "ndarray")]

use crate::problems::assert_refused;
use downhill::prelude::*;
use ndarray::{Array2, ShapeBuilder, array, s};

fn target() -> Array2<f64> {
    array![[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]
}

/// Minimizes ‖x - target‖²/2. `arrange` may put the gradient in another layout.
fn approach(start: Array2<f64>, arrange: fn(Array2<f64>) -> Array2<f64>) -> downhill::Result<Array2<f64>> {
    let distance = from_fn(|x: &Array2<f64>, gradient: &mut Array2<f64>| {
        *gradient = arrange(x - target());
        gradient.pow2().sum() / 2.0
    });
    Ok(GradientDescent::new().minimize(&distance, start)?.x)
}

fn column_major(array: Array2<f64>) -> Array2<f64> {
    Array2::from_shape_fn(array.raw_dim().f(), |index| array[index])
}

#[test]
fn a_matrix_keeps_its_shape_and_the_places_of_its_entries() {
    let error = approach(Array2::zeros((2, 3)), |gradient| gradient).unwrap() - target();
    assert!(error.iter().all(|entry| entry.abs() < 1e-12), "{error}");
}

#[test]
fn a_start_in_another_layout_is_refused_with_a_remedy_that_works() {
    let strided = Array2::zeros((2, 6)).slice_move(s![.., ..;2]);
    let reversed = Array2::zeros((2, 3)).slice_move(s![..;-1, ..]);
    for start in [Array2::zeros((2, 3).f()), strided, reversed] {
        assert!(approach(start.as_standard_layout().into_owned(), |gradient| gradient).is_ok());
        assert_refused(approach(start, |gradient| gradient), "as_standard_layout");
    }
}

#[test]
fn a_gradient_in_another_layout_is_refused() {
    assert_refused(approach(Array2::zeros((2, 3)), column_major), "standard layout");
    let mut x = target();
    let mut updater = GradientDescent::sgd(0.5).updater(&x).unwrap();
    assert_refused(updater.update(&mut x, &column_major(target())), "standard layout");
}
