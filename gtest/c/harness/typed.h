/* One message's memory, described by any of UCP's three kinds of datatype. */
#ifndef TYPED_H
#define TYPED_H

#include "harness.h"

enum layout { CONTIGUOUS, IOV, GENERIC, LAYOUTS };
extern const char *const layout_name[LAYOUTS];

struct typed {
    enum layout layout;
    size_t length;
    char *memory; /* holds the message with gaps, which must stay untouched */
    size_t memory_length;
    ucp_dt_iov_t entries[12];

    /* As UCP wants them. */
    void *buffer;
    size_t count;
    ucp_datatype_t datatype;

    /* A generic datatype uses every second byte. A case may set these before posting. */
    size_t element;       /* pack cuts at multiples of this, and unpack insists on it */
    size_t pack_limit;    /* pack fills no more, whatever it is offered */
    size_t unpack_limit;  /* unpack fails past this offset */
    int starts, finishes; /* what the library did */
    size_t unpacked;
};

/* The seed picks the cuts of an iov list. */
struct typed *typed_poisoned(enum layout layout, size_t length, uint64_t seed);
struct typed *typed_patterned(enum layout layout, size_t length, ucp_tag_t tag);
void typed_verify(struct typed *typed, size_t length, ucp_tag_t tag); /* also that the rest is untouched */
void typed_free(struct typed *typed); /* checks that a generic one was started and finished once */

ucp_request_param_t with_datatype(ucp_request_param_t param, const struct typed *typed);
ucs_status_t typed_send(struct typed *typed, ucp_ep_h ep, ucp_tag_t tag);
void typed_post_recv(struct op *op, struct typed *typed, ucp_tag_t tag);

#endif
