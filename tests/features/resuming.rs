//! Resuming on a changed problem, with observers, and from a checkpoint that a tool has rewritten.

use crate::problems::assert_refused;
use downhill::{Checkpoint, prelude::*};
use std::cell::Cell;
use std::convert::Infallible;

type Point = Vec<f64>;
type Samples<'a> = dyn FiniteSum<Point = Point> + 'a;

/// (x - c)² + 10(y - c)² + 11, as the mean of four samples about c.
fn bowl(c: f64) -> Box<Samples<'static>> {
    Box::new(from_samples(4, move |p: &Point, i, gradient| {
        let [x, y] = [p[0], p[1]].map(|entry| entry - c + [1.0, -1.0][i % 2]);
        gradient.copy_from_slice(&[2.0 * x, 20.0 * y]);
        x * x + 10.0 * y * y
    }))
}

fn saved<'a, D, S, B, R>(optimizer: &GradientDescent<D, S, B, R>, f: &Samples<'a>, steps: usize) -> Checkpoint
where
    D: Direction<Point>,
    S: Step<Samples<'a>>,
    B: Batch<Samples<'a>>,
    R: Stop,
{
    let mut run = optimizer.start(f, vec![-1.0, 0.5]).unwrap();
    (0..steps).take_while(|_| run.step()).for_each(drop);
    run.checkpoint().unwrap()
}

#[track_caller]
fn assert_minimum(solution: downhill::Result<Solution<Point>>, expected: [f64; 2]) {
    let solution = solution.unwrap();
    assert!(solution.converged() && (0..2).all(|i| (solution.x[i] - expected[i]).abs() < 1e-7), "{solution}");
}

#[test]
fn a_changed_problem_is_a_warm_start() {
    macro_rules! check {
        ($($optimizer:expr),+) => {$(
            let plain = || $optimizer;
            for (before, after, c, expected) in [
                (plain(), plain(), 5.0, [5.0, 5.0]),
                (plain().bounds(-1.0, 0.6), plain().bounds(-9.0, 9.0), 1.0, [1.0, 1.0]),
                (plain().bounds(-9.0, 9.0), plain().bounds(2.0, 3.0), 1.0, [2.0, 2.0]),
                (plain().l1(3.0), plain().l1(1.0), 1.0, [0.5, 0.95]),
            ] {
                for steps in [1, 3, 10_000] {
                    let (f, checkpoint) = (bowl(c), saved(&before, &*bowl(1.0), steps));
                    assert_minimum(after.resume(&*f, vec![0.0; 2], &checkpoint).unwrap().complete(&mut ()), expected);
                }
            }
        )+};
    }
    let svrg = || GradientDescent::sgd(0.04).batch(Svrg::new(MiniBatch::new(2)));
    check!(GradientDescent::quasi_newton(), GradientDescent::lbfgs(), GradientDescent::momentum(0.04, 0.5), svrg());
}

fn stochastic(epochs: usize) -> GradientDescent<ScheduleFree, Backtracking, MiniBatch, MaxEpochs> {
    GradientDescent::stochastic().batch(MiniBatch::new(1)).stop(MaxEpochs(epochs))
}

#[test]
fn steps_that_have_cooled_warm_up_on_new_data() {
    for steps in [400, 402] {
        let checkpoint = saved(&stochastic(200), &*bowl(1.0), steps);
        let (optimizer, f) = (stochastic(200), bowl(500.0));
        let solution = optimizer.resume(&*f, vec![0.0; 2], &checkpoint).unwrap().complete(&mut ()).unwrap();
        assert!(solution.value < 1.02 * 11.0 && solution.iterations == 800, "{solution}");
    }
}

/// Has a minimum on the way from the start to that of `bowl(100.0)`.
fn early_stopping() -> EarlyStopping<Point, impl FnMut(&Point) -> f64> {
    EarlyStopping::new(6, |p: &Point| (p[0] - 50.0).abs())
}

fn slow_sgd() -> GradientDescent<Steepest, Fixed, MiniBatch> {
    GradientDescent::sgd(0.02)
}

/// The solution, and the checkpoints that were saved at every third step.
fn complete(
    f: &Samples<'_>,
    from: Option<&Checkpoint>,
    watcher: &mut dyn Observer<Point>,
) -> (Solution<Point>, Vec<Checkpoint>) {
    let (optimizer, mut checkpoints) = (slow_sgd(), Vec::new());
    let run = optimizer.start_or_resume(f, vec![0.0; 2], from).unwrap();
    let solution = run.complete_saving(watcher, Every::Iterations(3), |checkpoint| {
        checkpoints.push(checkpoint);
        Ok::<_, Infallible>(())
    });
    (solution.unwrap(), checkpoints)
}

