/* Part of rucx, under MIT OR Apache-2.0. Generated from capi/src and capi/templates: edit those. */

/* The older calls of the UCP API. */

#ifndef RUCX_UCP_API_UCP_COMPAT_H
#define RUCX_UCP_API_UCP_COMPAT_H

#include <ucp/api/ucp_def.h>

BEGIN_C_DECLS

/* The older form of `ucp_worker_set_am_recv_handler`, for messages from `ucp_am_send_nb`.
 *
 * Requires: UCX's rules. */
ucs_status_t ucp_worker_set_am_handler(ucp_worker_h worker, uint16_t id, ucp_am_callback_t cb, void *arg,
    uint32_t flags);

/* The older form of `ucp_am_send_nbx`, with no header and no rendezvous.
 *
 * Requires: UCX's rules. */
ucs_status_ptr_t ucp_am_send_nb(ucp_ep_h ep, uint16_t id, const void *buffer, size_t count, ucp_datatype_t datatype,
    ucp_send_callback_t cb, unsigned flags);

/* The older form of `ucp_worker_flush_nbx`. No flags are defined.
 *
 * Requires: UCX's rules. */
ucs_status_ptr_t ucp_worker_flush_nb(ucp_worker_h worker, unsigned flags, ucp_send_callback_t cb);

/* Flushes a worker and waits.
 *
 * Requires: UCX's rules. */
ucs_status_t ucp_worker_flush(ucp_worker_h worker);

/* Makes a copy of a worker's address.
 *
 * Requires: UCX's rules. */
ucs_status_t ucp_worker_get_address(ucp_worker_h worker, ucp_address_t **address_p, size_t *address_length_p);

/* Changes an endpoint's error handler or user data.
 *
 * Requires: UCX's rules. */
ucs_status_ptr_t ucp_ep_modify_nb(ucp_ep_h ep, const ucp_ep_params_t *params);

/* The older form of `ucp_ep_close_nbx`, with a `ucp_ep_close_mode`.
 *
 * Requires: UCX's rules. */
ucs_status_ptr_t ucp_ep_close_nb(ucp_ep_h ep, unsigned mode);

/* Flushes and closes an endpoint.
 *
 * Requires: UCX's rules. */
ucs_status_ptr_t ucp_disconnect_nb(ucp_ep_h ep);

/* Flushes and closes an endpoint, and waits.
 *
 * Requires: UCX's rules. */
void ucp_ep_destroy(ucp_ep_h ep);

/* The older form of `ucp_ep_flush_nbx`. No flags are defined.
 *
 * Requires: UCX's rules. */
ucs_status_ptr_t ucp_ep_flush_nb(ucp_ep_h ep, unsigned flags, ucp_send_callback_t cb);

/* Flushes an endpoint and waits.
 *
 * Requires: UCX's rules. */
ucs_status_t ucp_ep_flush(ucp_ep_h ep);

/* Non-zero once an operation has ended.
 *
 * Requires: UCX's rules. */
int ucp_request_is_completed(void *request);

/* How an operation stands, with the message if it was a tag receive.
 *
 * Requires: UCX's rules. */
ucs_status_t ucp_request_test(void *request, ucp_tag_recv_info_t *info);

/* Always returns NULL, as UCX specifies. A caller's own request is any memory of the size that the context reports. */
void *ucp_request_alloc(ucp_worker_h worker);

/* Gives a request back. Its operation goes on, with the callback.
 *
 * Requires: UCX's rules. */
void ucp_request_release(void *request);

/* The older form of `ucp_tag_send_nbx`.
 *
 * Requires: UCX's rules. */
ucs_status_ptr_t ucp_tag_send_nb(ucp_ep_h ep, const void *buffer, size_t count, ucp_datatype_t datatype, ucp_tag_t tag,
    ucp_send_callback_t cb);

/* Sends a tagged message on the caller's own request.
 *
 * Requires: UCX's rules. */
ucs_status_t ucp_tag_send_nbr(ucp_ep_h ep, const void *buffer, size_t count, ucp_datatype_t datatype, ucp_tag_t tag,
    void *request);

/* The older form of `ucp_tag_send_sync_nbx`.
 *
 * Requires: UCX's rules. */
ucs_status_ptr_t ucp_tag_send_sync_nb(ucp_ep_h ep, const void *buffer, size_t count, ucp_datatype_t datatype,
    ucp_tag_t tag, ucp_send_callback_t cb);

/* The older form of `ucp_tag_recv_nbx`, which always returns a request.
 *
 * Requires: UCX's rules. */
ucs_status_ptr_t ucp_tag_recv_nb(ucp_worker_h worker, void *buffer, size_t count, ucp_datatype_t datatype,
    ucp_tag_t tag, ucp_tag_t tag_mask, ucp_tag_recv_callback_t cb);

/* Receives a tagged message on the caller's own request, which then tells how it stands.
 *
 * Requires: UCX's rules. */
ucs_status_t ucp_tag_recv_nbr(ucp_worker_h worker, void *buffer, size_t count, ucp_datatype_t datatype, ucp_tag_t tag,
    ucp_tag_t tag_mask, void *request);

/* The older form of `ucp_tag_msg_recv_nbx`, which always returns a request.
 *
 * Requires: UCX's rules. */
ucs_status_ptr_t ucp_tag_msg_recv_nb(ucp_worker_h worker, void *buffer, size_t count, ucp_datatype_t datatype,
    ucp_tag_message_h message, ucp_tag_recv_callback_t cb);

/* The older form of `ucp_memh_pack`.
 *
 * Requires: UCX's rules. */
