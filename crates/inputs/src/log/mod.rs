//! Who proposed each block of a real chain, or how many each validator proposed.

mod columns;
mod replies;
mod times;

use std::path::Path;

use hustings_model::limits;
use hustings_text::number::grouped;
use hustings_text::spelling::fold_address;
use hustings_text::{Invalid, invalid, require};

use self::columns::Columns;
use self::times::Times;
use crate::json::is_json;
use crate::sheet::{Header, Sheet, cell, refuse_total, width};

/// A real chain's blocks.
#[derive(Debug, Default, PartialEq)]
pub struct Log {
    /// Each validator as the file first spells it, and the blocks that it proposed.
    pub names: Vec<String>,
    /// By validator.
    pub counts: Vec<u64>,
    /// By block, in the chain's order. Empty if the file does not show that order, as a file of counts does not.
    pub proposers: Vec<u32>,
    /// By block. Empty if the file has no heights.
    pub heights: Vec<u64>,
    /// By block: its time since 1970. Empty if the file has no times.
    pub seconds: Vec<f64>,
    /// The proposers' column, if it is one that some chains fill with who is paid instead.
    pub payee_column: Option<String>,
    /// What was taken from the file and what was left, in words.
    pub note: String,
}

impl Log {
    /// Reads a file of blocks, or of counts.
    pub fn read(path: &Path) -> Result<Self, Invalid> {
        let bytes = crate::file::read_bytes(path)?;
        let log = crate::file::decode(&bytes)
            .and_then(|text| Self::parse(&text))
            .map_err(|error| error.at(path.display()))?;
        Ok(Self { note: format!("{}: {}", path.file_name().unwrap_or_default().display(), log.note), ..log })
    }

    pub(crate) fn parse(text: &str) -> Result<Self, Invalid> {
        if is_json(text) { replies::read(text)?.finish() } else { read_table(text)?.finish() }
    }
}

fn read_table(text: &str) -> Result<Reader, Invalid> {
    let sheet = Sheet::new(text);
    let header = find_header(&sheet)?;
    let mut reader = Reader::new(Columns::of(header.names.clone())?);
    sheet.each_record(&header, |row| reader.add(&sheet, |column| cell(row, column)))?;
    Ok(reader)
}

/// The file's header, or a stand-in if the file is a bare list of addresses.
fn find_header(sheet: &Sheet) -> Result<Header, Invalid> {
    if let Some(header) = sheet.header_where(|header| columns::names_a_proposer(&header.names))? {
        return Ok(header);
    }
    let is_hex = |text: &str| fold_address(text).bytes().all(|byte| byte.is_ascii_hexdigit());
    let is_bare_list = sheet.first_rows()?.iter().all(|row| width(row) == 1 && is_hex(cell(row, 0)));
    require!(
        is_bare_list,
        "no header has a `proposer` column; start with one such as height,timestamp,proposer or validator,count"
    );
    Ok(Header { rows: 0, names: vec!["proposer".into()] })
}

/// Builds a log a row at a time.
struct Reader {
    columns: Columns,
    log: Log,
    validators: ValidatorIndex,
    times: Times,
    remarks: Vec<String>,
}

impl Reader {
    fn new(columns: Columns) -> Self {
        let times = Times::new(columns.time.map_or("", |column| &columns.names[column]));
        Self { columns, log: Log::default(), validators: ValidatorIndex::default(), times, remarks: Vec::new() }
    }

