//! The network interfaces that TCP may use.

use std::cmp::Reverse;
use std::net::IpAddr;
use std::num::NonZeroU32;

use if_addrs::IfAddr;
use rucx_ucs::settings::{Family, NameList, Settings};

use crate::Address;
use crate::resources::Survey;

/// One address of one interface.
#[derive(Debug, Clone)]
pub struct Interface {
    pub name: String,
    pub ip: IpAddr,
    pub prefix_len: u8,
    /// In Mbit/s.
    pub speed: Option<NonZeroU32>,
}

impl Interface {
    /// The addresses that the settings allow, best first, or why there is none.
    pub fn usable(settings: &Settings) -> Result<Vec<Self>, String> {
        let all: Vec<_> = addresses()?.into_iter().filter(is_working).map(Self::from).collect();
        let rank = |interface: &Self| family_rank(interface.ip, settings);
        let allowed = |interface: &&Self| settings.net_devices.allows(&interface.name) && rank(interface).is_some();
        let mut usable: Vec<_> = all.iter().filter(allowed).cloned().collect();

        let mut names: Vec<_> = all.iter().map(|interface| interface.name.as_str()).collect();
        names.sort_unstable();
        names.dedup();
        let on_offer = format!("the interfaces that are up with an address are [{}]", names.join(", "));
        if let NameList::Only(listed) = &settings.net_devices {
            for name in listed.iter().filter(|name| !names.iter().any(|up| NameList::stands_for(name, up))) {
                log::warn!("UCX_NET_DEVICES names '{name}', which rucx cannot use on this host; {on_offer}");
            }
        }
        if usable.is_empty() {
            let culprit = format!("UCX_NET_DEVICES={}", settings.net_devices);
            return Err(format!("{culprit} gives no address of a family in UCX_TCP_AF_PRIO; {on_offer}"));
        }
        usable.sort_by_key(|interface| (!interface.ip.is_loopback(), Reverse(interface.speed), rank(interface)));
        usable.truncate(Address::MAX_TCP);
        Ok(usable)
    }

    /// Every interface of the host, with the addresses that the settings allow, or why there is none and the remedy.
    pub fn survey(settings: &Settings) -> Result<Survey, String> {
        let all = addresses()?;
        let verdict = |name: &str| {
            let own = || all.iter().filter(|found| found.name == name);
            let working = || own().filter(|found| is_working(found)).map(if_addrs::Interface::ip);
            let allowed: Vec<_> = working().filter(|&ip| family_rank(ip, settings).is_some()).collect();
            if !settings.net_devices.allows(name) {
                Err(format!("UCX_NET_DEVICES={} leaves it out; change that list to use it", settings.net_devices))
            } else if own().next().is_none() {
                Err("it has no IP address, or only a link-local IPv6 one; bring it up and give it an address".into())
            } else if !own().any(if_addrs::Interface::is_oper_up) {
                Err(format!("it is down; run `ip link set {name} up`, and check its cable"))
            } else if allowed.is_empty() {
                Err("UCX_TCP_AF_PRIO leaves out the family of its addresses; set that to inet,inet6".into())
            } else {
                Ok(allowed)
            }
        };
        let names = all.iter().map(|found| found.name.clone()).chain(link_names());
        Ok(names.map(|name| (name.clone(), verdict(&name))).collect())
    }

    /// Whether `ip` is in this interface's subnet.
    pub fn reaches(&self, ip: IpAddr) -> bool {
        let common_bits = match (self.ip, ip) {
            (IpAddr::V4(ours), IpAddr::V4(theirs)) => (ours.to_bits() ^ theirs.to_bits()).leading_zeros(),
            (IpAddr::V6(ours), IpAddr::V6(theirs)) => (ours.to_bits() ^ theirs.to_bits()).leading_zeros(),
            _ => return false,
        };
        common_bits >= self.prefix_len.into()
    }
}

fn addresses() -> Result<Vec<if_addrs::Interface>, String> {
    if_addrs::get_if_addrs()
        .map_err(|cause| format!("cannot list the network interfaces: {cause}; allow this process netlink sockets"))
}

/// A link-local IPv6 address means nothing without the peer's own interface number.
fn is_working(found: &if_addrs::Interface) -> bool {
    found.is_oper_up() && !(found.is_link_local() && found.ip().is_ipv6())
}

fn family_rank(ip: IpAddr, settings: &Settings) -> Option<usize> {
    let family = if ip.is_ipv4() { Family::Inet } else { Family::Inet6 };
    settings.tcp_af_prio.iter().position(|&listed| listed == family)
}

/// Also the interfaces without an address. Unlike `/sys`, this file follows the process into a network namespace.
fn link_names() -> Vec<String> {
    let table = std::fs::read_to_string("/proc/self/net/dev").unwrap_or_default();
    table.lines().filter_map(|row| Some(row.split_once(':')?.0.trim().to_owned())).collect()
}

impl From<if_addrs::Interface> for Interface {
    fn from(found: if_addrs::Interface) -> Self {
        let prefix_len = match &found.addr {
            IfAddr::V4(address) => address.prefixlen,
            IfAddr::V6(address) => address.prefixlen,
        };
        let stated =
            (!found.is_loopback()).then(|| std::fs::read_to_string(format!("/sys/class/net/{}/speed", found.name)));
        let speed = stated.and_then(|text| text.ok()?.trim().parse().ok());
        Self { ip: found.ip(), name: found.name, prefix_len, speed }
    }
}
