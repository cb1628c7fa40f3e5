//! The sets of vector instructions that the kernel can run on.

use fearless_simd::{Level, Simd};
use hustings_text::{Invalid, invalid, spelling};

/// A set of vector instructions that this processor has. Every level gives the same bits.
#[derive(Debug, Clone, Copy)]
pub struct SimdLevel(pub(crate) Level);

impl Default for SimdLevel {
    fn default() -> Self {
        Self(Level::new())
    }
}

impl SimdLevel {
    /// As `--simd` takes them.
    pub const NAMES: [&str; 4] = ["auto", "avx512", "avx2", "baseline"];

    /// The level of this name, if this processor has it.
    pub fn named(name: &str) -> Result<Self, Invalid> {
        let name = spelling::choose("SIMD level", name, Self::NAMES.map(|name| (name, name)))?;
        let best = Level::new();
        let level = match name {
            "auto" => Some(best),
            "baseline" => Some(Level::baseline()),
            #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
            "avx512" => best.as_avx512().map(Simd::level),
            #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
            "avx2" => best.as_avx2().map(Simd::level),
            _ => None,
        };
        level.map(Self).ok_or_else(|| {
            invalid!("this processor cannot run {name}; use `--simd auto`, which gives the same results")
        })
    }

    /// The levels that can be asked for by name here, best first.
    pub fn available() -> Vec<Self> {
        Self::NAMES[1..].iter().filter_map(|name| Self::named(name).ok()).collect()
    }

    /// What `run.json` calls it.
    pub fn name(self) -> &'static str {
        match self.0 {
            #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
            Level::Avx512(_) => "avx512",
            #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
            Level::Avx2(_) => "avx2",
            #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
            Level::Sse4_2(_) => "sse4.2",
            #[cfg(target_arch = "aarch64")]
            Level::Neon(_) => "neon",
            _ => "baseline",
        }
    }
}
