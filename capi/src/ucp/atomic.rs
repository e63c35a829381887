//! Atomics.

use std::ffi::c_void;
use std::ptr::NonNull;

use rucx_ucp::raw::{Atomic, AtomicOp, RemoteKey, Width};
use rucx_ucp::{Result, Status};

use super::operation::{self, Operation, on_sent};
use super::{endpoint, invalid, logged, memory};
use crate::abi::*;

/// The operations by their numbers, in UCX's lists for posted atomics and for all others.
const OPS: &[AtomicOp] =
    &[AtomicOp::Add, AtomicOp::Swap, AtomicOp::CompareAndSwap, AtomicOp::And, AtomicOp::Or, AtomicOp::Xor];
const POSTED_OPS: &[AtomicOp] = &[AtomicOp::Add, AtomicOp::And, AtomicOp::Or, AtomicOp::Xor];

/// An atomic as UCX's calls give it: for compare-and-swap, `value` is compared and `reply` holds the new value.
struct Call {
    op: Option<AtomicOp>,
    size: usize,
    value: *const c_void,
    reply: Option<NonNull<c_void>>,
}

impl Call {
    /// # Safety
    /// UCX's rules.
    #[inline(always)]
    unsafe fn with_param(
        opcode: ucp_atomic_op_t,
        value: *const c_void,
        count: usize,
        param: *const ucp_request_param_t,
    ) -> Self {
        // SAFETY: the caller's promise.
        let (datatype, reply) = unsafe {
            let mask = (*param).op_attr_mask;
            (
                field!(param.datatype if mask, UCP_OP_ATTR_FIELD_DATATYPE),
                field!(param.reply_buffer if mask, UCP_OP_ATTR_FIELD_REPLY_BUFFER),
            )
        };
        let one_word = datatype.filter(|datatype| {
            datatype & UCP_DATATYPE_CLASS_MASK == UCP_DATATYPE_CONTIG && count == 1 && !value.is_null()
        });
        let size = one_word.map_or(0, |datatype| (datatype >> UCP_DATATYPE_SHIFT) as usize);
        Self { op: OPS.get(opcode as usize).copied(), size, value, reply: reply.and_then(NonNull::new) }
    }

    /// # Safety
    /// UCX's rules.
    #[inline(always)]
    unsafe fn atomic(&self) -> Result<Atomic, &'static str> {
        let (Some(op), 4 | 8) = (self.op, self.size) else {
            return Err("an atomic needs a known opcode and one contiguous element of 4 or 8 bytes");
        };
        let width = if self.size == 4 { Width::Narrow } else { Width::Wide };
        // SAFETY: the caller's promise.
        let read = |word: *const c_void| unsafe {
            if width == Width::Narrow {
                word.cast::<u32>().read_unaligned().into()
            } else {
                word.cast::<u64>().read_unaligned()
            }
        };
        match (op, self.reply) {
            (AtomicOp::CompareAndSwap, None) => Err("compare-and-swap needs UCP_OP_ATTR_FIELD_REPLY_BUFFER"),
            (AtomicOp::CompareAndSwap, Some(new)) => {
                Ok(Atomic { op, width, operand: read(new.as_ptr()), expected: read(self.value) })
            }
            _ => Ok(Atomic { op, width, operand: read(self.value), expected: 0 }),
        }
    }

    /// Applies it if it is valid and its word is mapped here.
    ///
    /// # Safety
    /// UCX's rules.
    #[inline(always)]
    unsafe fn apply_at_once(&self, ep: ucp_ep_h, address: u64, rkey: ucp_rkey_h) -> bool {
        // SAFETY: the caller's promise.
        unsafe {
            let (Ok(atomic), Some(key)) = (self.atomic(), rkey.cast::<RemoteKey>().as_ref()) else { return false };
            endpoint::from_handle(ep).atomic_at_once(atomic, address, key, self.reply.map(NonNull::cast))
        }
    }

    /// # Safety
    /// UCX's rules.
    #[inline(always)]
    unsafe fn start(self, ep: ucp_ep_h, address: u64, rkey: ucp_rkey_h, operation: Operation) -> ucs_status_ptr_t {
        // SAFETY: the caller's promise.
        unsafe {
            let endpoint = endpoint::from_handle(ep);
            let (atomic, key) = match self.atomic().map_err(invalid).and_then(|it| Ok((it, memory::key(rkey)?))) {
                Ok(checked) => checked,
                Err(error) => return status_ptr(logged(error)),
            };
            let start = |request| endpoint.atomic(atomic, address, key, self.reply.map(|to| (to.cast(), request)));
            endpoint.worker().serialized(|| operation.run(endpoint.worker(), start))
        }
    }
}

