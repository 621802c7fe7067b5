//! Choosing a penalty: a path of fits, and cross-validation over it.

use super::fit::Fit;
use super::loss::{Family, Loss};
use super::model::LinearModel;
use super::solve::{Alone, Problem, Solver};
use crate::error::{Error, Result, fault, require, require_non_negative};
use crate::kernel::data::pass::Affine;
use crate::parameters::Scalar;
use alloc::{vec, vec::Vec};
use rand::{SeedableRng, rngs::Xoshiro256PlusPlus, seq::SliceRandom};

/// Where a lasso path ends, as a share of its start: on wide data, whose fits soon match the noise, and on tall data.
const LASSO_RANGE: [f64; 2] = [1e-2, 1e-4];
/// A ridge path runs from this multiple of the greatest curvature of a column to this multiple of a typical one.
const RIDGE_RANGE: [f64; 2] = [1e2, 1e-4];
/// This keeps rounding from letting a coefficient in at the critical penalty.
const CRITICAL_MARGIN: f64 = 1.0 + 1e-12;
/// A longer path would only repeat its fits.
const MOST_STRENGTHS: usize = 100_000;

/// The penalties of a [path](LinearModel::path). A strength λ stands for `elastic_net(λr, λ(1 - r))`, where the ratio r
/// is 1 for a lasso and 0 for a ridge.
///
/// By default there are 100 strengths, which fall by equal factors. A lasso's start at the least that makes every
/// penalized coefficient zero, and end at 10⁻⁴ of that; with more columns than rows, at 10⁻². A ridge's run from
/// where it holds every coefficient near zero to where it hardly moves a typical one.
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Penalties {
    l1_ratio: f64,
    count: usize,
    least_share: Option<f64>,
    strengths: Option<Vec<f64>>,
}

impl Penalties {
    /// `lasso(λ)` for each strength λ.
    pub fn lasso() -> Self {
        Self::elastic_net(1.0)
    }

    /// `ridge(λ)` for each strength λ.
    pub fn ridge() -> Self {
        Self::elastic_net(0.0)
    }

    /// A mix, of which the lasso has the share `l1_ratio`.
    pub fn elastic_net(l1_ratio: f64) -> Self {
        Self { l1_ratio, count: 100, least_share: None, strengths: None }
    }

    /// Sets the number of strengths.
    pub fn count(self, count: usize) -> Self {
        Self { count, ..self }
    }

    /// Ends at this `share` of the first strength.
    pub fn down_to(self, share: f64) -> Self {
        Self { least_share: Some(share), ..self }
    }

    /// Takes these strengths instead, in this order. Falling ones are the fastest.
    pub fn at(self, strengths: &[f64]) -> Self {
        Self { strengths: Some(strengths.to_vec()), ..self }
    }

    fn split(&self, strength: f64) -> [f64; 2] {
        [strength * self.l1_ratio, strength * (1.0 - self.l1_ratio)]
    }

    fn strengths_for(&self, problem: &Problem) -> Result<Vec<f64>> {
        let (ratio, count) = (self.l1_ratio, self.strengths.as_ref().map_or(self.count, Vec::len));
        require!((0.0..=1.0).contains(&ratio), "the lasso's share of a penalty must be from 0 to 1, but is {ratio}");
        require!(
            (1..=MOST_STRENGTHS).contains(&count),
            "a path needs from 1 to {MOST_STRENGTHS} strengths, not {count}"
        );
        if let Some(strengths) = &self.strengths {
            strengths.iter().try_for_each(|&strength| require_non_negative("the strength of a penalty", strength))?;
            return Ok(strengths.clone());
        }
        let (first, usual_share) = if ratio > 0.0 {
            let critical = Solver::new(problem.clone())?.critical_penalty()?;
            (CRITICAL_MARGIN * critical / ratio, LASSO_RANGE[usize::from(problem.columns_per_row() <= 1.0)])
        } else {
            ridge_range(problem)
        };
        let share = self.least_share.unwrap_or(usual_share);
        require!(
            share > 0.0 && share <= 1.0,
            "a path must end at a share of its start above 0 and up to 1, not {share}"
        );
        // Where no column tells anything, every strength gives the same fit.
        let first = if first.is_normal() { first } else { 1.0 };
        Ok((0..count).map(|k| first * share.powf(k as f64 / (count - 1).max(1) as f64)).collect())
    }
}

