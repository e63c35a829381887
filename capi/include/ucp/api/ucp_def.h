/* Part of rucx, under MIT OR Apache-2.0. Generated from capi/src and capi/templates: edit those. */

/* The types and constants of the UCP API.
 *
 * A struct that begins with a mask is read and written only in the fields that the mask names. */

#ifndef RUCX_UCP_API_UCP_DEF_H
#define RUCX_UCP_API_UCP_DEF_H

#include <ucs/config/types.h>
#include <ucs/memory/memory_type.h>
#include <ucs/type/cpu_set.h>
#include <ucs/type/status.h>
#include <ucs/type/thread_mode.h>

BEGIN_C_DECLS

/* A set of settings, from which contexts are made. */
typedef struct ucp_config ucp_config_t;

/* The settings, features and registered memory that a group of workers shares. */
typedef struct ucp_context *ucp_context_h;

/* A place where messages arrive and operations make progress. */
typedef struct ucp_worker *ucp_worker_h;

/* The bytes that tell a peer how to reach a worker. They can be copied to another process. */
typedef struct ucp_address ucp_address_t;

/* The way from one worker to another. */
typedef struct ucp_ep *ucp_ep_h;

/* A socket address at which a worker waits for clients. */
typedef struct ucp_listener *ucp_listener_h;

/* A client that waits to be accepted or rejected. */
typedef struct ucp_conn_request *ucp_conn_request_h;

/* A mapped range of local memory. */
typedef struct ucp_mem *ucp_mem_h;

/* The right to reach a range of a peer's memory. */
typedef struct ucp_rkey *ucp_rkey_h;

/* A tagged message that a probe has found. */
typedef struct ucp_recv_desc *ucp_tag_message_h;

/* A list of local buffers for GPU kernels. */
typedef struct ucp_device_local_mem_list *ucp_device_local_mem_list_h;

/* A list of remote buffers for GPU kernels. */
typedef struct ucp_device_remote_mem_list *ucp_device_remote_mem_list_h;

/* The room for an object's name, with its final zero byte. */
#define UCP_ENTITY_NAME_MAX 32

/* The families of calls that a context is to serve. */
enum ucp_feature {
    /* Tagged messages. */
    UCP_FEATURE_TAG = 1 << 0,
    /* Put and get. */
    UCP_FEATURE_RMA = 1 << 1,
    /* Atomics on 32 bits. */
    UCP_FEATURE_AMO32 = 1 << 2,
    /* Atomics on 64 bits. */
    UCP_FEATURE_AMO64 = 1 << 3,
    /* Sleeping until a worker has work. */
    UCP_FEATURE_WAKEUP = 1 << 4,
    /* Byte streams. */
    UCP_FEATURE_STREAM = 1 << 5,
    /* Active messages. */
    UCP_FEATURE_AM = 1 << 6,
    /* Lending memory handles to a DPU. */
    UCP_FEATURE_EXPORTED_MEMH = 1 << 7,
    /* Communication from GPU kernels. */
    UCP_FEATURE_DEVICE = 1 << 8
};

/* Prepares the client's area of a request, once for all the operations that will reuse it. */
typedef void (*ucp_request_init_callback_t)(void *request);

/* Undoes `request_init` before a request's memory is freed. */
typedef void (*ucp_request_cleanup_callback_t)(void *request);

/* The fields of `ucp_params_t`. */
enum ucp_params_field {
    UCP_PARAM_FIELD_FEATURES = 1 << 0,
    UCP_PARAM_FIELD_REQUEST_SIZE = 1 << 1,
    UCP_PARAM_FIELD_REQUEST_INIT = 1 << 2,
    UCP_PARAM_FIELD_REQUEST_CLEANUP = 1 << 3,
    UCP_PARAM_FIELD_TAG_SENDER_MASK = 1 << 4,
    UCP_PARAM_FIELD_MT_WORKERS_SHARED = 1 << 5,
    UCP_PARAM_FIELD_ESTIMATED_NUM_EPS = 1 << 6,
    UCP_PARAM_FIELD_ESTIMATED_NUM_PPN = 1 << 7,
    UCP_PARAM_FIELD_NAME = 1 << 8,
    UCP_PARAM_FIELD_NODE_LOCAL_ID = 1 << 9
};

/* What a new context is for. */
typedef struct ucp_params {
    /* Which fields are set: bits of `ucp_params_field`. */
    uint64_t field_mask;
    /* Bits of `ucp_feature`. Required. */
    uint64_t features;
    /* How many bytes of each request belong to the client. */
    size_t request_size;
    /* Prepares those bytes. */
    ucp_request_init_callback_t request_init;
    /* Tidies them at the end. */
    ucp_request_cleanup_callback_t request_cleanup;
    /* The bits of a tag that tell senders apart. */
    uint64_t tag_sender_mask;
    /* Non-zero if several threads use the context, each through its own worker. */
    int mt_workers_shared;
    /* A hint: how many endpoints there will be. */
    size_t estimated_num_eps;
    /* A hint: how many processes share a host. */
    size_t estimated_num_ppn;
    /* A label for diagnostics. */
    const char *name;
    /* A hint: this process's number on its host. */
    size_t node_local_id;
} ucp_params_t;

/* The fields of `ucp_lib_attr_t`. */
enum ucp_lib_attr_field {
    UCP_LIB_ATTR_FIELD_MAX_THREAD_LEVEL = 1 << 0
};

