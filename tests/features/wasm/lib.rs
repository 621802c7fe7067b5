use downhill::prelude::*;

/// The x at which (a - x)² + 100(y - x²)² is least, which is `a`. NaN after an error.
#[unsafe(no_mangle)]
pub extern "C" fn minimizer(a: f64) -> f64 {
    let rosenbrock = from_fn(|&[x, y]: &[f64; 2], g: &mut [f64; 2]| {
        *g = [2.0 * (x - a) - 400.0 * x * (y - x * x), 200.0 * (y - x * x)];
        (x - a).powi(2) + 100.0 * (y - x * x).powi(2)
    });
    GradientDescent::lbfgs().minimize(&rosenbrock, [-1.2, 1.0]).map_or(f64::NAN, |solution| solution.x[0])
}
