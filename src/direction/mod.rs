//! Directions: how a gradient becomes the line that a step follows.

mod adam;
mod adaptive;
mod bfgs;
mod clip;
mod conjugate;
mod gauss_newton;
mod lbfgs;
mod momentum;
mod quasi_newton;
mod schedule_free;
mod sparse;
mod steepest;

pub use adam::Adam;
pub use adaptive::{Adagrad, RmsProp};
pub use bfgs::Bfgs;
pub use clip::Clipped;
pub use conjugate::ConjugateGradient;
pub use gauss_newton::GaussNewton;
pub use lbfgs::Lbfgs;
pub use momentum::{Momentum, Nesterov};
pub use quasi_newton::QuasiNewton;
pub use schedule_free::ScheduleFree;
pub use sparse::SparseDirection;
pub use steepest::{Preconditioned, Sign, Steepest};

use crate::archive::Archive;
use crate::error::{Interrupt, Result};
use crate::kernel::vector;
use crate::objective::{Context, Differentiable};
use crate::parameters::Parameters;
use crate::penalty::ActiveSet;

/// Turns a gradient into a direction d. It has no learning rate and never moves `x`: the step rule picks α in x + αd.
///
/// The value holds the settings, and [`State`](Self::State) what one run remembers.
///
/// ```
/// use downhill::{direction::Position, prelude::*};
///
/// /// Moves only the entry whose slope is steepest.
/// struct Greedy;
///
/// impl Direction<Vec<f64>> for Greedy {
///     type State = ();
///     fn start(&self, _x: &Vec<f64>) -> downhill::Result<()> { Ok(()) }
///     fn direct(&self, _: &mut (), at: Position<'_, Vec<f64>>, direction: &mut Vec<f64>) {
///         let steepest = at.gradient.iter().fold(0.0, |most, g| g.abs().max(most));
///         for (d, g) in direction.iter_mut().zip(at.gradient) {
///             *d = if g.abs() == steepest { -g } else { 0.0 };
///         }
///     }
/// }
///
/// let f = from_fn(|x: &Vec<f64>, g: &mut Vec<f64>| {
///     (g[0], g[1]) = (2.0 * (x[0] - 1.0), 6.0 * x[1]);
///     (x[0] - 1.0).powi(2) + 3.0 * x[1] * x[1]
/// });
/// assert!(GradientDescent::new().direction(Greedy).minimize(&f, vec![5.0, 5.0])?.converged());
/// # Ok::<(), downhill::Error>(())
/// ```
#[diagnostic::on_unimplemented(message = "`{Self}` is not a direction for points of type `{P}`")]
pub trait Direction<P: Parameters> {
    /// What a run remembers between iterations. Clone vectors from the point, so that small ones stay on the stack.
    type State;

    /// Checks the settings and allocates the state. No later call should allocate.
    fn start(&self, x: &P) -> Result<Self::State>;

    /// Lets the direction consult the objective, as Newton's methods do, before it is asked for a direction.
    ///
    /// `objective` is in the caller's sign and without any penalty. Pass `context` to each of its calls, which counts
    /// them. An error ends the run, and so does `Interrupt::Stop`: a direction that can prove `x` optimal says
    /// [`Termination::PrecisionFloor`](crate::Termination::PrecisionFloor), which the run does not verify again.
    #[inline(always)]
    fn update_model(
        &self,
        _state: &mut Self::State,
        _at: Position<'_, P>,
        _objective: &dyn Differentiable<Point = P>,
        _context: &mut Context<'_, P::Scalar>,
    ) -> Result<(), Interrupt> {
        Ok(())
    }

