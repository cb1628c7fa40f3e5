use hustings_model::Role;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use hustings_text::Invalid;

use crate::Context;
use crate::cache::parse;
use crate::file::decode;
use crate::{FileKind, Input, Log, genesis, matrix, roster, samples, turn_key};

const ROSTER: &str = "name,mean_ms,stake,region,role\nana,12.5,30,eu-west-1,honest\nbo,40,0.5,us-east-1,crashed\n";
const MATRIX: &str = ",EU (Ireland) eu-west-1,São Paulo\nEU (Ireland) eu-west-1,1.5,180.25\nSão Paulo,179,2\n";
const SAMPLES: &str = "delay_ms\n12.5\n7\n0.25\n";
const LOG: &str = "height,timestamp,proposer\n1,100,0xAA\n2,105.5,0xbb\n3,110,0xaa\n";
const PING: &str = "PING h (192.0.2.1) 56(84) bytes of data.\n64 bytes from h: icmp_seq=1 ttl=59 time=28.0 ms\nno answer yet for icmp_seq=2\n\
    64 bytes from h: icmp_seq=3 ttl=59 time=34 ms\n64 bytes from h: icmp_seq=3 ttl=59 time=900 ms (DUP!)\n3 packets transmitted, 2 received, time 2003ms\n";
const VALIDATORS: &str = r#"{"result": {"validators": [{"address": "BB", "voting_power": "3", "proposer_priority": "-1"},
    {"address": "AA", "voting_power": "1", "proposer_priority": "1"}], "total": "2"}}"#;

/// The other shapes of files, for the test that damages them.
const SHAPES: [&str; 7] = [
    "from,to,ms\na,b,20\nb,a,20\na,c,80\n",
    "Blockno,DateTime (UTC),Miner\n2,11/14/2023 10:13:24 PM,0xbb\n1,11/14/2023 10:13:22 PM,0xaa\n",
    r#"{"result": {"number": "0x1", "timestamp": "0x6553f102", "miner": "0xaa"}} {"number": 2, "timestamp": 9, "miner": "b"}"#,
    r#"{"result": [{"address": "0xaa", "proposedBlockCount": "0x1e"}, {"address": "0xbb", "proposedBlockCount": "0x2"}]}"#,
    r#"{"validators": [{"consensus_pubkey": {"key": "AQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQE="}, "tokens": "10000000"}],
        "pagination": {"total": "1"}}"#,
    r#"{"genesis": {"config": {"qbft": {}, "transitions": {"qbft": [{"block": 9, "blockperiodseconds": 6}]}}},
        "blockchain": {"nodes": {"generate": true, "count": 4}}}"#,
    r#"{"config": {"isQuorum": true, "qbft": {"policy": 0}, "transitions": [{"block": 0, "maxRequestTimeoutSeconds": 8}]}}"#,
];

