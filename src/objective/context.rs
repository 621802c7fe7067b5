//! What a run and its objective tell each other.

use super::differences::Differences;
use super::linearization::Linearization;
use crate::error::{Interrupt, Termination};

/// What an objective may need to know about the run that evaluates it.
#[derive(Debug)]
pub struct Context<'a, T> {
    pub(crate) bounds: Option<(&'a [T], &'a [T])>,
    pub(crate) remaining: usize,
    pub(crate) differences: Option<&'a mut Differences>,
    /// What the run's last evaluation of a sum of squares found.
    pub(crate) linearization: Option<&'a mut Linearization>,
    pub(crate) is_maximizing: bool,
}

/// No bounds and no budget: for evaluating outside a run.
impl<T> Default for Context<'_, T> {
    fn default() -> Self {
        Self { bounds: None, remaining: usize::MAX, differences: None, linearization: None, is_maximizing: false }
    }
}

impl<'a, T> Context<'a, T> {
    /// The lower and upper bound of every entry, if the run has any. The loss must not be called outside them.
    pub fn bounds(&self) -> Option<(&'a [T], &'a [T])> {
        self.bounds
    }

    /// Counts `calls` of the loss that are about to be made, or ends the run if its budget does not allow them.
    #[inline(always)]
    pub fn spend(&mut self, calls: usize) -> Result<(), Interrupt> {
        if calls > self.remaining {
            return Err(Interrupt::Stop(Termination::MaxEvaluations));
        }
        self.remaining -= calls;
        Ok(())
    }

    /// Lends the run's linearization to `call`, or a new one outside a run.
    pub(crate) fn with_linearization<R>(&mut self, call: impl FnOnce(&mut Linearization, &mut Self) -> R) -> R {
        let mut own = self.linearization.take();
        let result = match &mut own {
            Some(rows) => call(rows, self),
            None => call(&mut Linearization::default(), self),
        };
        self.linearization = own;
        result
    }
}

/// Facts about an objective; see [`Objective::hints`](super::Objective::hints). All are false by default.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Hints {
    /// The value alone costs far less than the gradient, so a line search should look at it first.
    pub cheap_value: bool,
    /// The gradient cannot be a mistake (it is derived from the value, or tested), so no error blames it.
    pub trusted_gradient: bool,
    /// The gradient is a finite difference, so it is no more exact than the values are.
    pub differenced: bool,
}

impl Hints {
    /// About how many calls of the loss one gradient in these `variables` takes.
    pub(crate) fn calls_per_gradient(self, variables: usize) -> usize {
        if self.differenced { 2 * variables } else { 1 }
    }
}
