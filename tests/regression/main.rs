//! Linear models: the objective, `fit()` and what a fit reports.

mod analysis;
mod input;
mod least_squares;
mod likelihood;
mod objective;
mod outside;
mod penalties;
mod reference;
mod resources;
mod robust;
mod selection;
mod sparse;
mod stored;
mod summaries;
mod support;
mod thresholds;
mod wide;
