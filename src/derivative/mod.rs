//! Derivatives that you do not have to write.

mod finite;
mod slope;
pub(crate) mod stencil;

pub use finite::{FiniteDiff, finite_diff, try_finite_diff};

pub(crate) mod prelude {
    pub use super::{FiniteDiff, finite_diff, try_finite_diff};
}
