//! The tables of the commands that are not about a run's results.

mod audit;
mod plans;
mod trace;

pub use self::audit::audit;
pub use self::plans::{forecast, status, status_json, studies};
pub use self::trace::trace;
