//! Fits from starts that lead to saddles, plateaus and asymptotes.

use crate::{assert_close, assert_fails, grid};
use downhill::prelude::*;

type Model<const N: usize> = fn(&[Dual<N>; N], &f64) -> Dual<N>;

/// Fits a model to its own values at `truth`, with exact slopes and with differences.
fn recover<const N: usize>(
    model: Model<N>,
    truth: [f64; N],
    times: &[f64],
    start: [f64; N],
) -> [downhill::Result<[f64; N]>; 2] {
    let plain = |p: &[f64; N], t: &f64| model(&p.map(Dual::constant), t).value();
    let targets: Vec<f64> = times.iter().map(|t| plain(&truth, t)).collect();
    [
        NonlinearRegression::new(model, times, &targets).unwrap().fit(start).map(|fit| fit.parameters),
        NonlinearRegression::finite_diff(plain, times, &targets).unwrap().fit(start).map(|fit| fit.parameters),
    ]
}

#[test]
fn two_equal_exponentials_part() {
    let model: Model<4> = |&[a, b, c, d], &t| a * (-b * t).exp() + c * (-d * t).exp();
    for found in recover(model, [3.0, 0.5, 2.0, 4.0], &grid(0.0, 0.25, 20), [1.0; 4]) {
        let [a, b, c, d] = found.unwrap();
        assert_close(&if b < d { [a, b, c, d] } else { [c, d, a, b] }, &[3.0, 0.5, 2.0, 4.0], 1e-9);
    }
}

#[test]
fn a_start_without_any_slope_is_left() {
    for found in recover(|&[a, k], &t| a * (1.0 - (-k * t).exp()), [6.0, 0.4], &grid(1.0, 1.0, 10), [0.0; 2]) {
        assert_close(&found.unwrap(), &[6.0, 0.4], 1e-9);
    }
}

#[test]
fn a_plateau_is_crossed() {
    let peak: Model<3> = |&[a, m, s], &t| a * (-((t - m) / s).powi(2) / 2.0).exp();
    for found in recover(peak, [7.0, 60.0, 2.0], &grid(50.0, 0.5, 41), [1.0; 3]) {
        assert_close(&found.unwrap().map(f64::abs), &[7.0, 60.0, 2.0], 1e-9);
    }
    let step: Model<3> = |&[a, k, m], &t| a / (1.0 + (-k * (t - m)).exp());
    for found in recover(step, [50.0, 0.6, 2001.0], &grid(1990.0, 1.0, 21), [1.0; 3]) {
        assert_close(&found.unwrap(), &[50.0, 0.6, 2001.0], 1e-9);
    }
    for found in recover(|&[a, k], &t| a * (-k * t).exp(), [5.0, 0.002], &grid(0.0, 100.0, 20), [1.0; 2]) {
        assert_close(&found.unwrap(), &[5.0, 0.002], 1e-9);
    }
}

#[test]
fn a_pole_does_not_trap_the_fit_in_any_units() {
    let saturation: Model<2> = |&[most, half], &x| most * x / (half + x);
    let isotherm: Model<2> = |&[most, k], &x| most * k * x / (1.0 + k * x);
    for (unit, height) in [(1e-4, 1e3), (1e-2, 1e6), (1.0, 1e3), (1e4, 1e-6)] {
        for (model, truth) in [(saturation, [height, 2.0 * unit]), (isotherm, [height, 0.5 / unit])] {
            for found in recover(model, truth, &grid(0.4 * unit, 0.4 * unit, 24), [1.0; 2]) {
                assert_close(&found.unwrap(), &truth, 1e-8);
            }
        }
    }
}

#[test]
fn one_variable_that_loses_its_effect_far_out_has_not_converged() {
    // The model is below 1 for each positive k, and the data are above it.
    let times = grid(1.0, 1.0, 8);
    let f = autodiff_residual_rows(times.len(), |&[k], i| k * times[i] / (1.0 + k * times[i]) - 100.0);
    let solution = GradientDescent::least_squares().bounds(0.0, f64::INFINITY).minimize(&f, [1.0]).unwrap();
    assert_eq!(solution.termination, Termination::Asymptote);
}

#[test]
fn a_far_offset_is_found() {
    for found in recover(|&[a, b, c], &t| a - b * (-c * t).exp(), [300.0, 7.0, 2.0], &grid(0.0, 0.2, 31), [1.0; 3]) {
        assert_close(&found.unwrap(), &[300.0, 7.0, 2.0], 1e-9);
    }
}

