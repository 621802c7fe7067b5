//! One objective over several machines, through MPI: see [`Sharded`].

mod notice;
mod peers;
mod round;

pub use mpi;
pub(crate) use peers::Peers;

use crate::error::{Error, Interrupt, Result, fault, require};
use crate::objective::{Context, Differentiable, FiniteSum, Hints, Objective, Value, differentiate_by_trying, or_nan};
use crate::parameters::{Parameters, Scalar, require_length};
use alloc::vec::Vec;
use core::{cell::RefCell, fmt, mem, ops::Range};
use mpi::topology::{Communicator, SimpleCommunicator};
use peers::require_running;
use round::{Leaving, Rounds, Share, fingerprint};

/// A [`FiniteSum`] whose samples are spread over the ranks of an MPI job, in the order of the ranks.
///
/// Every rank runs the same optimizer from the same start, on the same kind of processor. Each evaluates its own
/// samples, and one all-reduce gives all of them the same value and gradient. Mini-batches are drawn from all samples,
/// so a run takes the steps of a single process, up to the rounding of the sums.
///
/// Shards with sample weights count by their [`mean_weight`](FiniteSum::mean_weight). Where that differs between them,
/// a term that each adds to its own mean, such as a ridge, is right in a mini-batch only on average.
///
/// With n variables, each rank puts 8·(n + 5) bytes into that all-reduce, however many samples it holds.
///
/// An error, a time limit or an observer on one rank ends the run on all, with the same result. Creating, evaluating
/// and dropping a `Sharded` are collective: each waits for the other ranks. Once MPI's `Universe` is gone,
/// creating or evaluating one is an error, and dropping it does nothing.
///
/// Large problems use threads, though only the caller's calls MPI. So start MPI with `Threading::Funneled` or above.
///
/// ```
/// use downhill::distributed::{Sharded, mpi, mpi::traits::Communicator};
/// use downhill::prelude::*;
///
/// /// Fits the mean over all ranks' `shard`s.
/// fn fit<F: FiniteSum<Point = f64>>(shard: impl Fn(i32) -> downhill::Result<F>) -> downhill::Result<f64> {
///     let (universe, _) = mpi::initialize_with_threading(mpi::Threading::Funneled).expect("MPI starts once");
///     let world = universe.world();
///     let objective = Sharded::new(&world, shard(world.rank()))?;
///     Ok(minimize(&objective, 0.0)?.x)
/// }
/// ```
///
/// `examples/sharded.rs` is a whole program.
pub struct Sharded<F> {
    shard: Option<F>,
    /// Where this rank's samples stand among all.
    own: Range<usize>,
    samples: usize,
    /// The mean weight of this rank's samples, over that of all.
    relative_weight: f64,
    hints: Hints,
    rounds: RefCell<Rounds<SimpleCommunicator>>,
    /// The part of a batch that this rank holds.
    picked: RefCell<Vec<usize>>,
}

impl<F: FiniteSum> Sharded<F> {
    /// Joins this rank's `shard` to the others'. If any rank passes an error, all return it.
    ///
    /// Shards may be of any size, zero included, as long as one has a sample.
    pub fn new(communicator: &impl Communicator, shard: Result<F>) -> Result<Self> {
        Self::join(communicator, shard.map(Some))
    }

    /// What a rank calls in place of [`new`](Self::new) when it has no data to build a shard from.
    pub fn empty(communicator: &impl Communicator) -> Result<Self> {
        Self::join(communicator, Ok(None))
    }

    fn join(communicator: &impl Communicator, shard: Result<Option<F>>) -> Result<Self> {
        require_running()?;
        // A communicator of its own keeps these messages apart from the caller's.
        let peers = communicator.duplicate();
        let shard = peers.agree(shard)?.filter(|shard| shard.samples() > 0);
        let count = shard.as_ref().map_or(0, F::samples);
        let is_trusted = shard.as_ref().is_none_or(|shard| shard.hints().trusted_gradient);
        let is_differenced = shard.as_ref().is_some_and(|shard| shard.hints().differenced);
        let weight = shard.as_ref().map_or(0.0, F::mean_weight);
        let all = peers.gather(&[count as f64, f64::from(is_trusted), f64::from(is_differenced), weight]);
        let count_of = |ranks: &[Vec<f64>]| ranks.iter().map(|rank| rank[0] as usize).sum::<usize>();
        let (first, samples) = (count_of(&all[..peers.place().0]), count_of(&all));
        require!(samples > 0, "no rank has any samples");
        let is_alike = all.iter().all(|rank| rank[0] == 0.0 || rank[3] == weight);
        let mean: f64 = all.iter().map(|rank| rank[0] / samples as f64 * rank[3]).sum();
        Ok(Self {
            shard,
            own: first..first + count,
            samples,
            relative_weight: if is_alike { 1.0 } else { weight / mean },
            // A value alone is not cheap: it costs an all-reduce too.
            hints: Hints {
                cheap_value: false,
                trusted_gradient: all.iter().all(|rank| rank[1] == 1.0),
                differenced: all.iter().any(|rank| rank[2] == 1.0),
            },
            rounds: RefCell::new(Rounds::new(peers)),
            picked: RefCell::default(),
        })
    }

    /// This rank's shard, unless it has no samples.
    pub fn shard(&self) -> Option<&F> {
        self.shard.as_ref()
    }

