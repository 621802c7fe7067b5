//! What a fit and a model report.

use crate::support::*;
use downhill::nalgebra::{DMatrix, DVector};
use downhill::prelude::*;
use downhill::regression::{Logistic, Poisson};

fn correlation(a: DVector<f64>, b: DVector<f64>) -> f64 {
    a.add_scalar(-a.mean()).normalize().dot(&b.add_scalar(-b.mean()).normalize())
}

#[test]
fn correlations_and_standardized_coefficients_match_their_definitions() {
    let x = scale_columns(&correlated(200, 19, 0.8, 1).add_scalar(5.0), |j| j as f64);
    let y = targets(&x, 1);
    let model = LinearRegression::new(&x, &y).unwrap();
    let (fit, features) = (model.fit().unwrap(), model.feature_correlations().unwrap());
    let (with_target, betas) = (model.target_correlations().unwrap(), model.standardized_coefficients(&fit).unwrap());
    assert_eq!([features[(0, 1)], with_target[0], betas[0]], [0.0; 3], "the first column is constant");
    for j in 1..19 {
        let column = || x.column(j).into_owned();
        let beta = fit.coefficients[j] * (column().variance() / y.variance()).sqrt();
        let expected = [correlation(column(), y.clone()), correlation(column(), x.column(18).into()), beta];
        assert_close(&[with_target[j], features[(18, j)], betas[j]], &expected, 1e-10);
    }
    let r_squared = correlation(fit.predict(&x).unwrap(), y.clone()).powi(2);
    assert_close(&[fit.r_squared(&x, &y).unwrap(), model.summary(&fit).unwrap().r_squared], &[r_squared; 2], 1e-12);
    assert_close(&[fit.mse(&x, &y).unwrap(), fit.mean_loss(&x, &y).unwrap()], &[fit.value; 2], 1e-11);
}

#[test]
fn standard_errors_match_the_textbook_formula() {
    let x = correlated(30, 4, 0.8, 2).add_scalar(3.0);
    let (y, weights) = (targets(&x, 2), noise(30, 3).abs());
    let model = LinearRegression::new(&x, &y).unwrap().weights(&weights);
    let fit = model.fit().unwrap();
    let (design, residuals) = (x.clone().insert_column(0, 1.0), fit.predict(&x).unwrap() - &y);
    let variance = residuals.component_mul(&residuals).dot(&weights) / 25.0;
    let covariance = (design.transpose() * DMatrix::from_diagonal(&weights) * design).try_inverse().unwrap() * variance;
    assert_close(
        model.standard_errors(&fit).unwrap().as_slice(),
        covariance.diagonal().map(f64::sqrt).as_slice(),
        1e-10,
    );
}

/// The slope is held at 1.5, which leaves residuals of 1.5 and 0.5. The value of that fit holds the L1 term too.
#[test]
fn standard_errors_go_by_the_residuals_and_not_by_the_value_of_a_fit() {
    let model = LinearRegression::from_rows(&[-1.0, -1.0, 1.0, 1.0], 1, &[0.0, 2.0, 4.0, 6.0]).unwrap();
    let fit = model.fit_with(&GradientDescent::lbfgs().l1([0.0, 1.0])).unwrap();
    assert_close(model.standard_errors(&fit).unwrap().as_slice(), &[0.625_f64.sqrt(); 2], 1e-9);
}

#[test]
fn standard_errors_are_refused_where_they_mean_nothing() {
    let errors = |model: LinearRegression| refusal(model.standard_errors(&model.fit().unwrap()));
    let (mut x, y) = (uniform(9, 2, 1), noise(9, 1));
    assert!(errors(LinearRegression::new(&x, &y).unwrap().ridge(1.0)).contains("penalized"));
    assert!(errors(LinearRegression::new(&x.rows(0, 3), &y.rows(0, 3)).unwrap()).contains("more than 3 rows"));
    x.set_column(1, &(x.column(0) * 2.0));
    let model = LinearRegression::new(&x, &y).unwrap();
    let table = model.summary(&model.fit().unwrap()).unwrap().names(["inches", "halves"]).to_string();
    assert!(table.contains("inches") && table.contains("depends on the others") && !table.contains("std. error"));
    assert!(errors(model).contains("columns [1] depend"));
}

#[test]
fn a_summary_reports_a_wrong_number_of_names() {
    let (x, y) = (uniform(9, 2, 1), noise(9, 1));
    let model = LinearRegression::new(&x, &y).unwrap();
    let plain = model.summary(&model.fit().unwrap()).unwrap();
    let expected = |amount| format!("too {amount} names, so none is used: give 2, one for each column\n{plain}");
    assert_eq!(plain.clone().names(["age"]).to_string(), expected("few"));
    assert_eq!(plain.clone().names(["constant", "age", "dose"]).to_string(), expected("many"));
    assert_eq!(plain.clone().names(0..).to_string(), expected("many"));
}

/// By weight, the groups have the means 1/4 and 3/4, which both models predict.
#[test]
fn a_summary_has_the_measures_that_suit_its_loss() {
    fn last_line(loss: impl Loss + Clone) -> String {
        let (x, y) = (RowMajor::new(&[0.0, 0.0, 1.0, 1.0, 1e6], 1), [0.0, 1.0, 0.0, 1.0, 0.0]);
        let model = LinearModel::with_loss(&x, &y, loss).unwrap().weights(&[3.0, 1.0, 1.0, 3.0, 0.0]);
        model.summary(&model.fit().unwrap()).unwrap().to_string().lines().last().unwrap().into()
    }
    let entropy = -0.25 * 0.25f64.ln() - 0.75 * 0.75f64.ln();
    assert_eq!(last_line(Logistic), format!("5 samples, mean loss {entropy:.6}, accuracy 0.750000"));
    assert_eq!(last_line(Poisson), format!("5 samples, mean loss {:.6}", (1.0 + entropy) / 2.0));
    assert_eq!(last_line(Huber(1.0)), "5 samples, mean loss 0.093750, MSE 0.187500, R² 0.250000");
}

#[test]
fn a_split_is_a_seeded_partition() {
    let x = DMatrix::from_fn(50, 1, |i, _| i as f64);
    let y = x.column(0) * 2.0;
    let split = train_test_split(&x, &y, 0.2, 1).unwrap();
    let mut rows: Vec<f64> = split.train_x.iter().chain(&split.test_x).copied().collect();
    rows.sort_by(f64::total_cmp);
    assert_eq!((rows.as_slice(), split.test_rows.len()), (x.as_slice(), 10));
    assert_eq!((&split.train_y, &split.test_y), (&(split.train_x.column(0) * 2.0), &y.select_rows(&split.test_rows)));
    assert_eq!(split, train_test_split(&x, &y, 0.2, 1).unwrap());
    assert_ne!(split, train_test_split(&x, &y, 0.2, 2).unwrap());
    for share in [0.0, 0.999, -1.0, f64::NAN] {
        assert!(refusal(train_test_split(&x, &y, share, 1)).contains("empty"));
    }
}
