//! Property tests for losses and optimizers.
