//! The derivatives of a function of one variable, from its values at one step.

use super::noise::{grain, precision};
use super::power::{CENTRAL_STEP, HALF_DIGITS, MOST_DIGITS};
use super::section::Section;
use crate::error::Interrupt;
use crate::parameters::Scalar;
use num_traits::Float;

/// Where the function is evaluated, in steps. The ratios are far from simple fractions, so that neither a period nor
/// a staircase fits them all. They have ten bits, so that the nodes of a step that is a power of two are exact.
const CENTRAL: [f64; 6] = [1.0, -1.0, 633.0 / 1024.0, -633.0 / 1024.0, 291.0 / 1024.0, -291.0 / 1024.0];
const ONE_SIDED: [f64; 6] = [1.0, 483.0 / 1024.0, 241.0 / 1024.0, 783.0 / 1024.0, 93.0 / 1024.0, 931.0 / 1024.0];
/// A difference of up to this many times the noise is noise. Both are estimated from a few values.
pub(crate) const NOISE_MARGIN: f64 = 8.0;
/// Two values cannot show that an odd function, such as tanh, levels off between them. So they are trusted only if
/// they differ from the centre's by less than this share of it.
const SMALL_CHANGE: f64 = 0.01;
/// A derivative is clear if the errors of the values are at most this share of their variation.
const CLEAR: f64 = 0.02;
/// A central difference at its best step has an error of ε^⅔ of the linear term, and next to a minimum ε^⅓ of the
/// quadratic one. Only this share of those digits is asked for, so that a first step within a few octaves is kept.
const FAIR_SHARE: f64 = 7.0 / 8.0;
/// Each of n variables can claim only its share of the value. That may cost up to this share of the digits.
const MOST_SHARED: f64 = 1.0 / 5.0;

/// The polynomial f(x + t·step) ≈ f(x) + linear·t + quadratic·t² + cubic·t³ + quartic·t⁴ + … through the values
/// at one step. All its numbers that are no step, count or gain are in the units of the value.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Stencil {
    pub(crate) step: f64,
    /// How many values it took.
    pub(crate) values: usize,
    pub(crate) linear: f64,
    pub(crate) quadratic: f64,
    pub(crate) cubic: f64,
    pub(crate) quartic: f64,
    /// The larger of the two highest differences, scaled so that noise in the values keeps its size.
    pub(crate) residual: f64,
    /// The error of one value that is known apart from this stencil, and at least its rounding.
    pub(crate) noise: f64,
    /// What the function may lose by rounding its argument.
    argument_rounding: f64,
    /// Whether the cubic and quartic terms are the largest, and so large that their rounding is the noise.
    pub(crate) is_overgrown: bool,
    /// By how much the linear and the quadratic term magnify the errors of the values.
    gains: [f64; 2],
    /// Whether there are values on both sides, and none is below the centre's.
    pub(crate) is_trough: bool,
}

impl Stencil {
    pub(crate) fn slope(&self) -> f64 {
        self.linear / self.step
    }

    pub(crate) fn slope_error(&self) -> f64 {
        self.gains[0] * self.value_error() / self.step
    }

    /// The error of `quadratic`.
    pub(crate) fn quadratic_error(&self) -> f64 {
        self.gains[1] * self.value_error()
    }

    /// How far a value may lie from the polynomial.
    pub(crate) fn value_error(&self) -> f64 {
        self.residual.max(self.noise)
    }

    /// How much the value changes over the step.
    pub(crate) fn variation(&self) -> f64 {
        self.linear.abs() + self.quadratic.abs()
    }

    pub(crate) fn is_flat(&self) -> bool {
        self.variation() == 0.0 && self.residual == 0.0
    }

    /// Whether the polynomial stands out from the errors of the values. At a kink or on a plateau it does not.
    pub(crate) fn is_clear(&self) -> bool {
        self.roughness() <= CLEAR
    }

    pub(crate) fn roughness(&self) -> f64 {
        self.value_error() / self.variation()
    }

