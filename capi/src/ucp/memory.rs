//! Memory regions and their keys.

use std::ffi::{c_char, c_int, c_void};
use std::ptr::{self, NonNull};

use libc::FILE;
use rucx_ucp::raw::{Access, Memory, RemoteKey};
use rucx_ucp::{Error, Result, Status};

use super::context::Context;
use super::{endpoint, invalid, logged, status_of, text};
use crate::abi::*;

/// # Safety
/// The handle is live.
#[inline(always)]
pub unsafe fn key<'a>(rkey: ucp_rkey_h) -> Result<&'a RemoteKey> {
    // SAFETY: the caller's promise.
    unsafe { rkey.cast::<RemoteKey>().as_ref() }
        .ok_or_else(|| invalid("the key is null; get one from ucp_ep_rkey_unpack"))
}

/// # Safety
/// UCX's rules.
unsafe fn map(context: &Context, params: *const ucp_mem_map_params_t) -> Result<Memory> {
    // SAFETY: the caller's promise.
    unsafe {
        let start = field!(params.address if UCP_MEM_MAP_PARAM_FIELD_ADDRESS).unwrap_or(ptr::null_mut()).cast::<u8>();
        let flags = field!(params.flags if UCP_MEM_MAP_PARAM_FIELD_FLAGS).unwrap_or(0);
        let memory_type =
            field!(params.memory_type if UCP_MEM_MAP_PARAM_FIELD_MEMORY_TYPE).unwrap_or(UCS_MEMORY_TYPE_HOST);
        if !matches!(memory_type, UCS_MEMORY_TYPE_HOST | UCS_MEMORY_TYPE_UNKNOWN)
            || (*params).field_mask & UCP_MEM_MAP_PARAM_FIELD_EXPORTED_MEMH_BUFFER != 0
        {
            return Err(Error::new(
                Status::UNSUPPORTED,
                "this version of rucx maps only this process's own host memory",
            ));
        }
        let len = field!(params.length if UCP_MEM_MAP_PARAM_FIELD_LENGTH);
        let len = len.ok_or_else(|| invalid("ucp_mem_map needs UCP_MEM_MAP_PARAM_FIELD_LENGTH"))?;
        let prot = field!(params.prot if UCP_MEM_MAP_PARAM_FIELD_PROT).unwrap_or(!0);
        let mut access = Access::empty();
        access.set(Access::READ, prot & UCP_MEM_MAP_PROT_REMOTE_READ != 0);
        access.set(Access::WRITE, prot & UCP_MEM_MAP_PROT_REMOTE_WRITE != 0);

        match (flags & UCP_MEM_MAP_ALLOCATE != 0, flags & UCP_MEM_MAP_FIXED != 0, NonNull::new(start)) {
            // Open MPI passes the address of an empty allocation to `free`.
            _ if len == 0 => Memory::map(ptr::null_mut(), 0, access),
            (false, false, _) => Memory::map(start, len, access),
            (true, false, _) => Memory::allocate(&context.core, len, None, access),
            (true, true, Some(fixed)) if fixed.align_offset(rustix::param::page_size()) == 0 => {
                Memory::allocate(&context.core, len, Some(fixed), access)
            }
            (_, true, _) => {
                Err(invalid("UCP_MEM_MAP_FIXED needs UCP_MEM_MAP_ALLOCATE and an address that starts a page"))
            }
        }
    }
}

/// Opens memory to peers, or allocates some.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_mem_map(
    context: ucp_context_h,
    params: *const ucp_mem_map_params_t,
    memh_p: *mut ucp_mem_h,
) -> ucs_status_t {
    // SAFETY: the caller's promise.
    unsafe {
        let context = Context::from_handle(context);
        match map(context, params) {
            // OpenSHMEM asks for a network card's memory just to see whether there is any.
            Err(error) if error.status == Status::UNSUPPORTED => {
                log::info!("{error}");
                error.status
            }
            mapped => status_of(mapped.map(|memory| {
                let memory = std::sync::Arc::new(memory);
                memh_p.write(std::sync::Arc::as_ptr(&memory).cast_mut().cast());
                context.regions.lock().insert(memh_p.read().addr(), memory);
            })),
        }
    }
}

/// Closes memory to peers, and frees it if it was allocated. Transfers that have begun on it are finished first.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_mem_unmap(context: ucp_context_h, memh: ucp_mem_h) -> ucs_status_t {
    // SAFETY: the caller's promise.
    let memory = unsafe { Context::from_handle(context) }.regions.lock().remove(&memh.addr());
    status_of(memory.map(drop).ok_or_else(|| invalid(format!("{memh:p} is not memory that this context has mapped"))))
}

/// Reports facts about mapped memory.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_mem_query(memh: ucp_mem_h, attr: *mut ucp_mem_attr_t) -> ucs_status_t {
    // SAFETY: the caller's promise.
    unsafe {
        let bytes = (*memh.cast::<Memory>()).bytes();
        report!(attr {
            address if UCP_MEM_ATTR_FIELD_ADDRESS => bytes.cast(),
            length if UCP_MEM_ATTR_FIELD_LENGTH => bytes.len(),
            mem_type if UCP_MEM_ATTR_FIELD_MEM_TYPE => UCS_MEMORY_TYPE_HOST,
        });
    }
    Status::OK
}

