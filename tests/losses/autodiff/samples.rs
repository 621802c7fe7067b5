//! Means over samples.

use crate::gradient_at;
use approx::assert_relative_eq;
use downhill::{Error, prelude::*};
use std::cell::RefCell;

#[test]
fn a_batch_is_the_mean_of_its_own_samples() {
    let seen = RefCell::new(Vec::new());
    let f = autodiff_samples(1_000_000_000, |x, i| {
        seen.borrow_mut().push(i);
        x[0] * x[1] * i as f64
    });
    let mut gradient = [f32::NAN; 3];
    assert_eq!(f.batch_value_and_gradient(&[2.0, 3.0, 4.0], &[7, 1, 7, 5], &mut gradient), 30.0);
    assert_eq!((gradient, seen.take()), ([15.0, 10.0, 0.0], vec![7, 1, 7, 5]));
}

#[test]
fn a_mean_that_takes_many_tapes_is_exact() {
    let count = 30_001;
    let f = autodiff_samples(count, |x, i| x[0] * x[1] * i as f64 + 0.1);
    let mut gradient = [f64::NAN; 2];
    assert_eq!(f.value_and_gradient(&[2.0, 3.0], &mut gradient), f.value(&[2.0, 3.0]));
    assert_relative_eq!(f.value(&[2.0, 3.0]), 90_000.1, max_relative = 1e-15);
    assert_relative_eq!(gradient[..], [45_000.0, 30_000.0][..], max_relative = 1e-14);
}

#[test]
fn an_infinite_sample_makes_an_infinite_mean() {
    let f = autodiff_samples(3, |x, i| -(x[0] * i as f64).ln());
    assert_eq!((f.value(&1.0), gradient_at(&f, &1.0)), (f64::INFINITY, -2.0 / 3.0));
}

#[test]
fn no_samples_is_an_error() {
    assert!(matches!(minimize(&autodiff_samples(0, |x, _| x[0]), 1.0), Err(Error::InvalidInput(_))));
}
