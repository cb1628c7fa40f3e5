//! Real chains' files, in the shapes that their clients and explorers write.

use hustings::{Engine, Key, KeyedScenario, Metric};
use serde_json::{Value, json};

use crate::support::*;

const FOUNDERS: [&str; 4] = ["11", "22", "33", "44"];
const BESU: &str = r#""qbft": {"blockperiodseconds": 2, "requesttimeoutseconds": 4}"#;

fn address(byte: &str) -> String {
    format!("0x{}", byte.repeat(20))
}

/// A genesis with this `config`, and four founders.
fn genesis(config: &str) -> String {
    let validators: String = FOUNDERS.map(|byte| format!("94{}", byte.repeat(20))).concat();
    format!(r#"{{"config": {{{config}}}, "extraData": "0xf87aa0{}f854{validators}c080c0"}}"#, "00".repeat(32))
}

/// The keys that name these files, in a folder that lasts as long as the desk.
fn files(desk: &Desk, files: &[(&str, &str)]) -> String {
    let mut keys = String::new();
    for (key, text) in files {
        desk.write(key, text);
        keys += &format!("{key}={} ", desk.path(key).display());
    }
    keys
}

fn with_files(given: &[(&str, &str)], keys: &str) -> KeyedScenario {
    scenario(&(files(&Desk::new(), given) + keys))
}

fn refusal(given: &[(&str, &str)]) -> String {
    draft(&files(&Desk::new(), given)).and_then(|draft| draft.resolve()).err().unwrap().0
}

fn values(scenario: &KeyedScenario, keys: &[Key]) -> String {
    keys.iter().map(|key| scenario.get(*key).to_string()).collect::<Vec<_>>().join(" ")
}

#[test]
fn a_genesis_gives_the_chain_as_its_client_runs_it_now() {
    let seven = json!(["01", "12", "23", "34", "45", "56", "67"].map(address));
    let generator = format!(
        r#"{{"genesis": {{"config": {{{BESU}}}}}, "blockchain": {{"nodes": {{"generate": true, "count": 6}}}}}}"#
    );
    let later = r#""transitions": [{"block": 0, "blockperiodseconds": 3, "requesttimeoutseconds": 6}]"#;
    for (file, expected) in [
        (genesis(r#""isQuorum": true, "qbft": {}"#), "qbft goquorum 4 5000 10000"),
        (genesis(r#""qbft": {}"#), "qbft besu 4 1000 1000"),
        (genesis(r#""istanbul": {"ceil2Nby3Block": 0, "testQBFTBlock": 0}"#), "qbft goquorum 4 5000 10000"),
        (genesis(&format!(r#""isQuorum": true, "qbft": {{"validators": {seven}}}"#)), "qbft goquorum 7 5000 10000"),
        (genesis(&format!(r#""isQuorum": true, "qbft": {{}}, {later}"#)), "qbft goquorum 4 3000 6000"),
        (
            genesis(&format!(r#"{BESU}, "transitions": {{"qbft": [{{"block": 100, "blockperiodseconds": 6}}]}}"#)),
            "qbft besu 4 6000 4000",
        ),
        (generator, "qbft besu 6 2000 4000"),
    ] {
        let keys = [Key::Protocol, Key::Client, Key::Nodes, Key::BlockPeriodMs, Key::ViewTimeoutMs];
        assert_eq!(values(&with_files(&[("genesis", &file)], ""), &keys), expected, "{file}");
    }
}

#[test]
fn the_client_that_the_user_names_gives_the_defaults() {
    let chain = with_files(&[("genesis", &genesis(r#""qbft": {"requesttimeoutseconds": 7}"#))], "client=goquorum");
    assert_eq!(values(&chain, &[Key::BlockPeriodMs, Key::ViewTimeoutMs]), "5000 7000");
}

#[test]
fn a_run_says_where_each_value_came_from_and_what_it_left() {
    let desk = Desk::new();
    desk.write("genesis.json", &genesis(r#""isQuorum": true, "qbft": {"requesttimeoutseconds": 7, "epochLength": 9}"#));
    desk.write("roster.csv", "name,mean_ms\na,1\nb,1\nc,1\nd,5000\n");
    let notes = desk.exits(0, "run --genesis genesis.json --roster roster.csv --trials 2").1;
    for line in [
        "block_period_ms = 5000, GoQuorum's default",
        "view_timeout_ms = 7000, from config.qbft.requesttimeoutseconds",
        "not used: config.qbft.epochLength",
        "columns used: name; columns not used: mean_ms",
    ] {
        assert!(notes.contains(line), "{notes}");
    }
}

#[test]
fn a_genesis_that_cannot_be_modelled_is_refused() {
    let contract = format!(r#""qbft": {{"validatorcontractaddress": "{}"}}"#, address("88"));
    assert!(refusal(&[("genesis", &genesis(&contract))]).contains("give a roster, or nodes"));
    assert!(
        refusal(&[("genesis", &genesis(r#""qbft": {"blockperiodseconds": null}"#))]).contains("blockperiodseconds")
    );
    let desk = Desk::new();
    desk.write("empty.toml", "\n");
    assert!(desk.exits(2, "run empty.toml").1.contains("empty.toml"));
}

#[test]
fn the_timers_of_a_genesis_are_followed() {
    let block_ms = |config: &str, keys: &str| {
        mean(&simulate(&with_files(&[("genesis", &genesis(config))], keys), Engine::Reference, 20), Metric::BlockMs)
    };
    let capped = r#""qbft": {"blockperiodseconds": 2, "requesttimeoutseconds": 4, "maxRequestTimeoutSeconds": 8}"#;
    assert!((600_000.0..609_000.0).contains(&block_ms(capped, "partition_ms=600000 rounds=1")));
    let idle = r#""qbft": {"blockperiodseconds": 2, "requesttimeoutseconds": 4, "emptyblockperiodseconds": 60}"#;
    assert!((block_ms(idle, "load_tps=0") - 60_000.0).abs() < 2.0);
    // The period starts at the parent's import, so three messages of 50 ms come on top.
    let quick = block_ms(r#""qbft": {"xblockperiodmilliseconds": 500}"#, "link_distribution=constant rounds=1000");
    assert!((quick - 650.0).abs() < 1.0, "{quick}");
}

#[test]
fn a_roster_replaces_the_founders() {
    let rows: String = ["55", "22", "33", "44", "25"].map(|byte| format!("v{byte},{}\n", address(byte))).concat();
    let chain = with_files(&[("genesis", &genesis(BESU)), ("roster", &format!("name,address\n{rows}"))], "");
    assert_eq!(chain.validators.names[..], ["v22", "v25", "v33", "v44", "v55"]);
}

#[test]
fn a_slow_validator_loses_its_turns() {
    let roster = "name,processing_ms\na,100\nb,100\nc,100\nd,5000\n";
    let results = simulate(&with_files(&[("roster", roster)], "protocol=qbft"), Engine::Reference, 1);
    assert_eq!(results.counts.unwrap()[3], 0);
}

fn comet_validator(byte: &str, power: u64) -> Value {
    json!({"address": byte.repeat(20), "voting_power": power.to_string(), "proposer_priority": "0"})
}

/// An Ed25519 key of 32 equal bytes, in base64.
fn key(byte: usize) -> String {
    let [block, end] = [["AAAA", "AAA="], ["AQEB", "AQE="], ["AgIC", "AgI="], ["AwMD", "AwM="]][byte];
    block.repeat(10) + end
}

#[test]
fn validators_come_from_each_clients_own_reply() {
    let page = |bytes: [&str; 2]| {
        let validators = bytes.map(|byte| comet_validator(byte, 10));
        json!({"result": {"block_height": "5", "validators": validators, "count": "2", "total": "4"}}).to_string()
    };
    let staked = |byte: usize, status: &str| {
        let key = json!({"@type": "/cosmos.crypto.ed25519.PubKey", "key": key(byte)});
        json!({"consensus_pubkey": key, "status": status, "tokens": format!("{}000000", byte + 1)})
    };
    let created = |byte: usize| {
        let value = json!({"denom": "stake", "amount": format!("{}000000", byte + 1)});
        let kind = "/cosmos.staking.v1beta1.MsgCreateValidator";
        json!({"body": {"messages": [{"@type": kind, "pubkey": {"key": key(byte)}, "value": value}]}})
    };
    let bonded = [0, 1, 2].map(|byte| staked(byte, "BOND_STATUS_BONDED"));
    let staking = json!({"validators": ([&bonded[..], &[staked(3, "BOND_STATUS_UNBONDED")]].concat())});
    let in_block = [comet_validator("AA", 1), comet_validator("BB", 3)];
    for (reply, expected) in [
        (page(["AA", "BB"]) + "\n" + &page(["CC", "DD"]), vec![1, 1, 1, 1]),
        (json!({"result": {"header": {}, "validator_set": {"validators": in_block}}}).to_string(), vec![1, 3]),
        (json!({"jsonrpc": "2.0", "result": FOUNDERS.map(address)}).to_string(), vec![1, 1, 1, 1]),
        (staking.to_string(), vec![1, 2, 3]),
        (json!({"app_state": {"genutil": {"gen_txs": ([0, 1, 2, 3].map(created))}}}).to_string(), vec![1, 2, 3, 4]),
    ] {
        let validators = &with_files(&[("roster", &reply)], "").validators;
        let mut stakes: Vec<_> = (0..validators.count).map(|node| validators.stakes.of(node)).collect();
        stakes.sort_unstable();
        assert_eq!(stakes.iter().map(|stake| stake / stakes[0]).collect::<Vec<_>>(), expected, "{reply}");
    }

    assert!(refusal(&[("roster", &page(["AA", "BB"]))]).contains("2 of 4"));
    for pagination in [json!({"total": "9"}), json!({"next_key": "AQ==", "total": "0"})] {
        let reply = json!({"validators": bonded, "pagination": pagination}).to_string();
        assert!(refusal(&[("roster", &reply)]).contains("page"), "{reply}");
    }

    // The first 20 bytes of the SHA-256 of 32 zero bytes.
    let bare =
        json!({"validators": [{"pub_key": {"type": "tendermint/PubKeyEd25519", "value": key(0)}, "power": "1"}]});
    let chain = with_files(&[("roster", &bare.to_string())], "protocol=tendermint");
    assert_eq!(chain.validators.names[0], "66687AADF862BD776C8FC18B8E9F8E2008971485");
    assert_eq!(values(&chain, &[Key::BlockPeriodMs]), "1000");
}

#[test]
fn a_matrix_may_be_triangular_not_square_or_a_list_of_pairs() {
    for matrix in [
        ",a,b,c\na,1,60,80\nb,,1,60\nc,,,1\n",
        "from,to,rtt_ms\na,b,60\nb,a,60\na,c,80\n",
        "Source,a,b,south\na,,60,120\nb,60,,150\nnorth,30,70,140\n",
    ] {
        let given = [("rtt_matrix", matrix), ("roster", "name,region\nx,a\ny,b\n")];
        let chain = with_files(&given, "protocol=qbft");
        assert_eq!(chain.consensus.as_ref().unwrap().links.mean_ms(0, 1), 30.0, "{matrix}");
    }
}

/// A row for each block from height 1, every 2 s, by these proposers.
fn log(proposers: &[&str], row: impl Fn(usize, usize, String) -> String) -> Vec<String> {
    proposers.iter().zip(1..).map(|(byte, height)| row(height, 1_700_000_000 + 2 * height, address(byte))).collect()
}

fn column(rows: &Value, name: &str) -> Vec<u64> {
    rows.as_array().unwrap().iter().map(|row| row[name].as_u64().unwrap()).collect()
}

#[test]
fn a_perfect_chain_has_no_missed_turns_however_it_was_exported() {
    let desk = Desk::new();
    desk.write("genesis.json", &genesis(BESU));
    let turns = FOUNDERS.repeat(4);
    let csv = |header: &str, row: &dyn Fn(usize, usize, String) -> String| {
        format!("{header}\n{}", log(&turns, row).join("\n"))
    };
    let mut newest_first = log(&turns, |height, time, miner| format!("{height},{time},{miner}"));
    newest_first.reverse();
    let reply = |height: usize, time: usize, miner: String| {
        json!({"result": {"number": format!("{height:#x}"), "timestamp": format!("{time:#x}"), "miner": miner}})
            .to_string()
    };
    let mut logs = vec![
        format!("Blockno,UnixTimestamp,Miner\n{}", newest_first.join("\n")),
        format!("number,timestamp,miner\n0,0,{}\n{}", address("00"), newest_first.join("\n")),
        csv("number,timestamp,miner", &|height, _, miner| {
            format!("{height},2023-11-14 22:13:{:02} UTC,{miner}", 2 * height)
        }),
        csv("time,proposer", &|_, time, miner| format!("{time},{miner}")),
        log(&turns, reply).join("\n"),
    ];
    for zeros in ["000", "000000", "000000000"] {
        logs.push(csv("height,timestamp,proposer", &|height, time, miner| format!("{height},{time}{zeros},{miner}")));
    }
    for text in logs {
        desk.write("log", &text);
        let found = desk.ok("audit log --genesis genesis.json");
        assert!(
            found.contains("has 0 missed turns") && found.contains("mean 2 s, median 2 s, longest 2 s"),
            "{text}\n{found}"
        );
    }
    desk.write("log", &csv("number,timestamp,miner", &|height, time, _| format!("{height},{time},{}", address("00"))));
    assert!(desk.exits(2, "audit log").1.contains("not the proposer"));
}

#[test]
fn an_audit_blames_only_the_guilty() {
    let desk = Desk::new();
    let missed = |proposers: &[&str], model: &str| {
        let rows = log(proposers, |height, time, miner| format!("{height},{time},{miner}\n"));
        desk.write("log.csv", &format!("height,timestamp,proposer\n{}", rows.concat()));
        column(&desk.json(&format!("audit log.csv {model}")), "missed_turns")
    };
    // With one of four signers down, the others are barred in turn as recent signers.
    let signers = FOUNDERS.map(|byte| byte.repeat(20)).concat();
    let extra_data = format!("0x{}{signers}{}", "00".repeat(32), "00".repeat(65));
    desk.write("clique.json", &json!({"config": {"clique": {"period": 2}}, "extraData": extra_data}).to_string());
    assert_eq!(missed(&["22", "33", "11"].repeat(8), "--genesis clique.json"), [0, 0, 0, 6]);

    let joins = [FOUNDERS.repeat(3), ["11", "22", "25", "33", "44"].repeat(3)].concat();
    assert_eq!(missed(&joins, "--protocol qbft"), [0; 5]);
    let leaves = [["11", "22", "25", "33", "44"].repeat(3), FOUNDERS.repeat(3)].concat();
    assert_eq!(missed(&leaves, "--protocol qbft"), [0; 5]);

    // No block is late, so a founder was voted out, and a validator of today's joined after the log.
    desk.write("genesis.json", &genesis(BESU));
    desk.write("today.json", &json!({"result": (["11", "22", "33", "44", "55"].map(address))}).to_string());
    let voted_out = [FOUNDERS.repeat(3), ["11", "22", "33"].repeat(4)].concat();
    assert_eq!(missed(&voted_out, "--genesis genesis.json"), [0; 4]);
    assert_eq!(missed(&FOUNDERS.repeat(6), "--genesis genesis.json --roster today.json"), [0; 5]);
    assert_eq!(missed(&["22", "33", "44", "11"].repeat(6), "--protocol clique --roster today.json"), [0; 5]);
}

#[test]
fn a_failed_round_of_cometbft_shows_in_the_next_timestamp() {
    let desk = Desk::new();
    let validators = FOUNDERS.map(|byte| comet_validator(byte, 10));
    desk.write("roster.json", &json!({"result": {"block_height": "100", "validators": validators}}).to_string());
    let mut text = "height,timestamp,proposer\n".to_owned();
    for (byte, block) in ["11", "22", "33", "11"].repeat(5).into_iter().zip(0..) {
        text += &format!("{},{},{}\n", 101 + block, 1_700_000_000 + 5 * block + 4 * (block / 4), byte.repeat(20));
    }
    desk.write("log.csv", &text);
    let found = desk.ok("audit log.csv --roster roster.json --protocol tendermint");
    assert!(found.contains("in turn took: mean 5 s") && found.contains("missed turn took: mean 9 s"), "{found}");

    // From height 113 the order is another, as after a delegation, and no block is late.
    let turns = [FOUNDERS.repeat(3), ["44", "11", "33", "22"].repeat(8)].concat();
    let rows = log(&turns, |height, time, proposer| format!("{},{time},{proposer}\n", 100 + height));
    desk.write("log.csv", &format!("height,timestamp,proposer\n{}", rows.concat()));
    let found = desk.ok("audit log.csv --roster roster.json --protocol tendermint");
    assert!(found.contains("has 0 missed turns") && found.contains("From about height 113"), "{found}");
}

#[test]
fn counts_come_from_replies_and_from_tables_with_thousands() {
    let desk = Desk::new();
    let meta = |height: u64, byte: &str| json!({"header": {"height": height.to_string(), "proposer_address": byte.repeat(20)}});
    let signer = |byte: &str, count: &str| json!({"address": address(byte), "proposedBlockCount": count});
    for (text, expected) in [
        (json!({"result": {"block_metas": [meta(3, "AA"), meta(2, "BB"), meta(1, "AA")]}}).to_string(), [2, 1]),
        (json!({"result": [signer("11", "0x1e"), signer("22", "0xa")]}).to_string(), [30, 10]),
        ("validator,blocks\na,\"2,710\"\nb,\"2,440\"\n".into(), [2710, 2440]),
    ] {
        desk.write("log", &text);
        assert_eq!(column(&desk.json("audit log"), "blocks"), expected, "{text}");
    }
}

#[test]
fn the_timeout_recipe_ends_in_one_recommendation() {
    let desk = Desk::new();
    let found = desk.ok(&format!("run '{}/docs/examples/timeout.toml' --trials 10", env!("CARGO_MANIFEST_DIR")));
    assert_eq!(found.matches("Recommendation: keep requesttimeoutseconds at 4.").count(), 1, "{found}");
    // With one of four down, one block in three waits for the period and then the timeout: 2 + 4/3 s.
    for name in ["dublin", "ohio", "mumbai", "tokyo"] {
        assert!(found.contains(&format!("With {name} down, a block takes 3.33 s.")), "{found}");
    }
    assert!(found.contains("After the last event in outage.csv"), "{found}");
}
