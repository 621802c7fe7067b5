//! A neural network learns to rate red wines, with no learning rate and no backpropagation to write.
//! It stops early, shows its progress and saves itself. Kill it, run it again, and it goes on to the same result.
//!
//! ```sh
//! cargo run --example neural_network --features autodiff,progress,serde -- [CHECKPOINT_FILE]
//! ```

mod checkpoint_file;

use downhill::layout::{Layout, Matrix, Number, Vector};
use downhill::prelude::*;
use std::{env, error::Error, fs, path::PathBuf};

const HIDDEN: usize = 12;

downhill::layout! {
    /// `inner` has a column of weights for each hidden unit.
    struct Network { inner: Matrix, biases: Vector, outer: Vector, offset: Number }
}

struct Wine {
    measurements: Vec<f64>,
    quality: f64,
}

/// Serves both plain numbers and autodiff's.
fn squared_error<T: Real>(network: &Network, weights: &[T], wine: &Wine) -> T {
    let parts = network.view(weights);
    let unit = |j| (T::dot(parts.inner.column(j).as_slice(), &wine.measurements) + parts.biases[j]).tanh();
    let rating = (0..HIDDEN).map(|j| parts.outer[j] * unit(j)).sum::<T>() + parts.offset;
    (rating - wine.quality).powi(2)
}

/// The wines to train on, and every fifth to validate on. The measurements are standardized, as tanh units need.
fn wines() -> [Vec<Wine>; 2] {
    // Cortez et al. (2009), from the UCI Machine Learning Repository.
    let data = linfa_datasets::winequality();
    let columns = data.records.columns().into_iter();
    let scales: Vec<_> = columns.map(|column| (column.mean().unwrap_or(0.0), column.std(0.0))).collect();
    let mut sets = [Vec::new(), Vec::new()];
    for (i, row) in data.records.rows().into_iter().enumerate() {
        let measurements = row.iter().zip(&scales).map(|(x, (mean, deviation))| (x - mean) / deviation).collect();
        sets[usize::from(i % 5 == 0)].push(Wine { measurements, quality: data.targets[i] as f64 });
    }
    sets
}

fn main() -> Result<(), Box<dyn Error>> {
    let path = env::args_os().nth(1).map_or_else(|| env::temp_dir().join("downhill-network.json"), PathBuf::from);
    let [training, validation] = wines();
    let inner = Matrix(training[0].measurements.len(), HIDDEN);
    let network = Network { inner, biases: Vector(HIDDEN), outer: Vector(HIDDEN), offset: Number };
    // Any irregular start will do, to tell the units apart.
    let start: Vec<f64> = (0..network.size()).map(|i| 0.3 * ((i * i) as f64).sin()).collect();

    let loss = autodiff_samples(training.len(), |weights, i| squared_error(&network, weights, &training[i]));
    let mut early = EarlyStopping::new(15, |weights: &Vec<f64>| {
        validation.iter().map(|wine| squared_error(&network, weights, wine)).sum::<f64>() / validation.len() as f64
    });

    let optimizer = GradientDescent::stochastic().stop(MaxEpochs(100));
    let run = optimizer.start_or_resume(&loss, start, checkpoint_file::load(&path)?.as_ref())?;
    println!("starting at epoch {}", run.snapshot().epochs);
    let save = |checkpoint| checkpoint_file::save(&checkpoint, &path);
    let last = run.complete_saving(&mut (&mut early, Progress::new()), Every::Epochs(1), save)?;
    fs::remove_file(&path)?;

    let (epoch, error) = early.best_epoch().zip(early.best_loss()).ok_or("no epoch had a finite validation loss")?;
    let mean = training.iter().map(|wine| wine.quality).sum::<f64>() / training.len() as f64;
    let guess = validation.iter().map(|wine| (wine.quality - mean).powi(2)).sum::<f64>() / validation.len() as f64;
    println!("training MSE   {:.6} after {} steps", last.value, last.iterations);
    println!("validation MSE {error:.6} at epoch {epoch}, against {guess:.6} for the mean rating");
    assert!(error < 0.75 * guess);
    Ok(())
}
