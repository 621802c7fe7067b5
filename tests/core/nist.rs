//! NIST's nonlinear regressions, from the Statistical Reference Datasets' own files.
#![cfg(feature = "autodiff")]

use downhill::nalgebra::{DMatrix, DVector};
use downhill::prelude::*;
use std::{f64::consts::PI, path::Path};

type D = Dual<1>;
type Model = fn(&[D], f64, f64) -> D;

fn rational(b: &[D], x: f64) -> D {
    let polynomial = |terms: &[D]| terms.iter().rev().fold(D::constant(0.0), |sum, &term| sum * x + term);
    let (numerator, denominator) = b.split_at(b.len().div_ceil(2));
    polynomial(numerator) / (polynomial(denominator) * x + 1.0)
}

fn model(name: &str) -> Model {
    match name.trim_end_matches(['1', '2', '3']) {
        "Bennett5" => |b, x, _| b[0] * (b[1] + x).powf(-1.0 / b[2]),
        "BoxBOD" | "Misra1a" => |b, x, _| b[0] * (1.0 - (-b[1] * x).exp()),
        "Chwirut" => |b, x, _| (-b[0] * x).exp() / (b[1] + b[2] * x),
        "DanWood" => |b, x, _| b[0] * (b[1] * x.ln()).exp(),
        "ENSO" => |b, x, _| {
            let wave = |period: D, cosine: D, sine: D| {
                cosine * (2.0 * PI * x / period).cos() + sine * (2.0 * PI * x / period).sin()
            };
            b[0] + wave(D::constant(12.0), b[1], b[2]) + wave(b[3], b[4], b[5]) + wave(b[6], b[7], b[8])
        },
        "Eckerle4" => |b, x, _| b[0] / b[1] * (-0.5 * ((x - b[2]) / b[1]).powi(2)).exp(),
        "Gauss" => |b, x, _| {
            let peak = |b: &[D]| b[0] * (-((x - b[1]) / b[2]).powi(2)).exp();
            b[0] * (-b[1] * x).exp() + peak(&b[2..]) + peak(&b[5..])
        },
        "Hahn" | "Kirby" | "Thurber" => |b, x, _| rational(b, x),
        "Lanczos" => |b, x, _| b.chunks(2).fold(D::constant(0.0), |sum, b| sum + b[0] * (-b[1] * x).exp()),
        "MGH09" => |b, x, _| b[0] * (x * x + x * b[1]) / (x * x + x * b[2] + b[3]),
        "MGH10" => |b, x, _| b[0] * (b[1] / (x + b[2])).exp(),
        "MGH17" => |b, x, _| b[0] + b[1] * (-x * b[3]).exp() + b[2] * (-x * b[4]).exp(),
        "Misra1b" => |b, x, _| b[0] * (1.0 - (1.0 + b[1] * x / 2.0).powi(-2)),
        "Misra1c" => |b, x, _| b[0] * (1.0 - 1.0 / (1.0 + 2.0 * b[1] * x).sqrt()),
        "Misra1d" => |b, x, _| b[0] * b[1] * x / (1.0 + b[1] * x),
        "Nelson" => |b, x, z| b[0] - b[1] * x * (-b[2] * z).exp(),
        "Rat4" if name == "Rat42" => |b, x, _| b[0] / (1.0 + (b[1] - b[2] * x).exp()),
        "Rat4" => |b, x, _| b[0] / (1.0 + (b[1] - b[2] * x).exp()).powf(1.0 / b[3]),
        "Roszman" => |b, x, _| b[0] - b[1] * x - (b[2] / (x - b[3])).atan() / PI,
        _ => panic!("no model for {name}"),
    }
}

pub struct Dataset {
    pub name: String,
    pub starts: [Vec<f64>; 2],
    pub certified: Vec<f64>,
    pub deviations: Vec<f64>,
    pub rss: f64,
    /// The response, then the predictors.
    rows: Vec<Vec<f64>>,
    model: Model,
}

impl Dataset {
    fn read(path: &Path) -> Self {
        let (name, text) = (path.file_stem().unwrap().to_str().unwrap(), std::fs::read_to_string(path).unwrap());
        let numbers = |line: &str| line.split_whitespace().filter_map(|word| word.parse().ok()).collect::<Vec<f64>>();
        let table: Vec<_> = text.lines().take(60).skip(40).filter(|line| line.contains('=')).map(numbers).collect();
        let column = |index: usize| table.iter().map(|row| row[index]).collect();
        let rss = numbers(text.lines().find(|line| line.starts_with("Residual Sum of Squares")).unwrap())[0];
        let mut rows: Vec<_> = text.lines().skip(60).map(numbers).filter(|row| !row.is_empty()).collect();
        if name == "Nelson" {
            rows.iter_mut().for_each(|row| row[0] = row[0].ln());
        }
        let (starts, certified, deviations) = ([column(0), column(1)], column(2), column(3));
        Self { name: name.into(), starts, certified, deviations, rss, rows, model: model(name) }
    }

