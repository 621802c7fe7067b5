//! How fast a gradient changes.

use super::check::{Check, Effort};
use super::counterexample::{Counterexample, Fault, Verdict};
use super::domain::Domain;
use super::gradient::{leeway, written};
use super::rounding::Rounding;
use crate::derivative::noise::between;
use crate::error::require_non_negative;
use crate::kernel::vector;
use crate::objective::{Differentiable, Value};
use crate::parameters::{Parameters, Scalar};
use proptest::strategy::Strategy;
use std::vec::Vec;

/// A chord is halved this often, and on while that makes it much steeper, as it does around a kink.
const HALVINGS: usize = 6;
const MOST_HALVINGS: usize = 48;
/// The power iterations of most cases, and of every sixteenth.
const ITERATIONS: [usize; 2] = [3, 64];

/// Checks that ‖∇f(w) - ∇f(z)‖ ≤ L·‖w - z‖ for L = `constant`.
///
/// It zooms in on the steepest part of each chord, and seeks the direction of greatest curvature by power iteration.
///
/// ```
/// use downhill::{prelude::*, testing::*};
///
/// let f = from_fn(|x: &f64, gradient: &mut f64| { *gradient = 3.0 * x.cos(); 3.0 * x.sin() });
/// assert!(check_lipschitz_gradient(&f, within(-2.0, 2.0), 3.0).is_ok());
/// assert!(check_lipschitz_gradient(&f, within(-2.0, 2.0), 2.99).is_err());
/// ```
pub fn check_lipschitz_gradient<F>(
    f: &F,
    points: impl Strategy<Value = F::Point>,
    constant: f64,
) -> Result<(), Counterexample>
where
    F: Differentiable + ?Sized,
{
    Check::new().lipschitz_gradient(f, points, constant)
}

/// Estimates 2/L, for the Lipschitz constant L of the gradient among `points`. Steepest descent with a
/// [`Fixed`](crate::step::Fixed) step below 2/L lowers the value at every step; half of it is the usual choice.
///
/// A search can only fall short of L, so the true limit may be smaller. It is infinite for a linear loss.
///
/// ```
/// use downhill::{prelude::*, testing::*};
///
/// let f = finite_diff(|&[x, y]: &[f64; 2]| x * x + 10.0 * y * y);
/// assert!((largest_safe_step(&f, within([-1.0; 2], [1.0; 2]))? - 0.1).abs() < 1e-6);
/// # Ok::<(), Counterexample>(())
/// ```
pub fn largest_safe_step<F>(f: &F, points: impl Strategy<Value = F::Point>) -> Result<f64, Counterexample>
where
    F: Differentiable + ?Sized,
{
    Check::new().largest_safe_step(f, points)
}

impl Check {
    /// See [`check_lipschitz_gradient`].
    pub fn lipschitz_gradient<F>(
        self,
        f: &F,
        points: impl Strategy<Value = F::Point>,
        constant: f64,
    ) -> Result<(), Counterexample>
    where
        F: Differentiable + ?Sized,
    {
        require_non_negative("the Lipschitz constant", constant)?;
        self.steeper_than(f, points, constant * (1.0 + leeway::<Value<F>>()), |secant| {
            let headline = format_args!("the gradient changes faster than L = {constant} allows");
            let found = Counterexample::new(Fault::NotLipschitz, headline).point("w", &secant.ends[0].x);
            let sides = [("‖∇f(w) - ∇f(z)‖", secant.change), ("L·‖w - z‖", constant * secant.length)];
            Err(found.point("z", &secant.ends[1].x).comparing(sides[0], sides[1]))
        })
    }

    /// See [`largest_safe_step`].
    pub fn largest_safe_step<F>(self, f: &F, points: impl Strategy<Value = F::Point>) -> Result<f64, Counterexample>
    where
        F: Differentiable + ?Sized,
    {
        let mut steepest = 0.0;
        self.steeper_than(f, points, 0.0, |secant| {
            steepest = secant.rate.max(steepest);
            Ok(steepest)
        })?;
        Ok(2.0 / steepest)
    }

