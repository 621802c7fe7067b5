//! Damped Gauss–Newton, for sums of squared residuals.

mod centre;
mod confirmation;
mod runaway;
mod secant;
mod subproblem;
mod trust_region;

use super::{Direction, Kind, Position};
use crate::archive::Archive;
use crate::error::{Error, Interrupt, Result, require};
use crate::kernel::vector;
use crate::objective::{Context, Detail, Differentiable};
use crate::parameters::{Parameters, Scalar};
use trust_region::TrustRegion;

/// The state holds five square matrices, which beyond this many variables would take gigabytes.
const MOST_VARIABLES: usize = 8192;

/// Damped Gauss–Newton (Levenberg–Marquardt), for a [`SumOfSquares`](crate::objective::SumOfSquares) with residuals r
/// and Jacobian J: (JᵀJ + S + λD²)d = -Jᵀr.
///
/// - λ is the least damping that keeps ‖Dd‖ within a trust radius. D holds the norms of J's columns, so units do not
///   matter. Where J has lost rank, d is the shortest step that will do.
/// - S is zero unless the residuals stay large. Then it is a secant estimate of Σ rᵢ∇²rᵢ.
/// - A step that fails is first corrected from where it landed, which follows a curved valley in long strides.
///
/// It takes O(n²) memory and O(mn² + n³) operations a step, for m residuals and n variables.
/// [`GradientDescent::least_squares`](crate::GradientDescent::least_squares) has an example.
///
/// Moré, *The Levenberg–Marquardt algorithm: implementation and theory*, 1978.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct GaussNewton;

/// What a run of [`GaussNewton`] remembers.
#[derive(Clone, Debug)]
pub struct GaussNewtonState<P> {
    region: TrustRegion,
    point: P,
    gradient: P,
    /// Whether the run was just resumed. The saved run had paid for the current point's Jacobian.
    is_resumed: bool,
}

/// Leaves the Jacobian's factor at `x` in `context`. The line's last trial has usually done so.
fn linearize<P: Parameters>(
    objective: &dyn Differentiable<Point = P>,
    (x, gradient): (&P, &mut P),
    context: &mut Context<'_, P::Scalar>,
) -> Result<(), Interrupt> {
    if !context.with_linearization(|rows, _| rows.holds(x.entries(), Detail::Factor)) {
        context.with_linearization(|rows, _| rows.want_factor(true));
        objective.try_value_and_gradient(x, gradient, context)?;
    }
    let is_held = context.with_linearization(|rows, _| rows.holds(x.entries(), Detail::Factor));
    require!(is_held, "Gauss-Newton needs the context of a run, and an objective that passes it to its `SumOfSquares`");
    Ok(())
}

impl<P: Parameters> Direction<P> for GaussNewton {
    type State = GaussNewtonState<P>;

    fn start(&self, x: &P) -> Result<Self::State> {
        let variables = x.entries().len();
        require!(variables <= MOST_VARIABLES, "{variables} variables are too many for Gauss-Newton; use `lbfgs()`");
        let region = TrustRegion::new(variables, P::Scalar::PRECISION);
        Ok(GaussNewtonState { region, point: x.clone(), gradient: x.clone(), is_resumed: false })
    }

    fn update_model(
        &self,
        state: &mut Self::State,
        at: Position<'_, P>,
        objective: &dyn Differentiable<Point = P>,
        context: &mut Context<'_, P::Scalar>,
    ) -> Result<(), Interrupt> {
        require!(
            objective.is_sum_of_squares(),
            "`least_squares()` needs the residuals, and this objective has only their sum; \
             build it with `from_residuals`, or use `minimize`"
        );
        require!(!context.is_maximizing, "`least_squares()` cannot maximize; use `maximize`");
        let GaussNewtonState { region, point, gradient, is_resumed } = state;
        if !region.is_centred_on(at.x.entries()) {
            let remaining = core::mem::take(is_resumed).then(|| core::mem::replace(&mut context.remaining, usize::MAX));
            let outcome = linearize(objective, (at.x, gradient), context);
            context.remaining = remaining.unwrap_or(context.remaining);
            outcome?;
            context.with_linearization(|rows, context| region.recentre(rows, context.bounds()));
        } else if context.with_linearization(|rows, _| region.weigh_rejection(rows)) {
            context.with_linearization(|rows, _| vector::convert(point.entries_mut(), rows.point()));
            linearize(objective, (point, gradient), context)?;
            context.with_linearization(|rows, _| region.correct(rows));
        }
        region.compute_step(at.gradient.entries(), at.free);
        // What follows a step of zero has no use for factors.
        context.with_linearization(|rows, _| rows.want_factor(vector::largest(region.step()) > 0.0));
        let mut probe = |step: &mut [f64], slopes: &mut [f64]| {
            for ((to, from), step) in point.entries_mut().iter_mut().zip(at.x.entries()).zip(step) {
                *to = Scalar::narrow(from.widen() + *step);
                *step = to.widen() - from.widen();
            }
            let value = match objective.try_value_and_gradient(point, gradient, context) {
                // The verification knows what to make of a wall.
                Err(Interrupt::Fail(Error::Objective(..))) => f64::NAN,
                result => result?.widen(),
            };
            slopes.iter_mut().zip(gradient.entries()).for_each(|(half, slope)| *half = slope.widen() / 2.0);
            Ok(value)
        };
        let ending = region.examine(at.gradient.entries(), objective.hints().trusted_gradient, &mut probe)?;
        ending.map_or(Ok(()), |ending| Err(Interrupt::Stop(ending)))
    }

    fn direct(&self, state: &mut Self::State, at: Position<'_, P>, direction: &mut P) {
        state.region.compute_step(at.gradient.entries(), at.free);
        vector::convert(direction.entries_mut(), state.region.step());
    }

    fn reject(&self, state: &mut Self::State) -> bool {
        state.region.reject()
    }

    fn has_run_off(&self, state: &Self::State) -> bool {
        state.region.has_run_off()
    }

    fn reset(&self, state: &mut Self::State) {
        state.region.reset();
        state.is_resumed = false;
    }

    fn is_scaled(&self, _: &Self::State) -> bool {
        true
    }

    fn kind(&self) -> Kind {
        Kind::Curvature
    }

    fn record(&self, state: &mut Self::State, archive: &mut Archive) {
        state.region.record(archive);
        state.is_resumed |= archive.is_loading();
    }
}
