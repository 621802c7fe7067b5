//! A robust line fit with a hand-written gradient, and the property tests that vouch for it.
//!
//! `cargo run --example custom_loss --features testing`

use downhill::prelude::*;
use downhill::testing::{check_common_minimum, check_convex, check_gradient, largest_safe_step, within};

/// The mean of √(1 + r²) - 1 over the residuals r of a line: like r²/2 for small ones and |r| for outliers.
struct PseudoHuber<'a> {
    samples: &'a [(f64, f64)],
}

impl Objective for PseudoHuber<'_> {
    type Point = [f64; 2];

    fn value(&self, &[intercept, slope]: &[f64; 2]) -> f64 {
        let losses = self.samples.iter().map(|(t, y)| (intercept + slope * t - y).hypot(1.0) - 1.0);
        losses.sum::<f64>() / self.samples.len() as f64
    }
}

impl Differentiable for PseudoHuber<'_> {
    fn gradient(&self, &[intercept, slope]: &[f64; 2], gradient: &mut [f64; 2]) {
        *gradient = [0.0; 2];
        for (t, y) in self.samples {
            let residual = intercept + slope * t - y;
            let pull = residual / residual.hypot(1.0) / self.samples.len() as f64;
            gradient[0] += pull;
            gradient[1] += pull * t;
        }
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let samples = [(0.0, 1.1), (1.0, 2.9), (2.0, 5.0), (3.0, 40.0), (4.0, 9.1), (5.0, 10.9)];
    let loss = PseudoHuber { samples: &samples };
    println!("{}\n", minimize(&loss, [0.0, 0.0])?);

    // In a project of your own, each of these lines is the body of a #[test].
    let lines = within([-10.0; 2], [10.0; 2]);
    check_gradient(&loss, lines)?;
    check_convex(&loss, lines)?;
    check_common_minimum(&GradientDescent::lbfgs(), &loss, lines, 1e-6)?;
    println!("All checks pass. Fixed steps must stay below {:.3}.\n", largest_safe_step(&loss, lines)?);

    let mistaken = from_fn(|x: &[f64; 2], gradient: &mut [f64; 2]| {
        let value = loss.value_and_gradient(x, gradient);
        gradient[1] *= 1.001;
        value
    });
    if let Err(counterexample) = check_gradient(&mistaken, lines) {
        println!("With one entry 0.1% off:\n{counterexample}");
    }
    Ok(())
}
