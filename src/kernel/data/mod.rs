//! Passes over the rows of a data matrix.
