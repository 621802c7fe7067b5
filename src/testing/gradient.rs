//! Whether a gradient is the derivative of its value.

use super::check::{Check, Effort};
use super::counterexample::{Counterexample, Fault, Verdict};
use super::domain::{Axis, Domain};
use super::rounding::Rounding;
use super::within::round_to_decade;
use crate::kernel::vector;
use crate::multi_start::random_point;
use crate::objective::{Differentiable, Value};
use crate::parameters::{Parameters, Scalar, first_non_finite};
use proptest::strategy::Strategy;
use rand::{SeedableRng, rngs::Xoshiro256PlusPlus};
use std::vec::Vec;

/// Each step is this share of the one before. No period fits several of them.
const SHRINK: f64 = 0.43;
const MOST_STEPS: i32 = 40;
/// A discrepancy is real if it stays the same over this many steps, or over the smaller number until rounding hides it.
const CONCLUSIVE: usize = 8;
const SUFFICIENT: usize = 3;

/// Checks each entry of the gradient against differences of the value.
///
/// The difference (f(x + h) - f(x - h)) / 2h must equal the gradient's mean over that step by Simpson's rule, which
/// cancels the error in h². The step shrinks until they agree within the measured rounding. An entry is wrong if the
/// discrepancy stays the same instead, as it does for no kink and no noise. Errors below a millionth of an entry
/// (in `f32`, 0.035%) pass.
///
/// It also checks that `value`, `gradient` and `value_and_gradient` agree, are finite, and write every entry.
///
/// ```
/// use downhill::{prelude::*, testing::*};
///
/// let f = from_fn(|&[x, y]: &[f64; 2], gradient: &mut [f64; 2]| {
///     *gradient = [2.0 * x, y * y]; // forgets a factor of 3
///     x * x + y.powi(3)
/// });
/// assert_eq!(check_gradient(&f, within([-2.0; 2], [2.0; 2])).unwrap_err().entry, Some(1));
/// ```
pub fn check_gradient<F>(f: &F, points: impl Strategy<Value = F::Point>) -> Result<(), Counterexample>
where
    F: Differentiable + ?Sized,
{
    Check::new().gradient(f, points)
}

impl Check {
    /// See [`check_gradient`].
    pub fn gradient<F>(self, f: &F, points: impl Strategy<Value = F::Point>) -> Result<(), Counterexample>
    where
        F: Differentiable + ?Sized,
    {
        let value = |x: &F::Point| f.value(x).widen();
        for (mut points, cases) in self.draw(f, points, Effort::per_entry)? {
            if points.len() > 1 && points.iter().all(|point| point.entries() == points[0].entries()) {
                points = surroundings(&points[0], points.len())?;
            }
            let slopes = Slopes { f, domain: Domain::new(&points), rounding: Rounding::new(&value, &points) };
            cases.run(|[x, _], index| {
                // Long steps see through more rounding, but only short ones fit near the edges.
                let long = [Some(0.5), None, Some(0.0625), None][index % 4];
                long.into_iter()
                    .chain([Domain::<F::Point>::slight_share()])
                    .try_for_each(|share| slopes.check(x, share))
            })?;
        }
        Ok(())
    }
}

/// Points within 0.1% of `x`, since a lone point has no room for a difference.
fn surroundings<P: Parameters>(x: &P, count: usize) -> Verdict<Vec<P>> {
    let [lower, upper] = [-1e-3, 1e-3].map(|share| {
        let mut limit = x.clone();
        for entry in limit.entries_mut() {
            let size = Some(entry.widen().abs()).filter(|&size| size > 0.0).unwrap_or(1.0);
            *entry = Scalar::narrow(entry.widen() + share * size);
        }
        limit
    });
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
    (0..count).map(|_| Ok(random_point(&lower, &upper, &mut rng)?)).collect()
}

/// The share of a number by which another way to compute it may differ.
pub(super) fn leeway<T: Scalar>() -> f64 {
    T::PRECISION.sqrt().max(1e-6)
}