/* What the library can do. */
typedef struct ucp_lib_attr {
    /* Which fields the caller wants: bits of `ucp_lib_attr_field`. */
    uint64_t field_mask;
    /* The most permissive thread mode on offer. */
    ucs_thread_mode_t max_thread_level;
} ucp_lib_attr_t;

/* The fields of `ucp_context_attr_t`. */
enum ucp_context_attr_field {
    UCP_ATTR_FIELD_REQUEST_SIZE = 1 << 0,
    UCP_ATTR_FIELD_THREAD_MODE = 1 << 1,
    UCP_ATTR_FIELD_MEMORY_TYPES = 1 << 2,
    UCP_ATTR_FIELD_NAME = 1 << 3,
    UCP_ATTR_FIELD_DEVICE_COUNTER_SIZE = 1 << 4
};

/* Facts about a context. */
typedef struct ucp_context_attr {
    /* Which fields the caller wants: bits of `ucp_context_attr_field`. */
    uint64_t field_mask;
    /* How many bytes the library needs in front of a request that the caller provides. */
    size_t request_size;
    /* How threads may share the context. */
    ucs_thread_mode_t thread_mode;
    /* One bit for each usable `ucs_memory_type_t`. */
    uint64_t memory_types;
    /* Its label. */
    char name[UCP_ENTITY_NAME_MAX];
    /* The size of a counter for GPU kernels. */
    size_t device_counter_size;
} ucp_context_attr_t;

/* Options of a worker. */
typedef enum {
    /* No warning about requests that are still held when it is destroyed. */
    UCP_WORKER_FLAG_IGNORE_REQUEST_LEAK = 1 << 0
} ucp_worker_flags_t;

/* What wakes a sleeping worker. */
typedef enum ucp_wakeup_event_types {
    UCP_WAKEUP_RMA = 1 << 0,
    UCP_WAKEUP_AMO = 1 << 1,
    UCP_WAKEUP_TAG_SEND = 1 << 2,
    UCP_WAKEUP_TAG_RECV = 1 << 3,
    /* Any outgoing operation. */
    UCP_WAKEUP_TX = 1 << 10,
    /* Anything that arrives. */
    UCP_WAKEUP_RX = 1 << 11,
    /* Only events that are new since the last wake-up. */
    UCP_WAKEUP_EDGE = 1 << 16
} ucp_wakeup_event_t;

/* The fields of `ucp_worker_params_t`. */
enum ucp_worker_params_field {
    UCP_WORKER_PARAM_FIELD_THREAD_MODE = 1 << 0,
    UCP_WORKER_PARAM_FIELD_CPU_MASK = 1 << 1,
    UCP_WORKER_PARAM_FIELD_EVENTS = 1 << 2,
    UCP_WORKER_PARAM_FIELD_USER_DATA = 1 << 3,
    UCP_WORKER_PARAM_FIELD_EVENT_FD = 1 << 4,
    UCP_WORKER_PARAM_FIELD_FLAGS = 1 << 5,
    UCP_WORKER_PARAM_FIELD_NAME = 1 << 6,
    UCP_WORKER_PARAM_FIELD_AM_ALIGNMENT = 1 << 7,
    UCP_WORKER_PARAM_FIELD_CLIENT_ID = 1 << 8
};

/* What a new worker is for. */
typedef struct ucp_worker_params {
    /* Which fields are set: bits of `ucp_worker_params_field`. */
    uint64_t field_mask;
    /* How threads will share it. */
    ucs_thread_mode_t thread_mode;
    /* A hint: the CPUs that will use it. */
    ucs_cpu_set_t cpu_mask;
    /* Bits of `ucp_wakeup_event_t`. */
    unsigned events;
    /* The epoll data that its events carry in `event_fd`. */
    void *user_data;
    /* The caller's epoll descriptor, which is to receive its events. */
    int event_fd;
    /* Bits of `ucp_worker_flags_t`. */
    uint64_t flags;
    /* A label for diagnostics. */
    const char *name;
    /* The alignment of the data that active-message handlers are given. */
    size_t am_alignment;
    /* The number by which it introduces itself to listeners. */
    uint64_t client_id;
} ucp_worker_params_t;

/* Which form of a worker's address is wanted. */
typedef enum {
    /* For peers on other hosts: without shared memory. */
    UCP_WORKER_ADDRESS_FLAG_NET_ONLY = 1 << 0
} ucp_worker_address_flags_t;

/* The fields of `ucp_worker_attr_t`. */
enum ucp_worker_attr_field {
    UCP_WORKER_ATTR_FIELD_THREAD_MODE = 1 << 0,
    UCP_WORKER_ATTR_FIELD_ADDRESS = 1 << 1,
    UCP_WORKER_ATTR_FIELD_ADDRESS_FLAGS = 1 << 2,
    UCP_WORKER_ATTR_FIELD_MAX_AM_HEADER = 1 << 3,
    UCP_WORKER_ATTR_FIELD_NAME = 1 << 4,
    UCP_WORKER_ATTR_FIELD_MAX_INFO_STRING = 1 << 5
};

/* Facts about a worker. */
typedef struct ucp_worker_attr {
    /* Which fields the caller wants: bits of `ucp_worker_attr_field`. */
    uint64_t field_mask;
    /* How threads may share it. */
    ucs_thread_mode_t thread_mode;
    /* Set by the caller: bits of `ucp_worker_address_flags_t`. */
    uint32_t address_flags;
    /* Its address, to be given back with `ucp_worker_release_address`. */
    ucp_address_t *address;
    /* The size of the address in bytes. */
    size_t address_length;
    /* The longest header of an active message. */
    size_t max_am_header;
    /* Its label. */
    char name[UCP_ENTITY_NAME_MAX];
    /* The room that `ucp_request_query` needs for a description. */
    size_t max_debug_string;
} ucp_worker_attr_t;

