//! What a lane carries, and who takes it.

use std::ptr::NonNull;

use crate::{LinkId, News};

/// The highest kind that a protocol may use. Lanes keep the rest for themselves.
pub const MAX_KIND: u8 = 0x7f;

/// One unit of transfer. All three parts mean what the protocol above says.
#[derive(Debug, Clone, Copy)]
pub struct Frame<'a> {
    /// Selects the protocol's step.
    pub kind: u8,
    /// A header that costs no more than an empty one would, such as a tag.
    pub word: u64,
    /// On arrival this may be memory that the peer can write, so copy what must be checked.
    pub payload: &'a [u8],
}

/// What a receiver says of a frame that it has taken.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Flow {
    /// Go on.
    More,
    /// Later frames are better left where they are until the next poll, if the lane can do that.
    Enough,
    /// No correct peer sends this. The link ends.
    Invalid,
}

/// Takes the frames of one link.
pub trait Receiver {
    /// A whole frame has arrived.
    fn frame(&mut self, frame: Frame<'_>) -> Flow;

    /// A frame has begun to arrive. Given a place, the lane puts the payload there and calls [`Receiver::landed`]
    /// instead of [`Receiver::frame`].
    fn landing(&mut self, kind: u8, word: u64, len: usize) -> Option<NonNull<u8>>;

    /// The payload for which [`Receiver::landing`] gave a place is complete.
    fn landed(&mut self, kind: u8, word: u64, len: usize) -> Flow;
}

/// Takes what happens on the links of a node, each of which has a state `T`.
///
/// # Safety
/// A place given by [`Receiver::landing`] stays writable for the length asked until the payload has landed or the
/// link has ended.
pub unsafe trait Handler<T> {
    /// The receiver for the frames of `link`.
    fn receiver<'a>(&'a mut self, link: LinkId, state: &'a mut T) -> impl Receiver;

    /// `link` has opened or ended, or has made [`Node::needs_ticks`](crate::Node::needs_ticks) true.
    fn changed(&mut self, link: LinkId, state: &mut T);

    /// Something has happened at a listener, or on a visit to one.
    fn news(&mut self, news: News);
}
