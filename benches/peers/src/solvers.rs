//! The Rust optimizers behind one signature: a problem, a start and a job give the last value, or NaN after an error.

use crate::adapters::{ArgminNalgebra, Nalgebra, On, Vector};
use crate::problems::{Job, Problem, RATE};
use argmin::solver::quasinewton::{BFGS, LBFGS};
use argmin::solver::{landweber::Landweber, linesearch::MoreThuenteLineSearch};
use basin::{Bfgs, Lbfgs, MoreThuente, Wolfe};
use downhill::prelude::{Fixed, GradientDescent, GradientNorm, MaxIterations, Stop};
use std::marker::PhantomData;

/// A contender's name, its setting, and the way to run it.
pub type Solver<P> = (&'static str, &'static str, fn(&P, &[f64], Job) -> f64);

// The libraries' trait bounds are long and differ by solver, so these are macros and not generic functions.

macro_rules! downhill {
    ($setting:literal, $vector:ty, |$job:ident| $optimizer:expr) => {
        ("downhill", $setting, |problem, start, $job| {
            let f = downhill::from_fn(|x: &$vector, g: &mut $vector| {
                problem.value_and_gradient(x.numbers(), g.numbers_mut())
            });
            $optimizer.minimize(&f, <$vector as Vector>::new(start)).map_or(f64::NAN, |solution| solution.value)
        })
    };
}

macro_rules! basin {
    ($setting:literal, $vector:ty, |$job:ident| $solver:expr) => {
        ("basin", $setting, |problem, start, $job| {
            let state = basin::FirstOrderState::new(<$vector as Vector>::new(start));
            let executor = basin::Executor::new(On::<$vector, _>(problem, PhantomData), $solver, state);
            let Ok(result) = executor.max_iter($job.iterations as u64).run();
            result.current_record().and_then(|record| record.cost).unwrap_or(f64::NAN)
        })
    };
}

macro_rules! argmin {
    ($setting:literal, $vector:ty, |$job:ident, $start:ident| $solver:expr $(, $option:ident($value:expr))?) => {
        ("argmin", $setting, |problem, $start, $job| {
            let run = || -> Result<f64, argmin::core::Error> {
                let result = argmin::core::Executor::new(On::<$vector, _>(problem, PhantomData), $solver)
                    .configure(|state| {
                        state.param(<$vector as Vector>::new($start))$(.$option($value))?.max_iters($job.iterations as u64)
                    })
                    .run()?;
                Ok(result.state.param.as_ref().map_or(f64::NAN, |x| problem.value(x.numbers())))
            };
            run().unwrap_or(f64::NAN)
        })
    };
}

fn stop(job: Job) -> impl Stop {
    GradientNorm(job.tolerance).or(MaxIterations(job.iterations))
}

pub fn fixed_step<P: Problem>() -> Vec<Solver<P>> {
    vec![
        downhill!("", [f64; 2], |job| GradientDescent::new().step(Fixed(RATE)).stop(MaxIterations(job.iterations))),
        basin!("array", [f64; 2], |job| basin::GradientDescent::new(RATE)),
        argmin!("Landweber", Vec<f64>, |job, start| Landweber::new(RATE)),
        (crate::report::HAND_WRITTEN, "", |problem, start, job| {
            let (mut x, mut gradient) = ([start[0], start[1]], [0.0; 2]);
            for _ in 0..job.iterations {
                problem.value_and_gradient(&x, &mut gradient);
                x = [x[0] - RATE * gradient[0], x[1] - RATE * gradient[1]];
            }
            problem.value(&x)
        }),
    ]
}

/// downhill's default method, and every quasi-Newton method of the peers, on the vector type `$vector`.
macro_rules! quasi_newton {
    ($vector:ty) => {
        vec![
            downhill!("minimize", $vector, |job| GradientDescent::quasi_newton().stop(stop(job))),
            basin!("L-BFGS", $vector, |job| Lbfgs::new()
                .with_m_capacity(10)
                .with_absolute_gradient_l2_tolerance(job.tolerance)),
            basin!("BFGS, Wolfe", $vector, |job| Bfgs::with_line_search(Wolfe::new())
                .with_absolute_gradient_l2_tolerance(job.tolerance)),
            basin!("BFGS, fused Wolfe", $vector, |job| Bfgs::with_line_search(Wolfe::new().with_fused_evaluations())
                .with_absolute_gradient_l2_tolerance(job.tolerance)),
            basin!("BFGS, Moré-Thuente", $vector, |job| Bfgs::with_line_search(MoreThuente::new())
                .with_absolute_gradient_l2_tolerance(job.tolerance)),
            argmin_lbfgs!("L-BFGS", Vec<f64>),
            argmin!(
                "BFGS",
                Vec<f64>,
                |job, start| BFGS::new(MoreThuenteLineSearch::new())
                    .with_tolerance_grad(job.tolerance)?
                    .with_tolerance_cost(0.0)?,
                inv_hessian(<Vec<Vec<f64>> as argmin_math::ArgminEye>::eye(start.len()))
            ),
        ]
    };
}

macro_rules! argmin_lbfgs {
    ($setting:literal, $vector:ty) => {
        argmin!($setting, $vector, |job, start| LBFGS::new(MoreThuenteLineSearch::new(), 10)
            .with_tolerance_grad(job.tolerance)?
            .with_tolerance_cost(0.0)?)
    };
}

pub fn quasi_newton_in_two<P: Problem>() -> Vec<Solver<P>> {
    quasi_newton!([f64; 2])
}

pub fn quasi_newton<P: Problem>() -> Vec<Solver<P>> {
    let mut solvers: Vec<Solver<P>> = quasi_newton!(Vec<f64>);
    solvers.insert(1, downhill!("L-BFGS", Vec<f64>, |job| GradientDescent::lbfgs().stop(stop(job))));
    solvers
}

pub fn lbfgs<P: Problem>() -> Vec<Solver<P>> {
    vec![
        downhill!("", Vec<f64>, |job| GradientDescent::lbfgs().stop(MaxIterations(job.iterations))),
        basin!("Vec", Vec<f64>, |job| Lbfgs::new().with_m_capacity(10)),
        basin!("nalgebra", Nalgebra, |job| Lbfgs::new().with_m_capacity(10)),
        argmin_lbfgs!("Vec", Vec<f64>),
        argmin_lbfgs!("nalgebra", ArgminNalgebra),
    ]
}
