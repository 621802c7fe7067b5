//! Residuals and their Jacobian at one point, summed up as the rows arrive.

use crate::error::{Result, require};
use crate::kernel::qr::{Factor, Tile};
use crate::kernel::sweep;
use crate::parameters::Scalar;
use alloc::vec::Vec;

/// A Jacobian of up to this many entries is kept whole, and is factored only if a direction asks for that.
const MOST_KEPT_ENTRIES: usize = 8192;
/// The rows that are summed up at once otherwise. A power of two would send all columns to the same cache sets.
const TILE_ROWS: usize = 136;
/// Up to this many variables a run's first evaluation is factored unasked, which costs less than repeating it.
const FEW_VARIABLES: usize = 64;
/// The relative error that rounding leaves in a column of the Jacobian and of its factor, in units in the last place.
const COLUMN_ULPS: f64 = 16.0;

/// How much an evaluation finds out. Each level includes those before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Detail {
    #[default]
    Nothing,
    Value,
    Gradient,
    /// The factor R of the Jacobian.
    Factor,
    /// A measured bound on the error of a differenced Jacobian.
    Accuracy,
}

/// Takes each residual rᵢ with its gradient; see [`Residuals`](super::Residuals).
///
/// It keeps Σ r², Jᵀr and the triangular factor of the Jacobian J, so its memory does not grow with the rows.
#[derive(Clone, Debug, Default)]
pub struct Linearization {
    point: Vec<f64>,
    detail: Detail,
    is_complete: bool,
    value: f64,
    gradient: Vec<f64>,
    factor: Factor,
    accuracy: f64,
    /// A column for the terms of the value, one for the residuals, and before those the Jacobian's.
    tile: Tile,
    /// The rows in the tile, and those that have left it.
    filled: usize,
    flushed: usize,
    wrong_length: Option<usize>,
    /// Whether a direction has asked for the next evaluation's factor.
    is_factor_wanted: bool,
}

impl Linearization {
    /// Adds the next residual and its gradient, which has an entry for each of the point's.
    #[inline(always)]
    pub fn push<T: Scalar>(&mut self, residual: T, gradient: &[T]) {
        let residual = residual.widen();
        self.push_term(residual * residual, residual, gradient);
    }

    /// Whether gradients are read. If not, [`push`](Self::push) takes any slice.
    #[inline(always)]
    pub fn needs_gradients(&self) -> bool {
        self.detail > Detail::Value
    }

    /// Adds a term of any loss, with the residual and gradient of a square that has its slope and curvature.
    #[inline(always)]
    pub(crate) fn push_term<T: Scalar>(&mut self, term: f64, residual: f64, gradient: &[T]) {
        if self.filled == self.tile.rows() {
            self.flush();
        }
        let (row, columns) = (self.filled, self.gradient.len());
        if gradient.len() == columns {
            gradient.iter().enumerate().for_each(|(j, slope)| self.tile.set(row, j, slope.widen()));
        } else if self.needs_gradients() {
            self.wrong_length = Some(gradient.len());
        }
        self.tile.set(row, columns, residual);
        self.tile.set(row, columns + 1, term);
        self.filled += 1;
    }

    /// Adds all `residuals`. Their Jacobian is stored by columns, and is read only if gradients are needed.
    pub(crate) fn push_all<T: Scalar, U: Scalar>(&mut self, residuals: &[T], jacobian: &[U]) {
        let (columns, mut first) = (self.gradient.len(), 0);
        for part in residuals.chunks(self.tile.rows()) {
            if self.filled > 0 {
                self.flush();
            }
            for j in 0..columns {
                let column = &jacobian[j * residuals.len() + first..][..part.len()];
                self.tile.column_mut(j).iter_mut().zip(column).for_each(|(out, slope)| *out = slope.widen());
            }
            self.tile.column_mut(columns).iter_mut().zip(part).for_each(|(out, r)| *out = r.widen());
            self.tile.column_mut(columns + 1).iter_mut().zip(part).for_each(|(out, r)| *out = r.widen() * r.widen());
            (self.filled, first) = (part.len(), first + part.len());
        }
    }

