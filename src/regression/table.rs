//! The layout of a summary: a row for each parameter, in columns as wide as their cells.

use alloc::{format, string::String, string::ToString, vec::Vec};
use core::fmt;

/// At least four digits, at any scale.
pub(crate) fn figure(value: f64) -> String {
    if value == 0.0 || (1e-3..1e5).contains(&value.abs()) { format!("{value:.6}") } else { format!("{value:.4e}") }
}

/// The caller's names for some number of rows.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Names(Option<Vec<String>>);

impl Names {
    pub(crate) fn new(names: impl IntoIterator<Item: ToString>, count: usize) -> Self {
        // One more shows that there are too many, even if they never end.
        Self(Some(names.into_iter().take(count + 1).map(|name| name.to_string()).collect()))
    }

    /// A name for each of `count` things of one `kind`: the caller's, or else `prefix` and a number.
    /// With too few or too many names any of them could be on the wrong row, so it writes a line that says so.
    pub(crate) fn resolve(
        &self,
        f: &mut fmt::Formatter<'_>,
        count: usize,
        kind: &str,
        prefix: &str,
    ) -> Result<Vec<String>, fmt::Error> {
        match &self.0 {
            Some(names) if names.len() == count => return Ok(names.clone()),
            Some(names) => {
                let amount = if names.len() < count { "few" } else { "many" };
                writeln!(f, "too {amount} names, so none is used: give {count}, one for each {kind}")?;
            }
            None => {}
        }
        Ok((0..count).map(|j| format!("{prefix}{j}")).collect())
    }
}

/// Writes a line for each of `rows`, which need not be equally long. The first cells go left, and the others right.
pub(crate) fn write_table(f: &mut fmt::Formatter<'_>, rows: &[Vec<String>]) -> fmt::Result {
    let width = |k: usize| rows.iter().filter_map(|row| row.get(k)).map(|cell| cell.chars().count()).max();
    let widths: Vec<usize> = (0..).map_while(width).collect();
    for row in rows {
        for (k, (cell, &width)) in row.iter().zip(&widths).enumerate() {
            if k == 0 { write!(f, "{cell:width$}")? } else { write!(f, "  {cell:>width$}")? }
        }
        writeln!(f)?;
    }
    Ok(())
}
