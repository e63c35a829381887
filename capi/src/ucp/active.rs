//! Active messages, in both of UCX's forms.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::ffi::{c_uint, c_void};
use std::ptr;
use std::rc::Rc;

use rucx_ucp::raw::{ActiveMessage, ActivePayload, ActiveSend, Delivered, Endpoint, Protocol};
use rucx_ucp::{Result, Status};

use super::datatype::{self, Buffer};
use super::operation::{Operation, on_sent, on_sized};
use super::worker::Worker;
use super::{endpoint, invalid, logged};
use crate::abi::*;

/// A payload that C knows by an address.
struct Described {
    /// Tells it from a later one at the same address.
    serial: u64,
    payload: ActivePayload,
    /// The padding before the data.
    skip: usize,
    /// Gives data that is still at the sender an address.
    _name: Option<Box<u8>>,
}

/// The payloads that handlers have been shown and have not given back.
pub struct Descriptors {
    by_address: RefCell<HashMap<*mut c_void, Described>>,
    serial: Cell<u64>,
    alignment: usize,
}

impl Descriptors {
    pub fn new(alignment: usize) -> Result<Self> {
        if !alignment.is_power_of_two() || alignment > 1 << 20 {
            return Err(invalid(format!("an am_alignment of {alignment} is not a power of two up to 1 MiB")));
        }
        Ok(Self { by_address: RefCell::default(), serial: Cell::new(0), alignment })
    }

    pub fn add(&self, mut payload: ActivePayload) -> (*mut c_void, u64) {
        let (mut name, mut skip) = (None, 0);
        if let ActivePayload::Short(bytes) = payload {
            payload = ActivePayload::Bytes(bytes.to_vec());
        }
        let address = match &mut payload {
            ActivePayload::Offered(_) | ActivePayload::Short(_) => ptr::from_mut(&mut **name.insert(Box::new(0))),
            ActivePayload::Bytes(bytes) => {
                if bytes.is_empty() || bytes.as_ptr().align_offset(self.alignment) != 0 {
                    bytes.reserve(self.alignment);
                    skip = bytes.as_ptr().align_offset(self.alignment);
                    bytes.splice(..0, std::iter::repeat_n(0, skip));
                }
                bytes.as_mut_ptr().wrapping_add(skip)
            }
        };
        let serial = self.serial.replace(self.serial.get() + 1);
        self.by_address.borrow_mut().insert(address.cast(), Described { serial, payload, skip, _name: name });
        (address.cast(), serial)
    }

    fn take(&self, address: *mut c_void) -> Result<ActivePayload> {
        let Described { mut payload, skip, .. } = self.by_address.borrow_mut().remove(&address).ok_or_else(|| {
            invalid(format!("{address:p} is not data that this worker has lent, or it has been given back"))
        })?;
        if let ActivePayload::Bytes(bytes) = &mut payload {
            bytes.drain(..skip);
        }
        Ok(payload)
    }
}

impl Worker {
    /// Shows `handler` the address and the length of `payload`, and whether it may keep that. A short one is only
    /// lent for the call, unless the handler has asked to be able to keep all.
    #[inline(always)]
    fn show(&self, payload: Delivered<'_>, flags: u32, handler: impl FnOnce(*mut c_void, usize, bool) -> Status) {
        match payload {
            Delivered::Lent(bytes)
                if flags & UCP_AM_FLAG_PERSISTENT_DATA == 0
                    && bytes.as_ptr().addr() & (self.descriptors.alignment - 1) == 0 =>
            {
                if handler(bytes.as_mut_ptr().cast(), bytes.len(), false) == Status::IN_PROGRESS {
                    logged(invalid(
                        "a handler has kept data that was only lent; set it with UCP_AM_FLAG_PERSISTENT_DATA",
                    ));
                }
            }
            _ => self.show_to_keep(payload.keep(), handler),
        }
    }

    #[inline(never)]
    fn show_to_keep(&self, payload: ActivePayload, handler: impl FnOnce(*mut c_void, usize, bool) -> Status) {
        let len = payload.size();
        let (address, serial) = self.descriptors.add(payload);
        let status = handler(address, len, true);
        let untaken = self.descriptors.by_address.borrow().get(&address).is_some_and(|it| it.serial == serial);
        if untaken && status != Status::IN_PROGRESS {
            self.give_up(address, status);
        }
    }

    pub fn give_up(&self, address: *mut c_void, status: Status) {
        match self.descriptors.take(address) {
            Ok(ActivePayload::Offered(offered)) => self.core.decline(offered, status),
            Ok(_) => {}
            Err(error) => _ = logged(error),
        }
    }

    fn set_handler(&self, id: u16, handler: Option<impl Fn(&Self, ActiveMessage<'_>, ucp_ep_h) + 'static>) {
        let handler = handler.map(|handler| {
            Rc::new(move |core: &_, message: ActiveMessage<'_>| {
                let reply = message.reply.as_ref().map_or(ptr::null_mut(), endpoint::handle);
                // SAFETY: the handler is called with the core that it was set on.
                handler(unsafe { Self::around(core) }, message, reply);
            }) as _
        });
        // SAFETY: a worker stays in its box, and C callers follow UCX's rules for endpoints.
        self.core.serialized(|| unsafe { self.core.set_active_handler(id, handler) });
    }
}

