//! Samples that each touch few entries: a matrix factorization. Each answer is the value and then the gradient.

use crate::report::{Entry, HAND_WRITTEN, Report};
use crate::timing::least;
use downhill::prelude::*;
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};
use std::hint::black_box;

const SAMPLES: usize = 100_000;
const RANK: usize = 16;
const USERS: usize = 2000;
const ITEMS: usize = 625;

/// Where a user's and an item's factors begin, and the rating that their product should give.
type Rating = (usize, usize, f64);

/// Returns the squared error of one rating, and adds its gradient.
#[inline(always)]
fn add_rating(x: &[f64], (user, item, rating): Rating, gradient: &mut [f64]) -> f64 {
    let (u, v) = (&x[user..][..RANK], &x[item..][..RANK]);
    let residual = u.iter().zip(v).map(|(u, v)| u * v).sum::<f64>() - rating;
    for (start, other) in [(user, v), (item, u)] {
        gradient[start..][..RANK].iter_mut().zip(other).for_each(|(slope, other)| *slope += 2.0 * residual * other);
    }
    residual * residual
}

pub fn run(report: &mut Report) {
    let title = "Sparse gradient, 100000 samples, 32 of 42000 entries each";
    if !report.selects(title) {
        return;
    }
    let mut random = Xoshiro256PlusPlus::seed_from_u64(0);
    let x: Vec<f64> = (0..RANK * (USERS + ITEMS)).map(|_| random.random_range(-0.5..0.5)).collect();
    let rating = |_| {
        let (user, item) = (random.random_range(0..USERS), USERS + random.random_range(0..ITEMS));
        (RANK * user, RANK * item, random.random_range(1.0..5.0))
    };
    let ratings: Vec<Rating> = (0..SAMPLES).map(rating).collect();

    let f = from_sparse_samples(SAMPLES, |x: &Vec<f64>, i, gradient| add_rating(x, ratings[i], gradient));
    let by_hand = |x: &Vec<f64>, gradient: &mut Vec<f64>| {
        gradient.fill(0.0);
        let sum: f64 = ratings.iter().map(|&rating| add_rating(x, rating, gradient)).sum();
        gradient.iter_mut().for_each(|slope| *slope /= SAMPLES as f64);
        sum / SAMPLES as f64
    };
    let entry = |name, evaluate: &dyn Fn(&Vec<f64>, &mut Vec<f64>) -> f64| {
        let mut gradient = x.clone();
        let mut timed = least(|| evaluate(black_box(&x), &mut gradient), |value| vec![value]);
        timed.answer.extend(gradient);
        Entry { name, setting: "", outcome: Ok(timed) }
    };
    let entries = [entry("downhill", &|x, gradient| f.value_and_gradient(x, gradient)), entry(HAND_WRITTEN, &by_hand)];
    report.row(title, &entries, |ours, theirs| ours.iter().zip(theirs).all(|(a, b)| (a - b).abs() < 1e-11));
}
