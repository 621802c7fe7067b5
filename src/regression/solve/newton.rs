//! Newton's method as a direction of the one loop. It ends the run itself, once the optimality conditions hold.
//!
//! The gradient always comes from the data, and decides the answer. The Hessian may be stale or rough until then.

use super::curvature::Curvature;
use super::hessian::{Hessian, Method};
use super::objective::{Evaluation, Scaled};
use super::optimality::{Candidate, Ending, Sizes};
use super::problem::Problem;
use super::progress::Progress;
use super::separation::{Separation, separated};
use crate::descent::GradientDescent;
use crate::direction::{Direction, Kind, Position};
use crate::error::{Error, Interrupt, Result, Termination, fault};
use crate::kernel::vector;
use crate::objective::{Context, Differentiable};
use crate::regression::loss::Family;
use crate::step::{Path, Step, Wolfe};
use alloc::vec::Vec;
use core::cell::RefCell;

/// The share of the error that a step leaves at least: a quasi-Newton step, and one from the Hessian at its own point.
const CONTRACTION: [f64; 2] = [1e-2, 1e-4];
/// A step that is longer than this share of the one before is a sign of a poor model.
const SLOW: f64 = 0.5;
/// The range of the factor on a stand-in for the curvature, and by how much one step changes it.
const DAMPING: [f64; 2] = [1e-8, 100.0];
const DAMPING_CHANGE: f64 = 10.0;
/// The stand-in of a row on which the loss is flat, as a share of the mean curvature: on the way, and for the last
/// steps of a penalized fit, where more could hide the pull of a slight penalty.
const FLAT_WEIGHT: [f64; 2] = [1e-5, 1e-14];
/// After this many steps without progress, whole steps may be going round a kink in the curvature.
const CYCLING: usize = 3;
/// A line search that cuts a step to less than this found it too long.
const SHORTENED: f64 = 0.3;
/// What the tolerances of a step are multiplied by, each time a short one has left the gradient too large.
const CAREFUL: f64 = 1e-2;
/// A step that has been halved this often moves nothing.
const MOST_HALVINGS: i32 = 50;
/// Most fits end within this many steps or Hessians, so only after them is it worth looking for a separation.
const LATE: usize = 4;

/// The Hessian as it was last measured.
pub(super) struct Model {
    pub(super) curvature: Curvature,
    pub(super) hessian: Hessian,
}

/// A point that has passed the test of optimality.
pub(super) struct Optimum {
    pub(super) entries: Vec<f64>,
    pub(super) value: f64,
    pub(super) sizes: Sizes,
    pub(super) termination: Termination,
    pub(super) iterations: usize,
}

/// One fit. The direction and the step rule of its run both refer to it.
pub(super) struct Newton<'a> {
    problem: &'a Problem<'a>,
    objective: &'a Scaled<'a>,
    model: &'a mut Model,
    separation: Option<Separation<'a>>,
    progress: Progress,
    /// The entries at which the Hessian was last measured, the steps since, and how often it has been.
    measured_at: Vec<f64>,
    steps: usize,
    renewals: usize,
    is_fresh: bool,
    /// The factor on a stand-in for the curvature, as in the method of Levenberg and Marquardt.
    damping: f64,
    /// Whether the Hessian gives some rows a [`FLAT_WEIGHT`], and whether that is the lesser one.
    has_flat_rows: bool,
    is_finishing: bool,
    care: f64,
    /// The next step, in the loop's units.
    direction: Vec<f64>,
    /// If values cannot judge it: the rise of the value that rounding could explain, within which it is taken whole.
    allowed_rise: Option<f64>,
    /// If that step is negligible, what is left to check after it.
    ending: Option<Ending>,
    /// Whether a negligible step has made no progress, and yet left some entry short of stationary.
    is_at_floor: bool,
    optimum: Option<Optimum>,
}

impl<'a> Newton<'a> {
    pub(super) fn new(
        problem: &'a Problem<'a>,
        objective: &'a Scaled<'a>,
        model: &'a mut Model,
        method: Method,
    ) -> Self {
        Self {
            problem,
            objective,
            model,
            separation: Separation::new(problem, method),
            progress: Progress::new(),
            measured_at: Vec::new(),
            steps: 0,
            renewals: 0,
            is_fresh: problem.is_least_squares(),
            damping: 1.0,
            has_flat_rows: false,
            is_finishing: false,
            care: 1.0,
            direction: Vec::new(),
            allowed_rise: None,
            ending: None,
            is_at_floor: false,
            optimum: None,
        }
    }