    /// Writes every entry of `direction`. Under bounds or L1 it may be asked again, with fewer entries free.
    fn direct(&self, state: &mut Self::State, at: Position<'_, P>, direction: &mut P);

    /// Whether a fixed step without bounds or L1 should call [`fused_step`](Self::fused_step) in place of `direct`.
    #[inline(always)]
    fn is_fused(&self) -> bool {
        self.kind() == Kind::Steepest
    }

    /// Writes `to` = x + `size`·d without storing d, which saves a pass. Returns g·(`to` - x). By default d is -g.
    #[inline(always)]
    fn fused_step(&self, _state: &mut Self::State, at: Position<'_, P>, size: P::Scalar, to: &mut P) -> f64 {
        vector::descend(to.entries_mut(), at.x.entries(), size, at.gradient.entries())
    }

    /// Sees each step that was taken on the full objective.
    #[inline(always)]
    fn learn(&self, _state: &mut Self::State, _step: Secant<'_, P>) {}

    /// Learns that no step along the last direction was accepted. Returns whether it has another to offer from the
    /// same point, such as a more damped one; it must not say so for ever.
    fn reject(&self, _state: &mut Self::State) -> bool {
        false
    }

    /// Whether the path shows that `x` is running off to infinity. A run that finds nothing lower there then ends with
    /// [`Termination::Asymptote`](crate::Termination::Asymptote).
    fn has_run_off(&self, _state: &Self::State) -> bool {
        false
    }

    /// Forgets the past, after a step failed. The next direction must point downhill.
    fn reset(&self, _state: &mut Self::State) {}

    /// Whether the last direction had the length of a Newton step, so that α = 1 is the size to try.
    #[inline(always)]
    fn is_scaled(&self, _state: &Self::State) -> bool {
        false
    }

    /// The share β of its past that the direction keeps at each step. With more, the default step under mini-batches
    /// begins more cautiously.
    #[inline(always)]
    fn momentum(&self) -> f64 {
        0.0
    }

    /// What the direction asks of the other strategies.
    #[inline(always)]
    fn kind(&self) -> Kind {
        Kind::Gradient
    }

    /// Saves or loads the state. Without it, a run whose direction has a state cannot be saved.
    fn record(&self, _state: &mut Self::State, archive: &mut Archive) {
        archive.refuse_state::<Self::State>();
    }
}

/// What a direction asks of the other strategies; see [`Direction::kind`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kind {
    /// Is exactly -g, so a fixed step need not write it out.
    Steepest,
    /// Uses gradients alone, and pairs with anything.
    Gradient,
    /// Is as long for a slight gradient as for a steep one. A search on mini-batches scales it by the gradient's norm,
    /// since otherwise the batches that are already fitted would outvote the others.
    Normalized,
    /// Adds a pull of its own, such as weight decay, which a line search would undo.
    Biased,
    /// Needs the full batch and a line search that nearly finds the minimum along each line.
    Conjugate,
    /// Learns curvature from gradient differences, so it needs the full batch.
    Curvature,
    /// Has a test of optimality of its own, by which it ends the run. A stall is left to it, and nothing is verified.
    SelfTerminating,
}

/// Where a run stands when it asks for a direction.
#[derive(Debug)]
#[non_exhaustive]
pub struct Position<'a, P> {
    /// The current point.
    pub x: &'a P,
    /// The gradient of what is minimized. Under bounds or L1 it is the smallest subgradient.
    pub gradient: &'a P,
    /// ‖`gradient`‖₂.
    pub gradient_norm: f64,
    /// Under bounds or L1, which entries may move. The run holds the others where they are.
    pub free: Option<&'a [bool]>,
    /// The entries of `free` that changed since the last call.
    pub flipped: &'a [usize],
}

impl<'a, P: Parameters> Position<'a, P> {
    /// A position without bounds or L1, to test a direction with. The other fields can then be set.
    ///
    /// ```
    /// use downhill::{direction::Position, prelude::*};
    ///
    /// let mut direction = [0.0; 2];
    /// Sign.direct(&mut (), Position::new(&[1.0, 1.0], &[3.0, -4.0]), &mut direction);
    /// assert_eq!(direction, [-1.0, 1.0]);
    /// ```
    pub fn new(x: &'a P, gradient: &'a P) -> Self {
        Self::reduced(x, gradient, vector::norm(gradient.entries()), None)
    }

    /// Under a penalty, `gradient_norm` is that of the active set's gradient.
    #[inline]
    pub(crate) fn reduced(x: &'a P, gradient: &'a P, gradient_norm: f64, active: Option<&'a ActiveSet<P>>) -> Self {
        let gradient = active.map_or(gradient, ActiveSet::reduced_gradient);
        Self {
            x,
            gradient,
            gradient_norm,
            free: active.map(ActiveSet::free),
            flipped: active.map_or(&[], ActiveSet::flipped),
        }
    }
}

/// One step, with the gradient at both of its ends. These gradients leave out any L1 term.
#[derive(Debug)]
#[non_exhaustive]
pub struct Secant<'a, P> {
    /// The point before the step.
    pub from: &'a P,
    /// The point after it.
    pub to: &'a P,
    /// The gradient before the step.
    pub before: &'a P,
    /// The gradient after it.
    pub after: &'a P,
    /// The curvature at the end of the step, as a multiple of its mean along it: that of the cubic through the values and
    /// slopes at both ends. It is 1 for a parabola, and where values are too coarse to tell.
    pub end_curvature: f64,
    /// Under bounds or L1, which entries were free to move.
    pub free: Option<&'a [bool]>,
}

impl<'a, P> Secant<'a, P> {
    /// A step without bounds or L1, to test a direction with.
    #[inline]
    pub fn new(from: &'a P, to: &'a P, before: &'a P, after: &'a P) -> Self {
        Self { from, to, before, after, end_curvature: 1.0, free: None }
    }
}

impl<'a, P: Parameters> Secant<'a, P> {
    #[inline(always)]
    fn ends(&self) -> [&'a [P::Scalar]; 4] {
        [self.to.entries(), self.from.entries(), self.after.entries(), self.before.entries()]
    }
}
