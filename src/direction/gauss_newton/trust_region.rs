//! How far the model around the current point is trusted, and the step that it proposes.

use super::centre::Centre;
use super::confirmation::{Probe, confirm};
use super::runaway::Runaway;
use super::secant::SecondOrder;
use super::subproblem::Subproblem;
use crate::archive::Archive;
use crate::error::{Interrupt, Termination};
use crate::kernel::vector;
use crate::objective::{Detail, Linearization};
use crate::parameters::Scalar;
use alloc::{vec, vec::Vec};
use num_traits::Float;

/// The radius shrinks after a step that delivers less than the first of these shares of its predicted fall, and grows
/// after one that delivers more than the second: twofold, or threefold if the prediction was this close.
const POOR: f64 = 0.25;
const GOOD: f64 = 0.75;
const CLOSE: f64 = 0.05;
/// A step that fails keeps between these shares of its length.
const SHRINKING: [f64; 2] = [0.1, 0.5];
/// How often a step may be corrected, and by what share of its length. Longer corrections leap to other valleys.
const MOST_CORRECTIONS: usize = 2;
const LONGEST_CORRECTION: f64 = 0.4;
/// Doubling a variable counts as changing the residuals by at least this share, so that one which has little effect
/// does not run off at once to where it has none. That raises its scale by at most the second factor.
const LEAST_EFFECT: f64 = 0.3;
const MOST_RAISE: f64 = 1e8;
/// While each step removes this share of the value, Gauss–Newton's own model is the better one.
const FAST_FALL: f64 = 0.2;
/// The noise is only an upper bound, so the value must be settled to ε to this power in any case.
const SETTLED_DIGITS: f64 = 0.7;
/// Each rejection at least halves the radius, or is one of a few corrections, so this many are a safeguard only.
const MOST_REJECTIONS: usize = 200;
/// A predicted fall of this multiple of the noise can be compared with the true one.
const VISIBLE: f64 = 8.0;
/// Within the noise, steps go on while each predicts at most this share of the fall of the last.
const CONVERGING: f64 = 0.25;
/// A step closes in on a zero if it is short, and leaves at most this share of the value.
const CLOSING: f64 = 0.01;
/// Residuals within a hundred times the rounding of x are zero, since their constants are rounded too.
const ZERO: f64 = 1e4;
/// A column that has shrunk to this share of its largest norm may be on its way to an asymptote.
const COLLAPSED: f64 = 1e-4;

/// Where the search for a step from the current point stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stage {
    /// There is no model.
    Empty,
    /// There is one, but no step for it and the present radius.
    Modelled,
    Proposed,
    Rejected,
    /// The model sees nothing left to gain.
    Exhausted,
    /// That has been looked into.
    Examined,
    /// Variables have run off.
    RunOff,
}

/// What is known of the step that is on offer, as it was before any correction.
#[derive(Clone, Copy, Debug, Default)]
struct Offer {
    damping: f64,
    /// Whether the radius added nothing to the damping that a loss of rank calls for.
    is_least_damped: bool,
    length: f64,
    /// The fall in value that the model predicts, and the part of it that the slope does.
    fall: f64,
    linear_fall: f64,
    corrections: usize,
    /// How far the damped value had risen where the step last landed.
    landing: f64,
}

#[derive(Clone, Debug)]
pub(super) struct TrustRegion {
    stage: Stage,
    centre: Centre,
    /// Jᵀr with half the slopes of any L1 term, and without the entries that press against a bound.
    reduced: Vec<f64>,
    /// The largest magnitude that each variable has had, and the largest norm of its column.
    sizes: Vec<f64>,
    norms: Vec<f64>,
    runaway: Runaway,
    second_order: SecondOrder,
    subproblem: Subproblem,
    radius: f64,
    step: Vec<f64>,
    offer: Offer,
    rejections: usize,
    /// Whether the last steps were short, and one of them all but removed the value.
    is_closing: bool,
    work: [Vec<f64>; 2],
}

impl TrustRegion {
    pub(super) fn new(variables: usize, epsilon: f64) -> Self {
        let zeros = || vec![0.0; variables];
        Self {
            stage: Stage::Empty,
            centre: Centre::new(variables, epsilon),
            reduced: zeros(),
            sizes: zeros(),
            norms: zeros(),
            runaway: Runaway::new(variables),
            second_order: SecondOrder::new(variables),
            subproblem: Subproblem::new(variables),
            radius: 0.0,
            step: zeros(),
            offer: Offer::default(),
            rejections: 0,
            is_closing: false,
            work: [zeros(), zeros()],
        }
    }

