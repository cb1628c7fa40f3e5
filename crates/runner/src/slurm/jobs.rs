//! The jobs that are at work on a folder. `slurm/jobs.json` lists them, so that none is submitted twice.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use hustings_store::{Error, Folder, Plan, write_atomically};
use serde::{Deserialize, Serialize};

use super::client;
use crate::merge::status_of;
use crate::observer::{Observer, Progress};
use crate::outcome::{Ending, Outcome};

/// The reasons for which any job may wait a while. Others are worth telling the user.
const USUAL_REASONS: [&str; 6] = ["None", "Dependency", "Priority", "Resources", "BeginTime", "JobArrayTaskLimit"];

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Job {
    id: String,
    cluster: Option<String>,
    /// What an array's tasks add to their indices to get their shards. A merge has none.
    pub offset: Option<u32>,
}

#[derive(Default, Serialize, Deserialize)]
struct Record {
    layout: String,
    jobs: Vec<Job>,
}

fn record_path(folder: &Path) -> PathBuf {
    folder.join("slurm").join("jobs.json")
}

/// All that decides which trials a shard runs, and what it keeps of them.
pub fn layout(plan: &Plan, shards: u32) -> String {
    let trials: Vec<_> = plan.study.cases.iter().flat_map(|case| case.trials.to_le_bytes()).collect();
    format!("{shards} shards of {:016x}, keeping {}", xxhash_rust::xxh3::xxh3_64(&trials), plan.keep.names())
}

fn entries(jobs: &[Job]) -> Result<Vec<client::Entry>, String> {
    let ids: Vec<_> = jobs.iter().map(|job| job.id.as_str()).collect();
    client::queue(&ids, jobs.last().and_then(|job| job.cluster.as_deref()))
}

/// The jobs of earlier submissions that have not ended.
pub struct Queued {
    pub layout: String,
    pub jobs: Vec<Job>,
    /// The shards that their remaining tasks run.
    pub shards: BTreeSet<u32>,
}

impl Queued {
    pub fn find(folder: &Path) -> Result<Self, Error> {
        let bytes = std::fs::read(record_path(folder)).unwrap_or_default();
        let Record { layout, mut jobs } = serde_json::from_slice(&bytes).unwrap_or_default();
        let entries = entries(&jobs).map_err(|error| {
            Error::Failed(format!("cannot tell whether earlier jobs are still queued: {error}. Try again"))
        })?;
        jobs.retain(|job| entries.iter().any(|entry| entry.id == job.id));
        let shard_of = |entry: &client::Entry| Some(jobs.iter().find(|job| job.id == entry.id)?.offset? + entry.index?);
        let shards = entries.iter().filter_map(shard_of).collect();
        Ok(Self { layout, jobs, shards })
    }

    pub fn ids(&self) -> Vec<&str> {
        self.jobs.iter().map(|job| job.id.as_str()).collect()
    }
}

/// Jobs in Slurm's hands.
pub struct Submitted {
    pub(super) folder: Folder,
    record: Record,
}

impl Submitted {
    pub(super) fn new(folder: Folder, layout: String, jobs: Vec<Job>) -> Self {
        Self { folder, record: Record { layout, jobs } }
    }

    /// Of the jobs at work on the run, with the merge last.
    pub fn ids(&self) -> Vec<&str> {
        self.record.jobs.iter().map(|job| job.id.as_str()).collect()
    }

    pub(super) fn add(&mut self, command: &[String], offset: Option<u32>) -> Result<(), Error> {
        let (id, cluster) = client::submit(command).map_err(|error| {
            let earlier = match &self.ids()[..] {
                [] => String::new(),
                ids => format!(" Jobs {} were submitted and will run.", ids.join(", ")),
            };
            Error::Failed(format!("{error}.{earlier} Give what the cluster needs after `--`, and submit again"))
        })?;
        self.record.jobs.push(Job { id, cluster, offset });
        let text = serde_json::to_string_pretty(&self.record).expect("plain data always serialises");
        write_atomically(&record_path(&self.folder.path), text.as_bytes())
    }

    /// Follows the jobs until they have all left the queue. A stop ends the wait and leaves them running.
    pub fn wait(self, observer: &mut dyn Observer) -> Result<Outcome, Error> {
        let started = Instant::now();
        let mut next_look = started;
        let mut told = BTreeSet::new();
        while !observer.should_stop() {
            if Instant::now() >= next_look {
                if !self.look(&mut told, observer)? {
                    break;
                }
                // The controller is shared, so a long job is asked about less often.
                next_look =
                    Instant::now() + (started.elapsed() / 20).clamp(Duration::from_secs(1), Duration::from_secs(60));
            }
            std::thread::sleep(Duration::from_millis(100));
        }
        let ending = if self.folder.is_finished() { Ending::Finished } else { Ending::Stopped };
        if ending == Ending::Stopped {
            observer.note(&status_of(self.folder.clone(), &[])?.shortfall());
        }
        Ok(Outcome { folder: self.folder, ending, trials: 0 })
    }

    /// Reports the progress, and anything that holds the jobs up and was not `told` before. Says whether any is left.
    fn look(&self, told: &mut BTreeSet<String>, observer: &mut dyn Observer) -> Result<bool, Error> {
        let mut tell = |text: String| {
            if told.insert(text.clone()) {
                observer.note(&text);
            }
        };
        match entries(&self.record.jobs) {
            Ok(entries) if entries.is_empty() => return Ok(false),
            Ok(entries) => entries.iter().filter_map(hold_up).for_each(tell),
            Err(error) => tell(format!("squeue failed, so the wait goes on: {error}")),
        }
        let status = status_of(self.folder.clone(), &[])?;
        let trials: u64 = status.done.iter().sum();
        let planned: u64 = status.plan.study.cases.iter().map(|case| case.trials).sum();
        observer.progress(Progress { share: trials as f64 / planned as f64, trials });
        Ok(true)
    }
}

fn hold_up(entry: &client::Entry) -> Option<String> {
    let reason = entry.reason.as_deref().filter(|reason| !USUAL_REASONS.contains(reason))?;
    let advice = if reason.contains("TimeLimit") || reason.contains("WallDuration") {
        ". It will not start with this time limit: scancel the jobs, and submit again with a lower --time after `--`"
    } else {
        ""
    };
    Some(format!("job {} is pending, and Slurm gives the reason {reason}{advice}", entry.id))
}
