//! Every export whose feature is not built yet. Each logs its name and fails in the way that its type allows.
//!
//! Clients bind at load time, so one missing symbol would stop a program that never calls it.

use std::ffi::{c_int, c_long, c_void};
use std::{process, ptr};

use rucx_ucs::Status;

use crate::abi::*;

macro_rules! unsupported {
    ($($(#[$doc:meta])* fn $name:ident($($argument:ident: $type:ty),*) $(-> $($result:ident)? $(*mut $pointee:ty)?)?;)*) => {$(
        $(#[$doc])*
        #[unsafe(no_mangle)]
        pub extern "C" fn $name($(_: $type),*) $(-> $($result)? $(*mut $pointee)?)? {
            report(stringify!($name));
            failure!($($($result)? $(*mut $pointee)?)?)
        }
    )*};
}

/// The value that means failure. It goes by the type's name, since `ucs_status_ptr_t` is a pointer like any other.
macro_rules! failure {
    () => {
        ()
    };
    (ucs_status_t) => {
        Status::UNSUPPORTED
    };
    (ucs_status_ptr_t) => {
        status_ptr(Status::UNSUPPORTED)
    };
    (isize) => {
        Status::UNSUPPORTED.0.into()
    };
    (ucp_tag_message_h) => {
        ptr::null_mut()
    };
    (*mut $pointee:ty) => {
        ptr::null_mut()
    };
    (MinusOne) => {
        -1
    };
    (Abort) => {
        process::abort()
    };
    ($number:ident) => {
        0 as $number
    };
}

/// The result of a call for which zero means success.
type MinusOne = c_long;

/// The result of a call that must not return.
type Abort = ();

#[cold]
fn report(function: &str) {
    rucx_ucs::logging::init();
    log::error!("{function} is not supported by this version of rucx");
}

unsupported! {
    // Communication from GPU kernels.
    /// Creates a list of local buffers.
    fn ucp_device_local_mem_list_create(params: *const ucp_device_mem_list_params_t,
        mem_list_h: *mut ucp_device_local_mem_list_h) -> ucs_status_t;
    /// Creates a list of remote buffers.
    fn ucp_device_remote_mem_list_create(params: *const ucp_device_mem_list_params_t,
        mem_list_h: *mut ucp_device_remote_mem_list_h) -> ucs_status_t;
    /// How many buffers a list of either kind holds.
    fn ucp_device_get_mem_list_length(mem_list_h: *const c_void) -> u32;
    /// Frees a list of either kind.
    fn ucp_device_mem_list_release(mem_list_h: *mut c_void);
    /// Sets up a counter that kernels can raise.
    fn ucp_device_counter_init(worker: ucp_worker_h, params: *const ucp_device_counter_params_t,
        counter_ptr: *mut c_void) -> ucs_status_t;
    /// Reads such a counter from the host.
    fn ucp_device_counter_read(worker: ucp_worker_h, params: *const ucp_device_counter_params_t,
        counter_ptr: *mut c_void) -> u64;
}

// No header of ours declares these. Their arguments are left out, which C's calling conventions allow.
unsupported! {
    fn ucs_async_context_cleanup();
    fn ucs_async_context_create() -> ucs_status_t;
    fn ucs_async_context_destroy();
    fn ucs_async_context_init() -> ucs_status_t;
    fn ucs_class_call_cleanup_chain();
    fn ucs_class_check_new_func_result();
    fn ucs_class_free();
    fn ucs_class_malloc() -> *mut c_void;
    fn ucs_close_fd();
    fn ucs_config_clone_allow_list() -> ucs_status_t;
    fn ucs_config_clone_array() -> ucs_status_t;
    fn ucs_config_clone_int() -> ucs_status_t;
    fn ucs_config_clone_log_comp() -> ucs_status_t;
    fn ucs_config_clone_string() -> ucs_status_t;
    fn ucs_config_clone_table() -> ucs_status_t;
    fn ucs_config_clone_uint() -> ucs_status_t;
    fn ucs_config_clone_ulong() -> ucs_status_t;
    fn ucs_config_help_allow_list();
    fn ucs_config_help_array();
    fn ucs_config_help_bitmap();
    fn ucs_config_help_enum();
    fn ucs_config_help_generic();
    fn ucs_config_help_table();
    fn ucs_config_parser_fill_opts() -> ucs_status_t;
    fn ucs_config_parser_print_opts();
    fn ucs_config_parser_release_opts();
    fn ucs_config_parser_set_value() -> ucs_status_t;
    fn ucs_config_release_allow_list();
    fn ucs_config_release_array();
    fn ucs_config_release_string();
    fn ucs_config_release_table();
    fn ucs_config_sprintf_allow_list() -> c_int;
    fn ucs_config_sprintf_array() -> c_int;
    fn ucs_config_sprintf_bitmap() -> c_int;
    fn ucs_config_sprintf_bool() -> c_int;
    fn ucs_config_sprintf_enum() -> c_int;
    fn ucs_config_sprintf_memunits() -> c_int;
    fn ucs_config_sprintf_on_off_auto() -> c_int;
    fn ucs_config_sprintf_string() -> c_int;
    fn ucs_config_sprintf_ternary_auto() -> c_int;
    fn ucs_config_sprintf_uint() -> c_int;
    fn ucs_config_sprintf_ulong() -> c_int;
    fn ucs_config_sprintf_ulunits() -> c_int;
    fn ucs_config_sscanf_allow_list() -> c_int;
    fn ucs_config_sscanf_array() -> c_int;
    fn ucs_config_sscanf_bitmap() -> c_int;
    fn ucs_config_sscanf_bool() -> c_int;
    fn ucs_config_sscanf_enum() -> c_int;
    fn ucs_config_sscanf_memunits() -> c_int;
    fn ucs_config_sscanf_on_off_auto() -> c_int;
    fn ucs_config_sscanf_string() -> c_int;
    fn ucs_config_sscanf_table() -> c_int;
    fn ucs_config_sscanf_ternary() -> c_int;
    fn ucs_config_sscanf_uint() -> c_int;
    fn ucs_config_sscanf_ulong() -> c_int;
    fn ucs_config_sscanf_ulunits() -> c_int;
    fn ucs_fatal_error_format() -> Abort;
    fn ucs_free();
    fn ucs_generate_uuid() -> u64;
    fn ucs_get_cpu_clocks_per_sec() -> f64;
    fn ucs_get_page_size() -> usize;
    fn ucs_get_system_id() -> u64;
    fn ucs_load_modules();
    fn ucs_malloc() -> *mut c_void;
    fn ucs_memunits_range_str() -> *mut c_void;
    fn ucs_memunits_to_str() -> *mut c_void;
    fn ucs_mpool_cleanup();
    fn ucs_mpool_get() -> *mut c_void;
    fn ucs_mpool_hugetlb_free();
    fn ucs_mpool_hugetlb_malloc() -> ucs_status_t;
    fn ucs_mpool_init() -> ucs_status_t;
    fn ucs_mpool_params_reset();
    fn ucs_mpool_put();
    fn ucs_pgtable_cleanup();
    fn ucs_pgtable_init() -> ucs_status_t;
    fn ucs_pgtable_insert() -> ucs_status_t;
    fn ucs_pgtable_lookup() -> *mut c_void;
    fn ucs_pgtable_purge();
    fn ucs_pgtable_remove() -> ucs_status_t;
    fn ucs_pgtable_search_range();
    fn ucs_profile_cleanup();
    fn ucs_profile_init() -> ucs_status_t;
    fn ucs_recursive_spinlock_destroy();
    fn ucs_snprintf_safe();
    fn ucs_snprintf_zero();
    fn ucs_sock_ipportstr_to_sockaddr() -> ucs_status_t;
    fn ucs_sock_port_from_string() -> ucs_status_t;
    fn ucs_sockaddr_sizeof() -> ucs_status_t;
    fn ucs_socket_setopt() -> ucs_status_t;
    fn ucs_spinlock_destroy();
    fn ucs_stats_get_root() -> *mut c_void;
    fn ucs_string_buffer_appendf();
    fn ucs_string_buffer_cleanup();
    fn ucs_string_buffer_cstr() -> *mut c_void;
    fn ucs_string_set_add() -> ucs_status_t;
    fn ucs_string_set_cleanup();
    fn ucs_string_set_init();
    fn ucs_string_set_print_sorted() -> ucs_status_t;
    fn ucs_strncpy_safe() -> *mut c_void;
    fn ucs_strncpy_zero();
    fn ucs_sys_get_num_cpus() -> MinusOne;
    fn ucs_sys_getaffinity() -> MinusOne;
    fn ucs_sys_setaffinity() -> MinusOne;
    fn ucs_x86_init_tsc_freq();

    fn uct_component_query() -> ucs_status_t;
    fn uct_config_release();
    fn uct_ep_connect_to_ep() -> ucs_status_t;
    fn uct_ep_create() -> ucs_status_t;
    fn uct_ep_destroy();
    fn uct_ep_get_address() -> ucs_status_t;
    fn uct_iface_close();
    fn uct_iface_get_address() -> ucs_status_t;
    fn uct_iface_get_device_address() -> ucs_status_t;
    fn uct_iface_is_reachable() -> c_int;
    fn uct_iface_mem_alloc() -> ucs_status_t;
    fn uct_iface_mem_free();
    fn uct_iface_open() -> ucs_status_t;
    fn uct_iface_query() -> ucs_status_t;
    fn uct_iface_set_am_handler() -> ucs_status_t;
    fn uct_md_close();
    fn uct_md_config_read() -> ucs_status_t;
    fn uct_md_iface_config_read() -> ucs_status_t;
    fn uct_md_mem_dereg() -> ucs_status_t;
    fn uct_md_mem_reg() -> ucs_status_t;
    fn uct_md_mkey_pack() -> ucs_status_t;
    fn uct_md_mkey_pack_v2() -> ucs_status_t;
    fn uct_md_open() -> ucs_status_t;
    fn uct_md_query() -> ucs_status_t;
    fn uct_md_query_tl_resources() -> ucs_status_t;
    fn uct_release_tl_resource_list();
    fn uct_rkey_release() -> ucs_status_t;
    fn uct_rkey_unpack() -> ucs_status_t;
    fn uct_worker_create() -> ucs_status_t;
    fn uct_worker_destroy();
}
