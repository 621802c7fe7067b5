//! A saved run, and its format.

use crate::archive::{Archive, Fields, checksum};
use crate::error::{Result, fault, require};
use alloc::{format, string::String, vec, vec::Vec};
use core::fmt;
use num_traits::Float;

const VERSION: u32 = 2;
const CHECKSUM: &str = "checksum";

/// All that a [`Run`](crate::Run) remembers. Resumed on the same kind of processor, it continues to the same bits.
///
/// With the feature `serde` it serializes as a format version and a map from names to lists of integers. They have
/// 32 bits, so a tool that keeps numbers as doubles leaves them whole, and a checksum shows any other change.
///
/// ```
/// # use downhill::prelude::*;
/// # let f = from_fn(|x: &f64, g: &mut f64| { *g = *x; x * x / 2.0 });
/// let adam = GradientDescent::adam(0.1).stop(MaxIterations(6));
/// let mut run = adam.start(&f, 1.0)?;
/// run.step();
/// let checkpoint = run.checkpoint()?;
///
/// let resumed = adam.resume(&f, 0.0, &checkpoint)?.complete(&mut ())?;
/// assert_eq!(resumed, adam.minimize(&f, 1.0)?);
/// # Ok::<(), downhill::Error>(())
/// ```
#[derive(Clone, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Checkpoint {
    version: u32,
    /// Since version 2, each word is stored as its upper and its lower half.
    fields: Fields,
}

impl fmt::Debug for Checkpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Checkpoint").field("version", &self.version).finish_non_exhaustive()
    }
}

impl Checkpoint {
    /// Keeps what `record` writes.
    pub(crate) fn save(record: impl FnOnce(&mut Archive)) -> Result<Self> {
        let mut archive = Archive::saving();
        record(&mut archive);
        let mut fields = archive.close()?;
        fields.insert(CHECKSUM.into(), vec![checksum_of(&fields)]);
        let halves = |words: Vec<u64>| words.into_iter().flat_map(|word| [word >> 32, word & 0xFFFF_FFFF]).collect();
        Ok(Self { version: VERSION, fields: fields.into_iter().map(|(name, words)| (name, halves(words))).collect() })
    }

    /// Has `record` read it all. What that returns is of use only if this succeeds.
    pub(crate) fn load<R>(&self, record: impl FnOnce(&mut Archive) -> R) -> Result<R> {
        let (fields, is_intact) = self.open()?;
        let mut archive = Archive::loading(fields);
        let result = record(&mut archive);
        archive.close()?;
        require!(is_intact, "the checkpoint is truncated or damaged: its `{CHECKSUM}` does not match");
        Ok(result)
    }

    /// The fields in today's form, and whether they match their checksum.
    fn open(&self) -> Result<(Fields, bool)> {
        match self.version {
            1 => Ok((migrate(self.fields.clone())?, true)),
            VERSION => {
                let words = |halves: &[u64]| halves.chunks_exact(2).map(|half| (half[0] << 32) ^ half[1]).collect();
                let mut fields: Fields =
                    self.fields.iter().map(|(name, halves)| (name.clone(), words(halves))).collect();
                let is_intact = fields.remove(CHECKSUM) == Some(vec![checksum_of(&fields)]);
                Ok((fields, is_intact))
            }
            version => Err(fault!(
                InvalidInput,
                "the checkpoint has format version {version}, but this release reads versions 1 to {VERSION}"
            )),
        }
    }
}

fn checksum_of(fields: &Fields) -> u64 {
    checksum(fields.iter().flat_map(|(name, words)| name.bytes().map(u64::from).chain(words.iter().copied())))
}

/// Turns the fields of format version 1 into those of version 2.
fn migrate(mut fields: Fields) -> Result<Fields> {
    const RENAMED: [(&str, &str); 11] = [
        ("last_best_size", "best_size"),
        ("full_value", "previous_value"),
        ("monitor.record_value", "stall.value"),
        ("monitor.record_norm", "stall.norm"),
        ("monitor.vanishing", "stall.vanishing"),
        ("monitor.idle", "stall.idle"),
        ("monitor.patience", "stall.patience"),
        ("monitor.due", "stall.due"),
        ("monitor.rise", "growth.rise"),
        ("monitor.doublings", "growth.doublings"),
        ("monitor.doubled_at", "growth.doubled_at"),
    ];
    const DROPPED: [&str; 4] = ["scaled", "is_at_floor", "start_reach", "monitor.blind_moves"];
    for (old, new) in RENAMED {
        let words =
            fields.remove(old).ok_or_else(|| fault!(InvalidInput, "the checkpoint is truncated: it has no `{old}`"))?;
        fields.insert(new.into(), words);
    }
    fields.retain(|name, _| !DROPPED.contains(&name.as_str()));
    fields.entry("stall.value".into()).or_default().push(0);
    // Version 1 kept no start, so its point stands in, at a value that the resumed run finds. Its endings are verified anew.
    let mut added: Vec<(&str, Vec<u64>)> = vec![
        ("start", fields.get("x").cloned().unwrap_or_default()),
        ("start_value", vec![f64::NAN.to_bits()]),
        ("verified", vec![0, 0]),
        ("has_moved", vec![u64::from(fields.get("full_data") == Some(&vec![0]))]),
        ("stall.rescues", vec![0]),
        ("stall.fall_at_rescue", vec![0]),
    ];
    if fields.contains_key("penalty.flipped") {
        added.push(("penalty.checksum", vec![0]));
    }
    fields.extend(added.into_iter().map(|(name, words)| (String::from(name), words)));
    if fields.contains_key("lbfgs.count") {
        migrate_pairs(&mut fields)
            .ok_or_else(|| fault!(InvalidInput, "the checkpoint is truncated: its L-BFGS pairs are not whole"))?;
    }
    Ok(fields)
}

/// Version 1 kept L-BFGS's pairs in the order of a ring, in units of their own, and with tables of their products.
fn migrate_pairs(fields: &mut Fields) -> Option<()> {
    let mut old = Fields::new();
    fields.retain(|name, words| {
        name.strip_prefix("lbfgs.").map(|name| old.insert(name.into(), core::mem::take(words))).is_none()
    });
    let floats = |name: &str| old.get(name).map(|words| words.iter().map(|&word| f64::from_bits(word)));
    let (count, next) = (*old.get("count")?.first()?, *old.get("next")?.first()?);
    let units: Vec<f64> = floats("units").into_iter().flatten().collect();
    for age in 0..count {
        let slot = (next % count).checked_add(count - 1 - age)? % count;
        for (name, power) in [("s", 1), ("y", -1)] {
            let in_units = floats(&format!("{name}{slot}"))?.enumerate();
            let entries = in_units.map(|(i, entry)| entry * units.get(i).map_or(1.0, |&unit| Float::powi(unit, power)));
            fields.insert(format!("lbfgs.{name}{age}"), entries.map(f64::to_bits).collect());
        }
    }
    fields.insert("lbfgs.diagonal".into(), units.iter().map(|unit| (1.0 / (unit * unit)).to_bits()).collect());
    for (name, new) in [("count", "count"), ("age", "steps"), ("gamma", "gamma")] {
        fields.insert(format!("lbfgs.{new}"), old.get(name)?.clone());
    }
    Some(())
}