/* The fields of `ucp_worker_address_attr_t`. */
enum ucp_worker_address_attr_field {
    UCP_WORKER_ADDRESS_ATTR_FIELD_UID = 1 << 0
};

/* Facts read from an address. */
typedef struct ucp_worker_address_attr {
    /* Which fields the caller wants: bits of `ucp_worker_address_attr_field`. */
    uint64_t field_mask;
    /* The number that identifies its worker. */
    uint64_t worker_uid;
} ucp_worker_address_attr_t;

/* What an endpoint promises when its peer fails. */
typedef enum {
    /* Nothing. */
    UCP_ERR_HANDLING_MODE_NONE = 0,
    /* Every operation still completes, and the error handler runs. */
    UCP_ERR_HANDLING_MODE_PEER = 1,
    /* The same, but only once no other path to the peer is left. */
    UCP_ERR_HANDLING_MODE_FAILOVER = 2
} ucp_err_handling_mode_t;

/* Hears that an endpoint has failed. The endpoint still has to be closed. */
typedef void (*ucp_err_handler_cb_t)(void *arg, ucp_ep_h ep, ucs_status_t status);

/* Whom to tell when an endpoint fails. */
typedef struct ucp_err_handler {
    /* The function. */
    ucp_err_handler_cb_t cb;
    /* Its first argument. */
    void *arg;
} ucp_err_handler_t;

/* Options of an endpoint. */
enum ucp_ep_params_flags_field {
    /* Connect to the listener at `sockaddr`. */
    UCP_EP_PARAMS_FLAGS_CLIENT_SERVER = 1 << 0,
    /* An endpoint to its own worker pairs with a second one, not with itself. */
    UCP_EP_PARAMS_FLAGS_NO_LOOPBACK = 1 << 1,
    /* Tell the listener the worker's `client_id`. */
    UCP_EP_PARAMS_FLAGS_SEND_CLIENT_ID = 1 << 2
};

/* The fields of `ucp_ep_params_t`. */
enum ucp_ep_params_field {
    UCP_EP_PARAM_FIELD_REMOTE_ADDRESS = 1 << 0,
    UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE = 1 << 1,
    UCP_EP_PARAM_FIELD_ERR_HANDLER = 1 << 2,
    UCP_EP_PARAM_FIELD_USER_DATA = 1 << 3,
    UCP_EP_PARAM_FIELD_SOCK_ADDR = 1 << 4,
    UCP_EP_PARAM_FIELD_FLAGS = 1 << 5,
    UCP_EP_PARAM_FIELD_CONN_REQUEST = 1 << 6,
    UCP_EP_PARAM_FIELD_NAME = 1 << 7,
    UCP_EP_PARAM_FIELD_LOCAL_SOCK_ADDR = 1 << 8
};

/* Where a new endpoint leads: to one of `address`, `sockaddr` and `conn_request`. */
typedef struct ucp_ep_params {
    /* Which fields are set: bits of `ucp_ep_params_field`. */
    uint64_t field_mask;
    /* The peer worker's address. */
    const ucp_address_t *address;
    /* What happens if the peer fails. */
    ucp_err_handling_mode_t err_mode;
    /* Who hears of it. */
    ucp_err_handler_t err_handler;
    /* A value that queries and stream polls hand back. */
    void *user_data;
    /* Bits of `ucp_ep_params_flags_field`. */
    unsigned flags;
    /* The listener to connect to. */
    ucs_sock_addr_t sockaddr;
    /* The client to accept. */
    ucp_conn_request_h conn_request;
    /* A label for diagnostics. */
    const char *name;
    /* The local address to connect from. */
    ucs_sock_addr_t local_sockaddr;
} ucp_ep_params_t;

/* Options of `ucp_ep_close_nbx`. */
typedef enum {
    /* Cancel what is outstanding instead of flushing it. */
    UCP_EP_CLOSE_FLAG_FORCE = 1 << 0
} ucp_ep_close_flags_t;

/* The modes of `ucp_ep_close_nb`. */
enum ucp_ep_close_mode {
    /* Cancel what is outstanding. */
    UCP_EP_CLOSE_MODE_FORCE = 0,
    /* Finish what is outstanding. */
    UCP_EP_CLOSE_MODE_FLUSH = 1
};

/* One transport that an endpoint uses. The library owns the strings. */
typedef struct {
    /* Such as `tcp`. */
    const char *transport_name;
    /* Such as `eth0`. */
    const char *device_name;
} ucp_transport_entry_t;

/* The caller's room for a list of transports. */
typedef struct {
    /* The first entry. */
    ucp_transport_entry_t *entries;
    /* How many fit; afterwards, how many were written. */
    unsigned num_entries;
    /* The size of an entry as the caller was compiled. */
    size_t entry_size;
} ucp_transports_t;

/* The fields of `ucp_ep_attr_t`. */
enum ucp_ep_attr_field {
    UCP_EP_ATTR_FIELD_NAME = 1 << 0,
    UCP_EP_ATTR_FIELD_LOCAL_SOCKADDR = 1 << 1,
    UCP_EP_ATTR_FIELD_REMOTE_SOCKADDR = 1 << 2,
    UCP_EP_ATTR_FIELD_TRANSPORTS = 1 << 3,
    UCP_EP_ATTR_FIELD_USER_DATA = 1 << 4
};

