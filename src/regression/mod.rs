//! Linear models: a [`Loss`] of the score b + x·w, averaged over the rows of a data matrix.
//!
//! A [`LinearModel`] borrows the data. It is an objective for any optimizer, and its [`fit`](LinearModel::fit) finds
//! the optimum in any units, with nothing to tune.
//!
//! ```
//! use downhill::{nalgebra::{DMatrix, DVector}, prelude::*};
//!
//! // Floor area and rooms, against price.
//! let x = DMatrix::from_row_slice(4, 2, &[50.0, 2.0, 80.0, 3.0, 120.0, 3.0, 200.0, 6.0]);
//! let y = DVector::from_vec(vec![130.0_f64, 195.0, 275.0, 450.0]);
//!
//! let fit = LinearRegression::new(&x, &y)?.fit()?;
//! assert!((fit.coefficients[0] - 2.0).abs() < 1e-12 && (fit.intercept - 20.0).abs() < 1e-12);
//! assert!((fit.predict(&x)? - y).amax() < 1e-12);
//! # Ok::<(), downhill::Error>(())
//! ```

mod analysis;
mod data;
pub(crate) mod distribution;
mod fit;
mod inference;
mod loss;
mod model;
mod nonlinear;
mod objective;
mod path;
#[cfg(feature = "mpi")]
mod sharded;
mod solve;
mod split;
mod standardized;
#[cfg(feature = "serde")]
mod stored;
mod summary;
pub(crate) mod table;
mod workspace;

pub use data::{Features, RowMajor, Values};
pub use fit::Fit;
pub use inference::Inference;
pub use loss::{Huber, Logistic, Loss, Poisson, Squared};
pub use model::{LinearModel, LinearRegression, LogisticRegression, PoissonRegression};
#[cfg(feature = "autodiff")]
pub use nonlinear::AutodiffModel;
pub use nonlinear::{DifferencedModel, Model, NonlinearFit, NonlinearRegression, NonlinearSummary};
pub use path::{CrossValidation, Penalties, PenaltyPath};
pub use split::{Split, train_test_split};
pub use standardized::Standardized;
pub use summary::Summary;
