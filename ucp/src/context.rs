//! What a program's workers have in common.

use std::sync::Arc;

use rucx_uct::Resources;

use crate::{Resource, Result, Settings};

/// The transports and devices that a set of settings picks on this host. Clones are cheap, and any thread may use one.
#[derive(Clone)]
pub struct Context {
    pub(crate) resources: Arc<Resources>,
}

impl Context {
    /// Looks at the host. Fails if `settings` leave no transport to use.
    pub fn new(settings: Settings) -> Result<Self> {
        rucx_ucs::logging::init();
        Ok(Self { resources: Arc::new(Resources::discover(settings)?) })
    }

    /// Each transport on each of its devices.
    pub fn resources(&self) -> &[Resource] {
        self.resources.list()
    }
}
