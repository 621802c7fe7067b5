//! Gradient descent that is right by default: nothing to tune in any units, and an error where it cannot succeed.
//!
//! ```
//! use downhill::prelude::*;
//!
//! let loss = finite_diff(|&[x, y]: &[f64; 2]| (x - 3.0).powi(2) + 10.0 * (y + 1.0).powi(2));
//! let solution = minimize(&loss, [0.0, 0.0])?;
//! assert!((solution.x[0] - 3.0).abs() < 1e-8);
//! # Ok::<(), downhill::Error>(())
//! ```
//!
//! | To | See |
//! |---|---|
//! | Write a loss | [`from_fn`], or the traits [`Objective`], [`Differentiable`] and [`FiniteSum`] |
//! | Keep several matrices in one point | [`mod@layout`] |
//! | Leave out its gradient | [`derivative`] |
//! | Solve it, with nothing to tune | [`minimize`], [`maximize`]; from several starts, [`multi_start`] |
//! | Choose the method, or add bounds or an L1 penalty | [`GradientDescent`], with a [`direction`], [`step`], [`batch`] and [`stop`] |
//! | Read the result | [`Solution`], [`Termination`], [`Error`] |
//! | Fit a linear, logistic, Poisson or robust model | `regression` |
//! | Fit a curve, or any sum of squares | `NonlinearRegression`; [`objective::from_residuals`] with [`GradientDescent::least_squares`] |
//! | Test a gradient, convexity or convergence | `testing` |
//! | Watch, step, save or feed a run yourself | [`observe`], [`Run`], [`Checkpoint`], [`Updater`] |
//!
//! # What a result means
//!
//! `Ok` means that a rule you chose ended the run, or that nothing lower is to be found nearby. [`Solution::converged`] is
//! true for a tolerance of yours, and for a local minimum that values have verified. It is false for a budget, and for a
//! [`Termination::Asymptote`], where the value settles only as `x` runs off. Anything else is an [`Error`], which names
//! the cause and keeps the best point seen.
//!
//! # Features
//!
//! | Feature | Adds |
//! |---|---|
//! | `std` (default) | regression, time limits, and the choice of vector instructions at run time |
//! | `parallel` (default) | threads for large problems; their number never changes a result |
//! | `libm` | the optimizer without `std`, on `alloc` alone |
//! | `testing` | property tests for your losses, on proptest |
//! | `autodiff` | exact gradients from the value alone |
//! | `serde` | serializing checkpoints, solutions, fits and settings |
//! | `ndarray`, `sparse` | ndarray points and data; sparse rows |
//! | `progress`, `plot` | a progress bar; SVG plots |
//! | `mpi` | one objective over several machines |

#![no_std]
// nalgebra's `RealField` requires two methods that are declared `unsafe fn`. Their bodies in `autodiff` are safe code.
#![cfg_attr(not(feature = "autodiff"), forbid(unsafe_code))]
#![deny(unsafe_code)]
#![forbid(unsafe_op_in_unsafe_fn)]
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
pub mod layout;
mod magnitude;
pub mod multi_start;
pub mod objective;
pub mod observe;
mod parameters;
mod penalty;
#[cfg(feature = "plot")]
pub mod plot;
mod record;
#[cfg(feature = "std")]
pub mod regression;
pub mod step;
pub mod stop;
#[cfg(feature = "testing")]
pub mod testing;
mod verify;

pub use archive::Archive;
pub use descent::{
    AnyOptimizer, Checkpoint, EntryValues, Every, GradientDescent, Optimizer, Run, Solution, Touched, Updater,
    maximize, minimize,
};
pub use error::{Best, Error, Failure, Interrupt, Result, Termination};
pub use nalgebra;
#[cfg(feature = "sparse")]
pub use nalgebra_sparse;
pub use objective::{Differentiable, FiniteSum, Objective, from_fn};
pub use parameters::{Parameters, Scalar};

/// The names that most programs need: `use downhill::prelude::*;`.
pub mod prelude {
    pub use crate::batch::{Batch, FullBatch, MiniBatch, Svrg};
    #[cfg(feature = "autodiff")]
    pub use crate::derivative::{Dual, Real, Var, autodiff, autodiff_forward, autodiff_samples};
    pub use crate::derivative::{
        FiniteDiff, StationaryKind, covariance, directional_derivative, finite_diff, hessian, stationary_kind,
        try_finite_diff,
    };
    pub use crate::direction::{
        Adagrad, Adam, Bfgs, Clipped, ConjugateGradient, Direction, Lbfgs, Momentum, Nesterov, Preconditioned,
        QuasiNewton, RmsProp, ScheduleFree, Sign, Steepest,
    };
    pub use crate::multi_start::MultiStart;
    pub use crate::objective::{
        Differentiable, FiniteSum, Objective, Quadratic, Residuals, SumOfSquares, from_fn, from_fn_mut,
        from_residual_rows, from_residuals, from_samples, from_sparse_samples, try_from_fn,
    };
    #[cfg(feature = "autodiff")]
    pub use crate::objective::{autodiff_residual_rows, autodiff_residuals};
    #[cfg(target_has_atomic = "ptr")]
    pub use crate::observe::Cancel;
    #[cfg(feature = "progress")]
    pub use crate::observe::Progress;
    pub use crate::observe::{EarlyStopping, History, Observer, observer};
    #[cfg(feature = "std")]
    pub use crate::regression::{
        Fit, Huber, LinearModel, LinearRegression, LogisticRegression, Loss, NonlinearRegression, Penalties,
        PoissonRegression, RowMajor, train_test_split,
    };
    pub use crate::step::{
        Backtracking, BarzilaiBorwein, Candidates, Cosine, Exact, Exponential, Fixed, InverseTime, Schedule, Scheduled,
        Step, Wolfe,
    };
    #[cfg(feature = "std")]
    pub use crate::stop::MaxTime;
    pub use crate::stop::{
        BoxedStop, GradientNorm, MaxEpochs, MaxEvaluations, MaxIterations, Plateau, PointChange, Snapshot, Stop,
        TargetValue, UntilStationary, ValueChange, When,
    };
    pub use crate::{
        AnyOptimizer, Checkpoint, Every, GradientDescent, Optimizer, Parameters, Solution, Termination, maximize,
        minimize,
    };
    pub use nalgebra::{DMatrix, DVector};
}

/// The manual's code runs as doctests.
#[cfg(all(doctest, feature = "std"))]
mod manual {
    #[cfg(feature = "autodiff")]
    #[doc = include_str!("../README.md")]
    struct Readme;
    #[doc = include_str!("../docs/choosing.md")]
    struct Choosing;
    #[doc = include_str!("../docs/architecture.md")]
    struct Architecture;
    #[doc = include_str!("../docs/coming-from.md")]
    struct ComingFrom;
    #[doc = include_str!("../docs/regression.md")]
    struct Regression;
    #[doc = include_str!("../docs/derivatives.md")]
    struct Derivatives;

    #[doc = include_str!("../docs/custom-losses.md")]
    struct CustomLosses;
    #[cfg(feature = "autodiff")]
    #[doc = include_str!("../docs/autodiff.md")]
    struct Autodiff;
    #[cfg(feature = "autodiff")]
    #[doc = include_str!("../docs/curve-fitting.md")]
    struct CurveFitting;
    #[cfg(feature = "serde")]
    #[doc = include_str!("../docs/training.md")]
    struct Training;
}
