//! Contexts.

use std::collections::HashMap;
use std::ffi::{CString, c_uint};
use std::fmt::Write;
use std::sync::Arc;

use libc::FILE;
use parking_lot::Mutex;
use rucx_ucp::raw::{Memory, Request, RequestLayout};
use rucx_ucp::{Result, Settings, Status};

use super::{invalid, status_of, text};
use crate::abi::*;

/// What a `ucp_context_h` points to.
pub struct Context {
    pub core: rucx_ucp::Context,
    pub layout: RequestLayout,
    pub may_sleep: bool,
    pub sender_mask: u64,
    /// The transport and the device of each resource. `ucp_ep_query` hands them out.
    pub resource_names: Vec<[CString; 2]>,
    /// By handle. What is left here is unmapped with the context.
    pub regions: Mutex<HashMap<usize, Arc<Memory>>>,
    name: String,
}

impl Context {
    /// # Safety
    /// The handle is live.
    pub unsafe fn from_handle<'a>(context: ucp_context_h) -> &'a Self {
        // SAFETY: the caller's promise.
        unsafe { &*context.cast() }
    }

    /// # Safety
    /// UCX's rules.
    unsafe fn new(params: *const ucp_params_t, config: *const ucp_config_t) -> Result<Self> {
        // SAFETY: the caller's promise.
        let (features, layout, name, settings) = unsafe {
            let layout = RequestLayout {
                size: field!(params.request_size if UCP_PARAM_FIELD_REQUEST_SIZE).unwrap_or(0),
                init: field!(params.request_init if UCP_PARAM_FIELD_REQUEST_INIT).flatten(),
                cleanup: field!(params.request_cleanup if UCP_PARAM_FIELD_REQUEST_CLEANUP).flatten(),
            };
            let name = field!(params.name if UCP_PARAM_FIELD_NAME).and_then(|name| text::from_c(name));
            (field!(params.features if UCP_PARAM_FIELD_FEATURES), layout, name, config.cast::<Settings>().as_ref())
        };
        if features.unwrap_or(0) == 0 {
            return Err(invalid("ucp_init needs UCP_PARAM_FIELD_FEATURES, with at least one feature"));
        }
        let core = rucx_ucp::Context::new(settings.cloned().map_or_else(|| Settings::from_env(None), Ok)?)?;
        let names = |resource: &rucx_ucp::Resource| {
            [resource.transport, &resource.device].map(|name| CString::new(name).expect("names come from C"))
        };
        let resource_names = core.resources().iter().map(names).collect();
        let may_sleep = features.unwrap_or(0) & UCP_FEATURE_WAKEUP != 0;
        Ok(Self {
            core,
            layout,
            may_sleep,
            // SAFETY: the caller's promise.
            sender_mask: unsafe { field!(params.tag_sender_mask if UCP_PARAM_FIELD_TAG_SENDER_MASK) }.unwrap_or(0),
            resource_names,
            regions: Mutex::default(),
            name: name.unwrap_or("rucx".into()).into(),
        })
    }
}

/// Creates a context for a caller compiled against the given API version.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_init_version(
    api_major_version: c_uint,
    api_minor_version: c_uint,
    params: *const ucp_params_t,
    config: *const ucp_config_t,
    context_p: *mut ucp_context_h,
) -> ucs_status_t {
    if (api_major_version, api_minor_version) > (UCP_API_MAJOR, UCP_API_MINOR) {
        rucx_ucs::logging::init();
        log::warn!(
            "this program was built for UCX {api_major_version}.{api_minor_version}, and rucx offers the calls of \
             {UCP_API_MAJOR}.{UCP_API_MINOR}"
        );
    }
    // SAFETY: the caller's promise.
    unsafe { status_of(Context::new(params, config).map(|made| context_p.write(Box::into_raw(Box::new(made)).cast()))) }
}

/// Destroys a context, after its workers.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_cleanup(context: ucp_context_h) {
    // SAFETY: `ucp_init_version` made the box.
    drop(unsafe { Box::from_raw(context.cast::<Context>()) });
}

/// Reports facts about a context.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_context_query(context: ucp_context_h, attr: *mut ucp_context_attr_t) -> ucs_status_t {
    // SAFETY: the caller's promise.
    unsafe {
        report!(attr {
            request_size if UCP_ATTR_FIELD_REQUEST_SIZE => Request::SIZE,
            thread_mode if UCP_ATTR_FIELD_THREAD_MODE => UCS_THREAD_MODE_MULTI,
            memory_types if UCP_ATTR_FIELD_MEMORY_TYPES => 1 << UCS_MEMORY_TYPE_HOST,
            name if UCP_ATTR_FIELD_NAME => text::entity_name(&Context::from_handle(context).name),
            device_counter_size if UCP_ATTR_FIELD_DEVICE_COUNTER_SIZE => 0,
        });
    }
    Status::OK
}

/// Lists a context's transports and devices.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_context_print_info(context: ucp_context_h, stream: *mut FILE) {
    let mut lines = String::from("#\n# UCP context (rucx)\n#\n");
    // SAFETY: the caller's promise.
    for (index, resource) in unsafe { Context::from_handle(context) }.core.resources().iter().enumerate() {
        // Open MPI reads these lines.
        let (transport, device) = (resource.transport, &resource.device);
        let _ =
            writeln!(lines, "#      resource {index:<2} :  md {index:<2} dev {index:<2} flags -- {transport}/{device}");
    }
    // SAFETY: the caller's promise.
    unsafe { text::print(stream, &(lines + "#\n")) };
}
