//! The optimizer, as its users see it.

mod batches;
mod draws;
mod endings;
mod errors;
mod grid;
mod iterates;
mod mgh;
mod nist;
mod nist_least_squares;
mod penalties;
mod problems;
mod properties;
mod stopping;
mod units;
