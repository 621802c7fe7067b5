//! Fits a decay curve through automatic differentiation, with standard errors from the Hessian.
//!
//! `cargo run --example curve_fit --features autodiff`

use downhill::prelude::*;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    // Minutes, and the temperature of a cooling drink: 21 + 64·exp(-t/18), each off by up to half a degree.
    let readings: Vec<(f64, f64)> = (0..20)
        .map(|k| 3.0 * f64::from(k))
        .map(|t| (t, 21.0 + 64.0 * (-t / 18.0).exp() + 0.5 * (7.0 * t).sin()))
        .collect();

    let squares = autodiff(|p| {
        let (room, excess, time) = (p[0], p[1], p[2]);
        readings.iter().map(|(t, temperature)| (room + excess * (-t / time).exp() - temperature).powi(2)).sum()
    });
    let fit = minimize(&squares, [10.0_f64, 50.0, 5.0])?;
    println!("{fit}\n  kind           {:?}\n", stationary_kind(&squares, &fit.x)?);

    // For a sum of squared residuals, the covariance of the estimates is 2σ²H⁻¹.
    let variance = fit.value / (readings.len() - fit.x.len()) as f64;
    let inverse = covariance(&squares, &fit.x)?;
    for (i, name) in ["room", "excess", "time"].into_iter().enumerate() {
        println!("{name:<7} {:6.2} ± {:.2}", fit.x[i], (2.0 * variance * inverse[(i, i)]).sqrt());
    }
    Ok(())
}
