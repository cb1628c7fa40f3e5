//! Results, on standard output.

use std::io::{ErrorKind, Write};
use std::ops::ControlFlow;

use hustings_report::{Format, Printer, Query, Table};
use hustings_store::{Error, Results};

use super::console::say;

/// Prints the table as it is read, so that a long one needs little memory.
pub fn show(results: &Results, query: &Query, format: Format) -> Result<(), Error> {
    let mut printer = Printer::new(format);
    let mut notes = Vec::new();
    let mut written = Ok(true);
    hustings_report::show_in_parts(results, query, format, &mut |part| {
        written = write_while_read(&printer.part(&part));
        notes = part.notes;
        if matches!(written, Ok(true)) { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    })?;
    written?;
    say_notes(&notes, format);
    write(&printer.end())
}

pub fn print(table: &Table, format: Format) -> Result<(), Error> {
    say_notes(&table.notes, format);
    write(&table.render(format))
}

/// A format for programs has no room for notes, so they go to standard error.
fn say_notes(notes: &[String], format: Format) {
    if format.is_data() {
        notes.iter().for_each(|note| say(note));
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
