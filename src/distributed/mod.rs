//! One objective over several machines.
