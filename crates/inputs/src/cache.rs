//! The files of one study, each read once.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use hustings_text::Invalid;

use crate::file::{decode, read_bytes};
use crate::input::{Content, Context, FileKind, Input};
use crate::{genesis, matrix, roster, samples, schedule};

/// The files of one study, each read once.
#[derive(Default)]
pub struct FileCache {
    /// By path: the text of the files that the study itself holds.
    held: HashMap<String, String>,
    read: HashMap<Reading, Arc<Input>>,
}

/// All that decides what a file is read as.
#[derive(PartialEq, Eq, Hash)]
struct Reading {
    kind: FileKind,
    path: String,
    /// The protocol and the validators of the genesis that a roster joins.
    chain: Option<(&'static str, Vec<String>)>,
    wants_round_trips: bool,
}

impl FileCache {
    /// These paths are not looked for on disk, since their text is given.
    pub fn holding(held: HashMap<String, String>) -> Self {
        Self { held, read: HashMap::new() }
    }

    /// Reads a file of this kind. A roster joins the genesis, if there is one.
    pub fn read(&mut self, kind: FileKind, path: &str, context: Context) -> Result<Arc<Input>, Invalid> {
        let genesis = context.genesis.filter(|_| kind == FileKind::Roster);
        let chain = genesis.map(|genesis| (genesis.protocol.value, genesis.validators.clone()));
        let reading = Reading { kind, path: path.to_owned(), chain, wants_round_trips: context.wants_round_trips };
        if let Some(input) = self.read.get(&reading) {
            return Ok(input.clone());
        }
        let bytes = match self.held.get(path) {
            Some(text) => text.clone().into_bytes(),
            None => read_bytes(Path::new(path))?,
        };
        let (content, note) = parse(kind, &bytes, context).map_err(|error| error.at(path))?;
        let file_name = Path::new(path).file_name().unwrap_or_default().to_string_lossy().into_owned();
        let mut input = Input::new(file_name, bytes, content, note);
        if context.is_of_format_1 {
            let anew = parse(kind, &input.bytes, Context { is_of_format_1: false, ..context });
            // A genesis also gives defaults, which its digest leaves out.
            input.needs_format_1 =
                kind == FileKind::Genesis || !anew.is_ok_and(|(content, _)| content.digest() == input.digest);
        }
        let input = Arc::new(input);
        self.read.insert(reading, input.clone());
        Ok(input)
    }
}

/// What a file holds, and a note of what was taken from it. A roster joins the genesis, if there is one.
pub fn parse(kind: FileKind, bytes: &[u8], context: Context) -> Result<(Content, String), Invalid> {
    let text = decode(bytes)?;
    match kind {
        FileKind::Roster => {
            roster::read(&text, context).map(|(roster, note)| (Content::Roster(Box::new(roster)), note))
        }
        FileKind::Samples => {
            samples::read(&text, context).map(|(samples, note)| (Content::Samples(Arc::new(samples)), note))
        }
        FileKind::Matrix => {
            matrix::read(&text, context).map(|(matrix, note)| (Content::Matrix(Arc::new(matrix)), note))
        }
        FileKind::Genesis => {
            genesis::read(&text, context).map(|(genesis, note)| (Content::Genesis(Box::new(genesis)), note))
        }
        FileKind::Schedule => schedule::read(&text).map(|(rows, note)| (Content::Schedule(rows), note)),
    }
}
