//! Calls that are made many times over.

use std::fmt;

use crate::{Device, Element, Layout, Result, Tensor};

type Calls<'a, D, S> = Box<dyn Fn(&D, &mut S) -> Result<()> + Send + 'a>;

/// A closure that makes calls on the device `D`, and the state `S` that they work on. See [`Device::record`].
pub struct Recording<'a, D: Device, S> {
    device: &'a D,
    calls: Calls<'a, D, S>,
    state: S,
    history: D::History,
    is_graph: bool,
}

impl<'a, D: Device, S> Recording<'a, D, S> {
    pub(super) fn new(device: &'a D, state: S, calls: Calls<'a, D, S>) -> Self {
        Recording { device, calls, state, history: D::History::default(), is_graph: false }
    }

    /// Makes the calls once more, on what their buffers hold now.
    ///
    /// # Errors
    /// The closure's, or if the device fails. [Bad data](crate::DataError) is reported as it is for any call.
    pub fn replay(&mut self) -> Result<()> {
        let Recording { device, calls, state, history, is_graph } = self;
        *is_graph = false;
        *is_graph = device.replay(history, &mut || calls(device, state))?;
        Ok(())
    }

    /// Whether the last replay was one launch of a CUDA graph.
    pub fn is_graph(&self) -> bool {
        self.is_graph
    }

    /// The state, to read results from.
    pub fn state(&self) -> &S {
        &self.state
    }

    /// The state, to change in any way: buffers, extents and host numbers too. The calls are then recorded anew.
    ///
    /// If there is a graph, this waits for the device and drops it. [`write`](Self::write) keeps it.
    pub fn state_mut(&mut self) -> &mut S {
        self.history = D::History::default();
        &mut self.state
    }

    /// As [`Device::write`], to a tensor of the state. The closure must only choose one, and change nothing.
    ///
    /// # Errors
    /// As `Device::write`.
    pub fn write<T: Element, L: Layout>(
        &mut self,
        tensor: impl FnOnce(&mut S) -> &mut Tensor<D, T, L>,
        values: &[T],
    ) -> Result<()> {
        self.device.write(tensor(&mut self.state), values)
    }

    /// Ends the recording, and gives the state back.
    pub fn into_state(self) -> S {
        self.state
    }
}

impl<D: Device, S: fmt::Debug> fmt::Debug for Recording<'_, D, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Recording")
            .field("state", &self.state)
            .field("is_graph", &self.is_graph)
            .finish_non_exhaustive()
    }
}
