//! The line that a step rule sees.

use crate::error::Interrupt;
use crate::objective::Quadratic;

/// The objective along one line: φ(α) = f(clip(x + αd)), penalty included, always to be minimized.
///
/// It counts evaluations, and keeps the last and the lowest trial, so that taking either costs nothing more.
pub trait Path<F: ?Sized> {
    /// The number of steps taken so far.
    fn iteration(&self) -> usize;

    /// Under mini-batches, where φ is that of one batch, the number of epochs completed. `None` under full batch.
    fn epoch(&self) -> Option<usize> {
        None
    }

    /// The batch's [`weight`](crate::batch::Batch::weight).
    fn batch_weight(&self) -> f64 {
        1.0
    }

    /// The direction's [`momentum`](crate::direction::Direction::momentum).
    fn momentum(&self) -> f64 {
        0.0
    }

    /// φ(0).
    fn value(&self) -> f64;

    /// A size worth trying first: 1 for a direction of Newton's length; otherwise the best size on the last line;
    /// at first, a size that moves each variable by a fraction of its own magnitude.
    fn suggestion(&self) -> f64;

    /// Evaluates φ at `size`. `None` means that the step is too short to move `x`, or does not point downhill.
    fn trial(&mut self, size: f64) -> Result<Option<Trial>, Interrupt>;

    /// The minimizer -φ′(0) / φ″ of a quadratic, at the cost of one evaluation.
    fn exact(&mut self) -> Result<f64, Interrupt>
    where
        F: Quadratic;
}

/// One evaluation on a [`Path`].
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Trial {
    /// α.
    pub size: f64,
    /// φ(α) - φ(0); +∞ where the value or the gradient is not finite.
    pub change: f64,
    /// φ′(0), along the displacement as it was rounded and clipped.
    pub start_slope: f64,
    /// φ′(α), likewise. NaN if it is not finite, or if the value rose and the gradient is costly.
    pub slope: f64,
    /// Whether the change, and the change that the slope predicts, are both lost in rounding.
    pub tie: bool,
    /// Whether a bound or an L1 kink stopped an entry short.
    pub bent: bool,
    /// If it did, and the value did not fall: the size at which the first entry stops. Otherwise 0.
    pub first_bend: f64,
}

impl Trial {
    /// A trial that is no tie and was not bent, to test a step rule with. The other fields can then be set.
    ///
    /// ```
    /// use downhill::step::Trial;
    ///
    /// // φ(α) = (α - 1)², tried at α = ½.
    /// assert!(Trial::new(0.5, -0.75, -2.0, -1.0).decreases(1e-4));
    /// ```
    #[inline]
    pub fn new(size: f64, change: f64, start_slope: f64, slope: f64) -> Self {
        Self { size, change, start_slope, slope, tie: false, bent: false, first_bend: 0.0 }
    }

    /// Armijo's test, φ(α) - φ(0) ≤ cαφ′(0). In a tie it is the form that needs no values and is the same for a
    /// quadratic, φ′(α) ≤ (2c - 1)φ′(0) (Hager and Zhang, 2005).
    #[inline]
    pub fn decreases(&self, c: f64) -> bool {
        if self.tie {
            self.slope <= (2.0 * c - 1.0) * self.start_slope
        } else {
            self.change < 0.0 && self.change <= c * self.size * self.start_slope
        }
    }

    /// How far the value fell; in a tie, by the mean of the slopes.
    #[inline]
    pub(crate) fn gain(&self) -> f64 {
        if self.tie { -self.size * (self.start_slope + self.slope) / 2.0 } else { -self.change }
    }

    /// The start of the line that `self` lies on.
    #[inline]
    pub(crate) fn origin(&self) -> Self {
        Self { size: 0.0, change: 0.0, slope: self.start_slope, tie: true, bent: false, ..*self }
    }
}
