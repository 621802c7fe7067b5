//! The derivatives of a function of one variable, from its values at one step.

use super::noise::{self, grain, precision};
use crate::error::Interrupt;
use crate::magnitude::octave;
use crate::parameters::Scalar;
use num_traits::Float;

/// Where the function is evaluated, in steps. The ratios are far from simple fractions, so that neither a period nor
/// a staircase fits them all. They have ten bits, so that the nodes of a step that is a power of two are exact.
const CENTRAL: [f64; 6] = [1.0, -1.0, 633.0 / 1024.0, -633.0 / 1024.0, 291.0 / 1024.0, -291.0 / 1024.0];
const ONE_SIDED: [f64; 6] = [1.0, 483.0 / 1024.0, 241.0 / 1024.0, 783.0 / 1024.0, 93.0 / 1024.0, 931.0 / 1024.0];
/// The shortest step, in gaps between floats. It keeps all the nodes apart.
const SHORTEST_STEP: f64 = 32.0;
/// A difference of up to this many times the noise is noise. Both are estimated from a few values.
pub(crate) const NOISE_MARGIN: f64 = 8.0;
/// Two values cannot show that an odd function, such as tanh, levels off between them. So they are trusted only if
/// they differ from the centre's by less than this share of it.
const SMALL_CHANGE: f64 = 0.01;

/// A function of one variable that can fail.
pub(crate) type Function<'a, T> = &'a mut dyn FnMut(T) -> Result<f64, Interrupt>;

/// A function of one variable, and the point at which its derivatives are wanted.
pub(crate) struct Section<'a, T> {
    function: Function<'a, T>,
    at: T,
    value: f64,
    /// The function is never called outside these.
    limits: (T, T),
    /// The size of the numbers that a step is added to, which decides how it is rounded.
    magnitude: f64,
    /// A step of a likely size for a variable that shows nothing: its own size, and at least 1.
    unit: f64,
    /// Whether steps are known to be shorter than any feature of the function.
    is_resolved: bool,
}

/// The polynomial f(x + t·step) ≈ f(x) + linear·t + quadratic·t² + cubic·t³ + quartic·t⁴ + … through the values at one step.
/// All its numbers that are no step, count or gain are in the units of the value.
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
    /// What the function loses if it rounds its argument, as x/3 does and x - 3 need not.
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
    pub(crate) fn is_met(&self, stencil: &Stencil, value: f64) -> bool {
        // A parabola that dwarfs the value would excuse ripples that matter at the bottom of it.
        let quadratic = stencil.quadratic.abs().min(if stencil.is_smooth() { f64::INFINITY } else { value.abs() });
        let allowed = (self.linear * stencil.linear.abs()).max(self.quadratic * quadratic);
        stencil.value_error() < allowed && !stencil.is_overgrown && (stencil.is_smooth() || !self.needs_smoothness)
    }
}

impl<'a, T: Scalar> Section<'a, T> {
    /// `value` is the function's value `at` the point.
    pub(crate) fn new(function: Function<'a, T>, at: T, value: f64) -> Self {
        let (limits, magnitude) = ((Float::min_value(), Float::max_value()), at.widen().abs());
        Self { function, at, value, limits, magnitude, unit: magnitude.max(1.0), is_resolved: false }
    }

    pub(crate) fn between(self, lower: T, upper: T) -> Self {
        Self { limits: (Float::max(lower, self.limits.0), Float::min(upper, self.limits.1)), ..self }
    }

    /// For a variable that is a displacement from a point, which has that `magnitude` and `unit` in its terms.
    pub(crate) fn displacing(self, magnitude: f64, unit: f64) -> Self {
        Self { magnitude, unit, ..self }
    }

    /// For a search that starts from a step which was smooth nearby.
    pub(crate) fn assume_resolved(&mut self) {
        self.is_resolved = true;
    }

