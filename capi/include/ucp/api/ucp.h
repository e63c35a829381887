/* Part of rucx, under MIT OR Apache-2.0. Generated from capi/src and capi/templates: edit those. */

/* The UCP API: tagged messages, active messages, streams and remote memory access.
 *
 * A call that returns `ucs_status_ptr_t` gives NULL if it has completed, a failure (`UCS_PTR_IS_ERR`), or a request
 * that `ucp_worker_progress` will complete and that the caller must free. */

#ifndef RUCX_UCP_API_UCP_H
#define RUCX_UCP_API_UCP_H

#include <stdio.h>
#include <sys/types.h>
#include <ucp/api/ucp_compat.h>
#include <ucp/api/ucp_def.h>
#include <ucp/api/ucp_version.h>

BEGIN_C_DECLS

/* The datatypes that need no creating: elements of `size` bytes, an array of `ucp_dt_iov_t`, a scatter-gather list. */
#define ucp_dt_make_contig(size) (UCP_DATATYPE_CONTIG | (ucp_datatype_t)(size) << UCP_DATATYPE_SHIFT)
#define ucp_dt_make_iov() ((ucp_datatype_t)UCP_DATATYPE_IOV)
#define ucp_dt_make_sgl() ((ucp_datatype_t)UCP_DATATYPE_SGL)

/* Gives the version of UCX that this library stands in for.
 *
 * Requires: Each pointer is valid for a write. */
void ucp_get_version(unsigned *major_version, unsigned *minor_version, unsigned *release_number);

/* Gives the numbers of `ucp_get_version` as a static string, with dots between them. */
const char *ucp_get_version_string(void);

/* Reports what the library can do.
 *
 * Requires: `attr` has its mask set, and room for the fields that the mask names. */
ucs_status_t ucp_lib_query(ucp_lib_attr_t *attr);

/* Sets the handler for an id, or removes it. A handler always gets a whole message, which it may keep if its flags say so.
 *
 * Requires: UCX's rules. */
ucs_status_t ucp_worker_set_am_recv_handler(ucp_worker_h worker, const ucp_am_handler_param_t *param);

/* Sends an active message. The header is copied during the call.
 *
 * Requires: UCX's rules. */
ucs_status_ptr_t ucp_am_send_nbx(ucp_ep_h ep, unsigned id, const void *header, size_t header_length, const void *buffer,
    size_t count, const ucp_request_param_t *param);

/* Receives the data that a handler was shown. For data that waits at the sender, a request is always returned.
 *
 * Requires: UCX's rules. */
ucs_status_ptr_t ucp_am_recv_data_nbx(ucp_worker_h worker, void *data_desc, void *buffer, size_t count,
    const ucp_request_param_t *param);

/* Gives up data that a handler has kept.
 *
 * Requires: UCX's rules. */
void ucp_am_data_release(ucp_worker_h worker, void *data);

/* Applies an atomic to a peer's word. Without a reply buffer it ends at once, and a flush waits for its effect.
 *
 * Requires: UCX's rules. */
ucs_status_ptr_t ucp_atomic_op_nbx(ucp_ep_h ep, ucp_atomic_op_t opcode, const void *buffer, size_t count,
    uint64_t remote_addr, ucp_rkey_h rkey, const ucp_request_param_t *param);

/* Reads the settings from the environment, where `PREFIX_UCX_X` overrides `UCX_X`. As in UCX, `filename` is unused.
 *
 * Requires: UCX's rules. */
ucs_status_t ucp_config_read(const char *env_prefix, const char *filename, ucp_config_t **config_p);

/* Frees a set of settings.
 *
 * Requires: UCX's rules. */
void ucp_config_release(ucp_config_t *config);

/* Changes one setting, named without `UCX_`.
 *
 * Requires: UCX's rules. */
ucs_status_t ucp_config_modify(ucp_config_t *config, const char *name, const char *value);

/* Lists the settings.
 *
 * Requires: UCX's rules. */
void ucp_config_print(const ucp_config_t *config, FILE *stream, const char *title,
    ucs_config_print_flags_t print_flags);

/* Creates a context for a caller compiled against the given API version.
 *
 * Requires: UCX's rules. */
ucs_status_t ucp_init_version(unsigned api_major_version, unsigned api_minor_version, const ucp_params_t *params,
    const ucp_config_t *config, ucp_context_h *context_p);

/* Destroys a context, after its workers.
 *
 * Requires: UCX's rules. */
void ucp_cleanup(ucp_context_h context);

