/* The values that settings take. */

#include <sys/socket.h>
#include <ucs/sys/compiler_def.h>

BEGIN_C_DECLS

@types config

static inline int ucs_ternary_auto_value_is_yes_or_try(ucs_ternary_auto_value_t value)
{
    return value == UCS_TRY || value == UCS_YES;
}

static inline int ucs_ternary_auto_value_is_yes_or_no(ucs_ternary_auto_value_t value)
{
    return value == UCS_NO || value == UCS_YES;
}

@exports ucs_async_mode_names

END_C_DECLS
