//! A fence that one thread makes on behalf of all the others in the process, which then need none.

use std::time::Duration;

use rustix::thread::{MembarrierCommand, membarrier};

/// Far longer than any processor keeps a store to itself. Where the kernel refuses the fence, waiting replaces it.
pub const STORES_SETTLE: Duration = Duration::from_millis(10);

/// The right to make the fence. Getting it takes milliseconds the first time, and nothing after that.
pub struct ProcessFence {
    registered: bool,
}

impl ProcessFence {
    pub fn prepare() -> Self {
        Self { registered: membarrier(MembarrierCommand::RegisterPrivateExpedited).is_ok() }
    }

    /// Returns `false` if the kernel refuses.
    pub fn run(&self) -> bool {
        self.registered && membarrier(MembarrierCommand::PrivateExpedited).is_ok()
    }
}
