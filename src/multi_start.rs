//! Several starts.

pub(crate) mod prelude {}
