//! A run that is stepped and saved by hand, is cut off, and continues to the same bits.
//!
//! ```sh
//! cargo run --example resume --features serde
//! ```

mod checkpoint_file;

use checkpoint_file::{load, save};
use downhill::prelude::*;
use std::{env, error::Error, fs, process};

const START: [f64; 2] = [0.0; 2];

fn main() -> Result<(), Box<dyn Error>> {
    let squares = from_samples(100, |&[intercept, slope]: &[f64; 2], i, g| {
        let x = i as f64 / 50.0;
        let residual = intercept + slope * x - (1.0 + 2.0 * x + (9.0 * x).sin() / 10.0);
        *g = [2.0 * residual, 2.0 * residual * x];
        residual * residual
    });
    let optimizer = GradientDescent::adam(0.05).batch(MiniBatch::new(8).seed(1)).stop(MaxEpochs(40));
    let path = env::temp_dir().join(format!("downhill-resume-{}.json", process::id()));

    // What a program does each time that it is launched. This one is cut off after `lifetime` steps.
    let launch = |lifetime: usize| -> Result<Option<Solution<[f64; 2]>>, Box<dyn Error>> {
        let mut run = optimizer.start_or_resume(&squares, START, load(&path)?.as_ref())?;
        println!("launched at step {}", run.snapshot().iterations);
        for _ in 0..lifetime {
            if !run.step() {
                return Ok(Some(run.finish()?));
            }
            if run.snapshot().iterations % 50 == 0 {
                save(&run.checkpoint()?, &path)?;
            }
        }
        Ok(None)
    };
    let solution = loop {
        if let Some(solution) = launch(222)? {
            break solution;
        }
    };
    fs::remove_file(&path)?;

    assert_eq!(solution, optimizer.minimize(&squares, START)?);
    println!("the same as without interruption:\n{solution}");
    Ok(())
}
