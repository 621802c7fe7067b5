use crate::catalogue::{Case, assert_no_alarm, separable, slanted};
use crate::gradient_at;
use downhill::testing::{Fault, check_lipschitz_gradient, largest_safe_step};

/// Losses with the least Lipschitz constant of their gradients.
fn known_constants() -> [(Case<f64>, f64); 6] {
    [
        (slanted(4, 1.2, 1e9), 1.2),
        (separable("tiny", 2, [-2.0, 2.0], |x: f64| (1e-30 * x.sin(), 1e-30 * x.cos())), 1e-30),
        (separable("concave", 1, [-1.0, 1.0], |x| (-1e30 * x * x, -2e30 * x)), 2e30),
        (separable("shifted", 2, [1e8, 1e8 + 1.0], |x| (0.15 * x * x - 3e7 * x, 0.3 * x - 3e7)), 0.3),
        (separable("logistic", 2, [-20.0, 20.0], |x: f64| (x.exp().ln_1p(), 1.0 / (1.0 + (-x).exp()))), 0.25),
        (
            separable("Huber", 2, [-9.0, 9.0], |x: f64| {
                (x.clamp(-1.0, 1.0) * (x - 0.5 * x.clamp(-1.0, 1.0)), x.clamp(-1.0, 1.0))
            }),
            1.0,
        ),
    ]
}

#[test]
fn the_least_constant_raises_no_alarm() {
    for (Case { name, f, points }, constant) in known_constants() {
        assert_no_alarm(name, |check| check.lipschitz_gradient(&f, &points, constant));
    }
    let Case { name, f, points } =
        separable("single", 2, [99.0, 101.0], |x: f32| (0.15 * x * x - 30.0 * x, 0.3 * x - 30.0));
    assert_no_alarm(name, |check| check.lipschitz_gradient(&f, &points, 0.3));
}

#[test]
fn a_constant_that_is_slightly_too_small_has_a_witness() {
    let kink = separable("kink", 1, [-1.0, 1.0], |x: f64| (x.abs(), x.signum()));
    for (Case { name, f, points }, constant) in
        known_constants().into_iter().chain([(kink, 1e9), (slanted(10, 1.1, 0.0), 1.1)])
    {
        let found = check_lipschitz_gradient(&f, points, 0.999 * constant).expect_err(name);
        assert_eq!(found.fault, Fault::NotLipschitz);
        let distance = |a: &[f64], b: &[f64]| a.iter().zip(b).fold(0.0, |norm, (a, b)| (a - b).hypot(norm));
        let (w, z) = (&found.points[0], &found.points[1]);
        assert!(distance(&gradient_at(&f, w), &gradient_at(&f, z)) > 0.999 * constant * distance(w, z), "{name}");
    }
}

#[test]
fn the_safe_step_is_two_over_the_constant() {
    for (Case { name, f, points }, constant) in known_constants() {
        let step = largest_safe_step(&f, points).unwrap();
        assert!((step * constant / 2.0 - 1.0).abs() < 1e-3, "{name}: {step}");
    }
    let Case { f, points, .. } = separable("line", 2, [-1.0, 1.0], |x| (x, 1.0));
    assert_eq!(largest_safe_step(&f, points), Ok(f64::INFINITY));
}
