//! The loss of one sample.

use crate::error::{Result, require_positive};
use crate::kernel::data::elementary::{exp, ln_1p};
use crate::kernel::{data::pass::TileLoss, sweep};

/// Where a loss has no curvature, this share of its mean slope per unit of residual stands in for it.
pub(super) const STAND_IN: f64 = 0.03;
/// Differences to either side that disagree by this share of their mean have a jump of the curvature between them.
const UNEVEN: f64 = 0.01;
/// A loss is straight where moving the score by this share leaves its derivative the same.
const NUDGE: f64 = 1e-12;

/// The loss ℓ(s, y) of a sample whose score is s = b + x·w and whose target is y.
///
/// Implement [`value`](Self::value) and [`derivative`](Self::derivative), and a [`LinearModel`](super::LinearModel)
/// gives the loss its kernels, batching, penalties and `fit`. The loss may have kinks, as the pinball loss has.
///
/// ```
/// use downhill::prelude::*;
///
/// /// √(1 + r²): quadratic near zero, and linear far away.
/// #[derive(Clone)]
/// struct PseudoHuber;
///
/// impl Loss for PseudoHuber {
///     fn value(&self, score: f64, target: f64) -> f64 { (score - target).hypot(1.0) }
///     fn derivative(&self, score: f64, target: f64) -> f64 { (score - target) / self.value(score, target) }
/// }
///
/// let x = RowMajor::new(&[0.0_f64, 1.0, 2.0, 3.0, 4.0], 1);
/// let fit = LinearModel::with_loss(&x, &[0.0, 10.0, 1e6, 30.0, 40.0], PseudoHuber)?.fit()?;
/// assert!((fit.coefficients[0] - 10.0).abs() < 1e-6);
/// # Ok::<(), downhill::Error>(())
/// ```
#[diagnostic::on_unimplemented(message = "`{Self}` is not the loss of a sample", note = "implement `Loss`")]
pub trait Loss: Sync {
    /// ℓ(s, y).
    fn value(&self, score: f64, target: f64) -> f64;

    /// ∂ℓ/∂s; at a kink, any value between those on its two sides.
    fn derivative(&self, score: f64, target: f64) -> f64;

    /// Both at once. Override it where they share work; without branches or calls, it runs on vector instructions.
    #[inline(always)]
    fn value_and_derivative(&self, score: f64, target: f64) -> (f64, f64) {
        (self.value(score, target), self.derivative(score, target))
    }

    /// ∂²ℓ/∂s², or a positive stand-in. It steers a fit, and does not change its answer. By default it is a difference.
    fn curvature(&self, score: f64, target: f64) -> f64 {
        let residual = score - target;
        let step = 1e-6 * if score == 0.0 { target.abs().min(1.0) } else { score.abs().min(residual.abs().max(1.0)) };
        let step = if step > 0.0 { step.max(1e-13 * score.abs()) } else { 1e-6 };
        let slope = self.derivative(score, target);
        let change = smooth_change(slope, |steps| self.derivative(score + steps * step, target));
        if change > 0.0 { change / step } else { STAND_IN * (slope / residual).abs() }
    }

    /// What a score predicts, in the units of the target. By default it is the score itself.
    #[inline(always)]
    fn response(&self, score: f64) -> f64 {
        score
    }

    /// The inverse of [`response`](Self::response). A fit starts from the link of the mean target.
    fn link(&self, response: f64) -> f64 {
        response
    }

    /// `Err` with what a target must be, if this finite one is not.
    #[inline(always)]
    fn check_target(&self, _target: f64) -> Result<(), &'static str> {
        Ok(())
    }

    /// Checks the settings.
    fn validate(&self) -> Result<()> {
        Ok(())
    }

    /// +1 if the loss keeps falling as the score goes to +∞, -1 if it does towards -∞, and by default 0.
    /// With it, a fit recognizes data that have no finite optimum.
    #[inline(always)]
    fn falls_towards(&self, _target: f64) -> f64 {
        0.0
    }

    #[doc(hidden)]
    fn family(&self) -> Family {
        Family::Custom
    }
}

