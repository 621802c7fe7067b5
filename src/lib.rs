//! Gradient descent that is right by default.

#![no_std]
#![forbid(unsafe_code)]
#![warn(missing_docs, missing_debug_implementations)]

#[cfg(not(any(feature = "std", feature = "libm")))]
compile_error!("downhill needs floating-point functions: enable its feature `std`, or `libm` for no_std");

extern crate alloc;
#[cfg(feature = "std")]
extern crate std;

mod archive;
pub mod batch;
pub mod derivative;
mod descent;
pub mod direction;
#[cfg(feature = "mpi")]
pub mod distributed;
mod error;
mod kernel;
mod magnitude;
pub mod multi_start;
pub mod objective;
pub mod observe;
mod parameters;
mod penalty;
#[cfg(feature = "plot")]
pub mod plot;
#[cfg(feature = "std")]
pub mod regression;
pub mod step;
pub mod stop;
#[cfg(feature = "testing")]
pub mod testing;

pub use archive::Archive;
pub use descent::{AnyOptimizer, Checkpoint, GradientDescent, Optimizer, Run, Solution, Updater, maximize, minimize};
pub use error::{Best, Error, Failure, Interrupt, Result, Termination};
pub use nalgebra;
#[cfg(feature = "sparse")]
pub use nalgebra_sparse;
pub use objective::{Differentiable, FiniteSum, Objective, from_fn};
pub use parameters::{Parameters, Scalar};

/// The names that most programs need: `use downhill::prelude::*;`.
pub mod prelude {
    pub use crate::batch::{Batch, FullBatch, MiniBatch, Svrg};
    pub use crate::direction::{
        Adagrad, Adam, Bfgs, Clipped, ConjugateGradient, Direction, Lbfgs, Momentum, Nesterov, Preconditioned,
        QuasiNewton, RmsProp, Sign, Steepest,
    };
    pub use crate::objective::{Differentiable, FiniteSum, Objective, Quadratic, from_fn};
    pub use crate::observe::Observer;
    #[cfg(feature = "std")]
    pub use crate::regression::prelude::*;
    pub use crate::step::{
        Backtracking, BarzilaiBorwein, Candidates, Cosine, Exact, Exponential, Fixed, InverseTime, Schedule, Scheduled,
        Step, Wolfe,
    };
    #[cfg(feature = "std")]
    pub use crate::stop::MaxTime;
    pub use crate::stop::{
        GradientNorm, MaxEpochs, MaxEvaluations, MaxIterations, Plateau, PointChange, Snapshot, Stop, TargetValue,
        UntilStationary, ValueChange, When,
    };
    pub use crate::{AnyOptimizer, GradientDescent, Optimizer, Parameters, Solution, Termination, maximize, minimize};
    pub use crate::{derivative::prelude::*, multi_start::prelude::*, objective::prelude::*, observe::prelude::*};
}
