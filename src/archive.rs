//! The named fields of a checkpoint.

use crate::error::{Error, Result, fault};
use crate::parameters::Scalar;
use alloc::{collections::BTreeMap, format, string::String, vec::Vec};

pub(crate) type Fields = BTreeMap<String, Vec<u64>>;

const RULE_PREFIX: &str = "stop.";

/// Saves a strategy's state into a checkpoint, or loads it from one.
///
/// The same calls do both: each reads its argument when saving and overwrites it when loading.
/// Floats are kept as bits, so that a resumed run is exact and infinities survive any format.
#[derive(Debug)]
pub struct Archive {
    fields: Fields,
    loading: bool,
    problem: Option<Error>,
    /// What the names in the present group begin with, and the groups so far.
    prefix: String,
    groups: Vec<String>,
}

impl Archive {
    pub(crate) fn saving() -> Self {
        Self { loading: false, ..Self::loading(Fields::new()) }
    }

    pub(crate) fn loading(fields: Fields) -> Self {
        Self { fields, loading: true, problem: None, prefix: String::new(), groups: Vec::new() }
    }

    /// Whether the calls overwrite their arguments.
    pub fn is_loading(&self) -> bool {
        self.loading
    }

    /// Marks the strategy in use, so that another one refuses the checkpoint.
    pub fn tag(&mut self, name: &str) {
        self.words(name, &mut []);
    }

    /// Saves or loads floats.
    pub fn floats<T: Scalar>(&mut self, name: &str, values: &mut [T]) {
        self.exchange(name, values, |value| value.widen().to_bits(), |bits| T::narrow(f64::from_bits(bits)));
    }

    /// Saves or loads one float.
    pub fn float(&mut self, name: &str, value: &mut f64) {
        self.floats(name, core::slice::from_mut(value));
    }

    /// Saves or loads integers.
    pub fn words(&mut self, name: &str, values: &mut [u64]) {
        self.exchange(name, values, |word| word, |word| word);
    }

    /// Saves or loads one count. Loading refuses a count above `most`.
    pub fn count(&mut self, name: &str, value: &mut usize, most: usize) {
        let mut word = [*value as u64];
        self.words(name, &mut word);
        match usize::try_from(word[0]) {
            Ok(count) if count <= most => *value = count,
            _ => self.refuse(fault!(InvalidInput, "the checkpoint is damaged: `{name}` is {}, above {most}", word[0])),
        }
    }

    /// Saves or loads a count that only has to leave room to grow.
    pub(crate) fn counter(&mut self, name: &str, value: &mut usize) {
        self.count(name, value, usize::MAX / 2);
    }

    /// Saves or loads flags.
    pub fn flags(&mut self, name: &str, values: &mut [bool]) {
        self.exchange(name, values, u64::from, |word| word != 0);
    }

    /// Saves or loads one flag.
    pub fn flag(&mut self, name: &str, value: &mut bool) {
        self.flags(name, core::slice::from_mut(value));
    }

    /// Saves or loads a stopping rule's state. A run may resume under another rule,
    /// so a field that is absent leaves `values` alone, and one that is left over is ignored.
    pub fn rule_floats<T: Scalar>(&mut self, name: &str, values: &mut [T]) {
        let name = format!("{RULE_PREFIX}{name}");
        if self.fields.contains_key(&name) == self.loading {
            self.floats(&name, values);
        }
    }

    /// Saves or loads floats whose number varies.
    pub fn list<T: Scalar>(&mut self, name: &str, values: &mut Vec<T>) {
        if let Some(words) = self.fields.get(&self.key(name)).filter(|_| self.loading) {
            values.resize(words.len(), T::zero());
        }
        self.floats(name, values);
    }

    /// Has `record` save or load a group of fields under names of their own. Loading skips a group that was not saved.
    /// Groups of one `name`, as those of two observers of one kind, are told apart by their order.
    pub fn optional(&mut self, name: &str, record: impl FnOnce(&mut Self)) {
        let group = self.key(name);
        let prefix = format!("{group}[{}].", self.groups.iter().filter(|earlier| **earlier == group).count());
        self.groups.push(group);
        if !self.loading || self.fields.keys().any(|key| key.starts_with(&prefix)) {
            let outer = core::mem::replace(&mut self.prefix, prefix);
            record(self);
            self.prefix = outer;
        }
    }

    /// Saves or loads all the `fields` of another archive, whose owner reads them later.
    pub(crate) fn embed(&mut self, prefix: &str, fields: &mut Fields) {
        if !self.loading {
            return self.fields.extend(fields.iter().map(|(name, words)| (format!("{prefix}{name}"), words.clone())));
        }
        self.fields.retain(|name, words| {
            name.strip_prefix(prefix).map(|name| fields.insert(name.into(), core::mem::take(words))).is_none()
        });
    }

    fn key(&self, name: &str) -> String {
        format!("{}{name}", self.prefix)
    }

    /// Makes the save or the load fail. The first error is the one reported.
    pub fn refuse(&mut self, error: Error) {
        self.problem.get_or_insert(error);
    }

    /// What a strategy that has state, but does not record it, does by default.
    pub(crate) fn refuse_state<State>(&mut self) {
        if size_of::<State>() > 0 {
            let name = core::any::type_name::<State>();
            self.refuse(fault!(InvalidInput, "the state `{name}` cannot be saved; implement its strategy's `record`"));
        }
    }

    fn exchange<V: Copy>(&mut self, name: &str, values: &mut [V], encode: fn(V) -> u64, decode: fn(u64) -> V) {
        let name = self.key(name);
        if !self.loading {
            let words = values.iter().copied().map(encode).collect();
            if self.fields.insert(name.clone(), words).is_some() {
                self.refuse(fault!(InvalidInput, "two strategies save a field named `{name}`; rename one"));
            }
            return;
        }
        match self.fields.remove(&name) {
            Some(words) if words.len() == values.len() => {
                values.iter_mut().zip(words).for_each(|(value, word)| *value = decode(word));
            }
            Some(words) => self.refuse(fault!(
                InvalidInput,
                "the checkpoint is truncated or of another size: `{name}` has {} entries, but this run needs {}",
                words.len(),
                values.len()
            )),
            None => self.refuse(fault!(
                InvalidInput,
                "the checkpoint is truncated or from another method: it has no `{name}`; \
                 resume with the strategies that saved it"
            )),
        }
    }

    /// The fields that were saved.
    pub(crate) fn close(mut self) -> Result<Fields> {
        if let Some(name) = self.fields.keys().find(|name| self.loading && !name.starts_with(RULE_PREFIX)) {
            self.refuse(fault!(
                InvalidInput,
                "the checkpoint is from another method: this one has no use for `{name}`"
            ));
        }
        self.close_leniently()
    }

    /// [`close`](Self::close), where fields may be left over.
    pub(crate) fn close_leniently(self) -> Result<Fields> {
        self.problem.map_or(Ok(self.fields), Err)
    }
}

/// A hash that any change to one word alters: FNV-1a on whole words, with a rotation to carry high bits down.
pub(crate) fn checksum(words: impl Iterator<Item = u64>) -> u64 {
    words.fold(0xCBF2_9CE4_8422_2325, |hash, word| (hash ^ word).wrapping_mul(0x0100_0000_01B3).rotate_left(29))
}
