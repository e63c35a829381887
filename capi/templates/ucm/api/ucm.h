/* Memory events, by which a program keeps cached registrations from outliving their pages. */

#include <stdio.h>
#include <sys/types.h>
#include <ucs/config/types.h>
#include <ucs/memory/memory_type.h>
#include <ucs/type/status.h>

BEGIN_C_DECLS

@types memory_events

@exports ucm_*

END_C_DECLS