/* Facts about an endpoint. */
typedef struct ucp_ep_attr {
    /* Which fields the caller wants: bits of `ucp_ep_attr_field`. */
    uint64_t field_mask;
    /* Its label. */
    char name[UCP_ENTITY_NAME_MAX];
    /* This side of a connection made through a listener. */
    struct sockaddr_storage local_sockaddr;
    /* The other side. */
    struct sockaddr_storage remote_sockaddr;
    /* What carries its data. */
    ucp_transports_t transports;
    /* The value that it was created with. */
    void *user_data;
} ucp_ep_attr_t;

/* The fields of `ucp_ep_evaluate_perf_param_t`. */
typedef enum ucp_ep_perf_param_field {
    UCP_EP_PERF_PARAM_FIELD_MESSAGE_SIZE = 1 << 0
} ucp_ep_perf_param_field_t;

/* The transfer whose cost is to be estimated. */
typedef struct {
    /* Which fields are set: bits of `ucp_ep_perf_param_field_t`. */
    uint64_t field_mask;
    /* Its size in bytes. */
    size_t message_size;
} ucp_ep_evaluate_perf_param_t;

/* The fields of `ucp_ep_evaluate_perf_attr_t`. */
typedef enum ucp_ep_perf_attr_field {
    UCP_EP_PERF_ATTR_FIELD_ESTIMATED_TIME = 1 << 0
} ucp_ep_perf_attr_field_t;

/* The estimated cost of a transfer. */
typedef struct {
    /* Which fields the caller wants: bits of `ucp_ep_perf_attr_field_t`. */
    uint64_t field_mask;
    /* In seconds. */
    double estimated_time;
} ucp_ep_evaluate_perf_attr_t;

/* Receives the endpoint that the library has made for a new client. */
typedef void (*ucp_listener_accept_callback_t)(ucp_ep_h ep, void *arg);

/* Hears of a new client, which must then be given to `ucp_ep_create` or `ucp_listener_reject`. */
typedef void (*ucp_listener_conn_callback_t)(ucp_conn_request_h conn_request, void *arg);

/* The older handler, which accepts every client. */
typedef struct ucp_listener_accept_handler {
    /* The function. */
    ucp_listener_accept_callback_t cb;
    /* Its last argument. */
    void *arg;
} ucp_listener_accept_handler_t;

/* The handler that decides on each client. */
typedef struct ucp_listener_conn_handler {
    /* The function. */
    ucp_listener_conn_callback_t cb;
    /* Its last argument. */
    void *arg;
} ucp_listener_conn_handler_t;

/* The fields of `ucp_listener_params_t`. */
enum ucp_listener_params_field {
    UCP_LISTENER_PARAM_FIELD_SOCK_ADDR = 1 << 0,
    UCP_LISTENER_PARAM_FIELD_ACCEPT_HANDLER = 1 << 1,
    UCP_LISTENER_PARAM_FIELD_CONN_HANDLER = 1 << 2
};

/* Where a new listener waits, and the one handler that it calls. */
typedef struct ucp_listener_params {
    /* Which fields are set: bits of `ucp_listener_params_field`. */
    uint64_t field_mask;
    /* The address to bind. Port 0 takes any free port. */
    ucs_sock_addr_t sockaddr;
    /* Gets an endpoint for each client. */
    ucp_listener_accept_handler_t accept_handler;
    /* Gets a request for each client. */
    ucp_listener_conn_handler_t conn_handler;
} ucp_listener_params_t;

/* The fields of `ucp_listener_attr_t`. */
enum ucp_listener_attr_field {
    UCP_LISTENER_ATTR_FIELD_SOCKADDR = 1 << 0
};

/* Facts about a listener. */
typedef struct ucp_listener_attr {
    /* Which fields the caller wants: bits of `ucp_listener_attr_field`. */
    uint64_t field_mask;
    /* The address that it is bound to. */
    struct sockaddr_storage sockaddr;
} ucp_listener_attr_t;

/* The fields of `ucp_conn_request_attr_t`. */
enum ucp_conn_request_attr_field {
    UCP_CONN_REQUEST_ATTR_FIELD_CLIENT_ADDR = 1 << 0,
    UCP_CONN_REQUEST_ATTR_FIELD_CLIENT_ID = 1 << 1
};

/* Facts about a waiting client. */
typedef struct ucp_conn_request_attr {
    /* Which fields the caller wants: bits of `ucp_conn_request_attr_field`. */
    uint64_t field_mask;
    /* Where it connects from. */
    struct sockaddr_storage client_address;
    /* The number that it sent. */
    uint64_t client_id;
} ucp_conn_request_attr_t;

/* A class from `ucp_dt_type` in the low bits, with the element size or the generic type's handle above them. */
typedef uint64_t ucp_datatype_t;

/* The classes of datatype. */
enum ucp_dt_type {
    /* Elements of one size, side by side. */
    UCP_DATATYPE_CONTIG = 0,
    /* Reserved. */
    UCP_DATATYPE_STRIDED = 1,
    /* An array of `ucp_dt_iov_t`. */
    UCP_DATATYPE_IOV = 2,
    /* A `ucp_dt_local_sgl_t` or a `ucp_dt_remote_sgl_t`. */
    UCP_DATATYPE_SGL = 4,
    /* Packed and unpacked by the caller's functions. */
    UCP_DATATYPE_GENERIC = 7,
    /* How many bits the class takes. */
    UCP_DATATYPE_SHIFT = 3,
    UCP_DATATYPE_CLASS_MASK = (1 << UCP_DATATYPE_SHIFT) - 1
};

