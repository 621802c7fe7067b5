//! Numbers that leave the evaluation that they belong to.

use crate::{Loss, gradient_at};
use downhill::{Error, prelude::*};
use std::cell::OnceCell;

#[track_caller]
fn assert_refused(f: Loss<[f64; 2]>, cause: &str) {
    let error = minimize(f, [1.0, 2.0]).unwrap_err();
    assert!(matches!(error, Error::InvalidInput(_)) && error.to_string().contains(cause), "{error}");
    assert!(gradient_at(f, &[1.0, 2.0])[0].is_nan());
}

/// The loss that is nested has the right gradient, so only the outer run fails.
macro_rules! capture_tests {
    ($mode:ident) => {
        mod $mode {
            use super::*;

            #[test]
            fn an_inner_gradient_that_captures_a_variable_is_an_error_of_the_outer_run() {
                let outer = $mode(|a| {
                    let slopes = gradient_at(&$mode(|x| a[0] * x[0] * x[1] + a[1]), &[3.0, 4.0]);
                    assert_eq!(slopes, [4.0 * a[0].value(), 3.0 * a[0].value()]);
                    (a[1] - slopes[0]).powi(2)
                });
                assert_refused(&outer, "nested");
            }

            #[test]
            fn so_is_an_inner_value() {
                assert_refused(&$mode(|a| a[1] * $mode(|x| a[0] * x[0]).value(&[3.0, 4.0])), "nested");
            }

            #[test]
            fn an_inner_loss_may_capture_plain_values() {
                let outer = $mode(|a| {
                    let (before, plain) = (a[0] * a[1], a[0].value());
                    before * a[1] * gradient_at(&$mode(|x| plain * x[0] * x[1]), &[3.0, 4.0])[0]
                });
                assert_eq!(gradient_at(&outer, &[1.0, 2.0]), [16.0, 16.0]);
            }

            #[test]
            fn a_panic_in_an_inner_loss_leaves_the_outer_one_whole() {
                let outer = $mode(|a| {
                    let before = a[0] * a[1];
                    assert!(std::panic::catch_unwind(|| gradient_at(&$mode(|_| panic!()), &[0.0; 2])).is_err());
                    before * a[1]
                });
                assert_eq!(gradient_at(&outer, &[1.0, 2.0]), [4.0, 4.0]);
            }
        }
    };
}
capture_tests!(autodiff);
capture_tests!(autodiff_forward);

#[test]
fn a_var_of_an_earlier_call_is_an_error() {
    let kept = OnceCell::new();
    let f = autodiff(|x| *kept.get_or_init(|| x[0] * x[1]) + x[0] * x[0]);
    assert_eq!(gradient_at(&f, &[1.0, 2.0]), [4.0, 1.0]);
    assert_refused(&f, "another call");
}

#[test]
fn a_var_computed_on_another_thread_is_an_error_but_a_dual_is_not() {
    fn elsewhere<T: Real>(x: &[T]) -> T {
        std::thread::scope(|scope| scope.spawn(|| [x[0] * x[1], x[0]].iter().sum()).join().unwrap())
    }
    assert_refused(&autodiff(elsewhere), "another thread");
    assert_eq!(gradient_at(&autodiff_forward(|x| elsewhere(x)), &[1.0, 2.0]), [3.0, 1.0]);
}
