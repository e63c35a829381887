//! Datatypes: what a buffer, a count and a `ucp_datatype_t` mean together.

use std::ffi::c_void;
use std::ptr::{self, NonNull};

use rucx_ucp::raw::{Iov, Pack, Sink, Source, Unpack};
use rucx_ucp::{Error, Result, Status};

use super::{invalid, status_of};
use crate::abi::*;

const BYTES: ucp_datatype_t = 1 << UCP_DATATYPE_SHIFT | UCP_DATATYPE_CONTIG;

/// What a generic `ucp_datatype_t` points to. The alignment leaves room for the class in the low bits.
#[derive(Clone, Copy)]
#[repr(align(8))]
struct Generic {
    ops: ucp_generic_dt_ops_t,
    context: *mut c_void,
}

/// One operation on a generic datatype. It has its own copy of the table, since the datatype may be destroyed first.
struct Started {
    ops: ucp_generic_dt_ops_t,
    state: *mut c_void,
    size: usize,
}

impl Started {
    /// # Safety
    /// `state` is what one of the table's start functions has returned.
    unsafe fn new(ops: ucp_generic_dt_ops_t, state: *mut c_void) -> Result<Box<Self>> {
        let mut started = Box::new(Self { ops, state, size: 0 });
        // SAFETY: the caller's promise.
        started.size = unsafe { ops.packed_size.ok_or_else(|| lacks("packed_size"))?(state) };
        isize::try_from(started.size).map(|_| started).map_err(|_| too_long())
    }
}

impl Pack for Started {
    fn size(&self) -> usize {
        self.size
    }

    fn pack(&mut self, offset: usize, to: &mut [u8]) -> usize {
        // SAFETY: the state is live, and the room is as long as we say.
        self.ops.pack.map_or(0, |pack| unsafe { pack(self.state, offset, to.as_mut_ptr().cast(), to.len()) })
    }
}

impl Unpack for Started {
    fn size(&self) -> usize {
        self.size
    }

    fn unpack(&mut self, offset: usize, from: &[u8]) -> Status {
        // SAFETY: the state is live, and the piece is as long as we say.
        self.ops.unpack.map_or(Status::INVALID_PARAM, |unpack| unsafe {
            unpack(self.state, offset, from.as_ptr().cast(), from.len())
        })
    }
}

impl Drop for Started {
    fn drop(&mut self) {
        // SAFETY: the state is live, and this is its last use.
        self.ops.finish.inspect(|finish| unsafe { finish(self.state) });
    }
}

fn lacks(function: &str) -> Error {
    invalid(format!("the generic datatype has no {function} function"))
}

fn too_long() -> Error {
    invalid("a buffer is null but not empty, or its length is beyond the address space; check its count and datatype")
}

/// A buffer as a C call gives it.
#[derive(Clone, Copy)]
pub struct Buffer {
    pub start: *mut c_void,
    pub count: usize,
    pub datatype: ucp_datatype_t,
}

impl Buffer {
    #[inline(always)]
    pub fn bytes(start: *const c_void, count: usize) -> Self {
        Self { start: start.cast_mut(), count, datatype: BYTES }
    }

    /// # Safety
    /// `param` follows UCX's rules.
    #[inline(always)]
    pub unsafe fn with_param(start: *const c_void, count: usize, param: *const ucp_request_param_t) -> Self {
        // SAFETY: the caller's promise.
        let datatype = unsafe { field!(param.datatype if (*param).op_attr_mask, UCP_OP_ATTR_FIELD_DATATYPE) };
        Self { start: start.cast_mut(), count, datatype: datatype.unwrap_or(BYTES) }
    }

    /// The bytes, if the datatype is contiguous and the buffer makes sense.
    #[inline(always)]
    pub fn contiguous(self) -> Option<NonNull<[u8]>> {
        match self.datatype {
            BYTES => run(self.start, self.count),
            other if other & UCP_DATATYPE_CLASS_MASK == UCP_DATATYPE_CONTIG => {
                run(self.start, self.count.checked_mul((other >> UCP_DATATYPE_SHIFT) as usize)?)
            }
            _ => None,
        }
    }

    /// # Safety
    /// UCX's rules.
    unsafe fn iov(self) -> Result<Iov> {
        let list = run(self.start, self.count.saturating_mul(size_of::<ucp_dt_iov_t>())).ok_or_else(too_long)?;
        // SAFETY: the caller's promise.
        let entry = |index| unsafe { list.cast::<ucp_dt_iov_t>().add(index).read() };
        let runs = (0..self.count).map(entry).map(|entry| run(entry.buffer, entry.length));
        // SAFETY: the caller's promise.
        runs.clone()
            .all(|run| run.is_some())
            .then(|| unsafe { Iov::new(runs.flatten()) })
            .flatten()
            .ok_or_else(too_long)
    }

