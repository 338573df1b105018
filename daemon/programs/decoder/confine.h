/* confine.h: leaves the decoder able to compute, and to use what it is handed. */
#pragma once

/* Gives up root, sets limits and forbids all but a few system calls. 0 or -errno. */
int confine(void);
