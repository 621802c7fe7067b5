//! Verdicts on points whose nature is known, without a run.

use super::*;
use crate::objective::Hints;
use alloc::vec;

struct Counted<F>(F, usize);

impl<F: Fn(&[f64], &mut [f64]) -> f64> Function for Counted<F> {
    fn evaluate(&mut self, x: &[f64], gradient: Option<&mut [f64]>) -> Result<f64, Interrupt> {
        self.1 += 1;
        Ok(self.0(x, gradient.unwrap_or(&mut vec![0.0; x.len()])))
    }
}

/// The verdict on `x` in the box `[lower, upper]`, for a run that began at `start`, and the evaluations that it took.
fn verdict_within(
    f: impl Fn(&[f64], &mut [f64]) -> f64,
    start: &[f64],
    x: &[f64],
    [lower, upper]: [f64; 2],
) -> (Result<Verdict, Interrupt>, usize) {
    let mut gradient = vec![0.0; x.len()];
    let (start_value, value) = (f(start, &mut gradient), f(x, &mut gradient));
    let candidate = Candidate {
        x: x.into(),
        value,
        gradient,
        lower: vec![lower; x.len()],
        upper: vec![upper; x.len()],
        start: start.into(),
        start_value,
        anchor: None,
        evaluations: 1,
        format: Format::of::<f64>(),
        hints: Hints::default(),
    };
    let mut function = Counted(f, 0);
    (verify(&mut function, &candidate), function.1)
}

fn verdict(f: impl Fn(&[f64], &mut [f64]) -> f64, start: &[f64], x: &[f64]) -> Result<Verdict, Interrupt> {
    verdict_within(f, start, x, [f64::NEG_INFINITY, f64::INFINITY]).0
}

/// 1 + Σ cᵢ(xᵢ - 1)², with cᵢ from 1 to 2.
fn bowl(x: &[f64], g: &mut [f64]) -> f64 {
    let term = |(i, (x, g)): (usize, (&f64, &mut f64))| {
        *g = 2.0 * (1.0 + 1.0 / (i + 1) as f64) * (x - 1.0);
        *g * (x - 1.0) / 2.0
    };
    1.0 + x.iter().zip(g).enumerate().map(term).sum::<f64>()
}

#[test]
fn an_ordinary_minimum_costs_about_one_evaluation_for_each_of_few_variables() {
    for (n, most) in [(1, 4), (5, 8), (30, 33), (1000, 30)] {
        let (verdict, evaluations) = verdict_within(bowl, &vec![0.0; n], &vec![1.0; n], [-9.0, 9.0]);
        assert!(matches!(verdict, Ok(Verdict::Minimum(None))));
        assert!(evaluations <= most, "{evaluations} evaluations for {n} variables");
    }
}

#[test]
fn a_slope_leads_to_the_minimum() {
    let Ok(Verdict::Slope(x)) = verdict(bowl, &[0.0; 2], &[0.5, 3.0]) else { panic!("no slope") };
    assert!(x.iter().all(|x| (x - 1.0).abs() < 1e-6), "{x:?}");
}

#[test]
fn one_direction_that_curves_down_is_found_among_any_number() {
    let saddle = |x: &[f64], g: &mut [f64]| {
        g[0] = 4.0 * x[0] * (x[0] * x[0] - 1.0);
        (x[0] * x[0] - 1.0).powi(2) + bowl(&x[1..], &mut g[1..])
    };
    for n in [1, 3, 300] {
        let x: Vec<f64> = (0..n).map(|i| f64::from(i > 0)).collect();
        let Ok(Verdict::Stationary(lower) | Verdict::Slope(lower)) = verdict(saddle, &x, &x) else {
            panic!("{n} variables")
        };
        assert!(saddle(&lower, &mut vec![0.0; n]) < 2.0);
    }
}