/* One piece of a scattered buffer. */
typedef struct ucp_dt_iov {
    /* Its start. Ignored if the piece is empty. */
    void *buffer;
    /* Its size in bytes. */
    size_t length;
} ucp_dt_iov_t;

/* The fields of `ucp_dt_local_sgl_t`. */
enum ucp_dt_local_sgl_field {
    UCP_DT_LOCAL_SGL_FIELD_BUFFERS = 1 << 0,
    UCP_DT_LOCAL_SGL_FIELD_LENGTHS = 1 << 1,
    UCP_DT_LOCAL_SGL_FIELD_MEMHS = 1 << 2,
    UCP_DT_LOCAL_SGL_FIELD_COUNTS = 1 << 3,
    UCP_DT_LOCAL_SGL_FIELD_STRIDES = 1 << 4
};

/* The local side of a scatter-gather list, as parallel arrays. */
typedef struct {
    /* Which fields are set: bits of `ucp_dt_local_sgl_field`. */
    uint64_t field_mask;
    /* Where each piece starts. */
    void *const *buffers;
    /* The size of each, in bytes. */
    const size_t *lengths;
    /* The mapping that holds each. */
    const ucp_mem_h *memhs;
    /* How often each repeats. */
    const size_t *counts;
    /* The distance between its repeats, in bytes. */
    const size_t *strides;
} ucp_dt_local_sgl_t;

/* The fields of `ucp_dt_remote_sgl_t`. */
enum ucp_dt_remote_sgl_field {
    UCP_DT_REMOTE_SGL_FIELD_REMOTE_ADDRS = 1 << 0,
    UCP_DT_REMOTE_SGL_FIELD_LENGTHS = 1 << 1,
    UCP_DT_REMOTE_SGL_FIELD_RKEYS = 1 << 2
};

/* The remote side of a scatter-gather list, as parallel arrays. */
typedef struct {
    /* Which fields are set: bits of `ucp_dt_remote_sgl_field`. */
    uint64_t field_mask;
    /* Where each piece starts. */
    const uint64_t *remote_addrs;
    /* The size of each, in bytes. */
    const size_t *lengths;
    /* The key to each. */
    const ucp_rkey_h *rkeys;
} ucp_dt_remote_sgl_t;

/* The functions of a generic datatype. Each operation makes one start and one `finish`. */
typedef struct ucp_generic_dt_ops {
    /* Begins a send, and returns the state for the other calls. */
    void *(*start_pack)(void *context, const void *buffer, size_t count);
    /* Begins a receive, and returns the state for the other calls. */
    void *(*start_unpack)(void *context, void *buffer, size_t count);
    /* How many bytes the whole buffer packs into. */
    size_t (*packed_size)(void *state);
    /* Writes packed bytes from `offset` on, and returns how many, which may be fewer than offered. */
    size_t (*pack)(void *state, size_t offset, void *dest, size_t max_length);
    /* Takes the packed bytes that begin at `offset`. */
    ucs_status_t (*unpack)(void *state, size_t offset, const void *src, size_t length);
    /* Disposes of the state. */
    void (*finish)(void *state);
} ucp_generic_dt_ops_t;

/* The fields of `ucp_datatype_attr_t`. */
enum ucp_datatype_attr_field {
    UCP_DATATYPE_ATTR_FIELD_PACKED_SIZE = 1 << 0,
    UCP_DATATYPE_ATTR_FIELD_BUFFER = 1 << 1,
    UCP_DATATYPE_ATTR_FIELD_COUNT = 1 << 2
};

/* A question about a datatype, and its answer. */
typedef struct ucp_datatype_attr {
    /* Which fields the caller wants: bits of `ucp_datatype_attr_field`. */
    uint64_t field_mask;
    /* How many bytes `buffer` and `count` make in a message. */
    size_t packed_size;
    /* Set by the caller, unless the type is contiguous. */
    const void *buffer;
    /* Set by the caller; otherwise 1. */
    size_t count;
} ucp_datatype_attr_t;

/* The 64 bits by which a receive picks its message. */
typedef uint64_t ucp_tag_t;

/* The message that a receive or a probe matched. */
typedef struct ucp_tag_recv_info {
    /* The tag that it was sent with. */
    ucp_tag_t sender_tag;
    /* Its full size in bytes, even if it was truncated. */
    size_t length;
} ucp_tag_recv_info_t;

/* Hears that a tag receive of the older API has ended. */
typedef void (*ucp_tag_recv_callback_t)(void *request, ucs_status_t status, ucp_tag_recv_info_t *info);

/* Hears that a tag receive has ended. */
typedef void (*ucp_tag_recv_nbx_callback_t)(void *request, ucs_status_t status, const ucp_tag_recv_info_t *tag_info,
    void *user_data);

/* Options of a stream receive. */
typedef enum {
    /* Complete only when the buffer is full. */
    UCP_STREAM_RECV_FLAG_WAITALL = 1 << 0
} ucp_stream_recv_flags_t;