fn checked_id(id: c_uint) -> Result<u16> {
    id.try_into().map_err(|_| invalid(format!("the active message id {id} is above {}", u16::MAX)))
}

/// Sets the handler for an id, or removes it. A handler always gets a whole message, which it may keep if its flags say so.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_worker_set_am_recv_handler(
    worker: ucp_worker_h,
    param: *const ucp_am_handler_param_t,
) -> ucs_status_t {
    // SAFETY: the caller's promise.
    let (worker, id, cb, flags, arg) = unsafe {
        (
            Worker::from_handle(worker),
            field!(param.id if UCP_AM_HANDLER_PARAM_FIELD_ID),
            field!(param.cb if UCP_AM_HANDLER_PARAM_FIELD_CB),
            field!(param.flags if UCP_AM_HANDLER_PARAM_FIELD_FLAGS).unwrap_or(0),
            field!(param.arg if UCP_AM_HANDLER_PARAM_FIELD_ARG).unwrap_or(ptr::null_mut()),
        )
    };
    let Some((id, cb)) = id.zip(cb) else {
        return logged(invalid("a handler needs UCP_AM_HANDLER_PARAM_FIELD_ID and UCP_AM_HANDLER_PARAM_FIELD_CB"));
    };
    let handler = cb.map(|call| {
        move |worker: &Worker, ActiveMessage { header, payload, .. }: ActiveMessage<'_>, reply_ep: ucp_ep_h| {
            let kind = if matches!(payload, Delivered::Given(ActivePayload::Offered(_))) {
                UCP_AM_RECV_ATTR_FLAG_RNDV
            } else {
                UCP_AM_RECV_ATTR_FLAG_DATA
            };
            let reply = if reply_ep.is_null() { 0 } else { UCP_AM_RECV_ATTR_FIELD_REPLY_EP };
            let header_at = if header.is_empty() { ptr::null() } else { header.as_ptr().cast() };
            worker.show(payload, flags, |data, len, may_keep| {
                let param = ucp_am_recv_param_t { recv_attr: if may_keep { kind } else { 0 } | reply, reply_ep };
                // SAFETY: the handler is called as UCX would.
                unsafe { call(arg, header_at, header.len(), data, len, &param) }
            });
        }
    });
    super::status_of(checked_id(id).map(|id| worker.set_handler(id, handler)))
}

/// The older form of `ucp_worker_set_am_recv_handler`, for messages from `ucp_am_send_nb`.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_worker_set_am_handler(
    worker: ucp_worker_h,
    id: u16,
    cb: ucp_am_callback_t,
    arg: *mut c_void,
    flags: u32,
) -> ucs_status_t {
    let _always_whole_and_persistent = flags;
    let handler = cb.map(|call| {
        move |worker: &Worker, message: ActiveMessage<'_>, reply_ep: ucp_ep_h| match message.payload.keep() {
            ActivePayload::Offered(offered) => {
                let message =
                    format!("the handler for id {id} cannot fetch data; set it with ucp_worker_set_am_recv_handler");
                worker.core.decline(offered, logged(invalid(message)));
            }
            // SAFETY: the handler is called as UCX would.
            bytes => worker
                .show_to_keep(bytes, |data, len, _| unsafe { call(arg, data, len, reply_ep, UCP_CB_PARAM_FLAG_DATA) }),
        }
    });
    // SAFETY: the caller's promise.
    unsafe { Worker::from_handle(worker) }.set_handler(id, handler);
    Status::OK
}

#[inline(always)]
fn describe(id: u16, header: &[u8], flags: u32, immediate: bool) -> ActiveSend<'_> {
    let protocol = match (flags & UCP_AM_SEND_FLAG_EAGER != 0, flags & UCP_AM_SEND_FLAG_RNDV != 0) {
        (true, _) => Protocol::Eager,
        (_, true) => Protocol::Rendezvous,
        _ => Protocol::BySize,
    };
    ActiveSend { id, header, wants_reply: flags & UCP_AM_SEND_FLAG_REPLY != 0, protocol, immediate }
}

/// # Safety
/// UCX's rules.
#[inline(always)]
unsafe fn flags_of(param: *const ucp_request_param_t) -> u32 {
    // SAFETY: the caller's promise.
    unsafe { field!(param.flags if (*param).op_attr_mask, UCP_OP_ATTR_FIELD_FLAGS) }.unwrap_or(0)
}