#[test]
fn a_saddle_that_is_level_along_every_axis_is_found_in_a_corner() {
    let f = |x: &[f64], g: &mut [f64]| (g.copy_from_slice(&[-x[1], -x[0]]), -x[0] * x[1]).1;
    let Ok(Verdict::Stationary(x)) = verdict_within(f, &[0.0; 2], &[0.0; 2], [0.0, 1.0]).0 else { panic!("no saddle") };
    assert!(x.iter().all(|x| 0.0 < *x && *x <= 1.0));
}

#[test]
fn a_level_valley_is_a_minimum_that_stays_where_it_is() {
    let f = |x: &[f64], g: &mut [f64]| {
        let residual = x[0] + 2.0 * x[1] - 3.0;
        g.copy_from_slice(&[2.0 * residual, 4.0 * residual, 0.0]);
        residual * residual
    };
    assert!(matches!(verdict(f, &[0.0; 3], &[1.0, 1.0, 0.0]), Ok(Verdict::Minimum(None))));
}

#[test]
fn a_tail_is_an_asymptote_and_a_hinge_is_not() {
    let tail = |x: &[f64], g: &mut [f64]| (g[0] = -Float::exp(-x[0]), 1.0 + Float::exp(-x[0])).1;
    assert!(matches!(verdict(tail, &[0.0], &[50.0]), Ok(Verdict::Asymptote)));
    let hinge = |x: &[f64], g: &mut [f64]| (g[0] = 2.0 * (x[0] - 1.0).min(0.0), 1.0 + g[0] * g[0] / 4.0).1;
    assert!(matches!(verdict(hinge, &[0.0], &[50.0]), Ok(Verdict::Minimum(None))));
}

#[test]
fn a_valley_that_bends_is_an_asymptote_only_if_its_floor_falls() {
    // The floor is xy = 1, and is higher by `tail`/(1 + x²).
    for (tail, is_asymptote) in [(1.0, true), (0.0, false)] {
        let f = |x: &[f64], g: &mut [f64]| {
            let (gap, rest) = (x[0] * x[1] - 1.0, 1.0 / (1.0 + x[0] * x[0]));
            g.copy_from_slice(&[2.0 * gap * x[1] - 2.0 * tail * x[0] * rest * rest, 2.0 * gap * x[0]]);
            1.0 + gap * gap + tail * rest
        };
        match verdict(f, &[1.0, 2.0], &[1e9, 1e-9]) {
            Ok(Verdict::Asymptote) => assert!(is_asymptote),
            Ok(Verdict::Minimum(_)) => assert!(!is_asymptote),
            _ => panic!("neither, for a tail of {tail}"),
        }
    }
}

#[test]
fn a_slope_along_a_kink_is_found_beside_one_that_is_far_steeper() {
    let f = |x: &[f64], g: &mut [f64]| {
        let (gap, sum) = (x[0] - x[1], x[0] + x[1] - 2.0);
        g.copy_from_slice(&[1.0, -1.0].map(|sign| sign * gap.signum() + 1e-7 * sum.signum()));
        gap.abs() + 1e-7 * sum.abs()
    };
    let Ok(Verdict::Slope(x)) = verdict(f, &[5.0, 4.0], &[3.0, 3.0]) else { panic!("no slope") };
    assert!(x.iter().all(|x| (x - 1.0).abs() < 1e-6), "{x:?}");
    assert!(matches!(verdict(f, &[5.0, 4.0], &[1.0, 1.0]), Ok(Verdict::Minimum(_))));
}

#[test]
fn a_fall_to_the_end_of_the_range_is_unbounded() {
    let line = |x: &[f64], g: &mut [f64]| (g[0] = -1.0, -x[0]).1;
    assert!(matches!(verdict(line, &[0.0], &[1e307]), Ok(Verdict::Unbounded)));
}

#[test]
fn a_gradient_that_values_contradict_is_blamed() {
    let wrong = |x: &[f64], g: &mut [f64]| (g[0] = -2.0 * x[0], x[0] * x[0]).1;
    assert!(matches!(verdict(wrong, &[1.0], &[1.0]), Err(Interrupt::Fail(Error::GradientMismatch(_)))));
}
