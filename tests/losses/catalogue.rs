//! Correct convex losses that a careless check would reject, and the means to plant faults in them.

use downhill::testing::{Check, Counterexample, Within, within};
use downhill::{Scalar, prelude::*};

pub struct Case<T> {
    pub name: &'static str,
    pub f: Box<dyn Differentiable<Point = Vec<T>>>,
    pub points: Within<Vec<T>>,
}

/// A loss that asserts its box.
pub fn case<T: Scalar>(
    name: &'static str,
    n: usize,
    [low, high]: [T; 2],
    f: impl Fn(&[T], &mut [T]) -> T + 'static,
) -> Case<T> {
    let guarded = from_fn(move |x: &Vec<T>, gradient: &mut Vec<T>| {
        assert!(x.iter().all(|x| (low..=high).contains(x)), "{name}: {x:?} is outside the box");
        f(x, gradient)
    });
    Case { name, f: Box::new(guarded), points: within(vec![low; n], vec![high; n]) }
}

/// Σ term(xᵢ), where `term` gives a value and its slope.
pub fn separable<T: Scalar>(
    name: &'static str,
    n: usize,
    limits: [T; 2],
    term: impl Fn(T) -> (T, T) + 'static,
) -> Case<T> {
    case(name, n, limits, move |x, gradient| {
        x.iter().zip(gradient).fold(T::narrow(0.0), |sum, (&x, entry)| {
            let (value, slope) = term(x);
            *entry = slope;
            sum + value
        })
    })
}

/// ½‖x‖² but for one slanted direction, whose curvature is `curvature`.
pub fn slanted(n: usize, curvature: f64, offset: f64) -> Case<f64> {
    let raw: Vec<f64> = (1..=n).map(|k| (k as f64).sin()).collect();
    let excess = (curvature - 1.0) / raw.iter().map(|u| u * u).sum::<f64>();
    case("slanted", n, [-1.0, 1.0], move |x, gradient| {
        let along: f64 = x.iter().zip(&raw).map(|(x, u)| x * u).sum();
        (0..n).for_each(|i| gradient[i] = x[i] + excess * along * raw[i]);
        0.5 * (x.iter().map(|x| x * x).sum::<f64>() + excess * along * along) + offset
    })
}

macro_rules! catalogue {
    ($name:ident, $float:ty, $far:expr) => {
        pub fn $name() -> Vec<Case<$float>> {
            const FAR: $float = $far;
            const UNIT: [$float; 2] = [-1.0, 1.0];
            vec![
                separable("constant", 2, UNIT, |_| (7.0, 0.0)),
                separable("tiny", 2, UNIT, |x| (1e-30 * x * x, 2e-30 * x)),
                separable("huge", 2, UNIT, |x| (1e30 * x * x, 2e30 * x)),
                separable("offset line", 1, UNIT, |x| (0.1 * x + 1e9, 0.1)),
                separable("shifted", 2, [FAR - 1.0, FAR + 1.0], |x| ((x - FAR).cosh(), (x - FAR).sinh())),
                separable("narrow", 2, [0.0, 5e-9], |x| ((1e9 * x - 3.0).powi(4), 4e9 * (1e9 * x - 3.0).powi(3))),
                separable("cancelling", 2, UNIT, |x| ((x * x + FAR) - FAR, 2.0 * x)),
                separable("cancelling in part", 2, UNIT, |x| (((x * x + FAR) - FAR) / 3.0 + x, 2.0 * x / 3.0 + 1.0)),
                separable("expanded", 1, [99.5, 100.5], |x| (x * x - 200.0 * x + 1e4, 2.0 * x - 200.0)),
                separable("quartic", 1, UNIT, |x| (x.powi(4), 4.0 * x.powi(3))),
                separable("cubic", 1, [0.0, 1.0], |x| (x.powi(3), 3.0 * x * x)),
                separable("absolute", 3, UNIT, |x| (x.abs(), x / x.abs())),
                separable("hinge", 2, [-1.0, 9.0], |x| if x < 0.0 { (-x, -1.0) } else { (0.0, 0.0) }),
                separable("entropy", 3, [0.0, 1.0], |x| (x * x.ln(), x.ln() + 1.0)),
                separable("barrier", 2, [0.0, 1.0], |x| (1.0 / x, -1.0 / (x * x))),
                separable("steep", 2, UNIT, |x| ((40.0 * x).exp(), 40.0 * (40.0 * x).exp())),
                separable("naive softplus", 1, [-45.0, 5.0], |x| ((1.0 + x.exp()).ln(), 1.0 / (1.0 + (-x).exp()))),
                case("one direction", 3, UNIT, |x, gradient| {
                    let along = 0.1 * x[0] + 0.7 * x[1] - 0.3 * x[2];
                    gradient.copy_from_slice(&[0.2 * along, 1.4 * along, -0.6 * along]);
                    along * along
                }),
                case("log-sum-exp", 3, [-40.0, 40.0], |x, gradient| {
                    let sum: $float = x.iter().map(|x| x.exp()).sum();
                    (0..3).for_each(|i| gradient[i] = x[i].exp() / sum);
                    sum.ln()
                }),
                case("norm", 2, UNIT, |x, gradient| {
                    let norm = x[0].hypot(x[1]);
                    gradient.copy_from_slice(&[x[0] / norm, x[1] / norm]);
                    norm
                }),
            ]
        }
    };
}
catalogue!(doubles, f64, 1e8);
catalogue!(singles, f32, 1e3);

/// Few cases a seed keep a debug build quick.
pub fn assert_no_alarm(name: &str, check: impl Fn(Check) -> Result<(), Counterexample>) {
    for seed in 0..100 {
        check(Check::new().seed(seed).cases(4)).unwrap_or_else(|found| panic!("{name}: {found}"));
    }
}