    /// # Safety
    /// UCX's rules.
    unsafe fn generic(self) -> Result<Generic> {
        match self.datatype & UCP_DATATYPE_CLASS_MASK {
            // SAFETY: the caller's promise.
            UCP_DATATYPE_GENERIC => Ok(unsafe { *generic_pointer(self.datatype) }),
            UCP_DATATYPE_CONTIG => Err(too_long()),
            _ => Err(invalid(format!("the datatype {:#x} is not contiguous, iov or generic", self.datatype))),
        }
    }

    /// # Safety
    /// UCX's rules.
    pub unsafe fn source(self) -> Result<Source> {
        // SAFETY: the caller's promise.
        unsafe {
            if let Some(bytes) = self.contiguous() {
                return Ok(Source::Bytes(bytes));
            } else if self.datatype == UCP_DATATYPE_IOV {
                return self.iov().map(Iov::into_source);
            }
            let Generic { ops, context } = self.generic()?;
            let state = ops.start_pack.ok_or_else(|| lacks("start_pack"))?(context, self.start, self.count);
            Ok(Source::Pieces(Started::new(ops, state)?))
        }
    }

    /// # Safety
    /// UCX's rules.
    pub unsafe fn sink(self) -> Result<Sink> {
        // SAFETY: the caller's promise.
        unsafe {
            if let Some(bytes) = self.contiguous() {
                return Ok(Sink::Bytes(bytes));
            } else if self.datatype == UCP_DATATYPE_IOV {
                return self.iov().map(Iov::into_sink);
            }
            let Generic { ops, context } = self.generic()?;
            let state = ops.start_unpack.ok_or_else(|| lacks("start_unpack"))?(context, self.start, self.count);
            Ok(Sink::Pieces(Started::new(ops, state)?))
        }
    }
}

/// `len` bytes at `start`, unless no buffer could be so.
#[inline(always)]
pub fn run(start: *mut c_void, len: usize) -> Option<NonNull<[u8]>> {
    let start = NonNull::new(start.cast()).or((len == 0).then(NonNull::dangling))?;
    isize::try_from(len).is_ok().then(|| NonNull::slice_from_raw_parts(start, len))
}

fn generic_pointer(datatype: ucp_datatype_t) -> *mut Generic {
    ptr::with_exposed_provenance_mut((datatype & !UCP_DATATYPE_CLASS_MASK) as usize)
}

/// Creates a generic datatype from a copy of `ops`.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_dt_create_generic(
    ops: *const ucp_generic_dt_ops_t,
    context: *mut c_void,
    datatype_p: *mut ucp_datatype_t,
) -> ucs_status_t {
    // SAFETY: the caller's promise.
    unsafe {
        let generic = Box::into_raw(Box::new(Generic { ops: *ops, context }));
        datatype_p.write(generic.expose_provenance() as ucp_datatype_t | UCP_DATATYPE_GENERIC);
    }
    Status::OK
}

/// Frees a datatype of any class.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_dt_destroy(datatype: ucp_datatype_t) {
    if datatype & UCP_DATATYPE_CLASS_MASK == UCP_DATATYPE_GENERIC {
        // SAFETY: `ucp_dt_create_generic` made the box.
        drop(unsafe { Box::from_raw(generic_pointer(datatype)) });
    }
}

/// Works out the packed size of a buffer.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_dt_query(datatype: ucp_datatype_t, attr: *mut ucp_datatype_attr_t) -> ucs_status_t {
    // SAFETY: the caller's promise. A contiguous buffer is not read, so any address serves for it.
    unsafe {
        if (*attr).field_mask & UCP_DATATYPE_ATTR_FIELD_PACKED_SIZE == 0 {
            return Status::OK;
        }
        let count = field!(attr.count if UCP_DATATYPE_ATTR_FIELD_COUNT).unwrap_or(1);
        let start = match datatype & UCP_DATATYPE_CLASS_MASK {
            UCP_DATATYPE_CONTIG => Ok(ptr::dangling_mut()),
            _ => field!(attr.buffer if UCP_DATATYPE_ATTR_FIELD_BUFFER)
                .map(<*const _>::cast_mut)
                .ok_or_else(|| invalid("the packed size of this datatype needs UCP_DATATYPE_ATTR_FIELD_BUFFER")),
        };
        let source = start.and_then(|start| Buffer { start, count, datatype }.source());
        status_of(source.map(|source| (*attr).packed_size = source.size()))
    }
}
