//! The same messy data, dense and sparse, on both sides of every size at which a fit changes its method.
//!
//! Empty columns change no optimum, so adding them moves the same problem across the thresholds.

#![cfg(feature = "sparse")]

use crate::robust::{Biweight, Hinge, Pinball};
use crate::support::*;
use downhill::nalgebra::{DMatrix, DVector};
use downhill::nalgebra_sparse::CsrMatrix;
use downhill::regression::{Features, Logistic, Poisson, Squared};
use downhill::{Error, Result, prelude::*};
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};

/// Beyond a lasso's factor of all columns, beyond a factor that is always cheap, and beyond any dense factor.
const WIDTHS: [usize; 3] = [1030, 2050, 8200];

pub struct Messy {
    x: DMatrix<f64>,
    scores: DVector<f64>,
    weights: DVector<f64>,
    offsets: DVector<f64>,
    factors: Vec<f64>,
    penalties: [f64; 2],
}

impl Messy {
    /// Columns in any units, with rare entries, timestamps, copies, near copies and a full set of dummies.
    pub fn new(seed: u64) -> Self {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
        let (rows, columns) = (random.random_range(12..90), random.random_range(2..22));
        let (mut x, mut scores) = (uniform(rows, columns, seed), noise(rows, seed) * 1.5);
        for j in 0..columns {
            let earlier = x.column(random.random_range(0..j.max(1))).into_owned();
            let (own, unit) = (x.column(j).into_owned(), 10f64.powi(random.random_range(-4..5)));
            scores += &own * random.random_range(-0.4..0.4);
            let column = match random.random_range(0..12) {
                _ if seed.is_multiple_of(3) && j < 3 => DVector::from_fn(rows, |i, _| f64::from(i % 3 == j)),
                0 => own.map(|entry| 1.6e9 + (1e6 * entry).round()),
                1 => earlier * 2.0,
                2 => &earlier + own * 1e-4 * earlier.variance().sqrt(),
                3..6 => own.map(|entry| if entry > 0.5 { entry * unit } else { 0.0 }),
                _ => own * unit,
            };
            x.set_column(j, &column);
        }
        let mut pick = |choices: &[f64]| choices[random.random_range(0..choices.len())];
        let penalties = [pick(&[0.0, 0.0, 1e-6, 1e-2]), pick(&[0.0, 0.0, 0.0, 1e-7, 1e-2])];
        let [weighted, offset, factored] = [(); 3].map(|()| pick(&[0.0, 0.0, 1.0]));
        Self {
            x,
            scores,
            weights: noise(rows, seed + 1).map(|draw| (1.0 + 1.2 * weighted * draw).max(0.0)),
            offsets: noise(rows, seed + 2) * offset,
            factors: (0..columns).map(|_| if factored > 0.0 { pick(&[0.0, 0.5, 1.0, 3.0]) } else { 1.0 }).collect(),
            penalties,
        }
    }

    pub fn describe(&self) -> String {
        format!("{:?} under {:?}, some columns free: {}", self.x.shape(), self.penalties, self.factors.contains(&0.0))
    }

    fn fit<L: Loss + Clone>(
        &self,
        x: &impl Features<f64>,
        width: usize,
        y: &DVector<f64>,
        loss: &L,
    ) -> Result<Fit<f64, L>> {
        let factors: Vec<f64> = (0..width).map(|j| self.factors[j % self.factors.len()]).collect();
        let model = LinearModel::with_loss(x, y, loss.clone())?.weights(&self.weights).offsets(&self.offsets);
        model.elastic_net(self.penalties[0], self.penalties[1]).penalty_factors(&factors).fit()
    }

    /// The largest subgradient, as a share of its terms, by plain loops.
    fn violation<L: Loss>(&self, y: &DVector<f64>, fit: &Fit<f64, L>) -> f64 {
        let ([l1, l2], w) = (self.penalties, fit.coefficients.rows(0, self.x.ncols()));
        let (scores, terms) = ((&self.x * w + &self.offsets).add_scalar(fit.intercept), self.x.abs() * w.abs());
        let slope =
            |i: usize, by: f64| self.weights[i] / self.weights.sum() * fit.loss.derivative(scores[i] + by, y[i]);
        let slopes = DVector::from_fn(y.len(), |i, _| slope(i, 0.0));
        // The coefficients are rounded, which moves each score by a few ε of its terms.
        let sizes = DVector::from_fn(y.len(), |i, _| {
            let moved = 1e-14 * (terms[i] + fit.intercept.abs() + 1.0);
            slopes[i].abs() + 1e8 * (slope(i, moved) - slope(i, -moved))
        });
        let of_column = |(j, column): (usize, downhill::nalgebra::DVectorView<f64>)| {
            let (slope, l1) = (column.dot(&slopes) + l2 * self.factors[j] * w[j], l1 * self.factors[j]);
            let excess = if w[j] == 0.0 { slope.abs() - l1 } else { (slope + l1 * w[j].signum()).abs() };
            // Where all of a column's rows are flat, the rounding of its coefficient is all that is left.
            excess / (column.abs().dot(&sizes) + 1e-4 * l2.sqrt())
        };
        self.x.column_iter().enumerate().map(of_column).fold(slopes.sum().abs() / sizes.sum(), f64::max)
    }

