//! How long a message takes between two nodes: its link's mean, times a random factor.

use std::sync::Arc;

use crate::law::{Distribution, Law, Samples};

/// The law of each link's delay.
#[derive(Debug, Clone, Default)]
pub struct Links {
    /// The family of the law.
    pub distribution: Distribution,
    /// The values of an empirical one.
    pub samples: Option<Arc<Samples>>,
    /// Its sigma over its mean, where the family has a sigma.
    pub sigma_ratio: f64,
    /// Its shape, if it is a Weibull law.
    pub shape: f64,
    /// Its mean.
    pub means: LinkMeans,
}

/// The mean delay of each link.
#[derive(Debug, Clone)]
pub enum LinkMeans {
    /// The same for all, in ms.
    Common(f64),
    /// By the regions of its two ends.
    ByRegion {
        /// Times between the regions.
        matrix: Arc<Matrix>,
        /// What they are multiplied by: ½ if they are round trips.
        scale: f64,
        /// By node: its row of the matrix.
        regions: Arc<[usize]>,
    },
}

impl Default for LinkMeans {
    fn default() -> Self {
        Self::Common(0.0)
    }
}

/// Times between regions.
#[derive(Debug, Clone, PartialEq)]
pub struct Matrix {
    /// The regions' names.
    pub labels: Vec<String>,
    /// Row by row, from a region to each region. NaN marks a gap.
    pub ms: Vec<f64>,
}

impl Matrix {
    /// The time from one region to another.
    #[inline]
    pub fn at(&self, from: usize, to: usize) -> f64 {
        self.ms[from * self.labels.len() + to]
    }

    /// The pairs of regions that some message travels between, given each node's region.
    pub fn routes_in_use(&self, regions: &[usize]) -> Vec<(usize, usize)> {
        let mut nodes_in = vec![0; self.labels.len()];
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
        routes
    }
}

impl Links {
    /// The law of a delay over its link's mean.
    pub fn jitter(&self) -> Law {
        match &self.samples {
            Some(samples) => Law::empirical(samples, 1.0),
            None => Law::new(self.distribution, 1.0, self.sigma_ratio, self.shape),
        }
    }

    /// The mean delay from one node to another.
    #[inline]
    pub fn mean_ms(&self, from: usize, to: usize) -> f64 {
        match &self.means {
            LinkMeans::Common(mean_ms) => *mean_ms,
            LinkMeans::ByRegion { matrix, scale, regions } => scale * matrix.at(regions[from], regions[to]),
        }
    }

    /// The mean that all links share, unless a matrix sets them.
    pub fn common_mean_ms(&self) -> Option<f64> {
        match self.means {
            LinkMeans::Common(mean_ms) => Some(mean_ms),
            LinkMeans::ByRegion { .. } => None,
        }
    }

    /// The mean of each kind of link in use.
    pub fn means_in_use(&self) -> Vec<f64> {
        match &self.means {
            LinkMeans::Common(mean_ms) => vec![*mean_ms],
            LinkMeans::ByRegion { matrix, scale, regions } => {
                matrix.routes_in_use(regions).into_iter().map(|(from, to)| scale * matrix.at(from, to)).collect()
            }
        }
    }
}
