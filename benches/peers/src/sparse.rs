//! Samples that each touch few entries: a matrix factorization.

use crate::report::{Entry, HAND_WRITTEN, Report};
use crate::timing::least;
use downhill::{direction::SparseDirection, prelude::*};
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};
use std::hint::black_box;

const SAMPLES: usize = 100_000;
const RANK: usize = 16;
const USERS: usize = 2000;
const ITEMS: usize = 625;
const RATE: f64 = 0.01;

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

/// A start, and the ratings.
fn model() -> (Vec<f64>, Vec<Rating>) {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(0);
    let x: Vec<f64> = (0..RANK * (USERS + ITEMS)).map(|_| random.random_range(-0.5..0.5)).collect();
    let rating = |_| {
        let (user, item) = (random.random_range(0..USERS), USERS + random.random_range(0..ITEMS));
        (RANK * user, RANK * item, random.random_range(1.0..5.0))
    };
    (x, (0..SAMPLES).map(rating).collect())
}

fn agrees(ours: &[f64], theirs: &[f64]) -> bool {
    ours.iter().zip(theirs).all(|(a, b)| (a - b).abs() < 1e-9)
}

/// Each answer is the value and then the gradient.
fn gradient(report: &mut Report, title: &str) {
    let (x, ratings) = model();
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
    report.row(title, &entries, agrees);
}

/// One step a rating, through an `Updater`.
fn by_updater<D: SparseDirection<Vec<f64>>>(direction: D, mut x: Vec<f64>, ratings: &[Rating]) -> Vec<f64> {
    let mut updater = GradientDescent::sgd(RATE).direction(direction).updater(&x).expect("the settings are valid");
    let mut gradient = vec![0.0; x.len()];
    for &(user, item, rating) in ratings {
        add_rating(&x, (user, item, rating), &mut gradient);
        let touched = [user..user + RANK, item..item + RANK];
        updater.update_sparse(&mut x, &mut gradient, &touched).expect("the rate is small enough");
    }
    x
}

/// The same in place and without checks. `step` takes an entry's slope and its sum of squares.
fn by_hand(step: impl Fn(f64, &mut f64) -> f64, mut x: Vec<f64>, ratings: &[Rating]) -> Vec<f64> {
    let mut squares = vec![0.0; x.len()];
    for &(user, item, rating) in ratings {
        let ((users, items), (user_squares, item_squares)) = (x.split_at_mut(item), squares.split_at_mut(item));
        let (u, v) = (&mut users[user..][..RANK], &mut items[..RANK]);
        let (u_squares, v_squares) = (&mut user_squares[user..][..RANK], &mut item_squares[..RANK]);
        let slope = 2.0 * (u.iter().zip(&*v).map(|(u, v)| u * v).sum::<f64>() - rating);
        for k in 0..RANK {
            let steps = [step(slope * v[k], &mut u_squares[k]), step(slope * u[k], &mut v_squares[k])];
            (u[k], v[k]) = (u[k] - RATE * steps[0], v[k] - RATE * steps[1]);
        }
    }
    x
}

/// Each answer is the point after an epoch.
fn epoch<D: SparseDirection<Vec<f64>> + Copy>(
    report: &mut Report,
    title: &str,
    direction: D,
    step: impl Fn(f64, &mut f64) -> f64 + Copy,
) {
    let (x, ratings) = model();
    let ours = least(|| by_updater(direction, black_box(x.clone()), &ratings), |x| x);
    let theirs = least(|| by_hand(step, black_box(x.clone()), &ratings), |x| x);
    let entry = |(name, timed)| Entry { name, setting: "", outcome: Ok(timed) };
    report.row(title, &[("downhill", ours), (HAND_WRITTEN, theirs)].map(entry), agrees);
}

pub fn run(report: &mut Report) {
    let [whole, sgd, adagrad] = ["gradient", "SGD epoch", "Adagrad epoch"]
        .map(|work| format!("Sparse {work}, 100000 samples, 32 of 42000 entries each"));
    if report.selects(&whole) {
        gradient(report, &whole);
    }
    if report.selects(&sgd) {
        epoch(report, &sgd, Steepest, |slope, _| slope);
    }
    if report.selects(&adagrad) {
        epoch(report, &adagrad, Adagrad::default(), |slope, squares| {
            *squares += slope * slope;
            slope / (squares.sqrt() + 1e-8)
        });
    }
}