    pub(super) fn reset(&mut self) {
        self.stage = Stage::Empty;
    }

    pub(super) fn is_centred_on<T: Scalar>(&self, x: &[T]) -> bool {
        self.stage != Stage::Empty && x.iter().zip(&self.centre.x).all(|(x, centre)| x.widen() == *centre)
    }

    pub(super) fn has_run_off(&self) -> bool {
        self.stage == Stage::RunOff
    }

    /// It is zero where the model sees nothing left to gain.
    pub(super) fn step(&self) -> &[f64] {
        &self.step
    }

    /// How far the value has fallen at `rows`, with the L1 term. It leaves the way there in the first work vector.
    fn fall_to(&mut self, rows: &Linearization) -> f64 {
        let Centre { x, value, gradient, .. } = &self.centre;
        let mut fall = value - rows.value();
        for (j, (step, to)) in self.work[0].iter_mut().zip(rows.point()).enumerate() {
            *step = to - x[j];
            fall -= if *step == 0.0 { 0.0 } else { 2.0 * (self.reduced[j] - gradient[j]) * *step };
        }
        fall
    }

    /// Moves the model to the point of `rows`, and learns from the step that led there.
    pub(super) fn recentre<T: Scalar>(&mut self, rows: &mut Linearization, bounds: Option<(&[T], &[T])>) {
        let is_first = self.stage == Stage::Empty;
        if is_first {
            self.second_order.clear();
            self.subproblem.reset();
            self.sizes.fill(0.0);
            self.norms.fill(0.0);
            (self.offer, self.is_closing) = (Offer::default(), false);
        } else {
            self.learn(rows);
        }
        self.centre.move_to(rows, bounds);
        (self.rejections, self.stage) = (0, Stage::Modelled);
        let (Centre { x, norms, .. }, residual) = (&self.centre, Float::sqrt(self.centre.value.abs()));
        for j in 0..x.len() {
            self.runaway.note_move(x[j], self.sizes[j], self.centre.epsilon);
            self.sizes[j] = self.sizes[j].max(x[j].abs());
            self.norms[j] = norms[j].max(self.norms[j]);
            let least = if self.sizes[j] > 0.0 { LEAST_EFFECT * residual / self.sizes[j] } else { 0.0 };
            self.subproblem.scale[j] = self.norms[j].max(least.min(MOST_RAISE * norms[j]));
        }
        self.runaway.track(&self.centre, &self.sizes, is_first);
        if is_first {
            let size = self.subproblem.length(x);
            self.radius = if size > 0.0 { size } else { residual };
        }
    }

    fn learn(&mut self, rows: &mut Linearization) {
        let (fall, offer) = (self.fall_to(rows), self.offer);
        let (centre, [step, excess]) = (&self.centre, &mut self.work);
        let is_visible = offer.fall > VISIBLE * centre.noise();
        let ratio = if is_visible { fall / offer.fall } else { 1.0 };
        if !(ratio > POOR) {
            self.radius = SHRINKING[1] * self.radius.min(offer.length);
        } else if ratio > GOOD {
            let growth = if offer.corrections == 0 && (ratio - 1.0).abs() < CLOSE { 3.0 } else { 2.0 };
            self.radius = self.radius.max(growth * offer.length);
        }
        let is_held_back = offer.damping * offer.length * offer.length > POOR * offer.fall;
        if offer.is_least_damped && is_held_back && is_visible && ratio > GOOD {
            self.subproblem.relax();
        }
        let short = Float::sqrt(Float::sqrt(centre.epsilon));
        let is_short = step.iter().zip(&self.sizes).all(|(step, size)| step.abs() <= short * size);
        self.is_closing = is_short && (self.is_closing || rows.value() <= CLOSING * centre.value);
        if fall > FAST_FALL * centre.value.abs() || offer.corrections > 0 {
            return self.second_order.clear();
        }
        for j in 0..step.len() {
            excess[j] =
                Some(rows.gradient()[j] - centre.gradient[j]).filter(|change| change.is_finite()).unwrap_or(0.0);
        }
        centre.factor.add_product(-0.5, step, excess);
        rows.factor().add_product(-0.5, step, excess);
        self.second_order.update(step, excess, &self.subproblem.scale, rows.factor());
    }

