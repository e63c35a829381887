//! The handles by which C refers to the library's objects.

opaque! {
    ucp_address, ucp_config, ucp_conn_request, ucp_context, ucp_device_local_mem_list, ucp_device_remote_mem_list,
    ucp_ep, ucp_listener, ucp_mem, ucp_recv_desc, ucp_rkey, ucp_worker,
}

/// A set of settings, from which contexts are made.
pub type ucp_config_t = ucp_config;

/// The settings, features and registered memory that a group of workers shares.
pub type ucp_context_h = *mut ucp_context;

/// A place where messages arrive and operations make progress.
pub type ucp_worker_h = *mut ucp_worker;

/// The bytes that tell a peer how to reach a worker. They can be copied to another process.
pub type ucp_address_t = ucp_address;

/// The way from one worker to another.
pub type ucp_ep_h = *mut ucp_ep;

/// A socket address at which a worker waits for clients.
pub type ucp_listener_h = *mut ucp_listener;

/// A client that waits to be accepted or rejected.
pub type ucp_conn_request_h = *mut ucp_conn_request;

/// A mapped range of local memory.
pub type ucp_mem_h = *mut ucp_mem;

/// The right to reach a range of a peer's memory.
pub type ucp_rkey_h = *mut ucp_rkey;

/// A tagged message that a probe has found.
pub type ucp_tag_message_h = *mut ucp_recv_desc;

/// A list of local buffers for GPU kernels.
pub type ucp_device_local_mem_list_h = *mut ucp_device_local_mem_list;

/// A list of remote buffers for GPU kernels.
pub type ucp_device_remote_mem_list_h = *mut ucp_device_remote_mem_list;

/// The room for an object's name, with its final zero byte.
pub const UCP_ENTITY_NAME_MAX: usize = 32;
