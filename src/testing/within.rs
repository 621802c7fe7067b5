//! The strategy of points in a box.

use super::random::RunnerRng;
use crate::multi_start::random_point;
use crate::parameters::{Parameters, Scalar};
use core::fmt::Debug;
use proptest::strategy::{NewTree, Strategy, ValueTree};
use proptest::test_runner::TestRunner;
use std::string::ToString;

/// An entry shrinks to zero, or else to one of this many ever finer decimal grids.
const GRIDS: usize = 3;

/// Points drawn evenly from the box `lower` ≤ x ≤ `upper`. They shrink towards zeros and short decimals.
///
/// Limits that are crossed, not finite or of different lengths fail the test that uses them, naming the entry.
///
/// ```
/// use downhill::testing::{proptest::prelude::*, within};
///
/// proptest!(|(x in within([0.0, -2.0], [1.0, 2.0]))| {
///     prop_assert!(x[0] >= 0.0 && x[1] <= 2.0);
/// });
/// ```
pub fn within<P: Parameters + Debug>(lower: P, upper: P) -> Within<P> {
    Within { lower, upper }
}

/// The strategy that [`within`] returns.
#[derive(Clone, Copy, Debug)]
#[must_use = "a strategy does nothing until a check draws from it"]
pub struct Within<P> {
    lower: P,
    upper: P,
}

impl<P: Parameters + Debug> Strategy for Within<P> {
    type Tree = WithinTree<P>;
    type Value = P;

    fn new_tree(&self, runner: &mut TestRunner) -> NewTree<Self> {
        let point =
            random_point(&self.lower, &self.upper, &mut RunnerRng(runner)).map_err(|error| error.to_string())?;
        Ok(WithinTree { limits: self.clone(), point, next: 0, undo: None })
    }
}

/// A point of [`Within`] as it shrinks, one entry at a time.
#[derive(Clone, Debug)]
pub struct WithinTree<P: Parameters> {
    limits: Within<P>,
    point: P,
    /// Counts the candidates, of which each entry has `GRIDS + 1`.
    next: usize,
    /// The entry on trial, and what it was before.
    undo: Option<(usize, P::Scalar)>,
}

/// The multiple of 10^`exponent` that is nearest to `number`.
pub(super) fn round_to_decade(number: f64, exponent: f64) -> f64 {
    // Only positive powers of ten are exact.
    let power = 10f64.powf(exponent.abs());
    let rounded = if exponent < 0.0 { (number * power).round() / power } else { (number / power).round() * power };
    if rounded.is_finite() { rounded + 0.0 } else { number }
}

impl<P: Parameters> WithinTree<P> {
    /// Puts the next candidate on trial. None lies on a limit, where many losses are singular.
    fn propose(&mut self) -> bool {
        while let Some(entry) = self.point.entries_mut().get_mut(self.next / (GRIDS + 1)) {
            let (i, grid) = (self.next / (GRIDS + 1), self.next % (GRIDS + 1));
            let [low, high] = [&self.limits.lower, &self.limits.upper].map(|limit| limit.entries()[i]);
            let exponent = (high.widen() - low.widen()).log10().floor() + 1.0 - grid as f64;
            let simpler = Scalar::narrow(if grid == 0 { 0.0 } else { round_to_decade(entry.widen(), exponent) });
            self.next += 1;
            if low < simpler && simpler < high && simpler != *entry {
                self.undo = Some((i, core::mem::replace(entry, simpler)));
                return true;
            }
        }
        false
    }
}

impl<P: Parameters + Debug> ValueTree for WithinTree<P> {
    type Value = P;

    fn current(&self) -> P {
        self.point.clone()
    }

    fn simplify(&mut self) -> bool {
        if let Some((i, _)) = self.undo.take() {
            self.next = (i + 1) * (GRIDS + 1);
        }
        self.propose()
    }

    fn complicate(&mut self) -> bool {
        let Some((i, entry)) = self.undo.take() else { return false };
        self.point.entries_mut()[i] = entry;
        self.propose();
        true
    }
}
