//! A run as a Slurm job array, with a merge that follows it.

mod arguments;
mod client;
mod jobs;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use hustings_store::{Error, lifecycle, threads, write_atomically};
use hustings_study::Study;
use hustings_text::number::counted;
use hustings_text::{Invalid, invalid, require, spelling};

use self::arguments::UserArguments;
use self::jobs::Queued;
pub use self::jobs::Submitted;
use crate::forecast::Forecast;
use crate::merge::{spans, status_of};
use crate::observer::Observer;
use crate::options::Options;
use crate::shard::Shard;
use crate::{cost, shard};
use hustings_kernel::SimdLevel;

/// Compute nodes may be this many times slower than the one that made the forecast.
const SLOWDOWN: f64 = 3.0;
/// A task that needs longer requeues itself, so no more is asked for unless a single trial needs it.
const LONGEST_MINUTES: f64 = 1435.0;
const START_UP_MINUTES: f64 = 5.0;

/// What the user asks of the cluster.
#[derive(Debug, Clone)]
pub struct Request {
    /// The tasks of the array.
    pub shards: u32,
    /// The command that starts hustings on a compute node.
    pub program: Vec<String>,
    /// As `run` takes them, since a compute node may have another processor.
    pub simd: String,
    /// Given to every job, after our own, so that these win.
    pub sbatch_args: Vec<String>,
}

/// Jobs that are ready to be submitted.
pub struct Batch {
    forecast: Forecast,
    shards: u32,
    user: UserArguments,
    out: PathBuf,
    /// The CPUs of each job.
    threads: usize,
    fresh: bool,
    task_script: String,
    merge_script: String,
}

/// What one thread takes over a shard, in seconds.
#[derive(Default, Clone, Copy)]
struct Load {
    total: f64,
    /// The longest part that cannot be split or saved: one trial, or one group of them.
    longest_trial: f64,
}

fn quoted<'a>(words: impl IntoIterator<Item = &'a str>) -> Result<String, Invalid> {
    shlex::try_join(words).map_err(|error| invalid!("a path or argument cannot go in a script: {error}"))
}

impl Batch {
    /// Plans the jobs, and writes nothing.
    pub fn new(study: Study, options: &Options, request: Request, observer: &mut dyn Observer) -> Result<Self, Error> {
        crate::run::check_shardable(&study)?;
        Shard::new(0, request.shards)?;
        require!(options.shard.is_none(), "--shard: slurm runs every shard; give --shards N alone");
        let simd = spelling::choose("SIMD level", &request.simd, SimdLevel::NAMES.map(|name| (name, name)))?;
        let user = UserArguments::read(request.sbatch_args)?;
        let forecast = crate::forecast::forecast(study, options, observer)?;
        let out = options.out.clone().unwrap_or_else(|| forecast.plan.default_folder());
        let out = std::path::absolute(&out).map_err(|error| invalid!("--out: {error}"))?;
        let folder = as_text(&out)?;
        let program = || request.program.iter().map(String::as_str);

        let study_file = format!("{folder}/study.toml");
        let max_time = options.max_time.map(|time| format!("--max-time={}ms", time.as_millis()));
        let mut run: Vec<_> = program().chain(["run", &study_file, "--out", folder, "--simd", simd]).collect();
        run.extend(max_time.as_deref());
        let keep = format!("--keep={}", options.kept().names());
        if options.kept().any() {
            run.push(&keep);
        }
        let task_script = format!(
            "#!/bin/bash\nrun=({})\nshards={}\nlogs={}\n{}",
            quoted(run)?,
            request.shards,
            quoted([format!("{folder}/slurm").as_str()])?,
            include_str!("task.sh")
        );
        let merge_script =
            format!("#!/bin/bash\nexec {}\n", quoted(program().chain(["merge", folder, "--out", folder]))?);
        Ok(Self {
            forecast,
            shards: request.shards,
            threads: user.cpus_per_task.or(options.threads).unwrap_or(1),
            user,
            fresh: options.fresh,
            out,
            task_script,
            merge_script,
        })
    }

