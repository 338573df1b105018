/* service.h: org.varlink.service, by which any Varlink client learns what we offer. */
#pragma once

#include "ipc/methods.h"

#define SERVICE_NAME "org.varlink.service"

/* By its name within that interface. */
bool service_find(struct hub *hub, const char *name, struct endpoint *endpoint);

/* True for the two interfaces that we serve. */
bool service_has_interface(const char *name, size_t length);
