//! What is accepted as data, and how the rest is refused.

use crate::support::*;
use downhill::nalgebra::{DMatrix, DVector, Matrix3x1, Vector3};
#[cfg(feature = "sparse")]
use downhill::nalgebra_sparse::{CooMatrix, CsrMatrix};
use downhill::prelude::*;
use downhill::regression::{Features, Values};

fn fitted(x: &impl Features<f64>, y: &(impl Values<f64> + ?Sized)) -> Vec<f64> {
    line(&LinearRegression::new(x, y).unwrap().fit().unwrap())
}

#[test]
fn every_kind_of_matrix_gives_the_same_fit() {
    let x = uniform(20, 3, 1).map(|entry| if entry < 0.0 { 0.0 } else { entry });
    let y = targets(&x, 1);
    let (spaced, spaced_y) = (x.kronecker(&Vector3::x()), y.kronecker(&Vector3::x()));
    for found in [
        fitted(&RowMajor::new(&row_major(&x), 3), y.as_slice()),
        fitted(&spaced.rows_with_step(0, 20, 2), &spaced_y.rows_with_step(0, 20, 2)),
        #[cfg(feature = "sparse")]
        fitted(&CsrMatrix::from(&x), &y),
    ] {
        assert_close(&found, &fitted(&x, &y), 1e-14);
    }
    assert_close(&fitted(&Matrix3x1::new(0.0, 1.0, 2.0), &Vector3::new(1.0, 3.0, 5.0)), &[1.0, 2.0], 1e-15);
}

#[cfg(feature = "ndarray")]
#[test]
fn every_layout_of_an_ndarray_gives_the_same_fit() {
    use ndarray::{Array1, Array2, ArrayRef1, ArrayRef2, ShapeBuilder, s};

    fn by_reference(x: &ArrayRef2<f64>, y: &ArrayRef1<f64>) -> Vec<f64> {
        line(&LinearRegression::new(x, y).unwrap().fit().unwrap())
    }

    let x = uniform(20, 3, 1);
    let y = targets(&x, 1);
    let entry = |(i, j): (usize, usize)| x[(i % 20, j % 3)];
    let (c_order, f_order) = (Array2::from_shape_fn((40, 6), entry), Array2::from_shape_fn((40, 6).f(), entry));
    let strided = Array2::from_shape_fn((40, 6), |(i, j)| x[(i / 2, j / 2)]);
    let array_y = Array1::from_iter(y.kronecker(&Vector3::x()).iter().copied());
    for found in [
        fitted(&Array2::from_shape_fn((20, 3), entry), &array_y.slice(s![..;3])),
        fitted(&c_order.slice(s![20.., 3..]), &y),
        by_reference(&c_order.slice(s![20.., 3..]), &array_y.slice(s![..;3])),
        fitted(&f_order.slice(s![20.., 3..]), &y),
        fitted(&strided.slice(s![..;2, ..;2]), &y),
    ] {
        assert_close(&found, &fitted(&x, &y), 1e-14);
    }
}

#[cfg(feature = "sparse")]
#[test]
fn a_timestamp_among_sparse_columns_keeps_its_digits() {
    let x = DMatrix::from_fn(60, 2, |i, j| [1.6e12 + i as f64, f64::from(i % 5 == 0)][j]);
    let counts = noise(60, 1).map(|draw| (3.0 * draw.abs()).floor());
    let sparse = PoissonRegression::new(&CsrMatrix::from(&x), &counts).unwrap().fit().unwrap();
    assert_close(&line(&sparse), &line(&PoissonRegression::new(&x, &counts).unwrap().fit().unwrap()), 1e-11);
}

#[test]
fn a_model_releases_its_data_after_its_last_use() {
    let (x, y) = (uniform(5, 1, 1), noise(5, 1));
    let model = LinearRegression::new(&x, &y).unwrap();
    let fit = model.fit().unwrap();
    drop((x, y));
    assert!(fit.converged());
}

#[test]
fn a_non_finite_entry_is_named_in_every_layout() {
    for (row, column, bad) in [(0, 0, f64::NAN), (17, 9, f64::INFINITY), (6, 3, f64::NEG_INFINITY)] {
        let (mut x, y) = (uniform(18, 10, 1), noise(18, 1));
        let fit = LinearRegression::new(&x, &y).unwrap().fit().unwrap();
        x[(row, column)] = bad;
        for message in [
            refusal(LinearRegression::new(&x, &y)),
            refusal(LinearRegression::from_rows(&row_major(&x), 10, &y)),
            #[cfg(feature = "sparse")]
            refusal(LinearRegression::new(&CsrMatrix::from(&x), &y)),
            refusal(fit.predict(&x)),
        ] {
            assert!(message.contains(&format!("{bad} at row {row}, column {column}")), "{message}");
        }
    }
}

