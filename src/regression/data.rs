//! What can serve as data, and how it is borrowed.

use crate::error::{Error, Result, fault, require};
use crate::kernel::data::{Dense, Rows};
use crate::parameters::{Scalar, first_non_finite};
use alloc::{borrow::Cow, vec::Vec};
use nalgebra::{Dim, Dyn, Matrix, RawStorage, U1};

/// A data matrix, with a row for each sample and a column for each feature:
///
/// - any nalgebra matrix or view;
/// - a [`RowMajor`] slice;
/// - with the feature `ndarray`, any two-dimensional array, view or `ArrayRef`;
/// - with the feature `sparse`, a `CsrMatrix`.
///
/// It is borrowed, unless neither its rows nor its columns are contiguous. Other types cannot implement this trait.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a data matrix of `{T}`",
    note = "use a nalgebra matrix, `RowMajor::new(&flat, columns)`, or enable the feature `ndarray` or `sparse`"
)]
pub trait Features<T: Scalar> {
    #[doc(hidden)]
    fn table(&self) -> Result<Table<'_, T>>;
}

/// One number for each sample: a slice, an array, a `Vec`, a nalgebra column vector or view, or (with the feature
/// `ndarray`) a one-dimensional array, view or `ArrayRef`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a vector of `{T}`",
    note = "targets have the scalar of the data matrix; use a slice, a `Vec` or a nalgebra column vector"
)]
pub trait Values<T: Scalar> {
    /// The numbers, borrowed if they are contiguous.
    fn to_values(&self) -> Cow<'_, [T]>;
}

/// A slice as a matrix that is stored row after row.
///
/// ```
/// use downhill::prelude::*;
///
/// let fit = LinearRegression::from_rows(&[0.0_f64, 1.0, 2.0], 1, &[1.0, 3.0, 5.0])?.fit()?;
/// assert!((fit.predict(&RowMajor::new(&[10.0], 1))?[0] - 21.0).abs() < 1e-12);
/// # Ok::<(), downhill::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RowMajor<'a, T> {
    flat: &'a [T],
    columns: usize,
}

impl<'a, T: Scalar> RowMajor<'a, T> {
    /// Rows of `columns` entries. The length is checked where the matrix is used.
    pub fn new(flat: &'a [T], columns: usize) -> Self {
        Self { flat, columns }
    }

    pub(super) fn into_table(self) -> Result<Table<'a, T>> {
        let (length, columns) = (self.flat.len(), self.columns);
        require!(columns > 0, "the data have no columns");
        require!(
            length.is_multiple_of(columns),
            "{length} entries are not a whole number of rows of {columns} columns"
        );
        Ok(Dense::flat(length / columns, columns, true, self.flat).into())
    }
}

/// Borrowed data of any layout. A trait object in its place would keep the data borrowed until the model is dropped.
#[derive(Clone, Debug)]
pub struct Table<'a, T: Scalar>(Layout<'a, T>);

#[derive(Clone, Debug)]
enum Layout<'a, T: Scalar> {
    Dense(Dense<'a, T>),
    #[cfg(feature = "sparse")]
    Sparse(crate::kernel::data::Sparse<'a, T>),
}

impl<'a, T: Scalar> From<Dense<'a, T>> for Table<'a, T> {
    fn from(dense: Dense<'a, T>) -> Self {
        Self(Layout::Dense(dense))
    }
}

impl<'a, T: Scalar> Table<'a, T> {
    pub(super) fn rows(&self) -> &dyn Rows {
        match &self.0 {
            Layout::Dense(dense) => dense,
            #[cfg(feature = "sparse")]
            Layout::Sparse(sparse) => sparse,
        }
    }

    #[inline(always)]
    pub(super) fn dense(&self) -> Option<&Dense<'a, T>> {
        match &self.0 {
            Layout::Dense(dense) => Some(dense),
            #[cfg(feature = "sparse")]
            Layout::Sparse(_) => None,
        }
    }
}