/// The change over one step of a derivative that is `centre` here, and `at` so many steps away.
///
/// Where the curvature jumps, as at the margin of a squared hinge, only the smoother side counts. Otherwise a row that
/// is just on the flat side would seem to hold the fit in place.
#[inline]
fn smooth_change(centre: f64, at: impl Fn(f64) -> f64) -> f64 {
    let (before, after) = (at(-1.0), at(1.0));
    let (behind, ahead) = (centre - before, after - centre);
    let central = (after - before) / 2.0;
    if !((ahead - behind).abs() > UNEVEN * central.abs()) {
        return central;
    }
    let (far_behind, far_ahead) = (before - at(-2.0), at(2.0) - after);
    if central > far_behind.max(far_ahead) {
        // The derivative itself jumps.
        central
    } else if (far_behind - behind).abs() < (far_ahead - ahead).abs() {
        behind
    } else {
        ahead
    }
}

/// What this crate knows about a loss. Users cannot name it, so theirs are all `Custom`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    Squared,
    Logistic,
    Poisson,
    Huber,
    Custom,
}

impl Family {
    /// Whether [`Loss::curvature`] may be a stand-in, so that a short Newton step proves little.
    #[inline(always)]
    pub(super) fn may_be_straight(self) -> bool {
        matches!(self, Self::Huber | Self::Custom)
    }
}

impl<L: Loss> TileLoss for L {
    fn differentiate(&self, scores: &mut [f64], targets: &[f64], weights: &[f64]) -> [f64; 3] {
        sweep(
            [scores],
            [targets, weights],
            #[inline(always)]
            |[score], [target, weight]| {
                let (value, slope) = self.value_and_derivative(*score, target);
                // A row without weight does not count, even where its loss overflows.
                let (value, slope) = if weight > 0.0 { (weight * value, weight * slope) } else { (0.0, 0.0) };
                *score = slope;
                [slope, slope.abs(), value]
            },
        )
    }

    fn curve(&self, scores: &mut [f64], targets: &[f64], weights: &[f64], damping: f64) {
        sweep(
            [scores],
            [targets, weights],
            #[inline(always)]
            |[score], [target, weight]| {
                let nudge = NUDGE * (score.abs() + (*score - target).abs());
                let is_straight = self.family().may_be_straight()
                    && self.derivative(*score + nudge, target) == self.derivative(*score - nudge, target)
                    && nudge > 0.0;
                let curvature = weight * self.curvature(*score, target) * if is_straight { damping } else { 1.0 };
                *score = if (curvature > 0.0) & (curvature < f64::INFINITY) { curvature } else { 0.0 };
                []
            },
        );
    }
}

/// The squared residual, ℓ = (s - y)², without a half: the loss of [`LinearRegression`](super::LinearRegression).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Squared;

impl Loss for Squared {
    #[inline(always)]
    fn value(&self, score: f64, target: f64) -> f64 {
        (score - target) * (score - target)
    }

    #[inline(always)]
    fn derivative(&self, score: f64, target: f64) -> f64 {
        2.0 * (score - target)
    }

    #[inline(always)]
    fn curvature(&self, _: f64, _: f64) -> f64 {
        2.0
    }

    #[inline(always)]
    fn family(&self) -> Family {
        Family::Squared
    }
}

/// Cross-entropy for labels 0 and 1 or proportions between them, ℓ = ln(1 + eˢ) - ys: the loss of [`LogisticRegression`](super::LogisticRegression).
/// It neither overflows on the wrong side nor rounds to zero on the right one.
///
/// ```
/// use downhill::regression::{Logistic, Loss};
///
/// assert_eq!(Logistic.value(1000.0, 0.0), 1000.0);
/// assert!((Logistic.value(40.0, 1.0) / (-40.0_f64).exp() - 1.0).abs() < 1e-15);
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Logistic;

impl Loss for Logistic {
    #[inline(always)]
    fn value(&self, score: f64, target: f64) -> f64 {
        self.value_and_derivative(score, target).0
    }

    #[inline(always)]
    fn derivative(&self, score: f64, target: f64) -> f64 {
        self.value_and_derivative(score, target).1
    }

