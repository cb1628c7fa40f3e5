//! Each Raft server, against one of the `raft` crate that gets the same messages and stands at the same times.

use hustings_cross_checks::{Trace, scenario};
use hustings_model::trace::{ActionKind, EventKind, Transmission};
use raft::eraftpb::{Entry, HardState, Message, MessageType};
use raft::storage::MemStorage;
use raft::{Config, RawNode, StateRole};

/// A request or an answer: the bits of the time at which it was sent, its kind, its term and its recipient.
type Sent = (u64, String, u32, usize);

/// Their nodes count from 1. So do their terms here, since the log's one entry needs a term.
fn server(node: usize, nodes: usize, is_behind: bool) -> RawNode<MemStorage> {
    let storage = MemStorage::new_with_conf_state(((1..=nodes as u64).collect::<Vec<_>>(), Vec::new()));
    storage.wl().set_hardstate(HardState { term: 1, ..HardState::default() });
    if !is_behind {
        storage.wl().append(&[Entry { term: 1, index: 1, ..Entry::default() }]).unwrap();
    }
    let config = Config { id: node as u64 + 1, ..Config::default() };
    RawNode::new(&config, storage, &slog::Logger::root(slog::Discard, slog::o!())).unwrap()
}

fn translated(copy: &Transmission, is_from_behind: bool) -> Message {
    let log_length = u64::from(!is_from_behind);
    let is_request = copy.kind == "request-vote";
    Message {
        msg_type: if is_request { MessageType::MsgRequestVote } else { MessageType::MsgRequestVoteResponse },
        from: copy.sender as u64 + 1,
        to: copy.recipient as u64 + 1,
        term: u64::from(copy.view) + 1,
        index: log_length,
        log_term: log_length,
        reject: copy.kind == "refusal",
        ..Message::default()
    }
}

/// Whether the node sends the same and wins the same terms, if that one has the shorter log.
fn agrees(trace: &Trace, node: usize, nodes: usize, behind: Option<usize>) -> bool {
    let mut server = server(node, nodes, behind == Some(node));
    let mut theirs: Vec<Sent> = Vec::new();
    let mut wins = [Vec::new(), Vec::new()];
    for event in &trace.0 {
        let time = event.time_ms.unwrap_or(0.0).to_bits();
        let was_leader = server.raft.state == StateRole::Leader;
        match &event.kind {
            EventKind::Message(copy)
                if copy.recipient == node && copy.arrived_ms.is_some() && copy.kind != "heartbeat" =>
            {
                server.step(translated(copy, behind == Some(copy.sender))).unwrap();
            }
            EventKind::Action(action) if action.node == node => match action.kind {
                ActionKind::Timer(_) => server.campaign().unwrap(),
                ActionKind::Follow(_) => wins[0].push((time, action.view.unwrap())),
                _ => {}
            },
            _ => {}
        }
        if server.raft.state == StateRole::Leader && !was_leader {
            wins[1].push((time, server.raft.term as u32 - 1));
        }
        for message in server.raft.msgs.drain(..) {
            let kind = match message.msg_type {
                MessageType::MsgRequestVote => "request-vote",
                MessageType::MsgRequestVoteResponse if message.reject => "refusal",
                MessageType::MsgRequestVoteResponse => "grant",
                _ => continue,
            };
            theirs.push((time, kind.into(), message.term as u32 - 1, message.to as usize - 1));
        }
    }
    let sent = |copy: &Transmission| (copy.sent_ms.to_bits(), copy.kind.clone(), copy.view, copy.recipient);
    let mut ours: Vec<Sent> = trace.copies().into_iter().filter(|copy| copy.sender == node).map(sent).collect();
    ours.sort();
    theirs.sort();
    ours == theirs && wins[0] == wins[1]
}

#[test]
fn raft_votes_and_wins_as_the_raft_crate_does() {
    let mut later_terms = 0;
    for keys in ["nodes=3", "nodes=5 loss=0.1", "nodes=8 link_mean_ms=100", "nodes=5 loss=0.05 behind=1"] {
        // The last heartbeat shows in the trace who was lost.
        // Ours stop standing after `max_views` terms and theirs never do, so that is set beyond any of these elections.
        let scenario = scenario(&format!(
            "protocol=raft rounds=1 max_views=100 mean_ms=150 heartbeat_ms=1 link_distribution=weibull {keys}"
        ));
        let nodes = scenario.nodes();
        for trial in 0..2500 {
            let trace = Trace::of(&scenario, trial);
            let lost = trace.copies()[0].sender;
            let all_agree = |behind| (0..nodes).all(|node| node == lost || agrees(&trace, node, nodes, behind));
            let is_explained =
                if keys.contains("behind") { (0..nodes).map(Some).any(all_agree) } else { all_agree(None) };
            assert!(is_explained, "{keys}, trial {trial}");
            later_terms += u32::from(trace.copies().iter().any(|copy| copy.view > 1));
        }
    }
    println!("{later_terms} of 10,000 elections took more than one term");
    assert!(later_terms > 2000);
}
