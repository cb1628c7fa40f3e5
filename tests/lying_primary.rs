//! A textbook attack on PBFT, followed message by message.

use hustings::{Event, EventKind, Metric, Network, Registry, Role};
use hustings_model::TrialResults;
use hustings_model::engine::{Job, Streams, Watcher};

use crate::support::scenario;

struct Recorder(Vec<String>);

impl Watcher for Recorder {
    fn is_tracing(&self) -> bool {
        true
    }

    fn observe(&mut self, event: Event) {
        if let EventKind::Step(words) = event.kind {
            self.0.push(words);
        }
    }
}

/// The textbook's lying primary. R0 sends block a to R1 and block b to R2 and R3, and every replica ends with b.
#[test]
fn a_lying_primary_slows_pbft_and_does_not_split_it() {
    for (loss, seeds) in [("0", 1), ("0.1", 2000)] {
        let scenario = scenario(&format!("nodes=4 rounds=1 protocol=pbft byzantine=1 attack=equivocate loss={loss}"));
        let network = Network {
            roles: vec![Role::Byzantine, Role::Honest, Role::Honest, Role::Honest],
            ..Network::of(&scenario)
        };
        let mut reproposed = 0;
        for seed in 0..seeds {
            let mut block = TrialResults::new(&scenario, &network, true);
            let mut trace = Recorder(Vec::new());
            let job = Job {
                scenario: &scenario,
                network: &network,
                streams: Streams::new(seed, scenario.id()),
                trials: 0..1,
            };
            Registry::default().simulate(&job, &mut block, &mut trace).unwrap();
            let heard = |words: &str| trace.0.iter().any(|line| line.contains(words));
            let sent = |from: usize, words: &str| (0..4).any(|to| heard(&format!("{from} to {to}: {words}")));
            assert_eq!(block.column(Metric::SafetyViolations), [0.0]);
            assert!(!sent(0, "Prepare(0,") && (1..4).all(|from| !sent(from, "Commit(0, 0@0a)")), "{:#?}", trace.0);
            if loss == "0" {
                assert!(
                    heard("0 to 1: Proposal(0, 0@0a)")
                        && heard("0 to 2: Proposal(0, 0@0b)")
                        && heard("0 to 3: Proposal(0, 0@0b)")
                );
                assert!(
                    sent(2, "Commit(0, 0@0b)") && sent(3, "Commit(0, 0@0b)") && heard("to 1: the chain up to 0@0b")
                );
            } else if sent(2, "Commit(0, 0@0b)") && sent(3, "Commit(0, 0@0b)") && sent(1, "Proposal(1,") {
                // R0's commits did not arrive, so R1 is the next primary, and must propose what R2 and R3 prepared.
                assert!(
                    sent(1, "Proposal(1, 0@0b)") && block.counts.as_ref().is_some_and(|counts| counts[1..] == [0; 3]),
                    "{:#?}",
                    trace.0
                );
                reproposed += 1;
            }
        }
        assert_eq!(reproposed > 0, loss != "0");
    }
}