/// Has `write`, which is the loss's `method`, fill a gradient at `x`. Refuses one that is not whole and finite.
pub(super) fn written<P: Parameters, R>(method: &str, x: &P, write: impl Fn(&mut P) -> R) -> Verdict<(R, P)> {
    let over = |filling: f64| {
        let mut gradient = x.clone();
        gradient.entries_mut().fill(Scalar::narrow(filling));
        (write(&mut gradient), gradient)
    };
    let (result, gradient) = over(f64::NAN);
    let (found, needed) = (gradient.entries().len(), x.entries().len());
    let failure = if found != needed {
        Counterexample::new(Fault::Unwritten, format_args!("`{method}` gives {found} entries, but x has {needed}"))
    } else if let Some((i, entry)) = first_non_finite(gradient.entries()) {
        if over(0.0).1.entries().get(i).is_some_and(|entry| entry.widen().is_finite()) {
            let what = format_args!("the gradient is not written by `{method}`; assign it, or zero it before `+=`");
            Counterexample::of_entry(Fault::Unwritten, i, what)
        } else {
            Counterexample::of_entry(Fault::NonFinite, i, format_args!("the gradient is {entry}"))
        }
    } else {
        return Ok((result, gradient));
    };
    Err(failure.point("x", x))
}

/// The fault of a `value` at `x` that is not finite.
pub(super) fn outside_domain<P: Parameters>(x: &P, value: f64) -> Counterexample {
    let headline = format_args!("the value is {value}; mend the loss, or generate points only inside its domain");
    Counterexample::new(Fault::NonFinite, headline).point("x", x)
}

struct Slopes<'a, F: Differentiable + ?Sized> {
    f: &'a F,
    domain: Domain<F::Point>,
    rounding: Rounding<'a, F::Point>,
}

/// What one step shows of the slope along an axis.
struct Difference {
    /// The slope of the value, less the mean slope that the gradient claims.
    discrepancy: f64,
    /// How much of that the gradient's own variation, and rounding, can explain.
    truncation: f64,
    rounding: f64,
}

