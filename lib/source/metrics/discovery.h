/* The places where an application may tell its load: the one that the user gave, or its own listeners. */
#pragma once

#include "host/target.h"
#include "source/metrics/access.h"

struct candidate {
    const char *address; /* a URL, or a socket's path */
    const char *name;    /* for showing: it holds no credentials */
    bool is_socket;      /* for the adapter */
    bool is_tcp;         /* and then its address is HOST:PORT */
    bool unfiltered;     /* it answers a filter with nothing, or the user gave a query of their own */
    bool takes_one_filter;
};
typedef ARRAY(struct candidate) candidate_array;

/* Adds at least one, the likeliest first. Fails with SK_BAD_INPUT when the user's choice is no address. */
int discover_endpoints(const sk_target *target, const sk_profile_options *access, bool adapter_speaks_tcp,
                       struct pool *strings, candidate_array *places, sk_error *error);

/* Whether the process itself listens on the port, or the socket, that `choice` names. */
bool is_own_endpoint(const sk_target *target, const char *choice);