#[test]
fn a_fit_that_only_improves_towards_infinity_is_an_error() {
    // These data bend the wrong way for a saturation with a positive constant, whose limit is a line.
    let (doses, rates) = ([1.0, 2.0, 3.0, 4.0], [1.0, 2.1, 3.3, 4.6]);
    let model = NonlinearRegression::new(|&[most, half], &x| most * x / (half + x), &doses, &rates).unwrap();
    let result = model.bounds(0.0, f64::INFINITY).fit([5.0, 1.0]);
    assert!(result.as_ref().is_err_and(|error| error.best().is_some_and(|best| best.x[1] > 1e6)), "{result:?}");
    assert_fails(result, "asymptote");

    let steps = [0.0, 0.0, 1.0, 1.0];
    let model = NonlinearRegression::new(|&[k], &x| (k * (x - 2.5)).sigmoid(), &doses, &steps).unwrap();
    assert_fails(model.fit([1.0]), "asymptote");
}

/// The slope grows for ever, and the midpoint moves with it so that the curve passes through the first high row.
#[test]
fn a_sigmoid_on_a_noisy_step_is_an_asymptote() {
    let (times, readings) = (grid(0.0, 1.0, 8), [0.02, -0.01, 0.01, -0.03, 0.94, 1.03, 0.98, 1.01]);
    let model = NonlinearRegression::new(|&[a, k, m], &t| a * (k * (t - m)).sigmoid(), &times, &readings).unwrap();
    assert_fails(model.fit([1.0, 1.0, 3.0]), "asymptote");
}

#[test]
fn terms_that_cancel_ever_more_are_an_asymptote() {
    // The data lie beyond the limits of these models, which are a parabola and t·exp(-t).
    let times = grid(0.0, 0.2, 25);
    let rippled =
        |curve: fn(f64) -> f64| -> Vec<f64> { times.iter().map(|&t| curve(t) + 0.01 * (40.0 * t).sin()).collect() };
    let dome = rippled(|t| 9.0 - (t - 2.4).powi(2) - 0.05 * (t - 2.4).powi(4));
    let peak: Model<4> = |&[a, m, s, c], &t| a * (-((t - m) / s).powi(2)).exp() + c;
    let pulse = rippled(|t| (3.0 * t - 0.3 * t * t) * (-t).exp());
    let pair: Model<4> = |&[a, b, c, d], &t| a * (-b * t).exp() + c * (-d * t).exp();
    for (model, targets, start) in [(peak, &dome, [5.0, 2.0, 2.0, 1.0]), (pair, &pulse, [2.0, 0.5, -2.0, 2.0])] {
        assert_fails(NonlinearRegression::new(model, &times, targets).unwrap().fit(start), "asymptote");
    }
}

#[test]
fn a_minimum_that_is_merely_far_is_no_asymptote() -> downhill::Result<()> {
    // The ripples are orthogonal to both slopes at the true parameters, which are therefore the minimum.
    let (doses, truth) = ([1.0, 1.0, 2.0, 2.0, 3.0, 3.0], [2e4, 1e4]);
    let rates: Vec<f64> =
        doses.iter().zip([0.1, -0.1].repeat(3)).map(|(x, ripple)| truth[0] * x / (truth[1] + x) + ripple).collect();
    let fit = NonlinearRegression::new(|&[most, half], &x| most * x / (half + x), &doses, &rates)?.fit([5.0, 1.0])?;
    assert_close(&fit.parameters, &truth, 1e-3);
    Ok(())
}

/// The loss whose optimum is the lower quartile.
#[derive(Clone, Debug)]
struct Quartile;

impl Loss for Quartile {
    fn value(&self, score: f64, target: f64) -> f64 {
        (score - target) * self.derivative(score, target)
    }

    fn derivative(&self, score: f64, target: f64) -> f64 {
        f64::from(score > target) - 0.25
    }
}

/// Rows at the kink get huge weights, which is no run-off. Some best line passes through two rows.
#[test]
fn a_loss_with_a_kink_reaches_the_best_line() {
    let times = grid(-1.0, 0.15, 14);
    for draws in (0..24).map(crate::draws::Draws::new) {
        let y: Vec<f64> = times.iter().map(|t| 0.5 + t + draws.normal()).collect();
        let sum = |[a, b]: [f64; 2]| times.iter().zip(&y).map(|(t, &y)| Quartile.value(a + b * t, y)).sum::<f64>();
        let slope = |i: usize, j: usize| (y[i] - y[j]) / (times[i] - times[j]);
        let lines = (0..14)
            .flat_map(|i| (0..i).map(move |j| (i, j)))
            .map(|(i, j)| [y[i] - slope(i, j) * times[i], slope(i, j)]);
        let model = NonlinearRegression::new(|&[a, b], &t| a + b * t, &times, &y).unwrap().loss(Quartile);
        assert_close(
            &[sum(model.fit([1.0; 2]).unwrap().parameters)],
            &[lines.map(sum).fold(f64::INFINITY, f64::min)],
            1e-7,
        );
    }
}