    /// The shards that have trials.
    fn loads(&self) -> Result<BTreeMap<u32, Load>, Error> {
        let plan = &self.forecast.plan;
        let costs = threads::in_pool(|| Ok(cost::costs(plan)))?;
        let mut loads = BTreeMap::<_, Load>::new();
        for piece in shard::deal(plan, &costs, self.shards) {
            let load = loads.entry(piece.shard).or_default();
            load.total += self.forecast.seconds_for(piece.case, piece.trials.end - piece.trials.start);
            load.longest_trial = load.longest_trial.max(self.forecast.seconds_for(piece.case, 1));
        }
        Ok(loads)
    }

    /// The time limit that fits the dearest of these loads.
    fn minutes<'a>(&self, loads: impl Iterator<Item = &'a Load>) -> f64 {
        let minutes = |load: &Load| {
            let seconds = (load.total / self.threads as f64).max(load.longest_trial);
            (SLOWDOWN * seconds / 60.0).min(LONGEST_MINUTES).max(2.0 * load.longest_trial / 60.0)
        };
        loads.map(minutes).fold(0.0, f64::max).ceil() + START_UP_MINUTES
    }

    /// An `sbatch` command: our requests, then the user's, then what the jobs cannot do without, then the script.
    fn sbatch(&self, job: &str, log: &str, requests: &[String], essentials: &[String]) -> Vec<String> {
        let logs = self.out.join("slurm");
        let mut words = vec![
            "sbatch".to_owned(),
            "--parsable".into(),
            format!("--job-name=hustings-{job}"),
            format!("--chdir={}", logs.display()),
            // Slurm takes `%` in a log's path for a pattern, even if it comes from the working directory.
            format!("--output={}/{log}", logs.display().to_string().replace('%', "%%")),
            "--open-mode=append".into(),
            format!("--cpus-per-task={}", self.threads),
        ];
        // sbatch refuses two kinds of memory request at once.
        if !self.user.asks_for_memory {
            let megabytes = (self.forecast.memory_bytes * (1.0 + 0.5 * self.threads as f64) / 1e6).ceil();
            words.push(format!("--mem={megabytes}M"));
        }
        words.extend_from_slice(requests);
        words.extend_from_slice(&self.user.words);
        words.extend_from_slice(essentials);
        words.push(logs.join(format!("{job}.sh")).display().to_string());
        words
    }

    /// An array for each run of as many shards as one may hold, and the offset that its tasks add to their indices.
    fn arrays(&self, shards: &[u32], minutes: f64) -> Vec<(Vec<String>, u32)> {
        let size = client::array_size();
        let requests = [format!("--time={minutes}"), "--requeue".into(), "--signal=B:USR1@30".into()];
        let array = |shards: &[u32]| {
            let offset = shards[0] / size * size;
            let indices: Vec<_> = shards.iter().map(|shard| shard - offset).collect();
            let mut words = self.sbatch("task", "task-%A_%a.log", &requests, &[format!("--array={}", spans(&indices))]);
            words.push(offset.to_string());
            (words, offset)
        };
        shards.chunk_by(|a, b| a / size == b / size).map(array).collect()
    }

    fn merge(&self, after: &[&str]) -> Vec<String> {
        // Reading the checkpoints, and checking kept trials at 100 MB a second.
        let kept_bytes = if self.forecast.plan.keep.any() { self.forecast.disk_bytes } else { 0.0 };
        let reading = 0.02 * f64::from(self.shards) + kept_bytes / 1e8;
        let load = Load { total: self.forecast.table_seconds + reading * self.threads as f64, longest_trial: 0.0 };
        let dependency = (!after.is_empty()).then(|| format!("--dependency=afterany:{}", after.join(":")));
        self.sbatch(
            "merge",
            "merge-%j.log",
            &[format!("--time={}", self.minutes([load].iter()))],
            dependency.as_slice(),
        )
    }

    /// The scripts, and the commands that would submit every shard.
    pub fn describe(&self) -> Result<String, Error> {
        let loads = self.loads()?;
        let shards: Vec<_> = loads.keys().copied().collect();
        let arrays = self.arrays(&shards, self.minutes(loads.values())).into_iter().map(|(words, _)| words);
        let mut text = format!(
            "# slurm/task.sh\n{}\n# slurm/merge.sh\n{}\n# Submitted with\n",
            self.task_script, self.merge_script
        );
        for words in arrays.chain([self.merge(&["ARRAY_JOB_ID"])]) {
            text += &quoted(words.iter().map(String::as_str))?;
            text.push('\n');
        }
        Ok(text)
    }

    /// Submits the shards that lack trials and are not in the queue already, and the merge.
    pub fn submit(mut self, observer: &mut dyn Observer) -> Result<Submitted, Error> {
        require!(
            client::is_installed(),
            "sbatch cannot be run here; use a login node of the cluster, or --dry-run to see the scripts"
        );
        let layout = jobs::layout(&self.forecast.plan, self.shards);
        let queued = Queued::find(&self.out)?;
        require!(
            queued.jobs.is_empty() || (queued.layout == layout && !self.fresh),
            "jobs {} are still at work on {}, and this would change what they run; wait for them or scancel them, then submit again",
            queued.ids().join(", "),
            self.out.display()
        );
        let folder =
            lifecycle::prepare(&self.out, self.forecast.plan.clone(), self.fresh, &mut |text| observer.note(text))?;
        let mut shards = status_of(folder.clone(), &[])?.missing_shards(self.shards)?;
        shards.retain(|shard| !queued.shards.contains(shard));
        // The folder may have raised the plan, to hold what it has.
        self.forecast.plan = folder.plan.clone();
        let has_merge = queued.jobs.iter().any(|job| job.offset.is_none());
        let mut submitted = Submitted::new(folder, layout, queued.jobs);
        if shards.is_empty() && has_merge {
            observer.note(&format!(
                "nothing to submit: what is missing is in the queue, as jobs {}",
                submitted.ids().join(", ")
            ));
            return Ok(submitted);
        }
        if shards.is_empty() && submitted.folder.is_finished() {
            observer.note(&format!("{} already holds every trial", self.out.display()));
            return Ok(submitted);
        }
        let logs = self.out.join("slurm");
        write_atomically(&logs.join("task.sh"), self.task_script.as_bytes())?;
        write_atomically(&logs.join("merge.sh"), self.merge_script.as_bytes())?;
        let loads = self.loads()?;
        for (words, offset) in self.arrays(&shards, self.minutes(shards.iter().filter_map(|shard| loads.get(shard)))) {
            submitted.add(&words, Some(offset))?;
        }
        // It follows an earlier merge too, so that two never run at once.
        let merge = self.merge(&submitted.ids());
        submitted.add(&merge, None)?;
        let skipped = if queued.shards.is_empty() {
            String::new()
        } else {
            format!(" ({} more in the queue already)", queued.shards.len())
        };
        observer.note(&format!(
            "submitted {} of {}{skipped}, and a merge, as jobs {}. Their logs go to {}",
            counted(shards.len() as u64, "shard"),
            self.shards,
            submitted.ids().join(", "),
            logs.display()
        ));
        Ok(submitted)
    }
}

fn as_text(folder: &Path) -> Result<&str, Invalid> {
    let text =
        folder.to_str().ok_or_else(|| invalid!("--out: {} is not UTF-8; choose another folder", folder.display()))?;
    require!(!text.contains('\\'), "--out: Slurm cannot write logs to a path with a backslash; choose another folder");
    Ok(text)
}
