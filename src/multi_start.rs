//! One optimizer run from several starts, to find more than the nearest optimum.

use crate::derivative::noise::{between, grain, interpolate, noise, precision};
use crate::error::{Error, Result, fault, require};
use crate::objective::{Differentiable, Objective, Value};
use crate::parameters::{Parameters, Scalar, require_length};
use crate::{Optimizer, Solution, kernel};
use alloc::{vec, vec::Vec};
use rand::{Rng, RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};

/// Solutions farther apart than this share of the starts' spread are distinct without a look at what lies between.
const NEAR: f64 = 0.05;
/// Solutions that are within ε to this power of that spread are one without it.
const SAME: f64 = 2.0 / 3.0;
/// Where that look is taken. Near the ends a shallow basin shows, and no period fits all of these.
const LOOKS: [f64; 5] = [0.5, 0.236, 0.854, 0.021, 0.987];

/// Runs an optimizer from several starts, and sorts the results into distinct optima.
///
/// Two nearby solutions are one optimum if the loss has no ridge between them, which takes a few evaluations beyond
/// the runs' own. Threads never change the result.
///
/// ```
/// use downhill::prelude::*;
///
/// let f = finite_diff(|x: &f64| (x * x - 1.0).powi(2) + 0.3 * x);
/// let optima = MultiStart::random(-2.0, 2.0, 20).seed(7).minimize(&GradientDescent::lbfgs(), &f)?;
/// assert_eq!(optima.distinct().len(), 2);
/// assert!(optima.best().x < -1.0);
/// # Ok::<(), downhill::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct MultiStart<P> {
    starts: Starts<P>,
    seed: u64,
}

#[derive(Clone, Debug, PartialEq)]
enum Starts<P> {
    Given(Vec<P>),
    Random { lower: P, upper: P, count: usize },
}

/// One of the distinct points at which runs converged.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Optimum<P: Parameters> {
    /// The best of those runs.
    pub solution: Solution<P>,
    /// The index of each of their starts, in rising order.
    pub starts: Vec<usize>,
}

/// How every start of a [`MultiStart`] ended. At least one has a solution.
#[derive(Debug)]
pub struct Optima<P: Parameters> {
    best: Solution<P>,
    distinct: Vec<Optimum<P>>,
    unfinished: Vec<(usize, Solution<P>)>,
    failures: Vec<(usize, Error)>,
}

impl<P: Parameters> Optima<P> {
    /// The solution with the best value, whether or not its run converged.
    pub fn best(&self) -> &Solution<P> {
        &self.best
    }

    /// The distinct points at which runs converged, best first.
    pub fn distinct(&self) -> &[Optimum<P>] {
        &self.distinct
    }

    /// The runs that ended without converging, as on a budget, best first, each with the index of its start.
    pub fn unfinished(&self) -> &[(usize, Solution<P>)] {
        &self.unfinished
    }

    /// The runs that failed, each with the index of its start.
    pub fn failures(&self) -> &[(usize, Error)] {
        &self.failures
    }
}

type Outcomes<P> = Vec<Result<Solution<P>>>;

impl<P: Parameters> MultiStart<P> {
    /// From each of the given points.
    pub fn new(starts: impl IntoIterator<Item = P>) -> Self {
        Self { starts: Starts::Given(starts.into_iter().collect()), seed: 0 }
    }

    /// From `count` points drawn evenly between `lower` and `upper`. The box holds the starts, not the runs.
    pub fn random(lower: P, upper: P, count: usize) -> Self {
        Self { starts: Starts::Random { lower, upper, count }, seed: 0 }
    }

    /// Sets the seed of the random starts, which is 0 by default.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// The starts, in the order to which the indices of [`Optima`] refer.
    pub fn starts(&self) -> Result<Vec<P>> {
        match &self.starts {
            Starts::Given(starts) => Ok(starts.clone()),
            Starts::Random { lower, upper, count } => {
                // Each run keeps its start and its outcome.
                let bytes = size_of::<(P, Result<Solution<P>>)>() + 2 * size_of_val(lower.entries());
                require_memory(*count, "starts", bytes)?;
                let mut rng = Xoshiro256PlusPlus::seed_from_u64(self.seed);
                (0..*count).map(|_| random_point(lower, upper, &mut rng)).collect()
            }
        }
    }

    /// Minimizes from each start in turn. It fails only if every run does, with the error that holds the best point.
    pub fn minimize<F>(&self, optimizer: &(impl Optimizer<F> + ?Sized), f: &F) -> Result<Optima<P>>
    where
        F: Differentiable<Point = P> + ?Sized,
    {
        self.solve(f, 1.0, |starts| starts.into_iter().map(|start| optimizer.minimize(f, start)).collect())
    }

    /// [`minimize`](Self::minimize), for maxima.
    pub fn maximize<F>(&self, optimizer: &(impl Optimizer<F> + ?Sized), f: &F) -> Result<Optima<P>>
    where
        F: Differentiable<Point = P> + ?Sized,
    {
        self.solve(f, -1.0, |starts| starts.into_iter().map(|start| optimizer.maximize(f, start)).collect())
    }

    /// [`minimize`](Self::minimize) on several threads, for a loss that is `Sync`. It needs the feature `parallel`
    /// to use more than one, and then uses as many as rayon's current pool has. The loss may take a lock.
    pub fn par_minimize<F>(&self, optimizer: &(impl Optimizer<F> + Sync + ?Sized), f: &F) -> Result<Optima<P>>
    where
        F: Differentiable<Point = P> + Sync + ?Sized,
        P: Send,
    {
        self.solve(f, 1.0, |starts| kernel::map_tasks(starts, &|start| optimizer.minimize(f, start)))
    }