    /// The size of the cubic and the quartic term.
    pub(crate) fn higher_terms(&self) -> f64 {
        self.cubic.abs() + self.quartic.abs()
    }

    /// Whether the highest differences are only noise. If not, the step is too long.
    pub(crate) fn is_smooth(&self) -> bool {
        self.residual <= NOISE_MARGIN * (self.noise + self.argument_rounding) && !self.is_overgrown
    }
}

/// When a stencil is exact enough: once the error of a value is a small share of either term.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Goal {
    pub(crate) linear: f64,
    pub(crate) quadratic: f64,
    /// With 2, a central difference is taken on trust if nothing speaks against it. With 4 or 6, it is tested.
    pub(crate) fewest_values: usize,
    /// Whether that error must be noise. Otherwise a step may be a little too long.
    pub(crate) needs_smoothness: bool,
}

impl Goal {
    /// For the slope of a function of so many `variables`.
    pub(crate) fn slope<T: Scalar>(variables: usize) -> Self {
        let share = (variables as f64).min(precision::<T>(-MOST_SHARED));
        Self {
            linear: share * precision::<T>(FAIR_SHARE * (1.0 - CENTRAL_STEP)),
            quadratic: precision::<T>(FAIR_SHARE * CENTRAL_STEP),
            fewest_values: 2,
            needs_smoothness: false,
        }
    }

    /// For the slopes with which a run ends. A narrow valley magnifies their errors by its condition number.
    pub(crate) fn best_slope<T: Scalar>() -> Self {
        Self {
            linear: precision::<T>(MOST_DIGITS),
            quadratic: precision::<T>(HALF_DIGITS),
            fewest_values: 4,
            needs_smoothness: true,
        }
    }

    /// For the second derivative, until the error of a value is this `share` of the quadratic term.
    pub(crate) fn curvature(share: f64) -> Self {
        Self { linear: 0.0, quadratic: share, fewest_values: 6, needs_smoothness: false }
    }

    pub(crate) fn is_met(&self, stencil: &Stencil, value: f64) -> bool {
        // A parabola that dwarfs the value would excuse ripples that matter at the bottom of it.
        let quadratic = stencil.quadratic.abs().min(if stencil.is_smooth() { f64::INFINITY } else { value.abs() });
        let allowed = (self.linear * stencil.linear.abs()).max(self.quadratic * quadratic);
        stencil.value_error() < allowed && !stencil.is_overgrown && (stencil.is_smooth() || !self.needs_smoothness)
    }
}

impl Stencil {
    /// Takes values in pairs, six at most, until the highest differences are noise or the `goal` is met.
    /// They lie on both sides where the limits and the function's domain allow it.
    pub(crate) fn measure<T: Scalar>(
        section: &mut Section<'_, T>,
        step: f64,
        noise: f64,
        goal: Goal,
    ) -> Result<Self, Interrupt> {
        let [ahead, behind] = section.pair(step)?;
        let mut samples = [ahead, behind, ahead, ahead, ahead, ahead];
        let (nodes, side, known) = match (ahead.1.is_finite(), behind.1.is_finite()) {
            (true, true) => (CENTRAL, step, 2),
            (true, false) => (ONE_SIDED, step, 1),
            (false, true) => (ONE_SIDED, -step, 1),
            (false, false) => return Ok(Self::interpolate(section, step, &samples[..2], noise, false)),
        };
        if side < 0.0 {
            samples[0] = behind;
        }
        let (mut stencil, is_even) = (Self::default(), known == 2 && goal.linear == 0.0);
        for count in [2, 4, 6] {
            for k in known.max(count - 2)..count {
                samples[k] = section.sample(nodes[k] * side)?;
            }
            stencil = Self::interpolate(section, step, &samples[..count], noise, is_even);
            if count == 2 {
                let is_enough = known == 2
                    && goal.fewest_values == 2
                    && stencil.is_plain::<T>(section.value(), [ahead.1, behind.1], goal);
                if is_enough || stencil.is_flat() {
                    return Ok(Self { residual: 0.0, ..stencil });
                }
            } else if count >= goal.fewest_values {
                // Where the changes dwarf the value, a shorter step loses no digits and is safer than a higher degree.
                if stencil.is_smooth()
                    || goal.is_met(&stencil, section.value())
                    || stencil.variation() > section.value().abs()
                {
                    break;
                }
            }
        }
        Ok(stencil)
    }