ucs_status_t ucp_rkey_pack(ucp_context_h context, ucp_mem_h memh, void **rkey_buffer_p, size_t *size_p);

/* Frees what `ucp_rkey_pack` made.
 *
 * Requires: UCX's rules. */
void ucp_rkey_buffer_release(void *rkey_buffer);

/* The older form of `ucp_stream_send_nbx`, which takes no flags.
 *
 * Requires: UCX's rules. */
ucs_status_ptr_t ucp_stream_send_nb(ucp_ep_h ep, const void *buffer, size_t count, ucp_datatype_t datatype,
    ucp_send_callback_t cb, unsigned flags);

/* The older form of `ucp_stream_recv_nbx`.
 *
 * Requires: UCX's rules. */
ucs_status_ptr_t ucp_stream_recv_nb(ucp_ep_h ep, void *buffer, size_t count, ucp_datatype_t datatype,
    ucp_stream_recv_callback_t cb, size_t *length, unsigned flags);

/* The older form of `ucp_put_nbx`.
 *
 * Requires: UCX's rules. */
ucs_status_ptr_t ucp_put_nb(ucp_ep_h ep, const void *buffer, size_t length, uint64_t remote_addr, ucp_rkey_h rkey,
    ucp_send_callback_t cb);

/* A put without a request. If it returns `UCS_INPROGRESS`, a flush completes it.
 *
 * Requires: UCX's rules. */
ucs_status_t ucp_put_nbi(ucp_ep_h ep, const void *buffer, size_t length, uint64_t remote_addr, ucp_rkey_h rkey);

/* A put that waits for its completion.
 *
 * Requires: UCX's rules. */
ucs_status_t ucp_put(ucp_ep_h ep, const void *buffer, size_t length, uint64_t remote_addr, ucp_rkey_h rkey);

/* The older form of `ucp_get_nbx`.
 *
 * Requires: UCX's rules. */
ucs_status_ptr_t ucp_get_nb(ucp_ep_h ep, void *buffer, size_t length, uint64_t remote_addr, ucp_rkey_h rkey,
    ucp_send_callback_t cb);

/* A get without a request. If it returns `UCS_INPROGRESS`, a flush completes it.
 *
 * Requires: UCX's rules. */
ucs_status_t ucp_get_nbi(ucp_ep_h ep, void *buffer, size_t length, uint64_t remote_addr, ucp_rkey_h rkey);

/* A get that waits for its completion.
 *
 * Requires: UCX's rules. */
ucs_status_t ucp_get(ucp_ep_h ep, void *buffer, size_t length, uint64_t remote_addr, ucp_rkey_h rkey);

/* The older form of `ucp_atomic_op_nbx` without a reply.
 *
 * Requires: UCX's rules. */
ucs_status_t ucp_atomic_post(ucp_ep_h ep, ucp_atomic_post_op_t opcode, uint64_t value, size_t op_size,
    uint64_t remote_addr, ucp_rkey_h rkey);

/* The older form of `ucp_atomic_op_nbx` with a reply.
 *
 * Requires: UCX's rules. */
ucs_status_ptr_t ucp_atomic_fetch_nb(ucp_ep_h ep, ucp_atomic_fetch_op_t opcode, uint64_t value, void *result,
    size_t op_size, uint64_t remote_addr, ucp_rkey_h rkey, ucp_send_callback_t cb);

/* Adds to a remote 32-bit word.
 *
 * Requires: UCX's rules. */
ucs_status_t ucp_atomic_add32(ucp_ep_h ep, uint32_t add, uint64_t remote_addr, ucp_rkey_h rkey);

/* Adds to a remote 32-bit word, and waits for its old value.
 *
 * Requires: UCX's rules. */
ucs_status_t ucp_atomic_fadd32(ucp_ep_h ep, uint32_t add, uint64_t remote_addr, ucp_rkey_h rkey, uint32_t *result);

/* Replaces a remote 32-bit word, and waits for its old value.
 *
 * Requires: UCX's rules. */
ucs_status_t ucp_atomic_swap32(ucp_ep_h ep, uint32_t swap, uint64_t remote_addr, ucp_rkey_h rkey, uint32_t *result);

/* Replaces a remote 32-bit word if it equals `compare`, and waits for its old value.
 *
 * Requires: UCX's rules. */
ucs_status_t ucp_atomic_cswap32(ucp_ep_h ep, uint32_t compare, uint32_t swap, uint64_t remote_addr, ucp_rkey_h rkey,
    uint32_t *result);

/* Adds to a remote 64-bit word.
 *
 * Requires: UCX's rules. */
ucs_status_t ucp_atomic_add64(ucp_ep_h ep, uint64_t add, uint64_t remote_addr, ucp_rkey_h rkey);

/* Adds to a remote 64-bit word, and waits for its old value.
 *
 * Requires: UCX's rules. */
ucs_status_t ucp_atomic_fadd64(ucp_ep_h ep, uint64_t add, uint64_t remote_addr, ucp_rkey_h rkey, uint64_t *result);

/* Replaces a remote 64-bit word, and waits for its old value.
 *
 * Requires: UCX's rules. */
ucs_status_t ucp_atomic_swap64(ucp_ep_h ep, uint64_t swap, uint64_t remote_addr, ucp_rkey_h rkey, uint64_t *result);

/* Replaces a remote 64-bit word if it equals `compare`, and waits for its old value.
 *
 * Requires: UCX's rules. */
ucs_status_t ucp_atomic_cswap64(ucp_ep_h ep, uint64_t compare, uint64_t swap, uint64_t remote_addr, ucp_rkey_h rkey,
    uint64_t *result);

END_C_DECLS

#endif
