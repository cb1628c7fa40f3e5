//! Finds the list of validators in one reply or several, and makes sure that it is whole.

use hustings_text::{Invalid, invalid, require};
use serde_json::Value;

use crate::input::Context;
use crate::json::{at, documents, member, result_of, text_at};

/// The objects that may enclose a list of validators, from the outermost.
const WRAPPERS: [&str; 3] = ["genesis", "consensus", "validator_set"];

/// What all the pages hold.
#[derive(Default)]
pub struct Pages {
    /// One for each validator.
    pub entries: Vec<Value>,
    /// The block that they are the validators of.
    pub height: Option<u64>,
    /// How many may have a vote, if a genesis says.
    pub most_active: Option<usize>,
    pub is_from_cosmos_sdk: bool,
    /// The validators that the replies say there are.
    total: usize,
    count: usize,
    /// The pages that point to a later one.
    unfinished: usize,
}

impl Pages {
    pub fn read(text: &str, context: Context) -> Result<Self, Invalid> {
        let mut pages = Self::default();
        for document in documents(text) {
            pages.add(&document?)?;
        }
        const REMEDY: &str = "ask for every page, and save them one after another in this file";
        // Format 1 took a page of the Cosmos SDK's for the whole.
        if !(context.is_of_format_1 && pages.is_from_cosmos_sdk) {
            let found = pages.entries.len();
            require!(
                found >= pages.total,
                "it is one page or more, with {found} of {} validators; {REMEDY}",
                pages.total
            );
            require!(
                pages.count == 0 || pages.unfinished < pages.count,
                "it is one page, and has a next_key; {REMEDY}"
            );
        }
        Ok(pages)
    }

    fn add(&mut self, reply: &Value) -> Result<(), Invalid> {
        let result = result_of(reply)?;
        match result.as_array() {
            Some(replies) if replies.iter().any(|reply| reply.get("result").or(reply.get("validators")).is_some()) => {
                replies.iter().try_for_each(|reply| self.add(reply))
            }
            Some(entries) => {
                self.entries.extend_from_slice(entries);
                Ok(())
            }
            None => self.add_page(result),
        }
    }

    fn add_page(&mut self, page: &Value) -> Result<(), Invalid> {
        let genesis = member(page, "genesis").unwrap_or(page);
        let holder = WRAPPERS.iter().fold(page, |holder, wrapper| member(holder, wrapper).unwrap_or(holder));
        let listed = member(holder, "validators").and_then(Value::as_array).filter(|list| !list.is_empty());
        match (listed, at(genesis, "app_state.genutil.gen_txs").and_then(Value::as_array)) {
            (Some(list), _) => self.entries.extend_from_slice(list),
            (None, Some(transactions)) => {
                let messages =
                    transactions.iter().filter_map(|transaction| at(transaction, "body.messages")?.as_array());
                let creates_one = |message: &&Value| {
                    text_at(message, &["@type"]).is_some_and(|kind| kind.ends_with("MsgCreateValidator"))
                };
                self.entries.extend(messages.flatten().filter(creates_one).cloned());
                self.most_active = number_at(genesis, &["app_state.staking.params.max_validators"]);
            }
            (None, None) => {
                return Err(invalid!(
                    "it has no list of `validators`; give a reply that lists them, or a CometBFT genesis (one from Besu goes \
                     under `genesis`)"
                ));
            }
        }
        if let Some(height) = number_at(page, &["block_height", "header.height"]) {
            let first = *self.height.get_or_insert(height);
            require!(
                first == height,
                "its pages are of the heights {first} and {height}; ask for all with height={first}"
            );
        }
        self.is_from_cosmos_sdk |= page.get("pagination").or(at(genesis, "app_state.staking")).is_some();
        self.total = self.total.max(number_at(holder, &["total", "pagination.total"]).unwrap_or(0));
        self.count += 1;
        if text_at(holder, &["pagination.next_key", "pagination.nextKey"]).is_some() {
            self.unfinished += 1;
        }
        Ok(())
    }
}

fn number_at<T: std::str::FromStr>(object: &Value, paths: &[&str]) -> Option<T> {
    text_at(object, paths)?.parse().ok()
}
