//! Derivatives that you do not have to write.
//!
//! | You have | You want | Use |
//! |---|---|---|
//! | any code for the value | a gradient | [`finite_diff`], at one or two calls a variable |
//! | a formula for the value | the exact gradient | `autodiff`, with the feature of that name |
//! | a gradient | the slope along a line | [`directional_derivative`] |
//! | a gradient | curvature | [`hessian`], [`stationary_kind`] |
//! | a negative log-likelihood | the errors of its estimates | [`covariance()`] |

#[cfg(feature = "autodiff")]
mod auto;
mod covariance;
mod curvature;
mod finite;
pub(crate) mod interval;
pub(crate) mod noise;
#[cfg(feature = "parallel")]
mod parallel;
pub(crate) mod partial;
mod power;
pub(crate) mod section;
pub(crate) mod stairs;
pub(crate) mod stencil;
mod surface;

#[cfg(feature = "autodiff")]
pub use auto::*;
pub use covariance::covariance;
pub(crate) use covariance::covariance_within;
pub use curvature::{StationaryKind, directional_derivative, hessian, stationary_kind};
pub use finite::{FiniteDiff, finite_diff, try_finite_diff};
#[cfg(feature = "parallel")]
pub use parallel::ParallelFiniteDiff;
