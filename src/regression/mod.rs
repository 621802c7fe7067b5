//! Linear models.

pub(crate) mod prelude {}