/* An endpoint that has stream data waiting. */
typedef struct ucp_stream_poll_ep {
    /* The endpoint. */
    ucp_ep_h ep;
    /* The value that it was created with. */
    void *user_data;
    /* Reserved. */
    unsigned flags;
    /* Reserved. */
    uint8_t reserved[16];
} ucp_stream_poll_ep_t;

/* Hears that a stream receive of the older API has ended with `length` bytes. */
typedef void (*ucp_stream_recv_callback_t)(void *request, ucs_status_t status, size_t length);

/* Hears that a stream receive has ended with `length` bytes. */
typedef void (*ucp_stream_recv_nbx_callback_t)(void *request, ucs_status_t status, size_t length, void *user_data);

/* What a handler asks for. */
enum ucp_am_cb_flags {
    /* One call for each message, never for a part of one. */
    UCP_AM_FLAG_WHOLE_MSG = 1 << 0,
    /* Data that it may always keep. */
    UCP_AM_FLAG_PERSISTENT_DATA = 1 << 1
};

/* Options of an active-message send. */
enum ucp_send_am_flags {
    /* Give the handler an endpoint back to the sender. */
    UCP_AM_SEND_FLAG_REPLY = 1 << 0,
    /* Send the data with the header, whatever its size. */
    UCP_AM_SEND_FLAG_EAGER = 1 << 1,
    /* Let the receiver fetch the data, whatever its size. */
    UCP_AM_SEND_FLAG_RNDV = 1 << 2,
    /* The header may be reused as soon as the call returns. */
    UCP_AM_SEND_FLAG_COPY_HEADER = 1 << 3,
    UCP_AM_SEND_REPLY = UCP_AM_SEND_FLAG_REPLY
};

/* What a handler of the older API is told about its data. */
enum ucp_cb_param_flags {
    /* It may keep the data, by returning `UCS_INPROGRESS`. */
    UCP_CB_PARAM_FLAG_DATA = 1 << 0
};

/* What a handler is told about its message. */
typedef enum {
    /* `reply_ep` is set. */
    UCP_AM_RECV_ATTR_FIELD_REPLY_EP = 1 << 0,
    /* It may keep the data, by returning `UCS_INPROGRESS`. */
    UCP_AM_RECV_ATTR_FLAG_DATA = 1 << 16,
    /* The data is still with the sender: `data` is a descriptor for `ucp_am_recv_data_nbx`. */
    UCP_AM_RECV_ATTR_FLAG_RNDV = 1 << 17
} ucp_am_recv_attr_t;

/* The circumstances of an active message. */
typedef struct ucp_am_recv_param {
    /* Bits of `ucp_am_recv_attr_t`. */
    uint64_t recv_attr;
    /* An endpoint back to the sender. */
    ucp_ep_h reply_ep;
} ucp_am_recv_param_t;

/* Handles an active message of the older API. */
typedef ucs_status_t (*ucp_am_callback_t)(void *arg, void *data, size_t length, ucp_ep_h reply_ep, unsigned flags);

/* Handles an active message. Returns `UCS_OK` when done with `data`, or `UCS_INPROGRESS` to keep it. */
typedef ucs_status_t (*ucp_am_recv_callback_t)(void *arg, const void *header, size_t header_length, void *data,
    size_t length, const ucp_am_recv_param_t *param);

/* Hears that the data of an active message has been fetched. */
typedef void (*ucp_am_recv_data_nbx_callback_t)(void *request, ucs_status_t status, size_t length, void *user_data);

/* The fields of `ucp_am_handler_param_t`. */
enum ucp_am_handler_param_field {
    UCP_AM_HANDLER_PARAM_FIELD_ID = 1 << 0,
    UCP_AM_HANDLER_PARAM_FIELD_FLAGS = 1 << 1,
    UCP_AM_HANDLER_PARAM_FIELD_CB = 1 << 2,
    UCP_AM_HANDLER_PARAM_FIELD_ARG = 1 << 3
};

/* A handler, and the messages that it is for. */
typedef struct ucp_am_handler_param {
    /* Which fields are set: bits of `ucp_am_handler_param_field`. */
    uint64_t field_mask;
    /* The number that senders name. */
    unsigned id;
    /* Bits of `ucp_am_cb_flags`. */
    uint32_t flags;
    /* The function, or NULL to remove the handler. */
    ucp_am_recv_callback_t cb;
    /* Its first argument. */
    void *arg;
} ucp_am_handler_param_t;

/* Hears that an outgoing operation of the older API has ended. */
typedef void (*ucp_send_callback_t)(void *request, ucs_status_t status);

/* Hears that an outgoing operation has ended, so that its buffer is free again. */
typedef void (*ucp_send_nbx_callback_t)(void *request, ucs_status_t status, void *user_data);