/* Reports facts about a context.
 *
 * Requires: UCX's rules. */
ucs_status_t ucp_context_query(ucp_context_h context, ucp_context_attr_t *attr);

/* Lists a context's transports and devices.
 *
 * Requires: UCX's rules. */
void ucp_context_print_info(ucp_context_h context, FILE *stream);

/* Creates a generic datatype from a copy of `ops`.
 *
 * Requires: UCX's rules. */
ucs_status_t ucp_dt_create_generic(const ucp_generic_dt_ops_t *ops, void *context, ucp_datatype_t *datatype_p);

/* Frees a datatype of any class.
 *
 * Requires: UCX's rules. */
void ucp_dt_destroy(ucp_datatype_t datatype);

/* Works out the packed size of a buffer.
 *
 * Requires: UCX's rules. */
ucs_status_t ucp_dt_query(ucp_datatype_t datatype, ucp_datatype_attr_t *attr);

/* Creates an endpoint, which can be used at once.
 *
 * Requires: UCX's rules. */
ucs_status_t ucp_ep_create(ucp_worker_h worker, const ucp_ep_params_t *params, ucp_ep_h *ep_p);

/* Reports facts about an endpoint.
 *
 * Requires: UCX's rules. */
ucs_status_t ucp_ep_query(ucp_ep_h ep, ucp_ep_attr_t *attr);

/* Estimates how long a transfer would take, from nominal figures for the endpoint's transport.
 *
 * Requires: UCX's rules. */
ucs_status_t ucp_ep_evaluate_perf(ucp_ep_h ep, const ucp_ep_evaluate_perf_param_t *param,
    ucp_ep_evaluate_perf_attr_t *attr);

/* Describes an endpoint.
 *
 * Requires: UCX's rules. */
void ucp_ep_print_info(ucp_ep_h ep, FILE *stream);

/* Closes an endpoint, after a flush unless forced.
 *
 * Requires: UCX's rules. */
ucs_status_ptr_t ucp_ep_close_nbx(ucp_ep_h ep, const ucp_request_param_t *param);

/* Completes when what was sent on the endpoint no longer depends on this process. Sends that wait for their receive
 * are not waited for.
 *
 * Requires: UCX's rules. */
ucs_status_ptr_t ucp_ep_flush_nbx(ucp_ep_h ep, const ucp_request_param_t *param);

/* Flushes all of a worker's endpoints.
 *
 * Requires: UCX's rules. */
ucs_status_ptr_t ucp_worker_flush_nbx(ucp_worker_h worker, const ucp_request_param_t *param);

/* Starts to wait for clients.
 *
 * Requires: UCX's rules. */
ucs_status_t ucp_listener_create(ucp_worker_h worker, const ucp_listener_params_t *params, ucp_listener_h *listener_p);

/* Stops waiting for clients.
 *
 * Requires: UCX's rules. */
void ucp_listener_destroy(ucp_listener_h listener);

/* Reports facts about a listener.
 *
 * Requires: UCX's rules. */
ucs_status_t ucp_listener_query(ucp_listener_h listener, ucp_listener_attr_t *attr);

/* Turns a client away.
 *
 * Requires: UCX's rules. */
ucs_status_t ucp_listener_reject(ucp_listener_h listener, ucp_conn_request_h conn_request);

/* Reports facts about a waiting client.
 *
 * Requires: UCX's rules. */
ucs_status_t ucp_conn_request_query(ucp_conn_request_h conn_request, ucp_conn_request_attr_t *attr);

/* Opens memory to peers, or allocates some.
 *
 * Requires: UCX's rules. */
ucs_status_t ucp_mem_map(ucp_context_h context, const ucp_mem_map_params_t *params, ucp_mem_h *memh_p);

/* Closes memory to peers, and frees it if it was allocated. Transfers that have begun on it are finished first.
 *
 * Requires: UCX's rules. */
ucs_status_t ucp_mem_unmap(ucp_context_h context, ucp_mem_h memh);

/* Reports facts about mapped memory.
 *
 * Requires: UCX's rules. */
ucs_status_t ucp_mem_query(ucp_mem_h memh, ucp_mem_attr_t *attr);

/* Checks advice on a part of mapped memory. No transport registers pages, so none is acted on.
 *
 * Requires: UCX's rules. */
ucs_status_t ucp_mem_advise(ucp_context_h context, ucp_mem_h memh, ucp_mem_advise_params_t *params);

