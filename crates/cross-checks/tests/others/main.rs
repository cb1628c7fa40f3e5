//! On the same schedules of messages and timers, our replicas and other people's decide alike.

mod malachite;
mod raft_rs;
mod toy_chain;
