//! A flag for every study key.

use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};
use hustings_registry::{Draft, Registry};
use hustings_study::{Key, Kind, Topic};
use hustings_text::{Invalid, invalid};

/// A flag's help lists its choices if there are at most this many.
const MOST_CHOICES: usize = 10;

const PARAM: &str = "param";

/// The keys that were given as flags.
pub struct Keys {
    /// Each with its text. Only a formula's flag may be repeated, and so have several.
    texts: Vec<(Key, Vec<String>)>,
    /// Each reads `name=values`.
    parameters: Vec<String>,
}

impl Keys {
    /// The draft, with these in place of its own values.
    pub fn over(&self, mut draft: Draft) -> Result<Draft, Invalid> {
        for (key, texts) in &self.texts {
            match &texts[..] {
                [text] => draft.set(*key, text)?,
                _ => draft.set_each(*key, &texts.iter().map(String::as_str).collect::<Vec<_>>())?,
            }
        }
        let mut given = Vec::new();
        for text in &self.parameters {
            let (name, values) = text
                .split_once('=')
                .ok_or_else(|| invalid!("--param: write `{text}` as name=values, such as w=0,0.1"))?;
            let key = Key::parameter(name).map_err(|error| error.at("--param"))?;
            if given.contains(&key) {
                return Err(invalid!("--param: {key} is given twice; list its values once, as in {key}=0,0.1"));
            }
            given.push(key);
            draft.set(key, values)?;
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
        Kind::Formula => flag.value_name("FORMULA").action(ArgAction::Append).allow_hyphen_values(true),
        Kind::Choice(_) | Kind::Protocol => flag.value_name("NAME"),
        // A negative number or range must reach the key's own check.
        _ => flag.value_name("N").allow_hyphen_values(true),
    }
}

impl Args for Keys {
    fn augment_args(command: Command) -> Command {
        let parameter = Arg::new(PARAM)
            .long(PARAM)
            .value_name("NAME=N")
            .action(ArgAction::Append)
            .help("The values of a parameter in a score, such as w=0,0.1,1. This flag and --score may be repeated")
            .help_heading(Topic::Election.title());
        command.args(Key::ALL.iter().copied().map(flag)).arg(parameter)
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for Keys {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let texts_of = |flag: &str| Some(matches.get_many::<String>(flag)?.cloned().collect::<Vec<_>>());
        let texts = Key::ALL.iter().filter_map(|key| Some((*key, texts_of(key.name())?))).collect();
        Ok(Self { texts, parameters: texts_of(PARAM).unwrap_or_default() })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}
