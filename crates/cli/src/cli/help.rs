//! `hustings help`: the commands, and a reference of keys and metrics that is made from their declarations.

use std::collections::BTreeMap;

use hustings_model::{Better, Metric};
use hustings_registry::Registry;
use hustings_report::{Cell, Format, Table};
use hustings_store::Error;
use hustings_study::{Key, Kind};
use hustings_text::{require, spelling};

use super::args;
use super::output::write;
use super::running::Context;

const INTRODUCTION: &str = "\
# Keys and metrics

A key is a setting, and a metric is something that is measured. Write a key as `mean_ms` in a study file or in Python, and as
`--mean-ms` in a command. A roster, a genesis or a protocol can change a default. A note says why a key may have no effect
in a scenario. [glossary.md](glossary.md) has the terms.

`hustings help reference --format markdown` prints this page, and `hustings help NAME` one entry.

";

#[derive(Clone, Copy)]
enum Topic<'a> {
    Command(&'a clap::Command),
    Key(Key),
    Metric(Metric),
    /// A rule or a protocol, and what it is.
    Choice(&'static str, &'static str),
    Keys,
    Metrics,
    Reference,
}

pub fn help(name: Option<&str>, context: &Context) -> Result<(), Error> {
    let mut program = args::command(&context.registry);
    program.build();
    let commands = program.get_subcommands().map(|command| (command.get_name(), Topic::Command(command)));
    let (format, registry) = (context.output.format, &context.registry);
    let rules: Vec<_> = registry.rules().iter().map(|rule| (rule.info.name, rule.info.help)).collect();
    let protocols: Vec<_> =
        registry.protocols().iter().map(|protocol| (protocol.info.name, protocol.info.help)).collect();
    let topics = commands
        .chain(rules.iter().chain(&protocols).map(|(name, help)| (*name, Topic::Choice(name, help))))
        .chain([("keys", Topic::Keys), ("metrics", Topic::Metrics), ("reference", Topic::Reference)])
        .chain(Key::ALL.iter().map(|key| (key.name(), Topic::Key(*key))))
        .chain(Metric::ALL.iter().map(|metric| (metric.name(), Topic::Metric(*metric))));
    let topic = name.map_or(Ok(Topic::Command(&program)), |name| spelling::choose("name", name, topics))?;
    let tables = match topic {
        Topic::Command(command) => {
            require!(format == Format::Table, "--format has no effect on the help of a command; leave it out");
            return write(&command.clone().render_long_help().to_string());
        }
        Topic::Choice(name, help) => vec![choices("", &[(name, help)])],
        Topic::Key(key @ Key::Selection) if !format.is_data() => {
            vec![keys("", &[key], registry), choices("Rules", &rules)]
        }
        Topic::Key(key @ Key::Protocol) if !format.is_data() => {
            vec![keys("", &[key], registry), choices("Protocols", &protocols)]
        }
        Topic::Key(key) => vec![keys("", &[key], registry)],
        Topic::Metric(metric) => vec![metrics("", &[metric])],
        Topic::Keys if format.is_data() => vec![keys("", Key::ALL, registry)],
        Topic::Keys => keys_by_topic(registry),
        Topic::Metrics => vec![metrics("Metrics", Metric::ALL)],
        Topic::Reference => {
            require!(!format.is_data(), "keys and metrics have different columns; ask for one or the other");
            write(if format == Format::Markdown { INTRODUCTION } else { "" })?;
            [
                keys_by_topic(registry),
                vec![choices("Rules", &rules), choices("Protocols", &protocols), metrics("Metrics", Metric::ALL)],
            ]
            .concat()
        }
    };
    for (place, mut table) in tables.into_iter().enumerate() {
        write(if place > 0 { "\n" } else { "" })?;
        if format == Format::Table {
            write(&as_entries(&table))?;
            continue;
        }
        if format == Format::Markdown && !table.title.is_empty() {
            write(&format!("## {}\n\n", std::mem::take(&mut table.title)))?;
        }
        context.output.print(table)?;
    }
    Ok(())
}

fn keys_by_topic(registry: &Registry) -> Vec<Table> {
    let mut by_topic = BTreeMap::<_, Vec<_>>::new();
    for key in Key::ALL {
        by_topic.entry(key.topic() as usize).or_default().push(*key);
    }
    by_topic.values().map(|own| keys(own[0].topic().title(), own, registry)).collect()
}

fn keys(title: &str, keys: &[Key], registry: &Registry) -> Table {
    let mut table = Table::new(title, ["key", "meaning", "choices", "default", "note"]);
    let catalog = registry.catalog();
    for key in keys {
        let choices = match key.kind() {
            Kind::Choice(names) => names.to_vec(),
            Kind::Rule => catalog.rule_names(),
            Kind::Protocol => catalog.protocol_names(),
            _ => Vec::new(),
        };
        table
            .rows
            .push([key.name(), key.help(), &choices.join(", "), key.default_text(), key.condition()].map(cell).into());
    }
    table.without_empty_columns()
}

fn choices(title: &str, choices: &[(&str, &str)]) -> Table {
    let rows = choices.iter().map(|(name, help)| vec![cell(name), cell(help)]).collect();
    Table { rows, ..Table::new(title, ["name", "meaning"]) }
}

fn metrics(title: &str, metrics: &[Metric]) -> Table {
    let mut table = Table::new(title, ["metric", "meaning", "unit", "better"]);
    for metric in metrics {
        let better = match metric.better() {
            Better::Lower => "lower",
            Better::Higher => "higher",
            Better::Neither => "neither",
        };
        table.rows.push([metric.name(), metric.meaning(), metric.unit(), better].map(cell).into());
    }
    table
}

fn cell(text: &str) -> Cell {
    if text.is_empty() { Cell::Empty } else { Cell::text(text) }
}

/// Meanings are too long for the columns of a terminal, so each row becomes a few lines.
fn as_entries(table: &Table) -> String {
    let mut text = if table.title.is_empty() { String::new() } else { format!("{}:\n", table.title) };
    for row in &table.rows {
        text += &format!("  {}\n      {}\n", row[0].words(), row[1].words());
        for (name, cell) in table.columns.iter().zip(row).skip(2).filter(|(_, cell)| **cell != Cell::Empty) {
            text += &format!("      {name}: {}\n", cell.words());
        }
    }
    text
}
