//! Workers and their addresses.

use std::ffi::c_uint;

use libc::FILE;
use rucx_ucp::raw::{self, Address, Threads};
use rucx_ucp::{Reach, Result, Status};

use super::active::Descriptors;
use super::context::Context;
use super::request::MAX_DESCRIPTION;
use super::{invalid, status_of, text};
use crate::abi::*;

/// What a `ucp_worker_h` points to.
#[repr(C)]
pub struct Worker {
    /// First, so that an endpoint leads to the whole.
    pub core: raw::Worker,
    pub context: ucp_context_h,
    pub descriptors: Descriptors,
    pub client_id: u64,
    thread_mode: ucs_thread_mode_t,
    name: String,
}

impl Worker {
    /// # Safety
    /// The handle is live. The result is shared, since we may be inside a callback, and is used through `serialized`.
    #[inline(always)]
    pub unsafe fn from_handle<'a>(worker: ucp_worker_h) -> &'a Self {
        // SAFETY: the caller's promise.
        unsafe { &*worker.cast() }
    }

    /// # Safety
    /// `core` is that of a worker that `ucp_worker_create` made.
    pub unsafe fn around(core: &raw::Worker) -> &Self {
        // SAFETY: the core is the first field, and the whole's provenance was exposed at its creation.
        unsafe { &*std::ptr::with_exposed_provenance(std::ptr::from_ref(core).addr()) }
    }

    /// # Safety
    /// UCX's rules.
    unsafe fn new(context: ucp_context_h, params: *const ucp_worker_params_t) -> Result<Self> {
        // SAFETY: the caller's promise.
        let (shared, thread_mode, name, alignment) = unsafe {
            (
                Context::from_handle(context),
                field!(params.thread_mode if UCP_WORKER_PARAM_FIELD_THREAD_MODE).unwrap_or(UCS_THREAD_MODE_SINGLE),
                field!(params.name if UCP_WORKER_PARAM_FIELD_NAME).and_then(|name| text::from_c(name)),
                field!(params.am_alignment if UCP_WORKER_PARAM_FIELD_AM_ALIGNMENT).unwrap_or(1),
            )
        };
        let threads = match thread_mode {
            UCS_THREAD_MODE_SINGLE | UCS_THREAD_MODE_SERIALIZED => Threads::OneAtATime,
            UCS_THREAD_MODE_MULTI => Threads::Many,
            other => return Err(invalid(format!("the thread mode {other} is not one of UCS_THREAD_MODE_*"))),
        };
        let descriptors = Descriptors::new(alignment)?;
        let core = raw::Worker::new(
            &shared.core,
            raw::Options { threads, may_sleep: shared.may_sleep, layout: shared.layout },
        )?;
        core.set_sender_mask(shared.sender_mask);
        // SAFETY: the caller's promise.
        let client_id = unsafe {
            super::sleep::join_external_set(&core, params)?;
            field!(params.client_id if UCP_WORKER_PARAM_FIELD_CLIENT_ID).unwrap_or(0)
        };
        let name = name.map_or_else(|| core.identity().to_string(), Into::into);
        Ok(Self { core, context, descriptors, client_id, thread_mode, name })
    }

    /// A copy that `ucp_worker_release_address` frees.
    fn address(&self, reach: Reach) -> Result<(*mut ucp_address_t, usize)> {
        text::copy_for_c(&self.core.serialized(|| self.core.address(reach))).map(|(copy, len)| (copy.cast(), len))
    }
}

/// # Safety
/// `address` is null, or what some UCX library gave as a worker's address.
pub unsafe fn unpack_address(address: *const ucp_address_t) -> Result<Address> {
    if address.is_null() {
        return Err(invalid("the worker address is a null pointer"));
    }
    // SAFETY: every address is as long as the preamble, and ours as long as that says.
    let bytes = |len| unsafe { std::slice::from_raw_parts(address.cast::<u8>(), len) };
    Address::unpack(bytes(Address::packed_len(bytes(Address::PREAMBLE_LEN))?))
}

