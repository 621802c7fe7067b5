//! Models to train on mini-batches, each a loss that adds one sample's gradient.

use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};
use rand_distr::StandardNormal;
use smartcore::dataset::Dataset;

type SampleLoss = Box<dyn Fn(&[f64], usize, &mut [f64]) -> f64>;

pub struct Model {
    pub samples: usize,
    pub start: Vec<f64>,
    pub loss: SampleLoss,
}

/// Rows of features, and their targets.
#[derive(Clone)]
pub struct Data {
    pub rows: Vec<Vec<f64>>,
    pub targets: Vec<f64>,
}

impl Data {
    pub fn new<Y: Copy + Into<f64>>(set: &Dataset<f32, Y>) -> Self {
        let rows = set.data.chunks(set.num_features).map(|row| row.iter().map(|&x| x.into()).collect()).collect();
        Self { rows, targets: set.target.iter().map(|&y| y.into()).collect() }
    }

    pub fn standardized(mut self) -> Self {
        let n = self.rows.len() as f64;
        for j in 0..self.rows[0].len() {
            let mean = self.rows.iter().map(|row| row[j]).sum::<f64>() / n;
            let deviation = (self.rows.iter().map(|row| (row[j] - mean).powi(2)).sum::<f64>() / n).sqrt();
            self.rows.iter_mut().for_each(|row| row[j] = (row[j] - mean) / deviation.max(f64::MIN_POSITIVE));
        }
        self
    }

    /// Multiplies column j by `column(j)`, and the targets by `target`.
    pub fn scaled(mut self, column: impl Fn(usize) -> f64, target: f64) -> Self {
        self.rows.iter_mut().for_each(|row| row.iter_mut().enumerate().for_each(|(j, x)| *x *= column(j)));
        self.targets.iter_mut().for_each(|y| *y *= target);
        self
    }
}

pub fn normal(count: usize, deviation: f64, seed: u64) -> Vec<f64> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    (0..count).map(|_| deviation * random.sample::<f64, _>(StandardNormal)).collect()
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn add(total: &mut [f64], factor: f64, part: &[f64]) {
    total.iter_mut().zip(part).for_each(|(total, part)| *total += factor * part);
}

/// The outputs of a layer, whose `weights` are for each output a bias and then a weight an input.
fn forward(weights: &[f64], input: &[f64]) -> Vec<f64> {
    weights.chunks(input.len() + 1).map(|unit| unit[0] + dot(&unit[1..], input)).collect()
}

/// Adds the gradient of a layer, given the `slopes` of the loss in its outputs.
fn backward(gradient: &mut [f64], input: &[f64], slopes: &[f64]) {
    for (unit, &slope) in gradient.chunks_mut(input.len() + 1).zip(slopes) {
        unit[0] += slope;
        add(&mut unit[1..], slope, input);
    }
}

/// The loss of a score against a target, and its slope.
pub type Link = fn(f64, f64) -> (f64, f64);

pub const SQUARED: Link = |score, target| ((score - target).powi(2), 2.0 * (score - target));
pub const LOGISTIC: Link = |score, target| {
    let loss = score.max(0.0) - target * score + (-score.abs()).exp().ln_1p();
    (loss, 1.0 / (1.0 + (-score).exp()) - target)
};

pub fn linear(Data { rows, targets }: Data, link: Link) -> Model {
    let (samples, start) = (rows.len(), vec![0.0; rows[0].len() + 1]);
    let loss = move |x: &[f64], i: usize, gradient: &mut [f64]| {
        let (loss, slope) = link(x[0] + dot(&x[1..], &rows[i]), targets[i]);
        backward(gradient, &rows[i], &[slope]);
        loss
    };
    Model { samples, start, loss: Box::new(loss) }
}

/// Returns the cross-entropy of `scores`, and turns them into its slopes.
fn cross_entropy(scores: &mut [f64], class: usize) -> f64 {
    let highest = scores.iter().copied().fold(f64::MIN, f64::max);
    let log_sum = highest + scores.iter().map(|score| (score - highest).exp()).sum::<f64>().ln();
    let loss = log_sum - scores[class];
    scores.iter_mut().for_each(|score| *score = (*score - log_sum).exp());
    scores[class] -= 1.0;
    loss
}

/// A softmax over `classes`, on top of a layer of `hidden` rectified units if there are any.
pub fn classifier(Data { rows, targets }: Data, hidden: usize, classes: usize) -> Model {
    let (samples, inputs) = (rows.len(), rows[0].len());
    let split = hidden * (inputs + 1);
    let start = match hidden {
        0 => vec![0.0; classes * (inputs + 1)],
        _ => normal(split + classes * (hidden + 1), (inputs as f64).sqrt().recip(), 1),
    };
    let loss = move |x: &[f64], i: usize, gradient: &mut [f64]| {
        let units: Vec<f64> = forward(&x[..split], &rows[i]).into_iter().map(|sum| sum.max(0.0)).collect();
        let features = if hidden == 0 { &rows[i] } else { &units };
        let mut slopes = forward(&x[split..], features);
        let loss = cross_entropy(&mut slopes, targets[i] as usize);
        backward(&mut gradient[split..], features, &slopes);
        let mut inner = vec![0.0; hidden];
        x[split..].chunks(hidden + 1).zip(&slopes).for_each(|(unit, &slope)| add(&mut inner, slope, &unit[1..]));
        inner.iter_mut().zip(&units).filter(|(_, unit)| **unit == 0.0).for_each(|(slope, _)| *slope = 0.0);
        backward(&mut gradient[..split], &rows[i], &inner);
        loss
    };
    Model { samples, start, loss: Box::new(loss) }
}

/// Factors of this `rank` for random entries of a square matrix that has it, up to `noise`, and entries of about `unit`.
pub fn factorization(side: usize, rank: usize, samples: usize, noise: f64, unit: f64) -> Model {
    let truth = normal(2 * side * rank, (rank as f64).powf(-0.25), 2);
    let mut random = Xoshiro256PlusPlus::seed_from_u64(3);
    let entry = |error: f64| {
        let [row, column] = [0, side].map(|first| rank * (first + random.random_range(0..side)));
        (row, column, unit * (dot(&truth[row..][..rank], &truth[column..]) + error))
    };
    let entries: Vec<_> = normal(samples, noise, 4).into_iter().map(entry).collect();
    let loss = move |x: &[f64], i: usize, gradient: &mut [f64]| {
        let (row, column, value) = entries[i];
        let (u, v) = (&x[row..][..rank], &x[column..][..rank]);
        let (loss, slope) = SQUARED(dot(u, v), value);
        add(&mut gradient[row..], slope, v);
        add(&mut gradient[column..], slope, u);
        loss
    };
    Model { samples, start: normal(2 * side * rank, 0.1, 5), loss: Box::new(loss) }
}