/* Describes the memory that `ucp_mem_map` would allocate for a size such as `4m`.
 *
 * Requires: UCX's rules. */
void ucp_mem_print_info(const char *mem_spec, ucp_context_h context, FILE *stream);

/* Makes the key to mapped memory, for a peer to unpack.
 *
 * Requires: UCX's rules. */
ucs_status_t ucp_memh_pack(ucp_mem_h memh, const ucp_memh_pack_params_t *params, void **buffer_p,
    size_t *buffer_size_p);

/* Frees what `ucp_memh_pack` made.
 *
 * Requires: UCX's rules. */
void ucp_memh_buffer_release(void *buffer, const ucp_memh_buffer_release_params_t *params);

/* Reads a key that the endpoint's peer has packed.
 *
 * Requires: UCX's rules. */
ucs_status_t ucp_ep_rkey_unpack(ucp_ep_h ep, const void *rkey_buffer, ucp_rkey_h *rkey_p);

/* Gives a pointer to a peer's memory, if that was allocated by `ucp_mem_map` on this host.
 *
 * Requires: UCX's rules. */
ucs_status_t ucp_rkey_ptr(ucp_rkey_h rkey, uint64_t raddr, void **addr_p);

/* Puts keys in an order in which only those to the same memory are equal.
 *
 * Requires: UCX's rules. */
ucs_status_t ucp_rkey_compare(ucp_worker_h worker, ucp_rkey_h rkey1, ucp_rkey_h rkey2,
    const ucp_rkey_compare_params_t *params, int *result);

/* Frees an unpacked key. Operations that were started with it go on.
 *
 * Requires: UCX's rules. */
void ucp_rkey_destroy(ucp_rkey_h rkey);

/* How an operation stands: `UCS_INPROGRESS` until it ends.
 *
 * Requires: UCX's rules. */
ucs_status_t ucp_request_check_status(void *request);

/* How a tag receive stands, with its message once it has ended.
 *
 * Requires: UCX's rules. */
ucs_status_t ucp_tag_recv_request_test(void *request, ucp_tag_recv_info_t *info);

/* Reports facts about a request.
 *
 * Requires: UCX's rules. */
ucs_status_t ucp_request_query(void *request, ucp_request_attr_t *attr);

/* Cancels a tag receive that has not matched, or a stream receive that has got nothing yet.
 * A tagged send ends as cancelled if no receive or probe has seen its message, and else as usual.
 *
 * Requires: UCX's rules. */
void ucp_request_cancel(ucp_worker_h worker, void *request);

/* Gives a request back. Its operation goes on, without the callback.
 *
 * Requires: UCX's rules. */
void ucp_request_free(void *request);

/* Writes to a peer's memory. It completes when the buffer may be reused, and a flush waits for its effect.
 *
 * Requires: UCX's rules. */
ucs_status_ptr_t ucp_put_nbx(ucp_ep_h ep, const void *buffer, size_t count, uint64_t remote_addr, ucp_rkey_h rkey,
    const ucp_request_param_t *param);

/* Reads a peer's memory.
 *
 * Requires: UCX's rules. */
ucs_status_ptr_t ucp_get_nbx(ucp_ep_h ep, void *buffer, size_t count, uint64_t remote_addr, ucp_rkey_h rkey,
    const ucp_request_param_t *param);

/* Orders later puts and atomics after earlier ones to the same peer.
 *
 * Requires: UCX's rules. */
ucs_status_t ucp_worker_fence(ucp_worker_h worker);

/* A hint, inside a loop that waits for the memory at `address` to change. */
void ucp_worker_wait_mem(ucp_worker_h worker, void *address);

/* Gives the descriptor that becomes readable when an armed worker has work.
 *
 * Requires: UCX's rules. */
ucs_status_t ucp_worker_get_efd(ucp_worker_h worker, int *fd);

/* Prepares to sleep. `UCS_ERR_BUSY` means that progress must be called first.
 *
 * Requires: UCX's rules. */
ucs_status_t ucp_worker_arm(ucp_worker_h worker);

/* Sleeps until the worker has work.
 *
 * Requires: UCX's rules. */
ucs_status_t ucp_worker_wait(ucp_worker_h worker);

/* Wakes a worker, from any thread.
 *
 * Requires: UCX's rules. */
ucs_status_t ucp_worker_signal(ucp_worker_h worker);

/* Appends to the stream to the endpoint's partner.
 *
 * Requires: UCX's rules. */
ucs_status_ptr_t ucp_stream_send_nbx(ucp_ep_h ep, const void *buffer, size_t count, const ucp_request_param_t *param);