#[test]
fn new_observers_learn_the_past_from_any_checkpoint() {
    let (f, mut early, mut history) = (bowl(100.0), early_stopping(), History::new().with_points());
    let (whole, checkpoints) = complete(&*f, None, &mut (&mut early, &mut history));
    // An epoch leaves 0.96⁴ of the distance, which is nearest to a half after four.
    assert_eq!((early.best_epoch(), whole.iterations, checkpoints.len()), (Some(4), 40, 14));
    for checkpoint in &checkpoints {
        let (mut later, mut continued) = (early_stopping(), History::new().with_points());
        assert_eq!(complete(&*f, Some(checkpoint), &mut (&mut later, &mut continued)).0, whole);
        assert_eq!((later.best(), later.best_epoch(), &continued), (early.best(), Some(4), &history));
        assert_eq!(later.history().snapshots().len(), 11);
        assert_eq!(complete(&*f, Some(checkpoint), &mut ()).0.termination, Termination::Plateau);
    }
}

#[test]
fn the_same_observer_keeps_its_best_point_across_a_plain_checkpoint() {
    let (f, optimizer, mut early) = (bowl(100.0), slow_sgd(), early_stopping());
    let mut run = optimizer.start(&*f, vec![0.0; 2]).unwrap();
    for _ in 0..26 {
        assert!(early.observe(run.x(), &run.snapshot()).is_continue() && run.step());
    }
    let (solution, _) = complete(&*f, Some(&run.checkpoint().unwrap()), &mut early);
    assert_eq!((early.best_epoch(), solution.iterations), (Some(4), 40));
}

#[test]
fn a_loss_that_draws_its_own_noise_is_no_changed_problem() {
    let (plain, calls) = (bowl(100.0), Cell::new(0.0_f64));
    let f = from_samples(4, |p: &Point, i, gradient| {
        plain.batch_value_and_gradient(p, &[i], gradient) + calls.replace(calls.get() + 1.0).sin()
    });
    let (_, checkpoints) = complete(&f, None, &mut early_stopping());
    let mut early = early_stopping();
    complete(&f, Some(&checkpoints[9]), &mut early);
    assert_eq!(early.best_epoch(), Some(4));
}

#[test]
fn a_failure_to_save_ends_the_run_and_keeps_its_point() {
    let (f, optimizer) = (bowl(100.0), slow_sgd());
    let run = optimizer.start(&*f, vec![0.0; 2]).unwrap();
    let result = run.complete_saving(&mut (), Every::Epochs(2), |_| Err("the disk is full"));
    let best = result.as_ref().unwrap_err().best().unwrap();
    assert!((best.x[0] - 100.0 * (1.0 - 0.96_f64.powi(8))).abs() < 0.1, "{best:?}");
    assert_refused(result, "the disk is full");
}

#[cfg(feature = "serde")]
mod rewritten {
    use super::*;
    use serde_json::{Value, json};

    fn resume(json: Value) -> downhill::Result<Solution<Point>> {
        stochastic(9).resume(&*bowl(1.0), vec![0.0; 2], &serde_json::from_value(json).unwrap())?.complete(&mut ())
    }

    fn stored() -> Value {
        serde_json::to_value(saved(&stochastic(9), &*bowl(1.0), 6)).unwrap()
    }

    #[test]
    fn a_tool_that_keeps_numbers_as_doubles_changes_nothing() {
        let mut rounded = stored();
        let words = rounded["fields"].as_object_mut().unwrap().values_mut().flat_map(|v| v.as_array_mut().unwrap());
        words.for_each(|word| *word = json!(word.as_f64().unwrap() as u64));
        assert_eq!(resume(rounded).unwrap(), stochastic(9).minimize(&*bowl(1.0), vec![-1.0, 0.5]).unwrap());
    }

    #[test]
    fn an_edit_to_any_field_is_refused() {
        let nan_upper_half = json!(f64::NAN.to_bits() >> 32);
        for (name, words) in stored()["fields"].as_object().unwrap() {
            if words.get(0).is_some_and(|word| *word != nan_upper_half) {
                let mut edited = stored();
                edited["fields"][name][0] = nan_upper_half.clone();
                assert_refused(resume(edited), "the checkpoint");
            }
        }
    }
}
