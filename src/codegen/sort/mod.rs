//! The arithmetic of sorts: keys' codes, the items that are made of them, and a thread's part of the network.

pub mod coding;
pub mod item;
pub mod network;
