//! Who proposed each block of a real chain, or how many each validator proposed.

use std::path::Path;
use std::time::UNIX_EPOCH;

use hustings_model::limits;
use hustings_text::number::grouped;
use hustings_text::spelling::fold_address;
use hustings_text::{Invalid, invalid, require};

use crate::sheet::{Header, Sheet, cell, refuse_total, width};

// The names that each column may have, the most preferred first.
const PROPOSER: &[&str] = &[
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

/// As seconds since 1970 a larger timestamp would be past the year 5000, so it is in ms.
const MAX_TIMESTAMP_SECONDS: f64 = 1e11;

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
        let header = find_header(&sheet)?;
        let proposer_column = header.column(PROPOSER).unwrap_or(0);
        let height_column = header.column(HEIGHT);
        let time_column = header.column(TIME);
        // A file with heights has a row for each block, whatever else it counts.
        let count_column = if height_column.is_some() { None } else { header.column(COUNT) };

        let mut log = Self::default();
        let mut validators = ValidatorIndex::default();
        sheet.each_record(&header, |row| {
            let name = cell(row, proposer_column);
            let validator = validators.find_or_add(name)?;
            let is_new = validator == log.names.len();
            if is_new {
                log.names.push(name.to_owned());
                log.counts.push(0);
            }
            if let Some(column) = count_column {
                require!(is_new, "`{name}` has a second count; list each validator once");
                // The cap keeps the sum from overflowing, and still leaves it past the limit.
                log.counts[validator] = parse_whole(cell(row, column))?.min(limits::ROUNDS + 1);
                return Ok(());
            }
            log.counts[validator] += 1;
            log.proposers.push(validator as u32);
            if let Some(column) = height_column {
                log.heights.push(parse_whole(cell(row, column))?);
            }
            if let Some(column) = time_column {
                log.seconds.push(parse_seconds(&sheet, cell(row, column))?);
            }
            Ok(())
        })?;
        refuse_total(&log.names)?;
        let blocks = log.counts.iter().sum::<u64>();
        require!(blocks > 0, "it holds no blocks; give a row for each");
        require!(
            blocks <= limits::ROUNDS,
            "it is past the limit of {} blocks; audit a part of it",
            grouped(limits::ROUNDS)
        );
        log.sort_by_height()?;
        Ok(log)
    }

    fn sort_by_height(&mut self) -> Result<(), Invalid> {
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

/// The file's header, or a stand-in if the file is a bare list of addresses.
fn find_header(sheet: &Sheet) -> Result<Header, Invalid> {
    if let Some(header) = sheet.header(PROPOSER)? {
        return Ok(header);
    }
    let is_hex = |text: &str| fold_address(text).bytes().all(|byte| byte.is_ascii_hexdigit());
    let is_bare_list = sheet.first_rows()?.iter().all(|row| width(row) == 1 && is_hex(cell(row, 0)));
    require!(
        is_bare_list,
        "no header has a `proposer` column; start with one such as height,timestamp,proposer or validator,count"
    );
    Ok(Header { rows: 0, names: vec![PROPOSER[0].into()] })
}

/// Numbers validators in the order in which they first appear, however each row spells them.
#[derive(Default)]
struct ValidatorIndex {
    by_folded_name: foldhash::HashMap<String, usize>,
    /// Saves folding the name on every row of a long log.
    by_spelling: foldhash::HashMap<String, usize>,
}

impl ValidatorIndex {
    fn find_or_add(&mut self, name: &str) -> Result<usize, Invalid> {
        if let Some(validator) = self.by_spelling.get(name) {
            return Ok(*validator);
        }
        require!(!name.is_empty(), "the proposer is empty; fill it in, or take out the row");
        let next = self.by_folded_name.len();
        let validator = *self.by_folded_name.entry(fold_address(name)).or_insert(next);
        require!((validator as u64) < limits::NODES, "this is past the limit of {} validators", grouped(limits::NODES));
        self.by_spelling.insert(name.to_owned(), validator);
        Ok(validator)
    }
}

fn parse_whole(text: &str) -> Result<u64, Invalid> {
    let number = match text.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16),
        // pandas writes whole numbers with a point once their column has held a gap.
        None => text.strip_suffix(".0").unwrap_or(text).parse(),
    };
    number.map_err(|_| invalid!("`{text}` is not a whole number; write it in digits alone"))
}

/// Seconds since 1970, from a date or from a number of seconds or ms.
fn parse_seconds(sheet: &Sheet, text: &str) -> Result<f64, Invalid> {
    let as_date = || Some(humantime::parse_rfc3339_weak(text).ok()?.duration_since(UNIX_EPOCH).ok()?.as_secs_f64());
    let as_hex = || parse_whole(text).ok().map(|whole| whole as f64);
    let with_decimal_comma = || sheet.decimal(text).ok()?.parse().ok();
    let number = text.parse().ok().or_else(as_date).or_else(as_hex).or_else(with_decimal_comma);
    let number = number.filter(|number| number.is_finite()).ok_or_else(|| {
        invalid!("`{text}` is not a time; give seconds since 1970, or a date such as 2025-01-24T22:11:31Z")
    })?;
    Ok(if number > MAX_TIMESTAMP_SECONDS { number / 1000.0 } else { number })
}
