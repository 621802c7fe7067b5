//! The loss that `stochastic()` reaches without a rate, beside Adam's at the best of six, after the same epochs.

use crate::models::{Data, LOGISTIC, Model, SQUARED, classifier, factorization, linear};
use downhill::prelude::*;
use smartcore::dataset::{boston, breast_cancer, diabetes, digits};

const RATES: [f64; 6] = [1e-4, 1e-3, 1e-2, 1e-1, 1.0, 10.0];
const EPOCHS: [usize; 2] = [5, 30];
const SEEDS: u64 = 3;

pub fn models() -> Vec<(&'static str, Model)> {
    let diabetes = Data::new(&diabetes::load_dataset()).standardized();
    let homes = Data::new(&boston::load_dataset());
    let (cancer, digits) = (Data::new(&breast_cancer::load_dataset()), Data::new(&digits::load_dataset()));
    let (standard, pixels) = (cancer.clone().standardized(), digits.clone().scaled(|_| 1.0 / 16.0, 1.0));
    vec![
        ("Linear, diabetes, standardized", linear(diabetes.clone(), SQUARED)),
        ("The same, targets × 10⁻⁴", linear(diabetes.clone().scaled(|_| 1.0, 1e-4), SQUARED)),
        ("The same, features × 10³", linear(diabetes.scaled(|_| 1e3, 1.0), SQUARED)),
        ("Linear, Boston housing, raw", linear(homes, SQUARED)),
        ("Logistic, breast cancer, standardized", linear(standard.clone(), LOGISTIC)),
        ("The same, features × 10⁻²", linear(standard.scaled(|_| 1e-2, 1.0), LOGISTIC)),
        ("The same, raw", linear(cancer, LOGISTIC)),
        ("Softmax, digits, pixels 0 to 1", classifier(pixels.clone(), 0, 10)),
        ("The same, pixels 0 to 16", classifier(digits, 0, 10)),
        ("Network 64-16-10, digits", classifier(pixels, 16, 10)),
        ("Factorization, 100 × 100, rank 4", factorization(100, 4, 4000, 0.3, 1.0)),
    ]
}

/// The median over the seeds of the batches' order. A failure counts as an infinite loss.
fn median<E>(train: impl Fn(MiniBatch) -> Result<Solution<Vec<f64>>, E>) -> f64 {
    let loss = |seed| train(MiniBatch::new(32).seed(seed)).map_or(f64::INFINITY, |solution| solution.value);
    let mut losses: Vec<f64> = (0..SEEDS).map(loss).collect();
    losses.sort_by(f64::total_cmp);
    losses[losses.len() / 2]
}

pub fn run() {
    for epochs in EPOCHS {
        println!("\n| {epochs} epochs | Adam's best rate | Its loss | `stochastic()` | Ratio |\n|---|--:|--:|--:|--:|");
        for (title, Model { samples, start, loss }) in models() {
            let f = from_sparse_samples(samples, |x: &Vec<f64>, i, gradient| loss(x, i, gradient));
            let adam = |rate| GradientDescent::adam(rate).stop(MaxEpochs(epochs));
            let losses = RATES.map(|rate| (rate, median(|order| adam(rate).batch(order).minimize(&f, start.clone()))));
            let (rate, best) = losses.into_iter().min_by(|a, b| a.1.total_cmp(&b.1)).expect("there are rates");
            let stochastic = GradientDescent::stochastic().stop(MaxEpochs(epochs));
            let ours = median(|order| stochastic.clone().batch(order).minimize(&f, start.clone()));
            println!("| {title} | {rate} | {best:.3e} | {ours:.3e} | {:.2} |", ours / best);
        }
    }
}
