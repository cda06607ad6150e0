/*
 * A connection to a port of a pod, through the API server, as "kubectl port-forward" makes one. It
 * arrives on the pod's loopback address, and takes the RBAC right pods/portforward.
 */
#pragma once

#include "operator/kube/client.h"

struct kube_forward {
    const char *namespace, *pod;
    uint16_t port;
    struct str request; /* all that is sent */

    /* Gets the answer piece by piece. Returning false ends the connection with that error. */
    bool (*on_data)(void *context, struct str data, struct error *err);
    void *context;
    int64_t idle_timeout_ms;
};

/* Succeeds when the other side closes the connection. `reply` is the API server's. */
MUST_CHECK bool kube_forward(struct kube_client *client, const struct kube_forward *forward,
                             struct kube_reply *reply, struct error *err);
