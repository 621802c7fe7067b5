//! How work is timed. The drivers in `external/` follow the same rule.

use std::{hint::black_box, time::Instant};

/// A contender's time, and its answer.
pub struct Timed {
    pub seconds: f64,
    pub answer: Vec<f64>,
}

/// The least time of at least two runs that take 0.2 s together. Short work is timed in batches of a millisecond.
/// `answer` reads the work's result, off the clock.
pub fn least<T>(work: impl FnMut() -> T, answer: impl FnOnce(T) -> Vec<f64>) -> Timed {
    least_in(0.2, work, answer)
}

/// [`least`], of runs that take `budget` seconds together.
pub fn least_in<T>(budget: f64, mut work: impl FnMut() -> T, answer: impl FnOnce(T) -> Vec<f64>) -> Timed {
    let (mut least, mut spent, mut runs, mut calls) = (f64::INFINITY, 0.0, 0, 1);
    loop {
        let start = Instant::now();
        let mut result = black_box(work());
        for _ in 1..calls {
            result = black_box(work());
        }
        let seconds = start.elapsed().as_secs_f64();
        (least, spent, runs) = (least.min(seconds / f64::from(calls)), spent + seconds, runs + 1);
        if runs >= 2 && spent >= budget {
            return Timed { seconds: least, answer: answer(result) };
        }
        if seconds < 1e-3 {
            calls *= 2;
        }
    }
}