    /// The magnitude and the unit.
    pub(crate) fn sizes(&self) -> (f64, f64) {
        (self.magnitude, self.unit)
    }

    pub(crate) fn value(&self) -> f64 {
        self.value
    }

    /// The distances to the lower and the upper limit.
    fn room(&self) -> (f64, f64) {
        (self.at.widen() - self.limits.0.widen(), self.limits.1.widen() - self.at.widen())
    }

    /// The shortest and the longest step. Beyond the longest, the point itself would be rounded away.
    pub(crate) fn step_limits(&self) -> (f64, f64) {
        let (below, above) = self.room();
        let shortest = SHORTEST_STEP * (T::PRECISION * self.magnitude).max(T::min_positive_value().widen());
        (shortest, below.max(above).min(self.unit / T::PRECISION))
    }

    /// The displacement as it was rounded and limited, and the change of the value there.
    fn sample(&mut self, offset: f64) -> Result<(f64, f64), Interrupt> {
        let to = Float::min(Float::max(T::narrow(self.at.widen() + offset), self.limits.0), self.limits.1);
        Ok((to.widen() - self.at.widen(), if to == self.at { 0.0 } else { (self.function)(to)? - self.value }))
    }

    /// A [`sample`](Self::sample) at `step` ahead, or behind if there is too little room ahead and more behind.
    pub(crate) fn one_sided(&mut self, step: f64) -> Result<(f64, f64), Interrupt> {
        let (below, above) = self.room();
        self.sample(if above >= step.min(below) { step } else { -step })
    }

    /// The noise right beside the point, where no feature of the function can be taken for it.
    pub(crate) fn noise(&mut self, reach: f64) -> Result<f64, Interrupt> {
        let (below, above) = self.room();
        let shortest = exact_spacing::<T>(self.step_limits().0, self.magnitude);
        let side = if above >= below { 1.0 } else { -1.0 };
        // The table spans ten spacings.
        let longest = reach.min(below.max(above) / 10.0);
        noise::estimate(&mut |offset| Ok(self.sample(side * offset)?.1), shortest.min(longest), longest)
    }

    /// The changes at `step` ahead and behind. One is NaN where there is no room for it.
    pub(crate) fn pair(&mut self, step: f64) -> Result<[(f64, f64); 2], Interrupt> {
        let (below, above) = self.room();
        let mut side = |room: f64, offset| if room >= step { self.sample(offset) } else { Ok((offset, f64::NAN)) };
        Ok([side(above, step)?, side(below, -step)?])
    }

    /// The parabola through the values at `step` ahead and behind, with no test. NaN unless both are finite.
    pub(crate) fn central(&mut self, step: f64) -> Result<Stencil, Interrupt> {
        let pair = self.pair(step)?;
        Ok(Stencil { residual: 0.0, ..self.interpolate(step, &pair, 0.0, false) })
    }

    /// Takes values in pairs, six at most, until the highest differences are noise or the `goal` is met.
    /// They lie on both sides where the limits and the function's domain allow it.
    pub(crate) fn stencil(&mut self, step: f64, noise: f64, goal: Goal) -> Result<Stencil, Interrupt> {
        let [ahead, behind] = self.pair(step)?;
        let mut samples = [ahead, behind, ahead, ahead, ahead, ahead];
        let (nodes, side, known) = match (ahead.1.is_finite(), behind.1.is_finite()) {
            (true, true) => (CENTRAL, step, 2),
            (true, false) => (ONE_SIDED, step, 1),
            (false, true) => (ONE_SIDED, -step, 1),
            (false, false) => return Ok(self.interpolate(step, &samples[..2], noise, false)),
        };
        if side < 0.0 {
            samples[0] = behind;
        }
        let mut stencil = Stencil::default();
        for count in [2, 4, 6] {
            for k in known.max(count - 2)..count {
                samples[k] = self.sample(nodes[k] * side)?;
            }
            stencil = self.interpolate(step, &samples[..count], noise, known == 2 && goal.linear == 0.0);
            if count == 2 {
                let is_enough =
                    known == 2 && goal.fewest_values == 2 && self.is_plain(&stencil, [ahead.1, behind.1], goal);
                if is_enough || stencil.is_flat() {
                    return Ok(Stencil { residual: 0.0, ..stencil });
                }
            } else if count >= goal.fewest_values {
                // Where the changes dwarf the value, a shorter step loses no digits and is safer than a higher degree.
                if stencil.is_smooth() || goal.is_met(&stencil, self.value) || stencil.variation() > self.value.abs() {
                    break;
                }
            }
        }
        Ok(stencil)
    }

