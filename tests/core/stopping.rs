//! When a run ends, and what it then claims.

use crate::problems::*;
use downhill::prelude::*;
use std::time::Duration;

fn every_kind() -> Vec<(&'static str, Method)> {
    let mut methods = searching();
    methods.push(("fixed", Box::new(GradientDescent::new().step(Fixed(0.09)))));
    methods.push(("momentum", Box::new(GradientDescent::momentum(0.02, 0.9))));
    methods.push(("adam", Box::new(GradientDescent::adam(0.1))));
    methods
}

fn halving<R: Stop>(rule: R) -> Solution<Vec<f64>> {
    let f = from_fn(|x: &Vec<f64>, g: &mut Vec<f64>| parabola(x, g));
    GradientDescent::new().step(Fixed(0.5)).stop(rule).minimize(&f, vec![1.0]).unwrap()
}

#[test]
fn a_stationary_start_takes_no_step() {
    for (name, method) in every_kind() {
        let at_minimum = assert_converges(name, solve(&*method, bowl, &[3.0, -1.0]), &[3.0, -1.0], 0.0);
        let constant = assert_converges(name, solve(&*method, scalar(|_| (7.0, 0.0)), &[1.5]), &[1.5], 0.0);
        assert_eq!([at_minimum.iterations, constant.iterations], [0, 0], "{name}");
        assert_converges(name, solve(&*method, bowl, &[3f64.next_up(), -1.0]), &[3.0, -1.0], 1e-12);
    }
}

#[test]
fn every_kind_of_method_reaches_the_floor_and_reports_the_value_there() {
    for (name, method) in every_kind() {
        let solution =
            assert_converges(name, solve(&*method, affine(coupled, 0.2, 5.0), &[0.0, 1.0]), &[2.0, 2.0], 1e-10);
        assert_eq!(solution.termination, Termination::PrecisionFloor);
        assert_eq!(solution.value, 0.2 * coupled(&solution.x, &mut [0.0; 2]) + 5.0);
    }
}

#[test]
fn a_tolerance_of_zero_ends_at_the_floor() {
    let f = |p: &[f64], g: &mut [f64]| {
        let (square, gap) = (p[0] * p[0] - 2.0, p[1] - p[0]);
        g.copy_from_slice(&[4.0 * p[0] * square - 2.0 * gap, 2.0 * gap]);
        square * square + gap * gap + 1.0
    };
    let methods: [Method; 2] = [
        Box::new(GradientDescent::bfgs().stop(GradientNorm(0.0))),
        Box::new(GradientDescent::new().stop(GradientNorm(0.0))),
    ];
    for method in methods {
        assert!(assert_converges("zero", solve(&*method, f, &[1.0, 0.0]), &[2f64.sqrt(); 2], 1e-12).evaluations < 300);
    }
}

#[test]
fn a_maximum_of_equal_value_is_not_accepted() {
    let cubic = scalar(|x| (-x * (1.0 - x).powi(2), -(1.0 - x) * (1.0 - 3.0 * x)));
    let mut methods = searching();
    methods.push(("from 1", Box::new(GradientDescent::new().step(Backtracking::default().initial(1.0)))));
    for (name, method) in methods {
        assert_converges(name, solve(&*method, &cubic, &[0.0]), &[1.0 / 3.0], 1e-12);
    }
}

#[test]
fn bad_curvature_and_uphill_directions_are_survived() {
    let well = scalar(|x| (x.powi(4) / 4.0 - x * x / 2.0, x.powi(3) - x));
    let lbfgs = GradientDescent::lbfgs().step(Backtracking::default());
    assert_converges("lbfgs", solve(&lbfgs, well, &[0.1]), &[1.0], 1e-12);
    let conjugate = GradientDescent::conjugate_gradient().step(Backtracking::default().initial(1.0).factor(0.5));
    assert_converges("conjugate", solve(&conjugate, affine(parabola, 1.5, 0.0), &[1.0]), &[0.0], 1e-12);
}

