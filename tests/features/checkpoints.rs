#![cfg(feature = "serde")]

use crate::problems::{assert_refused, line, valley};
use downhill::{Checkpoint, Result, prelude::*};
use serde_json::{Value, json};

type Point = Vec<f64>;
const START: [f64; 2] = [-1.0, 2.0];

/// A method and its objective, behind `dyn` so that the checks compile once.
trait Method {
    fn save(&self, start: &[f64], steps: usize) -> String;
    fn resume(&self, size: usize, json: &str) -> Result<Solution<Point>>;
    fn run(&self, start: &[f64]) -> Solution<Point>;
}

impl<F, D, S, B, R> Method for (GradientDescent<D, S, B, R>, F)
where
    F: Differentiable<Point = Point>,
    D: Direction<Point>,
    S: Step<F>,
    B: Batch<F>,
    R: Stop,
{
    fn save(&self, start: &[f64], steps: usize) -> String {
        let mut run = self.0.start(&self.1, start.to_vec()).unwrap();
        assert!((0..steps).all(|_| run.step()));
        serde_json::to_string(&run.checkpoint().unwrap()).unwrap()
    }

    fn resume(&self, size: usize, json: &str) -> Result<Solution<Point>> {
        let checkpoint: Checkpoint = serde_json::from_str(json).unwrap();
        self.0.resume(&self.1, vec![0.0; size], &checkpoint)?.complete(&mut ())
    }

    fn run(&self, start: &[f64]) -> Solution<Point> {
        self.0.minimize(&self.1, start.to_vec()).unwrap()
    }
}

/// Splits the run at every iteration. `Debug` prints floats in full, so equal text is equal bits.
#[track_caller]
fn assert_resumes(method: &dyn Method, start: &[f64]) {
    let whole = method.run(start);
    assert!(whole.iterations >= 3, "the run is too short to split: {whole}");
    for steps in 0..=whole.iterations {
        let resumed = method.resume(start.len(), &method.save(start, steps));
        assert_eq!(format!("{resumed:?}"), format!("Ok({whole:?})"), "saved after {steps} steps");
    }
}

macro_rules! resumes {
    ($($name:ident: $optimizer:expr $(, on $objective:expr)?;)+) => {$(
        #[test]
        fn $name() {
            assert_resumes(&($optimizer.stop(MaxIterations(14)), resumes!(@objective $($objective)?)), &START);
        }
    )+};
    (@objective) => { valley() };
    (@objective $objective:expr) => { $objective };
}

/// Directions and step rules record apart, so each appears once and not in every pairing.
mod resumes_to_the_same_bits {
    use super::*;

    resumes! {
        steepest_with_backtracking: GradientDescent::new();
        barzilai_borwein: GradientDescent::barzilai_borwein();
        conjugate_gradient: GradientDescent::conjugate_gradient();
        bfgs: GradientDescent::bfgs();
        lbfgs_past_its_memory: GradientDescent::lbfgs().direction(Lbfgs::new(3));
        lbfgs_with_bounds: GradientDescent::lbfgs().bounds([-2.0, 0.3], [1.5, 3.0]);
        lbfgs_with_l1: GradientDescent::lbfgs().l1(0.5);
        bfgs_with_bounds_and_l1: GradientDescent::bfgs().bounds(-1.1, 2.0).l1(0.1);
        adam: GradientDescent::adam(0.1);
        adamw: GradientDescent::adamw(0.1, 0.01);
        nesterov_with_inverse_time: GradientDescent::nesterov(0.0, 0.5).step(InverseTime::new(1e-3, 0.1));
        adagrad_with_exponential: GradientDescent::adagrad(0.0).step(Exponential::new(0.1, 0.9));
        rmsprop_with_cosine: GradientDescent::rmsprop(0.0).step(Cosine::new(0.01, 20).warm_up(3));
        clipped_momentum_with_a_closure: GradientDescent::new()
            .direction(Clipped::new(Momentum::new(0.9), 1.0))
            .step(Scheduled::new(|k| 0.01 / (1 + k / 4) as f64));
        sign_with_candidates: GradientDescent::new().direction(Sign).step(Candidates::new([0.1, 0.01, 0.001]));
        preconditioned_with_the_exact_step: GradientDescent::new()
            .direction(Preconditioned::new(|_: &Point, g: &Point, out: &mut Point| *out = vec![g[0], g[1] / 2.0]))
            .step(Exact), on Bowl;
        shuffled_batches: shuffled(7), on line(10);
        batches_in_order: shuffled(0).batch(MiniBatch::new(4).in_order()), on line(10);
        batches_with_bounds_and_l1: shuffled(1).bounds(-1.0, 2.1).l1(0.1), on line(10);
        stochastic: GradientDescent::stochastic().batch(MiniBatch::new(3)), on line(10);
        svrg_with_backtracking: GradientDescent::new().batch(Svrg::new(MiniBatch::new(3))), on line(10);
    }

    #[test]
    fn the_default_method_down_to_the_precision_floor() {
        assert_resumes(&(GradientDescent::quasi_newton(), valley()), &START);
    }

    #[test]
    fn lbfgs_in_many_variables() {
        assert_resumes(&(GradientDescent::lbfgs().stop(MaxIterations(14)), valley()), &[0.5; 131]);
    }