    pub fn all() -> Vec<Self> {
        let folder =
            std::env::var("DOWNHILL_REFERENCE_DIR").expect("DOWNHILL_REFERENCE_DIR names the reference folder");
        let mut paths: Vec<_> = std::fs::read_dir(Path::new(&folder).join("nist-nonlinear"))
            .unwrap()
            .map(|entry| entry.unwrap().path())
            .collect();
        paths.sort();
        paths
            .iter()
            .filter(|path| path.extension().is_some_and(|extension| extension == "dat"))
            .map(|path| Self::read(path))
            .collect()
    }

    pub fn residuals_and_jacobian(&self, b: &[f64]) -> (DVector<f64>, DMatrix<f64>) {
        let (mut residuals, mut jacobian) = (DVector::zeros(self.rows.len()), DMatrix::zeros(self.rows.len(), b.len()));
        for j in 0..b.len() {
            let seeded: Vec<D> = b.iter().enumerate().map(|(k, &b)| D::new(b, [f64::from(k == j)])).collect();
            for (i, row) in self.rows.iter().enumerate() {
                let fitted = (self.model)(&seeded, row[1], row[row.len() - 1]);
                (residuals[i], jacobian[(i, j)]) = (fitted.value() - row[0], fitted.partials()[0]);
            }
        }
        (residuals, jacobian)
    }

    pub fn objective(&self) -> impl Differentiable<Point = Vec<f64>> {
        from_fn(|b: &Vec<f64>, gradient: &mut Vec<f64>| {
            let (residuals, jacobian) = self.residuals_and_jacobian(b);
            gradient.copy_from_slice((jacobian.tr_mul(&residuals) * 2.0).as_slice());
            residuals.norm_squared()
        })
    }

    fn has_digits(&self, b: &[f64], digits: i32) -> bool {
        b.iter().zip(&self.certified).all(|(b, certified)| (b / certified - 1.0).abs() <= 0.1f64.powi(digits))
    }

    /// Every parameter to 4 digits, or the sum of squares to 6.
    pub fn is_solved(&self, solution: &Solution<Vec<f64>>) -> bool {
        self.has_digits(&solution.x, 4) || (solution.value / self.rss - 1.0).abs() <= 1e-6
    }

    /// The largest change in the sum of squares, over the sum, per relative change in a parameter.
    pub fn sensitivity(&self, b: &[f64]) -> f64 {
        let (residuals, jacobian) = self.residuals_and_jacobian(b);
        let rounding = f64::EPSILON * self.rows.iter().map(|row| row[0] * row[0]).sum::<f64>() * 1e6;
        let gradient = jacobian.tr_mul(&residuals);
        gradient.iter().zip(b).map(|(g, b)| (g * b).abs()).fold(0.0, f64::max) / (residuals.norm_squared() + rounding)
    }
}

/// Runs from each start, moved by the factors that `nudge` gives. Checks that every converged point is stationary.
/// Returns the runs that were solved, and for those that reached 8 digits, the evaluations spent after that.
fn solve_all(method: &AnyOptimizer<Vec<f64>>, mut nudge: impl FnMut() -> f64) -> (usize, Vec<usize>) {
    let (datasets, mut solved, mut extras) = (Dataset::all(), 0, Vec::new());
    assert_eq!(datasets.len(), 27);
    for (dataset, start) in datasets.iter().flat_map(|dataset| dataset.starts.iter().map(move |start| (dataset, start)))
    {
        let mut reached = None;
        let mut watch = observer(|b: &Vec<f64>, at: &Snapshot| {
            reached = reached.or(dataset.has_digits(b, 8).then_some(at.evaluations));
        });
        let start = start.iter().map(|b| b * nudge()).collect();
        if let Ok(solution) = method.minimize_observed(&dataset.objective(), start, &mut watch) {
            assert!(!solution.converged() || dataset.sensitivity(&solution.x) < 1e-4, "{}: {solution}", dataset.name);
            solved += usize::from(solution.converged() && dataset.is_solved(&solution));
            extras.extend(reached.map(|reached| solution.evaluations - reached));
        }
    }
    (solved, extras)
}

#[test]
#[ignore = "needs NIST's files in DOWNHILL_REFERENCE_DIR"]
fn nist_is_solved_and_no_point_is_claimed_that_is_not_stationary() {
    for (name, method) in crate::problems::quasi_newton() {
        let (solved, mut extras) = solve_all(&*method, || 1.0);
        let mut draws = (1..).map(|k| 1.0 + 0.1 * f64::from(k * k).sin());
        let nudged: usize = (0..2).map(|_| solve_all(&*method, || draws.next().unwrap()).0).sum();
        extras.sort_unstable();
        let (median, most) = (extras[extras.len() / 2], extras[extras.len() - 1]);
        println!("{name}: {solved} of 54, nudged {nudged} of 108; after 8 digits, median {median} and most {most}");
        assert!(solved == 54 && nudged >= 100);
    }
}
