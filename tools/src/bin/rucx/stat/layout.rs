//! What the bits of a worker's tags mean, as far as its `tag_sender_mask` tells.

use rucx_ucp::snapshot::{Bits, Receive, Worker};

/// Open MPI's pml/ucx has, from the lowest bit up, 20 bits of communicator, 20 of source rank and 24 of MPI tag.
/// Its mask also has the sign of the tag, which is set in collectives.
const OPEN_MPI_MASK: u64 = 0x8000_00ff_ffff_ffff;
const FIELD: u64 = (1 << 20) - 1;
const SOURCE_SHIFT: u32 = 20;
const TAG_SHIFT: u32 = 40;

#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    OpenMpi,
    /// With these bits for the sender, which may be none.
    Other(u64),
}

impl Layout {
    pub fn of(worker: &Worker) -> Self {
        if worker.sender_mask.0 == OPEN_MPI_MASK { Self::OpenMpi } else { Self::Other(worker.sender_mask.0) }
    }

    pub fn sender_bits(self) -> u64 {
        match self {
            Self::OpenMpi => (1 << TAG_SHIFT) - 1,
            Self::Other(mask) => mask,
        }
    }

    /// The rank in `MPI_COMM_WORLD` that `receive` waits for, if it is on that communicator.
    pub fn world_rank(self, receive: &Receive) -> Option<u32> {
        (self == Self::OpenMpi && receive.tag.0 & FIELD == 0).then_some((receive.tag.0 >> SOURCE_SHIFT & FIELD) as u32)
    }

    /// A tag in the program's own terms, where those are known.
    pub fn meaning(self, Bits(tag): Bits, Bits(mask): Bits) -> Option<String> {
        let or_any = |shift: u32, value: i64| if mask >> shift & FIELD == 0 { "any".into() } else { value.to_string() };
        (self == Self::OpenMpi).then(|| {
            let source = or_any(SOURCE_SHIFT, (tag >> SOURCE_SHIFT & FIELD) as i64);
            let mpi_tag = or_any(TAG_SHIFT, tag as i64 >> TAG_SHIFT);
            let purpose = if (tag as i64) < 0 { ", in a collective" } else { "" };
            format!("MPI tag {mpi_tag}, source {source}, communicator {}{purpose}", tag & FIELD)
        })
    }

    /// In words, how a message misses a receive. It gives `None` if it is wrong in more than one respect.
    pub fn near_miss(self, differing: u64) -> Option<&'static str> {
        let parts: &[(u64, &str)] = match self {
            Self::OpenMpi => &[
                (u64::MAX << TAG_SHIFT, "the MPI tag differs"),
                (FIELD << SOURCE_SHIFT, "the source differs"),
                (FIELD, "the communicator differs"),
            ],
            Self::Other(0) => &[(u64::MAX, "the tag differs")],
            Self::Other(mask) => &[(!mask, "the sender is right, but the rest differs"), (mask, "the sender differs")],
        };
        match differing {
            0 => Some("it matches, but has not left its sender"),
            _ => parts.iter().find(|(bits, _)| differing & !bits == 0).map(|&(_, words)| words),
        }
    }
}
