//! Mini-batches.

use crate::problems::*;
use downhill::prelude::*;
use std::cell::RefCell;
use std::collections::HashMap;

/// The mean of (t - y)²/2 over its targets, which notes the samples that it is asked for.
struct Mean {
    targets: Vec<f64>,
    seen: RefCell<Vec<usize>>,
}

fn mean(targets: &[f64]) -> Mean {
    Mean { targets: targets.to_vec(), seen: RefCell::default() }
}

fn over<'a>(t: f64, targets: impl ExactSizeIterator<Item = &'a f64>) -> [f64; 2] {
    let n = targets.len() as f64;
    targets.fold([0.0; 2], |[value, slope], y| [value + (t - y).powi(2) / 2.0, slope + t - y]).map(|sum| sum / n)
}

impl Objective for Mean {
    type Point = f64;
    fn value(&self, t: &f64) -> f64 {
        over(*t, self.targets.iter())[0]
    }
}

impl Differentiable for Mean {
    fn gradient(&self, t: &f64, gradient: &mut f64) {
        *gradient = over(*t, self.targets.iter())[1];
    }
}

impl FiniteSum for Mean {
    fn samples(&self) -> usize {
        self.targets.len()
    }
    fn batch_value_and_gradient(&self, t: &f64, batch: &[usize], gradient: &mut f64) -> f64 {
        self.seen.borrow_mut().extend(batch);
        let value;
        [value, *gradient] = over(*t, batch.iter().map(|&i| &self.targets[i]));
        value
    }
}

const TARGETS: [f64; 5] = [1.0, 2.0, 3.0, 4.0, 10.0];

fn epochs(f: &Mean, step: f64, batches: MiniBatch, epochs: usize) -> downhill::Result<Solution<f64>> {
    GradientDescent::new().step(Fixed(step)).batch(batches).stop(MaxEpochs(epochs)).minimize(f, 0.0)
}

#[test]
fn a_short_batch_counts_at_its_own_size() {
    let f = mean(&TARGETS);
    let solution = epochs(&f, 0.5, MiniBatch::new(2).in_order(), 1).unwrap();
    assert_eq!((solution.x, solution.iterations, solution.value), (6.0625, 3, f.value(&6.0625)));
    assert_eq!(epochs(&f, 0.5, MiniBatch::new(100), 1).unwrap().x, 2.0);
    assert_eq!(epochs(&f, 0.5, MiniBatch::new(usize::MAX), 1).unwrap().iterations, 1);
    assert_fails!("zero", epochs(&f, 0.5, MiniBatch::new(0), 1), InvalidInput, "batch size");
    assert_fails!("empty", epochs(&mean(&[]), 0.5, MiniBatch::new(1), 1), InvalidInput, "no samples");
}

#[test]
fn a_zero_gradient_on_one_batch_is_not_convergence() {
    assert_eq!(epochs(&mean(&[0.0, 4.0]), 0.5, MiniBatch::new(1).in_order(), 1).unwrap().x, 2.0);
}

#[test]
fn each_epoch_is_a_new_permutation_that_the_seed_decides() {
    let orders = |seed| {
        let f = mean(&[1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0, 9.0, 10.0]);
        epochs(&f, 0.1, MiniBatch::new(3).seed(seed), 3).unwrap();
        f.seen.into_inner()
    };
    let mut all: Vec<Vec<usize>> = Vec::new();
    for seed in [0, 1, u64::MAX] {
        assert_eq!(orders(seed), orders(seed));
        all.extend(orders(seed).chunks(10).map(<[usize]>::to_vec));
    }
    assert_eq!(all.len(), 9);
    for (i, order) in all.iter().enumerate() {
        assert!((0..10).all(|sample| order.contains(&sample)) && !all[..i].contains(order));
    }
}

#[test]
fn all_orders_are_equally_likely() {
    let f = mean(&[1.0, 2.0, 4.0]);
    epochs(&f, 0.1, MiniBatch::new(1), 6000).unwrap();
    let mut counts = HashMap::new();
    f.seen.into_inner().chunks(3).for_each(|order| *counts.entry(order.to_vec()).or_insert(0.0) += 1.0);
    // χ² with 5 degrees of freedom exceeds 20.5 once in a thousand.
    let chi_square: f64 = counts.values().map(|count: &f64| (count - 1000.0).powi(2) / 1000.0).sum();
    assert!(counts.len() == 6 && chi_square < 20.5, "{counts:?}");
}

#[test]
fn noise_ends_on_a_plateau_and_svrg_converges() {
    let f = mean(&TARGETS);
    let noisy = GradientDescent::sgd(0.01).minimize(&f, 0.0).unwrap();
    assert!(noisy.termination == Termination::Plateau && (noisy.x - 4.0).abs() < 0.2, "{noisy}");
    let searched = GradientDescent::new().batch(MiniBatch::new(2)).minimize(&f, 0.0).unwrap();
    assert!(searched.value == f.value(&searched.x) && (searched.x - 4.0).abs() < 0.1, "{searched}");
    let svrg = GradientDescent::sgd(0.1).batch(Svrg::new(MiniBatch::new(2)));
    for (optimizer, expected) in [(svrg.clone(), 4.0), (svrg.clone().l1(0.5), 3.5), (svrg.bounds(-1.0, 2.5), 2.5)] {
        let solution = optimizer.minimize(&f, 0.0).unwrap();
        assert!(solution.converged() && (solution.x - expected).abs() < 1e-12, "{solution}");
    }
}

#[test]
fn tolerances_see_the_whole_objective_and_budgets_hold() {
    let f = mean(&TARGETS);
    let sgd = GradientDescent::sgd(0.01);
    let solution = sgd.clone().stop(GradientNorm(0.5)).minimize(&f, 0.0).unwrap();
    assert!((solution.x - 4.0).abs() <= 0.5 && solution.iterations.is_multiple_of(5), "{solution}");
    for most in 1..10 {
        let solution = sgd.clone().stop(MaxEvaluations(most)).minimize(&f, 0.0).unwrap();
        assert!(solution.evaluations <= most && solution.value == f.value(&solution.x), "{solution}");
    }
}

#[test]
fn divergence_is_told_from_noise() {
    let f = mean(&TARGETS);
    for count in [5, 1000] {
        assert!(
            assert_fails!(count, epochs(&f, 4.0, MiniBatch::new(1), count), Diverged, "smaller step")
                .best()
                .unwrap()
                .value
                <= 13.0
        );
    }
    for seed in 0..50 {
        let from_optimum = GradientDescent::sgd(0.5).batch(MiniBatch::new(1).seed(seed)).stop(MaxEpochs(3));
        assert_eq!(from_optimum.minimize(&f, 4.0 + 1e-9).unwrap().termination, Termination::MaxEpochs);
    }
}

#[test]
fn curvature_is_not_taken_across_batches() {
    let result = GradientDescent::lbfgs().batch(MiniBatch::new(2)).minimize(&mean(&TARGETS), 0.0);
    assert_fails!("lbfgs", result, InvalidInput, "noise");
}