    /// Whether the parabola through two `changes` meets the `goal`, with no sign that it needs a test.
    fn is_plain(&self, parabola: &Stencil, changes: [f64; 2], goal: Goal) -> bool {
        let (linear, quadratic) = (parabola.linear.abs(), parabola.quadratic.abs());
        let noise = parabola.noise.max(grain(changes[0]).min(grain(changes[1])));
        // The terms of a Taylor series fall about geometrically, so this leaves √ε of the slope to the cubic one.
        let is_straight = quadratic <= precision::<T>(0.25) * linear;
        // No curvature at all may be as many stairs up as down.
        is_straight && noise < quadratic.min(goal.linear * linear) && linear <= SMALL_CHANGE * self.value.abs()
    }

    /// `is_even` ignores the odd part of the function, which does not enter a central second difference.
    fn interpolate(&self, step: f64, samples: &[(f64, f64)], noise: f64, is_even: bool) -> Stencil {
        let mut points = [(0.0, 0.0); 7];
        for (point, &(offset, change)) in points[1..].iter_mut().zip(samples) {
            *point = (offset / step, change);
        }
        let points = &points[..=samples.len()];
        let ([linear, quadratic, cubic, quartic], gains, highest) = lagrange(points);
        if !(linear + quadratic).is_finite() {
            return Stencil {
                step,
                linear: f64::NAN,
                quadratic: f64::NAN,
                residual: f64::INFINITY,
                ..Stencil::default()
            };
        }
        // Every other difference of an odd or an even function vanishes, so two are needed.
        let residual = if is_even { highest } else { highest.max(lagrange(&points[..samples.len()]).2) };
        let change = samples.iter().fold(0.0, |largest, sample| sample.1.abs().max(largest));
        let rounding = T::PRECISION * (self.value.abs() + change).max(T::min_positive_value().widen());
        let higher = cubic.abs() + quartic.abs();
        // Far from the origin, the rounding of the argument would excuse ripples as large as the value.
        let most_excused = if self.is_resolved { f64::INFINITY } else { precision::<T>(1.0 / 3.0) * self.value.abs() };
        Stencil {
            step,
            values: samples.len(),
            linear: if linear.abs() <= rounding / 2.0 { 0.0 } else { linear },
            quadratic,
            cubic,
            quartic,
            residual,
            noise: noise.max(rounding),

            argument_rounding: (T::PRECISION * (self.magnitude / step) * change).min(most_excused),
            is_overgrown: higher > (linear.abs() + quadratic.abs()).max(self.value.abs()).max(noise / T::PRECISION),
            gains,
            is_trough: samples[0].0 * samples[1].0 < 0.0 && samples.iter().all(|sample| sample.1 >= 0.0),
        }
    }
}

/// About `spacing`, but such that the nodes of a noise table, which are whole hundredths of it, are exact beside `at`.
/// Otherwise their rounding would pass for the function's.
pub(crate) fn exact_spacing<T: Scalar>(spacing: f64, at: f64) -> f64 {
    let least = 100.0 * T::PRECISION * octave(at);
    if least > 0.0 && spacing > 0.0 { least * octave(spacing / least).clamp(1.0, f64::MAX) } else { spacing }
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
