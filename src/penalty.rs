//! Bounds and the L1 penalty, for every direction alike.
//!
//! Clipping or shrinking after an arbitrary direction converges to the wrong point. Instead the direction gets the
//! smallest subgradient, which is zero only at the optimum, and the step stays in the box where the penalty is linear.

mod passes;
mod terms;

pub(crate) use terms::PerEntry;

use crate::archive::Archive;
use crate::error::Result;
use crate::parameters::{Parameters, Scalar};
use alloc::{vec, vec::Vec};
use terms::Terms;

/// The caller's settings.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Penalty {
    pub(crate) bounds: Option<[PerEntry; 2]>,
    pub(crate) l1: Option<PerEntry>,
}

impl Penalty {
    /// Checks the settings against `x`, and moves `x` inside the bounds. `None` if there is no penalty.
    #[inline]
    pub(crate) fn start<P: Parameters>(&self, x: &mut P) -> Result<Option<ActiveSet<P>>> {
        if self.bounds.is_none() && self.l1.is_none() { Ok(None) } else { ActiveSet::new(self, x).map(Some) }
    }
}

/// The penalty as one run sees it, around its current point.
#[derive(Debug)]
pub(crate) struct ActiveSet<P: Parameters> {
    terms: Terms<P::Scalar>,
    /// The box in which the penalty is linear. It pins an entry that is optimal where it is.
    low: Vec<P::Scalar>,
    high: Vec<P::Scalar>,
    /// The smallest subgradient.
    reduced: P,
    free: Vec<bool>,
    /// The entries of `free` that changed since a direction last saw it.
    flipped: Vec<usize>,
}

/// What a move along a line did.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Move {
    /// The change in value that the gradient at the start predicts. It is not finite if the new point is not.
    pub(crate) predicted: f64,
    /// The L1 term at the new point, and how much it changed.
    pub(crate) penalty: f64,
    pub(crate) penalty_change: f64,
    pub(crate) bent: bool,
}

impl Move {
    /// A move without a penalty.
    #[inline]
    pub(crate) fn plain(predicted: f64) -> Self {
        Self { predicted, ..Self::default() }
    }
}

/// The first box, in which all entries are free and none has flipped.
#[inline(never)]
fn open_box<T: Scalar>((lower, upper): (&[T], &[T])) -> ([Vec<T>; 2], Vec<bool>, Vec<usize>) {
    ([lower.to_vec(), upper.to_vec()], vec![true; lower.len()], Vec::with_capacity(lower.len()))
}

impl<P: Parameters<Scalar = T>, T: Scalar> ActiveSet<P> {
    fn new(penalty: &Penalty, x: &mut P) -> Result<Self> {
        let terms = Terms::new(penalty.bounds.as_ref(), penalty.l1.as_ref(), x.entries_mut())?;
        let ([low, high], free, flipped) = open_box(terms.bounds());
        Ok(Self { terms, low, high, reduced: x.clone(), free, flipped })
    }

    pub(crate) fn bounds(&self) -> (&[T], &[T]) {
        self.terms.bounds()
    }

    /// The smallest subgradient.
    pub(crate) fn reduced_gradient(&self) -> &P {
        &self.reduced
    }

    /// Which entries may move.
    pub(crate) fn free(&self) -> &[bool] {
        &self.free
    }

    /// The entries of [`free`](Self::free) that changed since a direction last saw it.
    pub(crate) fn flipped(&self) -> &[usize] {
        &self.flipped
    }

    /// The box around `x` in which any penalty is linear, and the L1 term's slopes there, which it adds to `gradient`.
    /// An entry at zero gets the side on which the value rises less.
    pub(crate) fn linear_box(this: Option<&Self>, x: &[f64], gradient: &mut [f64]) -> ([Vec<f64>; 2], Vec<f64>) {
        Terms::linear_box(this.map(|this| &this.terms), x, gradient)
    }

    /// Saves or loads the set around `x`. Returns whether the saved bounds and weights are these, as far as is known.
    pub(crate) fn record(&mut self, x: &[T], gradient: &[T], archive: &mut Archive) -> bool {
        let own = self.terms.checksum();
        let (mut saved, mut is_flipped) = ([own], vec![false; x.len()]);
        self.flipped.iter().for_each(|&i| is_flipped[i] = true);
        archive.flags("penalty.flipped", &mut is_flipped);
        archive.words("penalty.checksum", &mut saved);
        if archive.is_loading() {
            self.reduce(x, gradient);
            self.flipped.clear();
            self.flipped.extend((0..x.len()).filter(|&i| is_flipped[i]));
        }
        saved == [own] || saved == [0]
    }

    pub(crate) fn contains(&self, x: &[T]) -> bool {
        self.terms.contains(x)
    }

    /// Moves `x` inside the bounds.
    pub(crate) fn confine(&self, x: &mut [T]) {
        self.terms.confine(x);
    }

    /// The L1 term.
    pub(crate) fn penalty(&self, x: &[T]) -> f64 {
        self.terms.penalty(x)
    }

    /// See [`Terms::mask_active_bounds`].
    pub(crate) fn mask_active_bounds(&self, x: &[T], gradient: &mut [T]) -> f64 {
        self.terms.mask_active_bounds(x, gradient)
    }

    /// Centres the set on `x`, and returns the norm of the smallest subgradient.
    #[inline(never)]
    pub(crate) fn reduce(&mut self, x: &[T], gradient: &[T]) -> f64 {
        let outputs = [self.reduced.entries_mut(), &mut self.low, &mut self.high];
        let ((lower, upper), weights) = (self.terms.bounds(), self.terms.weights());
        let reduce = if self.terms.has_l1() { passes::reduce::<T, true> } else { passes::reduce::<T, false> };
        let norm = reduce(outputs, [x, gradient, lower, upper, weights]);
        passes::free_open(&mut self.free, &mut self.flipped, &self.low, &self.high);
        norm
    }

    /// Zeroes the entries of `direction` that the box stops at once.
    pub(crate) fn restrict(&self, x: &[T], direction: &mut [T]) {
        passes::restrict(direction, [x, &self.low, &self.high]);
    }

    /// Pins the free entries that `direction` pushes straight out of the box. Returns whether there were any.
    pub(crate) fn pin_blocked(&mut self, x: &[T], direction: &[T]) -> bool {
        passes::list_blocked(&mut self.flipped, [x, direction, &self.low, &self.high]);
        for &i in &self.flipped {
            (self.low[i], self.high[i], self.reduced.entries_mut()[i], self.free[i]) = (x[i], x[i], T::zero(), false);
        }
        !self.flipped.is_empty()
    }

    /// A size just past that at which the box first stops an entry.
    pub(crate) fn first_bend(&self, x: &[T], direction: &[T]) -> f64 {
        passes::first_bend([x, direction, &self.low, &self.high])
    }

    /// `to = clip(from + size·direction)`.
    pub(crate) fn advance(&self, to: &mut [T], from: &[T], size: T, direction: &[T]) -> Move {
        let inputs = [from, direction, self.reduced.entries(), &self.low, &self.high, self.terms.weights()];
        let advance = if self.terms.has_l1() { passes::advance::<T, true> } else { passes::advance::<T, false> };
        let [predicted, penalty, penalty_change, stopped] = advance(to, size, inputs);
        Move { predicted, penalty, penalty_change, bent: stopped > 0.0 }
    }
}