/// # Safety
/// UCX's rules.
#[inline(always)]
unsafe fn send(
    ep: ucp_ep_h,
    id: u16,
    header: &[u8],
    buffer: Buffer,
    flags: u32,
    operation: Operation,
) -> ucs_status_ptr_t {
    let message = describe(id, header, flags, operation.immediate);
    // SAFETY: the caller's promise.
    unsafe {
        let endpoint = endpoint::from_handle(ep);
        let worker = endpoint.worker();
        worker.serialized(
            #[inline(always)]
            || {
                let bytes = buffer.contiguous().filter(|_| !operation.always_request);
                if bytes.is_some_and(|bytes| endpoint.send_active_short(&message, bytes.as_ref())) {
                    return status_ptr(Status::OK);
                }
                send_any(endpoint, &message, buffer, operation)
            },
        )
    }
}

/// # Safety
/// UCX's rules, and the worker is serialized.
#[inline(never)]
unsafe fn send_any(
    endpoint: &Endpoint,
    message: &ActiveSend<'_>,
    buffer: Buffer,
    operation: Operation,
) -> ucs_status_ptr_t {
    // SAFETY: the caller's promise.
    unsafe {
        operation.run(endpoint.worker(), |request| {
            buffer.source().map_or_else(logged, |source| endpoint.send_active(message, source, request))
        })
    }
}

/// Sends an active message. The header is copied during the call.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_am_send_nbx(
    ep: ucp_ep_h,
    id: c_uint,
    header: *const c_void,
    header_length: usize,
    buffer: *const c_void,
    count: usize,
    param: *const ucp_request_param_t,
) -> ucs_status_ptr_t {
    // SAFETY: the caller's promise.
    unsafe {
        if let (Ok(id), 0, Some(data)) =
            (id.try_into(), header_length, Buffer::with_param(buffer, count, param).contiguous())
            && (*param).op_attr_mask & UCP_OP_ATTR_FLAG_NO_IMM_CMPL == 0
            && endpoint::from_handle(ep).send_active_tiny(&describe(id, &[], flags_of(param), false), data.as_ref())
        {
            return status_ptr(Status::OK);
        }
        send_with_param(ep, id, header, header_length, buffer, count, param)
    }
}

/// Its arguments are the export's, so that can jump here.
///
/// # Safety
/// UCX's rules.
#[inline(never)]
unsafe extern "C" fn send_with_param(
    ep: ucp_ep_h,
    id: c_uint,
    header: *const c_void,
    header_length: usize,
    buffer: *const c_void,
    count: usize,
    param: *const ucp_request_param_t,
) -> ucs_status_ptr_t {
    let header =
        datatype::run(header.cast_mut(), header_length).ok_or_else(|| invalid("the header is null but not empty"));
    match checked_id(id).and_then(|id| Ok((id, header?))) {
        Err(error) => status_ptr(logged(error)),
        // SAFETY: the caller's promise.
        Ok((id, header)) => unsafe {
            let buffer = Buffer::with_param(buffer, count, param);
            send(ep, id, header.as_ref(), buffer, flags_of(param), Operation::from_param(param, on_sent))
        },
    }
}

/// The older form of `ucp_am_send_nbx`, with no header and no rendezvous.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_am_send_nb(
    ep: ucp_ep_h,
    id: u16,
    buffer: *const c_void,
    count: usize,
    datatype: ucp_datatype_t,
    cb: ucp_send_callback_t,
    flags: c_uint,
) -> ucs_status_ptr_t {
    let buffer = Buffer { start: buffer.cast_mut(), count, datatype };
    // SAFETY: the caller's promise.
    unsafe { send(ep, id, &[], buffer, flags | UCP_AM_SEND_FLAG_EAGER, Operation::from_callback(cb)) }
}

/// Receives the data that a handler was shown. For data that waits at the sender, a request is always returned.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_am_recv_data_nbx(
    worker: ucp_worker_h,
    data_desc: *mut c_void,
    buffer: *mut c_void,
    count: usize,
    param: *const ucp_request_param_t,
) -> ucs_status_ptr_t {
    // SAFETY: the caller's promise.
    unsafe {
        let (Worker { core, descriptors, .. }, mut operation) =
            (Worker::from_handle(worker), Operation::from_param(param, on_sized));
        core.serialized(|| {
            let known = descriptors
                .by_address
                .borrow()
                .get(&data_desc)
                .map(|it| matches!(it.payload, ActivePayload::Offered(_)));
            operation.always_request |= known == Some(true);
            operation.run(core, |request| {
                let start = |sink| {
                    let payload = descriptors.take(data_desc)?;
                    let length = field!(param.recv_info.length if (*param).op_attr_mask, UCP_OP_ATTR_FIELD_RECV_INFO);
                    length.inspect(|length| length.write(payload.size()));
                    Ok(core.fetch(payload, sink, request))
                };
                Buffer::with_param(buffer, count, param).sink().and_then(start).unwrap_or_else(logged)
            })
        })
    }
}

/// Gives up data that a handler has kept.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_am_data_release(worker: ucp_worker_h, data: *mut c_void) {
    // SAFETY: the caller's promise.
    let worker = unsafe { Worker::from_handle(worker) };
    worker.core.serialized(|| worker.give_up(data, Status::OK));
}