/// Checks advice on a part of mapped memory. No transport registers pages, so none is acted on.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_mem_advise(
    context: ucp_context_h,
    memh: ucp_mem_h,
    params: *mut ucp_mem_advise_params_t,
) -> ucs_status_t {
    let _ = context;
    // SAFETY: the caller's promise.
    let (bytes, start, len, advice) = unsafe {
        (
            (*memh.cast::<Memory>()).bytes(),
            field!(params.address if UCP_MEM_ADVISE_PARAM_FIELD_ADDRESS),
            field!(params.length if UCP_MEM_ADVISE_PARAM_FIELD_LENGTH),
            field!(params.advice if UCP_MEM_ADVISE_PARAM_FIELD_ADVICE),
        )
    };
    let end = start.zip(len).and_then(|(start, len)| start.addr().checked_sub(bytes.addr())?.checked_add(len));
    if end.is_some_and(|end| end <= bytes.len()) && matches!(advice, Some(UCP_MADV_NORMAL | UCP_MADV_WILLNEED)) {
        return Status::OK;
    }
    logged(invalid("ucp_mem_advise needs an advice, and an address and a length within the mapped memory"))
}

/// Describes the memory that `ucp_mem_map` would allocate for a size such as `4m`.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_mem_print_info(mem_spec: *const c_char, context: ucp_context_h, stream: *mut FILE) {
    let _ = context;
    // SAFETY: the caller's promise.
    unsafe {
        let (size, len) = (text::from_c(mem_spec).unwrap_or_default(), RemoteKey::PACKED_LEN);
        text::print(
            stream,
            &format!(
                "#\n# UCP memory allocation (rucx)\n#\n#  {size}: host memory in a memfd, with a key of {len} bytes\n#\n"
            ),
        );
    }
}

/// Makes the key to mapped memory, for a peer to unpack.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_memh_pack(
    memh: ucp_mem_h,
    params: *const ucp_memh_pack_params_t,
    buffer_p: *mut *mut c_void,
    buffer_size_p: *mut usize,
) -> ucs_status_t {
    // SAFETY: the caller's promise.
    unsafe {
        if field!(params.flags if UCP_MEMH_PACK_PARAM_FIELD_FLAGS).unwrap_or(0) & UCP_MEMH_PACK_FLAG_EXPORT != 0 {
            return logged(Error::new(Status::UNSUPPORTED, "rucx cannot export memory to a DPU"));
        }
        ucp_rkey_pack(ptr::null_mut(), memh, buffer_p, buffer_size_p)
    }
}

/// Frees what `ucp_memh_pack` made.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_memh_buffer_release(buffer: *mut c_void, params: *const ucp_memh_buffer_release_params_t) {
    let _no_fields = params;
    // SAFETY: the caller's promise.
    unsafe { ucp_rkey_buffer_release(buffer) };
}

/// The older form of `ucp_memh_pack`.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_rkey_pack(
    context: ucp_context_h,
    memh: ucp_mem_h,
    rkey_buffer_p: *mut *mut c_void,
    size_p: *mut usize,
) -> ucs_status_t {
    let _ = context;
    // SAFETY: the caller's promise.
    unsafe {
        status_of(text::copy_for_c(&(*memh.cast::<Memory>()).pack()).map(|copy| (*rkey_buffer_p, *size_p) = copy))
    }
}

/// Frees what `ucp_rkey_pack` made.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_rkey_buffer_release(rkey_buffer: *mut c_void) {
    // SAFETY: the copy came from `malloc`.
    unsafe { libc::free(rkey_buffer) };
}

/// Reads a key that the endpoint's peer has packed.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_ep_rkey_unpack(
    ep: ucp_ep_h,
    rkey_buffer: *const c_void,
    rkey_p: *mut ucp_rkey_h,
) -> ucs_status_t {
    // SAFETY: the caller's promise. Any library's key is as long as our mark, and only ours is read further.
    unsafe {
        let is_ours = !rkey_buffer.is_null() && rkey_buffer.cast::<[u8; 4]>().read() == RemoteKey::MAGIC;
        let packed: &[u8] = if is_ours { &*rkey_buffer.cast::<[u8; RemoteKey::PACKED_LEN]>() } else { &[] };
        let endpoint = endpoint::from_handle(ep);
        let key = endpoint.worker().serialized(|| RemoteKey::unpack(endpoint, packed));
        status_of(key.map(|key| rkey_p.write(Box::into_raw(Box::new(key)).cast())))
    }
}

/// Gives a pointer to a peer's memory, if that was allocated by `ucp_mem_map` on this host.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_rkey_ptr(rkey: ucp_rkey_h, raddr: u64, addr_p: *mut *mut c_void) -> ucs_status_t {
    // SAFETY: the caller's promise.
    unsafe {
        let found = key(rkey).map_err(logged).and_then(|key| key.local_address(raddr));
        found.map(|local| addr_p.write(local.as_ptr().cast())).err().unwrap_or(Status::OK)
    }
}

/// Puts keys in an order in which only those to the same memory are equal.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_rkey_compare(
    worker: ucp_worker_h,
    rkey1: ucp_rkey_h,
    rkey2: ucp_rkey_h,
    params: *const ucp_rkey_compare_params_t,
    result: *mut c_int,
) -> ucs_status_t {
    let _ = (worker, params);
    // SAFETY: the caller's promise.
    unsafe {
        status_of(
            key(rkey1)
                .and_then(|first| Ok(first.id().cmp(&key(rkey2)?.id())))
                .map(|order| result.write(order as c_int)),
        )
    }
}

/// Frees an unpacked key. Operations that were started with it go on.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_rkey_destroy(rkey: ucp_rkey_h) {
    // SAFETY: `ucp_ep_rkey_unpack` made the box.
    drop(NonNull::new(rkey).map(|rkey| unsafe { Box::from_raw(rkey.as_ptr().cast::<RemoteKey>()) }));
}
