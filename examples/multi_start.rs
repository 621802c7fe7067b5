//! A function with two basins: one run finds the nearer, and several find the deeper.
//!
//! `cargo run --example multi_start`

use downhill::prelude::*;

fn main() -> Result<(), downhill::Error> {
    let f = finite_diff(|&[x, y]: &[f64; 2]| (x * x - 1.0).powi(2) + 0.3 * x + (y - x).powi(2));

    let single = minimize(&f, [2.0, 2.0])?;
    println!("from (2, 2) alone: {:.4} at {:.4?}", single.value, single.x);

    let optima = MultiStart::random([-2.0; 2], [2.0; 2], 20).seed(7).par_minimize(&GradientDescent::lbfgs(), &f)?;
    for optimum in optima.distinct() {
        let Solution { value, x, .. } = optimum.solution;
        println!("from {} of 20 random starts: {value:.4} at {x:.4?}", optimum.starts.len());
    }
    for (start, error) in optima.failures() {
        println!("start {start} failed: {error}");
    }
    Ok(())
}
