//! Which nodes can hear each other: the partition at the start, and the isolation that a schedule orders.

pub struct Partitions {
    /// Until this time, the nodes below `half` hear nothing from the rest.
    split_until_ms: f64,
    half: usize,
    /// By node. Only nodes of the same group hear each other, and all are in group 0 unless some are isolated.
    groups: Vec<u32>,
    latest_group: u32,
    /// When the present isolation ends. It is 0 if there is none.
    heals_ms: f64,
}

impl Partitions {
    pub fn new(partition_ms: f64, nodes: usize) -> Self {
        Self { split_until_ms: partition_ms, half: nodes / 2, groups: vec![0; nodes], latest_group: 0, heals_ms: 0.0 }
    }

    pub fn isolate(&mut self, nodes: &[usize], heals_ms: f64) {
        self.latest_group += 1;
        for &node in nodes {
            self.groups[node] = self.latest_group;
        }
        self.heals_ms = heals_ms;
    }

    pub fn heal(&mut self) {
        self.groups.fill(0);
        self.heals_ms = 0.0;
    }

    /// Whether any pair of nodes may be cut off at this time.
    #[inline]
    pub fn is_active(&self, time_ms: f64) -> bool {
        time_ms < self.split_until_ms || time_ms < self.heals_ms
    }

    /// Messages that are sent between these two before this time are lost.
    #[inline]
    pub fn cut_until_ms(&self, from: usize, to: usize) -> f64 {
        let split_ms = if (from < self.half) != (to < self.half) { self.split_until_ms } else { 0.0 };
        let isolated_ms = if self.groups[from] != self.groups[to] { self.heals_ms } else { 0.0 };
        split_ms.max(isolated_ms)
    }
}
