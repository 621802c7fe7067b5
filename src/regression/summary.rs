//! A fit as a table.

use alloc::{format, string::String, string::ToString, vec::Vec};
use core::fmt;

/// The figures of a fit on the data it was fitted to; see [`LinearModel::summary`](super::LinearModel::summary).
///
/// ```
/// # use downhill::prelude::*;
/// let model = LinearRegression::from_rows(&[-1.0_f64, -1.0, 1.0, 1.0], 1, &[0.0, 2.0, 4.0, 6.0])?;
/// assert_eq!(model.summary(&model.fit()?)?.names(["dose"]).to_string(), "\
/// term        coefficient   std. error  standardized  correlation
/// intercept      3.000000     0.707107
/// dose           2.000000     0.707107        0.8944       0.8944
/// 4 samples, MSE 1.000000, R² 0.800000");
/// # Ok::<(), downhill::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Summary {
    pub(super) names: Vec<String>,
    pub(super) samples: usize,
    pub(super) intercept: Option<f64>,
    pub(super) coefficients: Vec<f64>,
    pub(super) standard_errors: Option<Vec<f64>>,
    pub(super) standardized: Vec<f64>,
    pub(super) correlations: Vec<f64>,
    pub(super) dependent_columns: Vec<usize>,
    /// The weighted mean squared error of the predictions.
    pub mse: f64,
    /// 1 - MSE / Var(y), with or without an intercept.
    pub r_squared: f64,
}

impl Summary {
    /// Names the columns. Those without a name are x0, x1 and so on.
    #[must_use]
    pub fn names(self, names: impl IntoIterator<Item: ToString>) -> Self {
        Self { names: names.into_iter().take(self.coefficients.len()).map(|name| name.to_string()).collect(), ..self }
    }
}

/// At least four digits, at any scale.
fn figure(value: f64) -> String {
    if value == 0.0 || (1e-3..1e5).contains(&value.abs()) { format!("{value:.6}") } else { format!("{value:.4e}") }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = self.names.iter().map(|name| name.chars().count()).fold("intercept".len(), usize::max);
        let mut errors = self.standard_errors.iter().flatten();
        let mut next_error = || errors.next().map(|&error| format!(" {:>12}", figure(error))).unwrap_or_default();
        let heading = if self.standard_errors.is_some() { "   std. error" } else { "" };
        writeln!(f, "{:width$}   coefficient{heading}  standardized  correlation", "term")?;
        if let Some(intercept) = self.intercept {
            writeln!(f, "{:width$} {:>13}{}", "intercept", figure(intercept), next_error())?;
        }
        for (j, &coefficient) in self.coefficients.iter().enumerate() {
            let name = self.names.get(j).cloned().unwrap_or_else(|| format!("x{j}"));
            write!(f, "{name:width$} {:>13}{}", figure(coefficient), next_error())?;
            let note = if self.dependent_columns.contains(&j) { "  depends on the others" } else { "" };
            writeln!(f, " {:>13.4} {:>12.4}{note}", self.standardized[j], self.correlations[j])?;
        }
        write!(f, "{} samples, MSE {}, R² {:.6}", self.samples, figure(self.mse), self.r_squared)
    }
}
