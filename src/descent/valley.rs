//! The probe for a narrow valley, in which every entry of the gradient can settle far from the minimum.

use super::floor::Probe;
use super::line::{GENERAL, Line};
use crate::batch::Batch;
use crate::error::Interrupt;
use crate::kernel::vector;
use crate::objective::{Differentiable, Value};
use crate::parameters::{Parameters, Scalar, assign, clear};
use num_traits::{Float, Zero};

/// Conjugate directions searched for a valley. It bounds what a large problem spends on confirming.
const MOST_CONJUGATE: usize = 16;
/// Up to this many variables, every conjugate direction is kept, on the stack.
const FEW: usize = 16;
/// Looks along one of them. Each may be a thousand times as far as the last.
const MOST_LOOKS: usize = 16;

impl<F: Differentiable + ?Sized, B: Batch<F>> Probe<'_, '_, F, B> {
    /// A relative move that is small, yet changes the gradient far beyond its rounding.
    pub(super) fn nudge() -> f64 {
        Line::<F, B>::fraction_of_digits(2).max(4096.0 * Self::EPSILON)
    }

    /// Searches along a Newton step. Returns whether it left a point in `there` that refutes the floor.
    pub(super) fn follow_valley(&mut self) -> Result<bool, Interrupt> {
        clear(self.scratch);
        if self.scratch.entries().len() <= FEW {
            self.newton_by_axes()?
        } else {
            self.newton_by_gradients()?
        }
        let newton = &*self.scratch;
        self.line.aim::<GENERAL>(|_, direction| assign(direction, newton));
        self.line.place::<GENERAL>(1.0);
        Ok(self.line.is_apart(64.0 * Self::EPSILON, 0.0) && self.search(1.0)?)
    }

    /// Gathers the Newton step in `scratch`, by making each axis conjugate to those before it.
    /// No matrix is formed, so this reaches condition numbers far beyond 1/ε, as raw timestamps have.
    fn newton_by_axes(&mut self) -> Result<(), Interrupt> {
        self.aim_downhill();
        let Some(trial) = self.look_finite(Self::nudge())? else { return Ok(()) };
        // A curvature sᵀHs of this size is far above what rounding x can cause.
        let clear_curvature = 1e-3 * trial.size * (trial.slope - trial.start_slope).abs() / self.line.here.norm;
        let (mut basis, mut count) = ([([0.0; FEW], 0.0); FEW], 0);
        for axis in 0..self.scratch.entries().len() {
            if self.line.region.as_ref().is_none_or(|region| region.free[axis])
                && let Some(conjugate) = self.conjugate(axis, &basis[..count], clear_curvature)?
            {
                (basis[count], count) = (conjugate, count + 1);
            }
        }
        Ok(())
    }

    /// Stretches an axis, taking out its parts along `basis`, until its own curvature is clear and rivals its slope.
    /// Adds its share to the Newton step, and returns it with that curvature. Both are over the gradient norm.
    fn conjugate(
        &mut self,
        axis: usize,
        basis: &[([f64; FEW], f64)],
        clear_curvature: f64,
    ) -> Result<Option<([f64; FEW], f64)>, Interrupt> {
        let dot = |s: &[f64; FEW], v: &[Value<F>]| s.iter().zip(v).map(|(s, v)| s * v.widen()).sum::<f64>();
        let (norm, visible) = (self.line.here.norm, 16.0 * self.line.rounding() / self.line.here.norm);
        let mut s = [0.0; FEW];
        s[axis] = 0.125
            * Self::nudge()
            * self.size()(self.line.here.x.entries()[axis]).copysign(-self.line.reduced()[axis]).widen();
        for _ in 0..MOST_LOOKS {
            self.line.direction.entries_mut().iter_mut().zip(s).for_each(|(d, s)| *d = Scalar::narrow(s));
            if self.look_finite(1.0)?.is_none() {
                break;
            }
            self.take_gradient_change();
            let (x, there) = (self.line.here.x.entries(), &self.line.there);
            s.iter_mut().zip(there.x.entries()).zip(x).for_each(|((s, &to), &from)| *s = (to - from).widen());
            let y = there.gradient.entries();
            let total = dot(&s, y).abs();
            for (other, curvature) in basis {
                let share = dot(other, y) / curvature;
                s.iter_mut().zip(other).for_each(|(s, other)| *s -= share * other);
            }
            let (own, slope) = (dot(&s, y), dot(&s, self.line.reduced()) / norm);
            let length = vector::largest(&s);
            let wanted = Float::sqrt(clear_curvature / own.abs()).max(0.25 * slope.abs() / own.abs());
            if wanted <= 1.0 && own >= 1e-2 * total {
                // Along a flat direction both figures are noise, which must not carry x far away.
                if slope * slope / own > visible || (slope / own).abs() * length < 1e-2 * self.reach {
                    let newton = self.scratch.entries_mut().iter_mut().zip(s);
                    newton.for_each(|(z, s)| *z = Scalar::narrow(z.widen() - slope / own * s));
                }
                return Ok(Some((s, own)));
            }
            if length > 1e3 * self.reach.max(1.0) && slope.abs() <= visible {
                break;
            }
            let growth = if wanted <= 1.0 { 2.0 } else { (2.0 * wanted).min(1e3) };
            s = s.map(|s| growth * s);
        }
        Ok(None)
    }