/* The fields of `ucp_request_param_t`, and the options that all operations share. */
typedef enum {
    UCP_OP_ATTR_FIELD_REQUEST = 1 << 0,
    UCP_OP_ATTR_FIELD_CALLBACK = 1 << 1,
    UCP_OP_ATTR_FIELD_USER_DATA = 1 << 2,
    UCP_OP_ATTR_FIELD_DATATYPE = 1 << 3,
    UCP_OP_ATTR_FIELD_FLAGS = 1 << 4,
    UCP_OP_ATTR_FIELD_REPLY_BUFFER = 1 << 5,
    UCP_OP_ATTR_FIELD_MEMORY_TYPE = 1 << 6,
    UCP_OP_ATTR_FIELD_RECV_INFO = 1 << 7,
    UCP_OP_ATTR_FIELD_MEMH = 1 << 8,
    UCP_OP_ATTR_FIELD_REMOTE_DATATYPE = 1 << 9,
    UCP_OP_ATTR_FIELD_REMOTE = 1 << 10,
    UCP_OP_ATTR_FIELD_REMOTE_COUNT = 1 << 11,
    /* Return a request even if the operation is already complete. */
    UCP_OP_ATTR_FLAG_NO_IMM_CMPL = 1 << 16,
    /* A hint: freeing the buffer soon matters more than delivering soon. */
    UCP_OP_ATTR_FLAG_FAST_CMPL = 1 << 17,
    /* Complete during the call, or fail with `UCS_ERR_NO_RESOURCE`. */
    UCP_OP_ATTR_FLAG_FORCE_IMM_CMPL = 1 << 18,
    /* A hint: many operations are in flight, so bandwidth matters more than latency. */
    UCP_OP_ATTR_FLAG_MULTI_SEND = 1 << 19
} ucp_op_attr_t;

/* The optional arguments of every `_nbx` call. */
typedef struct {
    /* Which fields are set, and options: bits of `ucp_op_attr_t`. */
    uint32_t op_attr_mask;
    /* Options of this kind of operation. */
    uint32_t flags;
    /* The caller's own request: the end of the `request_size` bytes that `ucp_context_query` asks for. */
    void *request;
    /* Runs on completion, if the call returned a request. */
    union {
        /* For sends, puts, gets, atomics, flushes and closes. */
        ucp_send_nbx_callback_t send;
        /* For tag receives. */
        ucp_tag_recv_nbx_callback_t recv;
        /* For stream receives. */
        ucp_stream_recv_nbx_callback_t recv_stream;
        /* For fetching the data of an active message. */
        ucp_am_recv_data_nbx_callback_t recv_am;
    } cb;
    /* What the count counts; otherwise bytes. */
    ucp_datatype_t datatype;
    /* The callback's last argument. */
    void *user_data;
    /* Where a fetching atomic puts the old value. */
    void *reply_buffer;
    /* Where the buffer lives, if the caller knows. */
    ucs_memory_type_t memory_type;
    /* Filled in when a receive completes during the call. */
    union {
        /* For the data of an active message. */
        size_t *length;
        /* For a tag receive. */
        ucp_tag_recv_info_t *tag_info;
    } recv_info;
    /* A mapping that holds the buffer. */
    ucp_mem_h memh;
    /* The datatype of `remote`. */
    ucp_datatype_t remote_datatype;
    /* The remote side of a scatter-gather operation. */
    const void *remote;
    /* How many pieces it has. */
    size_t remote_count;
} ucp_request_param_t;

/* The fields of `ucp_request_attr_t`. */
typedef enum {
    UCP_REQUEST_ATTR_FIELD_INFO_STRING = 1 << 0,
    UCP_REQUEST_ATTR_FIELD_INFO_STRING_SIZE = 1 << 1,
    UCP_REQUEST_ATTR_FIELD_STATUS = 1 << 2,
    UCP_REQUEST_ATTR_FIELD_MEM_TYPE = 1 << 3
} ucp_req_attr_field;

/* Facts about a request. */
typedef struct {
    /* Which fields the caller wants: bits of `ucp_req_attr_field`. */
    uint64_t field_mask;
    /* The caller's room for a description. */
    char *debug_string;
    /* The size of that room. */
    size_t debug_string_size;
    /* How the operation stands. */
    ucs_status_t status;
    /* Where its buffer lives. */
    ucs_memory_type_t mem_type;
} ucp_request_attr_t;

/* The remote address of an operation that gives its addresses in `ucp_request_param_t`. */
#define UCP_REMOTE_ADDR_INVALID UINT64_MAX

/* The key of an operation that gives its keys in `ucp_request_param_t`. */
#define UCP_RKEY_INVALID NULL

/* Options of a mapping. */
enum {
    /* Pages may be brought in on first use. */
    UCP_MEM_MAP_NONBLOCK = 1 << 0,
    /* The library provides the memory. */
    UCP_MEM_MAP_ALLOCATE = 1 << 1,
    /* It provides it exactly at `address`. */
    UCP_MEM_MAP_FIXED = 1 << 2,
    /* A hint: peers map alike, and would like their keys to compare equal. */
    UCP_MEM_MAP_SYMMETRIC_RKEY = 1 << 3,
    /* Pages are to be pinned from the start. */
    UCP_MEM_MAP_LOCK = 1 << 4
};

/* Who may do what with a mapping. */
enum {
    UCP_MEM_MAP_PROT_LOCAL_READ = 1 << 0,
    UCP_MEM_MAP_PROT_LOCAL_WRITE = 1 << 1,
    UCP_MEM_MAP_PROT_REMOTE_READ = 1 << 8,
    UCP_MEM_MAP_PROT_REMOTE_WRITE = 1 << 9
};

/* The fields of `ucp_mem_map_params_t`. */
enum ucp_mem_map_params_field {
    UCP_MEM_MAP_PARAM_FIELD_ADDRESS = 1 << 0,
    UCP_MEM_MAP_PARAM_FIELD_LENGTH = 1 << 1,
    UCP_MEM_MAP_PARAM_FIELD_FLAGS = 1 << 2,
    UCP_MEM_MAP_PARAM_FIELD_PROT = 1 << 3,
    UCP_MEM_MAP_PARAM_FIELD_MEMORY_TYPE = 1 << 4,
    UCP_MEM_MAP_PARAM_FIELD_EXPORTED_MEMH_BUFFER = 1 << 5
};

