/* The hooks of the fence collector. */
#include "kernel.h"
