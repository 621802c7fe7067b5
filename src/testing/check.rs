//! Draws the cases of a check, and shrinks the first that fails.

use super::counterexample::{Counterexample, Fault, Verdict};
use super::domain::MOST_AXES;
use crate::error::require;
use crate::multi_start::require_memory;
use crate::objective::Objective;
use crate::parameters::{Parameters, first_non_finite};
use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::{Config, RngAlgorithm, RngSeed, TestRng, TestRunner};
use std::{collections::BTreeMap, vec::Vec};

/// A filter may reject this many values for each point: what proptest allows for a whole test.
const MOST_REJECTIONS: u32 = 65_536;
/// proptest's defaults for how often `prop_flat_map` draws anew while it shrinks: at each step, and in all.
const REDRAWS_PER_STEP: u32 = 256;
const MOST_REDRAWS: u32 = 1_000_000;

/// The seed and the number of cases. Each method is the function of that name with `check_` before it.
///
/// ```
/// use downhill::{prelude::*, testing::*};
///
/// let f = finite_diff(|x: &f64| x.exp());
/// Check::new().seed(7).cases(2000).convex(&f, within(-3.0, 3.0))?;
/// # Ok::<(), Counterexample>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct Check {
    seed: u64,
    cases: Option<usize>,
}

/// What a check spends unless it is told otherwise: cases, and steps to shrink each point of a failed one.
#[derive(Clone, Copy)]
pub(super) struct Effort {
    pub(super) cases: usize,
    pub(super) shrinks: usize,
}

impl Effort {
    /// For cases that take a few evaluations for each of `variables`.
    pub(super) fn per_entry(variables: usize) -> Self {
        let cases = (5120 / variables).clamp(8, 1024);
        Self { cases, shrinks: cases }
    }

    /// For cases that each take a whole run, or a pass over all samples.
    pub(super) fn per_run(_variables: usize) -> Self {
        Self { cases: 32, shrinks: 32 }
    }
}

/// Generated points of one length, and the cases that come from them.
pub(super) type Group<S> = (Vec<<S as Strategy>::Value>, Cases<<S as Strategy>::Tree>);

pub(super) struct Cases<T> {
    trees: Vec<T>,
    check: Check,
    effort: Effort,
}

impl Check {
    /// Seed 0, and each check's own number of cases: 32 for runs and batches, and otherwise from 1,024 for a few
    /// variables down to 8 for hundreds.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the seed. The same seed draws the same points.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Sets the number of cases.
    pub fn cases(self, cases: usize) -> Self {
        Self { cases: Some(cases), ..self }
    }

    /// Sets all that bears on drawing and shrinking, since the defaults come from environment variables.
    fn config(self) -> Config {
        Config {
            rng_algorithm: RngAlgorithm::ChaCha,
            rng_seed: RngSeed::Fixed(self.seed),
            max_local_rejects: MOST_REJECTIONS,
            max_flat_map_regens: MOST_REDRAWS,
            cases: REDRAWS_PER_STEP,
            failure_persistence: None,
            ..Config::default()
        }
    }

    /// Draws the points of the cases, and enough others to show the domain. Most strategies make one group.
    pub(super) fn draw<F, S>(self, f: &F, strategy: S, effort: fn(usize) -> Effort) -> Verdict<Vec<Group<S>>>
    where
        F: Objective + ?Sized,
        S: Strategy<Value = F::Point>,
    {
        require!(self.cases != Some(0), "a check needs at least one case");
        let (mut runner, mut groups) = (TestRunner::new(self.config()), BTreeMap::<usize, Group<S>>::new());
        let (mut drawn, mut wanted) = (0, 256);
        while drawn < wanted {
            drawn += 1;
            // A new runner forgets the rejections so far, which would otherwise limit the number of cases.
            // The generator is moved, since a clone computes a block of its stream again.
            let rng = core::mem::replace(runner.rng(), TestRng::deterministic_rng(RngAlgorithm::XorShift));
            runner = TestRunner::new_with_rng(self.config(), rng);
            let tree = strategy.new_tree(&mut runner).map_err(|reason| {
                Counterexample::new(Fault::InvalidInput, format_args!("the strategy gives no point: {reason}"))
            })?;
            let point = tree.current();
            point.check_layout()?;
            f.check_start(&point)?;
            if let Some((i, entry)) = first_non_finite(point.entries()) {
                let what = format_args!("a generated point is {entry}; use a strategy of finite points");
                return Err(Counterexample::of_entry(Fault::InvalidInput, i, what));
            }
            let variables @ 1.. = point.entries().len() else { continue };
            let effort = Effort { cases: self.cases.unwrap_or(effort(variables).cases), ..effort(variables) };
            if groups.is_empty() {
                // A case is two points, and each is also kept as a tree that can shrink.
                require_memory(effort.cases, "cases", 2 * (size_of::<S::Tree>() + 2 * size_of_val(point.entries())))?;
            }
            wanted = wanted.max(effort.cases.saturating_mul(2)).max(256 + 3 * variables.min(MOST_AXES));
            let empty = || (Vec::new(), Cases { trees: Vec::new(), check: self, effort });
            let (points, cases) = groups.entry(variables).or_insert_with(empty);
            points.push(point);
            cases.trees.push(tree);
        }
        require!(!groups.is_empty(), "the generated points have no entries");
        Ok(groups.into_values().collect())
    }
}

impl<T: ValueTree<Value: Parameters>> Cases<T> {
    /// Has `probe` judge each case, which is two points and its index.
    pub(super) fn run(mut self, mut probe: impl FnMut(&[T::Value; 2], usize) -> Verdict) -> Verdict {
        for (index, trees) in self.trees.chunks_mut(2).take(self.effort.cases).enumerate() {
            let mut pair = [trees[0].current(), trees[trees.len() - 1].current()];
            let Err(mut found) = probe(&pair, index) else { continue };
            // Shrinking must not trade a plain violation for one at the edge of rounding.
            let least_gap = 0.25 * found.gap();
            for (side, tree) in trees.iter_mut().enumerate() {
                let mut goes_on = tree.simplify();
                for _ in 0..self.effort.shrinks {
                    if !goes_on {
                        break;
                    }
                    let mut simpler = pair.clone();
                    simpler[side] = tree.current();
                    let fits = simpler[side].entries().len() == pair[side].entries().len();
                    match fits.then(|| probe(&simpler, index)) {
                        // This point plays no part in the fault.
                        Some(Err(other)) if other == found && simpler[side].entries() != pair[side].entries() => break,
                        Some(Err(other)) if other.is_like(&found) && other.gap() >= least_gap => {
                            (pair, found, goes_on) = (simpler, other, tree.simplify());
                        }
                        _ => goes_on = tree.complicate(),
                    }
                }
            }
            let Check { seed, cases } = self.check;
            let cases = cases.map(|cases| std::format!(".cases({cases})")).unwrap_or_default();
            return Err(found.line("replay with", format_args!("Check::new().seed({seed}){cases}")));
        }
        Ok(())
    }
}
