//! The buffers that an operation can own.

use std::rc::Rc;
use std::sync::Arc;

use super::Part;

/// Bytes that a [`Sending`](crate::Sending) can own.
///
/// # Safety
/// What [`bytes`](Self::bytes) returns stays valid and unchanged while the value is only moved or leaked.
pub unsafe trait SendBuffer: 'static {
    /// The message.
    fn bytes(&self) -> &[u8];
}

/// Room that a [`Receiving`](crate::Receiving) can own. A `Vec` offers its length, which the receive does not change.
///
/// # Safety
/// What [`room`](Self::room) returns stays valid, and nothing else uses it, while the value is only moved or leaked.
pub unsafe trait ReceiveBuffer: 'static {
    /// Where the message goes.
    fn room(&mut self) -> &mut [u8];
}

macro_rules! send_buffers {
    ($($buffer:ty),*) => {$(
        // SAFETY: the bytes lie outside the value, and nobody can change them while it exists.
        unsafe impl SendBuffer for $buffer {
            #[inline(always)]
            fn bytes(&self) -> &[u8] {
                self.as_ref()
            }
        }
    )*};
}

// Not `Box<[u8]>`: moving a box invalidates the pointers into it. It becomes a `Vec` for free.
send_buffers!(Vec<u8>, String, Rc<[u8]>, Arc<[u8]>, &'static [u8], &'static str);
send_buffers!(Part, Rc<Part>, Arc<Part>);

// SAFETY: the bytes are on the heap, and belong to the vector alone.
unsafe impl ReceiveBuffer for Vec<u8> {
    #[inline(always)]
    fn room(&mut self) -> &mut [u8] {
        self
    }
}

// SAFETY: the bytes are on the heap, and no other part has them.
unsafe impl ReceiveBuffer for Part {
    #[inline(always)]
    fn room(&mut self) -> &mut [u8] {
        self
    }
}
