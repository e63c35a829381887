/* Part of rucx, under MIT OR Apache-2.0. Generated from capi/src and capi/templates: edit those. */

/* The values that settings take. */

#ifndef RUCX_UCS_CONFIG_TYPES_H
#define RUCX_UCS_CONFIG_TYPES_H

#include <sys/socket.h>
#include <ucs/sys/compiler_def.h>

BEGIN_C_DECLS

/* How much is logged, from least to most. */
typedef enum {
    UCS_LOG_LEVEL_FATAL = 0,
    UCS_LOG_LEVEL_ERROR = 1,
    UCS_LOG_LEVEL_WARN = 2,
    UCS_LOG_LEVEL_DIAG = 3,
    UCS_LOG_LEVEL_INFO = 4,
    UCS_LOG_LEVEL_DEBUG = 5,
    UCS_LOG_LEVEL_TRACE = 6,
    UCS_LOG_LEVEL_TRACE_REQ = 7,
    UCS_LOG_LEVEL_TRACE_DATA = 8,
    UCS_LOG_LEVEL_TRACE_ASYNC = 9,
    UCS_LOG_LEVEL_TRACE_FUNC = 10,
    UCS_LOG_LEVEL_TRACE_POLL = 11,
    UCS_LOG_LEVEL_LAST = 12,
    UCS_LOG_LEVEL_PRINT = 13
} ucs_log_level_t;

/* How background events are delivered. */
typedef enum {
    UCS_ASYNC_MODE_SIGNAL = 0,
    UCS_ASYNC_MODE_THREAD = 1,
    UCS_ASYNC_MODE_THREAD_SPINLOCK = UCS_ASYNC_MODE_THREAD,
    UCS_ASYNC_MODE_THREAD_MUTEX = 2,
    UCS_ASYNC_MODE_POLL = 3,
    UCS_ASYNC_MODE_LAST = 4
} ucs_async_mode_t;

/* A switch that can also be left to circumstances. */
typedef enum ucs_ternary_auto_value {
    UCS_NO = 0,
    UCS_YES = 1,
    /* On where that works, and no error where it does not. */
    UCS_TRY = 2,
    UCS_AUTO = 3,
    UCS_TERNARY_LAST = 4
} ucs_ternary_auto_value_t;

/* A switch that can also be left to the library. */
typedef enum ucs_on_off_auto_value {
    UCS_CONFIG_OFF = 0,
    UCS_CONFIG_ON = 1,
    UCS_CONFIG_AUTO = 2,
    UCS_CONFIG_ON_OFF_LAST = 3
} ucs_on_off_auto_value_t;

/* What to do after a fatal error. */
typedef enum {
    UCS_HANDLE_ERROR_BACKTRACE = 0,
    UCS_HANDLE_ERROR_FREEZE = 1,
    UCS_HANDLE_ERROR_DEBUG = 2,
    UCS_HANDLE_ERROR_NONE = 3,
    UCS_HANDLE_ERROR_LAST = 4
} ucs_handle_error_t;

/* What a listing of settings holds. */
typedef enum {
    /* A `NAME=value` line for each setting. */
    UCS_CONFIG_PRINT_CONFIG = 1 << 0,
    /* The title. */
    UCS_CONFIG_PRINT_HEADER = 1 << 1,
    /* Each setting's description. */
    UCS_CONFIG_PRINT_DOC = 1 << 2,
    /* Aliases and retired settings too. */
    UCS_CONFIG_PRINT_HIDDEN = 1 << 3,
    /* A `#` before each setting that has its default value. */
    UCS_CONFIG_PRINT_COMMENT_DEFAULT = 1 << 4
} ucs_config_print_flags_t;

/* The value of a setting that lists names. */
typedef struct {
    /* The names. */
    char **names;
    /* How many there are. */
    unsigned count;
    /* Non-zero if the list was too long to keep whole. */
    unsigned truncated;
} ucs_config_names_array_t;

/* How to read the names in an allow list. */
typedef enum {
    /* Everything passes. */
    UCS_CONFIG_ALLOW_LIST_ALLOW_ALL = 0,
    /* Only the listed names pass. */
    UCS_CONFIG_ALLOW_LIST_ALLOW = 1,
    /* All but the listed names pass. */
    UCS_CONFIG_ALLOW_LIST_NEGATE = 2
} ucs_config_allow_list_mode_t;

/* The value of a setting such as `all`, `a,b` or `^a,b`. */
typedef struct {
    /* The listed names. */
    ucs_config_names_array_t array;
    /* What being listed means. */
    ucs_config_allow_list_mode_t mode;
} ucs_config_allow_list_t;

/* A borrowed socket address. */
typedef struct ucs_sock_addr {
    /* The address. */
    const struct sockaddr *addr;
    /* Its size in bytes. */
    socklen_t addrlen;
} ucs_sock_addr_t;

/* How one component logs. */
typedef struct ucs_log_component_config {
    /* The most detailed level that is written. */
    ucs_log_level_t log_level;
    /* The label on its lines. */
    char name[16];
    /* A glob on source files: only those that match may log. */
    const char *file_filter;
} ucs_log_component_config_t;

static inline int ucs_ternary_auto_value_is_yes_or_try(ucs_ternary_auto_value_t value)
{
    return value == UCS_TRY || value == UCS_YES;
}

static inline int ucs_ternary_auto_value_is_yes_or_no(ucs_ternary_auto_value_t value)
{
    return value == UCS_NO || value == UCS_YES;
}

/* The name of each `ucs_async_mode_t`, then NULL. */
extern const char *ucs_async_mode_names[];

END_C_DECLS

#endif