    #[inline(always)]
    fn value_and_derivative(&self, score: f64, target: f64) -> (f64, f64) {
        // The shares of the target that the score is on the wrong and on the right side of.
        let (side, wrong, right) = if score > 0.0 { (1.0, 1.0 - target, target) } else { (-1.0, target, 1.0 - target) };
        let (odds, excess) = (exp(-score.abs()), if wrong == 0.0 { 0.0 } else { wrong * score.abs() });
        (excess + ln_1p(odds), side * (wrong - right * odds) / (1.0 + odds))
    }

    #[inline(always)]
    fn curvature(&self, score: f64, _: f64) -> f64 {
        let odds = exp(-score.abs());
        odds / ((1.0 + odds) * (1.0 + odds))
    }

    #[inline(always)]
    fn response(&self, score: f64) -> f64 {
        1.0 / (1.0 + exp(-score))
    }

    fn link(&self, probability: f64) -> f64 {
        (probability / (1.0 - probability)).ln()
    }

    #[inline(always)]
    fn check_target(&self, target: f64) -> Result<(), &'static str> {
        if (0.0..=1.0).contains(&target) { Ok(()) } else { Err("a label of 0 or 1, or a proportion between them") }
    }

    #[inline(always)]
    fn falls_towards(&self, target: f64) -> f64 {
        f64::from(target == 1.0) - f64::from(target == 0.0)
    }

    fn family(&self) -> Family {
        Family::Logistic
    }
}

/// The Poisson negative log-likelihood of a count y with mean eˢ, ℓ = eˢ - ys, without the constant ln y!:
/// the loss of [`PoissonRegression`](super::PoissonRegression).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Poisson;

impl Loss for Poisson {
    #[inline(always)]
    fn value(&self, score: f64, target: f64) -> f64 {
        exp(score) - target * score
    }

    #[inline(always)]
    fn derivative(&self, score: f64, target: f64) -> f64 {
        exp(score) - target
    }

    #[inline(always)]
    fn curvature(&self, score: f64, _: f64) -> f64 {
        exp(score)
    }

    #[inline(always)]
    fn response(&self, score: f64) -> f64 {
        exp(score)
    }

    fn link(&self, mean: f64) -> f64 {
        mean.ln()
    }

    #[inline(always)]
    fn check_target(&self, target: f64) -> Result<(), &'static str> {
        if target >= 0.0 { Ok(()) } else { Err("a count or rate of at least 0") }
    }

    #[inline(always)]
    fn falls_towards(&self, target: f64) -> f64 {
        if target == 0.0 { -1.0 } else { 0.0 }
    }

    fn family(&self) -> Family {
        Family::Poisson
    }
}

/// Huber's loss with the threshold δ, in the units of the target: ℓ = r²/2 where the residual has |r| ≤ δ,
/// and δ(|r| - δ/2) beyond. No outlier pulls harder than a residual of δ does.
///
/// ```
/// use downhill::prelude::*;
///
/// let x = RowMajor::new(&[0.0_f64, 1.0, 2.0, 3.0, 4.0], 1);
/// let fit = LinearModel::with_loss(&x, &[0.0, 10.0, 1e6, 30.0, 40.0], Huber(1.0))?.fit()?;
/// assert!((fit.intercept - 0.25).abs() < 1e-9 && (fit.coefficients[0] - 10.0).abs() < 1e-9);
/// # Ok::<(), downhill::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Huber(pub f64);

impl Loss for Huber {
    #[inline(always)]
    fn value(&self, score: f64, target: f64) -> f64 {
        let slope = self.derivative(score, target);
        slope * (score - target - slope / 2.0)
    }

    #[inline(always)]
    fn derivative(&self, score: f64, target: f64) -> f64 {
        let residual = score - target;
        if residual.abs() > self.0 { self.0.copysign(residual) } else { residual }
    }

    #[inline(always)]
    fn curvature(&self, score: f64, target: f64) -> f64 {
        let distance = (score - target).abs();
        if distance > self.0 { STAND_IN * self.0 / distance } else { 1.0 }
    }

    fn validate(&self) -> Result<()> {
        require_positive("Huber's threshold", self.0)
    }

    fn family(&self) -> Family {
        Family::Huber
    }
}
