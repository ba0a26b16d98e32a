//! Keeps what a captured call uses alive for as long as its graph can be replayed.

use std::ffi::c_void;
use std::ptr;
use std::sync::{Arc, Mutex};

use cudarc::driver::sys;

use super::driver::Doing;
use super::queue::lock;
use crate::Result;

pub type Resource = Arc<dyn Send + Sync>;

/// What could not be freed when it was let go: a graph's callback may not call the driver, and a captured stream cannot free.
static RELEASED: Mutex<Vec<Resource>> = Mutex::new(Vec::new());

/// The graph that a stream is being captured into.
#[derive(Clone, Copy)]
pub struct Capture(pub sys::CUgraph);

impl Capture {
    /// Hands `resources` to the graph, and to every executable graph made from it.
    pub fn keep(self, resources: Vec<Resource>) -> Result<()> {
        unsafe extern "C" fn release(resources: *mut c_void) {
            // SAFETY: the driver calls this once, with the box that `keep` gave it.
            lock(&RELEASED).extend(*unsafe { Box::from_raw(resources.cast::<Vec<Resource>>()) });
        }
        let no_destructor_sync = sys::CUuserObject_flags::CU_USER_OBJECT_NO_DESTRUCTOR_SYNC as u32;
        let (mut object, resources) = (ptr::null_mut(), Box::into_raw(Box::new(resources)));
        // SAFETY: the object owns the box once it exists, and our one reference to it is released once.
        unsafe {
            sys::cuUserObjectCreate(
                &mut object,
                resources.cast(),
                Some(release),
                1,
                no_destructor_sync,
            )
            .doing("tie a kernel to the graph")
            .inspect_err(|_| release(resources.cast()))?;
            let retained = sys::cuGraphRetainUserObject(self.0, object, 1, 0)
                .doing("tie a kernel to the graph");
            sys::cuUserObjectRelease(object, 1);
            retained
        }
    }
}

pub fn free_later(resource: Resource) {
    lock(&RELEASED).push(resource);
}

/// Frees what is waiting to be. Freeing takes a turn, so the caller must not hold one.
pub fn free_released() {
    let released = std::mem::take(&mut *lock(&RELEASED));
    drop(released);
}
