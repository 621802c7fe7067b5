//! Exact gradients by automatic differentiation.
//!
//! A [`Number`] is a value and its derivative. Every rule is written once, for any way to hold that derivative:
//! as an array of partials in `forward`, or as a place on the `tape` in `reverse`.
//!
//! Operations force their inlining, which made gradients up to three times as fast. A debug build does not, since it
//! would give every temporary its own room on the stack.

mod elementary;
mod field;
mod float;
mod forward;
mod misuse;
mod number;
mod operators;
mod real;
mod reverse;
mod samples;
mod singular;
mod special;
mod tape;

pub(crate) use forward::with_variables;
pub use forward::{AutodiffForward, Dual, autodiff_forward};
pub use number::Number;
pub use real::Real;
pub use reverse::{Autodiff, Var, autodiff};
pub use samples::{AutodiffSamples, autodiff_samples};
