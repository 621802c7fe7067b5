//! Curve fitting: a model that need not be linear in its parameters, with error bars.

mod fit;
mod model;
mod outliers;
mod regression;
mod rows;
mod statistics;
mod summary;

pub use fit::NonlinearFit;
#[cfg(feature = "autodiff")]
pub use model::AutodiffModel;
pub use model::{DifferencedModel, Model};
pub use regression::NonlinearRegression;
pub use summary::NonlinearSummary;