    /// `sheet` says how the file writes its numbers.
    fn add<'a>(&mut self, sheet: &Sheet, text_in: impl Fn(usize) -> &'a str) -> Result<(), Invalid> {
        let log = &mut self.log;
        let height = self.columns.height.map(|column| sheet.whole(text_in(column))).transpose()?;
        if height == Some(0) {
            self.remarks.push("block 0 is left out, since nobody proposed it".into());
            return Ok(());
        }
        let name = text_in(self.columns.proposer);
        let validator = self.validators.find_or_add(name)?;
        let is_new = validator == log.names.len();
        if is_new {
            require!(
                name.len() < "0x".len() + 38 || name.contains(|digit| !"0x".contains(digit)),
                "`{}` is all zeros here, so it is not the proposer. Clique and IBFT 1.0 keep votes there. Give each block's \
                 signer, from clique_getSigner or istanbul_getSignersFromBlock, in a column `proposer`",
                self.columns.names[self.columns.proposer]
            );
            log.names.push(name.to_owned());
            log.counts.push(0);
        }
        if let Some(column) = self.columns.count {
            require!(is_new, "`{name}` has a second count; list each validator once");
            // The cap keeps the sum from overflowing, and still leaves it past the limit.
            log.counts[validator] = sheet.whole(text_in(column))?.min(limits::ROUNDS + 1);
            return Ok(());
        }
        log.counts[validator] += 1;
        log.proposers.push(validator as u32);
        log.heights.extend(height);
        let Some(time) = self.columns.time.map(&text_in) else { return Ok(()) };
        match self.columns.date {
            Some(date) if time.find(':').is_some_and(|place| place <= 2) => {
                self.times.add(sheet, &format!("{} {time}", text_in(date)))
            }
            _ => self.times.add(sheet, time),
        }
    }

    fn finish(self) -> Result<Log, Invalid> {
        let Self { mut columns, mut log, times, mut remarks, .. } = self;
        refuse_total(&log.names)?;
        if let Some(name) =
            columns.possible_count().filter(|_| log.names.len() > 1 && log.names.len() == log.proposers.len())
        {
            return Err(invalid!(
                "each validator has one row, so `{name}` may be its count of blocks. If it is, call it `count` and keep no \
                 column of heights; if not, take it out"
            ));
        }
        match times.finish() {
            Ok(seconds) => log.seconds = seconds,
            Err(why_not) => {
                columns.time = None;
                remarks.push(format!("its times are left out, since {why_not}"));
            }
        }
        if !log.heights.is_empty() {
            log.sort_by_height()?;
        } else if !log.proposers.is_empty() {
            remarks.push(log.sort_by_time().into());
        }
        let blocks = log.counts.iter().sum::<u64>();
        require!(blocks > 0, "it holds no blocks; give a row for each");
        require!(
            blocks <= limits::ROUNDS,
            "it is past the limit of {} blocks; audit a part of it",
            grouped(limits::ROUNDS)
        );
        remarks.dedup();
        remarks.insert(0, columns.describe());
        Ok(Log { payee_column: columns.payee(), note: remarks.join("; "), ..log })
    }
}

impl Log {
    fn reorder(&mut self, order: &[usize]) {
        self.proposers = order.iter().map(|block| self.proposers[*block]).collect();
        self.seconds = order.iter().filter_map(|block| self.seconds.get(*block).copied()).collect();
        self.heights = order.iter().filter_map(|block| self.heights.get(*block).copied()).collect();
    }

    /// A block that is there twice, as where two replies overlap, counts once.
    fn sort_by_height(&mut self) -> Result<(), Invalid> {
        if self.heights.is_sorted_by(|a, b| a < b) {
            return Ok(());
        }
        let mut order: Vec<_> = (0..self.heights.len()).collect();
        order.sort_by_key(|block| self.heights[*block]);
        for pair in order.windows(2).filter(|pair| self.heights[pair[0]] == self.heights[pair[1]]) {
            let content = |block: usize| (self.proposers[block], self.seconds.get(block));
            if content(pair[0]) != content(pair[1]) {
                return Err(invalid!("height {} has two rows; keep the one on the final chain", self.heights[pair[0]]));
            }
            self.counts[self.proposers[pair[0]] as usize] -= 1;
        }
        order.dedup_by_key(|block| self.heights[*block]);
        self.reorder(&order);
        Ok(())
    }

    /// Orders blocks that have no heights by their times, or else forgets their order. Says which it did.
    fn sort_by_time(&mut self) -> &'static str {
        let mut order: Vec<_> = (0..self.seconds.len()).collect();
        order.sort_by(|a, b| self.seconds[*a].total_cmp(&self.seconds[*b]));
        self.reorder(&order);
        if !self.seconds.is_empty() && self.seconds.is_sorted_by(|a, b| a < b) {
            return "it has no heights, so its blocks go in order of time, and none is taken to be missing";
        }
        self.proposers.clear();
        self.seconds.clear();
        "only its counts are used, since it does not show the order of its blocks. Add a column `height` for that"
    }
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
