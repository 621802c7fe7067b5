//! Holding samples out.

use super::data::Values;
use crate::error::{Result, require};
use crate::parameters::Scalar;
use alloc::vec::Vec;
use nalgebra::{DMatrix, DVector, Dim, Matrix, RawStorage};
use rand::{SeedableRng, rngs::Xoshiro256PlusPlus, seq::SliceRandom};

/// Samples to fit, and samples to judge the fit by; see [`train_test_split`]. Both keep the order of the rows.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Split<T: Scalar = f64> {
    /// The rows to fit.
    pub train_x: DMatrix<T>,
    /// Their targets.
    pub train_y: DVector<T>,
    /// The rows that are held out.
    pub test_x: DMatrix<T>,
    /// Their targets.
    pub test_y: DVector<T>,
    /// Which rows of the data are held out, to split their weights or names alike.
    pub test_rows: Vec<usize>,
}

/// Holds out a random `test_share` of the rows, rounded to a whole number, and copies both parts.
/// A seed gives the same split on every platform.
///
/// ```
/// use downhill::{nalgebra::DMatrix, prelude::*};
///
/// let x = DMatrix::from_fn(10, 1, |i, _| i as f64);
/// let split = train_test_split(&x, &x.column(0).add_scalar(5.0), 0.3, 7)?;
/// let fit = LinearRegression::new(&split.train_x, &split.train_y)?.fit()?;
/// assert!(split.test_y.len() == 3 && fit.mse(&split.test_x, &split.test_y)? < 1e-24);
/// # Ok::<(), downhill::Error>(())
/// ```
///
/// # Errors
/// `InvalidInput` if there is not one target for each row, or if either part would be empty.
pub fn train_test_split<T: Scalar, R: Dim, C: Dim>(
    x: &Matrix<T, R, C, impl RawStorage<T, R, C>>,
    y: &(impl Values<T> + ?Sized),
    test_share: f64,
    seed: u64,
) -> Result<Split<T>> {
    let (y, rows) = (y.to_values(), x.nrows());
    require!(y.len() == rows, "the data have {rows} rows, but there are {} targets", y.len());
    let held = (test_share * rows as f64).round();
    require!(held >= 1.0 && held < rows as f64, "a test share of {test_share} leaves one part of {rows} rows empty");
    let mut train_rows: Vec<usize> = (0..rows).collect();
    train_rows.shuffle(&mut Xoshiro256PlusPlus::seed_from_u64(seed));
    let mut test_rows = train_rows.split_off(rows - held as usize);
    let [(train_x, train_y), (test_x, test_y)] = [&mut train_rows, &mut test_rows].map(|rows| {
        rows.sort_unstable();
        let part = DMatrix::from_fn(rows.len(), x.ncols(), |i, j| x[(rows[i], j)]);
        (part, DVector::from_fn(rows.len(), |i, _| y[rows[i]]))
    });
    Ok(Split { train_x, train_y, test_x, test_y, test_rows })
}