/// Why sums over `x` are not finite.
pub(super) fn explain_non_finite(x: &dyn Rows) -> Error {
    match x.find_non_finite() {
        Some((row, column, entry)) => {
            fault!(InvalidInput, "the data hold {entry} at row {row}, column {column}; drop that row or fill it in")
        }
        None => fault!(InvalidInput, "the data are so large that their sums overflow; rescale them"),
    }
}

/// Refuses targets that are not one finite number for each of `rows` rows, or that `check` refuses.
pub(super) fn require_targets<T: Scalar>(
    targets: &[T],
    rows: usize,
    check: impl Fn(f64) -> Result<(), &'static str>,
) -> Result<()> {
    require!(rows > 0, "the data have no rows");
    require!(targets.len() == rows, "the data have {rows} rows, but there are {} targets", targets.len());
    // Without an early exit this loop vectorizes.
    if targets.iter().fold(true, |is_fine, y| is_fine & y.is_finite() & check(y.widen()).is_ok()) {
        return Ok(());
    }
    if let Some((row, target)) = first_non_finite(targets) {
        return Err(fault!(InvalidInput, "the target of row {row} is {target}; drop that row or fill it in"));
    }
    targets.iter().enumerate().try_for_each(|(row, target)| {
        check(target.widen())
            .map_err(|needed| fault!(InvalidInput, "the target of row {row} is {target}, but must be {needed}"))
    })
}

/// Refuses offsets that are not one finite number for each of `rows` rows.
pub(super) fn require_offsets(offsets: &[f64], rows: usize) -> Result<()> {
    require!(offsets.len() == rows, "the data have {rows} rows, but there are {} offsets", offsets.len());
    match first_non_finite(offsets) {
        Some((row, offset)) => {
            Err(fault!(InvalidInput, "the offset of row {row} is {offset}; drop that row or fill it in"))
        }
        None => Ok(()),
    }
}

/// Refuses `values` of this `name` that are not one finite number with the given `sign` for each of `count` rows or
/// columns, which `unit` names.
pub(super) fn require_each(name: &str, values: &[f64], sign: Sign, (count, unit): (usize, &str)) -> Result<()> {
    require!(values.len() == count, "the data have {count} {unit}s, but there are {} {name}s", values.len());
    let (least, rule) = match sign {
        Sign::NonNegative => (0.0, "at least 0"),
        Sign::Positive => (0_f64.next_up(), "positive"),
    };
    match values.iter().position(|value| !(least..f64::INFINITY).contains(value)) {
        Some(i) => {
            Err(fault!(InvalidInput, "the {name} of {unit} {i} is {}, but must be finite and {rule}", values[i]))
        }
        None => Ok(()),
    }
}

#[derive(Clone, Copy)]
pub(super) enum Sign {
    NonNegative,
    Positive,
}

/// `values` in `f64`.
pub(super) fn widened_values<T: Scalar>(values: &(impl Values<T> + ?Sized)) -> Vec<f64> {
    values.to_values().iter().map(|value| value.widen()).collect()
}

impl<T: Scalar> Features<T> for RowMajor<'_, T> {
    fn table(&self) -> Result<Table<'_, T>> {
        self.into_table()
    }
}

impl<T: Scalar, X: Features<T> + ?Sized> Features<T> for &X {
    fn table(&self) -> Result<Table<'_, T>> {
        (**self).table()
    }
}

impl<T: Scalar, Y: Values<T> + ?Sized> Values<T> for &Y {
    fn to_values(&self) -> Cow<'_, [T]> {
        (**self).to_values()
    }
}

macro_rules! slice_values {
    ($($slice:ty $(, const $length:ident)?;)+) => {$(
        impl<T: Scalar $(, const $length: usize)?> Values<T> for $slice {
            fn to_values(&self) -> Cow<'_, [T]> {
                Cow::Borrowed(&self[..])
            }
        }
    )+};
}
slice_values! { [T]; Vec<T>; [T; N], const N; }

