//! A fit as a table.

use super::loss::Family;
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
    pub(super) names: Option<Vec<String>>,
    pub(super) family: Family,
    pub(super) samples: usize,
    pub(super) intercept: Option<f64>,
    pub(super) coefficients: Vec<f64>,
    pub(super) standard_errors: Option<Vec<f64>>,
    pub(super) standardized: Vec<f64>,
    pub(super) correlations: Vec<f64>,
    pub(super) dependent_columns: Vec<usize>,
    /// The weighted mean loss, without penalties.
    pub mean_loss: f64,
    /// For logistic regression, the weighted share of the rows that are labelled rightly.
    pub accuracy: Option<f64>,
    /// The weighted mean squared error of the predictions.
    pub mse: f64,
    /// 1 - MSE / Var(y), with or without an intercept.
    pub r_squared: f64,
}

impl Summary {
    /// Names the columns, which are otherwise x0, x1 and so on. The intercept takes no name.
    ///
    /// With too few or too many names, any of them could be on the wrong row: the table uses none, and says why.
    #[must_use]
    pub fn names(self, names: impl IntoIterator<Item: ToString>) -> Self {
        // One more shows that there are too many, even if they never end.
        let names = names.into_iter().take(self.coefficients.len() + 1);
        Self { names: Some(names.map(|name| name.to_string()).collect()), ..self }
    }
}

/// At least four digits, at any scale.
fn figure(value: f64) -> String {
    if value == 0.0 || (1e-3..1e5).contains(&value.abs()) { format!("{value:.6}") } else { format!("{value:.4e}") }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let columns = self.coefficients.len();
        let names = match &self.names {
            Some(names) if names.len() == columns => &names[..],
            Some(names) => {
                let amount = if names.len() < columns { "few" } else { "many" };
                writeln!(f, "too {amount} names, so none is used: give {columns}, one for each column")?;
                &[]
            }
            None => &[],
        };
        let width = names.iter().map(|name| name.chars().count()).fold("intercept".len(), usize::max);
        let mut errors = self.standard_errors.iter().flatten();
        let mut next_error = || errors.next().map(|&error| format!(" {:>12}", figure(error))).unwrap_or_default();
        let heading = if self.standard_errors.is_some() { "   std. error" } else { "" };
        writeln!(f, "{:width$}   coefficient{heading}  standardized  correlation", "term")?;
        if let Some(intercept) = self.intercept {
            writeln!(f, "{:width$} {:>13}{}", "intercept", figure(intercept), next_error())?;
        }
        for (j, &coefficient) in self.coefficients.iter().enumerate() {
            let name = names.get(j).cloned().unwrap_or_else(|| format!("x{j}"));
            write!(f, "{name:width$} {:>13}{}", figure(coefficient), next_error())?;
            let note = if self.dependent_columns.contains(&j) { "  depends on the others" } else { "" };
            writeln!(f, " {:>13.4} {:>12.4}{note}", self.standardized[j], self.correlations[j])?;
        }
        write!(f, "{} samples", self.samples)?;
        if self.family != Family::Squared {
            write!(f, ", mean loss {}", figure(self.mean_loss))?;
        }
        if !matches!(self.family, Family::Logistic | Family::Poisson) {
            write!(f, ", MSE {}, R² {:.6}", figure(self.mse), self.r_squared)?;
        }
        self.accuracy.map_or(Ok(()), |accuracy| write!(f, ", accuracy {accuracy:.6}"))
    }
}
