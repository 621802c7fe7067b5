//! What holds on every convex quadratic.
#![cfg(feature = "testing")]

use approx::assert_abs_diff_eq;
use downhill::nalgebra::DVector;
use downhill::prelude::*;
use downhill::testing::{ConvexQuadratic, convex_quadratics, within};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

type Point = DVector<f64>;
const N: usize = 5;
const CONDITION: f64 = 50.0;

fn problems() -> impl Strategy<Value = (ConvexQuadratic, Point)> {
    (convex_quadratics(N, CONDITION), within(Point::repeat(N, -10.0), Point::repeat(N, 10.0)))
}

/// The line-search methods, after `adapt`.
macro_rules! methods {
    (|$method:ident| $adapt:expr) => {
        methods!($method, $adapt, quasi_newton, lbfgs, new, conjugate_gradient)
    };
    ($method:ident, $adapt:expr, $($preset:ident),+) => {
        [$({ let $method = GradientDescent::$preset(); Box::new($adapt) as Box<AnyOptimizer<Point>> }),+]
    };
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 16,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_start_reaches_the_one_minimum_in_any_units(
        (f, start) in problems(),
        decades in -12..=12,
        offset in prop::sample::select(&[0.0, -7.0, 1e10][..]),
        shift in prop::sample::select(&[0.0, 1e3, -1e8][..]),
    ) {
        let factor = 10f64.powi(decades);
        let changed = from_fn(|x: &Point, gradient: &mut Point| {
            let value = f.value_and_gradient(&x.add_scalar(-shift), gradient);
            *gradient *= factor;
            factor * (value + offset)
        });
        for method in methods!(|method| method) {
            let solution = method.minimize(&changed, start.add_scalar(shift))?;
            prop_assert!(solution.converged());
            assert_abs_diff_eq!(solution.x.add_scalar(-shift), f.minimizer, epsilon = 1e-11 + 1e-13 * shift.abs());
        }
    }

    #[test]
    fn a_line_search_never_raises_the_value_beyond_rounding((f, start) in problems()) {
        let lifted = from_fn(|x: &Point, gradient: &mut Point| f.value_and_gradient(x, gradient) + 1.0);
        for method in methods!(|method| method) {
            let mut values = Vec::new();
            method.minimize_observed(&lifted, start.clone(), &mut observer(|_: &Point, at: &Snapshot| values.push(at.value)))?;
            prop_assert!(values.len() > 2 && values.is_sorted_by(|a, b| *b <= a * (1.0 + 8.0 * f64::EPSILON)));
        }
    }

    /// Each step shrinks the distance by at least 1 - μ/L (Nesterov, *Lectures on convex optimization*, section 2.1.5).
    #[test]
    fn a_step_of_one_over_l_converges_at_the_textbook_rate((f, start) in problems()) {
        let optimizer = GradientDescent::new().step(Fixed(1.0 / CONDITION)).stop(MaxIterations(200));
        let mut run = optimizer.start(&f, start)?;
        let mut distance = run.x().metric_distance(&f.minimizer);
        while run.step() {
            let before = std::mem::replace(&mut distance, run.x().metric_distance(&f.minimizer));
            prop_assert!(distance <= (1.0 - 1.0 / CONDITION) * before + 1e-14);
        }
        prop_assert_eq!(run.finish()?.iterations, 200);
    }

    #[test]
    fn bounded_and_l1_results_are_optimal(
        (f, start) in problems(),
        weight in prop_oneof![Just(0.0), 0.1..5.0],
        limit in prop_oneof![Just(f64::INFINITY), 0.05..0.8],
    ) {
        for method in methods!(|method| method.bounds(-limit, limit).l1(weight)) {
            let x = method.minimize(&f, start.clone())?.x;
            for (&x, g) in x.iter().zip(&(&f.hessian * (&x - &f.minimizer))) {
                let rightwards = g + if x >= 0.0 { weight } else { -weight };
                let leftwards = -g + if x <= 0.0 { weight } else { -weight };
                prop_assert!(x.abs() <= limit && (x == limit || rightwards > -1e-10) && (x == -limit || leftwards > -1e-10));
            }
        }
    }
}
