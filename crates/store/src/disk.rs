//! Files that appear whole or not at all.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::error::Error;

pub const DRAFT_PREFIX: &str = ".draft-";

pub fn cannot_write<E: Display>(path: &Path) -> impl Fn(E) -> Error {
    move |error| {
        Error::Failed(format!(
            "cannot write {}: {error}. Saved work is safe: free some space or fix the folder, then run the same command again",
            path.display()
        ))
    }
}

pub fn cannot_read<E: Display>(path: &Path) -> impl Fn(E) -> Error {
    move |error| Error::Failed(format!("cannot read {}: {error}", path.display()))
}

/// A file that is removed unless it is published.
pub fn draft_in(folder: &Path) -> io::Result<NamedTempFile> {
    // Made as any other file is, so that colleagues can read the results.
    tempfile::Builder::new().prefix(DRAFT_PREFIX).rand_bytes(12).make_in(folder, |path| File::create_new(path))
}

/// Syncs a draft and gives it its name.
pub fn publish(draft: NamedTempFile, path: &Path) -> io::Result<()> {
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    draft.as_file().sync_all()?;
    draft.persist(path)?;
    // The new name must outlast a power cut too. Not every file system can sync a folder.
    if let Some(folder) = path.parent() {
        let _ = File::open(folder).and_then(|folder| folder.sync_all());
    }
    Ok(())
}

/// Writes a draft in the folder `drafts`, and publishes it.
pub fn write_through(drafts: &Path, path: &Path, bytes: &[u8]) -> Result<(), Error> {
    let write = || {
        fs::create_dir_all(path.parent().unwrap_or(drafts))?;
        let mut draft = draft_in(drafts)?;
        draft.as_file_mut().write_all(bytes)?;
        publish(draft, path)
    };
    write().map_err(cannot_write(path))
}

/// Writes and syncs a file under another name, then renames it. One that is already the same is left alone.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> Result<(), Error> {
    if fs::read(path).is_ok_and(|old| old == bytes) {
        return Ok(());
    }
    write_through(path.parent().unwrap_or(Path::new(".")), path, bytes)
}

/// A folder's entries by name, in order. One that does not exist has none.
pub fn list(folder: &Path) -> Result<Vec<(String, PathBuf)>, Error> {
    let entries = match fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries.and_then(|entries| entries.collect::<io::Result<Vec<_>>>()).map_err(cannot_read(folder))?,
    };
    let mut entries: Vec<_> =
        entries.iter().map(|entry| (entry.file_name().to_string_lossy().into_owned(), entry.path())).collect();
    entries.sort();
    Ok(entries)
}

/// A file that is gone already is no error.
pub fn remove(path: &Path) -> Result<(), Error> {
    match fs::remove_file(path) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(cannot_write(path)(error)),
        _ => Ok(()),
    }
}

pub fn hash_file(path: &Path) -> io::Result<u64> {
    let mut hasher = xxhash_rust::xxh3::Xxh3::new();
    io::copy(&mut io::BufReader::with_capacity(1 << 20, File::open(path)?), &mut hasher)?;
    Ok(hasher.digest())
}
