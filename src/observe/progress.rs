//! A progress bar.

use super::Observer;
use crate::stop::{Needs, Snapshot};
use alloc::format;
use core::{ops::ControlFlow, time::Duration};
use indicatif::{ProgressBar, ProgressStyle};
use std::time::Instant;

/// The bar's length: it shows the share of the budget in thousandths.
const LENGTH: u64 = 1000;
/// Formatting the figures costs more than a small problem's iteration, so it waits this long.
const REDRAW: Duration = Duration::from_millis(50);

/// Shows the step, the value and the gradient norm on standard error, and nothing if that is not a terminal.
///
/// If the stopping rule has a budget (iterations, epochs, evaluations or time), a bar shows how much of it is spent
/// and the time left. Otherwise a spinner shows the time taken.
///
/// ```
/// # use downhill::prelude::*;
/// # let f = from_fn(|x: &f64, g: &mut f64| { *g = *x; x * x / 2.0 });
/// GradientDescent::adam(0.01).stop(MaxIterations(1000)).minimize_observed(&f, 1.0, &mut Progress::new())?;
/// # Ok::<(), downhill::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Progress {
    bar: ProgressBar,
    limits: Needs,
    drawn_at: Option<Instant>,
    latest: Option<Snapshot>,
}

impl Progress {
    /// A bar on standard error.
    pub fn new() -> Self {
        Self::on(ProgressBar::no_length())
    }

    /// Draws on a `bar` of yours, such as one of an [`indicatif::MultiProgress`]. Its prefix is kept as a label.
    pub fn on(bar: ProgressBar) -> Self {
        Self { bar, limits: Needs::default(), drawn_at: None, latest: None }
    }

    /// The share spent of the budget that is nearest its end.
    fn spent(&self, now: &Snapshot) -> f64 {
        let Needs { max_iterations, max_epochs, max_evaluations, max_time, .. } = self.limits;
        let counts = [(now.iterations, max_iterations), (now.epochs, max_epochs), (now.evaluations, max_evaluations)];
        let shares = counts.into_iter().filter_map(|(count, limit)| Some(count as f64 / limit? as f64));
        shares.chain(max_time.map(|limit| self.bar.elapsed().div_duration_f64(limit))).fold(0.0, f64::max).min(1.0)
    }

    fn draw(&self, now: &Snapshot) {
        self.bar.set_position((self.spent(now) * LENGTH as f64) as u64);
        self.bar
            .set_message(format!("step {}  value {:.6e}  ‖∇f‖ {:.1e}", now.iterations, now.value, now.gradient_norm));
    }
}

impl Default for Progress {
    fn default() -> Self {
        Self::new()
    }
}

impl<P> Observer<P> for Progress {
    fn observe(&mut self, _: &P, snapshot: &Snapshot) -> ControlFlow<()> {
        self.latest = Some(*snapshot);
        if self.drawn_at.is_none_or(|time| time.elapsed() >= REDRAW) {
            self.draw(snapshot);
            if self.drawn_at.replace(Instant::now()).is_none() {
                // A resumed run starts part of the way along, which says nothing of its speed.
                self.bar.reset_eta();
            }
        }
        ControlFlow::Continue(())
    }

    fn begin(&mut self, limits: &Needs) {
        (self.limits, self.drawn_at, self.latest) = (*limits, None, None);
        let template = if limits.is_budget {
            "{prefix}{wide_bar} {eta} left  {msg}"
        } else {
            "{prefix}{spinner} {elapsed}  {msg}"
        };
        self.bar.set_style(ProgressStyle::with_template(template).expect("both templates are valid"));
        self.bar.set_length(LENGTH);
        self.bar.reset();
    }

    fn end(&mut self) {
        self.latest.iter().for_each(|last| self.draw(last));
        // Unlike `finish`, this leaves the bar where a run that converged early left it.
        self.bar.abandon();
    }
}
