//! The regression rows. `external/regression.py` does the same work, and gives its answers in the same order.

use crate::data::Data;
use crate::external::Program;
use crate::report::{Entry, ONE_READ, Report};
use crate::timing::{Timed, least};
use downhill::nalgebra::DVector;
use downhill::prelude::*;
use rayon::prelude::*;

const SHAPES: [(usize, usize); 3] = [(1_000_000, 16), (200_000, 104), (20_000, 1000)];

#[derive(Clone, Copy)]
enum Work {
    /// NumPy checks nothing, so the evaluation is timed by itself as well as with the model's construction.
    Gradient {
        constructs: bool,
    },
    LeastSquares,
    NormalEquations,
    Logistic,
    Sgd,
}

/// The work, its title, the peer, its settings, and the largest difference in the answers, relative to their size.
type Row = (Work, &'static str, &'static str, &'static [&'static str], f64);

const ROWS: [Row; 6] = [
    (Work::Gradient { constructs: false }, "MSE value and gradient", "NumPy", &["gradient"], 1e-10),
    (Work::Gradient { constructs: true }, "Construction and one MSE evaluation", "NumPy", &["gradient"], 1e-10),
    (Work::LeastSquares, "Least-squares", "scikit-learn", &["LinearRegression", "Ridge"], 1e-8),
    (Work::NormalEquations, "Normal-equations, no intercept", "NumPy", &["unchecked"], 1e-8),
    (Work::Logistic, "Logistic to 1e-8", "scikit-learn", &["lbfgs", "newton-cholesky"], 1e-5),
    // The two shuffle differently, so only the losses that they reach are alike.
    (Work::Sgd, "SGD, batch 1, 5 epochs", "scikit-learn", &["SGDRegressor"], 0.05),
];

fn time(work: Work, data: &Data, is_row_major: bool) -> Timed {
    let columns = data.column_major.ncols();
    // Construction, and with it validation, is on the clock.
    macro_rules! model {
        ($model:ident, $targets:ident) => {
            match is_row_major {
                true => $model::from_rows(&data.row_major, columns, data.$targets.as_slice()),
                false => $model::new(&data.column_major, &data.$targets),
            }
            .unwrap()
        };
    }
    let linear = || model!(LinearRegression, targets);
    let joined = |first: f64, rest: &DVector<f64>| [&[first], rest.as_slice()].concat();
    match work {
        Work::Gradient { constructs } => {
            let (ready, point) = (linear(), DVector::repeat(columns + 1, 0.1));
            let evaluate = || {
                let mut gradient = point.clone();
                let fresh = constructs.then(linear);
                (fresh.as_ref().unwrap_or(&ready).value_and_gradient(&point, &mut gradient), gradient)
            };
            least(evaluate, |(value, gradient)| joined(value, &gradient))
        }
        Work::LeastSquares => least(|| linear().fit().unwrap(), |fit| joined(fit.intercept, &fit.coefficients)),
        Work::NormalEquations => {
            least(|| linear().without_intercept().fit().unwrap(), |fit| joined(fit.intercept, &fit.coefficients))
        }
        Work::Logistic => {
            least(|| model!(LogisticRegression, labels).fit().unwrap(), |fit| joined(fit.intercept, &fit.coefficients))
        }
        Work::Sgd => {
            let sgd = GradientDescent::sgd(0.01 / columns as f64).stop(MaxEpochs(5));
            least(|| sgd.minimize(&linear(), DVector::zeros(columns + 1)).unwrap(), |solution| vec![solution.value])
        }
    }
}

/// Sums the entries on all threads, in enough lanes that only memory limits it.
fn read(entries: &[f64]) -> f64 {
    let sum = |part: &[f64]| {
        let (blocks, rest) = part.as_chunks::<16>();
        let lanes = blocks.iter().fold([0.0; 16], |lanes, block| std::array::from_fn(|k| lanes[k] + block[k]));
        lanes.iter().chain(rest).sum::<f64>()
    };
    entries.par_chunks(1 << 16).map(sum).sum()
}

pub fn is_within(tolerance: f64, ours: &[f64], theirs: &[f64]) -> bool {
    let [ours, theirs] = [ours, theirs].map(DVector::from_column_slice);
    ours.len() == theirs.len() && (&ours - theirs).norm() <= tolerance * ours.norm()
}

pub fn run(report: &mut Report) {
    for (rows, columns) in SHAPES {
        let data = std::cell::LazyCell::new(|| Data::new(rows, columns, 1).expect("a temporary file can be written"));
        for (work, title, name, settings, tolerance) in ROWS {
            for (layout, is_row_major) in [("row-major", true), ("column-major", false)] {
                let title = format!("{title}, {rows}x{columns}, {layout}");
                if !report.selects(&title) {
                    continue;
                }
                let mut entries =
                    vec![Entry { name: "downhill", setting: "", outcome: Ok(time(work, &data, is_row_major)) }];
                if matches!(work, Work::Gradient { .. }) {
                    let x = if is_row_major { &data.row_major } else { data.column_major.as_slice() };
                    entries.push(Entry {
                        name: ONE_READ,
                        setting: "",
                        outcome: Ok(least(|| read(x), |sum| vec![sum])),
                    });
                }
                for &setting in settings {
                    let path = data.file.path().display().to_string();
                    let arguments = [setting.into(), path, rows.to_string(), columns.to_string(), layout.into()];
                    entries.push(Entry { name, setting, outcome: Program::Python("regression.py").time(&arguments) });
                }
                report.row(&title, &entries, |ours, theirs| is_within(tolerance, ours, theirs));
            }
        }
    }
}
