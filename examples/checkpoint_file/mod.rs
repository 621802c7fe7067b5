//! A checkpoint in a JSON file, for the examples that resume.

use downhill::Checkpoint;
use std::io::{ErrorKind, Result, Write};
use std::{fs, path::Path};

/// Writes beside the file and then renames, which is atomic: a crash leaves the old checkpoint or the new, never half.
pub fn save(checkpoint: &Checkpoint, path: &Path) -> Result<()> {
    let draft = path.with_extension("draft");
    let mut file = fs::File::create(&draft)?;
    file.write_all(&serde_json::to_vec(checkpoint)?)?;
    // Otherwise a power cut could keep the rename but lose the contents.
    file.sync_all()?;
    fs::rename(draft, path)
}

/// The checkpoint at `path`, if there is one.
pub fn load(path: &Path) -> Result<Option<Checkpoint>> {
    match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        bytes => Ok(Some(serde_json::from_slice(&bytes?)?)),
    }
}
