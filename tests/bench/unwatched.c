/*
 * Linked into a copy of the worker, this takes out its counting, timing, sampling and serving. That
 * copy is the baseline in watching.py; the worker itself has no such switch.
 */
#include "worker/engine/meter.h"

/* The Makefile looks for these lines, and has the linker send each function's calls here. */
#define WITHOUT(name, result)                                                                      \
    long name##_off(void) __asm__("__wrap_" #name);                                                \
    long name##_off(void)                                                                          \
    {                                                                                              \
        return result;                                                                             \
    }

WITHOUT(admin_start, 1)
WITHOUT(admin_stop, 0)
WITHOUT(admin_free, 0)
WITHOUT(meter_switch, ACTIVITY_IDLE)
WITHOUT(meter_end_turn, 0)
WITHOUT(meter_input, 0)
WITHOUT(meter_output, 0)
WITHOUT(meter_count_ops, 0)
WITHOUT(meter_marker, 0)
WITHOUT(meter_ack, 0)