    /// Fits the data as they are, and sparse in `width` columns. `Err` says what is wrong.
    fn compare<L: Loss + Clone>(&self, width: usize, y: &DVector<f64>, loss: L, is_strict: bool) -> Result<(), String> {
        let (starts, indices, values) = CsrMatrix::from(&self.x).disassemble();
        let (columns, width) = (self.x.ncols(), width.max(self.x.ncols()));
        let sparse = CsrMatrix::try_from_csr_data(self.x.nrows(), width, starts, indices, values).unwrap();
        let fits = match (self.fit(&self.x, columns, y, &loss), self.fit(&sparse, width, y, &loss)) {
            (Ok(dense), Ok(sparse)) => [dense, sparse],
            (Err(Error::Unbounded(_)), Err(Error::Unbounded(_))) => return Ok(()),
            (Err(Error::InvalidInput(_)), Err(Error::InvalidInput(_))) => return Ok(()),
            (dense, sparse) => {
                return Err(format!("endings {:?} and {:?}", dense.map(|f| f.value), sparse.map(|f| f.value)));
            }
        };
        let violations = fits.each_ref().map(|fit| self.violation(y, fit));
        let effects = fits
            .each_ref()
            .map(|fit| DVector::from_fn(columns, |j, _| fit.coefficients[j] * self.x.column(j).variance().sqrt()));
        // A lasso may choose either of two copies, and a straight loss any point of a flat stretch.
        let is_unique =
            is_strict && self.penalties[0] == 0.0 && (self.penalties[1] == 0.0 || !self.factors.contains(&0.0));
        let distance = if is_unique { (&effects[0] - &effects[1]).amax() / (1.0 + effects[0].amax()) } else { 0.0 };
        let [a, b] = fits.each_ref().map(|fit| fit.value);
        let is_same = (a - b).abs() <= 1e-8 * a.abs() + 1e-13 && distance <= 1e-5;
        if is_same && violations.iter().all(|&violation| violation <= 1e-7) {
            return Ok(());
        }
        Err(format!("values {a:e} and {b:e}, distance {distance:.1e}, violations {violations:?}"))
    }

    /// [`compare`](Self::compare) for each loss.
    pub fn compare_all(&self, width: usize) -> [Result<(), String>; 4] {
        [
            self.compare(width, &self.scores, Squared, true),
            self.compare(width, &self.scores.map(|score| f64::from(score > 0.0)), Logistic, true),
            self.compare(width, &self.scores.map(|score| score.exp().floor()), Poisson, true),
            self.compare(width, &self.scores, Huber(0.3), false),
        ]
    }
}

#[test]
fn sparse_and_dense_fits_agree_on_both_sides_of_every_threshold() {
    for (seed, width) in (0..).zip([0; 4].into_iter().chain(WIDTHS)) {
        let messy = Messy::new(seed);
        let results = messy.compare_all(width);
        assert!(results.iter().all(Result::is_ok), "seed {seed}, {}: {results:?}", messy.describe());
    }
}

/// These data have a column and its double, beside two columns that are nearly equal.
#[test]
fn a_slight_ridge_shares_an_effect_between_copies_beside_near_copies() {
    let messy = Messy::new(1420);
    let w = messy.fit(&messy.x, 8, &messy.scores.map(|score| f64::from(score > 0.0)), &Logistic).unwrap().coefficients;
    assert_eq!(messy.x.column(3), messy.x.column(2) * 2.0);
    assert_close(&[w[3]], &[2.0 * w[2]], 1e-9);
}

#[test]
fn classes_that_separate_are_fitted_under_a_slight_penalty() {
    for messy in [5313, 11591, 18682].map(Messy::new) {
        let classes = messy.scores.map(|score| f64::from(score > 0.0));
        assert_eq!(messy.compare(0, &classes, Logistic, true), Ok(()), "{}", messy.describe());
    }
}

/// The least values are those of the linear programs, from SciPy 1.17's `linprog`.
#[test]
fn losses_with_kinks_reach_the_least_value_on_messy_data() {
    for (seed, least) in
        [(12, 0.0), (43, 0.0), (88, 0.33067597014178146), (231, 4.0 / 13.0), (385, 0.32789476069990775)]
    {
        let messy = Messy::new(seed);
        let fit = messy.fit(&messy.x, messy.x.ncols(), &messy.scores.map(f64::signum), &Hinge);
        assert_close(&[fit.unwrap().value], &[least], 1e-9);
    }
    let messy = Messy::new(185);
    let fit = messy.fit(&messy.x, messy.x.ncols(), &messy.scores.map(|score| (2.0 * score).round()), &Pinball(0.9));
    assert_close(&[fit.unwrap().value], &[0.15194854103825536], 1e-9);
}

#[derive(Clone, Debug)]
struct SquaredHinge;

impl Loss for SquaredHinge {
    fn value(&self, score: f64, target: f64) -> f64 {
        (1.0 - target * score).max(0.0).powi(2)
    }

    fn derivative(&self, score: f64, target: f64) -> f64 {
        -2.0 * target * (1.0 - target * score).max(0.0)
    }
}

/// The rows that these fits rest on are within 1e-10 of the margin.
/// The least values are from an active-set method with exact line searches, in Python's `decimal` at 90 digits.
#[test]
fn a_squared_hinge_under_a_slight_ridge_rests_on_the_right_rows() {
    for (seed, least) in [(1971, 2.433392935252599e-11), (3548, 1.2917598387752485e-11), (6453, 3.490609794651617e-11)]
    {
        let messy = Messy::new(seed);
        let fit = messy.fit(&messy.x, messy.x.ncols(), &messy.scores.map(f64::signum), &SquaredHinge);
        assert_close(&[fit.unwrap().value], &[least], 1e-9);
    }
}

/// Far along their dependent columns, rounding gives these data values below that of the minimum.
#[test]
fn rounding_does_not_pass_for_the_way_down_from_a_saddle() {
    for messy in [27, 93].map(Messy::new) {
        let fit = messy.fit(&messy.x, messy.x.ncols(), &messy.scores, &Biweight).unwrap();
        assert!(messy.violation(&messy.scores, &fit) < 1e-7 && fit.coefficients.amax() < 1e6, "{fit}");
    }
}
