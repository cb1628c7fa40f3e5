//! The format of a checkpoint file: a series of frames, each with its own checksum, so that damage costs only the frames
//! that it hits.
//!
//! A frame is four marker bytes, the payload's length (4 bytes) and its XXH3 hash (8), then the payload: a [`Head`] and a
//! body, in postcard. The last frame counts the others.

use std::ops::Range;

use hustings_stats::Totals;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::format::Format1Totals;
use crate::ranges::Trials;

const MARKER: &[u8; 4] = b"\xf7HUS";
/// The bytes before the payload.
const PREFIX: usize = 16;
/// A file smaller than this may be replaced by its writer, so readers keep it in memory. A larger one is final.
pub const FINAL_BYTES: usize = 1 << 18;

/// One process's turn at a run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Session {
    /// Of hustings.
    pub version: String,
    /// The processor's name.
    pub cpu: String,
    /// The SIMD level.
    pub simd: String,
    /// How many it used.
    pub threads: usize,
    /// As `I/N`, if it ran one.
    pub shard: Option<String>,
    /// In RFC 3339.
    pub started: String,
    /// How long it had run when it last saved.
    pub seconds: f64,
}

/// Whose totals a frame holds.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Label {
    /// A hash of all that their draws depend on.
    pub stream: u64,
    pub trials: Trials,
    /// The time that one thread took over them.
    pub seconds: f64,
}

/// What a frame is. postcard stores a variant by its position, so a new one goes last.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Head {
    Format1Totals(Label),
    /// With a number that tells it from other sessions.
    Session(u64, Session),
    /// With the number of frames before it.
    End(usize),
    Totals(Label),
}

/// A sound frame in a file.
pub struct Frame {
    pub head: Head,
    /// Where the whole frame lies in its file.
    pub span: Range<usize>,
    pub hash: u64,
}

/// The sound frames of a file.
pub struct Contents {
    pub frames: Vec<Frame>,
    /// Whether they are all that it should have.
    pub is_whole: bool,
}

pub fn push_frame(file: &mut Vec<u8>, head: &Head, body: &impl Serialize) {
    let payload = postcard::to_vec(&(head, body)).expect("plain data always serialises");
    file.extend_from_slice(MARKER);
    file.extend_from_slice(&(payload.len() as u32).to_le_bytes());
    file.extend_from_slice(&xxh3_64(&payload).to_le_bytes());
    file.extend_from_slice(&payload);
}

/// The frame at this offset and its body, if a sound one starts there.
fn frame_at(file: &[u8], offset: usize) -> Option<(Frame, &[u8])> {
    let (length, rest) = file[offset..].strip_prefix(MARKER)?.split_first_chunk()?;
    let (hash, rest) = rest.split_first_chunk()?;
    let hash = u64::from_le_bytes(*hash);
    let payload = rest.get(..u32::from_le_bytes(*length) as usize)?;
    if xxh3_64(payload) != hash {
        return None;
    }
    let (head, body) = postcard::take_from_bytes(payload).ok()?;
    Some((Frame { head, span: offset..offset + PREFIX + payload.len(), hash }, body))
}

/// The totals in one frame's bytes, if it is sound.
pub fn totals_in(bytes: &[u8]) -> Option<Totals> {
    let (frame, body) = frame_at(bytes, 0)?;
    match frame.head {
        Head::Totals(_) => postcard::from_bytes(body).ok(),
        Head::Format1Totals(_) => postcard::from_bytes::<Format1Totals>(body).ok().map(Totals::from),
        Head::Session(..) | Head::End(_) => None,
    }
}

/// After damage, it looks for the next frame byte by byte.
pub fn contents_of(file: &[u8]) -> Contents {
    let mut contents = Contents { frames: Vec::new(), is_whole: false };
    let mut offset = 0;
    while offset < file.len() {
        let Some((frame, _)) = frame_at(file, offset) else {
            offset += 1;
            continue;
        };
        offset = frame.span.end;
        match frame.head {
            Head::End(count) => contents.is_whole = count == contents.frames.len(),
            _ => contents.frames.push(frame),
        }
    }
    contents
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_damaged_byte_costs_its_own_frame_and_no_other() {
        let mut file = Vec::new();
        for trials in 1..=3 {
            let label = Label { stream: 7, trials: 0..trials, seconds: 0.5 };
            push_frame(&mut file, &Head::Totals(label), &Totals { trials, ..Totals::default() });
        }
        let end = file.len();
        push_frame(&mut file, &Head::End(3), &());
        let sound = contents_of(&file);
        assert!(sound.is_whole);
        assert_eq!(totals_in(&file[sound.frames[2].span.clone()]).unwrap().trials, 3);
        for byte in 0..file.len() {
            let mut damaged = file.clone();
            damaged[byte] ^= 0x10;
            let found = contents_of(&damaged);
            assert_eq!((found.frames.len(), found.is_whole), (if byte < end { 2 } else { 3 }, false), "{byte}");
        }
    }
}