    /// Gathers the Newton step in `scratch`, by conjugate gradients on gradient differences.
    fn newton_by_gradients(&mut self) -> Result<(), Interrupt> {
        let (size, reach, norm) = (self.size(), self.reach, self.line.here.norm);
        let weight = move |x| Float::powi(size(x).widen() / reach, 2);
        let nudge = Self::nudge();
        // `spare` holds the residual of Newton's equation, over the gradient norm.
        self.line.aim::<GENERAL>(|at, direction| {
            vector::scaled(direction.entries_mut(), Scalar::narrow(-1.0 / norm), at.gradient.entries())
        });
        assign(&mut self.line.spare, &self.line.direction);
        let (mut beta, mut first_squares) = (0.0, None);
        for _ in 0..self.scratch.entries().len().min(MOST_CONJUGATE) {
            let line = &mut *self.line;
            let (x, residual, direction) = (line.here.x.entries(), line.spare.entries(), line.direction.entries_mut());
            let (mut squares, mut speed) = (0.0, 0.0);
            for ((d, &x), r) in direction.iter_mut().zip(x).zip(residual) {
                *d = Scalar::narrow(weight(x) * r.widen() - beta * d.widen());
                (squares, speed) =
                    (squares + weight(x) * r.widen() * r.widen(), f64::max(speed, (*d / size(x)).widen().abs()));
            }
            if squares <= nudge * *first_squares.get_or_insert(squares) * 1e-2 {
                break;
            }
            if self.look_finite(nudge / speed)?.is_none() {
                break;
            }
            match self.absorb_look(weight) {
                Some(next) => beta = next,
                None => break,
            }
        }
        Ok(())
    }

    /// One update of conjugate gradients, from the displacement s as it was rounded and its gradient change y.
    /// Leaves s as the direction and returns the multiple of it to take off the next; `None` without positive curvature.
    fn absorb_look(&mut self, weight: impl Fn(Value<F>) -> f64) -> Option<f64> {
        self.take_gradient_change();
        let line = &mut *self.line;
        let (s, y, residual) = (line.direction.entries_mut(), line.there.gradient.entries(), line.spare.entries_mut());
        let x = line.here.x.entries();
        s.iter_mut().zip(line.there.x.entries()).zip(x).for_each(|((s, &to), &from)| *s = to - from);
        let (curvature, one) = (vector::dot(s, y), Scalar::narrow(1.0));
        let length = if curvature > 0.0 { vector::dot(s, residual) / curvature } else { 1e3 };
        vector::blend(self.scratch.entries_mut(), one, Scalar::narrow(length), s);
        vector::blend(residual, one, Scalar::narrow(-length), y);
        let along: f64 = x.iter().zip(&*residual).zip(y).map(|((&x, r), y)| weight(x) * r.widen() * y.widen()).sum();
        (curvature > 0.0).then_some(along / curvature)
    }

    /// Turns the gradient of the last look into its change from here, in the free entries, over the gradient norm.
    pub(super) fn take_gradient_change(&mut self) {
        let Line { here, there, region, .. } = &mut *self.line;
        for (i, (y, &g)) in there.gradient.entries_mut().iter_mut().zip(here.gradient.entries()).enumerate() {
            let is_free = region.as_ref().is_none_or(|region| region.free[i]);
            *y = if is_free { Scalar::narrow((*y - g).widen() / here.norm) } else { Zero::zero() };
        }
    }
}
