//! The checks of convergence and of batches.

use crate::catalogue::{Case, assert_no_alarm, separable};
use downhill::prelude::*;
use downhill::testing::{Fault, check_common_minimum, check_converges, check_converges_to, check_finite_sum, within};

fn line(name: &'static str, term: fn(f64) -> (f64, f64)) -> Case<f64> {
    separable(name, 1, [f64::MIN, f64::MAX], term)
}

#[test]
fn converging_runs_raise_no_alarm() {
    let (optimizer, starts) = (GradientDescent::lbfgs(), within(vec![-2.0], vec![2.0]));
    for Case { name, f, .. } in [
        line("tiny", |x| (1e-30 * (x - 1.0).cosh(), 1e-30 * (x - 1.0).sinh())),
        line("huge", |x| (1e30 * (x - 1.0).powi(2), 2e30 * (x - 1.0))),
        line("offset", |x| ((x - 1.0).powi(2) + 1e10, 2.0 * (x - 1.0))),
        line("kink", |x| ((x - 1.0).abs(), (x - 1.0).signum())),
    ] {
        assert_no_alarm(name, |check| check.converges_to(&optimizer, &*f, &starts, &vec![1.0], 1e-6));
    }
    let single = from_fn(|x: &f32, gradient: &mut f32| {
        *gradient = x.sinh();
        x.cosh()
    });
    assert_no_alarm("single", |check| check.common_minimum(&optimizer, &single, within(-2.0, 2.0), 1e-3));
}

#[test]
fn runs_that_fail_or_end_elsewhere_are_caught() {
    let (lbfgs, starts) = (GradientDescent::lbfgs(), within(vec![-2.0], vec![2.0]));
    let bowl = line("bowl", |x| ((x - 1.0).powi(2), 2.0 * (x - 1.0))).f;
    let wells = line("wells", |x| ((x * x - 1.0).powi(2), 4.0 * x * (x * x - 1.0))).f;
    let fixed = |step| GradientDescent::new().step(Fixed(step)).stop(MaxIterations(50));
    check_converges(&lbfgs, &*wells, &starts).unwrap();
    for (outcome, fault) in [
        (check_converges(&fixed(1.5), &*bowl, &starts), Fault::NotConverged),
        (check_converges(&fixed(1e-3), &*bowl, &starts), Fault::NotConverged),
        (
            check_converges(&lbfgs, &*line("cubic", |x| (x.powi(3) - x, 3.0 * x * x - 1.0)).f, &starts),
            Fault::NotConverged,
        ),
        (check_converges(&lbfgs, &*line("sign", |x| (x * x, -2.0 * x)).f, &starts), Fault::WrongGradient),
        (check_converges_to(&lbfgs, &*bowl, &starts, &vec![1.001], 1e-6), Fault::WrongMinimum),
        (check_common_minimum(&lbfgs, &*wells, &starts, 1e-6), Fault::WrongMinimum),
        (check_converges_to(&lbfgs, &*bowl, &starts, &vec![1.0; 2], 1e-6), Fault::InvalidInput),
    ] {
        assert_eq!(outcome.unwrap_err().fault, fault);
    }
}

const TARGETS: [f64; 5] = [1.0, 2.0, 3.0, 4.0, 10.0];

/// The value and the slope of a batch.
type BatchFormula = fn(f64, &[usize]) -> [f64; 2];

/// The mean of (x - target)², whose batches go through `batch`.
struct Mean {
    batch: BatchFormula,
}

fn mean(x: f64, batch: &[usize]) -> [f64; 2] {
    let over = |term: fn(f64) -> f64| batch.iter().map(|&i| term(x - TARGETS[i])).sum::<f64>() / batch.len() as f64;
    [over(|residual| residual * residual), over(|residual| 2.0 * residual)]
}

impl Objective for Mean {
    type Point = f64;
    fn value(&self, x: &f64) -> f64 {
        (x - 4.0).powi(2) + 10.0
    }
}

impl Differentiable for Mean {
    fn gradient(&self, x: &f64, gradient: &mut f64) {
        *gradient = 2.0 * (x - 4.0);
    }
}

impl FiniteSum for Mean {
    fn samples(&self) -> usize {
        TARGETS.len()
    }
    fn batch_value_and_gradient(&self, x: &f64, batch: &[usize], gradient: &mut f64) -> f64 {
        let value;
        [value, *gradient] = (self.batch)(*x, batch);
        value
    }
}

#[test]
fn batches_that_do_not_average_are_caught() {
    let faults: [BatchFormula; 6] = [
        |x, batch| mean(x, batch).map(|figure| figure * batch.len() as f64),
        |x, batch| mean(x, batch).map(|figure| figure * batch.len() as f64 / 5.0),
        |x, batch| mean(x, &[0, 1, 2, 3, 4][..batch.len()]),
        |x, batch| mean(x, &batch[..batch.len().min(2)]),
        |x, batch| [mean(x, batch)[0], -mean(x, batch)[1]],
        |x, batch| [mean(x, batch)[0], 1.001 * mean(x, batch)[1]],
    ];
    for batch in faults {
        assert_eq!(check_finite_sum(&Mean { batch }, within(-5.0, 5.0)).unwrap_err().fault, Fault::WrongBatch);
    }
}

#[test]
fn correct_sums_raise_no_alarm() {
    assert_no_alarm("closed form", |check| check.finite_sum(&Mean { batch: mean }, within(-5.0, 5.0)));
    for (scale, offset) in [(1e-20, 0.0), (1e20, 0.0), (1.0, 1e6)] {
        let f = from_samples(20, |x: &f32, i, gradient| {
            let residual = x - (i as f32).sin();
            *gradient = scale * residual.signum();
            scale * residual.abs() + offset
        });
        assert_no_alarm("absolute", |check| check.finite_sum(&f, within(-1.0, 1.0)));
    }
}
