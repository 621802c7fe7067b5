//! Minimizes a function that `compare.py` evaluates, over the standard streams.
//!
//! All numbers are native `f64`. It reads n, the start and both bounds. Then it writes a 1 and a point, and reads the
//! value and the gradient, until it writes a 0 and a line that says how the run ended.

use downhill::prelude::*;
use std::io::{self, Read, Write};

fn read(count: usize) -> io::Result<Vec<f64>> {
    let mut bytes = vec![0; 8 * count];
    io::stdin().read_exact(&mut bytes)?;
    Ok(bytes.as_chunks().0.iter().copied().map(f64::from_ne_bytes).collect())
}

fn write(numbers: impl Iterator<Item = f64>) -> io::Result<()> {
    io::stdout().write_all(&numbers.flat_map(f64::to_ne_bytes).collect::<Vec<_>>())?;
    io::stdout().flush()
}

fn main() -> io::Result<()> {
    let n = read(1)?[0] as usize;
    let (start, lower, upper) = (read(n)?, read(n)?, read(n)?);
    let f = try_from_fn(|x: &Vec<f64>, gradient: &mut Vec<f64>| {
        write([1.0].iter().chain(x).copied())?;
        let value = read(1)?[0];
        *gradient = read(n)?;
        Ok::<_, io::Error>(value)
    });
    let result = if lower.iter().chain(&upper).any(|bound| bound.is_finite()) {
        GradientDescent::quasi_newton().bounds(lower, upper).minimize(&f, start)
    } else {
        minimize(&f, start)
    };
    write([0.0].into_iter())?;
    match result {
        Ok(solution) => println!("{:?}", solution.termination),
        Err(error) => println!("error: {error}"),
    }
    Ok(())
}
