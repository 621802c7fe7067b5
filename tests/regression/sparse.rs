//! Sparse data with too many columns for a dense factor.

#![cfg(feature = "sparse")]

use crate::support::*;
use downhill::nalgebra::DVector;
use downhill::nalgebra_sparse::{CooMatrix, CsrMatrix};
use downhill::{Error, prelude::*};

/// A dummy for each group but the first, and then the columns that `dense` gives each row.
fn groups<const N: usize>(count: usize, size: usize, dense: impl Fn(usize) -> [f64; N]) -> CsrMatrix<f64> {
    let mut entries = CooMatrix::new(count * size, count - 1 + N);
    for i in 0..count * size {
        (i / size).checked_sub(1).inspect(|&j| entries.push(i, j, 1.0));
        dense(i).into_iter().enumerate().for_each(|(k, entry)| entries.push(i, count - 1 + k, entry));
    }
    CsrMatrix::from(&entries)
}

/// Rows come in equal pairs with noise of +0.1 and -0.1, which no column can explain: the least MSE is 0.01.
fn paired_targets(rows: usize, signal: impl Fn(usize) -> f64) -> DVector<f64> {
    DVector::from_fn(rows, |i, _| signal(i / 2) + ((i / 20) as f64).sin() + [0.1, -0.1][i % 2])
}

#[test]
fn the_difference_of_two_timestamps_is_found_among_many_dummies() {
    let draws = uniform(10_000, 2, 1).map(|draw| (512.0 * (draw + 1.0)).round() / 1024.0);
    let start = |pair: usize| 1.6e9 + 3e7 * draws[(pair, 0)];
    for (count, [l1, l2]) in [(1000, [0.0, 0.0]), (1000, [0.0, 1e-12]), (40, [1e-10, 0.0])] {
        let x = groups(count, 20, |i| [start(i / 2), start(i / 2) + draws[(i / 2, 1)]]);
        let y = paired_targets(20 * count, |pair| 3.0 * draws[(pair, 1)]);
        let fit = LinearRegression::new(&x, &y).unwrap().elastic_net(l1, l2).fit().unwrap();
        let found = [fit.mse(&x, &y).unwrap(), fit.coefficients[count - 1], fit.coefficients[count]];
        assert_close(&found, &[0.01, -3.0, 3.0], 1e-5);
    }
}

#[test]
fn powers_of_the_year_are_told_apart_among_many_dummies() {
    let year = |pair: usize| 2010.0 + (pair * pair % 23 % 11) as f64;
    let x = groups(1000, 20, |i| [1, 2, 3, 4].map(|power| year(i / 2).powi(power)));
    let y =
        paired_targets(20_000, |pair| ((year(pair) - 2015.0) / 4.0).powi(4) - ((year(pair) - 2015.0) / 4.0).powi(3));
    let fit = LinearRegression::new(&x, &y).unwrap().fit().unwrap();
    assert_close(&[fit.mse(&x, &y).unwrap(), fit.coefficients[1002]], &[0.01, 1.0 / 256.0], 1e-3);
}

#[test]
fn a_reference_group_without_events_has_no_finite_optimum() {
    for count in [60, 2100] {
        let x = groups(count, 6, |_| []);
        let mut y = DVector::from_fn(count * 6, |i, _| f64::from(i >= 6 && i % 6 <= i / 6 % 4));
        assert!(matches!(LogisticRegression::new(&x, &y).unwrap().fit(), Err(Error::Unbounded(_))));
        assert!(matches!(PoissonRegression::new(&x, &y).unwrap().fit(), Err(Error::Unbounded(_))));

        y[0] = 1.0;
        let (logistic, poisson) = (LogisticRegression::new(&x, &y).unwrap(), PoissonRegression::new(&x, &y).unwrap());
        assert_close(&line(&logistic.fit().unwrap())[..3], &[0.2, 2.5, 5.0].map(f64::ln), 1e-9);
        assert_close(&line(&poisson.fit().unwrap())[..3], &[1.0 / 6.0, 2.0, 3.0].map(f64::ln), 1e-9);
    }
}

/// Each difference is measured twice, so it is fitted by its mean. The level is free, and the least norm decides it.
#[test]
fn a_long_chain_of_differences_is_solved() {
    let (columns, y) = (3000, noise(5998, 1));
    let mut entries = CooMatrix::new(y.len(), columns);
    for i in 0..y.len() {
        entries.push(i, i / 2, -1.0);
        entries.push(i, i / 2 + 1, 1.0);
    }
    let fit = LinearRegression::new(&CsrMatrix::from(&entries), &y).unwrap().without_intercept().fit().unwrap();
    let w = &fit.coefficients;
    assert!((1..columns).all(|j| (w[j] - w[j - 1] - (y[2 * j - 2] + y[2 * j - 1]) / 2.0).abs() < 1e-10));
    let level = (w.sum() - (w[0] + w[columns - 1]) / 2.0) / columns as f64;
    assert!(level.abs() < 1e-6 * w.amax(), "{level}");
}

#[test]
fn columns_without_entries_get_coefficients_of_zero() {
    let (x, y) = (CsrMatrix::zeros(3, 2100), [1.0, 2.0, 3.0]);
    let fit = LinearRegression::new(&x, &y).unwrap().without_intercept().ridge(1e-9).fit().unwrap();
    assert_close(&[fit.coefficients.amax(), fit.value], &[0.0, 14.0 / 3.0], 1e-15);
}
