//! Picks the traffic for a test's parameters.

use anyhow::Result;
use rucx_ucp::Pieces;

use super::api::Bytes;
use super::buffers::{Message, Room};
use super::{Kind, Link, active, atomic, get, put, stream, tag};
use crate::params::{Layout, Params};
use crate::pattern::Rounds;

pub fn prepare<'a>(link: &'a Link, params: &Params) -> Result<Box<dyn Rounds + 'a>> {
    match params.layouts {
        [Layout::Contig, Layout::Contig] => prepare_with::<Bytes, Vec<u8>>(link, params),
        [Layout::Contig, Layout::Iov] => prepare_with::<Bytes, Pieces<Vec<u8>>>(link, params),
        [Layout::Iov, Layout::Contig] => prepare_with::<Pieces<Bytes>, Vec<u8>>(link, params),
        [Layout::Iov, Layout::Iov] => prepare_with::<Pieces<Bytes>, Pieces<Vec<u8>>>(link, params),
    }
}

fn prepare_with<'a, M: Message, R: Room>(link: &'a Link, params: &Params) -> Result<Box<dyn Rounds + 'a>> {
    Ok(match params.test.kind {
        Kind::Tag => Box::new(tag::Tagged::<M, R, false>::new(link, params)),
        Kind::TagSync => Box::new(tag::Tagged::<M, R, true>::new(link, params)),
        Kind::Put => Box::new(put::Puts::<M>::new(link, params)?),
        Kind::Get => Box::new(get::Gets::<R>::new(link, params)?),
        Kind::Stream => Box::new(stream::Streamed::<M, R>::new(link, params)),
        Kind::Active => Box::new(active::Active::<M, R>::new(link, params)),
        Kind::Add | Kind::FetchAndAdd | Kind::Swap | Kind::CompareAndSwap => match params.size() {
            4 => Box::new(atomic::Atomics::<u32>::new(link, params)?),
            _ => Box::new(atomic::Atomics::<u64>::new(link, params)?),
        },
    })
}