/// The older calls give a narrow operand as the low half of 64 bits.
fn low_bytes(value: &u64, size: usize) -> *const c_void {
    std::ptr::from_ref(value).wrapping_byte_add(if cfg!(target_endian = "big") && size == 4 { 4 } else { 0 }).cast()
}

/// # Safety
/// UCX's rules.
unsafe fn fetch_and_wait<T: Into<u64>>(
    ep: ucp_ep_h,
    opcode: ucp_atomic_fetch_op_t,
    value: T,
    address: u64,
    rkey: ucp_rkey_h,
    result: *mut T,
) -> Status {
    // SAFETY: the caller's promise.
    unsafe {
        let started = ucp_atomic_fetch_nb(ep, opcode, value.into(), result.cast(), size_of::<T>(), address, rkey, None);
        operation::wait(endpoint::from_handle(ep).worker(), started)
    }
}

/// Applies an atomic to a peer's word. Without a reply buffer it ends at once, and a flush waits for its effect.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_atomic_op_nbx(
    ep: ucp_ep_h,
    opcode: ucp_atomic_op_t,
    buffer: *const c_void,
    count: usize,
    remote_addr: u64,
    rkey: ucp_rkey_h,
    param: *const ucp_request_param_t,
) -> ucs_status_ptr_t {
    // SAFETY: the caller's promise.
    unsafe {
        if (*param).op_attr_mask & UCP_OP_ATTR_FLAG_NO_IMM_CMPL == 0
            && Call::with_param(opcode, buffer, count, param).apply_at_once(ep, remote_addr, rkey)
        {
            return status_ptr(Status::OK);
        }
        start_with_param(ep, opcode, buffer, count, remote_addr, rkey, param)
    }
}

/// Its arguments are the export's, so that can jump here.
///
/// # Safety
/// UCX's rules.
#[inline(never)]
unsafe extern "C" fn start_with_param(
    ep: ucp_ep_h,
    opcode: ucp_atomic_op_t,
    buffer: *const c_void,
    count: usize,
    remote_addr: u64,
    rkey: ucp_rkey_h,
    param: *const ucp_request_param_t,
) -> ucs_status_ptr_t {
    // SAFETY: the caller's promise.
    unsafe {
        let operation = Operation::from_param(param, on_sent);
        Call::with_param(opcode, buffer, count, param).start(ep, remote_addr, rkey, operation)
    }
}

/// The older form of `ucp_atomic_op_nbx` without a reply.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_atomic_post(
    ep: ucp_ep_h,
    opcode: ucp_atomic_post_op_t,
    value: u64,
    op_size: usize,
    remote_addr: u64,
    rkey: ucp_rkey_h,
) -> ucs_status_t {
    // SAFETY: the caller's promise.
    unsafe {
        let call = Call {
            op: POSTED_OPS.get(opcode as usize).copied(),
            size: op_size,
            value: low_bytes(&value, op_size),
            reply: None,
        };
        ptr_status(call.start(ep, remote_addr, rkey, Operation::default()))
    }
}

/// The older form of `ucp_atomic_op_nbx` with a reply.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_atomic_fetch_nb(
    ep: ucp_ep_h,
    opcode: ucp_atomic_fetch_op_t,
    value: u64,
    result: *mut c_void,
    op_size: usize,
    remote_addr: u64,
    rkey: ucp_rkey_h,
    cb: ucp_send_callback_t,
) -> ucs_status_ptr_t {
    // SAFETY: the caller's promise.
    unsafe {
        let call = Call {
            op: OPS.get(opcode as usize).copied(),
            size: op_size,
            value: low_bytes(&value, op_size),
            reply: NonNull::new(result),
        };
        call.start(ep, remote_addr, rkey, Operation::from_callback(cb))
    }
}

