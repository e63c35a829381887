//! What this host offers under the user's settings. A context finds it once, and its workers share it.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::num::NonZeroU32;
use std::time::Duration;

use rucx_ucs::settings::Settings;
use rucx_ucs::{Error, Result, Status};

use crate::address::Place;
use crate::tcp::Interface;

/// For each network interface, the addresses that TCP may use, or else "cause; remedy".
pub type Survey = BTreeMap<String, Result<Vec<IpAddr>, String>>;

/// One transport on one device.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Resource {
    /// `self`, `shm` or `tcp`.
    pub transport: &'static str,
    /// A network interface, or `memory`.
    pub device: String,
    /// In Mbit/s, for a network interface that states it.
    speed: Option<NonZeroU32>,
}

impl Resource {
    /// Roughly how long a message of `len` bytes takes. It ranks transports and sizes, and is no measurement.
    pub fn nominal_time(&self, len: usize) -> Duration {
        let (latency, megabits) = if self.transport == "tcp" { (10e-6, 10_000) } else { (100e-9, 100_000) };
        Duration::from_secs_f64(latency + len as f64 * 8e-6 / f64::from(self.speed.map_or(megabits, NonZeroU32::get)))
    }
}

/// See the [module](self).
pub struct Resources {
    /// The settings that chose them.
    pub settings: Settings,
    pub(crate) place: Place,
    pub(crate) interfaces: Vec<Interface>,
    /// Why TCP is not on offer, if it is not.
    pub(crate) no_tcp: Option<String>,
    list: Vec<Resource>,
}

impl Resources {
    /// Looks at the host. Fails if the settings leave no transport to use.
    pub fn discover(settings: Settings) -> Result<Self> {
        let transports = settings.tls.transports();
        let found = match transports.tcp {
            true => Interface::usable(&settings),
            false => Err(format!("UCX_TLS={} leaves it out", settings.tls)),
        };
        let (interfaces, no_tcp) = found.map_or_else(|why| (Vec::new(), Some(why)), |list| (list, None));
        if let Some(why) = no_tcp.as_ref().filter(|_| !transports.shm && !settings.tls.allows_self()) {
            let message = format!(
                "UCX_TLS={} leaves no usable transport; tcp: {why}; for a job on one host, UCX_TLS=sm,self would work",
                settings.tls
            );
            return Err(Error::new(Status::NO_DEVICE, message));
        }

        let resource = |transport, device: &str| Resource { transport, device: device.into(), speed: None };
        let mut list = vec![resource("self", "memory")];
        list.extend(transports.shm.then(|| resource("shm", "memory")));
        for interface in &interfaces {
            if list.iter().all(|listed| listed.device != interface.name) {
                list.push(Resource { speed: interface.speed, ..resource("tcp", &interface.name) });
            }
        }
        Ok(Self { settings, place: Place::here(), interfaces, no_tcp, list })
    }

    /// What TCP would make of each network interface, were it in `UCX_TLS`. Nothing is logged.
    pub fn survey_interfaces(settings: &Settings) -> Result<Survey, String> {
        Interface::survey(settings)
    }

    /// Each transport on each of its devices.
    pub fn list(&self) -> &[Resource] {
        &self.list
    }

    /// The place in [`Resources::list`] of `transport` on `device`, or else on its first device.
    pub(crate) fn position(&self, transport: &str, device: Option<&str>) -> usize {
        let listed = || self.list.iter().enumerate().filter(|(_, resource)| resource.transport == transport);
        let exact = listed().find(|(_, resource)| Some(resource.device.as_str()) == device);
        exact.or_else(|| listed().next()).expect("only listed transports are used").0
    }
}