    /// Whether this parabola through two `changes` meets the `goal`, with no sign that it needs a test.
    fn is_plain<T: Scalar>(&self, value: f64, changes: [f64; 2], goal: Goal) -> bool {
        let (linear, quadratic) = (self.linear.abs(), self.quadratic.abs());
        let noise = self.noise.max(grain(changes[0]).min(grain(changes[1])));
        // The terms of a Taylor series fall about geometrically, so this leaves √ε of the slope to the cubic one.
        let is_straight = quadratic <= precision::<T>(HALF_DIGITS / 2.0) * linear;
        // No curvature at all may be as many stairs up as down.
        is_straight && noise < quadratic.min(goal.linear * linear) && linear <= SMALL_CHANGE * value.abs()
    }

    /// `is_even` ignores the odd part of the function, which does not enter a central second difference.
    fn interpolate<T: Scalar>(
        section: &Section<'_, T>,
        step: f64,
        samples: &[(f64, f64)],
        noise: f64,
        is_even: bool,
    ) -> Self {
        let mut points = [(0.0, 0.0); 7];
        for (point, &(offset, change)) in points[1..].iter_mut().zip(samples) {
            *point = (offset / step, change);
        }
        let points = &points[..=samples.len()];
        let ([linear, quadratic, cubic, quartic], gains, highest) = lagrange(points);
        if !(linear + quadratic).is_finite() {
            return Self { step, linear: f64::NAN, quadratic: f64::NAN, residual: f64::INFINITY, ..Self::default() };
        }
        // Every other difference of an odd or an even function vanishes, so two are needed.
        let residual = if is_even { highest } else { highest.max(lagrange(&points[..samples.len()]).2) };
        let change = samples.iter().fold(0.0, |largest, sample| sample.1.abs().max(largest));
        let rounding = T::PRECISION * (section.value().abs() + change).max(T::min_positive_value().widen());
        let higher = cubic.abs() + quartic.abs();
        Self {
            step,
            values: samples.len(),
            linear: if linear.abs() <= rounding / 2.0 { 0.0 } else { linear },
            quadratic,
            cubic,
            quartic,
            residual,
            noise: noise.max(rounding),
            argument_rounding: section.argument_rounding(step, change),
            is_overgrown: higher
                > (linear.abs() + quadratic.abs()).max(section.value().abs()).max(noise / T::PRECISION),
            gains,
            is_trough: samples[0].0 * samples[1].0 < 0.0 && samples.iter().all(|sample| sample.1 >= 0.0),
        }
    }
}

/// Of the polynomial through `points`: the coefficients of t to t⁴; the norms of the weights that give the first
/// two; and the size of the highest divided difference, over the norm of its weights.
fn lagrange(points: &[(f64, f64)]) -> ([f64; 4], [f64; 2], f64) {
    let (mut sums, mut squares) = ([0.0; 5], [0.0; 5]);
    for (j, &(node, value)) in points.iter().enumerate() {
        let (mut basis, mut denominator) = ([1.0, 0.0, 0.0, 0.0, 0.0], 1.0);
        for &(other, _) in points[..j].iter().chain(&points[j + 1..]) {
            basis = core::array::from_fn(|k| if k == 0 { 0.0 } else { basis[k - 1] } - other * basis[k]);
            denominator *= node - other;
        }
        // The constant term is known, so its place holds the highest.
        basis[0] = 1.0;
        for (k, weight) in basis.map(|coefficient| coefficient / denominator).into_iter().enumerate() {
            (sums[k], squares[k]) = (sums[k] + weight * value, squares[k] + weight * weight);
        }
    }
    let norm = |k: usize| Float::sqrt(squares[k]);
    ([sums[1], sums[2], sums[3], sums[4]], [norm(1), norm(2)], sums[0].abs() / norm(0))
}