/// The distance between the rows of a nalgebra matrix. Only its type says whether a column is a slice.
pub trait RowStride: Dim {
    fn column<T, R: Dim, C: Dim, S>(x: &Matrix<T, R, C, S>, j: usize) -> Option<&[T]>
    where
        S: RawStorage<T, R, C, RStride = Self>;
}

impl RowStride for U1 {
    fn column<T, R: Dim, C: Dim, S>(x: &Matrix<T, R, C, S>, j: usize) -> Option<&[T]>
    where
        S: RawStorage<T, R, C, RStride = Self>,
    {
        Some(x.column(j).data.into_slice())
    }
}

impl RowStride for Dyn {
    fn column<T, R: Dim, C: Dim, S>(_: &Matrix<T, R, C, S>, _: usize) -> Option<&[T]>
    where
        S: RawStorage<T, R, C, RStride = Self>,
    {
        None
    }
}

impl<T: Scalar, R: Dim, C: Dim, S: RawStorage<T, R, C, RStride: RowStride>> Features<T> for Matrix<T, R, C, S> {
    fn table(&self) -> Result<Table<'_, T>> {
        let (rows, columns) = self.shape();
        Ok(Table::from(match (0..columns).map(|j| S::RStride::column(self, j)).collect() {
            Some(listed) => Dense::listed(rows, columns, false, listed),
            None => Dense::flat(rows, columns, false, self.iter().copied().collect::<Vec<T>>()),
        }))
    }
}

impl<T: Scalar, R: Dim, S: RawStorage<T, R, U1, RStride: RowStride>> Values<T> for Matrix<T, R, U1, S> {
    fn to_values(&self) -> Cow<'_, [T]> {
        S::RStride::column(self, 0).map_or_else(|| self.iter().copied().collect(), Cow::Borrowed)
    }
}

#[cfg(feature = "sparse")]
impl<T: Scalar> Features<T> for nalgebra_sparse::CsrMatrix<T> {
    fn table(&self) -> Result<Table<'_, T>> {
        Ok(Table(Layout::Sparse(crate::kernel::data::Sparse::new(Cow::Borrowed(self)))))
    }
}

#[cfg(feature = "ndarray")]
impl<T: Scalar, S: ndarray::Data<Elem = T>> Features<T> for ndarray::ArrayBase<S, ndarray::Ix2> {
    fn table(&self) -> Result<Table<'_, T>> {
        (**self).table()
    }
}

#[cfg(feature = "ndarray")]
impl<T: Scalar> Features<T> for ndarray::ArrayRef2<T> {
    fn table(&self) -> Result<Table<'_, T>> {
        let (rows, columns) = self.dim();
        // A single column is a slice in both layouts, and is read faster as a column.
        if let Some(flat) = self.as_slice() {
            return Ok(Dense::flat(rows, columns, columns > 1, flat).into());
        }
        let lines = |axis| self.axis_iter(ndarray::Axis(axis)).map(|line| line.to_slice()).collect::<Option<Vec<_>>>();
        Ok(Table::from(match lines(1).map(|listed| (false, listed)).or_else(|| Some((true, lines(0)?))) {
            Some((by_rows, listed)) => Dense::listed(rows, columns, by_rows, listed),
            None => Dense::flat(rows, columns, true, self.iter().copied().collect::<Vec<T>>()),
        }))
    }
}

#[cfg(feature = "ndarray")]
impl<T: Scalar, S: ndarray::Data<Elem = T>> Values<T> for ndarray::ArrayBase<S, ndarray::Ix1> {
    fn to_values(&self) -> Cow<'_, [T]> {
        (**self).to_values()
    }
}

#[cfg(feature = "ndarray")]
impl<T: Scalar> Values<T> for ndarray::ArrayRef1<T> {
    fn to_values(&self) -> Cow<'_, [T]> {
        self.as_slice().map_or_else(|| self.iter().copied().collect(), Cow::Borrowed)
    }
}
