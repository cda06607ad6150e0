#include "tests/support/guest.h"

#include "tests/support/files.h"
#include "worker/wasm/wasmtime.h"

const char *guest_write(const char *name, const char *fields)
{
    const char *text = json(test_printf("(module %s)", fields));
    struct wt_bytes binary;

    assert_ok(wasmtime_load(&err));
    struct wt_error *error = wt.wat2wasm(text, strlen(text), &binary);
    assert_ok(!error || wt_fail(error, &err));
    test_write_file(name, "");
    append_bytes(name, wt_str(&binary));
    wt.byte_vec_delete(&binary);
    return test_path(name);
}
