//! Fits a cooling curve, prints its parameters with their errors, and draws it with its confidence band.
//!
//! `cargo run --example curve_fit --features autodiff,plot -- [FILE.svg]`

use downhill::{plot, prelude::*};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    // The temperature of a cooling drink, 21 + 64·exp(-t/18), each reading off by up to three degrees.
    let minutes: Vec<f64> = (0..15).map(|k| 4.0 * f64::from(k)).collect();
    let degrees: Vec<f64> = minutes.iter().map(|t| 21.0 + 64.0 * (-t / 18.0).exp() + 3.0 * (t * t).sin()).collect();

    let cooling =
        NonlinearRegression::new(|&[room, excess, time], &t| room + excess * (-t / time).exp(), &minutes, &degrees)?;
    let fit = cooling.fit([10.0, 50.0, 5.0])?;
    println!("{}\n", fit.summary().names(["room", "excess", "time"]));

    let (expected, [low, high]) = (fit.predict(&[90.0])?[0], fit.confidence_band(&[90.0], 0.95)?[0]);
    println!("after 90 minutes: {expected:.1}°, and between {low:.1}° and {high:.1}° with 95% confidence");

    let path = std::env::args_os().nth(1).map_or_else(|| std::env::temp_dir().join("curve_fit.svg"), Into::into);
    std::fs::write(&path, plot::fitted_curve("A cooling drink", &minutes, &degrees, &fit)?)?;
    println!("drew {}", path.display());
    Ok(())
}
