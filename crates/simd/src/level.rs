//! The sets of vector instructions that the program can run on.

use fearless_simd::Level;
use hustings_text::{Invalid, invalid, spelling};

/// A set of vector instructions that this processor has. Every level gives the same bits.
#[derive(Debug, Clone, Copy)]
pub struct SimdLevel(#[doc(hidden)] pub Level);

/// Evaluates the expression with a token for the level's instructions: `dispatch!(level, simd => work(simd))`.
///
/// fearless_simd's own macro would also build everything for SSE4.2, which few processors stop at.
#[cfg(target_arch = "x86_64")]
#[macro_export]
macro_rules! dispatch {
    ($level:expr, $simd:pat => $work:expr) => {{
        let level: fearless_simd::Level = $level.0;
        if let Some(token) = level.as_avx512() {
            $crate::dispatch!(@with token, $simd => $work)
        } else if let Some(token) = level.as_avx2() {
            $crate::dispatch!(@with token, $simd => $work)
        } else {
            let token = level.as_sse2().expect("every x86-64 processor has SSE2");
            $crate::dispatch!(@with token, $simd => $work)
        }
    }};
    (@with $token:ident, $simd:pat => $work:expr) => {{
        let $simd = $token;
        fearless_simd::Simd::vectorize($token, #[inline(always)] || $work)
    }};
}

/// Evaluates the expression with a token for the level's instructions: `dispatch!(level, simd => work(simd))`.
#[cfg(not(target_arch = "x86_64"))]
#[macro_export]
macro_rules! dispatch {
    ($level:expr, $simd:pat => $work:expr) => {
        fearless_simd::dispatch!($level.0, $simd => $work)
    };
}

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
            "avx512" => best.as_avx512().map(fearless_simd::Simd::level),
            #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
            "avx2" => best.as_avx2().map(fearless_simd::Simd::level),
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
            #[cfg(target_arch = "aarch64")]
            Level::Neon(_) => "neon",
            _ => "baseline",
        }
    }
}
