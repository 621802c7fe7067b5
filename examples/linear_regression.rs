//! Predicts the quality of red wines from eleven unscaled measurements.
//!
//! `cargo run --release --example linear_regression`

use downhill::nalgebra::{DMatrix, DVector};
use downhill::prelude::*;

fn main() -> downhill::Result<()> {
    // Cortez et al. (2009), from the UCI Machine Learning Repository.
    let wines = linfa_datasets::winequality();
    let (rows, columns) = wines.records.dim();
    let x = DMatrix::from_fn(rows, columns, |i, j| wines.records[(i, j)]);
    let y = DVector::from_fn(rows, |i, _| wines.targets[i] as f64);
    let data = train_test_split(&x, &y, 0.2, 7)?;

    let model = LinearRegression::new(&data.train_x, &data.train_y)?;
    let fit = model.fit()?;
    println!("{}\n", model.summary(&fit)?.names(wines.feature_names()));
    println!("stopped after {} steps: {}", fit.iterations, fit.termination);
    println!("train MSE {:.4}", fit.value);
    println!("test  MSE {:.4}", fit.mse(&data.test_x, &data.test_y)?);

    // A lasso of standardized columns, with its strength chosen on five folds.
    let deviations = data.train_x.row_variance_tr().map(f64::sqrt);
    let chosen = model.clone().penalty_factors(&deviations).cross_validate(&Penalties::lasso(), 5, 7)?;
    let lasso = &chosen.path.fits[chosen.simplest];
    println!("\nthe lasso keeps {} of {columns} columns", lasso.coefficients.iter().filter(|&&w| w != 0.0).count());
    println!("test  MSE {:.4}", lasso.mse(&data.test_x, &data.test_y)?);

    // Any optimizer can take the place of fit's own.
    let adam = GradientDescent::adam(0.002).batch(MiniBatch::new(32)).stop(MaxEpochs(50));
    let fit = model.fit_with(&adam)?;
    println!("\nAdam on mini-batches stopped after {} steps: {}", fit.iterations, fit.termination);
    println!("train MSE {:.4}", fit.value);
    println!("test  MSE {:.4}", fit.mse(&data.test_x, &data.test_y)?);
    Ok(())
}
