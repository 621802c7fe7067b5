//! A fit as a table.

use super::inference::Inference;
use super::loss::Family;
use super::table::{Names, figure, write_table};
use alloc::{format, string::String, string::ToString, vec, vec::Vec};
use core::fmt;

/// The figures of a fit on the data it was fitted to; see [`LinearModel::summary`](super::LinearModel::summary).
///
/// ```
/// # use downhill::prelude::*;
/// let model = LinearRegression::from_rows(&[-1.0_f64, -1.0, 1.0, 1.0], 1, &[0.0, 2.0, 4.0, 6.0])?;
/// assert_eq!(model.summary(&model.fit()?)?.names(["dose"]).to_string(), "\
/// term       coefficient  std. error      t       p       2.5%     97.5%  standardized  correlation
/// intercept     3.000000    0.707107  4.243  0.0513  -0.042435  6.042435
/// dose          2.000000    0.707107  2.828  0.1056  -1.042435  5.042435        0.8944       0.8944
/// deviance 4.000000 on 2 degrees of freedom, null deviance 20.000000
/// 4 samples, MSE 1.000000, R² 0.800000");
/// # Ok::<(), downhill::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Summary {
    pub(super) names: Names,
    pub(super) family: Family,
    pub(super) samples: usize,
    pub(super) intercept: Option<f64>,
    pub(super) coefficients: Vec<f64>,
    pub(super) standardized: Vec<f64>,
    pub(super) correlations: Vec<f64>,
    pub(super) dependent_columns: Vec<usize>,
    /// Standard errors, test statistics, p-values and intervals, where
    /// [`standard_errors`](super::LinearModel::standard_errors) exist.
    pub inference: Option<Inference>,
    /// For least squares, logistic and Poisson fits: twice the log-likelihood that the fit lacks of one that matches
    /// every target, with the weights as given. For least squares it is the sum of squared residuals.
    pub deviance: Option<f64>,
    /// The same of the model with all coefficients at zero, which keeps its intercept and its offsets.
    pub null_deviance: Option<f64>,
    /// Without a penalty: the rows that have any weight, less the independent parameters.
    pub degrees_of_freedom: Option<usize>,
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
        Self { names: Names::new(names, self.coefficients.len()), ..self }
    }

    fn rows(&self, names: Vec<String>) -> Vec<Vec<String>> {
        let (tests, first) = (self.inference.as_ref(), usize::from(self.intercept.is_some()));
        let row = |k: usize, name: String, estimate: f64| {
            [vec![name, figure(estimate)], tests.map_or(vec![], |tests| tests.cells(k))].concat()
        };
        let mut headings = vec!["term".into(), "coefficient".into()];
        headings.extend(
            tests.into_iter().flat_map(Inference::headings).chain(["standardized".into(), "correlation".into()]),
        );
        let mut rows = vec![headings];
        rows.extend(self.intercept.map(|intercept| row(0, "intercept".into(), intercept)));
        for (j, name) in names.into_iter().enumerate() {
            let mut row = row(first + j, name, self.coefficients[j]);
            row.extend([self.standardized[j], self.correlations[j]].map(|figure| format!("{figure:.4}")));
            row.extend(self.dependent_columns.binary_search(&j).is_ok().then(|| "depends on the others".into()));
            rows.push(row);
        }
        rows
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = self.names.resolve(f, self.coefficients.len(), "column", "x")?;
        write_table(f, &self.rows(names))?;
        if let Some(deviance) = self.deviance {
            let freedom = self.degrees_of_freedom.map(|count| format!(" on {count} degrees of freedom"));
            let null = self.null_deviance.map(|null| format!(", null deviance {}", figure(null)));
            writeln!(f, "deviance {}{}{}", figure(deviance), freedom.unwrap_or_default(), null.unwrap_or_default())?;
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
