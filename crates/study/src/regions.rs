//! Puts each node in a region of a matrix of delays.

use std::sync::Arc;

use hustings_model::{LinkMeans, Matrix};
use hustings_text::spelling::{choose, fold};
use hustings_text::{Invalid, invalid, require};

/// The links of nodes in the `named` regions or, if none are named, of nodes dealt over all the regions in turn.
pub fn place(matrix: &Arc<Matrix>, scale: f64, named: &[String], nodes: usize) -> Result<LinkMeans, Invalid> {
    let regions: Arc<[usize]> = if named.is_empty() {
        (0..nodes).map(|node| node % matrix.labels.len()).collect()
    } else {
        let folded: Vec<_> = matrix.labels.iter().map(|label| fold(label)).collect();
        named.iter().map(|region| find(region, &matrix.labels, &folded)).collect::<Result<_, _>>()?
    };
    for (from, to) in matrix.routes_in_use(&regions) {
        let ms = matrix.at(from, to);
        let start = &matrix.labels[from];
        let end = &matrix.labels[to];
        require!(!ms.is_nan(), "there is no delay from `{start}` to `{end}`; fill it in, or place the nodes elsewhere");
        require!(
            ms > 0.0 || from == to,
            "the delay from `{start}` to `{end}` is zero; measure it, or place the nodes elsewhere"
        );
    }
    Ok(LinkMeans::ByRegion { matrix: matrix.clone(), scale, regions })
}

/// A region is named by its whole label, or by a word of it such as `eu-west-1`.
fn find(region: &str, labels: &[String], folded_labels: &[String]) -> Result<usize, Invalid> {
    let wanted = fold(region);
    if let Some(row) = folded_labels.iter().position(|label| *label == wanted) {
        return Ok(row);
    }
    let has_word = |label: &str| {
        let mut words = label.split(['(', ')', ',']).flat_map(|part| part.split_whitespace().chain([part]));
        words.any(|word| fold(word) == wanted)
    };
    let rows: Vec<_> = (0..labels.len()).filter(|row| has_word(&labels[*row])).collect();
    match rows[..] {
        [row] => Ok(row),
        [first, second, ..] => Err(invalid!(
            "region `{region}` fits both `{}` and `{}`; give the whole label",
            labels[first],
            labels[second]
        )),
        [] => choose("region", region, labels.iter().zip(0..)),
    }
}
