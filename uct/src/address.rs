//! A worker's address: who it is, the secret that admits a peer, and where it listens.
//!
//! Packed, it is a [`Preamble`], a [`Body`], any number of [`TcpEntry`]s and a CRC-32. It travels without a length,
//! so the preamble gives one, twice.

use std::fmt;
use std::net::{IpAddr, Ipv6Addr, SocketAddr};
use std::os::unix::fs::MetadataExt;

use rucx_ucs::{Error, Result, Status};
use zerocopy::little_endian::{U16, U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, Unaligned};

pub(crate) const MAGIC: [u8; 4] = *b"rucx";
/// Covers everything that two workers exchange: addresses, handshakes, shared layouts and frames.
pub(crate) const WIRE_VERSION: u8 = 2;

/// Names a worker among all others.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct WorkerId(pub u64);

/// A worker as messages name it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
pub struct Identity {
    id: U64,
    pid: U32,
    host: [u8; 36],
}

impl Identity {
    /// The worker's id.
    pub fn id(&self) -> WorkerId {
        WorkerId(self.id.get())
    }
}

impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let host = self.host.split(|&byte| byte == 0).next().unwrap_or_default();
        write!(f, "{} pid {}", host.escape_ascii(), self.pid)
    }
}

/// Known to those who have been given the address.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
pub struct Secret([u8; 16]);

impl Secret {
    /// Takes the same time wherever the two differ.
    pub fn matches(&self, other: &Self) -> bool {
        u128::from_ne_bytes(self.0) ^ u128::from_ne_bytes(other.0) == 0
    }
}

/// Where abstract sockets and loopback addresses mean the same: one network namespace of one running kernel.
#[derive(Debug, Clone, Copy, PartialEq, Eq, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
pub struct Place {
    boot_id: [u8; 16],
    network: U64,
}

impl Place {
    /// Without `/proc` all places look alike, and peers find out by trying to connect.
    pub fn here() -> Self {
        let boot_id = std::fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
        Self {
            boot_id: u128::from_str_radix(&boot_id.trim().replace('-', ""), 16).unwrap_or(0).to_be_bytes(),
            network: std::fs::metadata("/proc/thread-self/ns/net").map_or(0, |file| file.ino()).into(),
        }
    }

    pub fn same_kernel(&self, other: &Self) -> bool {
        self.boot_id == other.boot_id
    }
}

/// Which peers an address is meant for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    /// Any.
    All,
    /// Those on other hosts.
    NetworkOnly,
}

/// All that a peer needs to connect.
#[derive(Clone)]
pub struct Address {
    pub(crate) identity: Identity,
    pub(crate) secret: Secret,
    pub(crate) place: Place,
    pub(crate) shm: bool,
    pub(crate) tcp: Vec<SocketAddr>,
}

#[derive(FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
struct Preamble {
    magic: [u8; 4],
    version: u8,
    len: U16,
    inverted_len: U16,
}

#[derive(FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
struct Body {
    identity: Identity,
    secret: Secret,
    place: Place,
    shm: u8,
}

#[derive(FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
struct TcpEntry {
    ip: [u8; 16],
    port: U16,
}

impl Address {
    /// The most socket addresses that a worker advertises.
    pub(crate) const MAX_TCP: usize = 32;
    const MIN_LEN: usize = size_of::<Preamble>() + size_of::<Body>() + size_of::<U32>();
    /// The longest packed address.
    pub const MAX_LEN: usize = Self::MIN_LEN + Self::MAX_TCP * size_of::<TcpEntry>();
    /// How many bytes [`Address::packed_len`] needs. UCX's own addresses are longer, too.
    pub const PREAMBLE_LEN: usize = size_of::<Preamble>();

    /// The address of a new worker that listens nowhere yet.
    pub(crate) fn generate(place: Place) -> Result<Self> {
        let random = rucx_ucs::random::<24>()?;
        let (id, secret) = random.split_at(8);
        let mut host = [0; 36];
        host.iter_mut().zip(rustix::system::uname().nodename().to_bytes()).for_each(|(to, from)| *to = *from);
        Ok(Self {
            identity: Identity { id: U64::read_from_bytes(id).expect("8 bytes"), pid: std::process::id().into(), host },
            secret: Secret::read_from_bytes(secret).expect("16 bytes"),
            place,
            shm: false,
            tcp: Vec::new(),
        })
    }

    /// Whose address this is.
    pub fn identity(&self) -> &Identity {
        &self.identity
    }