/* The memory to map or to allocate. */
typedef struct ucp_mem_map_params {
    /* Which fields are set: bits of `ucp_mem_map_params_field`. */
    uint64_t field_mask;
    /* Its start. */
    void *address;
    /* Its size in bytes. */
    size_t length;
    /* `UCP_MEM_MAP_` options. */
    unsigned flags;
    /* `UCP_MEM_MAP_PROT_` bits; otherwise all of them. */
    unsigned prot;
    /* Where it lives, or is to live. */
    ucs_memory_type_t memory_type;
    /* Another process's exported handle, to map instead. */
    const void *exported_memh_buffer;
} ucp_mem_map_params_t;

/* The fields of `ucp_mem_attr_t`. */
enum ucp_mem_attr_field {
    UCP_MEM_ATTR_FIELD_ADDRESS = 1 << 0,
    UCP_MEM_ATTR_FIELD_LENGTH = 1 << 1,
    UCP_MEM_ATTR_FIELD_MEM_TYPE = 1 << 2
};

/* Facts about a mapping. */
typedef struct ucp_mem_attr {
    /* Which fields the caller wants: bits of `ucp_mem_attr_field`. */
    uint64_t field_mask;
    /* Its start. */
    void *address;
    /* Its size in bytes. */
    size_t length;
    /* Where it lives. */
    ucs_memory_type_t mem_type;
} ucp_mem_attr_t;

/* How a range is going to be used. */
typedef enum ucp_mem_advice {
    UCP_MADV_NORMAL = 0,
    /* Soon, so its pages are worth bringing in now. */
    UCP_MADV_WILLNEED = 1
} ucp_mem_advice_t;

/* The fields of `ucp_mem_advise_params_t`. */
enum ucp_mem_advise_params_field {
    UCP_MEM_ADVISE_PARAM_FIELD_ADDRESS = 1 << 0,
    UCP_MEM_ADVISE_PARAM_FIELD_LENGTH = 1 << 1,
    UCP_MEM_ADVISE_PARAM_FIELD_ADVICE = 1 << 2
};

/* Advice on a part of a mapping. */
typedef struct ucp_mem_advise_params {
    /* Which fields are set: bits of `ucp_mem_advise_params_field`. */
    uint64_t field_mask;
    /* The part's start. */
    void *address;
    /* Its size in bytes. */
    size_t length;
    /* The advice. */
    ucp_mem_advice_t advice;
} ucp_mem_advise_params_t;

/* What a mapping is packed as. */
enum ucp_memh_pack_flags {
    /* A handle for `ucp_mem_map` on a DPU, instead of a remote key. */
    UCP_MEMH_PACK_FLAG_EXPORT = 1 << 0
};

/* The fields of `ucp_memh_pack_params_t`. */
enum ucp_memh_pack_params_field {
    UCP_MEMH_PACK_PARAM_FIELD_FLAGS = 1 << 0
};

/* Options of `ucp_memh_pack`. */
typedef struct ucp_memh_pack_params {
    /* Which fields are set: bits of `ucp_memh_pack_params_field`. */
    uint64_t field_mask;
    /* Bits of `ucp_memh_pack_flags`. */
    uint64_t flags;
} ucp_memh_pack_params_t;

/* Options of `ucp_memh_buffer_release`. */
typedef struct ucp_memh_buffer_release_params {
    /* Zero: there are none yet. */
    uint64_t field_mask;
} ucp_memh_buffer_release_params_t;

/* Options of `ucp_rkey_compare`. */
typedef struct ucp_rkey_compare_params {
    /* Zero: there are none yet. */
    uint64_t field_mask;
} ucp_rkey_compare_params_t;

/* The operations of `ucp_atomic_op_nbx`. */
typedef enum {
    UCP_ATOMIC_OP_ADD = 0,
    UCP_ATOMIC_OP_SWAP = 1,
    UCP_ATOMIC_OP_CSWAP = 2,
    UCP_ATOMIC_OP_AND = 3,
    UCP_ATOMIC_OP_OR = 4,
    UCP_ATOMIC_OP_XOR = 5,
    UCP_ATOMIC_OP_LAST = 6
} ucp_atomic_op_t;

/* The operations of `ucp_atomic_post`, which return nothing. */
typedef enum {
    UCP_ATOMIC_POST_OP_ADD = 0,
    UCP_ATOMIC_POST_OP_AND = 1,
    UCP_ATOMIC_POST_OP_OR = 2,
    UCP_ATOMIC_POST_OP_XOR = 3,
    UCP_ATOMIC_POST_OP_LAST = 4
} ucp_atomic_post_op_t;

/* The operations of `ucp_atomic_fetch_nb`, which return the old value. */
typedef enum {
    UCP_ATOMIC_FETCH_OP_FADD = 0,
    UCP_ATOMIC_FETCH_OP_SWAP = 1,
    UCP_ATOMIC_FETCH_OP_CSWAP = 2,
    UCP_ATOMIC_FETCH_OP_FAND = 3,
    UCP_ATOMIC_FETCH_OP_FOR = 4,
    UCP_ATOMIC_FETCH_OP_FXOR = 5,
    UCP_ATOMIC_FETCH_OP_LAST = 6
} ucp_atomic_fetch_op_t;

END_C_DECLS

#endif
