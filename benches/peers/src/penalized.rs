//! The rows of penalized and wide fits. `external/penalized.py` does the same work, to a tolerance of 1e-8.

mod memory;

use crate::data::{Data, Documents};
use crate::external::Program;
use crate::regression::is_within;
use crate::report::{Entry, Report};
use crate::timing::{Timed, least};
use downhill::nalgebra::{DMatrix, DVector};
use downhill::prelude::*;
use downhill::regression::{Features, Logistic, Squared};
use std::cell::LazyCell;
use std::path::Path;

/// The rows, the columns, and how far apart the columns with an effect are.
pub type Shape = (usize, usize, usize);
pub const DENSE: [Shape; 2] = [(1000, 10_000, 100), (20_000, 500, 10)];
pub const SPARSE: Shape = (20_000, 47_000, 50);
/// The largest difference in the coefficients, relative to their size.
const TOLERANCE: f64 = 1e-3;

#[derive(Clone, Copy)]
pub enum Work {
    /// At this share of the critical penalty.
    Lasso(f64),
    L1Logistic(f64),
    /// At scikit-learn's default, C = 1.
    RidgeLogistic,
    /// 100 penalties, down to this share of the critical one.
    Path(f64),
}

/// The work, its title, and each peer's name and setting.
type Row = (Work, &'static str, &'static [(&'static str, &'static str)]);

const LASSO_PEERS: &[(&str, &str)] =
    &[("skglm", "skglm"), ("celer", "celer"), ("scikit-learn", "coordinates"), ("scikit-learn", "gram")];
pub const ROWS: [Row; 5] = [
    (Work::Lasso(0.05), "Lasso at 1/20", LASSO_PEERS),
    (Work::Lasso(0.01), "Lasso at 1/100", LASSO_PEERS),
    // celer has no intercept here, and liblinear penalizes it.
    (Work::L1Logistic(0.05), "L1-logistic at 1/20", &[("skglm", "skglm"), ("scikit-learn", "liblinear")]),
    (
        Work::RidgeLogistic,
        "Ridge-logistic",
        &[("scikit-learn", "newton-cg"), ("scikit-learn", "lbfgs"), ("scikit-learn", "newton-cholesky")],
    ),
    (Work::Path(0.01), "Lasso-path of 100", LASSO_PEERS),
];

fn joined<L>(fit: Fit<f64, L>) -> Vec<f64> {
    [&[fit.intercept], fit.coefficients.as_slice()].concat()
}

fn critical<L: Loss + Clone>(x: &impl Features<f64>, y: &DVector<f64>, loss: L) -> f64 {
    LinearModel::with_loss(x, y, loss).unwrap().path(&Penalties::lasso().count(1)).unwrap().strengths[0]
}

/// Returns the work's name for the peers and its penalty too. Construction, and with it validation, is on the clock.
pub fn time(work: Work, x: &impl Features<f64>, [targets, labels]: [&DVector<f64>; 2]) -> (Timed, &'static str, f64) {
    let (linear, logistic) =
        (|| LinearRegression::new(x, targets).unwrap(), || LogisticRegression::new(x, labels).unwrap());
    match work {
        Work::Lasso(share) => {
            let l1 = share * critical(x, targets, Squared);
            (least(|| linear().lasso(l1).fit().unwrap(), joined), "lasso", l1)
        }
        Work::L1Logistic(share) => {
            let l1 = share * critical(x, labels, Logistic);
            (least(|| logistic().lasso(l1).fit().unwrap(), joined), "l1-logistic", l1)
        }
        Work::RidgeLogistic => {
            let l2 = 1.0 / labels.len() as f64;
            (least(|| logistic().ridge(l2).fit().unwrap(), joined), "ridge-logistic", l2)
        }
        Work::Path(share) => {
            let path = || linear().path(&Penalties::lasso().down_to(share)).unwrap();
            (least(path, |mut path| joined(path.fits.remove(99))), "path", share * critical(x, targets, Squared))
        }
    }
}