#[test]
fn kinks_and_noisy_values_raise_no_alarm() {
    for (name, method) in searching() {
        for (kink, start) in [(0.0, 0.0), (0.0, 1.0), (0.7, -3.0)] {
            let vee = scalar(|x| ((x - kink).abs(), (x - kink).signum()));
            assert_converges(name, solve(&*method, vee, &[start]), &[kink], if start == kink { 0.0 } else { 1e-12 });
        }
        let coarse = |p: &[f64], g: &mut [f64]| (valley(p, g) + 1e6) - 1e6;
        assert_converges(name, solve(&*method, coarse, &[0.0, 0.0]), &[2.0, 4.0], 1e-6);
        let single = |p: &[f64], g: &mut [f64]| f64::from((valley(p, g) + 1.0) as f32);
        assert_converges(name, solve(&*method, single, &[0.0, 0.0]), &[2.0, 4.0], 1e-2);
    }
}

#[test]
fn a_budget_is_not_convergence_but_the_floor_outranks_it() {
    for n in [0, 1, 2, 5] {
        let solution = halving(MaxIterations(n));
        assert_eq!((solution.x[0], solution.iterations, solution.evaluations), (0.5f64.powi(n as i32), n, n + 1));
        assert_eq!((solution.termination, solution.converged()), (Termination::MaxIterations, false));
    }
    let exact = GradientDescent::new().step(Fixed(1.0)).stop(MaxIterations(1));
    assert_converges("one step", solve(&exact, parabola, &[1.0]), &[0.0], 0.0);
}

#[test]
fn each_rule_ends_where_it_says() {
    let ending = |solution: Solution<Vec<f64>>| (solution.iterations, solution.termination);
    // After k steps, x = g = 2⁻ᵏ and f = 4⁻ᵏ/2.
    assert_eq!(ending(halving(GradientNorm(0.125))), (3, Termination::GradientNorm));
    assert_eq!(ending(halving(TargetValue(0.01))), (3, Termination::TargetValue));
    assert_eq!(ending(halving(ValueChange(0.01))), (4, Termination::ValueChange));
    assert_eq!(ending(halving(PointChange(0.04))), (5, Termination::PointChange));
    assert_eq!(ending(halving(MaxEpochs(2))), (2, Termination::MaxEpochs));
    assert_eq!(ending(halving(MaxEvaluations(4))), (3, Termination::MaxEvaluations));
    assert_eq!(ending(halving(MaxTime(Duration::ZERO))), (0, Termination::MaxTime));
    assert_eq!(ending(halving(Plateau::new(3).min_change(0.05))), (5, Termination::Plateau));
    assert_eq!(ending(halving(MaxIterations(3).or(GradientNorm(0.125)))), (3, Termination::GradientNorm));
    assert_eq!(ending(halving(GradientNorm(0.5).and(MaxIterations(6)))), (6, Termination::GradientNorm));
    assert_eq!(ending(halving(MaxEvaluations(2).and(MaxIterations(4)))), (4, Termination::MaxIterations));
}

#[test]
fn an_evaluation_budget_cuts_a_line_search_short() {
    let mut previous = f64::INFINITY;
    for most in 1..=60 {
        let solution = solve(&GradientDescent::lbfgs().stop(MaxEvaluations(most)), valley, &VALLEY_START).unwrap();
        assert!(solution.evaluations <= most && solution.value <= previous + 1e-28, "{most}: {solution}");
        assert_eq!(solution.value, valley(&solution.x, &mut [0.0; 2]));
        previous = solution.value;
    }
}

#[test]
fn maximizing_reports_the_callers_sign() {
    let hill = from_fn(|x: &Vec<f64>, g: &mut Vec<f64>| affine(valley, -1.0, 5.0)(x, g));
    for (name, method) in searching() {
        let solution = assert_converges(name, method.maximize(&hill, VALLEY_START.to_vec()), &[2.0, 4.0], 1e-8);
        assert_eq!(solution.value, 5.0);
    }
    let target: Method = Box::new(GradientDescent::lbfgs().stop(TargetValue(4.0)));
    assert!((4.0..5.0).contains(&target.maximize(&hill, VALLEY_START.to_vec()).unwrap().value));
}
