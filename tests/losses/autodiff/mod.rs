//! Automatic differentiation, in both modes.

/// The value and gradient of a formula at a point, once it is checked that both modes give them, and that the value is
/// the same without a gradient.
macro_rules! differentiate {
    ($point:expr, |$x:ident| $formula:expr) => {
        crate::autodiff::agreed($point, &autodiff(|$x| $formula), &autodiff_forward(|$x| $formula))
    };
}

mod edges;
mod generic;
mod nesting;
mod rules;
mod samples;

use crate::{Loss, gradient_at};
use downhill::{nalgebra::DVector, prelude::*};

#[track_caller]
fn agreed<const N: usize>(x: [f64; N], reverse: Loss<[f64; N]>, forward: Loss<[f64; N]>) -> (f64, [f64; N]) {
    let (mut gradient, mut partials) = ([f64::NAN; N], [f64::NAN; N]);
    let value = reverse.value_and_gradient(&x, &mut gradient);
    assert_eq!([reverse.value(&x), forward.value(&x), forward.value_and_gradient(&x, &mut partials)], [value; 3]);
    approx::assert_relative_eq!(gradient[..], partials[..], max_relative = 1e-12, epsilon = 1e-13);
    (value, gradient)
}

/// Checks a value and gradient at `x` against the `plain` function and its central differences.
#[track_caller]
fn assert_matches_differences<const N: usize>(
    name: &str,
    x: [f64; N],
    (value, gradient): (f64, [f64; N]),
    plain: &dyn Fn(&[f64; N]) -> f64,
) {
    const STEP: f64 = 1e-6;
    assert!((value - plain(&x)).abs() <= 1e-14 * value.abs(), "{name} at {x:?}: {value} is not {}", plain(&x));
    for i in 0..N {
        let at = |step: f64| plain(&std::array::from_fn(|j| if j == i { x[j] + step } else { x[j] }));
        let slope = (at(STEP) - at(-STEP)) / (2.0 * STEP);
        let tolerance = 1e-6 * (1.0 + slope.abs()) + 1e-8 * value.abs();
        assert!((gradient[i] - slope).abs() < tolerance, "{name} at {x:?}: entry {i} of {gradient:?} is not {slope}");
    }
}

#[test]
fn the_gradient_is_exact() {
    let f = autodiff(|x| x[0] * x[1].sin() + (2.0 - x[0]).powi(3) / x[1] - 1.0 / x[0].exp());
    let (x, y) = (0.5_f64, 2.0_f64);
    let expected = [y.sin() - 3.0 * (2.0 - x).powi(2) / y + (-x).exp(), x * y.cos() - (2.0 - x).powi(3) / (y * y)];
    let mut gradient = [0.0; 2];
    assert_eq!(f.value_and_gradient(&[x, y], &mut gradient), f.value(&[x, y]));
    approx::assert_relative_eq!(gradient[..], expected[..], max_relative = 1e-15);
}

#[test]
fn constants_branches_and_references_mix() {
    let two = Var::from(4.0).sqrt().value();
    let f = autodiff(|x| {
        let mut total: Var = x.iter().zip(&[1.0, 2.0]).map(|(x, weight)| weight * x * x).sum();
        total *= two;
        if x[0] > 0.0 { total - x.iter().product::<Var>().max(0.0) } else { Var::from(1.0) }
    });
    assert_eq!(gradient_at(&f, &vec![1.0_f32, 3.0]), [1.0, 23.0]);
    assert_eq!(gradient_at(&f, &vec![-1.0, 3.0]), [0.0, 0.0]);
    assert_eq!(gradient_at(&autodiff(|x| x[1]), &[5.0, 6.0]), [0.0, 1.0]);
}

#[test]
fn softplus_and_sigmoid_survive_large_margins() {
    for (at, softplus, sigmoid) in [(0.0, 2f64.ln(), 0.5), (1000.0, 1000.0, 1.0), (-1000.0, 0.0, 0.0)] {
        let (f, g) = (autodiff(|x| x[0].softplus()), autodiff(|x| x[0].sigmoid()));
        assert_eq!((f.value(&at), gradient_at(&f, &at)), (softplus, sigmoid));
        assert_eq!((g.value(&at), gradient_at(&g, &at)), (sigmoid, sigmoid * (1.0 - sigmoid)));
    }
}

#[test]
fn matrices_hold_vars() {
    let f = autodiff(|x| DVector::from_column_slice(x).dot(&DVector::from_column_slice(x)));
    assert_eq!(gradient_at(&f, &[1.0, -2.0]), [2.0, -4.0]);
}

#[test]
fn a_loss_can_minimize_another() {
    let inner: Loss<f64> = &autodiff(|x| (x[0] - 2.0).powi(2));
    let outer: Loss<f64> = &autodiff(|x| (x[0] * 2.0 - minimize(inner, 0.0).unwrap().x).powi(2));
    assert!((minimize(outer, 5.0).unwrap().x - 1.0).abs() < 1e-12);
}

#[test]
fn numbers_print_compare_and_classify_as_f64_does() {
    differentiate!([1.5], |x| {
        let x = x[0];
        assert_eq!(format!("{x} {x:?} {x:6.2} {x:e}"), "1.5 1.5   1.50 1.5e0");
        assert!(1.0 < x && 1.5 == x && x < 2.0 && x > -x);
        assert!(x.is_finite() && !x.is_nan() && (-x).sqrt().is_nan() && (x / 0.0).is_infinite());
        x
    });
}

#[test]
fn forward_mode_infers_its_size_from_a_pattern_or_the_start() {
    let f = autodiff_forward(|&[a, b]| a * b.exp());
    assert_eq!(gradient_at(&f, &[3.0, 0.0]), [1.0, 3.0]);
    let g = autodiff_forward(|x| x.iter().map(|x| (x - 2.0).powi(2)).sum());
    assert!((minimize(&g, [0.0; 3]).unwrap().x[2] - 2.0).abs() < 1e-12);
}
