//! A textbook attack on PBFT, followed message by message.

use hustings::{EventKind, Metric, Network, Role, Transmission};

use crate::support::{scenario, traced_on};

/// The textbook's lying primary. R0 sends block a to R1 and block b to R2 and R3, and every replica ends with b.
#[test]
fn a_lying_primary_slows_pbft_and_does_not_split_it() {
    for (loss, trials) in [("0", 1), ("0.1", 2000)] {
        let scenario = scenario(&format!("nodes=4 rounds=1 protocol=pbft byzantine=1 attack=equivocate loss={loss}"));
        let network = Network {
            roles: vec![Role::Byzantine, Role::Honest, Role::Honest, Role::Honest],
            ..Network::of(&scenario)
        };
        let mut reproposed = 0;
        for trial in 0..trials {
            let (events, results) = traced_on(&scenario, &network, trial);
            let mut copies: Vec<&Transmission> = Vec::new();
            for event in &events {
                if let EventKind::Message(copy) = &event.kind {
                    copies.push(copy);
                }
            }
            let sent_by = |sender: usize, kind: &str, view: u32| -> Vec<&Transmission> {
                let is_it = |copy: &&Transmission| (copy.sender, copy.kind.as_str(), copy.view) == (sender, kind, view);
                copies.iter().copied().filter(is_it).collect()
            };
            let block_of =
                |sender, kind, view| sent_by(sender, kind, view).first().and_then(|copy| copy.block.as_deref());
            assert_eq!(results.column(Metric::SafetyViolations), [0.0]);
            assert!(sent_by(0, "prepare", 0).is_empty());
            assert!((1..4).all(|sender| block_of(sender, "commit", 0) != Some("0@0a")), "{copies:#?}");
            for proposal in sent_by(0, "proposal", 0) {
                assert_eq!(proposal.block.as_deref(), Some(if proposal.recipient == 1 { "0@0a" } else { "0@0b" }));
            }
            let two_are_prepared = [2, 3].map(|sender| block_of(sender, "commit", 0)) == [Some("0@0b"); 2];
            if loss == "0" {
                let chain = copies.iter().find(|copy| copy.kind == "chain").unwrap();
                assert!(two_are_prepared);
                assert_eq!((chain.recipient, chain.block.as_deref()), (1, Some("0@0b")));
            } else if two_are_prepared && let Some(block) = block_of(1, "proposal", 1) {
                // R0's commits did not arrive, so R1 is the next primary, and must propose what R2 and R3 prepared.
                assert_eq!(block, "0@0b");
                assert_eq!(results.counts.as_ref().unwrap()[1..], [0; 3]);
                reproposed += 1;
            }
        }
        assert_eq!(reproposed > 0, loss != "0");
    }
}