/// The least that a spreadsheet program opens as `.xlsx`, with these cells in its one sheet.
fn workbook(table: &str) -> Vec<u8> {
    let cell = |text: &str| match text.parse::<f64>() {
        Ok(number) => format!("<c><v>{number}</v></c>"),
        Err(_) => format!(r#"<c t="inlineStr"><is><t>{text}</t></is></c>"#),
    };
    let rows: String =
        table.lines().map(|line| format!("<row>{}</row>", line.split(',').map(cell).collect::<String>())).collect();
    let link = |kind: &str, target: &str| {
        let kind = format!("http://schemas.openxmlformats.org/officeDocument/2006/relationships/{kind}");
        format!(r#"<Relationships><Relationship Id="r" Type="{kind}" Target="{target}"/></Relationships>"#)
    };
    let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, text) in [
        ("_rels/.rels", link("officeDocument", "xl/workbook.xml")),
        ("xl/workbook.xml", r#"<workbook><sheets><sheet name="one" sheetId="1" r:id="r"/></sheets></workbook>"#.into()),
        ("xl/_rels/workbook.xml.rels", link("worksheet", "worksheets/sheet1.xml")),
        ("xl/worksheets/sheet1.xml", format!("<worksheet><sheetData>{rows}</sheetData></worksheet>")),
    ] {
        archive.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        std::io::Write::write_all(&mut archive, text.as_bytes()).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

fn besu_genesis() -> String {
    let extra_data = format!("0xf84fa0{}ea94{}94{}c080c0", "00".repeat(32), "bb".repeat(20), "aa".repeat(20));
    format!(
        r#"{{"config": {{"ibft": {{}}, "qbft": {{"blockPeriodSeconds": 5, "requesttimeoutseconds": 10}}}}, "extraData": "{extra_data}"}}"#
    )
}

fn digest(kind: FileKind, bytes: &[u8]) -> Result<u64, Invalid> {
    parse(kind, bytes, Context::default())
        .map(|(content, note)| Input::new(String::new(), Vec::new(), content, note).digest)
}

/// The same table as Excel, Windows and people leave it.
fn variants(clean: &str) -> Vec<Vec<u8>> {
    let texts = [
        format!("\u{feff}{}", clean.replace('\n', "\r\n")),
        clean.replace(',', ";").replace('.', ","),
        clean.replace(',', "\t"),
        clean.to_uppercase(),
        clean.replace(',', "\t").replace('.', ","),
        clean.replace('\n', ",\n"),
        clean.replace(',', " , ").replace('\n', " \n\n"),
        format!("Measured in March\n\n{clean},,\n"),
        format!("sep=;\n{}", clean.replace(',', ";").replace('\n', ";\r")),
    ];
    let wide = format!("\u{feff}{}", clean.replace(',', "\t")).encode_utf16().flat_map(u16::to_le_bytes).collect();
    texts.into_iter().map(String::into_bytes).chain([wide, workbook(clean)]).collect()
}

#[test]
fn how_a_table_was_saved_changes_nothing() {
    for (kind, clean) in [(FileKind::Roster, ROSTER), (FileKind::Matrix, MATRIX), (FileKind::Samples, SAMPLES)] {
        for variant in variants(clean) {
            assert_eq!(
                digest(kind, &variant),
                Ok(digest(kind, clean.as_bytes()).unwrap()),
                "{}",
                String::from_utf8_lossy(&variant)
            );
        }
    }
    for variant in variants(LOG) {
        assert_eq!(
            Log::parse(&decode(&variant).unwrap()).map(|log| Log { names: Vec::new(), note: String::new(), ..log }),
            Ok(Log { names: Vec::new(), note: String::new(), ..Log::parse(LOG).unwrap() }),
            "{}",
            String::from_utf8_lossy(&variant)
        );
    }
}

#[test]
fn tables_give_their_values() {
    let (roster, _) = roster::read(&ROSTER.replace("name,mean_ms", "NAME,Mean ms"), Context::default()).unwrap();
    assert_eq!(
        (roster.mean_ms, roster.stakes, roster.roles),
        (vec![12.5, 40.0], vec![60, 1], vec![Role::Honest, Role::Crashed])
    );
    assert_eq!(matrix::read(MATRIX, Context::default()).unwrap().0.ms, [1.5, 180.25, 179.0, 2.0]);
    assert_eq!(matrix::read("a,b\nb,3,4\na,1,2\n", Context::default()).unwrap().0.ms, [1.0, 2.0, 3.0, 4.0]);
    assert_eq!(samples::read(SAMPLES, Context::default()).unwrap().0.sorted, [0.25, 7.0, 12.5]);
    assert_eq!(samples::read("when,rtt_ms\n1,20\n2,10\n", Context::default()).unwrap().0.sorted, [10.0, 20.0]);
    assert_eq!(samples::read(PING, Context::default()).unwrap().0.sorted, [28.0, 34.0]);
    let log = Log::parse(LOG).unwrap();
    assert_eq!((log.counts, log.proposers, log.seconds), (vec![2, 1], vec![0, 1, 0], vec![100.0, 105.5, 110.0]));
    assert_eq!(Log::parse("Validator;Blocks\nana;7.0\nbo;0\n").unwrap().counts, [7, 0]);
    assert!(Log::parse("validator,blocks\nana,7\nGrand Total,7\n").unwrap_err().0.contains("looks like a total"));
}

#[test]
fn chains_give_their_validators_in_proposer_order() {
    let (roster, _) = roster::read(VALIDATORS, Context::default()).unwrap();
    assert_eq!(
        (roster.names, roster.stakes, roster.priorities),
        (vec!["AA".to_owned(), "BB".to_owned()], vec![1, 3], vec![1, -1])
    );
    let (genesis, _) = genesis::read(&besu_genesis(), Context::default()).unwrap();
    let validators = ["aa", "bb"].map(|byte| format!("0x{}", byte.repeat(20))).to_vec();
    assert_eq!((genesis.protocol.value, &genesis.validators), ("qbft", &validators));
    assert_eq!(genesis.block_period_ms.value, 5000.0);
    assert_eq!(genesis.view_timeout_ms.as_ref().map(|timeout| timeout.value), Some(10_000.0));
    let joined = roster::read(
        &format!("name,address\nbo,0x{}\nana,{}\n", "BB".repeat(20), "aa".repeat(20)),
        Context { genesis: Some(&genesis), ..Context::default() },
    );
    assert_eq!(joined.unwrap().0.names, ["ana", "bo"]);
    let clique = format!(
        r#"{{"config": {{"clique": {{"period": 2}}}}, "extraData": "0x{}{}{}"}}"#,
        "00".repeat(32),
        "cc".repeat(20),
        "00".repeat(65)
    );
    assert_eq!(
        genesis::read(&clique, Context::default())
            .map(|(genesis, _)| (genesis.validators.len(), genesis.block_period_ms.value)),
        Ok((1, 2000.0))
    );
}

#[test]
fn ibft1_orders_its_validators_by_their_checksummed_spelling() {
    // From EIP-55, and from the example in EIP-712.
    let spellings = [
        "5aAeb6053F3E94C9b9A09f33669435E7Ef1BeAed",
        "CcCCccccCCCCcCCCCCCcCcCccCcCCCcCcccccccC",
        "bBbBBBBbbBBBbbbBbbBbbbbBBbBbbbbBbBbbBBbB",
    ];
    for spelling in spellings {
        assert_eq!(turn_key(&format!("0x{}", spelling.to_uppercase()), Some("ibft1")), spelling);
    }
    let qbft = besu_genesis().replace(&"aa".repeat(20), &"cc".repeat(20));
    let first = |genesis: &str| genesis::read(genesis, Context::default()).unwrap().0.validators[0][..4].to_owned();
    assert_eq!([first(&qbft), first(&qbft.replace("qbft", "unknown"))], ["0xbb", "0xcc"]);
}

#[test]
fn faults_are_named_with_their_line() {
    for (kind, text, expected) in [
        (FileKind::Roster, "name\r\nana\r\n\r\nANA\r\n", "line 4: `ANA` is also on line 2"),
        (FileKind::Roster, "name,stake\nana,1\nbo\n", "line 3: the row has 1 cells where the header has 2"),
        (FileKind::Roster, "name,mean_ms\nana,12,5\n", "line 2: the row has 3 cells"),
        (FileKind::Roster, "name,stake\nana,lots\n", "line 2: stake: `lots` is not a finite number"),
        (FileKind::Roster, "name,stake\nana,\"1,000\"\n", "thousands or decimals"),
        (FileKind::Roster, "name;stake\nana;1.000\nbo;500\n", "thousands or decimals"),
        (FileKind::Roster, "name,stake\nana,1\nbo,2\nTotal,3\n", "looks like a total"),
        (FileKind::Matrix, "0,100,200\n100,0,150\n200,150,0\n", "no labels"),
        (FileKind::Roster, "name,stakes\nana,1\n", "did you mean `stake`"),
        (FileKind::Roster, &VALIDATORS.replace(r#""total": "2""#, r#""total": "150""#), "one page"),
        (FileKind::Matrix, ",a,b\na,0,x\nb,1,0\n", "line 2: column `b`: `x` is not a number"),
        (FileKind::Matrix, "RTT in seconds\n,a,b\na,0,1\nb,1,0\n", "not in ms"),
        (FileKind::Matrix, "rtt (us),a,b\na,0,1\nb,1,0\n", "not in ms"),
        (FileKind::Matrix, "from,to,latency_microseconds\na,b,1\n", "not in ms"),
        (FileKind::Matrix, "from,to,rtt_ms\na,b,1\n", "give the file as rtt_matrix"),
        (FileKind::Matrix, ",a,b\na,0,1\nb,1,0\nTotal,1,1\n", "looks like a total"),
        (FileKind::Samples, "latencyUs\n200\n", "not in ms"),
        (FileKind::Samples, "12\n13\nfast\n", "line 3: `fast` is not a number"),
        (FileKind::Samples, "delay_ms\nabout 12\n13\n", "line 2: `about 12` is not a number"),
        (FileKind::Samples, "1,25\n2,31\n3,27\n", "row number"),
        (FileKind::Samples, "delay (s)\n0.02\n", "not in ms"),
        (FileKind::Samples, "Bob's delays in seconds\n0.02\n", "not in ms"),
        (FileKind::Samples, "PING h: 56 data bytes\nRequest timeout for icmp_seq 0\n", "no replies"),
    ] {
        let message = digest(kind, text.as_bytes()).unwrap_err().0;
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn times_are_read_rightly_or_left_out() {
    let gaps = |header: &str, times: [&str; 3]| {
        let rows: String = times.iter().zip(1..).map(|(time, height)| format!("{height},a,{time}\n")).collect();
        let seconds = Log::parse(&format!("height,proposer,{header}\n{rows}")).unwrap().seconds;
        seconds.array_windows().map(|[a, b]| b - a).collect::<Vec<_>>()
    };
    assert_eq!(gaps("time", ["24/01/25 23:59:57", "24/01/25 23:59:59", "25/01/25 00:00:01"]), [2.0; 2]);
    assert_eq!(gaps("date,time", ["2025-01-24,23:59:57", "2025-01-24,23:59:59", "2025-01-25,00:00:01"]), [2.0; 2]);
    for times in [
        ["45681.99995", "45681.99998", "45682.00001"],
        ["1.700000e+09"; 3],
        ["20250124235957", "20250124235959", "20250125000001"],
        ["2025-01-24 00:00:00", "2025-01-24 00:00:00", "2025-01-25 00:00:00"],
    ] {
        assert!(gaps("time", times).is_empty(), "{times:?}");
    }
    assert!(Log::parse("miner,made\na,900\nb,50\n").unwrap_err().0.contains("`made` may be its count"));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 10_000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_damaged_file_is_read_or_refused_with_a_reason(file in 0..15usize, edits in prop::collection::vec((any::<prop::sample::Index>(), 0..6usize, "[-0-9a-fé,;.\t\r\n\"{}\\[\\]=% ]{0,4}"), 1..6)) {
        let genesis = besu_genesis();
        let clean = [&[ROSTER, MATRIX, SAMPLES, LOG, PING, VALIDATORS, &genesis][..], &SHAPES].concat();
        let mut bytes = clean.get(file).map_or_else(|| workbook(ROSTER), |text| text.as_bytes().to_vec());
        for (place, removed, inserted) in edits {
            let start = place.index(bytes.len() + 1);
            bytes.splice(start..(start + removed).min(bytes.len()), inserted.bytes());
        }
        let text = String::from_utf8_lossy(&bytes);
        let others = [Log::parse(&text).err()];
        let kinds = [FileKind::Roster, FileKind::Matrix, FileKind::Samples, FileKind::Genesis];
        let errors: Vec<_> = kinds.map(|kind| digest(kind, &bytes).err()).into_iter().chain(others).flatten().collect();
        prop_assert!(errors.len() >= 2 && errors.iter().all(|error| error.0.len() > 20), "{errors:?}");
    }
}
