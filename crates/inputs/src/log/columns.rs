//! Which of a log's columns mean what, under the names that clients, explorers and databases give them.

use hustings_text::{Invalid, invalid};

use crate::sheet::find_loosely;

// The names that each column may have, the most preferred first. Case and punctuation do not count.
const PROPOSER: &[&str] = &[
    "proposer",
    "proposeraddress",
    "blockproposer",
    "signer",
    "sealer",
    "leader",
    "author",
    "validator",
    "validatoraddress",
    "miner",
    "mineraddress",
    "minerhash",
    "minedby",
    "coinbase",
    "feerecipient",
    "name",
    "address",
    "node",
];
/// Those of them that some chains fill with who is paid, or with a vote.
const PAYEE: &[&str] = &["miner", "mineraddress", "minerhash", "minedby", "coinbase", "feerecipient"];
const COUNT: &[&str] = &[
    "count",
    "counts",
    "blocks",
    "proposed",
    "blocksproposed",
    "proposedblocks",
    "proposedblockcount",
    "blockcount",
    "blocksmined",
    "numblocks",
    "totalblocks",
    "proposals",
    "wins",
];
const HEIGHT: &[&str] = &["height", "blockheight", "blocknumber", "blockno", "blocknum", "number", "block"];
const TIME: &[&str] = &[
    "timestamp",
    "unixtimestamp",
    "blocktimestamp",
    "timestampms",
    "timestampus",
    "timestampns",
    "unixtime",
    "time",
    "timems",
    "timeutc",
    "timestamputc",
    "datetime",
    "datetimeutc",
    "createdat",
    "blocktime",
    "date",
    "dateutc",
];

pub fn names_a_proposer(names: &[String]) -> bool {
    find_loosely(names, PROPOSER).is_some()
}

/// Where each thing is in a row, if the log has it.
pub struct Columns {
    pub names: Vec<String>,
    pub proposer: usize,
    pub height: Option<usize>,
    pub time: Option<usize>,
    /// The day, if `time` may hold only the time of day.
    pub date: Option<usize>,
    pub count: Option<usize>,
}

impl Columns {
    pub fn of(names: Vec<String>) -> Result<Self, Invalid> {
        let proposer = find_loosely(&names, PROPOSER).ok_or_else(|| {
            invalid!("it has no `proposer` or `miner`; give blocks, or each validator's count of them")
        })?;
        let height = find_loosely(&names, HEIGHT);
        // A file with heights has a row for each block, whatever else it counts.
        let count = find_loosely(&names, COUNT).filter(|_| height.is_none());
        let time = find_loosely(&names, TIME).filter(|_| count.is_none());
        let date =
            find_loosely(&names, &["date"]).filter(|_| time.is_some() && time == find_loosely(&names, &["time"]));
        let columns = Self { names, proposer, height, time, date, count };
        for (_, column) in columns.used() {
            let name = &columns.names[column];
            if columns.names.iter().filter(|other| *other == name).count() > 1 {
                return Err(invalid!("the header has two columns called `{name}`; keep one"));
            }
        }
        Ok(columns)
    }

    /// Each with what it is taken for.
    pub fn used(&self) -> impl Iterator<Item = (&'static str, usize)> + use<> {
        let all = [
            ("proposers", Some(self.proposer)),
            ("heights", self.height),
            ("times", self.time),
            ("days", self.date),
            ("counts", self.count),
        ];
        all.into_iter().filter_map(|(meaning, column)| Some((meaning, column?)))
    }

    /// A column that is not used, and could hold each validator's count of blocks.
    pub fn possible_count(&self) -> Option<&str> {
        let has_only_proposers = self.used().count() == 1;
        let other = (0..self.names.len())
            .find(|column| has_only_proposers && *column != self.proposer && !self.names[*column].is_empty());
        find_loosely(&self.names, COUNT)
            .or(other)
            .filter(|_| self.count.is_none())
            .map(|column| self.names[column].as_str())
    }

    pub fn payee(&self) -> Option<String> {
        let name = &self.names[self.proposer];
        find_loosely(std::slice::from_ref(name), PAYEE).map(|_| name.clone())
    }

    pub fn describe(&self) -> String {
        let used: Vec<_> =
            self.used().map(|(meaning, column)| format!("{meaning} from `{}`", self.names[column])).collect();
        let is_left = |column: &usize| self.used().all(|(_, used)| used != *column) && !self.names[*column].is_empty();
        let left: Vec<_> = (0..self.names.len()).filter(is_left).map(|column| self.names[column].as_str()).collect();
        if left.is_empty() { used.join(", ") } else { format!("{}; not used: {}", used.join(", "), left.join(", ")) }
    }
}
