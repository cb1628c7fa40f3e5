//! A flag for every study key.

use clap::{Arg, ArgMatches, Args, Command, FromArgMatches};
use hustings_registry::{Draft, Registry};
use hustings_study::{Key, Kind};
use hustings_text::Invalid;

/// A flag's help lists its choices if there are at most this many.
const MOST_CHOICES: usize = 10;

/// The keys that were given as flags, and their text.
pub struct Keys(Vec<(Key, String)>);

impl Keys {
    /// The draft, with these in place of its own values.
    pub fn over(&self, mut draft: Draft) -> Result<Draft, Invalid> {
        for (key, text) in &self.0 {
            draft.set(*key, text)?;
        }
        Ok(draft)
    }
}

/// Adds the registry's rules and protocols to the help of a command that has these flags.
pub fn with_choices(command: Command, registry: &Registry) -> Command {
    let catalog = registry.catalog();
    command
        .mut_arg(Key::Selection.name(), |flag| flag.help(help(Key::Selection, &catalog.rule_names())))
        .mut_arg(Key::Protocol.name(), |flag| flag.help(help(Key::Protocol, &catalog.protocol_names())))
}

fn help(key: Key, choices: &[&str]) -> String {
    let mut help = key.help().to_owned();
    if !choices.is_empty() {
        help += &format!(": {}", choices.join(", "));
    }
    if !key.default_text().is_empty() {
        help += &format!(" [default: {}]", key.default_text());
    }
    help
}

fn flag(key: Key) -> Arg {
    let choices = match key.kind() {
        Kind::Choice(names) if names.len() <= MOST_CHOICES => names,
        _ => &[],
    };
    let mut flag = Arg::new(key.name())
        .long(key.name().replace('_', "-"))
        .help(help(key, choices))
        .help_heading(key.topic().title());
    if key.name().contains('_') {
        flag = flag.alias(key.name());
    }
    match key.kind() {
        Kind::File(_) => flag.value_name("FILE"),
        Kind::Text => flag.value_name("TEXT"),
        Kind::Rule => flag.value_name("RULE"),
        Kind::Choice(_) | Kind::Protocol => flag.value_name("NAME"),
        // A negative number or range must reach the key's own check.
        _ => flag.value_name("N").allow_hyphen_values(true),
    }
}

impl Args for Keys {
    fn augment_args(command: Command) -> Command {
        command.args(Key::ALL.iter().copied().map(flag))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for Keys {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let given = |key: &Key| Some((*key, matches.get_one::<String>(key.name())?.clone()));
        Ok(Self(Key::ALL.iter().filter_map(given).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}
