//! Directions without memory.

use super::{Direction, Kind, Position};
use crate::archive::Archive;
use crate::error::Result;
use crate::kernel::{sweep, vector};
use crate::parameters::{Parameters, Scalar};
use core::fmt;

/// Steepest descent: d = -g. The default direction.
///
/// ```
/// # use downhill::prelude::*;
/// # let f = from_fn(|x: &f64, g: &mut f64| { *g = *x; x * x / 2.0 });
/// let halving = GradientDescent::new().direction(Steepest).step(Fixed(0.5)).stop(MaxIterations(2));
/// assert_eq!(halving.minimize(&f, 1.0)?.x, 0.25); // f = x²/2
/// # Ok::<(), downhill::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Steepest;

impl<P: Parameters> Direction<P> for Steepest {
    type State = ();

    fn start(&self, _: &P) -> Result<()> {
        Ok(())
    }

    #[inline(always)]
    fn direct(&self, _: &mut (), at: Position<'_, P>, direction: &mut P) {
        vector::negated(direction.entries_mut(), at.gradient.entries());
    }

    #[inline(always)]
    fn kind(&self) -> Kind {
        Kind::Steepest
    }

    fn record(&self, _: &mut (), archive: &mut Archive) {
        archive.tag("steepest");
    }
}

/// The sign of the gradient: dᵢ = -sign(gᵢ), and 0 where gᵢ is 0.
///
/// A fixed step ends in a cycle of that width. To converge, use a decaying schedule or a line search.
///
/// ```
/// # use downhill::prelude::*;
/// # let f = from_fn(|x: &f64, g: &mut f64| { *g = *x; x * x / 2.0 });
/// let walk = GradientDescent::new().direction(Sign).step(Fixed(1.0)).stop(MaxIterations(3));
/// assert_eq!(walk.minimize(&f, 100.0)?.x, 97.0); // f = x²/2
/// # Ok::<(), downhill::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sign;

impl<P: Parameters> Direction<P> for Sign {
    type State = ();

    fn start(&self, _: &P) -> Result<()> {
        Ok(())
    }

    #[inline(always)]
    fn direct(&self, _: &mut (), at: Position<'_, P>, direction: &mut P) {
        sweep([direction.entries_mut()], [at.gradient.entries()], |[d], [g]| {
            *d = -sign(g);
            []
        });
    }

    fn kind(&self) -> Kind {
        Kind::Normalized
    }

    fn record(&self, _: &mut (), archive: &mut Archive) {
        archive.tag("sign");
    }
}

#[inline(always)]
fn sign<T: Scalar>(value: T) -> T {
    if value == T::zero() { value } else { T::one().copysign(value) }
}

/// Your own preconditioner: d = -M⁻¹g, for a positive definite M that resembles the Hessian.
///
/// The closure takes `x` and g, and writes M⁻¹g. A line search tries α = 1 first.
/// With the Hessian itself this is Newton's method.
///
/// ```
/// use downhill::prelude::*;
///
/// let f = from_fn(|&[x, y]: &[f64; 2], g: &mut [f64; 2]| {
///     *g = [x, 1024.0 * y];
///     (x * x + 1024.0 * y * y) / 2.0
/// });
/// let jacobi = Preconditioned::new(|_x: &[f64; 2], g: &[f64; 2], out: &mut [f64; 2]| *out = [g[0], g[1] / 1024.0]);
/// assert_eq!(GradientDescent::new().direction(jacobi).minimize(&f, [1.0, 1.0])?.iterations, 1);
/// # Ok::<(), downhill::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct Preconditioned<C>(C);

impl<C> Preconditioned<C> {
    /// Takes the closure `|x, gradient, out|` that writes M⁻¹·`gradient` to `out`.
    pub fn new<P>(solve: C) -> Self
    where
        C: Fn(&P, &P, &mut P),
    {
        Self(solve)
    }
}

impl<C> fmt::Debug for Preconditioned<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Preconditioned").finish_non_exhaustive()
    }
}

impl<P: Parameters, C: Fn(&P, &P, &mut P)> Direction<P> for Preconditioned<C> {
    type State = ();

    fn start(&self, _: &P) -> Result<()> {
        Ok(())
    }

    fn direct(&self, _: &mut (), at: Position<'_, P>, direction: &mut P) {
        (self.0)(at.x, at.gradient, direction);
        vector::scale(direction.entries_mut(), Scalar::narrow(-1.0));
    }

    fn is_scaled(&self, _: &()) -> bool {
        true
    }

    fn record(&self, _: &mut (), archive: &mut Archive) {
        archive.tag("preconditioned");
    }
}
