/* The older calls of the UCP API. */

#include <ucp/api/ucp_def.h>

BEGIN_C_DECLS

@exports ucp_worker_get_address ucp_worker_flush ucp_worker_flush_nb ucp_worker_set_am_handler ucp_am_send_nb
@exports ucp_ep_modify_nb ucp_ep_flush ucp_ep_flush_nb ucp_ep_close_nb ucp_disconnect_nb ucp_ep_destroy
@exports ucp_request_is_completed ucp_request_test ucp_request_release ucp_request_alloc
@exports ucp_tag_send_nb ucp_tag_send_nbr ucp_tag_send_sync_nb ucp_tag_recv_nb ucp_tag_recv_nbr ucp_tag_msg_recv_nb
@exports ucp_stream_send_nb ucp_stream_recv_nb ucp_rkey_pack ucp_rkey_buffer_release
@exports ucp_put ucp_put_nb ucp_put_nbi ucp_get ucp_get_nb ucp_get_nbi
@exports ucp_atomic_post ucp_atomic_fetch_nb ucp_atomic_add* ucp_atomic_fadd* ucp_atomic_swap* ucp_atomic_cswap*

END_C_DECLS
