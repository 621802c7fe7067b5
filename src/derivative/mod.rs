//! Derivatives that you do not have to write.
//!
//! | You have | You want | Use |
//! |---|---|---|
//! | any code for the value | a gradient | [`finite_diff`], at two or more calls a variable |
//! | a formula for the value | the exact gradient | `autodiff`, with the feature of that name |
//! | a gradient | the slope along a line | [`directional_derivative`] |
//! | a gradient | curvature | [`hessian`], [`stationary_kind`] |

#[cfg(feature = "autodiff")]
mod auto;
mod bend;
mod curvature;
mod finite;
pub(crate) mod noise;
mod slope;
mod stencil;

#[cfg(feature = "autodiff")]
pub use auto::*;
pub use curvature::{StationaryKind, directional_derivative, hessian, stationary_kind};
pub use finite::{FiniteDiff, finite_diff, try_finite_diff};
