//! Rosters: a table with a row for each node, or a client's own list of validators.

use std::collections::{BTreeMap, HashMap};

use csv::StringRecord;
use hustings_model::{Role, limits};
use hustings_text::number::{self, Exact, counted, grouped};
use hustings_text::spelling::{choose, fold_address};
use hustings_text::{Invalid, invalid, require};
use num_integer::Integer;
use num_traits::{Signed, ToPrimitive};

use crate::genesis::{is_address, turn_key};
use crate::input::{Context, Roster, RosterColumn};
use crate::json::is_json;
use crate::sheet::{Header, Sheet, cell, refuse_total};

const NAME: &[&str] = &["name", "validator", "moniker", "address", "node", "validator_address"];
const ADDRESS: &[&str] = &["address", "validator_address"];
const STAKE: &[&str] = &["stake", "voting_power", "power"];
const OTHERS: &[&str] = &["mean_ms", "sigma_ratio", "region", "role"];
const COSTS: &[Cost] = &[
    ("bandwidth_mbps", limits::BANDWIDTH_MBPS),
    ("processing_ms", limits::TIME_MS),
    ("sign_ms", limits::TIME_MS),
    ("verify_ms", limits::TIME_MS),
    ("execute_ms", limits::TIME_MS),
];
const ROLES: [(&str, Role); 3] = [("honest", Role::Honest), ("crashed", Role::Crashed), ("byzantine", Role::Byzantine)];
/// The Jaro-Winkler similarity to a known column's name above which an unknown one is taken for a typo.
const TYPO_SIMILARITY: f64 = 0.87;

