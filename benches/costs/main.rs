//! Times each strategy beside a hand-written loop or the bare loss, at sizes that nothing was tuned to.
//! `cargo bench -- searches` runs one group. The comparisons with other libraries are in `benches/peers`.

mod bowl;
mod differences;
mod directions;
mod regressions;
mod searches;

use std::time::Duration;

fn main() {
    // The fastest sample is the one to read, and a few are enough where each is long.
    divan::Divan::default().sample_count(2).min_time(Duration::from_millis(100)).config_with_args().main();
}
