//! `state/manifest`: the plan that a folder follows, as a line of JSON and a line with its checksum.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use hustings_model::engine::Engine;
use hustings_registry::Draft;
use hustings_study::Case;
use hustings_text::{Invalid, require};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::error::Error;
use crate::format::{FORMAT_VERSION, resolve_stored};
use crate::plan::{Keep, Kept, Plan};

pub fn manifest_path(folder: &Path) -> PathBuf {
    folder.join("state").join("manifest")
}

#[derive(Serialize, Deserialize)]
pub struct Manifest {
    format_version: u32,
    stream_version: u32,
    seed: u64,
    /// The sum of their ids.
    scenarios: u64,
    /// In format 1, the ids of the scenarios on the reference engine. Since then the study records them.
    #[serde(default, skip_serializing)]
    on_reference: BTreeSet<String>,
    keep: Keep,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    keep_rounds: bool,
    study: String,
}

impl Manifest {
    pub fn text_of(plan: &Plan) -> String {
        let manifest = Self {
            format_version: FORMAT_VERSION,
            stream_version: plan.stream_version,
            seed: plan.study.seed,
            scenarios: plan.scenarios_hash(),
            on_reference: BTreeSet::new(),
            keep: plan.keep.trials,
            keep_rounds: plan.keep.rounds,
            study: plan.study_file(),
        };
        let json = serde_json::to_string(&manifest).expect("plain data always serialises");
        format!("{json}\n{:016x}\n", xxh3_64(json.as_bytes()))
    }

    /// Nothing if it is damaged.
    pub fn parse(bytes: &[u8], folder: &Path) -> Result<Option<Self>, Invalid> {
        let text = String::from_utf8_lossy(bytes);
        let Some((json, check)) = text.split_once('\n') else { return Ok(None) };
        if check.trim() != format!("{:016x}", xxh3_64(json.as_bytes())) {
            return Ok(None);
        }
        let value: serde_json::Value = serde_json::from_str(json).unwrap_or_default();
        let version = value["format_version"].as_u64().unwrap_or(0);
        require!(
            version <= FORMAT_VERSION.into(),
            "{} is in format {version}, from a later release; upgrade hustings to open it",
            folder.display()
        );
        Ok(serde_json::from_value(value).ok())
    }

    /// Reads the study, and its files in the folder.
    pub fn plan(&self, folder: &Path) -> Result<Plan, Error> {
        let draft = Draft::parse(&self.study, &manifest_path(folder).display().to_string(), folder)?;
        let study = resolve_stored(draft, self.format_version)?;
        let engine_of = |case: &Case| {
            let is_listed = self.on_reference.contains(&case.scenario.id().to_string());
            if is_listed { Engine::Reference } else { case.engine.unwrap_or(Engine::Kernel) }
        };
        let engines = study.cases.iter().map(engine_of).collect();
        let keep = Kept { trials: self.keep, rounds: self.keep_rounds };
        let plan = Plan { study, engines, keep, stream_version: self.stream_version };
        if plan.scenarios_hash() != self.scenarios {
            return Err(Error::Failed(format!(
                "a file in {} has changed since the run; put back the one that it used",
                folder.join("inputs").display()
            )));
        }
        Ok(plan)
    }
}
