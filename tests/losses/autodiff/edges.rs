//! Ties, singular points and overflow.

use approx::assert_relative_eq;
use downhill::prelude::*;
use std::f64::consts::LN_2;

#[test]
fn a_tie_takes_the_mean_of_its_slopes() {
    assert_eq!(differentiate!([0.0], |x| x[0].abs()).1, [0.0]);
    assert_eq!(differentiate!([-0.0], |x| x[0].copysign(-1.0)).1, [0.0]);
    assert_eq!(differentiate!([2.0, 2.0], |x| x[0].max(x[1])).1, [0.5, 0.5]);
    assert_eq!(differentiate!([2.0, 2.0], |x| x[0].min(x[1])).1, [0.5, 0.5]);
    assert_eq!(differentiate!([1.0], |x| x[0].clamp(0.0, 1.0)).1, [0.5]);
    assert_eq!(differentiate!([1.0], |x| x[0].max(x[0]).max(f64::NAN)), (1.0, [1.0]));
}

#[test]
fn smooth_functions_written_with_kinks_are_right_at_the_tie() {
    let logistic = autodiff(|x| x[0].max(0.0) - x[0] + (-x[0].abs()).exp().ln_1p() + x[0] * x[0] / 2.0);
    assert_eq!(crate::gradient_at(&logistic, &0.0), -0.5);
    assert!((minimize(&logistic, 0.0_f64).unwrap().x - 0.401058).abs() < 1e-6);

    fn softmax<T: Real>(&[a, b]: &[T; 2]) -> T {
        a.max(b) + (-(a - b).abs()).exp().ln_1p() - a * 0.8 - b * 0.2 + (a + b).powi(2) / 2.0
    }
    assert_relative_eq!(differentiate!([0.0; 2], |x| softmax(&[x[0], x[1]])).1[..], [-0.3, 0.3][..]);
    let solution = minimize(&autodiff_forward(softmax), [0.0; 2]).unwrap();
    assert_relative_eq!(solution.x[..], [LN_2, -LN_2][..], max_relative = 1e-9);

    assert_eq!(differentiate!([0.0], |x| x[0].max(0.0) + x[0].min(0.0)).1, [1.0]);
    assert_eq!(differentiate!([0.0], |x| x[0].max(0.0) - (-x[0]).max(0.0)).1, [1.0]);
}

#[test]
fn a_norm_at_zero_adds_nothing_to_the_gradient() {
    assert_eq!(differentiate!([0.0; 2], |x| (x[0] * x[0] + x[1] * x[1]).sqrt() + x[1]).1, [0.0, 1.0]);
    assert_eq!(differentiate!([1.0; 2], |x| (x[0] - x[1]).powi(2).sqrt().exp() + x[1]).1, [0.0, 1.0]);
    assert_eq!(differentiate!([0.0; 2], |x| x[0].hypot(x[1]).sqrt() + x[0].atan2(x[1]) + x[1]).1, [0.0, 1.0]);
}

#[test]
fn a_slope_that_is_hidden_at_zero_is_the_limit_of_those_beside_it() {
    assert_relative_eq!(differentiate!([0.0], |x| x[0].sqrt().cos()).1[0], -0.5, max_relative = 1e-10);
    let guarded = differentiate!([0.0], |x| if x[0] == 0.0 { x[0] * 0.0 } else { x[0].sin() });
    assert_eq!(guarded, (0.0, [1.0]));
    // A kink has no limit, and a minimum or a turning point the limit 0.
    let zeros = differentiate!([0.0; 3], |x| (x[0] * x[0]).sqrt() + x[1] * x[1] + x[2].powi(3));
    assert_eq!(zeros.1, [0.0; 3]);
}

#[test]
fn the_limit_of_a_slope_is_taken_within_the_bounds() {
    let f = autodiff(|x| {
        assert!(x[0] >= 0.0);
        x[0].sqrt().cos()
    });
    let one_step = GradientDescent::new().step(Fixed(1.0)).bounds(0.0, 20.0).stop(MaxIterations(1));
    assert_relative_eq!(one_step.minimize(&f, 0.0_f64).unwrap().x, 0.5, max_relative = 1e-10);
}

#[test]
fn powers_of_zero_have_their_limits() {
    assert_eq!(differentiate!([0.0, 2.5], |x| x[0].powf(x[1])), (0.0, [0.0, 0.0]));
    assert_eq!(differentiate!([0.0], |x| x[0].powf(1.0) + x[0].powf(0.0) + x[0].powi(0)), (2.0, [1.0]));
    assert_eq!(differentiate!([2.0, 0.5], |x| (x[0] * 0.0).powf(x[1])), (0.0, [0.0, 0.0]));
    assert_eq!(differentiate!([0.0], |x| x[0] * x[0].sqrt()), (0.0, [0.0]));
    assert_eq!(differentiate!([0.0, 1.0], |x| x[0].sqrt() + x[1]).1, [f64::INFINITY, 1.0]);
    assert_eq!(differentiate!([-1.0], |x| x[0].powi(i32::MIN)), (1.0, [2_f64.powi(31)]));
}

#[test]
fn an_overflow_that_the_value_survives_leaves_the_gradient_finite() {
    assert_eq!(differentiate!([450.0, 2.0], |x| 1.0 / (1.0 + (x[0] * x[1]).exp()) + x[1]), (2.0, [0.0, 1.0]));
    assert_eq!(differentiate!([900.0, 1.0], |x| x[1] / (x[1] + x[0].exp())), (0.0, [0.0, 0.0]));
    assert_eq!(differentiate!([-1.0, 3.0], |x| x[0].sqrt().max(x[1])), (3.0, [0.0, 1.0]));
    assert_eq!(differentiate!([f64::NEG_INFINITY, 3.0], |x| Real::log_sum_exp(x)), (3.0, [0.0, 1.0]));
}

#[test]
fn slopes_keep_their_digits_where_a_function_saturates() {
    assert_relative_eq!(differentiate!([500.0], |x| -(1.0 / (1.0 + x[0].exp())).ln()).1[0], 1.0, max_relative = 1e-14);
    let tail = (-60.0_f64).exp();
    assert_relative_eq!(differentiate!([30.0], |x| x[0].tanh()).1[0] / tail, 4.0, max_relative = 1e-14);
    assert_relative_eq!(differentiate!([60.0], |x| x[0].sigmoid()).1[0] / tail, 1.0, max_relative = 1e-14);
}
