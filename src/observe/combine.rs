//! Observers made of other observers.

use super::Observer;
use crate::archive::Archive;
use crate::parameters::Parameters;
use crate::stop::{Needs, Snapshot};
use core::ops::ControlFlow;

/// Both see every iterate, the last one too, and either may stop the run. Nest pairs for more.
impl<P, A: Observer<P>, B: Observer<P>> Observer<P> for (A, B) {
    #[inline(always)]
    fn observe(&mut self, x: &P, snapshot: &Snapshot) -> ControlFlow<()> {
        let first = self.0.observe(x, snapshot);
        self.1.observe(x, snapshot)?;
        first
    }

    fn begin(&mut self, limits: &Needs) {
        self.0.begin(limits);
        self.1.begin(limits);
    }

    fn resume(&mut self, limits: &Needs) {
        self.0.resume(limits);
        self.1.resume(limits);
    }

    fn record(&mut self, x: &P, archive: &mut Archive)
    where
        P: Parameters,
    {
        self.0.record(x, archive);
        self.1.record(x, archive);
    }

    fn end(&mut self) {
        self.0.end();
        self.1.end();
    }

    fn needs_full_data(&self) -> bool {
        self.0.needs_full_data() || self.1.needs_full_data()
    }
}

/// Lends an observer to a pair, so that you can read it afterwards.
impl<P, O: Observer<P> + ?Sized> Observer<P> for &mut O {
    #[inline(always)]
    fn observe(&mut self, x: &P, snapshot: &Snapshot) -> ControlFlow<()> {
        (**self).observe(x, snapshot)
    }

    fn begin(&mut self, limits: &Needs) {
        (**self).begin(limits);
    }

    fn resume(&mut self, limits: &Needs) {
        (**self).resume(limits);
    }

    fn record(&mut self, x: &P, archive: &mut Archive)
    where
        P: Parameters,
    {
        (**self).record(x, archive);
    }

    fn end(&mut self) {
        (**self).end();
    }

    fn needs_full_data(&self) -> bool {
        (**self).needs_full_data()
    }
}

/// An observer that is chosen at run time, as in `verbose.then(Progress::new)`.
impl<P, O: Observer<P>> Observer<P> for Option<O> {
    #[inline(always)]
    fn observe(&mut self, x: &P, snapshot: &Snapshot) -> ControlFlow<()> {
        self.as_mut().map_or(ControlFlow::Continue(()), |inner| inner.observe(x, snapshot))
    }

    fn begin(&mut self, limits: &Needs) {
        self.iter_mut().for_each(|inner| inner.begin(limits));
    }

    fn resume(&mut self, limits: &Needs) {
        self.iter_mut().for_each(|inner| inner.resume(limits));
    }

    fn record(&mut self, x: &P, archive: &mut Archive)
    where
        P: Parameters,
    {
        self.iter_mut().for_each(|inner| inner.record(x, archive));
    }

    fn end(&mut self) {
        self.iter_mut().for_each(O::end);
    }

    fn needs_full_data(&self) -> bool {
        self.as_ref().is_some_and(O::needs_full_data)
    }
}
