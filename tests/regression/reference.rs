//! Problems with certified or high-precision answers, in the folder that `DOWNHILL_REFERENCE_DIR` names.
//!
//! `nist-linear/*.dat` are the linear least-squares files of NIST's Statistical Reference Datasets.

use crate::support::*;
use downhill::nalgebra::{DMatrix, DVector};
use downhill::prelude::*;
use rand::{SeedableRng, rngs::Xoshiro256PlusPlus, seq::SliceRandom};
use serde_json::Value;

fn read(name: &str) -> String {
    let folder = std::env::var("DOWNHILL_REFERENCE_DIR").expect("DOWNHILL_REFERENCE_DIR names the reference folder");
    std::fs::read_to_string(format!("{folder}/{name}")).unwrap_or_else(|error| panic!("{name}: {error}"))
}

/// The correct digits of the worst entry, up to the 15 that are certified.
fn digits(found: &[f64], expected: &[f64]) -> f64 {
    assert_eq!(found.len(), expected.len());
    let error = |(a, b): (&f64, &f64)| (a - b).abs() / if *b == 0.0 { 1.0 } else { b.abs() };
    -found.iter().zip(expected).map(error).fold(1e-15, f64::max).log10()
}

struct Certified {
    /// The target, and then the columns.
    rows: Vec<Vec<f64>>,
    has_intercept: bool,
    parameters: Vec<f64>,
    errors: Vec<f64>,
}

fn nist(name: &str) -> Certified {
    let text = read(&format!("nist-linear/{name}.dat"));
    let numbers = |line: &str| line.split_whitespace().filter_map(|word| word.parse().ok()).collect::<Vec<f64>>();
    let certified = text.lines().take(60).filter(|line| line.trim_start().starts_with('B')).map(numbers);
    let (parameters, errors): (Vec<f64>, Vec<f64>) = certified.filter(|n| n.len() == 2).map(|n| (n[0], n[1])).unzip();
    let has_intercept = !name.starts_with("NoInt");
    let degree = parameters.len() - usize::from(has_intercept);
    // A file with one column of data is a polynomial in it.
    let expand = |row: Vec<f64>| match row[..] {
        [y, x] => [y].into_iter().chain((1..=degree).map(|k| x.powf(k as f64))).collect(),
        _ => row,
    };
    let rows = text.lines().skip(60).map(numbers).filter(|row| !row.is_empty()).map(expand).collect();
    Certified { rows, has_intercept, parameters, errors }
}

/// Each ceiling is the digits that the exact solution keeps once the data are rounded to `f64`.
#[test]
#[ignore = "needs NIST's files in DOWNHILL_REFERENCE_DIR"]
fn nist_problems_reach_their_ceilings_in_any_row_order() {
    for (name, ceiling, error_digits) in [
        ("Norris", 14.1, 13.0),
        ("Pontius", 13.5, 13.0),
        ("NoInt1", 14.7, 14.0),
        ("NoInt2", 15.0, 14.0),
        ("Filip", 7.7, 6.5),
        ("Longley", 14.6, 13.0),
        ("Wampler1", 15.0, 14.0),
        ("Wampler2", 13.2, 13.0),
        ("Wampler3", 15.0, 12.0),
        ("Wampler4", 15.0, 12.0),
        ("Wampler5", 15.0, 12.0),
    ] {
        let Certified { mut rows, has_intercept, parameters, errors } = nist(name);
        let mut worst = [f64::INFINITY; 2];
        for seed in 0..20 {
            let x = DMatrix::from_fn(rows.len(), rows[0].len() - 1, |i, j| rows[i][j + 1]);
            let y: Vec<f64> = rows.iter().map(|row| row[0]).collect();
            let model = LinearRegression::new(&x, &y).unwrap();
            let model = if has_intercept { model } else { model.without_intercept() };
            let fit = model.fit().unwrap();
            assert_eq!(fit.rank(), Some(x.ncols()), "{name}");
            worst[0] = worst[0].min(digits(&line(&fit)[usize::from(!has_intercept)..], &parameters));
            worst[1] = worst[1].min(digits(model.standard_errors(&fit).unwrap().as_slice(), &errors));
            rows.shuffle(&mut Xoshiro256PlusPlus::seed_from_u64(seed));
        }
        println!("{name:9} coefficients {:4.1}, standard errors {:4.1}", worst[0], worst[1]);
        assert!(worst[0] >= ceiling - 0.2 && worst[1] >= error_digits, "{name}: {worst:?}");
    }
}

pub struct Real(Value);

impl Real {
    pub fn read(name: &str) -> Self {
        Self(serde_json::from_str(&read(&format!("real/{name}.json"))).unwrap())
    }

    fn number(&self, key: &str) -> f64 {
        self.0[key].as_f64().unwrap()
    }

    fn list(&self, key: &str) -> Vec<f64> {
        serde_json::from_value(self.0[key].clone()).unwrap()
    }

    pub fn samples(&self, prefix: &str) -> (DMatrix<f64>, Vec<f64>) {
        let rows: Vec<Vec<f64>> = serde_json::from_value(self.0[format!("{prefix}x")].clone()).unwrap();
        (DMatrix::from_fn(rows.len(), rows[0].len(), |i, j| rows[i][j]), self.list(&format!("{prefix}y")))
    }

    fn line(&self) -> Vec<f64> {
        [vec![self.number("intercept_value")], self.list("coefficients")].concat()
    }
}

#[test]
#[ignore = "needs the real data sets in DOWNHILL_REFERENCE_DIR"]
fn real_data_sets_match_their_high_precision_answers() {
    for name in ["diabetes", "randhie", "sine", "breast_cancer", "anes96"] {
        let real = Real::read(name);
        let (x, y) = real.samples("");
        let (found, needed) = match real.0["l2"].as_f64() {
            None => (line(&LinearRegression::new(&x, &y).unwrap().fit().unwrap()), 14.0),
            Some(l2) => (line(&LogisticRegression::new(&x, &y).unwrap().ridge(l2).fit().unwrap()), 10.0),
        };
        println!("{name:14} {:4.1}", digits(&found, &real.line()));
        assert!(digits(&found, &real.line()) >= needed, "{name}");
    }
}

#[test]
#[ignore = "needs sine.json in DOWNHILL_REFERENCE_DIR"]
fn one_epoch_repeats_a_published_tensorflow_run() {
    let real = Real::read("sine");
    let ((x, y), (test_x, test_y)) = (real.samples(""), real.samples("test_"));
    let (model, start) =
        (LinearRegression::new(&x, &y).unwrap(), DVector::from_vec(vec![real.number("b0"), real.number("w0")]));
    let sgd = GradientDescent::sgd(0.4f32.into()).batch(MiniBatch::new(1).in_order()).stop(MaxEpochs(1));
    let point = sgd.minimize(&model, start.clone()).unwrap().x;
    assert_close(point.as_slice(), &[-2.20276962, 10.49069343], 1e-9);
    assert_close(&[LinearRegression::new(&test_x, &test_y).unwrap().value(&point)], &[1.259932334050175], 1e-13);
    assert_close(GradientDescent::new().minimize(&model, start).unwrap().x.as_slice(), &real.line(), 1e-10);
}
