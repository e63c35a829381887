//! Worker addresses. An input is a mode, and then the difference from a real address.
//!
//! An address that parses gets a link, which plans its routes. Nothing here connects a link or ticks a node, so no
//! address is ever dialled.

use std::cell::RefCell;

use rucx_ucs::{Error, Status};
use rucx_uct::{Address, Node, Reach};

use crate::input::change;
use crate::support::{deaf, resources, settings};

const CHECKSUM_LEN: usize = 4;

thread_local! {
    static NODES: RefCell<[Node<()>; 4]> = RefCell::new(
        ["posix,tcp", "posix", "tcp", "self"].map(|tls| Node::new(resources(settings(tls, &[])), false).unwrap()),
    );
}

fn original() -> Vec<u8> {
    NODES.with_borrow(|nodes| nodes[0].address().pack(Reach::All))
}

/// The preamble ends with the length, and its inverse.
fn repair_length(packed: &mut [u8]) {
    let len = packed.len() as u16;
    if let Some(lengths) = packed.get_mut(Address::PREAMBLE_LEN - 4..Address::PREAMBLE_LEN) {
        lengths.copy_from_slice([len, !len].map(u16::to_le_bytes).as_flattened());
    }
}

fn repair_checksum(packed: &mut [u8]) {
    let len = Address::packed_len(packed).unwrap_or(0);
    if let Some((content, checksum)) = packed.get_mut(..len).and_then(<[u8]>::split_last_chunk_mut::<CHECKSUM_LEN>) {
        *checksum = crc32fast::hash(content).to_le_bytes();
    }
}

pub fn run(input: &[u8]) -> bool {
    let Some((mode, changes)) = input.split_first() else { return false };
    let (mut packed, original) = (changes.to_vec(), original());
    change(&mut packed, &original[..original.len() - CHECKSUM_LEN]);
    if mode % 8 < 6 {
        repair_length(&mut packed);
    }
    if mode % 8 < 7 {
        repair_checksum(&mut packed);
    }
    let address = match Address::unpack(&packed) {
        Ok(address) => address,
        Err(error) => {
            assert_eq!(error.status, Status::INVALID_ADDR);
            return false;
        }
    };

    // The C API reads only as far as the preamble says.
    let len = Address::packed_len(&packed[..Address::PREAMBLE_LEN]).unwrap();
    let repacked = address.pack(Reach::All);
    assert_eq!(repacked.len(), len);
    assert_eq!(Address::unpack(&packed[..len]).unwrap().pack(Reach::All), repacked);
    assert_eq!(Address::unpack(&repacked).unwrap().pack(Reach::All), repacked);
    assert!(!address.identity().to_string().contains(char::is_control), "a peer's name can forge a line of the log");

    NODES.with_borrow_mut(|nodes| {
        for node in nodes {
            match node.link_to(address.clone()) {
                Ok(link) => {
                    node.abandon(link, Error::new(Status::CANCELED, "not dialled"), &mut deaf());
                    node.forget(link);
                }
                Err(error) => assert!(error.status.is_error()),
            }
        }
    });
    true
}

/// The node's own address, another worker's at the same place, and that with more sockets.
pub fn seeds() -> Vec<Vec<u8>> {
    const SOCKET_LEN: usize = 18;
    let own = vec![0; 1 + original().len()];
    let mut other = own.clone();
    other[1 + Address::PREAMBLE_LEN] = 1;
    let longer = [&other[..], &[7; 3 * SOCKET_LEN]].concat();
    vec![own, other, longer]
}
