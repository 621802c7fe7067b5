//! The diagonal matrix H₀ that L-BFGS starts each direction from.

use crate::archive::Archive;
use crate::error::fault;
use crate::kernel::history::{History, Tile};
use crate::kernel::{sweep, vector};
use crate::magnitude::Magnitudes;
use crate::parameters::Scalar;
use alloc::vec::Vec;
use core::ops::Range;

/// The share of each update that is taken. The whole of it chases the coupling between variables, and costs a fifth more
/// evaluations on Rosenbrock's function.
const DAMPING: f64 = 0.5;

/// H₀ = γ / b, entry by entry.
#[derive(Debug)]
pub(super) struct Diagonal<T> {
    gamma: f64,
    /// b, or nothing while that is all ones.
    curvatures: Vec<T>,
    length: usize,
    /// Whether γ has the scale of the problem.
    is_scaled: bool,
}

impl<T: Scalar> Diagonal<T> {
    pub(super) fn new(length: usize) -> Self {
        Self { gamma: 1.0, curvatures: Vec::with_capacity(length), length, is_scaled: false }
    }

    /// Back to the identity, or to this multiple of it.
    pub(super) fn reset(&mut self, scale: Option<f64>) {
        (self.gamma, self.is_scaled) = (scale.unwrap_or(1.0), scale.is_some());
        self.curvatures.clear();
    }

    pub(super) fn is_scaled(&self) -> bool {
        self.is_scaled
    }

    /// Before any step has shown a scale: follows the squared sizes of `x`, if given, and keeps the direction in range.
    pub(super) fn guess(&mut self, x: Option<&[T]>, gradient: &[T], gradient_norm: f64) {
        self.gamma = 1.0 / gradient_norm;
        let Some(x) = x else { return };
        let magnitudes = Magnitudes::confirmed(x, gradient);
        self.curvatures.clear();
        if !magnitudes.is_uniform() {
            self.curvatures
                .extend(x.iter().map(|&x| magnitudes.relative(x)).map(|size| T::narrow(1.0 / (size * size))));
        }
    }

    /// Multiplies H₀ by `factor`, unless that is of no use.
    pub(super) fn rescale(&mut self, factor: f64) {
        if factor > 0.0 && T::narrow(self.gamma * factor).is_normal() {
            (self.gamma, self.is_scaled) = (self.gamma * factor, true);
        }
    }

    /// `v ← -H₀v`, for this `run` of entries.
    pub(super) fn negated_product(&self, run: Range<usize>, v: &mut [T]) {
        let factor = T::narrow(-self.gamma);
        let Some(curvatures) = self.curvatures.get(run) else { return vector::scale(v, factor) };
        sweep([v], [curvatures], move |[v], [b]| {
            *v = factor * *v / b;
            []
        });
    }

    /// s·y and y·H₀y, over this `run` of entries.
    pub(super) fn products(&self, run: Range<usize>, s: &[T], y: &[T]) -> [f64; 2] {
        let gamma = T::narrow(self.gamma);
        match self.curvatures.get(run) {
            Some(curvatures) => sweep([], [s, y, curvatures], move |_, [s, y, b]| [s * y, y * (gamma * y / b)]),
            None => sweep([], [s, y], move |_, [s, y]| [s * y, y * (gamma * y)]),
        }
    }

    /// Gives each entry a number of its own, as [`squares`](Self::squares) and [`learn`](Self::learn) need.
    pub(super) fn spell_out(&mut self) {
        self.curvatures.resize(self.length, T::one());
    }

    /// y·H₀y and s·H₀⁻¹s, over this `run` of entries.
    pub(super) fn squares(&self, run: Range<usize>, s: &[T], y: &[T], is_penalized: bool) -> [f64; 2] {
        let terms = Terms::new(self.gamma, is_penalized);
        sweep([], [s, y, &self.curvatures[run]], move |_, [s, y, b]| {
            let y = terms.counted(s, y);
            [y * (terms.gamma * y / b), terms.of_s(s, b)]
        })
    }

    /// Moves towards the diagonal of the BFGS update by the pair at `row`, given its s·y and its [`squares`](Self::squares).
    /// Gilbert and Lemaréchal, *Some numerical experiments with variable-storage quasi-Newton algorithms*, 1989.
    pub(super) fn learn(&mut self, history: &mut History<T>, row: usize, sums: [f64; 3], is_penalized: bool) {
        let [sy, y_squares, s_squares] = sums;
        let factors = [y_squares / sy / self.gamma, DAMPING / y_squares, DAMPING / s_squares].map(T::narrow);
        if !factors.iter().all(|factor| factor.is_normal() && *factor > T::zero()) {
            return;
        }
        let (terms, [level, per_y, per_s]) = (Terms::new(self.gamma, is_penalized), factors);
        history.pass(&mut self.curvatures, 4, &|Tile { rows, .. }, curvatures| {
            sweep([curvatures], [rows.get(row), rows.get(row + 1)], move |[b], [s, y]| {
                let y = terms.counted(s, y);
                let updated = *b * (T::one() - per_s * terms.of_s(s, *b)) + (per_y * y) * (terms.gamma * y);
                *b = (level * updated).max(T::min_positive_value()).min(num_traits::Float::max_value());
                []
            });
        });
        (self.gamma, self.is_scaled) = (1.0, true);
    }

    pub(super) fn record(&mut self, archive: &mut Archive) {
        let mut gamma = if self.is_scaled { self.gamma } else { 0.0 };
        archive.float("lbfgs.gamma", &mut gamma);
        (self.gamma, self.is_scaled) = if gamma > 0.0 { (gamma, true) } else { (self.gamma, false) };
        archive.list("lbfgs.diagonal", &mut self.curvatures);
        if ![0, self.length].contains(&self.curvatures.len()) {
            archive
                .refuse(fault!(InvalidInput, "the checkpoint is truncated or of another size: see `lbfgs.diagonal`"));
        }
    }
}

/// What one entry's terms in y·H₀y and s·H₀⁻¹s are made with.
#[derive(Clone, Copy)]
struct Terms<T> {
    gamma: T,
    inverse: T,
    /// The s of an entry that a penalty has held: 0, or without a penalty NaN, which equals nothing.
    held: T,
}

impl<T: Scalar> Terms<T> {
    fn new(gamma: f64, is_penalized: bool) -> Self {
        let [gamma, inverse, held] = [gamma, 1.0 / gamma, if is_penalized { 0.0 } else { f64::NAN }].map(T::narrow);
        Self { gamma, inverse, held }
    }

    /// y, or 0 for an entry that was held.
    #[inline(always)]
    fn counted(self, s: T, y: T) -> T {
        if s == self.held { T::zero() } else { y }
    }

    #[inline(always)]
    fn of_s(self, s: T, b: T) -> T {
        s * (self.inverse * s * b)
    }
}