#[test]
fn bad_data_and_settings_are_refused_with_their_cause() {
    let (x, y) = ([1.0, 2.0, 3.0], [1.0, 0.0, 1.0]);
    let model = || LinearRegression::from_rows(&x, 1, &y).unwrap();
    let fit = model().fit().unwrap();
    for (message, cause) in [
        (refusal(LinearRegression::<f64>::from_rows(&[], 1, &[])), "no rows"),
        (refusal(LinearRegression::from_rows(&x, 0, &y)), "no columns"),
        (refusal(LinearRegression::new(&DMatrix::zeros(3, 0), &y)), "no columns"),
        (refusal(LinearRegression::from_rows(&x, 2, &y)), "whole number of rows"),
        (refusal(LinearRegression::from_rows(&x, 1, &y[1..])), "3 rows, but there are 2 targets"),
        (refusal(LinearRegression::from_rows(&x, 1, &[0.0, f64::NAN, 0.0])), "row 1 is NaN"),
        (refusal(LinearRegression::from_rows(&[f64::MAX, f64::MIN, 0.0], 1, &y)), "overflow"),
        (
            refusal(LogisticRegression::from_rows(&x, 1, &[1.0, 1.0, -1.0])),
            "row 2 is -1, but must be a label of 0 or 1",
        ),
        (refusal(LogisticRegression::from_rows(&x, 1, &[1.0, 2.0, 1.0])), "row 1 is 2"),
        (refusal(PoissonRegression::from_rows(&x, 1, &[-1.0, 2.0, 1.0])), "row 0 is -1"),
        (refusal(LinearModel::with_loss(&RowMajor::new(&x, 1), &y, Huber(0.0)).unwrap().fit()), "threshold"),
        (refusal(model().ridge(-1.0).fit()), "ridge"),
        (refusal(model().lasso(f64::NAN).fit()), "lasso"),
        (refusal(model().weights(&[1.0, -1.0, 1.0]).fit()), "weight of row 1"),
        (refusal(model().weights(&[1.0, 1.0, f64::NAN]).fit()), "weight of row 2"),
        (refusal(model().weights(&[0.0; 3]).fit()), "all the weights are 0"),
        (refusal(minimize(&model().weights(&[1.0]), DVector::zeros(2))), "1 weights"),
        (refusal(minimize(&model(), DVector::zeros(1))), "1 entries, but 2 are needed"),
        (refusal(minimize(&model().lasso(1.0), DVector::zeros(2))), "fit_with"),
        (refusal(fit.predict(&RowMajor::new(&x, 3))), "3 columns, but the fit has 1"),
        (refusal(fit.mse(&RowMajor::new(&x, 1), &y[1..])), "2 targets"),
    ] {
        assert!(message.starts_with("invalid input") && message.contains(cause), "{message}");
    }
    assert!(model().value(&DVector::zeros(5)).is_nan());
}

#[cfg(feature = "serde")]
#[test]
fn a_fit_survives_serialization() {
    let x = uniform(20, 3, 1);
    let fit = LinearModel::with_loss(&x, &targets(&x, 1), Huber(0.5)).unwrap().fit().unwrap();
    let loaded: downhill::regression::Fit<f64, Huber> =
        serde_json::from_str(&serde_json::to_string(&fit).unwrap()).unwrap();
    assert_eq!(loaded, fit);
}

/// Each row has one of 100,000 levels, so a ridge shrinks each level's mean by a known factor.
#[cfg(feature = "sparse")]
#[test]
fn very_many_sparse_columns_need_no_square_matrix() {
    let (rows, columns, l2) = (600, 100_000, 1e-3);
    let mut entries = CooMatrix::new(rows, columns);
    (0..rows).for_each(|i| entries.push(i, i / 2 * 300, 1.0));
    let (x, y) = (CsrMatrix::from(&entries), noise(rows, 1));
    let fit = LinearRegression::new(&x, &y).unwrap().without_intercept().ridge(l2).fit().unwrap();
    let level = |j: usize| (y[j / 150] + y[j / 150 + 1]) / (2.0 + rows as f64 * l2 / 2.0);
    let expected = DVector::from_fn(columns, |j, _| if j % 300 == 0 && j < 90_000 { level(j) } else { 0.0 });
    assert!((fit.coefficients - expected).amax() < 1e-12);
}
