//! Standard errors, intervals and bands.

use crate::draws::Draws;
use crate::fits::model;
use crate::{assert_close, assert_fails, decay, grid};
use downhill::prelude::*;

/// The expected figures in these two are SciPy 1.17's: `curve_fit`, and the quantiles of `t` and `norm`.
#[test]
fn intervals_and_bands_follow_students_t() -> downhill::Result<()> {
    let (times, targets) = decay();
    let fit = NonlinearRegression::new(model, &times, &targets)?.fit([1.0; 2])?;
    let found = [fit.covariance()?[(1, 0)], fit.intervals(0.9)?[1][0], fit.confidence_band(&[2.5], 0.9)?[0][1]];
    assert_close(&found, &[-0.0011348488934271445, 4.843470400405753, 1.852181322127073], 1e-7);
    Ok(())
}

#[test]
fn weights_are_relative_and_standard_deviations_absolute() -> downhill::Result<()> {
    let (times, targets) = decay();
    let (deviations, regression) = (grid(0.02, 0.005, 20), NonlinearRegression::new(model, &times, &targets)?);
    for factor in [1.0, 1e-250, 1e250] {
        let weights: Vec<f64> = deviations.iter().map(|deviation| factor / (deviation * deviation)).collect();
        let fit = regression.clone().weights(&weights).fit([1.0; 2])?;
        assert_close(&fit.standard_errors()?, &[0.011530583524, 0.055698259829], 1e-7);
    }
    let fit = regression.standard_deviations(&deviations).fit([1.0; 2])?;
    assert_close(&fit.parameters, &[3.016252130804, 5.030080604669], 1e-8);
    assert_close(&fit.standard_errors()?, &[0.017466487146, 0.084371527022], 1e-7);
    assert_close(&[fit.value, fit.intervals(0.95)?[1][1]], &[7.844476023648649, 5.1954457589527685], 1e-8);
    assert!(fit.to_string().contains("χ² 7.844476 on 18 degrees"), "{fit}");
    Ok(())
}

#[test]
fn a_model_that_is_linear_agrees_with_linear_regression_on_raw_years() -> downhill::Result<()> {
    let years = grid(2010.0, 0.25, 48);
    let targets: Vec<f64> = (0..48).map(|i| f64::from((7 * i * i + i) % 5 < 2)).collect();
    let fit = NonlinearRegression::new(|&[a, b, c], &t| a + b * t + c * (t * t), &years, &targets)?.fit([0.0; 3])?;
    let columns: Vec<f64> = years.iter().flat_map(|&t| [t, t * t]).collect();
    let linear = LinearRegression::from_rows(&columns, 2, &targets)?;
    assert_close(&fit.standard_errors()?, linear.standard_errors(&linear.fit()?)?.as_slice(), 1e-7);
    assert_close(&fit.parameters[1..], linear.fit()?.coefficients.as_slice(), 1e-6);
    Ok(())
}

#[test]
fn a_parameter_on_a_bound_has_no_error() -> downhill::Result<()> {
    let (times, targets) = decay();
    let alone = NonlinearRegression::new(|&[a], t: &f64| a * (-t / 4.0).exp(), &times, &targets)?.fit([1.0])?;
    for least in [4.0, 1.0] {
        let fit = NonlinearRegression::new(model, &times, &targets)?.bounds([0.0, least], [9.0, 4.0]).fit([1.0; 2])?;
        assert_close(&fit.parameters, &[alone.parameters[0], 4.0], 1e-12);
        assert_close(&fit.standard_errors()?, &[alone.standard_errors()?[0], 0.0], 1e-12);
        assert!(fit.to_string().contains("on a bound"), "{fit}");
    }
    Ok(())
}

#[test]
fn parameters_that_the_data_do_not_determine_are_named() -> downhill::Result<()> {
    let (times, targets) = decay();
    let product = NonlinearRegression::new(|&[a, k, b, _], &t| a * b * (-k * t).exp(), &times, &targets)?;
    assert_fails(product.fit([1.0; 4])?.standard_errors(), "[0, 2, 3]");
    let shifted = NonlinearRegression::finite_diff(|&[k, a, s], t: &f64| a * (-k * (t - s)).exp(), &times, &targets)?;
    assert_fails(shifted.fit([1.0; 3])?.covariance(), "[1, 2]");

    let exact = NonlinearRegression::new(model, &times[..2], &targets[..2])?;
    assert_fails(exact.fit([1.0; 2])?.standard_errors(), "more than 2 rows");
    assert_close(&exact.standard_deviations(&[0.1, 0.1]).fit([1.0; 2])?.standard_errors()?[..1], &[0.1], 1e-12);
    Ok(())
}

/// Logistic growth from 0.1, by Bogacki and Shampine's adaptive method.
fn grow(rate: f64, capacity: f64, end: f64, tolerance: f64) -> f64 {
    let slope = |y: f64| rate * y * (1.0 - y / capacity);
    let (mut t, mut y, mut step) = (0.0, 0.1, 0.1_f64);
    for _ in 0..10_000 {
        step = step.min(end - t);
        let (a, b) = (slope(y), slope(y + slope(y) * (step / 2.0)));
        let c = slope(y + b * (0.75 * step));
        let next = y + (a * 2.0 + b * 3.0 + c * 4.0) * (step / 9.0);
        let error = (a * -5.0 + b * 6.0 + c * 8.0 - slope(next) * 9.0).abs() * step / 72.0 / y.abs();
        if error <= tolerance {
            (t, y) = (t + step, next);
        }
        if t >= end {
            return y;
        }
        step *= if error > tolerance { 0.5 } else { (0.9 * (tolerance / error).cbrt()).min(5.0) };
    }
    f64::NAN
}

#[test]
fn a_loosely_solved_equation_gives_the_errors_of_its_exact_solution() -> downhill::Result<()> {
    let exact = |&[r, k]: &[f64; 2], t: &f64| k / (1.0 + (k / 0.1 - 1.0) * (-r * t).exp());
    let times = grid(1.0, 1.0, 12);
    for seed in 0..4 {
        let draws = Draws::new(seed);
        let targets: Vec<f64> = times.iter().map(|t| exact(&[0.8, 5.0], t) + 0.05 * draws.normal()).collect();
        let expected = NonlinearRegression::finite_diff(exact, &times, &targets)?.fit([1.0, 3.0])?.standard_errors()?;
        let plain = NonlinearRegression::finite_diff(|&[r, k], &t| grow(r, k, t, 1e-4), &times, &targets)?;
        assert_close(&plain.fit([1.0, 3.0])?.standard_errors()?, &expected, 0.05);
    }
    Ok(())
}

/// statsmodels 0.15's `RLM` with `HuberT(0.04)`, its scale held at 1.
#[test]
fn robust_errors_match_statsmodels() -> downhill::Result<()> {
    let times = grid(0.0, 1.0, 20);
    let mut targets: Vec<f64> = times.iter().map(|t| 1.0 + 2.0 * t + 0.05 * (7.0 * t).sin()).collect();
    (targets[4], targets[11]) = (targets[4] + 5.0, targets[11] - 3.0);
    let line = NonlinearRegression::new(|&[b, w], &t| b + w * t, &times, &targets)?;
    assert_close(
        &line.clone().loss(Huber(0.04)).fit([0.0; 2])?.standard_errors()?,
        &[0.021277675375, 0.001914655748],
        1e-7,
    );
    assert_fails(line.loss(Huber(1e-6)).fit([0.0; 2])?.standard_errors(), "too few residuals");
    Ok(())
}