    #[test]
    fn the_default_method_under_a_penalty_on_short_and_on_long_vectors() {
        let optimizer = GradientDescent::quasi_newton().bounds(-0.9, 0.95).l1(0.5).stop(MaxIterations(6));
        for n in [131, 700] {
            let start: Vec<f64> = (0..n).map(|i| f64::from(i).sin()).collect();
            assert_resumes(&(optimizer.clone(), valley()), &start);
        }
    }

    #[test]
    fn rules_that_remember() {
        let rule = Plateau::new(2).min_change(0.05).or(PointChange(1e-3));
        assert_resumes(&(shuffled(2).stop(rule), line(10)), &START);
    }
}

/// (x² + 20y²)/2.
struct Bowl;

impl Objective for Bowl {
    type Point = Point;

    fn value(&self, x: &Point) -> f64 {
        self.curvature(x) / 2.0
    }
}

impl Differentiable for Bowl {
    fn gradient(&self, x: &Point, gradient: &mut Point) {
        *gradient = vec![x[0], 20.0 * x[1]];
    }
}

impl Quadratic for Bowl {
    fn curvature(&self, d: &Point) -> f64 {
        d[0] * d[0] + 20.0 * d[1] * d[1]
    }
}

fn shuffled(seed: u64) -> GradientDescent<Momentum, Fixed, MiniBatch> {
    GradientDescent::momentum(0.05, 0.5).batch(MiniBatch::new(3).seed(seed))
}

fn lbfgs(steps: usize) -> impl Method {
    (GradientDescent::lbfgs().stop(MaxIterations(steps)), valley())
}

fn saved() -> Value {
    serde_json::from_str(&lbfgs(6).save(&START, 3)).unwrap()
}

#[test]
fn a_spent_budget_can_be_raised() {
    assert_eq!(lbfgs(6).resume(2, &lbfgs(3).save(&START, 3)).unwrap(), lbfgs(6).run(&START));
}

#[test]
fn a_file_cut_anywhere_does_not_parse() {
    let json = saved().to_string();
    assert!((0..json.len()).all(|length| serde_json::from_str::<Checkpoint>(&json[..length]).is_err()));
}

#[test]
fn a_missing_or_short_field_is_named() {
    for name in saved()["fields"].as_object().unwrap().keys() {
        let mut damaged = saved();
        if damaged["fields"][name].as_array_mut().unwrap().pop().is_some() {
            assert_refused(lbfgs(6).resume(2, &damaged.to_string()), &format!("`{name}`"));
        }
        damaged["fields"].as_object_mut().unwrap().remove(name);
        assert_refused(lbfgs(6).resume(2, &damaged.to_string()), "truncated");
    }
}

#[test]
fn another_method_size_or_version_is_refused() {
    let (json, rule) = (saved().to_string(), MaxIterations(6));
    assert_refused((GradientDescent::bfgs().stop(rule), valley()).resume(2, &json), "another method");
    assert_refused((GradientDescent::adam(0.1).stop(rule), valley()).resume(2, &json), "another method");
    assert_refused((GradientDescent::lbfgs().l1(1.0).stop(rule), valley()).resume(2, &json), "another method");
    assert_refused(lbfgs(6).resume(3, &json), "another size");

    let mut future = saved();
    future["version"] = json!(3);
    assert_refused(lbfgs(6).resume(2, &future.to_string()), "format version 3");
}

#[test]
fn other_samples_or_another_seed_are_refused() {
    let method = |seed, rows| (shuffled(seed).stop(MaxIterations(6)), line(rows));
    let json = method(7, 10).save(&START, 3);
    assert_refused(method(8, 10).resume(2, &json), "seed");
    assert_refused(method(7, 11).resume(2, &json), "number of samples");
}

#[test]
fn a_solution_survives_json() {
    let solution = lbfgs(6).run(&START);
    let json = serde_json::to_value(&solution).unwrap();
    assert_eq!((&json["iterations"], &json["termination"]), (&json!(6), &json!("MaxIterations")));
    assert_eq!(serde_json::from_str::<Solution<Point>>(&json.to_string()).unwrap(), solution);
}

/// Checkpoints as format version 1 wrote them. A change that breaks this test needs a new version.
#[test]
fn stored_checkpoints_still_resume() {
    let stored: Value = serde_json::from_str(include_str!("checkpoints-v1.json")).unwrap();

    // Saved after 3 steps from START.
    let solution = lbfgs(1000).resume(2, &stored["lbfgs"].to_string()).unwrap();
    assert!(solution.converged());
    approx::assert_abs_diff_eq!(solution.x[..], [2.0, 4.0][..], epsilon = 1e-6);

    // Saved after 6 steps from START, in the middle of the second epoch.
    let sampled = (shuffled(7).stop(MaxIterations(14)), line(10));
    let (resumed, whole) = (sampled.resume(2, &stored["shuffled"].to_string()).unwrap(), sampled.run(&START));
    assert_eq!((resumed.iterations, resumed.evaluations), (whole.iterations, whole.evaluations));
    approx::assert_abs_diff_eq!(resumed.x[..], whole.x[..], epsilon = 1e-10);
}