    /// Runs the loop from `entries`. If `is_stale`, the model is not of that point.
    pub(super) fn minimize(mut self, entries: &[f64], is_stale: bool) -> Result<Optimum> {
        let (problem, objective) = (self.problem, self.objective);
        let start = objective.point(entries);
        self.measured_at = entries.to_vec();
        if is_stale {
            self.remeasure(&objective.at(&start))?;
        }
        let newton = RefCell::new(self);
        let result = GradientDescent::new().direction(&newton).step(Damped(&newton)).minimize(objective, start);
        let newton = newton.into_inner();
        let error = result.err().unwrap_or_else(|| newton.unsettled());
        newton.optimum.ok_or_else(|| match error.best().map(|best| objective.at(&best.x)) {
            Some(at) => problem.with_best(error, &at.entries, at.value(problem)),
            None => error,
        })
    }

    /// Measures the Hessian at `at`, unless it has been.
    fn remeasure(&mut self, at: &Evaluation) -> Result<()> {
        let problem = self.problem;
        if core::mem::replace(&mut self.is_fresh, true) {
            return Ok(());
        }
        // Steps along a separation never get short, but the first ones are long in any case.
        let before = core::mem::replace(&mut self.measured_at, at.entries.clone());
        let is_late = self.renewals > 0 && self.progress.iterations() > LATE;
        if is_late && self.separation.as_ref().is_some_and(|search| search.has_moved_along(&before, &at.entries)) {
            return Err(separated(problem));
        }
        let mut weights = at.irls_weights(problem, self.damping);
        if self.renewals >= LATE && self.renewals.is_power_of_two() && self.is_separated(at, &weights) {
            return Err(separated(problem));
        }
        if problem.loss.family() == Family::Custom {
            self.weigh_flat_rows(&mut weights);
        }
        if let Some(curvature) = Curvature::weighted(problem, weights) {
            self.model.hessian.remeasure(problem, &curvature);
            self.model.curvature = curvature;
        }
        (self.steps, self.renewals) = (0, self.renewals + 1);
        Ok(())
    }

    /// Gives some weight to the rows on which a user's loss is flat, without which a step could run to any length.
    fn weigh_flat_rows(&mut self, weights: &mut [f64]) {
        let (problem, mut totals) = (self.problem, [weights.iter().sum::<f64>(), 0.0]);
        let share = FLAT_WEIGHT[usize::from(self.is_finishing)] * self.damping / problem.columns.weight;
        problem.communicator.sum(&mut totals[..1]);
        for (i, weight) in weights.iter_mut().enumerate().filter(|(_, weight)| **weight == 0.0) {
            *weight = share * totals[0] * problem.samples.weights.map_or(1.0, |own| own[i]);
            totals[1] += *weight;
        }
        problem.communicator.sum(&mut totals[1..]);
        self.has_flat_rows = totals[1] > 0.0;
    }

