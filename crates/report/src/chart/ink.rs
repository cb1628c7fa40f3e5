//! Colours, and a canvas that is filled from the top down.

use kuva::render::render::{Primitive, Scene, TextAnchor};
use unicode_width::UnicodeWidthStr;

/// They show on white and on near black. The first six are Okabe and Ito's, which stay apart under colour blindness.
pub const COLOURS: [&str; 10] =
    ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#9467bd", "#a0613c", "#9a9a14", "#808080"];
/// The look of a line that is there for comparison.
pub const GREY: usize = 9;
/// They tell lines apart in print, and let one show through another.
const DASHES: [Option<&str>; 5] = [None, Some("8 3"), Some("2 3"), Some("9 3 2 3"), Some("5 5")];

// The page's style sheet knows these three, and swaps them in dark mode.
pub const INK: &str = "#222222";
const PAPER: &str = "#fefefe";
pub const GRID: &str = "#dddddd";

pub const FONT_SIZE: u32 = 13;
pub const LINE_HEIGHT: f64 = 17.0;
/// A generous mean for the fonts in use.
const LETTER_WIDTH: f64 = 7.2;

pub fn colour(look: usize) -> &'static str {
    COLOURS[look % COLOURS.len()]
}

pub fn dashes(look: usize) -> Option<String> {
    DASHES[(look + look / COLOURS.len()) % DASHES.len()].map(str::to_owned)
}

/// A place on a canvas.
pub type Spot = (f64, f64);

pub struct Canvas {
    /// Its height is what has been filled so far.
    pub scene: Scene,
}

impl Canvas {
    pub fn new(width: f64) -> Self {
        let mut scene = Scene::new(width, 4.0).with_background(None);
        scene.text_color = Some(INK.into());
        scene.font_family = Some("Helvetica, Arial, 'Liberation Sans', 'DejaVu Sans', sans-serif".into());
        Self { scene }
    }

    pub fn text(&mut self, (x, y): Spot, words: &str, anchor: TextAnchor, bold: bool) {
        let content = literal(words);
        self.scene.add(Primitive::Text { x, y, content, size: FONT_SIZE, anchor, rotate: None, bold, color: None });
    }

    /// Adds the words below what is there, in as many lines as they need.
    pub fn paragraph(&mut self, left: f64, words: &str, anchor: TextAnchor, bold: bool) {
        let width = self.scene.width - left - 4.0;
        let x = if matches!(anchor, TextAnchor::Middle) { left + width / 2.0 } else { left };
        for line in wrapped(words, if bold { 0.88 * width } else { width }) {
            self.scene.height += LINE_HEIGHT;
            self.text((x, self.scene.height - 4.0), &line, anchor, bold);
        }
    }

    pub fn stroke(&mut self, (x1, y1): Spot, (x2, y2): Spot, look: usize, stroke_width: f64, dashes: Option<String>) {
        self.scene.add(Primitive::Line {
            x1,
            y1,
            x2,
            y2,
            stroke: colour(look).into(),
            stroke_width,
            stroke_dasharray: dashes,
        });
    }

    /// A faint line from a spot across to `right`.
    pub fn rule(&mut self, (x1, y): Spot, right: f64) {
        self.scene.add(Primitive::Line {
            x1,
            y1: y,
            x2: right,
            y2: y,
            stroke: GRID.into(),
            stroke_width: 1.0,
            stroke_dasharray: None,
        });
    }

    pub fn dot(&mut self, (cx, cy): Spot, look: usize, is_hollow: bool) {
        let (r, fill) = if is_hollow { (3.6, PAPER.into()) } else { (2.6, colour(look).into()) };
        let stroke = Some(colour(look).into());
        self.scene.add(Primitive::Circle { cx, cy, r, fill, fill_opacity: None, stroke, stroke_width: Some(1.4) });
    }

    /// Draws another scene with its corner here. Nothing is drawn outside a plot's frame, so clipping is left out.
    pub fn paste(&mut self, (x, y): Spot, scene: Scene) {
        let transform = Some(format!("translate({x},{y})"));
        self.scene.add(Primitive::GroupStart { transform, title: None, extra_attrs: None });
        let is_drawn = |element: &Primitive| !matches!(element, Primitive::ClipStart { .. } | Primitive::ClipEnd);
        self.scene.elements.extend(scene.elements.into_iter().filter(is_drawn));
        self.scene.add(Primitive::GroupEnd);
        self.scene.height = self.scene.height.max(y + scene.height);
    }
}

/// kuva reads what lies between two dollar signs as a formula, and XML has no control characters.
pub fn literal(words: &str) -> String {
    words.replace('$', "\\$").replace(char::is_control, " ")
}

/// Breaks at spaces, and inside a word that is too long for a line.
pub fn wrapped(text: &str, width: f64) -> Vec<String> {
    let room = (width / LETTER_WIDTH) as usize;
    let mut lines: Vec<String> = Vec::new();
    for word in text.split_whitespace() {
        let letters: Vec<_> = word.chars().collect();
        for piece in letters.chunks(room.max(1)).map(String::from_iter) {
            match lines.last_mut() {
                Some(line) if line.width() + 1 + piece.width() <= room => *line += &format!(" {piece}"),
                _ => lines.push(piece),
            }
        }
    }
    lines
}
