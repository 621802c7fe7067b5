//! Sums of squares from Moré, Garbow and Hillstrom, *Testing unconstrained optimization software*, 1981, with their
//! standard starts. Dual numbers make the gradients exact.

use downhill::derivative::Dual;

type D = Dual<1>;

pub struct Function {
    pub name: &'static str,
    pub start: Vec<f64>,
    /// The values at the known local minima, to six digits.
    minima: &'static [f64],
    residuals: fn(&[D]) -> Vec<D>,
}

impl Function {
    pub fn value_and_gradient(&self, x: &[f64], gradient: &mut [f64]) -> f64 {
        let mut value = 0.0;
        for (i, slope) in gradient.iter_mut().enumerate() {
            let seeded: Vec<D> = x.iter().enumerate().map(|(j, &entry)| D::new(entry, [f64::from(i == j)])).collect();
            let total = sum((self.residuals)(&seeded).into_iter().map(|residual| residual * residual));
            (value, *slope) = (total.value(), total.partials()[0]);
        }
        value
    }

    pub fn is_minimum(&self, value: f64) -> bool {
        self.minima.iter().any(|minimum| (value - minimum).abs() <= 1e-5 * minimum + 1e-7)
    }
}

fn sum(terms: impl Iterator<Item = D>) -> D {
    terms.fold(D::constant(0.0), |total, term| total + term)
}

/// The terms for i = 1, ..., `count`.
fn each(count: usize, term: impl Fn(f64) -> D) -> Vec<D> {
    (1..=count).map(|i| term(i as f64)).collect()
}

/// Entry `i`, counted from 1, and zero beyond both ends.
fn at(x: &[D], i: f64) -> D {
    (i as usize).checked_sub(1).and_then(|i| x.get(i)).copied().unwrap_or(D::constant(0.0))
}

fn rosenbrock(x: &[D]) -> Vec<D> {
    x.chunks(2).flat_map(|x| [10.0 * (x[1] - x[0] * x[0]), 1.0 - x[0]]).collect()
}

fn freudenstein_roth(x: &[D]) -> Vec<D> {
    vec![x[0] - 13.0 + ((5.0 - x[1]) * x[1] - 2.0) * x[1], x[0] - 29.0 + ((x[1] + 1.0) * x[1] - 14.0) * x[1]]
}

fn powell_badly_scaled(x: &[D]) -> Vec<D> {
    vec![1e4 * x[0] * x[1] - 1.0, (-x[0]).exp() + (-x[1]).exp() - 1.0001]
}

fn brown_badly_scaled(x: &[D]) -> Vec<D> {
    vec![x[0] - 1e6, x[1] - 2e-6, x[0] * x[1] - 2.0]
}

fn beale(x: &[D]) -> Vec<D> {
    [1.5, 2.25, 2.625].into_iter().zip(1..).map(|(y, i)| y - x[0] * (1.0 - x[1].powi(i))).collect()
}

fn jennrich_sampson(x: &[D]) -> Vec<D> {
    each(10, |i| 2.0 + 2.0 * i - (i * x[0]).exp() - (i * x[1]).exp())
}

fn helical_valley(x: &[D]) -> Vec<D> {
    let turns = (x[1] / x[0]).atan() / std::f64::consts::TAU + if x[0].value() < 0.0 { 0.5 } else { 0.0 };
    vec![10.0 * (x[2] - 10.0 * turns), 10.0 * ((x[0] * x[0] + x[1] * x[1]).sqrt() - 1.0), x[2]]
}

fn bard(x: &[D]) -> Vec<D> {
    let y = [0.14, 0.18, 0.22, 0.25, 0.29, 0.32, 0.35, 0.39, 0.37, 0.58, 0.73, 0.96, 1.34, 2.10, 4.39];
    each(15, |i| y[i as usize - 1] - x[0] - i / ((16.0 - i) * x[1] + i.min(16.0 - i) * x[2]))
}

fn gaussian(x: &[D]) -> Vec<D> {
    let y = [0.3989, 0.3521, 0.2420, 0.1295, 0.0540, 0.0175, 0.0044, 0.0009];
    each(15, |i| x[0] * (-x[1] * ((8.0 - i) / 2.0 - x[2]).powi(2) / 2.0).exp() - y[(8.0 - i).abs() as usize])
}

fn box_three(x: &[D]) -> Vec<D> {
    each(10, |i| (-0.1 * i * x[0]).exp() - (-0.1 * i * x[1]).exp() - x[2] * ((-0.1 * i).exp() - (-i).exp()))
}

fn powell_singular(x: &[D]) -> Vec<D> {
    let [five, ten] = [5.0, 10.0].map(f64::sqrt);
    let block =
        |x: &[D]| [x[0] + 10.0 * x[1], five * (x[2] - x[3]), (x[1] - 2.0 * x[2]).powi(2), ten * (x[0] - x[3]).powi(2)];
    x.chunks(4).flat_map(block).collect()
}

fn wood(x: &[D]) -> Vec<D> {
    let [ninety, ten] = [90.0, 10.0].map(f64::sqrt);
    let rest = [ninety * (x[3] - x[2] * x[2]), 1.0 - x[2], ten * (x[1] + x[3] - 2.0), (x[1] - x[3]) / ten];
    rosenbrock(&x[..2]).into_iter().chain(rest).collect()
}