/// Adds to a remote 32-bit word.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_atomic_add32(ep: ucp_ep_h, add: u32, remote_addr: u64, rkey: ucp_rkey_h) -> ucs_status_t {
    // SAFETY: the caller's promise.
    unsafe { ucp_atomic_post(ep, UCP_ATOMIC_POST_OP_ADD, add.into(), 4, remote_addr, rkey) }
}

/// Adds to a remote 32-bit word, and waits for its old value.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_atomic_fadd32(
    ep: ucp_ep_h,
    add: u32,
    remote_addr: u64,
    rkey: ucp_rkey_h,
    result: *mut u32,
) -> ucs_status_t {
    // SAFETY: the caller's promise.
    unsafe { fetch_and_wait(ep, UCP_ATOMIC_FETCH_OP_FADD, add, remote_addr, rkey, result) }
}

/// Replaces a remote 32-bit word, and waits for its old value.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_atomic_swap32(
    ep: ucp_ep_h,
    swap: u32,
    remote_addr: u64,
    rkey: ucp_rkey_h,
    result: *mut u32,
) -> ucs_status_t {
    // SAFETY: the caller's promise.
    unsafe { fetch_and_wait(ep, UCP_ATOMIC_FETCH_OP_SWAP, swap, remote_addr, rkey, result) }
}

/// Replaces a remote 32-bit word if it equals `compare`, and waits for its old value.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_atomic_cswap32(
    ep: ucp_ep_h,
    compare: u32,
    swap: u32,
    remote_addr: u64,
    rkey: ucp_rkey_h,
    result: *mut u32,
) -> ucs_status_t {
    // SAFETY: the caller's promise.
    unsafe {
        result.write(swap);
        fetch_and_wait(ep, UCP_ATOMIC_FETCH_OP_CSWAP, compare, remote_addr, rkey, result)
    }
}

/// Adds to a remote 64-bit word.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_atomic_add64(ep: ucp_ep_h, add: u64, remote_addr: u64, rkey: ucp_rkey_h) -> ucs_status_t {
    // SAFETY: the caller's promise.
    unsafe { ucp_atomic_post(ep, UCP_ATOMIC_POST_OP_ADD, add, 8, remote_addr, rkey) }
}

/// Adds to a remote 64-bit word, and waits for its old value.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_atomic_fadd64(
    ep: ucp_ep_h,
    add: u64,
    remote_addr: u64,
    rkey: ucp_rkey_h,
    result: *mut u64,
) -> ucs_status_t {
    // SAFETY: the caller's promise.
    unsafe { fetch_and_wait(ep, UCP_ATOMIC_FETCH_OP_FADD, add, remote_addr, rkey, result) }
}

/// Replaces a remote 64-bit word, and waits for its old value.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_atomic_swap64(
    ep: ucp_ep_h,
    swap: u64,
    remote_addr: u64,
    rkey: ucp_rkey_h,
    result: *mut u64,
) -> ucs_status_t {
    // SAFETY: the caller's promise.
    unsafe { fetch_and_wait(ep, UCP_ATOMIC_FETCH_OP_SWAP, swap, remote_addr, rkey, result) }
}

/// Replaces a remote 64-bit word if it equals `compare`, and waits for its old value.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_atomic_cswap64(
    ep: ucp_ep_h,
    compare: u64,
    swap: u64,
    remote_addr: u64,
    rkey: ucp_rkey_h,
    result: *mut u64,
) -> ucs_status_t {
    // SAFETY: the caller's promise.
    unsafe {
        result.write(swap);
        fetch_and_wait(ep, UCP_ATOMIC_FETCH_OP_CSWAP, compare, remote_addr, rkey, result)
    }
}