/// The first strength of a ridge path, and the last as a share of it.
fn ridge_range(problem: &Problem) -> (f64, f64) {
    let (mean, columns) = (problem.targets.mean[0], 0..problem.columns.mean.len());
    let curvature =
        Some(problem.loss.curvature(problem.loss.link(mean), mean)).filter(|c| c.is_normal()).unwrap_or(1.0);
    let curvatures =
        columns.map(|j| curvature * problem.spread(&problem.columns, j).powi(2) / problem.settings.factor(j));
    let mut curvatures: Vec<f64> = curvatures.filter(|curvature| curvature.is_normal()).collect();
    curvatures.sort_by(f64::total_cmp);
    let Some(greatest) = curvatures.last() else { return (1.0, 1.0) };
    let first = RIDGE_RANGE[0] * greatest * problem.columns_per_row().max(1.0);
    (first, RIDGE_RANGE[1] * curvatures[curvatures.len() / 2] / first)
}

/// A fit for each strength of a penalty; see [`LinearModel::path`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct PenaltyPath<T: Scalar, L> {
    /// The strengths λ; see [`Penalties`].
    pub strengths: Vec<f64>,
    /// The fit at each.
    pub fits: Vec<Fit<T, L>>,
}

/// How well each strength of a penalty predicts rows that it has not seen; see [`LinearModel::cross_validate`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct CrossValidation<T: Scalar, L> {
    /// The fit to all rows at the [`best`](Self::best) strength.
    pub fit: Fit<T, L>,
    /// The strengths, and the fit to all rows at each.
    pub path: PenaltyPath<T, L>,
    /// For each strength, the weighted mean loss of all rows, each under the fit that held it out.
    pub mean_losses: Vec<f64>,
    /// The standard error of each, from its spread over the folds.
    pub standard_errors: Vec<f64>,
    /// The index of the strength with the least mean loss.
    pub best: usize,
    /// The index of the greatest strength whose mean loss is within one standard error of that.
    pub simplest: usize,
}