    /// Hands `found` each case's steepest secant, if its rate exceeds `limit`. It returns the next limit.
    fn steeper_than<F: Differentiable + ?Sized>(
        self,
        f: &F,
        points: impl Strategy<Value = F::Point>,
        mut limit: f64,
        mut found: impl FnMut(&Secant<F::Point>) -> Verdict<f64>,
    ) -> Verdict {
        // The noise of a sum of the entries is about the norm of theirs. Uneven weights keep it from cancelling.
        let blend = |x: &F::Point| {
            let mut gradient = x.clone();
            f.gradient(x, &mut gradient);
            gradient.entries().iter().zip(1..).map(|(entry, k)| entry.widen() * (1.0 + 1.0 / f64::from(k))).sum()
        };
        for (points, cases) in self.draw(f, points, Effort::per_entry)? {
            let secants = Secants { f, domain: Domain::new(&points), rounding: Rounding::new(&blend, &points) };
            cases.run(|pair, index| {
                let mut secant = secants.steepest(pair, index)?;
                if secant.rate > limit {
                    let noise = secant.ends.iter().map(|end| secants.rounding.near(&end.x)).fold(0.0, f64::max);
                    secant = secants.secant(secant.ends, noise);
                }
                if secant.rate > limit {
                    limit = found(&secant)?;
                }
                Ok(())
            })?;
        }
        Ok(())
    }
}

#[derive(Clone)]
struct End<P> {
    x: P,
    gradient: P,
}

#[derive(Clone)]
struct Secant<P> {
    ends: [End<P>; 2],
    change: f64,
    length: f64,
    /// The change of the gradient over the length, less what rounding can explain.
    rate: f64,
}

impl<P> Secant<P> {
    fn or_steeper(self, other: Self) -> Self {
        if other.rate > self.rate { other } else { self }
    }
}

struct Secants<'a, F: Differentiable + ?Sized> {
    f: &'a F,
    domain: Domain<F::Point>,
    rounding: Rounding<'a, F::Point>,
}

impl<F: Differentiable + ?Sized> Secants<'_, F> {
    fn end(&self, x: F::Point) -> Verdict<End<F::Point>> {
        let ((), gradient) = written("gradient", &x, |gradient| self.f.gradient(&x, gradient))?;
        Ok(End { x, gradient })
    }

    fn secant(&self, ends: [End<F::Point>; 2], noise: f64) -> Secant<F::Point> {
        let [w, z] = &ends;
        let change = vector::distance(w.gradient.entries(), z.gradient.entries());
        let length = vector::distance(w.x.entries(), z.x.entries());
        let noise = noise.max(self.rounding.typical(change + vector::norm(w.gradient.entries())));
        Secant { ends, change, length, rate: ((change - 8.0 * noise) / length).max(0.0) }
    }

    fn steepest(&self, [w, z]: &[F::Point; 2], index: usize) -> Verdict<Secant<F::Point>> {
        let mut best = self.zoom(self.secant([self.end(w.clone())?, self.end(z.clone())?], 0.0))?;
        let share = [0.5, 0.0625, Domain::<F::Point>::slight_share()][index % 3];
        let x = self.domain.inward(&between(&best.ends[0].x, &best.ends[1].x, 0.5), share);
        let mut direction = self.components(w, z);
        for _ in 0..ITERATIONS[usize::from(index.is_multiple_of(16))] {
            let [w, z] = self.domain.chord(&x, share, &direction);
            let secant = self.secant([self.end(w)?, self.end(z)?], 0.0);
            direction = self.components(&secant.ends[0].gradient, &secant.ends[1].gradient);
            best = best.or_steeper(secant);
        }
        Ok(best)
    }

    /// `to` - `from`, on the entries that have an axis.
    fn components(&self, from: &F::Point, to: &F::Point) -> Vec<f64> {
        self.domain
            .axes
            .iter()
            .map(|axis| to.entries()[axis.entry].widen() - from.entries()[axis.entry].widen())
            .collect()
    }

    fn zoom(&self, mut secant: Secant<F::Point>) -> Verdict<Secant<F::Point>> {
        for halvings in 0..MOST_HALVINGS {
            let [w, z] = secant.ends.clone();
            let middle = self.end(between(&w.x, &z.x, 0.5))?;
            let half = self.secant([w, middle.clone()], 0.0).or_steeper(self.secant([middle, z], 0.0));
            if half.rate <= secant.rate * if halvings < HALVINGS { 1.0 } else { 1.2 } {
                break;
            }
            secant = half;
        }
        Ok(secant)
    }
}
