//! Property tests for losses and optimizers.

mod functions;
mod problems;
mod within;

pub use functions::StandardFunction;
pub use problems::{ConvexQuadratic, RegressionData, convex_quadratics, regression_data};
pub use proptest;
pub use within::{Within, WithinTree, within};