    /// Finds the step from `at`, or that there is no need of one.
    fn plan(&mut self, at: &Evaluation) -> Result<()> {
        let (problem, is_quadratic) = (self.problem, self.problem.is_least_squares());
        // The step may have come back from effects that cancel, whose rounding is no excuse here.
        let ending = self.ending.take().map(|ending| {
            let curvature = &self.model.curvature;
            Ending {
                sizes: Sizes::new(problem, curvature, at, &curvature.scaling.point(problem, &at.entries)),
                ..ending
            }
        });
        if let Some(ending) = ending
            && self.conclude(ending, at)?
        {
            return Ok(());
        }
        self.is_at_floor |= ending.is_some() && !is_quadratic && self.progress.idle() > 0;
        let floor = ending.filter(|_| self.is_at_floor);
        let is_due = self.model.hessian.is_due(problem, self.steps, self.progress.rate(), self.renewals);
        if is_due || floor.is_some() || self.progress.wants_new_model() {
            self.remeasure(at)?;
        }
        let Model { curvature, hessian } = &mut *self.model;
        let (scaling, value) = (&curvature.scaling, at.value(problem));
        let point = scaling.point(problem, &at.entries);
        let slopes = match floor {
            Some(floor) => floor.denoised_slopes(problem, at, &at.irls_weights(problem, self.damping)),
            None => (0..point.len()).map(|j| at.slope(problem, j)).collect(),
        };
        let gradient = scaling.gradient(problem, slopes);
        let sizes = Sizes::new(problem, curvature, at, &point);
        let step = hessian.step(problem, curvature, &sizes.request(&point, &gradient, self.care))?;
        let mut change = scaling.entries(problem, &step.change);
        if problem.settings.l1 > 0.0 {
            (0..problem.count()).filter(|&j| step.change[j] == -point[j]).for_each(|j| change[j] = -at.entries[j]);
        }
        self.progress.record(step.length, value, sizes.value_rounding() * scaling.curvature);

        let (idle, contraction) = (self.progress.idle(), self.contraction(step.residue));
        let candidate = Candidate { problem, at, sizes, step: &step, change: &change, contraction, idle };
        self.ending = candidate.ending();
        if self.ending.is_some() {
            let may_hide_penalty = self.has_flat_rows && !self.is_finishing && problem.settings.is_penalized();
            let flattening = || self.model.curvature.flattening(problem, &at.irls_weights(problem, self.damping));
            if may_hide_penalty || !(self.is_fresh || candidate.survives(flattening())) {
                (self.ending, self.is_fresh) = (None, false);
                self.is_finishing |= may_hide_penalty;
                self.remeasure(at)?;
                return self.plan(at);
            }
        }
        // What a negligible step does to the gradient of a quadratic is negligible too, so it need not be evaluated.
        let is_known = (is_quadratic || step.length == 0.0) && candidate.keeps_effects();
        if let Some(ending) = self.ending.take_if(|_| is_known)
            && self.conclude(ending, at)?
        {
            let optimum = self.optimum.as_mut().expect("it has just concluded");
            vector::axpby(&mut optimum.entries, 1.0, 1.0, &change);
            optimum.value -= self.model.curvature.scaling.curvature * step.length.powi(2) / 2.0;
            optimum.iterations += usize::from(step.length > 0.0);
            return Ok(());
        }
        if self.progress.is_spent(problem.count()) || !step.length.is_finite() {
            let is_separated = !is_quadratic && self.is_separated(at, &at.irls_weights(problem, 1.0));
            return Err(if is_separated { separated(problem) } else { self.unsettled() });
        }
        let rounding =
            self.model.curvature.scaling.curvature * candidate.value_rounding() + 4.0 * f64::EPSILON * value.abs();
        let is_trusted = self.ending.is_some() || candidate.is_below_values();
        self.allowed_rise = if is_quadratic { Some(f64::INFINITY) } else { is_trusted.then_some(rounding) };
        self.direction = self.objective.point(&change);
        Ok(())
    }

    /// The share of the planned step's length that the error after it is expected to be.
    fn contraction(&self, residue: f64) -> f64 {
        let (problem, rate) = (self.problem, self.progress.rate());
        let share = if problem.is_least_squares() && self.model.hessian.factor().is_some() {
            rate.max(residue)
        } else if self.is_fresh && !problem.loss.family().may_be_straight() {
            // Steps that shrink slowly show that rounding has spoilt the model, however fresh it is.
            residue.max(if rate > SLOW { rate } else { CONTRACTION[1] })
        } else if rate > 0.0 {
            rate.max(CONTRACTION[0])
        } else {
            1.0
        };
        share.min(1.0)
    }

    /// Takes `at` as the optimum, if it is stationary. Returns whether it is.
    fn conclude(&mut self, ending: Ending, at: &Evaluation) -> Result<bool> {
        let problem = self.problem;
        let weights = if problem.is_least_squares() { Vec::new() } else { at.irls_weights(problem, self.damping) };
        if !ending.is_stationary(problem, &self.model.curvature, at, &weights) {
            self.care *= CAREFUL;
            return Ok(false);
        }
        if self.is_separated(at, &weights) {
            return Err(separated(problem));
        }
        let (Ending { termination, sizes, .. }, iterations) = (ending, self.progress.iterations());
        self.optimum =
            Some(Optimum { entries: at.entries.clone(), value: at.value(problem), sizes, termination, iterations });
        Ok(true)
    }

    fn is_separated(&self, at: &Evaluation, weights: &[f64]) -> bool {
        let mean = self.model.curvature.scaling.curvature;
        self.separation.as_ref().is_some_and(|search| search.has_flat_separation(&at.entries, weights, mean))
    }

