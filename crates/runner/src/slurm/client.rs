//! Slurm's own commands.

use std::process::Command;

/// Slurm's own default for `MaxArraySize`.
const DEFAULT_ARRAY_SIZE: u32 = 1001;

/// A job, or one task of an array, that has not ended.
#[derive(Debug)]
pub struct Entry {
    /// Of the job, or of the whole array.
    pub id: String,
    pub index: Option<u32>,
    /// Why it is not running yet, if it is pending.
    pub reason: Option<String>,
}

/// What a command printed, or why it failed.
fn output(words: &[impl AsRef<str>]) -> Result<String, String> {
    let program = words[0].as_ref();
    let mut command = Command::new(program);
    command.args(words[1..].iter().map(AsRef::as_ref));
    // Variables such as SQUEUE_STATES would hide some of the jobs that are asked about.
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("SQUEUE_")) {
        command.env_remove(name);
    }
    let output = command.output().map_err(|error| format!("cannot run {program}: {error}"))?;
    let text = |bytes| String::from_utf8_lossy(bytes).trim().to_owned();
    if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
}

pub fn is_installed() -> bool {
    output(&["sbatch", "--version"]).is_ok()
}

/// Array indices must be below this.
pub fn array_size() -> u32 {
    let config = output(&["scontrol", "show", "config"]).unwrap_or_default();
    let setting = |name: &str| {
        let (_, rest) = config.split_once(name)?;
        rest.trim_start_matches([' ', '=']).split([',', '\n']).next()?.trim().parse::<u32>().ok()
    };
    setting("MaxArraySize").unwrap_or(DEFAULT_ARRAY_SIZE).min(setting("max_array_tasks").unwrap_or(u32::MAX)).max(1)
}

/// Runs an `sbatch --parsable` command. Returns the job's id, and its cluster if Slurm names one.
pub fn submit(command: &[String]) -> Result<(String, Option<String>), String> {
    let reply = output(command)?;
    let last_line = reply.lines().last().unwrap_or_default();
    let (id, cluster) = last_line.split_once(';').map_or((last_line, None), |(id, cluster)| (id, Some(cluster)));
    match id.parse::<u64>() {
        Ok(_) => Ok((id.to_owned(), cluster.map(str::to_owned))),
        Err(_) => Err(format!("sbatch gave no job id, but `{reply}`")),
    }
}

/// Those of these jobs that have not ended.
pub fn queue(ids: &[&str], cluster: Option<&str>) -> Result<Vec<Entry>, String> {
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    let jobs = format!("--jobs={}", ids.join(","));
    let cluster = cluster.map(|cluster| format!("--clusters={cluster}"));
    let mut words = vec!["squeue", "--noheader", "--array", "--format=%F|%K|%T|%r", &jobs];
    words.extend(cluster.as_deref());
    let lines = match output(&words) {
        // Slurm forgets a job soon after it ends.
        Err(error) if error.contains("Invalid job id") => String::new(),
        lines => lines?,
    };
    let entry = |line: &str| {
        let [id, index, state, reason] = line.splitn(4, '|').collect::<Vec<_>>()[..] else { return None };
        Some(Entry { id: id.into(), index: index.parse().ok(), reason: (state == "PENDING").then(|| reason.into()) })
    };
    Ok(lines.lines().filter_map(entry).collect())
}
