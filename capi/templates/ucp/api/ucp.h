/* The UCP API: tagged messages, active messages, streams and remote memory access.
 *
 * A call that returns `ucs_status_ptr_t` gives NULL if it has completed, a failure (`UCS_PTR_IS_ERR`), or a request
 * that `ucp_worker_progress` will complete and that the caller must free. */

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

@exports ucp_*

/* Creates a context. With a NULL `config`, the settings come from the environment. */
static inline ucs_status_t ucp_init(const ucp_params_t *params, const ucp_config_t *config, ucp_context_h *context_p)
{
    return ucp_init_version(UCP_API_MAJOR, UCP_API_MINOR, params, config, context_p);
}

END_C_DECLS
