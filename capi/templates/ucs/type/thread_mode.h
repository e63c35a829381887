/* How many threads may use an object. */

#include <ucs/sys/compiler_def.h>

BEGIN_C_DECLS

@types thread_mode

@exports ucs_thread_mode_names

END_C_DECLS
