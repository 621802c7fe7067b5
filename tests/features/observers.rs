use crate::problems::{halving, line, parabola};
use downhill::{Error, prelude::*};
use std::ops::ControlFlow::{Break, Continue};
use std::sync::mpsc;

/// Observers go in behind `dyn`, so that all of these tests share one copy of the loop.
fn halve(steps: usize, watcher: &mut dyn Observer<f64>) -> Solution<f64> {
    halving(steps).minimize_observed(&parabola(), 1.0, watcher).unwrap()
}

/// Three epochs of four steps.
fn sample(watcher: &mut dyn Observer<Vec<f64>>) -> Solution<Vec<f64>> {
    let sgd = GradientDescent::sgd(0.1).batch(MiniBatch::new(3)).stop(MaxEpochs(3));
    sgd.minimize_observed(&line(10), vec![0.0; 2], watcher).unwrap()
}

#[test]
fn a_closure_sees_the_start_and_every_step() {
    let mut seen = Vec::new();
    halve(2, &mut observer(|x: &f64, now| seen.push((now.iterations, *x, now.value))));
    assert_eq!(seen, [(0, 1.0, 0.5), (1, 0.5, 0.125), (2, 0.25, 0.03125)]);
}

#[test]
fn a_pair_stops_for_either_and_both_see_the_last_point() {
    let stop = observer(|x: &f64, _| if *x < 0.3 { Break(()) } else { Continue(()) });
    let [mut second, mut first] = [(); 2].map(|()| History::new().with_points());
    for solution in [halve(9, &mut (stop, &mut second)), halve(9, &mut (Some(&mut first), (None::<()>, stop)))] {
        assert_eq!((solution.x, solution.termination, solution.converged()), (0.25, Termination::Requested, false));
    }
    assert_eq!([first.points(), second.points()], [[1.0, 0.5, 0.25]; 2]);
}

#[test]
fn a_history_holds_the_last_run_and_points_only_on_request() {
    let mut history = History::new();
    halve(5, &mut history);
    halve(1, &mut history);
    assert_eq!(history.snapshots().iter().map(|now| now.gradient_norm).collect::<Vec<_>>(), [1.0, 0.5]);
    assert!(history.points().is_empty());
}

#[test]
fn a_history_outlives_a_failed_run() {
    let mut history = History::new().with_points();
    let watcher: &mut dyn Observer<f64> = &mut history;
    let result = halving(100).step(Fixed(3.0)).minimize_observed(&parabola(), 1.0, watcher);
    assert!(matches!(result, Err(Error::Diverged(_))));
    assert_eq!(history.points()[..4], [1.0, -2.0, 4.0, -8.0]);
}

#[test]
fn a_history_by_epoch_holds_the_whole_objective_even_inside_a_pair() {
    let mut history = History::new().with_points().by_epoch();
    sample(&mut ((), Some(&mut history)));
    assert_eq!(history.snapshots().iter().map(|now| now.iterations).collect::<Vec<_>>(), [0, 4, 8, 12]);
    for (now, x) in history.snapshots().iter().zip(history.points()) {
        approx::assert_relative_eq!(now.value, line(10).value(x), max_relative = 1e-14);
    }
}

#[test]
fn early_stopping_waits_out_its_patience_and_keeps_the_best() {
    let mut losses = [5.0, f64::NAN, 3.0, 4.0, 2.0, 2.0, f64::NAN, 9.0, 1.0].into_iter();
    let mut early = EarlyStopping::new(3, |_: &f64| losses.next().unwrap());
    let solution = halve(99, &mut early);
    assert_eq!((solution.iterations, solution.termination), (7, Termination::Requested));
    assert_eq!((early.best(), early.best_loss(), early.best_epoch()), (Some(&0.0625), Some(2.0), Some(4)));
}

#[test]
fn early_stopping_has_no_best_if_the_loss_is_never_a_number() {
    let mut early = EarlyStopping::new(2, |_: &f64| f64::NAN);
    assert_eq!(halve(99, &mut early).iterations, 2);
    assert_eq!((early.best(), early.best_epoch()), (None, None));
}

#[test]
fn early_stopping_validates_once_an_epoch_and_anew_in_each_run() {
    let mut calls = 0.0;
    let mut early = EarlyStopping::new(2, |_: &Vec<f64>| {
        calls += 1.0;
        calls
    });
    assert_eq!([sample(&mut early).iterations, sample(&mut early).iterations], [8, 8]);
    assert_eq!((early.best(), early.best_loss()), (Some(&vec![0.0; 2]), Some(4.0)));
}

#[test]
fn another_thread_cancels_a_run_under_way() {
    let cancel = Cancel::new();
    let (button, (reached, is_reached)) = (cancel.clone(), mpsc::channel());
    let mut other = Some(std::thread::spawn(move || is_reached.recv().map(|()| button.cancel())));
    let meet = observer(|_: &f64, now| {
        if let Some(other) = other.take_if(|_| now.iterations == 3) {
            reached.send(()).unwrap();
            other.join().unwrap().unwrap();
        }
    });
    let solution = halve(99, &mut (meet, cancel));
    assert_eq!((solution.x, solution.termination), (0.125, Termination::Requested));
}

#[cfg(feature = "progress")]
#[test]
fn the_bar_ends_on_the_last_figures_and_the_share_of_the_budget() {
    let bar = downhill::observe::indicatif::ProgressBar::hidden();
    let stop = observer(|_: &f64, now| if now.iterations == 2 { Break(()) } else { Continue(()) });
    halve(8, &mut (Progress::on(bar.clone()), stop));
    assert_eq!(bar.message(), "step 2  value 3.125000e-2  ‖∇f‖ 2.5e-1");
    assert_eq!((Some(4 * bar.position()), bar.is_finished()), (bar.length(), true));
}

#[test]
fn early_stopping_records_the_last_run_s_validation_losses() {
    let mut losses = (1..).map(f64::from);
    let mut early = EarlyStopping::new(usize::MAX, |_: &Vec<f64>| losses.next().unwrap());
    assert_eq!([sample(&mut early).iterations, sample(&mut early).iterations], [12, 12]);
    let seen: Vec<_> = early.history().snapshots().iter().map(|now| (now.epochs, now.iterations, now.value)).collect();
    assert_eq!(seen, [(0, 0, 5.0), (1, 4, 6.0), (2, 8, 7.0), (3, 12, 8.0)]);
}
