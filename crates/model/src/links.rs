//! The links between nodes, under a protocol.

use crate::spelling::fold;
use crate::{Content, Distribution, Invalid, Key, Law, Matrix, Values, invalid, require};

#[derive(Debug, Clone)]
pub struct Links<'a> {
    /// The law of a delay over its link's mean.
    pub jitter: Law,
    /// The mean of every link or, with a matrix, what its entries are multiplied by.
    scale: f64,
    placement: Option<(&'a Matrix, Vec<usize>)>,
}

impl<'a> Links<'a> {
    pub fn of(values: &'a Values) -> Result<Self, Invalid> {
        let jitter = match values.samples(Key::LinkSamples) {
            Some(samples) => Law::empirical(samples, 1.0),
            None => Law::new(
                Distribution::of(values, Key::LinkDistribution),
                1.0,
                values.real(Key::LinkSigmaRatio),
                values.real(Key::LinkShape),
            ),
        };
        let matrix = [(Key::RttMatrix, 0.5), (Key::DelayMatrix, 1.0)]
            .into_iter()
            .find_map(|(key, scale)| Some((values.file(key)?, scale)));
        match matrix.map(|(input, scale)| (&input.content, &input.file_name, scale)) {
            Some((Content::Matrix(matrix), file, scale)) => {
                let regions = place(matrix, values).map_err(|error| error.at(file))?;
                Ok(Self { jitter, scale, placement: Some((matrix, regions)) })
            }
            _ => Ok(Self { jitter, scale: values.real(Key::LinkMeanMs), placement: None }),
        }
    }

    #[inline]
    pub fn mean_ms(&self, from: usize, to: usize) -> f64 {
        self.placement
            .as_ref()
            .map_or(self.scale, |(matrix, regions)| self.scale * matrix.at(regions[from], regions[to]))
    }

    /// The mean that all links share, unless a matrix sets them.
    pub fn common_mean_ms(&self) -> Option<f64> {
        self.placement.is_none().then_some(self.scale)
    }

    /// The mean of the slowest link in use.
    pub fn longest_mean_ms(&self) -> f64 {
        let Some((matrix, regions)) = &self.placement else { return self.scale };
        let longest = routes_in_use(matrix, regions).map(|(from, to)| matrix.at(from, to)).fold(0.0, f64::max);
        self.scale * longest
    }

    /// Whether a matrix gives some link in use no delay at all.
    pub fn has_instant_link(&self) -> bool {
        let Some((matrix, regions)) = &self.placement else { return false };
        routes_in_use(matrix, regions).any(|(from, to)| matrix.at(from, to) == 0.0)
    }

    /// Each node's region, if a matrix sets the links.
    pub fn regions(&self) -> Option<Vec<&'a str>> {
        self.placement
            .as_ref()
            .map(|(matrix, regions)| regions.iter().map(|region| matrix.labels[*region].as_str()).collect())
    }
}

/// Each node's row of the matrix, once the links in use are known to have a delay.
fn place(matrix: &Matrix, values: &Values) -> Result<Vec<usize>, Invalid> {
    let size = matrix.labels.len();
    let regions: Vec<_> = match values.roster().filter(|roster| !roster.regions.is_empty()) {
        Some(roster) => {
            let labels: Vec<_> = matrix.labels.iter().map(|label| fold(label)).collect();
            roster.regions.iter().map(|region| find(matrix, &labels, region)).collect::<Result<_, _>>()?
        }
        None => (0..values.count(Key::Nodes) as usize).map(|node| node % size).collect(),
    };
    for (from, to) in routes_in_use(matrix, &regions) {
        let ms = matrix.at(from, to);
        let start = &matrix.labels[from];
        let end = &matrix.labels[to];
        require!(!ms.is_nan(), "there is no delay from `{start}` to `{end}`; fill it in, or place the nodes elsewhere");
        require!(
            ms > 0.0 || from == to,
            "the delay from `{start}` to `{end}` is zero; measure it, or place the nodes elsewhere"
        );
    }
    Ok(regions)
}

/// The pairs of regions that some message travels between, given each node's region.
fn routes_in_use(matrix: &Matrix, regions: &[usize]) -> impl Iterator<Item = (usize, usize)> + use<> {
    let mut nodes_in = vec![0; matrix.labels.len()];
    for &region in regions {
        nodes_in[region] += 1;
    }
    let used: Vec<_> = (0..nodes_in.len()).filter(|region| nodes_in[*region] > 0).collect();
    let mut routes = Vec::new();
    for &from in &used {
        for &to in &used {
            if from != to || nodes_in[from] > 1 {
                routes.push((from, to));
            }
        }
    }
    routes.into_iter()
}

/// A region is named by its whole label, or by a word of it such as `eu-west-1`.
fn find(matrix: &Matrix, labels: &[String], region: &str) -> Result<usize, Invalid> {
    let wanted = fold(region);
    if let Some(row) = labels.iter().position(|label| *label == wanted) {
        return Ok(row);
    }
    let has_word = |label: &str| {
        label
            .split(['(', ')', ','])
            .flat_map(|part| part.split_whitespace().chain([part]))
            .any(|word| fold(word) == wanted)
    };
    let rows: Vec<_> = (0..labels.len()).filter(|row| has_word(&matrix.labels[*row])).collect();
    match rows[..] {
        [row] => Ok(row),
        [first, second, ..] => Err(invalid!(
            "region `{region}` fits both `{}` and `{}`; give the whole label",
            matrix.labels[first],
            matrix.labels[second]
        )),
        [] => crate::spelling::choose("region", region, matrix.labels.iter().zip(0..)),
    }
}