impl<T: Scalar, L: Loss + Clone> LinearModel<'_, T, L> {
    /// Fits each of `penalties` in place of the model's own, starting from the fit before. Each is as exact as
    /// [`fit`](Self::fit)'s.
    ///
    /// ```
    /// # use downhill::prelude::*;
    /// let model = LinearRegression::from_rows(&[-1.0_f64, 1.0], 1, &[-3.0, 3.0])?;
    /// let path = model.path(&Penalties::lasso().count(3).down_to(0.25))?; // of (w - 3)² + λ|w|
    /// for (fit, (strength, slope)) in path.fits.iter().zip(path.strengths.iter().zip([0.0, 1.5, 2.25])) {
    ///     assert!((fit.coefficients[0] - slope).abs() < 1e-9 && (strength - (6.0 - 2.0 * slope)).abs() < 1e-9);
    /// }
    /// # Ok::<(), downhill::Error>(())
    /// ```
    ///
    /// # Errors
    /// Those of [`fit`](Self::fit), and `InvalidInput` for a bad setting of `penalties`.
    pub fn path(&self, penalties: &Penalties) -> Result<PenaltyPath<T, L>> {
        let problem = self.problem()?;
        let strengths = penalties.strengths_for(&problem)?;
        let pairs: Vec<[f64; 2]> = strengths.iter().map(|&strength| penalties.split(strength)).collect();
        let fits = Solver::path(problem, &pairs)?.into_iter().map(|solved| Fit::new(solved, self.loss.clone()));
        Ok(PenaltyPath { strengths, fits: fits.collect::<Result<_>>()? })
    }

    /// Chooses among `penalties` by cross-validation on this many random `folds`. A seed gives the same folds on every
    /// platform. For logistic and Poisson fits, the rows whose target is 0 are spread evenly, and so are the others.
    ///
    /// ```
    /// use downhill::{nalgebra::DMatrix, prelude::*};
    ///
    /// // Only the first of 50 columns matters.
    /// let x = DMatrix::from_fn(40, 50, |i, j| (((i + 1) * (j + 3)).pow(2) as f64).sin());
    /// let y = x.column(0) * 3.0 + DMatrix::from_fn(40, 1, |i, _| 0.1 * (i as f64).cos());
    /// let chosen = LinearRegression::new(&x, &y.column(0))?.cross_validate(&Penalties::lasso(), 5, 7)?;
    /// assert!((chosen.fit.coefficients[0] - 3.0).abs() < 0.1);
    /// println!("lasso({})", chosen.path.strengths[chosen.best]);
    /// # Ok::<(), downhill::Error>(())
    /// ```
    ///
    /// # Errors
    /// Those of [`path`](Self::path), on all rows or without some fold; `InvalidInput` for fewer than two folds, or
    /// more than there are rows.
    pub fn cross_validate(&self, penalties: &Penalties, folds: usize, seed: u64) -> Result<CrossValidation<T, L>> {
        self.validate()?;
        let mut rows: Vec<usize> = (0..self.targets.len()).filter(|&i| self.weight(i) > 0.0).collect();
        require!(
            (2..=rows.len()).contains(&folds),
            "cross-validation needs from 2 to {} folds, not {folds}",
            rows.len()
        );
        rows.shuffle(&mut Xoshiro256PlusPlus::seed_from_u64(seed));
        if matches!(self.loss.family(), Family::Logistic | Family::Poisson) {
            rows.sort_by_key(|&i| self.targets[i].is_zero());
        }
        let mut assigned = vec![0; self.targets.len()];
        rows.into_iter().enumerate().for_each(|(place, i)| assigned[i] = place % folds);
        self.cross_validate_on(penalties, &assigned)
    }

    /// [`cross_validate`](Self::cross_validate) on folds of your own: rows with the same number in `folds` are held out
    /// together, as those of one patient or one year should be.
    pub fn cross_validate_on(&self, penalties: &Penalties, folds: &[usize]) -> Result<CrossValidation<T, L>> {
        self.validate()?;
        let rows = self.targets.len();
        require!(folds.len() == rows, "the data have {rows} rows, but there are {} fold numbers", folds.len());
        let mut numbers: Vec<usize> = (0..rows).filter(|&i| self.weight(i) > 0.0).map(|i| folds[i]).collect();
        numbers.sort_unstable();
        numbers.dedup();
        require!(numbers.len() >= 2, "cross-validation needs at least 2 folds that have any weight");
        let path = self.path(penalties)?;
        let pairs: Vec<[f64; 2]> = path.strengths.iter().map(|&strength| penalties.split(strength)).collect();
        let held_out = |&number: &usize| {
            self.held_out_losses(&pairs, &|i| folds[i] == number).map_err(|error| match error {
                Error::InvalidInput(cause) => fault!(InvalidInput, "without the rows of fold {number}, {cause}"),
                other => other,
            })
        };
        let results: Vec<(f64, Vec<f64>)> = numbers.iter().map(held_out).collect::<Result<_>>()?;
        let total: f64 = results.iter().map(|(weight, _)| weight).sum();
        let mean = |term: &dyn Fn(&[f64]) -> f64| {
            results.iter().map(|(weight, losses)| weight / total * term(losses)).sum::<f64>()
        };
        let mean_losses: Vec<f64> = (0..pairs.len()).map(|k| mean(&|losses| losses[k])).collect();
        let variance = |k: usize| mean(&|losses| (losses[k] - mean_losses[k]).powi(2)) / (numbers.len() - 1) as f64;
        let standard_errors: Vec<f64> = (0..pairs.len()).map(|k| variance(k).sqrt()).collect();
        let best = (0..pairs.len())
            .filter(|&k| mean_losses[k].is_finite())
            .min_by(|&a, &b| mean_losses[a].total_cmp(&mean_losses[b]));
        let best = best.ok_or_else(|| {
            fault!(NonFinite, "the loss of the held-out rows overflows at every strength; rescale the data")
        })?;
        let close = (0..pairs.len()).filter(|&k| mean_losses[k] <= mean_losses[best] + standard_errors[best]);
        let simplest = close.max_by(|&a, &b| path.strengths[a].total_cmp(&path.strengths[b])).unwrap_or(best);
        Ok(CrossValidation { fit: path.fits[best].clone(), path, mean_losses, standard_errors, best, simplest })
    }

    /// The weight of the rows that are held out, and their mean loss under each fit to the others.
    fn held_out_losses(&self, pairs: &[[f64; 2]], is_held: &dyn Fn(usize) -> bool) -> Result<(f64, Vec<f64>)> {
        let (rows, samples) = (0..self.targets.len(), self.all_samples());
        let weights: Vec<f64> = rows.clone().map(|i| if is_held(i) { 0.0 } else { self.weight(i) }).collect();
        let held: Vec<usize> = rows.filter(|&i| is_held(i) && self.weight(i) > 0.0).collect();
        let (total, centre) = (held.iter().map(|&i| self.weight(i)).sum::<f64>(), &vec![0.0; samples.x.columns()]);
        let mean_loss = |entries: &[f64]| {
            let line = Affine { centre, coefficients: &entries[..centre.len()], intercept: entries[centre.len()] };
            let rows = held.iter().zip(samples.listed_scores(line, &held));
            rows.map(|(&i, score)| self.weight(i) / total * self.loss.value(score, self.targets[i].widen())).sum()
        };
        let fits = Solver::path(self.problem_in(&Alone, Some(&weights))?, pairs)?;
        Ok((total, fits.iter().map(|solved| mean_loss(&solved.entries)).collect()))
    }
}
