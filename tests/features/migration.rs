//! Checkpoints that release 0.1.0 wrote, in format version 1. They must open for good.

#![cfg(feature = "serde")]

use downhill::{Checkpoint, prelude::*};
use serde_json::Value;

type Point = Vec<f64>;

/// ½((x₀ - 2)² + 4(x₁ + 1)² + (x₀ + x₁ - 1)² + Σ (3 + j mod 3)²(xⱼ - 0.01)²), as a mean of four samples.
fn loss() -> impl FiniteSum<Point = Point> {
    from_samples(4, |x: &Point, sample, gradient: &mut Point| {
        let mut square = |residual: f64, slopes: &[(usize, f64)]| {
            slopes.iter().for_each(|&(j, slope)| gradient[j] = 4.0 * residual * slope);
            2.0 * residual * residual
        };
        match sample {
            0 => square(x[0] - 2.0, &[(0, 1.0)]),
            1 => square(2.0 * (x[1] + 1.0), &[(1, 2.0)]),
            2 => square(x[0] + x[1] - 1.0, &[(0, 1.0), (1, 1.0)]),
            _ => (2..x.len()).map(|j| (j, (3 + j % 3) as f64)).map(|(j, w)| square(w * (x[j] - 0.01), &[(j, w)])).sum(),
        }
    })
}

/// Under the penalty x₀ rests on its bound, x₁ solves 5x₁ + 4 = 0, and the others have too little slope to leave zero.
fn minimum(length: usize, is_penalized: bool) -> Point {
    let entries = if is_penalized { [1.5, -0.8, 0.0] } else { [2.0, -1.0, 0.01] };
    (0..length).map(|j| entries[j.min(2)]).collect()
}

/// Resumes the checkpoints `name` and `name, penalized`, which `optimizer` saved on [`loss`] after a few steps.
fn assert_opens<F, D, S, B>(name: &str, optimizer: GradientDescent<D, S, B>, f: &F)
where
    F: Differentiable<Point = Point>,
    D: Direction<Point> + Clone,
    S: Step<F> + Clone,
    B: Batch<F> + Clone,
{
    let plain = optimizer.stop(MaxIterations(2000));
    let penalized = plain.clone().bounds(-3.0, 1.5).l1(0.5);
    for (name, optimizer, is_penalized) in
        [(name.into(), plain, false), (format!("{name}, penalized"), penalized, true)]
    {
        let key = format!("\"{name}\":");
        let line = include_str!("checkpoints-0.1.0.json").lines().find_map(|line| line.strip_prefix(&key));
        let json = line.expect("a stored checkpoint").trim_end_matches(',');
        let (checkpoint, stored): (Checkpoint, Value) =
            (serde_json::from_str(json).unwrap(), serde_json::from_str(json).unwrap());
        let words = |field: &str| stored["fields"][field].as_array().unwrap().iter().map(|word| word.as_u64().unwrap());
        let x: Point = words("x").map(f64::from_bits).collect();
        let counters = ["iterations", "epochs", "evaluations"].map(|field| words(field).sum::<u64>() as usize);

        let mut run =
            optimizer.resume(f, vec![0.0; x.len()], &checkpoint).unwrap_or_else(|error| panic!("{name}: {error}"));
        let now = run.snapshot();
        assert_eq!((run.x(), [now.iterations, now.epochs, now.evaluations]), (&x, counters), "{name}");

        let saved_again = run.checkpoint().unwrap();
        let solution = run.complete(&mut ()).unwrap_or_else(|error| panic!("{name}: {error}"));
        let is_near = solution.x.iter().zip(minimum(x.len(), is_penalized)).all(|(x, least)| (x - least).abs() < 1e-6);
        assert!(is_near && solution.iterations > now.iterations, "{name}: {solution}");
        assert_eq!(optimizer.resume(f, x, &saved_again).unwrap().complete(&mut ()).unwrap(), solution, "{name}");
    }
}

macro_rules! opens {
    ($($name:ident: $optimizer:expr;)+) => {$(
        #[test]
        fn $name() {
            assert_opens(stringify!($name), $optimizer, &loss());
        }
    )+};
}

opens! {
    steepest: GradientDescent::new();
    barzilai_borwein: GradientDescent::barzilai_borwein();
    sign: GradientDescent::new().direction(Sign).step(Exponential::new(0.1, 0.99));
    preconditioned: GradientDescent::new().direction(Preconditioned::new(|_: &Point, g: &Point, out: &mut Point| *out = vec![g[0] / 2.0, g[1] / 5.0, g[2] / 25.0]));
    momentum: GradientDescent::momentum(0.04, 0.6);
    nesterov: GradientDescent::nesterov(0.03, 0.6);
    adagrad: GradientDescent::adagrad(1.0);
    rmsprop: GradientDescent::rmsprop(0.0).step(Exponential::new(0.2, 0.97));
    adam: GradientDescent::adam(0.1);
    clipped: GradientDescent::momentum(0.04, 0.6).direction(Clipped::new(Momentum::new(0.6), 2.0));
    conjugate_gradient: GradientDescent::conjugate_gradient();
    bfgs: GradientDescent::bfgs();
    bfgs_from_uneven_sizes: GradientDescent::bfgs();
    lbfgs: GradientDescent::lbfgs();
    lbfgs_at_the_start: GradientDescent::lbfgs();
    lbfgs_from_uneven_sizes: GradientDescent::lbfgs();
    lbfgs_past_its_memory: GradientDescent::lbfgs().direction(Lbfgs::new(2));
    quasi_newton: GradientDescent::quasi_newton();
    quasi_newton_in_many_variables: GradientDescent::quasi_newton();
    svrg_in_mid_epoch: GradientDescent::sgd(0.02).batch(Svrg::new(MiniBatch::new(2).seed(7)));
    svrg_with_backtracking: GradientDescent::new().batch(Svrg::new(MiniBatch::new(2)));
}
