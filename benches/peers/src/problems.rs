//! The timed problems, on slices, so that every Rust optimizer runs the same arithmetic.
//! `external/` has them again in C++ and Python.

pub trait Problem {
    fn value(&self, x: &[f64]) -> f64;
    fn value_and_gradient(&self, x: &[f64], gradient: &mut [f64]) -> f64;

    /// Whether to give up. argmin's line search has no limit of its own, and can run for ever.
    fn is_exhausted(&self) -> bool {
        false
    }
}

/// When an optimizer stops: after `iterations`, or at a gradient norm of `tolerance`.
#[derive(Clone, Copy)]
pub struct Job {
    pub iterations: usize,
    pub tolerance: f64,
}

impl Job {
    /// The command line of an external optimizer.
    pub fn arguments(self, setting: &str, problem: &[&str]) -> Vec<String> {
        let job = [setting.into(), self.iterations.to_string(), self.tolerance.to_string()];
        job.into_iter().chain(problem.iter().map(|&word| word.into())).collect()
    }
}

/// The size of the fixed step, here and in `external/ensmallen.cpp`.
pub const RATE: f64 = 1e-3;

pub struct Rosenbrock;

impl Problem for Rosenbrock {
    #[inline]
    fn value(&self, x: &[f64]) -> f64 {
        self.value_and_gradient(x, &mut [0.0; 2])
    }

    #[inline]
    fn value_and_gradient(&self, x: &[f64], gradient: &mut [f64]) -> f64 {
        let (a, b) = (1.0 - x[0], x[1] - x[0] * x[0]);
        gradient[0] = -2.0 * a - 400.0 * x[0] * b;
        gradient[1] = 200.0 * b;
        a * a + 100.0 * b * b
    }
}

/// ½ Σ dᵢxᵢ², with d evenly spread over 1..10⁴. Its sums have several lanes, so that they are not what is timed.
pub struct Quadratic(Vec<f64>);

const LANES: usize = 8;

impl Quadratic {
    pub fn new(n: usize) -> Self {
        Self((0..n).map(|i| 1.0 + 9999.0 * i as f64 / (n - 1) as f64).collect())
    }
}

impl Problem for Quadratic {
    fn value(&self, x: &[f64]) -> f64 {
        let ((d, d_rest), (x, x_rest)) = (self.0.as_chunks::<LANES>(), x.as_chunks::<LANES>());
        let mut lanes = [0.0; LANES];
        for (d, x) in d.iter().zip(x) {
            lanes = std::array::from_fn(|k| lanes[k] + d[k] * x[k] * x[k]);
        }
        d_rest.iter().zip(x_rest).map(|(d, x)| d * x * x).chain(lanes).sum::<f64>() / 2.0
    }

    fn value_and_gradient(&self, x: &[f64], gradient: &mut [f64]) -> f64 {
        let ((d, d_rest), (x, x_rest)) = (self.0.as_chunks::<LANES>(), x.as_chunks::<LANES>());
        let (g, g_rest) = gradient.as_chunks_mut::<LANES>();
        let mut lanes = [0.0; LANES];
        for ((d, x), g) in d.iter().zip(x).zip(g) {
            *g = std::array::from_fn(|k| d[k] * x[k]);
            lanes = std::array::from_fn(|k| lanes[k] + g[k] * x[k]);
        }
        for ((d, x), g) in d_rest.iter().zip(x_rest).zip(g_rest) {
            *g = d * x;
            lanes[0] += *g * x;
        }
        lanes.iter().sum::<f64>() / 2.0
    }
}
