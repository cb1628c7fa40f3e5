//! A figure as a file that says by itself what it shows, and as pictures for a page.

use std::path::Path;

use hustings_store::{Error, write_atomically};
use hustings_text::invalid;
use kuva::backend::svg::SvgBackend;
use kuva::render::render::{Primitive, Scene, TextAnchor};
use kuva::{PdfBackend, PngBackend};

use super::ink::Canvas;
use super::{Figure, panel};
use crate::table::Format;

const LONE_PANEL_WIDTH: f64 = 560.0;
const MARGIN: f64 = 10.0;
/// The pixels of a PNG for each unit of the figure: about 300 to the inch.
const PNG_SCALE: f32 = 3.0;

impl Figure {
    /// The whole figure, with its title and caption.
    pub fn svg(&self) -> String {
        svg_of(&self.sheet())
    }

    /// Writes it as SVG, PDF or PNG, or its data as CSV, by the ending of the file's name.
    pub fn save(&self, path: &Path) -> Result<(), Error> {
        let failed = |why: String| Error::Failed(format!("cannot draw {}: {why}", path.display()));
        let bytes = match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("svg") => self.svg().into_bytes(),
            Some("pdf") => PdfBackend::new().render_scene(&self.sheet_in_own_font()).map_err(failed)?,
            Some("png") => png_of(self.sheet_in_own_font()).map_err(failed)?,
            Some("csv") => self.data().render(Format::Csv).into_bytes(),
            _ => {
                return Err(
                    invalid!("{} must end in .svg, .pdf or .png, or in .csv for the data", path.display()).into()
                );
            }
        };
        write_atomically(path, &bytes)
    }

    /// An SVG for each panel, with no background.
    pub(crate) fn panel_svgs(&self) -> Vec<String> {
        self.drawn().map(|(own, scales)| svg_of(&panel::draw(self, own, scales, panel::WIDTH))).collect()
    }

    /// kuva carries this font, so the file is the same on every machine.
    fn sheet_in_own_font(&self) -> Scene {
        Scene { font_family: Some("DejaVu Sans".into()), ..self.sheet() }
    }

    fn sheet(&self) -> Scene {
        let (columns, width) = match self.drawn().count() {
            ..=1 => (1, LONE_PANEL_WIDTH),
            2 | 4 => (2, panel::WIDTH),
            _ => (3, panel::WIDTH),
        };
        let mut canvas = Canvas::new(columns as f64 * (width + MARGIN) + MARGIN);
        canvas.paragraph(MARGIN, &self.title, TextAnchor::Start, true);
        canvas.paragraph(MARGIN, &self.setting, TextAnchor::Start, false);
        let mut top = 0.0;
        for (place, (own, scales)) in self.drawn().enumerate() {
            let column = place % columns;
            if column == 0 {
                top = canvas.scene.height + MARGIN;
            }
            canvas.paste((MARGIN + column as f64 * (width + MARGIN), top), panel::draw(self, own, scales, width));
        }
        canvas.paragraph(MARGIN, &self.caption(), TextAnchor::Start, false);
        canvas.scene.height += MARGIN;
        canvas.scene.with_background(Some("white"))
    }
}

/// kuva scales all of a picture but the lengths of its dashes.
fn png_of(mut scene: Scene) -> Result<Vec<u8>, String> {
    for element in &mut scene.elements {
        let dashes = match element {
            Primitive::Line { stroke_dasharray, .. } | Primitive::PolyLine { stroke_dasharray, .. } => stroke_dasharray,
            Primitive::Path(path) => &mut path.stroke_dasharray,
            _ => continue,
        };
        if let Some(dashes) = dashes {
            let lengths = dashes.split(' ').filter_map(|length| length.parse::<f32>().ok());
            *dashes = lengths.map(|length| (PNG_SCALE * length).to_string()).collect::<Vec<_>>().join(" ");
        }
    }
    PngBackend::new().with_scale(PNG_SCALE).render_scene(&scene)
}

/// A view box lets the picture scale with its page.
fn svg_of(scene: &Scene) -> String {
    let view_box = format!("<svg viewBox=\"0 0 {} {}\" ", scene.width, scene.height);
    SvgBackend::new().render_scene(scene).replacen("<svg ", &view_box, 1)
}
