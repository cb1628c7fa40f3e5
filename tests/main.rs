//! The program as users run it. One binary holds every test, so that it is linked once.

mod audit;
mod clients;
mod costs;
mod delivery;
mod elections_by_messages;
mod engines;
mod exact_values;
mod folders;
mod input;
mod intervals;
mod long_runs;
mod lying_primary;
mod manual;
mod measured;
mod pins;
mod protocol_engines;
mod protocols;
mod report;
mod resume;
mod safety;
mod schedules;
mod shards;
mod slurm;
mod studies;
mod support;
mod verdicts;