    /// The address as bytes.
    pub fn pack(&self, reach: Reach) -> Vec<u8> {
        let len = (Self::MIN_LEN + self.tcp.len() * size_of::<TcpEntry>()) as u16;
        let preamble = Preamble { magic: MAGIC, version: WIRE_VERSION, len: len.into(), inverted_len: (!len).into() };
        let shm = (self.shm && reach == Reach::All).into();
        let body = Body { identity: self.identity, secret: self.secret, place: self.place, shm };
        let mut packed = [preamble.as_bytes(), body.as_bytes()].concat();
        for socket in &self.tcp {
            let ip = match socket.ip() {
                IpAddr::V4(ip) => ip.to_ipv6_mapped(),
                IpAddr::V6(ip) => ip,
            };
            packed.extend(TcpEntry { ip: ip.octets(), port: socket.port().into() }.as_bytes());
        }
        packed.extend(crc32fast::hash(&packed).to_le_bytes());
        packed
    }

    /// The length of the packed address that starts with `bytes`.
    pub fn packed_len(bytes: &[u8]) -> Result<usize> {
        let preamble = Preamble::read_from_prefix(bytes).ok().map(|(preamble, _)| preamble);
        let Some(preamble) = preamble.filter(|preamble| preamble.magic == MAGIC) else {
            return Err(Error::new(
                Status::INVALID_ADDR,
                "the peer's worker address was not made by rucx, so the peer probably runs on stock UCX, which rucx \
                 cannot talk to: all ranks must use rucx (start the whole job with `rucx run`)",
            ));
        };
        let len = usize::from(preamble.len.get());
        if preamble.len != !preamble.inverted_len {
            Err(damaged())
        } else if preamble.version != WIRE_VERSION {
            let message = format!(
                "the peer speaks version {} of rucx's protocol and this process speaks version {WIRE_VERSION}: all \
                 ranks must use the same release of rucx",
                preamble.version
            );
            Err(Error::new(Status::INVALID_ADDR, message))
        } else if (Self::MIN_LEN..=Self::MAX_LEN).contains(&len) {
            Ok(len)
        } else {
            Err(damaged())
        }
    }

    /// Reads the address at the start of `bytes`.
    pub fn unpack(bytes: &[u8]) -> Result<Self> {
        let packed = bytes.get(..Self::packed_len(bytes)?).ok_or_else(damaged)?;
        let (content, checksum) = U32::read_from_suffix(packed).map_err(|_| damaged())?;
        if crc32fast::hash(content) != checksum.get() {
            return Err(damaged());
        }
        let (body, entries) = Body::read_from_prefix(&content[Self::PREAMBLE_LEN..]).map_err(|_| damaged())?;
        let entries = <[TcpEntry]>::ref_from_bytes(entries).map_err(|_| damaged())?;
        let socket = |entry: &TcpEntry| SocketAddr::new(Ipv6Addr::from(entry.ip).to_canonical(), entry.port.get());
        Ok(Self {
            identity: body.identity,
            secret: body.secret,
            place: body.place,
            shm: body.shm != 0,
            tcp: entries.iter().map(socket).collect(),
        })
    }
}

fn damaged() -> Error {
    Error::new(
        Status::INVALID_ADDR,
        "the worker address is damaged or cut short: pass on all of the bytes that the peer's worker gave, unchanged",
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sample() -> Address {
        let tcp = ["10.1.2.3:4000", "[fd00::7]:5000"].map(|text| text.parse().unwrap()).into();
        Address { shm: true, tcp, ..Address::generate(Place::here()).unwrap() }
    }

    #[test]
    fn an_address_survives_packing() {
        let address = sample();
        let copy = Address::unpack(&address.pack(Reach::All)).unwrap();
        assert_eq!((copy.identity, copy.place, copy.shm), (address.identity, address.place, true));
        assert_eq!(copy.tcp, address.tcp);
        assert!(copy.secret.matches(&address.secret) && !copy.secret.matches(&sample().secret));
        assert!(!Address::unpack(&address.pack(Reach::NetworkOnly)).unwrap().shm);
    }

    #[test]
    fn every_flipped_bit_and_every_cut_is_refused() {
        let packed = sample().pack(Reach::All);
        for bit in 0..packed.len() * 8 {
            let mut bad = packed.clone();
            bad[bit / 8] ^= 1 << (bit % 8);
            assert!(Address::unpack(&bad).is_err(), "bit {bit}");
            assert!(Address::unpack(&packed[..bit / 8]).is_err(), "{} bytes", bit / 8);
        }
    }
}
