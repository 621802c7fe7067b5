//! Small problems with known answers, and a runner that checks what holds of every run.

use downhill::{Result, Scalar, prelude::*};
use std::cell::Cell;

pub type Method<T = f64> = Box<AnyOptimizer<Vec<T>>>;

/// (x - 3)² + 10(y + 1)², least at (3, -1).
pub fn bowl(p: &[f64], g: &mut [f64]) -> f64 {
    g.copy_from_slice(&[2.0 * (p[0] - 3.0), 20.0 * (p[1] + 1.0)]);
    (p[0] - 3.0).powi(2) + 10.0 * (p[1] + 1.0).powi(2)
}

/// (x - 2)² + 25(y - x²)², least at (2, 4).
pub fn valley(p: &[f64], g: &mut [f64]) -> f64 {
    let (x, wall) = (p[0], p[1] - p[0] * p[0]);
    g.copy_from_slice(&[2.0 * (x - 2.0) - 100.0 * x * wall, 50.0 * wall]);
    (x - 2.0).powi(2) + 25.0 * wall * wall
}
pub const VALLEY_START: [f64; 2] = [-1.0, 2.0];

/// 10(x - y)² + (x + y - 4)², least at (2, 2).
pub fn coupled(p: &[f64], g: &mut [f64]) -> f64 {
    let (gap, sum) = (p[0] - p[1], p[0] + p[1] - 4.0);
    g.copy_from_slice(&[20.0 * gap + 2.0 * sum, 2.0 * sum - 20.0 * gap]);
    10.0 * gap * gap + sum * sum
}

/// x²/2.
pub fn parabola(p: &[f64], g: &mut [f64]) -> f64 {
    g[0] = p[0];
    p[0] * p[0] / 2.0
}

/// A function of one variable, from a closure that returns its value and slope.
pub fn scalar(f: impl Fn(f64) -> (f64, f64)) -> impl Fn(&[f64], &mut [f64]) -> f64 {
    move |p, g| {
        let value;
        (value, g[0]) = f(p[0]);
        value
    }
}

/// `factor·f + offset`.
pub fn affine(f: impl Fn(&[f64], &mut [f64]) -> f64, factor: f64, offset: f64) -> impl Fn(&[f64], &mut [f64]) -> f64 {
    move |p, g| {
        let value = f(p, g);
        g.iter_mut().for_each(|g| *g *= factor);
        factor * value + offset
    }
}

/// `f(x - shift)`.
pub fn shifted(f: impl Fn(&[f64], &mut [f64]) -> f64, shift: f64) -> impl Fn(&[f64], &mut [f64]) -> f64 {
    move |p, g| f(&p.iter().map(|x| x - shift).collect::<Vec<_>>(), g)
}

/// The methods that should solve anything smooth.
pub fn quasi_newton<T: Scalar>() -> Vec<(&'static str, Method<T>)> {
    vec![("minimize", Box::new(GradientDescent::quasi_newton())), ("lbfgs", Box::new(GradientDescent::lbfgs()))]
}

/// Those, and the first-order methods with a line search.
pub fn searching<T: Scalar>() -> Vec<(&'static str, Method<T>)> {
    let mut methods = quasi_newton();
    methods.push(("steepest", Box::new(GradientDescent::new())));
    methods.push(("conjugate", Box::new(GradientDescent::conjugate_gradient())));
    methods.push(("spectral", Box::new(GradientDescent::barzilai_borwein())));
    methods
}

/// Minimizes `f`, and checks that the calls were counted and that nothing in an `Ok` is NaN or infinite.
pub fn solve<T: Scalar>(
    method: &AnyOptimizer<Vec<T>>,
    f: impl Fn(&[T], &mut [T]) -> T,
    start: &[T],
) -> Result<Solution<Vec<T>>> {
    let calls = Cell::new(0);
    let counted = from_fn(|x: &Vec<T>, g: &mut Vec<T>| {
        assert!(x.iter().all(|x| x.is_finite()), "evaluated at {x:?}");
        calls.set(calls.get() + 1);
        f(x, g)
    });
    let solution = method.minimize(&counted, start.to_vec())?;
    assert_eq!(solution.evaluations, calls.get());
    assert!(solution.value.is_finite() && solution.gradient_norm.is_finite(), "{solution}");
    Ok(solution)
}

#[track_caller]
pub fn assert_near<T: Scalar>(label: &str, found: &[T], expected: &[f64], tolerance: f64) {
    let is_near = found.iter().zip(expected).all(|(found, expected)| (found.widen() - expected).abs() <= tolerance);
    assert!(is_near && found.len() == expected.len(), "{label}: {found:?} is not within {tolerance:e} of {expected:?}");
}

#[track_caller]
pub fn assert_converges<T: Scalar>(
    label: &str,
    result: Result<Solution<Vec<T>>>,
    expected: &[f64],
    tolerance: f64,
) -> Solution<Vec<T>> {
    let solution = result.unwrap_or_else(|error| panic!("{label}: {error} at {:?}", error.best()));
    assert!(solution.converged(), "{label}: {solution}");
    assert_near(label, &solution.x, expected, tolerance);
    solution
}

/// Asserts that a run failed with the given variant and a message that has the given words; returns the error.
macro_rules! assert_fails {
    ($label:expr, $result:expr, $($variant:ident)|+, $words:expr) => {
        match $result {
            Err(error) if matches!(error, $(downhill::Error::$variant(..))|+) && error.to_string().contains($words) => error,
            other => panic!("{}: expected {} with {:?}, got {other:?}", $label, stringify!($($variant)|+), $words),
        }
    };
}
pub(crate) use assert_fails;