    /// The ranks, for a fit that sums more than a gradient.
    pub(crate) fn peers(&self) -> core::cell::Ref<'_, impl Peers> {
        core::cell::Ref::map(self.rounds.borrow(), |rounds| &rounds.peers)
    }

    /// Those of `samples` that this rank holds, as its shard numbers them.
    fn pick(&self, samples: &[usize]) -> core::cell::RefMut<'_, Vec<usize>> {
        let mut picked = self.picked.borrow_mut();
        picked.clear();
        picked.extend(samples.iter().filter(|sample| self.own.contains(sample)).map(|sample| sample - self.own.start));
        picked
    }

    /// This rank's part of an evaluation on `batch`, or on all samples if that is empty.
    fn share<'a>(
        &self,
        x: &F::Point,
        batch: &[usize],
        gradient: Option<&'a mut F::Point>,
        context: &Context<'_, Value<F>>,
    ) -> Result<Share<'a, Value<F>>, Interrupt> {
        Context { differences: None, linearization: None, ..*context }.spend(1)?;
        let picked = self.pick(batch);
        let weight = match batch {
            [] => self.own.len() as f64 / self.samples as f64,
            _ => picked.len() as f64 / batch.len() as f64,
        } * self.relative_weight;
        let Some(shard) = self.shard.as_ref().filter(|_| weight > 0.0) else {
            return Ok(Share { weight, value: 0.0, gradient: &[] });
        };
        // Shards may call their losses unequally often, but all ranks must count alike.
        let context = &mut Context { remaining: usize::MAX, differences: None, linearization: None, ..*context };
        let Some(gradient) = gradient else {
            return Ok(Share { weight, value: shard.try_value(x, context)?.widen(), gradient: &[] });
        };
        let value = match batch {
            [] => shard.try_value_and_gradient(x, gradient, context)?,
            _ => shard.try_batch_value_and_gradient(x, &picked, gradient, context)?,
        };
        require_length("the gradient", gradient, x.entries().len())?;
        Ok(Share { weight, value: value.widen(), gradient: gradient.entries() })
    }

    fn evaluate(
        &self,
        x: &F::Point,
        batch: &[usize],
        mut gradient: Option<&mut F::Point>,
        context: &mut Context<'_, Value<F>>,
    ) -> Result<Value<F>, Interrupt> {
        require_running()?;
        let share = self.share(x, batch, gradient.as_deref_mut(), context);
        let mut rounds = self.rounds.borrow_mut();
        let (value, sums) = rounds.evaluate(x.entries().len(), fingerprint(x.entries(), batch), share)?;
        for (entry, &sum) in gradient.into_iter().flat_map(Parameters::entries_mut).zip(sums) {
            *entry = Scalar::narrow(sum);
        }
        // Counted only now, so that a rank which is interrupted reports as many evaluations as the one that left.
        context.spend(1)?;
        Ok(Scalar::narrow(value))
    }
}

impl<F: FiniteSum> Objective for Sharded<F> {
    type Point = F::Point;

    fn value(&self, x: &F::Point) -> Value<F> {
        self.try_value(x, &mut Context::default()).unwrap_or(Scalar::narrow(f64::NAN))
    }

    fn check_start(&self, x: &F::Point) -> Result<()> {
        // A shard without weight has no mean of its own, and is never evaluated.
        self.shard.as_ref().filter(|_| self.relative_weight != 0.0).map_or(Ok(()), |shard| shard.check_start(x))
    }

    fn try_value(&self, x: &F::Point, context: &mut Context<'_, Value<F>>) -> Result<Value<F>, Interrupt> {
        self.evaluate(x, &[], None, context)
    }

    fn hints(&self) -> Hints {
        self.hints
    }

    fn conclude(&self, reason: Interrupt) -> Interrupt {
        match require_running() {
            Ok(()) => self.rounds.borrow_mut().leave(Leaving::Run, reason),
            Err(error) => error.into(),
        }
    }
}

impl<F: FiniteSum> Differentiable for Sharded<F> {
    differentiate_by_trying!();

    fn try_value_and_gradient(
        &self,
        x: &F::Point,
        gradient: &mut F::Point,
        context: &mut Context<'_, Value<F>>,
    ) -> Result<Value<F>, Interrupt> {
        self.evaluate(x, &[], Some(gradient), context)
    }
}

impl<F: FiniteSum> FiniteSum for Sharded<F> {
    fn samples(&self) -> usize {
        self.samples
    }

    fn batch_value_and_gradient(&self, x: &F::Point, batch: &[usize], gradient: &mut F::Point) -> Value<F> {
        or_nan(self.try_batch_value_and_gradient(x, batch, gradient, &mut Context::default()), gradient)
    }

    fn try_batch_value_and_gradient(
        &self,
        x: &F::Point,
        batch: &[usize],
        gradient: &mut F::Point,
        context: &mut Context<'_, Value<F>>,
    ) -> Result<Value<F>, Interrupt> {
        self.evaluate(x, batch, Some(gradient), context)
    }

    fn prefetch(&self, samples: &[usize]) {
        if let Some(shard) = &self.shard {
            shard.prefetch(&self.pick(samples));
        }
    }
}

/// A rank that returns early or panics fails the others' evaluations, where it would otherwise leave them waiting.
impl<F> Drop for Sharded<F> {
    fn drop(&mut self) {
        if require_running().is_err() {
            // The communicator ended with MPI, and freeing it now would abort the job. The world is never freed.
            return mem::forget(mem::replace(&mut self.rounds.get_mut().peers, SimpleCommunicator::world()));
        }
        let gone: Error =
            fault!(InvalidInput, "the shard was dropped while in use; that rank returned early or panicked");
        self.rounds.get_mut().leave(Leaving::Objective, gone.into());
    }
}

impl<F> fmt::Debug for Sharded<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sharded").field("own", &self.own).field("samples", &self.samples).finish_non_exhaustive()
    }
}
