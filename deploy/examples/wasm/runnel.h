/* Version 1 of the ABI between Runnel and a WebAssembly module. See docs/wasm.md. */
#pragma once

#include <stdint.h>

#define RUNNEL_ABI_VERSION 1

#define RUNNEL_EXPORT(name) __attribute__((export_name(#name))) name
#define RUNNEL_IMPORT(name) __attribute__((import_module("runnel"), import_name(name)))

/* Appends to the call's output. The bytes are copied at once. */
RUNNEL_IMPORT("write") void runnel_write(const void *data, uint32_t size);

/* Makes the call fail with this message, once it returns. */
RUNNEL_IMPORT("fail") void runnel_fail(const char *message, uint32_t size);
