//! Derivatives that you do not have to write.

pub(crate) mod prelude {}
