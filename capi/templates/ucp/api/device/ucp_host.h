/* What the host prepares so that GPU kernels can communicate. */

#include <ucp/api/ucp_def.h>

BEGIN_C_DECLS

@types device

@exports ucp_device_*

END_C_DECLS
