//! Each method takes the steps of its equation.

use crate::problems::*;
use downhill::nalgebra::{DMatrix, DVector, Point2, Vector2};
use downhill::prelude::*;

/// The points after each of the first `steps` steps.
fn iterates<D, S>(
    optimizer: GradientDescent<D, S>,
    f: impl Fn(&[f64], &mut [f64]) -> f64,
    start: &[f64],
    steps: usize,
) -> Vec<f64>
where
    D: Direction<Vec<f64>>,
    S: for<'f> Step<dyn Differentiable<Point = Vec<f64>> + 'f>,
{
    let f: &dyn Differentiable<Point = Vec<f64>> = &from_fn(|x: &Vec<f64>, g: &mut Vec<f64>| f(x, g));
    let mut run = optimizer.start(f, start.to_vec()).unwrap();
    (0..steps).flat_map(|_| (assert!(run.step()), run.x().clone()).1).collect()
}

#[test]
fn momentum_and_nesterov() {
    let heavy = iterates(GradientDescent::momentum(0.5, 0.9), parabola, &[1.0], 4);
    assert_near("momentum", &heavy, &[0.5, -0.2, -0.73, -0.842], 1e-12);
    let nesterov = iterates(GradientDescent::nesterov(0.5, 0.9), parabola, &[1.0], 3);
    assert_near("nesterov", &nesterov, &[0.05, -0.4025, -0.404875], 1e-12);
}

#[test]
fn adam_and_its_relatives() {
    let faint = iterates(GradientDescent::adam(0.1), scalar(|x| (1e-8 * x, 1e-8)), &[0.0], 3);
    assert_near("epsilon", &faint, &[-0.05, -0.1, -0.15], 1e-12);
    let adam = iterates(GradientDescent::adam(0.1), parabola, &[1.0], 3);
    assert_near("adam", &adam, &[0.900000001, 0.8004122297123374, 0.7015862745044142], 1e-12);
    assert_near("adamw", &iterates(GradientDescent::adamw(0.1, 0.5), parabola, &[1.0], 1), &[0.850000001], 1e-12);
    let slope = scalar(|x| (2.0 * x, 2.0));
    let adagrad = iterates(GradientDescent::adagrad(1.0), &slope, &[0.0], 2);
    assert_near("adagrad", &adagrad, &[-1.0, -1.0 - 0.5f64.sqrt()], 1e-7);
    let rmsprop = iterates(GradientDescent::rmsprop(1.0), &slope, &[0.0], 2);
    assert_near("rmsprop", &rmsprop, &[-10f64.sqrt(), -10f64.sqrt() - 0.19f64.powf(-0.5)], 1e-6);
}

#[test]
fn adam_never_takes_a_silent_zero_step() {
    let steep = |x: &[f32], g: &mut [f32]| (g[0] = 1e25, 1e25 * x[0]).1;
    assert_fails!(
        "overflow",
        solve(&GradientDescent::adam(0.1).stop(MaxIterations(1)), steep, &[0.0]),
        NonFinite,
        "clip"
    );
    let clipped = GradientDescent::adam(0.1).direction(Clipped::new(Adam::default(), 1.0)).stop(MaxIterations(1));
    assert_near("clipped", &solve(&clipped, steep, &[0.0]).unwrap().x, &[-0.1], 1e-6);
}

#[test]
fn barzilai_borwein_takes_the_secant_step() {
    let path = iterates(GradientDescent::barzilai_borwein(), bowl, &[1.0, -0.9], 2);
    let s = [path[0] - 1.0, path[1] + 0.9];
    let size = (s[0] * s[0] + s[1] * s[1]) / (2.0 * s[0] * s[0] + 20.0 * s[1] * s[1]);
    assert_near(
        "bb",
        &path[2..],
        &[path[0] - size * 2.0 * (path[0] - 3.0), path[1] - size * 20.0 * (path[1] + 1.0)],
        1e-12,
    );
}

#[test]
fn lbfgs_with_full_memory_is_dense_bfgs() {
    let chain = |x: &[f64], g: &mut [f64]| {
        g.fill(0.0);
        let mut link = [0.0; 2];
        (1..x.len()).map(|i| (valley(&x[i - 1..=i], &mut link), g[i - 1] += link[0], g[i] += link[1]).0).sum()
    };
    // These lengths fall on both sides of a register and of a block of the history.
    for n in [2, 7, 19, 37, 643] {
        let start: Vec<f64> = (0..n).map(|i| f64::from(i).sin()).collect();
        let dense = GradientDescent::bfgs().direction(Bfgs::default().first_matrix(0.01));
        let limited = GradientDescent::lbfgs().direction(Lbfgs::new(15).first_matrix(0.01));
        assert_near("lbfgs", &iterates(limited, chain, &start, 15), &iterates(dense, chain, &start, 15), 1e-8);
    }
}

#[test]
fn lbfgs_under_a_penalty_takes_the_same_steps_on_many_copies_of_a_problem() {
    let pairs = |x: &[f64], g: &mut [f64]| x.chunks(2).zip(g.chunks_mut(2)).map(|(x, g)| valley(x, g)).sum();
    // Short and long vectors take different forms of the recursion.
    let [short, long] = [51, 125].map(|copies| {
        let start: Vec<f64> = (0..10 * copies).map(|i| f64::from(i % 10).sin()).collect();
        let optimizer = GradientDescent::lbfgs().direction(Lbfgs::new(7).first_matrix(0.002)).bounds(-0.9, 0.6).l1(0.5);
        iterates(optimizer, pairs, &start, 12).chunks(start.len()).flat_map(|x| x[..10].to_vec()).collect::<Vec<_>>()
    });
    assert!(short.contains(&0.6));
    assert_near("lbfgs", &long, &short, 1e-8);
}

#[test]
fn every_kind_of_point_gives_the_same_bits() {
    fn run<P: Parameters<Scalar = f64>>(start: P) -> Vec<f64> {
        let f = from_fn(|x: &P, g: &mut P| valley(x.entries(), g.entries_mut()));
        GradientDescent::bfgs().minimize(&f, start).unwrap().x.entries().to_vec()
    }
    let expected = run(VALLEY_START);
    assert_near("array", &expected, &[2.0, 4.0], 1e-12);
    assert_eq!(run(Vector2::from(VALLEY_START)), expected);
    assert_eq!(run(Point2::from(VALLEY_START)), expected);
    assert_eq!(run(DVector::from_row_slice(&VALLEY_START)), expected);
    assert_eq!(run(DMatrix::from_row_slice(1, 2, &VALLEY_START)), expected);
}
