//! Watching, drawing, resuming and embedding runs.

mod arrays;
mod checkpoints;
mod observers;
mod plots;
mod problems;
mod updater;
