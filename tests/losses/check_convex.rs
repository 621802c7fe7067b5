use crate::catalogue::{Case, assert_no_alarm, case, doubles, separable, singles, slanted};
use downhill::testing::{Check, Fault, check_convex, check_strongly_convex, within};
use downhill::{Scalar, prelude::*};

/// The witness must violate the inequality when it is evaluated again.
#[track_caller]
fn assert_caught<T: Scalar>(Case { name, f, points }: Case<T>, modulus: f64) {
    for seed in 0..3 {
        let found = Check::new().seed(seed).strongly_convex(&f, &points, modulus).expect_err(name);
        assert_eq!(found.fault, Fault::NotConvex, "{name}: {found}");
        let (w, z) = (&found.points[0], &found.points[1]);
        let at = |share: f64| f.value(&w.iter().zip(z).map(|(w, z)| T::narrow(w + share * (z - w))).collect()).widen();
        let squares: f64 = w.iter().zip(z).map(|(w, z)| (w - z).powi(2)).sum();
        assert!(at(0.5) > (at(0.0) + at(1.0)) / 2.0 - modulus * squares / 8.0, "{name}: {found}");
    }
}

#[test]
fn convex_doubles_raise_no_alarm() {
    for Case { name, f, points } in doubles() {
        assert_no_alarm(name, |check| check.convex(&f, &points));
    }
}

#[test]
fn convex_singles_raise_no_alarm() {
    for Case { name, f, points } in singles() {
        assert_no_alarm(name, |check| check.convex(&f, &points));
    }
}

#[test]
fn slight_or_local_concavity_is_caught() {
    let of_value = |name, n, term: fn(f64) -> f64| separable(name, n, [-1.0, 1.0], move |x| (term(x), 0.0));
    assert_caught(of_value("tiny", 1, |x| -1e-9 * x * x), 0.0);
    assert_caught(of_value("double well", 1, |x| x.powi(4) / 4.0 - x * x / 2.0), 0.0);
    assert_caught(of_value("stairs", 1, |x| (3.0 * x).floor()), 0.0);
    assert_caught(of_value("offset", 2, |x| 1e9 - 0.01 * x * x), 0.0);
    assert_caught(of_value("dimple", 2, |x| x * x + 1e-4 * (-((x - 0.3) / 0.005).powi(2)).exp()), 0.0);
    assert_caught(of_value("wrong branch", 1, |x| x * x - 0.001 * (x - 0.3).abs()), 0.0);
    assert_caught(of_value("edge", 10, |x| x * x - 20.0 * (x - 0.97).max(0.0).powi(3)), 0.0);
    assert_caught(separable("single", 2, [-1.0, 1.0], |x: f32| (x.powi(4) - 0.01 * x * x, 0.0)), 0.0);
    let bump = |x: &[f64], _: &mut [f64]| {
        let squares: f64 = x.iter().map(|x| x * x).sum();
        squares + (-2.0 * squares).exp()
    };
    assert_caught(case("central bump", 10, [-1.0, 1.0], bump), 0.0);
}

#[test]
fn one_bad_direction_among_many_is_found() {
    let last = |x: &[f64], _: &mut [f64]| x[..9].iter().map(|x| x * x).sum::<f64>() - 0.01 * x[9] * x[9];
    assert_caught(case("last entry", 10, [-1.0, 1.0], last), 0.0);
    for (n, curvature, offset) in [(10, -0.01, 0.0), (10, -1e-8, 0.0), (10, -0.01, 1e8), (30, -1e-4, 0.0)] {
        assert_caught(slanted(n, curvature, offset), 0.0);
    }
    let fading = |x: &[f64], _: &mut [f64]| {
        let along = x.iter().sum::<f64>() / 10f64.sqrt();
        x.iter().map(|x| x * x).sum::<f64>() - along.powi(3) / 4.0
    };
    assert_caught(case("far along a diagonal", 10, [-1.0, 1.0], fading), 0.0);
    let Case { f, points, .. } = slanted(10, 0.0, 0.0);
    check_convex(&f, points).unwrap();
}

#[test]
fn strong_convexity_holds_up_to_the_least_curvature() {
    let cases = || {
        [
            (slanted(3, 0.3, 0.0), 0.3),
            (slanted(2, 2.0, 1e6), 1.0),
            (separable("tiny", 2, [-1.0, 1.0], |x: f64| (1e-20 * x.cosh(), 0.0)), 1e-20),
            (separable("kinked", 2, [-1.0, 1.0], |x: f64| (x * x + x.abs(), 0.0)), 2.0),
            (separable("entropy", 1, [0.0, 1.0], |x: f64| (x * x.ln(), 0.0)), 1.0),
        ]
    };
    for (Case { name, f, points }, modulus) in cases() {
        assert_no_alarm(name, |check| check.strongly_convex(&f, &points, modulus));
    }
    cases().into_iter().for_each(|(case, modulus)| assert_caught(case, 1.01 * modulus));
    assert_caught(slanted(10, 0.3, 0.0), 0.3003);
}

#[test]
fn infinity_is_a_value_and_nan_is_not() {
    let wall = |outside: f64, is_inside: fn(f64) -> bool| {
        finite_diff(move |x: &f64| if is_inside(*x) { x * x } else { outside })
    };
    let fault = |f| check_convex(&f, within(-1.0, 1.0)).err().map(|found| found.fault);
    assert_eq!(fault(wall(f64::INFINITY, |x| x > 0.0)), None);
    assert_eq!(fault(wall(f64::INFINITY, |x| x.abs() > 0.1)), Some(Fault::NotConvex));
    assert_eq!(fault(wall(f64::NAN, |x| x > 0.0)), Some(Fault::NonFinite));
    assert!(check_convex(&wall(0.0, |_| true), within(1.0, 1.0)).is_ok());
    let no_modulus = check_strongly_convex(&wall(0.0, |_| true), within(0.0, 1.0), f64::NAN);
    assert_eq!(no_modulus.unwrap_err().fault, Fault::InvalidInput);
}