/// Creates a worker.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_worker_create(
    context: ucp_context_h,
    params: *const ucp_worker_params_t,
    worker_p: *mut ucp_worker_h,
) -> ucs_status_t {
    // SAFETY: the caller's promise.
    status_of(unsafe { Worker::new(context, params) }.map(|worker| {
        let worker = Box::into_raw(Box::new(worker));
        worker.expose_provenance();
        // SAFETY: the caller's promise.
        unsafe { worker_p.write(worker.cast()) }
    }))
}

/// Destroys a worker with whatever is left on it.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_worker_destroy(worker: ucp_worker_h) {
    // SAFETY: `ucp_worker_create` made the box.
    drop(unsafe { Box::from_raw(worker.cast::<Worker>()) });
}

/// Reports facts about a worker.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_worker_query(worker: ucp_worker_h, attr: *mut ucp_worker_attr_t) -> ucs_status_t {
    // SAFETY: the caller's promise.
    unsafe {
        let worker = Worker::from_handle(worker);
        report!(attr {
            thread_mode if UCP_WORKER_ATTR_FIELD_THREAD_MODE => worker.thread_mode,
            max_am_header if UCP_WORKER_ATTR_FIELD_MAX_AM_HEADER => raw::ActiveSend::MAX_HEADER,
            name if UCP_WORKER_ATTR_FIELD_NAME => text::entity_name(&worker.name),
            max_debug_string if UCP_WORKER_ATTR_FIELD_MAX_INFO_STRING => MAX_DESCRIPTION,
        });
        if (*attr).field_mask & UCP_WORKER_ATTR_FIELD_ADDRESS == 0 {
            return Status::OK;
        }
        let flags = field!(attr.address_flags if UCP_WORKER_ATTR_FIELD_ADDRESS_FLAGS).unwrap_or(0);
        let reach = if flags & UCP_WORKER_ADDRESS_FLAG_NET_ONLY != 0 { Reach::NetworkOnly } else { Reach::All };
        status_of(worker.address(reach).map(|address| ((*attr).address, (*attr).address_length) = address))
    }
}

/// Describes a worker.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_worker_print_info(worker: ucp_worker_h, stream: *mut FILE) {
    // SAFETY: the caller's promise.
    unsafe {
        let Worker { core, name, .. } = Worker::from_handle(worker);
        let len = core.serialized(|| core.address(Reach::All)).len();
        text::print(
            stream,
            &format!("#\n# UCP worker '{name}' (rucx)\n#\n#                 address: {len} bytes\n#\n"),
        );
    }
}

/// Makes a copy of a worker's address.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_worker_get_address(
    worker: ucp_worker_h,
    address_p: *mut *mut ucp_address_t,
    address_length_p: *mut usize,
) -> ucs_status_t {
    // SAFETY: the caller's promise.
    unsafe {
        status_of(Worker::from_handle(worker).address(Reach::All).map(|copy| (*address_p, *address_length_p) = copy))
    }
}

/// Frees a copy of a worker's address.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_worker_release_address(worker: ucp_worker_h, address: *mut ucp_address_t) {
    let _ = worker;
    // SAFETY: the copy came from `malloc`.
    unsafe { libc::free(address.cast()) };
}

/// Reads facts from an address.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_worker_address_query(
    address: *mut ucp_address_t,
    attr: *mut ucp_worker_address_attr_t,
) -> ucs_status_t {
    // SAFETY: the caller's promise.
    unsafe {
        status_of(unpack_address(address).map(|address| {
            report!(attr { worker_uid if UCP_WORKER_ADDRESS_ATTR_FIELD_UID => address.identity().id().0, });
        }))
    }
}

/// Advances operations and runs callbacks. Returns zero if nothing happened.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_worker_progress(worker: ucp_worker_h) -> c_uint {
    // SAFETY: the caller's promise.
    let worker = &unsafe { Worker::from_handle(worker) }.core;
    worker.serialized(
        #[inline(always)]
        move || worker.progress(),
    ) as c_uint
}
