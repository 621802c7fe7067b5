//! Random numbers from proptest's runner.

use core::convert::Infallible;
use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::TestRunner;
use rand::TryRng;

/// A generator that draws through a strategy of integers. The runner's own generator implements the traits of whichever
/// version of rand proptest uses, and a minor release of proptest may change that version.
pub(super) struct RunnerRng<'a>(pub(super) &'a mut TestRunner);

impl TryRng for RunnerRng<'_> {
    type Error = Infallible;

    fn try_next_u64(&mut self) -> Result<u64, Infallible> {
        Ok(proptest::num::u64::ANY.new_tree(self.0).expect("this strategy rejects nothing").current())
    }

    fn try_next_u32(&mut self) -> Result<u32, Infallible> {
        self.try_next_u64().map(|word| word as u32)
    }

    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), Infallible> {
        rand::rand_core::utils::fill_bytes_via_next_word(bytes, || self.try_next_u64())
    }
}
