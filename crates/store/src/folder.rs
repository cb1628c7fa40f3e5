//! A folder that holds a run.

use std::path::{Path, PathBuf};

use hustings_text::{Invalid, invalid};
use xxhash_rust::xxh3::xxh3_64;

use crate::disk;
use crate::error::Error;
use crate::manifest::{Manifest, manifest_path};
use crate::plan::Plan;

const NO_MANIFEST: u64 = 0;

/// A folder that holds a run, and the plan that it follows.
#[derive(Debug, Clone)]
pub struct Folder {
    /// Where it is.
    pub path: PathBuf,
    /// What its manifest says.
    pub plan: Plan,
    /// A hash of its manifest, and so of all that the tables depend on besides the trials.
    pub fingerprint: u64,
}

impl Folder {
    /// Reads its manifest.
    pub fn open(path: &Path) -> Result<Self, Error> {
        let file = manifest_path(path);
        let bytes = std::fs::read(&file).map_err(|error| {
            invalid!(
                "{} holds no run ({}: {error}); give the folder that `hustings run` wrote",
                path.display(),
                file.display()
            )
        })?;
        Self::from_manifest(path, &bytes)?.ok_or_else(|| {
            Error::Failed(format!(
                "{} is damaged; run the study again with this folder as --out, which mends it",
                file.display()
            ))
        })
    }

    /// Nothing if the manifest is damaged.
    pub(crate) fn from_manifest(path: &Path, bytes: &[u8]) -> Result<Option<Self>, Error> {
        let Some(manifest) = Manifest::parse(bytes, path)? else { return Ok(None) };
        Ok(Some(Self { path: path.to_owned(), plan: manifest.plan(path)?, fingerprint: xxh3_64(bytes) }))
    }

    /// The folder as it would be with this plan. Nothing is written.
    pub(crate) fn following(path: &Path, plan: Plan) -> Self {
        Self { path: path.to_owned(), fingerprint: xxh3_64(Manifest::text_of(&plan).as_bytes()), plan }
    }

    /// The folder with a plan that no manifest holds, such as one that stands in for a damaged one.
    pub(crate) fn without_manifest(path: &Path, plan: Plan) -> Self {
        Self { path: path.to_owned(), plan, fingerprint: NO_MANIFEST }
    }

    pub(crate) fn has_manifest(&self) -> bool {
        self.fingerprint != NO_MANIFEST
    }

    pub(crate) fn state(&self) -> PathBuf {
        self.path.join("state")
    }

    /// Refuses a folder that cannot take the work about to be done.
    pub fn check_writable(&self) -> Result<(), Invalid> {
        disk::draft_in(&self.state()).map(drop).map_err(|error| unusable(&self.path, &error))
    }
}

pub(crate) fn unusable(path: &Path, error: &dyn std::fmt::Display) -> Invalid {
    invalid!("cannot write to {}: {error}; choose another folder with --out", path.display())
}