/// A column of costs, and the values that it may hold.
type Cost = (&'static str, limits::Bounds);

/// The roster, and a note for the user on what was read. Beside a genesis, nodes go in the order of that chain's turns.
pub fn read(text: &str, context: Context) -> Result<(Roster, String), Invalid> {
    let costs = if context.is_of_format_1 { &[] } else { COSTS };
    let (mut roster, note) =
        if is_json(text) { crate::validators::read(text, context)? } else { read_table(text, costs)? };
    require!(!roster.names.is_empty(), "it lists no nodes; give a row for each");
    require!(roster.names.len() as u64 <= limits::NODES, "it is past the limit of {} nodes", grouped(limits::NODES));
    let total = roster.stakes.iter().map(|stake| u128::from(*stake)).sum::<u128>();
    require!(
        total <= limits::TOTAL_STAKE.into(),
        "the stakes add up past the limit of {}; divide them all by the same number",
        grouped(limits::TOTAL_STAKE)
    );
    // Format 1 left the order alone if the genesis listed no validators.
    let Some(genesis) = context.genesis.filter(|genesis| !context.is_of_format_1 || !genesis.validators.is_empty())
    else {
        return Ok((roster, note));
    };
    let addresses = if roster.addresses.is_empty() { &roster.names } else { &roster.addresses };
    if let Some(odd) = addresses.iter().find(|address| !is_address(address)) {
        let has_no_addresses = roster.addresses.is_empty() && !addresses.iter().any(|address| is_address(address));
        require!(has_no_addresses, "`{odd}` is not an address of 40 hexadecimal digits; correct it");
        return Ok((roster, format!("{note}, who take turns in this order since they have no addresses")));
    }
    let mut order: Vec<_> = (0..addresses.len()).collect();
    order.sort_by_cached_key(|row| turn_key(&addresses[*row], Some(genesis.protocol.value)));
    roster.reorder(&order);
    Ok((roster, format!("{note}, in the order of the chain's turns")))
}

fn read_table(text: &str, costs: &[Cost]) -> Result<(Roster, String), Invalid> {
    let sheet = Sheet::new(text);
    let header = sheet.header(NAME)?.ok_or_else(|| {
        invalid!("no header has a `name` column; start with one such as name,mean_ms,stake,region,role")
    })?;
    refuse_odd_columns(&header, costs)?;
    let mut reader = RowReader::new(&sheet, &header, costs);
    sheet.each_record(&header, |row| reader.add(row))?;
    let columns = reader.meanings();
    let roster = Roster { numbers: numbers(&sheet, &header)?, columns, ..reader.finish()? };
    let note = counted(roster.names.len() as u64, "node");
    Ok((roster, note))
}

/// Each column's numbers, or why it has none. Only a score that names such a column makes that an error.
fn numbers(sheet: &Sheet, header: &Header) -> Result<BTreeMap<String, Result<Vec<f64>, Invalid>>, Invalid> {
    let mut columns = vec![Ok(Vec::new()); header.names.len()];
    sheet.each_record(header, |row| {
        for (place, column) in columns.iter_mut().enumerate() {
            let Ok(numbers) = column else { continue };
            let text = cell(row, place);
            if let Ok(flag) = text.to_lowercase().parse::<bool>() {
                numbers.push(f64::from(flag));
                continue;
            }
            match sheet.decimal(text).and_then(|text| number::parse(&text)) {
                Ok(number) => numbers.push(number.to_f64().unwrap_or(f64::NAN)),
                Err(_) => {
                    let line = sheet.line_of(row);
                    *column = Err(invalid!("on line {line} of the roster this is `{text}`; give every node a number"));
                }
            }
        }
        Ok(())
    })?;
    let mut numbers: BTreeMap<_, _> = header.names.iter().cloned().zip(columns).collect();
    if let Some(stake) = header.column(STAKE) {
        numbers.insert("stake".into(), numbers[&header.names[stake]].clone());
    }
    Ok(numbers)
}

/// A column that is repeated, or that looks like a typo, is an error.
fn refuse_odd_columns(header: &Header, costs: &[Cost]) -> Result<(), Invalid> {
    let mut known = [NAME, STAKE, OTHERS].concat();
    known.extend(costs.iter().map(|(name, _)| name));
    for (column, name) in header.names.iter().enumerate().filter(|(_, name)| !name.is_empty()) {
        require!(!header.names[..column].contains(name), "the header has two columns called `{name}`; keep one");
        if known.contains(&name.as_str()) {
            continue;
        }
        let meant = known
            .iter()
            .find(|other| strsim::jaro_winkler(other, name) > TYPO_SIMILARITY && header.column(&[other]).is_none());
        if let Some(meant) = meant {
            return Err(invalid!("unknown column `{name}`; did you mean `{meant}`? Rename it, or take it out"));
        }
    }
    Ok(())
}

/// Where each property is in a row, if the table has it.
#[derive(Clone, Copy)]
struct Columns {
    name: Option<usize>,
    address: Option<usize>,
    mean_ms: Option<usize>,
    sigma_ratio: Option<usize>,
    stake: Option<usize>,
    region: Option<usize>,
    role: Option<usize>,
}

impl Columns {
    fn of(header: &Header) -> Self {
        Self {
            name: header.column(NAME),
            address: header.column(ADDRESS),
            mean_ms: header.column(&["mean_ms"]),
            sigma_ratio: header.column(&["sigma_ratio"]),
            stake: header.column(STAKE),
            region: header.column(&["region"]),
            role: header.column(&["role"]),
        }
    }

    /// The columns that every row must fill in. An empty role means honest.
    fn required(self) -> impl Iterator<Item = usize> {
        [self.name, self.address, self.mean_ms, self.sigma_ratio, self.stake, self.region].into_iter().flatten()
    }
}

/// Builds a roster a row at a time.
struct RowReader<'a> {
    sheet: &'a Sheet<'a>,
    header: &'a Header,
    columns: Columns,
    /// Those that the table has, each with its column.
    costs: Vec<(Cost, usize)>,
    roster: Roster,
    /// As written. They can be scaled to whole numbers only once all are known.
    stakes: Vec<Exact>,
    row_by_name: HashMap<String, StringRecord>,
    row_by_address: HashMap<String, StringRecord>,
}

impl<'a> RowReader<'a> {
    fn new(sheet: &'a Sheet<'a>, header: &'a Header, costs: &[Cost]) -> Self {
        Self {
            sheet,
            header,
            columns: Columns::of(header),
            costs: costs.iter().filter_map(|cost| Some((*cost, header.column(&[cost.0])?))).collect(),
            roster: Roster::default(),
            stakes: Vec::new(),
            row_by_name: HashMap::new(),
            row_by_address: HashMap::new(),
        }
    }

    /// What each column of the header is taken for.
    fn meanings(&self) -> Vec<RosterColumn> {
        let Columns { name, address, mean_ms, sigma_ratio, stake, region, role } = self.columns;
        let mut places = vec![
            ("name", name),
            ("address", address),
            ("mean_ms", mean_ms),
            ("sigma_ratio", sigma_ratio),
            ("stake", stake),
            ("region", region),
            ("role", role),
        ];
        places.extend(self.costs.iter().map(|((name, _), column)| (*name, Some(*column))));
        let mut columns = Vec::new();
        for (column, name) in self.header.names.iter().enumerate().filter(|(_, name)| !name.is_empty()) {
            let meaning = places.iter().find(|(_, place)| *place == Some(column)).map(|(meaning, _)| *meaning);
            columns.push(RosterColumn { name: name.clone(), meaning });
        }
        columns
    }