    fn unsettled(&self) -> Error {
        let advice = match self.problem.loss.family() {
            Family::Custom => "check that the loss's derivative is right",
            _ if self.problem.settings.is_penalized() => {
                "the penalty is too slight for the arithmetic to tell where it is least; raise it, or rescale the columns"
            }
            _ => "the columns may be nearly dependent or hold extreme outliers; a ridge may help",
        };
        fault!(NotConverged, "the fit has not settled after {} steps: {advice}", self.progress.iterations())
    }

    /// Takes in that `size` times the direction was taken; 0 if the line search failed.
    fn note_step(&mut self, size: f64) {
        // Whole steps that do not get shorter are crossing a stretch where the loss is straight.
        if self.steps == 0 && (self.allowed_rise.is_none() || self.progress.rate() > SLOW) {
            let change = if size < SHORTENED {
                DAMPING_CHANGE
            } else if size >= 1.0 {
                DAMPING_CHANGE.recip()
            } else {
                1.0
            };
            self.damping = (self.damping * change).clamp(DAMPING[0], DAMPING[1]);
        }
        self.progress.note_step(size > 0.0);
        self.steps += usize::from(size > 0.0);
        self.is_fresh = self.problem.is_least_squares();
    }
}

impl Direction<Vec<f64>> for &RefCell<Newton<'_>> {
    type State = ();

    fn start(&self, _: &Vec<f64>) -> Result<()> {
        Ok(())
    }

    fn update_model(
        &self,
        _: &mut (),
        at: Position<'_, Vec<f64>>,
        _: &dyn Differentiable<Point = Vec<f64>>,
        _: &mut Context<'_, f64>,
    ) -> Result<(), Interrupt> {
        let newton = &mut *self.borrow_mut();
        let objective = newton.objective;
        newton.plan(&objective.at(at.x))?;
        if newton.optimum.is_some() { Err(Interrupt::Stop(Termination::PrecisionFloor)) } else { Ok(()) }
    }

    fn direct(&self, _: &mut (), _: Position<'_, Vec<f64>>, direction: &mut Vec<f64>) {
        direction.copy_from_slice(&self.borrow().direction);
    }

    /// The next plan has a new Hessian, and fails once its progress is spent.
    fn reject(&self, _: &mut ()) -> bool {
        true
    }

    fn kind(&self) -> Kind {
        Kind::SelfTerminating
    }
}

/// The step rule of damped Newton: the whole step where the model can be trusted, and a line search elsewhere.
struct Damped<'n, 'a>(&'n RefCell<Newton<'a>>);

impl<F: ?Sized> Step<F> for Damped<'_, '_> {
    type State = ();

    fn size(&self, _: &mut (), path: &mut impl Path<F>) -> Result<Option<f64>, Interrupt> {
        let newton = &mut *self.0.borrow_mut();
        let rise = newton.allowed_rise;
        let mut size = None;
        let is_custom = newton.problem.loss.family() == Family::Custom;
        let is_cycling = is_custom && newton.ending.is_none() && newton.progress.idle() >= CYCLING;
        if rise == Some(f64::INFINITY) || (!is_cycling && is_allowed(path, 1.0, rise)?) {
            size = Some(1.0);
        } else if let found @ Some(_) = Wolfe::default().search(path, 1.0)? {
            size = found;
        } else {
            // Values are too rounded to find where a straight stretch ends, but they do show a step beyond it.
            for shorter in (1..=MOST_HALVINGS).map(|halvings| 0.5_f64.powi(halvings)) {
                if is_allowed(path, shorter, rise)? || (newton.has_flat_rows && is_past_edge(path, shorter)?) {
                    size = Some(shorter);
                    break;
                }
            }
        }
        newton.note_step(size.unwrap_or(0.0));
        Ok(size)
    }
}

/// Whether a step of this `size` has just brought a flat row into play, which the next Hessian will then hold.
fn is_past_edge<F: ?Sized>(path: &mut impl Path<F>, size: f64) -> Result<bool, Interrupt> {
    Ok(path.trial(size)?.is_some_and(|trial| trial.tie && trial.slope > 0.0))
}

/// Whether the value rises by no more than `rise`, if there is one, over a step of this `size`.
fn is_allowed<F: ?Sized>(path: &mut impl Path<F>, size: f64, rise: Option<f64>) -> Result<bool, Interrupt> {
    let Some(rise) = rise else { return Ok(false) };
    Ok(path.trial(size)?.is_none_or(|trial| trial.change <= rise))
}
