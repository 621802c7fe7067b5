//! Watching, drawing, resuming and embedding runs.

mod arrays;
mod checkpoints;
mod migration;
mod observers;
mod plots;
mod problems;
mod resuming;
mod settings;
mod training;
mod updater;
