//! A study that is still being written.

use std::ops::{Deref, DerefMut};
use std::path::Path;

use hustings_study::{Outline, Study};
use hustings_text::Invalid;

use crate::registry::Registry;

/// A study that can still be changed, as with [`set`](Outline::set). The default is one scenario, with every key at its
/// default.
#[derive(Debug, Clone, Default)]
pub struct Draft(Outline);

impl Draft {
    /// A built-in study, or else a study file.
    pub fn open(name_or_path: &str) -> Result<Self, Invalid> {
        Outline::open(name_or_path).map(Self)
    }

    /// A study file.
    pub fn read(path: &Path) -> Result<Self, Invalid> {
        Outline::read(path).map(Self)
    }

    /// The text of a study file. Messages call it `name`, and its paths start from `folder`.
    pub fn parse(text: &str, name: &str, folder: &Path) -> Result<Self, Invalid> {
        Outline::parse(text, name, folder).map(Self)
    }

    /// Checks the study, reads its files and lays out its scenarios. It may name the built-in rules and protocols.
    pub fn resolve(&self) -> Result<Study, Invalid> {
        self.resolve_with(&Registry::default())
    }

    /// The same, for a study that may name those of this registry.
    pub fn resolve_with(&self, registry: &Registry) -> Result<Study, Invalid> {
        self.0.resolve(registry.catalog())
    }
}

impl Deref for Draft {
    type Target = Outline;

    fn deref(&self) -> &Outline {
        &self.0
    }
}

impl DerefMut for Draft {
    fn deref_mut(&mut self) -> &mut Outline {
        &mut self.0
    }
}
