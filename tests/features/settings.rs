//! Strategies that are chosen at run time, or read from a file.

use crate::problems::{assert_refused, halving, parabola};
use downhill::prelude::*;
use std::time::Duration;

#[test]
fn an_absent_rule_is_left_out_and_alone_is_the_default() {
    let ending = |rule: BoxedStop| {
        let solution = halving(0).stop(rule).minimize(&parabola(), 1.0).unwrap();
        (solution.x, solution.termination)
    };
    let (never, two) = (None::<MaxTime>, Some(MaxIterations(2)));
    for rule in
        [two.boxed(), Stop::or(never, two).boxed(), MaxIterations(2).and(never).boxed(), never.boxed().and(two).boxed()]
    {
        assert_eq!(ending(rule), (0.25, Termination::MaxIterations));
    }
    assert_eq!(ending(Stop::or(never, never).boxed()), (0.0, Termination::PrecisionFloor));
    assert_eq!(ending(MaxIterations(2).or(Some(MaxTime(Duration::ZERO))).boxed()), (1.0, Termination::MaxTime));
    assert_refused(halving(0).stop(Some(GradientNorm(-1.0)).boxed()).minimize(&parabola(), 1.0), "at least 0");
}

#[test]
fn a_step_rule_may_be_boxed_or_absent() {
    let after_one = |rate: Option<f64>| {
        let step = rate.map(|rate| Box::new(Fixed(rate)) as Box<dyn Schedule>);
        halving(1).step(step).minimize(&parabola(), 1.0)
    };
    assert_eq!(after_one(Some(3.0)).unwrap().x, -2.0);
    assert!(after_one(None).unwrap().value < 0.5);
    assert_refused(after_one(Some(-1.0)), "must be positive");
}

#[test]
fn bounds_and_weights_may_be_slices() {
    let (limits, owned) = ([-1.0, -2.0, 3.0, 4.0], vec![0.5, 0.25]);
    let (lower, upper) = limits.split_at(2);
    let borrowed = GradientDescent::new().bounds(lower, upper).l1(&owned);
    assert_eq!(borrowed, GradientDescent::new().bounds([-1.0, -2.0], [3.0, 4.0]).l1([0.5, 0.25]));
    assert_refused(halving(1).bounds(lower, upper).minimize(&parabola(), 1.0), "2 lower bounds");
}

#[cfg(feature = "serde")]
mod from_a_file {
    use super::*;
    use downhill::stop::Or;
    use serde_json::{from_str, from_value, to_value};

    #[test]
    fn settings_may_leave_out_what_has_a_default() {
        let json = r#"{
            "direction": {"inner": {"weight_decay": 0.01}, "max_norm": 5},
            "step": {"peak": 0.1, "steps": 90},
            "batch": {"size": 8},
            "stop": [3, null],
            "lower": [0, null]
        }"#;
        let read: GradientDescent<_, Cosine, MiniBatch, Or<MaxEpochs, Option<MaxTime>>> = from_str(json).unwrap();
        let built = GradientDescent::new()
            .direction(Clipped::new(Adam::default().weight_decay(0.01), 5.0))
            .step(Cosine::new(0.1, 90))
            .batch(MiniBatch::new(8))
            .stop(MaxEpochs(3).or(None))
            .bounds([0.0, f64::NEG_INFINITY], f64::INFINITY);
        assert_eq!(read, built);
        assert!(from_str::<Adam>(r#"{"beta": 0.5}"#).unwrap_err().to_string().contains("unknown field `beta`"));
    }

    #[test]
    fn every_strategy_survives_json() {
        macro_rules! survives {
            ($($settings:expr),+) => {$(
                let [original, read] = [$settings, from_value(to_value($settings).unwrap()).unwrap()];
                assert_eq!(original, read);
            )+};
        }
        let new = GradientDescent::new;
        survives!(
            GradientDescent::quasi_newton().bounds(f64::NEG_INFINITY, [1.0, f64::INFINITY]).l1(0.5),
            GradientDescent::stochastic().batch(Svrg::new(MiniBatch::new(3).seed(9))),
            GradientDescent::bfgs().step(Backtracking::default().initial(2.0).factor(0.3)).stop(GradientNorm(0.1)),
            GradientDescent::conjugate_gradient().stop(ValueChange(0.1).and(PointChange(0.2))),
            GradientDescent::barzilai_borwein().direction(Lbfgs::new(3)).stop(Plateau::new(3).min_change(0.1)),
            GradientDescent::momentum(0.1, 0.5).batch(MiniBatch::new(2).in_order()).stop(TargetValue(1.0)),
            GradientDescent::nesterov(0.1, 0.5).step(InverseTime::new(0.1, 0.2)).stop(MaxIterations(3)),
            GradientDescent::adagrad(0.1).step(Exponential::new(0.1, 0.2)).stop(MaxEvaluations(3)),
            new().direction(RmsProp::new(0.5).epsilon(0.1)).step(Exact).stop(MaxTime(Duration::from_millis(1500))),
            new().direction(Sign).step(Candidates::new([0.1, 0.2]))
        );
    }
}
