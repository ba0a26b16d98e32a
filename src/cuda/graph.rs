//! Keeps what a captured call uses alive for as long as its graph can be replayed.

use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;

use cudarc::driver::sys;

use super::driver::Doing;
use super::release::free_later;
use crate::Result;

pub type Resource = Arc<dyn Send + Sync>;

/// The graph that a stream is being captured into.
#[derive(Clone, Copy)]
pub struct Capture(pub sys::CUgraph);

impl Capture {
    /// Hands `resources` to the graph, and to every executable graph made from it.
    pub fn keep(self, resources: Vec<Resource>) -> Result<()> {
        unsafe extern "C" fn release(resources: *mut c_void) {
            // SAFETY: the driver calls this once, with the box that `keep` gave it.
            unsafe { Box::from_raw(resources.cast::<Vec<Resource>>()) }
                .into_iter()
                .for_each(free_later);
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
