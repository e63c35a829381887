/* Part of rucx, under MIT OR Apache-2.0. Generated from capi/src and capi/templates: edit those. */

/* The version of UCX whose API this is. */

#ifndef RUCX_UCP_API_UCP_VERSION_H
#define RUCX_UCP_API_UCP_VERSION_H

/* The first number of the API version. */
#define UCP_API_MAJOR 1

/* The second number of the API version. */
#define UCP_API_MINOR 22

/* Where a packed version keeps its first number. */
#define UCP_VERSION_MAJOR_SHIFT 24

/* Where a packed version keeps its second number. */
#define UCP_VERSION_MINOR_SHIFT 16

/* The API version, packed so that later versions compare greater. */
#define UCP_API_VERSION \
    ((UCP_API_MAJOR << UCP_VERSION_MAJOR_SHIFT) | (UCP_API_MINOR << UCP_VERSION_MINOR_SHIFT))

/* Packs a version, to compare with `UCP_API_VERSION`. */
#define UCP_VERSION(major, minor) ((major) << UCP_VERSION_MAJOR_SHIFT | (minor) << UCP_VERSION_MINOR_SHIFT)

#endif
