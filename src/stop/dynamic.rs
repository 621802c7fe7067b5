//! Rules that are chosen at run time.

use super::{Needs, Snapshot, Stop, UntilStationary};
use crate::archive::Archive;
use crate::error::{Result, Termination};
use alloc::boxed::Box;
use core::any::Any;

/// Any stopping rule, from [`Stop::boxed`].
///
/// ```
/// # use downhill::prelude::*;
/// # let f = from_fn(|x: &f64, g: &mut f64| { *g = *x; x * x / 2.0 });
/// let (is_quick, time_limit) = (true, None);
/// let rule: BoxedStop = if is_quick { MaxIterations(2).boxed() } else { Plateau::new(5).boxed() };
/// let optimizer = GradientDescent::new().step(Fixed(0.5)).stop(rule.or(time_limit.map(MaxTime)));
/// assert_eq!(optimizer.minimize(&f, 1.0)?.x, 0.25); // f = x²/2
/// # Ok::<(), downhill::Error>(())
/// ```
pub type BoxedStop = Box<dyn Stop<State = Box<dyn Any + Send>> + Send + Sync>;

pub(super) fn boxed<R: Stop<State: Send> + Send + Sync + 'static>(rule: R) -> BoxedStop {
    Box::new(Erased(rule))
}

/// A rule with its state in a box.
struct Erased<R>(R);

impl<R: Stop<State: Send> + 'static> Stop for Erased<R> {
    type State = Box<dyn Any + Send>;

    fn start(&self) -> Result<Self::State> {
        Ok(Box::new(self.0.start()?))
    }

    fn check(&self, state: &mut Self::State, snapshot: &Snapshot) -> Option<Termination> {
        self.0.check(state.downcast_mut()?, snapshot)
    }

    fn needs(&self) -> Needs {
        self.0.needs()
    }

    fn record(&self, state: &mut Self::State, archive: &mut Archive) {
        state.downcast_mut().into_iter().for_each(|state| self.0.record(state, archive));
    }

    fn is_absent(&self) -> bool {
        self.0.is_absent()
    }
}

impl<R: Stop + ?Sized> Stop for Box<R> {
    type State = R::State;

    fn start(&self) -> Result<R::State> {
        (**self).start()
    }

    fn check(&self, state: &mut R::State, snapshot: &Snapshot) -> Option<Termination> {
        (**self).check(state, snapshot)
    }

    fn needs(&self) -> Needs {
        (**self).needs()
    }

    fn record(&self, state: &mut R::State, archive: &mut Archive) {
        (**self).record(state, archive);
    }

    fn is_absent(&self) -> bool {
        (**self).is_absent()
    }
}

/// A rule that may be left out, as in `epochs.map(MaxEpochs)`. With no other rule beside it, `None` is the default,
/// [`UntilStationary`]. `Option` has an `or` and an `and` of its own, so put it second, or write `Stop::or(a, b)`.
impl<R: Stop> Stop for Option<R> {
    type State = (Option<R::State>, <UntilStationary as Stop>::State);

    fn start(&self) -> Result<Self::State> {
        Ok((self.as_ref().map(R::start).transpose()?, UntilStationary.start()?))
    }

    fn check(&self, (own, default): &mut Self::State, snapshot: &Snapshot) -> Option<Termination> {
        match self.as_ref().zip(own.as_mut()) {
            Some((rule, own)) => rule.check(own, snapshot),
            None => UntilStationary.check(default, snapshot),
        }
    }

    fn needs(&self) -> Needs {
        self.as_ref().map_or(UntilStationary.needs(), R::needs)
    }

    fn record(&self, (own, default): &mut Self::State, archive: &mut Archive) {
        match self.as_ref().zip(own.as_mut()) {
            Some((rule, own)) => rule.record(own, archive),
            None => UntilStationary.record(default, archive),
        }
    }

    fn is_absent(&self) -> bool {
        self.as_ref().is_none_or(R::is_absent)
    }
}
