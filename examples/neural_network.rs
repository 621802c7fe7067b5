//! Your own training loop: a small neural network learns sin x from a stream of samples, with Adam.
//!
//! ```sh
//! cargo run --example neural_network
//! ```

use downhill::prelude::*;
use std::f64::consts::PI;

const HIDDEN: usize = 12;
const BATCH: usize = 16;
const STEPS: usize = 3000;

/// One hidden layer, Σ c·tanh(a·x + b), with the weights [a, b, c] of each unit in a row.
#[derive(Clone)]
struct Network([[f64; 3]; HIDDEN]);

impl Parameters for Network {
    type Scalar = f64;

    fn entries(&self) -> &[f64] {
        self.0.as_flattened()
    }

    fn entries_mut(&mut self) -> &mut [f64] {
        self.0.as_flattened_mut()
    }
}

impl Network {
    fn predict(&self, x: f64) -> f64 {
        self.0.iter().map(|[a, b, c]| c * (a * x + b).tanh()).sum()
    }

    /// The gradient of the mean squared error on `batch`, by backpropagation.
    fn gradient(&self, batch: &[(f64, f64)]) -> Self {
        let mut gradient = Self([[0.0; 3]; HIDDEN]);
        for &(x, y) in batch {
            let error = 2.0 * (self.predict(x) - y) / batch.len() as f64;
            for ([a, b, c], [da, db, dc]) in self.0.iter().zip(&mut gradient.0) {
                let output = (a * x + b).tanh();
                let inner = error * c * (1.0 - output * output);
                (*da, *db, *dc) = (*da + inner * x, *db + inner, *dc + error * output);
            }
        }
        gradient
    }

    fn worst_error(&self) -> f64 {
        (-50..=50).map(|i| PI * f64::from(i) / 50.0).map(|x| (self.predict(x) - x.sin()).abs()).fold(0.0, f64::max)
    }
}

fn main() -> downhill::Result<()> {
    // Multiples of the golden ratio cover the interval evenly, and never repeat.
    let sample = |i: usize| PI * (2.0 * (i as f64 * 0.618_033_988_749_895).fract() - 1.0);
    let mut network = Network(std::array::from_fn(|unit| [1.0, sample(unit), 0.0]));

    let schedule = Cosine::new(0.03, STEPS).warm_up(100);
    let mut updater = GradientDescent::new().direction(Adam::default()).step(schedule).updater(&network)?;
    for step in 0..STEPS {
        let batch: [_; BATCH] = std::array::from_fn(|i| sample(step * BATCH + i)).map(|x| (x, x.sin()));
        let gradient = network.gradient(&batch);
        updater.update(&mut network, &gradient)?;
        if updater.iterations() % 500 == 0 {
            println!("step {:4}: worst error {:.4}", updater.iterations(), network.worst_error());
        }
    }
    assert!(network.worst_error() < 0.02);
    Ok(())
}
