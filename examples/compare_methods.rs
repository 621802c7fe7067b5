//! Runs the named methods on one problem, and prints what each needed.
//!
//! `cargo run --release --example compare_methods`

use downhill::prelude::*;

fn main() {
    // Rosenbrock's function: a curved, narrow valley with its minimum at (1, 1).
    let rosenbrock = from_fn(|&[x, y]: &[f64; 2], gradient: &mut [f64; 2]| {
        let wall = y - x * x;
        *gradient = [2.0 * (x - 1.0) - 400.0 * x * wall, 200.0 * wall];
        (x - 1.0).powi(2) + 100.0 * wall * wall
    });
    let stop = GradientNorm(1e-6).or(MaxEvaluations(50_000));
    let methods: [(&str, Box<AnyOptimizer<[f64; 2]>>); 10] = [
        ("BFGS", Box::new(GradientDescent::bfgs().stop(stop))),
        ("L-BFGS", Box::new(GradientDescent::lbfgs().stop(stop))),
        ("conjugate gradient", Box::new(GradientDescent::conjugate_gradient().stop(stop))),
        ("Barzilai-Borwein", Box::new(GradientDescent::barzilai_borwein().stop(stop))),
        ("backtracking", Box::new(GradientDescent::new().stop(stop))),
        ("Adam 0.02", Box::new(GradientDescent::adam(0.02).stop(stop))),
        ("Nesterov 0.0005", Box::new(GradientDescent::nesterov(5e-4, 0.95).stop(stop))),
        ("fixed 0.001", Box::new(GradientDescent::new().step(Fixed(1e-3)).stop(stop))),
        ("fixed 0.0001", Box::new(GradientDescent::new().step(Fixed(1e-4)).stop(stop))),
        ("fixed 0.01", Box::new(GradientDescent::new().step(Fixed(1e-2)).stop(stop))),
    ];

    println!("{:<20}{:>12}{:>10}  outcome", "method", "evaluations", "distance");
    for (name, method) in methods {
        match method.minimize(&rosenbrock, [-1.2, 1.0]) {
            Ok(Solution { x: [x, y], evaluations, termination, .. }) => {
                println!("{name:<20}{evaluations:>12}{:>10.1e}  {termination}", (x - 1.0).hypot(y - 1.0));
            }
            Err(error) => println!("{name:<44}{error}"),
        }
    }
}
