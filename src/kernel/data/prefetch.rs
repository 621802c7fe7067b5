//! Asks for memory before it is needed.

/// Starts to fetch `entries` into the cache.
#[inline(always)]
pub(crate) fn prefetch<T: Copy>(entries: &[T]) {
    for entry in entries.iter().step_by(64 / size_of::<T>()).chain(entries.last()) {
        if cfg!(target_arch = "x86_64") {
            hint(entry);
        } else {
            // A read does nearly as well, since nothing waits for its result.
            core::hint::black_box(*entry);
        }
    }
}

/// Starts to fetch the cache line at `address`, which need not be valid, if there is an instruction for that.
#[inline(always)]
pub(super) fn hint<T>(address: *const T) {
    branches::prefetch_read_data::<T, 0>(address);
}

/// [`hint`], but only as far as the second-level cache.
#[inline(always)]
pub(super) fn distant_hint<T>(address: *const T) {
    branches::prefetch_read_data::<T, 1>(address);
}

/// Memory that will be read next, to fetch a little at a time. It need not be valid.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Upcoming {
    address: *const u8,
    bytes: usize,
}

impl Upcoming {
    pub(super) fn new<T>(start: *const T, entries: usize) -> Self {
        Self { address: start.cast(), bytes: entries * size_of::<T>() }
    }

    /// The first of so many `parts`.
    pub(super) fn first_of(self, parts: usize) -> Self {
        Self { bytes: self.bytes.div_ceil(parts.max(1)), ..self }
    }

    /// Starts to fetch the first cache line, and moves on to as much memory again.
    #[inline(always)]
    pub(super) fn fetch_and_advance(&mut self) {
        distant_hint(self.address);
        self.address = self.address.wrapping_add(self.bytes);
    }
}
