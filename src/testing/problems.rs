//! Strategies of whole problems whose answers are known.

use super::random::RunnerRng;
use crate::error::{Result, require, require_non_negative};
use crate::objective::{Differentiable, Objective, Quadratic};
use crate::parameters::require_length;
use core::fmt::Debug;
use nalgebra::{DMatrix, DVector};
use proptest::strategy::{Just, NewTree, Strategy};
use proptest::test_runner::TestRunner;
use rand::RngExt;
use std::string::ToString;

/// A strategy that builds each value from random numbers, and does not shrink it.
#[derive(Clone)]
struct Generated<C>(C);

impl<C> Debug for Generated<C> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.write_str("Generated")
    }
}

impl<T: Clone + Debug, C: Fn(&mut RunnerRng) -> Result<T>> Strategy for Generated<C> {
    type Tree = Just<T>;
    type Value = T;

    fn new_tree(&self, runner: &mut TestRunner) -> NewTree<Self> {
        Ok(Just(self.0(&mut RunnerRng(runner)).map_err(|error| error.to_string())?))
    }
}

fn random_matrix(rows: usize, columns: usize, rng: &mut RunnerRng) -> DMatrix<f64> {
    DMatrix::from_fn(rows, columns, |_, _| rng.random_range(-1.0..1.0))
}

fn random_vector(length: usize, rng: &mut RunnerRng) -> DVector<f64> {
    random_matrix(length, 1, rng).column(0).into_owned()
}

/// f(x) = ½ (x - m)ᵀ H (x - m), whose least value is 0. [`convex_quadratics`] generates them.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ConvexQuadratic {
    /// H, symmetric and positive definite.
    pub hessian: DMatrix<f64>,
    /// m, with entries between -1 and 1.
    pub minimizer: DVector<f64>,
}

/// Randomly rotated quadratics, whose eigenvalues rise geometrically from 1 to `condition`.
/// With one variable the only eigenvalue is 1.
///
/// ```
/// use downhill::testing::{convex_quadratics, proptest::prelude::*};
/// use downhill::{minimize, nalgebra::DVector};
///
/// proptest!(ProptestConfig::with_cases(8), |(f in convex_quadratics(5, 1e4))| {
///     prop_assert!((minimize(&f, DVector::zeros(5))?.x - &f.minimizer).norm() < 1e-8);
/// });
/// ```
pub fn convex_quadratics(variables: usize, condition: f64) -> impl Strategy<Value = ConvexQuadratic> + Clone {
    Generated(move |rng: &mut RunnerRng| {
        require!(variables > 0, "a quadratic needs at least one variable");
        require!(
            condition >= 1.0 && condition.is_finite(),
            "the condition must be finite and at least 1, not {condition}"
        );
        let mut root = random_matrix(variables, variables, rng).qr().q();
        for (k, mut axis) in root.column_iter_mut().enumerate() {
            axis *= condition.powf(0.5 * k as f64 / (variables - 1).max(1) as f64);
        }
        let mut hessian = &root * root.transpose();
        hessian.fill_upper_triangle_with_lower_triangle();
        Ok(ConvexQuadratic { hessian, minimizer: random_vector(variables, rng) })
    })
}

impl Objective for ConvexQuadratic {
    type Point = DVector<f64>;

    fn value(&self, x: &DVector<f64>) -> f64 {
        0.5 * self.curvature(&(x - &self.minimizer))
    }

    fn check_start(&self, x: &DVector<f64>) -> Result<()> {
        require_length("the start", x, self.minimizer.len())
    }
}

impl Differentiable for ConvexQuadratic {
    fn gradient(&self, x: &DVector<f64>, gradient: &mut DVector<f64>) {
        self.value_and_gradient(x, gradient);
    }

    fn value_and_gradient(&self, x: &DVector<f64>, gradient: &mut DVector<f64>) -> f64 {
        let offset = x - &self.minimizer;
        self.hessian.mul_to(&offset, gradient);
        0.5 * offset.dot(gradient)
    }
}

impl Quadratic for ConvexQuadratic {
    fn curvature(&self, direction: &DVector<f64>) -> f64 {
        direction.dot(&(&self.hessian * direction))
    }
}

/// Samples with y = `intercept` + x·`coefficients` + residual. [`regression_data`] generates them.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct RegressionData {
    /// The features, a sample to a row, between -1 and 1.
    pub x: DMatrix<f64>,
    /// The targets.
    pub y: DVector<f64>,
    /// The least-squares weights, between -1 and 1.
    pub coefficients: DVector<f64>,
    /// The least-squares intercept, between -1 and 1.
    pub intercept: f64,
}

/// Data whose least-squares fit is known, whatever the noise: the residuals, whose root mean square is `noise`,
/// are orthogonal to every column. It needs at least two more `rows` than `columns`.
///
/// ```
/// use downhill::testing::{proptest::prelude::*, regression_data};
///
/// proptest!(ProptestConfig::with_cases(8), |(data in regression_data(20, 3, 0.5))| {
///     let residuals = (&data.y - &data.x * &data.coefficients).add_scalar(-data.intercept);
///     prop_assert!(data.x.tr_mul(&residuals).norm() < 1e-12);
/// });
/// ```
pub fn regression_data(rows: usize, columns: usize, noise: f64) -> impl Strategy<Value = RegressionData> + Clone {
    Generated(move |rng: &mut RunnerRng| {
        require!(rows.saturating_sub(columns) >= 2, "{columns} columns need two more rows than that, not {rows}");
        require_non_negative("the noise", noise)?;
        let (x, coefficients) = (random_matrix(rows, columns, rng), random_vector(columns, rng));
        let (basis, raw) = (x.clone().insert_column(0, 1.0).qr().q(), random_vector(rows, rng));
        let residuals = (&raw - &basis * basis.tr_mul(&raw)).normalize() * (noise * (rows as f64).sqrt());
        let intercept = rng.random_range(-1.0..1.0);
        Ok(RegressionData { y: (&x * &coefficients + residuals).add_scalar(intercept), x, coefficients, intercept })
    })
}
