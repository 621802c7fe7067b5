//! Standard test functions.

use super::{Within, within};
use crate::error::Result;
use crate::objective::{Differentiable, Objective};
use crate::parameters::require_length;
use nalgebra::DVector;
use std::{vec, vec::Vec};

/// A well-known function with its customary start and its minimizers. The least value of each is 0.
///
/// ```
/// use downhill::{minimize, testing::StandardFunction};
///
/// for f in StandardFunction::all() {
///     let solution = minimize(&f, f.start.clone())?;
///     assert!(f.distance_to_minimum(&solution.x) < 1e-4, "{}", f.name);
/// }
/// # Ok::<(), downhill::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct StandardFunction {
    /// The name that it goes by.
    pub name: &'static str,
    /// The customary start.
    pub start: DVector<f64>,
    /// Every global minimizer.
    pub minimizers: Vec<DVector<f64>>,
    /// Returns the value, and adds the gradient to zeros.
    formula: fn(&[f64], &mut [f64]) -> f64,
}

impl StandardFunction {
    fn new(name: &'static str, start: &[f64], minimizers: &[&[f64]], formula: fn(&[f64], &mut [f64]) -> f64) -> Self {
        let minimizers = minimizers.iter().map(|minimizer| DVector::from_column_slice(minimizer)).collect();
        Self { name, start: DVector::from_column_slice(start), minimizers, formula }
    }

    /// Each of the functions, those of any size with two variables.
    pub fn all() -> Vec<Self> {
        vec![Self::sphere(2), Self::booth(), Self::rosenbrock(2), Self::beale(), Self::himmelblau(), Self::powell()]
    }

    /// Σ xᵢ², least at the origin.
    pub fn sphere(variables: usize) -> Self {
        Self::new("sphere", &vec![1.0; variables], &[&vec![0.0; variables]], |x, gradient| {
            gradient.iter_mut().zip(x).for_each(|(slope, x)| *slope = 2.0 * x);
            x.iter().map(|x| x * x).sum()
        })
    }

    /// (x + 2y - 7)² + (2x + y - 5)², convex and least at (1, 3).
    pub fn booth() -> Self {
        Self::new("Booth", &[0.0, 0.0], &[&[1.0, 3.0]], |x, gradient| {
            let (a, b) = (x[0] + 2.0 * x[1] - 7.0, 2.0 * x[0] + x[1] - 5.0);
            gradient.copy_from_slice(&[2.0 * a + 4.0 * b, 4.0 * a + 2.0 * b]);
            a * a + b * b
        })
    }

    /// Σ 100(xᵢ₊₁ - xᵢ²)² + (1 - xᵢ)², a curved valley that is least at (1, …, 1). It has at least two variables,
    /// and from four on also a local minimum near (-1, 1, …, 1).
    pub fn rosenbrock(variables: usize) -> Self {
        let start: Vec<f64> = [-1.2, 1.0].into_iter().cycle().take(variables.max(2)).collect();
        Self::new("Rosenbrock", &start, &[&vec![1.0; start.len()]], |x, gradient| {
            (1..x.len()).fold(0.0, |value, i| {
                let (across, along) = (x[i] - x[i - 1] * x[i - 1], 1.0 - x[i - 1]);
                gradient[i - 1] -= 400.0 * across * x[i - 1] + 2.0 * along;
                gradient[i] += 200.0 * across;
                value + 100.0 * across * across + along * along
            })
        })
    }

    /// Σₖ (cₖ - x + xyᵏ)² for c = (1.5, 2.25, 2.625), least at (3, 0.5). Some of its valleys fall without end.
    pub fn beale() -> Self {
        Self::new("Beale", &[1.0, 1.0], &[&[3.0, 0.5]], |x, gradient| {
            [(1, 1.5), (2, 2.25), (3, 2.625)].into_iter().fold(0.0, |value, (k, c)| {
                let residual = c - x[0] + x[0] * x[1].powi(k);
                gradient[0] += 2.0 * residual * (x[1].powi(k) - 1.0);
                gradient[1] += 2.0 * residual * x[0] * f64::from(k) * x[1].powi(k - 1);
                value + residual * residual
            })
        })
    }

    /// (x² + y - 11)² + (x + y² - 7)², with four minima.
    pub fn himmelblau() -> Self {
        let minimizers: [&[f64]; 4] = [
            &[3.0, 2.0],
            &[-2.805_118_086_952_745, 3.131_312_518_250_573],
            &[-3.779_310_253_377_747, -3.283_185_991_286_17],
            &[3.584_428_340_330_492, -1.848_126_526_964_404],
        ];
        Self::new("Himmelblau", &[0.0, 0.0], &minimizers, |x, gradient| {
            let (a, b) = (x[0] * x[0] + x[1] - 11.0, x[0] + x[1] * x[1] - 7.0);
            gradient.copy_from_slice(&[4.0 * a * x[0] + 2.0 * b, 2.0 * a + 4.0 * b * x[1]]);
            a * a + b * b
        })
    }

    /// (x₀ + 10x₁)² + 5(x₂ - x₃)² + (x₁ - 2x₂)⁴ + 10(x₀ - x₃)⁴, convex and least at the origin,
    /// where its Hessian is singular.
    pub fn powell() -> Self {
        Self::new("Powell", &[3.0, -1.0, 0.0, 1.0], &[&[0.0; 4]], |x, gradient| {
            let (a, b, c, d) = (x[0] + 10.0 * x[1], x[2] - x[3], x[1] - 2.0 * x[2], x[0] - x[3]);
            let (by_c, by_d) = (4.0 * c.powi(3), 40.0 * d.powi(3));
            gradient.copy_from_slice(&[2.0 * a + by_d, 20.0 * a + by_c, 10.0 * b - 2.0 * by_c, -10.0 * b - by_d]);
            a * a + 5.0 * b * b + c.powi(4) + 10.0 * d.powi(4)
        })
    }

    /// Points with entries between -5 and 5, a box that holds the start and every minimizer.
    pub fn domain(&self) -> Within<DVector<f64>> {
        within(self.start.map(|_| -5.0), self.start.map(|_| 5.0))
    }

    /// The Euclidean distance from `x` to the nearest minimizer; infinite if `x` is NaN or has another length.
    pub fn distance_to_minimum(&self, x: &DVector<f64>) -> f64 {
        let comparable = self.minimizers.iter().filter(|minimizer| minimizer.len() == x.len());
        comparable.map(|minimizer| minimizer.metric_distance(x)).fold(f64::INFINITY, f64::min)
    }
}

impl Objective for StandardFunction {
    type Point = DVector<f64>;

    fn value(&self, x: &DVector<f64>) -> f64 {
        self.value_and_gradient(x, &mut x.clone())
    }

    fn check_start(&self, x: &DVector<f64>) -> Result<()> {
        require_length("the start", x, self.start.len())
    }
}

impl Differentiable for StandardFunction {
    fn gradient(&self, x: &DVector<f64>, gradient: &mut DVector<f64>) {
        self.value_and_gradient(x, gradient);
    }

    fn value_and_gradient(&self, x: &DVector<f64>, gradient: &mut DVector<f64>) -> f64 {
        gradient.as_mut_slice().fill(0.0);
        (self.formula)(x.as_slice(), gradient.as_mut_slice())
    }
}