fn compare(
    report: &mut Report,
    x: &impl Features<f64>,
    y: [&DVector<f64>; 2],
    file: &Path,
    shape: Shape,
    (title, row): (&str, Row),
) {
    let ((ours, work, penalty), (rows, columns, _)) = (time(row.0, x, y), shape);
    let mut entries = vec![Entry { name: "downhill", setting: "", outcome: Ok(ours) }];
    let layout = if shape == SPARSE { "sparse" } else { "dense" };
    // These two need a square matrix of the columns.
    for &(name, setting) in
        row.2.iter().filter(|(_, setting)| rows > columns || !["gram", "newton-cholesky"].contains(setting))
    {
        let arguments = [
            setting,
            work,
            &format!("{penalty:e}"),
            &file.display().to_string(),
            &format!("{rows}"),
            &format!("{columns}"),
            layout,
        ];
        entries.push(Entry {
            name,
            setting,
            outcome: Program::Python("penalized.py").time(&arguments.map(String::from)),
        });
    }
    report.row(title, &entries, |ours, theirs| is_within(TOLERANCE, ours, theirs));
}

/// Fits that have no peer, but must not be far slower than their neighbours: the rows, the columns, the decades that the
/// columns' scales span either way, and the ridge.
pub const NEIGHBOURS: [(usize, usize, f64, f64); 4] =
    [(1000, 20_000, 1.0, 1e-2), (1000, 20_000, 3.0, 1e-2), (2200, 2000, 0.0, 0.0), (1900, 2000, 0.0, 0.0)];

pub fn time_neighbour((rows, columns, decades, l2): (usize, usize, f64, f64)) -> Timed {
    let data = Data::new(rows, columns, 1).expect("a temporary file can be written");
    let scale = |j: usize| 10f64.powf(decades * ((j % 101) as f64 / 50.0 - 1.0));
    let x = DMatrix::from_fn(rows, columns, |i, j| data.column_major[(i, j)] * scale(j));
    least(|| LinearRegression::new(&x, &data.targets).unwrap().ridge(l2).fit().unwrap(), joined)
}

fn growth(report: &mut Report, title: &str, x: &impl Features<f64>, y: [&DVector<f64>; 2]) {
    for (work, name, _) in [ROWS[0], ROWS[2], ROWS[3]] {
        let mut outcome = Err(String::new());
        let bytes = memory::peak(|| outcome = Ok(time(work, x, y).0));
        let title = format!("{title}, {name}, {} MB", bytes / 1_000_000);
        report.row(&title, &[Entry { name: "downhill", setting: "", outcome }], |_, _| true);
    }
}

pub fn run(report: &mut Report) {
    for shape @ (rows, columns, stride) in DENSE {
        let data = LazyCell::new(|| Data::new(rows, columns, stride).expect("a temporary file can be written"));
        for row in ROWS {
            let title = |layout: &str| format!("{}, {rows}x{columns}, {layout}", row.1);
            if report.selects(&title("row-major")) {
                let x = RowMajor::new(&data.row_major, columns);
                compare(report, &x, [&data.targets, &data.labels], data.file.path(), shape, (&title("row-major"), row));
            }
            if report.selects(&title("column-major")) {
                let x = &data.column_major;
                compare(
                    report,
                    x,
                    [&data.targets, &data.labels],
                    data.file.path(),
                    shape,
                    (&title("column-major"), row),
                );
            }
        }
    }
    let (rows, columns, stride) = SPARSE;
    let data = LazyCell::new(|| Documents::new(rows, columns, stride).expect("a temporary file can be written"));
    for row in ROWS {
        let title = format!("{}, {rows}x{columns}, sparse", row.1);
        if report.selects(&title) {
            compare(report, &data.matrix, [&data.targets, &data.labels], data.file.path(), SPARSE, (&title, row));
        }
    }
    for neighbour @ (rows, columns, decades, l2) in NEIGHBOURS {
        let title = format!("No-cliff, ridge {l2}, {rows}x{columns}, scales 1e±{decades}");
        if report.selects(&title) {
            report.row(
                &title,
                &[Entry { name: "downhill", setting: "", outcome: Ok(time_neighbour(neighbour)) }],
                |_, _| true,
            );
        }
    }
    for factor in [1, 10] {
        let title = format!("Growth, 1000x{}", 10_000 * factor);
        if report.selects(&title) {
            let data = Data::new(1000, 10_000 * factor, 100 * factor).expect("a temporary file can be written");
            growth(report, &title, &data.column_major, [&data.targets, &data.labels]);
        }
        let title = format!("Growth, documents, {rows}x{}", columns * factor);
        if report.selects(&title) {
            let data = Documents::new(rows, columns * factor, stride).expect("a temporary file can be written");
            growth(report, &title, &data.matrix, [&data.targets, &data.labels]);
        }
    }
}
