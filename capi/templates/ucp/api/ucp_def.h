/* The types and constants of the UCP API.
 *
 * A struct that begins with a mask is read and written only in the fields that the mask names. */

#include <ucs/config/types.h>
#include <ucs/memory/memory_type.h>
#include <ucs/type/cpu_set.h>
#include <ucs/type/status.h>
#include <ucs/type/thread_mode.h>

BEGIN_C_DECLS

@types handles context worker endpoint listener datatype tag stream am request memory atomic

END_C_DECLS
