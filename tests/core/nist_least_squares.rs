//! NIST's nonlinear regressions, as sums of squared residuals.
#![cfg(feature = "autodiff")]

use crate::draws::Draws;
use crate::nist::Dataset;
use downhill::prelude::*;

/// The residuals of Lanczos1 are only the rounding of its data.
const AT_ROUNDING: &str = "Lanczos1";

#[test]
#[ignore = "needs NIST's files in DOWNHILL_REFERENCE_DIR"]
fn least_squares_solves_nist_with_its_certified_deviations() {
    let (draws, mut nudged) = (Draws::new(0), 0);
    for dataset in Dataset::all() {
        let count = dataset.residuals_and_jacobian(&dataset.certified).0.len();
        let write = |b: &Vec<f64>, r: &mut [f64]| r.copy_from_slice(dataset.residuals_and_jacobian(b).0.as_slice());
        let exact =
            from_residuals(count, write).jacobian(|b, jacobian| *jacobian = dataset.residuals_and_jacobian(b).1);
        for start in &dataset.starts {
            let solution = GradientDescent::least_squares().minimize(&exact, start.clone()).unwrap();
            assert!(solution.converged() && dataset.is_solved(&solution), "{}: {solution}", dataset.name);
            for errors in
                [exact.standard_errors(&solution.x), from_residuals(count, write).standard_errors(&solution.x)]
            {
                // Terms of one form may have changed places.
                let errors = errors.unwrap();
                let is_found = |certified: &f64| errors.iter().any(|error| (error / certified - 1.0).abs() < 1e-5);
                assert!(
                    dataset.deviations.iter().all(is_found) || dataset.name == AT_ROUNDING,
                    "{}: {errors:?}",
                    dataset.name
                );
            }
            let start = start.iter().map(|b| b * (0.95 + 0.1 * draws.uniform())).collect();
            let solution = GradientDescent::least_squares().minimize(&exact, start);
            nudged += usize::from(solution.is_ok_and(|solution| solution.converged() && dataset.is_solved(&solution)));
        }
    }
    assert!(nudged >= 50, "{nudged} of 54");
}