    fn add(&mut self, row: &StringRecord) -> Result<(), Invalid> {
        for column in self.columns.required().chain(self.costs.iter().map(|(_, column)| *column)) {
            require!(!cell(row, column).is_empty(), "{} is empty; fill it in", self.header.names[column]);
        }
        let text_in = |column: Option<usize>| column.map(|column| cell(row, column));
        if let Some(name) = text_in(self.columns.name) {
            refuse_repeat(self.sheet, &mut self.row_by_name, name, row)?;
            self.roster.names.push(name.to_owned());
        }
        if let Some(address) = text_in(self.columns.address) {
            refuse_repeat(self.sheet, &mut self.row_by_address, address, row)?;
            self.roster.addresses.push(address.to_owned());
        }
        if let Some(text) = text_in(self.columns.mean_ms) {
            self.roster.mean_ms.push(self.bounded_number("mean_ms", limits::POSITIVE_MS, text)?);
        }
        if let Some(text) = text_in(self.columns.sigma_ratio) {
            self.roster.sigma_ratio.push(self.bounded_number("sigma_ratio", limits::SIGMA_RATIO, text)?);
        }
        for &((name, bounds), column) in &self.costs {
            let cost = self.bounded_number(name, bounds, cell(row, column))?;
            self.roster.costs.entry(name).or_default().push(cost);
        }
        if let Some(region) = text_in(self.columns.region) {
            self.roster.regions.push(region.to_owned());
        }
        if let Some(text) = text_in(self.columns.stake) {
            let stake = self.exact_number("stake", text)?;
            require!(stake.is_positive(), "stake: `{text}` is not above zero; take out a node that has no stake");
            self.stakes.push(stake);
        }
        if let Some(text) = text_in(self.columns.role) {
            let role = if text.is_empty() { Role::Honest } else { choose("role", text, ROLES)? };
            self.roster.roles.push(role);
        }
        require!(
            self.roster.names.len() as u64 <= limits::NODES,
            "this is past the limit of {} nodes",
            grouped(limits::NODES)
        );
        Ok(())
    }

    fn exact_number(&self, column_name: &str, text: &str) -> Result<Exact, Invalid> {
        number::parse(&self.sheet.decimal(text)?).map_err(|error| error.at(column_name))
    }

    fn bounded_number(&self, column_name: &str, bounds: limits::Bounds, text: &str) -> Result<f64, Invalid> {
        let number = self.exact_number(column_name, text)?.to_f64().unwrap_or(f64::NAN);
        bounds.check(number, text).map_err(|error| error.at(column_name))
    }

    fn finish(self) -> Result<Roster, Invalid> {
        let mut roster = self.roster;
        refuse_total(&roster.names)?;
        // A column that gives no node a fault leaves `crashed` and `byzantine` free.
        if roster.roles.iter().all(|role| *role == Role::Honest) {
            roster.roles.clear();
        }
        roster.stakes = whole_stakes(&self.stakes)?;
        Ok(roster)
    }
}

/// Records the row that a name is on, and fails if an earlier row had the same name.
fn refuse_repeat(
    sheet: &Sheet,
    seen: &mut HashMap<String, StringRecord>,
    name: &str,
    row: &StringRecord,
) -> Result<(), Invalid> {
    if let Some(first) = seen.insert(fold_address(name), row.clone()) {
        return Err(invalid!("`{name}` is also on line {}; list each node once", sheet.line_of(&first)));
    }
    Ok(())
}

/// Stakes in the same proportions, as whole numbers. Those that fit as they are stay as they are.
///
/// Each is counted in a unit of one over their least common denominator, so 0.5 and 1.25 become 2 and 5. If the
/// total is then past the limit, the unit grows by the greatest common divisor of the counts.
fn whole_stakes(stakes: &[Exact]) -> Result<Vec<u64>, Invalid> {
    let too_fine = || invalid!("the stakes have too many digits to be compared exactly; round them to twelve or fewer");
    let mut unit = Exact::from_integer(1.into());
    for stake in stakes {
        unit = Exact::new(1.into(), unit.denom().lcm(stake.denom()));
        unit.denom().to_u128().ok_or_else(too_fine)?;
    }
    let total = (stakes.iter().sum::<Exact>() / &unit).to_integer();
    if total > limits::TOTAL_STAKE.into() {
        let divisor = stakes.iter().fold(0.into(), |divisor, stake| (stake / &unit).to_integer().gcd(&divisor));
        unit = &unit * divisor;
    }
    stakes.iter().map(|stake| (stake / &unit).to_integer().to_u64().ok_or_else(too_fine)).collect()
}
