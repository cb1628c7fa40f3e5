//! Results, on standard output.

use std::io::{ErrorKind, Write};
use std::ops::ControlFlow;

use hustings_report::{Format, Printer, Query, Table};
use hustings_store::{Error, Results};
use hustings_text::{Invalid, require};

use super::args::Cli;
use super::console::say;

/// How tables are printed.
pub struct Output {
    pub format: Format,
    caption: Option<String>,
}

impl Output {
    pub fn of(cli: &Cli) -> Result<Self, Invalid> {
        require!(
            cli.format.is_none() || cli.command.prints_tables(),
            "--format has no effect here, since this command prints no table; leave it out"
        );
        require!(cli.caption.is_none() || cli.format == Some(Format::Latex), "--caption needs --format latex");
        Ok(Self { format: cli.format.unwrap_or_default(), caption: cli.caption.clone() })
    }

    /// Prints the table as it is read, so that a long one needs little memory.
    pub fn show(&self, results: &Results, query: &Query) -> Result<(), Error> {
        let mut printer = Printer::new(self.format);
        let mut notes = Vec::new();
        let mut written = Ok(true);
        hustings_report::show_in_parts(results, query, self.format, &mut |part| {
            let part = self.captioned(part);
            written = write_while_read(&printer.part(&part));
            notes = part.notes;
            if matches!(written, Ok(true)) { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })?;
        written?;
        self.say_notes(&notes);
        write(&printer.end())
    }

    pub fn print(&self, table: Table) -> Result<(), Error> {
        self.say_notes(&table.notes);
        write(&self.captioned(table).render(self.format))
    }

    fn captioned(&self, table: Table) -> Table {
        Table { title: self.caption.clone().unwrap_or(table.title), ..table }
    }

    /// A format for programs has no room for notes, so they go to standard error.
    fn say_notes(&self, notes: &[String]) {
        if self.format.is_data() {
            notes.iter().for_each(|note| say(note));
        }
    }
}

pub fn write(text: &str) -> Result<(), Error> {
    write_while_read(text).map(drop)
}

/// Says whether anyone is still reading. One such as `head` leaves once it has all that it wants.
fn write_while_read(text: &str) -> Result<bool, Error> {
    let mut out = std::io::stdout().lock();
    match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
        Ok(()) => Ok(true),
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(false),
        Err(error) => Err(Error::Failed(format!("cannot write to standard output: {error}"))),
    }
}
