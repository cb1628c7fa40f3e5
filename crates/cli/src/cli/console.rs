//! Progress and notes, on standard error.

use std::io::{IsTerminal, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use hustings_text::number::grouped;
use indicatif::{HumanDuration, ProgressBar, ProgressStyle};
use signal_hook::consts::{SIGINT, SIGTERM};

use hustings_runner::{Observer, Progress};

/// The positions that the bar has.
const STEPS: u64 = 100_000;
const LONGEST_SILENCE: Duration = Duration::from_secs(1800);

/// Draws a bar on a terminal, and writes a few plain lines to a log.
pub struct Console {
    quiet: bool,
    bar: Option<ProgressBar>,
    started: Instant,
    next_line: Duration,
    signalled: Arc<AtomicBool>,
}

/// A closed or full standard error is no reason to lose a run.
pub fn say(text: &str) {
    let _ = writeln!(std::io::stderr(), "{}", text.replace(|c: char| c.is_control() && c != '\n', " "));
}

/// The signal for a closed terminal, unless the process was started to outlive one, as by `nohup`.
#[cfg(target_os = "linux")]
fn hang_up() -> Option<i32> {
    use signal_hook::consts::SIGHUP;
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let ignored = status.lines().find_map(|line| line.strip_prefix("SigIgn:"))?;
    let ignored = u64::from_str_radix(ignored.trim(), 16).ok()?;
    (ignored & 1 << (SIGHUP - 1) == 0).then_some(SIGHUP)
}

/// Elsewhere there is no safe way to ask whether it is ignored, so it is left as it is.
#[cfg(not(target_os = "linux"))]
fn hang_up() -> Option<i32> {
    None
}

impl Console {
    /// If it is `quiet`, it shows notes and no progress.
    pub fn new(quiet: bool) -> Self {
        Self { quiet, bar: None, started: Instant::now(), next_line: Duration::from_secs(2), signalled: Arc::default() }
    }

    /// Turns the signals that would kill the process into a request to stop.
    pub fn catching_signals(self) -> Self {
        #[cfg(unix)]
        let signals = {
            // A file past its size limit is then an error like a full disk.
            let _ = signal_hook::flag::register(signal_hook::consts::SIGXFSZ, Arc::default());
            [SIGINT, SIGTERM, signal_hook::consts::SIGUSR1]
        };
        #[cfg(not(unix))]
        let signals = [SIGINT, SIGTERM];
        for signal in signals.into_iter().chain(hang_up()) {
            let _ = signal_hook::flag::register(signal, self.signalled.clone());
        }
        self
    }

    /// Writes the progress to a log, if that is due another line. They come further and further apart.
    fn log(&mut self, progress: Progress) {
        let elapsed = self.started.elapsed();
        if elapsed >= self.next_line {
            self.next_line = (2 * elapsed).min(elapsed + LONGEST_SILENCE);
            say(&format!("{:.0}% done, {}", 100.0 * progress.share, self.pace(progress)));
        }
    }

    fn pace(&self, progress: Progress) -> String {
        let seconds = self.started.elapsed().as_secs_f64();
        let left = Duration::try_from_secs_f64(seconds * (1.0 - progress.share) / progress.share)
            .map(|left| format!(", {} left", HumanDuration(left)));
        format!("{} trials/s{}", grouped((progress.trials as f64 / seconds) as u64), left.unwrap_or_default())
    }

    /// Clears the bar, and gives the time since the start.
    pub fn finish(&mut self) -> Duration {
        if let Some(bar) = self.bar.take() {
            bar.finish_and_clear();
        }
        self.started.elapsed()
    }
}

impl Observer for Console {
    fn note(&mut self, text: &str) {
        match &self.bar {
            Some(bar) => bar.suspend(|| say(text)),
            None => say(text),
        }
    }

    fn progress(&mut self, progress: Progress) {
        if self.quiet {
            return;
        }
        if !std::io::stderr().is_terminal() {
            return self.log(progress);
        }
        let style =
            || ProgressStyle::with_template("{wide_bar} {percent:>3}%  {msg:45}").expect("the template is valid");
        let pace = self.pace(progress);
        let bar = self.bar.get_or_insert_with(|| ProgressBar::new(STEPS).with_style(style()));
        bar.set_position((progress.share * STEPS as f64) as u64);
        bar.set_message(pace);
    }

    fn expect(&mut self, time_left: Duration) {
        if !self.quiet {
            let time = HumanDuration(time_left.min(Duration::from_secs(1 << 50)));
            self.note(&format!(
                "this will take about {time}. Ctrl-C saves the work, and the same command goes on from there"
            ));
        }
    }

    fn should_stop(&mut self) -> bool {
        self.signalled.load(Ordering::Relaxed)
    }
}
