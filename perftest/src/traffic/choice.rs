//! Picks the traffic for a test's parameters.

use anyhow::Result;
use rucx_ucp::{Part, Pieces};

use super::api::Counted;
use super::away::WhileAway;
use super::buffers::{Message, Room};
use super::{Kind, Link, Traffic, active, atomic, get, put, stream, tag};
use crate::params::{Layout, Params};
use crate::pattern::Rounds;

pub fn prepare<'a>(link: &'a Link, params: &Params) -> Result<Box<dyn Rounds + 'a>> {
    match params.layouts {
        [Layout::Contig, Layout::Contig] => prepare_with::<Counted<[u8]>, Vec<u8>>(link, params),
        [Layout::Contig, Layout::Iov] => prepare_with::<Counted<[u8]>, Pieces<Part>>(link, params),
        [Layout::Iov, Layout::Contig] => prepare_with::<Pieces<Counted<Part>>, Vec<u8>>(link, params),
        [Layout::Iov, Layout::Iov] => prepare_with::<Pieces<Counted<Part>>, Pieces<Part>>(link, params),
    }
}

fn prepare_with<'a, M: Message, R: Room>(link: &'a Link, params: &Params) -> Result<Box<dyn Rounds + 'a>> {
    Ok(match params.test.kind {
        Kind::Tag => Box::new(tag::Tagged::<M, R, false>::new(link, params)),
        Kind::TagSync => Box::new(tag::Tagged::<M, R, true>::new(link, params)),
        Kind::Put => one_sided(link, params, put::Puts::<M>::new(link, params)?)?,
        Kind::Get => one_sided(link, params, get::Gets::<R>::new(link, params)?)?,
        Kind::Stream => Box::new(stream::Streamed::<M, R>::new(link, params)),
        Kind::Active => Box::new(active::Active::<M, R>::new(link, params)),
        Kind::Add | Kind::FetchAndAdd | Kind::Swap | Kind::CompareAndSwap => match params.size() {
            4 => one_sided(link, params, atomic::Atomics::<u32>::new(link, params)?)?,
            _ => one_sided(link, params, atomic::Atomics::<u64>::new(link, params)?)?,
        },
    })
}

fn one_sided<'a>(link: &'a Link, params: &Params, traffic: impl Traffic + 'a) -> Result<Box<dyn Rounds + 'a>> {
    Ok(match params.target_is_away && traffic.has_passive_target() {
        true => Box::new(WhileAway::new(link, traffic)?),
        false => Box::new(traffic),
    })
}
