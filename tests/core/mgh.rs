//! The test functions of Moré, Garbow and Hillstrom.
#![cfg(feature = "autodiff")]

#[path = "../../benches/peers/src/mgh.rs"]
mod functions;

use downhill::prelude::*;

/// The geometric mean of the evaluations to a gradient norm of 1e-6 in release 0.1.0, which no later one may exceed.
const MOST_EVALUATIONS: f64 = 32.5;

#[test]
fn every_function_is_solved_in_few_evaluations() {
    let mut logs = Vec::new();
    for function in functions::all() {
        let f = from_fn(|x: &Vec<f64>, g: &mut Vec<f64>| function.value_and_gradient(x, g));
        for (name, method) in crate::problems::quasi_newton() {
            let solution = method.minimize(&f, function.start.clone()).unwrap();
            assert!(function.is_minimum(solution.value), "{}, {name}: {solution}", function.name);
        }
        let method = GradientDescent::quasi_newton().stop(GradientNorm(1e-6));
        logs.push((method.minimize(&f, function.start.clone()).unwrap().evaluations as f64).ln());
    }
    let mean = (logs.iter().sum::<f64>() / logs.len() as f64).exp();
    assert!(logs.len() == 23 && mean <= MOST_EVALUATIONS, "{mean}");
}
