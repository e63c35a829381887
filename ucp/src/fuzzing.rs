//! What the fuzz targets need of this crate's insides: the kinds of the frames in their first inputs.

pub use crate::engine::kind::{
    ABORT, ACTIVE, ACTIVE_HEADER, ACTIVE_OFFER, ANSWER, ATOMIC, CLOSED, CONFIRM, DATA, DONE, GET, GET_OFFER, GET_WORD,
    LEAVING, PAUSE, PING, PUT, PUT_OFFER, SHARE_IT, STREAM, STREAM_IT, TAG, TAG_OFFER, THROTTLE, TOO_LATE, WITHDRAW,
};