impl<F: Differentiable + ?Sized> Slopes<'_, F> {
    fn check(&self, generated: &F::Point, share: f64) -> Verdict {
        let x = self.domain.inward(generated, share);
        self.check_at(&x, share).map_err(|found| {
            let tidier = self.check_at(&self.tidied(&x, share), share).err();
            tidier.filter(|tidier| tidier.is_like(&found)).unwrap_or(found)
        })
    }

    /// `x` with as few digits as a tenth of its room allows.
    fn tidied(&self, x: &F::Point, share: f64) -> F::Point {
        let mut tidy = x.clone();
        for axis in self.domain.axes.iter().filter(|axis| axis.followers.is_empty()) {
            let spacing = 0.2 * share * axis.reach / self.domain.axes.len() as f64;
            let entry = &mut tidy.entries_mut()[axis.entry];
            *entry = Scalar::narrow(round_to_decade(entry.widen(), spacing.log10().floor()));
        }
        tidy
    }

    fn check_at(&self, x: &F::Point, share: f64) -> Verdict {
        let gradient = self.consistent_gradient(x)?;
        for axis in &self.domain.axes {
            let claimed = axis.slope(&gradient);
            let find = |noise| self.discrepancy(x, axis, 0.8 * share * axis.reach, claimed, noise);
            if let Some(discrepancy) = find(0.0).and_then(|_| find(self.rounding.near(x))) {
                let what = match axis.followers.first() {
                    None => "the gradient is not the slope of the value",
                    Some(_) => "the gradient, or an entry that the strategy ties to it, is not the slope of the value",
                };
                return Err(Counterexample::of_entry(Fault::WrongGradient, axis.entry, what)
                    .point("x", x)
                    .comparing(("the gradient claims", claimed), ("differences give", claimed + discrepancy)));
            }
        }
        Ok(())
    }

    /// The gradient at `x`, if the three methods agree there.
    fn consistent_gradient(&self, x: &F::Point) -> Verdict<F::Point> {
        let value = self.f.value(x).widen();
        if !value.is_finite() {
            return Err(outside_domain(x, value));
        }
        let ((), alone) = written("gradient", x, |gradient| self.f.gradient(x, gradient))?;
        let (joint_value, joint) = written("value_and_gradient", x, |gradient| self.f.value_and_gradient(x, gradient))?;

        let gap = (value - joint_value.widen()).abs();
        if !(gap <= 64.0 * self.rounding.typical(value) || gap <= 64.0 * self.rounding.near(x)) {
            return Err(Counterexample::new(Fault::Inconsistent, "two methods give different values")
                .point("x", x)
                .comparing(("value", value), ("value_and_gradient", joint_value.widen())));
        }
        for (i, (a, b)) in alone.entries().iter().zip(joint.entries()).map(|(a, b)| (a.widen(), b.widen())).enumerate()
        {
            let gap = (a - b).abs() - leeway::<Value<F>>() * a.abs();
            // An entry can cancel to far below its terms. What matters is its effect on the value.
            let is_negligible = || match self.domain.axes.iter().find(|axis| axis.entry == i) {
                Some(axis) => gap * axis.reach <= 64.0 * self.rounding.near(x),
                None => gap <= leeway::<Value<F>>() * vector::largest(joint.entries()),
            };
            if gap > 0.0 && !is_negligible() {
                return Err(Counterexample::of_entry(
                    Fault::Inconsistent,
                    i,
                    "the gradient differs between two methods",
                )
                .point("x", x)
                .comparing(("gradient", a), ("value_and_gradient", b)));
            }
        }
        Ok(joint)
    }

    /// The slope of the value less the `claimed` one, if that is real. Values err by at least `noise`.
    fn discrepancy(&self, x: &F::Point, axis: &Axis, longest: f64, claimed: f64, noise: f64) -> Option<f64> {
        let shortest = 16.0 * Value::<F>::PRECISION * x.entries()[axis.entry].widen().abs();
        let (mut streak, mut last, mut reported) = (0, 0.0_f64, 0.0);
        for step in (0..MOST_STEPS).map(|k| longest * SHRINK.powi(k)).take_while(|&step| step > shortest) {
            let Difference { discrepancy, truncation, rounding } = self.difference(x, axis, step, claimed, noise);
            if discrepancy.abs() <= rounding {
                // Agreement refutes an earlier discrepancy, unless rounding has grown enough to hide it.
                return (streak >= SUFFICIENT && last.abs() <= 1.5 * rounding).then_some(reported);
            }
            let is_same = (discrepancy - last).abs() <= 0.2 * last.abs() + 0.5 * rounding;
            let stands_out = discrepancy.abs() > 2.0 * truncation + rounding;
            streak = if stands_out { 1 + streak * usize::from(is_same) } else { 0 };
            last = discrepancy;
            match streak {
                SUFFICIENT => reported = discrepancy,
                CONCLUSIVE => break,
                _ => {}
            }
        }
        (streak >= SUFFICIENT).then_some(reported)
    }

    fn difference(&self, x: &F::Point, axis: &Axis, step: f64, claimed: f64, noise: f64) -> Difference {
        let mut gradient = x.clone();
        let [(from, before, early), (to, after, late)] = [-step, step].map(|step| {
            let end = self.domain.moved(x, [(axis, step)]);
            let value = self.f.value_and_gradient(&end, &mut gradient).widen();
            (end.entries()[axis.entry].widen(), value, axis.slope(&gradient))
        });
        let trapezoid = 0.5 * early + 0.5 * late;
        let simpson = claimed + (trapezoid - claimed) / 3.0;
        let noise = noise.max(self.rounding.typical(before.abs().max(after.abs())));
        // An end that is not finite gives no verdict, and a shorter step is tried.
        let rounding =
            if noise.is_finite() { 4.0 * noise / step + leeway::<Value<F>>() * claimed.abs() } else { f64::NAN };
        Difference {
            discrepancy: (after - before) / (to - from) - simpson,
            truncation: (simpson - trapezoid).abs(),
            rounding,
        }
    }
}
