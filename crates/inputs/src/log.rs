//! Who proposed each block of a real chain, or how many each validator proposed.

use std::path::Path;
use std::time::UNIX_EPOCH;

use hustings_model::limits;
use hustings_text::number::grouped;
use hustings_text::spelling::fold_address;
use hustings_text::{Invalid, invalid, require};

use crate::sheet::{Header, Sheet, cell, refuse_total, width};

const WHO: &[&str] = &[
    "proposer",
    "proposer_address",
    "miner",
    "signer",
    "leader",
    "author",
    "coinbase",
    "validator",
    "name",
    "address",
    "node",
];
const COUNT: &[&str] = &["count", "counts", "blocks", "proposed", "blocks_proposed", "proposals", "wins"];
const HEIGHT: &[&str] = &["height", "number", "block", "block_number", "block_height"];
const TIME: &[&str] = &["timestamp", "time", "block_time"];

/// A real chain's blocks.
#[derive(Debug, Default, PartialEq)]
pub struct Log {
    /// Each validator as the file first spells it, and the blocks that it proposed.
    pub names: Vec<String>,
    /// By validator.
    pub counts: Vec<u64>,
    /// By block, in order of height. Empty for a file of counts, as the next two are without their columns.
    pub proposers: Vec<u32>,
    /// By block.
    pub heights: Vec<u64>,
    /// By block: its time since 1970.
    pub seconds: Vec<f64>,
}

impl Log {
    /// Reads a file of blocks, or of counts.
    pub fn read(path: &Path) -> Result<Self, Invalid> {
        let bytes = crate::file::read_bytes(path)?;
        crate::file::decode(&bytes).and_then(|text| Self::parse(&text)).map_err(|error| error.at(path.display()))
    }

    pub(crate) fn parse(text: &str) -> Result<Self, Invalid> {
        let sheet = Sheet::new(text);
        let bare = sheet
            .first_rows()?
            .iter()
            .all(|row| width(row) == 1 && fold_address(cell(row, 0)).bytes().all(|byte| byte.is_ascii_hexdigit()));
        let header = sheet.header(WHO)?.or(bare.then(|| Header { rows: 0, names: vec![WHO[0].into()] }));
        let header = header.ok_or_else(|| {
            invalid!(
                "no header has a `proposer` column; start with one such as height,timestamp,proposer or validator,count"
            )
        })?;
        let [who, count, height, time] = [WHO, COUNT, HEIGHT, TIME].map(|names| header.column(names));
        let count = count.filter(|_| height.is_none());
        let (mut log, mut spellings, mut validators) =
            (Self::default(), foldhash::HashMap::<String, usize>::default(), foldhash::HashMap::default());
        sheet.each_record(&header, |row| {
            let name = cell(row, who.unwrap_or(0));
            let validator = match spellings.get(name) {
                Some(validator) => *validator,
                None => {
                    require!(!name.is_empty(), "the proposer is empty; fill it in, or take out the row");
                    let validator = *validators.entry(fold_address(name)).or_insert(log.names.len());
                    require!(
                        (validator as u64) < limits::NODES,
                        "this is past the limit of {} validators",
                        grouped(limits::NODES)
                    );
                    if validator == log.names.len() {
                        log.names.push(name.to_owned());
                        log.counts.push(0);
                    }
                    *spellings.entry(name.to_owned()).or_insert(validator)
                }
            };
            if let Some(column) = count {
                require!(
                    validator + 1 == log.names.len() && log.proposers.len() == validator,
                    "`{name}` has a second count; list each validator once"
                );
                log.counts[validator] = whole(cell(row, column))?.min(limits::ROUNDS + 1);
            } else {
                log.counts[validator] += 1;
                log.heights.extend(height.map(|column| whole(cell(row, column))).transpose()?);
                log.seconds.extend(time.map(|column| seconds(&sheet, cell(row, column))).transpose()?);
            }
            log.proposers.push(validator as u32);
            Ok(())
        })?;
        refuse_total(&log.names)?;
        if count.is_some() {
            log.proposers.clear();
        }
        let blocks = log.counts.iter().sum::<u64>();
        require!(blocks > 0, "it holds no blocks; give a row for each");
        require!(
            blocks <= limits::ROUNDS,
            "it is past the limit of {} blocks; audit a part of it",
            grouped(limits::ROUNDS)
        );
        log.sort()?;
        Ok(log)
    }

    fn sort(&mut self) -> Result<(), Invalid> {
        if !self.heights.is_sorted() {
            let mut order: Vec<_> = (0..self.heights.len()).collect();
            order.sort_by_key(|block| self.heights[*block]);
            self.proposers = order.iter().map(|block| self.proposers[*block]).collect();
            self.seconds = order.iter().filter_map(|block| self.seconds.get(*block).copied()).collect();
            self.heights = order.iter().map(|block| self.heights[*block]).collect();
        }
        match self.heights.windows(2).find(|pair| pair[0] == pair[1]) {
            Some(pair) => Err(invalid!("height {} has two rows; keep the one on the final chain", pair[0])),
            None => Ok(()),
        }
    }
}

fn whole(text: &str) -> Result<u64, Invalid> {
    // pandas writes whole numbers with a point once their column has held a gap.
    let number = text
        .strip_prefix("0x")
        .map_or_else(|| text.strip_suffix(".0").unwrap_or(text).parse(), |digits| u64::from_str_radix(digits, 16));
    number.map_err(|_| invalid!("`{text}` is not a whole number; write it in digits alone"))
}

fn seconds(sheet: &Sheet, text: &str) -> Result<f64, Invalid> {
    let date = || Some(humantime::parse_rfc3339_weak(text).ok()?.duration_since(UNIX_EPOCH).ok()?.as_secs_f64());
    let number = text
        .parse()
        .ok()
        .or_else(date)
        .or_else(|| whole(text).ok().map(|whole| whole as f64))
        .or_else(|| sheet.decimal(text).ok()?.parse().ok());
    let number: f64 = number.filter(|number: &f64| number.is_finite()).ok_or_else(|| {
        invalid!("`{text}` is not a time; give seconds since 1970, or a date such as 2025-01-24T22:11:31Z")
    })?;
    // As seconds this would be past the year 5000, so it is in ms.
    Ok(if number > 1e11 { number / 1000.0 } else { number })
}