/* Receives whole elements from the stream: at least one, or with `UCP_STREAM_RECV_FLAG_WAITALL` all.
 *
 * Requires: UCX's rules. */
ucs_status_ptr_t ucp_stream_recv_nbx(ucp_ep_h ep, void *buffer, size_t count, size_t *length,
    const ucp_request_param_t *param);

/* How a stream receive stands, with its length once it has ended.
 *
 * Requires: UCX's rules. */
ucs_status_t ucp_stream_recv_request_test(void *request, size_t *length_p);

/* Lends some of the bytes that have arrived, or returns NULL if there are none.
 *
 * Requires: UCX's rules. */
ucs_status_ptr_t ucp_stream_recv_data_nb(ucp_ep_h ep, size_t *length);

/* Gives back what `ucp_stream_recv_data_nb` has lent.
 *
 * Requires: UCX's rules. */
void ucp_stream_data_release(ucp_ep_h ep, void *data);

/* Lists endpoints that have got stream data, and returns how many. No flags are defined.
 *
 * Requires: UCX's rules. */
ssize_t ucp_stream_worker_poll(ucp_worker_h worker, ucp_stream_poll_ep_t *poll_eps, size_t max_eps, unsigned flags);

/* Sends a tagged message.
 *
 * Requires: UCX's rules. */
ucs_status_ptr_t ucp_tag_send_nbx(ucp_ep_h ep, const void *buffer, size_t count, ucp_tag_t tag,
    const ucp_request_param_t *param);

/* Sends a tagged message, and completes only once a receive has matched it.
 *
 * Requires: UCX's rules. */
ucs_status_ptr_t ucp_tag_send_sync_nbx(ucp_ep_h ep, const void *buffer, size_t count, ucp_tag_t tag,
    const ucp_request_param_t *param);

/* Receives the oldest message whose tag agrees with `tag` in the bits of `tag_mask`.
 *
 * Requires: UCX's rules. */
ucs_status_ptr_t ucp_tag_recv_nbx(ucp_worker_h worker, void *buffer, size_t count, ucp_tag_t tag, ucp_tag_t tag_mask,
    const ucp_request_param_t *param);

/* Looks for a message that has arrived, and returns NULL if there is none. With `remove`, the message is taken out
 * of matching and must be given to `ucp_tag_msg_recv_nbx`.
 *
 * Requires: UCX's rules. */
ucp_tag_message_h ucp_tag_probe_nb(ucp_worker_h worker, ucp_tag_t tag, ucp_tag_t tag_mask, int remove,
    ucp_tag_recv_info_t *info);

/* Receives a message that a probe has removed.
 *
 * Requires: UCX's rules. */
ucs_status_ptr_t ucp_tag_msg_recv_nbx(ucp_worker_h worker, void *buffer, size_t count, ucp_tag_message_h message,
    const ucp_request_param_t *param);

/* Creates a worker.
 *
 * Requires: UCX's rules. */
ucs_status_t ucp_worker_create(ucp_context_h context, const ucp_worker_params_t *params, ucp_worker_h *worker_p);

/* Destroys a worker with whatever is left on it.
 *
 * Requires: UCX's rules. */
void ucp_worker_destroy(ucp_worker_h worker);

/* Reports facts about a worker.
 *
 * Requires: UCX's rules. */
ucs_status_t ucp_worker_query(ucp_worker_h worker, ucp_worker_attr_t *attr);

/* Describes a worker.
 *
 * Requires: UCX's rules. */
void ucp_worker_print_info(ucp_worker_h worker, FILE *stream);

/* Frees a copy of a worker's address.
 *
 * Requires: UCX's rules. */
void ucp_worker_release_address(ucp_worker_h worker, ucp_address_t *address);

/* Reads facts from an address.
 *
 * Requires: UCX's rules. */
ucs_status_t ucp_worker_address_query(ucp_address_t *address, ucp_worker_address_attr_t *attr);

/* Advances operations and runs callbacks. Returns zero if nothing happened.
 *
 * Requires: UCX's rules. */
unsigned ucp_worker_progress(ucp_worker_h worker);

/* Creates a context. With a NULL `config`, the settings come from the environment. */
static inline ucs_status_t ucp_init(const ucp_params_t *params, const ucp_config_t *config, ucp_context_h *context_p)
{
    return ucp_init_version(UCP_API_MAJOR, UCP_API_MINOR, params, config, context_p);
}

END_C_DECLS

#endif
