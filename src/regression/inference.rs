//! Tests and intervals from standard errors.

use super::distribution::Distribution;
use super::table::figure;
use crate::error::{Result, require};
use alloc::{format, string::String, vec, vec::Vec};

/// The confidence level of [`Inference::intervals`].
const USUAL_LEVEL: f64 = 0.95;

/// Wald's test and interval for each parameter. Where there is an intercept, it comes first.
///
/// The statistics follow Student's t for least squares, and the normal distribution for other likelihoods.
///
/// ```
/// # use downhill::prelude::*;
/// // Odds of 1:3 and of 3:1. The variance of the log odds ratio is 1/1 + 1/3 + 1/3 + 1/1.
/// let x = RowMajor::new(&[0.0_f64, 0.0, 0.0, 0.0, 1.0, 1.0, 1.0, 1.0], 1);
/// let model = LogisticRegression::new(&x, &[0.0, 0.0, 0.0, 1.0, 0.0, 1.0, 1.0, 1.0])?;
/// let tests = model.summary(&model.fit()?)?.inference.unwrap();
/// assert!((tests.standard_errors[1].powi(2) - 8.0 / 3.0).abs() < 1e-12);
/// assert!(tests.p_values[1] > 0.05 && tests.intervals[1][0] < 0.0);
/// # Ok::<(), downhill::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Inference {
    /// The fitted parameters.
    pub estimates: Vec<f64>,
    /// Their standard errors.
    pub standard_errors: Vec<f64>,
    /// Each estimate over its standard error.
    pub statistics: Vec<f64>,
    /// The probability of a statistic at least as far from zero, were the parameter zero.
    pub p_values: Vec<f64>,
    /// The lower and upper ends of the 95% confidence intervals.
    pub intervals: Vec<[f64; 2]>,
    distribution: Distribution,
}

pub(super) fn require_level(level: f64) -> Result<()> {
    require!(level > 0.0 && level < 1.0, "a confidence level must lie between 0 and 1, but is {level}");
    Ok(())
}

impl Inference {
    pub(crate) fn new(estimates: Vec<f64>, standard_errors: Vec<f64>, distribution: Distribution) -> Self {
        let statistics: Vec<f64> =
            estimates.iter().zip(&standard_errors).map(|(estimate, error)| estimate / error).collect();
        let p_values = statistics.iter().map(|&statistic| distribution.two_sided_tail(statistic)).collect();
        let tests = Self { estimates, standard_errors, statistics, p_values, intervals: Vec::new(), distribution };
        Self { intervals: tests.ends(USUAL_LEVEL), ..tests }
    }

    /// The confidence intervals at another `level`, such as 0.99.
    ///
    /// # Errors
    /// `InvalidInput` unless `level` lies between 0 and 1.
    pub fn intervals_at(&self, level: f64) -> Result<Vec<[f64; 2]>> {
        require_level(level)?;
        Ok(self.ends(level))
    }

    fn ends(&self, level: f64) -> Vec<[f64; 2]> {
        let reach = self.distribution.critical_value(level);
        self.estimates
            .iter()
            .zip(&self.standard_errors)
            .map(|(mid, error)| [mid - reach * error, mid + reach * error])
            .collect()
    }

    /// The headings of [`cells`](Self::cells).
    pub(crate) fn headings(&self) -> Vec<String> {
        ["std. error", self.distribution.symbol(), "p", "2.5%", "97.5%"].map(String::from).into()
    }

    /// What a table shows beside the estimate of parameter `k`.
    pub(crate) fn cells(&self, k: usize) -> Vec<String> {
        let (statistic, p, [low, high]) = (self.statistics[k], self.p_values[k], self.intervals[k]);
        let statistic = if statistic.abs() < 1e4 { format!("{statistic:.3}") } else { format!("{statistic:.2e}") };
        let p = if p >= 1e-3 { format!("{p:.4}") } else { format!("{p:.1e}") };
        vec![figure(self.standard_errors[k]), statistic, p, figure(low), figure(high)]
    }
}
