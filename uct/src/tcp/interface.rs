//! The network interfaces that TCP may use.

use std::cmp::Reverse;
use std::net::IpAddr;
use std::num::NonZeroU32;

use if_addrs::IfAddr;
use rucx_ucs::settings::{Family, NameList, Settings};

use crate::Address;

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
        let all = if_addrs::get_if_addrs().map_err(|cause| format!("cannot list the network interfaces: {cause}"))?;
        // A link-local IPv6 address means nothing without the peer's own interface number.
        let working =
            |found: &if_addrs::Interface| found.is_oper_up() && !(found.is_link_local() && found.ip().is_ipv6());
        let all: Vec<_> = all.into_iter().filter(working).map(Self::from).collect();
        let rank = |interface: &Self| settings.tcp_af_prio.iter().position(|&family| family == interface.family());
        let allowed = |interface: &&Self| settings.net_devices.allows(&interface.name) && rank(interface).is_some();
        let mut usable: Vec<_> = all.iter().filter(allowed).cloned().collect();

        let mut names: Vec<_> = all.iter().map(|interface| interface.name.as_str()).collect();
        names.sort_unstable();
        names.dedup();
        let on_offer = format!("the interfaces that are up with an address are [{}]", names.join(", "));
        if let NameList::Only(listed) = &settings.net_devices {
            for name in listed.iter().filter(|name| !names.contains(&name.as_str())) {
                log::warn!("UCX_NET_DEVICES names '{name}', which rucx cannot use on this host; {on_offer}");
            }
        }
        if usable.is_empty() {
            let culprit = match &settings.net_devices {
                NameList::Only(listed) => format!("UCX_NET_DEVICES={}", listed.join(",")),
                NameList::Except(listed) => format!("UCX_NET_DEVICES=^{}", listed.join(",")),
                NameList::All => "UCX_NET_DEVICES=all".into(),
            };
            return Err(format!("{culprit} gives no address of a family in UCX_TCP_AF_PRIO; {on_offer}"));
        }
        usable.sort_by_key(|interface| (!interface.ip.is_loopback(), Reverse(interface.speed), rank(interface)));
        usable.truncate(Address::MAX_TCP);
        Ok(usable)
    }

    fn family(&self) -> Family {
        if self.ip.is_ipv4() { Family::Inet } else { Family::Inet6 }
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