    /// Learns that the step was refused. Returns whether there is more to try.
    pub(super) fn reject(&mut self) -> bool {
        if matches!(self.stage, Stage::Examined | Stage::RunOff) {
            return false;
        }
        self.rejections += 1;
        let is_hopeless = self.rejections > MOST_REJECTIONS || self.offer.fall <= self.centre.noise();
        self.stage = if is_hopeless { Stage::Exhausted } else { Stage::Rejected };
        true
    }

    /// After a rejection, returns whether to [`correct`](Self::correct) the step from the last evaluation, `rows`.
    /// If not, it shrinks the radius.
    pub(super) fn weigh_rejection(&mut self, rows: &Linearization) -> bool {
        if self.stage != Stage::Rejected {
            return false;
        }
        let is_landed = rows.holds(rows.point(), Detail::Value) && rows.point() != self.centre.x;
        let (rise, offer) = (if is_landed { -self.fall_to(rows) } else { 0.0 }, self.offer);
        let landing = rise + offer.damping * self.subproblem.length(&self.work[0]).powi(2);
        let is_hopeful = offer.corrections < MOST_CORRECTIONS && !self.second_order.is_used();
        if is_landed && landing.is_finite() && is_hopeful {
            self.offer.landing = landing;
            return true;
        }
        self.shrink(rise);
        false
    }

    /// Shrinks the radius to the minimum of the parabola along a step that met this `rise`.
    fn shrink(&mut self, rise: f64) {
        let Offer { length, linear_fall, corrections, .. } = self.offer;
        let share = if corrections > 0 { SHRINKING[1] } else { 0.5 * linear_fall / (linear_fall + rise) };
        let share = if share > SHRINKING[0] { share.min(SHRINKING[1]) } else { SHRINKING[0] };
        self.second_order.set_aside();
        (self.radius, self.stage) = (share * length.min(self.radius), Stage::Modelled);
    }

    /// Adds to the step a Gauss–Newton step on ‖r(x + d)‖² + λ‖Dd‖², from where it landed.
    pub(super) fn correct(&mut self, rows: &mut Linearization) {
        let (Offer { damping, length, landing, .. }, [gradient, correction]) = (self.offer, &mut self.work);
        for (j, scale) in self.subproblem.scale.iter().enumerate() {
            self.step[j] = rows.point()[j] - self.centre.x[j];
            let penalty = self.reduced[j] - self.centre.gradient[j];
            gradient[j] = rows.gradient()[j] + penalty + damping * scale * (scale * self.step[j]);
        }
        self.subproblem.solve(rows.factor(), gradient, damping, correction);
        let promise = -dot_where_moved(gradient, correction);
        (0..correction.len()).for_each(|j| self.step[j] = self.centre.clip(j, self.step[j] + correction[j]));
        let is_downhill = vector::dot(&self.reduced, &self.step) < 0.0;
        let size = self.subproblem.length(correction);
        if promise > landing && size <= LONGEST_CORRECTION * length && is_downhill {
            (self.stage, self.offer.corrections) = (Stage::Proposed, self.offer.corrections + 1);
        } else {
            self.shrink(landing);
        }
    }

    /// Finds the step for the run's `gradient` and `free` variables, unless it has it.
    pub(super) fn compute_step<T: Scalar>(&mut self, gradient: &[T], free: Option<&[bool]>) {
        let (centre, is_free) = (&self.centre, |j: usize| free.is_none_or(|free| free[j]));
        match self.stage {
            Stage::Exhausted | Stage::Examined | Stage::RunOff => return self.step.fill(0.0),
            Stage::Proposed if (0..centre.len()).all(|j| is_free(j) || self.step[j] == 0.0) => return,
            _ => {}
        }
        let (factor, subproblem, last) = (self.second_order.factor(&centre.factor), &mut self.subproblem, self.offer);
        for j in 0..centre.len() {
            self.reduced[j] = gradient[j].widen() / 2.0;
            subproblem.free[j] = is_free(j) && subproblem.scale[j].is_normal();
        }
        let least = subproblem.solve_undamped(factor, centre, &self.reduced, &mut self.step);
        let whole_fall = -vector::dot(&self.reduced, &self.step);
        let damping = subproblem.shorten(factor, &self.reduced, (least, last.damping), self.radius, &mut self.step);
        let length = subproblem.length(&self.step);
        subproblem.stay_in_bounds((factor, centre), &self.reduced, damping, &mut self.step, &mut self.work);
        let linear_fall = -2.0 * vector::dot(&self.reduced, &self.step);
        let fall = linear_fall - factor.quadratic_form(&self.step);
        self.offer =
            Offer { damping, is_least_damped: damping == least, length, fall, linear_fall, ..Offer::default() };
        let is_stuck = whole_fall <= centre.noise() && last.fall > 0.0 && fall > CONVERGING * last.fall;
        self.stage = Stage::Proposed;
        if whole_fall <= centre.floor() || is_stuck || !fall.is_finite() {
            self.stage = Stage::Exhausted;
            self.step.fill(0.0);
        }
    }

