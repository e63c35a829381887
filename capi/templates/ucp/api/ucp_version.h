/* The version of UCX whose API this is. */

@types version

/* Packs a version, to compare with `UCP_API_VERSION`. */
#define UCP_VERSION(major, minor) ((major) << UCP_VERSION_MAJOR_SHIFT | (minor) << UCP_VERSION_MINOR_SHIFT)