    /// [`par_minimize`](Self::par_minimize), for maxima.
    pub fn par_maximize<F>(&self, optimizer: &(impl Optimizer<F> + Sync + ?Sized), f: &F) -> Result<Optima<P>>
    where
        F: Differentiable<Point = P> + Sync + ?Sized,
        P: Send,
    {
        self.solve(f, -1.0, |starts| kernel::map_tasks(starts, &|start| optimizer.maximize(f, start)))
    }

    /// Sorts what `run` makes of the starts. `sign` times the value is to be minimized.
    fn solve<F>(&self, f: &F, sign: f64, run: impl FnOnce(Vec<P>) -> Outcomes<P>) -> Result<Optima<P>>
    where
        F: Objective<Point = P> + ?Sized,
    {
        let starts = self.starts()?;
        let (mut solutions, mut failures) = (Vec::new(), Vec::new());
        for (index, outcome) in run(starts.clone()).into_iter().enumerate() {
            match outcome {
                Ok(solution) => solutions.push((index, solution)),
                Err(error) => failures.push((index, error)),
            }
        }
        solutions.sort_by(|(_, a), (_, b)| (sign * a.value.widen()).total_cmp(&(sign * b.value.widen())));
        let Some((first, best)) = solutions.first().cloned() else {
            let cost = |error: &Error| error.best().map_or(f64::INFINITY, |best| sign * best.value);
            let least = failures.into_iter().map(|(_, error)| error).min_by(|a, b| cost(a).total_cmp(&cost(b)));
            return Err(least.unwrap_or_else(|| fault!(InvalidInput, "a multi-start needs at least one start")));
        };
        let mut spreads = vec![0.0; best.x.entries().len()];
        for &(index, _) in &solutions {
            let pairs = spreads.iter_mut().zip(separations(&starts[index], &starts[first]));
            pairs.for_each(|(spread, separation)| *spread = separation.max(*spread));
        }
        let (converged, unfinished): (Vec<_>, _) =
            solutions.into_iter().partition(|(_, solution)| solution.converged());
        let mut distinct = Vec::<Optimum<P>>::new();
        for (index, solution) in converged {
            match distinct.iter_mut().find(|known| share_basin(f, sign, &known.solution.x, &solution.x, &spreads)) {
                Some(known) => known.starts.push(index),
                None => distinct.push(Optimum { solution, starts: vec![index] }),
            }
        }
        distinct.iter_mut().for_each(|optimum| optimum.starts.sort_unstable());
        Ok(Optima { best, distinct, unfinished, failures })
    }
}

/// Refuses a `count` of `what` that cannot all be held, at `bytes` each. Collecting them would abort the process.
pub(crate) fn require_memory(count: usize, what: &str, bytes: usize) -> Result<()> {
    let mut trial = Vec::<u8>::new();
    let fits = trial.try_reserve_exact(count.saturating_mul(bytes)).is_ok();
    // The compiler may take an allocation that nothing uses to have succeeded.
    core::hint::black_box(&trial);
    require!(fits, "{count} {what} do not fit in memory; ask for fewer");
    Ok(())
}

/// The difference in each entry, beyond its rounding.
fn separations<P: Parameters>(a: &P, b: &P) -> impl Iterator<Item = f64> {
    let pairs = a.entries().iter().zip(b.entries()).map(|(a, b)| (a.widen(), b.widen()));
    pairs.map(|(a, b)| (a - b).abs() - 16.0 * P::Scalar::PRECISION * a.abs())
}

/// Whether `a` and `b` are near, and the loss stays under its chord between them.
/// Unlike a comparison of heights, that needs no knowledge of the run's penalty, which is convex.
fn share_basin<F: Objective + ?Sized>(f: &F, sign: f64, a: &F::Point, b: &F::Point, spreads: &[f64]) -> bool {
    let near = NEAR * kernel::vector::largest(spreads);
    if a.entries().len() != b.entries().len() || separations(a, b).any(|separation| separation > near) {
        return false;
    }
    // Each entry has its own unit.
    if separations(a, b).zip(spreads).all(|(separation, spread)| separation <= precision::<Value<F>>(SAME) * spread) {
        return true;
    }
    let cost = |x: &F::Point| sign * f.value(x).widen();
    let (from, to, values) = (cost(a), cost(b), LOOKS.map(|share| cost(&between(a, b, share))));
    let grain = values.iter().map(|value| grain(value - from)).fold(grain(to - from), f64::min);
    let rounding = grain.max(Value::<F>::PRECISION * from.abs().max(to.abs()));
    LOOKS.into_iter().zip(values).all(|(share, value)| {
        let ridge = (value - interpolate(from, to, share)) / 16.0;
        ridge <= rounding || ridge <= noise(cost, &between(a, b, share), if share < 0.5 { b } else { a })
    })
}

/// A point drawn evenly from the box between `lower` and `upper`.
pub(crate) fn random_point<P: Parameters>(lower: &P, upper: &P, rng: &mut impl Rng) -> Result<P> {
    lower.check_layout()?;
    require_length("the upper limit", upper, lower.entries().len())?;
    let mut point = lower.clone();
    for (i, (entry, high)) in point.entries_mut().iter_mut().zip(upper.entries()).enumerate() {
        let (low, high) = (entry.widen(), high.widen());
        require!(
            low <= high && low.is_finite() && high.is_finite(),
            "the limits of entry {i} are {low} and {high}, but must be finite, with the lower first"
        );
        *entry = Scalar::narrow(interpolate(low, high, rng.random()));
    }
    Ok(point)
}
