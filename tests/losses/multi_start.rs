use downhill::{Error, prelude::*};

type Shared<'a> = &'a (dyn Differentiable<Point = f64> + Sync);

fn minimizers(f: Shared, starts: MultiStart<f64>) -> Vec<f64> {
    let optima = starts.minimize(&GradientDescent::lbfgs(), f).unwrap();
    assert!(optima.failures().is_empty() && optima.unfinished().is_empty(), "{optima:?}");
    optima.distinct().iter().map(|optimum| optimum.solution.x).collect()
}

#[test]
fn each_basin_is_listed_once_and_the_best_first() {
    // The slope is 12(x + 1)x(x - 2).
    let wells = |x: f64| 3.0 * x.powi(4) - 4.0 * x.powi(3) - 12.0 * x * x;
    for (shift, unit, offset) in [(0.0, 1.0, 0.0), (1e6, 1.0, 0.0), (0.0, 1e-9, 0.0), (0.0, 1.0, 1e9)] {
        let f = finite_diff(|x: &f64| wells((x - shift) / unit) + offset);
        let found = minimizers(&f, MultiStart::random(shift - 3.0 * unit, shift + 3.0 * unit, 12));
        let found: Vec<f64> = found.iter().map(|x| (x - shift) / unit).collect();
        approx::assert_abs_diff_eq!(found[..], [2.0, -1.0][..], epsilon = 1e-4);
    }
    let from_afar = MultiStart::new([-1e6, -1.5, 1.5, 1e6]);
    assert_eq!(minimizers(&finite_diff(|x: &f64| wells(*x)), from_afar).len(), 2);
}

#[test]
fn minima_that_differ_in_a_variable_of_small_units_are_distinct() {
    let f = from_fn(|&[x, y]: &[f64; 2], gradient: &mut [f64; 2]| {
        let (u, v) = (x / 1e6, y / 1e-7);
        *gradient = [2.0 * u / 1e6, 4.0 * v * (v * v - 1.0) / 1e-7];
        u * u + (v * v - 1.0).powi(2)
    });
    let starts = MultiStart::new([[1e6, 2e-7], [-2e6, -2e-7], [3e6, 1.5e-7], [-1e6, -0.8e-7]]);
    let optima = starts.minimize(&GradientDescent::quasi_newton(), &f).unwrap();
    let mut found: Vec<f64> = optima.distinct().iter().map(|optimum| optimum.solution.x[1] / 1e-7).collect();
    found.sort_by(f64::total_cmp);
    approx::assert_abs_diff_eq!(found[..], [-1.0, 1.0][..], epsilon = 1e-9);
}

#[test]
fn a_flat_or_noisy_minimum_is_still_one() {
    let starts = || MultiStart::random(-3.0, 3.0, 12);
    assert_eq!(minimizers(&finite_diff(|x: &f64| (x - 1.0).powi(4) + 1.0), starts()).len(), 1);
    let expanded = from_fn(|x: &f64, gradient: &mut f64| {
        *gradient = 4.0 * x.powi(3) - 12.0 * x * x + 12.0 * x - 4.0;
        x.powi(4) - 4.0 * x.powi(3) + 6.0 * x * x - 4.0 * x + 1.0
    });
    assert_eq!(minimizers(&expanded, starts()).len(), 1);
}

#[test]
fn a_failed_start_loses_no_other() {
    let f: Shared = &finite_diff(|x: &f64| x - x.ln());
    let optimizer = GradientDescent::lbfgs();
    let optima = MultiStart::new([3.0, -1.0, 0.5]).minimize(&optimizer, f).unwrap();
    assert!((optima.best().x - 1.0).abs() < 1e-8);
    assert_eq!(optima.distinct()[0].starts, [0, 2]);
    assert!(matches!(optima.failures(), [(1, Error::NonFinite(_))]));

    assert!(matches!(MultiStart::new([-1.0]).minimize(&optimizer, f), Err(Error::NonFinite(_))));
    for starts in [MultiStart::new([]), MultiStart::random(1.0, 0.0, 3), MultiStart::random(0.0, f64::NAN, 3)] {
        assert!(matches!(starts.minimize(&optimizer, f), Err(Error::InvalidInput(_))));
    }
}

#[test]
fn runs_that_a_budget_ends_are_kept_apart() {
    let f: Shared = &finite_diff(|x: &f64| x * x);
    let optima = MultiStart::new([3.0, 1.0]).minimize(&GradientDescent::lbfgs().stop(MaxIterations(0)), f).unwrap();
    assert!(optima.distinct().is_empty() && optima.unfinished().len() == 2 && optima.best().x == 1.0);
}

#[test]
fn threads_change_nothing_and_seeds_do() {
    let f: Shared = &finite_diff(|x: &f64| x.cos() - 0.01 * x * x);
    let (starts, optimizer) = (MultiStart::random(-9.0, 9.0, 15).seed(3), GradientDescent::lbfgs().bounds(-9.0, 9.0));
    let maxima = starts.maximize(&optimizer, f).unwrap();
    assert!(maxima.distinct().len() == 3 && maxima.best().x.abs() < 1e-7, "{maxima:?}");
    assert_eq!(starts.par_maximize(&optimizer, f).unwrap().distinct(), maxima.distinct());
    assert_eq!(
        starts.par_minimize(&optimizer, f).unwrap().distinct(),
        starts.minimize(&optimizer, f).unwrap().distinct()
    );
    assert_ne!(starts.starts().unwrap(), starts.seed(4).starts().unwrap());
}

#[test]
fn more_starts_than_memory_holds_are_refused() {
    let f: Shared = &finite_diff(|x: &f64| x * x);
    for count in [usize::MAX, usize::MAX / 1000] {
        let error = MultiStart::random(0.0, 1.0, count).minimize(&GradientDescent::lbfgs(), f).unwrap_err();
        assert!(matches!(error, Error::InvalidInput(_)) && error.to_string().contains("memory"), "{error}");
    }
}

#[cfg(feature = "parallel")]
#[test]
fn a_loss_may_hold_a_lock_while_it_uses_threads() {
    use std::{cell::Cell, sync::Mutex, thread::sleep, time::Duration};

    thread_local!(static IS_INSIDE: Cell<bool> = const { Cell::new(false) });
    let lock = Mutex::new(());
    let f: Shared = &from_fn(|x: &f64, gradient: &mut f64| {
        // This fails where taking the lock again would hang.
        assert!(!IS_INSIDE.replace(true), "a thread began another run in the middle of an evaluation");
        let _guard = lock.lock().unwrap();
        // What a thread does while it waits in a `join`: other work of its pool.
        rayon::yield_now();
        rayon::join(|| sleep(Duration::from_micros(100)), || sleep(Duration::from_micros(300)));
        IS_INSIDE.set(false);
        *gradient = 2.0 * (x - 1.0);
        (x - 1.0).powi(2)
    });
    let pool = rayon::ThreadPoolBuilder::new().num_threads(4).build().unwrap();
    for count in [2, 16] {
        let optima = pool.install(|| MultiStart::random(-3.0, 3.0, count).par_minimize(&GradientDescent::lbfgs(), f));
        let optima = optima.unwrap();
        assert!((optima.best().x - 1.0).abs() < 1e-9 && optima.distinct()[0].starts.len() == count);
    }
}