fn kowalik_osborne(x: &[D]) -> Vec<D> {
    let y = [0.1957, 0.1947, 0.1735, 0.1600, 0.0844, 0.0627, 0.0456, 0.0342, 0.0323, 0.0235, 0.0246];
    let u = [4.0, 2.0, 1.0, 0.5, 0.25, 0.167, 0.125, 0.1, 0.0833, 0.0714, 0.0625];
    let residual = |(y, u): (f64, f64)| y - x[0] * (u * u + u * x[1]) / (u * u + u * x[2] + x[3]);
    y.into_iter().zip(u).map(residual).collect()
}

fn brown_dennis(x: &[D]) -> Vec<D> {
    each(20, |i| {
        let t = i / 5.0;
        (x[0] + t * x[1] - t.exp()).powi(2) + (x[2] + x[3] * t.sin() - t.cos()).powi(2)
    })
}

fn biggs(x: &[D]) -> Vec<D> {
    each(13, |i| {
        let t = -0.1 * i;
        let y = t.exp() - 5.0 * (10.0 * t).exp() + 3.0 * (4.0 * t).exp();
        x[2] * (t * x[0]).exp() - x[3] * (t * x[1]).exp() + x[5] * (t * x[4]).exp() - y
    })
}

fn watson(x: &[D]) -> Vec<D> {
    let mut residuals = each(29, |i| {
        let t = i / 29.0;
        let slope = sum(x.iter().zip(0..).map(|(&entry, j)| f64::from(j) * t.powi(j - 1) * entry));
        slope - sum(x.iter().zip(0..).map(|(&entry, j)| t.powi(j) * entry)).powi(2) - 1.0
    });
    residuals.extend([x[0], x[1] - x[0] * x[0] - 1.0]);
    residuals
}

fn penalty_one(x: &[D]) -> Vec<D> {
    let norm = sum(x.iter().map(|&entry| entry * entry));
    x.iter().map(|&entry| 1e-5_f64.sqrt() * (entry - 1.0)).chain([norm - 0.25]).collect()
}

fn variably_dimensioned(x: &[D]) -> Vec<D> {
    let total = sum(each(x.len(), |j| j * (at(x, j) - 1.0)).into_iter());
    x.iter().map(|&entry| entry - 1.0).chain([total, total * total]).collect()
}

fn trigonometric(x: &[D]) -> Vec<D> {
    let common = x.len() as f64 - sum(x.iter().map(|entry| entry.cos()));
    each(x.len(), |i| common + i * (1.0 - at(x, i).cos()) - at(x, i).sin())
}

fn boundary_value(x: &[D]) -> Vec<D> {
    let h = 1.0 / (x.len() + 1) as f64;
    each(x.len(), |i| 2.0 * at(x, i) - at(x, i - 1.0) - at(x, i + 1.0) + h * h * (at(x, i) + i * h + 1.0).powi(3) / 2.0)
}

fn broyden_tridiagonal(x: &[D]) -> Vec<D> {
    each(x.len(), |i| (3.0 - 2.0 * at(x, i)) * at(x, i) - at(x, i - 1.0) - 2.0 * at(x, i + 1.0) + 1.0)
}

pub fn all() -> Vec<Function> {
    let function = |name, start: &[f64], minima, residuals| Function { name, start: start.to_vec(), minima, residuals };
    let ten = |entry: fn(f64) -> f64| std::array::from_fn::<_, 10, _>(|j| entry(j as f64 + 1.0));
    vec![
        function("Rosenbrock", &[-1.2, 1.0], &[0.0], rosenbrock),
        function("Freudenstein and Roth", &[0.5, -2.0], &[0.0, 48.9842], freudenstein_roth),
        function("Powell badly scaled", &[0.0, 1.0], &[0.0], powell_badly_scaled),
        function("Brown badly scaled", &[1.0, 1.0], &[0.0], brown_badly_scaled),
        function("Beale", &[1.0, 1.0], &[0.0], beale),
        function("Jennrich and Sampson", &[0.3, 0.4], &[124.362], jennrich_sampson),
        function("Helical valley", &[-1.0, 0.0, 0.0], &[0.0], helical_valley),
        function("Bard", &[1.0; 3], &[8.21487e-3], bard),
        function("Gaussian", &[0.4, 1.0, 0.0], &[1.12793e-8], gaussian),
        function("Box three-dimensional", &[0.0, 10.0, 20.0], &[0.0], box_three),
        function("Powell singular", &[3.0, -1.0, 0.0, 1.0], &[0.0], powell_singular),
        function("Wood", &[-3.0, -1.0, -3.0, -1.0], &[0.0], wood),
        function("Kowalik and Osborne", &[0.25, 0.39, 0.415, 0.39], &[3.07505e-4], kowalik_osborne),
        function("Brown and Dennis", &[25.0, 5.0, -5.0, -1.0], &[85822.2], brown_dennis),
        function("Biggs EXP6", &[1.0, 2.0, 1.0, 1.0, 1.0, 1.0], &[0.0, 5.65565e-3], biggs),
        function("Watson", &[0.0; 6], &[2.28767e-3], watson),
        function("Extended Rosenbrock", &[-1.2, 1.0].repeat(5), &[0.0], rosenbrock),
        function("Extended Powell singular", &[3.0, -1.0, 0.0, 1.0].repeat(3), &[0.0], powell_singular),
        function("Penalty I", &ten(|j| j), &[7.08765e-5], penalty_one),
        function("Variably dimensioned", &ten(|j| 1.0 - j / 10.0), &[0.0], variably_dimensioned),
        function("Trigonometric", &[0.1; 10], &[0.0, 2.79506e-5], trigonometric),
        function("Discrete boundary value", &ten(|j| j / 11.0 * (j / 11.0 - 1.0)), &[0.0], boundary_value),
        function("Broyden tridiagonal", &[-1.0; 10], &[0.0], broyden_tridiagonal),
    ]
}