    /// Once the steps gain next to nothing, returns how the run ends if that is certain. Nothing checks the
    /// slopes of the variables that bounds hold, so there may be such only if the Jacobian `is_trusted`.
    pub(super) fn examine<T: Scalar>(
        &mut self,
        reduced: &[T],
        is_trusted: bool,
        probe: Probe<'_>,
    ) -> Result<Option<Termination>, Interrupt> {
        let (centre, subproblem, [gradient, step]) = (&self.centre, &mut self.subproblem, &mut self.work);
        let is_exhausted = self.stage == Stage::Exhausted;
        let slight = VISIBLE * centre.noise() + Float::sqrt(centre.epsilon) * centre.value.abs();
        let is_creeping = self.stage == Stage::Proposed && self.offer.fall <= slight;
        if is_exhausted {
            self.stage = Stage::Examined;
        } else if !(is_creeping && self.runaway.is_found(centre, None)) {
            return Ok(None);
        }
        for j in 0..centre.len() {
            let is_on_bound = centre.room[j].contains(&0.0);
            if reduced[j] != T::narrow(2.0 * centre.gradient[j]) && !(is_on_bound && reduced[j].is_zero()) {
                // An L1 term is at work.
                return Ok(None);
            }
            subproblem.free[j] = !is_on_bound && subproblem.scale[j].is_normal();
            gradient[j] = if subproblem.free[j] { centre.gradient[j] } else { 0.0 };
        }
        let is_zero = is_exhausted && centre.value.abs() <= ZERO * centre.floor() && self.is_closing;
        if is_zero && (0..centre.len()).all(|j| centre.norms[j] >= COLLAPSED * self.norms[j]) {
            return Ok(Some(Termination::PrecisionFloor));
        }
        let is_regular = subproblem.solve_undamped(&centre.factor, centre, gradient, step) == 0.0;
        if self.runaway.is_found(centre, is_regular.then_some(step)) {
            self.stage = Stage::RunOff;
            return Ok((!self.runaway.is_worth_verifying()).then_some(Termination::Asymptote));
        }
        let settled = VISIBLE * centre.floor() + Float::powf(centre.epsilon, SETTLED_DIGITS) * centre.value.abs();
        let is_stationary = -vector::dot(gradient, step) <= settled.min(centre.noise());
        let is_checkable =
            is_exhausted && is_regular && is_stationary && (is_trusted || !subproblem.free.contains(&false));
        let is_minimum = is_checkable && confirm(centre, subproblem.factor(), &subproblem.free, probe)?;
        Ok(is_minimum.then_some(Termination::PrecisionFloor))
    }

    pub(super) fn record(&mut self, archive: &mut Archive) {
        let mut has_model = self.stage != Stage::Empty;
        archive.flag("gauss_newton.has_model", &mut has_model);
        archive.flag("gauss_newton.is_closing", &mut self.is_closing);
        for (name, entries) in [
            ("gauss_newton.reduced_gradient", &mut self.reduced),
            ("gauss_newton.sizes", &mut self.sizes),
            ("gauss_newton.norms", &mut self.norms),
        ] {
            archive.floats(name, entries);
        }
        for (name, figure) in [
            ("gauss_newton.radius", &mut self.radius),
            ("gauss_newton.damping", &mut self.offer.damping),
            ("gauss_newton.step_length", &mut self.offer.length),
            ("gauss_newton.predicted_fall", &mut self.offer.fall),
        ] {
            archive.float(name, figure);
        }
        archive.counter("gauss_newton.corrections", &mut self.offer.corrections);
        archive.flag("gauss_newton.is_least_damped", &mut self.offer.is_least_damped);
        self.subproblem.record(archive);
        self.centre.record(archive);
        self.runaway.record(archive);
        self.second_order.record(archive);
        if archive.is_loading() {
            self.stage = if has_model { Stage::Modelled } else { Stage::Empty };
        }
    }
}

/// `gradient`ᵀ`step`, without the variables that stay, whose slopes may be infinite.
fn dot_where_moved(gradient: &[f64], step: &[f64]) -> f64 {
    gradient.iter().zip(step).filter(|(_, step)| **step != 0.0).map(|(slope, step)| slope * step).sum()
}
