//! The optimizer: its settings, the loop and the result.

mod checkpoint;
mod covariance;
mod dynamic;
mod entry;
mod evaluator;
mod failure;
mod fixed_steps;
mod iterate;
mod line_function;
mod presets;
mod progress;
mod run;
mod settings;
mod solution;
mod stall;
mod updater;

pub use checkpoint::Checkpoint;
pub use dynamic::{AnyOptimizer, Optimizer};
pub use presets::{maximize, minimize};
pub use run::{Every, Run};
pub use settings::{EntryValues, GradientDescent};
pub use solution::Solution;
pub use updater::{Touched, Updater};
