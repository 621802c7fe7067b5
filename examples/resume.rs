//! A run that saves itself as it goes, is cut off, and continues to the same bits.
//!
//! ```sh
//! cargo run --example resume --features serde
//! ```

use downhill::{Checkpoint, prelude::*};
use std::io::{ErrorKind, Write};
use std::{env, error::Error, fs, path::Path, process};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const START: [f64; 2] = [0.0; 2];

/// Writes beside the file and then renames, which is atomic: a crash leaves the old checkpoint or the new, never half.
fn save(checkpoint: &Checkpoint, path: &Path) -> Result<()> {
    let draft = path.with_extension("draft");
    let mut file = fs::File::create(&draft)?;
    file.write_all(&serde_json::to_vec(checkpoint)?)?;
    // Otherwise a power cut could keep the rename but lose the contents.
    file.sync_all()?;
    Ok(fs::rename(draft, path)?)
}

fn load(path: &Path) -> Result<Option<Checkpoint>> {
    match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        bytes => Ok(Some(serde_json::from_slice(&bytes?)?)),
    }
}

fn main() -> Result<()> {
    let squares = from_samples(100, |&[intercept, slope]: &[f64; 2], i, g| {
        let x = i as f64 / 50.0;
        let residual = intercept + slope * x - (1.0 + 2.0 * x + (9.0 * x).sin() / 10.0);
        *g = [2.0 * residual, 2.0 * residual * x];
        residual * residual
    });
    let optimizer = GradientDescent::adam(0.05).batch(MiniBatch::new(8).seed(1)).stop(MaxEpochs(40));
    let path = env::temp_dir().join(format!("downhill-resume-{}.json", process::id()));

    // What a program does each time that it is launched. This one is cut off after `lifetime` steps.
    let launch = |lifetime: usize| -> Result<Option<Solution<[f64; 2]>>> {
        let mut run = match load(&path)? {
            Some(checkpoint) => optimizer.resume(&squares, START, &checkpoint)?,
            None => optimizer.start(&squares, START)?,
        };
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
