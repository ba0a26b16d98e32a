//! The emulator behind the mock's calls. Work is done when it is queued, and a method returns CUDA's code for it.

use std::collections::HashMap;
use std::ffi::{CStr, CString};
use std::hash::{DefaultHasher, Hasher};
use std::mem::MaybeUninit;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{LazyLock, Mutex, MutexGuard};

use super::emulator::{self, Failure, Gpu, Launch, Program, UNRESERVED_SHARED_BYTES};
use super::{INVALID_VALUE, STATE, add, misuse, multiprocessors, set};

const OUT_OF_MEMORY: u32 = 2;
const LAUNCH_FAILED: u32 = 719;
/// The host gives pages only as they are touched, so a buffer that is mostly gaps may be this large.
const LARGEST_ALLOCATION: usize = 8 << 30;

/// A module, and its one function.
pub struct Kernel {
    pub program: Program,
    pub reserved_shared_bytes: u32,
    /// Whether it lets the next kernel start early.
    pub leads: bool,
}

pub struct Card {
    gpu: Gpu,
    /// The address on the GPU of each on the host.
    pub pinned: HashMap<usize, u64>,
    /// The description of every error.
    pub complaint: &'static CStr,
}

pub fn card() -> MutexGuard<'static, Card> {
    static CARD: LazyLock<Mutex<Card>> = LazyLock::new(|| {
        let gpu = Gpu::new(multiprocessors(), STATE.seed.load(SeqCst));
        Mutex::new(Card { gpu, pinned: HashMap::new(), complaint: c"mocked" })
    });
    CARD.lock().unwrap()
}

/// Writes out a kernel whose line a message names, and says where.
fn with_text(message: &str, text: &str) -> String {
    let path = std::env::temp_dir().join(format!("tilex-{}.ptx", std::process::id()));
    std::fs::write(&path, text)
        .map_or(message.into(), |()| format!("{message} (see {})", path.display()))
}

impl Card {
    /// It counts as a misuse, so that a test fails even if it expects an error.
    pub fn complain(&mut self, code: u32, message: String) -> u32 {
        eprintln!("{message}");
        self.complaint = Box::leak(CString::new(message).unwrap().into_boxed_c_str());
        misuse(code)
    }

    fn check(&mut self, outcome: Result<(), String>) -> u32 {
        outcome.map_or_else(|message| self.complain(INVALID_VALUE, message), |()| 0)
    }

    pub fn allocate(&mut self, address: &mut u64, len: usize) -> u32 {
        let limit = STATE.allocation_limit.load(SeqCst);
        if len > if limit == 0 { LARGEST_ALLOCATION } else { limit } {
            return OUT_OF_MEMORY;
        }
        let start = self.gpu.global.allocate(len);
        if STATE.dirties_memory.load(SeqCst) != 0 {
            let (bytes, _) = self.gpu.global.find(start, len).expect("it has just been allocated");
            let mut hasher = DefaultHasher::new();
            for word in bytes.overwrite(0, len).chunks_mut(8) {
                hasher.write_u64(start);
                word.copy_from_slice(&hasher.finish().to_le_bytes()[..word.len()]);
            }
        }
        set(address, start) | add(&STATE.buffers, 1)
    }

    pub fn free(&mut self, address: u64) -> u32 {
        let outcome = self.gpu.global.free(address);
        self.check(outcome) | add(&STATE.buffers, -1)
    }

    pub fn pin(&mut self, len: usize) -> *mut u8 {
        let address = self.gpu.global.allocate(len);
        let (bytes, _) = self.gpu.global.find(address, len).expect("it has just been allocated");
        let host = bytes.overwrite(0, len).as_mut_ptr();
        self.pinned.insert(host.addr(), address);
        host
    }

    pub fn unpin(&mut self, host: usize) -> u32 {
        let outcome = self.gpu.global.free(self.pinned.remove(&host).unwrap_or(0));
        self.check(outcome)
    }

    pub fn fill(&mut self, address: u64, len: usize, value: u8) -> u32 {
        let outcome =
            self.gpu.global.find(address, len).map(|(bytes, at)| bytes.fill(at, len, value));
        self.check(outcome)
    }

    pub fn write(&mut self, address: u64, host: &[u8]) -> u32 {
        let found = self.gpu.global.find(address, host.len());
        let outcome =
            found.map(|(bytes, at)| bytes.overwrite(at, host.len()).copy_from_slice(host));
        self.check(outcome)
    }

    pub fn read(&mut self, address: u64, host: &mut [MaybeUninit<u8>]) -> u32 {
        let found = self.gpu.global.find(address, host.len());
        let outcome = found.and_then(|(bytes, at)| bytes.slice(at, host.len())).map(|bytes| {
            host.iter_mut().zip(bytes).for_each(|(place, &byte)| *place = MaybeUninit::new(byte))
        });
        self.check(outcome)
    }

    pub fn load(&mut self, text: &str) -> Result<Box<Kernel>, String> {
        let program = emulator::decode(text, &mut self.gpu.global)
            .map_err(|message| with_text(&message, text))?;
        let leads = text.contains("griddepcontrol.launch_dependents");
        Ok(Box::new(Kernel { program, reserved_shared_bytes: UNRESERVED_SHARED_BYTES, leads }))
    }

    pub fn unload(&mut self, kernel: &Kernel) {
        for &table in &kernel.program.tables {
            self.gpu.global.free(table).expect("only its module frees a table");
        }
    }

    pub fn begin_graph(&mut self) {
        (self.gpu.global.written_by_graph, self.gpu.global.early_loads) = (Some([].into()), 0);
    }

    pub fn end_graph(&mut self) -> u32 {
        self.gpu.global.written_by_graph = None;
        STATE.early_loads.store(self.gpu.global.early_loads, SeqCst);
        0
    }

    /// After a trap, as after a fault on a GPU, all work fails.
    pub fn launch(&mut self, kernel: &Kernel, launch: &Launch, arguments: &[&[u8]]) -> u32 {
        match self.gpu.launch(&kernel.program, launch, arguments) {
            Ok(()) => 0,
            Err(Failure::Refused(message)) => self.complain(INVALID_VALUE, message),
            Err(Failure::Trapped(message)) => {
                STATE.fault.store(LAUNCH_FAILED, SeqCst);
                self.complain(LAUNCH_FAILED, with_text(&message, &kernel.program.text))
            }
        }
    }
}
