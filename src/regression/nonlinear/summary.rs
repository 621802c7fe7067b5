//! A fitted curve as a table.

use super::statistics::Statistics;
use crate::error::Result;
use crate::regression::inference::Inference;
use crate::regression::loss::Family;
use crate::regression::table::{Names, figure, write_table};
use alloc::{string::String, string::ToString, vec, vec::Vec};
use core::fmt;

/// The figures of a [`NonlinearFit`](super::NonlinearFit), to print.
///
/// ```
/// # use downhill::prelude::*;
/// let model = NonlinearRegression::finite_diff(|&[b, w], &x| b + w * x, &[-1.0, -1.0, 1.0, 1.0], &[0.0, 2.0, 4.0, 6.0])?;
/// assert_eq!(model.fit([0.0, 0.0])?.summary().names(["offset", "gain"]).to_string(), "\
/// parameter  estimate  std. error      t       p       2.5%     97.5%
/// offset     3.000000    0.707107  4.243  0.0513  -0.042435  6.042435
/// gain       2.000000    0.707107  2.828  0.1056  -1.042435  5.042435
/// sum of squares 4.000000 on 2 degrees of freedom
/// 4 samples, residual deviation 1.414214, R² 0.800000");
/// # Ok::<(), downhill::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct NonlinearSummary {
    names: Names,
    estimates: Vec<f64>,
    is_free: Vec<bool>,
    /// What was minimized, and its value.
    sum: (&'static str, f64),
    samples: usize,
    /// Why there is no inference.
    refusal: Option<String>,
    /// Standard errors, test statistics, p-values and intervals, where standard errors exist.
    pub inference: Option<Inference>,
    /// The rows that have any weight, less the parameters that are not on a bound.
    pub degrees_of_freedom: usize,
    /// The root of the weighted sum of squares over the degrees of freedom, if there are any.
    /// With known standard deviations it is the root of the reduced χ², and should be near 1.
    pub residual_deviation: Option<f64>,
    /// 1 - the weighted sum of squares over that around the targets' weighted mean.
    pub r_squared: f64,
}

impl NonlinearSummary {
    pub(super) fn new(estimates: &[f64], value: f64, statistics: &Statistics, inference: Result<Inference>) -> Self {
        let name = match statistics.family {
            Family::Squared if statistics.are_deviations_known => "χ²",
            Family::Squared => "sum of squares",
            _ => "loss",
        };
        Self {
            names: Names::default(),
            estimates: estimates.into(),
            is_free: statistics.information.is_free().into(),
            sum: (name, value),
            samples: statistics.rows,
            refusal: inference.as_ref().err().map(ToString::to_string),
            inference: inference.ok(),
            degrees_of_freedom: statistics.degrees_of_freedom(),
            residual_deviation: statistics.residual_deviation(),
            r_squared: statistics.r_squared,
        }
    }

    /// Names the parameters, which are otherwise p0, p1 and so on. With too few or too many names, the table uses
    /// none, and says why.
    #[must_use]
    pub fn names(self, names: impl IntoIterator<Item: ToString>) -> Self {
        Self { names: Names::new(names, self.estimates.len()), ..self }
    }
}

impl fmt::Display for NonlinearSummary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tests = self.inference.as_ref();
        let mut rows =
            vec![[vec!["parameter".into(), "estimate".into()], tests.map_or(vec![], Inference::headings)].concat()];
        for (j, name) in self.names.resolve(f, self.estimates.len(), "parameter", "p")?.into_iter().enumerate() {
            let cells =
                if self.is_free[j] { tests.map_or(vec![], |tests| tests.cells(j)) } else { vec!["on a bound".into()] };
            rows.push([vec![name, figure(self.estimates[j])], cells].concat());
        }
        write_table(f, &rows)?;
        if let Some(refusal) = &self.refusal {
            writeln!(f, "no standard errors ({refusal})")?;
        }
        writeln!(f, "{} {} on {} degrees of freedom", self.sum.0, figure(self.sum.1), self.degrees_of_freedom)?;
        write!(f, "{} samples", self.samples)?;
        if let Some(deviation) = self.residual_deviation {
            write!(f, ", residual deviation {}", figure(deviation))?;
        }
        write!(f, ", R² {:.6}", self.r_squared)
    }
}
