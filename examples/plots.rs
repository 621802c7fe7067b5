//! Draws each kind of plot, into the directory given or else the temporary one.
//!
//! ```sh
//! cargo run --example plots --features plot -- DIRECTORY
//! ```

use downhill::plot::{self, Against, Measure};
use downhill::{Result, prelude::*};
use std::{env, error::Error, fs, path::PathBuf};

/// The history of one run, with its points.
fn trace<F, D, S>(optimizer: GradientDescent<D, S>, steps: usize, f: &F, start: F::Point) -> Result<History<F::Point>>
where
    F: Differentiable,
    D: Direction<F::Point>,
    S: Step<F>,
{
    let mut history = History::new().with_points();
    optimizer.stop(GradientNorm(1e-9).or(MaxIterations(steps))).minimize_observed(f, start, &mut history)?;
    Ok(history)
}

/// Four methods on Himmelblau's function, which has four minima: their paths, and their convergence.
fn four_methods() -> Result<[String; 2]> {
    let himmelblau = from_fn(|&[x, y]: &[f64; 2], g: &mut [f64; 2]| {
        let (a, b) = (x * x + y - 11.0, x + y * y - 7.0);
        *g = [4.0 * x * a + 2.0 * b, 2.0 * a + 4.0 * y * b];
        a * a + b * b
    });
    let runs = [
        ("fixed step", &trace(GradientDescent::new().step(Fixed(0.01)), 150, &himmelblau, [0.0, 0.0])?),
        ("momentum", &trace(GradientDescent::momentum(0.003, 0.85), 150, &himmelblau, [-1.0, -0.9])?),
        ("Adam", &trace(GradientDescent::adam(0.15), 150, &himmelblau, [0.4, -3.8])?),
        ("L-BFGS", &trace(GradientDescent::lbfgs(), 150, &himmelblau, [-0.8, 0.4])?),
    ];
    let title = "Four methods on Himmelblau's function";
    Ok([plot::paths(title, &himmelblau, &runs)?, plot::convergence(title, Measure::GradientNorm, &runs)?])
}

fn two_wells() -> Result<String> {
    let wells = from_fn(|x: &f64, g: &mut f64| {
        *g = x.powi(3) - x + 0.1;
        x.powi(4) / 4.0 - x * x / 2.0 + 0.1 * x
    });
    let from = |start| trace(GradientDescent::new().step(Fixed(0.2)), 40, &wells, start);
    plot::paths("The start decides the minimum", &wells, &[("from -0.1", &from(-0.1)?), ("from 1.6", &from(1.6)?)])
}

fn line_fit() -> Result<String> {
    let x: Vec<f64> = (0..40).map(|i| f64::from(i) / 10.0).collect();
    let y: Vec<f64> = x.iter().map(|x| 4.0 + 1.5 * x + (37.0 * x).sin() / 2.0).collect();
    let squares = from_samples(x.len(), |&[intercept, slope]: &[f64; 2], i, g| {
        let residual = intercept + slope * x[i] - y[i];
        *g = [2.0 * residual, 2.0 * residual * x[i]];
        residual * residual
    });
    let history = trace(GradientDescent::new().step(Fixed(0.03)), 300, &squares, [0.0; 2])?;
    plot::fitted_lines("A line settles on its data", &x, &y, &history)
}

/// A polynomial with a learned noise level overfits 14 points. Its negative log-likelihood falls through zero.
fn overfitting() -> Result<String> {
    const TERMS: usize = 10;
    let likelihood = |first: usize, samples| {
        from_samples(samples, move |w: &[f64; TERMS + 1], i, gradient| {
            let t = 2.0 * ((first + i) as f64 * 0.618_034).fract() - 1.0;
            let terms: [f64; TERMS] = std::array::from_fn(|k| (k as f64 * t.acos()).cos());
            let target = t * t + 0.2 * ((first + i).pow(2) as f64).sin();
            let residual = terms.iter().zip(w).map(|(term, w)| term * w).sum::<f64>() - target;
            let (log_noise, precision) = (w[TERMS], (-2.0 * w[TERMS]).exp());
            gradient[..TERMS].copy_from_slice(&terms.map(|term| precision * residual * term));
            gradient[TERMS] = 1.0 - precision * residual * residual;
            log_noise + precision * residual * residual / 2.0
        })
    };
    let (training, validation) = (likelihood(1, 14), likelihood(15, 100));
    let (mut history, mut early) = (History::new().by_epoch(), EarlyStopping::new(12, |w| validation.value(w)));
    let optimizer = GradientDescent::adam(0.01).batch(MiniBatch::new(4)).stop(MaxEpochs(200));
    optimizer.minimize_observed(&training, [0.1; TERMS + 1], &mut (&mut history, &mut early))?;
    let losses = [("training", &history), ("validation", early.history())];
    plot::curves("A likelihood begins to overfit", Measure::Value, Against::Epochs, &losses)
}

fn main() -> Result<(), Box<dyn Error>> {
    let directory = env::args_os().nth(1).map_or_else(env::temp_dir, PathBuf::from);
    let [paths, convergence] = four_methods()?;
    let names = ["paths", "convergence", "wells", "lines", "losses"];
    for (name, svg) in names.into_iter().zip([paths, convergence, two_wells()?, line_fit()?, overfitting()?]) {
        let file = directory.join(name).with_extension("svg");
        fs::write(&file, svg)?;
        println!("wrote {}", file.display());
    }
    Ok(())
}
