pub(crate) mod node;

pub(crate) mod public {}
pub(crate) mod hidden {
    pub use super::node::{BinaryOp, Node};
}