    /// What the next evaluation of a gradient in this many `variables` should find out.
    pub(crate) fn wanted_detail(&mut self, variables: usize) -> Detail {
        let is_first = self.detail == Detail::Nothing && variables <= FEW_VARIABLES;
        if core::mem::take(&mut self.is_factor_wanted) || is_first { Detail::Factor } else { Detail::Gradient }
    }

    /// Has the next evaluation of a gradient keep the factor.
    pub(crate) fn want_factor(&mut self, is_wanted: bool) {
        self.is_factor_wanted = is_wanted;
    }

    /// Starts an evaluation of `count` residuals at `x`.
    pub(crate) fn begin<T: Scalar>(&mut self, x: &[T], count: usize, detail: Detail) {
        let columns = if detail > Detail::Value { x.len() } else { 0 };
        let is_kept = count.saturating_mul(x.len()) <= MOST_KEPT_ENTRIES;
        self.point.clear();
        self.point.extend(x.iter().map(|entry| entry.widen()));
        self.gradient.clear();
        self.gradient.resize(columns, 0.0);
        self.tile.resize(if is_kept { count } else { count.min(TILE_ROWS) }, columns + 2);
        (self.detail, self.is_complete, self.wrong_length) = (detail, false, None);
        (self.value, self.accuracy, self.filled, self.flushed) = (0.0, COLUMN_ULPS * T::PRECISION, 0, 0);
    }

    /// Ends an evaluation that should have had `count` residuals. The last rows stay in the tile.
    pub(crate) fn finish(&mut self, count: usize) -> Result<()> {
        let (found, variables) = (self.flushed + self.filled, self.point.len());
        require!(found == count, "{found} residuals were pushed, but `count` promises {count}");
        let length = self.wrong_length.unwrap_or(variables);
        require!(length == variables, "the gradient of a residual has {length} entries, but the point has {variables}");
        self.add_tile();
        if self.flushed == 0 && self.detail == Detail::Gradient {
            self.detail = Detail::Factor;
        }
        self.is_complete = true;
        Ok(())
    }

    fn add_tile(&mut self) {
        let columns = self.gradient.len();
        self.tile.clear_from(self.filled);
        self.value += sweep([], [self.tile.column_mut(columns + 1)], |_, [term]| [term])[0];
        self.tile.add_products(columns, &mut self.gradient);
    }

    fn factor_tile(&mut self) {
        if self.flushed == 0 {
            self.factor.clear(self.gradient.len());
        }
        // An infinite slope, as that of √x on its bound, must not spoil the other columns.
        for j in (0..self.gradient.len()).filter(|&j| !self.gradient[j].is_finite()) {
            self.tile.column_mut(j).fill(0.0);
        }
        self.factor.absorb(&mut self.tile);
    }

    #[inline(never)]
    fn flush(&mut self) {
        self.add_tile();
        if self.detail >= Detail::Factor {
            self.factor_tile();
        }
        self.flushed += core::mem::take(&mut self.filled);
    }

    /// Notes that the columns of the Jacobian may be wrong by this share of their norms.
    pub(crate) fn note_error(&mut self, error: f64) {
        self.accuracy = self.accuracy.max(error);
    }

    pub(crate) fn detail(&self) -> Detail {
        self.detail
    }

    /// Whether the last evaluation was at `x`, and found out this much.
    pub(crate) fn holds<T: Scalar>(&self, x: &[T], detail: Detail) -> bool {
        self.is_complete && self.detail >= detail && x.iter().map(|entry| entry.widen()).eq(self.point.iter().copied())
    }

    pub(crate) fn point(&self) -> &[f64] {
        &self.point
    }

    pub(crate) fn value(&self) -> f64 {
        self.value
    }

    /// Jᵀr, which is half the value's gradient.
    pub(crate) fn gradient(&self) -> &[f64] {
        &self.gradient
    }

    /// The relative error of the Jacobian's columns.
    pub(crate) fn accuracy(&self) -> f64 {
        self.accuracy
    }

    /// R, with RᵀR = JᵀJ, of an evaluation that [`holds`](Self::holds) it.
    pub(crate) fn factor(&mut self) -> &Factor {
        if self.filled > 0 {
            self.factor_tile();
            self.flushed += core::mem::take(&mut self.filled);
        }
        &self.factor
    }
}
