//! Sleeping until a worker has work.

use std::sync::Arc;

use rucx_uct::Alarm;

use super::Worker;
use crate::{Error, Result, Status};

impl Worker {
    /// What to sleep on, and to wake the worker with. Any thread may use it, without [`Worker::serialized`].
    pub fn alarm(&self) -> Result<&Arc<Alarm>> {
        self.alarm
            .as_ref()
            .ok_or_else(|| Error::new(Status::INVALID_PARAM, "this worker cannot sleep; ask for UCP_FEATURE_WAKEUP"))
    }

    /// Prepares to sleep on the [alarm](Self::alarm). If this returns `false`, there is work: make progress first.
    pub fn arm(&self) -> bool {
        self.engine().arm()
    }

    /// Returns when there is work for [`Worker::progress`], or the alarm has been signalled. It serializes itself.
    pub fn sleep(&self) -> Result<()> {
        let alarm = self.alarm()?;
        if self.serialized(|| self.arm()) {
            alarm.wait().map_err(|cause| Error::os("sleep on a worker", cause))
        } else {
            Ok(())
        }
    }
}
