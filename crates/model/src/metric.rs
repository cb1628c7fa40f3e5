use crate::{Invalid, spelling};

macro_rules! metrics {
    ($($metric:ident $name:literal $label:literal;)*) => {
        /// What is measured in each trial.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Metric { $(#[doc = $label] $metric),* }

        impl Metric {
            pub const ALL: &[Self] = &[$(Self::$metric),*];
            pub const NAMES: &[&str] = &[$($name),*];

            /// The metric in words, with its unit, for an axis.
            pub fn label(self) -> &'static str {
                [$($label),*][self as usize]
            }
        }
    };
}

// Checkpoints store metrics in this order: add new ones at the end.
metrics! {
    Mae "mae" "MAE (rounds)";
    Mse "mse" "MSE (rounds²)";
    Dispersion "dispersion" "Dispersion (1 = fair lottery)";
    Gini "gini" "Gini coefficient";
    RepeatRate "repeat_rate" "Repeat rate";
    TimeoutMs "timeout_ms" "Leader's timeout (ms)";
    Ballots "ballots" "Ballots per round";
    StallRate "stall_rate" "Stall rate";
    ByzantineShare "byzantine_share" "Byzantine share of rounds";
    CommitMs "commit_ms" "Time to commit (ms)";
    BlockMs "block_ms" "Time per block (ms)";
    Views "views" "Views per block";
    ViewChangeRate "view_change_rate" "Share of blocks with a view change";
    Messages "messages" "Messages per block";
    ForkRate "fork_rate" "Competing blocks per block";
    SafetyViolations "safety_violations" "Safety violations per trial";
}

impl Metric {
    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize]
    }

    pub fn named(name: &str) -> Result<Self, Invalid> {
        spelling::choose("metric", name, Self::ALL.iter().map(|metric| (metric.name(), *metric)))
    }

    /// Whether it is a share of rounds, between 0 and 1.
    pub fn is_rate(self) -> bool {
        matches!(self, Self::RepeatRate | Self::StallRate | Self::ByzantineShare | Self::ViewChangeRate)
    }

    /// Whether it counts things that may be impossible, so that a table for people has no use for its zero.
    pub fn counts_events(self) -> bool {
        self.is_rate() || matches!(self, Self::ForkRate | Self::SafetyViolations)
    }

    /// Whether it shrinks with the elected rounds and depends on the number of nodes.
    pub fn depends_on_size(self) -> bool {
        matches!(self, Self::Mae | Self::Mse | Self::Gini)
    }
}

impl std::fmt::Display for Metric {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.name())
    }
}
