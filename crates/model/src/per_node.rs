//! A setting that nodes may share or have for themselves.

use std::sync::Arc;

/// One value for all nodes, or one for each.
#[derive(Debug, Clone, PartialEq)]
pub enum PerNode<T> {
    /// From a key.
    Same(T),
    /// From a roster's column, by node.
    Each(Arc<[T]>),
}

impl<T: Default> Default for PerNode<T> {
    fn default() -> Self {
        Self::Same(T::default())
    }
}

impl<T: Copy + PartialEq> PerNode<T> {
    /// A roster's column. Nothing if it is empty, as it is when the roster lacks it.
    pub fn column(values: &[T]) -> Option<Self> {
        (!values.is_empty()).then(|| Self::Each(values.into()))
    }

    /// One node's value.
    #[inline]
    pub fn of(&self, node: usize) -> T {
        match self {
            Self::Same(value) => *value,
            Self::Each(values) => values[node],
        }
    }

    /// The value that all nodes have, if they have the same.
    pub fn common(&self) -> Option<T> {
        match self {
            Self::Same(value) => Some(*value),
            Self::Each(values) => values.iter().all(|value| *value == values[0]).then(|| values[0]),
        }
    }
}
